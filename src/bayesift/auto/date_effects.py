"""How the classes' odds wander over time, beyond what the other components explain.

The effect of a date is a Gaussian process: a sum of Ornstein-Uhlenbeck processes, from one that
forgets within a bin to one that lasts the whole training period. Their sizes maximise the marginal
likelihood. Past either end of training each fades at its own rate, so a spell of luck is soon
forgotten and a lasting change is kept.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from bayesift.arrays import Array, Floats
from bayesift.auto.component import Component, Stacker, shares_of
from bayesift.auto.sample import Budget, smoothed_shares
from bayesift.auto.single_columns import SingleColumns, weighted_lookup
from bayesift.fitting.stacking import CHANCE_GAIN
from bayesift.forms.calendar import FARTHEST_DAY
from bayesift.forms.lookup import Lookup
from bayesift.table.dates import date_slots
from bayesift.table.grid import Axis, Grid

MOST_BINS, LEAST_ROWS = 1024, 8  # bound the bins of the training period, and the rows in each
OUTER_BINS = 24  # on either side of it, which widen until the slowest process has faded
SCALES = 4  # processes, with time scales in geometric progression
SIZES = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])  # standard deviations tried, in log odds
MOST_CLASSES, TUNING_CLASSES = 16, 3  # the largest classes have an effect, and choose the sizes
LEAST_HINT = 0.5  # nats that a date must gain on the validation rows to be tried on more
NEWTON_STEPS, MOST_STEP = 3, 2.0  # of each fit, and the most that one moves the log odds


class DateEffects(Component):
    """A table over fine bins of each date. No other component sees the dates themselves."""

    name, prior_weight, tabular = "effect over time", 1.0, False
    budget = Budget(2**17, 2**19)

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        sample, known = self.sample, len(self.sample.validation_weights)
        if not (sample.dates.size and sample.validation_weights.any()):
            return None
        self.classes = np.argsort(-sample.prior, kind="stable")[:MOST_CLASSES]
        self.classes = self.classes[:1] if len(sample.prior) == 2 else self.classes
        scores, weights = stacker.scores(stacker.full_weights()), sample.validation_weights
        columns = [
            column
            for column in range(sample.dates.shape[1])
            if self._tuned(column, scores, weights, LEAST_HINT)
        ]
        if columns and (rows := min(self.rows, len(sample.data))) > known:
            scores = np.hstack([scores, _further_scores(stacker, slice(known, rows))])
            labels, weights = sample.data.labels[:rows], sample.weights[:rows]
            weights = (
                weights * (sample.prior / smoothed_shares(labels, weights, len(scores)))[labels]
            )
        evidence, slots = np.zeros(scores.shape), date_slots(sample.data.schema).tolist()
        self.axes: list[Axis] = []
        self.tables: list[Floats] = []
        for column in columns:
            if process := self._tuned(column, scores + evidence, weights, CHANCE_GAIN):
                for fold in range(sample.data.fold_count):
                    held_out = sample.folds[: len(weights)] == fold
                    effects = process.fit(weights * ~held_out, self.classes)
                    evidence[:, held_out] += effects[:, process.slots[held_out]]
                self.axes.append(Axis(slots[column], len(process.edges) + 2, process.edges))
                self.tables.append(process.fit(weights, self.classes).T)
        return evidence[:, :known].copy() if self.axes else None

    def _tuned(
        self, column: int, scores: Floats, weights: Floats, least_gain: float
    ) -> "TimeProcess | None":
        """The process of one date on a prefix of the sample, if it gains so many nats."""
        days, labels = self.sample.dates[: len(weights), column], self.sample.data.labels
        if not len(edges := _edges(days[weights > 0])):
            return None
        process = TimeProcess(days, edges, labels[: len(weights)], scores)
        return (
            process if process.tune(weights, self.classes[:TUNING_CLASSES]) > least_gain else None
        )

    def form(self, weight: float) -> Lookup:
        return Lookup(Grid.of_axes(self.axes), weight * np.concatenate(self.tables).copy())

    def describe(self) -> dict[str, float]:
        spreads = np.array(
            [table[OUTER_BINS:-OUTER_BINS].std(axis=0).sum() for table in self.tables]
        )
        schema, shares = self.sample.data.schema, shares_of(spreads).tolist()
        names = [f"{schema.names[axis.column(schema)]} over time" for axis in self.axes]
        return dict(zip(names, shares, strict=True))


def _further_scores(stacker: Stacker, rows: slice) -> Floats:
    """Classes x rows, for rows that have no out-of-fold evidence: the scores of the best stack of
    those components that can score any row."""
    sample, block = stacker.sample, stacker.sample.data.block[rows]
    forms = {each: each.form(1.0) for each in stacker.evidence}
    weights = stacker.weights(
        c for c, form in forms.items() if form or isinstance(c, SingleColumns)
    )
    scores = np.zeros((len(block), len(sample.prior))) + np.log(sample.prior)
    for component, weight in weights.items():
        form = forms[component]
        if isinstance(component, SingleColumns):
            tables = component.tables
            form = weighted_lookup(tables.grid, np.mean(tables.values, axis=0).T, component.axes)
        assert form is not None
        for piece in block.pieces():
            form.add_to(block[piece], evidence := np.zeros(scores[piece].shape))
            scores[piece] += weight * evidence
    return scores.T


def _edges(days: Floats) -> Floats:
    """Edges midway between dates, with LEAST_ROWS or more between any two, and then outer ones."""
    values, rows = np.unique(
        days[~np.isnan(days)].clip(-FARTHEST_DAY, FARTHEST_DAY), return_counts=True
    )
    reached, total = rows.cumsum(), int(rows.sum())
    least, inner, taken = max(LEAST_ROWS, -(-total // MOST_BINS)), [], 0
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

    `slots` has each row's bin, from 1, or 0 for a missing date, and `times` the bins' middles. The
    states of all the scales at one time lie side by side, which makes their `precision` a band
    matrix, here in lower form.
    """

    def __init__(self, days: Floats, edges: Floats, labels: Array, scores: Floats) -> None:
        self.slots = np.where(np.isnan(days), 0, edges.searchsorted(days, "right") + 1)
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
        moments = [self._moments(self.odds[k] / totals, k, weights) for k in classes]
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
        """Classes x slots: the posterior mode, by Newton's method for one class at a time."""
        effects, odds = np.zeros((len(self.odds), self.precision.shape[1] + 1)), self.odds.copy()
        for _ in range(NEWTON_STEPS):
            totals = odds.sum(axis=0)
            for k in classes:
                gradient, curvature = self._moments(odds[k] / totals, k, weights)
                mode, _ = self._solve(self.sizes, gradient + curvature * effects[k, 1:], curvature)
                effects[k, 1:] += (mode - effects[k, 1:]).clip(-MOST_STEP, MOST_STEP)
                moved = self.odds[k] * np.exp(effects[k])[self.slots]
                totals += moved - odds[k]
                odds[k] = moved
        return effects

    def _moments(self, shares: Floats, label: int, weights: Floats) -> tuple[Array, Array]:
        """The gradient and curvature of the log likelihood in one class's effect, bin by bin."""
        size, shares = self.precision.shape[1] + 1, shares.clip(0, 1)
        gradient = np.bincount(self.slots, weights * ((self.labels == label) - shares), size)
        return gradient[1:], np.bincount(self.slots, weights * shares * (1 - shares), size)[1:]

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
