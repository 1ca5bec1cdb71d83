"""The bounded sample that the components learn from, its folds, and its validation rows."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints
from bayesift.fitting.credence import independent_units, unit_numbers
from bayesift.table.dates import dates_apart
from bayesift.table.folds import in_folds, units
from bayesift.table.grid import Axis
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample_order
from bayesift.terms.binning import edges_of_sorted

FOLDS = 5
LEAST_ROWS = 1000  # no bound on values cuts the rows to fewer
SORTED_ROWS = 20_000  # bounds the rows that place bin edges and standardise the numbers
MOST_INDICATORS = 24  # bounds the features of one category
BY_ROW = "data", "weights", "folds", "validation_weights", "dates"


class Budget(NamedTuple):
    """A bound on work: at most `most_rows` rows, and `most_values` rows x width(data).

    The bound on values leaves LEAST_ROWS, and `class_rows` for each class.
    """

    most_rows: int = sys.maxsize
    most_values: int = sys.maxsize
    width: Callable[[Labelled], int] = lambda data: len(data.classes)
    class_rows: int = 0

    def rows(self, data: Labelled) -> int:
        least = max(LEAST_ROWS, self.class_rows * len(data.classes))
        return min(self.most_rows, max(self.most_values // max(self.width(data), 1), least))


def _feature_count(data: Labelled) -> int:
    return len(data.schema.numeric) + sum(min(size, MOST_INDICATORS) for size in data.schema.sizes)


SAMPLE = Budget(2_000_000, 2**24, lambda data: data.block.width, class_rows=5)
VALIDATION = Budget(30_000, 2**17)
# Up to so many rows all validate. Their share then falls with the square of the rows, to a fold's.
ALL_VALIDATE = 16_000
# Bounds the rows that become dense features, of which the validation rows are some.
FEATURES = Budget(most_values=2**21, width=_feature_count, class_rows=20)


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """Rows in folds, in an order of which every prefix is a class-stratified sample.

    A component learns from as long a prefix as its budget allows. Its evidence is relative to the
    prior, so it does not matter that rare classes have more than their share of the rows.

    The first len(validation_weights) rows are the validation rows. Those weights restore the
    `prior` of the whole table, and are 0 where no other fold has the row's class. The prior
    is the table's class `shares`, kept above zero. `dates` come from `dates_apart`.
    """

    data: Labelled
    weights: Floats
    folds: Ints
    validation_weights: Floats
    prior: Floats
    shares: Floats
    dates: Floats

    @cached_property
    def sorted_numbers(self) -> Floats:
        """Numeric columns x rows: the values in rising order, and then the missing ones."""
        numbers = self.data.block.numbers[:: -(-len(self.data) // SORTED_ROWS)].T.copy()
        numbers.sort(axis=1)
        return numbers

    @cached_property
    def level_rows(self) -> list[Array]:
        """For each categorical column, the rows in each slot: missing, then each level."""
        columns = zip(self.data.block.codes.T, self.data.schema.sizes, strict=True)
        return [np.bincount(codes + 1, minlength=size + 1) for codes, size in columns]

    @cached_property
    def missing(self) -> Array:
        """The number of missing values at each table position."""
        schema = self.data.schema
        missing = np.zeros(len(schema.names))
        missing[list(schema.numeric)] = np.isnan(self.data.block.numbers).sum(axis=0)
        missing[list(schema.categorical)] = [rows[0] for rows in self.level_rows]
        return missing

    @cached_property
    def units(self) -> float:
        return independent_units(self.data)

    @cached_property
    def unit_numbers(self) -> Ints:
        return unit_numbers(self.data)

    @cached_property
    def training_shares(self) -> Floats:
        """Fits x classes: the smoothed class shares without each fold, and last of all the rows.

        A fold's shares lean against the classes that it holds out. A fit with a free constant
        learns them, so its evidence must be measured from these and not from the `prior`.
        """
        folds, classes = self.data.shape
        by_fold = np.bincount(self.data.cells, self.weights, folds * classes).reshape(folds, -1)
        totals = training_sums(by_fold) + 0.5
        shares: Floats = totals / totals.sum(axis=1, keepdims=True)
        return shares

    def axes(self, bins: int) -> tuple[Axis, ...]:
        """An axis for each column that varies, numbers first, with at most this many bins."""
        missing = self.missing[list(self.data.schema.numeric)].tolist()
        numbers = (
            Axis(at, len(edges) + 2, edges)
            for at, edges in enumerate(edges_of_sorted(self.sorted_numbers, bins, bins - 1))
            if len(edges) or 0 < missing[at] < len(self.data)
        )
        levels = enumerate(self.level_rows)
        return *numbers, *(Axis(at, len(rows)) for at, rows in levels if rows.max() < rows.sum())

    @property
    def validation_labels(self) -> Ints:
        return self.data.labels[: len(self.validation_weights)]

    def first(self, rows: int) -> "TrainingSample":
        """A prefix, under the same prior."""
        if rows >= len(self.data):
            return self
        by_row = {name: getattr(self, name)[:rows] for name in BY_ROW}
        return replace(self, **by_row)

    @cached_property
    def held_out(self) -> list[Array]:
        """For each fold, the positions of its validation rows."""
        folds = self.folds[: len(self.validation_weights)]
        return [np.flatnonzero(folds == fold) for fold in range(self.data.fold_count)]

    def of_same_units(self, rows: Array) -> Flags:
        """Which rows of the sample are these, or share a group with one."""
        units = np.arange(len(self.data)) if self.data.groups is None else self.data.groups
        chosen = np.zeros(units.max() + 1, bool)
        chosen[units[rows]] = True
        return chosen[units]

    def out_of_fold(self, score: Callable[[int, Array], Array]) -> Floats:
        """Classes x validation rows, from each fold's classes x rows of score(fold, held_out)."""
        evidence = np.empty((len(self.prior), len(self.validation_weights)))
        for fold, rows in enumerate(self.held_out):
            evidence[:, rows] = score(fold, rows)
        return evidence


def training_sums(by_fold: Array) -> Floats:
    """From sums by fold on the first axis: for each fold those of the others, and last of all."""
    others = 1 - np.eye(len(by_fold) + 1, len(by_fold))
    return (others @ by_fold.reshape(len(by_fold), -1)).reshape(-1, *by_fold.shape[1:])


def smoothed_shares(labels: Ints, weights: Array, classes: int) -> Floats:
    """Each class's share of the weight, kept above zero by half a row."""
    totals: Array = np.bincount(labels, weights, classes) + 0.5
    return totals / float(totals.sum())


def draw_sample(data: Labelled, random: np.random.Generator) -> TrainingSample:
    """The sample, in folds that keep groups whole. A single group is no grouping.

    Weights are scaled to sum to Kish's effective sample size, so that a few heavy rows never pass
    for many.
    """
    classes = len(data.classes)
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    prior = smoothed_shares(data.labels, weights, classes)
    order = sample_order(data.labels, SAMPLE.rows(data), int(random.integers(2**32)))
    weights = weights[order]
    weights *= weights.sum() / (weights @ weights)
    rows, dates = dates_apart(replace(data[order], weights=weights))
    rows = in_folds(rows if units(rows) > 1 else replace(rows, groups=None), FOLDS, random)
    assert rows.folds is not None
    present = np.bincount(rows.cells, minlength=rows.fold_count * classes).reshape(rows.shape) > 0
    enough = max(ALL_VALIDATE**2 // len(rows), len(rows) // FOLDS)
    labels = rows.labels[: min(VALIDATION.rows(data), FEATURES.rows(data), enough)]
    validation = weights[: len(labels)]
    if len(labels) < len(data):
        validation = validation * (prior / smoothed_shares(labels, validation, classes))[labels]
    testable = present.sum(axis=0) > 1
    validation = validation * testable[labels]
    return TrainingSample(rows, weights, rows.folds, validation, prior, data.class_shares, dates)
