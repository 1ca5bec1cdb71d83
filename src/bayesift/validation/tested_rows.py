"""The held-out rows of one repeat, and the scores and intervals that need each row."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints
from bayesift.validation.confusion import exact_interval
from bayesift.validation.curves import Ranked, area_within_folds
from bayesift.validation.intervals import UNDEFINED, AreaVariance, Interval, effective_units
from bayesift.validation.units import UnitMoments, effective_size, one_class_groups


@dataclass(frozen=True, eq=False)
class TestedRows:
    """`ranking` is rows x classes, and `class_weights` bring the classes to stated priors.

    Only rows of one of the `folds` are compared in an AUC, where those are given. In a sample, a
    row stands for `expansion[label]` rows of the table.
    """

    __test__ = False

    ranking: Floats
    labels: Ints
    decisions: Ints
    weights: Floats | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    class_weights: Floats | None = None
    expansion: Floats | None = None
    cross_validated: bool = False
    _rankings: dict[int, Ranked] = field(default_factory=dict, init=False)

    def __getitem__(self, rows: Array) -> "TestedRows":
        """Some rows by position. If they are all of one group, as one site's are, the question is
        about that group, and its rows are the units."""
        extras: list[Array | None] = [self.weights, self.groups, self.folds]
        weights, groups, folds = (None if each is None else each[rows] for each in extras)
        if groups is not None:
            names, numbers = np.unique(groups, return_inverse=True)
            groups = ints(numbers) if len(names) > 1 else None
        answers = {name: getattr(self, name)[rows] for name in ("ranking", "labels", "decisions")}
        return replace(self, weights=weights, groups=groups, folds=folds, **answers)

    @cached_property
    def weights_at_priors(self) -> Floats | None:
        if self.class_weights is None:
            return self.weights
        return self.class_weights[self.labels] * (1.0 if self.weights is None else self.weights)

    def ranked(self, k: int) -> Ranked:
        """By the probability of class k. Of two classes, the ranking is kept for the next use."""
        ranked = self._rankings.get(k)
        ranked = ranked or Ranked.of(self.ranking[:, k], self.labels == k, self.weights_at_priors)
        if self.ranking.shape[1] == 2:
            self._rankings[k] = ranked
        return ranked

    @cached_property
    def _ranked_classes(self) -> list[int]:
        present = np.flatnonzero(np.bincount(self.labels, self.weights_at_priors)).tolist()
        return [] if len(present) < 2 else [1] if self.ranking.shape[1] == 2 else present

    @cached_property
    def auc(self) -> float:
        """The mean of each class against all others."""

        def area(k: int) -> float:
            positive, weights = self.labels == k, self.weights_at_priors
            if self.folds is not None and np.ptp(np.bincount(self.folds, positive)):
                within = area_within_folds(self.ranking[:, k], positive, weights, self.folds)
                if not math.isnan(within):
                    return within
            return self.ranked(k).area

        return float(np.mean([*map(area, self._ranked_classes)] or math.nan))

    @cached_property
    def _in_one_class_group(self) -> Flags:
        assert self.groups is not None
        return one_class_groups(self.labels, self.groups)[self.groups]

    @cached_property
    def auc_variance(self) -> AreaVariance:
        samples = None
        if (groups := self.groups) is not None:  # a group of one class has one label to learn from
            alone = groups.max() + 1 + np.arange(len(groups))
            samples = ints(np.where(self._in_one_class_group, groups, alone))
        rankings = ((self.ranked(k), self.labels == k) for k in self._ranked_classes)
        return AreaVariance.of(rankings, self.weights_at_priors, groups, samples)

    @cached_property
    def auc_interval(self) -> Interval:
        if math.isnan(self.auc):
            return UNDEFINED
        return self.auc_variance.interval(self.auc, self.cross_validated)

    def size(self, among: Flags, hits: Flags, at_priors: bool = False) -> float:
        """The number of independent rows whose rate would vary as that of `hits` does `among` these
        rows. A sample of groups stands only for itself, which errs toward a wider interval."""
        given = self.weights_at_priors if at_priors else self.weights
        weights = among if given is None else among * given
        if not weights.any():
            return 0.0
        if self.groups is None and self.expansion is None:
            return effective_units(weights, None)
        by_row: list[Array] = [1.0 * weights, 1.0 * weights * hits]
        if self.groups is None:
            assert self.expansion is not None
            return float(
                by_row[0].sum() ** 2 / (by_row[0] ** 2 / self.expansion[self.labels]).sum()
            )
        by_group: list[Array] = [np.bincount(self.groups, each) for each in by_row]
        units = UnitMoments.of(*by_group)
        one_class = float(self._in_one_class_group[among].mean())
        return effective_size(UnitMoments.of(*by_row), units, one_class)

    def interval(
        self, rate: float, among: Flags, hits: Flags, overlap: float = 1, at_priors: bool = False
    ) -> Interval:
        """Clopper and Pearson's, for a `rate` that has the effective sample size of these rows, and
        `overlap` times their variance."""
        size = self.size(among, hits, at_priors) / overlap
        return exact_interval(rate * size, size) if size and not math.isnan(rate) else UNDEFINED
