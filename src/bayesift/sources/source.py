"""A table that can be read again and again, and the one rule for when it is held in memory."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayesift.errors import InputError, Reconsidered
from bayesift.sources.passes import Census, Outcome, Pass, run
from bayesift.table.checks.cleaning import RawBlock, Roles
from bayesift.table.folds import FEW_ROWS
from bayesift.table.opening import open_columns
from bayesift.table.quantities import holds_text
from bayesift.table.values import is_a

FEW_CELLS = 2**23  # 64 MB of numbers
# So many bytes of strings, beyond a SHORT_STRING in each cell, are read in blocks too, once there
# are LEAST_ROWS to check the columns by.
FEW_BYTES, SHORT_STRING, LEAST_ROWS = 2**25, 24, 1000


def most_rows_in_memory(width: int) -> int:
    return max(FEW_ROWS, FEW_CELLS // max(width, 1))


class TableSource(ABC):
    """Blocks of rows, and what their reader knows of them.

    `columns` has the table's names before the reader dropped any. A table that is not `named` had
    no header. `memory` is kept with a model, so that later files are read alike. Passes that are
    `distributed` over a cluster need each partition counted before they can place its rows.
    """

    name: str | None = None
    from_file = distributed = False
    named = True
    columns: Sequence[str] | None = None
    memory: Mapping[str, Any] = {}
    notices: Sequence[str] = ()
    _begun: Iterator[RawBlock] | None = None

    @abstractmethod
    def blocks(self) -> Iterator[RawBlock]:
        """From the start, in this process. There is at least one."""

    def start(self) -> tuple[RawBlock, bool]:
        """As many of the first rows as memory may hold, and whether they are all the rows.
        The next pass goes on from them, and does not read them again."""
        return self._first(most_rows_in_memory)

    def whole(self) -> RawBlock:
        return self._first(lambda width: math.inf)[0]

    def _first(self, most_rows: Callable[[int], float]) -> tuple[RawBlock, bool]:
        while True:
            with suppress(Reconsidered):  # each column is decided again once at most
                return self._read_up_to(most_rows)

    def _read_up_to(self, most_rows: Callable[[int], float]) -> tuple[RawBlock, bool]:
        first, blocks, rows = deque[RawBlock](), self.blocks(), 0
        text = 0
        for block in blocks:
            first.append(block)
            rows += block.table.shape[0]
            text += _long_text(block.table)
            most = most_rows(block.table.shape[1])
            if rows > most or (most < math.inf and _is_too_long(text, rows)):
                self._begun = None if self.distributed else _resumed(first, blocks)
                return _joined(first), False
        return _joined(first), True

    def map(self, work: Callable[[Any], Any]) -> Iterator[Any]:
        """`work` on each block's table, in order, unless it has no rows."""
        return (work(block.table) for block in self.blocks() if open_columns(block.table).rows)

    def run(self, task: Pass, n_jobs: int | None) -> Outcome:
        blocks, self._begun = self._begun or self.blocks(), None
        return run(blocks, task, Census(), n_jobs)


def _is_too_long(text: int, rows: int) -> bool:
    """Few rows are held longer, as their folds would differ in blocks."""
    return rows > LEAST_ROWS and text > FEW_BYTES * (1 if rows > FEW_ROWS else 8)


def _long_text(table: Any) -> int:
    """The bytes by which the strings of a Polars frame are longer than SHORT_STRING."""
    if not is_a(table, "polars", "DataFrame"):
        return 0
    sizes = (int(column.estimated_size()) for column in table if holds_text(column))
    return sum(max(size - SHORT_STRING * len(table), 0) for size in sizes)


def _resumed(first: deque[RawBlock], rest: Iterator[RawBlock]) -> Iterator[RawBlock]:
    while first:
        yield first.popleft()
    yield from rest


def _joined(blocks: Sequence[RawBlock]) -> RawBlock:
    blocks = [block for block in blocks if block.table.shape[0]] or [blocks[0]]
    apart = zip(*(block.apart for block in blocks), strict=True)
    return RawBlock(stacked([block.table for block in blocks]), Roles(*map(stacked, apart)))


def stacked(parts: Sequence[Any]) -> Any:
    """Tables or columns of one library, one after another."""
    if (first := parts[0]) is None or len(parts) == 1:
        return first
    if is_a(first, "polars", "DataFrame"):
        import polars as pl

        try:
            return pl.concat(parts, how="vertical_relaxed", rechunk=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The files differ in the type of a column: {error}") from error
    if hasattr(first, "iloc"):
        import pandas as pd

        # A named index may say whose row it is.
        return pd.concat(parts, ignore_index=not any(first.index.names))
    if hasattr(first, "toarray"):
        from scipy import sparse

        return sparse.vstack(parts)
    return np.concatenate(parts)
