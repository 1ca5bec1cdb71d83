"""The middle of the pipeline: derive columns, plan on the sample, summarise all rows, estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.errors import InputError
from bayesift.fitting.calibration import calibration_of
from bayesift.fitting.panel import check_max_columns, choose_columns
from bayesift.fitting.rare_levels import count_levels, fold_rare_levels, has_rare_levels
from bayesift.fitting.recipe import Plan, Recipe
from bayesift.fitting.steps import derived
from bayesift.fitting.summarizing import estimate, summarize
from bayesift.forms.column_subset import ColumnSubset
from bayesift.forms.densify import MOST_COLUMNS, Densify
from bayesift.forms.step import Step
from bayesift.model.logarithms import logs_of
from bayesift.model.model import Model
from bayesift.model.priors import among_present, check_priors
from bayesift.progress import advance, task, unwatched
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.table.panel import PANEL


class TrainingRows(NamedTuple):
    """The training rows: those `listed`, or those of one fold of one repeat, or else all."""

    repeat: int = 0
    fold: int | None = None
    listed: Array | None = None

    def training(self, part: Part) -> Labelled:
        if self.listed is not None:
            return part.data[self.listed]
        if self.fold is None:
            return part.data
        if part.trains is not None:
            return part.data[np.flatnonzero(part.trains >> self.fold & 1)]
        return part.data[np.flatnonzero(part.folds[self.repeat] != self.fold)]


def fit(recipe: Recipe, data: Labelled) -> Model:
    """To rows in memory."""
    return fit_together([(recipe, TrainingRows())], Dataset.of(data, recipe.n_jobs))[0]


def fit_together(fits: Sequence[tuple[Recipe, TrainingRows]], dataset: Dataset) -> list[Model]:
    """A model for each recipe and split. They share each pass over the rows."""
    sample, plans, models = dataset.sample, dict[int, Plan](), dict[int, Model]()
    level_counts = _level_counts(fits, dataset)

    def planned(at: int, plan: Plan | None = None) -> Plan:
        recipe, split = fits[at]
        rows = split.training(sample)
        weighted = dataset.in_proportion(rows)
        plan = plan or make_plan(recipe, rows, weighted, level_counts.get(at))
        return _with_calibration(plan, rows, weighted)

    with unwatched() if dataset.in_memory else task("Planning on a sample", len(fits)):
        for at in range(len(fits)):
            plans[at] = planned(at)
            advance()
    while plans:
        job = _summarizing([(plan, fits[at][1]) for at, plan in plans.items()])
        for at, summary in zip(list(plans), dataset.reduce(job, "Fitting"), strict=True):
            if (plan := plans.pop(at)).then:
                with unwatched():
                    following = plan.then(summary)
                details = {**plan.details, **following.details}
                following = replace(
                    following, steps=plan.steps, schema=plan.schema, details=details
                )
                plan, summary = following, replace(summary, parts=())
                if plan.held_out is not None:
                    plan = planned(at, plan)
                if plan.terms:
                    plans[at] = plan
                    continue
            (models[at],) = estimate(fits[at][0], plan, summary)
    return [models[at] for at in range(len(fits))]


def _level_counts(
    fits: Sequence[tuple[Recipe, TrainingRows]], dataset: Dataset
) -> dict[int, Floats]:
    """A level that is rare in a sample may be common in the table, so one pass counts them all."""
    rules = {at: (recipe.level_rule, split) for at, (recipe, split) in enumerate(fits)}
    if not dataset.is_sampled or not any(
        has_rare_levels(split.training(dataset.sample), rule) for rule, split in rules.values()
    ):
        return {}
    job = Job(
        lambda part: [count_levels(split.training(part), rule) for rule, split in rules.values()],
        lambda ours, theirs: [*map(np.add, ours, theirs)],
    )
    return dict(enumerate(dataset.reduce(job, "Counting levels")))


def _summarizing(plans: Sequence[tuple[Plan, TrainingRows]]) -> Job:
    """The job that summarises each plan's training rows. A worker gets only the terms and steps."""
    portable = [(Plan(plan.terms, steps=plan.steps), split) for plan, split in plans]

    def work(part: Part) -> list[Summary]:
        if len(portable) > 1:  # rows will be picked many times
            part = part._replace(data=replace(part.data, block=part.data.block.packed(part.n_jobs)))
        return [summarize(plan, split.training(part), part.n_jobs) for plan, split in portable]

    return Job(work, lambda ours, theirs: [*map(Summary.merge, ours, theirs)])


def make_plan(
    recipe: Recipe,
    data: Labelled,
    weighted: Labelled | None = None,
    level_counts: Floats | None = None,
) -> Plan:
    """The recipe's steps, and its plan for the columns that they derive.

    Whatever learns from rows is given finite ones, whose weights count rows. The steps learn from
    the same rows `weighted` to the table's class shares, where those differ. The first step folds
    rare levels, by the whole table's `level_counts` if the rows are a sample.
    """
    if recipe.calibrated not in (True, False):
        raise InputError(f"calibrated is {recipe.calibrated!r}. It must be True or False.")
    if recipe.priors is not None:
        check_priors(recipe.priors, data.classes)
    if recipe.from_summaries:
        return recipe.plan(data)
    for rows in data.block.pieces():
        data.block[rows].refuse_infinities(data.schema)
    data = recipe.with_copies_grouped(data)
    if recipe.max_columns is not None:
        check_max_columns(recipe.max_columns)
        if recipe.max_columns < len(data.schema.names):
            return _plan_for_panel(recipe, data, weighted or data, level_counts)
    with unwatched():
        steps: tuple[Step, ...]
        steps, details = fold_rare_levels(data, recipe.level_rule, level_counts)
        if (
            recipe.name == "auto"
            and data.block.is_sparse
            and len(data.schema.names) <= MOST_COLUMNS
        ):
            steps += (Densify(),)
        if recipe.step_methods():
            steps += recipe.fit_steps(derived(_counting_rows(weighted or data), steps))
        plan = recipe.plan(derived(_counting_rows(data) if recipe.needs_rows else data[:2], steps))
    plan = replace(plan, details={**plan.details, **details})
    return replace(plan, steps=steps, schema=data.schema) if steps else plan


def _plan_for_panel(
    recipe: Recipe, data: Labelled, weighted: Labelled, level_counts: Floats | None
) -> Plan:
    """The columns are chosen before any other step, so that a panel counts the user's own."""
    schema = data.schema
    chosen = choose_columns(_counting_rows(weighted), recipe)
    subset = ColumnSubset(schema, tuple(sorted(chosen)))
    if level_counts is not None:
        kept = np.isin(schema.categorical, chosen)
        level_counts = level_counts[kept.repeat(np.array(schema.sizes, int) + 1)]
    narrow = derived(data, [subset])
    weighted = narrow if weighted is data else derived(weighted, [subset])
    plan = make_plan(recipe.for_panel(schema, subset.columns), narrow, weighted, level_counts)
    panel = {"columns": tuple(schema.names[at] for at in chosen), "of": len(schema.names)}
    details = {**plan.details, PANEL: panel}
    return replace(plan, steps=(subset, *plan.steps), schema=schema, details=details)


def _counting_rows(data: Labelled) -> Labelled:
    if data.weights is None:
        return data
    among_present(np.ones(1), data.weights.sum(keepdims=True))
    rows = np.flatnonzero(data.weights)
    return replace(data[rows], weights=data.weights[rows] / min(data.weights[rows].mean(), 1))


def _with_calibration(plan: Plan, data: Labelled, weighted: Labelled) -> Plan:
    """From the held-out scores that a plan has of its own, if any. Those of a panel are of rows
    that helped to choose it, and would make the model far too sure."""
    if plan.held_out is None or PANEL in plan.details:
        return replace(plan, held_out=None)
    (rows, scores), shares = plan.held_out, data.class_shares
    evidence = np.where(shares > 0, scores - logs_of(shares + (shares == 0)), 0)
    known = _counting_rows(weighted)
    calibration = calibration_of(
        evidence, rows, known.class_shares, known, plan.steps, mapped=False
    )
    return replace(plan, held_out=None, calibration=calibration)
