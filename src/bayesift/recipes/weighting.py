"""Naive Bayes with columns deleted or weighted, by their leave-one-out evidence."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.threads import serial_blas
from bayesift.fitting.recipe import Plan, check_number
from bayesift.fitting.selection import select_terms
from bayesift.fitting.stacking import contrast_weights
from bayesift.fitting.tempering import HeldOutEvidence
from bayesift.recipes.semi_naive import (
    SemiNaiveRecipe,
    class_weights,
    most_informative,
    prior_weight,
    total_weight,
)
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.columns import CURVES, Columns, HeldOutColumns

MOST_APART = 100  # columns that get a weight of their own
# Bounds on rows x classes, and on rows x classes x weights, in the held-out evidence.
VALIDATION_CELLS, VALIDATION_VALUES = 2**15, 2**20


class WeightingRecipe(SemiNaiveRecipe):
    @abstractmethod
    def _candidates(self, columns: HeldOutColumns, apart: Array) -> Array:
        """Columns x curves: whether each may have weight."""

    @abstractmethod
    def _learn(
        self, contrasts: Floats, start: Floats, row_weights: Floats, prior_weights: Floats
    ) -> Floats:
        """A weight for each term, from the arguments of `contrast_weights`."""

    @abstractmethod
    def _chance_gain(self, columns: int) -> float:
        """The nats that one of so many columns of noise gains, if it is given weight."""

    @abstractmethod
    def _details(self, weights: dict[str, float]) -> dict[str, Any]:
        """What to show, from each column's weight."""

    def plan(self, data: Labelled) -> Plan:
        alpha, schema = check_number("alpha", self.alpha), data.schema
        data = self._for_holding_out(data)
        axes = self.fine_axes(data)
        weights = np.zeros((len(axes), len(CURVES)))
        if axes and np.count_nonzero(class_weights(data)) > 1:
            with serial_blas():
                weights = self._weigh(data, self.held_out(data, axes, alpha))
        by_name = dict.fromkeys(schema.names, 0.0)
        for axis, weight in zip(axes, weights.sum(axis=1).tolist(), strict=True):
            by_name[schema.names[axis.column(schema)]] = weight
        return Plan((Columns.of(axes, weights, alpha),), details=self._details(by_name))

    def _weigh(self, data: Labelled, columns: HeldOutColumns) -> Floats:
        apart = np.zeros((len(columns.gains), 1), bool)
        apart[most_informative(columns.gains, total_weight(data))[:MOST_APART]] = True
        candidates = self._candidates(columns, apart)
        if not candidates.any():
            return np.zeros(candidates.shape)
        terms = _terms(candidates, apart)
        members = np.bincount(terms[candidates])
        cells = min(VALIDATION_CELLS, VALIDATION_VALUES // len(members))
        rows, start = self._validation_rows(data, cells)
        shares = prior_weight(len(candidates)) / candidates.sum(axis=1).clip(1)
        prior_weights = np.bincount(terms[candidates], shares[candidates.nonzero()[0]]) / members
        contrasts = columns.contrasts(rows, terms)
        learned = self._learn(contrasts, start, rows.kernel_weights, prior_weights)
        weights = np.where(candidates, learned[terms], 0.0)
        chance = self._chance_gain(len(apart)) * np.count_nonzero((weights * apart).any(axis=1))
        summed = (learned @ contrasts.reshape(len(learned), -1)).reshape(start.shape)
        return weights * HeldOutEvidence(summed, rows, data.class_shares).shrinkage_factor(chance)


def _terms(candidates: Array, apart: Array) -> Array:
    """Columns x curves: the number of each candidate's weight, and else -1. Columns that are not
    apart share one weight for each curve."""
    alone, shared = candidates & apart, candidates & ~apart
    numbers = alone.cumsum().reshape(alone.shape)
    terms: Array = np.where(shared, numbers[-1, -1] + shared.any(axis=0).cumsum(), numbers * alone)
    return terms - 1


class SelectiveNaiveBayesRecipe(WeightingRecipe):
    name = "selective"

    def _candidates(self, columns: HeldOutColumns, apart: Array) -> Array:
        best: Array = (columns.best > 0) & apart
        return best

    def _learn(
        self, contrasts: Floats, start: Floats, row_weights: Floats, prior_weights: Floats
    ) -> Floats:
        return select_terms(contrasts, start, row_weights)

    def _chance_gain(self, columns: int) -> float:
        return max(math.log(columns), 1) / 2

    def _details(self, weights: dict[str, float]) -> dict[str, Any]:
        return {"selected": tuple(name for name, weight in weights.items() if weight)}


class WeightedNaiveBayesRecipe(WeightingRecipe):
    name = "weighted"

    def _candidates(self, columns: HeldOutColumns, apart: Array) -> Array:
        # A curve that says nothing of held-out rows, such as an identifier's, cannot be tested.
        informative: Array = (columns.gains > -np.inf) & (columns.gains != 0)
        return informative

    def _learn(
        self, contrasts: Floats, start: Floats, row_weights: Floats, prior_weights: Floats
    ) -> Floats:
        return contrast_weights(contrasts, start, row_weights, prior_weights)

    def _chance_gain(self, columns: int) -> float:
        return 0.5

    def _details(self, weights: dict[str, float]) -> dict[str, Any]:
        return {"weights": weights}
