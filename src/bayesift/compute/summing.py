"""Loops that add rows to the accumulators of their cell (fold x classes + class).

Empty `weights` stand for ones. Values are measured from `origin`, the first value seen in their
cell and column, so that a large offset costs no precision and a constant gives exactly zero.
"""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts1,
)
from bayesift.compute.kernel import kernel
from bayesift.compute.products import add_to
from bayesift.compute.simd import (
    WIDTH,
    load,
    prefetch,
    spread,
    unless_nan,
)


@kernel
def weigh_cells(cells: Ints1, weights: Floats1, weight: OutFloats1, rows: OutFloats1) -> None:
    """Add up the weight of each cell, and count its rows of positive weight."""
    for row in range(len(cells)):
        share = weights[row] if len(weights) else 1.0
        weight[cells[row]] += share
        rows[cells[row]] += share > 0


@kernel
def find_origins(
    numbers: Floats2, cells: Ints1, weights: Floats1, origin: OutFloats2, unset: OutInts1
) -> None:
    """Fill the NaN entries of `origin`, of which each cell has `unset`."""
    remaining = 0
    for cell in range(len(unset)):
        remaining += unset[cell]
    for row in range(len(cells)):
        if remaining == 0:
            return
        cell = cells[row]
        if unset[cell] and (len(weights) == 0 or weights[row] > 0):
            for column in range(numbers.shape[1]):
                if np.isnan(origin[cell, column]) and not np.isnan(numbers[row, column]):
                    origin[cell, column] = numbers[row, column]
                    unset[cell] -= 1
                    remaining -= 1


@kernel
def add_moments(
    numbers: Floats2, cells: Ints1, weights: Floats1, origin: Floats2, sums: OutFloats3
) -> None:
    """Add the weight, deviation and squared deviation of each value to sums[cell, 0:3].

    The last axis of `sums` is padded to whole SIMD vectors.
    """
    width, padded = numbers.shape[1], sums.shape[2]
    for row in range(len(cells)):
        cell = cells[row]
        weight = spread(weights[row] if len(weights) else 1.0)
        for column in range(0, width, WIDTH):
            prefetch(numbers, row * width + column)
            away = load(numbers, row * width + column, width - column)
            away = away - load(origin, cell * width + column, width - column)
            share, away = unless_nan(away, weight), unless_nan(away, away)
            at = 3 * cell * padded + column
            add_to(sums, at, WIDTH, share)
            add_to(sums, at + padded, WIDTH, weight * away)
            add_to(sums, at + 2 * padded, WIDTH, weight * away * away)


@kernel
def add_counts(places: Ints2, cells: Ints1, weights: Floats1, counts: OutFloats2) -> None:
    """Add each row's weight to counts[cell, place], for each of its places."""
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        weight = weights[row] if len(weights) else 1.0
        for table in range(places.shape[1]):
            counts[cell, np.uint32(places[row, table])] += weight
