"""Calibrating a model on rows that it has seen or not, at a bounded cost."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError, listing, tell_of
from bayesift.fitting.aiming import held_to_aim
from bayesift.fitting.calibration import calibration_of
from bayesift.fitting.crossfit import fold_models, score_folds
from bayesift.fitting.fingerprints import (
    FRESH_SHARE,
    SEEN_SHARE,
    are_fresh,
    are_near_training_rows,
    fingerprints_of,
    keep_fingerprints,
    share_of_known_subjects,
)
from bayesift.fitting.merging import estimate_from, summarizing
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.steps import derived
from bayesift.forms.card import CARD
from bayesift.forms.lookup import Lookup
from bayesift.forms.tree_network import TreeNetwork
from bayesift.model.calibration import Calibration
from bayesift.model.levels import subset_of
from bayesift.model.model import Model
from bayesift.progress import unwatched
from bayesift.sources.dataset import Dataset
from bayesift.table.block import Block
from bayesift.table.folds import in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.table.panel import PANEL
from bayesift.table.recoding import recoded
from bayesift.table.sampling import sample

FOLDS, REFITS = 10, 5  # inner folds for a function of summaries, and for any other model
# Bounds on the rows that are fitted to and scored, and on their values.
FITTED_ROWS, FITTED_VALUES = 200_000, 2**24
PRIOR_ROWS = 2  # what the training shares count for beside those of fresh rows
SCORED_ROWS, SCORED_VALUES, LEAST_ROWS = 10_000, 2**21, 1000


def calibrate_on(model: Model, recipe: Recipe, dataset: Dataset, fresh: bool | None) -> Model:
    """On a user's table, which has been opened for the model: its training rows, or fresh ones."""
    dataset.find_copies()
    data = dataset.in_proportion(dataset.sample.data)
    if len(strangers := data.classes[class_positions(data.classes.tolist(), model.classes) < 0]):
        raise InputError(
            f"y holds {listing(strangers)}, and the model was fitted to "
            f"{listing(model.classes)}. Leave those rows out, or fit the model to them too."
        )
    data = recoded(data, model.schema, model.classes)
    for rows in data.block.pieces():
        data.block[rows].refuse_infinities(model.schema)
    seen = not (_are_fresh(model, recipe, dataset, data) if fresh is None else fresh)
    if seen and PANEL in model.details:
        raise InputError(
            "These rows chose the model's panel, and would make its calibration too sure. Fit it "
            "with calibrated=True, which chooses again in each inner fold, or give fresh rows."
        )
    if (
        seen
        and not (dataset.groups_given or dataset.units.by_name)
        and model.details.get("fitted_with_groups")
    ):
        raise InputError(
            "The model was fitted with groups, and without them its replicates would make the "
            "calibration too sure. Pass the same groups to calibrate."
        )
    # Folds of more rows than the model had would speak for a better model than it is.
    if seen and (known := fingerprints_of(model)):
        data = sample(data, known.rows)
    return keep_fingerprints(model, held_to_aim(calibrate(model, recipe, data, seen=seen), data))


def _are_fresh(model: Model, recipe: Recipe, dataset: Dataset, data: Labelled) -> bool:
    """The model knows, by its fingerprints or by giving its own summary again, or else it asks."""
    if (fresh := are_fresh(model, data, dataset.units.copies)) is not None:
        return fresh and _are_new_units(model, dataset, data)
    if model.summary and recipe.from_summaries and dataset.rows == model.summary.rows.sum():
        summary = dataset.reduce(summarizing(recipe), "Comparing with the training rows")
        if np.array_equal(summary.classes, model.classes):
            some = data.block[:: 1 + len(data) // 100]
            again, plain = estimate_from(recipe, summary)[0], replace(model, calibration=None)
            if np.allclose(again.log_densities(some), plain.log_densities(some), rtol=1e-7):
                return False
    raise _undecided("The model cannot tell whether it was fitted to these rows.")


def _are_new_units(model: Model, dataset: Dataset, data: Labelled) -> bool:
    """For rows that are not the training rows. Names prove less where the user gave the groups,
    or none recurred in training, since each table may then number its own from 1."""
    share = share_of_known_subjects(model, dataset)
    grouped = bool(model.details.get("fitted_with_groups"))
    if share is None and grouped:
        raise _undecided("The model cannot tell whether it was fitted to these rows' subjects.")
    if share is not None and share > FRESH_SHARE:
        _, _, given = model.details.get("source", {}).get("units", (None, 0, True))
        if share >= SEEN_SHARE and grouped and not (given or dataset.groups_given):
            tell_of(
                [f"{share:.0%} of the rows are of training's subjects, so none counts as fresh."]
            )
            return False
        raise _undecided(f"{share:.0%} of these rows have the name of a training subject or group.")
    if are_near_training_rows(model, data):
        raise _undecided("Many of these rows nearly equal training rows, as replicates do.")
    return True


def _undecided(cause: str) -> InputError:
    return InputError(
        f"{cause} Give calibrate fresh=True if all are new, or fresh=False if some are training "
        "rows, copies or replicates of them, or other rows of the same subjects."
    )


def calibrate(model: Model, recipe: Recipe, data: Labelled, *, seen: bool) -> Model:
    """The model with a calibration. `data` has its schema and classes, and `recipe` made it.

    Rows that it has `seen` are scored by models of the other folds, with steps of their own. Fresh
    rows are scored by the model itself, and bring their own class shares.
    """
    shares, data = model.weight / model.weight.sum(), _of_trained_classes(model, data)
    if seen:
        evidence, scored = held_out_evidence(recipe, _to_fit(data))
    else:
        count = len(data) if data.groups is None else units(data)
        shares = (data.class_shares * count + shares * PRIOR_ROWS) / (count + PRIOR_ROWS)
        scored = _to_score(data)
        evidence = np.zeros((len(scored), len(shares)))
        model.fill(evidence, partial(_write_evidence, model), scored.block, recipe.n_jobs)
    scored = derived(scored, subset_of(model))  # only a panel's missing values count
    as_it_is = CARD in model.details  # its points must still sum to the model
    binned = all(isinstance(form, Lookup | TreeNetwork) for form in model.forms)
    extrapolates = not (binned or "dates" in recipe.step_methods())
    calibration = calibration_of(
        evidence, scored, shares, data, model.steps, as_it_is=as_it_is, extrapolates=extrapolates
    )
    return replace(
        model, prior=shares if recipe.priors is None else model.prior, calibration=calibration
    )


def with_calibration(model: Model, recipe: Recipe, calibration: Calibration | None) -> Model:
    """That of a model like it."""
    prior = model.weight / model.weight.sum() if recipe.priors is None else model.prior
    return model if calibration is None else replace(model, prior=prior, calibration=calibration)


def held_out_evidence(recipe: Recipe, data: Labelled) -> tuple[Floats, Labelled]:
    """The evidence for some rows from models of the other folds, and those rows.

    A recipe that needs rows is fitted again only until enough rows have been scored.
    """
    data = in_folds(data, FOLDS if recipe.from_summaries else REFITS)
    assert data.folds is not None
    cells = np.bincount(data.cells, minlength=math.prod(data.shape)).reshape(data.shape) > 0
    usable, count = (cells.sum(axis=0) > 1)[data.labels], data.fold_count
    if not recipe.from_summaries:
        count = min(math.ceil(count * SCORED_ROWS / 2 / len(data)), count)
    scored = _to_score(data[np.flatnonzero(usable & (data.folds < count))])
    if units(data) < 2 or not len(scored):
        unit = "rows" if data.groups is None else "groups"
        raise InputError(f"Calibration needs a class with two {unit} or more. Give it more {unit}.")
    assert scored.folds is not None
    evidence = np.zeros((len(scored), len(data.classes)))
    with unwatched():
        for first, models in fold_models(recipe, data):
            rows = np.flatnonzero((scored.folds >= first) & (scored.folds < first + len(models)))
            part, folds = evidence[rows], scored.folds[rows] - first
            score_folds(models, scored.block[rows], folds, part, _write_evidence, recipe.n_jobs)
            evidence[rows] = part
            if first + len(models) >= count:
                break
    return evidence, scored


def _write_evidence(model: Model, piece: Block, zeros: Floats) -> None:
    """A class that the model has no rows of is level with the worst of the others."""
    model.add_evidence(piece, zeros)
    zeros += model.offsets
    if not (trained := model.weight > 0).all():
        zeros[:, ~trained] = zeros[:, trained].min(axis=1, keepdims=True)


def _of_trained_classes(model: Model, data: Labelled) -> Labelled:
    counted = model.weight[data.labels] > 0
    counted &= True if data.weights is None else data.weights > 0
    data = data if counted.all() else data[np.flatnonzero(counted)]
    if not len(data):
        raise InputError("No row has a trained class and a weight above 0. Give it some.")
    if (lacking := (data.class_shares == 0) & (model.weight > 0)).any():
        tell_of(
            [
                f"No calibration row has the class {listing(model.classes[lacking])}, so its "
                "rows may be called unknown. Calibrate with rows of every class."
            ]
        )
    return data


def _to_fit(data: Labelled) -> Labelled:
    return sample(data, min(max(FITTED_VALUES // data.block.width, LEAST_ROWS), FITTED_ROWS))


def _to_score(data: Labelled) -> Labelled:
    return sample(
        data, min(max(SCORED_VALUES // len(data.classes), LEAST_ROWS), SCORED_ROWS), least=1
    )
