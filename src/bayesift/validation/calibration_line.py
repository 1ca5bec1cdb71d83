"""The calibration slope and intercept: a logistic regression of the truth on the stated odds."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from bayesift.arrays import Flags, Floats, Ints, ratio
from bayesift.compute.tallying import LEAST_PROBABILITY
from bayesift.table.sampling import sample_rows
from bayesift.validation.intervals import UNDEFINED, Interval, effective_units

MOST_ROWS = 100_000  # that the regressions are fitted to
MOST_STEPS = 50  # of Newton's method, which does not end where the classes are separated
LEAST_SPREAD = 1e-6  # nats; log-odds that vary by less have no slope


class CalibrationLine(NamedTuple):
    """`slope` is the coefficient of the stated log-odds. `intercept` is what they lack overall,
    with the slope held at 1 (calibration-in-the-large). Honest probabilities have 1 and 0."""

    slope: float = math.nan
    slope_interval: Interval = UNDEFINED
    intercept: float = math.nan
    intercept_interval: Interval = UNDEFINED

    @staticmethod
    def of(
        probabilities: Floats, labels: Ints, k: int, weights: Floats | None, groups: Ints | None
    ) -> "CalibrationLine":
        """For class k of rows x 2 probabilities. The intervals are cluster-robust (sandwich)."""
        weights = np.ones(len(labels)) if weights is None else weights
        totals = np.bincount(labels, weights, 2)
        if not totals.all():
            return CalibrationLine()
        rows = sample_rows(labels, MOST_ROWS, groups=groups)
        labels, weights = labels[rows], weights[rows]
        weights = weights * ratio(totals, np.bincount(labels, weights, 2))[labels]
        logs = np.log(np.maximum(probabilities[rows], LEAST_PROBABILITY))
        odds, ones = logs[:, k] - logs[:, 1 - k], np.ones((1, len(rows)))
        sample = labels == k, weights, None if groups is None else groups[rows]
        slope: tuple[float, Interval] = math.nan, UNDEFINED
        if np.ptp(odds) > LEAST_SPREAD:
            slope = _last_coefficient(np.vstack([ones, odds - odds.mean()]), 0.0, *sample)
        return CalibrationLine(*slope, *_last_coefficient(ones, odds, *sample))


def _last_coefficient(
    columns: Floats, offset: Floats | float, truth: Flags, weights: Floats, groups: Ints | None
) -> tuple[float, Interval]:
    """Of a logistic regression on terms x rows, with its interval. NaN if it has no maximum."""
    coefficients = np.zeros(len(columns))
    reach = np.abs(columns).max(axis=1)
    for _ in range(MOST_STEPS):
        fitted = expit(coefficients @ columns + offset)
        scores = columns * (weights * (truth - fitted))
        information = columns * (weights * fitted * (1 - fitted)) @ columns.T
        if np.linalg.det(information) <= 0:
            break
        step = np.linalg.solve(information, scores.sum(axis=1))
        if np.abs(step) @ reach < 1e-7:
            influence = np.linalg.solve(information, scores)[-1]
            influence = influence if groups is None else np.bincount(groups, influence)
            units = max(effective_units(weights, groups), 2)
            error = math.sqrt(influence @ influence * units / (units - 1))
            value, margin = float(coefficients[-1]), float(stdtrit(units - 1, 0.975)) * error
            return value, (value - margin, value + margin)
        coefficients += step / max(abs(step[0]) / 2, 1)  # far from the maximum, a step overshoots
    return math.nan, UNDEFINED
