"""Smoothed tables of several columns, and what they say of rows that were held out."""

import math
from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats, ints
from bayesift.compute.smoothing import add_log_likelihoods
from bayesift.compute.tables import add_held_out_values
from bayesift.table.grid import Axis, Grid, GridLayout
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.marginal_counts import MarginalCounts, held_out
from bayesift.terms.semi_naive.smoothing import Smoother, TableSmoother, batches


class HeldOutTables:
    """Any tables over some axes, without a row, or without its fold if the rows are in folds.

    The rows are binned once, and each axis's own counts, the `margins`, are smoothed once. Only the
    first so many axes may be `parents`; by default, all. Counts are fold x class x place.
    """

    def __init__(
        self, data: Labelled, axes: Sequence[Axis], smoother: Smoother, parents: int | None = None
    ) -> None:
        self.data, self.axes, self.grid = data, axes, Grid.of_axes(axes)
        self.slots, self._cells = self.grid.slots(data.block), data.cells
        self.margins = self.counts(self.grid.layout)
        flags = np.arange(len(axes)) < (parents or len(axes))
        self._smoothers = [
            TableSmoother(smoother, MarginalCounts(self.grid, training, drop), flags)
            for training, _, drop in held_out(self.margins)
        ]

    def layout_of(self, grid: Grid) -> GridLayout:
        """Of a grid whose axes are among these, with members that index these."""
        positions = {axis: at for at, axis in reversed([*enumerate(self.axes)])}
        members = ints([positions[axis] for axis in grid.axes])[grid.layout.members]
        return grid.layout._replace(members=members)

    def counts(self, layout: GridLayout) -> Floats:
        counts = np.zeros((math.prod(self.data.shape), layout.starts[-1]))
        layout.add_counts(self.slots, self._cells, self.data.kernel_weights, counts)
        return counts.reshape(*self.data.shape, -1)

    def log_likelihoods(self, layout: GridLayout, counts: Floats) -> Floats:
        """For each table, the held-out log likelihood of its child."""
        sums = np.zeros(len(layout.members))
        for smoother, (training, test, _) in zip(self._smoothers, held_out(counts), strict=True):
            add_log_likelihoods(smoother.shares(layout, training), test, layout.starts, sums)
        return sums

    def log_shares(self, layout: GridLayout, rows: Labelled, length: int) -> Floats:
        """Runs x classes x some of the `rows`: their sums over each run of so many tables."""
        counts, classes = self.counts(layout), len(self.data.classes)
        runs = np.arange(len(layout.members), dtype=np.int32) // length
        slots = self.slots if rows is self.data else self.grid.slots(rows.block)
        sums = np.empty((runs[-1] + 1, classes, len(rows)))
        for fold, (training, _, drop) in enumerate(held_out(counts)):
            picks = slice(None) if drop else np.flatnonzero(rows.folds == fold)
            some, labels = ints(slots[:, picks]), rows.labels[picks]
            work = np.empty((1, len(labels)), np.int32)
            out = np.zeros((*sums.shape[:2], len(labels)))
            for run, places, part in batches(layout, classes):
                shares = self._smoothers[fold].both_shares(part, training[:, places])
                logs = np.log(shares, out=shares)
                add_held_out_values(some, *part, runs[run], labels, logs, work, out)
            sums[:, :, picks] = out
        return sums
