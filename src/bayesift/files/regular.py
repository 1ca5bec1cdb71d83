"""Polars' parse of a chunk of text, where the chunk holds only rows that Polars reads rightly."""

from collections.abc import Mapping

import polars as pl

from bayesift.files.dialect import Dialect
from bayesift.files.layout import Layout
from bayesift.files.text import count_byte
from bayesift.table.notation.plan import ColumnRequest
from bayesift.table.notation.series import stack
from bayesift.table.schema import number_in

_SIGNATURES = (b"x\x01", b"x^", b"x\xda", b"\x1f", b"(\xb5")  # which Polars takes for compression


def parse_regular(
    chunk: bytes, dialect: Dialect, layout: Layout, requests: Mapping[int, ColumnRequest]
) -> pl.DataFrame | None:
    """The columns as requested if every cell allows it, and else as text. None means that the
    chunk has other lines than rows of data, or quotes of another style."""
    if dialect.quote != '"' or dialect.escape:
        return None
    for wanted in (requests, {}) if requests else ({},):
        try:
            frame = parse_csv(chunk, dialect.delimiter, layout.width, wanted)
        except pl.exceptions.PolarsError:
            continue
        regular = frame.is_empty() or _is_regular(frame, chunk, dialect.delimiter, layout)
        return frame if regular else None
    return None


def parse_csv(
    chunk: bytes, delimiter: str, width: int, requests: Mapping[int, ColumnRequest]
) -> pl.DataFrame:
    """The columns are named "0", "1", ..."""
    schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(width)), pl.String())
    schema |= {str(at): dtype for at, (dtype, _) in requests.items()}
    if not chunk:
        return pl.DataFrame(schema=schema)
    if chunk.startswith(_SIGNATURES):
        blank = delimiter.encode() * (width - 1) + b"\n"
        return parse_csv(blank + chunk, delimiter, width, requests)[1:]
    nulls = {str(at): marker for at, (_, marker) in requests.items() if marker} or None
    return pl.read_csv(
        chunk, has_header=False, separator=delimiter, schema=schema, null_values=nulls
    )


def _is_regular(frame: pl.DataFrame, chunk: bytes, delimiter: str, layout: Layout) -> bool:
    """Polars pads short and blank rows with nulls, and reads quotes only at a cell's start."""
    first, last, has_quotes = frame.to_series(0), frame.to_series(-1), b'"' in chunk
    if has_quotes and not _has_plain_quotes(frame, chunk):
        return False
    if layout.repeated and _may_repeat(frame, layout.repeated):
        return False
    if frame.width == 1 and first.dtype == pl.String:
        return not (first.str.strip_chars().fill_null("") == "").any()
    if not last.has_nulls():
        return True
    if _has_empty_row(frame):
        return False
    needed = frame.height * (frame.width - 1)
    if has_quotes:
        texts = frame.select(pl.col(pl.String).str.count_matches(delimiter, literal=True).sum())
        needed += sum(column.item() for column in texts.get_columns())
    return count_byte(chunk, delimiter.encode()) == needed


def _has_plain_quotes(frame: pl.DataFrame, chunk: bytes) -> bool:
    """Whether each row has one line, and no padding stands before a quote."""
    if count_byte(chunk, b"\n") + (not chunk.endswith(b"\n")) != frame.height:
        return False
    texts = [column for column in frame.get_columns() if column.dtype == pl.String]
    if not texts or b" " not in chunk:
        return True
    cells = stack(texts)
    return not cells.filter(cells.str.starts_with(" ")).str.contains('^ +"').any()


def _may_repeat(frame: pl.DataFrame, header: list[str]) -> bool:
    """Whether a row starts as the header does. Names such as wavelengths pass for numbers, so of
    those more are compared."""
    rows = None
    for column, name in ((frame.to_series(at), name) for at, name in enumerate(header) if name):
        if column.dtype == pl.String:
            alike = (column == each for each in (name, "\ufeff" + name))
            return any((each if rows is None else rows & each).any() for each in alike)
        if (number := number_in(name)) is None:
            return False
        rows = column == number if rows is None else rows & (column == number)
        if not rows.any():
            return False
    return rows is not None


def _has_empty_row(frame: pl.DataFrame) -> bool:
    columns = frame.get_columns()
    if not all(column.has_nulls() for column in columns):
        return False
    empty = columns.pop().is_null()
    return all((empty := empty & column.is_null()).any() for column in columns)
