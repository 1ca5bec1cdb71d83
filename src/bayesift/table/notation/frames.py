"""Text in a frame that holds amounts, dates or times, read as it would be in a file."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesift.errors import InputError, tell_of
from bayesift.forks import require_polars_threads
from bayesift.table.encoding import map_columns
from bayesift.table.opening import Opened
from bayesift.table.quantities import (
    as_known_numbers,
    holds_lists,
    holds_text,
    is_declared_category,
)
from bayesift.table.resampled import resampled
from bayesift.table.schema import Schema
from bayesift.table.values import Distinct, count_codes, distinct, level_text

if TYPE_CHECKING:
    from bayesift.table.notation.plan import ColumnPlan

_PROBED = 64  # distinct values, which show whether a column is worth a closer look
# Roughly a number with its signs, a date, or a time of day.
_VALUE = re.compile(
    r"\W*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?\W*$|\s*\d\d?:\d\d"
    r"|(?=.*\d\d)\s*([A-Za-z]+,? )?\w+[-/., 年]+\w+[-/., 月]+\d"
)


def may_hold_values(values: Iterable[Any]) -> bool:
    """A quick test of a column's distinct values, which words and bare whole numbers fail."""
    texts = [level_text(value) for value in islice(values, _PROBED) if value is not None]
    return 4 * sum(map(bool, map(_VALUE.match, texts))) > len(texts) and not (
        len(texts) < _PROBED - 1 and all(map(str.isdecimal, texts))
    )


@dataclass(frozen=True)
class TextReader:
    """Reads the text in the numeric columns of a `schema`.

    `memory` is what the training table showed, as for a file: the decimal mark, the order of dates
    and the like. `notices` are about that table. For a model that is `fitted` already, each new
    table gives its own.
    """

    schema: Schema | None = None
    memory: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[str] = ()
    fitted: bool = False

    @staticmethod
    def of(
        source: Opened, skipped: Collection[Any], numeric: Collection[str], missing: Collection[str]
    ) -> "TextReader":
        """Decide which columns of a training table hold values. The `numeric` ones must."""
        names = source.names or ()
        places = [
            a for a, name in enumerate(names) if a not in source.plain and name not in skipped
        ]
        found = map_columns(lambda at: _texts(source, at, names[at] in numeric), places, source)
        texts = {names[at]: each for at, each in zip(places, found, strict=True) if each}
        if not texts:
            return TextReader()
        plan = _plan(texts, numeric, None, {}, missing)
        read = tuple(name for name, each in plan.notations.items() if each.name != "verbatim")
        if not read:
            return TextReader()
        memory = plan.remembered()
        schema = Schema(read, (None,) * len(read), dates=tuple(memory["dates"]))
        return TextReader(schema, memory, plan.notices)

    @staticmethod
    def like(schema: Schema, details: Mapping[str, Any]) -> "TextReader":
        """For the later tables of the model that has this schema and these details."""
        return TextReader(schema, details.get("source", {}).get("memory") or {}, fitted=True)

    def read(self, source: Opened, missing: Collection[str] = ()) -> Opened:
        """The same table, with values in place of the text."""
        schema = self.schema
        if schema is None or source.names is None or len(source.plain) == source.width:
            return source
        source = resampled(source, schema) if self.fitted else source
        order = source.order(schema)
        places = {
            schema.names[at]: order[at]
            for at in schema.numeric
            if order[at] not in source.plain and holds_text(source.column(order[at]))
            if not self._is_plain(source, order[at], schema.names[at])
        }
        if places:
            texts = {name: distinct(source.column(at)) for name, at in places.items()}
            missing = [*missing, *self.memory.get("missing", ())]
            memory = {**self.memory}
            memory["dates"] = dict.fromkeys(schema.dates or ()) | memory.get("dates", {})
            plan = _plan(texts, (), schema, memory, missing)
            for name, at in places.items():
                source.put(at, _values(plan, name, texts[name], missing, self.fitted))
            tell_of(plan.notices if self.fitted else ())
        return source

    def _is_plain(self, source: Opened, place: int, name: str) -> bool:
        """Bare numbers and ISO dates need no notation, which spares a few new rows much work."""
        if not self.fitted or self.memory.get("decimal") == ",":
            return False
        dated = name in ((self.schema and self.schema.dates) or ())
        try:
            values = as_known_numbers(source.column(place), name, dated)
        except InputError:
            return False
        if (plain := name not in self.memory.get("percents", ())) and not dated:
            source.put(place, values)
        return plain


def _texts(source: Opened, at: int, needed: bool) -> Distinct | None:
    """The distinct cells of a column whose text may be values."""
    column = source.column(at)
    if holds_lists(column) or (is_declared_category(column) and not needed):
        return None
    try:
        content = source.content(at, (source.names or ())[at])
    except InputError:  # perhaps numbers with <5 among them, as pandas reads a workbook
        return distinct(column) if holds_text(column) else None
    return (
        content if isinstance(content, tuple) and (needed or may_hold_values(content[1])) else None
    )


def _cells(values: list[Any]) -> Any:
    import polars as pl

    texts = [v if v is None or type(v) is str else level_text(v) for v in values]
    return pl.Series(texts, dtype=pl.String)


def _plan(
    texts: Mapping[str, Distinct],
    numeric: Collection[str],
    schema: Schema | None,
    memory: Mapping[str, Any],
    missing: Collection[str],
) -> "ColumnPlan":
    from bayesift.table.notation.plan import ColumnPlan, Declared
    from bayesift.table.notation.tally import CountedCells, ShapeTally, add_cells

    require_polars_threads(f"read the amounts or dates in the text of {next(iter(texts))!r}")
    tallies = {name: ShapeTally() for name in texts}
    cells = _cells([value for _, values in texts.values() for value in values])
    position = np.arange(len(texts)).repeat([len(values) for _, values in texts.values()])
    counts = np.concatenate([count_codes(codes, len(values)) for codes, values in texts.values()])
    add_cells(list(tallies.values()), CountedCells(position, cells, counts), missing)
    declared = Declared(numeric=numeric, typed=set(texts))
    return ColumnPlan(tallies, declared, None, schema, memory, None, None)


def _values(
    plan: "ColumnPlan", name: str, texts: Distinct, missing: Collection[str], fitted: bool
) -> Any:
    from bayesift.table.notation.complaints import complaint
    from bayesift.table.notation.converting import convert

    codes, values = texts
    converted = convert(_cells(values).to_frame("0"), {"0": plan.notations[name]}, missing)
    if (stray := converted.strays.get("0")) is not None:
        place = f"row {(codes == stray).argmax() + 1}"
        cell = level_text(values[stray]).strip()
        raise InputError(complaint(plan, name, cell, place, fitted))
    return converted.columns["0"].gather(codes).alias(name)
