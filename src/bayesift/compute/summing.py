"""Loops that add rows to the accumulators of their cell (fold x classes + class).

Empty `weights` stand for ones. Values are measured from `origin`, the first value seen in their
cell and column, so that a large offset costs no precision and a constant gives exactly zero.
"""

from typing import Any

import numpy as np

from bayesift.arrays import (
    Floats,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts1,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.simd import (
    WIDTH,
    Vector,
    any_nan,
    load,
    prefetch,
    spread,
    spread_from,
    store,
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
            _add(sums, at, WIDTH, share)
            _add(sums, at + padded, WIDTH, weight * away)
            _add(sums, at + 2 * padded, WIDTH, weight * away * away)


@inlined
def _add(array: Floats, at: int, count: int, vector: Vector) -> None:
    store(array, at, count, load(array, at, count) + vector)


@kernel
def add_counts(places: Ints2, cells: Ints1, weights: Floats1, counts: OutFloats2) -> None:
    """Add each row's weight to counts[cell, place], for each of its places."""
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        weight = weights[row] if len(weights) else 1.0
        for table in range(places.shape[1]):
            counts[cell, np.uint32(places[row, table])] += weight


@kernel
def add_products(
    numbers: Floats2,
    cells: Ints1,
    weights: Floats1,
    origin: Floats2,
    filled: OutInts1,
    waiting: OutFloats3,
    products: OutFloats3,
    last: bool,
) -> bool:
    """Add each row's weighted outer product of [deviations, 1]; say if a value was missing.

    A missing value's deviation is 0. Rows wait in their cell's buffer, padded to whole SIMD vectors
    and by one row, until it is full or the `last` piece has come. For such thin matrices this beats
    a call to BLAS two times over.
    """
    width, depth, padded = numbers.shape[1], waiting.shape[1] - 1, waiting.shape[2]
    incomplete = False
    for row in range(len(cells)):
        cell = cells[row]
        root = np.sqrt(weights[row]) if len(weights) else 1.0
        at = (cell * (depth + 1) + filled[cell]) * padded
        for column in range(0, width, WIDTH):
            prefetch(numbers, row * width + column)
            away = load(numbers, row * width + column, width - column)
            away = away - load(origin, cell * width + column, width - column)
            incomplete |= any_nan(away)
            store(waiting, at + column, WIDTH, unless_nan(away, away) * spread(root))
        store(waiting, at + width, 1, spread(root))
        filled[cell] += 1
        if filled[cell] == depth:
            _add_lower_products(waiting, np.intp(cell), filled[cell], products)
            filled[cell] = 0
    for cell in range(len(filled) if last else 0):
        if filled[cell]:
            _add_lower_products(waiting, cell, filled[cell], products)
        for i in range(width + 1):
            for j in range(i):
                products[cell, j, i] = products[cell, i, j]
    return incomplete


@inlined
def _add_lower_products(waiting: Floats, cell: Any, count: Any, products: Floats) -> None:
    """Add the lower triangle of W'W, for the first `count` rows W of the cell's buffer.

    A tile is six rows by one SIMD vector, which fits the registers of any processor. The last tile
    may read into the buffer's next row; those products are not stored.
    """
    size, padded, first = products.shape[1], waiting.shape[2], cell * waiting.shape[1]
    for i in range(0, size, 6):
        for j in range(0, min(i + 6, size), WIDTH):
            a = b = c = d = e = f = spread(0.0)
            for row in range(first, first + count):
                across, at = load(waiting, row * padded + j, WIDTH), row * padded + i
                a = a + across * spread_from(waiting, at)
                b = b + across * spread_from(waiting, at + 1)
                c = c + across * spread_from(waiting, at + 2)
                d = d + across * spread_from(waiting, at + 3)
                e = e + across * spread_from(waiting, at + 4)
                f = f + across * spread_from(waiting, at + 5)
            line = i
            for total in (a, b, c, d, e, f):
                _add(products, (cell * size + line) * size + j, (size - j) * (line < size), total)
                line += 1


@kernel
def add_flag_products(
    numbers: Floats2,
    codes: Ints2,
    starts: Ints1,
    cells: Ints1,
    weights: Floats1,
    origin: Floats2,
    products: OutFloats3,
    raised: OutInts1,
) -> None:
    """Add the products of each row's raised flags with its [deviations, 1] and with each other.

    Flags are the levels (from `starts`), then a missing-value flag for each number and each
    category. Few are raised in a row, so this is far cheaper than a dense product. `products` is
    cells x flags x (numbers + 1 + flags), and each pair is added in one order only.
    """
    width, levels = numbers.shape[1], starts[-1]
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        weight = weights[row] if len(weights) else 1.0
        count = 0
        for column in range(width):
            raised[count] = levels + column
            count += np.isnan(numbers[row, column])
        for column in range(codes.shape[1]):
            code = codes[row, column]
            raised[count] = starts[column] + code if code >= 0 else levels + width + column
            count += 1
        for first in range(count):
            flag = np.uint32(raised[first])
            at = (cells[row] * products.shape[1] + raised[first]) * products.shape[2]
            for column in range(0, width, WIDTH):
                away = load(numbers, row * width + column, width - column)
                away = away - load(origin, cells[row] * width + column, width - column)
                _add(products, at + column, width - column, unless_nan(away, away) * spread(weight))
            products[cell, flag, width] += weight
            for second in range(first):
                products[cell, flag, np.uint32(width + 1 + raised[second])] += weight


@kernel
def add_recentred(
    products: Floats3, move: Floats2, flag_of: Ints1, line: OutFloats1, out: OutFloats3
) -> None:
    """Add to `out` the products of [features, 1, flags] after each observed feature gains `move`.

    The change is linear, feature += move * (1 - its missing-value flag), and is applied to rows and
    then to columns. `flag_of` is -1 for a complete feature, where `line` has a spare zero.
    """
    one, size = move.shape[1], products.shape[1]
    for cell in range(len(products)):
        if products[cell, one, one] == 0:
            continue
        for i in range(size):
            step = move[cell, i] if i < one else 0.0
            if i < one and flag_of[i] >= 0:
                flag = flag_of[i]
                for j in range(size):
                    observed = products[cell, one, j] - products[cell, flag, j]
                    line[j] = products[cell, i, j] + step * observed
            else:
                for j in range(size):
                    line[j] = products[cell, i, j] + step * products[cell, one, j]
            total = line[one]
            if size == one + 1:
                for j in range(one):
                    out[cell, i, j] += move[cell, j] * total
            else:
                for j in range(one):
                    out[cell, i, j] += move[cell, j] * (total - line[flag_of[j]])
            for j in range(size):
                out[cell, i, j] += line[j]
