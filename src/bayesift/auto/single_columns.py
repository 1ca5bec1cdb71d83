"""Weighted naive Bayes: a smoothed table of class shares for each column alone."""

import math

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.auto.component import MOST_LINES, Component, Stacker, Weights, largest, with_rest
from bayesift.compute.oblivious_trees import MASK_BITS
from bayesift.compute.scoring import add_lookups
from bayesift.compute.threads import spans
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.table.block import PIECE
from bayesift.table.grid import Grid

MOST_COLUMNS = 200  # bounds the columns that give evidence
MOST_VALUES = 2**22  # bounds places x classes, for one column and again for all the numbers
PRIOR_ROWS, MISSING_PRIOR_ROWS = 2.0, 10.0  # pseudo-counts at the class prior, in each slot
BLUR_PASSES = 4  # steps of diffusion, which together come near a Gaussian kernel


class SingleColumns(Component):
    """The numbers, and the categories whose levels the trees can tell apart."""

    name, prior_weight, many_levels = "columns", 0.06, False

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.tables = tables = stacker.shared(ColumnTables)
        self.axes = (np.diff(tables.grid.starts) > MASK_BITS) == self.many_levels

        def score(fold: int, rows: Array) -> Floats:
            out = np.zeros((len(rows), len(self.sample.prior)))
            add_lookups(tables.places[rows].compress(self.axes, axis=1), tables.values[fold], out)
            return out.T

        return self.sample.out_of_fold(score) if self.axes.any() else None

    def form(self, weight: float) -> None:
        """None, since `Stack` counts these tables again over all the training rows."""

    def describe(self) -> dict[str, float]:
        columns = np.compress(self.axes, self.tables.columns)
        names = [f"{self.sample.data.schema.names[at]} alone" for at in columns]
        named = largest(names, self.tables.chi_squared.sum(axis=0)[columns], MOST_LINES)
        return with_rest(named, f"other {self.name}, each alone")


class ManyLevelColumns(SingleColumns):
    """The other categories. They have a weight apart, as no other component sees all the levels."""

    name, prior_weight, many_levels = "columns of many levels", 0.5, True


class ColumnTables:
    """Each fold's tables, over about sqrt(rows) bins of a number or the levels of a category.

    `columns` has the table position of each axis of `grid`, and `places` is validation rows x
    axes. `values` (folds x places x classes) and `chi_squared` (folds x table positions) are
    those of `estimate_tables`, from the other folds.
    """

    def __init__(self, stacker: Stacker) -> None:
        data, most = stacker.sample.data, MOST_VALUES // len(stacker.sample.prior)
        bins = min(max(math.isqrt(len(data)), 12), 32, most // (len(data.schema.numeric) + 1))
        axes = [axis for axis in stacker.sample.axes(max(bins, 3)) if axis.size <= most]
        self.grid, self.columns = Grid.of_axes(axes), [axis.column(data.schema) for axis in axes]
        self.places = self.grid.locate(data.block[: len(stacker.sample.validation_weights)])
        counts, self.values = Counts.of(data, self.grid).counts, []
        self.chi_squared = np.zeros((len(counts), len(data.schema.names)))
        for folds in spans(len(counts), counts.size // PIECE) if axes else ():
            training = np.tensordot(1 - np.eye(len(counts))[folds], counts, 1)
            values, self.chi_squared[folds, self.columns] = estimate_tables(self.grid, training)
            self.values += [*np.ascontiguousarray(values.swapaxes(1, 2))]

    def weights(self, stack: Weights) -> Floats:
        """The weight of each axis in a stack."""
        parts = (w * each.axes for each, w in stack.items() if isinstance(each, SingleColumns))
        return sum(parts, np.zeros(len(self.columns)))


def estimate_tables(grid: Grid, counts: Floats) -> tuple[Floats, Floats]:
    """From fits x classes x places of counts: log p(class | place) - log prior, and fits x axes
    of scores.

    The score is Pearson's chi-squared against the class, less its degrees of freedom, and at least
    0. Only the MOST_COLUMNS of highest score have evidence, and a place with one row has none.
    """
    firsts, sizes = grid.starts[:-1], np.diff(grid.starts)
    totals = counts[..., : sizes[0]].sum(axis=2, keepdims=True)
    prior = (totals + 0.5) / (totals + 0.5).sum(axis=1, keepdims=True)
    rows = counts.sum(axis=1)
    squares = ratio((np.square(counts - prior * rows[:, None]) / prior).sum(axis=1), rows)
    freedom = (np.add.reduceat(rows > 0, firsts, axis=1) - 1) * ((totals > 0).sum(axis=1) - 1)
    chi_squared = np.add.reduceat(squares, firsts, axis=1) - freedom

    counts = _blurred(grid, counts)
    rows, pseudo = counts.sum(axis=1, keepdims=True), np.full(counts.shape[2], PRIOR_ROWS)
    pseudo[firsts] = MISSING_PRIOR_ROWS
    kept = np.argsort(-chi_squared, kind="stable").argsort()[:, None] < MOST_COLUMNS
    values = np.log((counts / prior + pseudo) / (rows + pseudo))
    return values * (kept.repeat(sizes, axis=2) & (rows > 1.001)), chi_squared.clip(0)


def _blurred(grid: Grid, counts: Floats) -> Floats:
    """Counts spread over a number's neighbouring bins, by a twentieth of its range of ranks."""
    sizes = np.diff(grid.starts)
    numeric = np.array([axis.edges is not None for axis in grid.axes])
    flow = (numeric * (sizes > 6) * (sizes / 20) ** 2 / (2 * BLUR_PASSES)).repeat(sizes)
    # No count enters or leaves the missing slot.
    flow[grid.starts[:-1]] = flow[grid.starts[1:] - 1] = 0
    counts = counts.copy()
    for _ in range(BLUR_PASSES):
        moved = flow[:-1] * (counts[..., :-1] - counts[..., 1:])
        counts[..., :-1] -= moved
        counts[..., 1:] += moved
    return counts


def weighted_lookup(grid: Grid, values: Floats, weights: Floats) -> Lookup:
    """Classes x places of values times each axis's weight, without the axes that are then 0."""
    sizes = np.diff(grid.starts)
    values = values * weights.repeat(sizes)
    used = np.logical_or.reduceat(values.any(axis=0), grid.starts[:-1])
    axes = [grid.axes[at] for at in np.flatnonzero(used)]
    return Lookup(Grid.of_axes(axes), values[:, used.repeat(sizes)].T.copy())
