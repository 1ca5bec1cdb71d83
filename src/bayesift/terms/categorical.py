"""A table of level probabilities for each class and categorical column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.term import Estimate, FoldEstimates, Term


@dataclass(frozen=True)
class Categorical(Term):
    """p(level | class) = (count + alpha) / (observed + alpha * levels).

    A missing value or an unseen level gives no evidence. Columns in `silent` are counted but
    not used: another term speaks for them until a later batch brings too many levels.
    """

    columns: tuple[int, ...]
    alpha: float = 1.0
    silent: tuple[int, ...] = ()

    def summarize(self, data: Labelled) -> Counts:
        return Counts.of(data, Grid.of_levels(data.schema, self.columns))

    def footprint(self, data: Labelled) -> int:
        return sum(data.schema.size(column) + 1 for column in self.columns)

    def estimate(self, statistic: Counts, summary: Summary) -> Sequence[Estimate]:
        grid, counts = statistic.grid, statistic.counts
        if len(self.silent) == len(self.columns):
            return [Estimate(())] * len(summary)
        if self.silent:
            used = [column not in self.silent for column in self.columns]
            counts = counts[:, :, np.repeat(used, np.diff(grid.starts))]
            grid = Grid.of_levels(summary.schema, np.compress(used, self.columns).tolist())
        values = log_shares(grid, counts, self.alpha)
        return FoldEstimates(
            len(values),
            lambda fold: Lookup(grid, values[fold]),
            lambda block, folds: values[folds[:, None], grid.locate(block)].sum(axis=1),
        )


def log_shares(grid: Grid, counts: Floats, alpha: float) -> Floats:
    """Fold x place x class: the log of each place's smoothed share of its table; 0 if unseen."""
    firsts, sizes = grid.starts[:-1], np.diff(grid.starts)
    seen = counts.sum(axis=1, keepdims=True) > 0
    seen[:, :, firsts] = False
    smoothed = (counts + max(alpha, 1e-280)) * seen  # alpha = 0 is a veto, but a finite one
    totals = np.add.reduceat(smoothed, firsts, axis=2).repeat(sizes, axis=2)
    shares: Floats = np.log((smoothed + ~seen) / np.where(seen, totals, 1.0))
    return shares.swapaxes(1, 2).copy()
