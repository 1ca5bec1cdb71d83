"""Novelty detection: a Mahalanobis distance to the classes, and its conformal quantiles."""

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints, ratio, starts_of
from bayesift.fitting.credence import class_units, unit_numbers
from bayesift.fitting.randomized_pca import randomized_pca
from bayesift.fitting.shareable import shareable_axes, shareable_by_class
from bayesift.forms.features import Features
from bayesift.forms.gaussians import ClassGaussians
from bayesift.model.conformal import ConformalQuantiles
from bayesift.model.novelty import Novelty, View, normal_deviates
from bayesift.table.folds import in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.terms.marginals import Marginals

MOST_LEVELS = 8  # indicators for a category; its rarer levels share what is left
MOST_RANK, COVARIANCE_VALUES = 32, 2**15  # bound the rank, and classes x rank x rank
FOLDS, FOLD_VALUES = 10, 2**16  # bound the folds, and folds x values beyond five folds
HALVED_FROM = 1500  # rows from which one split replaces the folds
INDICATOR_RIDGE = 0.05  # added to an indicator's variance
LEAST_VARIANCE, LEAST_SHRINKAGE = 1e-6, 1e-3  # keep the covariances invertible
LEAST_SQUARE = 0.1  # added to a mean square, so that a row at its class's mean has a logarithm
POOLED_ROWS = 15.0  # the weight of the pooled covariance in each class's


def fit_novelty(data: Labelled) -> tuple[Novelty | None, ConformalQuantiles]:
    """The distance, and its conformal quantiles. `data` is a bounded sample, with weights.

    Many rows are halved: one half gives the distance and the other its quantiles. Fewer are
    scored fold by fold, and then all give the distance, which errs toward fewer alarms.
    """
    assert data.weights is not None
    view = _view(data)
    numbers, unit = view.apply(data.block), unit_numbers(data)
    halved = len(data) >= HALVED_FROM and np.bincount(data.labels)[data.labels].min() >= 20
    halved = halved and units(data) >= HALVED_FROM / 10
    data = in_folds(data, 2 if halved else min(max(FOLD_VALUES // (numbers.size + 1), 5), FOLDS))
    novelty, held_out = None, _HeldOutDistances(data)
    for fold in range(1 if halved else data.fold_count):
        fitted = np.asarray(data.folds != fold)
        if novelty := _distance(view, numbers[fitted], data.labels[fitted], unit[fitted]):
            held_out.add(np.flatnonzero(~fitted), novelty, numbers, np.unique(data.labels[fitted]))
    if not halved:
        novelty, fitted = _distance(view, numbers, data.labels, unit), np.ones(len(data), bool)
    spreads = held_out.spreads()
    novelty = novelty and replace(novelty, spreads=spreads[np.unique(data.labels[fitted])])
    return novelty, held_out.quantiles(spreads)


class _HeldOutDistances:
    """Each row's mean square to its `own` class and to the `nearest`, or NaN if it has none."""

    def __init__(self, data: Labelled) -> None:
        self.data, self.nearest_class = data, np.zeros(len(data), int)
        self.own, self.nearest, self.freedom = np.full((3, len(data)), np.nan)

    def add(self, rows: Array, novelty: Novelty, numbers: Floats, classes: Array) -> None:
        """From a distance that was fitted to other rows, which had these classes."""
        squares, self.freedom[rows] = novelty.mean_squares(numbers[rows])
        lines, labels = np.arange(len(rows)), self.data.labels[rows]
        places, nearest = classes.searchsorted(labels).clip(max=len(classes) - 1), squares.argmin(1)
        self.own[rows] = np.where(classes[places] == labels, squares[lines, places], np.nan)
        self.nearest[rows], self.nearest_class[rows] = squares[lines, nearest], classes[nearest]

    def spreads(self) -> Floats:
        """How many times a class's geometric mean square exceeds that of all rows, and at least 1.

        A small class borrows its covariance from the others. If it is wider than they are, its own
        rows would bear most of the alarms.
        """
        if not len(rows := np.flatnonzero(self.own > 0)):
            return np.ones(len(self.data.classes))
        logs, labels = np.log(self.own[rows] + LEAST_SQUARE), self.data.labels[rows]
        logs -= np.average(logs, weights=self.data.kernel_weights[rows])
        sums, counts = (np.bincount(labels, each, len(self.data.classes)) for each in (logs, None))
        spreads: Floats = np.exp(ratio(sums, counts).clip(0, 100))
        return spreads

    def quantiles(self, spreads: Floats) -> ConformalQuantiles:
        """A third class could be nearer still after the spreads, which means fewer alarms."""
        own, nearest = self.own / spreads[self.data.labels], spreads[self.nearest_class]
        scores = normal_deviates(np.fmin(own, self.nearest / nearest), self.freedom)
        rows, groups = np.flatnonzero(~np.isnan(scores)), self.data.groups
        weights = self.data.kernel_weights[rows]
        return ConformalQuantiles.of(
            scores[rows], weights, None if groups is None else groups[rows]
        )


def _view(data: Labelled) -> View:
    """Positive columns are amounts, whose spread tends to grow with them. The root evens it."""
    owners, levels = [], []
    for slot, codes in enumerate(data.block.codes.T):
        counts = np.bincount(codes + 1)[1:]
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:-1][:MOST_LEVELS]
        levels += common.tolist()
        owners += [slot] * len(common)
    return View(np.count_nonzero(data.block.numbers <= 0, axis=0) == 0, ints(owners), ints(levels))


def _distance(view: View, numbers: Floats, labels: Ints, unit: Ints) -> Novelty | None:
    """In units of the pooled standard deviations, and on principal components if they are many."""
    if len(numbers) < 2:
        return None
    labels = ints(np.unique(labels, return_inverse=True)[1])
    marginals, residuals = _moments(numbers, labels)
    variance, active = marginals.pooled[0], marginals.varies[0] & (marginals.pooled[0] > 1e-280)
    active = active & ~_varies_once(numbers)
    if not active.any():
        return None
    ridge = np.where(np.arange(len(active)) < len(view.rooted), 0, INDICATOR_RIDGE)
    scale = ratio(active, np.sqrt(variance + ridge))
    # A missing value sits at its class's mean, and the column keeps its variance.
    residuals *= scale * np.sqrt(ratio(len(numbers), marginals.count[0]))
    means, ridge = marginals.apart[0] * scale, ridge * scale**2 + ~active
    rank = min(max(math.isqrt(COVARIANCE_VALUES // len(means)), 4), MOST_RANK)
    basis, outside, slack = None, 1.0, 1.0
    if len(active) > rank:
        rank = min(rank, max(len(numbers) // 4, 1))
        basis, outside = _components(residuals + means[labels], rank, unit, active.sum())
        # So many directions would drown the few in the basis, unless both sums spread alike.
        slack = math.sqrt(max(active.sum() / basis.shape[1] - 1, 1))
        residuals, means, ridge = residuals @ basis, means @ basis, ridge @ basis**2
    factors = np.linalg.cholesky(_covariances(residuals, labels, unit, means, ridge))
    whitening = np.tril(np.linalg.inv(factors))
    none, starts = ints([]), starts_of([])
    features = Features(marginals.centre[0], scale, none, starts, starts, np.empty((0, 0)), active)
    shape = means, whitening, (whitening @ means[:, :, None])[:, :, 0], np.zeros(len(means))
    return Novelty(view, ClassGaussians(features, basis, outside * slack, 0.0, *shape), slack)


def _varies_once(numbers: Floats) -> Flags:
    """The columns in which a single row differs from the others. No held-out row can show how far
    such a column strays, since it is constant without that row."""
    if len(numbers) < 3:
        return np.zeros(numbers.shape[1], bool)
    usual = np.sort(numbers[:3], axis=0)[1]
    once: Flags = np.count_nonzero(numbers != usual, axis=0) == 1
    return once


def _moments(numbers: Floats, labels: Ints) -> tuple[Marginals, Floats]:
    """The class moments, and each row less its class's mean, with 0 where a value is missing."""
    members = (np.arange(labels.max() + 1)[:, None] == labels).astype(np.float64)
    seen = ~np.isnan(numbers)
    filled, weight = np.where(seen, numbers, 0), members @ seen
    means = ratio(members @ filled, weight)
    filled -= means[labels]
    filled *= seen
    return Marginals(weight[None], means[None], (members @ filled**2)[None]), filled


def _components(points: Floats, rank: int, unit: Ints, features: int) -> tuple[Floats, float]:
    """The leading principal axes that expose no unit, and the mean variance in other directions."""
    basis = randomized_pca(points, rank, np.random.default_rng(0))
    basis = shareable_axes(points, basis, unit, features)
    left = np.vdot(points, points) - np.square(points @ basis).sum()
    outside = left / max(len(points) - basis.shape[1] - 1, 1) / max(features - basis.shape[1], 1)
    return basis, max(float(outside), LEAST_VARIANCE)


def _covariances(
    residuals: Floats, labels: Ints, unit: Ints, means: Floats, ridge: Floats
) -> Floats:
    """Each class's covariance, drawn toward the pooled one and then toward its diagonal."""
    (rows, rank), sizes = residuals.shape, np.bincount(labels)[:, None, None]
    runs = np.split(residuals[labels.argsort(kind="stable")], sizes.cumsum()[:-1])
    scatter = np.stack([run.T @ run for run in runs])
    (scatter,), (summed,) = shareable_by_class(
        scatter[None], class_units(unit, labels, len(means))[None]
    )
    pooled = summed / max(rows - len(means), 1)
    covariances = (scatter + POOLED_ROWS * pooled) / (sizes - 1 + POOLED_ROWS) * (1 + 1 / sizes)
    variances = np.einsum("kii->ki", covariances) + ridge + LEAST_VARIANCE
    # The correlations' sampling variance over their size, but no more than the rows call for.
    size = np.vdot(pooled, pooled) - np.square(pooled.diagonal()).sum()
    shrinkage = min(rank**2 / rows / (size + 1e-9), rank / (rank + rows))
    covariances *= 1 - max(shrinkage, LEAST_SHRINKAGE)
    np.einsum("kii->ki", covariances)[...] = variances
    # The emphasis acts on the whitened features, so that the thin directions stay where they are.
    values, vectors = np.linalg.eigh(covariances.mean(axis=0))
    root = (vectors * values**0.25) @ (vectors * values**0.25).T
    emphasis = _emphasis(
        np.square(residuals) / variances[labels], means[labels] ** 2 / variances.mean(axis=0)
    )
    stretch = root / emphasis @ np.linalg.inv(root)
    stretched: Floats = stretch @ covariances @ stretch.T
    return stretched


def _emphasis(within: Floats, between: Floats) -> Floats:
    """A factor for each feature, from rows x features squares within and between the classes.

    A new class is likeliest to differ where the known ones do, and outliers say little of it.
    """
    kurtosis = np.square(within).mean(axis=0).clip(3, 12)
    emphasis: Floats = ((1 + between.mean(axis=0)).clip(1, 100) / kurtosis) ** 0.25
    return emphasis / math.sqrt(np.square(emphasis).mean())
