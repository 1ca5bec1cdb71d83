"""The one pipeline. A `Dataset` has been checked; the rest is: derive columns, fit, calibrate.

`train` runs it on all the rows, and `cross_train` on the training rows of each fold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from bayesift.compute.threads import default_threads
from bayesift.errors import InputError, listing
from bayesift.fitting.aiming import held_to_aim
from bayesift.fitting.calibrating import calibrate, with_calibration
from bayesift.fitting.crossfit import fold_models
from bayesift.fitting.fingerprints import with_fingerprints
from bayesift.fitting.fit import TrainingRows, fit_together
from bayesift.fitting.histograms import DRAWING, Drawn, with_histograms
from bayesift.fitting.marginal_reference import with_reference
from bayesift.fitting.merging import estimate_from, summarizing
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.shareable import classes_with_few_units
from bayesift.fitting.steps import derived
from bayesift.model.disclosure import SMALL, verbatim
from bayesift.model.levels import subset_of, with_own_columns
from bayesift.model.model import Model
from bayesift.model.operating_point import aim_of
from bayesift.model.source import with_source
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import together
from bayesift.sources.splits import Round
from bayesift.table.positive import positive_class

# More folds than this share as many calibrations, each made without any of their rows.
# Panels share none, as their columns differ.
MOST_CALIBRATIONS = 10


class FoldModels(NamedTuple):
    """The models of the recipe at some `position`, for a run of folds from the `first`."""

    position: int
    repeat: int
    first: int
    models: Sequence[Any]


def train(recipe: Recipe, dataset: Dataset) -> Model:
    """The model of all the rows. A function of summaries takes one pass, with its calibration."""
    aim_of(recipe.settings())
    with default_threads(recipe.n_jobs):
        model, drawn = _fit_to_all(recipe, dataset)
        if recipe.positive is not None:
            positive_class(model.classes.tolist(), recipe.positive)
        model = _calibrated(model, recipe, dataset, TrainingRows())
        return _recorded(_aimed(model, dataset, TrainingRows()), recipe, dataset, drawn)


def _fit_to_all(recipe: Recipe, dataset: Dataset) -> tuple[Model, Drawn | None]:
    """Also the rows for the histograms, if they were drawn in a pass that took no sample."""
    prepare_sample([recipe], dataset)
    if recipe.needs_calibration or not recipe.from_summaries:
        dataset.find_copies()
    drawn = None
    if recipe.from_summaries and not dataset.in_memory:
        if recipe.needs_calibration or dataset.grouped:
            summary = dataset.reduce(summarizing(recipe), "Fitting", sampling=True)
        else:
            summary, drawn = dataset.reduce(together([summarizing(recipe), DRAWING]), "Fitting")
        (model,) = estimate_from(recipe, summary)
    else:
        (model,) = fit_together([(recipe, TrainingRows())], dataset)
    return model, drawn


def _recorded(model: Model, recipe: Recipe, dataset: Dataset, drawn: Drawn | None) -> Model:
    """The finished model, with what it keeps of its training table. The user is told of that."""
    if subset := subset_of(model):
        model = with_own_columns(model)
        dataset = dataset.with_sample(derived(dataset.sample.data, subset))
    dataset.note([*verbatim(model), *_unused_text(model, recipe)])
    dataset.note(point.notices(model.classes) if (point := model.operating_point) else ())
    details: dict[str, Any] = (
        {"fitted_with_groups": True} if dataset.groups_given or dataset.units.by_name else {}
    )
    if not recipe.from_summaries and dataset.is_sampled:
        details["sampled_rows"] = len(dataset.sample.data)
    if dataset.in_memory and (small := classes_with_few_units(dataset.sample.data)):
        details[SMALL] = small
    model = replace(model, details={**model.details, **details}) if details else model
    model = with_source(model, dataset.details)
    model = model if recipe.from_summaries else with_reference(model, dataset)
    model = with_histograms(model, dataset, drawn)
    return with_fingerprints(model, dataset) if dataset.in_memory else model


def prepare_sample(recipes: Sequence[Recipe], dataset: Dataset) -> None:
    """Give the dataset as large a sample as these recipes can use. It comes before any split."""
    if any(recipe.large_sample for recipe in recipes):
        dataset.enlarge_sample()


def cross_train(
    recipes: Sequence[Recipe], dataset: Dataset, rounds: Sequence[Round]
) -> Iterator[list[FoldModels]]:
    """The model of each fold's training rows, in batches that are to be scored together.

    A function of summaries gets all its folds from one pass. A table in blocks has one batch, so
    that all recipes, repeats and folds share each pass. In memory, batches are as small as can be.
    """
    shared: dict[tuple[int, int, int], Model] = {}

    def finished(run: FoldModels, fold: int, model: Model) -> Model:
        recipe, each = recipes[run.position], rounds[run.repeat]
        split = TrainingRows(run.repeat, fold, each.listed(fold))
        alone = each.training or each.count <= MOST_CALIBRATIONS or subset_of(model)
        if alone or not recipe.needs_calibration:
            model = _calibrated(model, recipe, dataset, split)
        elif model.calibration is None:
            if (key := (run.position, run.repeat, fold % MOST_CALIBRATIONS)) not in shared:
                kept = dataset.sample.folds[run.repeat] % MOST_CALIBRATIONS != key[2]
                rows = TrainingRows(listed=np.flatnonzero(kept))
                shared[key] = _calibrated(model, recipe, dataset, rows)
            model = with_calibration(model, recipe, shared[key].calibration)
        return _aimed(model, dataset, split)

    def finished_run(run: FoldModels) -> FoldModels:
        if recipes[run.position].from_summaries and not recipes[run.position].needs_calibration:
            finished(run, run.first, run.models[0])  # for its notices, which all folds share
            return run
        return run._replace(
            models=[finished(run, *each) for each in enumerate(run.models, run.first)]
        )

    for batch in (_fit_in_turn if dataset.in_memory else _fit_at_once)(recipes, dataset, rounds):
        yield [*map(finished_run, batch)]


def _fit_in_turn(
    recipes: Sequence[Recipe], dataset: Dataset, rounds: Sequence[Round]
) -> Iterator[list[FoldModels]]:
    for (position, recipe), (repeat, each) in product(enumerate(recipes), enumerate(rounds)):
        data = dataset.sample.data.in_folds(each.folds, each.count)
        for first, models in fold_models(recipe, data, each.training):
            yield [FoldModels(position, repeat, first, models)]


def _fit_at_once(
    recipes: Sequence[Recipe], dataset: Dataset, rounds: Sequence[Round]
) -> Iterator[list[FoldModels]]:
    """One pass serves the functions of summaries, and draws the sample for the others."""
    count, runs = rounds[0].count, list(product(range(len(recipes)), range(len(rounds))))
    merged = [run for run in runs if recipes[run[0]].from_summaries and not rounds[0].training]
    jobs = [summarizing(recipes[position], repeat, count) for position, repeat in merged]
    summaries = []
    if not rounds[0].training:  # such splits have their sample already
        summaries = dataset.reduce(together(jobs), "Summarising the folds", sampling=True)
    batch = [
        FoldModels(position, repeat, 0, estimate_from(recipes[position], summary.complements()))
        for (position, repeat), summary in zip(merged, summaries, strict=True)
    ]
    planned = [run for run in runs if run not in merged]
    recipes = [recipe.for_folds(dataset.sample.data) for recipe in recipes]
    fits = [
        (recipes[at], TrainingRows(repeat, fold)) for at, repeat in planned for fold in range(count)
    ]
    models = iter(fit_together(fits, dataset))
    yield batch + [FoldModels(*run, 0, list(islice(models, count))) for run in planned]


def _unused_text(model: Model, recipe: Recipe) -> list[str]:
    """A notice about the columns of free text whose words the model does not use."""
    if not model.schema.texts:
        return []
    from bayesift.model.words import read_columns

    read = read_columns(model)
    if not (names := listing([name for name in model.schema.texts if name not in read])):
        return []
    if recipe.reads_text:
        return [
            f"The words in {names} are not used: too few recur in five rows, or they did not help "
            "on held-out rows."
        ]
    return [
        f"The {model.name} model cannot read the free text in {names}, and makes no use of its "
        "words. The models auto and naive do."
    ]


def _aimed(model: Model, dataset: Dataset, split: TrainingRows) -> Model:
    chosen = any(model.settings.get(aim) for aim in ("sensitivity", "specificity"))
    return held_to_aim(model, split.training(dataset.sample)) if chosen else model


def _calibrated(model: Model, recipe: Recipe, dataset: Dataset, split: TrainingRows) -> Model:
    """The last stage, which also tells what was learned from a sample alone, or not at all."""
    dataset.note(() if recipe.reads_text else _unused_text(model, recipe))
    wanted = recipe.needs_calibration and model.calibration is None
    if not dataset.in_memory and (wanted or not recipe.from_summaries) and dataset.is_sampled:
        learned = "calibrated" if recipe.from_summaries else "planned"
        notice = (
            f"The {model.name} model was {learned} on a random sample of "
            f"{len(dataset.sample.data):,} rows. Its summaries come from all {dataset.rows:,}."
        )
        dataset.note([notice])
    if not wanted:
        return model
    try:
        rows = dataset.in_proportion(split.training(dataset.sample))
        return calibrate(model, recipe, rows, seen=True)
    except InputError as error:
        dataset.note([f"The model is not calibrated. {error}"])
        return model
