"""Loops for Gaussians over many columns."""

import numpy as np

from bayesift.arrays import (
    Floats,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    Longs,
    Longs1,
    OutBytes1,
    OutFloats1,
    OutFloats2,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import TILE, clipped
from bayesift.compute.simd import (
    WIDTH,
    Vector,
    load,
    log,
    maximum,
    spread,
    spread_from,
    sqrt,
    store,
)

LOG_ROOT_TWO_PI = 0.9189385332046727
BAND = 2 * WIDTH  # the rows whose distances are summed side by side
LEAST_PIVOT = 1e-15  # bounds a Cholesky pivot, as a share of its diagonal entry, against rounding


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
) -> int:
    """Write the standardised numbers, then each category's row of `table`; count the NaN."""
    width = numbers.shape[1]
    missing = 0
    for row in range(len(out)):
        for column in range(width):
            value = clipped((numbers[row, column] - centre[column]) * scale[column])
            missing += value != value
            out[row, column] = value
        for column in range(codes.shape[1]):
            code = codes[row, column]
            level = np.uint32(level_starts[column] + max(code, 0))
            first = np.uint64(width + feature_starts[column])
            for j in range(np.uint64(feature_starts[column + 1] - feature_starts[column])):
                value = table[level, j] if code >= 0 else np.nan
                missing += value != value
                out[row, first + j] = value
    return missing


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


@kernel
def write_gradients(
    points: Floats2,
    rows: Longs1,
    order: Longs1,
    ends: Longs1,
    precisions: Floats3,
    out: OutFloats2,
) -> None:
    """out[i, k] = precisions[j, :, k] @ points[rows[i]], where missing value i is of feature j.

    `order` lists the missing values by feature, and feature j's stop at ends[j]. Eight of them
    share each read of the precisions; where fewer are left, the last one is repeated.
    """
    width, _, lanes = precisions.shape
    for j in range(width):
        last = ends[j] - 1
        for first in range(ends[j - 1] if j else 0, last + 1, 8):
            s, t = _starts(rows, order, first, last, width)
            u, v = _starts(rows, order, first + 2, last, width)
            w, x = _starts(rows, order, first + 4, last, width)
            y, z = _starts(rows, order, first + 6, last, width)
            a = b = c = d = e = f = g = h = spread(0.0)
            for i in range(width):
                p = load(precisions, (j * width + i) * lanes, lanes)
                a, b = a + p * spread_from(points, s + i), b + p * spread_from(points, t + i)
                c, d = c + p * spread_from(points, u + i), d + p * spread_from(points, v + i)
                e, f = e + p * spread_from(points, w + i), f + p * spread_from(points, x + i)
                g, h = g + p * spread_from(points, y + i), h + p * spread_from(points, z + i)
            at = first
            for total in (a, b, c, d, e, f, g, h):
                store(out, order[min(at, last)] * WIDTH, WIDTH, total)
                at += 1


@inlined
def _starts(rows: Longs, order: Longs, at: int, last: int, width: int) -> tuple[int, int]:
    """Where the rows of two missing values start among the points."""
    return rows[order[min(at, last)]] * width, rows[order[min(at + 1, last)]] * width


@kernel
def integrate_missing(
    order: Longs1,
    starts: Longs1,
    absent: Longs1,
    gradients: Floats2,
    precisions: Floats3,
    pulls: Floats2,
    first: int,
    stop: int,
    factor: OutFloats2,
    out: OutFloats2,
) -> None:
    """Turn log densities with 0 for each missing feature into marginals of the observed features.

    With precision P, missing features m and g = (P (x - mean))[m], the integral over them adds
    g' inv(P[m, m]) g / 2 - log det(P[m, m] / 2 pi) / 2. SIMD vectors run over the classes from
    `first` to `stop`. `precisions` is features x features x those classes, or x 1 if they share it.
    `gradients` holds (P x)[m], and `pulls` (features x all classes) P mean.

    Row i lacks the features absent[starts[i] : starts[i + 1]]. Rows are taken in `order`, and
    neighbours that lack the same share a Cholesky factor. `factor` has room for m + 1 vectors by m.
    """
    lanes, classes = precisions.shape[2], pulls.shape[1]
    before, size, volume = 0, 0, spread(0.0)
    for at in range(len(order)):
        row = order[at]
        start = starts[row]
        same = starts[row + 1] - start == size
        for a in range(size * same):
            same &= absent[start + a] == absent[before + a]
        if not same:
            before, size = start, starts[row + 1] - start
            volume = _factorise(precisions, absent, start, size, factor)
        for k in range(first, stop, WIDTH):
            square, line = spread(0.0), size * size * WIDTH
            for a in range(size):
                rest = _by_class(gradients, (start + a) * WIDTH, lanes)
                rest = rest - load(pulls, absent[np.uint64(start + a)] * classes + k, stop - k)
                rest = rest - _dot(factor, a * size * WIDTH, line, a)
                rest = rest * load(factor, (a * size + a) * WIDTH, WIDTH)
                store(factor, line + a * WIDTH, WIDTH, rest)
                square = square + rest * rest
            total = load(out, row * classes + k, stop - k) + (spread(0.5) * square + volume)
            store(out, row * classes + k, stop - k, total)


@inlined
def _factorise(precisions: Floats, absent: Longs, start: int, size: int, factor: Floats) -> Vector:
    """Write the Cholesky factor of P[m, m] as size x size vectors, with reciprocals on its
    diagonal, and give -log det(P[m, m] / 2 pi) / 2."""
    width, _, lanes = precisions.shape
    for a in range(size):
        line = absent[np.uint64(start + a)] * width
        for b in range(a + 1):
            entry = _by_class(precisions, (line + absent[np.uint64(start + b)]) * lanes, lanes)
            store(factor, (a * size + b) * WIDTH, WIDTH, entry)
    volume, inverse = spread(size * LOG_ROOT_TWO_PI), spread(1.0)
    for b in range(size):
        for a in range(b, size):
            entry = load(factor, (a * size + b) * WIDTH, WIDTH)
            rest = entry - _dot(factor, a * size * WIDTH, b * size * WIDTH, b)
            if a == b:
                inverse = spread(1.0) / sqrt(maximum(rest, spread(LEAST_PIVOT) * entry))
                volume = volume + log(inverse)
            store(factor, (a * size + b) * WIDTH, WIDTH, inverse if a == b else rest * inverse)
    return volume


@inlined
def _dot(vectors: Floats, first: int, second: int, count: int) -> Vector:
    """The sum of the products of two runs of `count` vectors."""
    total = spread(0.0)
    for at in range(0, count * WIDTH, WIDTH):
        total = total + load(vectors, first + at, WIDTH) * load(vectors, second + at, WIDTH)
    return total


@inlined
def _by_class(array: Floats, at: int, lanes: int) -> Vector:
    """A value for each class, or the one that they share in every lane."""
    return spread_from(array, at) if lanes == 1 else load(array, at, lanes)
