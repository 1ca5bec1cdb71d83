"""Loops for Gaussians over many columns."""

import numpy as np

from bayesift.arrays import (
    Floats,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    OutBytes1,
    OutFloats1,
    OutFloats2,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import MOST_DEVIATIONS, TILE
from bayesift.compute.simd import (
    WIDTH,
    any_nan,
    load,
    maximum,
    minimum,
    spread,
    spread_from,
    store,
)

LOG_ROOT_TWO_PI = 0.9189385332046727
BAND = 2 * WIDTH  # the rows whose distances are summed side by side


@kernel
def write_features(
    numbers: Floats2,
    centre: Floats1,
    scale: Floats1,
    codes: Ints2,
    level_starts: Ints1,
    feature_starts: Ints1,
    table: Floats2,
    out: OutFloats2,
) -> bool:
    """Write the standardised numbers, then each category's row of `table`; say if any is NaN."""
    width, size = numbers.shape[1], out.shape[1]
    most, least, total = spread(MOST_DEVIATIONS), spread(-MOST_DEVIATIONS), spread(0.0)
    for row in range(len(out)):
        for column in range(0, width, WIDTH):
            count = width - column
            values = load(numbers, row * width + column, count) - load(centre, column, count)
            values = maximum(least, minimum(most, values * load(scale, column, count)))
            store(out, row * size + column, count, values)
            total = total + values
        for column in range(codes.shape[1]):
            code, first, stop = (
                codes[row, column],
                feature_starts[column],
                feature_starts[column + 1],
            )
            at = (level_starts[column] + code) * table.shape[1] - first
            for j in range(first, stop, WIDTH):
                values = load(table, at + j, stop - j) if code >= 0 else spread(np.nan)
                store(out, row * size + width + j, stop - j, values)
                total = total + values
    return any_nan(total)


@kernel
def clear_missing(values: OutFloats1, flags: OutBytes1) -> None:
    """Flag each NaN, and put 0 in its place."""
    for at in range(len(values)):
        value = values[at]
        flags[at] = value != value
        values[at] = value if value == value else 0.0


@kernel
def add_shifted(values: Floats2, shifts: Floats1, out: OutFloats2) -> None:
    """out += values + shifts, which NumPy does slowly when rows are short."""
    for row in range(len(out)):
        for k in range(len(shifts)):
            out[row, k] += values[row, k] + shifts[k]


@kernel
def subtract_distances(
    points: Floats2,
    whitening: Floats3,
    centres: Floats2,
    heights: Floats1,
    work: OutFloats1,
    out: OutFloats2,
) -> None:
    """out[row, k] += heights[k] - |whitening[k] @ points[row] - centres[k]|**2 / 2.

    `whitening` is lower triangular. SIMD vectors run over rows, which are transposed into `work` in
    bands, a tile at a time. It holds BAND totals, then TILE x rank values.
    """
    classes, rank = centres.shape
    for start in range(0, len(points), TILE):
        rows = min(TILE, len(points) - start)
        for row in range(rows):
            at = BAND + row // BAND * BAND * rank + row % BAND
            for j in range(rank):
                work[np.uint64(at + j * BAND)] = points[np.uint64(start + row), j]
        for k in range(classes):
            for first in range(0, rows, BAND):
                _sum_squares(whitening, centres, k * rank, rank, work, BAND + first * rank)
                for row in range(min(BAND, rows - first)):
                    out[np.uint64(start + first + row), k] += heights[k] - 0.5 * work[row]


@inlined
def _sum_squares(
    whitening: Floats, centres: Floats, top: int, rank: int, work: Floats, band: int
) -> None:
    """Put at the start of `work` the squared distances of the band that lies from work[band].

    The class's matrix starts at row `top`. Four of its rows are multiplied at a time, from the
    last; where fewer are left, its first row stands in for the others, and is counted once.
    """
    low = high = spread(0.0)
    for last in range(top + rank - 1, top - 1, -4):
        p, q, r = max(last - 1, top), max(last - 2, top), max(last - 3, top)
        a = b = spread_from(centres, last)
        c = d = spread_from(centres, p)
        e = f = spread_from(centres, q)
        g = h = spread_from(centres, r)
        for j in range(last - top + 1):
            left = load(work, band + j * BAND, WIDTH)
            right = load(work, band + j * BAND + WIDTH, WIDTH)
            w, x = spread_from(whitening, last * rank + j), spread_from(whitening, p * rank + j)
            y, z = spread_from(whitening, q * rank + j), spread_from(whitening, r * rank + j)
            a, b, c, d = a - w * left, b - w * right, c - x * left, d - x * right
            e, f, g, h = e - y * left, f - y * right, g - z * left, h - z * right
        low, high = low + a * a, high + b * b
        if p < last:
            low, high = low + c * c, high + d * d
        if q < p:
            low, high = low + e * e, high + f * f
        if r < q:
            low, high = low + g * g, high + h * h
    store(work, 0, WIDTH, low)
    store(work, WIDTH, WIDTH, high)
