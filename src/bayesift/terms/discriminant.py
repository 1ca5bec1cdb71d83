"""A Gaussian for each class over all columns: linear, quadratic or regularised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bayesift.arrays import Array, Floats, Ints, diagonals, ratio
from bayesift.compute.gaussian import LOG_ROOT_TWO_PI
from bayesift.errors import InputError
from bayesift.forms.gaussians import ClassGaussians, SharedGaussians
from bayesift.forms.normals import standardised
from bayesift.stats.scatter import Scatter
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows
from bayesift.table.block import Block
from bayesift.terms.covariances import class_runs, make_positive, whiten
from bayesift.terms.joint import Joint
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import PRIOR_ROWS, Shrinkage, singular
from bayesift.terms.space import ClassMoments, Space, indicator_space, moments_in
from bayesift.terms.term import Estimate, FoldEstimates
from bayesift.terms.wishart import prior_rows

# A level that a class has not shown must not veto it, so in a class's own covariance each
# indicator gains this variance.
INDICATOR_RIDGE = 0.05
LEAST_SHRINKAGE = 1e-7  # bounds "auto" shrinkage, so that a covariance is positive definite
LEAST_TUNED_POOLING = 0.1  # bounds the pooled covariance's share under "auto" pooling


@dataclass(frozen=True)
class Discriminant(Joint):
    """The covariance is (1 - s) [(1 - p) C + p P] + s diag(P): Friedman's (1989) blend of the
    class's own C and the pooled P, with a target that does not depend on units.

    The pooling p is a number, or gives P the weight of some rows: "light" as many as there are
    features, and "auto" the number under which the classes' scatter is most likely.
    """

    pooling: float | Literal["auto", "light"]
    shrinkage: Shrinkage

    @property
    def pooled(self) -> bool:
        return self.pooling == 1

    def estimate_jointly(
        self, statistic: Scatter | KeptRows, marginals: Marginals, summary: Summary
    ) -> Sequence[Estimate]:
        space = indicator_space(marginals, summary.schema, self.categories, self.shrinkage == 0)
        if self.shrinkage == 0:
            _refuse_degenerate(statistic, marginals, summary)
        moments = moments_in(space, statistic, marginals, self.pooled)
        pooled, features = moments.pooled(), space.active.sum(axis=1)
        freedom = np.maximum(summary.weight - 1, 0)
        if moments.basis is None and self.shrinkage != 0:
            if moments.pairwise:
                pooled *= moments.trust()
            diagonals(pooled)[...] = space.active  # also if constant within every class
        shrinkage = self._shrinkage(pooled, features, freedom.sum(axis=1))
        if self.pooled:
            covariances = (pooled * (1 - shrinkage)[:, None, None])[:, None]
            pooling = np.ones(freedom.shape)
        else:
            covariances, pooling = self._blend(moments, pooled, features, freedom, shrinkage)
        ridge = self._ridge(space, moments, summary, shrinkage)[:, None]
        if moments.pairwise:
            make_positive(covariances, ridge / 2)
        diagonals(covariances)[...] += ridge
        if not (self.pooled or summary.weight.all()):
            covariances[summary.weight == 0] = np.eye(pooled.shape[1])
        if (failed := whiten(covariances)) is not None:
            raise _singular(*failed, space, summary, self.pooled)
        estimates = self._estimates(space, moments, covariances, shrinkage)
        if len(estimates) > 1:
            return estimates
        details = {"shrinkage": float(shrinkage[0]), "pooling": pooling[0]}
        return [estimates[0]._replace(details=details)]

    def _shrinkage(self, pooled: Floats, features: Array, freedom: Floats) -> Floats:
        """The sampling variance of the correlations over their size (Schäfer and Strimmer, 2005).

        It is capped near features / rows, or uncorrelated columns would lose their class variances.
        """
        if self.shrinkage != "auto":
            return np.full(len(pooled), float(self.shrinkage))
        trace = diagonals(pooled).sum(axis=1)
        size = np.einsum("fij,fij->f", pooled, pooled) - np.maximum(trace, 0)
        noise = (features * (features - 1) + size) / np.maximum(freedom, 1)
        most = (features + 1) / np.maximum(
            freedom + (features + 1) * (not self.pooled), features + 1
        )
        shrinkage: Floats = np.maximum(
            np.minimum((noise + 1e-12) / np.maximum(size, 1e-12), most), LEAST_SHRINKAGE
        )
        return shrinkage

    def _blend(
        self,
        moments: ClassMoments,
        pooled: Floats,
        features: Array,
        freedom: Floats,
        shrinkage: Floats,
    ) -> tuple[Floats, Floats]:
        """(1 - s) [(1 - p) C + p P], written over the moments' scatter, and each class's p."""
        rows = features + PRIOR_ROWS
        if self.pooling == "auto":
            rows = np.maximum(rows, prior_rows(moments, pooled, features, freedom, shrinkage))
        kept, prior = (1 - shrinkage)[:, None, None, None], rows[:, None, None, None]
        for run in class_runs(moments.scatter):
            covariances, divisor = moments.scatter[:, run], moments.freedom[:, run]
            share = kept * self._pooled_share(prior, divisor)
            covariances *= ratio(kept - share, divisor)
            covariances += share * pooled[:, None]
        if isinstance(self.pooling, str):
            return moments.scatter, self._pooled_share(rows[:, None], freedom)
        return moments.scatter, np.full(freedom.shape, self.pooling)

    def _pooled_share(self, rows: Floats, freedom: Floats) -> Floats:
        """The p of an estimate with this divisor, where a named pooling gives P so many `rows`."""
        if isinstance(self.pooling, str):
            share = rows / (rows + freedom)
            return np.maximum(share, LEAST_TUNED_POOLING) if self.pooling == "auto" else share
        lacking = (freedom == 0) & (self.shrinkage != 0 or self.pooling > 0)
        return np.where(lacking, 1.0, self.pooling)

    def _ridge(
        self, space: Space, moments: ClassMoments, summary: Summary, shrinkage: Floats
    ) -> Floats:
        """Fold x rank: what is added to each variance. An unused feature gets variance 1."""
        if moments.basis is not None:
            return shrinkage[:, None]
        ridge = shrinkage[:, None] * space.active
        if self.categories and self.shrinkage == "auto":
            width, rows = len(summary.schema.numeric), summary.weight.sum(axis=1, keepdims=True)
            added = PRIOR_ROWS / rows + INDICATOR_RIDGE * (not self.pooled)
            ridge[:, width:] += added * space.scale[:, width:] ** 2
        unused = shrinkage[:, None] if self.shrinkage != 0 else 1.0
        return np.where(space.active, ridge, unused)

    def _estimates(
        self, space: Space, moments: ClassMoments, whitening: Floats, shrinkage: Floats
    ) -> FoldEstimates:
        diagonal, features = diagonals(whitening), space.active.sum(axis=1)
        volume = -LOG_ROOT_TWO_PI * features
        if moments.basis is None:
            heights = (np.log(diagonal) * space.active[:, None]).sum(axis=2)
            outside = np.ones(len(features))
        else:
            heights, outside = np.log(diagonal).sum(axis=2), shrinkage
            volume -= 0.5 * (features - moments.basis.shape[1]) * np.log(outside)
        centres = (whitening @ moments.means[..., None])[..., 0]
        if not self.pooled:
            form: Any = ClassGaussians
            fields: tuple[Floats, ...] = whitening, centres, heights
        else:
            slopes = (centres @ whitening[:, 0]).swapaxes(1, 2)
            slopes = slopes.copy() if moments.basis is None else moments.basis @ slopes
            form, volume = SharedGaussians, volume + heights[:, 0]
            fields = whitening[:, 0], slopes, -0.5 * np.square(centres).sum(axis=2)

        def form_of(fold: int) -> Any:
            constants = float(outside[fold]), float(volume[fold]), moments.means[fold]
            own = (each[fold] for each in fields)
            return form(space.features(fold), moments.basis, *constants, *own)

        def evidence(block: Block, folds: Ints) -> Any:
            if self.categories or moments.basis is not None:
                return np.full((len(block), centres.shape[1]), np.nan)
            points = standardised(block.numbers, space.centre[folds], space.scale[folds])
            return form.paired_evidence(points, *(each[folds] for each in fields))

        return FoldEstimates(len(features), form_of, evidence)


def _refuse_degenerate(
    statistic: Scatter | KeptRows, marginals: Marginals, summary: Summary
) -> None:
    schema = summary.schema
    names = [schema.names[at] for at in statistic.owners]
    if isinstance(statistic, KeptRows) and statistic.is_wide:
        raise singular("every class", names, "there are fewer rows than the columns")
    flat = (~marginals.varies & (marginals.count > 0))[:, : len(schema.numeric)].any(axis=0)
    if flat.any():
        raise singular("every class", np.compress(flat, names).tolist(), "there is no variance in")


def _singular(
    fold: int, k: int, null: Floats, space: Space, summary: Summary, shared: bool
) -> InputError:
    schema, size = summary.schema, np.abs(null)
    owners = np.compress(size > 1e-5 * size.max(), space.features(fold).owners(schema))
    names = list(dict.fromkeys(schema.names[at] for at in owners))
    where = "every class" if shared else f"class {str(summary.classes[k])!r}"
    if not shared:
        where += f" ({summary.rows[fold, k]:,.0f} rows)"
    cause = "there is no variance in" if len(owners) == 1 else "there is a linear relation among"
    return singular(where, names, cause)
