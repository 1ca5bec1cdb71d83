"""Ridge regression on random features (Rahimi and Recht, 2007).

It approximates the posterior mean of a Gaussian process on the classes' indicators, and so follows
a smoothly curved boundary. A feature is a point's distance from a random hyperplane.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesift.arrays import Floats
from bayesift.auto.component import Component, Stacker
from bayesift.auto.feature_space import FeatureSpace
from bayesift.auto.logistic_regression import learned_prefix, with_constant
from bayesift.auto.sample import Budget, TrainingSample, training_sums
from bayesift.forms.discriminants import Discriminants, RandomFeatures

MOST_RANDOM_FEATURES = 384  # bounds the matrix that each fold solves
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
        directions = stacker.random.standard_normal((rank, min(rows, MOST_RANDOM_FEATURES)))
        features = (points - centre) @ directions
        spread = np.sqrt(np.einsum("rc,rc->c", features, features) / rows)
        features -= (places := spread * stacker.random.standard_normal(len(spread)))
        design, origin = with_constant(np.abs(features, out=features))
        fits = _fit_ridge(prefix, design, RIDGE * origin[-1] ** 2)
        self.features = RandomFeatures(directions, places + centre @ directions, fits[-1][:-1])
        self.intercepts = origin @ fits[-1]
        return self.sample.out_of_fold(lambda fold, rows: (design[rows] @ fits[fold]).T)

    def form(self, weight: float) -> Discriminants:
        features = replace(self.features, slopes=weight * self.features.slopes)
        return replace(self.space.curved(weight * self.intercepts), random_features=features)


def _fit_ridge(sample: TrainingSample, design: Floats, ridge: float) -> list[Floats]:
    """Columns x classes of coefficients, without each fold and last on all rows.

    The target is 4 (indicator - the fit's class shares), which is about on the scale of log odds.
    """
    (folds, classes), roots = sample.data.shape, np.sqrt(sample.weights)[:, None]
    indicators = 4 * roots * (sample.data.labels[:, None] == np.arange(classes))
    width = design.shape[1]
    grams, products = np.empty((folds, width, width)), np.empty((folds, width, classes))
    for fold, rows in enumerate(map(sample.held_out, range(folds))):
        weighted = design[rows] * roots[rows]
        np.matmul(weighted.T, weighted, out=grams[fold])
        products[fold] = weighted.T @ indicators[rows]
    grams, products = training_sums(grams), training_sums(products)
    products -= products.sum(axis=2, keepdims=True) * sample.training_shares[:, None]
    np.einsum("fii->fi", grams)[...] += ridge
    return [
        cho_solve(cho_factor(gram.T, True, True, False), product, check_finite=False)
        for gram, product in zip(grams, products, strict=True)
    ]
