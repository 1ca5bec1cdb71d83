"""Cross-fitting the components in turn, and stacking them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.boosted_trees import LEAST_GAIN, TreeBoosting
from bayesift.auto.component import Component, Request, Stacker, Weights, largest, shares_of
from bayesift.auto.effects.passes import with_effects
from bayesift.auto.feature_space import summed
from bayesift.auto.registry import COMPONENTS
from bayesift.auto.sample import TrainingSample, draw_sample
from bayesift.auto.single_columns import ColumnTables, SingleColumns
from bayesift.auto.stack import Stack, fallback_weights
from bayesift.compute.threads import serial_blas
from bayesift.fitting.credence import (
    SURE,
    credence,
    design_effect,
    gains_over,
    modest_weight,
    prior_power,
)
from bayesift.fitting.recipe import HeldOut, Plan
from bayesift.fitting.stacking import stacking_offsets
from bayesift.progress import advance, task
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled

TIE = 1.0  # nats; with fewer between two stacks, as on any small table, the fuller is the safer
LEAST_COSTLY_GAIN = 1e-3  # nats a row, on a table large enough to measure them
FALLBACK_PRIOR_WEIGHT = 0.5  # of the single columns, where they are stacked by themselves

Resume = Callable[[], Floats | Request | None]


def plan_stack(data: Labelled, random: np.random.Generator, n_jobs: int | None) -> Plan:
    """The plan of `auto`. With one class, or no column that varies, the model is the prior."""
    with serial_blas():
        stacker = Stacker(sample := draw_sample(data, random), random, n_jobs)
        kinds = COMPONENTS if np.count_nonzero(np.bincount(data.labels)) > 1 else ()
        tabular = bool(kinds) and _is_tabular(stacker)
        return _cross_fit(stacker, [kind(sample) for kind in kinds if tabular or not kind.tabular])


def _is_tabular(stacker: Stacker) -> bool:
    """Whether some number or category varies. Free text alone, or a sparse matrix, has none."""
    return not stacker.sample.data.block.is_sparse and bool(stacker.shared(ColumnTables).columns)


def _cross_fit(
    stacker: Stacker, waiting: Sequence[Component], resume: Resume | None = None
) -> Plan:
    """Fit the waiting components in turn, and stack them.

    A request for a pass suspends the fit. The first of those still waiting then has to `resume`.
    """
    with serial_blas(), task("Fitting the components", len(waiting) + 1):
        for at, component in enumerate(waiting):
            with task(component.name[0].upper() + component.name[1:]):
                result = resume() if resume and not at else component.cross_fit(stacker)
            if isinstance(result, Request):
                return _suspended(stacker, waiting[at:], result)
            if result is not None:
                stacker.evidence[component] = result
            advance()
        return _stacked(stacker) if stacker.evidence else _prior_alone(stacker)


def _suspended(stacker: Stacker, waiting: Sequence[Component], request: Request) -> Plan:
    def then(summary: Summary) -> Plan:
        return _cross_fit(stacker, waiting, partial(request.then, summary))

    return Plan(request.terms, then=then)


def _prior_alone(stacker: Stacker) -> Plan:
    return Plan((), held_out=_validation_scores(stacker.sample, stacker.scores({})))


def _stacked(stacker: Stacker) -> Plan:
    """Weight the components, and keep those that have weight."""
    sample = stacker.sample
    tables = stacker.shared(ColumnTables) if _is_tabular(stacker) else None
    weights, fallback, believed, effect = _final_weights(stacker)
    scores = stacker.scores(weights)
    offsets = stacking_offsets(scores, sample.validation_labels, sample.validation_weights / effect)
    alone = tables.chi_squared.sum(axis=0) if tables else np.zeros(len(sample.data.schema.names))
    importances = [alone, *(each.importances() for each in weights)]
    reliance = shares_of(np.sum([*map(shares_of, importances)], axis=0))
    # Evidence that no number or category enters has no need of the missing-value fallback.
    forms, apart = (
        summed(f for c, weight in weights.items() if c.tabular == tabular and (f := c.form(weight)))
        for tabular in (True, False)
    )
    details = {
        "terms": _lines(stacker, weights),
        "reliance_on_columns": largest(sample.data.schema.names, reliance, 12),
        "rows_in_sample": len(sample.data),
        "rows_of_trees": sum(each.rows for each in weights if isinstance(each, TreeBoosting)),
    }
    power = prior_power(sample.shares, sample.units, believed)
    priors = shares_of(sample.shares**power) if power < 1 else None
    held_out = _validation_scores(sample, scores + offsets[:, None])
    if tables is None:
        return Plan((), apart, offsets, details=details, priors=priors, held_out=held_out)
    columns = float(sample.weights.mean()), tables.weights(weights), tables.weights(fallback)
    stack = Stack(tables.grid, *columns, forms, offsets, fallback_weights(sample, reliance))
    plan = Plan((stack,), apart, details=details, priors=priors, held_out=held_out)
    return with_effects(plan, stack, weights)


class _Weighting(NamedTuple):
    """The weights of the whole `stack`, and of the single columns by themselves.

    `believed` is the stack's credence, and `effect` the design effect of the groups.
    """

    stack: Weights
    fallback: Weights
    believed: float = 0.0
    effect: float = 1.0


def _final_weights(stacker: Stacker) -> _Weighting:
    """Where the smooth components do as well alone, the steps of the others would be mere noise.

    Weights are multiplied by their credence. What is not believed goes to the steady components,
    so that a table too small to prove anything still decides by its columns.
    """
    sample, components = stacker.sample, stacker.evidence
    if not (rows := sample.validation_weights.sum()):
        untested = {each: each.untested_weight for each in components if each.untested_weight}
        return _Weighting(untested, {})
    weights, smooth = stacker.full_weights(), stacker.smooth_weights()
    stacked, slack = [*components], LEAST_GAIN * rows - TIE
    if stacker.loss(smooth) < stacker.loss(weights) + slack:
        weights, stacked = smooth, [each for each in components if each.smooth]
    if slack > 0 and any(each.costly for each in weights):
        others = stacker.weights(cheap := [each for each in stacked if not each.costly])
        if stacker.loss(others) < stacker.loss(weights) + slack + LEAST_COSTLY_GAIN * rows:
            weights, stacked = others, cheap
    if (effect := _design_effect(stacker, weights)) > 1 + 1e-9:
        weights = stacker.weights(stacked, effect=effect)
    weights, believed = _shrunk(stacker, weights, effect)
    for each in (each for each in components if each.steady and believed < SURE):
        modest = modest_weight(components[each], sample.validation_weights, sample.units)
        weights[each] = weights.get(each, 0.0) + (1 - believed) * modest
    columns = [each for each in components if isinstance(each, SingleColumns)]
    fallback, _ = _shrunk(stacker, stacker.weights(columns, FALLBACK_PRIOR_WEIGHT, effect), effect)
    return _Weighting(weights, fallback, believed, effect)


def _design_effect(stacker: Stacker, weights: Weights) -> float:
    """That of the groups on this stack's gain."""
    sample, groups = stacker.sample, stacker.sample.data.groups
    if groups is None:
        return 1.0
    gains = gains_over(sample.prior, stacker.scores(weights), sample.validation_labels)
    return design_effect(gains, sample.validation_weights, groups[: len(gains)])


def _shrunk(stacker: Stacker, weights: Weights, effect: float) -> tuple[Weights, float]:
    """The weights times the credence that their stack earns, and that credence."""
    gain = (stacker.loss({}) - stacker.loss(weights)) / effect
    believed = credence(gain, stacker.sample.units)
    return {component: believed * weight for component, weight in weights.items()}, believed


def _lines(stacker: Stacker, weights: Weights) -> tuple[tuple[str, float, float], ...]:
    """(description, weight, share), largest first. A component's share is in proportion to its
    weight times the standard deviation of its evidence between the classes."""
    spreads = np.sqrt([stacker.evidence[each][:, :2000].var(axis=0).mean() for each in weights])
    shares = shares_of(spreads * [*weights.values()]).tolist()
    lines = [
        (text, weight, share * part)
        for (component, weight), share in zip(weights.items(), shares, strict=True)
        for text, part in component.describe().items()
        if share * part > 0
    ]
    return tuple(sorted(lines, key=lambda line: -line[2]))


def _validation_scores(sample: TrainingSample, scores: Floats) -> HeldOut:
    """From classes x validation rows. If none has weight, all stand with the prior alone."""
    rows, weights = np.flatnonzero(sample.validation_weights), sample.validation_weights
    if not len(rows):
        rows, weights = np.arange(len(weights)), np.ones(len(weights))
        scores = np.log(sample.prior)[:, None] + np.zeros(len(rows))
    return HeldOut(replace(sample.data[rows].in_folds(None), weights=weights[rows]), scores.T[rows])
