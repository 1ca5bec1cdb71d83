"""A fitted model's work on the rows of any table, in order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from bayesift.arrays import Array
from bayesift.compute.threads import default_threads
from bayesift.errors import tell_of
from bayesift.sources.dataset import Trained
from bayesift.sources.opening import is_dask, is_elsewhere, open_source, used_columns
from bayesift.sources.source import TableSource
from bayesift.table.block import Block
from bayesift.table.checks.cleaning import Cleaner, Roles
from bayesift.table.labelled import Labelled
from bayesift.table.lost_columns import lost_column_notices
from bayesift.table.new_rows import NewRows
from bayesift.table.notation.frames import TextReader
from bayesift.table.values import is_a

T = TypeVar("T")


class Watcher(Protocol):
    """Encodes and samples the blocks of new rows, and tells what is amiss in the sample."""

    def encode(self, table: Any) -> Block: ...
    def wants(self, table: Any, block: Block) -> bool: ...
    def sample(self, table: Any, block: Block, before: int = 0) -> NewRows: ...
    def notices(self, new: NewRows) -> list[str]: ...


def _read(
    watcher: Watcher, trained: Trained, table: Any, missing: Sequence[str] = ()
) -> tuple[Any, Block]:
    """The table with its text read as the model's was, and its block."""
    table = table.to_dict() if is_a(table, "pandas", "Series") else used_columns(table, trained)
    if missing or not isinstance(table, np.ndarray):
        text = TextReader.like(trained.schema, trained.details)
        table = Cleaner(missing=missing, text=text).open(table)
    return table, watcher.encode(table).numbered()


def map_blocks(
    work: Callable[[Block], T],
    trained: Trained,
    table: Any,
    options: Mapping[str, Any],
    watcher: Watcher,
) -> Iterator[T]:
    """`work` on each block, of which there is at least one. That of Dask is done by its workers.

    What the `watcher` finds is told of.
    """
    if not (options or is_elsewhere(table)):
        table, block = _read(watcher, trained, table)
        result = work(block)
        if watcher.wants(table, block):
            tell_of(watcher.notices(watcher.sample(table, block)))
        else:
            tell_of(lost_column_notices(block, trained.schema, trained.details))
        yield result
        return
    source, reading = open_source(table, Roles(), trained, options)
    yield work(Labelled.empty(trained.schema, trained.classes).block)
    new = None
    for result, some in watched_blocks(work, trained, source, reading.missing, watcher):
        new = some if new is None else new.merge(some)
        yield result
    tell_of([*source.notices, *(watcher.notices(new) if new else ())])


def watched_blocks(
    work: Callable[[Block], T],
    trained: Trained,
    source: TableSource,
    missing: Sequence[str],
    watcher: Watcher,
) -> Iterator[tuple[T, NewRows]]:
    """Each block's result and sample. A worker does not know how many rows precede its block."""
    before = 0

    def on_table(table: Any) -> tuple[T, NewRows]:
        table, block = _read(watcher, trained, table, missing)
        return work(block), watcher.sample(table, block, before)

    for result, some in source.map(on_table):
        before += 0 if source.distributed else some.rows
        yield result, some


def scored(
    score: Callable[[Block, int | None], Array],
    trained: Trained,
    table: Any,
    n_jobs: int | None,
    options: Mapping[str, Any],
    watcher: Watcher,
) -> Array:
    """An answer for each row: a lazy Dask array for a Dask collection, or else a NumPy one."""
    if is_dask(table):
        from bayesift.sources.cluster import lazily

        missing = open_source(table, Roles(), trained, options)[1].missing
        nothing = score(Labelled.empty(trained.schema, trained.classes).block, 1)
        lazy: Array = lazily(
            partial(_on_table, lambda b: score(b, 1), missing, watcher, trained), nothing, table
        )
        return lazy
    with default_threads(n_jobs):
        answers = [*map_blocks(lambda rows: score(rows, n_jobs), trained, table, options, watcher)]
    return answers[0] if len(answers) == 1 else np.concatenate(answers)


def _on_table(
    work: Callable[[Block], T],
    missing: Sequence[str],
    watcher: Watcher,
    trained: Trained,
    table: Any,
) -> T:
    return work(_read(watcher, trained, table, missing)[1])
