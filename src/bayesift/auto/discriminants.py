"""Linear and quadratic discriminant analysis over all columns, each at two strengths of shrinkage.

Points are standardised and bounded, so plain sums of products lose no digit that matters here.
The first axis of each array has the fit without each fold, and last the fit to all rows.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayesift.arrays import Floats, ratio, starts_of
from bayesift.auto.component import Component, Stacker
from bayesift.auto.feature_space import FeatureSpace
from bayesift.auto.ridge import solve_ridged
from bayesift.auto.sample import FEATURES, training_sums
from bayesift.fitting.credence import class_units
from bayesift.fitting.shareable import shareable_in_shape_of, shareable_sum
from bayesift.forms.discriminants import Discriminants, Quadratic

# With so many features for each reduced one, a row's reduced point says little that is its own.
SLIGHT_RANK = 4


class LDA(Component):
    """Gaussians with the pooled covariance, plus `ridge` + 0.1 features / rows on its diagonal."""

    name, prior_weight, ridge = "linear discriminant", 0.08, 0.003
    budget, smooth = FEATURES, True

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.space = space = stacker.shared(FeatureSpace)
        if not self.suits(space):
            return None
        moments = stacker.shared(PrefixMoments, self.rows)
        means = moments.means.swapaxes(1, 2)
        self.slopes = self.solve(moments, means)
        self.intercepts = -0.5 * (self.slopes * means).sum(axis=1)
        return self.sample.out_of_fold(
            lambda fold, rows: (space.points[rows] @ self.slopes[fold] + self.intercepts[fold]).T
        )

    def suits(self, space: FeatureSpace) -> bool:
        return bool(space.points.size)

    def solve(self, moments: "PrefixMoments", means: Floats) -> Floats:
        """The slopes. They and the `means` are fits x features x classes."""
        ridges = self.ridge + 0.1 * means.shape[1] / moments.total.ravel()
        return solve_ridged(moments.pooled, ridges, means)

    def form(self, weight: float) -> Discriminants:
        return self.space.linear(weight * self.slopes[-1], weight * self.intercepts[-1])

    def describe(self) -> dict[str, float]:
        return self.space.led_by(self.name, self.slopes[-1])


class ShrunkLDA(LDA):
    name, prior_weight, ridge = "shrunk linear discriminant", 0.05, 0.3
    steady = True


class QDA(Component):
    """A Gaussian for each class in the reduced space, with `ridge` on its diagonal.

    The pooled covariance counts for 2 + `shrinkage` * rank rows in that of each class.
    """

    name, prior_weight, shrinkage, ridge = "quadratic discriminant", 0.18, 0.2, 0.002
    budget, smooth = FEATURES, True

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.space = space = stacker.shared(FeatureSpace)
        if not (rank := space.reduced.shape[1]):
            return None
        moments, log_prior = stacker.shared(PrefixMoments, self.rows), np.log(self.sample.prior)
        pooled = (moments.summed_scatter / moments.total)[:, None]
        added = self.shrinkage * rank + 2
        covariance = (moments.scatter + added * pooled) / (moments.weight[..., None, None] + added)
        covariance += self.ridge * np.eye(rank)
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
        centres = (whitening @ space.reduce(moments.means)[..., None])[..., 0]
        heights = log_prior + np.log(whitening.diagonal(axis1=2, axis2=3)).sum(axis=2)
        self.fits = list(map(Quadratic, whitening, centres, heights))
        return self.sample.out_of_fold(
            lambda fold, rows: self.fits[fold].evidence(space.reduced[rows]) - log_prior[:, None]
        )

    def form(self, weight: float) -> Discriminants:
        form = self.space.curved(-weight * np.log(self.sample.prior))
        return replace(form, quadratics=(self.fits[-1],), weights=np.array([weight]))


class ShrunkQDA(QDA):
    name, prior_weight, shrinkage, ridge = "shrunk quadratic discriminant", 0.06, 1.0, 0.1
    untested_weight = 0.1  # enough to rank the classes, and too little to be sure of any


class PrefixMoments:
    """Of the first `rows` points: each class's `weight` and `means`, the `pooled` covariance
    (divided by the `total` weight), and each class's centred `scatter` in the reduced space,
    with their `summed_scatter`. Those two reach the model, and so are made shareable."""

    def __init__(self, stacker: Stacker, rows: int) -> None:
        sample, space = stacker.sample, stacker.shared(FeatureSpace)
        (folds, classes), cells = sample.data.shape, sample.data.cells[:rows]
        order = cells.argsort(kind="stable")
        roots = np.sqrt(sample.weights[order])
        points = space.points.take(order, axis=0)
        points *= roots[:, None]
        bounds = starts_of(np.bincount(cells, minlength=folds * classes)).tolist()
        reduced, runs = space.reduce(points), [slice(*pair) for pair in pairwise(bounds)]
        by_cell = (
            np.bincount(cells[order], roots**2, folds * classes),
            np.array([roots[run] @ points[run] for run in runs]),
            np.array([reduced[run].T @ reduced[run] for run in runs]),
        )
        self.weight, sums, class_products = (
            training_sums(part.reshape(folds, classes, *part.shape[1:])) for part in by_cell
        )
        self.total = np.maximum(self.weight.sum(axis=1), 1)[:, None, None]
        self.means = ratio(sums, self.weight[..., None])
        products = np.empty((folds, points.shape[1], points.shape[1]))
        for fold, (start, stop) in enumerate(pairwise(bounds[::classes])):
            np.matmul(points[start:stop].T, points[start:stop], out=products[fold])
        self.pooled = training_sums(products)
        for pooled, summed, means, total in zip(
            self.pooled, sums, self.means, self.total, strict=True
        ):
            pooled -= summed.T @ means
            pooled *= 1 / total
        outer = space.reduce(sums)[..., None] * space.reduce(self.means)[..., None, :]
        self.scatter = class_products - outer
        self.summed_scatter = self.scatter.sum(axis=1)
        if reduced.shape[1] * SLIGHT_RANK > space.active.sum():
            units = class_units(sample.unit_numbers[:rows], cells, folds * classes)
            units = training_sums(units.reshape(folds, classes))
            self.summed_scatter = shareable_sum(self.scatter, units)
            self.scatter = shareable_in_shape_of(self.summed_scatter, self.scatter, units)
