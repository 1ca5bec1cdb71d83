"""Loops for scatter matrices: the products of [numbers, levels, 1, missing-value flags].

Cells, weights and origins are those of `compute/summing.py`.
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
from bayesift.compute.products import STREAMS, add_to, run_of, sum_products
from bayesift.compute.simd import (
    WIDTH,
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

    A missing value's deviation is 0. Rows wait in their cell's buffer, padded to whole SIMD
    vectors, until it is full or the `last` piece has come.
    """
    width, depth, padded = numbers.shape[1], waiting.shape[1], waiting.shape[2]
    incomplete = False
    for row in range(len(cells)):
        cell = cells[row]
        root = np.sqrt(weights[row]) if len(weights) else 1.0
        at = (cell * depth + filled[cell]) * padded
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
    """Add the lower triangle of W'W, for the first `count` rows W of the cell's buffer."""
    size, padded = products.shape[1], waiting.shape[2]
    top = cell * waiting.shape[1] * padded
    for i in range(0, size, STREAMS):
        starts = run_of(top + i, top + size - 1)
        for j in range(0, min(i + STREAMS, size), WIDTH):
            line = i
            for total in sum_products(
                waiting, top + j, padded, WIDTH, waiting, starts, padded, count
            ):
                add_to(products, (cell * size + line) * size + j, (size - j) * (line < size), total)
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
    deviations: OutFloats1,
    products: OutFloats3,
) -> None:
    """Add the rest of the lower triangle of the products of [deviations, levels, 1, flags].

    Levels are indicators, counted from `starts`. Then comes a missing-value flag for each number
    and each category. Few of either are 1 in a row, so this is far cheaper than a dense product.
    The products of the deviations with each other and with the 1 are those of `add_products`.
    Rows are taken in `order`. `raised` has room for a row's indicators, 1 and flags, and
    `deviations` for its numbers in whole SIMD vectors.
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
        for start in range(0, width, WIDTH):
            away = load(numbers, row * width + start, width - start)
            away = away - load(origin, cell * width + start, width - start)
            store(deviations, start, WIDTH, unless_nan(away, away) * spread(weight))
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
                add_to(products, at + column, width - column, load(deviations, column, WIDTH))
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
    products: Floats3, move: Floats2, flag_of: Ints1, adds: bool, work: OutFloats2, out: OutFloats3
) -> None:
    """The products of [features, 1, flags] after each observed feature gains `move`.

    The change is linear, feature += move * (1 - its missing-value flag), and is applied to rows and
    then to columns. `flag_of` is -1 for a complete feature. The result is added to `out` if it
    `adds`. Else it replaces `out`, which may be the same array. A cell with no weight is skipped.
    `work` is two rows of zeros, each with room for a row of products and one more value, in whole
    SIMD vectors.
    """
    one, size, padded = move.shape[1], products.shape[1], work.shape[1]
    for cell in range(len(products)):
        top = cell * size * size
        for i in range(size if products[cell, one, one] else 0):
            step, flag = (move[cell, i], flag_of[i]) if i < one else (0.0, -1)
            for j in range(0, size, WIDTH):
                observed = load(products, top + one * size + j, size - j)
                observed = observed - load(
                    products, top + flag * size + j, (size - j) * (flag >= 0)
                )
                line = load(products, top + i * size + j, size - j) + spread(step) * observed
                store(work, j, WIDTH, line)
            for j in range(one if size > one + 1 else 0):
                work[1, j] = work[0, flag_of[j]]
            for j in range(0, size, WIDTH):
                observed = spread_from(work, one) - load(work, padded + j, WIDTH)
                line = load(work, j, WIDTH) + load(move, cell * one + j, one - j) * observed
                line = line + load(out, top + i * size + j, (size - j) * adds)
                store(out, top + i * size + j, size - j, line)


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
