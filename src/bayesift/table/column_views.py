"""Rows x columns that stay where the user's table has them, until a piece of them is needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesift.arrays import Array
from bayesift.compute.interleaving import BAND, interleave
from bayesift.forks import polars_is_inherited

_NARROW = 4  # NumPy copies rows this short more slowly than it does whole columns
_MANY_CELLS = 2**15  # from which a kernel writes them; fewer are not worth starting Numba for
_LONG = 8000  # from this many rows, a query fills nulls more quickly than `to_numpy` does


class ColumnArrays:
    """A run of rows of separate arrays. Slicing costs the same for any number of them."""

    __slots__ = ("_arrays", "_run", "shape")

    def __init__(self, arrays: Sequence[Array], run: range | None = None) -> None:
        self._arrays, self._run = arrays, range(len(arrays[0])) if run is None else run
        self.shape = len(self._run), len(arrays)

    def __getitem__(self, rows: slice | Array) -> "ColumnArrays":
        if isinstance(rows, slice) and rows.step in (None, 1):
            return ColumnArrays(self._arrays, self._run[rows])
        return ColumnArrays([array[rows] for array in self._views()])

    def write(self, out: Array) -> None:
        views = self._views()
        if out.dtype != np.float64 or out.size < _MANY_CELLS:
            for at, view in enumerate(views):
                out[:, at] = view
            return
        for at in range(0, len(views), BAND):
            band = [np.ascontiguousarray(view, np.float64) for view in views[at : at + BAND]]
            interleave(out, at, *band, *band[-1:] * (BAND - len(band)))

    def _views(self) -> Sequence[Array]:
        if len(self._run) == len(self._arrays[0]):
            return self._arrays
        run = slice(self._run.start, self._run.stop)
        return [array[run] for array in self._arrays]


class PolarsColumns:
    """A large Polars frame of numbers. With nulls or several chunks it has no view in NumPy."""

    __slots__ = ("_frame", "shape")

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape

    def __getitem__(self, rows: slice | Array) -> "PolarsColumns":
        if isinstance(rows, slice) and rows.step in (None, 1):
            run = range(self.shape[0])[rows]
            return PolarsColumns(self._frame.slice(run.start, len(run)))
        if polars_is_inherited():  # work on a whole frame would wait for threads that are gone
            places = np.arange(self.shape[0])[rows]
            return PolarsColumns(type(self._frame)([each.gather(places) for each in self._frame]))
        return PolarsColumns(self._frame[rows])

    def write(self, out: Array) -> None:
        frame = self._frame
        if polars_is_inherited():
            ColumnArrays([column.to_numpy() for column in frame]).write(out)
        elif len(frame) >= _LONG and any(frame.null_count().row(0)):
            _write(_nulls_as_nan(frame).to_numpy(), out)
        else:
            _write(frame.to_numpy(), out)


def polars_arrays(columns: list[Any]) -> list[Array]:
    """Polars columns of numbers, with NaN for null. One without nulls is seldom copied."""
    if columns and len(columns[0]) >= _LONG and not polars_is_inherited():
        import polars as pl

        if incomplete := {column.name: column for column in columns if column.has_nulls()}:
            filled = _nulls_as_nan(pl.DataFrame(list(incomplete.values())))
            columns = [filled[each.name] if each.name in incomplete else each for each in columns]
    return [column.to_numpy() for column in columns]


def _nulls_as_nan(frame: Any) -> Any:
    import polars as pl

    return frame.select_seq(pl.all().cast(pl.Float64).fill_null(np.nan))


class SparseRows:
    """A SciPy matrix in CSR format."""

    __slots__ = ("_matrix", "shape")

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        return SparseRows(self._matrix[rows])

    def write(self, out: Array) -> None:
        out[:] = self._matrix.toarray()


ColumnView = Array | ColumnArrays | PolarsColumns | SparseRows


def side_by_side(views: Sequence[ColumnView], rows: int) -> ColumnView:
    """One column view from any number of them. Only arrays can be joined."""
    if len(views) <= 1:
        return views[0] if views else np.empty((rows, 0), np.int32)
    columns = [column for view in views for column in np.asarray(view).T]
    return ColumnArrays(columns) if columns else np.empty((rows, 0), np.int32)


def is_row_major(view: ColumnView) -> bool:
    return isinstance(view, np.ndarray) and view.flags.c_contiguous


def take_rows(view: ColumnView, rows: Array) -> ColumnView:
    # `take` is the faster of the two, but first copies an array of any other layout.
    if not view.shape[1]:
        return np.empty((len(rows), 0), np.int32)
    if isinstance(view, np.ndarray) and view.flags.c_contiguous:
        return view.take(rows, axis=0)
    return view[rows]


def row_major(view: ColumnView, dtype: type, out: Array | None = None) -> Array:
    """The view as a C-contiguous array, which is itself if it is one and `out` is not given."""
    if out is None:
        if isinstance(view, np.ndarray) and view.flags.c_contiguous:
            return view.astype(dtype, copy=False)
        out = np.empty(view.shape, dtype)
    if isinstance(view, np.ndarray):
        _write(view, out)
    else:
        view.write(out)
    return out


def _write(values: Array, out: Array) -> None:
    if values.shape[1] <= _NARROW:
        for at in range(values.shape[1]):
            out[:, at] = values[:, at]
    else:
        out[:] = values
