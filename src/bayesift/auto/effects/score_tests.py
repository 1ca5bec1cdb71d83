"""Score tests of whether a new table would explain some of a model's residuals."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, starts_of
from bayesift.auto.effects.design import Design
from bayesift.compute.backfitting import score_variance
from bayesift.forms.level_effects import normal_scores

MOST_CLASSES = 3  # the largest, whose residuals are tested
PRECISION = 5.0  # the test is most powerful against effects of this precision


class Candidate(NamedTuple):
    """A `parent` table divided by one more axis, or with a slope on that axis in each cell."""

    parent: int
    axis: int
    sloped: bool = False


class ScoreTest(NamedTuple):
    """A candidate's likely `gain` in nats a row, its effects' `variance`, and that in standard
    errors."""

    gain: float
    variance: float
    z: float


class Residuals:
    """Of some `rows` of a design, given classes x those rows of probabilities.

    `parents` has the cell of each of the design's rows, in each table that may be extended.
    """

    def __init__(
        self, design: Design, rows: Array, shares: Array, parents: Mapping[int, Array]
    ) -> None:
        free = np.arange(len(shares) == 2, len(shares))
        classes = free[np.argsort(-design.sample.prior[free], kind="stable")[:MOST_CLASSES]]
        shares, weights = shares[classes].astype(np.float32), design.weights[rows]
        hits = design.data.labels[rows] == classes[:, None]
        residuals = weights * np.stack([hits - shares, shares * (1 - shares)], axis=1)
        self.design, self.weight, self.runs = design, float(weights.sum()), {}
        for parent, cells in parents.items():
            order = (cells := cells[rows]).argsort(kind="stable")
            starts = starts_of(np.bincount(cells))[1:]
            self.runs[parent] = rows[order], starts, residuals.take(order, axis=2)

    def test(self, candidate: Candidate) -> ScoreTest:
        order, starts, residuals = self.runs[candidate.parent]
        slots, size = (
            self.design.slots[candidate.axis].take(order),
            self.design.axes[candidate.axis].size,
        )
        factors = np.empty(0, np.float32)
        if candidate.sloped:
            slots, factors = np.zeros_like(slots), normal_scores(size).take(slots)
        work = PRECISION, np.zeros((size, 4)), np.empty(size + 1, np.int32)
        parts = [score_variance(starts, slots, factors, g, h, *work) for g, h in residuals]
        score, information, spread, gain = map(sum, zip(*parts, strict=True))
        if min(score, information, spread) <= 0:
            return ScoreTest(0.0, 0.0, 0.0)
        return ScoreTest(gain / 2 / self.weight, score / information, score / math.sqrt(2 * spread))
