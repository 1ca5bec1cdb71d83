"""Rounds of boosting: find the residuals, choose a tree's splits, and fit its leaves.

`shares` is classes x rows: the probabilities so far. The rows that are learned from come first,
as many as there are labels. The rest are held out, and only follow along.
"""

from typing import Any

import numpy as np

from bayesift.arrays import (
    Bytes,
    Bytes2,
    Flags,
    Flags1,
    Floats,
    Floats1,
    Floats3,
    Ints,
    Ints1,
    Ints3,
    Longs,
    OutFloats2,
    OutLongs3,
    OutSingles2,
    OutSingles3,
    Singles,
    Singles1,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.oblivious_trees import MASK_BITS, NO_CUT, apply_split
from bayesift.compute.scoring import exp

ZERO, ONE = np.float32(0), np.float32(1)
LEAST_SHARE = np.float32(1e-15)  # its square is still a normal single-precision number
LEAST_PART = 0.01  # a class with a smaller part in a contrast is left out of it
# Added to the Hessian in a split's gain, and in the mean residual by which levels are sorted.
SEARCH_RIDGE, LEVEL_RIDGE = np.float32(2), np.float32(6)
CHOICE_COST = 0.6  # what noise gains, for each level that is free to take either side
SEARCH_BINS = 16  # cuts tried on a number at a time; their offset is drawn anew for each split
LEAST_ROWS = 5  # a smaller leaf has no value of its own
BACK_OFF = np.float32(0.7)  # the part of its parent's value that a leaf is shrunk toward
LONGEST_STEP = np.float32(4)  # bounds a leaf's Newton step, in log odds


@inlined
def find_residuals(
    shares: Singles, labels: Ints, weights: Singles, draw: float, out: Singles
) -> None:
    """Write each row's gradient, Hessian and their norm, along one contrast of the classes.

    The contrast is the error of one row, drawn in proportion to its square; two classes have only
    one. Searching along one contrast makes the search cost the same for any number of classes.
    """
    rows, total, drawn = len(labels), ZERO, 0
    if len(shares) > 2:
        for row in range(rows):
            miss = ONE - shares[np.uint32(labels[row]), row]
            out[2, row] = total = total + weights[row] * miss * miss
        while drawn < rows - 1 and out[2, drawn] < draw * total:
            drawn += 1
    label = labels[drawn]
    scale = -ONE / max(ONE - shares[label, drawn], np.float32(1e-6))
    for line in range(3):
        for row in range(rows):
            out[line, row] = ZERO
    for k in range(len(shares)):
        part = ONE if k == label else scale * shares[k, drawn] if len(shares) > 2 else -ONE
        if abs(part) > LEAST_PART:
            for row in range(rows):
                out[0, row] += part * shares[k, row]
                out[1, row] += part * part * shares[k, row]
                out[2, row] += part if labels[row] == k else ZERO
    for row in range(rows):
        gradient = weights[row] * (out[2, row] - out[0, row])
        hessian = weights[row] * max(out[1, row] - out[0, row] * out[0, row], ZERO)
        out[0, row], out[1, row] = gradient, hessian
        out[2, row] = np.sqrt(gradient * gradient + hessian * hessian) + LEAST_SHARE


@inlined
def sample_residuals(
    residuals: Singles, wanted: float, draws: Singles, rows: Ints, pairs: Longs
) -> tuple[int, Any]:
    """Importance sampling: keep about `wanted` rows in proportion to their norm, and reweight.

    A pair is a row's gradient and Hessian as the halves of one integer, so that one addition sums
    both. Returns the count of rows kept, and what 1 in a half stands for.
    """
    total = ZERO
    for row in range(len(rows)):
        total += residuals[2, row]
    factor, scale = np.float32(wanted) / total, np.float32(2**28) / total
    for row in range(len(rows)):
        residuals[2, row] = chance = min(residuals[2, row] * factor, ONE)
        gradient = np.int32(residuals[0, row] / chance * scale)
        pairs[row] = (np.int64(gradient) << 32) + np.int32(residuals[1, row] / chance * scale)
    count = np.uint64(0)
    for row in range(len(rows)):
        rows[count], pairs[count] = row, pairs[row]
        count += np.uint64(draws[row] < residuals[2, row])
    return int(count), ONE / scale


@inlined
def halves(pair: Any, unit: Any) -> tuple[Any, Any]:
    return np.float32(np.int32(pair >> 32)) * unit, np.float32(np.int32(pair)) * unit


@inlined
def clear_bins(
    slots: int, width: int, offset: int, most: int, leaves: int, bins: Bytes, sums: Longs
) -> int:
    """Give slot 0 a bin and each run of `width` slots the next, all empty. Count the bins.

    The runs are shifted by `offset`. What lies before the first, or past the `most`, joins it.
    """
    bins[0], inverse = 0, np.float32(1 / width)
    for slot in range(slots - 1):
        run = int((np.float32(slot + offset) + np.float32(0.5)) * inverse)
        bins[slot + 1] = 1 + min(max(run, 0), most)
    size = bins[slots - 1] + 1
    for place in range(size):
        for leaf in range(leaves):
            sums[place, leaf] = 0
    return int(size)


@inlined
def fill_bins(
    first: Bytes,
    second: Bytes,
    both: bool,
    bins: Bytes,
    rows: Ints,
    leaves: Bytes,
    pairs: Longs,
    sums: Longs,
) -> None:
    """Add the rows' pairs to sums[0, bin, leaf] by the first axis's slots, and if `both` to sums[1]
    by the second's. Rows often share a cell, so one axis alone waits for its own last addition."""
    for kept in range(len(rows)):
        row = np.uint32(rows[kept])
        leaf, pair = leaves[row], pairs[kept]
        sums[0, bins[0, first[row]], leaf] += pair
        if both:
            sums[1, bins[1, second[row]], leaf] += pair


@inlined
def order_levels(
    sums: Longs, unit: Any, size: int, leaves: int, order: Ints, keys: Singles
) -> float:
    """Sort levels by their mean residual. Return how many free choices that took, in effect."""
    freedom = ZERO
    for level in range(size):
        pair = 0
        for leaf in range(leaves):
            pair += sums[level, leaf]
        gradient, hessian = halves(pair, unit)
        key, at = gradient / (hessian + LEVEL_RIDGE), level
        freedom += hessian / (hessian + LEVEL_RIDGE)
        while at > 0 and keys[at - 1] > key:
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, level
    return max(float(freedom) - 2, 0.0)


@inlined
def best_split(sums: Longs, unit: Any, size: int, leaves: int, order: Ints) -> tuple[float, int]:
    """The best gain from parting the bins, taken in this order, and how many go first."""
    for at in range(1, size):
        this, last = np.uint32(order[at]), np.uint32(order[at - 1])
        for leaf in range(leaves):
            sums[this, leaf] += sums[last, leaf]
    whole, best, first, fit = np.uint32(order[size - 1]), -ONE, 1, ZERO
    for at in range(size):
        this, fit = np.uint32(order[at]), ZERO
        for leaf in range(leaves):
            gradient, hessian = halves(sums[this, leaf], unit)
            other, other_hessian = halves(sums[whole, leaf] - sums[this, leaf], unit)
            left, right = hessian + SEARCH_RIDGE, other_hessian + SEARCH_RIDGE
            fit += (gradient * gradient * right + other * other * left) / (left * right)
        if fit > best and at < size - 1:
            best, first = fit, at + 1
    return float(best - fit), first  # the last fit is that of no split


@inlined
def choose_splits(
    slots: Bytes,
    sizes: Ints,
    unordered: Flags,
    rows: Ints,
    pairs: Longs,
    unit: Any,
    tries: Ints,
    draws: Floats,
    exact: bool,
    sums: Longs,
    leaves: Bytes,
    splits: Longs,
    gains: Floats,
) -> None:
    """Choose each split in turn as the best on its `tries`, and find every row's leaf.

    `tries` are rising axes, of which two at a time get a histogram in `sums`. A split's two `draws`
    shift the cuts and pick the missing values' side. If cuts are to be `exact`, a last try has each
    slot near the best cut so far.
    """
    bins = np.empty((2, 256), np.uint8)
    binned = np.empty((2, 4), np.int64)  # each histogram's axis, size, width and offset
    order, keys = np.empty(64, np.int32), np.empty(64, np.float32)
    for row in range(len(leaves)):
        leaves[row] = 0
    for at in range(len(splits)):
        best, last, ready, missing_last = -np.inf, -1, 0, int(draws[at, 1] < 0.5)
        for attempt in range(tries.shape[1] + exact):
            again = attempt == tries.shape[1]
            axis = splits[at, 0] if again else tries[at, attempt]
            width = (sizes[axis] - 1) // SEARCH_BINS * (not unordered[axis]) + 1
            if width > 1 if again else axis != last:
                last, offset, most = axis, int(draws[at, 0] * width), 255
                if again:
                    width, offset, most = 1, min(width + 1 - splits[at, 1], 0), 2 * width - 1
                size = clear_bins(
                    sizes[axis], width, offset, most, 1 << at, bins[ready], sums[ready]
                )
                binned[ready, 0], binned[ready, 1] = axis, size
                binned[ready, 2], binned[ready, 3] = width, offset
                ready += 1
            if ready == 0 or (ready == 1 and attempt < tries.shape[1] - 1):
                continue
            fill_bins(slots[binned[0, 0]], slots[last], ready == 2, bins, rows, leaves, pairs, sums)
            for lane in range(ready):
                axis, size, freedom = binned[lane, 0], binned[lane, 1], 0.0
                for place in range(size):
                    order[place] = place + missing_last if place + missing_last < size else 0
                if unordered[axis]:
                    freedom = order_levels(sums[lane], unit, size, 1 << at, order, keys)
                gain, first = best_split(sums[lane], unit, size, 1 << at, order)
                if gain - CHOICE_COST * freedom > best:
                    best, runs = gain - CHOICE_COST * freedom, first + missing_last - 1
                    cut = runs * binned[lane, 2] - binned[lane, 3] + 1
                    cut = 1 if runs == 0 else sizes[axis] if runs == size - 1 else cut
                    mask = 0 if unordered[axis] else missing_last
                    for place in range(first, size if unordered[axis] else 0):
                        cut, mask = NO_CUT, mask | 1 << int(order[place])
                    splits[at, 0], splits[at, 1], splits[at, 2] = axis, cut, mask
            ready = 0
        gains[at] = max(best, 0.0)
        apply_split(slots, splits[at, 0], splits[at, 1], splits[at, 2], leaves)


@inlined
def fit_leaves(
    leaves: Bytes,
    labels: Ints,
    weights: Singles,
    shares: Singles,
    rate: float,
    ridge: float,
    sums: Singles,
    values: Singles,
) -> None:
    """Write classes x leaves: a Newton step for each leaf, shrunk toward that of its parent.

    `ridge` is the precision of that prior. A leaf's parent is without the last split. `sums` has a
    column for each node of that tree, with the children of i at 2i and 2i + 1, and four rows more
    than there are classes.
    """
    classes, size = values.shape
    rows, expected, hessian, step = classes, classes + 1, classes + 2, classes + 3
    for line in range(classes + 1):
        for node in range(2 * size):
            sums[line, node] = ZERO
    for row in range(len(labels)):
        place = np.uint32(size + np.int64(leaves[row]))
        sums[np.uint32(labels[row]), place] += weights[row]
        sums[rows, place] += ONE
    for node in range(size - 1, 0, -1):
        sums[rows, node] = sums[rows, 2 * node] + sums[rows, 2 * node + 1]
    for k in range(classes == 2, classes):  # of two classes, one has all the difference
        for node in range(2 * size):
            sums[expected, node] = sums[hessian, node] = sums[step, node] = ZERO
        for row in range(len(labels)):
            place, share = np.uint32(size + np.int64(leaves[row])), shares[k, row]
            weighted = weights[row] * share
            sums[expected, place] += weighted
            sums[hessian, place] += weighted * (ONE - share)
        for node in range(size - 1, 0, -1):
            for line in (k, expected, hessian):
                sums[line, node] = sums[line, 2 * node] + sums[line, 2 * node + 1]
        for node in range(1, 2 * size):
            prior = BACK_OFF * sums[step, node >> 1]
            gradient = sums[k, node] - sums[expected, node]
            newton = (gradient + np.float32(ridge) * prior) / (
                sums[hessian, node] + np.float32(ridge)
            )
            newton = min(max(newton, -LONGEST_STEP), LONGEST_STEP)
            sums[step, node] = newton if sums[rows, node] >= LEAST_ROWS else prior
        for leaf in range(size):
            values[k, leaf] = rate * sums[step, size + leaf]


@inlined
def update_shares(
    leaves: Bytes, values: Singles, factors: Singles, totals: Singles, shares: Singles
) -> None:
    """Bayes' rule: multiply each row's shares by the exponential of its leaf's values."""
    first = int(len(shares) == 2)  # of two classes, the first has no values
    for row in range(len(leaves)):
        totals[row] = shares[0, row] if first else ZERO
    for k in range(first, len(shares)):
        for leaf in range(values.shape[1]):
            factors[leaf] = exp(values[k, leaf])
        for row in range(len(leaves)):
            shares[k, row] *= factors[leaves[row]]
        for row in range(len(leaves)):
            totals[row] += shares[k, row]
    for k in range(len(shares)):
        for row in range(len(leaves)):
            shares[k, row] = max(shares[k, row] / totals[row], LEAST_SHARE)


@kernel
def grow_trees(
    slots: Bytes2,
    sizes: Ints1,
    unordered: Flags1,
    labels: Ints1,
    weights: Singles1,
    tries: Ints3,
    tree_draws: Floats3,
    row_draws: Singles1,
    wanted: float,
    exact: bool,
    rates: Floats1,
    ridge: float,
    shares: OutSingles2,
    splits: OutLongs3,
    gains: OutFloats2,
    values: OutSingles3,
) -> None:
    """One round for each of the `rates`, which writes that tree and updates the `shares`.

    A tree's last two draws pick its contrast, and where its rows start among the `row_draws`.
    """
    rows, (classes, size) = len(labels), values.shape[1:]
    residuals, kept = np.empty((3, rows), np.float32), np.empty(rows, np.int32)
    pairs, leaves = np.empty(rows, np.int64), np.empty(slots.shape[1], np.uint8)
    sums = np.empty((2, MASK_BITS, size // 2 + 8), np.int64)  # padded, or lines collide in cache
    nodes, totals = np.empty((classes + 4, 2 * size), np.float32), np.empty(len(leaves), np.float32)
    for at in range(len(rates)):
        draws = tree_draws[at]
        find_residuals(shares, labels, weights, draws[-1, 0], residuals)
        shifted = row_draws[int(draws[-1, 1] * rows) :]
        count, unit = sample_residuals(residuals, wanted, shifted, kept, pairs)
        choose_splits(
            slots,
            sizes,
            unordered,
            kept[:count],
            pairs,
            unit,
            tries[at],
            draws,
            exact,
            sums,
            leaves,
            splits[at],
            gains[at],
        )
        fit_leaves(leaves, labels, weights, shares, rates[at], ridge, nodes, values[at])
        update_shares(leaves, values[at], nodes[0], totals, shares)
