"""The classes' shares among unlabelled rows, if each class still looks as it did in training."""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.model.drift import Drift
from bayesift.model.explanation import importance
from bayesift.model.histograms import probabilities_as_trained
from bayesift.model.model import Model
from bayesift.table.block import Block

MOST_PROBABILITIES = 2**21  # rows x classes that are scored
# There is no estimate if columns that changed within the classes give this share of the evidence,
# as measured on so many rows.
RELIED_ON, WEIGHED_ROWS = 0.1, 300
NORMAL_975 = 1.96


class Prevalence(NamedTuple):
    """For each class: its share in `training`, the mean probability that the model has `predicted`,
    and the `estimate` with its 95% interval. That is NaN where nothing vouches for it."""

    training: Floats
    predicted: Floats
    estimate: Floats
    low: Floats
    high: Floats


def prevalence(model: Model, drift: Drift) -> Prevalence | None:
    """From the new rows of `drift`, for a model of two classes or more."""
    if len(model.classes) < 2:
        return None
    new = drift.new
    shares = _estimated(model, new.block, len(new.block) / drift.group_size)
    unexplained = drift.unexplained(ratio(shares.estimate, shares.training)[shares.training > 0])
    if unexplained.any():
        sizes = importance(model, new.block[:: 1 + len(new.block) // WEIGHED_ROWS])
        if sizes[list(model.schema.numeric + model.schema.categorical)] @ unexplained > (
            RELIED_ON * sizes.sum()
        ):
            unknown = np.full(len(model.classes), np.nan)
            return shares._replace(estimate=unknown, low=unknown, high=unknown)
    return shares


def _estimated(model: Model, block: Block, units: float) -> Prevalence:
    """From rows whose effective sample size is `units`.

    The mean probability leans toward the training shares. A calibrated model gives the shares of
    maximum likelihood instead (Saerens, Latinne and Decaestecker, 2002). For another, the mean is
    corrected by the mean probabilities of each class in training (Bella and others, 2010).
    """
    block = block[:: 1 + len(block) * len(model.classes) // MOST_PROBABILITIES]
    training, histograms = model.weight / model.weight.sum(), model.training_histograms
    known = training > 0
    probabilities, shares = probabilities_as_trained(model, block)[:, known], training[known]
    if not model.calibration and histograms and histograms.responses is not None:
        estimate, spread = _adjusted_mean(probabilities, histograms.responses[known][:, known])
        learned_from = histograms.rows
    else:
        estimate, spread = _most_likely(probabilities / shares)
        learned_from = model.calibration.rows if model.calibration else np.nan
    # Beyond the multinomial variance, the rest also arose when the classes were learned.
    overlap = (spread - estimate * (1 - estimate)).clip(0) * (np.square(estimate) / shares).sum()
    learned_from /= histograms.group_size if histograms else 1
    units = min(units, len(block))
    variance = spread.clip(0) / units + overlap / learned_from
    # Wilson's allowance, without which a share of 0 would seem certain.
    pull = NORMAL_975**2 / (units + NORMAL_975**2)
    centre = estimate + pull * (0.5 - estimate)
    half = np.hypot(NORMAL_975 * np.sqrt(variance), pull / 2)
    out = np.zeros((3, len(training)))
    out[:, known] = (
        estimate,
        np.minimum(centre - half, estimate),
        np.maximum(centre + half, estimate),
    )
    return Prevalence(training, model.probabilities(block).mean(axis=0), *out.clip(0, 1).round(6))


def _most_likely(ratios: Floats) -> tuple[Floats, Floats]:
    """The mixture weights for rows x classes of likelihood ratios, and their variance in one row.

    The mean log likelihood less the weights' sum is greatest where they sum to 1.
    """
    from scipy.optimize import minimize

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixture = ratios @ weights + 1e-12
        return weights.sum() - np.log(mixture).mean(), 1 - (1 / mixture) @ ratios / len(ratios)

    classes, options = ratios.shape[1], {"ftol": 1e-13, "gtol": 1e-8}
    start, bounds = np.full(classes, 1 / classes), [(1e-9, None)] * classes
    shares = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    shares /= shares.sum()
    # The information is taken one row's share inside the simplex, where a class that no row
    # resembles still has some.
    inner = (shares * len(ratios) + 1) / (len(ratios) + classes)
    padded = np.vstack([ratios, np.eye(classes)])
    slopes = padded / (padded @ inner)[:, None]
    information = slopes.T @ slopes / len(slopes)
    return shares, np.linalg.inv(information).diagonal() - np.square(inner)


def _adjusted_mean(probabilities: Floats, responses: Floats) -> tuple[Floats, Floats]:
    """The shares whose mixture of the `responses` is the mean, and their variance in one row."""
    from scipy.optimize import nnls

    weights = nnls(responses.T, probabilities.mean(axis=0))[0]
    unmixed = probabilities @ np.linalg.inv(responses + 1e-9 * np.eye(len(responses)))
    return weights / weights.sum(), unmixed.var(axis=0)
