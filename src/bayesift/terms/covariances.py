"""Operations on stacks of covariance matrices, in place, since many classes make them large."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesift.arrays import Floats, diagonals
from bayesift.compute.threads import spans
from bayesift.table.block import PIECE

# A feature whose variance the earlier ones explain to this factor is one of their combinations.
MOST_INFLATION = 1e12


def class_runs(matrices: Floats) -> list[slice]:
    """Runs of classes whose matrices (fold x class x rank x rank) fit the cache together."""
    return spans(matrices.shape[1], 4 * matrices.size // PIECE)


def make_positive(covariances: Floats, slack: Floats | float = 0.0) -> Floats:
    """Repair fold x class covariances that were put together pair by pair, and return them.

    Such a matrix can have negative eigenvalues. The lowest measures their noise, so every
    eigenvalue is raised to its size. A matrix is left as it is if adding `slack` to its diagonal
    makes it positive definite, which is far cheaper to find out.
    """
    for run in class_runs(covariances):
        matrices = covariances[:, run]
        trials = matrices.copy()
        diagonals(trials)[...] += slack
        for at, trial in enumerate(trials.reshape(-1, *trials.shape[2:])):
            if dpotrf(trial.T, 1, 0, 1)[1]:
                place = divmod(at, trials.shape[1])
                values, vectors = np.linalg.eigh(matrices[place])
                vectors *= np.sqrt(np.maximum(values, -values[0]))
                matrices[place] = vectors @ vectors.T
    return covariances


def whiten(covariances: Floats) -> tuple[int, int, Floats] | None:
    """Replace each fold x class covariance by the inverse of its lower Cholesky factor.

    Returns the fold, class and a null vector of the first that is singular, if one is.
    """
    variances = diagonals(covariances).copy()
    if not variances.size:
        return None
    # LAPACK takes each matrix in column-major order, and so as an upper factor.
    for at, upper in enumerate(covariances.reshape(-1, *covariances.shape[2:]).swapaxes(1, 2)):
        if failed := dpotrf(upper, 0, 1, 1)[1]:
            fold, k = divmod(at, covariances.shape[1])
            return fold, k, _null_vector(upper.T, failed - 1)
        dtrtri(upper, 0, 0, 1)
    explained = np.square(diagonals(covariances)) * variances > MOST_INFLATION
    if explained.any():
        fold, k, feature = np.argwhere(explained)[0]
        return fold, k, covariances[fold, k, feature]
    return None


def _null_vector(factor: Floats, feature: int) -> Floats:
    """From a lower Cholesky factor that broke off at the `feature`, the combination of it and the
    earlier features that has no variance."""
    factor[feature:] = np.where(np.arange(len(factor)) < feature, factor[feature], 0)
    diagonals(factor)[feature:] = 1.0
    dtrtri(factor.T, 0, 0, 1)
    null: Floats = factor[feature]
    return null
