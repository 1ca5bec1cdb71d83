"""Each format as one of two types of part: typed columns, or cells of text.

Workbooks, JSON and ARFF become delimited text in memory, so that one logic finds the table and
decides what each column is.
"""

import json
import re

import polars as pl

from bayesift.errors import InputError, listing
from bayesift.files.columnar import Columnar
from bayesift.files.delimited import CHUNK_BYTES, Delimited
from bayesift.files.layout import Expectation
from bayesift.files.options import ReadOptions
from bayesift.files.source import Source
from bayesift.files.text import Text
from bayesift.table.notation.plan import Declared

Part = Delimited | Columnar

_ARFF = re.compile(rb"(\xef\xbb\xbf)?(\s|%[^\n]*\n)*+@relation", re.IGNORECASE)
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
# Python writes these numbers, which JSON lacks. Inside a string they are text.
_NOT_FINITE = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity')
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*(<!doctype|<html|<\?xml|%PDF-)", re.IGNORECASE)


def open_part(source: Source, options: ReadOptions, expected: Expectation) -> Part:
    """The format is told from the content, as names mislead and a pipe has none."""
    start = source.start(2**16)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bayesift.files.workbook import open_workbook

        return open_workbook(source, options, expected)
    if form := columnar_format(start, source.suffix):
        return _open_columnar(source, form, options, expected)
    if _ARFF.match(start) or source.suffix == ".arff":
        from bayesift.files.arff import open_arff

        return open_arff(source.name, _whole_text(source, options), options)
    if _JSON.match(start) or source.suffix in (".jsonl", ".ndjson", ".json"):
        return _open_json(source, options)
    if _MARKUP.match(start):
        raise InputError(
            f"{source.name} is a web page or a document, not a table. Download the data file "
            "itself, or save the table as CSV."
        )
    return Delimited(source, options, expected)


def columnar_format(start: bytes, suffix: str) -> str | None:
    """Parquet or Arrow, for a file with these first bytes and this ending."""
    if start.startswith(b"PAR1\x15") or suffix in (".parquet", ".pq"):
        return "Parquet"
    return "Arrow" if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")) else None


def _open_columnar(source: Source, form: str, options: ReadOptions, expected: Expectation) -> Part:
    typed = Columnar(source, form)
    if not options.transpose:
        return typed
    return Delimited.of_cells(source.name, typed.as_csv(), form, options, expected)


def _whole_text(source: Source, options: ReadOptions) -> str:
    text = Text(source, options.encoding)
    return "".join(text.decode(chunk) for chunk, _ in text.chunks(CHUNK_BYTES))


def _open_json(source: Source, options: ReadOptions) -> Delimited:
    content = _whole_text(source, options).strip().encode()
    if not content:
        raise InputError(f"{source.name} is empty. Save the table again.")
    if b"NaN" in content or b"Infinity" in content:
        content = _STRING_OR_NOT_FINITE.sub(lambda m: _NOT_FINITE.get(m[0], m[0]), content)
    read = pl.read_json if content.startswith(b"[") else pl.read_ndjson
    try:
        frame = read(content, infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"Cannot read {source.name} as JSON: {str(error).splitlines()[0]}. It needs one "
            'object for each row, such as {"age": 41, "smoker": "no"}.'
        ) from error
    nested = [name for name, dtype in frame.schema.items() if dtype.is_nested()]
    if set(nested) - set(options.drop):
        raise InputError(
            f"{source.name} has lists or objects in {listing(nested)}. Give each value a column "
            "of its own, or leave them out with --drop."
        )
    cells = frame.with_columns(pl.lit(None).alias(name) for name in nested).write_csv().encode()
    part = Delimited.of_cells(source.name, cells, "JSON", options, Expectation(certain=True))
    part.line_word, part.keep_blank_rows = "", True
    texts = [column for column in frame.get_columns() if column.dtype == pl.String]
    quoted = {c.name for c in texts if c.cast(pl.Float64, strict=False).is_finite().any()}
    part.declared = Declared(quoted=quoted and quoted - _with_bare_numbers(content))
    return part


def _with_bare_numbers(content: bytes) -> set[str]:
    """The keys that have a number somewhere. Polars makes text of those that have strings too."""
    lines = pl.Series([content.decode()]).str.extract_all(r'"(?:[^"\\]|\\.)*"(?:\s*:\s*[-0-9])?')
    found = lines.explode().str.extract(r'^(".*")\s*:\s*[-0-9]$').drop_nulls().unique()
    return set(map(json.loads, found))
