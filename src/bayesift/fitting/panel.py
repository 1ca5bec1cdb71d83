"""Choosing a panel of columns, by forward selection for a regularised linear discriminant."""

from numbers import Integral
from typing import Any

import numpy as np

from bayesift.arrays import stable_order
from bayesift.compute.forward_selection import write_brier_scores
from bayesift.compute.threads import parallel_map, serial_blas, spans
from bayesift.errors import InputError
from bayesift.fitting.panel_features import NORMAL_SCORES, VALUES, PanelFeatures, panel_features
from bayesift.fitting.panel_search import ForwardSearch
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.steps import check_method
from bayesift.progress import task
from bayesift.table.block import PIECE
from bayesift.table.folds import generator, in_folds, next_seed, units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import RowBounds, post_stratified, sample_rows
from bayesift.table.wavelengths import FEWEST_CHANNELS

# Each trial's reading of the numbers, and its shrinkage of their correlations toward 0. Much of it
# suits noisy markers, and little suits spectra, whose neighbouring columns tell by differences.
READINGS, SHRINKAGES = np.array([NORMAL_SCORES, VALUES, VALUES]), np.array([0.3, 0.3, 0.002])
FOLDS, MOST_TRIED = 5, 30  # inner folds, and the largest panel that they try
SAMPLE = RowBounds(10_000, 2**21, 1000)
# Factors on the discriminant's scores, which selection inflates.
INVERSE_TEMPERATURES = np.array([1.0, 0.5, 0.25, 0.1])


def check_max_columns(size: Any) -> None:
    if isinstance(size, bool) or not (isinstance(size, Integral) and int(size) >= 1):
        raise InputError(f"max_columns is {size!r}. It must be a whole number from 1, or None.")


def _check_spectra(method: str | None, size: int) -> None:
    """Preprocessing sees the panel alone, whose channels are no longer neighbours."""
    if method in (None, "auto") or (method == "log-ratio" and size >= FEWEST_CHANNELS):
        return
    needs = f"{FEWEST_CHANNELS} columns or more" if method == "log-ratio" else "a whole spectrum"
    raise InputError(
        f"spectra (--spectra) is {method!r}, which needs {needs}, but max_columns (--max-columns) "
        f"keeps only {size:,} for the model to read. Leave one of the two settings out."
    )


def choose_columns(data: Labelled, recipe: Recipe) -> list[int]:
    """The table positions of at most the recipe's `max_columns`, in the order of their choice.

    Words and calendar features compete for their columns if the recipe would use them.
    """
    size, random = int(recipe.max_columns or 0), generator(recipe.random_state)
    if recipe.spectra is not None:
        check_method("spectra", recipe.spectra)
    _check_spectra(recipe.spectra, size)
    most, seed = SAMPLE.rows(data.block.width), next_seed(random)
    drawn = sample_rows(data.labels, most, seed, groups=data.groups)
    by_class = stable_order(data.labels[drawn], len(data.classes))
    rows = post_stratified(data[drawn[by_class]], data.class_shares)
    if np.count_nonzero(rows.class_shares) < 2:
        return [0]
    with serial_blas(), task("Choosing the columns"):
        dates = "dates" in recipe.step_methods()
        features = panel_features(rows, recipe.reads_text, dates, recipe.n_jobs)
        weights = np.tile(rows.row_weights, (len(READINGS), 1))
        panels = ForwardSearch(features, rows, READINGS, SHRINKAGES, weights, size).run().columns
        if units(rows) < 2 * FOLDS or all(set(each) == set(panels[0]) for each in panels):
            return panels[0] or [0]
        rows = in_folds(rows, FOLDS, random)
        return panels[_best_trial(features, rows, min(size, MOST_TRIED), recipe.n_jobs)] or [0]


def _best_trial(features: PanelFeatures, rows: Labelled, size: int, n_jobs: int | None) -> int:
    """The first trial whose held-out Brier score is within a standard error of the best."""
    weights, trials = rows.row_weights / rows.row_weights.sum(), len(READINGS)
    tempered = np.zeros((trials, len(INVERSE_TEMPERATURES), len(rows)))
    prior = rows.class_shares

    def try_folds(run: slice) -> None:
        folds = np.arange(FOLDS)[run]
        training = weights * (rows.folds != folds.repeat(trials)[:, None])
        settings = np.tile(READINGS, len(folds)), np.tile(SHRINKAGES, len(folds))
        paths = ForwardSearch(features, rows, *settings, training, size).run()
        for fold, own in zip(folds, spans(len(training), len(folds)), strict=True):
            test = np.flatnonzero(rows.folds == fold)
            scores = paths.slopes[own] @ features.lines[paths.lines[own]].take(test, axis=2)
            scores += paths.shifts[own]
            scores -= scores.max(axis=1, keepdims=True)
            tested = rows.labels[test], prior, INVERSE_TEMPERATURES, test, np.empty((2, len(test)))
            for each, losses in zip(scores, tempered, strict=True):
                write_brier_scores(each, *tested, losses)

    effort = features.values.size + len(rows) * len(prior)
    parallel_map(try_folds, spans(FOLDS, FOLDS if effort > PIECE else 1), n_jobs)
    losses = tempered[np.arange(trials), (tempered @ weights).argmin(axis=1)]
    excess = losses - losses[(losses @ weights).argmin()]
    means = excess @ weights
    errors = np.sqrt(np.square(excess - means[:, None]) @ weights / units(rows))
    return int((means <= errors + 1e-9).argmax())
