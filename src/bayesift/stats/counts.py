"""Weighted counts of rows in the places of a grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.threads import spans
from bayesift.stats.statistic import Alignment, Statistic, pick, sums_of_others
from bayesift.table.block import PIECE
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled


@dataclass(frozen=True, eq=False)
class Counts(Statistic, tag="Counts"):
    """`counts` is fold x class x place. `grid.split(counts)` gives the tables."""

    grid: Grid
    counts: Floats

    @staticmethod
    def of(data: Labelled, grid: Grid) -> "Counts":
        folds, classes = data.shape
        counts = np.zeros((folds * classes, grid.starts[-1]))
        if grid.tables:
            # Large tables are fetched into the cache anew for each piece, which must repay that.
            large = counts.size > 4 * PIECE
            runs = spans(len(data), len(data) * data.block.width // (8 * PIECE)) if large else None
            for block, cells, weights in data.pieces(runs):
                grid.layout.add_counts(grid.slots(block), cells, weights, counts)
        return Counts(grid, counts.reshape(folds, classes, grid.starts[-1]))

    def merge(self, other: Self) -> Self:
        return replace(self, counts=self.counts + other.counts)

    def complements(self, count: int, copies: int) -> Self:
        return replace(self, counts=sums_of_others(self.counts, copies))

    def realign(self, alignment: Alignment, like: Self) -> Self:
        """Tables match by their columns. One whose columns were empty so far starts from zero."""
        counts = np.zeros((len(self.counts), *like.counts.shape[1:]))
        tables = self.grid.split(pick(self.counts, alignment.classes, 1))
        known = {
            tuple(self.grid.axes[at].column(alignment.old) for at in members): table
            for members, table in zip(self.grid.tables, tables, strict=True)
        }
        for members, target in zip(like.grid.tables, like.grid.split(counts), strict=True):
            columns = tuple(like.grid.axes[at].column(alignment.new) for at in members)
            if (table := known.get(columns)) is not None:
                for axis, column in enumerate(columns, start=2):
                    if not alignment.new.is_numeric(column):
                        slots = [0] + [at + (at >= 0) for at in alignment.levels(column)]
                        table = pick(table, np.array(slots), axis)
                target[...] = table
        return replace(like, counts=counts)
