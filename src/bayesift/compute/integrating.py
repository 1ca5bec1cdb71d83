"""Loops that integrate missing values out of multivariate Gaussians, for eight classes at once."""

import numpy as np

from bayesift.arrays import Floats, Floats2, Floats3, Longs, Longs1, OutFloats2
from bayesift.compute.gaussian import LOG_ROOT_TWO_PI
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.products import STREAMS, add_to, run_of, sum_products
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

LEAST_PIVOT = 1e-15  # bounds a Cholesky pivot, as a share of its diagonal entry, against rounding


@kernel
def write_gradients(
    points: Floats2,
    order: Longs1,
    row: Longs1,
    ends: Longs1,
    precisions: Floats3,
    out: OutFloats2,
) -> None:
    """out[i, k] = precisions[j, :, k] @ (the point that has missing value i, of feature j).

    `order` lists the missing values by feature, and feature j's stop at ends[j]. In that order,
    `row` says where each one's point starts. Neighbours share each read of the precisions.
    """
    width, _, lanes = precisions.shape
    for j in range(width):
        last = ends[j] - 1
        for first in range(ends[j - 1] if j else 0, last + 1, STREAMS):
            a, b, c, d, e, f = run_of(first, last)
            streams = row[a], row[b], row[c], row[d], row[e], row[f]
            at, top = first, j * width * lanes
            for total in sum_products(precisions, top, lanes, lanes, points, streams, 1, width):
                store(out, order[min(at, last)] * WIDTH, WIDTH, total)
                at += 1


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
            add_to(out, row * classes + k, stop - k, spread(0.5) * square + volume)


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
