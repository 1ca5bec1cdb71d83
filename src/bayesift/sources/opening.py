"""The one way in: any table that a user gives, as a checked `Dataset`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from bayesift.compute.threads import default_threads
from bayesift.errors import InputError, listing, suggestion
from bayesift.files.options import ReadOptions, option_texts
from bayesift.files.source import Source
from bayesift.sources.checker import Checker
from bayesift.sources.dataset import Dataset, Trained
from bayesift.sources.frames import Frame, LazySource
from bayesift.sources.passes import Part
from bayesift.sources.source import TableSource
from bayesift.table.checks.checking import numbers_in_text
from bayesift.table.checks.cleaning import ROLE_WORDS, RawBlock, Roles
from bayesift.table.checks.identifiers import named_as_subject_id
from bayesift.table.checks.units import ARRAY_OPT_OUT
from bayesift.table.labelled import Labelled
from bayesift.table.labels import one_column
from bayesift.table.lost_columns import missing_details
from bayesift.table.opening import Opened, open_columns, refuse_other_order
from bayesift.table.panel import PANEL, panel_by_position
from bayesift.table.values import is_a

Columns = Sequence[str | int] | str
_NO_OPTIONS = ReadOptions()
_NOT_FOR_THE_READER = "keep", "scheduler", "find_units"
_FOR_FRAMES = (
    *("keep", "drop", "categorical", "numeric", "text", "missing", "exact_spelling", "find_units"),
)


class TableOptions(TypedDict, total=False):
    """The keywords with which every entrance takes a table. All but three are `ReadOptions`."""

    keep: Columns
    drop: Columns
    categorical: Columns
    numeric: Columns
    text: Columns
    exact_spelling: bool | None
    missing: Sequence[str | float] | str | float
    header: bool | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | int | None
    transpose: bool | None
    labels: str | os.PathLike[str] | None
    scheduler: str | None
    find_units: bool


def is_path(table: Any) -> bool:
    first = table[0] if isinstance(table, list | tuple) and table else table
    return isinstance(first, str | os.PathLike | Source)


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__")


def is_elsewhere(table: Any) -> bool:
    """Whether the table is a path, a list of paths, a Polars LazyFrame or a Dask collection."""
    return is_path(table) or is_a(table, "polars", "LazyFrame") or is_dask(table)


def open_dataset(
    table: Any,
    target: Any,
    weights: Any = None,
    groups: Any = None,
    *,
    trained: Trained | None = None,
    growing: bool = False,
    seed: Any = 0,
    n_jobs: int | None = None,
    beside: Mapping[str, Any] | None = None,
    **options: Unpack[TableOptions],
) -> Dataset:
    """Read and check a table, or the start of one that is too large for memory.

    The target, weights and groups are columns of it, or values of their own. Rows for a model that
    is `trained` already take its columns and classes, and may add to them if it is `growing`.
    `seed` is for the sample. The columns that are needed `beside` the features, by the keyword that
    gave each, are read even if they are dropped.
    """
    given = (
        role.item() if isinstance(role, np.generic) else role for role in (target, weights, groups)
    )
    roles, opened = Roles(*given), None
    for word, values in (*zip(ROLE_WORDS, roles, strict=True), *(beside or {}).items()):
        refuse_other_order(table, values, word)
    if not (trained or options or isinstance(table, TableSource) or is_elsewhere(table)):
        opened = open_columns(table)
    with default_threads(n_jobs):
        if opened and opened.names is None:
            return _array_dataset(table, opened, roles, n_jobs)
        checker = _checker(table, roles, trained, growing, beside or {}, options)
        first, is_whole = checker.source.start()
        if is_whole:
            return checker.in_memory(first, n_jobs, opened)
        from bayesift.sources.streamed import Streamed

        return Streamed(checker, first, seed, n_jobs)


def _array_dataset(table: Any, opened: Opened, roles: Roles, n_jobs: int | None) -> Dataset:
    """An array has no names, and so gets none of the checks that set columns aside."""
    data, groups = Labelled.of(opened, *roles).at_hand(n_jobs).numbered(), roles.groups
    names = None if groups is None else one_column(groups, len(data), "groups")
    dataset = Dataset(Part(data, n_jobs, groups=names))
    dataset.table, dataset.groups_given, dataset.finds_units = table, groups is not None, True
    dataset.opt_out, dataset.details = ARRAY_OPT_OUT, missing_details(data.block, data.schema)
    if opened.contents:
        dataset.note(numbers_in_text(opened, data.schema.names))
    return dataset


def _checker(
    table: Any,
    roles: Roles,
    trained: Trained | None,
    growing: bool,
    beside: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Checker:
    table = used_columns(table, trained) if trained else table
    wanted = [name for name in beside.values() if isinstance(name, str)]
    source, reading = _open_with_ids(table, roles, None if growing else trained, options, wanted)
    named = _named_and_apart(roles)[0]
    named = named._replace(target=getattr(source, "target", named.target))
    keep, find_units = option_texts(options.get("keep")), options.get("find_units", True)
    kinds = option_texts(options.get("text")), option_texts(options.get("categorical"))
    return Checker(source, named, reading, keep, trained, growing, find_units, *kinds)


def _open_with_ids(
    table: Any, roles: Roles, trained: Trained | None, options: Mapping[str, Any], wanted: list[str]
) -> tuple[TableSource, ReadOptions]:
    """A subject's id that is dropped still gives the units, so the checks drop it, not a reader. So
    they do any `wanted` column."""
    drop, used = option_texts(options.get("drop")), trained.schema.names if trained else ()
    ids = [n for n in drop if (n in wanted or named_as_subject_id(n)) and n not in used]
    options = (
        {**options, "keep": [*option_texts(options.get("keep")), *wanted]} if wanted else options
    )
    if not (ids and is_path(table)):
        return open_source(table, roles, trained, options)
    options = {**options, "drop": [name for name in drop if name not in ids]}
    return open_source(table, roles, trained, options)[0], ReadOptions(drop=ids)


def used_columns(table: Any, trained: Trained) -> Any:
    """An array or a list of rows may still have the columns that were set aside, and has no names
    to tell them by."""
    names, source = trained.schema.names, trained.details.get("source", {})
    if PANEL in trained.details and "columns" not in source and not is_elsewhere(table):
        return panel_by_position(table, names, trained.details[PANEL]["of"])
    if not isinstance(table, np.ndarray | list | tuple) or "columns" not in source:
        return table
    given = [name for name in source["columns"] if name != source.get("target")]
    if isinstance(table, np.ndarray):
        has_all = table.shape[1:] == (len(given),)
    else:
        has_all = all(
            isinstance(r, list | tuple | np.ndarray) and len(r) == len(given) for r in table
        )
    if not has_all or len(given) <= len(names):
        return table
    places = [given.index(name) for name in names]
    return (
        table[:, places]
        if isinstance(table, np.ndarray)
        else [[row[at] for at in places] for row in table]
    )


def open_source(
    table: Any, roles: Roles, trained: Trained | None, options: Mapping[str, Any]
) -> tuple[TableSource, ReadOptions]:
    """Also the options that the source leaves to be applied."""
    if unknown := sorted(set(options) - set(TableOptions.__annotations__)):
        hint = suggestion(unknown[0], TableOptions.__annotations__)
        raise TypeError(f"There is no option called {unknown[0]!r}. {hint}")
    apart, scheduler = _named_and_apart(roles)[1], options.get("scheduler")
    given = {name: value for name, value in options.items() if name not in _NOT_FOR_THE_READER}
    reading = ReadOptions(**given) if given else _NO_OPTIONS
    if is_path(table) or is_a(table, "polars", "LazyFrame"):
        for word, values in zip(ROLE_WORDS, apart, strict=True):
            if values is not None:
                raise InputError(
                    f"With a path or a LazyFrame, {word} must be the name of a column."
                )
    if is_path(table) and scheduler is None:
        from bayesift.sources.files import Files

        wanted = [*roles, *option_texts(options.get("keep"))]
        return Files(table, reading, roles.target, trained, wanted), _NO_OPTIONS
    if is_path(table):
        from bayesift.sources.remote import RemoteFiles

        return RemoteFiles(table, reading, roles.target, trained, str(scheduler)), _NO_OPTIONS
    if names := [name for name in options if name not in _FOR_FRAMES and options[name] is not None]:
        raise InputError(f"Only a file takes {listing(names)}. Leave it out, or give a path.")
    if is_dask(table):
        from bayesift.sources.cluster import Collection

        return Collection(table, apart), reading
    if not isinstance(table, TableSource):
        table = (
            LazySource(table)
            if is_a(table, "polars", "LazyFrame")
            else Frame(RawBlock(table, apart))
        )
    return table, reading


def _named_and_apart(roles: Roles) -> tuple[Roles, Roles]:
    """A whole number names a column too, except as one weight for all rows."""
    are_names = list(map(isinstance, roles, (str | int, str, str | int)))
    pairs = [(r, None) if named else (None, r) for r, named in zip(roles, are_names, strict=True)]
    return Roles(*(name for name, _ in pairs)), Roles(*(values for _, values in pairs))
