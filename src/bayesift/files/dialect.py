"""How the lines of a text file divide into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

from bayesift.errors import InputError
from bayesift.files.options import mark_name

_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 40
_FEWEST_ALIGNED = 3
_SAMPLE_CHARACTERS = 6000
_ONES = str.maketrans("23456789", "11111111")
_INNER_ZERO = re.compile(r"0(?<=[01.]0)")
_SAMPLE_CELLS = 150
_QUOTED = re.compile(r'"[^"\n]*"')
_OPENING = re.compile(r"(?m)(^|[\t;|, ])'")
_NOT_IN_NUMBERS = re.compile(r"[\t;|]|,[^0-9]|[^0-9],")
_TWO_NUMBERS = re.compile(rb"(?m)(?:^ ?|\t)([-+]?\d{1,3}(?: \d{3})+(?:[.,]\d+)?) ?(?=\t|$)")
_WIDE_BLANK = re.compile(r"[ \t]{2,}|\t")


class Row(NamedTuple):
    """Trimmed cells, and the lines they came from: `start` to before `end`, counted from 0."""

    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class Dialect:
    """A space as the separator means any run of blanks or, with `wide_blanks`, of two or more.

    Then one blank is enough at the `gutters`, the positions that part two columns in every line.
    """

    separator: str = ","
    quote: str = '"'
    escape: str | None = None
    wide_blanks: bool = False
    gutters: tuple[int, ...] = ()

    @property
    def delimiter(self) -> str:
        """The one character between cells after `squeeze`."""
        return "\t" if self.wide_blanks else self.separator

    def __str__(self) -> str:
        return "runs of spaces" if self.separator == " " else mark_name(self.separator)

    def squeeze(self, chunk: bytes) -> bytes:
        """Aligned columns with one delimiter between them. Lines stay where they were."""
        if self.separator != " ":
            return chunk
        delimiter = self.delimiter.encode()
        if self.gutters:
            chunk = _widened(chunk.decode(errors="surrogateescape"), self.gutters).encode(
                errors="surrogateescape"
            )
        chunk = chunk.replace(b"\r", b"").replace(b"\t", b"  ")
        if self.wide_blanks:
            chunk = re.sub(rb"  +", b"\t", chunk)
            if fused := _TWO_NUMBERS.search(chunk):
                raise InputError(
                    f"Spaces separate the columns, so {fused[1].decode()!r} may be one number or "
                    "two. Put two spaces between all columns, and none inside a number."
                )
        while b"  " in chunk:
            chunk = chunk.replace(b"    ", b" ").replace(b"  ", b" ")
        chunk = chunk.replace(b"\n" + delimiter, b"\n").replace(delimiter + b"\n", b"\n")
        return chunk.strip(delimiter)

    def rows(self, text: str) -> Iterator[Row]:
        """Rows of squeezed text, as tolerant of loose quoting as a spreadsheet is."""
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        reader = csv.reader(
            io.StringIO(text, newline="\n"),
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        start, has_marks = 0, "\ufeff" in text
        for read in reader:
            cells = list(map(str.strip, read))
            if has_marks:
                cells = [cell.lstrip("\ufeff") for cell in cells]
            yield Row(cells, start, reader.line_num)
            start = reader.line_num


def detect_dialect(head: str, name: str) -> Dialect:
    """The dialect of the first lines of a file: from CleverCSV, unless it has no rival."""
    sample = _sample(head)
    if separator := _only_separator(sample):
        return Dialect(separator)
    import clevercsv

    # CleverCSV scores each distinct cell once, and of digits only a leading zero matters to it.
    sample = _INNER_ZERO.sub("1", sample.translate(_ONES))
    guess = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS), method="consistency")
    if guess is None:
        raise InputError(f"Cannot tell what separates the columns of {name}. Give --separator.")
    quote = "'" if guess.quotechar == "'" else '"'
    return Dialect(guess.delimiter or ",", quote, "\\" if guess.escapechar == "\\" else None)


def _only_separator(sample: str) -> str | None:
    """The one mark outside quotes, if every line has it as often, and more often than spaces."""
    bare = _QUOTED.sub("q", sample)
    marks = [mark for mark in _SEPARATORS if mark != " " and mark in bare]
    if len(marks) != 1 or '"' in bare or "\\" in sample or ("'" in bare and _OPENING.search(bare)):
        return None
    lines = bare.split("\n")
    counts = {line.count(marks[0]) for line in lines}
    if len(lines) < _FEWEST_ALIGNED or len(counts) > 1:
        return None
    # With spaces between them, numbers such as 1,234,567 would have commas enough.
    spaced = " " in bare and (
        bare.count(" ") >= bare.count(marks[0]) or not _NOT_IN_NUMBERS.search(bare)
    )
    return None if spaced else marks[0]


def _sample(head: str) -> str:
    """Unpadded lines from the middle, away from titles and notes. Wide rows are cut short."""
    lines = list(filter(str.strip, head.replace("\0", "").split("\n"))) or [""]
    if "#" in head:
        lines = [line for line in lines if not line.startswith("# ")] or lines
    count = min(max(_SAMPLE_CHARACTERS // (len(lines[len(lines) // 2]) + 1), 4), _SAMPLE_LINES)
    start = max(len(lines) - count, 0) // 2
    sample = "\n".join(_first_cells(line).strip(" \r") for line in lines[start : start + count])
    if " " in sample:
        sample = re.sub("  +", " ", sample)
        for mark in _SEPARATORS:
            sample = sample.replace(" " + mark, mark).replace(mark + " ", mark)
    return sample


def _first_cells(line: str) -> str:
    """Wide rows are cut after as many cells each, or they would seem to differ in length."""
    if len(line) <= _SAMPLE_CELLS:
        return line
    mark = next((mark for mark in _SEPARATORS if line.count(mark) > _SAMPLE_CELLS), None)
    return mark.join(line.split(mark)[:_SAMPLE_CELLS]) if mark else line[:_SAMPLE_CHARACTERS]


def aligned(dialect: Dialect, head: str) -> Dialect:
    """Allow for columns that were lined up by eye, with as many blanks as each row needed."""
    if dialect.separator not in " \t":
        return dialect
    lines = [line for line in head.split("\n") if line.strip()]
    lines = [_QUOTED.sub("q", line.rstrip("\r")) for line in lines] or [""]
    words = _agreeing(len(line.split()) for line in lines)
    if dialect.separator == " ":
        gutters = _gutters(lines) if words < len(lines) and '"' not in head else ()
        widened = _widened("\n".join(lines), gutters).split("\n")
        fields = [len(_WIDE_BLANK.split(line.strip())) for line in widened]
        wide_blanks = _agreeing(count for count in fields if count > 1) > words
        return Dialect(" ", dialect.quote, dialect.escape, wide_blanks, gutters * wide_blanks)
    tabs = _agreeing(line.count("\t") for line in lines)
    doubled = words > tabs and any("\t\t" in line.strip() for line in lines)
    spaced = words >= tabs and all(re.search(r"[0-9.] {2,}[-0-9.]", x) for x in lines[-10:])
    return Dialect(" ", dialect.quote, dialect.escape) if doubled or spaced else dialect


def _gutters(lines: list[str]) -> tuple[int, ...]:
    """The single positions that are blank in all of the table, with a name on either side."""
    places = [at for at, line in enumerate(lines) if "  " in line] or [0]
    padded = lines[places[0] : places[-1] + 1]  # titles and notes have single spaces
    if len(padded) < _FEWEST_ALIGNED or any("\t" in line for line in padded):
        return ()
    used = "".join(" x"[set(each) != {" "}] for each in zip_longest(*padded, fillvalue=" "))
    fields = [match.span() for match in re.finditer("x+", used)]
    first = padded[0]
    return tuple(
        end
        for (start, end), (following, last) in pairwise(fields)
        if following == end + 1 and first[start:end].strip() and first[following:last].strip()
    )


def _widened(text: str, gutters: tuple[int, ...]) -> str:
    for at in reversed(gutters):
        text = re.sub(rf"(?m)^(.{{{at}}}) ", r"\1  ", text)
    return text


def _agreeing(widths: Iterable[int]) -> int:
    """How many lines have the commonest width."""
    return max(Counter(widths).values(), default=0)
