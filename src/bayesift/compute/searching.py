"""Loops that search for structure: terms to select, and columns to link."""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats3,
    OutInts1,
)
from bayesift.compute.kernel import kernel
from bayesift.compute.scoring import log


@kernel
def write_losses(
    factors: Floats3,
    tried: Ints1,
    odds: Floats2,
    weights: Floats1,
    totals: OutFloats1,
    losses: OutFloats1,
) -> None:
    """For each `tried` term: the weighted sum over rows of log(1 + the sum of factors * odds).

    `factors` is terms x rivals x rows, `odds` is rivals x rows, and `totals` is work space.
    """
    for at in range(len(tried)):
        term, loss = np.uint32(tried[at]), 0.0
        for row in range(len(totals)):
            totals[row] = 1 + factors[term, 0, row] * odds[0, row]
        for rival in range(1, len(odds)):
            for row in range(len(totals)):
                totals[row] += factors[term, rival, row] * odds[rival, row]
        for row in range(len(totals)):
            loss += weights[row] * log(totals[row])
        losses[at] = loss


@kernel
def grow_forest(gains: Floats2, best: OutFloats1, parents: OutInts1) -> None:
    """Prim's method. `parents` starts at -1, and `best` at the gain that a link must exceed."""
    for _ in range(len(best)):
        node = -1
        for other in range(len(best)):
            if best[other] == best[other] and (node < 0 or best[other] > best[node]):
                node = other
        best[node] = np.nan  # marks a node of the forest
        for other in range(len(best)):
            if gains[node, other] > best[other]:
                parents[other], best[other] = node, gains[node, other]


@kernel
def write_rank_scores(
    slots: Ints2, rows: Ints1, firsts: Ints1, cosines: Floats2, roots: Floats1, out: OutFloats3
) -> None:
    """Write 2 x axes x some `rows`: two `cosines` of each slot, made orthonormal over those rows.

    An axis has the cosines from firsts[axis] on. `roots` are the square roots of the rows' shares
    of their weight. Scores are multiplied by them, so that their dot products are correlations.
    """
    for axis in range(len(slots)):
        one, two = out[0, axis], out[1, axis]
        for at in range(len(rows)):
            place = np.uint32(firsts[axis] + slots[axis, np.uint32(rows[at])])
            one[at], two[at] = cosines[0, place] * roots[at], cosines[1, place] * roots[at]
        first = second = square = product = 0.0
        for at in range(len(rows)):
            first, second = first + one[at] * roots[at], second + two[at] * roots[at]
        for at in range(len(rows)):
            one[at], two[at] = one[at] - first * roots[at], two[at] - second * roots[at]
            square, product = square + one[at] * one[at], product + one[at] * two[at]
        slope, left = product / (square + 1e-12), 1e-12
        for at in range(len(rows)):
            two[at] -= slope * one[at]
            left += two[at] * two[at]
        first, second = 1 / np.sqrt(square + 1e-12), 1 / np.sqrt(left)
        for at in range(len(rows)):
            one[at], two[at] = one[at] * first, two[at] * second
