"""The bytes of a request to those of its reply, by the reader, model and writer of `predict`."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from bayesift.errors import InputError, collecting_notices
from bayesift.files.archive import check_cells
from bayesift.files.formats import columnar_format
from bayesift.files.source import Source
from bayesift.files.writing import write_table
from bayesift.model.decision import Policy
from bayesift.model.model import Model
from bayesift.model.monitoring import THOROUGH, Monitor
from bayesift.predicting.predictor import Predictor
from bayesift.sources.opening import open_source
from bayesift.table.checks.cleaning import Roles
from bayesift.table.kinds import Kind
from bayesift.table.values import level_text
from bayesift.validation.assess import monitored_rows

PREVIEW_ROWS = 10
WARMING_ROWS = 40  # enough for the check of drift to run
ROWS_WANTED = 'Send a list with an object for each row, such as [{"age": 41, "smoker": "no"}].'

XLS_START = b"\xd0\xcf\x11\xe0"


class Asked(NamedTuple):
    """What a request may set. A rate that is None is the server's own."""

    explain: bool = False
    error_rate: float | None = None
    unknown_rate: float | None = None


class Upload(NamedTuple):
    """A file's content. Its `name` is for messages, and is never opened. `options` are some of
    `ReadOptions`."""

    name: str
    content: bytes
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Answerer:
    """A model, with the arguments of `Policy.of` that hold where a request gives none."""

    model: Model
    settings: Mapping[str, Any]

    def rows(self, body: bytes, asked: Asked) -> tuple[bytes, list[str]]:
        """A JSON list of answers for a JSON list of rows, and the notices."""
        predictor = predictor_for(self, asked)
        if not (rows := parse_rows(body)):
            return b"[]", []
        with collecting_notices() as notices:
            return predictor.run_rows(rows).write_json().encode(), notices

    def preview(self, upload: Upload, asked: Asked) -> dict[str, Any]:
        """A file's first answers, counts of all, the notices, and the columns that have drifted."""
        sources, first = [_source(upload)], list[dict[str, Any]]()
        counts = {"prediction": Counter[str](), "status": Counter[str]()}
        with collecting_notices() as notices:
            for block in predictor_for(self, asked).run(sources, dict(upload.options)):
                first += json.loads(block.head(PREVIEW_ROWS - len(first)).write_json())
                for name in counts.keys() & set(block.columns):
                    counts[name].update(dict(block[name].value_counts().iter_rows()))
            monitor = Monitor(self.model, THOROUGH)
            source, _ = open_source(sources, Roles(), self.model, upload.options)
            new = monitored_rows(monitor, source, ())
            drifted = [each for each in monitor.columns(monitor.drift(new)) if each.drifted]
        return {
            "rows": new.rows,
            "columns": block.columns,
            "first": [list(row.values()) for row in first],
            "predictions": counts["prediction"].most_common(),
            "statuses": counts["status"],
            "notices": list(dict.fromkeys(notices)),
            "drift": [each._asdict() for each in sorted(drifted, key=lambda c: -(c.score or 0))],
        }

    def write(self, upload: Upload, asked: Asked, path: Path) -> list[str]:
        """Write a file's answers, in the format of the path's ending. Returns the notices."""
        with collecting_notices() as notices:
            blocks = predictor_for(self, asked).run([_source(upload)], dict(upload.options))
            write_table(blocks, path)
        return notices

    def warm(self) -> None:
        """Load the kernels that requests need, by answering made-up rows, some of them empty."""
        schema, cells = self.model.schema, {Kind.NUMBER: 1.5, Kind.DATE: "2024-01-31"}
        full = {
            name: levels[0] if levels else cells.get(kind)
            for name, kind, levels in zip(schema.names, schema.kinds, schema.levels, strict=True)
        }
        empty, partial = dict.fromkeys(full), full | {schema.names[0]: None}
        rates = [0.05 if self.model.calibration else None, None]
        typed = {name: cell and str(cell) for name, cell in full.items()}  # as the form sends it
        for rows in [full], [typed], [partial], [empty], [full] * WARMING_ROWS:
            for explain, rate in zip((False, len(rows) == 1), rates, strict=True):
                with suppress(InputError):  # some models take only counts, say
                    self.rows(json.dumps(rows).encode(), Asked(explain, rate))


@lru_cache(64)
def predictor_for(answerer: Answerer, asked: Asked) -> Predictor:
    """Kept, since the limits for a rate cost more than a row's answer."""
    rates = {"error_rate": asked.error_rate, "unknown_rate": asked.unknown_rate}
    settings = {**answerer.settings, **{k: v for k, v in rates.items() if v is not None}}
    return Predictor(Policy.of(answerer.model, **settings), asked.explain, [])


def parse_rows(body: bytes) -> list[dict[str, Any]]:
    """A list of flat objects. As in a file, true and false are words and no numbers."""
    try:
        rows = json.loads(body.decode("utf-8-sig"))
        if b"\\u" in body:  # half of a surrogate pair is no text, and cannot be encoded
            json.dumps(rows, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the request as JSON: {error}. {ROWS_WANTED}") from None
    if not isinstance(rows, list) or not all(isinstance(row, dict) and row for row in rows):
        raise InputError(f"The request is not a list of rows with named values. {ROWS_WANTED}")
    for number, row in enumerate(rows, 1):
        for name, cell in row.items():
            if type(cell) is bool:
                row[name] = level_text(cell)
            elif type(cell) in (list, dict):
                raise InputError(
                    f"Column {name!r} has a list or an object in row {number}. Give it a number, "
                    "a text or null."
                )
    return rows


def _source(upload: Upload) -> Source:
    """Refused if it unpacks to more than the limit, or if that cannot be told."""
    source = Source(upload.name, upload.content)
    form = columnar_format(source.start(8), source.suffix)
    if source.start(4) == XLS_START:
        form = "an xls workbook"
    elif source.start(2) == b"PK":
        content = source.whole()
        assert isinstance(content, bytes)
        with suppress(zipfile.BadZipFile):  # the reader says what is wrong with it
            check_cells(source.name, content)
            if {"content.xml", "xl/workbook.bin"} & {*zipfile.ZipFile(BytesIO(content)).namelist()}:
                form = "an ods or xlsb workbook"
    if form:
        raise InputError(
            f"{upload.name} is {form}, whose unpacked size cannot be told before it is read. Save "
            "it as CSV or xlsx, or give it to `bayesift predict`."
        )
    return source
