"""One column from NumPy, pandas or Polars, as numbered distinct values."""

import numbers
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.compute.indexing import number_distinct

Distinct = tuple[Ints, list[Any]]
FEW_ROWS = 512  # are told apart more quickly in Python than by a query and a kernel


def is_a(value: object, library: str, name: str) -> bool:
    """isinstance, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def native(column: Any) -> Any:
    """The column as a NumPy array, or as a Polars or pandas Series that is better left one."""
    if isinstance(column, np.ndarray) or is_a(column, "polars", "Series"):
        return column
    if is_a(column, "pandas", "Series"):
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column
    if is_a(column, "pyarrow", "Array") or is_a(column, "pyarrow", "ChunkedArray"):
        import polars

        return polars.from_arrow(column)
    # NumPy would turn the numbers and NaN of a mixed list into text.
    is_text = isinstance(column, list) and column and isinstance(column[0], str)
    array = np.asarray(column, dtype=object if is_text else None)
    return np.asarray(column, dtype=object) if array.dtype.kind == "U" else array


def take(table: Any, rows: Array) -> Any:
    """Some rows of any table or column, by position, in the same container."""
    if isinstance(table, Mapping):
        return {name: take(native(column), rows) for name, column in table.items()}
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    if is_a(table, "pyarrow", "Table"):
        return table.take(rows)
    table = table.tocsr() if hasattr(table, "tocsr") else table
    return getattr(table, "iloc", table)[rows]


def distinct(column: Any) -> Distinct:
    """Codes, and the values that they index. None is a missing value. Each text stands once."""
    if is_a(column, "polars", "Series"):
        return _distinct_in_polars(column)
    if not isinstance(column, np.ndarray):
        return _distinct_in_pandas(column.array)
    if column.dtype.kind == "T":
        column = column.astype(object)
    if column.dtype.kind == "O" and (found := _distinct_copies(column)):
        return found
    codes, firsts = _number_by_bytes(column)
    return _each_once(codes, column[firsts].tolist())


def _each_once(codes: Ints, values: list[Any]) -> Distinct:
    """Objects that differ may be one text, and pandas makes a NaN for each missing value."""
    values = _missing_as_none(values)
    keys = [value if value is None or type(value) is str else at for at, value in enumerate(values)]
    if len(set(keys)) == len(keys):
        return codes, values
    numbers, kept = _number_by_equality(keys)
    return numbers[codes], [values[key] if type(key) is int else key for key in kept]


def _distinct_in_pandas(array: Any) -> Distinct:
    if is_a(array, "pandas.arrays", "ArrowStringArray"):
        encoded = array.__arrow_array__().dictionary_encode("encode").combine_chunks()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    if is_a(array, "pandas", "Categorical"):
        codes, firsts = _number_by_bytes(array.codes)
        known = [*array.categories.tolist(), None]
        return codes, [known[code] for code in array.codes[firsts].tolist()]
    codes, uniques = array.factorize(use_na_sentinel=False)
    return ints(codes), _missing_as_none(uniques.astype(object).tolist())


def _missing_as_none(values: list[Any]) -> list[Any]:
    return [value if type(value) is str or not is_missing(value) else None for value in values]


def _distinct_copies(column: Array) -> Distinct | None:
    """For texts that are each an object of their own, whose addresses would tell nothing."""
    some = column[:: 1 + len(column) // 64].tolist()
    texts = [value for value in some if type(value) is str]
    # Equal texts are one object, and enough of them recur to show it.
    if len(set(map(id, texts))) <= len(set(texts)) < max(32, len(texts) - 4):
        return None
    with suppress(TypeError):  # a cell that has no hash
        codes, values = _each_once(*_number_by_equality(column.tolist()))
        # Other types are left alone, as True equals 1 and yet is another level.
        if all(value is None or type(value) is str for value in values):
            return codes, values
    return None


def _number_by_equality(cells: list[Any]) -> Distinct:
    seen: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(seen.__getitem__, cells), np.int32, len(cells)), list(seen)


def _number_by_bytes(column: Array) -> tuple[Ints, Ints]:
    """Hashing is linear, where sorting labels would cost more than a whole fit. Objects are told
    apart by address, which is enough to leave few for Python to compare."""
    if column.dtype.kind == "O":
        column = np.frombuffer(column.tobytes(), np.intp)
    elif column.itemsize % 4:
        padded = f"S{column.itemsize + -column.itemsize % 4}"
        column = column.astype({"S": padded, "f": "f4"}.get(column.dtype.kind, "i4"))
    words = np.ascontiguousarray(column).view(np.int32).reshape(len(column), column.itemsize // 4)
    codes = np.empty(len(column), np.int32)
    room, found = 4, -1
    while found < 0:
        room *= 32
        firsts = np.empty(room, np.int32)
        found = number_distinct(words, np.full(4 * room, -1, np.int32), firsts, codes)
    return codes, firsts[:found]


def _distinct_in_polars(column: Any) -> Distinct:
    """Values are told apart by a 64-bit hash: a million levels collide once in 30 million tries."""
    import polars as pl

    dtype = column.dtype
    if len(column) <= FEW_ROWS and isinstance(dtype, pl.String | pl.Boolean):
        return _number_by_equality(column.to_list())
    if dtype == pl.Object or dtype.is_nested():
        return distinct(np.fromiter(column.to_list(), object, len(column)))
    codes, firsts = _number_by_bytes(column.hash().to_numpy())
    few = len(firsts) < 16  # a few lookups cost less than one query
    values = [column.item(at) for at in firsts.tolist()] if few else column[firsts].to_list()
    return codes, _missing_as_none(values)


def distinct_texts(columns: list[Any]) -> list[Distinct]:
    """As `distinct`, for Polars columns of text that are too short to pay for a query each."""
    import polars as pl

    joined, rows = pl.concat(columns), len(columns[0])
    numbered = [*map(_number_by_bytes, joined.hash().to_numpy().reshape(-1, rows))]
    places = [firsts + at * rows for at, (_, firsts) in enumerate(numbered)]
    texts = iter(joined.gather(np.concatenate(places)).to_list())
    return [(codes, [*islice(texts, len(firsts))]) for codes, firsts in numbered]


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return False
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, numbers.Number | np.generic) and bool(value != value)


def count_codes(codes: Ints, size: int) -> list[int]:
    """The rows of each code. For a few values, comparing is several times quicker than bincount."""
    if size <= 8 and len(codes) > FEW_ROWS:
        return [int(np.count_nonzero(codes == code)) for code in range(size)]
    counts: list[int] = np.bincount(codes, minlength=size).tolist()
    return counts


def level_text(value: Any) -> str:
    """One spelling for a level, whatever type carried it: 1.0 is "1" and True is "true"."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
