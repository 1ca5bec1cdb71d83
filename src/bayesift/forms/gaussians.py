"""A multivariate Gaussian density for each class, with missing values integrated out exactly."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Flags, Floats, diagonals, stable_order
from bayesift.compute.gaussian import BAND, LOG_ROOT_TWO_PI, add_shifted, subtract_distances
from bayesift.compute.integrating import integrate_missing, write_gradients
from bayesift.compute.scoring import TILE
from bayesift.compute.simd import WIDTH, padded_zeros
from bayesift.forms.features import Features
from bayesift.forms.form import Form, shaped
from bayesift.forms.normals import Normals
from bayesift.table.block import Block
from bayesift.table.schema import Schema

ALL = slice(None)
# Beyond this many features, and three times the rank, no features x features matrix is formed.
MOST_DENSE_FEATURES = 400


def add_quadratics(
    points: Floats, whitening: Floats, centres: Floats, heights: Floats, out: Floats
) -> None:
    """out[row, k] += heights[k] - |whitening[k] @ points[row] - centres[k]|**2 / 2, for lower
    triangular matrices."""
    work = padded_zeros(BAND + min(len(points) + BAND, TILE) * centres.shape[1])
    points, whitening, centres = map(np.ascontiguousarray, (points, whitening, centres))
    subtract_distances(points, whitening, centres, heights, work, out)


@dataclass(frozen=True, eq=False)
class Gaussians(Form):
    """Classes differ only in the span of `basis` (features x rank, orthonormal; None for all).

    Outside that span every class has mean 0 and the variance `outside` in all directions. `means`
    is classes x rank. A row is scored with missing features at 0, and then corrected for them.
    `volume` is the log of the density's constant factors that all classes share.
    """

    features: Features
    basis: Floats | None
    outside: float
    volume: float
    means: Floats

    @abstractmethod
    def add_complete(self, points: Floats, out: Floats) -> None:
        """Add the evidence of complete rows x features."""

    @abstractmethod
    def inner_precisions(self, classes: slice = ALL) -> Floats:
        """Inverse covariances within the span: classes (or 1, if shared) x rank x rank."""

    @abstractmethod
    def inner_pulls(self) -> Floats:
        """Classes x rank: precision times mean, within the span."""

    def add_to(self, block: Block, out: Floats) -> None:
        points, missing = self.features.apply(block)
        self.add_complete(points, out)
        if missing is not None:
            self._integrate(points, missing, out)

    def log_base_measure(self, block: Block) -> Floats:
        points, _ = self.features.apply(block)
        scale = self.features.scale
        units: Floats = ~np.isnan(block.numbers) @ np.log(scale + (scale == 0))
        return self.volume + units - 0.5 * self._shared_squares(points)

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(sorted(set(self.features.owners(schema))))

    def is_valid(self, schema: Schema, classes: int) -> bool:
        rank = len(self.features) if self.basis is None else self.basis.shape[1]
        return (
            self.features.is_valid(schema)
            and (self.basis is None or shaped((len(self.features), rank), self.basis))
            and shaped((classes, rank), self.means)
            and self.outside > 0
        )

    def project(self, points: Floats) -> Floats:
        return points if self.basis is None else points @ self.basis

    def precisions(self, classes: slice = ALL) -> Floats:
        """Inverse covariances over all features: classes (or 1) x features x features."""
        inner = self.inner_precisions(classes)
        if self.basis is None:
            return inner
        excess = inner - np.eye(inner.shape[1]) / self.outside
        return self._with_outside(self.basis @ excess @ self.basis.T)

    @cached_property
    def pulls(self) -> Floats:
        """Classes x features: precision times mean."""
        return self.inner_pulls() if self.basis is None else self.inner_pulls() @ self.basis.T

    def _with_outside(self, matrices: Floats) -> Floats:
        diagonals(matrices)[...] += 1 / self.outside
        return matrices

    @property
    def _classes_per_batch(self) -> int:
        return WIDTH

    @cached_property
    def _batches(self) -> list[tuple[int, int, Floats]]:
        """Runs of classes, each with its precisions as features x features x (classes or 1)."""
        batches, classes = [], len(self.means)
        for first in range(0, classes, self._classes_per_batch):
            stop = min(first + self._classes_per_batch, classes)
            matrices = self.precisions(slice(first, stop)).transpose(1, 2, 0)
            aligned = padded_zeros(matrices.size)[: matrices.size].reshape(matrices.shape)
            aligned[...] = matrices
            batches.append((first, stop, aligned))
        return batches

    @cached_property
    def _excess(self) -> Floats:
        """C in precision = I / outside - basis C basis'."""
        return np.eye(self.means.shape[1]) / self.outside - self.inner_precisions()

    def _shared_squares(self, points: Floats) -> Floats:
        if self.basis is None:
            return np.zeros(len(points))
        residual = points - self.project(points) @ self.basis.T
        squares: Floats = np.square(residual).sum(axis=1) / self.outside
        return squares

    def _integrate(self, points: Floats, missing: Flags, out: Floats) -> None:
        """Correct `out` for the missing features, which were scored at 0."""
        width = points.shape[1]
        if self.basis is not None and width > max(MOST_DENSE_FEATURES, 3 * self.basis.shape[1]):
            for row in np.flatnonzero(missing.any(axis=1)):
                out[row] += self._integral_at_low_rank(self.basis, points[row], missing[row])
            return
        places = np.flatnonzero(missing)
        rows = places // width
        absent = places - rows * width
        by_feature = stable_order(absent, width)
        origins = rows[by_feature] * width
        ends = np.bincount(absent, minlength=width).cumsum()
        counts = np.bincount(rows + 1, minlength=len(points) + 1)
        starts, most = counts.cumsum(), int(counts.max())
        # Rows that lack as many features come together, and among them those that lack the same.
        keys = np.bincount(rows, (1 + np.sqrt(np.arange(width) + np.pi) * 1e-6)[absent])
        incomplete = np.flatnonzero(keys > 0)
        order, pulls = incomplete[keys[incomplete].argsort()], self.pulls.T.copy()
        gradients, factor = padded_zeros(len(rows), WIDTH), padded_zeros((most + 1) * most, WIDTH)
        for first, stop, precisions in self._batches:
            write_gradients(points, by_feature, origins, ends, precisions, gradients)
            integrate_missing(
                order, starts, absent, gradients, precisions, pulls, first, stop, factor, out
            )

    def _integral_at_low_rank(self, basis: Floats, point: Floats, missing: Flags) -> Floats:
        """The correction of `integrate_missing`, by Woodbury's identity: no features x features."""
        part, variance = basis[missing], self.outside
        pull = -(self._excess @ (point @ basis)) @ part.T - self.pulls[:, missing]
        core = np.eye(basis.shape[1]) - variance * self._excess @ (part.T @ part)
        inner = (pull @ part)[:, :, None]
        solved = np.linalg.solve(core, self._excess @ inner)
        square = variance * (pull**2).sum(axis=1) + variance**2 * (inner * solved).sum(axis=(1, 2))
        volume = len(part) * (LOG_ROOT_TWO_PI + 0.5 * np.log(variance))
        correction: Floats = 0.5 * square + volume - 0.5 * np.linalg.slogdet(core).logabsdet
        return correction


@dataclass(frozen=True, eq=False)
class SharedGaussians(Gaussians, tag="SharedGaussians"):
    """One covariance, inv(W'W), for all classes: the evidence is points @ slopes + intercepts."""

    whitening: Floats
    slopes: Floats
    intercepts: Floats

    def add_complete(self, points: Floats, out: Floats) -> None:
        add_shifted(np.dot(points, self.slopes), self.intercepts, out)

    @staticmethod
    def paired_evidence(points: Floats, _: Floats, slopes: Floats, intercepts: Floats) -> Floats:
        """`add_complete`, for rows that each have this class's fields to themselves."""
        evidence: Floats = (points[:, None] @ slopes)[:, 0] + intercepts
        return evidence

    def inner_precisions(self, classes: slice = ALL) -> Floats:
        return (self.whitening.T @ self.whitening)[None]

    def inner_pulls(self) -> Floats:
        return self.means @ self.whitening.T @ self.whitening

    @property
    def _classes_per_batch(self) -> int:
        return len(self.means)

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return (
            super().is_valid(schema, classes)
            and shaped((self.means.shape[1],) * 2, self.whitening)
            and shaped((len(self.features), classes), self.slopes)
            and shaped((classes,), self.intercepts)
        )

    def _shared_squares(self, points: Floats) -> Floats:
        inner: Floats = np.square(self.project(points) @ self.whitening.T).sum(axis=1)
        return inner + super()._shared_squares(points)


@dataclass(frozen=True, eq=False)
class ClassGaussians(Gaussians, tag="ClassGaussians"):
    """A covariance for each class: the evidence is height - |W projection - centre|**2 / 2.

    `whitening` is classes x rank x rank and lower triangular, and `centres` holds W mean.
    """

    whitening: Floats
    centres: Floats
    heights: Floats

    def add_complete(self, points: Floats, out: Floats) -> None:
        add_quadratics(self.project(points), self.whitening, self.centres, self.heights, out)

    @staticmethod
    def paired_evidence(
        points: Floats, whitening: Floats, centres: Floats, heights: Floats
    ) -> Floats:
        """`add_complete`, for rows that each have this class's fields to themselves."""
        away = (whitening @ points[:, None, :, None])[..., 0] - centres
        evidence: Floats = heights - 0.5 * np.square(away).sum(axis=2)
        return evidence

    def inner_precisions(self, classes: slice = ALL) -> Floats:
        return self.whitening[classes].swapaxes(1, 2) @ self.whitening[classes]

    def inner_pulls(self) -> Floats:
        return (self.centres[:, None] @ self.whitening)[:, 0]

    def effort(self, schema: Schema, classes: int) -> int:
        return super().effort(schema, classes) + self.whitening.size // BAND

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return (
            super().is_valid(schema, classes)
            and shaped((*self.means.shape, self.means.shape[1]), self.whitening)
            and shaped(self.means.shape, self.centres)
            and shaped((classes,), self.heights)
        )


@dataclass(frozen=True, eq=False)
class ComponentGaussians(Gaussians, tag="ComponentGaussians"):
    """Independent normals along the columns of the basis: naive Bayes on principal components."""

    normals: Normals

    def add_complete(self, points: Floats, out: Floats) -> None:
        self.normals.score(self.project(points), out)

    def inner_precisions(self, classes: slice = ALL) -> Floats:
        return self._diagonals[classes, :, None] * np.eye(self.means.shape[1])

    def inner_pulls(self) -> Floats:
        return self._diagonals * self.means

    def precisions(self, classes: slice = ALL) -> Floats:
        if self.basis is None:
            return self.inner_precisions(classes)
        excess = self._diagonals[classes, None] - 1 / self.outside
        return self._with_outside(self.basis * excess @ self.basis.T)

    @cached_property
    def _diagonals(self) -> Floats:
        """Classes x rank: the precision along each component."""
        return 2 * self.normals.curvature * self.normals.scale**2

    def is_valid(self, schema: Schema, classes: int) -> bool:
        rank = self.means.shape[1]
        complete = len(self.normals.sources) == rank and self.normals.fits_numbers(rank, classes)
        return super().is_valid(schema, classes) and complete
