"""Taking the effects from the sample to all the rows of a table, by a few passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import Weights
from bayesift.auto.effects.component import FewLevelEffects
from bayesift.auto.effects.posterior import Posterior
from bayesift.auto.stack import Stack
from bayesift.compute.threads import spans
from bayesift.fitting.recipe import Plan
from bayesift.model.disclosure import COMBINED
from bayesift.stats.counts import Counts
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


def with_effects(plan: Plan, stack: Stack, weights: Weights) -> Plan:
    """The plan of a stack, with the effects that have weight in it.

    The first pass counts the stack's tables, and so the rows. For each doubling of the rows past
    the sample, up to MOST_PASSES, the effects then take a step.
    """
    chosen = {each: weight for each, weight in weights.items() if isinstance(each, FewLevelEffects)}
    if not chosen:
        return plan
    model = next(iter(chosen)).model
    by_table = np.sum([weight * each.tables for each, weight in chosen.items()], axis=0)
    posterior, sampled = model.posterior, model.rows  # the passes let all else go
    if rare := {name for each in chosen for name in each.in_rare_combinations()}:
        plan = replace(plan, details={**plan.details, COMBINED: tuple(sorted(rare))})

    def counted(summary: Summary) -> Plan:
        def finish(posterior: Posterior) -> Plan:
            form = posterior.form(by_table)
            whole = replace(stack, forms=(*stack.forms, form)) if form.tables else stack
            (counts,) = summary.parts
            assert isinstance(counts, Counts)
            (estimate,) = whole.estimate(counts, summary)
            return replace(plan, terms=(), forms=(*plan.forms, *estimate.forms))

        rows, totals = float(summary.rows.sum()), summary.weight[0]
        scale = stack.mean_weight * rows / totals.sum()
        passes = min(math.ceil(math.log2(rows / sampled)), MOST_PASSES)
        start = replace(posterior, log_prior=np.log(scale * totals + 0.5))
        return _steps(start, passes, scale, finish)

    return Plan((stack,), then=counted)


def _steps(
    posterior: Posterior, passes: int, scale: float, finish: Callable[[Posterior], Plan]
) -> Plan:
    """`scale` takes the rows' weights to those that they had in the sample."""

    def then(summary: Summary) -> Plan:
        (part,) = summary.parts
        assert isinstance(part, CellSums)
        return _steps(posterior.stepped(scale * part.sums[0]), passes - 1, scale, finish)

    return Plan((Gradients(posterior),), then=then) if passes > 0 else finish(posterior)
