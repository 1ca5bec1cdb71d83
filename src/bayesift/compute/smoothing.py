"""Loops that smooth tables of a column, the child, given the class and other columns.

Counts are classes x places, in tables that have the `members`, `strides` and `starts` of a
`Layout`. A table's last member is its child, and a *context* is a state of the others, its parents.
What is known of each axis alone lies in lines over its slots, from firsts[axis] on.
"""

import numpy as np

from bayesift.arrays import Floats1, Floats2, Ints1, Ints2, OutFloats1, OutFloats2
from bayesift.compute.curves import multiply
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import TILE, log
from bayesift.compute.simd import WIDTH, lane_sum, load, maximum, minimum, spread, store

LEAST = 1e-280  # alpha = 0 is a veto, but a finite one


@kernel
def add_margins(
    counts: Floats2, starts: Ints1, homes: Ints2, firsts: Ints1, margins: OutFloats2
) -> None:
    """Add each axis's own counts. `homes` has a table for each axis, and its stride there."""
    for axis in range(len(homes)):
        table, stride = homes[axis, 0], homes[axis, 1]
        for k in range(len(counts)):
            place = starts[table]
            while place < starts[table + 1]:
                for slot in range(np.uint32(firsts[axis]), np.uint32(firsts[axis + 1])):
                    total = 0.0
                    for _ in range(stride):
                        total, place = total + counts[k, np.uint32(place)], place + 1
                    margins[k, slot] += total


@kernel
def blur(
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    firsts: Ints1,
    offsets: Ints2,
    contexts: Floats1,
    spreads: Floats1,
    work: OutFloats2,
    counts: OutFloats2,
) -> None:
    """Multiply each table, in place, by a slot x slot matrix along each of its axes.

    A parent's matrix is in `contexts` from offsets[0, axis] on, and a child's in `spreads` from
    offsets[1, axis], if it has one. `work` has two lines, each as long as a table.
    """
    length, flat = work.shape[1], work.reshape(-1)
    for table in range(len(members)):
        start, cells = np.uint32(starts[table]), np.uint32(starts[table + 1] - starts[table])
        for k in range(len(counts)):
            for cell in range(cells):
                work[0, cell] = counts[k, start + cell]
            side = 0
            for member in range(members.shape[1]):
                axis, stride = members[table, member], strides[table, member]
                size, at = firsts[axis + 1] - firsts[axis], offsets[1 * (stride == 1), axis]
                old, new = side * length, (1 - side) * length
                if stride > 1:
                    for top in range(0, cells, size * stride):
                        a, b = old + top, new + top
                        multiply(contexts, at, size, size, flat, a, size, stride, work, b, stride)
                    side = 1 - side
                elif stride and at < offsets[1, axis + 1]:
                    lines = cells // size
                    multiply(flat, old, size, lines, spreads, at, size, size, work, new, size)
                    side = 1 - side
            for cell in range(cells):
                counts[k, start + cell] = work[side, cell]


@inlined
def _child(members: Ints2, strides: Ints2, table: int) -> int:
    last = members.shape[1] - 1
    while not strides[table, last]:
        last -= 1
    return int(members[table, last])


@kernel
def back_off(
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    firsts: Ints1,
    prior: Floats2,
    added: Floats1,
    drop: float,
    marginal: OutFloats1,
    counts: OutFloats2,
) -> None:
    """Turn counts into shares of the child's slots, in place. A slot that is not seen gets 1.

    Each class and context gains the child's `added` rows, spread as the context's rows of all
    classes are, times the class's lift. The lines of `prior` are each class's lift, the rows that
    every context starts with, what a row that is left out had added to its own slot, and then 1
    where a slot is observed, and where it is seen. `drop` is 1 if that row is of the class at hand,
    and else 0. `marginal` is work space.
    """
    (classes, places), line, one, zero = counts.shape, prior.shape[1], spread(1.0), spread(0.0)
    for table in range(len(members)):
        child = _child(members, strides, table)
        first, size, rows = firsts[child], firsts[child + 1] - firsts[child], added[child]
        extra = classes * line + first
        for context in range(starts[table], starts[table + 1], size):
            for j in range(0, size, WIDTH):
                total = load(prior, extra + j, size - j)
                for k in range(classes):
                    total = total + load(counts, k * places + context + j, size - j)
                store(marginal, j, WIDTH, total * load(prior, extra + 2 * line + j, size - j))
            for k in range(classes):
                at, lifts, sizes, weights = k * places + context, k * line + first, zero, zero
                for j in range(0, size, WIDTH):
                    observed = load(prior, extra + 2 * line + j, size - j)
                    sizes = sizes + load(counts, at + j, size - j) * observed
                    weights = weights + load(prior, lifts + j, size - j) * load(marginal, j, WIDTH)
                scale = spread(1 / (max(lane_sum(sizes) - drop, 0.0) + rows))
                expected = spread(lane_sum(weights))
                for j in range(0, size, WIDTH):
                    count, lift = load(counts, at + j, size - j), load(prior, lifts + j, size - j)
                    total = load(marginal, j, WIDTH)
                    counted = total - load(prior, extra + j, size - j)
                    gone = minimum(load(prior, extra + line + j, size - j), counted)
                    left, share = maximum(count - spread(drop) * gone, zero), lift * (total - gone)
                    share = share / maximum(expected - lift * gone, spread(1e-300))
                    share = maximum((left + spread(rows) * share) * scale, spread(LEAST))
                    seen = load(prior, extra + 3 * line + j, size - j)
                    store(counts, at + j, size - j, maximum(share * seen, one - seen))


@kernel
def laplace(
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    firsts: Ints1,
    seen: Floats1,
    alpha: float,
    shrinkage: float,
    counts: OutFloats2,
) -> None:
    """As `back_off`, by (count + alpha) / (rows + alpha * slots) over the slots that are `seen`.

    A share of `shrinkage` is that of the first context, which has all the rows.
    """
    for table in range(len(members)):
        child = _child(members, strides, table)
        first, size, start = firsts[child], firsts[child + 1] - firsts[child], starts[table]
        for k in range(len(counts)):
            for context in range(start, starts[table + 1], size):
                total = 0.0
                for slot in range(size):
                    total += (counts[k, context + slot] + alpha) * seen[first + slot]
                for slot in range(size):
                    share = 1.0
                    if seen[first + slot]:
                        share = (counts[k, context + slot] + alpha) / total
                        share += shrinkage * (context > start) * (counts[k, start + slot] - share)
                    counts[k, context + slot] = max(share, LEAST)


@kernel
def add_log_likelihoods(shares: Floats2, test: Floats2, starts: Ints1, sums: OutFloats1) -> None:
    """Add the sum of test * log(shares) over each table."""
    for k in range(len(shares)):
        for table in range(len(sums)):
            total = 0.0
            for place in range(np.uint32(starts[table]), np.uint32(starts[table + 1])):
                total += test[k, place] * log(shares[k, place])
            sums[table] += total


@kernel
def transpose(lines: Floats2, out: OutFloats2) -> None:
    """NumPy takes several times as long where the lines are few."""
    for first in range(0, len(out), TILE):
        for k in range(len(lines)):
            for place in range(np.uint32(first), np.uint32(min(first + TILE, len(out)))):
                out[place, k] = lines[k, place]
