"""Imputed values written back into a copy of the user's table, in its own types."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.table.block import Block
from bayesift.table.opening import open_columns
from bayesift.table.schema import Schema
from bayesift.table.values import distinct, is_a, level_text, take

EPOCH = datetime(1970, 1, 1)


def native_values(table: Any, schema: Schema, block: Block) -> list[Any]:
    """What encoding forgets: each category's levels as the table has them, and for a column of
    numbers the date or duration that 0 stands for, or None."""
    source = open_columns(table)
    natives: list[Any] = []
    for at, levels in enumerate(schema.levels):
        if not schema.is_numeric(at):
            values: dict[str, Any] = {"false": False, "true": True}  # a flag has both as levels
            values |= {level_text(v): v for v in source.distinct(at)[1] if v is not None}
            natives.append(np.array([values[level] for level in levels or ()], dtype=object))
        elif source.matrix is None:
            first = np.isnan(block.numbers[:, schema.slots[at]]).argmin(axis=0, keepdims=True)
            natives.append(_zero_like(take(source.column(at), first)))
        else:
            natives.append(None)
    return natives


def with_missing_filled(
    table: Any, schema: Schema, natives: list[Any], before: Block, after: Block
) -> Any:
    """The schema's columns of the table, with the values that `after` has and `before` lacks.

    A frame stays a frame of its library. Anything else becomes an array: of floats, or of objects
    if there are categories. A level that the schema does not know is not missing, and stays.
    """
    source = open_columns(table)
    is_pandas = is_a(table, "pandas", "DataFrame")
    is_frame = is_pandas or is_a(table, "polars", "DataFrame") or hasattr(table, "column_names")
    if not (is_frame or schema.categorical):
        return after.numbers
    fill = _fill_pandas if is_pandas else _fill_polars if is_frame else _fill_array
    order, columns = list(source.order(schema)), []
    for at, slot, native in zip(order, schema.slots, natives, strict=True):
        column = source.cells(at) if isinstance(native, np.ndarray) else source.column(at)
        if isinstance(native, np.ndarray):
            rows = np.flatnonzero((before.codes[:, slot] < 0) & (after.codes[:, slot] >= 0))
            codes, values = distinct(take(column, rows))
            rows = rows[np.array([value is None for value in values], bool)[codes]]
            fills = native[after.codes[rows, slot]].tolist()
        else:
            imputed = np.isnan(before.numbers[:, slot]) & ~np.isnan(after.numbers[:, slot])
            rows = np.flatnonzero(imputed)
            fills = _from_days(after.numbers[rows, slot], native)
        column = table.iloc[:, at] if is_pandas else column
        columns.append(fill(column, rows, fills) if len(rows) else column)
    if not is_frame:
        return np.column_stack([np.asarray(column).astype(object) for column in columns])
    if is_pandas:
        import pandas

        return pandas.concat(columns, axis=1).set_axis(table.columns[order], axis=1)
    import polars

    frame = polars.DataFrame(columns)
    return frame.to_arrow() if is_a(table, "pyarrow", "Table") else frame


def _zero_like(cell: Any) -> Any:
    """The time that is encoded as 0, in the type of a one-row column; None for a plain number."""
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "mM":
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    value = next(iter(cell.tolist() if isinstance(cell, np.ndarray) else cell))
    if isinstance(value, datetime):
        return EPOCH.replace(tzinfo=UTC).astimezone(value.tzinfo) if value.tzinfo else EPOCH
    zeros = (date, EPOCH.date()), (time, time()), (timedelta, timedelta())
    return next((zero for type_, zero in zeros if isinstance(value, type_)), None)


def _from_days(numbers: Floats, zero: Any) -> Any:
    if zero is None:
        return numbers
    spans = [timedelta(days) for days in (numbers.round() if type(zero) is date else numbers)]
    if isinstance(zero, time):
        return [(EPOCH + span).time() for span in spans]
    if isinstance(zero, datetime) and zero.tzinfo:
        return [(zero.astimezone(UTC) + span).astimezone(zero.tzinfo) for span in spans]
    return [zero + span for span in spans]


def _fill_array(column: Array, rows: Array, fills: Any) -> Array:
    column = np.asarray(column).astype(object)
    column[rows] = fills
    return column


def _fill_polars(column: Any, rows: Array, fills: Any) -> Any:
    import polars as pl

    new = pl.Series(column.name, fills, strict=False)
    if column.dtype == pl.Null or (column.dtype.is_numeric() and not column.dtype.is_float()):
        column = column.cast(new.dtype)
    elif column.dtype.is_float() and not new.dtype.is_numeric():  # as NaN alone would be typed
        column = column.fill_nan(None).cast(new.dtype)
    elif isinstance(column.dtype, pl.Enum):
        levels = pl.concat([column.dtype.categories, new.cast(pl.String)])
        column = column.cast(pl.Enum(levels.unique(maintain_order=True)))
    return column.clone().scatter(rows, new.cast(column.dtype))


def _fill_pandas(column: Any, rows: Array, fills: Any) -> Any:
    import pandas as pd

    new = pd.Series(fills)
    if isinstance(column.dtype, pd.SparseDtype):  # it cannot be written to
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(pd.Index(new.unique()).difference(column.cat.categories))
    elif len(rows) == len(column) and (column.dtype.kind != "f" or new.dtype.kind != "f"):
        return new.set_axis(column.index)
    elif column.dtype.kind in "iu":
        column = column.astype("Float64")
    elif column.dtype.kind == "f" and new.dtype.kind not in "iufb":
        column = column.astype(object)
    column = column.copy()
    column.iloc[rows] = new.astype(column.dtype).array
    return column
