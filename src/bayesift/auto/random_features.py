"""Ridge regression on random features (Rahimi and Recht, 2007).

It approximates the posterior mean of a Gaussian process on the classes' indicators, and so follows
a smoothly curved boundary. A feature is a point's distance from a random hyperplane.
"""

from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats, Singles
from bayesift.auto.component import Component, Stacker
from bayesift.auto.feature_space import FeatureSpace
from bayesift.auto.logistic_regression import learned_prefix
from bayesift.auto.ridge import solve_ridged, with_constant
from bayesift.auto.sample import Budget, TrainingSample, training_sums
from bayesift.forms.discriminants import Discriminants, RandomFeatures

# There is a feature for two rows, within these bounds on the matrix that each fold solves.
LEAST_RANDOM_FEATURES, MOST_RANDOM_FEATURES = 64, 384
RIDGE = 0.01  # as a share of the features' total variance


class RandomFeatureRidge(Component):
    name, prior_weight = "random-feature ridge regression", 0.15
    budget, smooth = Budget(most_rows=2000), True
    costly = True

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.space = stacker.shared(FeatureSpace)
        if (prefix := learned_prefix(self, self.space)) is None:
            return None
        points = self.space.reduced[: len(self.sample.validation_weights)]
        (rows, rank), centre = points.shape, points.mean(axis=0)
        count = min(max(rows // 2, LEAST_RANDOM_FEATURES), MOST_RANDOM_FEATURES, rows)
        directions, points = stacker.random.standard_normal((rank, count)), points - centre
        spread = np.sqrt(((points.T @ points / rows) @ directions * directions).sum(axis=0).clip(0))
        places = spread * stacker.random.standard_normal(count)
        features = points.astype(np.float32) @ directions.astype(np.float32)
        features -= places.astype(np.float32)
        design, origin = with_constant(np.abs(features, out=features))
        fits = _fit_ridge(prefix, design, RIDGE * origin[-1] ** 2)
        self.features = RandomFeatures(directions, places + centre @ directions, fits[-1][:-1])
        self.intercepts = origin @ fits[-1]
        return self.sample.out_of_fold(
            lambda fold, rows: (design[rows] @ fits[fold].astype(np.float32)).T
        )

    def form(self, weight: float) -> Discriminants:
        features = replace(self.features, slopes=weight * self.features.slopes)
        return replace(self.space.curved(weight * self.intercepts), random_features=features)


def _fit_ridge(sample: TrainingSample, design: Singles, ridge: float) -> Floats:
    """Fits x columns x classes of coefficients, without each fold and last on all rows.

    The target is 4 (indicator - the fit's class shares), which is about on the scale of log odds.
    The features are bounded, so the ridge lies far above the rounding of single precision, even
    after a fold's products are subtracted from those of all.
    """
    (folds, classes), roots = sample.data.shape, np.sqrt(sample.weights, dtype=np.float32)[:, None]
    indicators = 4 * roots * (sample.data.labels[:, None] == np.arange(classes))
    width = design.shape[1]
    grams, products = (
        np.empty((folds + 1, width, width), np.float32),
        np.empty((folds, width, classes)),
    )
    for fold, rows in enumerate(sample.held_out):
        weighted = design[rows] * roots[rows]
        np.matmul(weighted.T, weighted, out=grams[fold])
        products[fold] = weighted.T @ indicators[rows]
    products = training_sums(products)
    products -= products.sum(axis=2, keepdims=True) * sample.training_shares[:, None]
    np.sum(grams[:-1], axis=0, out=grams[-1])
    np.subtract(grams[-1], grams[:-1], out=grams[:-1])
    return solve_ridged(grams, np.full(folds + 1, ridge), products)
