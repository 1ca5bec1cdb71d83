"""What the rows of data are like, and so whether another row is one of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from bayesift.files.dialect import Row
from bayesift.table.notation.cells import MISSING_NUMBER_TEXTS, MISSING_TEXTS, NAMED_BOUND, UNIT
from bayesift.table.schema import number_in

_VALUE = re.compile(
    r"(?!\d+( \d\d?)+$)"  # a list of levels, as in 0 1 2
    r"[-+\u2212(]?[$€£¥₹]? ?[-+]?[.,]?\d[-\d.,'\u2019\s/:]*([eE][-+]?\d+)?[-)]?\s?[%$€£]?"
    r"|\d{4}-\d\d-\d\dT[-+\d:.Z]+|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{2,4}|[-+]?(inf|Inf|Infinity)"
)
_ROUGH_VALUE = re.compile(rf"[<>~≈≤≥].*|\d\S*( [^\d\s]+)?|{NAMED_BOUND}")  # as in <5, 5 kg or BDL
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|somme|mean|average|合计|总计)\b.{0,12}",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"sd|se|sem|std|st\.? ?dev|median|min(imum)?|max(imum)?|count", re.IGNORECASE
)

NOTE = re.compile(r"[#*%(`\x1a-]|[^\W\d].*(:|\w \w+ \w)|\d+ rows?\b")
_MOST_COLUMNS = 60
_UNLIKELY = 0.005  # a row with less chance of being data is part of the header


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date. Its column's notation has the last word."""
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def is_rule(row: Row) -> bool:
    """A line of dashes, as databases and Markdown draw under a header."""
    if not row.cells or row.cells[0].strip("-=+:| "):
        return False
    cells = [cell for cell in row.cells if cell]
    drawn = all(("---" in cell or "===" in cell) and not cell.strip("-=+:| ") for cell in cells)
    return bool(cells) and drawn


def is_word(cell: str, missing: Collection[str]) -> bool:
    """Whether a cell is neither a value nor a marker, such as the user's for `missing` values."""
    marker = cell in MISSING_TEXTS or cell in MISSING_NUMBER_TEXTS or cell in missing
    return not (marker or is_value(cell))


def numbers_among(cells: Iterable[str]) -> list[float]:
    return [number for cell in cells if (number := number_in(cell.replace(",", "."))) is not None]


def are_in_order(cells: Iterable[str], fewest_steps: int) -> bool:
    """Whether the numbers among the cells only rise or only fall, as wavelengths do."""
    steps = [after - before for before, after in pairwise(numbers_among(cells))]
    return len(steps) >= fewest_steps and (min(steps) > 0 or max(steps) < 0)


def filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def may_be_note(row: Row, width: int) -> bool:
    """Whether any rows above, of this width, could make this one a total or a note."""
    if len(row.cells) < width or 2 * filled(row) <= max(width, 2):
        return True
    first = next(cell for cell in row.cells if cell)
    return bool(first.endswith(":") or _TOTAL.fullmatch(first) or _STATISTIC.fullmatch(first))


class Body:
    """What the first rows hold in each column, to tell other rows from rows of data."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str]) -> None:
        late = rows[len(rows) // 2 :]
        self.width = Counter(len(row.cells) for row in reversed(late)).most_common(1)[0][0]
        if self.width == 1 or len(late) < 20:  # notes may outnumber the rows of a short table
            lengths = Counter(len(row.cells) for row in reversed(rows))
            self.width = max(lengths, key=lambda n: (min(n, 4) * lengths[n], n))
        self.missing = missing
        self.rows = [row for row in rows if len(row.cells) == self.width]
        half = _MOST_COLUMNS // 2
        watched = [at for at in range(self.width) if at < half or at >= self.width - half]
        columns = list(zip(*(row.cells for row in self.rows), strict=True))
        self.counts = {at: Counter(columns[at]) for at in watched}
        sizes = list(map(filled, self.rows))
        most = max(sizes)
        full = [row.cells for row, size in zip(self.rows, sizes, strict=True) if 2 * size > most]
        late_columns = list(zip(*(full[1:] or full)[-40:], strict=True))
        self.valued = {at for at in watched if self._mostly_values(late_columns[at])}
        self.used = sum(any(cells[at] for cells in full) for at in range(self.width))
        self.reach = next(at + 1 for at in reversed(range(self.width)) if any(columns[at]))
        self.levelled = {
            at
            for at, counts in self.counts.items()
            if at not in self.valued
            and 2 * sum(n for cell, n in counts.items() if cell and n > 1) > len(self.rows)
        }

    def _mostly_values(self, cells: Sequence[str]) -> bool:
        if not any(map(is_value, dict.fromkeys(cells))):
            return False
        values, others = 0, []
        for cell in cells:
            if not is_value(cell):
                others.append(cell)
            elif 2 * (values := values + 1) >= len(cells):
                return True
        return values >= sum(map(self.is_word, others))

    def is_word(self, cell: str) -> bool:
        return is_word(cell, self.missing)

    def cell_counts(self, row: Row) -> tuple[int, int, int, int]:
        """Words and values over columns of values; new and known cells over columns of text."""
        words = values = new = known = 0
        for at, counts in self.counts.items():
            cell = row.cells[at] if at < len(row.cells) else ""
            recurs = counts[cell] > (len(row.cells) == self.width)
            if at in self.valued:
                words += self.is_word(cell) and counts[cell] < 4
                values += is_value(cell)
            elif cell:
                known += recurs
                new += not recurs and at in self.levelled
        return words, values, new, known

    def is_title(self, row: Row) -> bool:
        """Whether a row above the table is too bare to be its header or a row of it."""
        first = next(cell for cell in row.cells if cell)
        if is_rule(row):
            return True
        if len(row.cells) < self.width - 1 or len(row.cells) == 1 < self.width:
            return self.is_word(first) or len(row.cells) == 1
        if first[0] in "#%" and len(row.cells) != self.width:
            return True
        if 2 * filled(row) > self.used or not self.is_word(first):
            return False
        _, values, _, known = self.cell_counts(row)
        at = row.cells.index(first)
        return not known and (at in self.valued or not values or NOTE.match(first) is not None)

    def fits(self, row: Row) -> bool:
        """Whether a row is like the rest in every way that can be seen."""
        words, values, _, known = self.cell_counts(row)
        return len(row.cells) == self.width and not words and values + known > 0

    def is_data(self, row: Row) -> bool:
        words, values, new, known = self.cell_counts(row)
        if words:
            return values + known > words + new and not self._numbered_header(
                row, new + words, known
            )
        if values:
            return not self._numbered_header(row, new, known)
        if self.valued:
            return known > 0 or not any(map(self.is_word, row.cells)) or not new
        return known > new or (known > 0 and len(set(row.cells)) < filled(row))

    def _numbered_header(self, row: Row, words: int, known: int) -> bool:
        """Years, wavelengths or 0, 1, 2 as names: in order, and unlike the values beneath."""
        places = [at for at in sorted(self.valued) if at < len(row.cells)]
        names = {at: x for at in places if (x := _as_float(row.cells[at])) is not None}
        steps = [after - before for before, after in pairwise(names.values())]
        if known or not (all(step > 0 for step in steps) or all(step < 0 for step in steps)):
            return False
        unlike = 0
        for at, name in names.items():
            below = [_as_float(other.cells[at]) for other in self.rows if other.start > row.start]
            if values := [value for value in below if value is not None]:
                spread = max(values) - min(values)
                far = not min(values) - spread <= name <= max(values) + spread
                fractions = 10 * sum(value % 1 > 0 for value in values) > 7 * len(values)
                unlike += len(values) > 3 and (far or (fractions and row.cells[at].isdigit()))
        first = next(iter(names.values()), -1)
        fewest = 2 if words or not row.cells[0] else 3 if 1900 < first < 2100 else 4
        if (first == 0 or 1900 < first < 2100) and set(steps[:20]) == {1} and len(names) >= fewest:
            return True
        regular = len(steps) > 3 and len(set(steps[:20])) == 1
        if words:
            return 2 * unlike > len(names) or regular
        return (regular or set(steps) == {1}) and len(steps) > 1 and 2 * unlike > len(names)

    def describes(self, row: Row, only_units: bool) -> bool:
        """Whether a row below the names belongs to the header, as units, questions or types do.

        It has no value, and no text that its column has again. Each word that is foreign to its
        column, and each empty cell, has the chance that the rows below show for such a cell, and
        together they must be too unlikely for a row of data.
        """
        cells = [cell for cell in row.cells if cell]
        if is_rule(row):
            return True
        measured = [row.cells[at] for at in self.valued if at < len(row.cells)]
        if any(_ROUGH_VALUE.fullmatch(cell) or is_value(cell) for cell in measured):
            return False
        words, _, _, known = self.cell_counts(row)
        if not known and all(map(UNIT.fullmatch, cells)):
            return words > 0 or (filled(row) < len(row.cells) and set(cells) == {"-"})
        if not known and words >= 2 and len(set(measured)) > 1:
            return True
        return not only_units and self._chance_as_data(row) < _UNLIKELY

    def _chance_as_data(self, row: Row) -> float:
        """By Good and Turing, a new text is as likely as those that were met once."""
        below = [other.cells for other in self.rows if other.start > row.start]
        chance, foreign = 1.0, 0
        for at in self.counts:
            cell = row.cells[at] if at < len(row.cells) else ""
            if cell and not self.is_word(cell):
                continue
            column = Counter(cells[at] for cells in below)
            if cell and column[cell]:
                if set(column) != {cell, ""}:  # a box to tick repeats its name where it is ticked
                    return 1.0
                continue
            if cell:
                alike = sum(n == 1 and self.is_word(text) for text, n in column.items())
            else:
                alike = sum(column[text] for text in MISSING_TEXTS.intersection(column))
            chance *= (alike + 1) / (len(below) + 1)
            foreign += bool(cell) and 4 * alike < len(below)
        return chance if foreign else 1.0

    def notes_below(self, rows: Sequence[Row]) -> int:
        """How many of the last rows of a file are blank, totals or notes."""
        count = 0
        for at in reversed(range(len(rows))):
            if filled(rows[at]) and not self._is_note(rows[at], rows[:at]):
                break
            count += 1
        return count

    def _is_note(self, row: Row, above: Sequence[Row]) -> bool:
        at, first = next((at, cell) for at, cell in enumerate(row.cells) if cell)
        _, values, new, known = self.cell_counts(row)
        if self.width == 1 or (known and len(row.cells) == self.width):
            return False
        incomplete = filled(row) < self.used
        if at <= 1 and (_TOTAL.fullmatch(first) or (incomplete and _STATISTIC.fullmatch(first))):
            repeated = sum(first in other.cells for other in above) > 0
            return not repeated and new <= (at in self.levelled)
        if first.endswith(":") and self.valued and not values:
            return True  # where spaces separate, a sentence may have as many words as a row
        bare = 2 * filled(row) <= max(self.used, 2) or len(row.cells) < self.width
        if not bare or not (self.is_word(first) or NOTE.match(first)):
            return False
        before = next((other for other in reversed(above) if not self._is_bare(other)), None)
        apart = before is not None and any(not filled(r) for r in above if r.start > before.start)
        if NOTE.match(first) and not is_value(first):
            return apart or not values or len(row.cells) < self.width
        return (apart and (len(row.cells) < self.width or at in self.valued)) or (
            at in self.valued and filled(row) == 1
        )

    def _is_bare(self, row: Row) -> bool:
        return 2 * filled(row) <= self.used


def _as_float(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".")) if is_value(cell) else None
    except ValueError:
        return None
