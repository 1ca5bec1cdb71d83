"""What differs between the engines: literals, arrays, and reading a column of any type."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sqlglot import exp

from bayesift.arrays import Array, Floats
from bayesift.errors import InputError
from bayesift.export.spelling import (
    NUMBER,
    bare_slots,
    exact_slots,
    float_slots,
    folds,
    plain_slots,
    spaces,
)
from bayesift.table.schema import Levels

Parts = Sequence[Any]  # text, expressions and constants, for `Query.expression`
# After folding no capital is left, so "A" can mark the end, and then each space.
TRIMMING = (
    "REPLACE(REPLACE(TRIM(@) || 'A', '.A', ''), 'A', '')",
    "TRIM(REPLACE(REPLACE(REPLACE(@, ' ', ' A'), 'A ', ''), 'A', ''))",
)


class SqlDialect(ABC):
    """`column` is a quoted name, and what is made of it is text too."""

    name: ClassVar[str]
    title: ClassVar[str]
    double: ClassVar[str] = "DOUBLE"
    calls: ClassVar[dict[str, str]] = {"min": "LEAST", "max": "GREATEST", "log": "LN", "exp": "EXP"}
    character: ClassVar[str] = "CHR"
    underflows: ClassVar[bool] = False
    has_booleans: ClassVar[bool] = True
    summands: ClassVar[int] = 16  # in one bracket: a long chain would pass the limits on depth
    deepest: ClassVar[int] = 30  # expressions inside each other

    def fenced(self, select: exp.Select) -> exp.Select:
        """The layer, kept from being merged into the next, which would repeat its expressions."""
        return select

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"SQL has no way to write the name {name!r}. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def same_name(self, name: str) -> bytes:
        """Equal for two names that the engine cannot tell apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        """Backslashes and control characters go by number, out of reach of any setting or tool."""
        pieces = [
            f"{self.character}({ord(piece)})"
            if at % 2
            else exp.Literal.string(piece).sql(self.name)
            for at, piece in enumerate(re.split(r"([\\\x00-\x1f\x85\u2028\u2029])", text))
            if piece or not text
        ]
        while len(pieces) > 1:
            pieces = [f"({' || '.join(pieces[at : at + 32])})" for at in range(0, len(pieces), 32)]
        return pieces[0]

    def number(self, value: float) -> str:
        if not isinstance(value, float):
            return str(value).upper()
        return self.real(float(value)) if value == value else f"CAST(NULL AS {self.double})"

    def real(self, value: float) -> str:
        if math.isinf(value):
            return f"CAST('{value}' AS DOUBLE)"
        return repr(value) if "e" in repr(value) else f"{value!r}e0"  # or it would be a decimal

    def exact(self, value: float) -> str:
        """A constant whose last digit matters."""
        return self.number(value)

    def operation(self, operation: str, cells: Sequence[Any]) -> Parts:
        if operation in self.calls:
            return f"{self.calls[operation]}(", *between(", ", cells), ")"
        if len(cells) > 1:
            if operation != "*":
                cells = [self.exact(cell) if isinstance(cell, float) else cell for cell in cells]
            return "(", *between(" = " if operation == "==" else f" {operation} ", cells), ")"
        before, after = {
            "missing": ("(", " IS NULL)"),
            "abs": ("ABS(", ")"),
            "count": ("CASE WHEN ", " THEN 1 ELSE 0 END"),
            "real": ("CAST(", f" AS {self.double})"),
            "whole": ("CAST(", " AS INTEGER)"),
        }[operation]
        return before, cells[0], after

    def one_of_many_products(self, cell: Any, factor: float) -> Parts:
        return self.operation("*", (cell, factor))

    def products(self, matrix: Floats) -> list[tuple[str, str]]:
        """What goes round a list to multiply it by each column, where the engine can do that."""
        return []

    def sums_at(self, values: Array) -> list[tuple[str, str]]:
        """What goes round a list of places, counted from 1, to sum each column of integers at
        them, where the engine can do that."""
        return []

    def search(self, cell: Any, edges: Floats) -> Parts | None:
        """1 + the count of edges at or under a value, where the engine has a function for it."""
        return None

    @abstractmethod
    def element(self, place: Any, values: Array) -> Parts:
        """values[place], in a time that does not grow with the table. NaN is NULL."""

    @abstractmethod
    def as_number(self, column: str) -> str:
        """As `table.values.as_numbers`: NULL for a missing value, and days for a time."""

    def as_text(self, column: str) -> str:
        """The value's text, in the form that `find` takes."""
        return f"CAST({column} AS TEXT)"

    def trimmed(self, text: str) -> str:
        """Without spaces of any kind at its ends."""
        return f"TRIM({text}, {self.text(spaces())})"

    def as_level(self, column: str, levels: Levels, unmatched: str) -> str:
        """1 + the level's code by the value's spelling, or else `unmatched`."""
        text, plain = self.as_text(column), plain_slots(levels)
        alphabet = set("".join(plain)) | {" "}
        # Any other character folds to one that no level has, and so matches none either way.
        changes = {a: b for a, b in folds().items() if a.isascii() or alphabet.issuperset(b)}
        tries = [self.find(text, exact)] if (exact := exact_slots(levels)) else []
        tries += [self.find_plain(text, changes, plain)] if plain else []
        tries += [self.find(self.trimmed(text), bare)] if (bare := bare_slots(levels)) else []
        by_spelling = f"COALESCE({', '.join(tries)}, {unmatched})" if tries else unmatched
        if not (numbers := float_slots(levels)):
            return by_spelling
        test, value = self.floating(column)
        cases = "".join(f" WHEN {self.exact(key)} THEN {slot}" for key, slot in numbers.items())
        by_value = f"CASE {value}{cases} ELSE {unmatched} END"
        return f"CASE WHEN {test} THEN {by_value} ELSE {by_spelling} END"

    def is_missing_level(self, column: str) -> str:
        """NULL, or the NaN of a floating-point column."""
        test, value = self.floating(column)
        return f"CASE WHEN {test} THEN {value} IS NULL ELSE {column} IS NULL END"

    def as_value(self, column: str, levels: Levels) -> str:
        """The number that a category's value spells, or NULL. An exact match does not need it."""
        text, (test, value) = self.as_text(column), self.floating(column)
        trimmed = f"LOWER({self.trimmed(text)})"
        return (
            f"CASE WHEN {test} THEN {value}"
            f" WHEN {self.find(text, exact_slots(levels))} > 0 THEN NULL"
            f" WHEN {self.spells_number(trimmed)} THEN CAST({trimmed} AS {self.double})"
            f" ELSE CASE {trimmed} WHEN 'true' THEN 1 WHEN 'false' THEN 0 END END"
        )

    def spells_number(self, text: str) -> str:
        return f"{text} ~ '^{NUMBER}$'"

    @abstractmethod
    def is_date(self, column: str) -> str: ...

    @abstractmethod
    def truth(self, column: str) -> str:
        """1 or 0 for a boolean, and NULL for any other value."""

    def is_temporal(self, column: str) -> str | None:
        """Whether the column has a type of date or time, where the engine has such types."""
        return None

    def rounding(self, columns: Sequence[str]) -> tuple[str, str] | None:
        """A test and a reason, where a setting of the session can change these columns' digits."""
        return None

    @abstractmethod
    def floating(self, column: str) -> tuple[str, str]:
        """Whether the value is a floating-point number, and if so that number."""

    @abstractmethod
    def find(self, text: str, slots: Mapping[str, int]) -> str:
        """slots[text], or NULL."""

    def find_plain(self, text: str, changes: Mapping[str, str], slots: Mapping[str, int]) -> str:
        """slots[plain_spelling(text)], or NULL. LOWER would depend on the locale."""
        single = {a: b for a, b in changes.items() if len(b) == 1}
        old, new = self.text("".join(single)), self.text("".join(single.values()))
        text = f"TRANSLATE({text}, {old}, {new})"
        for step in (*self._replacing({a: b for a, b in changes.items() if len(b) > 1}), *TRIMMING):
            text = step.replace("@", text)
        return self.find(text, slots)

    def _replacing(self, changes: Mapping[str, str]) -> list[str]:
        return [f"REPLACE(@, {self.text(a)}, {self.text(b)})" for a, b in changes.items()]


def between(separator: str, cells: Sequence[Any]) -> Parts:
    return [part for cell in cells for part in (separator, cell)][1:]
