"""The inner loop of thin matrix products, on which BLAS would spend its time packing."""

from bayesift.arrays import Floats
from bayesift.compute.kernel import inlined
from bayesift.compute.simd import Vector, load, spread, spread_from, store

# Independent sums, which hide the latency of a multiply-add. More would not fit AVX2's registers.
STREAMS = 6


@inlined
def add_to(array: Floats, at: int, count: int, vector: Vector) -> None:
    """Add the first `count` lanes."""
    store(array, at, count, load(array, at, count) + vector)


@inlined
def sum_products(
    vectors: Floats,
    at: int,
    step: int,
    lanes: int,
    scalars: Floats,
    starts: tuple[int, ...],
    stride: int,
    count: int,
) -> tuple[Vector, ...]:
    """For each of STREAMS `starts`, the sum over i < count of scalars[start + i * stride] times
    the first `lanes` values from vectors[at + i * step]."""
    s, t, u, v, w, x = starts
    a = b = c = d = e = f = spread(0.0)
    for i in range(count):
        p, j = load(vectors, at + i * step, lanes), i * stride
        a, b = a + p * spread_from(scalars, s + j), b + p * spread_from(scalars, t + j)
        c, d = c + p * spread_from(scalars, u + j), d + p * spread_from(scalars, v + j)
        e, f = e + p * spread_from(scalars, w + j), f + p * spread_from(scalars, x + j)
    return a, b, c, d, e, f


@inlined
def run_of(first: int, last: int) -> tuple[int, ...]:
    """STREAMS consecutive values from `first`, in which `last` stands in for any beyond it."""
    b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return first, b, c, d, min(first + 4, last), min(first + 5, last)
