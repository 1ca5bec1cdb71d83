"""Arrays, frames and sparse matrices behind one way of asking for their columns."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from bayesift.arrays import Array
from bayesift.errors import InputError
from bayesift.forks import polars_is_inherited
from bayesift.table.block import PIECE, Block
from bayesift.table.column_views import ColumnArrays, ColumnView, PolarsColumns, polars_arrays
from bayesift.table.quantities import numbers_or_levels
from bayesift.table.schema import Schema, refuse_repeats
from bayesift.table.values import FEW_ROWS, Distinct, distinct, distinct_texts, is_a, native

LONG_COLUMN = PIECE // 8  # rows, from which columns pay for threads
_PROBED_ROWS = 16  # a pandas column of floats with no value in these may be empty
_FEW_COLUMNS = 12  # of numbers, which are quicker to fetch one by one than to part from the others
_COPIED_CELLS = 2**22  # bounds the copy that is made of a frame's numbers
# To ask for a column costs about as much as to copy so many of its values.
_PANDAS_COLUMN, _POLARS_COLUMN = 16_000, 3000


@dataclass
class Opened:
    """Any table. `matrix` is set where it is, or cheaply becomes, one array of numbers.

    A sparse matrix, or an array of booleans, is given `whole` as its block. The `plain` columns
    hold numbers for certain, and need not be looked at one by one. `contents` has the others that
    have been looked at, and the data checks may put a cleaned column there. `parsed` has the values
    of the columns whose text has been read as numbers, dates or times.
    """

    rows: int
    width: int
    names: tuple[str, ...] | None
    matrix: Array | None = None
    whole: Block | None = None
    plain: frozenset[int] = frozenset()
    contents: dict[int, Array | Distinct] = field(default_factory=dict)
    parsed: dict[int, Any] = field(default_factory=dict)
    # The columns that have a type of number, and their values if a frame gives them in one array.
    _typed: Sequence[int] = ()
    _together: Array | None = None

    def content(self, at: int, name: str) -> Array | Distinct:
        """A column's numbers, or its distinct values if it holds none."""
        if at not in self.contents:
            self.contents[at] = numbers_or_levels(self.column(at), name)
        return self.contents[at]

    def distinct(self, at: int) -> Distinct:
        """The distinct values of a column that is known to hold categories."""
        return distinct(self.cells(at))

    def column(self, at: int) -> Any:
        """A NumPy array, or a Series that is better left one."""
        return self.parsed[at] if at in self.parsed else self._column(at)

    def put(self, at: int, values: Any) -> None:
        """Let values take the place of a column's text."""
        self.parsed[at] = values
        self.contents.pop(at, None)

    def _column(self, at: int) -> Any:
        assert self.whole is not None
        return self.whole.numbers[:, at]

    def cells(self, at: int) -> Any:
        """As `column`, for one that is known to hold categories."""
        return self.column(at)

    def index(self) -> dict[str, Any]:
        """The levels of a pandas index, by name, but for those that are columns too."""
        return {}

    def numbers_view(self, places: list[int], converted: Mapping[int, Array]) -> ColumnView:
        """The numbers of some columns. Those that are not plain come `converted`."""
        if converted or (together := self._together) is None:
            return self._gathered(places, converted)
        if places == self._typed:
            return together
        slots = np.searchsorted(self._typed, places)
        if together.size < PIECE:
            return together[:, slots]
        return ColumnArrays([together[:, slot] for slot in slots])

    def _gathered(self, places: list[int], converted: Mapping[int, Array]) -> ColumnView:
        return ColumnArrays(
            [converted[at] if at in converted else self.column(at) for at in places]
        )

    def order(self, schema: Schema) -> Sequence[int]:
        """Where each of the schema's columns is in the table."""
        names = self.names
        if names and names != schema.names and (schema.named or set(schema.names) <= set(names)):
            return schema.locate(names)
        if self.width != len(schema.names):
            raise InputError(
                f"X has {self.width} features, but bayesift is expecting {len(schema.names)} "
                "features as input. Without names, columns match by position: give the same ones."
            )
        return range(self.width)


def open_columns(table: Any) -> Opened:
    if isinstance(table, np.ndarray):
        return _Array(table)
    if isinstance(table, Opened):
        return table
    if is_a(table, "pandas", "DataFrame"):
        return _Pandas(table)
    if is_a(table, "polars", "DataFrame"):
        return _Polars(table)
    if isinstance(table, str | os.PathLike) or is_a(table, "polars", "LazyFrame"):
        raise InputError(
            "This step needs a table in memory. Give it bayesift.read_table(path), or "
            "frame.collect()."
        )
    if isinstance(table, Mapping):
        return _Named(table)
    if isinstance(table, list | tuple) and table and all(isinstance(r, Mapping) for r in table):
        names = dict.fromkeys(name for row in table for name in row)
        return _Named({name: [row.get(name) for row in table] for name in names})
    if hasattr(table, "toarray"):
        from bayesift.table.sparse import SparseBlock

        block = SparseBlock.of(table)
        return Opened(len(block), table.shape[1], None, whole=block)
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "column_names"):
        import polars

        # Converting a whole table takes Polars' threads, which a forked process lacks.
        refuse_repeats([name for name, count in Counter(table.column_names).items() if count > 1])
        return _Polars(polars.DataFrame([*map(polars.Series, table.column_names, table.columns)]))
    return _Array(np.asarray(native(table)))


def refuse_other_order(table: Any, column: Any, word: str) -> None:
    """pandas pairs rows by their index and scikit-learn by position. Where the two differ, either
    may be meant: X was sorted alone, or both were and only one had its index reset."""
    if not (is_a(table, "pandas", "DataFrame") and hasattr(column, "iloc")):
        return
    ours, theirs = table.index, column.index
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return
    if ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
        raise InputError(
            f"X and {word} have the same index in different orders, so it is unclear which rows "
            f"belong together. Give {word}.loc[X.index] to pair them by index, or "
            f"{word}.to_numpy() to pair them by position."
        )


class _Array(Opened):
    def __init__(self, array: Array) -> None:
        if is_a(array, "numpy.ma", "MaskedArray"):
            array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
        self._array = array = np.asarray(array)
        if array.dtype.names and array.ndim == 1:
            super().__init__(len(array), len(array.dtype.names), array.dtype.names)
            return
        if array.ndim != 2:
            raise InputError(
                f"Expected a 2D table of rows and columns, but got shape {array.shape}. Reshape "
                "your data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
            )
        (rows, width), kind = array.shape, array.dtype.kind
        whole = Block(rows, [], [array]) if kind == "b" else None
        super().__init__(rows, width, None, array if kind in "iuf" else None, whole)

    def _column(self, at: int) -> Array:
        if self._array.dtype.kind in "US":  # one text column turns all numbers into text
            with suppress(ValueError):
                return self.cells(at).astype(np.float64)
        return self.cells(at)

    def cells(self, at: int) -> Array:
        return self._array[self.names[at]] if self.names else self._array[:, at]


class _Named(Opened):
    """A mapping from names to columns, or to the values of one row."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        lists = [[cells] if np.ndim(cells) == 0 else cells for cells in columns.values()]
        if len(lengths := set(map(len, lists))) > 1:
            raise InputError(
                f"The columns have from {min(lengths):,} to {max(lengths):,} values. Give each "
                "name one value, for one row, or give all as many."
            )
        super().__init__(max(lengths, default=0), len(lists), tuple(map(str, columns)))
        self._columns = [
            np.fromiter(cells, object, self.rows) if isinstance(cells, list) else native(cells)
            for cells in lists
        ]

    def _column(self, at: int) -> Any:
        return self._columns[at]


class _Pandas(Opened):
    """The numbers of a small frame are fetched together, and its other columns in one sweep."""

    def __init__(self, frame: Any) -> None:
        names, dtypes = tuple(map(str, frame.columns.tolist())), frame.dtypes.tolist()
        super().__init__(len(frame), len(names), names)
        plain = [at for at, t in enumerate(dtypes) if isinstance(t, np.dtype) and t.kind in "iuf"]
        self._frame, self._typed = frame, plain
        self._columns: dict[int, Any] = {}
        small = _is_small(self.rows, self.width, _PANDAS_COLUMN)
        if len(plain) == self.width and (small or _is_one_array(frame, dtypes)):
            self._together = frame.to_numpy()
        elif small and len(plain) > _FEW_COLUMNS:
            self._together = frame.take(plain, axis=1).to_numpy()
            others = sorted(set(range(self.width)) - set(plain))
            self._sweep(others, frame.take(others, axis=1))
        else:
            self._sweep(range(self.width), frame)
        # An empty column may turn out to hold text in a later batch.
        self.plain = frozenset(plain) - self._perhaps_empty()
        self.matrix = self._together if len(self.plain) == self.width else None

    def index(self) -> dict[str, Any]:
        if is_a(index := self._frame.index, "pandas", "RangeIndex") and index.name is None:
            return {}
        unnamed = "(index)" if index.nlevels == 1 else "(index level {})"
        names = (unnamed.format(at) if n is None else str(n) for at, n in enumerate(index.names))
        return {
            name: native(index.get_level_values(at).to_series())
            for at, name in enumerate(names)
            if name not in (self.names or ())
        }

    def _sweep(self, places: Sequence[int], frame: Any) -> None:
        self._columns = {at: native(c) for at, (_, c) in zip(places, frame.items(), strict=True)}

    def _perhaps_empty(self) -> set[int]:
        if not self._typed:
            return set()
        if self._together is None:
            first = np.array([self.column(at)[:_PROBED_ROWS] for at in self._typed]).T
        else:
            first = self._together[:_PROBED_ROWS]
        return {self._typed[at] for at in np.logical_and.reduce(first != first).nonzero()[0]}

    def _column(self, at: int) -> Any:
        return self._columns[at] if at in self._columns else native(self._frame.iloc[:, at])


def _is_small(rows: int, width: int, column_cost: int) -> bool:
    """Whether a frame's numbers are best copied into one array."""
    return rows * width < (_COPIED_CELLS if rows < column_cost else PIECE)


def _is_one_array(frame: Any, dtypes: list[Any]) -> bool:
    """Whether pandas holds the columns together, and so can give them without a copy."""
    if len(set(dtypes)) != 1:
        return False
    first, last = (frame.iloc[:, at].to_numpy().base for at in (0, -1))
    return first is last


class _Polars(Opened):
    """A small frame gives its numbers in one array. Each column of another is converted once."""

    def __init__(self, frame: Any) -> None:
        rows, types = frame.height, _plain_polars_types()
        super().__init__(rows, frame.width, tuple(frame.columns))
        self._frame, self._arrays = frame, dict[int, Array]()
        typed = [at for at, dtype in enumerate(frame.dtypes) if type(dtype) in types]
        small, unsure = rows and typed and _is_small(rows, len(typed), _POLARS_COLUMN), typed
        if small and len(typed) == self.width and not polars_is_inherited():
            self._together = frame.to_numpy(order="c" if rows * self.width < PIECE else "fortran")
            unsure = np.isnan(self._together[0]).nonzero()[0].tolist()
        elif small:
            lines = np.array([self._columns[at].to_numpy() for at in typed], np.float64)
            self._together, unsure = lines.T, [typed[a] for a in np.isnan(lines[:, 0]).nonzero()[0]]
        empty = [at for at in unsure if self._columns[at].null_count() == rows]
        self._typed, self.plain = typed, frozenset(typed).difference(empty)
        self.matrix = self._together if len(self.plain) == self.width else None

    @cached_property
    def _columns(self) -> list[Any]:
        return list(self._frame.get_columns())

    def _column(self, at: int) -> Any:
        return self._columns[at]

    @cached_property
    def _texts(self) -> dict[int, Distinct]:
        """The distinct values of all the columns of text, if those are best found together."""
        import polars as pl

        if not FEW_ROWS < self.rows < LONG_COLUMN or polars_is_inherited():
            return {}
        places = [at for at, dtype in enumerate(self._frame.dtypes) if type(dtype) is pl.String]
        if not places or self.rows * len(places) > _COPIED_CELLS:
            return {}
        return dict(zip(places, distinct_texts([self._columns[at] for at in places]), strict=True))

    def distinct(self, at: int) -> Distinct:
        return (at not in self.parsed and self._texts.get(at)) or super().distinct(at)

    def content(self, at: int, name: str) -> Array | Distinct:
        if at not in self.contents and at not in self.parsed and at in self._texts:
            self.contents[at] = self._texts[at]
        return super().content(at, name)

    def _gathered(self, places: list[int], converted: Mapping[int, Array]) -> ColumnView:
        import polars as pl

        columns, arrays = self._columns.copy(), self._arrays
        if self.rows * len(places) <= _COPIED_CELLS or all(
            columns[at].n_chunks() == 1 and not columns[at].has_nulls() for at in places
        ):
            new = [at for at in places if at not in arrays and at not in converted]
            arrays.update(zip(new, polars_arrays([columns[at] for at in new]), strict=True))
            return ColumnArrays([converted[at] if at in converted else arrays[at] for at in places])
        for at, values in converted.items():
            columns[at] = pl.Series(columns[at].name, values.astype(np.float64, copy=False))
        return PolarsColumns(pl.DataFrame([columns[at] for at in places]))


@cache
def _plain_polars_types() -> frozenset[type]:
    """Any mixture of these has a common type in NumPy."""
    import polars as pl

    whole = pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32
    return frozenset({pl.Float32, pl.Float64, *whole})
