"""A Gaussian process over time on the log odds of the classes.

It is a sum of Ornstein-Uhlenbeck processes, from one that forgets within a bin to one that lasts
the whole training period. Their sizes maximise the marginal likelihood. Past either end of training
each fades at its own rate, so a spell of luck is soon forgotten and a lasting change is kept.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from bayesift.arrays import Array, Floats
from bayesift.forms.calendar import FARTHEST_DAY

LEAST_ROWS = 8  # in a bin of the training period; in a small table, a tenth of all, and two or more
OUTER_BINS = 24  # on either side of it, which widen until the slowest process has faded
SCALES = 4  # processes, with time scales in geometric progression
SIZES = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])  # standard deviations tried, in log odds
NEWTON_STEPS, MOST_STEP = 3, 2.0  # of each fit, and the most that one moves the log odds


def time_edges(days: Floats, most_bins: int) -> Floats:
    """Edges midway between dates, with some rows between any two, and then outer ones."""
    values, rows = np.unique(
        days[~np.isnan(days)].clip(-FARTHEST_DAY, FARTHEST_DAY), return_counts=True
    )
    reached, total = rows.cumsum(), int(rows.sum())
    least, inner, taken = max(2, min(LEAST_ROWS, total // 10), -(-total // most_bins)), [], 0
    while (at := reached.searchsorted(taken + least)) < len(rows) and total - reached[at] >= least:
        inner.append(values[at] / 2 + values[at + 1] / 2)
        taken = reached[at]
    if len(inner) < 2:
        return np.empty(0)
    span = inner[-1] - inner[0]
    outer = np.geomspace(span / (len(inner) - 1), 4 * span, OUTER_BINS)
    return np.concatenate([inner[0] - outer[::-1], inner, inner[-1] + outer])


class TimeProcess:
    """The process over the bins of one date, for rows that have these `scores` without it.

    Each of the `strata` of rows has a path of its own. `places` has each row's stratum and then its
    bin, from 1, or 0 for a missing date. `times` are the bins' middles. The states of all the
    scales at one time lie side by side, which makes their `precision` a band matrix, in lower form.
    """

    def __init__(
        self, days: Floats, edges: Floats, labels: Array, scores: Floats, strata: Array, count: int
    ) -> None:
        slots = np.where(np.isnan(days), 0, edges.searchsorted(days, "right") + 1)
        self.shape, self.places = (count, len(edges) + 2), strata * (len(edges) + 2) + slots
        self.edges = edges
        self.labels, self.odds = labels, np.exp((scores - scores.max(axis=0)).clip(-30))
        bounds = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
        self.times = bounds[1:] / 2 + bounds[:-1] / 2
        inner = edges[OUTER_BINS:-OUTER_BINS]
        scales = np.geomspace(np.median(np.diff(inner)), np.ptp(inner), SCALES)
        steps = np.maximum(np.diff(self.times)[:, None] / scales, 1e-9)
        kept, innovations = np.exp(-steps), -1 / np.expm1(-2 * steps)
        self.precision = np.zeros((SCALES + 1, len(self.times), SCALES))
        self.precision[0] = np.vstack([np.ones(SCALES), innovations])
        self.precision[0, :-1] += kept**2 * innovations
        self.precision[-1, :-1] = -kept * innovations
        self.log_determinant = float(np.log(innovations).sum())
        self.sizes = np.zeros(SCALES)

    def tune(self, weights: Floats, classes: Array) -> float:
        """Choose the `sizes` by coordinate ascent, and return the log Bayes factor that they earn.

        The likelihood is expanded to second order about no effect.
        """
        totals = self.odds.sum(axis=0)
        by_class = (self._moments(self.odds[k] / totals, k, weights) for k in classes)
        moments = [pair for each in by_class for pair in zip(*each, strict=True) if pair[1].any()]
        gains: dict[tuple[int, ...], float] = {(0,) * SCALES: 0.0}

        def gain(places: tuple[int, ...]) -> float:
            if places not in gains:
                gains[places] = sum(self._solve(SIZES[list(places)], *m)[1] for m in moments)
            return gains[places]

        best, last = (2,) * SCALES, None
        while best != last:
            last = best
            for at in range(SCALES):
                near = range(max(best[at] - 1, 0), min(best[at] + 2, len(SIZES)))
                best = max(((*best[:at], place, *best[at + 1 :]) for place in near), key=gain)
        self.sizes = SIZES[list(best)]
        return gains[best]

    def fit(self, weights: Floats, classes: Array) -> Floats:
        """Classes x places: the posterior mode, by Newton's method for one class at a time."""
        effects, odds = np.zeros((len(self.odds), *self.shape)), self.odds.copy()
        for _ in range(NEWTON_STEPS):
            totals = odds.sum(axis=0)
            for k in classes:
                moments = self._moments(odds[k] / totals, k, weights)
                for path, gradient, curvature in zip(effects[k, :, 1:], *moments, strict=True):
                    mode, _ = self._solve(self.sizes, gradient + curvature * path, curvature)
                    path += (mode - path).clip(-MOST_STEP, MOST_STEP)
                moved = self.odds[k] * np.exp(effects[k]).take(self.places)
                totals += moved - odds[k]
                odds[k] = moved
        return effects.reshape(len(effects), -1)

    def _moments(self, shares: Floats, label: int, weights: Floats) -> tuple[Array, Array]:
        """Strata x bins: the gradient and curvature of the log likelihood in one class's effect."""
        shares = shares.clip(0, 1)
        gradient, curvature = (
            np.bincount(self.places, weights * each, np.prod(self.shape)).reshape(self.shape)[:, 1:]
            for each in ((self.labels == label) - shares, shares * (1 - shares))
        )
        return gradient, curvature

    def _solve(self, sizes: Floats, gradient: Floats, curvature: Floats) -> tuple[Floats, float]:
        """The posterior mean of the effect in each bin, and the log Bayes factor."""
        band = self.precision.copy()
        for lag in range(SCALES):
            band[lag, :, : SCALES - lag] += np.outer(curvature, sizes[lag:] * sizes[: SCALES - lag])
        factor = cholesky_banded(band.reshape(SCALES + 1, -1), lower=True, check_finite=False)
        states = cho_solve_banded(
            (factor, True), np.outer(gradient, sizes).ravel(), check_finite=False
        )
        effect = states.reshape(-1, SCALES) @ sizes
        return effect, float(
            (gradient @ effect + self.log_determinant) / 2 - np.log(factor[0]).sum()
        )
