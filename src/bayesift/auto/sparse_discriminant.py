"""A linear discriminant with a sparse prior, for tables of very many numbers of which few matter.

The other smooth components see such a table through its principal components, where a few
informative columns are lost among thousands. Here a column's class means differ with some small
probability (a spike-and-slab prior), which is estimated from all the columns together.
"""

import numpy as np
from scipy.special import expit

from bayesift.arrays import Array, Floats, ints, ratio, starts_of
from bayesift.auto.component import Component, Stacker, largest
from bayesift.auto.feature_space import MOST_FEATURES
from bayesift.auto.sample import FEATURES, training_sums
from bayesift.forms.discriminants import LIMIT, Discriminants, Points
from bayesift.forms.features import Features

REACH = 2.0  # robust standard deviations, within which a value is held
SLAB = 0.25  # the variance of an informative column's class means, over that within the classes
FEWEST, MOST = 2, 30  # bound the expected number of informative columns
MOST_COLUMNS = 3 * MOST  # have a slope
LEAST_VARIANCE = 0.05  # within the classes, as a share of the column's own


class SparseDiscriminant(Component):
    """LDA on the likeliest columns, each with a ridge of its variance over its probability."""

    name, prior_weight = "sparse linear discriminant", 0.3
    budget, smooth = FEATURES, True

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        sample = self.sample
        if len(sample.data.schema.numeric) <= MOST_FEATURES:
            return None
        self.centre, self.scale = _standards(sample.sorted_numbers)
        data, (folds, classes) = sample.data[: self.rows], sample.data.shape
        points, weights = _points(self.centre, self.scale).apply(data.block), data.kernel_weights
        members = np.equal.outer(np.arange(folds * classes), data.cells) * weights
        members = training_sums(members.reshape(folds, classes, -1))
        rows, squares = members.sum(axis=1), np.square(points)
        self.fits = [
            _fit(points, *each)
            for each in zip(members, members @ points, rows @ squares, strict=True)
        ]

        def score(fold: int, held_out: Array) -> Floats:
            slots, slopes, intercepts = self.fits[fold]
            evidence: Floats = (points[held_out[:, None], slots] @ slopes + intercepts).T
            return evidence

        return sample.out_of_fold(score)

    def form(self, weight: float) -> Discriminants:
        slots, slopes, intercepts = self.fits[-1]
        kept, spread = np.zeros(len(self.scale)), np.zeros((len(self.scale), len(intercepts)))
        kept[slots], spread[slots] = 1, weight * slopes
        points = _points(kept * self.centre, kept * self.scale)
        return Discriminants(
            points, spread, weight * intercepts, np.zeros((len(kept), 1)), (), np.empty(0)
        )

    def describe(self) -> dict[str, float]:
        leading = largest(self.sample.data.schema.names, self.importances(), 2)
        return {f"{self.name} led by {' and '.join(leading)}": 1.0}

    def importances(self) -> Floats:
        schema, (slots, slopes, _) = self.sample.data.schema, self.fits[-1]
        columns = np.take(schema.numeric, slots)
        return np.bincount(columns, slopes.var(axis=1), len(schema.names)).astype(np.float64)


def _points(centre: Floats, scale: Floats) -> Points:
    none = ints([]), starts_of([]), starts_of([]), np.empty((0, 0))
    return Points(Features(centre, scale, *none, scale > 0), None)


def _standards(ordered: Floats) -> tuple[Floats, Floats]:
    """From columns x sorted values: a centre and scale that put REACH deviations at the LIMIT.

    They come from the means of three fifths of the values, so that none is one row's own.
    """
    counts = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    sums = np.nan_to_num(ordered.clip(-1e100, 1e100)).cumsum(axis=1)
    ends = (counts * np.array([0.06, 0.26, 0.4, 0.6, 0.74, 0.94])).astype(int)
    parts = np.diff(np.take_along_axis(sums, ends, axis=1))[:, ::2]
    low, centre, high = ratio(parts, np.diff(ends)[:, ::2]).T
    spread = (high - low) / 2
    return centre.copy(), ratio(LIMIT / REACH, spread * (spread > 1e-9 * np.abs(centre) + 1e-100))


def _fit(
    points: Floats, members: Floats, sums: Floats, squares: Floats
) -> tuple[Array, Floats, Floats]:
    """The chosen slots, their slopes and the intercepts. `members` is classes x rows of weights,
    and `sums` (by class) and `squares` are the weighted ones of the points."""
    sizes = members.sum(axis=1)
    total, centre = max(sizes.sum(), 1.0), sums.sum(axis=0) / max(sizes.sum(), 1e-9)
    means = (ratio(sums, sizes[:, None]) - centre) * (sizes[:, None] > 0)
    scatter = squares - total * centre**2
    explained = ratio(sizes @ means**2, scatter * (scatter > 1e-9)).clip(0, 0.99)
    chances = _inclusion(-total / 2 * np.log1p(-explained), total, int(np.count_nonzero(sizes)) - 1)
    slots = np.sort(np.argpartition(-chances, MOST_COLUMNS)[:MOST_COLUMNS])
    means, centre = means[:, slots], centre[slots]
    residuals = points[:, slots] - centre - (members > 0).T @ means
    pooled = (residuals.T * members.sum(axis=0)) @ residuals / total
    variances = pooled.diagonal() + LEAST_VARIANCE * scatter[slots] / total + 1e-3
    slopes = np.linalg.solve(pooled + np.diag(variances / (chances[slots] + 1e-12)), means.T)
    return slots, slopes, -centre @ slopes - 0.5 * (slopes * means.T).sum(axis=0)


def _inclusion(log_ratios: Floats, rows: float, freedom: int) -> Floats:
    """Each column's posterior probability of being informative, from its log likelihood ratio.

    The prior probability is found by EM, with the expected number of columns held within bounds.
    """
    slab = SLAB * rows
    factors = log_ratios * slab / (1 + slab) - freedom / 2 * np.log1p(slab)
    count = len(factors)
    factors = factors - max(np.partition(factors, -MOST)[-MOST] - np.log(count / MOST), 0)
    expected = float(MOST)
    for _ in range(6):
        chances: Floats = expit(factors + np.log(expected / count))
        expected = float(np.clip(chances.sum(), FEWEST, MOST))
    return chances
