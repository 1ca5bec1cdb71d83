"""The body of a delimited text file, parsed by Polars a chunk at a time."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import polars as pl

from bayesift.errors import InputError
from bayesift.files.body import is_rule, may_be_note
from bayesift.files.dialect import Dialect, Row
from bayesift.files.head import HEAD_BYTES, TAIL_LINES, Head, choose_dialect, first_lines
from bayesift.files.layout import Expectation
from bayesift.files.options import ReadOptions
from bayesift.files.regular import parse_csv, parse_regular
from bayesift.files.source import Source
from bayesift.files.text import Text, after_lines
from bayesift.files.transposing import transposed
from bayesift.table.notation.plan import ColumnRequest, Declared
from bayesift.text import counted

CHUNK_BYTES = 16 * 2**20
_FEWEST_BYTES_A_COLUMN = 2000  # in a chunk, as far as twice CHUNK_BYTES allows
_LAST_BYTES = 2**12  # which nearly always hold the end of the data
_COMMENT = re.compile(r"[#%]+( |[^,;|\t]*$)")
_STATED = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*\r?\n', re.IGNORECASE)
_END = "\uffff"  # a line after the last, which an open quote would swallow


class _Whole(NamedTuple):
    """All the body of a small file, and its cells. If it `is_regular`, it has no blank row."""

    body: bytes
    cells: pl.DataFrame
    is_regular: bool


class Delimited:
    """One file of text. Frames have the columns "0", "1", ..., one for each cell of a row.

    `sample` has the first rows as text. They are all the rows if the file `is_short`.
    """

    is_text = True

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        expected: Expectation,
        dialect: Dialect | None = None,
    ) -> None:
        self.name, self.text = source.name, Text(source, options.encoding)
        self.format, self.line_word = "delimited text", "line"
        self.declared = Declared()  # by the names in the header
        self.keep_blank_rows = False
        self.remarks: list[str] = []
        self._notes: list[Row] = []
        self._certain, self._has_repeats = expected.certain, False
        lines, whole = first_lines(self.text)
        text = self.text.decode(lines)
        if not text.strip():
            raise InputError(f"{self.name} is empty. Save the table again.")
        if stated := _STATED.match(text):
            text = "\n" + text[stated.end() :]
            dialect = dialect or Dialect(options.separator or stated[1])
        self.dialect = dialect or choose_dialect(text, self.name, options.separator, expected)
        self._as_saved = self.text, self.dialect
        if options.transpose:
            self._transpose(skipped_lines=bool(stated))
            lines, whole = first_lines(self.text)
            text = lines.decode()
        self._head = head = Head(self.name, text, self.dialect, options, expected)
        self.remarks += head.notices
        self.layout, self.header, self.width = head.layout, head.layout.header, head.layout.width
        self.dtypes, self.is_short = [pl.String()] * self.width, lines == whole
        self._whole = None if whole is None else self._parse_whole(whole)
        self.sample = self._first_rows(lines)

    def _parse_whole(self, content: bytes) -> _Whole | None:
        """A small file is parsed once, since a second parse would cost more than its rows."""
        body = self._body(content, first=True, last=True)
        if (cells := parse_regular(body, self.dialect, self.layout, {})) is not None:
            return _Whole(body, cells, True)
        return _Whole(body, self._parse_by_rows(body, 0), False) if self.is_short else None

    def _first_rows(self, lines: bytes) -> pl.DataFrame:
        if self._whole and self.is_short:
            return self._whole.cells
        count = self._head.whole_lines
        if self._whole:
            return self._whole.cells.head(max(count - self.layout.start, 0))
        lines = lines[: after_lines(lines, count)]
        return self.parse(self._body(lines, first=True, last=False), 0, {})

    @classmethod
    def of_cells(
        cls, name: str, cells: bytes, form: str, options: ReadOptions, expected: Expectation
    ) -> "Delimited":
        """A file of another `form`, whose cells have been written as standard CSV."""
        options = replace(options, encoding="utf-8", header=expected.certain or options.header)
        part = cls(Source(name, cells), options, expected, Dialect())
        part.format = form
        return part

    @property
    def first_cells(self) -> list[str]:
        return [row.cells[0] for row in self._head.rows if row.cells]

    def _transpose(self, skipped_lines: int) -> None:
        """Go on with the same cells, held in memory with rows and columns swapped."""
        chunks = (self.dialect.squeeze(chunk) for chunk, _ in self.text.chunks(CHUNK_BYTES))
        rows = self.dialect.rows("".join(map(self.text.decode, chunks)))
        self.dialect = Dialect(self.dialect.separator.replace(" ", "\t"))
        cells, self.remarks = transposed(islice(rows, skipped_lines, None), self.dialect, self.name)
        self.text, self.line_word = Text(Source(self.name, cells), "utf-8"), "column"

    @property
    def facts(self) -> dict[str, str]:
        facts, (text, dialect) = {"Format": self.format}, self._as_saved
        if self.format == "delimited text":
            facts |= {"Encoding": text.encoding or "ASCII", "Separator": str(dialect)}
        return facts | ({"Samples": "in columns"} if text is not self.text else {})

    @property
    def notices(self) -> list[str]:
        notices = [notice for notice in (*self.remarks, self._as_saved[0].notice) if notice]
        for rows, place in ((self.layout.skipped, "above"), (self._notes, "below")):
            if rows:
                text = " ".join(cell for cell in rows[0].cells if cell)
                notices.append(
                    f"Skipped {counted(len(rows), self.line_word or 'row')} {place} the data in "
                    f"{self.name}: {text[:60]!r}{' and so on' * (len(rows) > 1)}."
                )
        if self._has_repeats:
            notices.append(f"Skipped the header where it is repeated inside {self.name}.")
        if self.layout.notice:
            notices.append(self.layout.notice.format(file=self.name))
        return notices

    def chunks(self) -> Iterator[bytes]:
        size = max(CHUNK_BYTES, min(_FEWEST_BYTES_A_COLUMN * self.width, 2 * CHUNK_BYTES))
        # With its blank rows, the body may end later than it did at first.
        if self._whole and len(self._whole.body) <= size and not self.keep_blank_rows:
            yield self._whole.body
            return
        for at, (chunk, last) in enumerate(self.text.chunks(size)):
            yield self._body(chunk, first=at == 0, last=last)

    def parse(
        self, chunk: bytes, index: int, requests: Mapping[int, ColumnRequest]
    ) -> pl.DataFrame:
        """Chunk number `index`, as requested where every cell allows it, and else as text."""
        whole = self._whole
        if whole and chunk == whole.body and (whole.is_regular or not self.keep_blank_rows):
            return whole.cells
        frame = parse_regular(chunk, self.dialect, self.layout, requests)
        return self._parse_by_rows(chunk, index) if frame is None else frame

    def _parse_by_rows(self, chunk: bytes, index: int) -> pl.DataFrame:
        regular = io.StringIO()
        writer = csv.writer(regular, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(row.cells for row in self._rows(chunk, index))
        return parse_csv(regular.getvalue().encode(), ",", self.width, {})

    def place(self, chunk: bytes, index: int, row: int) -> str:
        """Where in the file a row of a chunk is."""
        if not self.line_word:
            return self.name
        located = next(islice(self._rows(chunk, index), row, None), None)
        return self._line(index, located.start if located else row) + f" of {self.name}"

    def _rows(self, chunk: bytes, index: int) -> Iterator[Row]:
        """The rows of data, each of the table's width, from a chunk that Polars cannot take."""
        ending = "" if chunk.endswith(b"\n") or not chunk else "\n"
        for row in self.dialect.rows(self.text.decode(chunk) + ending + _END):
            cells = row.cells
            if cells == [_END]:
                return
            if row.end > row.start + 1 and self._swallows_rows(row):
                raise InputError(
                    f"A quote opens on {self._line(index, row.start)} of {self.name} and does "
                    "not close in that row. Close it or remove it."
                )
            if is_rule(row):
                continue
            if not any(cells):
                if self.keep_blank_rows and max(len(cells), 1) == self.width:
                    yield row._replace(cells=[""] * self.width)
            elif cells == self.layout.repeated:
                self._has_repeats = True
            elif len(cells) == self.width:
                yield row
            elif len(cells) > self.width and not any(cells[self.width :]):
                yield row._replace(cells=cells[: self.width])
            elif self._head.body.reach <= len(cells) < self.width:
                yield row._replace(cells=cells + [""] * (self.width - len(cells)))
            elif not _COMMENT.match(self.dialect.delimiter.join(cells)):
                raise InputError(
                    f"{self._line(index, row.start).capitalize()} of {self.name} has "
                    f"{counted(len(cells), 'cell')} where the table has "
                    f"{self.width:,}: {self.dialect.delimiter.join(cells)[:60]!r}. Give each row "
                    "a cell for every column, with quotes around any that contains the "
                    f"separator ({self.dialect}), or give another --separator."
                )

    def _swallows_rows(self, row: Row) -> bool:
        """Whether a cell of several lines is really rows between two stray quotes."""
        lines = self.dialect.delimiter.join(row.cells).split("\n")
        rows = [Row(line.strip("\r").split(self.dialect.delimiter), 0, 0) for line in lines]
        whole = sum(map(self._head.body.fits, rows))
        return row.cells[-1].endswith(_END) or (whole > 1 and 2 * whole > len(rows))

    def _line(self, index: int, line: int) -> str:
        """Lines are counted only when a message needs one."""
        before = sum(chunk.count(b"\n") for chunk in islice(self.chunks(), index)) if index else 0
        return f"{self.line_word or 'row'} {self.layout.start + before + line + 1}"

    def _body(self, chunk: bytes, *, first: bool, last: bool) -> bytes:
        """The chunk without what stands above and below the rows of data."""
        chunk = self.dialect.squeeze(chunk)
        start = after_lines(chunk, self.layout.start if first else 0)
        return chunk[start : self._end_of_data(chunk, start) if last else None]

    def _end_of_data(self, chunk: bytes, start: int) -> int:
        blanks = b" \t\r\n\x1a" + (b"" if self.keep_blank_rows else self.dialect.delimiter.encode())
        end = chunk.find(b"\n", _stripped_length(chunk, blanks)) + 1 or len(chunk)
        line = chunk[max(chunk.rfind(b"\n", start, end - 1) + 1, start) : max(end, start)]
        rows = list(self.dialect.rows(self.text.decode(line)))
        if self._certain or not any(may_be_note(row, self.width) for row in rows):
            self._notes = []
            return end
        ends = [end]
        while len(ends) <= TAIL_LINES and ends[0] > start and end - ends[0] < HEAD_BYTES:
            ends.insert(0, max(chunk.rfind(b"\n", start, ends[0] - 1) + 1, start))
        rows = list(self.dialect.rows(self.text.decode(chunk[ends[0] : max(end, start)])))
        if any(row.end > row.start + 1 for row in rows) or chunk.count(b'"', ends[0], end) % 2:
            rows = rows[-1:] if rows and rows[-1].end == rows[-1].start + 1 else []
            rows = [row for row in rows if '"' not in "".join(row.cells)]
        notes = rows[len(rows) - self._head.body.notes_below(rows) :]
        self._notes = [row for row in notes if any(row.cells)]
        return ends[notes[0].start] if self._notes else end


def _stripped_length(chunk: bytes, blanks: bytes) -> int:
    """As `len(chunk.rstrip(blanks))`, without a copy of all the chunk."""
    start = max(len(chunk) - _LAST_BYTES, 0)
    tail = chunk[start:].rstrip(blanks)
    return start + len(tail) if tail else len(chunk.rstrip(blanks))
