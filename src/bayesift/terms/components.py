"""Naive Bayes on principal components (Li and Fu, 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.compute.gaussian import LOG_ROOT_TWO_PI
from bayesift.errors import InputError
from bayesift.forms.gaussians import ComponentGaussians
from bayesift.forms.normals import Normals
from bayesift.stats.scatter import Scatter
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows
from bayesift.terms.covariances import class_runs, make_positive
from bayesift.terms.joint import Joint
from bayesift.terms.log_odds import log_odds_names
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import Shrinkage, normal_arrays, refuse_flat
from bayesift.terms.odds_space import OddsSpace, odds_space
from bayesift.terms.space import ClassMoments, moments_in
from bayesift.terms.term import Estimate

RULES = ("kaiser", "elbow", "all")
MOST_CORRELATED = 1000  # the correlations are kept for up to this many features
# Pairwise estimates can put a class's variance along a component near 0, or under it. This bounds
# it, as a share of the pooled variance.
LEAST_PAIRWISE_SHARE = 0.1
LEAST_OUTSIDE = 1e-4  # bounds the variance left out, as a share of the last kept component's


@dataclass(frozen=True)
class Components(Joint):
    """Rotate the numbers and the categories' log-odds, and fit a normal to each kept component.

    The directions left out share one variance in all classes (Tipping and Bishop, 1999). They
    give no evidence, but complete the density, so that missing values can be integrated out.
    """

    choice: int | float | str
    scaled: bool
    shrinkage: Shrinkage
    alpha: float

    def estimate_jointly(
        self, statistic: Scatter | KeptRows, marginals: Marginals, summary: Summary
    ) -> list[Estimate]:
        space = odds_space(marginals, summary, self.categories, self.alpha, self.scaled)
        moments = moments_in(space, statistic, marginals)
        scatter, weight = _class_scatter(moments, summary.weight), summary.weight[:, :, None]
        means, within = moments.means, scatter.sum(axis=1)
        mixing = space.mixing if moments.basis is None else None  # a basis has been mixed
        if mixing is not None:
            means, within = means @ mixing, mixing.swapaxes(1, 2) @ within @ mixing
        total = within + (weight * means).swapaxes(1, 2) @ means
        values, vectors = np.linalg.eigh(total)
        values = np.maximum(values[:, ::-1], 0) / np.maximum(weight.sum(axis=1) - 1, 1e-3)
        counts = self._counts(values, space.varying, space.named)
        vectors = vectors[:, :, ::-1][:, :, : counts.max()]
        details: dict[str, Any] = {}
        if len(summary) == 1:
            vectors, details = _describe(space, moments.basis, total[0], within[0], vectors[0])
            details["features"] = self._names(summary)
            details["eigenvalues"] = values[0, : space.varying[0]]
        vectors = np.ascontiguousarray(vectors)
        means, directions = means @ vectors, vectors if mixing is None else mixing @ vectors
        squares = _scatter_along(directions, scatter, weight, moments.pairwise)
        along = Marginals(weight.repeat(counts.max(), axis=2), means, squares)
        if self.shrinkage == 0:
            along.noise = 1e-14 * along.total
            refuse_flat(along, summary, [f"PC{at + 1}" for at in range(counts.min())])
        loadings = vectors if moments.basis is None else moments.basis @ vectors
        forms = self._forms(space, along, loadings, means, values, counts)
        return [Estimate((form,), details) for form in forms]

    def _forms(
        self,
        space: OddsSpace,
        along: Marginals,
        loadings: Floats,
        means: Floats,
        values: Floats,
        counts: Array,
    ) -> Iterator[ComponentGaussians]:
        """Each fold's form, of its first `counts` components."""
        outside = _outside(values, counts, space.varying)
        volume = (counts - space.active.sum(axis=1)) * (LOG_ROOT_TWO_PI + 0.5 * np.log(outside))
        sources = np.arange(counts.max(), dtype=np.int32)
        folds = zip(counts.tolist(), outside.tolist(), volume.tolist(), strict=True)
        parameters = loadings, means, *normal_arrays(along, self.shrinkage)
        for fold, (count, variance, constant) in enumerate(folds):
            features, arrays = space.features(fold), tuple(each[fold] for each in parameters)
            if count < len(sources):
                arrays = tuple(np.ascontiguousarray(array[..., :count]) for array in arrays)
            normals = Normals(sources[:count], *arrays[2:])
            yield ComponentGaussians(features, arrays[0], variance, constant, arrays[1], normals)

    def _counts(self, values: Floats, features: Array, most: int) -> Array:
        """The number of components to keep in each fold. Those of no variance never are."""
        rank = (values > 1e-15 * values.shape[1] * values[:, :1]).sum(axis=1)
        whole = values.sum(axis=1, keepdims=True)
        if self.choice == "all":
            wanted = rank
        elif self.choice == "kaiser":
            wanted = (values * features[:, None] > whole * (1 + 1e-12)).sum(axis=1)
        elif self.choice == "elbow":  # the point farthest under the scree plot's chord
            last = np.take_along_axis(values, np.maximum(rank - 1, 0)[:, None], axis=1)
            along = ratio(np.arange(values.shape[1]), rank[:, None] - 1.0)
            under = values[:, :1] + (last - values[:, :1]) * along - values
            wanted = np.where(along < 1, under, 0).argmax(axis=1) + 1 if values.size else rank
        elif isinstance(self.choice, float):
            wanted = (values.cumsum(axis=1) < self.choice * whole * (1 - 1e-12)).sum(axis=1) + 1
        elif int(self.choice) > most:
            raise InputError(
                f"n_components is {self.choice}, but the table has n_features = {most}. "
                "Ask for fewer, or for 'all'."
            )
        else:
            wanted = np.full(len(values), self.choice)
        counts: Array = np.minimum(np.maximum(wanted, 1), rank)
        return counts

    def _names(self, summary: Summary) -> Any:
        schema = summary.schema
        names = [schema.names[at] for at in schema.numeric]
        for at in self.categories:
            names += log_odds_names(schema.names[at], summary.classes)
        return tuple(names)


def _class_scatter(moments: ClassMoments, weight: Floats) -> Floats:
    """The scatter that each class would have with no value missing, in place of its own."""
    if moments.pairwise:
        pooled, rows = moments.pooled()[:, None], np.maximum(weight - 1, 0)[:, :, None, None]
        repair = make_positive(pooled.copy()) - pooled
        for run in class_runs(moments.scatter):
            scatter, freedom = moments.scatter[:, run], moments.freedom[:, run]
            covariances = np.where(freedom > 0, ratio(scatter, freedom), pooled) + repair
            np.multiply(covariances, rows[:, run], out=scatter)
    return moments.scatter


def _scatter_along(directions: Floats, scatter: Floats, weight: Floats, pairwise: bool) -> Floats:
    """Fold x class x component: v' S v for each class's scatter S and each direction v."""
    squares = np.empty((*scatter.shape[:2], directions.shape[2]))
    for run in class_runs(scatter):
        products = scatter[:, run] @ directions[:, None]
        squares[:, run] = np.einsum("fkij,fij->fkj", products, directions)
    if pairwise:
        shares = ratio(weight, weight.sum(axis=1, keepdims=True))
        least = LEAST_PAIRWISE_SHARE * squares.sum(axis=1, keepdims=True) * shares
        squares = np.maximum(squares, least)
    return np.maximum(squares, 0)


def _outside(values: Floats, counts: Array, features: Array) -> Floats:
    """The mean variance of the directions left out, kept clear of zero."""
    left = np.arange(values.shape[1]) >= counts[:, None]
    smallest = np.where(left, np.inf, values).min(axis=1, initial=np.inf)
    smallest[counts == 0] = 1.0
    mean = ratio((values * left).sum(axis=1), features - counts)
    outside: Floats = np.where(
        features > counts, np.maximum(mean, LEAST_OUTSIDE * smallest), smallest
    )
    return outside


def _describe(
    space: OddsSpace, basis: Floats | None, total: Floats, within: Floats, vectors: Floats
) -> tuple[Floats, dict[str, Any]]:
    """The vectors with each one's largest loading positive, and what a person wants to see."""

    def named(columns: Floats) -> Floats:
        return space.as_named(columns if basis is None else basis @ columns)

    loadings = named(vectors)
    signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), range(loadings.shape[1])])
    vectors, details = vectors * signs, dict[str, Any](components=len(signs))
    if space.named > space.active.shape[1]:  # else they are the form's own basis
        details["loadings"] = loadings * signs
    for name, scatter in (("correlations", total), ("within_correlations", within)):
        details[f"{name}_after"] = _correlation(vectors.T @ scatter @ vectors)
        if space.named <= MOST_CORRELATED:
            details[f"{name}_before"] = _correlation(named(named(scatter).T))
    return vectors[None], details


def _correlation(covariance: Floats) -> Floats:
    scale = ratio(1.0, np.sqrt(np.abs(covariance.diagonal())))
    correlation: Floats = covariance * scale * scale[:, None]
    return correlation
