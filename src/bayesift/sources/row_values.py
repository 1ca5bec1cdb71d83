"""A column that says when or where each row is from, whether or not it is a feature."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Part
from bayesift.table.checks.cleaning import Cleaner
from bayesift.table.checks.spelling import find_column
from bayesift.table.labels import one_column
from bayesift.table.notation.frames import TextReader
from bayesift.table.opening import open_columns
from bayesift.table.quantities import as_numbers, holds_dates
from bayesift.table.values import Distinct, distinct, level_text, take

_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ][\d:.]+)?)?)?")


@dataclass(frozen=True, eq=False)
class RowValues:
    """The column `name` of any part of a dataset, as the `cleaner` reads it. `table` has the rows
    of a dataset in memory, whose part has none."""

    name: str
    cleaner: Cleaner
    table: Any = None

    @staticmethod
    def of(given: Any, option: str, dataset: Dataset) -> "RowValues":
        """From a column's name or position, or from a value for each row of a table in memory."""
        if isinstance(given, str | int):
            names = dataset.column_names
            if not names:
                one_column(str(given), dataset.rows, option)  # raises, and asks for values
            name = find_column(given, names, f"--{option}")
            if name == dataset.cleaner.names.target:
                raise InputError(f"{name!r} is the target, so it cannot also be the --{option}.")
            return RowValues(name, dataset.cleaner, dataset.table)
        if not dataset.in_memory:
            raise InputError(f"This table is read in blocks, so {option} must name a column.")
        places, title = dataset.sample.places, getattr(given, "name", None)
        column = one_column(given, dataset.rows + dataset.skipped, option)
        name = title if title and isinstance(title, str) else option
        return RowValues(
            name, Cleaner(), {name: column if places is None else take(column, places)}
        )

    def _cells(self, part: Part) -> Any:
        source = open_columns(self.table if part.table is None else part.table)
        if self.name not in (names := source.names or ()):
            raise InputError(f"Column {self.name!r} is needed, and was not read. Do not drop it.")
        return source.cells(names.index(self.name))

    def levels(self, part: Part) -> Distinct:
        """Texts have the spelling that the data checks gave them, and a missing value is None."""
        codes, values = distinct(self._cells(part))
        changes, missing = self.cleaner.spellings.get(self.name, {}), {"", *self.cleaner.missing}
        values = [changes.get(each, each).strip() if type(each) is str else each for each in values]
        return codes, [None if level_text(value) in missing else value for value in values]

    def times(self, part: Part) -> tuple[Floats, bool]:
        """As numbers, with NaN for a missing one, and whether they are dates in days from 1970."""
        schema = part.data.schema
        if self.name in (self.cleaner.features or ()) and schema.is_numeric(
            schema.names.index(self.name)
        ):
            return feature_times(self.name, part)
        source, missing = open_columns({self.name: self._cells(part)}), self.cleaner.missing
        # A block alone may not show whether the day or the month comes first.
        text = TextReader.of(source, (), (), missing) if part.table is None else TextReader()
        source = Cleaner(missing=missing, text=text).open(source)
        content, dated = source.content(0, self.name), holds_dates(source.column(0))
        if isinstance(content, tuple):
            dates = np.array([*map(self._date, content[1])], "datetime64[us]")
            content, dated = as_numbers(dates, self.name)[content[0]], not np.isnat(dates).all()
        return np.where(np.isfinite(content), content, np.nan).astype(np.float64), dated

    def _date(self, value: Any) -> np.datetime64:
        """Of a text that the reader left alone, such as a month or a quarter."""
        written = "" if value is None else level_text(value).strip()
        if quarter := _QUARTER.fullmatch(written):
            written = f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
        try:
            if not written or _ISO_DATE.fullmatch(written):
                return np.datetime64(written or "NaT", "us")
        except ValueError:
            pass
        raise InputError(
            f"Column {self.name!r} holds {written[:40]!r}, so its rows cannot be put in order of "
            "time. Give --time numbers, or dates such as 2024-01-31, 2024-01 or 2024-Q1."
        )


def feature_times(name: str, part: Part) -> tuple[Floats, bool]:
    """As `RowValues.times`, of a column that has been encoded."""
    schema, block = part.data.schema, part.data.block
    if not schema.is_numeric(at := schema.names.index(name)):  # a block without any value
        return np.full(len(block), np.nan), False
    pieces = [block[rows].numbers[:, schema.slots[at]].copy() for rows in block.pieces()]
    return np.concatenate(pieces), name in (schema.dates or ())
