"""Novelty detection: a Mahalanobis distance to the classes, and its conformal quantiles."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    diagonals,
    ints,
    ratio,
    starts_of,
    symmetric_roots,
)
from bayesift.fitting.credence import unit_numbers
from bayesift.fitting.randomized_pca import randomized_pca
from bayesift.fitting.shareable import shareable_axes, shareable_scatter, shareable_sum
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
    held_out, folds = _HeldOutDistances(data), np.arange(1 if halved else data.fold_count + 1)
    fitted = np.asarray(data.folds != folds[:, None])  # unless halved, the last has all the rows
    distances = _distances(view, numbers, data.labels, unit, fitted)
    for rows, distance in zip(fitted[: data.fold_count], distances, strict=False):
        if distance:
            held_out.add(np.flatnonzero(~rows), distance, numbers, np.unique(data.labels[rows]))
    spreads, last = held_out.spreads(), distances[-1]
    novelty = last and replace(last, spreads=spreads[np.unique(data.labels[fitted[-1]])])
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


def _distances(
    view: View, numbers: Floats, labels: Ints, unit: Ints, fitted: Flags
) -> list[Novelty | None]:
    """A distance for each line of `fitted`, which is fits x rows, or None if no column varies.

    It is in units of the pooled standard deviations. Many columns give way to principal components,
    which each fit has of its own; with few, all the fits are made at once.
    """
    classes = np.count_nonzero(np.bincount(labels))
    most = min(max(math.isqrt(COVARIANCE_VALUES // classes), 4), MOST_RANK)
    rank = most if numbers.shape[1] > most else None
    if rank is None and len(fitted) > 1:
        return _fitted_together(view, numbers, labels, unit, fitted, None)

    def alone(rows: Flags) -> Novelty | None:
        chosen = numbers[rows], labels[rows], unit[rows], rows[None, rows]
        return _fitted_together(view, *chosen, rank)[0] if rows.sum() > 1 else None

    return [*map(alone, fitted)]


def _fitted_together(
    view: View, numbers: Floats, labels: Ints, unit: Ints, fitted: Flags, rank: int | None
) -> list[Novelty | None]:
    """As `_distances`. With a `rank` there is one fit, to all the rows, on so many components."""
    labels = ints(np.unique(labels, return_inverse=True)[1])
    members = (np.arange(labels.max() + 1)[:, None] == labels) * fitted[:, None].astype(np.float64)
    marginals, residuals = _moments(numbers, labels, members)
    active = marginals.varies & (marginals.pooled > 1e-280) & ~_varies_once(numbers, fitted)
    sizes = members.sum(axis=2)
    if not active.any():
        return [None] * len(fitted)
    ridge = np.where(np.arange(active.shape[1]) < len(view.rooted), 0, INDICATOR_RIDGE)
    scale = ratio(active, np.sqrt(marginals.pooled + ridge))
    # A missing value sits at its class's mean, and the column keeps its variance.
    residuals *= (scale * np.sqrt(ratio(sizes.sum(axis=1)[:, None], marginals.count)))[:, None]
    means, ridge = marginals.apart * scale[:, None], ridge * scale**2 + ~active
    basis, outside, slack = None, 1.0, 1.0
    if rank is not None:
        rank = min(rank, max(len(numbers) // 4, 1))
        basis, outside = _components(residuals[0] + means[0, labels], rank, unit, active.sum())
        # So many directions would drown the few in the basis, unless both sums spread alike.
        slack = math.sqrt(max(active.sum() / basis.shape[1] - 1, 1))
        residuals, means, ridge = residuals @ basis, means @ basis, ridge @ basis**2
    # A unit lies in one class and one fold, so one of its rows stands for it.
    firsts = np.unique(unit, return_index=True)[1]
    classes = _Classes(labels, sizes, members[:, :, firsts].sum(axis=2).astype(int), means)
    whitening = np.tril(np.linalg.inv(np.linalg.cholesky(_covariances(residuals, classes, ridge))))
    arrays = means, whitening, (whitening @ means[..., None])[..., 0], np.zeros(sizes.shape)
    no_categories = ints([]), starts_of([]), starts_of([]), np.empty((0, 0))

    def distance(fit: int) -> Novelty:
        features = Features(marginals.centre[fit], scale[fit], *no_categories, active[fit])
        by_class = [each[fit, sizes[fit] > 0] for each in arrays]
        return Novelty(
            view, ClassGaussians(features, basis, outside * slack, 0.0, *by_class), slack
        )

    return [distance(fit) if active[fit].any() else None for fit in range(len(fitted))]


class _Classes(NamedTuple):
    """The rows' `labels`, and fits x classes of rows (`sizes`), `units` and `means`."""

    labels: Ints
    sizes: Floats
    units: Array
    means: Floats


def _varies_once(numbers: Floats, fitted: Flags) -> Flags:
    """Fits x columns in which a single row differs from the others. No held-out row can show how
    far such a column strays, since it is constant without that row."""
    first = numbers[(~fitted).argsort(axis=1, kind="stable")[:, :3]]
    usual = np.sort(first, axis=1)[:, first.shape[1] // 2, None]
    differing = (fitted[:, None].astype(np.float32) @ (numbers != usual))[:, 0]
    once: Flags = (differing == 1) & (fitted.sum(axis=1, keepdims=True) > 2)
    return once


def _moments(numbers: Floats, labels: Ints, members: Floats) -> tuple[Marginals, Floats]:
    """From fits x classes x rows of indicators: the class moments, and fits x rows x columns of
    each value less its class's mean, with 0 where it is missing or its row is not fitted."""
    seen = ~np.isnan(numbers)
    filled, weight = np.where(seen, numbers, 0), members @ seen
    means = ratio(members @ filled, weight)
    residuals = filled - means.take(labels, axis=1)
    residuals *= seen & (members.sum(axis=1)[..., None] > 0)
    return Marginals(weight, means, members @ residuals**2), residuals


def _components(points: Floats, rank: int, unit: Ints, features: int) -> tuple[Floats, float]:
    """The leading principal axes that expose no unit, and the mean variance in other directions."""
    basis = randomized_pca(points, rank, np.random.default_rng(0))
    basis = shareable_axes(points, basis, unit, features)
    left = np.vdot(points, points) - np.square(points @ basis).sum()
    outside = left / max(len(points) - basis.shape[1] - 1, 1) / max(features - basis.shape[1], 1)
    return basis, max(float(outside), LEAST_VARIANCE)


def _covariances(residuals: Floats, classes: _Classes, ridge: Floats) -> Floats:
    """Fits x classes of covariances, drawn toward the pooled one and then toward the diagonal."""
    rank, sizes, present = residuals.shape[2], classes.sizes[..., None, None], classes.sizes > 0
    runs = (residuals[:, classes.labels == k] for k in range(present.shape[1]))
    scatter = np.stack([run.swapaxes(1, 2) @ run for run in runs], axis=1)
    summed = shareable_sum(scatter, classes.units)
    scatter = shareable_scatter(scatter, classes.units)
    rows, counts = np.maximum(classes.sizes.sum(axis=1), 1), np.maximum(present.sum(axis=1), 1)
    pooled = summed / np.maximum(rows - counts, 1)[:, None, None]
    covariances = (scatter + POOLED_ROWS * pooled[:, None]) / (sizes - 1 + POOLED_ROWS)
    covariances *= 1 + 1 / np.maximum(sizes, 1)
    variances = diagonals(covariances) + ridge[:, None] + LEAST_VARIANCE
    # The correlations' sampling variance over their size, but no more than the rows call for.
    size = (np.square(pooled) * (1 - np.eye(rank))).sum(axis=(1, 2))
    shrinkage = np.minimum(rank**2 / rows / (size + 1e-9), rank / (rank + rows))
    covariances *= 1 - np.maximum(shrinkage, LEAST_SHRINKAGE)[:, None, None, None]
    diagonals(covariances)[...] = variances
    # The emphasis acts on the whitened features, so that the thin directions stay where they are.
    shares = (present | ~present.any(axis=1, keepdims=True)) / counts[:, None]
    mean = np.einsum("fk,fkij->fij", shares, covariances)
    root, inverse = symmetric_roots(mean)
    within = np.square(np.square(residuals) / variances.take(classes.labels, axis=1))
    between = np.einsum("fk,fki->fi", classes.sizes, classes.means**2) / diagonals(mean)
    emphasis = _emphasis(np.einsum("fri->fi", within) / rows[:, None], between / rows[:, None])
    stretch = (root / emphasis[:, None] @ inverse)[:, None]
    stretched: Floats = stretch @ covariances @ stretch.swapaxes(2, 3)
    return stretched


def _emphasis(kurtosis: Floats, between: Floats) -> Floats:
    """Fits x features of factors, from the kurtosis within the classes and the variance between.

    A new class is likeliest to differ where the known ones do, and outliers say little of it.
    """
    emphasis = ((1 + between).clip(1, 100) / kurtosis.clip(3, 12)) ** 0.25
    scaled: Floats = emphasis / np.sqrt(np.square(emphasis).mean(axis=1, keepdims=True))
    return scaled
