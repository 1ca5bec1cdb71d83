"""Multinomial logistic regression with a ridge penalty, on the leading components.

On a small table, trees are too coarse for a slanted boundary, and skewed columns mislead Gaussians.
"""

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import Component, Stacker
from bayesift.auto.feature_space import FeatureSpace
from bayesift.auto.ridge import with_constant
from bayesift.auto.sample import Budget, TrainingSample
from bayesift.forms.discriminants import Discriminants

RIDGE = 2.0  # the precision of the normal prior on each coefficient
TOLERANCE = 0.005  # nats; a fit has converged when its next step is sure of no more gain than this
CLASS_ROWS = 20  # that a part of the sample needs for each class
MOST_SHORTFALL = 4  # with a smaller part of the rows, a component earns no weight
MOST_STEPS = 20  # bounds the time on nearly separable classes, where the steps are short


class LogisticRegression(Component):
    name, prior_weight = "logistic regression", 0.15
    budget, smooth = Budget(2000, 2**16), True

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.space = space = stacker.shared(FeatureSpace)
        if (prefix := learned_prefix(self, space)) is None:
            return None
        axes = np.eye(space.points.shape[1]) if space.leading is None else space.leading
        design, origin = with_constant(space.points[: len(self.sample.validation_weights)] @ axes)
        fits = fit_logistic(prefix, design[: len(prefix.data)])
        self.slopes = axes @ fits[-1].T[:-1]
        self.intercepts = fits[-1] @ origin
        return self.sample.out_of_fold(lambda fold, rows: fits[fold] @ design[rows].T)

    def form(self, weight: float) -> Discriminants:
        return self.space.linear(weight * self.slopes, weight * self.intercepts)

    def describe(self) -> dict[str, float]:
        return self.space.led_by(self.name, self.slopes)


def learned_prefix(component: Component, space: FeatureSpace) -> TrainingSample | None:
    """The validation rows within the budget. None without features, or if they are only a part
    of the sample, and too few for its classes or to compete with what learns from it all."""
    sample = component.sample
    rows = min(component.rows, len(sample.validation_weights))
    enough = rows >= min(len(sample.data), CLASS_ROWS * len(sample.prior))
    competes = rows * MOST_SHORTFALL >= len(sample.data)
    return sample.first(rows) if enough and competes and space.reduced.size else None


def fit_logistic(sample: TrainingSample, design: Floats) -> Floats:
    """Fits x classes x columns of coefficients: without each fold, and last on all rows.

    The log of each fit's class shares is an offset. Böhning's (1992) bound on the Hessian serves
    every fit, and Nesterov's momentum speeds it. Each fit stops by itself, so none depends on its
    fold's labels.
    """
    (folds, classes), width = sample.data.shape, design.shape[1]
    weights = (sample.weights * (sample.folds != np.arange(folds + 1)[:, None]))[:, None]
    observed = (weights * (sample.data.labels == np.arange(classes)[:, None])) @ design
    columns = design.T.copy()
    bound = 0.5 * (columns * sample.weights) @ design + RIDGE * np.eye(width)
    inverse, log_prior = np.linalg.inv(bound), np.log(sample.training_shares)[..., None]
    (fits, ahead), moving = np.zeros((2, folds + 1, classes, width)), np.ones((folds + 1, 1, 1))
    for at in range(MOST_STEPS):
        shares = (ahead.reshape(-1, width) @ columns).reshape(folds + 1, classes, -1)
        shares += log_prior
        np.exp(shares.clip(-300, 300, out=shares), out=shares)
        shares *= weights / shares.sum(axis=1, keepdims=True)
        gradient = observed - shares @ design - RIDGE * ahead
        moved = ahead + moving * (step := gradient @ inverse)
        moving *= (gradient * step).sum(axis=(1, 2), keepdims=True) > 2 * TOLERANCE
        fits, ahead = moved, moved + moving * (at / (at + 3)) * (moved - fits)
        if not moving.any():
            break
    return fits
