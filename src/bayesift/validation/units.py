"""How many independent rows a held-out accuracy rests on."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bayesift.arrays import Flags, Floats, Ints
from bayesift.table.labelled import Labelled


class UnitMoments(NamedTuple):
    """Sums over units, each with a weight w of which h was decided rightly: of 1 where w > 0, and
    of w, h, w * w, w * h and h * h."""

    units: float
    weight: float
    hits: float
    weight_squares: float
    products: float
    hit_squares: float

    @staticmethod
    def of(weights: Floats, hits: Floats) -> "UnitMoments":
        sums = np.count_nonzero(weights), weights.sum(), hits.sum()
        return UnitMoments(*map(float, (*sums, weights @ weights, weights @ hits, hits @ hits)))

    def merge(self, other: "UnitMoments") -> "UnitMoments":
        return UnitMoments(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def are_counts(self) -> bool:
        """Whether each unit has a weight of 1."""
        return self.weight == self.weight_squares == self.units

    @property
    def kish_size(self) -> float:
        return self.weight**2 / self.weight_squares


def one_class_groups(labels: Ints, groups: Ints) -> Flags:
    """For each group number, whether its rows share a label."""
    label_of = np.zeros(groups.max() + 1, np.int32)
    label_of[groups] = labels
    pure: Flags = np.bincount(groups, labels != label_of[groups]) == 0
    return pure


def share_in_one_class_groups(data: Labelled) -> float:
    """Of the rows. Without groups, each row is its own."""
    if (groups := data.groups) is None:
        return 1.0
    return float(one_class_groups(data.labels, groups)[groups].mean())


def effective_size(rows: UnitMoments, units: UnitMoments, one_class: float) -> float:
    """The number of independent rows whose accuracy would vary as this one does between units.

    That is the weight over the design effect, from the cluster-robust variance. Few units may
    happen to lack the one that fails whole, so half of such a unit is added, for the `one_class`
    share of the rows that are in groups of one class. The variance is itself estimated, which
    Korn and Graubard's ratio of t quantiles allows for.
    """
    if units.are_counts and units.units == rows.units:
        return units.units
    rate, size = units.hits / units.weight, units.weight_squares / units.weight
    spread = units.hit_squares - 2 * rate * units.products + rate**2 * units.weight_squares
    binomial = units.weight * rate * (1 - rate)
    if units.units < 2 or binomial < 1e-9 * size:
        return units.kish_size
    added = one_class * size * max(rate, 1 - rate) ** 2 / 2
    estimate = units.weight * (binomial + added) / max(spread + added * size, 1e-9 * size**2)
    by_rows, by_units = (max(each.kish_size - 1, 1) for each in (rows, units))
    shrunk = estimate * by_units / (by_units + 1) * (by_rows + 1) / by_rows
    shrunk *= float(stdtrit(by_rows, 0.975) / stdtrit(by_units, 0.975)) ** 2
    return min(max(shrunk, min(estimate, units.kish_size)), rows.kish_size)


def overlap_effect(table: Floats) -> float:
    """The factor by which cross-validation raises the variance of the accuracy, from 1 to 2.

    Each row trains the model that tests another, and the reverse, so their hits are correlated.
    Where decisions follow noise, that can double the variance. The excess is taken to fall as
    1 - kappa, and with the Gini impurity of the decisions, for a constant answer has none. `table`
    has decisions in rows.
    """
    decided, truth = (table.sum(axis=axis) / table.sum() for axis in (1, 0))
    impurity, chance_error = 1 - truth @ truth, 1 - truth @ decided
    if min(impurity, chance_error) < 1e-12:
        return 1.0
    error = 1 - table.trace() / table.sum()
    return 1 + float(min(error / chance_error, 1) * min((1 - decided @ decided) / impurity, 1))
