"""The held-out answers as a table, a block at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.atomic import scratch_folder
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part
from bayesift.table.labelled import Labelled
from bayesift.table.opening import open_columns

if TYPE_CHECKING:
    import polars as pl

# The rows of a part in their folds, their probabilities, and their decisions.
Answered = tuple[Labelled, Floats, Ints]


def as_series(name: str, column: Any) -> "pl.Series":
    import polars as pl

    is_series = isinstance(column, pl.Series)
    return column.alias(name) if is_series else pl.Series(name, list(column), strict=False)


def answer_frame(answered: Answered, places: Any, identifiers: Mapping[str, Any]) -> "pl.DataFrame":
    """The tested rows, of those at these `places` in the table."""
    import polars as pl

    data, probabilities, decisions = answered
    assert data.folds is not None
    labels = pl.Series(data.classes.tolist())
    columns = [
        pl.Series("row", np.asarray(places, np.int64) + 1),
        pl.Series("fold", data.folds + 1),
        labels.gather(data.labels).alias("truth"),
        labels.gather(decisions.clip(0)).alias("prediction"),
        *(
            pl.Series(f"p_{k}", p)
            for k, p in zip(data.classes.tolist(), probabilities.T, strict=True)
        ),
    ]
    taken = {column.name for column in columns}
    columns[1:1] = [
        as_series(f"input_{name}" if name in taken else name, column)
        for name, column in identifiers.items()
    ]
    frame = pl.DataFrame(columns)
    return frame if data.folds.min() >= 0 else frame[np.flatnonzero(data.folds >= 0)]


@dataclass(frozen=True, eq=False)
class AnswersInBlocks:
    """One more pass, in which the folds' models `answer` again. Blocks wait in files, so that
    memory stays flat. A cluster's workers share no folder with us, and send theirs back."""

    answer: Callable[[Part], Answered]
    dataset: Dataset

    def __call__(self, scratch_in: Path | None) -> Iterator["pl.DataFrame"]:
        import polars as pl

        with scratch_folder(scratch_in) as scratch:
            folder = None if self.dataset.distributed else scratch
            names, table = self.dataset.identifiers, self.dataset.whole_table
            work = partial(_answer_block, self.answer, names, table, folder)
            for block in self.dataset.reduce(Job(work, add), "Writing the predictions"):
                yield pl.read_parquet(block, glob=False) if isinstance(block, Path) else block


def _answer_block(
    answer: Callable[[Part], Answered], names: Any, table: Any, folder: Path | None, part: Part
) -> list[Any]:
    identifiers, start = {}, part.before.total()
    if names:
        source = open_columns(table if part.table is None else part.table)
        identifiers = {n: source.cells(at) for at, n in enumerate(source.names or ()) if n in names}
    frame = answer_frame(answer(part), part.positions, identifiers)
    if folder is None:
        return [frame]
    frame.write_parquet(path := folder / f"{start}.parquet", compression="lz4")
    return [path]
