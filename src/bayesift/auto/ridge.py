"""What the components with a ridge penalty share."""

import numpy as np
from scipy.linalg.lapack import dposv

from bayesift.arrays import Array, Floats


def with_constant(points: Array) -> tuple[Array, Floats]:
    """A design matrix of the centred points and a constant, and its row for a point at 0.

    The constant is as large as all the other columns together, so that a ridge leaves it free.
    Centred columns sum to 0, so a fit with no free constant would hand the held-out rows the sum
    of their own labels.
    """
    design, centre = np.zeros((len(points), points.shape[1] + 1), points.dtype), points.mean(axis=0)
    np.subtract(points, centre, out=design[:, :-1])
    design[:, -1] = size = np.sqrt(np.vdot(design, design) / len(design) + 1e-7)
    return design, np.append(-centre, float(size))


def solve_ridged(matrices: Array, ridges: Floats, right: Floats) -> Floats:
    """For each fit, solve (matrix + ridge * identity) x = right by Cholesky's method.

    The matrices are positive semi-definite, and the ridges far above their rounding.
    """
    solutions, work = np.empty(right.shape), np.empty(matrices.shape[1:])
    for fit, matrix in enumerate(matrices):
        np.copyto(work, matrix)
        work.reshape(-1)[:: len(work) + 1] += ridges[fit]
        _, solutions[fit], failed = dposv(work.T, right[fit], lower=True, overwrite_a=True)
        assert not failed
    return solutions
