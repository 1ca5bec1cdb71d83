"""Loops that send binned rows down oblivious trees, and add up the values of their leaves.

Slots are axes x rows, a byte each, with 0 for a missing value. A split is three integers: an axis,
a cut and a mask. A row goes right if its slot is at least the cut, or its bit of the mask is set.
Its turns at a tree's splits, first to last, are the binary digits of its leaf.
"""

import numpy as np

from bayesift.arrays import Bytes2, Floats3, Ints1, Longs3, OutBytes1, OutFloats2, OutInts2, Shorts3
from bayesift.compute.kernel import inlined, kernel

MOST_SPLITS = 8  # a leaf is a byte
MOST_EDGES = 252  # a slot is a byte, and the cut just past the last is still not NO_CUT
NO_CUT = 255
MASK_BITS = 63


@inlined
def apply_split(slots: Bytes2, axis: int, cut: int, mask: int, leaves: OutBytes1) -> None:
    """Append each row's turn at this split to its leaf."""
    if cut == NO_CUT:
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + ((mask >> slots[axis, row]) & 1)
    else:  # only the missing slot has a bit here, and taking that off wraps it round to the top
        shift, least = np.uint8(mask), np.uint8(max(cut, 1) - mask)
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + np.uint8(np.uint8(slots[axis, row] - shift) >= least)


@kernel
def add_leaf_values(
    slots: Bytes2, splits: Longs3, values: Shorts3, leaves: OutBytes1, totals: OutInts2
) -> None:
    """Add values[tree, :, leaf] over the trees to `totals`, which is classes x rows."""
    for tree in range(len(splits)):
        for row in range(len(leaves)):
            leaves[row] = 0
        for at in range(splits.shape[1]):
            axis, cut = splits[tree, at, 0], splits[tree, at, 1]
            apply_split(slots, axis, cut, splits[tree, at, 2], leaves)
        for k in range(len(totals)):
            for row in range(len(leaves)):
                totals[k, row] += values[tree, k, leaves[row]]


@kernel
def add_leaf_contrasts(
    slots: Bytes2,
    splits: Longs3,
    losses: Floats3,
    first: Ints1,
    second: Ints1,
    leaves: OutBytes1,
    totals: OutFloats2,
) -> None:
    """For each split, add its losses for a row's first class less its second to the split's axis.

    `losses` is (trees x depth) x leaves x classes, and `totals` is axes x rows.
    """
    depth = splits.shape[1]
    for tree in range(len(splits)):
        for row in range(len(leaves)):
            leaves[row] = 0
        for at in range(depth):
            axis, cut = splits[tree, at, 0], splits[tree, at, 1]
            apply_split(slots, axis, cut, splits[tree, at, 2], leaves)
        for at in range(depth):
            lost, total = losses[tree * depth + at], totals[splits[tree, at, 0]]
            for row in range(len(leaves)):
                total[row] += lost[leaves[row], first[row]] - lost[leaves[row], second[row]]
