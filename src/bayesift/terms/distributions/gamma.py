"""A gamma distribution for each class and column."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.stats.both import Both
from bayesift.stats.moments import Moments
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.terms.distributions.family import Columns, Parts, Smoothing
from bayesift.terms.distributions.positive import (
    ABOVE_ZERO,
    at_least,
    hurdle,
    logarithms,
    positive_densities,
)
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import PRIOR_ROWS, Shrinkage, refuse_flat
from bayesift.terms.term import Estimate, Term

# Under this spread, the gamma is all but normal and series are more exact than differences.
NARROW = 1e-7
NARROWEST = 1e-24


def build(data: Labelled, columns: Columns, smoothing: Smoothing) -> Parts:
    return [Gamma(columns, smoothing.shrinkage), hurdle(columns, ABOVE_ZERO, smoothing.alpha)]


@dataclass(frozen=True)
class Gamma(Term):
    """Maximum likelihood over the values above 0. The rate is shape / mean, and the shape k has
    log k - digamma(k) = log(mean) - mean(log x). That spread is shrunk as a variance would be.
    """

    columns: Columns
    shrinkage: Shrinkage

    def summarize(self, data: Labelled) -> Both:
        sizes = Moments.of(data, self.columns, lambda numbers: at_least(numbers, ABOVE_ZERO))
        return Both(sizes, Moments.of(data, self.columns, logarithms))

    def footprint(self, data: Labelled) -> int:
        return 6 * len(self.columns)

    def estimate(self, statistic: Both, summary: Summary) -> list[Estimate]:
        sizes, weight = statistic.first, statistic.first.weight
        logs = Marginals(weight, statistic.second.mean, statistic.second.scatter)
        if self.shrinkage == 0:
            refuse_flat(logs, summary, [summary.schema.names[column] for column in self.columns])
        unit = np.where(logs.count > 0, ratio((weight * sizes.mean).sum(axis=1), logs.count), 1.0)
        mean = np.where(weight > 0, sizes.mean, unit[:, None])
        spread = np.log(mean) - statistic.second.mean
        spread = np.where(spread > NARROW, spread, ratio(logs.scatter, 2 * weight)) * (weight > 0)
        shape = _shape(self._shrunk(spread, logs).clip(NARROWEST))
        apart = (unit[:, None] - mean) / mean
        near = np.abs(apart) < 0.5
        log_ratio = np.where(near, np.log1p(apart * near), np.log(unit[:, None]) - np.log(mean))
        height = _peak(shape) + shape * (log_ratio - apart) - np.log(unit)[:, None]
        arrays = height, shape - 1, 0.0, shape * unit[:, None] / mean
        used = logs.varies[:, None]
        return positive_densities(
            summary, self.columns, ABOVE_ZERO, unit, *(a * used for a in arrays)
        )

    def _shrunk(self, spread: Floats, logs: Marginals) -> Floats:
        total = spread * logs.weight
        pooled = ratio(total.sum(axis=1), logs.freedom.sum(axis=1))
        pooled = np.where(pooled > 0, pooled, logs.pooled / 2)[:, None]
        if self.shrinkage == "auto":
            spread = (total + PRIOR_ROWS * pooled) / (logs.freedom + PRIOR_ROWS)
        else:
            spread = (1 - self.shrinkage) * spread + self.shrinkage * pooled
        return np.where(logs.weight > 0, spread, np.maximum(logs.total[:, None] / 2, pooled))


def _shape(spread: Floats) -> Floats:
    """Newton's method on 1 / k, from the approximation of Minka (2002)."""
    from scipy.special import digamma, zeta

    start = (3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
    shape = np.minimum(start, 1e4)
    for _ in range(4):
        miss = np.log(shape) - digamma(shape) - np.maximum(spread, 5e-5)
        shape = 1 / (1 / shape + miss / (shape - shape * shape * zeta(2, shape)))
    return np.where(spread > 5e-5, shape, start)


def _peak(shape: Floats) -> Floats:
    """k log k - k - log Gamma(k), by Stirling's series where the difference would lose digits."""
    from scipy.special import gammaln

    series = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    return np.where(shape > 1e3, series, shape * np.log(shape) - shape - gammaln(shape))
