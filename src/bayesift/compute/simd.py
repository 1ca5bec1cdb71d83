"""SIMD vectors of eight floats, for rows that are too short for the compiler to vectorise.

The NumPy bodies here define the operations, and run when Numba's JIT is off. In a compiled kernel,
`compute/simd_code.py` puts vector instructions in their place. Arrays are C-contiguous float64, and
`at` counts values from the array's start. Vectors add, subtract, multiply and divide.
"""

import math

import numpy as np

from bayesift.arrays import Floats, Singles

WIDTH = 8
AHEAD = 512  # how many values past the given one a prefetch asks for
Vector = Floats


def padded_zeros(*shape: int) -> Floats:
    """Zeros with the last axis padded to whole vectors, none of which straddles two cache lines."""
    shape = (*shape[:-1], shape[-1] + -shape[-1] % WIDTH)
    spare = np.zeros(math.prod(shape) + WIDTH)
    start = -spare.ctypes.data // 8 % WIDTH
    return spare[start : start - WIDTH].reshape(shape)


def load(array: Floats | Singles, at: int, count: int) -> Vector:
    """The next `count` values, or WIDTH if that is fewer. The other lanes are 0.

    The array may also be float32.
    """
    vector, count = np.zeros(WIDTH), min(max(count, 0), WIDTH)
    vector[:count] = array.reshape(-1)[at : at + count]
    return vector


def store(array: Floats, at: int, count: int, vector: Vector) -> None:
    """Write the first `count` lanes."""
    count = min(max(count, 0), WIDTH)
    array.reshape(-1)[at : at + count] = vector[:count]


def prefetch(array: Floats | Singles, at: int) -> None:
    """Hint that what lies AHEAD values past `at` is wanted. It need not be inside the array."""


def spread(value: float) -> Vector:
    """The value in every lane."""
    return np.full(WIDTH, value, np.float64)


def spread_from(array: Floats, at: int) -> Vector:
    """The value at `at` in every lane."""
    return array.ravel()[at : at + 1].repeat(WIDTH)


def maximum(first: Vector, second: Vector) -> Vector:
    """The greater in each lane, and `second` if either is NaN."""
    return np.where(first > second, first, second)


def minimum(first: Vector, second: Vector) -> Vector:
    """The lesser in each lane, and `second` if either is NaN."""
    return np.where(first < second, first, second)


def sqrt(vector: Vector) -> Vector:
    return np.sqrt(vector)


def log(vector: Vector) -> Vector:
    """The natural logarithm. Only lanes that are positive, finite and not subnormal are right."""
    return np.log(vector)


def unless_nan(tested: Vector, vector: Vector) -> Vector:
    """`vector`, with 0 wherever `tested` is NaN."""
    return np.where(np.isnan(tested), 0.0, vector)


def any_nan(vector: Vector) -> bool:
    return bool(np.isnan(vector).any())


def lane_sum(vector: Vector) -> float:
    return float(vector.sum())
