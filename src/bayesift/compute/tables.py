"""Loops that count rows into the tables of a grid, and read their evidence from them.

`slots` is axes x rows. A row's place in a table is the table's start, plus stride * slot for each
of its member axes. Tables are taken in turn, so that each stays in the cache for all the rows.
"""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts2,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import exp, log

AT_ONCE = 4  # the tables whose values are added in one sweep over the rows


@inlined
def _write_places(
    slots: Ints2, members: Ints2, strides: Ints2, starts: Ints1, table: int, out: OutInts2, at: int
) -> None:
    for row in range(slots.shape[1]):
        out[at, row] = starts[table]
    for member in range(members.shape[1]):
        axis, stride = members[table, member], strides[table, member]
        for row in range(slots.shape[1] if stride else 0):
            out[at, row] += stride * slots[axis, row]


@kernel
def count_places(
    slots: Ints2,
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    cells: Ints1,
    weights: Floats1,
    work: OutInts2,
    counts: OutFloats2,
) -> None:
    """Add each row's weight to counts[cell, place], in every table. `work` is 1 x rows."""
    for table in range(len(members)):
        _write_places(slots, members, strides, starts, table, work, 0)
        for row in range(len(cells)):
            weight = weights[row] if len(weights) else 1.0
            counts[np.uint32(cells[row]), np.uint32(work[0, row])] += weight


@kernel
def add_place_values(
    slots: Ints2,
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    values: Floats2,
    work: OutInts2,
    out: OutFloats2,
) -> None:
    """Add values[place] of every table to rows x classes. `work` is AT_ONCE x rows."""
    classes, tables = values.shape[1], len(members)
    for first in range(0, tables, AT_ONCE):
        for at in range(AT_ONCE):  # past the last table, it is repeated times 0
            _write_places(slots, members, strides, starts, min(first + at, tables - 1), work, at)
        b, c, d = 1.0 * (first + 1 < tables), 1.0 * (first + 2 < tables), 1.0 * (first + 3 < tables)
        if classes < 8:  # too few for a SIMD vector
            for k in range(classes):
                for row in range(len(out)):
                    p, q, r, s = _four(work, row)
                    pair = values[p, k] + b * values[q, k]
                    out[row, k] += pair + c * values[r, k] + d * values[s, k]
            continue
        for row in range(len(out)):
            p, q, r, s = _four(work, row)
            for k in range(classes):
                pair = values[p, k] + b * values[q, k]
                out[row, k] += pair + c * values[r, k] + d * values[s, k]


@kernel
def add_held_out_values(
    slots: Ints2,
    members: Ints2,
    strides: Ints2,
    starts: Ints1,
    runs: Ints1,
    labels: Ints1,
    values: Floats3,
    work: OutInts2,
    out: OutFloats3,
) -> None:
    """Add each table's value to out[runs[table], class, row]. `values` is 1 or 2 x classes x
    places, of which the last serves a row's own class. `work` is 1 x rows."""
    for table in range(len(members)):
        _write_places(slots, members, strides, starts, table, work, 0)
        for k in range(out.shape[1]):
            for row in range(len(labels)):
                own = np.uint32((len(values) - 1) * (labels[row] == k))
                out[np.uint32(runs[table]), k, row] += values[own, k, np.uint32(work[0, row])]


@inlined
def _four(places: Ints2, row: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    p, q, r, s = places[0, row], places[1, row], places[2, row], places[3, row]
    return np.uint32(p), np.uint32(q), np.uint32(r), np.uint32(s)


@kernel
def add_log_sums(logs: Floats2, work: OutFloats2, out: OutFloats1) -> None:
    """Add log(sum(exp(logs), axis=0)). `work` has two lines, of any length."""
    for first in range(0, len(out), work.shape[1]):
        count = min(work.shape[1], len(out) - first)
        for at in range(count):
            work[0, at], work[1, at] = -np.inf, 0.0
        for line in range(len(logs)):
            for at in range(count):
                value = logs[line, np.uint64(first + at)]
                work[0, at] = value if value > work[0, at] else work[0, at]
        for line in range(len(logs)):
            for at in range(count):
                work[1, at] += exp(max(logs[line, np.uint64(first + at)] - work[0, at], -100.0))
        for at in range(count):
            out[np.uint64(first + at)] += work[0, at] + log(work[1, at])
