"""The files that make one table: those named, or a folder's as Dask, Spark and Hive write them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from bayesift.errors import InputError
from bayesift.files.source import Location, Source, suffix_of
from bayesift.forks import require_polars_threads

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".data", ".dat", ".txt", ".arff", ".jsonl", ".ndjson"),
    *(".parquet", ".pq", ".arrow", ".feather", ".ipc", ".xlsx", ".xlsm", ".xls", ".ods"),
}
_PART_SUFFIXES = {".json", ".part"}  # beside other tables, such files are no rows
# These keep superseded files, which only their log tells from the current ones.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def find_sources(locations: Location | Sequence[Location | Source]) -> list[Source]:
    """The files named, with each folder replaced by the tables under it in natural order."""
    require_polars_threads("read a file")
    sources, keys = [], list[dict[str, str]]()
    for location in [locations] if isinstance(locations, str | os.PathLike) else locations:
        # Unlike Path.is_dir, this never raises.
        if isinstance(location, Source) or location == "-" or not os.path.isdir(location):  # noqa: PTH112
            sources.append(location if isinstance(location, Source) else Source.at(location))
            keys.append({})
            continue
        for path in _tables_in(Path(location)):
            sources.append(Source.at(path))
            pairs = (name.partition("=") for name in path.relative_to(location).parent.parts)
            keys.append(
                {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}
            )
    if not sources:
        raise InputError("No file was named. Name a table, or - for standard input.")
    sources[0].is_alone = len(sources) == 1
    for name in dict.fromkeys(name for each in keys for name in each):
        values = _typed(pl.Series(name, [each.get(name) for each in keys], pl.String))
        for at, source in enumerate(sources):
            source.keys[name] = values[at : at + 1]
    return [source for source in sources if source.size] or sources


def _tables_in(folder: Path) -> list[Path]:
    for pattern, maker in _LOGS.items():
        if log := next(folder.rglob(pattern), None):
            raise InputError(
                f"{log.parents[pattern.count('/')]} is a {maker} table, whose files include "
                "superseded rows. Read it with a library that follows its log, such as Polars, and "
                "give the frame or save it as Parquet."
            )
    visible = [
        path
        for path in sorted(folder.rglob("*"), key=_natural)
        if path.is_file()
        and not path.name.lower().startswith(("readme", "license"))
        and not any(_is_hidden(part) for part in path.relative_to(folder).parts)
    ]
    for suffixes in (_TABLE_SUFFIXES, _PART_SUFFIXES):
        if tables := [path for path in visible if suffix_of(path) in suffixes]:
            return tables
    raise InputError(f"The folder {folder} holds no table, such as a .csv or .parquet.")


def _is_hidden(name: str) -> bool:
    return name[0] in ".~" or (name[0] == "_" and "=" not in name)


def _natural(path: Path) -> list[list[str | int]]:
    """part.2 comes before part.10."""
    names = (re.split("([0-9]+)", name) for name in path.parts)
    return [[int(text) if at % 2 else text for at, text in enumerate(name)] for name in names]


def _typed(texts: pl.Series) -> pl.Series:
    """A partition key in the one type that holds its value for every file. 007 stays a code."""
    texts = texts.replace([_NO_KEY, ""], None)
    if texts.str.contains("^0[0-9]{2}").any():
        return texts
    readings = (
        texts.cast(pl.Int64, strict=False),
        texts.cast(pl.Float64, strict=False),
        texts.str.to_date("%Y-%m-%d", strict=False),
        texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False),
        texts.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None),
    )
    return next((each for each in readings if each.null_count() == texts.null_count()), texts)
