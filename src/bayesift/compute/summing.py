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
    Longs1,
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

LEAST_FREEDOM = 1e-9  # a smaller divisor is what rounding leaves of 0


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
    """Add the lower triangle of each row's weighted outer product of [deviations, 1], and say if
    a value was missing.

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
    order: Longs1,
    raised: OutInts1,
    products: OutFloats3,
) -> None:
    """Add the rest of the lower triangle of the products of [deviations, levels, 1, flags].

    Levels are indicators, counted from `starts`. Then comes a missing-value flag for each number
    and each category. Few of either are 1 in a row, so this is far cheaper than a dense product.
    The products of the deviations with each other and with the 1 are those of `add_products`.
    Rows are taken in `order`. `raised` has room for a row's indicators, 1 and flags.
    """
    width, size = numbers.shape[1], products.shape[1]
    one = width + starts[-1]
    for row in order:
        cell = cells[row]
        weight = weights[row] if len(weights) else 1.0
        count = 0
        for column in range(codes.shape[1]):
            raised[count] = width + starts[column] + codes[row, column]
            count += codes[row, column] >= 0
        raised[count] = one
        count += 1
        for column in range(width):
            raised[np.uint64(count)] = one + 1 + column
            count += np.isnan(numbers[np.uint64(row), column])
        for column in range(codes.shape[1]):
            raised[count] = one + 1 + width + column
            count += codes[row, column] < 0
        for first in range(count):
            flag = raised[first]
            at = (cell * size + flag) * size
            for column in range(0, width * (flag != one), WIDTH):
                away = load(numbers, row * width + column, width - column)
                away = away - load(origin, cell * width + column, width - column)
                _add(products, at + column, width - column, unless_nan(away, away) * spread(weight))
            for second in range(first + 1):
                products[np.uint32(cell), np.uint32(flag), np.uint32(raised[second])] += weight


@kernel
def write_symmetric(lower: Floats3, kept: Longs1, out: OutFloats3) -> None:
    """Write the `kept` rows and columns, in rising order, of symmetric matrices of which only the
    lower triangle is given. If all are kept, `out` may be the same array."""
    for cell in range(len(out)):
        for i in range(len(kept)):
            line = np.uint64(kept[i])
            for j in range(i + 1):
                out[cell, i, j] = out[cell, j, i] = lower[cell, line, np.uint64(kept[j])]


@kernel
def recentre(
    products: Floats3, move: Floats2, flag_of: Ints1, adds: bool, line: OutFloats1, out: OutFloats3
) -> None:
    """The products of [features, 1, flags] after each observed feature gains `move`.

    The change is linear, feature += move * (1 - its missing-value flag), and is applied to rows and
    then to columns. `flag_of` is -1 for a complete feature, where `line` has a spare zero. The
    result is added to `out` if it `adds`. Else it replaces `out`, which may be the same array.
    """
    one, size = move.shape[1], products.shape[1]
    for cell in range(len(products)):
        if adds and products[cell, one, one] == 0:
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
                    line[j] += move[cell, j] * total
            else:
                for j in range(one):
                    line[j] += move[cell, j] * (total - line[flag_of[j]])
            for j in range(size):
                out[cell, i, j] = out[cell, i, j] + line[j] if adds else line[j]


@kernel
def add_pair_freedom(
    products: Floats3, one: int, flag_of: Ints1, weight: Floats2, work: OutFloats2, out: OutFloats3
) -> None:
    """Add the divisor that makes each pair's covariance unbiased, if each of the two is centred on
    its own observed rows: n (1 - 1/a - 1/b + n / ab), where a, b and n are the `weight` (cells x
    features) of the rows that have the first, the second and both.

    `products` has the total weight at [one, one], and that of the rows that lack both at their two
    flags; `flag_of` is -1 for a complete feature. Runs of cells are summed into each of `out`.
    `work` is 2 x features.
    """
    width, run = weight.shape[1], len(products) // len(out)
    for cell in range(len(products)):
        total, target = products[cell, one, one], np.uint64(cell // run)
        for j in range(width):
            work[0, j] = 1 / weight[cell, j] if weight[cell, j] > 0 else 0.0
        for i in range(width):
            flag, down, first = flag_of[i], work[0, i], weight[cell, i]
            if i == 0 or flag != flag_of[i - 1]:
                for j in range(width):
                    incomplete = flag >= 0 and flag_of[j] >= 0
                    work[1, j] = products[cell, flag, flag_of[j]] if incomplete else 0.0
            for j in range(width):
                both, across = max(first + weight[cell, j] - total + work[1, j], 0.0), work[0, j]
                freedom = both * (1 - down - across + both * down * across)
                out[target, i, j] += freedom if freedom > LEAST_FREEDOM else 0.0
