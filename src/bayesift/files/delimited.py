"""The body of a delimited text file, parsed by Polars a chunk at a time."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice

import polars as pl

from bayesift import limits
from bayesift.errors import InputError
from bayesift.files.body import Body, is_rule, may_be_note
from bayesift.files.dialect import Dialect, Row, aligned, detect_dialect
from bayesift.files.layout import Expectation, Layout, deciding_rows, evident_layout, find_layout
from bayesift.files.options import ReadOptions
from bayesift.files.prose import instead_of_spaces, prose_dialect
from bayesift.files.source import Source
from bayesift.files.text import Text, count_byte
from bayesift.files.transposing import has_names, transposed
from bayesift.table.notation.cells import stack
from bayesift.table.notation.plan import ColumnRequest, Declared

CHUNK_BYTES = 16 * 2**20
HEAD_BYTES = 2**17
_HEAD_LINES = 1000
_FEWEST_HEAD_LINES = 12
_TAIL_LINES, _TAIL_BYTES = 100, 2**12
_COMMENT = re.compile(r"[#%]+( |[^,;|\t]*$)")
_STATED = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*\r?\n', re.IGNORECASE)
_END = "\uffff"


class Delimited:
    """One file of text. Frames have the columns "0", "1", ..., one for each cell of a row."""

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
        head, self.is_short = self._head()
        text = self.text.decode(head)
        if not text.strip():
            raise InputError(f"{self.name} is empty. Save the table again.")
        stated = _STATED.match(text)
        if stated:
            text = "\n" + text[stated.end() :]
            dialect = dialect or Dialect(options.separator or stated[1])
        self.dialect = dialect or _choose_dialect(text, self.name, options.separator, expected)
        self._as_saved = self.text, self.dialect
        if options.transpose:
            self._transpose(skipped_lines=bool(stated))
            head, self.is_short = self._head()
            text = head.decode()
        self._options, self._expected = options, expected
        self._head_text = self.dialect.squeeze(text.encode()).decode()
        self.layout = self._evident_layout() or self._weighed_layout[0]
        self.header, self.width = self.layout.header, self.layout.width
        self.dtypes = [pl.String()] * self.width
        self._notes: list[Row] = []
        self._repeats = 0
        self._sampled: bytes | None = None
        if not self.is_short:
            head = b"\n".join(head.split(b"\n")[: self._whole_lines(text)])
        body = self._body(head, first=True, last=self.is_short)
        regular = self._parse_regular(body, {})
        self.sample = self._parse_by_rows(body, 0) if regular is None else regular
        if self.is_short and regular is not None:
            self._sampled = body

    @classmethod
    def of_cells(
        cls, name: str, cells: bytes, form: str, options: ReadOptions, expected: Expectation
    ) -> "Delimited":
        """A file of another `form`, whose cells have been written as standard CSV."""
        options = replace(options, encoding="utf-8", header=expected.certain or options.header)
        part = cls(Source(name, cells), options, expected, Dialect())
        part.format = form
        return part

    def _evident_layout(self) -> Layout | None:
        if (
            self._options.header is False
            or self._options.transpose
            or self.dialect.separator == " "
        ):
            return None
        layout = evident_layout(
            self._head_text, self.dialect, self._expected, self._options.missing
        )
        refuse_wide(self.name, layout.width if layout else 0)
        return layout

    @cached_property
    def _weighed_layout(self) -> tuple[Layout, Body]:
        """Where the layout is evident, only a row that may not be data needs this."""
        rows, options, header = self._first_rows, self._options, self._options.header
        if options.transpose and header is None and not self._expected.columns:
            header, notices = has_names(rows, self.name)
            self.remarks += notices
        return find_layout(rows, self.dialect.separator, header, self._expected, options.missing)

    @property
    def body(self) -> Body:
        return self._weighed_layout[1]

    @property
    def first_cells(self) -> list[str]:
        return [row.cells[0] for row in self._first_rows if row.cells]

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
                    f"Skipped {len(rows)} {self.line_word or 'row'}{'s' * (len(rows) > 1)} {place} "
                    f"the data in {self.name}: {text[:60]!r}{' and so on' * (len(rows) > 1)}."
                )
        if self._repeats:
            notices.append(f"Skipped the header where it is repeated inside {self.name}.")
        if self.layout.notice:
            notices.append(self.layout.notice.format(file=self.name))
        return notices

    def chunks(self) -> Iterator[bytes]:
        size = max(CHUNK_BYTES, min(2000 * self.width, 2 * CHUNK_BYTES))
        for at, (chunk, last) in enumerate(self.text.chunks(size)):
            yield self._body(chunk, first=at == 0, last=last)

    def parse(
        self, chunk: bytes, index: int, requests: Mapping[int, ColumnRequest]
    ) -> pl.DataFrame:
        """Chunk number `index`, as requested where every cell allows it, and else as text."""
        if chunk == self._sampled:
            return self.sample
        frame = self._parse_regular(chunk, requests)
        return self._parse_by_rows(chunk, index) if frame is None else frame

    def _parse_regular(
        self, chunk: bytes, requests: Mapping[int, ColumnRequest]
    ) -> pl.DataFrame | None:
        """The frame, if the chunk has only rows of data, written as Polars expects them."""
        if self.dialect.quote != '"' or self.dialect.escape:
            return None
        for wanted in (requests, {}) if requests else ({},):
            try:
                frame = self._polars(chunk, self.dialect.delimiter, wanted)
            except pl.exceptions.PolarsError:
                continue
            return frame if self._is_regular(frame, chunk) else None
        return None

    def _parse_by_rows(self, chunk: bytes, index: int) -> pl.DataFrame:
        regular = io.StringIO()
        writer = csv.writer(regular, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(row.cells for row in self._rows(chunk, index))
        return self._polars(regular.getvalue().encode(), ",", {})

    def place(self, chunk: bytes, index: int, row: int) -> str:
        """Where in the file a row of a chunk is."""
        if not self.line_word:
            return self.name
        located = next(islice(self._rows(chunk, index), row, None), None)
        return self._line(index, located.start if located else row) + f" of {self.name}"

    def _polars(
        self, chunk: bytes, delimiter: str, requests: Mapping[int, ColumnRequest]
    ) -> pl.DataFrame:
        schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(self.width)), pl.String())
        schema |= {str(at): dtype for at, (dtype, _) in requests.items()}
        if not chunk:
            return pl.DataFrame(schema=schema)
        if chunk.startswith((b"x\x01", b"x^", b"x\xda", b"\x1f", b"(\xb5")):
            # Polars would take these first bytes for the signature of a compressed file.
            blank = delimiter.encode() * (self.width - 1) + b"\n"
            return self._polars(blank + chunk, delimiter, requests)[1:]
        nulls = {str(at): marker for at, (_, marker) in requests.items() if marker} or None
        return pl.read_csv(
            chunk, has_header=False, separator=delimiter, schema=schema, null_values=nulls
        )

    def _is_regular(self, frame: pl.DataFrame, chunk: bytes) -> bool:
        """Polars pads short and blank rows with nulls, and reads quotes only at a cell's start."""
        if frame.is_empty():
            return True
        first, last = frame.to_series(0), frame.to_series(-1)
        if b'"' in chunk and not self._has_plain_quotes(frame, chunk):
            return False
        if self.header and first.dtype == pl.String:
            again = (first == self.header[0]) | (first == "\ufeff" + self.header[0])
            if again.any():
                return False
        if self.width == 1 and first.dtype == pl.String:
            return not (first.str.strip_chars().fill_null("") == "").any()
        if not last.has_nulls():
            return True
        if first.has_nulls() and _has_empty_row(frame):
            return False
        delimiter, needed = self.dialect.delimiter, frame.height * (self.width - 1)
        if b'"' in chunk:
            texts = frame.select(pl.col(pl.String).str.count_matches(delimiter, literal=True).sum())
            needed += sum(column.item() for column in texts.get_columns())
        return count_byte(chunk, delimiter.encode()) == needed

    def _has_plain_quotes(self, frame: pl.DataFrame, chunk: bytes) -> bool:
        """Whether each row has one line, and no padding stands before a quote."""
        if count_byte(chunk, b"\n") + (not chunk.endswith(b"\n")) != frame.height:
            return False
        texts = [column for column in frame.get_columns() if column.dtype == pl.String]
        if not texts or b" " not in chunk:
            return True
        cells = stack(texts)
        return not cells.filter(cells.str.starts_with(" ")).str.contains('^ +"').any()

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
            elif cells == self.header:
                self._repeats += 1
            elif len(cells) == self.width:
                yield row
            elif len(cells) > self.width and not any(cells[self.width :]):
                yield row._replace(cells=cells[: self.width])
            elif self.body.reach <= len(cells) < self.width:
                yield row._replace(cells=cells + [""] * (self.width - len(cells)))
            elif not _COMMENT.match(self.dialect.delimiter.join(cells)):
                raise InputError(
                    f"{self._line(index, row.start).capitalize()} of {self.name} has "
                    f"{len(cells)} cell{'s' * (len(cells) > 1)} where the table has "
                    f"{self.width}: {self.dialect.delimiter.join(cells)[:60]!r}. Give each row "
                    "a cell for every column, with quotes around any that contains the "
                    f"separator ({self.dialect}), or give another --separator."
                )

    def _swallows_rows(self, row: Row) -> bool:
        """Whether a cell of several lines is really rows between two stray quotes."""
        lines = self.dialect.delimiter.join(row.cells).split("\n")
        rows = [Row(line.strip("\r").split(self.dialect.delimiter), 0, 0) for line in lines]
        whole = sum(map(self.body.fits, rows))
        return row.cells[-1].endswith(_END) or (whole > 1 and 2 * whole > len(rows))

    def _line(self, index: int, line: int) -> str:
        """Lines are counted only when a message needs one."""
        before = sum(chunk.count(b"\n") for chunk in islice(self.chunks(), index)) if index else 0
        return f"{self.line_word or 'row'} {self.layout.start + before + line + 1}"

    def _head(self) -> tuple[bytes, bool]:
        """The first lines, and whether they are the whole file."""
        head, last = b"", True
        for chunk, last in self.text.chunks(HEAD_BYTES):  # noqa: B007
            head += chunk
            if len(head) > 128 * HEAD_BYTES or head.strip().count(b"\n") >= _FEWEST_HEAD_LINES:
                break
        lines = head.lstrip().split(b"\n", _HEAD_LINES + _TAIL_LINES)
        if len(lines) <= _HEAD_LINES + _TAIL_LINES:
            return head, last
        return head[: len(head) - len(b"\n".join(lines[_HEAD_LINES:]))], False

    @cached_property
    def _first_rows(self) -> list[Row]:
        """The rows that show the layout."""
        rows = deciding_rows(self.dialect.rows(self._head_text))
        if not any(any(row.cells) for row in rows):
            raise InputError(f"{self.name} has only empty cells. Save the table again.")
        refuse_wide(self.name, max(len(row.cells) for row in rows))
        return list(map(_without_comment_sign, rows)) if self.dialect.separator == " " else rows

    def _whole_lines(self, head: str) -> int:
        """How many lines of the head are surely whole rows, as it may end inside a quoted cell."""
        quote, lines = self.dialect.quote, head.removesuffix("\n")
        if self.dialect.escape or (quote in head and _has_open_quote(lines, quote)):
            return deque(self.dialect.rows(self._head_text), 1)[0].start
        return lines.count("\n")

    def _body(self, chunk: bytes, *, first: bool, last: bool) -> bytes:
        """The chunk without what stands above and below the rows of data."""
        chunk, start = self.dialect.squeeze(chunk), 0
        for _ in range(self.layout.start if first else 0):
            start = chunk.find(b"\n", start) + 1 or len(chunk)
        return chunk[start : self._end_of_data(chunk, start) if last else None]

    def _end_of_data(self, chunk: bytes, start: int) -> int:
        blanks = b" \t\r\n\x1a" + (b"" if self.keep_blank_rows else self.dialect.delimiter.encode())
        end = chunk.find(b"\n", _stripped_length(chunk, blanks)) + 1 or len(chunk)
        line = chunk[max(chunk.rfind(b"\n", start, end - 1) + 1, start) : max(end, start)]
        rows = list(self.dialect.rows(self.text.decode(line)))
        if self._expected.certain or not any(may_be_note(row, self.width) for row in rows):
            self._notes = []
            return end
        ends = [end]
        while len(ends) <= _TAIL_LINES and ends[0] > start and end - ends[0] < HEAD_BYTES:
            ends.insert(0, max(chunk.rfind(b"\n", start, ends[0] - 1) + 1, start))
        rows = list(self.dialect.rows(self.text.decode(chunk[ends[0] : max(end, start)])))
        if any(row.end > row.start + 1 for row in rows) or chunk.count(b'"', ends[0], end) % 2:
            rows = rows[-1:] if rows and rows[-1].end == rows[-1].start + 1 else []
            rows = [row for row in rows if '"' not in "".join(row.cells)]
        notes = rows[len(rows) - self.body.notes_below(rows) :]
        self._notes = [row for row in notes if any(row.cells)]
        return ends[notes[0].start] if self._notes else end


def _has_open_quote(text: str, quote: str) -> bool:
    """Whether some line has an odd number of quotes."""
    return any(line.count(quote) % 2 for line in text.split("\n"))


def _has_empty_row(frame: pl.DataFrame) -> bool:
    empty = frame.to_series(-1).is_null()
    return all((empty := empty & column.is_null()).any() for column in frame.iter_columns())


def _stripped_length(chunk: bytes, blanks: bytes) -> int:
    """As `len(chunk.rstrip(blanks))`, without a copy of all the chunk."""
    start = max(len(chunk) - _TAIL_BYTES, 0)
    tail = chunk[start:].rstrip(blanks)
    return start + len(tail) if tail else len(chunk.rstrip(blanks))


def refuse_wide(name: str, width: int) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}. Check that "
            "samples are in rows, and otherwise give --transpose."
        )


def _choose_dialect(head: str, name: str, separator: str | None, expected: Expectation) -> Dialect:
    prose = prose_dialect(head, expected.columns)
    if prose and separator in (None, prose.separator):
        return prose
    separator = separator or expected.separator_of(head)
    dialect = Dialect(separator) if separator else detect_dialect(head, name)
    prose = instead_of_spaces(head) if dialect.separator == " " and not separator else None
    return prose or aligned(dialect, head)


def _without_comment_sign(row: Row) -> Row:
    """NumPy and gnuplot put "# " before the header of a table that spaces separate."""
    if row.cells[:1] == ["#"] and len(row.cells) > 1:
        return row._replace(cells=["# " + row.cells[1], *row.cells[2:]])
    return row
