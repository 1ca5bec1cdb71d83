"""Loops for columns of counts and of codes. Sparse rows are given as CSR arrays."""

import numpy as np

from bayesift.arrays import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, OutInts1, OutInts2
from bayesift.compute.kernel import kernel


@kernel
def add_rows(numbers: Floats2, cells: Ints1, weights: Floats1, sums: OutFloats2) -> None:
    """Add each weighted row to sums[cell]."""
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        weight = weights[row] if len(weights) else 1.0
        for column in range(numbers.shape[1]):
            sums[cell, column] += weight * numbers[row, column]


@kernel
def add_to_bins(
    numbers: Floats2, edges: Floats2, weights: Floats1, line: OutFloats1, totals: OutFloats2
) -> None:
    """Add the rows' weights to columns x bins: first the missing values, then the others by the
    number of rising `edges` that they exceed. `line` is work space for a tile of one column."""
    for start in range(0, len(numbers), len(line)):
        tile, own = numbers[start : start + len(line)], weights[start:]
        for column in range(len(edges)):
            for row in range(len(tile)):
                line[row] = tile[row, column]
            missing = 0.0
            for row in range(len(tile)):
                weight = own[row]
                missing += weight if line[row] != line[row] else 0.0
            totals[column, 0] += missing
            # One loop gives every tail, so that the two around an empty bin are exactly equal.
            higher = 0.0
            for at in range(edges.shape[1], -1, -1):
                edge, tail = edges[column, at - 1] if at else -np.inf, 0.0
                for row in range(len(tile)):
                    weight = own[row]
                    tail += weight if line[row] > edge else 0.0
                totals[column, at + 1] += tail - higher
                higher = tail


@kernel
def add_entries(
    starts: Ints1, columns: Ints1, values: Floats1, cells: Ints1, weights: Floats1, sums: OutFloats2
) -> None:
    """Add each weighted sparse row to sums[cell]."""
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        weight = weights[row] if len(weights) else 1.0
        for at in range(np.uint32(starts[row]), np.uint32(starts[row + 1])):
            sums[cell, np.uint32(columns[at])] += weight * values[at]


@kernel
def add_products(
    starts: Ints1, columns: Ints1, values: Floats1, slopes: Floats2, out: OutFloats2
) -> None:
    """Add sparse rows @ slopes."""
    classes = slopes.shape[1]
    for row in range(len(out)):
        first, stop = np.uint32(starts[row]), np.uint32(starts[row + 1])
        if classes < 8:  # too few for a SIMD vector: keep the sum in a register
            for k in range(classes):
                total = 0.0
                for at in range(first, stop):
                    total += values[at] * slopes[np.uint32(columns[at]), k]
                out[row, k] += total
            continue
        # Four rows of slopes are fetched at once. Past the last entry, it is repeated times 0.
        last = int(stop) - 1
        for at in range(int(first), int(stop), 4):
            i, j, m = min(at + 1, last), min(at + 2, last), min(at + 3, last)
            a, b, c, d = values[at], values[i] * (i > at), values[j] * (j > i), values[m] * (m > j)
            p, q = np.uint32(columns[at]), np.uint32(columns[i])
            r, s = np.uint32(columns[j]), np.uint32(columns[m])
            for k in range(classes):
                pair = a * slopes[p, k] + b * slopes[q, k]
                out[row, k] += pair + c * slopes[r, k] + d * slopes[s, k]


@kernel
def count_repeats(starts: Ints1, columns: Ints1, last: OutInts1) -> int:
    """How often a row lists a column again. `last` has a zero for each column."""
    repeats = 0
    for row in range(1, len(starts)):
        for at in range(np.uint32(starts[row - 1]), np.uint32(starts[row])):
            column = np.uint32(columns[at])
            repeats += last[column] == row
            last[column] = row
    return repeats


@kernel
def place_whole_codes(values: Floats1, runs: Floats2, places: OutInts1) -> int:
    """Place the values that lie in a run of whole numbers, and count the other observed ones.

    `runs` holds the start of a table, its least value and the length of the run from there. It
    repeats along `values`, which are rows end to end. Any other value is placed at the start.
    """
    others = 0
    for first in range(0, len(values), runs.shape[1]):
        line, target = values[first : first + runs.shape[1]], places[first:]
        for j in range(len(line)):
            value = line[j]
            step = value - runs[1, j]
            in_run = (step >= 0) & (step < runs[2, j]) & (np.floor(value) == value)
            target[j] = np.int32(runs[0, j] + (step + 1 if in_run else 0.0))
            others += (value == value) & (not in_run)
    return others


@kernel
def search_codes(numbers: Floats2, known: Floats1, starts: Ints1, places: OutInts2) -> int:
    """Look up the values that are still at their table's start, and count those not found.

    Column j knows known[starts[j] + 1 : starts[j + 1]], in rising order.
    """
    new = 0
    for j in range(numbers.shape[1]):
        for row in range(len(numbers)):
            value = numbers[row, j]
            if places[row, j] == starts[j] and value == value:
                low, length = np.int64(starts[j]), np.int64(starts[j + 1] - starts[j])
                while length > 1:
                    half = length // 2
                    low += half * (known[np.uint32(low + half)] <= value)
                    length -= half
                missed = known[np.uint32(low)] != value
                places[row, j] = starts[j] if missed else low
                new += missed
    return new
