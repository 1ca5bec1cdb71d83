"""Loops for level effects: the sums that a Newton step needs, and the step itself.

A table gives each row a cell. A row's effect is its cell's value times its `factors` entry, or the
value itself if there are no factors. `odds` are those of one class against the rest, `weights` are
the rows', and `hits` the same where the row has that class.
"""

import numpy as np

from bayesift.arrays import Ints1, OutFloats2, OutInts1, OutSingles1, Singles1
from bayesift.compute.kernel import kernel
from bayesift.compute.scoring import exp

ONE = np.float32(1)
LEAST_ODDS, MOST_ODDS = np.float32(1e-12), np.float32(1e12)
LONGEST_STEP = 1.5  # bounds a Newton step in log odds, which overshoots where a class is rare


@kernel
def update_effects(
    cells: Ints1,
    factors: Singles1,
    hits: Singles1,
    weights: Singles1,
    precision: float,
    first: int,
    values: OutSingles1,
    odds: OutSingles1,
    sums: OutFloats2,
) -> float:
    """One Newton step on a table's values under a normal prior, and the odds that follow.

    Cell 0 stays as it is if `first` is 1. `sums` is work space of cells x 2. Returns the effective
    number of values, the sum of H / (H + precision) over the cells' Hessians.
    """
    sloped, freedom = len(factors) > 0, 0.0
    for cell in range(len(values)):
        sums[cell, 0] = sums[cell, 1] = 0.0
    for row in range(len(cells)):
        at, factor = np.uint32(cells[row]), factors[row] if sloped else ONE
        rest = ONE / (ONE + odds[row])
        expected = weights[row] * odds[row] * rest
        sums[at, 0] += (hits[row] - expected) * factor
        sums[at, 1] += expected * rest * factor * factor
    if first:
        sums[0, 0], sums[0, 1] = 0.0, 1.0
    for cell in range(first, len(values)):
        curvature = sums[cell, 1] + precision
        freedom += sums[cell, 1] / curvature
        step = (sums[cell, 0] - precision * values[cell]) / curvature
        step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
        values[cell] += step
        sums[cell, 0], sums[cell, 1] = step, exp(step)
    if sloped:
        for row in range(len(cells)):
            moved = odds[row] * np.float32(exp(sums[np.uint32(cells[row]), 0] * factors[row]))
            odds[row] = min(max(moved, LEAST_ODDS), MOST_ODDS)
    else:
        for row in range(len(cells)):
            moved = odds[row] * np.float32(sums[np.uint32(cells[row]), 1])
            odds[row] = min(max(moved, LEAST_ODDS), MOST_ODDS)
    return freedom


@kernel
def score_variance(
    starts: Ints1,
    slots: Ints1,
    factors: Singles1,
    gradients: Singles1,
    hessians: Singles1,
    precision: float,
    sums: OutFloats2,
    touched: OutInts1,
) -> tuple[float, float, float, float]:
    """The parts of a score test that a new table's effects have no variance (Lin, 1997).

    The rows come in runs from `starts`, and a cell is the rows of a run that share a slot. With
    w = 1 / (H + precision)**2 for a cell's Hessian H, and sums over the pairs of rows in a cell,
    returns the sums of w g g', w h h', w**2 h h' and sqrt(w) g g'. The last is about twice the
    table's gain in log likelihood. `sums` is zeros of slots x 4, and stays so.
    """
    sloped, score, information, spread, gain = len(factors) > 0, 0.0, 0.0, 0.0, 0.0
    for run in range(len(starts) - 1):
        count = 0
        for row in range(starts[run], starts[run + 1]):
            at, factor = np.uint32(slots[row]), factors[row] if sloped else ONE
            gradient = gradients[row] * factor
            hessian = hessians[row] * factor * factor + LEAST_ODDS
            touched[count] = at
            count += sums[at, 1] == 0
            sums[at, 0] += gradient
            sums[at, 1] += hessian
            sums[at, 2] += gradient * gradient
            sums[at, 3] += hessian * hessian
        for each in range(count):
            at = np.uint32(touched[each])
            root = 1 / (sums[at, 1] + precision)
            weight, products = root * root, sums[at, 0] ** 2 - sums[at, 2]
            pairs = weight * (sums[at, 1] ** 2 - sums[at, 3])
            score += weight * products
            gain += root * products
            information += pairs
            spread += weight * pairs
            sums[at, 0] = sums[at, 1] = sums[at, 2] = sums[at, 3] = 0.0
    return score, information, spread, gain
