"""For each fold, the model of all the other folds, and what it says of the rows left out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from bayesift.arrays import Array, Floats, Ints, stable_order, starts_of
from bayesift.compute.threads import parallel_map, spans
from bayesift.fitting.fit import fit, make_plan
from bayesift.fitting.recipe import Plan, Recipe
from bayesift.fitting.summarizing import Models, estimate, summarize
from bayesift.model.model import Model
from bayesift.stats.summary import Summary
from bayesift.table.block import PIECE, Block
from bayesift.table.labelled import Labelled

PAIRED_ROWS = 2  # a fold; so few are scored sooner beside a copy of its arrays than by its model

Write = Callable[[Model, Block, Floats], None]


def fold_models(
    recipe: Recipe, data: Labelled, listed: Sequence[Array] = ()
) -> Iterator[tuple[int, Sequence[Model]]]:
    """Runs of folds, as the first fold's number and a model for each.

    A fold's training rows are all the others, unless they are `listed`.
    """
    if listed or not recipe.from_summaries:
        recipe = recipe.for_folds(data)
        for fold in range(data.fold_count):
            rows = listed[fold] if listed else np.flatnonzero(data.folds != fold)
            yield fold, [fit(recipe, data[rows].in_folds(None))]
        return
    plan = make_plan(recipe, data)
    for first, summary in training_summaries(plan, data, recipe.n_jobs):
        yield first, estimate(recipe, plan, summary)


def training_summaries(
    plan: Plan, data: Labelled, n_jobs: int | None = None
) -> Iterator[tuple[int, Summary]]:
    """Runs of folds, as the first fold's number and the summary of all other folds for each.

    One pass serves all folds if their summaries fit the budget. If not, each half of the folds is
    taken in turn, with the other half as one summary, so the passes grow as log(folds).
    """
    most = max(min((term.most_folds(data) for term in plan.terms), default=data.fold_count), 1)

    def descend(
        part: Labelled, first: int, outside: Summary | None
    ) -> Iterator[tuple[int, Summary]]:
        count, folds = part.fold_count, part.folds
        assert folds is not None
        if count == 1 and outside is not None:
            yield first, outside
        elif count <= most:
            yield first, summarize(plan, part, n_jobs).complements(outside)
        else:
            for low, high in pairwise((0, count // 2, count)):
                inside = (folds >= low) & (folds < high)
                rest = summarize(plan, part[np.flatnonzero(~inside)].in_folds(None), n_jobs)
                half = part[np.flatnonzero(inside)].in_folds(folds[inside] - low, high - low)
                yield from descend(half, first + low, outside.merge(rest) if outside else rest)

    return descend(data, 0, None)


def score_folds(
    models: Sequence[Model],
    block: Block,
    folds: Ints,
    out: Floats,
    write: Write = Model.write_probabilities,
    n_jobs: int | None = None,
) -> None:
    """Fill `out` by write(model, piece, zeros), each row with the model of its fold."""
    few = len(block) <= PAIRED_ROWS * len(models) and len(models) > 1
    if few and isinstance(models, Models) and write is Model.write_probabilities:
        out[:] = models.paired_probabilities(block, folds)
        if len(rows := np.flatnonzero(np.isnan(out[:, 0]))):
            rest = out[rows]
            score_folds(list(models), block[rows], folds[rows], rest, write, n_jobs)
            out[rows] = rest
        return
    models = list(models)

    def work(rows: slice) -> None:
        own = folds[rows]
        order = stable_order(own, len(models))
        ordered, part = block[rows].packed(1)[order], np.zeros(out[rows].shape)
        if len(models) == 1:  # its rows may not have been summarised yet
            ordered.refuse_infinities(models[0].schema)
        bounds = pairwise(starts_of(np.bincount(own, minlength=len(models))).tolist())
        for model, (start, stop) in zip(models, bounds, strict=True):
            if stop > start:
                write(model, ordered[start:stop], part[start:stop])
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        part.take(place, axis=0, out=out[rows], mode="clip")

    size = len(block) * (block.width + out.shape[1])
    count = max(size // (PIECE * min(len(models), 8)), 2 if size > 2 * PIECE else 1)
    parallel_map(work, spans(len(block), count), n_jobs)
