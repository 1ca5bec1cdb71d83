"""Names for array types, and a few sums over arrays that every folder needs.

The numbered names also give a kernel its one signature: C-contiguous, of that many dimensions,
and read-only unless the name starts with Out.
"""

from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Longs = NDArray[np.int64]
Shorts = NDArray[np.int16]
Singles = NDArray[np.float32]

Bytes1 = Annotated[Bytes, "uint8", 1, "in"]
Bytes2 = Annotated[Bytes, "uint8", 2, "in"]
Flags1 = Annotated[Flags, "boolean", 1, "in"]
Floats1 = Annotated[Floats, "float64", 1, "in"]
Floats2 = Annotated[Floats, "float64", 2, "in"]
Floats3 = Annotated[Floats, "float64", 3, "in"]
Ints1 = Annotated[Ints, "int32", 1, "in"]
Ints2 = Annotated[Ints, "int32", 2, "in"]
Ints3 = Annotated[Ints, "int32", 3, "in"]
Longs1 = Annotated[Longs, "int64", 1, "in"]
Longs2 = Annotated[Longs, "int64", 2, "in"]
Longs3 = Annotated[Longs, "int64", 3, "in"]
Shorts3 = Annotated[Shorts, "int16", 3, "in"]
Singles1 = Annotated[Singles, "float32", 1, "in"]
Singles2 = Annotated[Singles, "float32", 2, "in"]
Singles3 = Annotated[Singles, "float32", 3, "in"]
OutBytes1 = Annotated[Bytes, "uint8", 1, "out"]
OutFloats1 = Annotated[Floats, "float64", 1, "out"]
OutFloats2 = Annotated[Floats, "float64", 2, "out"]
OutFloats3 = Annotated[Floats, "float64", 3, "out"]
OutInts1 = Annotated[Ints, "int32", 1, "out"]
OutInts2 = Annotated[Ints, "int32", 2, "out"]
OutLongs1 = Annotated[Longs, "int64", 1, "out"]
OutLongs2 = Annotated[Longs, "int64", 2, "out"]
OutLongs3 = Annotated[Longs, "int64", 3, "out"]
OutSingles1 = Annotated[Singles, "float32", 1, "out"]
OutSingles2 = Annotated[Singles, "float32", 2, "out"]
OutSingles3 = Annotated[Singles, "float32", 3, "out"]


def ints(values: Any) -> Ints:
    return np.ascontiguousarray(values, dtype=np.int32)


def starts_of(sizes: Any) -> Ints:
    """Where each of consecutive runs starts, followed by their total length."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    starts[1:] = sizes
    return starts.cumsum(dtype=np.int32)


def ranges(starts: Array, sizes: Array) -> Array:
    """The runs of so many whole numbers from each start, end to end."""
    ends = sizes.cumsum()
    joined: Array = np.arange(ends[-1]) + (starts + sizes - ends).repeat(sizes)
    return joined


def even_runs(sizes: Array, most: int) -> list[slice]:
    """Runs of consecutive items, whose sizes sum to about `most` unless one alone is larger."""
    ends = sizes.cumsum()
    cuts = ends.searchsorted(np.arange(most, ends[-1], most), "right").tolist()
    return [slice(*pair) for pair in pairwise([0, *cuts, len(sizes)]) if pair[0] < pair[1]]


def ratio(top: Array | float, bottom: Array) -> Floats:
    """top / bottom, and 0 where bottom is not positive."""
    quotient: Floats = top / np.where(bottom > 0, bottom, np.inf)
    return quotient


def diagonals(matrices: Floats) -> Floats:
    """A writable view of the diagonals."""
    view: Floats = np.einsum("...ii->...i", matrices)
    return view


def symmetric_roots(matrices: Floats, least: float = 0.0) -> tuple[Floats, Floats]:
    """The square roots of covariances, and their inverses, with no eigenvalue under `least`."""
    values, vectors = np.linalg.eigh(matrices)
    values = values.clip(least)[..., None, :]
    root, inverse = ((vectors * values**power) @ vectors.swapaxes(-1, -2) for power in (0.5, -0.5))
    return root, inverse


def kish_size(weights: Array) -> float:
    """Kish's effective sample size, sum(w)**2 / sum(w**2). It is 0 without any weight."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def stable_order(keys: Array, size: int) -> Array:
    """The order of whole numbers from 0 to `size`. NumPy sorts a narrow type by radix."""
    return keys.astype(np.min_scalar_type(size)).argsort(kind="stable")


def missing_last(lines: Floats) -> Array:
    """The order of each line of finite values and NaN. NumPy's own is far slower beside a NaN."""
    order: Array = np.fmin(lines, np.inf).argsort()
    return order
