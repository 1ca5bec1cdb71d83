"""The notation of each column, from its cells, the user's options and a model's schema."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from bayesift.table.checks.identifiers import named_as_subject
from bayesift.table.notation.cells import MISSING_TEXTS
from bayesift.table.notation.deciding import (
    FEW_LEVELS,
    DecimalMarks,
    Notation,
    date_notation,
    decide,
    decide_typed,
    decimal_in,
    number_notation,
    text_notation,
)
from bayesift.table.notation.shapes import DATE_SHAPES, NUMBER_SHAPES
from bayesift.table.notation.tally import ShapeTally
from bayesift.table.schema import Levels, Schema

# What a parser is asked to make of a column: its type, and a text that stands for null.
ColumnRequest = tuple[pl.DataType, str | None]

_WHOLE, _REAL, _TEXT = pl.Int64(), pl.Float64(), pl.String()


@dataclass(frozen=True)
class Declared:
    """What the user or the container says of columns, which wins over any guess.

    `levels` are those that a file lists. `typed` columns are text in a container that has other
    types too, and `quoted` ones are strings of JSON. Either may still hold amounts or dates. If
    a typed one does not, it is left as it is, unless it is `categorical` besides. A sheet has
    `text_points` if each cell such as 1.234 is text, in which the point may mark thousands.
    """

    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    levels: Mapping[str, Levels] = field(default_factory=dict)
    typed: Collection[str] = ()
    quoted: Collection[str] = ()
    text_points: bool = False


@dataclass
class ColumnPlan:
    """`schema` is the model's, or None in training. `memory` is that of the training file."""

    tallies: dict[str, ShapeTally]
    declared: Declared
    target: str | None
    schema: Schema | None
    memory: Mapping[str, Any]
    decimal: str | None
    separator: str | None  # None where numbers were written by a program, always with a point

    def __post_init__(self) -> None:
        self.notations: dict[str, Notation] = {}
        names = self.schema.names if self.schema else ()
        self._positions = {name: at for at, name in enumerate(names)}
        self.revise(self.tallies)

    def revise(self, tallies: Mapping[str, ShapeTally]) -> None:
        """Decide some columns, or decide them again from more of their cells."""
        self.tallies.update(tallies)
        self.shown = decimal_in(
            tally for name, tally in self.tallies.items() if name not in self.declared.categorical
        )
        marks = self._decimal_marks()
        for name, tally in tallies.items():
            self.notations[name] = self._notation(name, tally, marks)

    def requests(self) -> dict[str, ColumnRequest]:
        """What Polars can do as it parses: read plain numbers, and blank one marker a column.

        A column whose first rows have no marker may later have that of the other numbers.
        """
        markers = {
            name: [text for text in self.tallies[name].examples("missing") if text]
            for name, notation in self.notations.items()
            if notation.name in ("number", "text")
        }
        among_numbers = (markers[name] for name in markers if self.notations[name].name != "text")
        usual = next((texts[0] for texts in among_numbers if texts), None)
        requests: dict[str, ColumnRequest] = {}
        for name, texts in markers.items():
            notation, marker = self.notations[name], texts[0] if texts else usual
            if notation.name == "text":
                if marker and marker not in notation.words:
                    requests[name] = _TEXT, marker
            elif len(texts) < 2 and _written_plainly(notation, self.tallies[name]):
                requests[name] = _WHOLE if notation.whole else _REAL, marker
        return requests

    @property
    def notices(self) -> list[str]:
        notations = self.notations.items()
        about = [f"Column {name!r} {each.notice}" for name, each in notations if each.notice]
        if len(about) > 6:
            about[5:] = [f"{len(about) - 5:,} more columns have notices like these."]
        return about

    def widen(self, name: str) -> None:
        self.notations[name] = self.notations[name]._replace(whole=False)

    def remembered(self) -> dict[str, Any]:
        """What a later file, perhaps of one row, may not show for itself."""
        notations = self.notations.items()
        used = {each.decimal for _, each in notations if each.name == "number" and not each.whole}
        marks = {self.decimal} if self.decimal else self.shown or used
        extremes = {name: self._censored_ends(name) for name, each in notations if each.censored}
        times = [name for name, each in notations if each.name == "time"]
        return {
            **({"extremes": extremes} if extremes else {}),
            **({"times": times} if times else {}),
            "decimal": next(iter(marks)) if len(marks) == 1 else None,
            "dates": {name: each.day_first for name, each in notations if each.name == "date"},
            "percents": [name for name, each in notations if each.percent],
        }

    def _censored_ends(self, name: str) -> tuple[float | None, float | None]:
        """The least and the greatest value of a column, each only if it has bounds at that end."""
        tally, decimal = self.tallies[name], self.notations[name].decimal
        least, greatest = tally.extremes.get(decimal or ".", (None, None))
        above = {text[0] in ">≥" for text in tally.examples("bound")}
        return least if False in above else None, greatest if True in above else None

    def _decimal_marks(self) -> DecimalMarks:
        if self.separator is None:
            shown = next(iter(self.shown)) if len(self.shown) == 1 else None
            in_text = shown or self.memory.get("decimal") or "."
            if self.declared.typed:  # all text, so the two marks are as they are in a text file
                return DecimalMarks(self.decimal, in_text, in_text)
            return DecimalMarks(self.decimal, in_text if self.declared.text_points else ".", shown)
        if len(self.shown) == 1:
            return DecimalMarks(self.decimal, *(2 * [*self.shown]))
        if self.shown:
            return DecimalMarks(self.decimal)
        if self.memory.get("decimal") and self.memory.get("separator") == self.separator:
            return DecimalMarks(self.decimal, self.memory["decimal"], self.memory["decimal"])
        # Semicolons are how spreadsheets save where the comma is the decimal mark.
        point = None if self.separator == ";" else "."
        return DecimalMarks(self.decimal, point, "." if self.separator == "," else None)

    def _notation(self, name: str, tally: ShapeTally, marks: DecimalMarks) -> Notation:
        if self.schema is None:
            return self._in_training(name, tally, marks)
        if (at := self._positions.get(name)) is None:
            if name == self.target:
                return Notation("text", words=text_notation(tally).words, levels=())
            return Notation("verbatim")
        if not self.schema.is_numeric(at):
            levels = self.schema.levels[at] or ()
            numbered = any(level[-1:].isdigit() for level in levels)
            return Notation(
                "text", words=MISSING_TEXTS.intersection(levels), levels=levels if numbered else ()
            )
        dates = self.memory.get("dates", {})
        has_dates = tally.count(*DATE_SHAPES) > tally.count(*NUMBER_SHAPES)
        if name in dates or (has_dates and "dates" not in self.memory):
            return date_notation(tally, dates.get(name), needed=True)
        may_be_time = name in self.memory.get("times", ()) or not self.memory.get("separator")
        if may_be_time and tally.count("time") > tally.count(*NUMBER_SHAPES):
            return Notation("time")
        return self._known_numbers(name, number_notation(tally, marks))

    def _in_training(self, name: str, tally: ShapeTally, marks: DecimalMarks) -> Notation:
        declared = self.declared
        if name in declared.numeric:
            return number_notation(tally, marks)
        if name in declared.levels:
            return Notation("text", words=MISSING_TEXTS.intersection(declared.levels[name]) - {""})
        if name in declared.typed or name in declared.quoted:
            notation = decide_typed(tally, marks, quoted=name in declared.quoted)
            if notation.name == "verbatim" and name in declared.quoted:
                return text_notation(tally, _quoted_numbers(tally))
            if notation.name != "verbatim" or name not in declared.categorical:
                return notation
        if name in declared.categorical or _are_subjects(name, tally):
            return text_notation(tally)._replace(unsettled=False)
        return decide(tally, marks, is_target=name == self.target)

    def _known_numbers(self, name: str, notation: Notation) -> Notation:
        if notation.censored:  # what <LOD stands for must not depend on the other new rows
            least, greatest = self.memory.get("extremes", {}).get(name, (None, None))
            notation = notation._replace(extremes=(least or 0.0, greatest), unsettled=False)
        # A workbook or typed file holds 12% as 0.12, so only text can be held to the sign.
        is_typed = name in self.declared.typed
        if (self.separator or is_typed) and name in self.memory.get("percents", ()):
            return notation._replace(percent=True, whole=False)
        if is_typed:
            return notation._replace(percent=False)
        if self.memory.get("separator") and name not in self.memory.get("percents", (name,)):
            return notation._replace(percent=False)
        return notation


def _are_subjects(name: str, tally: ShapeTally) -> bool:
    """Whole numbers and a few such as 207a. A column such as "sample 2" holds measurements."""
    lettered = tally.count("near number", "word") > 0
    are_whole = lettered and tally.count("whole") == tally.count(*NUMBER_SHAPES)
    return are_whole and named_as_subject(name) and not name[-1].isdigit()


def _quoted_numbers(tally: ShapeTally) -> str:
    if len(numbers := tally.examples(*NUMBER_SHAPES)) <= FEW_LEVELS:
        return ""
    return (
        f"has numbers in quotes, such as {numbers[0]!r}, so it is read as categories. If they are "
        "amounts, give it to --numeric."
    )


def _written_plainly(notation: Notation, tally: ShapeTally) -> bool:
    signed = notation.percent or tally.currency or tally.percentage
    marked = tally.count("bound", "missing number", "comma", "either comma")
    return (notation.whole or notation.decimal == ".") and not (signed or marked)
