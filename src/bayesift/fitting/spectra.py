"""Choosing how to preprocess spectra, and wide tables of intensities.

Each candidate is scored by the cross-validated error of a ridge regression on the classes'
indicators, which takes one eigendecomposition and so costs far less than a fit of the model.
"""

import math
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from bayesift.arrays import Array, Floats, ints, ratio
from bayesift.compute.threads import serial_blas
from bayesift.errors import InputError
from bayesift.forms.spectra import LogRatios, SpectralFilter, Spectrum
from bayesift.table.dates import date_slots
from bayesift.table.folds import in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample
from bayesift.table.spectra import LARGEST, find_spectra, roughness
from bayesift.table.wavelengths import FEWEST_CHANNELS

# Whether each method corrects scatter, and which derivative it takes.
FILTERS = {
    "snv": (True, 0),
    "derivative": (False, 1),
    "second-derivative": (False, 2),
    "snv-derivative": (True, 1),
    "snv-second-derivative": (True, 2),
}
# What `auto` tries, with the factor on each one's odds of error: for a finely sampled curve, and
# for a rough one. Scatter correction is favoured, as training cannot show a later change of gain.
HANDICAPS = {
    None: (1.5, 1.1),
    "snv": (1.15, 1.0),
    "snv-derivative": (1.0, 1.2),
    "snv-second-derivative": (1.3, 1.5),
}
FINE = 0.03  # bounds the roughness of a finely sampled curve
LOG_HANDICAP = 0.9  # the same factor for log-ratios, against 1 for the values as they are
CHANCE = 0.95  # of the prior's error; a candidate with more has shown nothing
CHANNELS_A_POINT, NARROWEST, WIDEST = 40, 7, 25  # set the window of a first derivative
FEWEST_INTENSITIES, MOST_INTENSITY_ROWS = 100, 5000  # bound the tables tried as log-ratios
LEAST_SKEWNESS = 0.5  # of most columns of intensities; one as skewed to the left stays as it is
LEAST_ROWS, MOST_ROWS, FOLDS = 200, 1000, 8  # the trial takes an eighth of the rows, within these
RIDGES = np.geomspace(1e-6, 1, 7)  # for each row, beside a mean variance of 1

T = TypeVar("T")


def fit_spectra(data: Labelled, method: str) -> SpectralFilter | LogRatios | None:
    """The step of a named method. "auto" chooses one, or none if the table has no use for any."""
    if method == "log-ratio":
        return _required(_log_ratios(data, skewed=False), "columns of intensities, of 0 or more")
    runs = find_spectra(data.schema, data.block)
    if method != "auto":
        spectra = tuple(
            _spectrum(run, _curves(sample(data, MOST_ROWS), run), method) for run in runs
        )
        return _required(
            SpectralFilter(spectra) if runs else None, "columns that form a smooth curve"
        )
    with serial_blas():
        if runs:
            trial = _trial(data)
            return SpectralFilter(tuple(_best_spectrum(run, trial) for run in runs))
        wide = len(data.schema.numeric) >= FEWEST_INTENSITIES and len(data) <= MOST_INTENSITY_ROWS
        if not wide or data.block.is_sparse or not (step := _log_ratios(data, skewed=True)):
            return None
        trial = _trial(data)
        logs, values = (
            each.numbers[:, step.slots] for each in (step.apply(trial.block), trial.block)
        )
        return _best([(None, values, 1.0), (step, logs, LOG_HANDICAP)], trial)


def _required(step: T | None, wanted: str) -> T:
    if step is None:
        raise InputError(
            f"spectra (--spectra) asks for preprocessing, but the table has no {FEWEST_CHANNELS} "
            f"or more {wanted}. Put a spectrum's columns side by side and in order, or leave the "
            "setting out."
        )
    return step


def _trial(data: Labelled) -> Labelled:
    rows = sample(data, min(max(len(data) // 8, LEAST_ROWS), MOST_ROWS), least=5)
    return in_folds(rows, FOLDS) if units(rows) > 1 else rows


def _curves(data: Labelled, run: range) -> Floats:
    return data.block.numbers[:, run.start : run.stop].clip(-LARGEST, LARGEST)


def _best_spectrum(run: range, trial: Labelled) -> Spectrum:
    rough, candidates = roughness(curves := _curves(trial, run)) > FINE, []
    for method, handicaps in HANDICAPS.items():
        spectrum, numbers = _spectrum(run, curves, method), trial.block.numbers.copy()
        spectrum.rewrite(numbers)
        candidates.append((spectrum, numbers[:, run.start : run.stop], handicaps[rough]))
    return _best(candidates, trial)


def _best(candidates: Iterable[tuple[T, Floats, float]], trial: Labelled) -> T:
    """Of (choice, its rows x columns, handicap). The first stands if none beats chance."""
    scored = [(choice, _error(values, trial), handicap) for choice, values, handicap in candidates]
    proved = [each for each in scored if each[1] < CHANCE] or scored[:1]
    return min(proved, key=lambda each: each[2] * each[1] / (1.001 - min(each[1], 1)))[0]


def _error(values: Floats, trial: Labelled) -> float:
    """The least cross-validated sum of squares of a ridge regression, over that of the prior.

    With H the hat matrix, a fold's residuals are solve(I - H[fold, fold], (y - H y)[fold]). A large
    constant column frees the intercept.
    """
    targets = np.equal.outer(trial.labels, np.unique(trial.labels)).astype(float)
    if trial.folds is None or targets.shape[1] < 2:
        return 1.0
    targets -= targets.mean(axis=0)
    present = ~np.isnan(values := values.clip(-LARGEST, LARGEST))
    points = np.where(present, values, 0.0)
    points -= present * ratio(points.sum(axis=0), present.sum(axis=0))
    points *= ratio(1.0, np.sqrt(np.square(points).mean(axis=0) * points.shape[1]))
    variances, scores = _principal_scores(np.c_[points, np.full(len(points), 10.0)])
    inverses = 1 / (variances + len(points) * RIDGES[:, None])
    along, errors = scores.T @ targets, np.zeros(len(RIDGES))
    for rows in trial.folds == np.arange(trial.fold_count)[:, None]:
        scaled = (own := scores[rows]) * inverses[:, None]
        left = np.eye(len(own)) - scaled @ own.T, targets[rows] - scaled @ along
        errors += np.square(np.linalg.solve(*left)).sum(axis=(1, 2))
    return float(errors.min() / np.square(targets).sum())


def _principal_scores(points: Floats) -> tuple[Floats, Floats]:
    """The squared singular values, and rows x axes of scores, from the smaller Gram matrix."""
    if len(points) > points.shape[1]:
        variances, axes = np.linalg.eigh(points.T @ points)
        return variances, points @ axes
    variances, axes = np.linalg.eigh(points @ points.T)
    return variances.clip(0), axes * np.sqrt(variances.clip(0))


def _spectrum(run: range, curves: Floats, method: str | None) -> Spectrum:
    corrects, derivative = FILTERS[method] if method else (False, 0)
    window = min(max(len(run) // CHANNELS_A_POINT, NARROWEST), WIDEST) * derivative | 1
    taps = savitzky_golay(window, derivative) if derivative else None
    return Spectrum(
        run.start, run.stop, _mean_shape(curves) if corrects else None, taps, derivative
    )


def _mean_shape(curves: Floats) -> Floats:
    """The mean spectrum, standardised. A channel with no value lies between its neighbours."""
    counts = (~np.isnan(curves)).sum(axis=0)
    seen, means = np.flatnonzero(counts), ratio(np.nansum(curves, axis=0), counts)
    means = np.interp(np.arange(len(means)), seen, means[seen]) if len(seen) else means
    return ratio(means - means.mean(), means.std(keepdims=True))


def savitzky_golay(window: int, derivative: int) -> Floats:
    """The `taps` of a `Spectrum`: the derivative of a quadratic fitted by least squares."""
    places = np.arange(window) - window // 2
    _, slope, curvature = np.linalg.pinv(np.vander(places, 3, increasing=True))
    by_place = np.outer(places if derivative == 1 else np.ones(window), 2 * curvature)
    taps: Floats = -(by_place + (derivative == 1) * slope).cumsum(axis=1)[:, :-1]
    return taps


def _log_ratios(data: Labelled, skewed: bool) -> LogRatios | None:
    """Of the columns with no negative value. If they must be `skewed`, most of all must be so.

    A floor is a power of two near half the column's least positive value, and so is no row's own.
    """
    values = sample(data, MOST_ROWS).block.numbers.clip(-LARGEST, LARGEST)
    chosen: Array = np.asarray(~(values < 0).any(axis=0))
    chosen[date_slots(data.schema)] = False
    fewest = max(FEWEST_INTENSITIES // 2, math.ceil(len(chosen) / 2)) if skewed else FEWEST_CHANNELS
    if chosen.sum() < fewest:
        return None
    present = ~np.isnan(values)
    counts, known = present.sum(axis=0), np.where(present, values, 0.0)
    least = np.where(known > 0, known, np.inf).min(axis=0)
    chosen &= least < known.max(axis=0)
    if skewed:
        squares = np.square(apart := known - present * ratio(known.sum(axis=0), counts))
        third, second = (ratio(each.sum(axis=0), counts) for each in (squares * apart, squares))
        if np.count_nonzero(chosen & (third > LEAST_SKEWNESS * second**1.5)) < fewest:
            return None
        chosen &= third > -LEAST_SKEWNESS * second**1.5
    if len(slots := ints(np.flatnonzero(chosen))) < fewest:
        return None
    floors = np.exp2(np.round(np.log2(least[slots].clip(1e-100))) - 1)
    return LogRatios(
        slots, floors, np.nanmean(np.log(np.maximum(values[:, slots], floors)), axis=0)
    )
