"""The first layer of a query: the table's columns as numbers and levels."""

import math
from collections.abc import Container, Sequence

from bayesift.export.query.expressions import Cell, Cells, Expression, Query
from bayesift.export.spelling import UNCLEAR, or_by_value, spellings, truth_slots, value_bins
from bayesift.table.kinds import Kind
from bayesift.table.schema import Levels, Schema

SOURCE = "source"


class Inputs:
    """`names` has every expression that reads the table. A value of the wrong kind is infinite."""

    def __init__(self, query: Query, schema: Schema) -> None:
        self.query, self.schema = query, schema
        self.names: dict[Expression, str] = {}
        self._spelled: dict[int, Expression] = {}  # each category's slot as the table gives it
        self._by_value = set(schema.numeric)  # the columns whose digits matter
        self._columns = [
            self._number(at) if schema.is_numeric(at) else self._level(at)
            for at in range(len(schema.names))
        ]
        self.numbers = Cells(query, [self._columns[at] for at in schema.numeric])
        self.levels = Cells(query, [self._columns[at] for at in schema.categorical])

    def add(self, text: str) -> Expression:
        expression = self.query.expression(text)
        self.names.setdefault(expression, f"x{len(self.names) + 1}")
        return expression

    def copy(self, name: str) -> Expression:
        return self.add(self._qualified(name))

    def among(self, expressions: Container[Expression]) -> list[int]:
        """The table positions of the columns that are among these expressions."""
        return [at for at, column in enumerate(self._columns) if column in expressions]

    def refusals(self, positions: Sequence[int]) -> list[tuple[Cell, str]]:
        """For each column, the test and the reason for a row in which it cannot be read."""
        names, engine = self.schema.names, self.query.dialect
        exact = [self._qualified(names[at]) for at in positions if at in self._by_value]
        rounding = engine.rounding(exact) if exact else None
        refusals: list[tuple[Cell, str]] = (
            [(self.add(rounding[0]), rounding[1])] if rounding else []
        )
        for at in positions:
            if self.schema.is_numeric(at):
                wanted = "date" if self.schema.kinds[at] is Kind.DATE else "finite number"
                test = self.query.expression("ABS(", self._columns[at], ") = ", math.inf)
                refusals.append((test, f"{names[at]} is not a {wanted}"))
            else:
                test = self.query.expression(self._spelled[at], f" = {UNCLEAR}")
                refusals.append(
                    (test, f"{names[at]} has a type that hides its level: give it as text")
                )
        return refusals

    def _qualified(self, name: str) -> str:
        """With its table: SQLite takes a lone quoted name that is no column for a text."""
        return f"{SOURCE}.{self.query.dialect.identifier(name)}"

    def _number(self, at: int) -> Expression:
        engine, column = self.query.dialect, self._qualified(self.schema.names[at])
        number = engine.as_number(column)
        if self.schema.dates is None:
            return self.add(number)
        negation = "NOT " * (self.schema.kinds[at] is Kind.DATE)
        wrong = f"{column} IS NOT NULL AND {negation}{engine.is_date(column)}"
        return self.add(f"CASE WHEN {wrong} THEN {engine.number(math.inf)} ELSE {number} END")

    def _level(self, at: int) -> Expression:
        query, engine = self.query, self.query.dialect
        column = self._qualified(self.schema.names[at])
        levels, true_slots = spellings(self.schema.levels[at] or (), self.schema.markers)
        rare = 0 if true_slots is None else int(true_slots[0])
        unmatched = self._unmatched(column, levels, rare)
        self._spelled[at] = slot = self.add(engine.as_level(column, levels, unmatched))
        if bins := value_bins(levels):
            value = Cells(query, [self.add(engine.as_value(column, levels))])
            either = or_by_value(Cells(query, [slot]), value, bins)
            assert isinstance(either, Cells)
            slot = either.cells.item()
            self._by_value.add(at)
        if not rare:
            return query.expression("CASE WHEN ", slot, " > 0 THEN ", slot, " ELSE 0 END")
        known = " WHEN ", slot, f" BETWEEN 1 AND {rare} THEN ", slot
        return query.expression("CASE", *known, " WHEN ", slot, f" = 0 THEN {rare} ELSE 0 END")

    def _unmatched(self, column: str, levels: Levels, rare: int) -> str:
        """The slot of a value that spells no level: after `rare` if it is missing, that of its word
        for a boolean, UNCLEAR for a time, whose spelling the engine has lost, and otherwise 0."""
        engine = self.query.dialect
        cases = [f"WHEN {engine.is_missing_level(column)} THEN {rare and rare + 1}"]
        if levels and (temporal := engine.is_temporal(column)):
            cases.append(f"WHEN {temporal} THEN {UNCLEAR}")
        if (truths := truth_slots(levels)) and (all(truths) or engine.has_booleans):
            cases += [f"WHEN {engine.truth(column)} = {k} THEN {to}" for k, to in enumerate(truths)]
        return f"CASE {' '.join(cases)} ELSE 0 END"
