"""A scorecard's lookup tables, read as bins, points and reason codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesift import text
from bayesift.arrays import Array, Floats, Ints
from bayesift.forms.card import CARD, Scale, bins_of
from bayesift.forms.lookup import Lookup
from bayesift.model.model import Model
from bayesift.model.reference import LEAST_UNITS
from bayesift.table.block import Block
from bayesift.table.grid import Axis, Grid
from bayesift.table.kinds import Kind
from bayesift.table.schema import Schema

if TYPE_CHECKING:
    import polars as pl

MISSING = "(missing)"
DIGITS = 9  # decimals of a point that are more than rounding
MOST_NAMED = 12  # levels of one bin, in a table for people


class Bin(NamedTuple):
    """Some `slots` of a column's axis, with their `points` and their training weight by class."""

    column: str
    label: str
    slots: Ints
    points: Floats
    counts: Floats


@dataclass(frozen=True, eq=False)
class Card:
    """Two classes have one column of points, toward the class at `positive`. Otherwise each class
    has a column, and `positive` is None."""

    model: Model
    lookup: Lookup
    positive: int | None
    scale: Scale

    @staticmethod
    def of(model: Model) -> "Card | None":
        """None for a model that is no scorecard."""
        if CARD not in model.details:
            return None
        nothing = Lookup(Grid.of_axes([]), np.empty((0, len(model.classes))))
        lookup = next((form for form in model.forms if isinstance(form, Lookup)), nothing)
        return Card(model, lookup, model.details[CARD]["positive"], Scale.of(model.settings))

    @cached_property
    def points(self) -> Floats:
        """Places x columns of points."""
        return self._in_points(self.lookup.values)

    @property
    def base(self) -> Floats:
        """The points that every row starts from, which follow the model's prior."""
        return (self._in_points(self.model.intercepts) + self.scale.even).round(DIGITS)

    @property
    def names(self) -> list[str]:
        """Of the columns that have points, in table order."""
        schema = self.model.derived_schema
        return [schema.names[axis.column(schema)] for axis in self.lookup.grid.axes]

    @property
    def headings(self) -> list[str]:
        if self.positive is not None:
            return ["points"]
        return [f"points_{label}" for label in self.model.classes.tolist()]

    @property
    def reason_names(self) -> list[str]:
        count = 0 if self.positive is None else self.model.settings["n_reasons"]
        return [f"reason_{at + 1}" for at in range(count)]

    @cached_property
    def bins(self) -> list[list[Bin]]:
        """Those of each column that has points."""
        grid, schema = self.lookup.grid, self.model.derived_schema
        counts, columns = iter(self.model.details[CARD]["counts"]), []
        for name, axis, start in zip(self.names, grid.axes, grid.starts, strict=False):
            points = self.points[start : start + axis.size]
            columns.append(
                [
                    Bin(name, _label(schema, axis, slots), slots, points[slots[0]], next(counts))
                    for slots in bins_of(axis, self.lookup.values[start : start + axis.size])
                ]
            )
        return columns

    def records(self) -> list[dict[str, Any]]:
        """For each bin: `column`, `bin`, the points, `rows` and, of two classes, the positive
        `rate`. A bin of too few rows to show has None for those two."""
        records = []
        for each in (each for bins in self.bins for each in bins):
            record: dict[str, Any] = {"column": each.column, "bin": each.label}
            record |= zip(self.headings, each.points.tolist(), strict=True)
            record["rows"] = rows = None if np.isnan(each.counts[0]) else float(each.counts.sum())
            if self.positive is not None:
                record["rate"] = float(each.counts[self.positive]) / rows if rows else None
            records.append(record)
        return records

    def answers(self, block: Block) -> "list[pl.Series]":
        """Each row's total of points, and its reason codes: the columns whose points speak most
        for the positive class. Equal ones come in table order, and those that do not are null."""
        import polars as pl

        count, ranked = len(self.reason_names), len(self.names[: len(self.reason_names)])
        totals = np.tile(self.base, (len(block), 1))
        reasons = np.full((len(block), count), len(self.names), np.int32)
        toward = self.points[:, 0] * np.sign(self.scale.nats)

        def work(piece: Block, rows: slice) -> None:
            places = self.lookup.grid.locate(self.model.prepare(piece))
            totals[rows] += self.points[places].sum(axis=1)
            left, each = toward[places], np.arange(len(piece))
            for rank in range(ranked):
                best = left.argmax(axis=1)
                reasons[rows, rank] = np.where(left[each, best] > 0, best, len(self.names))
                left[each, best] = 0

        self.model.each_piece(work, block, None)
        names = pl.Series([*self.names, None], dtype=pl.String)
        return [
            *map(pl.Series, self.headings, totals.round(DIGITS).T),
            *map(pl.Series.alias, map(names.gather, reasons.T), self.reason_names),
        ]

    def describe(self) -> dict[str, Any]:
        """Plain values, which `card_sections` puts in words."""
        positive = None if self.positive is None else self.model.classes.tolist()[self.positive]
        return {
            "positive": positive,
            "base_points": dict(zip(self.headings, self.base.tolist(), strict=True)),
            "points_to_double": self.model.settings.get("points_to_double"),
            "even_points": self.scale.even,
            "bins": self.records(),
        }

    def _in_points(self, nats: Floats) -> Floats:
        if self.positive is not None:
            nats = nats[..., [self.positive]] - nats[..., [1 - self.positive]]
        return (nats / self.scale.nats).round(DIGITS) + 0.0


def card_sections(facts: Mapping[str, Any]) -> list[text.Section]:
    """How to read the card, and its table, from `Card.describe`."""
    headings, doubling = list(facts["base_points"]), facts["points_to_double"]
    rates, digits = facts["positive"] is not None, 0 if doubling else 2
    bases = [
        f"{base:.{max(digits, 2 * bool(base % 1))}f}" for base in facts["base_points"].values()
    ]
    rows, before = [["Base points", "", *bases, *[""] * (1 + rates)]], None
    for each in facts["bins"]:
        if each["rows"] == 0 and not any(each[key] for key in headings):
            continue
        cells = [each["column"] * (each["column"] != before), _brief(each["bin"])]
        cells += [f"{each[key]:+.{digits}f}" if each[key] else "0" for key in headings]
        cells.append(f"< {LEAST_UNITS}" if each["rows"] is None else text.count(each["rows"]))
        if rates:
            cells.append("" if each["rate"] is None else text.percent(each["rate"]))
        rows.append(cells)
        before = each["column"]
    titles = [heading.removeprefix("points_") for heading in headings]
    header = ["Points", "Rows", f"Share of {facts['positive']}"] if rates else [*titles, "Rows"]
    unlisted = " Missing values and new levels get 0 where they have no bin."
    return [
        _how_to_read(facts) + unlisted,
        text.Table("Points", ["Column", "Bin", *header], rows, 2),
    ]


def _how_to_read(facts: Mapping[str, Any]) -> str:
    doubling, even = facts["points_to_double"], facts["even_points"]
    start = "Add the base points and those of one bin of each column. "
    if facts["positive"] is None:
        each = f"{abs(doubling):g} points" if doubling else "0.69 points"
        lead = "least" if doubling and doubling < 0 else "greatest"
        return f"{start}The class with the {lead} sum is the most probable: {each} double its odds."
    label = repr(str(facts["positive"]))
    if not doubling:
        return f"{start}The sum{f', less {even:g},' * bool(even)} is the log-odds of {label}."
    return (
        f"{start}At {even:g} points the odds of {label} are even, and they double with every "
        f"{abs(doubling):g} points {'more' if doubling > 0 else 'fewer'}."
    )


def _brief(label: str) -> str:
    """The levels that are cut off are not counted, since a level's own name may have a comma."""
    levels = label.split(", ")
    return ", ".join(levels[:MOST_NAMED]) + " and more" * (len(levels) > MOST_NAMED)


def _label(schema: Schema, axis: Axis, slots: Array) -> str:
    column, slot = axis.column(schema), int(slots[0])
    if not slot:
        return MISSING
    if axis.edges is None:
        levels = schema.levels[column] or ()  # for an export, a text has only the first of its two
        return ", ".join(levels[at - 1] for at in slots.tolist() if at <= len(levels))
    shown = text.date if schema.kinds[column] is Kind.DATE else number_text
    ends = [shown(edge) for edge in axis.edges[max(slot - 2, 0) : slot].tolist()]
    if len(ends) == 1:
        return f"{'<' if slot == 1 else '>='} {ends[0]}"
    return " to < ".join(ends) or "any value"


def number_text(value: float) -> str:
    """The shortest text that reads back as the very number."""
    return repr(float(value)).removesuffix(".0")
