"""From held-out evidence to a calibration."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayesift.arrays import Array, Floats, ratio, starts_of
from bayesift.compute.threads import serial_blas
from bayesift.fitting.calibration_map import evidence_bound, fit_calibration_map
from bayesift.fitting.credence import independent_units
from bayesift.fitting.novelty import MOST_LEVELS, fit_novelty
from bayesift.fitting.steps import derived
from bayesift.forms.step import Step
from bayesift.model.calibration import (
    LEADS,
    Calibration,
    CalibrationMap,
    count_missing,
    nonconformity_of,
)
from bayesift.model.conformal import ConformalQuantiles
from bayesift.table.block import Block
from bayesift.table.dates import date_slots
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import post_stratified, sample

# Bounds on the rows, and on their values, that the novelty distance is fitted to.
NOVELTY_ROWS, NOVELTY_VALUES, LEAST_ROWS = 4000, 2**20, 200
# Nats, over all the units, by which scores look too good on the rows that their weights came from.
OPTIMISM = 14.0


def calibration_of(
    evidence: Floats,
    rows: Labelled,
    shares: Floats,
    known: Labelled,
    steps: Sequence[Step] = (),
    mapped: bool = True,
    as_it_is: bool = False,
    extrapolates: bool = False,
) -> Calibration:
    """From the held-out `evidence` of some `rows`, for a model trained on these class `shares`.

    The evidence has the offsets in it, and no prior. Unless `mapped`, it is taken to be calibrated,
    and is only bounded. That of a scorecard stays `as_it_is`. The `known` rows, after the model's
    `steps`, show what a row of the trained classes looks like. New rows come later, so their
    dates count in that only where the model `extrapolates` from them.
    """
    with serial_blas():
        if fitted := None if as_it_is else _bounded_map(evidence, rows, shares, mapped):
            fitted.apply(evidence := evidence.copy(), np.zeros(len(shares)))
            evidence += fitted.shifts
        of_all = nonconformity_of(evidence, shares)
        nonconformity = of_all[np.arange(len(rows)), rows.labels]
        leading = _leading(of_all, rows) if len(shares) > 2 else None
        nonconformity += (optimism := 0.0 if mapped else OPTIMISM / independent_units(rows))
        novelty, distances = None, ConformalQuantiles(np.empty(0), np.empty(0))
        if not (typical := derived(_novelty_sample(known), steps)).block.is_sparse:
            novelty, distances = fit_novelty(typical if extrapolates else _undated(typical))
    missing = np.sort(
        count_missing(rows.block[:: 1 + len(rows) * rows.block.width // NOVELTY_VALUES])
    )
    counts = len(rows), int(missing[9 * len(missing) // 10]) if len(missing) else 0
    quantiles = _by_class(nonconformity, rows)
    return Calibration(
        fitted, shares, quantiles, novelty, distances, *counts, optimism, leading=leading
    )


def _bounded_map(evidence: Floats, rows: Labelled, shares: Floats, mapped: bool) -> CalibrationMap:
    fitted = fit_calibration_map(evidence, rows, shares > 0) if mapped else None
    fitted = fitted or CalibrationMap.identity(shares > 0)
    return replace(fitted, bound=evidence_bound(rows, shares))


def _leading(nonconformity: Floats, rows: Labelled) -> Floats:
    """`Calibration.leading`, from rows x classes of scores, which it overwrites."""
    truth, width = (np.arange(len(rows)), rows.labels), len(LEADS) + 1
    true_scores, nonconformity[truth] = nonconformity[truth], np.inf
    cells = rows.labels * width + LEADS.searchsorted(nonconformity.min(axis=1) - true_scores)
    weights = np.bincount(cells, rows.weights, nonconformity.shape[1] * width).reshape(-1, width)
    beyond = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
    return ratio(beyond[:, 1:], beyond[:, :1])


def _novelty_sample(data: Labelled) -> Labelled:
    """A sample whose weights restore the classes' shares."""
    width = len(data.schema.numeric) + sum(min(size, MOST_LEVELS) for size in data.schema.sizes)
    size = min(max(NOVELTY_VALUES // (width + 1), LEAST_ROWS), NOVELTY_ROWS)
    return post_stratified(sample(data, size), data.class_shares)


def _undated(data: Labelled) -> Labelled:
    """The rows with every date at 0, since the distance ignores a constant column."""
    if not len(slots := date_slots(data.schema)):
        return data
    numbers = data.block.numbers.copy()
    numbers[:, slots] = 0
    return replace(data, block=Block(len(data), [numbers], [data.block.codes]))


def _by_class(nonconformity: Floats, rows: Labelled) -> tuple[ConformalQuantiles, ...]:
    weights = rows.row_weights
    order = rows.labels.argsort(kind="stable")
    bounds = pairwise(starts_of(np.bincount(rows.labels, minlength=len(rows.classes))))

    def quantiles(own: Array) -> ConformalQuantiles:
        own = own[weights[own] > 0]
        return ConformalQuantiles.of(
            nonconformity[own], weights[own], None if rows.groups is None else rows.groups[own]
        )

    return tuple(quantiles(order[start:stop]) for start, stop in bounds)
