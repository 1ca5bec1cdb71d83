"""How well one class's probability ranks the rows."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints


class Ranked(NamedTuple):
    """Rows in falling `order` of a score. Each run of equal scores has its last place in `ends`.

    `true` and `false` are the weight of true and of false positives down to each run, after a 0.
    """

    order: Array
    ends: Array
    true: Floats
    false: Floats

    @staticmethod
    def of(scores: Floats, positive: Flags, weights: Floats | None) -> "Ranked":
        order = np.argsort(-scores)
        shares = 1.0 if weights is None else weights[order]
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        hit = positive[order]
        true, false = (np.r_[0.0, np.cumsum(shares * side)[ends]] for side in (hit, ~hit))
        return Ranked(order, ends, true, false)

    @property
    def area(self) -> float:
        """Under the ROC curve. NaN unless there are rows of both sides."""
        if not (self.true[-1] and self.false[-1]):
            return math.nan
        return float(np.trapezoid(self.true, self.false) / (self.true[-1] * self.false[-1]))

    def placements(self, positive: Flags) -> Floats:
        """For each row, the share of the other side that it is rightly ordered with, where a tie
        counts half. On either side their mean is the area (DeLong's structural components)."""
        counts = self.true, self.false
        true, false = ((side[1:] + side[:-1]) / (2 * side[-1]) for side in counts)
        run = np.arange(len(self.ends)).repeat(np.diff(self.ends, prepend=-1))
        placements = np.empty(len(self.order))
        placements[self.order] = np.where(positive[self.order], 1 - false[run], true[run])
        return placements


def area_within_folds(
    scores: Floats, positive: Flags, weights: Floats | None, folds: Ints
) -> float:
    """The share of rightly ordered pairs, among those whose rows have one fold. NaN if none has."""
    ordered = pairs = 0.0
    for rows in np.split(folds.argsort(kind="stable"), np.bincount(folds).cumsum()[:-1]):
        if len(rows) > 1:
            shares = None if weights is None else weights[rows]
            *_, true, false = Ranked.of(scores[rows], positive[rows], shares)
            ordered += float(np.trapezoid(true, false))
            pairs += true[-1] * false[-1]
    return float(ordered / pairs) if pairs else math.nan
