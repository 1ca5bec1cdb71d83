"""A scorecard's tables: smooth curves from weighted naive Bayes, cut into a few bins each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from bayesift.arrays import Flags, Floats, Ints, ints
from bayesift.fitting.additive import AdditiveFit, Prior, contrasts, fit_additive
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.binning import SAMPLE
from bayesift.terms.coarse_bins import best_runs, level_order, round_edges

# Prior standard deviations, in contrasts, which for two classes are log-odds / sqrt(2): of a curve
# from end to end, of its mean, of a level or a missing value, and of a bin about its fine bins.
CURVE_SPREAD, MEAN_SPREAD, LEVEL_SPREAD, BIN_SPREAD = 0.7, 2.0, 0.35, 0.1
INTERCEPT_PRECISION = 1e-3
# A bin must save so many nats a row, up to MOST_PRICE, and at the least that share of them.
ROW_PRICE, MOST_PRICE, LEAST_ROW_PRICE = 1.5e-4, 3.0, 2e-5
LEAST_CURVATURE = 1e-6


class CardTables(NamedTuple):
    """`values` is places x classes, in nats, and a place is `fitted` if it had rows."""

    grid: Grid
    values: Floats
    intercepts: Floats
    fitted: Flags


class _Coarse(NamedTuple):
    """A column's new `axis`. For each of its slots: the bin, and whether it had rows. For each bin:
    the mean of its fine values. Bin 0 is that of missing values."""

    axis: Axis
    bins: Ints
    fitted: Flags
    means: Floats


@dataclass(frozen=True)
class CardFitter:
    """Every class has some of the `rows`, whose weights count independent units. `directions` has
    the sign in which the second class's odds must follow each of some of a block's numbers."""

    rows: Labelled
    most_bins: int
    directions: Mapping[int, int]

    @property
    def price(self) -> float:
        total = float(self.rows.kernel_weights.sum())
        return max(min(ROW_PRICE * total, MOST_PRICE), LEAST_ROW_PRICE * total)

    def fit(self, fine: Grid, means: Floats, spreads: Floats) -> CardTables:
        """From places x classes of prior `means` over `fine` bins, and each column's spread."""
        basis = contrasts(len(self.rows.classes))
        curves = self._fit(fine.locate(self.rows.block), _smooth(fine, means @ basis.T, spreads))
        columns = []
        for axis, start in zip(fine.axes, fine.starts, strict=False):
            places = slice(start, start + axis.size)
            columns.append(self._coarsen(axis, curves.values[places], curves.curvature[places]))
        # What is left of a column without bins is a constant.
        idle = [column.means[0] for column in columns if not column.bins.any()]
        used = [column for column in columns if column.bins.any()]
        values, intercept = self._refit(used, curves.values[-1] + sum(idle))
        fitted = np.concatenate([np.empty(0, bool), *(column.fitted for column in used)])
        grid = Grid.of_axes([column.axis for column in used])
        return CardTables(grid, values @ basis, intercept @ basis, fitted)

    def _fit(self, places: Ints, prior: Prior, intercept: Floats | None = None) -> AdditiveFit:
        """With one more place, for the intercept."""
        rows, count = self.rows, len(prior.mean)
        if intercept is None:
            intercept = contrasts(len(rows.classes)) @ np.log(rows.class_shares)
        places = np.column_stack([places, np.full(len(rows), count, np.int32)])
        ridge, links = np.append(prior.ridge, INTERCEPT_PRECISION), np.append(prior.links, 0.0)
        prior = Prior(np.vstack([prior.mean, intercept]), ridge, links)
        return fit_additive(places, rows.labels, rows.kernel_weights, prior, prior.mean)

    def _coarsen(self, axis: Axis, values: Floats, curvature: Floats) -> _Coarse:
        fitted, weights = curvature > 0, np.maximum(curvature, LEAST_CURVATURE)
        values, bins = self._monotone(axis, values, weights), np.zeros(axis.size, np.int32)
        slots = np.flatnonzero(fitted[1:]) + 1
        if axis.edges is None and len(slots):
            slots = slots[level_order(values[slots], weights[slots])]
        bins[slots] = 1 + best_runs(values[slots], weights[slots], self.most_bins, self.price)
        mean = weights @ values / weights.sum()
        told_by_missing = weights[0] * np.square(values[0] - mean).sum() / 2 > self.price
        if bins.max() <= (not told_by_missing):
            return _Coarse(axis, bins * 0, fitted, mean[None])
        members = (np.arange(bins.max() + 1)[:, None] == bins) * weights
        means = members @ values / members.sum(axis=1, keepdims=True)
        if axis.edges is None:
            return _Coarse(axis, bins, fitted, means)
        # Slot s starts at edge s - 2.
        edges = self._round(axis, axis.edges[slots[1:][bins[slots[1:]] > bins[slots[:-1]]] - 2])
        fitted = np.array([fitted[0], *[True] * (len(edges) + 1)])
        return _Coarse(axis.cut_at(edges), ints(range(len(means))), fitted, means)

    def _round(self, axis: Axis, edges: Floats) -> Floats:
        some = slice(None, None, 1 + len(self.rows) // SAMPLE)
        numbers = self.rows.block.numbers[some, axis.source]
        if not len(edges) or np.isnan(numbers).all():
            return edges
        return round_edges(edges, numbers, self.rows.kernel_weights[some])

    def _monotone(self, axis: Axis, values: Floats, weights: Floats) -> Floats:
        """The nearest values that follow the column's direction. Missing values are free."""
        if axis.edges is None or not (direction := self.directions.get(axis.source)):
            return values
        fit = isotonic_regression(values[1:, 0], weights=weights[1:], increasing=direction > 0)
        return np.append(values[0], fit.x)[:, None]

    def _refit(self, columns: list[_Coarse], intercept: Floats) -> tuple[Floats, Floats]:
        """Places x contrasts of the columns' values, fitted together, and the intercept."""
        if not columns:
            basis = contrasts(len(self.rows.classes))
            return np.empty((0, len(basis))), basis @ np.log(self.rows.class_shares)
        firsts = np.cumsum([0, *(len(column.means) for column in columns)])
        bin_of = ints(np.concatenate([c.bins + at for c, at in zip(columns, firsts, strict=False)]))
        places = bin_of[Grid.of_axes([column.axis for column in columns]).locate(self.rows.block)]
        means = np.vstack([column.means for column in columns])
        prior = Prior(means, np.full(len(means), BIN_SPREAD**-2), np.zeros(len(means) - 1))
        values, curvature = self._fit(places, prior, intercept)
        for column, first, last in zip(columns, firsts, firsts[1:], strict=False):
            weights = np.maximum(curvature[first:last], LEAST_CURVATURE)
            values[first:last] = self._monotone(column.axis, values[first:last], weights)
        return values[bin_of], values[-1]


def _smooth(grid: Grid, means: Floats, spreads: Floats) -> Prior:
    """A random walk along a number's bins, and independent levels, with their standard deviations
    times the column's spread. That says nothing of missing values, which keep their own."""
    ridge, links = np.full(len(means), LEVEL_SPREAD**-2), np.zeros(len(means) - 1)
    for axis, start, factor in zip(grid.axes, grid.starts, spreads**-2, strict=False):
        stop = start + axis.size
        if axis.edges is not None:
            ridge[start + 1 : stop] = MEAN_SPREAD**-2 / (axis.size - 1)
            links[start + 1 : stop - 1] = factor * len(axis.edges) / CURVE_SPREAD**2
        ridge[start + 1 : stop] *= factor
    return Prior(means, ridge, links)
