"""Determinants of many shifted tridiagonal matrices."""

from bayesift.arrays import Floats2, Floats3, OutFloats2
from bayesift.compute.kernel import kernel
from bayesift.compute.simd import WIDTH, load, log, maximum, spread, spread_from, store

LEAST_PIVOT = 1e-100  # bounds a pivot that rounding would take to 0


@kernel
def write_log_determinants(bands: Floats3, factors: Floats2, out: OutFloats2) -> None:
    """out[i, j] = log det(I + factors[i, j] T), which must be positive definite.

    T is symmetric, with the diagonal bands[i, 0] and, after a 0, the subdiagonal bands[i, 1]. The
    determinant is the product of the pivots of Gaussian elimination.
    """
    size, count = bands.shape[2], factors.shape[1]
    for i in range(len(bands)):
        for j in range(0, count, WIDTH):
            factor, pivot, total = load(factors, i * count + j, count - j), spread(1.0), spread(0.0)
            for at in range(2 * i * size, (2 * i + 1) * size):
                beside = factor * spread_from(bands, at + size)
                pivot = spread(1.0) + factor * spread_from(bands, at) - beside * beside / pivot
                pivot = maximum(spread(LEAST_PIVOT), pivot)
                total = total + log(pivot)
            store(out, i * count + j, count - j, total)
