"""What the semi-naive recipes share: settings, bins, samples and held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.errors import InputError
from bayesift.fitting.rare_levels import LevelRule
from bayesift.fitting.recipe import Plan, Recipe
from bayesift.fitting.stacking import contrast_weights, prior_contrasts
from bayesift.fitting.summarizing import summarize
from bayesift.stats.counts import Counts
from bayesift.table.checks.copies import has_copies
from bayesift.table.checks.units import copies_in, numbered
from bayesift.table.folds import generator, in_folds, units
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import LEAST_CLASS_ROWS, post_stratified, sample
from bayesift.terms.binning import quick_edges
from bayesift.terms.semi_naive.columns import Columns, HeldOutColumns

FOLDS = 5
WIDE, ROWS_A_COLUMN = 100, 2  # a table with more columns, or fewer rows for each, is wide
MOST_COLUMN_VALUES = 2**21  # bins x classes x folds, over all the numeric columns
LEAST_VALIDATION_ROWS = 200
WEAK_CELLS = 2**13  # bounds the validation rows x classes that weight the weak columns
MANY_WEIGHTS, SMALL_COUNT = 100, 10
HEAVY_ROWS = 1.5  # the mean weight from which leaving out a weight of 1 leaves much of a row in


@dataclass(eq=False, repr=False, kw_only=True)
class SemiNaiveRecipe(Recipe):
    alpha: float = 1.0

    @property
    def needs_rows(self) -> bool:
        return True

    @property
    def level_rule(self) -> LevelRule:
        return super().level_rule._replace(textbook=False)

    def with_copies_grouped(self, data: Labelled) -> Labelled:
        """Whole weights stand for repeated rows, and so make units wherever those rows would."""
        if data.groups is not None or data.weights is None or not _are_counts(data.weights):
            return data
        rows = data[np.flatnonzero(data.weights)]
        if not (len(rows) and has_copies(rows, counts=rows.weights)):
            return data
        return replace(rows, groups=numbered(copies_in(rows).keys(rows, None)))

    def _for_holding_out(self, data: Labelled) -> Labelled:
        """The rows in folds if they have groups. Otherwise each row is held out on its own.

        Large weights that count no rows, such as a survey's, make each row a unit.
        """
        counted = data.weights is not None and _are_counts(data.weights)
        if data.groups is None and not counted and total_weight(data) > HEAVY_ROWS * len(data):
            data = replace(data, groups=np.arange(len(data), dtype=np.int32))
        if data.groups is None or units(data) < 2:
            return data.in_folds(None)
        return in_folds(data, FOLDS, self.random_state, by_weight=True)

    def _sample(self, data: Labelled, size: int, least: int = LEAST_CLASS_ROWS) -> Labelled:
        if len(data) <= size:
            return data
        return sample(data, size, int(generator(self.random_state).integers(2**32)), least)

    def _validation_rows(self, data: Labelled, cells: int) -> tuple[Labelled, Floats]:
        """A sample of so many rows x classes, with weights that restore the prior, and its
        `prior_contrasts`."""
        rows = self._sample(data, max(cells // len(data.classes), LEAST_VALIDATION_ROWS))
        rows = post_stratified(rows, shares := data.class_shares)
        return rows, prior_contrasts(np.maximum(shares, 1e-100), rows.labels)

    def fine_axes(self, data: Labelled) -> list[Axis]:
        """Axes for tables of one column: about sqrt(rows) bins, from 32 to 128."""
        room = MOST_COLUMN_VALUES // (len(data.schema.numeric) * data.shape[0] * data.shape[1] + 1)
        bins = min(max(int(total_weight(data) ** 0.5), 32), 128, max(room, 8))
        return axes_of(data, quick_edges(data, data.schema.numeric, bins, self.n_jobs))

    def held_out(self, data: Labelled, axes: Sequence[Axis], alpha: float) -> HeldOutColumns:
        """From one pass over the rows."""
        term = Columns(Grid.of_axes(axes), np.empty(0), alpha)
        (counts,) = summarize(Plan((term,)), data, self.n_jobs).parts
        assert isinstance(counts, Counts)
        return HeldOutColumns(counts, alpha)

    def curves(self, data: Labelled, columns: HeldOutColumns, informative: Array) -> Floats:
        """Columns x curves: 1 for the best curve of an informative column. The others are weak,
        and share the weight that held-out rows give them, since their noise adds up."""
        curves, weak = columns.best, np.ones((len(columns.gains), 1), bool)
        weak[informative] = False
        if not weak.any():
            return curves
        # The best of two curves of noise looks useful, so a weak number keeps the normal curve.
        curves[weak[:, 0] & np.isfinite(columns.gains[:, 1])] = 0, 1
        rows, start = self._validation_rows(data, WEAK_CELLS)
        contrasts = columns.contrasts(rows, np.where(curves, ~weak, -1))
        prior_weights = np.array([prior_weight(len(curves)), 1.0])[: len(contrasts)]
        weight = contrast_weights(contrasts, start, rows.kernel_weights, prior_weights)[0]
        return curves * np.where(weak, min(weight, 1), 1)


def _are_counts(weights: Floats) -> bool:
    """Whole numbers may be, unless there are many and none is small."""
    if (weights % 1).any():
        return False
    return len(weights) < MANY_WEIGHTS or bool(((weights > 0) & (weights < SMALL_COUNT)).any())


def prior_weight(columns: int) -> float:
    """A column's prior weight. The more columns, the more of their evidence is repeated."""
    return min(1, 3 / math.sqrt(columns))


def total_weight(data: Labelled) -> float:
    return float(len(data) if data.weights is None else data.weights.sum())


def class_weights(data: Labelled) -> Floats:
    return np.bincount(data.labels, data.weights, len(data.classes)).astype(float)


def axes_of(data: Labelled, edges: Sequence[Floats]) -> list[Axis]:
    """In table order, an axis for each category and for each number that has an edge."""
    schema = data.schema
    cuts = dict(zip(schema.numeric, edges, strict=True))
    return [
        Axis.of(schema, column, cuts.get(column))
        for column in range(len(schema.names))
        if (len(cuts[column]) if column in cuts else schema.size(column))
    ]


def most_informative(gains: Floats, rows: float | None) -> Array:
    """Positions in columns x curves of held-out gains, from the best column down.

    In a wide table the best of the useless columns look useful, even on held-out rows. There a
    column is listed only if it gains more than chance allows the best of them: log(columns).
    Without a count of `rows`, all are listed.
    """
    best = gains.max(axis=1)
    order = np.argsort(-best, kind="stable")
    wide = rows is not None and len(best) > min(WIDE, rows / ROWS_A_COLUMN)
    return order[best[order] > np.log(len(best))] if wide else order


def check_count(name: str, value: Any, least: int, most: int, word: str = "") -> Any:
    """A setting that is a whole number in a range, or the word."""
    if word and isinstance(value, str) and value == word:
        return value
    if isinstance(value, Integral) and least <= int(value) <= most:
        return int(value)
    choice = f"{word!r} or " if word else ""
    raise InputError(
        f"{name} is {value!r}. It must be {choice}a whole number from {least} to {most:,}."
    )
