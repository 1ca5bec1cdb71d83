"""Stacking: weights for terms, fitted to their evidence on validation rows.

`labels` and `row_weights` are those of the validation rows.
"""

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.compute.descent import descend
from bayesift.compute.threads import spans

WEIGHT_PRECISION = 2.0  # the precision of the normal prior on each weight
OFFSET_PRECISION = 10.0  # and on each class's offset
CHANCE_GAIN = 3.0  # nats that weighting seldom finds in noise
LEAST_WEIGHT = 0.005  # as a share of the largest; a smaller weight becomes 0
MOST_STEPS = 30  # bounds Newton's method, and its search for the active set
SWEEPS = 20  # of coordinate descent, which cost about as much as one exact solution
INEXACT_SHARE = 0.1  # of a step's decrement, which coordinate descent may leave to the next step
LEAST_DECREMENT = 0.02  # Newton's method ends where a step would save under half so many nats
CURVATURE_ERROR = 0.1  # the share by which a Hessian may be off along a step, and serve again
# The rows of a sampled Hessian: lines of rivals for each term, and the least contrasts and rows.
LINES_A_TERM, LEAST_VALUES, LEAST_ROWS = 6, 2**15, 128
PIECE = 2**16  # the contrasts that are worked on at a time, so that they stay in the cache


def contrasts_of(evidence: Floats, labels: Ints) -> Floats:
    """From ... x classes x rows of evidence, ... x rivals x rows: that of each class but the row's
    label, in their order, less that of the label. Nothing else bears on p(label | row)."""
    later = np.arange(evidence.shape[-2] - 1)[:, None] >= labels
    contrasts = np.where(later, evidence[..., 1:, :], evidence[..., :-1, :])
    contrasts -= evidence[..., labels, np.arange(len(labels))][..., None, :]
    return contrasts


def prior_contrasts(prior: Floats, labels: Ints) -> Floats:
    """Rivals x rows: the log prior odds of each rival against the row's label."""
    logs = np.log(prior)
    later = np.arange(len(prior) - 1)[:, None] >= labels
    odds: Floats = np.where(later, logs[1:, None], logs[:-1, None]) - logs[labels]
    return odds


def stacking_weights(
    evidence: Floats,
    labels: Ints,
    row_weights: Floats,
    prior: Floats,
    prior_weights: Floats,
    precision: float = WEIGHT_PRECISION,
) -> Floats:
    """As `contrast_weights`, from terms x classes x rows of evidence."""
    contrasts, start = contrasts_of(evidence, labels), prior_contrasts(prior, labels)
    return contrast_weights(contrasts, start, row_weights, prior_weights, precision)


def contrast_weights(
    contrasts: Floats,
    start: Floats,
    row_weights: Floats,
    prior_weights: Floats,
    precision: float = WEIGHT_PRECISION,
) -> Floats:
    """The most probable non-negative weights of terms x rivals x rows of contrasts.

    `start` has the `prior_contrasts`. The weights minimise the sum of -row_weights * log p(label |
    row), under a normal prior about the `prior_weights`, by Newton's method. A Hessian is kept
    while it foretells the curvature. A weight near 0 becomes 0, so its term can be dropped.
    """
    flat, ridge = contrasts.reshape(len(contrasts), -1), precision * np.eye(len(contrasts))

    def objective(weights: Floats) -> tuple[float, Floats, Floats]:
        loss, shares = contrast_loss((weights @ flat).reshape(start.shape) + start, row_weights)
        away = weights - prior_weights
        gradient = flat @ (shares * row_weights).reshape(-1) + precision * away
        return loss + precision / 2 * float(away @ away), shares, gradient

    weights, hessian = 0.7 * prior_weights, None
    loss, shares, gradient = objective(weights)
    for _ in range(MOST_STEPS):
        if hessian is None:
            hessian = _information(contrasts, shares, row_weights) + ridge
        step = _bounded_step(weights, gradient, hessian, precision)
        if -gradient @ step < LEAST_DECREMENT:
            break
        for _ in range(20):
            tried, shares, following = objective(weights + step)
            if tried < loss:
                break
            step /= 2
        expected = step @ hessian @ step
        if abs((following - gradient) @ step - expected) > CURVATURE_ERROR * expected:
            hessian = None
        weights, loss, gradient = weights + step, tried, following
    return np.where(weights < LEAST_WEIGHT * weights.max(), 0.0, weights)


def contrast_loss(scores: Floats, row_weights: Floats) -> tuple[float, Floats]:
    """From rivals x rows of log odds against the labels: the sum of -row_weights * log p(label |
    row), and the probability of every rival."""
    best = scores.max(axis=0, initial=0.0)
    shares = scores - best
    np.exp(np.maximum(shares, -100, out=shares), out=shares)
    totals = shares.sum(axis=0) + np.exp(np.maximum(-best, -100))
    shares /= totals
    return float(row_weights @ (np.log(totals) + best)), shares


def _information(contrasts: Floats, shares: Floats, row_weights: Floats) -> Floats:
    """The Hessian of the loss: the weighted sum over rows of the contrasts' covariance.

    The label's contrast is 0, and needs no line of its own if the rivals' are measured from
    mean / (1 + sqrt(p(label))) in place of their mean. For two classes, that halves the work.
    Of many rows a sample serves, since the gradient alone decides where Newton's method ends.
    """
    count, rivals, _ = contrasts.shape
    wanted = max(LINES_A_TERM * count // rivals, LEAST_VALUES // (count * rivals), LEAST_ROWS)
    if len(row_weights) > 2 * wanted:
        picks, row_weights = _by_curvature(shares, row_weights, wanted)
        contrasts, shares = contrasts.take(picks, axis=2), shares.take(picks, axis=1)
    roots = np.sqrt(shares * row_weights)
    pulls = shares / (1 + np.sqrt(np.maximum(1 - shares.sum(axis=0), 0)))
    hessian = np.zeros((count, count))
    for rows in spans(len(row_weights), min(contrasts.size // PIECE, len(row_weights) // 32)):
        part = contrasts[:, :, rows]
        lines = part - np.einsum("tkr,kr->tr", part, pulls[:, rows])[:, None]
        lines *= roots[:, rows]
        lines = lines.reshape(count, -1)
        hessian += lines @ lines.T
    return hessian


def _by_curvature(shares: Floats, row_weights: Floats, size: int) -> tuple[Array, Floats]:
    """A systematic sample in proportion to weight * (1 - the sum of p**2), and weights that make
    up for it. Most of the curvature may lie in a few rows."""
    impurity = 1 - np.einsum("kr,kr->r", shares, shares) - np.square(1 - shares.sum(axis=0))
    reached = (np.maximum(impurity, 1e-9, out=impurity) * row_weights).cumsum()
    picks = reached.searchsorted((np.arange(size) + 0.5) * (step := reached[-1] / size))
    return picks, step / impurity[picks]


def stacked_loss(scores: Floats, labels: Ints, row_weights: Floats) -> tuple[float, Floats]:
    """From classes x rows of scores: the sum of -row_weights * log p(label | row), and every p."""
    margins = scores - scores.max(axis=0)
    shares = np.exp(np.maximum(margins, -100))
    totals = shares.sum(axis=0)
    losses = np.log(totals) - margins[labels, np.arange(len(labels))]
    return float(row_weights @ losses), shares / totals


def stacking_offsets(scores: Floats, labels: Ints, row_weights: Floats) -> Floats:
    """What to add to each class of classes x rows of scores, so that it is expected as often as
    it occurs. Twice the diagonal bounds the Hessian, so no step needs a classes x classes matrix.
    """
    offsets, counts = np.zeros(len(scores)), np.bincount(labels, row_weights, len(scores))
    _, likelihoods = stacked_loss(scores, labels, row_weights)
    for _ in range(5):
        shares = likelihoods * np.exp(offsets)[:, None]
        shares /= shares.sum(axis=0)
        gradient = counts - shares @ row_weights - OFFSET_PRECISION * offsets
        curvature = 2 * (shares * (1 - shares)) @ row_weights + OFFSET_PRECISION
        offsets += (gradient / curvature).clip(-1, 1)
    return offsets


def _bounded_step(weights: Floats, gradient: Floats, hessian: Floats, precision: float) -> Floats:
    """Newton's step among weights of 0 or more. Those that it would take under 0 are pinned there,
    and those that the others then draw upward are let go, until neither happens. Coordinate
    descent makes the first guess at them, which serves as it is if little is left to gain: the
    prior's `precision` bounds the curvature from below."""
    descend(hessian, -weights, SWEEPS, left := gradient.copy(), guess := np.zeros(len(weights)))
    pinned = guess <= -weights
    left[pinned & (left > 0)] = 0
    if left @ left / precision < INEXACT_SHARE * max(-float(gradient @ guess), LEAST_DECREMENT):
        return guess
    for _ in range(MOST_STEPS):
        free, step = np.flatnonzero(~pinned), -weights * pinned
        step[free] = -np.linalg.solve(
            hessian.take(free, 0).take(free, 1), (gradient + hessian @ step)[free]
        )
        before, pinned = pinned, np.where(pinned, gradient + hessian @ step > 0, step < -weights)
        if (pinned == before).all():
            break
    bounded: Floats = np.maximum(step, -weights)
    return bounded
