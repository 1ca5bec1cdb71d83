"""From rows to a summary, and from a summary to models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.compute.summing import weigh_cells
from bayesift.compute.threads import parallel_map, spans
from bayesift.errors import InputError
from bayesift.fitting.rare_levels import withhold_rare_levels
from bayesift.fitting.recipe import Plan, Recipe
from bayesift.fitting.steps import derived
from bayesift.forms.step import Step, schema_after
from bayesift.limits import MAX_SUMMARY_BYTES
from bayesift.model.logarithms import log_softmax
from bayesift.model.model import Model
from bayesift.model.priors import among_present, check_priors
from bayesift.stats.summary import Summary
from bayesift.table.block import PIECE, Block
from bayesift.table.labelled import Labelled
from bayesift.terms.marginals import too_extreme
from bayesift.terms.term import Estimate, FoldEstimates

MOST_SPANS = 16  # runs of rows with accumulators of their own, however many the threads


def summarize(plan: Plan, data: Labelled, n_jobs: int | None = None) -> Summary:
    """One pass over the rows, on all threads, for every fold of `data`."""
    seen = replace(data, schema=schema_after(plan.steps, data.schema)) if plan.steps else data
    held = data.shape[0] * data.shape[1] * sum(term.footprint(seen) for term in plan.terms)
    if 8 * held > MAX_SUMMARY_BYTES:
        raise InputError(
            f"This model needs {8 * held / 2**30:,.0f} GiB for {len(data.classes):,} classes and "
            f"{len(data.schema.names):,} columns, and the limit is {MAX_SUMMARY_BYTES >> 30}. "
            "Use the naive model, or fewer columns."
        )
    # Each span has accumulators of its own, so it must have rows enough to pay for merging them.
    work = len(data) * data.block.width
    count = min(
        max(work // (4 * PIECE + 16 * held), 2 if work > 2 * max(PIECE, held) else 1), MOST_SPANS
    )
    runs = spans(len(data), 1 << count.bit_length() - 1)
    with np.errstate(all="ignore"):
        if len(runs) == 1:
            summary = _summarize_span(plan, data)
        else:
            parts = parallel_map(lambda rows: _summarize_span(plan, data[rows]), runs, n_jobs)
            summary = reduce(Summary.merge, parts)
        if not all(part.is_finite() for part in summary.parts):
            _refuse_largest(data)
    return summary


def _summarize_span(plan: Plan, data: Labelled) -> Summary:
    data = derived(data, plan.steps)
    weight, rows = np.zeros(data.shape), np.zeros(data.shape)
    weigh_cells(data.cells, data.kernel_weights, weight.reshape(-1), rows.reshape(-1))
    with np.errstate(all="ignore"):
        parts = tuple(term.summarize(data) for term in plan.terms)
    return Summary(data.schema, data.classes, weight, rows, parts)


def _refuse_largest(data: Labelled) -> None:
    schema, largest = data.schema, np.zeros(len(data.schema.numeric))
    for rows in data.block.pieces():
        piece = data.block[rows]
        piece.refuse_infinities(schema)
        largest = np.fmax(largest, np.fmax.reduce(np.abs(piece.numbers), axis=0))
    raise too_extreme(schema.names[schema.numeric[largest.argmax()]], "large")


def estimate(recipe: Recipe, plan: Plan, summary: Summary) -> "Models":
    """A model from each fold of the summary. One that is a function of it keeps it."""
    kept = summary if len(summary) == 1 and recipe.from_summaries else None
    summary = summary.as_frequencies()
    classes, weight = summary.classes, summary.weight
    given = plan.priors if recipe.priors is None else recipe.priors
    priors = among_present(weight if given is None else check_priors(given, classes), weight)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = [
            t.estimate(part, summary) for t, part in zip(plan.terms, summary.parts, strict=True)
        ]
    offsets = np.zeros(len(classes)) if plan.offsets is None else plan.offsets
    levels = withhold_rare_levels(summary) if recipe.from_summaries else [((), {})] * len(summary)
    schema, settings = plan.schema or summary.schema, recipe.settings()
    planned = weight, priors, offsets, plan.forms, plan.steps, settings, plan.details
    return Models(
        Model(recipe.name, schema, classes, *planned, kept, plan.calibration), terms, levels
    )


@dataclass(frozen=True)
class Models(Sequence[Model]):
    """The models of some folds, each made when it is asked for.

    `shared` has what the plan gives them all, and folds x classes of weights and priors. Each fold
    adds its estimates of the `terms`, and the steps and details that withhold its rare `levels`.
    """

    shared: Model
    terms: Sequence[Sequence[Estimate]]
    levels: Sequence[tuple[tuple[Step, ...], dict[str, Any]]]

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, fold: Any) -> Any:
        (steps, held), shared = self.levels[fold], self.shared
        forms, offsets, details = shared.forms, shared.offsets, {**shared.details, **held}
        for term in (each[fold] for each in self.terms):
            forms, offsets = forms + term.forms, offsets + term.offsets
            details.update(term.details)
        steps = (*steps, *shared.steps)
        own = (
            shared.weight[fold],
            shared.prior[fold],
            offsets,
            forms,
            steps,
            shared.settings,
            details,
        )
        return Model(
            shared.name, shared.schema, shared.classes, *own, shared.summary, shared.calibration
        )

    def paired_probabilities(self, block: Block, folds: Ints) -> Floats:
        """Rows x classes, each row by its own fold, with no model made. NaN where it takes one."""
        shared, scores = self.shared, np.zeros((len(block), len(self.shared.classes)))
        used = [t for t in self.terms if isinstance(t, FoldEstimates) or any(e.forms for e in t)]
        stacked = [term for term in used if isinstance(term, FoldEstimates)]
        steps = shared.steps or any(steps for steps, _ in self.levels)
        if steps or shared.forms or shared.calibration or len(stacked) < len(used):
            return scores + np.nan
        for term in stacked:
            scores += term.evidence(block, folds)
        with np.errstate(divide="ignore"):
            scores += np.log(shared.prior[folds]) + shared.offsets
        return np.exp(log_softmax(scores))


def priors_and_weights(models: Sequence[Model]) -> tuple[Floats, Floats]:
    """Both are folds x classes."""
    if isinstance(models, Models):
        return models.shared.prior, models.shared.weight
    return np.array([each.prior for each in models]), np.array([each.weight for each in models])
