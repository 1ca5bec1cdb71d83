"""Blocks of cells to numbers, dates and levels, as their columns' notations say."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bayesift.table.notation.cells import (
    BOUND,
    MISSING_NUMBER_TEXTS,
    MISSING_TEXTS,
    as_text,
    censored,
    equal_numbers,
    numbers,
    plain_numbers,
    trimmed,
)
from bayesift.table.notation.deciding import Notation
from bayesift.table.notation.moments import dates, times
from bayesift.table.notation.series import factorize, is_present, matches, stack, unique

_STACKED_ROWS = 10_000  # longer columns are worth a thread each
_BARE_NUMBER = "^-?[0-9]*[.,]?[0-9]+$"
_NOWHERE = np.zeros(0, np.intp)
_DTYPES: dict[str, pl.DataType] = {"date": pl.Datetime("us"), "time": pl.Time()}


@dataclass
class Converted:
    """`strays` has the first row of each column whose cell does not fit its notation, and
    `numbers_in_text` the watched columns of text that have a number."""

    columns: dict[str, pl.Series]
    strays: dict[str, int] = field(default_factory=dict)
    numbers_in_text: set[str] = field(default_factory=set)


def convert(
    frame: pl.DataFrame,
    notations: Mapping[str, Notation],
    missing: Collection[str],
    watched: Collection[str] = (),
) -> Converted:
    """Convert the columns that have a notation. Each is text, or has been parsed already."""
    result = Converted({column.name: column for column in frame.get_columns()})
    groups: dict[tuple[Notation, bool], list[pl.Series]] = defaultdict(list)
    for name, notation in notations.items():
        column = result.columns[name]
        parsed = notation.name == "number" and column.dtype.is_numeric()
        groups[notation, parsed].append(column if parsed else as_text(column))
    for (notation, parsed), columns in groups.items():
        if parsed:
            result.columns.update((c.name, c) for c in _blanked(columns, missing))
        elif notation.name == "text":
            _convert_text(result, columns, notation, missing, watched)
        elif notation.name != "verbatim":
            _convert_values(result, columns, notation, missing)
    return result


def _blanked(columns: list[pl.Series], missing: Collection[str]) -> list[pl.Series]:
    """NaN and the user's markers become null; --missing -999 also covers -999.0."""
    columns = [c.fill_nan(None) if math.isnan(c.sum()) else c for c in columns]
    if missing and (markers := list(plain_numbers(pl.Series(list(missing)), ".").drop_nulls())):
        return [c.set(c.cast(pl.Float64).is_in(markers).fill_null(False), None) for c in columns]
    return columns


def _convert_values(
    result: Converted, columns: list[pl.Series], notation: Notation, missing: Collection[str]
) -> None:
    text, height = stack(columns), len(columns[0])
    values, unread = _values(text, notation, missing)
    if len(unread):
        owners, firsts = np.unique(unread // height, return_index=True)
        for owner, first in zip(owners, unread[firsts], strict=True):
            result.strays[columns[owner].name] = int(first % height)
    if notation.name == "number":
        [values] = _blanked([values], missing)
    converted = [values.slice(at * height, height).alias(c.name) for at, c in enumerate(columns)]
    if notation.name == "date":
        converted = [c.dt.date() if (c == c.dt.truncate("1d")).all() else c for c in converted]
    elif notation.whole:
        converted = [_whole(*pair, bool(missing)) for pair in zip(converted, columns, strict=True)]
    result.columns.update((column.name, column) for column in converted)


def _values(
    text: pl.Series, notation: Notation, missing: Collection[str]
) -> tuple[pl.Series, np.ndarray]:
    """The value of each text, and the positions of those that have none and are not missing."""
    if notation.name == "number" and not notation.percent:
        values = plain_numbers(text, notation.decimal)
    else:
        dtype = _DTYPES.get(notation.name, pl.Float64())
        values = pl.Series(dtype=dtype).clear(len(text))
    if values.null_count() == text.null_count():
        return values, _NOWHERE
    places = (is_present(text) & ~is_present(values)).nonzero()[0]
    written, copies = factorize(text[places])
    cells = trimmed(written)
    is_marker = cells.is_in([*MISSING_TEXTS, *MISSING_NUMBER_TEXTS, *missing])
    if is_marker.all():
        return values, _NOWHERE
    read = _read(cells, notation).set(is_marker, None)
    unread = ~(is_present(read) | is_marker.to_numpy())
    return values.scatter(places, read[copies]), places[unread[copies]]


def _read(cells: pl.Series, notation: Notation) -> pl.Series:
    """Where the decimal mark or the order of a date is open, a cell must not depend on it."""
    if notation.name == "number":
        sign = re.escape(notation.currency or "\uffff")
        readings = numbers(cells, notation.decimal or ".,", sign)
        signed_alike = cells.str.ends_with("%") == notation.percent
        unlike = ~signed_alike & (readings[0] != 0)
        readings = [reading.set(unlike, None) for reading in readings]
        if notation.censored:
            alike = signed_alike | ~cells.str.contains("[0-9]")
            bounds = (cells.str.contains(f"^({BOUND})$") & alike).arg_true()
            for reading, mark in zip(readings, notation.decimal or ".,", strict=True):
                reading.scatter(bounds, censored(cells[bounds], mark, notation.extremes))
    elif notation.name == "time":
        return times(cells)
    elif notation.name == "date":
        orders = (True, False) if notation.day_first is None else (notation.day_first,)
        readings = dates(cells, orders)
    else:
        return pl.Series(dtype=pl.Float64).clear(len(cells))
    return readings[0].set(readings[0].ne_missing(readings[-1]), None)


def _whole(values: pl.Series, text: pl.Series, blanked: bool) -> pl.Series:
    """Int64 if every value is whole. It comes from the text, as a float holds only 15 digits.

    Some numbers of the text may have been `blanked` in `values`, as markers.
    """
    exact = text.cast(pl.Int64, strict=False)
    if exact.null_count() == values.null_count() and not blanked:
        return exact
    rounded = values.cast(pl.Int64, strict=False)
    if not rounded.eq_missing(values).all():
        return values
    exact = text.str.strip_chars().cast(pl.Int64, strict=False)
    return exact.zip_with(exact.is_not_null() & values.is_not_null(), rounded)


def _convert_text(
    result: Converted,
    columns: Sequence[pl.Series],
    notation: Notation,
    missing: Collection[str],
    watched: Collection[str],
) -> None:
    """Only distinct cells are looked at, and a column without a fault is not touched."""
    markers = [*(MISSING_TEXTS - notation.words), *missing]
    if notation.varied:  # finding the distinct cells would cost more than it saves
        for column in map(trimmed, columns):
            result.columns[column.name] = column.set(column.is_in(markers), None)
        return
    distinct = _distinct(columns)
    cells = trimmed(distinct)
    if met := set(markers).intersection(cells.to_list()):
        cells = cells.set(cells.is_in(list(met)).fill_null(False), None)
    open_columns = [column for column in columns if column.name in watched]
    if notation.levels is not None:
        cells = equal_numbers(cells, notation.levels)
    elif open_columns and (numeric := matches(cells, [_BARE_NUMBER])[0]).any():
        result.numbers_in_text.update(_holding(open_columns, distinct.filter(numeric)))
    if not cells.equals(distinct):
        changed = cells.ne_missing(distinct)
        old, new = distinct.filter(changed), cells.filter(changed)
        mended = pl.col(_holding(columns, old)).replace(old, new)
        columns = pl.DataFrame(columns).with_columns(mended).get_columns()
    result.columns.update((column.name, column) for column in columns)


def _distinct(columns: Sequence[pl.Series]) -> pl.Series:
    if len(columns[0]) < _STACKED_ROWS:
        return pl.Series(unique(stack(columns)), dtype=pl.String)
    lists = pl.DataFrame(columns).select(pl.all().unique().implode()).get_columns()
    return stack([cells[0] for cells in lists]).unique()


def _holding(columns: Sequence[pl.Series], cells: pl.Series) -> list[str]:
    """The names of the columns that have any of these cells."""
    held = stack(columns).is_in(cells.implode()).fill_null(False).to_numpy()
    places = np.flatnonzero(held.reshape(len(columns), -1).any(axis=1))
    return [columns[at].name for at in places.tolist()]
