"""The counts of single columns, and the two curves that smooth them.

A curve gives *lifts*, p(class | slot) / p(class), as tables x classes x places. With `drop` = 1,
each entry is what a row in that very cell would see if it were left out of the counts:
leave-one-out, without refitting. The first table is then for the other classes of that row, and
a second for its own. With `drop` = 0 there is one table.
"""

from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Flags, Floats, Ints, even_runs, ints, ratio, starts_of
from bayesift.compute.curves import write_local_lifts, write_nearness, write_normal_lifts
from bayesift.table.grid import Grid

NEARNESS_VALUES = 2**16  # bounds the matrices that are held at once, so that they stay in the cache


def held_out(counts: Floats) -> Iterator[tuple[Floats, Floats, float]]:
    """For counts by fold: (training counts, test counts, drop). One fold means leave-one-out."""
    if len(counts) == 1:
        yield counts[0], counts[0], 1.0
    else:
        for fold, test in enumerate(counts):
            yield np.delete(counts, fold, axis=0).sum(axis=0), test, 0.0


def class_rows(sizes: Floats) -> Floats:
    """The size of a typical row's class, which limits the detail that a table can show."""
    rows: Floats = np.vecdot(sizes, sizes) / np.maximum(sizes.sum(axis=-1), 1)
    return np.maximum(rows, 1)


def normal_columns(grid: Grid) -> Flags:
    """Whether each axis has a normal curve: it is a number with four bins or more."""
    has_curve: Flags = (grid.cuts[0] >= 0) & (grid.sizes > 4)
    return has_curve


class MarginalCounts:
    """Classes x places of `counts`, with a table for each axis of a grid and 0 in missing slots.

    Axis j has the places from firsts[j] on. `sizes` and `priors` are axes x classes: the rows that
    have the column, and their shares. `rows` has the total in each place.
    """

    def __init__(self, grid: Grid, counts: Floats, drop: float = 0.0) -> None:
        self.grid, self.drop, self.firsts = grid, drop, starts_of(grid.sizes)
        self.counts = counts.copy()
        self.counts[:, self.firsts[:-1]] = 0
        self.sizes = np.add.reduceat(self.counts, self.firsts[:-1], axis=1).T.copy()
        self.rows, totals = self.counts.sum(axis=0), self.sizes.sum(axis=1)
        self.priors = ratio(self.sizes, totals[:, None])
        self.numeric: Flags = grid.cuts[0] >= 0
        self._unit_widths = np.maximum(totals, 1) * class_rows(self.sizes) ** -0.2 * self.numeric

    def nearness(
        self, width: float, wanted: Flags, weighted: bool = False, run: slice | None = None
    ) -> tuple[Ints, Floats]:
        """The offsets and matrices of `write_nearness`, for the `wanted` axes of a `run`.

        The kernel is on mid-ranks, so a full bin keeps to itself. `width` is a share of the rows,
        which narrows as class_rows**-0.2. A category's matrix is the identity.
        """
        run = run or slice(0, len(wanted))
        sizes = self.grid.sizes[run] * wanted[run]
        offsets, firsts = starts_of(sizes * sizes), self.firsts[run.start : run.stop + 1]
        widths, matrices = width * self._unit_widths[run], np.empty(offsets[-1])
        write_nearness(
            self.rows, firsts, widths, offsets, weighted, np.empty(sizes.max()), matrices
        )
        return offsets, matrices

    def local_lifts(self, slot_rows: float, width: float) -> Floats:
        """From the rows in each slot and, for a number, those near it. See `write_local_lifts`."""
        lifts, work = np.empty(self._shape), np.empty(len(self.rows))
        sizes, pseudo_counts = self.grid.sizes * self.numeric, (self.drop, max(slot_rows, 1e-9))
        for run in even_runs(sizes * sizes, NEARNESS_VALUES):
            columns = self.firsts[run.start : run.stop + 1], self.sizes[run]
            nearness = self.nearness(width, self.numeric, run=run)
            write_local_lifts(self.counts, *columns, *nearness, *pseudo_counts, work, lifts)
        return lifts

    def normal_lifts(self) -> Floats:
        """From normal curves of one variance, and 1 where an axis has none."""
        lifts, columns = np.ones(self._shape), ints(normal_columns(self.grid).nonzero()[0])
        _, edges, starts = self.grid.cuts
        work = np.empty((4, max(self.counts.shape)))
        write_normal_lifts(
            self.counts, self.firsts, columns, self.sizes, edges, starts, work, lifts
        )
        return lifts

    @property
    def _shape(self) -> tuple[int, ...]:
        return 2 if self.drop else 1, *self.counts.shape
