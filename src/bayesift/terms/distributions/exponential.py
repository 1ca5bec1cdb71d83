"""An exponential distribution for each class and column."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import ratio
from bayesift.stats.moments import Moments
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.terms.distributions.family import Columns, Parts, Smoothing
from bayesift.terms.distributions.positive import at_least, hurdle, positive_densities
from bayesift.terms.term import Estimate, Term


def build(data: Labelled, columns: Columns, smoothing: Smoothing) -> Parts:
    return [Exponential(columns), hurdle(columns, 0.0, smoothing.alpha)]


@dataclass(frozen=True)
class Exponential(Term):
    """rate = 1 / mean, over the values of 0 or more.

    A class with no value above 0 is given one row at the mean of all rows.
    """

    columns: Columns

    def summarize(self, data: Labelled) -> Moments:
        return Moments.of(data, self.columns, lambda numbers: at_least(numbers, 0.0))

    def footprint(self, data: Labelled) -> int:
        return 3 * len(self.columns)

    def estimate(self, statistic: Moments, summary: Summary) -> list[Estimate]:
        weight, mean = statistic.weight, statistic.mean
        unit = ratio((weight * mean).sum(axis=1), weight.sum(axis=1))
        used, unit = (unit > 0)[:, None], np.where(unit > 0, unit, 1.0)
        rate = np.where(mean > 0, ratio(unit[:, None], mean), weight + 1)
        height = np.log(rate) - np.log(unit)[:, None] - rate
        return positive_densities(
            summary, self.columns, 0.0, unit, height * used, 0.0, 0.0, rate * used
        )
