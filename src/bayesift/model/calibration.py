"""What held-out rows say of a model: how to read its evidence, and when not to trust it."""

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Flags, Floats
from bayesift.compute.calibration_map import map_margins
from bayesift.forms.form import shaped
from bayesift.model.conformal import ConformalQuantiles
from bayesift.model.logarithms import log_softmax, logs_of
from bayesift.model.novelty import Novelty
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Schema

FAR_KNEE = 1e6  # nats; so far out that the map is a straight line wherever the bound is not
LEADS = np.array([0, 0.03, 0.1, 0.3, 1, 3])  # nats, at which `Calibration.leading` is counted


@dataclass(frozen=True, eq=False)
class CalibrationMap(Record, tag="Curve"):
    """Calibrated evidence is shifts - slope * knee * log(1 + margin / knee).

    A class's margin is the evidence and offset of the best `trained` class, less its own. Small
    margins are multiplied by `slope`, and those well past `knee` grow as their logarithm, so that
    one wild value cannot make a model certain. The prior plays no part.

    With a `bound`, a mapped margin m then becomes m / (1 + (m / bound)**8)**(1/8). That leaves the
    small ones as they are, keeps the order of all, and never passes the bound.
    """

    slope: float
    knee: float
    shifts: Floats
    trained: Flags
    bound: float | None = None

    @staticmethod
    def identity(trained: Flags) -> "CalibrationMap":
        return CalibrationMap(1.0, FAR_KNEE, np.zeros(len(trained)), trained)

    def apply(self, evidence: Floats, offsets: Floats) -> None:
        """All but the shifts, in place, for rows x classes."""
        map_margins(evidence, offsets, self.trained, self.slope, self.knee)
        if self.bound:
            evidence /= _compression(evidence, self.bound)

    def slope_between(self, first: Floats, second: Floats) -> Floats:
        """The factor by which the difference of two margins is multiplied."""
        base = self.knee + np.minimum(first, second)
        apart = np.maximum(np.abs(first - second) / base, 1e-300)
        factor: Floats = self.slope * self.knee / base * (np.log1p(apart) / apart)
        if not self.bound:
            return factor
        low = self.slope * self.knee * np.log1p(np.minimum(first, second) / self.knee)
        step = np.maximum(factor * np.abs(first - second), 1e-6 * (low + self.bound))
        ends = [end / _compression(end, self.bound) for end in (low, low + step)]
        return factor * np.maximum(ends[1] - ends[0], 0) / step

    def is_valid(self, classes: int) -> bool:
        return (
            shaped((classes,), self.shifts)
            and self.trained.dtype == np.bool_
            and self.trained.shape == (classes,)
            and bool(self.trained.any())
            and all(0 < value < math.inf for value in (self.slope, self.knee))
            and (self.bound is None or 0.1 < self.bound < 700)
        )


def _compression(margins: Floats, bound: float) -> Floats:
    """(1 + (margins / bound)**8)**(1/8), by squares and roots since powers are far slower."""
    divisor = margins * (1 / bound)
    for _ in range(3):
        divisor *= divisor
    divisor += 1
    for _ in range(3):
        np.sqrt(divisor, out=divisor)
    return divisor


@dataclass(frozen=True, eq=False)
class Calibration(
    Record,
    tag="Calibration",
    stored_as={"map": "curve", "nonconformity": "doubts", "usual_missing": "usual_gaps"},
):
    """`map` is None where the probabilities stand as they are: a scorecard's, and some in format 1.

    The nonconformity score of a class is -log of its calibrated probability, with `shares` as the
    prior, and `nonconformity` has its quantiles in each class's own rows. `distances` has those of
    the scores of `novelty`, which is None for sparse rows. `rows` counts the held-out rows, of
    which nine in ten had no more than `usual_missing` missing values in the user's columns.
    `optimism` is the allowance, in nats, that has been added to every nonconformity score.
    `in_training` is a class's position, a share, and the fitted model's nonconformity score that
    this share of the class's training rows are within. Only a chosen threshold needs it.
    Of three classes or more, `leading` has the share of each one's held-out rows in which it was
    ahead of the best other class by more than each of LEADS.
    """

    map: CalibrationMap | None
    shares: Floats
    nonconformity: tuple[ConformalQuantiles, ...]
    novelty: Novelty | None
    distances: ConformalQuantiles
    rows: int
    usual_missing: int
    optimism: float = 0.0
    in_training: Floats | None = None
    leading: Floats | None = None

    def nonconformity_limits(self, rate: float) -> Floats:
        """For each class, the nonconformity score that its own rows exceed at this rate.

        A class with too few rows to tell has Markov's bound: under a calibrated model, its rows
        get a probability under rate * share at no more than that rate.
        """
        limits = np.empty(len(self.nonconformity))
        for k, (quantiles, share) in enumerate(zip(self.nonconformity, self.shares, strict=True)):
            bound = -math.log(rate * share) if share else math.inf
            limits[k] = (
                quantiles.limit(rate)
                if quantiles.reaches(rate)
                else quantiles.scores.max(initial=bound)
            )
        return limits

    def candidates(self, evidence: Floats, piece: Block, limits: Floats, rate: float) -> Flags:
        """Rows x classes: those within the limits for this rate.

        A row with unusually many missing values is harder than the rows that set the limits. It
        keeps every class but the least probable ones, whose probabilities sum to the rate or less.
        """
        nonconformity = nonconformity_of(evidence, self.shares)
        candidates = nonconformity <= limits
        if len(rows := np.flatnonzero(count_missing(piece) > self.usual_missing)):
            chances = np.exp(-nonconformity[rows])
            rising = np.sort(chances, axis=1)
            least = np.where(rising.cumsum(axis=1) > rate, rising, 1).min(axis=1)
            candidates[rows] |= chances >= least[:, None]
        return candidates

    def describe(self) -> str:
        start = f"Calibrated on {self.rows:,} held-out rows: "
        change = f"the probabilities {'needed no change' if self.map else 'stand as they are'}."
        if self.map and self.map.knee < FAR_KNEE:
            change = (
                f"weak evidence is multiplied by {self.map.slope:.2g}, and evidence past "
                f"{self.map.knee:.3g} nats is damped."
            )
        if self.map and self.map.bound:
            change += f" They support evidence of up to {math.exp(self.map.bound):,.0f} to 1."
        return start + change

    def is_valid(self, schema: Schema, classes: int) -> bool:
        """`schema` is the derived one, in which the novelty distance is measured."""
        return (
            shaped((classes,), self.shares)
            and len(self.nonconformity) == classes
            and all(quantiles.is_valid() for quantiles in (*self.nonconformity, self.distances))
            and (self.novelty is None or self.novelty.is_valid(schema))
            and (self.in_training is None or shaped((3,), self.in_training))
            and (self.leading is None or shaped((classes, len(LEADS)), self.leading))
            and (self.map is None or self.map.is_valid(classes))
        )


def nonconformity_of(evidence: Floats, shares: Floats) -> Floats:
    """Rows x classes: -log of the probability, with `shares` as the prior."""
    return -log_softmax(evidence + logs_of(shares))


def count_missing(block: Block) -> Array:
    """Each row's missing values. Sparse rows are taken to have none."""
    return np.zeros(len(block), int) if block.is_sparse else block.count_missing()
