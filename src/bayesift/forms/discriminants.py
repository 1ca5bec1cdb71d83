"""Linear, quadratic and random-feature terms, with missing values imputed by regression."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.gaussian import BAND
from bayesift.compute.threads import serial_blas
from bayesift.forms.features import Features
from bayesift.forms.form import Form, shaped
from bayesift.forms.gaussians import add_quadratics
from bayesift.record import Record
from bayesift.table.block import PIECE, Block
from bayesift.table.schema import Schema

LIMIT = 5.0  # standard deviations, within which a feature is held
SOFTNESS = 3.0  # nats, past which a quadratic's evidence against a class grows as a logarithm


@dataclass(frozen=True, eq=False)
class Points(Record, tag="Points"):
    """The features held within +-LIMIT, and 0 where missing. Those then get (points @ fill).

    `fill` is features x features, and regresses each column on all the others. For a row with one
    missing value that is the expected value, and no row needs a matrix solved.
    """

    features: Features
    fill: Floats | None

    def apply(self, block: Block) -> Floats:
        points, missing = self.features.apply(block)
        points.clip(-LIMIT, LIMIT, out=points)
        if missing is not None and self.fill is not None:
            rows, columns = np.divmod(np.flatnonzero(missing), points.shape[1])
            first, used = np.diff(rows, prepend=-1) > 0, missing.any(axis=0)
            expected = points[rows[first]] @ self.fill[:, used]  # of incomplete rows and columns
            points[rows, columns] = expected[first.cumsum() - 1, (used.cumsum() - 1)[columns]]
        return points


@dataclass(frozen=True, eq=False)
class Quadratic(Record, tag="Quadratic"):
    """-SOFTNESS * log(1 - g / SOFTNESS), where g is the log posterior of a Gaussian per class.

    g is height - |whitening z - centre|**2 / 2, less its log-sum-exp over the classes. So damped,
    it is still g for a likely class, but can never veto an unlikely one. `whitening` is classes x
    rank x rank and lower triangular.
    """

    whitening: Floats
    centres: Floats
    heights: Floats

    def evidence(self, points: Floats) -> Floats:
        """Classes x rows, from rows x rank."""
        scores = np.zeros((len(points), len(self.centres)))
        add_quadratics(points, self.whitening, self.centres, self.heights, scores)
        margins = np.negative(scores.T, order="C")
        margins -= margins.min(axis=0)
        margins += np.log(np.exp(-np.minimum(margins, 700)).sum(axis=0))
        damped: Floats = -SOFTNESS * np.log(1 + margins / SOFTNESS)
        return damped


@dataclass(frozen=True, eq=False)
class RandomFeatures(Record, tag="Creases"):
    """|z @ directions - places| @ slopes: ridge regression on random features.

    `directions` is rank x features, and `slopes` is features x classes.
    """

    directions: Floats
    places: Floats
    slopes: Floats

    def evidence(self, points: Floats) -> Floats:
        """Classes x rows, from rows x rank."""
        out, length = np.empty((len(points), self.slopes.shape[1])), PIECE // len(self.places) + 1
        for start in range(0, len(points), length):
            features = points[start : start + length] @ self.directions
            features -= self.places
            np.matmul(np.abs(features, out=features), self.slopes, out=out[start : start + length])
        return out.T

    def is_valid(self, rank: int, classes: int) -> bool:
        count = max(len(self.places), 1)
        return (
            shaped((rank, count), self.directions)
            and shaped((count,), self.places)
            and shaped((count, classes), self.slopes)
        )


@dataclass(frozen=True, eq=False)
class Discriminants(Form, tag="Discriminants", stored_as={"random_features": "creases"}):
    """points @ slopes + intercepts + the random features and weighted quadratics of z.

    z = points @ basis, where `basis` is features x rank, or None where z is the points. `slopes` is
    features x classes.
    """

    points: Points
    slopes: Floats
    intercepts: Floats
    basis: Floats | None
    quadratics: tuple[Quadratic, ...]
    weights: Floats
    random_features: RandomFeatures | None = None

    def add_to(self, block: Block, out: Floats) -> None:
        with serial_blas():
            points = self.points.apply(block)
            out += points @ self.slopes
            out += self.intercepts
            out += self.nonlinear(points if self.basis is None else points @ self.basis).T

    def nonlinear(self, projected: Floats) -> Floats:
        """Classes x rows: the part of the evidence that is not linear, from rows of z."""
        total = np.zeros((len(self.intercepts), len(projected)))
        for weight, quadratic in zip(self.weights, self.quadratics, strict=True):
            total += weight * quadratic.evidence(projected)
        if self.random_features is not None:
            total += self.random_features.evidence(projected)
        return total

    def columns(self, schema: Schema) -> tuple[int, ...]:
        features = self.points.features
        return tuple(sorted(set(np.compress(features.active, features.owners(schema)).tolist())))

    def effort(self, schema: Schema, classes: int) -> int:
        products = sum(quadratic.whitening.size for quadratic in self.quadratics)
        return super().effort(schema, classes) + products // BAND

    def is_valid(self, schema: Schema, classes: int) -> bool:
        width, fill = len(self.points.features), self.points.fill
        rank = width if self.basis is None else self.basis.shape[1]
        return (
            self.points.features.is_valid(schema)
            and (fill is None or shaped((width, width), fill))
            and (self.basis is None or shaped((width, rank), self.basis))
            and shaped((width, classes), self.slopes)
            and shaped((classes,), self.intercepts, *(q.heights for q in self.quadratics))
            and shaped((classes, rank), *(q.centres for q in self.quadratics))
            and shaped((classes, rank, rank), *(q.whitening for q in self.quadratics))
            and shaped((len(self.quadratics),), self.weights)
            and (self.random_features is None or self.random_features.is_valid(rank, classes))
        )
