"""A Student-t distribution for each class and column, which outliers do not drag."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Floats, starts_of
from bayesift.compute.scoring import FARTHEST
from bayesift.forms.power_tails import PowerTails
from bayesift.table.block import slots_of
from bayesift.table.labelled import Labelled
from bayesift.terms.distributions.family import Columns, Parts, Smoothing
from bayesift.terms.distributions.samples import Column, SortedValues, varying_columns
from bayesift.terms.normal import PRIOR_ROWS, Shrinkage

FREEDOM = 1.0, 200.0  # the bounds of the degrees of freedom
MOST_STEPS = 60  # of EM
SETTLED = 1e-4  # EM stops for a column once no class's parameters move by more
GROUPS = 1024  # more values than twice this are fitted through the means of runs of neighbours


def build(data: Labelled, columns: Columns, smoothing: Smoothing) -> Parts:
    from scipy.special import betaln

    positions, fitted = [], []
    for some in varying_columns(data, columns):
        positions += [column.position for column in some]
        fitted.append(_fit(some, smoothing.shrinkage))
    if not fitted:
        return []
    centre, scale, freedom = np.concatenate(fitted, axis=1).swapaxes(1, 2).copy()
    steepness = 1 / (scale * np.sqrt(freedom))
    height = np.log(steepness) - betaln(0.5, freedom / 2)
    sources = slots_of(data.schema, positions)
    return [PowerTails(sources, centre, centre, steepness, (freedom + 1) / 2, height)]


@dataclass(frozen=True, eq=False)
class _Runs:
    """The values of each column and class, laid end to end."""

    values: Floats
    weights: Floats
    sizes: Array
    firsts: Array

    def total(self, values: Floats) -> Floats:
        """The weighted sum over each run, as columns x classes."""
        sums: Floats = np.add.reduceat(values * self.weights, self.firsts)
        return sums.reshape(self.sizes.shape)

    def spread(self, each: Floats) -> Floats:
        """Each run's figure, for each of its values."""
        return each.repeat(self.sizes.reshape(-1))


def _fit(columns: list[Column], shrinkage: Shrinkage) -> Floats:
    """3 x columns x classes: centre, scale and degrees of freedom, by maximum likelihood.

    Centre and scale take the EM step of Kent, Tyler and Vardi (1994), and the degrees of freedom a
    step of Fisher scoring. The squared scale is shrunk as a variance would be.
    """
    samples = [_grouped(sample) for column in columns for sample in column.samples]
    sizes = np.array([len(sample.values) for sample in samples]).reshape(len(columns), -1)
    values, weights = map(
        np.concatenate, zip(*((s.values, s.weights) for s in samples), strict=True)
    )
    runs = _Runs(values, weights, sizes, starts_of(sizes.reshape(-1))[:-1])
    rows, least = runs.total(np.ones(1)), np.array([[_least_scale(each)] for each in columns])
    centre, scale = runs.total(values) / rows, np.array([each.deviations for each in columns])
    freedom, moving = np.full(sizes.shape, 4.0), np.ones((len(columns), 1), bool)
    share = (
        PRIOR_ROWS / (np.maximum(rows, 1) + PRIOR_ROWS - 1) if shrinkage == "auto" else shrinkage
    )
    for _ in range(MOST_STEPS):
        z = ((values - runs.spread(centre)) / runs.spread(scale)).clip(-FARTHEST, FARTHEST)
        squares = z * z / runs.spread(freedom)
        pull = 1 / (1 + squares)
        pulled = runs.total(pull)
        shift = runs.total(pull * z) / pulled
        variance = scale * scale * (freedom * runs.total(pull * squares) / pulled - shift * shift)
        pooled = (rows * variance).sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
        next_scale = np.sqrt(np.maximum((1 - share) * variance + share * pooled, least * least))
        next_freedom = _fisher_step(freedom, runs.total(np.log1p(squares)) / rows, pulled / rows)
        change = (
            np.abs(shift) + np.abs(next_scale / scale - 1) + np.abs(1 / next_freedom - 1 / freedom)
        )
        before, after = (centre, scale, freedom), (centre + shift * scale, next_scale, next_freedom)
        centre, scale, freedom = np.where(moving, after, before)
        moving &= change.max(axis=1, keepdims=True) > SETTLED
        if not moving.any():
            break
    return np.array([centre, scale, freedom])


def _fisher_step(freedom: Floats, logs: Floats, pull: Floats) -> Floats:
    """A step in 1 / freedom, from the means of log(1 + z**2 / v) and 1 / (1 + z**2 / v)."""
    from scipy.special import digamma, zeta

    v = freedom
    score = digamma((v + 1) / 2) - digamma(v / 2) - logs + 1 - pull * (v + 1) / v
    information = (zeta(2, v / 2) - zeta(2, (v + 1) / 2)) / 2 - (v + 5) / (v * (v + 1) * (v + 3))
    step = (score / (information * v * v)).clip(-0.1, 0.1)
    next_freedom: Floats = 1 / (1 / v - 0.7 * step).clip(1 / FREEDOM[1], 1 / FREEDOM[0])
    return next_freedom


def _least_scale(column: Column) -> float:
    """Ties would pull the scale to 0. It stops at the rounding error of the column's usual step."""
    values = np.unique(np.concatenate([_grouped(sample).values for sample in column.samples]))
    steps = np.sort(np.diff(values))
    return float(min(steps[len(steps) // 2] / np.sqrt(12), column.deviations.max()))


def _grouped(sample: SortedValues) -> SortedValues:
    """Runs are shorter towards the ends, where values lie far apart."""
    count = len(sample.values)
    if count <= 2 * GROUPS:
        return sample
    firsts = np.unique((np.sin(np.arange(GROUPS) * (np.pi / 2 / GROUPS)) ** 2 * count).astype(int))
    weights, origins = np.add.reduceat(sample.weights, firsts), sample.values[firsts]
    away = sample.values - origins.repeat(np.diff(firsts, append=count))
    return SortedValues(origins + np.add.reduceat(away * sample.weights, firsts) / weights, weights)
