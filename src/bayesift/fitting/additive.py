"""Additive logistic regression over the places of a grid, with a normal prior on their values.

The values of K classes are held as K - 1 orthonormal contrasts, so two classes have one column.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert, lapack
from scipy.sparse import csr_array

from bayesift.arrays import Floats, Ints

MOST_NEWTON_STEPS, MOST_GRADIENT_STEPS = 12, 40  # bound the outer and the inner loop
LEAST_GAIN = 0.05  # nats that a Newton step must promise
RESIDUAL_SHARE = 0.03  # of its first squared residual, at which the inner loop stops


class Prior(NamedTuple):
    """The penalty on d = values - `mean` is (sum(ridge * d**2) + sum(links * diff(d)**2)) / 2.

    That is a normal prior in which linked neighbours follow a random walk. `mean` is places x
    contrasts, `ridge` has a precision for each place, and `links` one for each but the last.
    """

    mean: Floats
    ridge: Floats
    links: Floats

    def times(self, values: Floats) -> Floats:
        """The precision matrix times places x contrasts."""
        product = self.ridge[:, None] * values
        pull = self.links[:, None] * (values[1:] - values[:-1])
        product[:-1] -= pull
        product[1:] += pull
        return product

    def penalty(self, values: Floats) -> float:
        return float(np.vdot(values - self.mean, self.times(values - self.mean))) / 2


class AdditiveFit(NamedTuple):
    """`values` is places x contrasts. `curvature` is the Fisher information in each place."""

    values: Floats
    curvature: Floats


def contrasts(classes: int) -> Floats:
    """Contrasts x classes. With two classes, a positive contrast speaks for the second."""
    matrix: Floats = -helmert(classes)
    return matrix


def fit_additive(
    places: Ints, labels: Ints, weights: Floats, prior: Prior, start: Floats
) -> AdditiveFit:
    """The most probable values, where a row's scores are the sum over its rows x tables `places`.

    By truncated Newton steps from `start`. An intercept is a table of one place.
    """
    (rows, tables), basis = places.shape, contrasts(start.shape[1] + 1)
    starts = np.arange(0, places.size + 1, tables, dtype=np.int32)
    design = csr_array((np.ones(places.size), places.ravel(), starts), (rows, len(start)))
    transposed, own_class = design.T, (labels, np.arange(rows))

    def objective(values: Floats) -> tuple[float, Floats]:
        scores = np.dot(basis.T, (design @ values).T)
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        totals = odds.sum(axis=0)
        return weights @ (np.log(totals) - scores[own_class]) + prior.penalty(values), odds / totals

    values, (loss, shares) = start, objective(start)
    for _ in range(MOST_NEWTON_STEPS):
        errors = np.dot(basis, shares) - basis[:, labels]
        gradient = transposed @ (errors * weights).T + prior.times(values - prior.mean)
        hessian = _Hessian(design, transposed, basis, shares, weights, prior)
        step = hessian.solve(-gradient)
        if -np.vdot(gradient, step) < 2 * LEAST_GAIN:
            break
        while (tried := objective(values + step))[0] > loss:
            step /= 2
        values, (loss, shares) = values + step, tried
    return AdditiveFit(values, hessian.curvature)


class _Hessian:
    """Of the penalised log loss, where the rows have these classes x rows of probabilities."""

    def __init__(
        self,
        design: csr_array,
        transposed: csr_array,
        basis: Floats,
        shares: Floats,
        weights: Floats,
        prior: Prior,
    ) -> None:
        self.design, self.transposed, self.basis, self.prior = design, transposed, basis, prior
        self.shares, self.weights = shares, weights
        self.variances = weights * (shares * (1 - shares)).sum(axis=0) / len(basis)
        self.curvature: Floats = transposed @ self.variances
        diagonal = self.curvature + prior.ridge + np.convolve(prior.links, [1, 1])
        self.factors = lapack.dpttrf(diagonal, -prior.links)[:2]

    def times(self, values: Floats) -> Floats:
        changes = self.design @ values
        if len(self.basis) == 1:
            changes *= self.variances[:, None]
        else:
            by_class = self.basis.T @ changes.T * self.shares
            by_class -= self.shares * by_class.sum(axis=0)
            changes = (self.basis @ by_class * self.weights).T
        product: Floats = self.transposed @ changes + self.prior.times(values)
        return product

    def solve(self, residual: Floats) -> Floats:
        """By conjugate gradients, preconditioned with each table's own tridiagonal block."""
        solution, direction = np.zeros(residual.shape), lapack.dpttrs(*self.factors, residual)[0]
        first = size = np.vdot(residual, direction)
        for _ in range(MOST_GRADIENT_STEPS):
            if size <= RESIDUAL_SHARE * first:
                break
            product = self.times(direction)
            length = size / np.vdot(direction, product)
            solution += length * direction
            residual = residual - length * product
            eased = lapack.dpttrs(*self.factors, residual)[0]
            before, size = size, np.vdot(residual, eased)
            direction = eased + size / before * direction
        return solution
