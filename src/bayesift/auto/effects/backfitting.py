"""The posterior mode of a multinomial logistic model with normal effects, by backfitting."""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np

from bayesift.arrays import Array, Floats, Singles
from bayesift.auto.effects.design import Design, EffectTable
from bayesift.auto.sample import smoothed_shares
from bayesift.compute.backfitting import update_effects

CONSTANT_VARIANCE = 100.0  # leaves the intercept free
# A variance is learned as if the table had so many more effects, of this variance.
PRIOR_EFFECTS, PRIOR_VARIANCE = 2.0, 0.05
LEAST_SHARE = 1e-12

State = tuple[Singles, list[Singles], list[Floats]]


class Backfit:
    """A fit to the rows outside one fold, or to all. The fold's rows only follow along.

    Each of the `tables` has `values` of free classes x cells, and a prior variance for each free
    class. Of two classes the second is `free`, and otherwise all are. The first table is the
    intercept. `shares` is classes x rows of probabilities.
    """

    def __init__(self, design: Design, fold: int | None) -> None:
        labels, classes = design.data.labels, len(design.data.classes)
        self.weights = design.weights * (design.folds != fold)
        self.free = range(classes == 2, classes)
        self.labels, self.prior = labels, smoothed_shares(labels, self.weights, classes)
        self.shares = self.prior.astype(np.float32)[:, None].repeat(len(labels), axis=1)
        self.tables: list[EffectTable] = []
        self.values: list[Singles] = []
        self.variances: list[Floats] = []

    def add(self, table: EffectTable, variance: Floats | float) -> None:
        self.tables.append(table)
        self.values.append(np.zeros((len(self.free), len(table.cells)), np.float32))
        self.variances.append(np.full(len(self.free), variance))

    def sweep(self, times: int = 1, learning: bool = False) -> None:
        """Update each table in turn. While `learning`, each variance but the intercept's also
        takes a step toward the most marginal likelihood (MacKay, 1992)."""
        sums = np.empty((max(len(table.cells) for table in self.tables), 2))
        for _ in range(times):
            totals = self.shares.sum(axis=0, dtype=np.float64)
            for line, k in enumerate(self.free):
                rest = np.maximum(totals - self.shares[k], LEAST_SHARE)
                odds = (self.shares[k] / rest).astype(np.float32)
                known = self.weights * (self.labels == k), self.weights
                for at, (_, rows, factors, first) in enumerate(self.tables):
                    values, variances = self.values[at][line], self.variances[at]
                    freedom = update_effects(
                        rows, factors, *known, 1 / variances[line], first, values, odds, sums
                    )
                    if learning and at:
                        squares = float(values @ values) + PRIOR_EFFECTS * PRIOR_VARIANCE
                        variances[line] = squares / (freedom + PRIOR_EFFECTS)
                self.shares[k] = odds * rest
                totals = rest + self.shares[k]
            np.maximum(self.shares / totals.astype(np.float32), LEAST_SHARE, out=self.shares)

    def state(self) -> State:
        """A copy of all that a sweep changes."""
        return deepcopy((self.shares, self.values, self.variances))

    def restore(self, state: State) -> None:
        self.shares, self.values, self.variances = deepcopy(state)

    def evidence(self, rows: Array) -> Singles:
        """Classes x these rows: the log of each probability over the prior."""
        evidence: Singles = np.log(self.shares[:, rows] / self.prior[:, None].astype(np.float32))
        return evidence

    def effects(self, tables: Iterable[int], rows: Array) -> Singles:
        """Classes x these rows: the sum of some tables' effects."""
        effects = np.zeros((len(self.prior), len(rows)), np.float32)
        for at in tables:
            _, cells, factors, _ = self.tables[at]
            values = self.values[at].take(cells[rows], axis=1)
            effects[self.free.start :] += values * factors[rows] if len(factors) else values
        return effects

    def loss(self, rows: Array, weights: Array) -> float:
        """The summed log loss of these rows."""
        return -float(np.log(self.shares[self.labels[rows], rows]) @ weights)
