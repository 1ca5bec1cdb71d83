"""Fitted effects, and the step that they take from a pass over all the rows of a table.

A pass gives each cell the gradient of the log likelihood over all the rows, and a curvature. All
cells then step at once. The curvature bounds the Hessian from above by Cauchy's inequality, with
each row's residual shared among its cells by their posterior deviations (De Pierro, 1995). So the
steps cannot overshoot together, and are longest where the sample knew least.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bayesift.arrays import Floats, Ints, ratio
from bayesift.auto.effects.backfitting import Backfit
from bayesift.compute.backfitting import LONGEST_STEP
from bayesift.forms.level_effects import Combinations, LevelEffects, slope_factors
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled

UNIT = 1 / 512  # a stored effect is a whole multiple of it
RELAXATION = 1.8  # of the steps of two classes; under 2, they still cannot lose


@dataclass(frozen=True, eq=False)
class Posterior:
    """For each table: free classes x cells of `values`, the prior's `precisions` by free class,
    and the cells' posterior `deviations`. `log_prior` is that of the classes."""

    axes: tuple[Axis, ...]
    tables: tuple[Combinations, ...]
    values: tuple[Floats, ...]
    precisions: tuple[Floats, ...]
    deviations: tuple[Floats, ...]
    log_prior: Floats

    @staticmethod
    def of(fit: Backfit, axes: tuple[Axis, ...]) -> "Posterior":
        shares = fit.shares[fit.free.start :]
        hessians, deviations = fit.weights * (shares * (1 - shares)).mean(axis=0), []
        for (cells, rows, factors, first), variances in zip(fit.tables, fit.variances, strict=True):
            known = np.bincount(
                rows, hessians * factors**2 if len(factors) else hessians, len(cells)
            )
            deviations.append(
                (known + 1 / variances.mean()) ** -0.5 * (np.arange(len(cells)) >= first)
            )
        return Posterior(
            axes,
            tuple(table.cells for table in fit.tables),
            tuple(values.astype(np.float64) for values in fit.values),
            tuple(1 / variances for variances in fit.variances),
            tuple(deviations),
            np.log(fit.prior),
        )

    def form(self, weights: Floats) -> LevelEffects:
        """With a weight on each table, less the cells and axes that then make no difference."""
        tables, rounded = [], []
        for cells, values, weight in zip(self.tables, self.values, weights, strict=True):
            contrasts = values if len(values) == 1 else values[1:] - values[0]
            whole = (
                np.rint(weight * contrasts.T / UNIT).clip(-(2**15) + 1, 2**15 - 1).astype(np.int16)
            )
            if (kept := (whole[1:] != whole[0]).any(axis=1)).any() or whole.any():
                tables.append(replace(cells, keys=cells.keys[kept]))
                rounded.append(whole[np.append(True, kept)])
        used = sorted({axis for cells in tables for axis in cells.axes})
        renumbered = tuple(
            replace(
                cells,
                members=tuple(map(used.index, cells.members)),
                slope=None if cells.slope is None else used.index(cells.slope),
            )
            for cells in tables
        )
        axes = tuple(self.axes[at] for at in used)
        return LevelEffects(axes, renumbered, tuple(rounded), UNIT)

    def sums(self, data: Labelled) -> Floats:
        """Free classes x (gradient, curvature) x the cells of all tables, for these rows."""
        slots, free = Grid(self.axes, ()).slots(data.block), len(self.values[0])
        places = [cells.locate(slots).astype(np.intp) for cells in self.tables]
        factors = [self._factors(cells, slots) for cells in self.tables]
        scores, reach = self.log_prior[:, None] + np.zeros(len(data)), np.zeros(len(data))
        for at, (rows, factor) in enumerate(zip(places, factors, strict=True)):
            scores[-free:] += self.values[at].take(rows, axis=1) * factor
            reach += self.deviations[at].take(rows) * np.abs(factor)
        shares, parts = softmax(scores, axis=0)[-free:], []
        weights = data.row_weights
        gradients = weights * ((data.labels == np.arange(len(scores))[-free:, None]) - shares)
        bounds = weights * reach * shares * (1 - shares)
        for cells, rows, factor in zip(self.tables, places, factors, strict=True):
            lines = zip(gradients * factor, bounds * np.abs(factor), strict=True)
            parts.append([[np.bincount(rows, each, len(cells)) for each in pair] for pair in lines])
        return np.concatenate(parts, axis=2)

    def _factors(self, cells: Combinations, slots: Ints) -> Floats | float:
        return 1.0 if cells.slope is None else slope_factors(cells, self.axes, slots).astype(float)

    def stepped(self, sums: Floats) -> "Posterior":
        """After one step from the `sums` of all the rows."""
        parts = np.split(sums, np.cumsum([*map(len, self.tables)])[:-1], axis=2)
        length, moved = RELAXATION if len(sums) == 1 else RELAXATION / 2, []
        for part, values, precisions, deviations in zip(
            parts, self.values, self.precisions, self.deviations, strict=True
        ):
            gradient = part[:, 0] - precisions[:, None] * values
            curvature = ratio(part[:, 1], deviations) + length * precisions[:, None]
            step = (length * gradient / curvature).clip(-LONGEST_STEP, LONGEST_STEP)
            moved.append(values + step * (deviations > 0))
        return replace(self, values=tuple(moved))
