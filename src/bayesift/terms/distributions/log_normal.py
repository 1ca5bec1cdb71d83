"""A log-normal distribution for each class and column."""

from dataclasses import dataclass

import numpy as np

from bayesift.stats.moments import Moments
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.terms.distributions.family import Columns, Parts, Smoothing
from bayesift.terms.distributions.positive import ABOVE_ZERO, hurdle, logarithms, positive_densities
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import Shrinkage, normal_arrays, refuse_flat
from bayesift.terms.term import Estimate, Term


def build(data: Labelled, columns: Columns, smoothing: Smoothing) -> Parts:
    return [LogNormal(columns, smoothing.shrinkage), hurdle(columns, ABOVE_ZERO, smoothing.alpha)]


@dataclass(frozen=True)
class LogNormal(Term):
    """The logarithms of the values above 0 are normal, and estimated as by `Normal`."""

    columns: Columns
    shrinkage: Shrinkage

    def summarize(self, data: Labelled) -> Moments:
        return Moments.of(data, self.columns, logarithms)

    def footprint(self, data: Labelled) -> int:
        return 3 * len(self.columns)

    def estimate(self, statistic: Moments, summary: Summary) -> list[Estimate]:
        logs = Marginals(statistic.weight, statistic.mean, statistic.scatter)
        if self.shrinkage == 0:
            refuse_flat(logs, summary, [summary.schema.names[column] for column in self.columns])
        centre, scale, means, curvature, height = normal_arrays(logs, self.shrinkage)
        # The square of the normal is multiplied out, and the density gains the factor 1 / x.
        scale, varies = scale[:, None], logs.varies[:, None]
        height = height - curvature * means * means - centre[:, None] * varies
        power, bend = 2 * curvature * means * scale - varies, curvature * scale * scale
        return positive_densities(
            summary, self.columns, ABOVE_ZERO, np.exp(centre), height, power, bend, 0.0
        )
