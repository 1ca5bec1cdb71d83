"""Tempering: one factor for a model's evidence, from what that gains on held-out rows.

Weights count rows here, so a weight of 2 and a repeated row give the same factor.
"""

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Array, Floats, ints
from bayesift.fitting.credence import SURE, credence, independent_units, modest_weight
from bayesift.fitting.stacking import contrast_loss, contrast_weights, contrasts_of, prior_contrasts
from bayesift.forms.neighbours import Neighbours
from bayesift.table.folds import units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import post_stratified

FOLDS, VALIDATION_ROWS = 5, 300  # bound the work of holding rows out
# Local evidence stays as near to the published method's as this multiple of its best weight. At
# twice the best weight, its log loss would be back at that of the prior.
LOCAL_LEEWAY = 1.5
UNTESTED_STRENGTH = 0.1  # where each class is one unit: it ranks the classes, and is sure of none


class HeldOutEvidence:
    """Rivals x rows of held-out contrasts, beside the prior `shares`. Their rows weigh as much in
    all as they have independent units."""

    def __init__(self, contrasts: Floats, rows: Labelled, shares: Floats) -> None:
        rows, present = post_stratified(rows, shares), np.flatnonzero(shares)
        labels = rows.labels
        if len(present) < len(shares):  # a class without weight is no rival
            labels = ints(present.searchsorted(labels))
            earlier = np.arange(len(present) - 1)[:, None] < labels
            rivals = np.where(earlier, present[:-1, None], present[1:, None] - 1)
            contrasts = np.take_along_axis(contrasts, rivals, axis=0)
        self._contrasts, self._start = contrasts, prior_contrasts(shares[present], labels)
        self._units = total = float(rows.kernel_weights.sum())
        if rows.groups is not None:
            self._units = independent_units(replace(rows, weights=None))
        self._weights = rows.kernel_weights * (self._units / total)
        self._prior_loss = -self._units * float(shares[present] @ np.log(shares[present]))

    def best_factor(self, leeway: float = 1.0, chance: float = 0.0) -> float:
        """At most 1: `leeway` times the factor of least log loss, as far as its gain is believed.
        So many nats of that gain are put down to `chance`."""
        (fitted,) = contrast_weights(self._contrasts[None], self._start, self._weights, np.ones(1))
        believed = credence(self._gain(fitted) - chance, self._units)
        allowed = believed * (1 + (leeway - 1) * believed) * fitted
        return float(min(allowed + (1 - believed) * self._modest_factor(), 1))

    def shrinkage_factor(self, chance: float) -> float:
        """For evidence that was fitted to these rows, and so gains `chance` nats even on noise: the
        share of its gain beyond that. This is the heuristic shrinkage of a regression's slopes."""
        factor = 1 - chance / max(self._gain(1.0), 1e-9)
        return factor if factor >= SURE else max(factor, self._modest_factor())

    def _gain(self, factor: float) -> float:
        scores = self._start + factor * self._contrasts
        return self._prior_loss - contrast_loss(scores, self._weights)[0]

    def _modest_factor(self) -> float:
        evidence = np.concatenate([self._contrasts, np.zeros((1, len(self._weights)))])
        return modest_weight(evidence, self._weights, self._units)


def local_strength(form: Neighbours, data: Labelled) -> float:
    """The factor for a form that keeps these rows. A row is held out with its whole group."""
    classes, grouped = len(data.classes), data.groups is not None and units(data) > 1
    if not form.relevance.any() or np.count_nonzero(data.class_shares) < 2:
        return 1.0
    rows, weights = _distinct(form, data.groups if grouped else None)
    points, labels = form.points[rows], form.labels[rows]
    distinct = replace(form, points=points, labels=labels, weights=weights)
    count = min(max(round(total := float(weights.sum())), 1), VALIDATION_ROWS)
    picks = weights.cumsum().searchsorted((np.arange(count) + 0.5) * (total / count))
    unit = data.groups[rows] if grouped and data.groups is not None else np.arange(len(rows))
    in_turn = np.random.default_rng(0).permutation([*dict.fromkeys(unit[picks].tolist())])
    folds = np.full(unit.max() + 1, -1)
    folds[in_turn] = np.arange(len(in_turn)) % FOLDS
    evidence, tested = np.zeros((count, classes)), np.zeros(count, bool)
    for fold in range(FOLDS):
        held_out = folds[unit] == fold
        left = weights - held_out * (weights if grouped else 1)
        kept = left > 1e-9
        now = held_out[picks] & (np.bincount(labels[kept], minlength=classes) > 0)[labels[picks]]
        if now.any():
            part = np.zeros((now.sum(), classes))
            distinct.add_for_points(points[picks[now]], part, left * kept)
            evidence[now], tested[now] = part, True
    if not tested.any():
        return UNTESTED_STRENGTH
    validation = replace(data if grouped else replace(data, groups=None), weights=None)
    # Where columns were chosen on these rows, the best of them gains this much by chance.
    chance = 0.0 if form.relevance.all() else math.log(len(form.relevance))
    validation = validation[rows[picks[tested]]]
    contrasts = contrasts_of(evidence[tested].T, validation.labels)
    return HeldOutEvidence(contrasts, validation, data.class_shares).best_factor(
        LOCAL_LEEWAY, chance
    )


def _distinct(form: Neighbours, groups: Array | None) -> tuple[Array, Floats]:
    """A position and a total weight for each distinct kept row, by class and then in an order that
    follows from the values alone."""
    factors = np.random.default_rng(0).random(form.points.shape[1]) + 1
    keys = np.einsum("rc,c->r", np.nan_to_num(form.points, nan=-math.pi).astype(float), factors)
    columns = np.array([np.zeros(len(keys)) if groups is None else groups, keys, form.labels])
    order = np.lexsort(columns)
    firsts = np.flatnonzero(np.append(True, np.diff(columns[:, order]).any(axis=0)))
    return order[firsts], np.add.reduceat(form.weights[order], firsts)
