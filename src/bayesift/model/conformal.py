"""Conformal quantiles: the limits that a new row's score exceeds at given rates."""

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints, kish_size
from bayesift.forms.form import shaped
from bayesift.record import Record

EXACT, SPACED = 32, 48  # the highest scores are all kept, and the others at ranks in equal ratios
ROUNDING = 1e-9  # bounds the relative error of a rate, so that 99 rows reach 1%
TAIL = 10  # the highest scores, to which an exponential tail is fitted


@dataclass(frozen=True, eq=False)
class ConformalQuantiles(Record, tag="Ranks"):
    """A new row exceeds scores[i] with probability rates[i]. Scores fall, and rates rise.

    The i-th highest of n scores has the rate i / (n + 1), as in conformal prediction (Vovk,
    Gammerman and Shafer, 2005). Weighted or grouped rows count by their effective sample size.
    """

    scores: Floats
    rates: Floats

    @staticmethod
    def of(scores: Floats, weights: Floats, groups: Ints | None) -> "ConformalQuantiles":
        if not len(scores):
            return ConformalQuantiles(np.empty(0), np.empty(0))
        order = np.argsort(-scores, kind="stable")
        shares = weights[order] / weights.sum()
        above = shares.cumsum() - shares
        count = effective_size(above, shares, None if groups is None else groups[order])
        if len(scores) > EXACT + SPACED:
            spaced = EXACT * ((len(scores) - 1) / EXACT) ** np.linspace(0, 1, SPACED)
            kept = np.union1d(np.arange(EXACT), spaced.round().astype(int))
            order, above = order[kept], above[kept]
        return ConformalQuantiles(scores[order], (above * count + 1) / (count + 1))

    def reaches(self, rate: float) -> bool:
        """Whether there were rows enough to see so rare a score."""
        return bool(len(self.rates) and rate >= self.rates[0] * (1 - ROUNDING))

    def limit(self, rate: float) -> float:
        """The score that is exceeded at this rate. Past the highest, the tail is exponential."""
        if self.reaches(rate):
            return float(np.interp(rate, self.rates, self.scores))
        top = self.scores[: TAIL + 1]
        if len(top) < 2:
            return math.inf
        return float(top[0] + (top[:-1] - top[-1]).mean() * math.log(self.rates[0] / rate))

    def is_valid(self) -> bool:
        return shaped((len(self.scores),), self.scores, self.rates) and bool((self.rates > 0).all())


def effective_size(values: Floats, shares: Floats, groups: Ints | None) -> float:
    """The effective sample size for the mean of the values, whose `shares` sum to 1.

    It falls from Kish's size of the rows to that of the groups, as a group's values grow alike.
    """
    rows = kish_size(shares)
    if groups is None:
        return rows
    least, centred = kish_size(np.bincount(groups, shares)), values - shares @ values
    between = np.square(np.bincount(groups, shares * centred)).sum()
    if least < 2 or between == 0:
        return least
    measured = float(shares @ centred**2 / between) * (least - 1) / least
    return min(max(measured, least), rows)
