"""95% intervals for an AUC and for predictive values, from the independent units behind them."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from bayesift.arrays import Array, Flags, Floats, Ints, kish_size
from bayesift.validation.curves import Ranked

Interval = tuple[float, float]
UNDEFINED: Interval = math.nan, math.nan
# Degrees of freedom that Hanley and McNeil's variance counts for, beside those of the measured one.
MODEL_FREEDOM = 2.0
# Up to so many units of a class may all miss a thin tail. The formula then gives way to the largest
# variance that any scores can have, A (1 - A) / units, and with more units less so.
FEW_OF_A_CLASS = 10
BISECTIONS = 40  # halvings of the search for a limit, which leave it within 1e-12
SIGNIFICANCE = 0.05  # the p-value under which a difference is called clear


class AreaVariance(NamedTuple):
    """DeLong's `variance` of an AUC, with its own degrees of `freedom` (Satterthwaite's).

    `sides` is classes x 2: the independent positive and negative rows. `units` counts the groups,
    or else the rows.
    """

    variance: float
    freedom: float
    sides: Floats
    units: float

    @staticmethod
    def of(
        rankings: Iterable[tuple[Ranked, Flags]],
        weights: Floats | None,
        groups: Ints | None,
        samples: Ints | None,
    ) -> "AreaVariance":
        """Of the mean area of some classes, each with its ranking and its own rows.

        Each row's influence is summed over its group, as by Obuchowski (1997). The variance is no
        less than that of independent rows. Rows of one of the `samples` count as one in `sides`.
        """
        influence, sides = np.zeros(1), []
        for ranked, positive in rankings:
            factors = []
            for side, total in (~positive, ranked.false[-1]), (positive, ranked.true[-1]):
                count = effective_units(side if weights is None else side * weights, groups)
                factors.append(math.sqrt(count / max(count - 1, 0.5)) / total)
                sides.append(effective_units(side if weights is None else side * weights, samples))
            deviations = ranked.placements(positive) - ranked.area
            influence = influence + deviations * np.where(positive, factors[1], factors[0])
        influence *= (1.0 if weights is None else weights) * 2 / len(sides)
        squares = influence**2
        if groups is not None:
            by_group: Array = np.bincount(groups, influence) ** 2
            squares = by_group if by_group.sum() > squares.sum() else squares
        variance = float(squares.sum())
        freedom = variance**2 / float(squares @ squares) if variance > 1e-100 else 0.0
        units = effective_units(np.ones(len(influence)) if weights is None else weights, groups)
        return AreaVariance(variance, freedom, np.reshape(sides, (-1, 2)), units)

    def interval(self, area: float, cross_validated: bool) -> Interval:
        """A score interval, as Wilson's is for a share: all areas A from which the one that was
        seen is within t standard errors, where the variance at A follows Hanley and McNeil's
        formula, scaled to the measured variance. The smaller class is taken as the wider spread.

        With many units it is DeLong's interval. With few it stays within 0 and 1, and keeps a width
        when every pair is in order. A measured variance under the formula's is raised toward it.
        """
        terms = np.c_[np.ones(len(self.sides)), np.sort(self.sides) - 1]
        terms *= min(2 / len(self.sides), 1) / self.sides.prod(axis=1, keepdims=True)
        inverse, fewer, more = map(float, terms.mean(axis=0))

        def formula(at: float) -> float:
            less, greater = sorted([(1 - at) / (2 - at), at / (1 + at)])
            return at * (1 - at) * (inverse + fewer * less + more * greater)

        scale = self.variance / max(formula(area), 1e-300)
        most = area * (1 - area) * (inverse + more) / max(formula(area), 1e-300) or 1
        prior = MODEL_FREEDOM * (1 + (most - 1) * min(FEW_OF_A_CLASS * (inverse + more), 1))
        scale = max(scale, (self.freedom * scale + prior) / (self.freedom + MODEL_FREEDOM))
        scale *= float(stdtrit(max(self.units - 1, 1), 0.975)) ** 2
        scale *= overlap_at(area) if cross_validated else 1

        def limit(seen: float, end: float) -> float:
            return _last(lambda at: (at - seen) ** 2 <= scale * formula(at), seen, end)

        # A cross-validated area under chance comes of holding rows out, and bounds it no lower.
        return limit(area, 0.0), limit(max(area, 0.5) if cross_validated else area, 1.0)


def overlap_at(area: float) -> float:
    """The factor by which the folds' shared training rows raise a variance: as `overlap_effect`,
    from 1 for a perfect ranking to 2 for one that follows noise."""
    return 1 + min(2 * (1 - area), 1) if not math.isnan(area) else 1.0


def _last(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The point furthest from `inside` toward `outside` at which a condition holds."""
    for _ in range(BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def effective_units(weights: Floats | Flags, groups: Ints | None) -> float:
    """Kish's effective number of the rows with these weights, or of their groups."""
    if groups is None and weights.dtype == np.bool_:
        return float(np.count_nonzero(weights))
    return kish_size(weights if groups is None else np.bincount(groups, weights))


def predictive_interval(
    prior: float, true: tuple[float, Interval], false: tuple[float, Interval]
) -> Interval:
    """Of a predictive value at a given `prior` of the class. `true` and `false` are the rates at
    which its own rows and the others get that answer, each with its interval.

    The two are combined into limits of the log likelihood ratio by the method of variance
    estimates recovery (Zou and Donner, 2008).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        (up, *ups), (down, *downs) = (np.log([rate, *ends]) for rate, ends in (true, false))
        low = up - down - np.hypot(up - ups[0], downs[1] - down)
        high = up - down + np.hypot(ups[1] - up, down - downs[0])
        # A rate of 0 has no logarithm, and then the two intervals' own ends give the limit.
        low, high = np.where(np.isnan([low, high]), np.subtract(ups, downs[::-1]), [low, high])
        low, high = expit(logit(prior) + np.array([low, high])).tolist()
    return UNDEFINED if math.isnan(low + high) else (low, high)
