"""A Gaussian for each class over all columns: linear, quadratic or regularised."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import gammaln

from bayesift.arrays import Floats, ratio
from bayesift.compute.gaussian import LOG_ROOT_TWO_PI
from bayesift.errors import InputError
from bayesift.forms.gaussians import ClassGaussians, Gaussians, SharedGaussians
from bayesift.stats.scatter import Scatter
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows
from bayesift.terms.joint import Joint
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import PRIOR_ROWS, Shrinkage, singular
from bayesift.terms.space import ClassMoments, Space, indicator_space, made_positive, moments_in
from bayesift.terms.term import Estimate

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
    ) -> list[Estimate]:
        space = indicator_space(marginals, summary.schema, self.categories, self.shrinkage == 0)
        if self.shrinkage == 0:
            _refuse_degenerate(statistic, marginals, summary)
        moments = moments_in(space, statistic, marginals, self.pooled)
        pooled, features = moments.pooled(), space.active.sum(axis=1)
        freedom = np.maximum(summary.weight - 1, 0)
        if moments.basis is None and self.shrinkage != 0:
            pooled *= moments.trust() if moments.pairwise else 1
            _diagonal(pooled)[...] = space.active  # also if constant within every class
        shrinkage = self._shrinkage(pooled, features, freedom.sum(axis=1))
        covariances, pooling = self._blend(moments, pooled, features, freedom, shrinkage)
        covariances *= (1 - shrinkage)[:, None, None, None]
        ridge = self._ridge(space, moments, summary, shrinkage)[:, None]
        if moments.pairwise:
            covariances = made_positive(covariances, ridge / 2)
        _diagonal(covariances)[...] += ridge
        if covariances.shape[1] > 1:
            covariances[summary.weight == 0] = np.eye(pooled.shape[1])
        if (failed := whiten(covariances)) is not None:
            raise _singular(*failed, space, summary, self.pooling == 1)
        forms = self._forms(space, moments, covariances, shrinkage)
        if len(forms) > 1:
            return [Estimate((form,)) for form in forms]
        details = {"shrinkage": float(shrinkage[0]), "pooling": pooling[0]}
        return [Estimate((forms[0],), details)]

    def _shrinkage(self, pooled: Floats, features: Floats, freedom: Floats) -> Floats:
        """The sampling variance of the correlations over their size (Schäfer and Strimmer, 2005).

        It is capped near features / rows, or uncorrelated columns would lose their class variances.
        """
        if self.shrinkage != "auto":
            return np.full(len(pooled), float(self.shrinkage))
        trace = _diagonal(pooled).sum(axis=1)
        size = np.einsum("fij,fij->f", pooled, pooled) - np.maximum(trace, 0)
        noise = (features * (features - 1) + size) / np.maximum(freedom, 1)
        most = (features + 1) / np.maximum(
            freedom + (features + 1) * (self.pooling != 1), features + 1
        )
        shrinkage: Floats = np.maximum(
            np.minimum((noise + 1e-12) / np.maximum(size, 1e-12), most), LEAST_SHRINKAGE
        )
        return shrinkage

    def _blend(
        self,
        moments: ClassMoments,
        pooled: Floats,
        features: Floats,
        freedom: Floats,
        shrinkage: Floats,
    ) -> tuple[Floats, Floats]:
        """Fold x class (or 1) covariances before shrinkage, and each class's pooling."""
        if self.pooling == 1:
            return pooled[:, None], np.ones(freedom.shape)
        if isinstance(self.pooling, str):
            rows = features + PRIOR_ROWS
            if self.pooling == "auto":
                rows = np.maximum(
                    rows, _likeliest_rows(moments, pooled, features, freedom, shrinkage)
                )
            prior = rows[:, None, None, None]
            share, pooling = (
                prior / (prior + moments.freedom),
                rows[:, None] / (rows[:, None] + freedom),
            )
            if self.pooling == "auto":
                share, pooling = (np.maximum(a, LEAST_TUNED_POOLING) for a in (share, pooling))
        else:
            lacking = (moments.freedom == 0) & (self.shrinkage != 0 or self.pooling > 0)
            share, pooling = np.maximum(lacking, self.pooling), np.full(freedom.shape, self.pooling)
        covariances = moments.scatter * ratio(1.0 - share, moments.freedom)
        covariances += share * pooled[:, None]
        return covariances, pooling

    def _ridge(
        self, space: Space, moments: ClassMoments, summary: Summary, shrinkage: Floats
    ) -> Floats:
        """Fold x rank: what is added to each variance. An unused feature gets variance 1."""
        if moments.basis is not None:
            return shrinkage[:, None]
        ridge = shrinkage[:, None] * space.active
        if self.categories and self.shrinkage == "auto":
            width, rows = len(summary.schema.numeric), summary.weight.sum(axis=1, keepdims=True)
            added = PRIOR_ROWS / rows + INDICATOR_RIDGE * (self.pooling != 1)
            ridge[:, width:] += added * space.scale[:, width:] ** 2
        unused = shrinkage[:, None] if self.shrinkage != 0 else 1.0
        return np.where(space.active, ridge, unused)

    def _forms(
        self, space: Space, moments: ClassMoments, whitening: Floats, shrinkage: Floats
    ) -> list[Gaussians]:
        diagonal, features = _diagonal(whitening), space.active.sum(axis=1)
        volume = -LOG_ROOT_TWO_PI * features
        if moments.basis is None:
            heights = (np.log(diagonal) * space.active[:, None]).sum(axis=2)
            outside = np.ones(len(features))
        else:
            heights, outside = np.log(diagonal).sum(axis=2), shrinkage
            volume -= 0.5 * (features - moments.basis.shape[1]) * np.log(outside)
        centres = (whitening @ moments.means[..., None])[..., 0]
        if self.pooling != 1:
            form: type[Gaussians] = ClassGaussians
            fields: tuple[Floats, ...] = whitening, centres, heights
        else:
            slopes = (centres @ whitening[:, 0]).swapaxes(1, 2)
            slopes = slopes.copy() if moments.basis is None else moments.basis @ slopes
            form, volume = SharedGaussians, volume + heights[:, 0]
            fields = whitening[:, 0], slopes, -0.5 * np.square(centres).sum(axis=2)
        shared = space.features, outside.tolist(), volume.tolist(), moments.means
        folds = zip(*shared, *fields, strict=True)
        return [form(each, moments.basis, *rest) for each, *rest in folds]


def whiten(covariances: Floats) -> tuple[int, int, Floats] | None:
    """Replace each fold x class covariance by the inverse of its Cholesky factor, in place.

    Returns the fold, class and a null vector of the first that is singular, if one is.
    """
    variances = _diagonal(covariances).copy()
    if not variances.size:
        return None
    for at, matrix in enumerate(covariances.reshape(-1, *covariances.shape[2:])):
        _, failed = dpotrf(matrix.T, 0, 1, 1)
        if failed:
            matrix[failed - 1 :] = np.where(
                np.arange(len(matrix)) < failed - 1, matrix[failed - 1], 0
            )
            _diagonal(matrix)[failed - 1 :] = 1e-9
        dtrtri(matrix.T, 0, 0, 1)
        if failed:
            return *divmod(at, covariances.shape[1]), matrix[failed - 1]
    # A feature that the earlier ones explain to 12 digits is one of their combinations.
    explained = np.square(_diagonal(covariances)) * variances > 1e12
    if explained.any():
        fold, k, feature = np.argwhere(explained)[0]
        return fold, k, covariances[fold, k, feature]
    return None


def _diagonal(matrices: Floats) -> Floats:
    """A writable view of the diagonals."""
    diagonal: Floats = np.einsum("...ii->...i", matrices)
    return diagonal


def _likeliest_rows(
    moments: ClassMoments, pooled: Floats, features: Floats, freedom: Floats, shrinkage: Floats
) -> Floats:
    """The weight v of an inverse Wishart prior, with the pooled covariance as its mean, under
    which the classes' scatter is most likely. It is a posterior mean, so it moves smoothly."""
    rank, share = pooled.shape[1], shrinkage[:, None, None, None] + 1e-9
    whitening = made_positive(pooled[:, None]) if moments.pairwise else pooled[:, None]
    departure = np.where(moments.freedom > 0, ratio(moments.scatter, moments.freedom), whitening)
    departure = (departure - whitening) * (1 - share)
    whitening = (1 - share) * whitening + share * np.eye(rank)
    whiten(whitening)
    excess = np.linalg.eigvalsh(whitening @ departure @ whitening.swapaxes(2, 3)).clip(-1)
    rows, m = 2.0 ** np.arange(0, 24.1, 0.5)[:, None, None, None], freedom[:, :, None]
    size, steps = features[:, None, None], np.arange(features.max())
    halves = (rows + 2 + steps) / 2
    gains = (gammaln(halves + m / 2) - gammaln(halves) - m / 2 * np.log(rows)) * (steps < size)
    spread = np.log1p(m * excess / (rows + m)).sum(axis=3, keepdims=True) + size * np.log1p(
        m / rows
    )
    total = gains.sum(axis=(2, 3)) - ((rows + size + 1 + m) / 2 * spread).sum(axis=(2, 3))
    weights = np.exp(total - total.max(axis=0))
    best: Floats = np.exp((weights * np.log(rows[:, :, 0, 0])).sum(axis=0) / weights.sum(axis=0))
    return best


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
    owners = np.compress(size > 1e-5 * size.max(), space.features[fold].owners(schema))
    names = list(dict.fromkeys(schema.names[at] for at in owners))
    where = "every class" if shared else f"class {str(summary.classes[k])!r}"
    if not shared:
        where += f" ({summary.rows[fold, k]:,.0f} rows)"
    cause = "there is no variance in" if len(owners) == 1 else "there is a linear relation among"
    return singular(where, names, cause)
