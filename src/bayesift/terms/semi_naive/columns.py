"""Weighted tables of single columns, and what they say of rows that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Floats, ints, ratio
from bayesift.compute.curves import add_column_gains, add_contrasts
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.marginal_counts import MarginalCounts, held_out, normal_columns
from bayesift.terms.term import Estimate, Term

CURVES = "local", "normal"
LOCAL_PRICE = 2.0  # in nats, for its many more parameters
SLOT_ROWS = 2.0  # the pseudo-count in each slot of the local curve, for each unit of alpha
WIDTH = 0.08  # of its kernel, as `MarginalCounts.nearness` takes it


@dataclass(frozen=True)
class GridCounts(Term):
    """A term whose statistic is the counts over a grid."""

    grid: Grid

    def summarize(self, data: Labelled) -> Counts:
        return Counts.of(data, self.grid)

    def footprint(self, data: Labelled) -> int:
        return int(self.grid.starts[-1])


@dataclass(frozen=True)
class Columns(GridCounts):
    """The sum over columns and curves of weight * log p(slot | class).

    `weights` is columns x CURVES. A category has the local curve alone.
    """

    weights: Floats
    alpha: float

    @staticmethod
    def of(axes: Sequence[Axis], weights: Floats, alpha: float) -> "Columns":
        """Columns without weight are left out."""
        used = np.flatnonzero(weights.any(axis=1)).tolist()
        return Columns(Grid.of_axes([axes[at] for at in used]), weights[used], alpha)

    def estimate(self, statistic: Counts, summary: Summary) -> list[Estimate]:
        if not self.grid.axes:
            return [Estimate(())] * len(summary)
        return [Estimate((Lookup(self.grid, self.values(counts)),)) for counts in statistic.counts]

    def values(self, counts: Floats) -> Floats:
        """Places x classes of evidence, from classes x places of counts."""
        marginals, values = MarginalCounts(self.grid, counts), np.zeros(counts.shape)
        rows, sizes = marginals.rows, self.grid.sizes
        for curve, weights in enumerate(self.weights.T):
            if weights.any():
                (lifts,) = _lifts(marginals, curve, self.alpha)
                values += np.multiply(np.log(lifts, out=lifts), weights.repeat(sizes), out=lifts)
        shares = ratio(rows, marginals.sizes.sum(axis=1).repeat(sizes))
        values += np.log(np.where(rows > 0, shares, 1.0)) * self.weights.sum(axis=1).repeat(sizes)
        return values.T.copy()


class HeldOutColumns:
    """Each column's curves without a row, or without its fold if the rows are in folds.

    `gains` is columns x CURVES: the held-out log likelihood of the classes that the curve alone
    adds to the prior's, or -inf where the column lacks that curve.
    """

    def __init__(self, counts: Counts, alpha: float) -> None:
        grid, axes = counts.grid, counts.grid.axes
        self.grid = grid
        gains, work = np.zeros((len(CURVES), len(axes))), np.empty(grid.starts[-1])
        self._lifts = []  # by fold and then by curve
        for training, test, drop in held_out(counts.counts) if axes else ():
            marginals = MarginalCounts(grid, training, drop)
            for curve in range(len(CURVES)):
                self._lifts.append(lifts := _lifts(marginals, curve, alpha))
                add_column_gains(lifts, test, grid.starts, marginals.priors, work, gains[curve])
        gains[1, ~normal_columns(grid)] = -np.inf
        self.gains = gains.T.round(9)  # ties must not hang on the order of the sums

    @property
    def best(self) -> Floats:
        """Columns x CURVES: 1 for the normal curve, unless the local one gains clearly more."""
        best: Floats = np.eye(len(CURVES))[(self.gains - [LOCAL_PRICE, 0]).argmax(axis=1)]
        return best

    def contrasts(self, rows: Labelled, terms: Array) -> Floats:
        """Terms x rivals x rows, as `fitting.stacking.contrasts_of` gives them.

        `terms` is columns x CURVES: the term whose evidence each curve adds to, or -1 for none.
        """
        logs, (columns, curves) = np.concatenate(self._lifts), (terms >= 0).nonzero()
        (tables, classes, places), size = self._lifts[0].shape, self._lifts[0].size
        starts = curves * size + self.grid.starts[columns]
        parts = ints(np.column_stack([terms[columns, curves], columns, starts]))
        firsts = ints(
            np.zeros(len(rows)) if rows.folds is None else rows.folds * len(CURVES) * size
        )
        logs, to_label = np.log(logs, out=logs).reshape(-1), (tables - 1) * classes * places
        slots = self.grid.slots(rows.block)
        out = np.zeros((terms.max() + 1, classes - 1, len(rows)))
        add_contrasts(slots, parts, firsts, rows.labels, logs, places, to_label, out)
        return out

    def summed_contrasts(self, rows: Labelled, weights: Floats) -> Floats:
        """Rivals x rows: the sum under columns x CURVES of `weights`, of few distinct values."""
        distinct = np.array(sorted({*weights.ravel().tolist()} - {0.0}))
        contrasts = self.contrasts(rows, np.where(weights, distinct.searchsorted(weights), -1))
        summed: Floats = np.einsum("t,tkr->kr", distinct, contrasts)
        return summed


def _lifts(marginals: MarginalCounts, curve: int, alpha: float) -> Floats:
    return marginals.normal_lifts() if curve else marginals.local_lifts(SLOT_ROWS * alpha, WIDTH)
