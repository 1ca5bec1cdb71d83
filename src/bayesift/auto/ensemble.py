"""One sequence of boosted oblivious trees, which never sees the rows that it holds out."""

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Bytes, Flags, Floats, Ints, Singles, ints
from bayesift.auto.sample import TrainingSample, smoothed_shares
from bayesift.compute import boosting
from bayesift.compute.oblivious_trees import add_leaf_values

UNIT = 1 / 1024  # leaf values are whole multiples of it
# The learning rate rises with each tree. Noisy data stop early, and so take only short steps.
FIRST_RATE, RATE_RISE, MOST_RATE = 0.12, 0.0015, 0.42
# Columns tried for a split. So many rows earn one more, up to twice the least or half the columns.
LEAST_CANDIDATES, CANDIDATE_ROWS = 5, 6000
EXACT_ROWS = 5000  # with fewer, the best of a few cuts at random is the safer choice
RIDGE_ROWS, MOST_RIDGE = 1400, 30  # a leaf's prior precision is 1 for so many rows, up to a bound


@dataclass(frozen=True, eq=False)
class SplitSearch:
    """What the ensembles share: their axes' bins, and the depth and number of their trees."""

    sizes: Ints
    unordered: Flags
    depth: int
    length: int


class Ensemble:
    """The `count` trees so far, and the probabilities that they give.

    It learns from the sample's rows that are not `barred`, and scores those `held_out`. An axis's
    chance of being tried starts from its chi-squared score, and grows as it is chosen.
    """

    def __init__(
        self,
        search: SplitSearch,
        sample: TrainingSample,
        held_out: Array,
        chi_squared: Floats,
        random: np.random.Generator,
    ) -> None:
        self.search, self.sample, self.held_out, self.random = search, sample, held_out, random
        self.barred, self.count = sample.of_same_units(held_out), 0
        self.chances = 1 + chi_squared / (chi_squared.mean() + 1e-9)
        self.splits = np.zeros((search.length, search.depth, 3), np.int64)
        self.gains = np.zeros((search.length, search.depth))
        self.values = np.zeros((search.length, len(sample.prior), 2**search.depth), np.float32)

    def learn_from(self, slots: Bytes, start: Singles | None) -> None:
        """Go on with this prefix of the sample, as axes x rows, and the evidence it starts from."""
        training = np.flatnonzero(~self.barred[: slots.shape[1]])
        rows, classes = np.concatenate([training, self.held_out]), len(self.sample.prior)
        self.slots, self.labels = slots.take(rows, axis=1), self.sample.data.labels[training]
        self.weights = self.sample.weights[training].astype(np.float32)
        self.prior = smoothed_shares(self.labels, self.weights, classes).astype(np.float32)[:, None]
        self.shares = self.prior.repeat(len(rows), axis=1)
        if self.count:
            totals = np.zeros((classes - 1, len(rows)), np.int32)
            leaves = np.empty(len(rows), np.uint8)
            add_leaf_values(self.slots, self.splits[: self.count], self.rounded(), leaves, totals)
            self.shares[1:] *= np.exp((UNIT * totals).clip(-30, 30))
        if start is not None:
            self.shares *= np.exp(start.take(rows, axis=1))
        if self.count or start is not None:
            np.maximum(self.shares / self.shares.sum(axis=0), boosting.LEAST_SHARE, out=self.shares)

    def rounded(self) -> Array:
        """Trees x classes but the first x leaves: the values over the first class's, in UNITs."""
        values = self.values[: self.count]
        whole: Array = np.rint((values[:, 1:] - values[:, :1]) / UNIT).astype(np.int16)
        return whole

    def grow(self, more: int, extra_rate: float) -> Floats:
        """Fit more trees, with `extra_rate` added to their learning rate.

        Returns the evidence so far, as classes x held-out rows.
        """
        search, rows, trees = self.search, len(self.labels), slice(self.count, self.count + more)
        row_draws = self.random.random(2 * rows, np.float32)
        tree_draws = self.random.random((more, search.depth + 1, 2))
        draws = self._candidates(more), tree_draws, row_draws
        rates = FIRST_RATE + extra_rate + RATE_RISE * np.arange(trees.start, trees.stop)
        ridge = min(max(rows / RIDGE_ROWS, 1), MOST_RIDGE)
        data = self.slots, search.sizes, search.unordered, self.labels, self.weights
        settings = _searched_rows(rows), rows >= EXACT_ROWS, np.minimum(rates, MOST_RATE), ridge
        written = self.shares, self.splits[trees], self.gains[trees], self.values[trees]
        boosting.grow_trees(*(data + draws + settings + written))
        chosen, self.count = self.splits[trees, :, 0].ravel(), trees.stop
        self.chances += 0.1 * np.bincount(chosen, minlength=len(self.chances))
        evidence: Floats = np.log(self.shares[:, rows:] / self.prior)
        return evidence

    def _candidates(self, trees: int) -> Ints:
        """Trees x splits x a few axes, by systematic sampling in proportion to their chances."""
        reach = self.chances.cumsum()
        count = LEAST_CANDIDATES + min(len(self.labels) // CANDIDATE_ROWS, LEAST_CANDIDATES)
        count = max(min(count, len(reach) // 2), LEAST_CANDIDATES, math.isqrt(len(reach)) // 2)
        steps = self.random.random((trees, self.search.depth, 1)) + np.arange(count)
        return ints(reach[:-1].searchsorted(steps * (reach[-1] / count)))


def _searched_rows(rows: int) -> float:
    """How many rows choose a tree's splits: most of a small table, a sixth to a third of a larger
    one, and then in proportion to the root of its rows. All rows give the leaves their values."""
    return min(max(rows / 6, (rows - 10_000) / 2.3, 1000), 0.7 * rows, 64 * math.sqrt(rows))
