"""Where the table is among the rows of a file: titles, header, units, body, totals and notes."""

import re
import string
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from bayesift.errors import InputError, listing
from bayesift.files.body import (
    NOTE,
    Body,
    are_in_order,
    filled,
    is_rule,
    is_value,
    is_word,
    numbers_among,
)
from bayesift.files.dialect import Dialect, Row
from bayesift.files.options import mark_name
from bayesift.files.text import count_byte
from bayesift.table.notation.cells import UNIT
from bayesift.table.schema import Schema, plain_spelling
from bayesift.table.wavelengths import resamplings
from bayesift.text import counted

_JOINED = re.compile(r"[,;:~^|\t\x01\x1f\uff0c]")
_HALVES = re.compile(r"\d+([eE][-+]?\d+)?([;|\t]| +)-?\d+")  # of two numbers, as 5;3 in 1,5;3,2
_MOST_ROWS = 200
_MOST_HEADER_ROWS = 5
_EVIDENT_ROWS = 8  # of data, which suffice to show that a row of words above numbers is a header


@dataclass(frozen=True)
class Layout:
    """`header` has a cell per column, or is None. The body starts at line `start`, from 0."""

    width: int
    header: list[str] | None
    start: int
    skipped: list[Row]
    notice: str = ""  # with {file} for the name
    described: Sequence[str] = ()  # some cells of the header's other rows
    is_like_data: bool = False  # the header is digits such as 0, 1, 2 above whole numbers

    @property
    def repeated(self) -> list[str] | None:
        """The cells of a row that is the header again, if data could not have them."""
        return None if self.is_like_data else self.header


@dataclass(frozen=True)
class Expectation:
    """What is known from a model, or from the first of several files. It is `certain` where a
    format has declared its columns, so that every row but the first is data."""

    columns: Sequence[str] = ()
    separator: str | None = None
    described: Sequence[str] = ()
    certain: bool = False

    def separator_of(self, head: str) -> str | None:
        """The known separator if it gives the known columns, as one row may not show its own."""
        if self.separator is None or "'" in head or "\\" in head:
            return None
        lines = head.strip().split("\n", 5)[:5]
        if len(self.columns) <= 2 and not re.search("[,;\t| ]", lines[0].strip()):
            return self.separator
        widths = {line.count(self.separator) + 1 for line in lines}
        fits = len(widths) == 1 and widths.pop() >= max(len(self.columns) - 2, 2)
        return self.separator if fits else None


def evident_layout(
    head: str, dialect: Dialect, known: Expectation, missing: Collection[str]
) -> Layout | None:
    """The layout, if a few rows leave no doubt of it. Otherwise `find_layout` must weigh more.

    That is so where distinct words stand right above two or more columns of values, none of them
    recurs in its column, and the lines of the `head` have as many separators as the table needs.
    """
    rows = list(islice(dialect.rows(head), 1 + _EVIDENT_ROWS))
    if len(rows) <= _EVIDENT_ROWS or known.described:
        return None
    names, *below = (row.cells for row in rows)
    width, written = len(names), head.encode()
    lines = count_byte(written, b"\n") + (not head.endswith("\n"))
    separators = count_byte(written, dialect.delimiter.encode())
    if set(map(len, below)) != {width} or separators != lines * (width - 1):
        return None
    if len(set(names)) < width or names[0].startswith(("#", "%")) or is_rule(rows[0]):
        return None
    columns = list(zip(*below, strict=True))
    valued = (cells for cells in columns if is_value(cells[0]) and _has_no_word(cells, missing))
    if len(list(islice(valued, 2))) < 2 or any(map(tuple.__contains__, columns, names)):
        return None
    named = not known.columns or _expected_header(rows[:1], known.columns) == 0
    if named and all(is_word(name, missing) for name in names):
        return Layout(width, names, rows[0].end, [])
    return None


def _has_no_word(cells: Sequence[str], missing: Collection[str]) -> bool:
    return not any(is_word(cell, missing) for cell in cells)


def deciding_rows(rows: Iterable[Row]) -> list[Row]:
    """As many of the first rows as `find_layout` looks at."""
    first, count = [], 0
    for row in rows:
        first.append(row)
        count += any(row.cells) and row.cells[0][:1] != "#"
        if count > _MOST_ROWS:
            break
    return first


def find_layout(
    rows: Sequence[Row],
    separator: str,
    header: bool | None,
    known: Expectation,
    missing: Collection[str],
) -> tuple[Layout, Body]:
    """Divide the first rows of a file, of which one at least is not blank, and describe its data.

    The column names that are `known` mark the header for certain.
    """
    rows, expected = [row for row in rows if filled(row)], known.columns
    if known.certain:
        return Layout(len(rows[0].cells), rows[0].cells, rows[0].end, []), Body(rows[:1], missing)
    # A long preamble of comments would outvote the table. Its last line may be the header.
    comments = next((at for at, row in enumerate(rows) if row.cells[0][:1] != "#"), 0)
    comments = comments - 1 if comments > 20 else 0
    preamble, rows = rows[:comments], rows[comments : comments + _MOST_ROWS]
    body = Body([row for row in rows if not is_rule(row)] or rows, missing)
    at, notice = None if header is False else _expected_header(rows, expected), ""
    if at is None:
        at = _first_after_titles(rows, body)
        if header is None:
            _refuse_joined(body)
            _refuse_other_numbers(rows[at], expected)
            header, notice = _has_header(rows, at, body, bool(expected))
            if not header and at and _is_sparse_header(rows[at - 1], rows[at]):
                header, notice, at = True, "", at - 1
        if not header:
            return Layout(body.width, None, rows[at].start, preamble + rows[:at], notice), body
        while at + 2 < len(rows) and _is_above_header(rows[at], rows[at + 1], body):
            at += 1
    layout = _below_header(rows, at, body, known, separator)
    return replace(layout, skipped=preamble + layout.skipped, notice=notice), body


def _below_header(
    rows: Sequence[Row], at: int, body: Body, known: Expectation, separator: str
) -> Layout:
    """The layout of a table whose names are in row `at`. It also settles the body's `reach`."""
    last = _last_of_header(rows, at, body, known)
    names, used = _names(rows, at, last, known.columns)
    skipped = [row for row in rows[: last + 1] if row not in used]
    cells = _header_cells(names, rows[last + 1 :], body.width, separator)
    if (needed := _needed_cells(cells, rows[last + 1 :], separator)) > body.reach or all(cells):
        body.reach = needed
    others = rows[rows.index(used[0]) + 1 : last + 1]
    described = [cell for row in others for cell in _first_words(row) if body.is_word(cell)]
    below = [cell for row in rows[last + 1 : last + 2] for cell in row.cells]
    like_data = set(cells) <= set(string.digits) and all(map(str.isdecimal, filter(None, below)))
    return Layout(len(cells), cells, rows[last].end, skipped, "", sorted(set(described)), like_data)


def _last_of_header(rows: Sequence[Row], at: int, body: Body, known: Expectation) -> int:
    """The header goes on below its names for as long as rows describe the columns."""
    stop = max(min(len(rows) - 1, at + _MOST_HEADER_ROWS), at + 1)
    for below in range(at + 1, stop):
        row = rows[below]
        sparse = below == at + 1 and not any(row.cells[1:])  # a sample with nothing but its name
        if not (_was_described(row, known) or body.describes(row, sparse)):
            return below - 1
    return stop - 1


def _first_words(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell][:20]


def _was_described(row: Row, known: Expectation) -> bool:
    """A few new rows cannot show that one is unlike the rest, but the training file did."""
    return bool(known.described) and set(_first_words(row)) <= set(known.described)


def _names(
    rows: Sequence[Row], at: int, last: int, expected: Collection[str]
) -> tuple[Row, list[Row]]:
    """The row of names, and the rows of the header that it is made from.

    Row `at` serves, unless it has blanks or repeats that the row above or below it mends.
    """
    own = rows[at]
    above = at > 0 and rows[at - 1].end == own.start and not any(map(is_value, rows[at - 1].cells))
    for upper, lower in [(rows[at - 1], own)] * above + [(own, rows[at + (last > at)])]:
        if upper is lower or len(upper.cells) != len(lower.cells) or filled(upper) < 2:
            continue
        names = _merged(upper.cells, lower.cells)
        mends = len(set(names) - {""}) > len(set(own.cells) - {""}) and not is_rule(lower)
        if mends and len({*expected} & {*names}) >= len({*expected} & {*own.cells}):
            return own._replace(cells=names), [upper, lower]
    return own, [own]


def _merged(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """The upper name of each column or, under one that spans several, the lower name. Where that
    is not the column's alone, it takes both."""
    spanning = list(upper)
    for at in range(1, len(upper)):
        spanning[at] = upper[at] or spanning[at - 1]
    spans, uses = Counter(spanning), Counter([*lower, *upper])
    names = list(upper)
    for at, (group, below) in enumerate(zip(spanning, lower, strict=True)):
        if below and (spans[group] > 1 or not group):
            names[at] = below if uses[below] == 1 else f"{group} {below}".strip()
    return names


def _first_after_titles(rows: Sequence[Row], body: Body) -> int:
    for at, (row, below) in enumerate(zip(rows, [*rows[1:], rows[-1]], strict=True)):
        sentence = filled(row) > body.width + 1 and below.start > row.end
        if not (sentence or body.is_title(row)):
            return at
    return 0


def _has_header(rows: Sequence[Row], at: int, body: Body, expected: bool) -> tuple[bool, str]:
    """Whether the first row after the titles is a header, and a notice if that is uncertain."""
    first = rows[at]
    if len(rows) == at + 1:
        return not expected and not (body.is_data(first) and any(map(is_value, first.cells))), ""
    words, values, new, known = body.cell_counts(first)
    # pandas numbers columns that have no names, and writes none of its floats as a whole number.
    numbered = first.cells == [str(at) for at in range(body.width)]
    whole = numbered and any(cell.isdecimal() for row in rows[at + 1 :] for cell in row.cells)
    if not body.is_data(first) or (numbered and not whole and body.width > 1):
        notice = "Took the first row of {file} as its header. Give --no-header if it is data."
        return True, notice if values or (not words and (known or not new)) else ""
    _refuse_short_header(rows[:at], first)
    notice = "Took the first row of {file} as data. Give --header if it names the columns."
    return False, notice if words or numbered or (new and not (known and values)) else ""


def _is_sparse_header(row: Row, data: Row) -> bool:
    """A row right above the data that names only some columns. A title is one cell, at the left."""
    beside = any(row.cells[1:]) and not any(map(is_value, row.cells))
    return beside and row.end == data.start and len(row.cells) == len(data.cells)


def _refuse_joined(body: Body) -> None:
    """Refuse cells that are plainly several, joined by a separator that was missed."""
    for at in range(1, min(body.width - 1, 6)):
        last = _HALVES.fullmatch(body.rows[-1].cells[at])
        if last and all(_HALVES.fullmatch(row.cells[at]) for row in body.rows):
            raise InputError(
                f"Cells such as {last[0]!r} are parts of two numbers. Give --separator "
                f"{mark_name(last[2][0])}, or else --header or --no-header if they are right."
            )
    cells = [row.cells[0] for row in body.rows]
    mark = _JOINED.search(cells[0]) if body.width == 1 and len(cells) > 2 else None
    if mark and not body.valued and len({cell.count(mark[0]) for cell in cells}) == 1:
        raise InputError(
            f"Each row is one cell, such as {cells[-1][:60]!r}. If {mark[0]!r} separates the "
            "columns, name it with --separator, and remove any quotes around whole rows. In a "
            "spreadsheet, use Text to Columns."
        )


def _needed_cells(header: list[str], below: Sequence[Row], separator: str) -> int:
    """How many cells a row must have. Spreadsheets leave out empty remarks at the end."""
    needed = max((at + 1 for at, name in enumerate(header) if name), default=0)
    while needed > 1 and separator != " ":
        cells = [row.cells[needed - 1] for row in below if len(row.cells) >= needed]
        if not cells or 2 * sum(map(bool, cells)) > len(below) or any(map(is_value, cells)):
            break
        needed -= 1
    return needed


def _expected_header(rows: Sequence[Row], expected: Collection[str]) -> int | None:
    names = {plain_spelling(name) for name in expected}
    if not names:
        return None
    matches = [len(names.intersection(map(plain_spelling, row.cells))) for row in rows[:30]]
    best = matches.index(max(matches))
    if 2 * matches[best] > min(len(names), filled(rows[best])):
        return best
    if len(numbers := sorted(numbers_among(expected))) < 2:
        return None
    schema = Schema(tuple(expected), (None,) * len(expected))
    for at, row in enumerate(rows[:30]):
        if sorted(numbers_among(row.cells)) == numbers or resamplings(schema, row.cells):
            return at
    return None


def _refuse_other_numbers(first: Row, expected: Collection[str]) -> None:
    """Where the model's names are numbers, such as wavelengths, others may be names or data."""
    if 2 * len(numbers_among(expected)) <= len(expected):
        return
    if are_in_order(first.cells, 1):
        raise InputError(
            f"Line {first.start + 1} has {listing(first.cells, 3)}, which may be names, but the "
            f"model's columns are {listing(expected, 3)}. Give --no-header if the line is data, "
            "and otherwise check that the file has the columns of the training file."
        )


def _is_above_header(row: Row, below: Row, body: Body) -> bool:
    """Whether a row of words is a title or names groups of columns, with the header below it."""
    words, values, new, known = body.cell_counts(below)
    if body.is_title(below):
        return len(row.cells) != body.width or filled(row) < body.used
    if values or known or not (words or new):
        return False
    if all(UNIT.fullmatch(cell) for cell in below.cells if cell):
        return False
    names, names_below = set(row.cells) - {""}, set(below.cells) - {""}
    return len(names) < len(names_below) or below.start > row.end or row.cells[0][:1] == "#"


def _header_cells(header: Row, below: Sequence[Row], width: int, separator: str) -> list[str]:
    cells = [re.sub(r"^# (?!of )", "", header.cells[0]), *header.cells[1:]]
    rows = [row.cells for row in below if len(row.cells) == width]
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) >= width or not rows:
        return cells
    if not any(cell for row in rows for cell in row[len(cells) :]):
        return cells + [""] * (width - len(cells))
    if len(cells) == width - 1 and _are_row_names([row[0] for row in rows], separator):
        return ["", *cells]  # R writes no name above its row names
    raise _short_header(header, width)


def _are_row_names(cells: list[str], separator: str) -> bool:
    """Between commas, distinct numbers in no order may be the halves of 12,5 or 1,200."""
    if all(cell.isdecimal() for cell in cells):
        ordered = all((len(a), a) < (len(b), b) for a, b in pairwise(cells))
        return ordered or (separator != "," and len(set(cells)) == len(cells))
    return len(set(cells)) == len(cells) and not all(map(is_value, cells))


def _refuse_short_header(titles: Sequence[Row], first: Row) -> None:
    if titles and titles[-1].end == first.start:
        cells = titles[-1].cells
        named = len(cells) > 1 or (len(first.cells) == 2 and " " not in cells[0])
        if named and all(cells) and not NOTE.match(cells[0]):
            raise _short_header(titles[-1], len(first.cells))


def _short_header(header: Row, width: int) -> InputError:
    return InputError(
        f"Line {header.start + 1} has {counted(len(header.cells), 'cell')}, but "
        f"the rows below it have {width:,}. Check --separator, put quotes around cells that "
        "contain it, or give --no-header if the line is a title."
    )
