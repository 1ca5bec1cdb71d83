"""The first lines of a text file, and the dialect and the layout that they show."""

from collections import deque
from functools import cached_property

from bayesift import limits
from bayesift.errors import InputError
from bayesift.files.body import Body
from bayesift.files.dialect import Dialect, Row, aligned, detect_dialect
from bayesift.files.layout import Expectation, Layout, deciding_rows, evident_layout, find_layout
from bayesift.files.options import ReadOptions
from bayesift.files.prose import instead_of_spaces, prose_dialect
from bayesift.files.text import Text, after_lines, count_byte
from bayesift.files.transposing import has_names

HEAD_BYTES, TAIL_LINES = 2**17, 100  # notes below a table have at most so many lines
_HEAD_LINES = 1000
_FEWEST_LINES = 12  # in the head, however wide they are
_MOST_BYTES = 2**24  # at which the head ends, however few lines it has


def first_lines(text: Text) -> tuple[bytes, bytes | None]:
    """The first lines, and the whole file if it is small enough to be parsed at once. They are the
    same where the file is little longer than its first lines."""
    start, last = b"", True
    size = HEAD_BYTES * (2 if text.source.size <= 2 * HEAD_BYTES else 1)
    for chunk, last in text.chunks(size):  # noqa: B007
        start += chunk
        if len(start) > _MOST_BYTES or count_byte(start.strip(), b"\n") >= _FEWEST_LINES:
            break
    lines = start.lstrip()
    if count_byte(lines, b"\n") < _HEAD_LINES + TAIL_LINES:
        return start, start if last else None
    end = len(start) - len(lines) + after_lines(lines, _HEAD_LINES)
    return start[:end], start if last and text.source.is_alone else None  # a folder may have many


def choose_dialect(head: str, name: str, separator: str | None, expected: Expectation) -> Dialect:
    prose = prose_dialect(head, expected.columns)
    if prose and separator in (None, prose.separator):
        return prose
    separator = separator or expected.separator_of(head)
    dialect = Dialect(separator) if separator else detect_dialect(head, name)
    prose = instead_of_spaces(head) if dialect.separator == " " and not separator else None
    return prose or aligned(dialect, head)


class Head:
    """The `layout` of the file `name`, from the `text` of its first lines.

    Where the layout is evident, the rows are weighed only if a later one may not be data.
    """

    def __init__(
        self, name: str, text: str, dialect: Dialect, options: ReadOptions, expected: Expectation
    ) -> None:
        self._name, self._dialect, self._options, self._expected = name, dialect, options, expected
        self._text = dialect.squeeze(text.encode()).decode()
        self.notices: list[str] = []
        self.layout = self._evident() or self._weighed[0]
        refuse_wide(name, self.layout.width)

    def _evident(self) -> Layout | None:
        options = self._options
        if options.header is False or options.transpose or self._dialect.separator == " ":
            return None
        return evident_layout(self._text, self._dialect, self._expected, options.missing)

    @cached_property
    def _weighed(self) -> tuple[Layout, Body]:
        options, expected, header = self._options, self._expected, self._options.header
        if options.transpose and header is None and not expected.columns:
            header, self.notices = has_names(self.rows, self._name)
        return find_layout(self.rows, self._dialect.separator, header, expected, options.missing)

    @property
    def body(self) -> Body:
        return self._weighed[1]

    @cached_property
    def rows(self) -> list[Row]:
        """As many as the layout is found from."""
        rows = deciding_rows(self._dialect.rows(self._text))
        if not any(any(row.cells) for row in rows):
            raise InputError(f"{self._name} has only empty cells. Save the table again.")
        refuse_wide(self._name, max(len(row.cells) for row in rows))
        return list(map(_without_comment_sign, rows)) if self._dialect.separator == " " else rows

    @property
    def whole_lines(self) -> int:
        """How many lines are surely whole rows, as the head may end inside a quoted cell."""
        quote, text = self._dialect.quote, self._text
        opens = quote in text and any(line.count(quote) % 2 for line in text.split("\n"))
        if opens or self._dialect.escape:
            return deque(self._dialect.rows(text), 1)[0].start
        return text.removesuffix("\n").count("\n")


def refuse_wide(name: str, width: int) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}. Check that "
            "samples are in rows, and otherwise give --transpose."
        )


def _without_comment_sign(row: Row) -> Row:
    """NumPy and gnuplot put "# " before the header of a table that spaces separate."""
    if row.cells[:1] == ["#"] and len(row.cells) > 1:
        return row._replace(cells=["# " + row.cells[1], *row.cells[2:]])
    return row
