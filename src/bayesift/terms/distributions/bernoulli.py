"""Present or absent: a number above 0, or a boolean that is true."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.terms.categorical import Categorical
from bayesift.terms.distributions.counted import LEAST_ALPHA, CountTerm
from bayesift.terms.distributions.family import Columns
from bayesift.terms.term import Estimate


class Bernoulli(CountTerm):
    """p(x > 0 | class) = (count + alpha) / (observed + 2 * alpha)."""

    law = "bernoulli"

    def line(self, sums: Floats, weight: Floats, alpha: float) -> tuple[Floats, Floats]:
        present, absent = sums + alpha, weight - sums
        absent.clip(0, out=absent)
        absent += alpha
        present /= absent
        absent /= weight + 2 * alpha
        return np.log(present, out=present), np.log(absent, out=absent)


@dataclass(frozen=True)
class Booleans(Categorical):
    """As `Categorical`, but each of the `flags` has both its levels, whichever the rows show."""

    flags: Columns = ()

    def estimate(self, statistic: Counts, summary: Summary) -> Sequence[Estimate]:
        grid, flags = statistic.grid, set(self.flags)
        levels = np.repeat([column in flags for column in self.columns], np.diff(grid.starts))
        levels[grid.starts[:-1]] = False
        padded = Counts(grid, statistic.counts + LEAST_ALPHA * levels)
        return super().estimate(padded, summary)
