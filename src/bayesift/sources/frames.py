"""Frames as sources: one in memory, a Polars query, and the examples that come with bayesift."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bayesift.errors import InputError, suggestion
from bayesift.forks import require_polars_threads
from bayesift.sources.source import TableSource
from bayesift.table.checks.cleaning import RawBlock

BATCH_CELLS = 2**21  # in each block of a query
EXAMPLES = {"wine": "cultivar", "iris": "species"}  # with their targets


class Frame(TableSource):
    def __init__(self, rows: RawBlock) -> None:
        self._rows = rows

    def blocks(self) -> Iterator[RawBlock]:
        yield self._rows

    def start(self) -> tuple[RawBlock, bool]:
        return self._rows, True


class LazySource(TableSource):
    """A LazyFrame, which is run again for each pass."""

    def __init__(self, query: Any) -> None:
        require_polars_threads("run a LazyFrame")
        self._query = query

    def blocks(self) -> Iterator[RawBlock]:
        import polars as pl

        yield RawBlock(pl.DataFrame(schema=(schema := self._query.collect_schema())))
        size = max(BATCH_CELLS // max(len(schema), 1), 1)
        yield from map(RawBlock, self._query.collect_batches(chunk_size=size))


class Example(Frame):
    def __init__(self, name: str, target: str | None = None) -> None:
        if name not in EXAMPLES:
            raise InputError(f"There is no example called {name!r}. {suggestion(name, EXAMPLES)}")
        import polars as pl

        self.name, self.target = name, target or EXAMPLES[name]
        content = (Path(__file__).parent / "examples" / f"{name}.csv").read_bytes()
        super().__init__(RawBlock(pl.read_csv(content)))
