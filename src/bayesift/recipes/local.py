"""Naive Bayes among the training rows nearest to each new one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.threads import serial_blas
from bayesift.fitting.recipe import Plan, check_number
from bayesift.fitting.summarizing import summarize
from bayesift.fitting.tempering import LOCAL_LEEWAY, HeldOutEvidence, local_strength
from bayesift.forms.neighbours import Neighbours, as_points
from bayesift.recipes.semi_naive import (
    WEAK_CELLS,
    SemiNaiveRecipe,
    check_count,
    most_informative,
    total_weight,
)
from bayesift.stats.moments import Moments
from bayesift.table.labelled import Labelled
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import Normal
from bayesift.terms.semi_naive.columns import Columns

LEAST_RELEVANCE = 0.2  # a column's weight in the distance before its own gain adds to it


@dataclass(eq=False, repr=False, kw_only=True)
class LocalNaiveBayesRecipe(SemiNaiveRecipe):
    name = "local"

    n_neighbors: int | Literal["auto"] = "auto"
    max_rows: int = 20_000

    def plan(self, data: Labelled) -> Plan:
        alpha = check_number("alpha", self.alpha)
        wanted = check_count("n_neighbors", self.n_neighbors, 1, 10**9, "auto")
        most = check_count("max_rows", self.max_rows, 1, 10**9)
        data = self._sample(data.in_folds(None), most, least=0)
        (moments,) = summarize(Plan((Normal(data.schema.numeric),)), data, self.n_jobs).parts
        assert isinstance(moments, Moments)
        with np.errstate(over="ignore", invalid="ignore"):
            marginals = Marginals(moments.weight, moments.mean, moments.scatter)
        marginals.refuse_extremes(data.schema, data.schema.numeric)
        centre, scale = marginals.centre[0], marginals.inverse_root(marginals.total)[0]
        weights = data.row_weights
        wanted = max(total_weight(data) ** 0.5 / 2, 10) if wanted == "auto" else wanted
        data = self._for_holding_out(data)
        with serial_blas():
            relevance, weak = self._relevance(data, alpha)
        points = as_points(data.block, centre, scale)
        points[:, relevance == 0] = np.nan
        form = Neighbours(
            centre, scale, relevance, points, data.labels, weights, float(wanted), alpha
        )
        with serial_blas():
            form = replace(form, strength=local_strength(form, data))
        return Plan((weak,), (form,), details={"kept_rows": len(data)})

    def _relevance(self, data: Labelled, alpha: float) -> tuple[Floats, Columns]:
        """A relevance for the numbers and then the categories, that grows with their own gain.

        A column that says nothing alone keeps some, since it may speak together with others. The
        weak columns of a wide table have none, and get the plain tables that are returned.
        """
        schema, axes = data.schema, self.fine_axes(data)
        held_out = self.held_out(data, axes, alpha)
        informative = most_informative(held_out.gains, total_weight(data))
        curves = self.curves(data, held_out, informative)
        gains = held_out.gains.max(axis=1)[informative]
        curves[informative] = 0
        if curves.any() and data.class_shares.max() < 1:
            rows, _ = self._validation_rows(data, WEAK_CELLS)
            contrasts = held_out.summed_contrasts(rows, curves)
            curves *= HeldOutEvidence(contrasts, rows, data.class_shares).best_factor(LOCAL_LEEWAY)
        columns = np.array([axis.column(schema) for axis in axes], int)
        relevance = np.full(len(schema.names), LEAST_RELEVANCE)
        relevance[np.delete(columns, informative)] = 0
        if gains.any():
            scores = gains.clip(0) + 1
            relevance[columns[informative]] += scores / scores[gains != 0].mean()
        return relevance[[*schema.numeric, *schema.categorical]], Columns.of(axes, curves, alpha)
