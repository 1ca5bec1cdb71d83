"""The ways in: a whole table, or one that is read a block at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from bayesift.errors import InputError, Reconsidered, tell_of
from bayesift.files.folders import find_sources
from bayesift.files.options import ReadOptions
from bayesift.files.source import Location
from bayesift.files.table import TableReader
from bayesift.table.notation.frames import TextReader
from bayesift.table.opening import open_columns
from bayesift.table.schema import Schema

_GUESS_EVERYTHING = ReadOptions()


@dataclass(frozen=True)
class Reading:
    """A table, and how its file was understood.

    `columns` has the file's names before any was dropped, which positions from 1 refer to.
    `target` is the target's name, or None if the file lacks it. `memory` can be stored as JSON.
    """

    table: pl.DataFrame
    named: bool
    columns: list[str]
    target: str | None
    facts: dict[str, str]
    notices: list[str]
    memory: dict[str, Any]
    declared_text: set[str]


def open_table(
    sources: Location | Sequence[Location],
    options: ReadOptions = _GUESS_EVERYTHING,
    *,
    schema: Schema | None = None,
    target: str | int | None = None,
    memory: Mapping[str, Any] | None = None,
) -> TableReader:
    """Look at the start of a file, several files or a folder. "-" is standard input.

    With a model's `schema`, and the `memory` of its training file, columns take the model's names
    and kinds. Other columns, the target among them, stay text as typed.
    """
    return TableReader(find_sources(sources), options, schema, target, memory or {})


def read(
    source: Location | Sequence[Location],
    options: ReadOptions = _GUESS_EVERYTHING,
    *,
    schema: Schema | None = None,
    target: str | int | None = None,
    memory: Mapping[str, Any] | None = None,
) -> Reading:
    """Read all of what `open_table` opens."""
    table = TableReader(
        find_sources(source), options, schema, target, memory or {}, held_whole=True
    )
    while True:
        try:
            frames = list(table.frames())
            break
        except Reconsidered:
            continue  # each column is decided again once at most
    try:
        whole = pl.concat(frames, how="vertical_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files differ in the type of a column: {error}") from error
    understood = table.facts, table.notices, table.memory, table.declared_text
    return Reading(whole, table.named, table.columns, table.target, *understood)


def read_table(
    path: Location | Sequence[Location],
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    missing: Sequence[str] = (),
    categorical: Sequence[str | int] = (),
    drop: Sequence[str | int] = (),
    numeric: Sequence[str | int] = (),
    text: Sequence[str | int] = (),
    exact_spelling: bool = False,
    transpose: bool = False,
    labels: Location | None = None,
) -> pl.DataFrame:
    """Read a table as people save it: CSV and its kin, a workbook, Parquet, Arrow, JSON or ARFF.

    Parameters
    ----------
    path : path or list of paths
        A file, several files or a folder. "-" is standard input.
    header : bool, optional
        Whether the first row has names. This and the next three are found from the file if omitted.
    separator, decimal, encoding : str, optional
        Such as ";" or "tab", "comma" or "point", and "windows-1252".
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 1.
    missing : sequence of str
        Texts that mark a missing value, besides the usual ones.
    categorical, numeric, drop : sequence of str or int
        Columns to read as text, to read as numbers, or to leave out, by name or position from 1.
    text : sequence of str or int
        Columns of free text, which are read as they are written. A fit takes the same option.
    exact_spelling : bool
        Give text a categorical type, in which a fit keeps spellings such as "a" and "A" apart.
    transpose : bool
        The file has a sample in each column. Its first column then names the columns.
    labels : path, optional
        A second table, whose columns are joined by the names of the samples.

    Returns
    -------
    polars.DataFrame
        Numbers, dates and text, with nulls for missing values. Without a header the columns are
        x1, x2, ... Whatever was skipped or assumed is told in a `Notice` warning, and a file that
        can be read in two ways raises `InputError`, which names the option that settles it.
    """
    columns = categorical, drop, numeric
    given = header, separator, decimal, encoding, sheet, missing, *columns
    options = ReadOptions(*given, exact_spelling, transpose, labels, text)
    reading = read(path, options)
    tell_of(reading.notices)
    return _kept_as_text(reading.table, reading.declared_text)


def _kept_as_text(table: pl.DataFrame, declared: set[str]) -> pl.DataFrame:
    """Declared text that a fit would read as amounts or dates gets a categorical type."""
    if not (names := [name for name in table.columns if name in declared]):
        return table
    values = TextReader.of(open_columns(table[names]), (), (), ()).schema
    texts = [table[name] for name in (values.names if values else ())]
    return table.with_columns(c.cast(pl.Categorical) for c in texts if c.dtype == pl.String)
