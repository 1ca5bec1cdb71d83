"""The standardised features that the smooth components share. No row's class chooses them."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Flags, Floats, ints, ratio, starts_of
from bayesift.auto.component import Stacker, largest
from bayesift.auto.sample import FEATURES, MOST_INDICATORS, TrainingSample
from bayesift.fitting.credence import class_units
from bayesift.fitting.randomized_pca import randomized_pca
from bayesift.fitting.shareable import UNITS_AN_AXIS, are_exposed, shareable_axes
from bayesift.forms.discriminants import Discriminants, Points
from bayesift.forms.features import Features
from bayesift.forms.form import Form
from bayesift.forms.ngrams import NgramWeights
from bayesift.table.block import columns_of

MOST_FEATURES = 400  # more are replaced by WIDE_RANK principal components, and imputed by the mean
WIDE_RANK = 160
MOST_RANK, MOST_CLASS_VALUES = 48, 2**17  # bound the reduced rank, and classes x rank x rank
SPACE_ROWS = 4000  # bounds the rows that choose the components and the imputing regression
INDICATOR_VALUES = 2**12  # bounds a category's levels x indicators
INDICATOR_HEIGHT = 1.3  # the length of a level's indicator, in standard deviations of a number
FILL_RIDGE = 0.05  # added to the variances in the imputing regression


class FeatureSpace:
    """A prefix of the sample as rows x coordinates of `points`, and of fewer `reduced` ones.

    The points are the features that vary, or their principal components (`span`) if they are
    many. The reduced points lie along the `basis`, which a model stores. It has those of the
    `leading` principal axes of the points that expose no row. Either is None for all the points.
    """

    def __init__(self, stacker: Stacker) -> None:
        data, self.span, self.leading, self.basis = stacker.sample.data, None, None, None
        self.schema, self.transform = data.schema, choose_points(stacker.sample)
        self.active = self.transform.features.active
        points = self.transform.apply(data.block[: FEATURES.rows(data)])
        points = columns_of(points, ints(self.active.nonzero()[0]))
        if points.shape[1] > MOST_FEATURES:
            self.span = randomized_pca(_centred(points), WIDE_RANK, stacker.random, iterations=2)
            points = points @ self.span
        rank = min(math.isqrt(MOST_CLASS_VALUES // len(data.classes)), MOST_RANK)
        if points.shape[1] > rank or (self.span is not None and points.size):
            centred = _centred(points)
            self.leading = (
                np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :rank].copy()
            )
            numbers = stacker.sample.unit_numbers[: len(centred)]
            self.basis = shareable_axes(centred, self.leading, numbers, int(self.active.sum()))
        self.points, self.reduced = points, self.reduce(points)

    def reduce(self, points: Floats) -> Floats:
        return points if self.basis is None else points @ self.basis

    def linear(self, slopes: Floats, intercepts: Floats) -> Discriminants:
        """The form of points @ slopes + intercepts."""
        slopes = self._over_features(slopes)
        return Discriminants(self.transform, slopes, intercepts, None, (), np.empty(0))

    def curved(self, intercepts: Floats) -> Discriminants:
        """A form with no slopes, ready for a function of the reduced points."""
        slopes = np.zeros((len(self.active), len(intercepts)))
        return Discriminants(self.transform, slopes, intercepts, self._reduction, (), np.empty(0))

    def led_by(self, name: str, slopes: Floats) -> dict[str, float]:
        """A description with the two columns whose slopes differ most between the classes."""
        names, owners = self.schema.names, self.transform.features.owners(self.schema)
        spreads: Array = np.bincount(owners, self._over_features(slopes).var(axis=1), len(names))
        return {f"{name} led by {' and '.join(largest(names, spreads, 2))}": 1.0}

    @cached_property
    def _reduction(self) -> Floats | None:
        reduction = self.reduce(np.eye(self.points.shape[1]))
        return self._over_features(reduction) if reduction.shape[1] < len(self.active) else None

    def _over_features(self, matrix: Floats) -> Floats:
        """A linear map of the points as one of all the features."""
        out = np.zeros((len(self.active), matrix.shape[1]))
        out[self.active] = matrix if self.span is None else self.span @ matrix
        return out


def summed(forms: Iterable[Form]) -> tuple[Form, ...]:
    """The same evidence, with neighbouring forms of one space joined so that they share work."""
    joined: list[Form] = []
    for form in forms:
        last = joined[-1] if joined else None
        if (
            isinstance(form, Discriminants)
            and isinstance(last, Discriminants)
            and form.points is last.points
            and not (form.random_features and last.random_features)
        ):
            joined[-1] = Discriminants(
                form.points,
                last.slopes + form.slopes,
                last.intercepts + form.intercepts,
                last.basis if form.basis is None else form.basis,
                last.quadratics + form.quadratics,
                np.append(last.weights, form.weights),
                last.random_features or form.random_features,
            )
        elif (
            isinstance(form, NgramWeights)
            and isinstance(last, NgramWeights)
            and form.vocabularies is last.vocabularies
        ):
            joined[-1] = NgramWeights(form.vocabularies, last.slopes + form.slopes)
        else:
            joined.append(form)
    return tuple(joined)


def _centred(points: Floats) -> Floats:
    centred: Floats = points[:SPACE_ROWS] - points[:SPACE_ROWS].mean(axis=0)
    return centred


def choose_points(sample: TrainingSample) -> Points:
    """Standardised numbers and indicators of levels, and the regression that imputes them."""
    features, centred = _features(sample)
    if len(features) > MOST_FEATURES or centred.sum() < 2:
        return Points(features, None)
    points = Points(features, None).apply(sample.data.block[:SPACE_ROWS]) * centred
    precision = np.linalg.inv(_covariance(sample, points) + FILL_RIDGE * np.eye(len(centred)))
    owners = np.array(features.owners(sample.data.schema))
    same = owners[:, None] == owners
    return Points(features, -(precision * ~same) @ np.linalg.inv(precision * same))


def _covariance(sample: TrainingSample, points: Floats) -> Floats:
    """A shareable one. It leaves out a few rows of small classes, whose scatter could otherwise be
    had by subtracting that of the large classes, which the quadratic discriminants store."""
    numbers, labels = sample.unit_numbers[: len(points)], sample.data.labels[: len(points)]
    units, width = class_units(numbers, labels, len(sample.prior)), points.shape[1]
    small = are_exposed(units, width)
    if small.any() and not small.all() and are_exposed(units[small].sum(), width):
        points, units = points[~small[labels]], units[~small]
    if are_exposed(units.sum(), width):
        centred = points - points.mean(axis=0)
        axes = randomized_pca(centred, units.sum() // UNITS_AN_AXIS + 1, np.random.default_rng(0))
        axes = shareable_axes(centred, axes, numbers, width)
        scatter: Floats = axes @ ((scores := centred @ axes).T @ scores) @ axes.T
        np.fill_diagonal(scatter, np.square(points).sum(axis=0))
    else:
        scatter = points.T @ points
    return scatter / len(points)


def _features(sample: TrainingSample) -> tuple[Features, Flags]:
    """The features, and which of them are centred."""
    centre, scale = _standards(sample.sorted_numbers)
    coded = {
        at: _indicators(rows)
        for at, rows in enumerate(sample.level_rows)
        if np.count_nonzero(rows) <= INDICATOR_VALUES and 1 < rows[1:].max(initial=0) < rows.sum()
    }
    tables = [table for table, _ in coded.values()]
    widths = [table.shape[1] for table in tables]
    level_starts = starts_of([len(table) for table in tables])
    joined = np.zeros((level_starts[-1], max(widths, default=0)))
    for start, table in zip(level_starts, tables, strict=False):
        joined[start : start + len(table), : table.shape[1]] = table
    active = np.r_[scale > 0, np.ones(sum(widths), bool)]
    features = Features(
        centre, scale, ints([*coded]), level_starts, starts_of(widths), joined, active
    )
    return features, np.r_[scale > 0, np.repeat([flag for _, flag in coded.values()], widths) > 0]


def _standards(ordered: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and one over its deviation (0 if constant), after winsorising."""
    seen = ~np.isnan(ordered)
    counts, lines = seen.sum(axis=1), np.arange(len(ordered))
    trim = np.minimum(counts // 500 + 1, counts // 10)
    trim *= ordered[lines, trim] < ordered[lines, counts - 1 - trim]
    low, high = (np.nan_to_num(ordered[lines, at]) for at in (trim, counts - 1 - trim))
    # Measured in halves of the range, nothing below can overflow.
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    unit = ratio(1.0, half * (half > 1e-300))
    winsorised = (ordered.clip(low[:, None], high[:, None]) - middle[:, None]) * unit[:, None]
    mean = ratio(winsorised.sum(axis=1, where=seen), counts)
    variance = ratio(np.square(winsorised - mean[:, None]).sum(axis=1, where=seen), counts)
    return middle + mean * half, ratio(unit, np.sqrt(variance))


def _indicators(rows: Array) -> tuple[Floats, bool]:
    """Levels x coordinates from the rows in each slot, and whether they are centred.

    A missing value lies at the origin. Where those are common, leaving the indicators uncentred
    makes the origin a level of its own, and a level without an indicator then lies at the levels'
    mean. Otherwise one without rows, such as a new level, is NaN and so imputed.
    """
    levels, centred = rows[1:], rows[0] < max(5, 0.02 * rows.sum())
    most = min(MOST_INDICATORS, INDICATOR_VALUES // np.count_nonzero(rows))
    common = np.argsort(-levels, kind="stable")[: min(np.count_nonzero(levels > 1), most)]
    height = INDICATOR_HEIGHT
    if centred and np.count_nonzero(levels) == 2:  # one coordinate keeps the same distance
        common, height = common[:1], height * 2**0.5
    table = height * (
        (np.arange(len(levels))[:, None] == common) - centred * levels[common] / levels.sum()
    )
    if centred:
        table[levels == 0] = np.nan
    else:
        table[~table.any(axis=1)] = height * levels[common] / levels.sum()
    return table, bool(centred)
