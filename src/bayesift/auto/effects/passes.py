"""Taking the effects from the sample to all the rows of a table, by a few passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.effects.posterior import Posterior
from bayesift.compute.threads import spans
from bayesift.fitting.recipe import Plan
from bayesift.stats.statistic import Alignment, Statistic
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.terms.term import Term

MOST_PASSES = 4
PIECE_VALUES = 2**21  # bounds rows x (tables + classes) at a time


@dataclass(frozen=True, eq=False)
class CellSums(Statistic):
    """`Posterior.sums`, under an axis for the one fold."""

    sums: Floats

    def merge(self, other: Self) -> Self:
        return replace(self, sums=self.sums + other.sums)

    def realign(self, alignment: Alignment, like: Self) -> Self:
        """Its cells are fixed by the plan."""
        return self


@dataclass(frozen=True, eq=False)
class Gradients(Term):
    """Asks for what one step of the posterior needs."""

    posterior: Posterior

    def summarize(self, data: Labelled) -> CellSums:
        width = len(self.posterior.tables) + 4 * len(data.classes)
        pieces = spans(len(data), -(-len(data) * width // PIECE_VALUES))
        return CellSums(np.array([sum(self.posterior.sums(data[rows]) for rows in pieces)]))

    def estimate(self, statistic: CellSums, summary: Summary) -> NoReturn:
        raise TypeError("Only the last plan is estimated.")

    def footprint(self, data: Labelled) -> int:
        return 2 * sum(map(len, self.posterior.tables))


def over_all_rows(
    posterior: Posterior,
    sampled: int,
    mean_weight: float,
    summary: Summary,
    finish: Callable[[Posterior], Plan],
) -> Plan:
    """The plan that steps a posterior from `sampled` rows to all that the summary counts.

    There is a pass for each doubling of the rows, up to MOST_PASSES. Weights are scaled to their
    `mean_weight` in the sample.
    """
    rows, weights = float(summary.rows.sum()), summary.weight[0]
    scale = mean_weight * rows / weights.sum()

    def plan(posterior: Posterior, passes: int) -> Plan:
        def then(summary: Summary) -> Plan:
            (part,) = summary.parts
            assert isinstance(part, CellSums)
            return plan(posterior.stepped(scale * part.sums[0]), passes - 1)

        return Plan((Gradients(posterior),), then=then) if passes > 0 else finish(posterior)

    passes = min(math.ceil(math.log2(rows / sampled)), MOST_PASSES)
    return plan(replace(posterior, log_prior=np.log(scale * weights + 0.5)), passes)
