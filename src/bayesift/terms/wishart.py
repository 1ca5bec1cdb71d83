"""How far the classes' covariances are pooled: empirical Bayes under an inverse Wishart prior."""

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpttrf, dsterf, dsytrd
from scipy.special import gammaln

from bayesift.arrays import Array, Floats, diagonals, ratio
from bayesift.compute.determinants import write_log_determinants
from bayesift.terms.covariances import class_runs, make_positive, whiten
from bayesift.terms.space import ClassMoments

# The prior weights that are tried, in rows: from next to no pooling to all but complete pooling.
CANDIDATES = 2.0 ** np.arange(0, 24.1, 0.5)
WORK_COLUMNS = 32  # of work space, with which LAPACK takes its quicker, blocked reduction


def prior_rows(
    moments: ClassMoments, pooled: Floats, features: Array, freedom: Floats, shrinkage: Floats
) -> Floats:
    """Each fold's weight v of an inverse Wishart prior whose mean is the shrunk pooled covariance.

    The marginal likelihood of the classes' scatter is found for each of the CANDIDATES, and the
    result is exp of the posterior mean of log v, so it moves smoothly with the data. A class with
    `freedom` m (fold x class), d `features` and `_departures` E has the log likelihood
    log G(a + m/2) - log G(a) - (m d / 2) log v - (a + m/2) log det(((v + m) I + m E) / v),
    where a = (v + d + 1) / 2 and G is the multivariate gamma function.
    """
    # The axes are fold, class and candidate.
    rows, size, m = CANDIDATES, features[:, None, None], freedom[:, :, None]
    volumes = np.empty((*freedom.shape, len(rows)))
    factors = (m / (rows + m)).reshape(-1, len(rows))
    bands = _departures(moments, pooled, shrinkage)
    write_log_determinants(bands, factors, volumes.reshape(factors.shape))
    volumes += size * np.log1p(m / rows)
    degrees = np.concatenate([np.zeros((len(m), 1, 1)), m], axis=1)
    gammas = _log_multigamma((rows + 2 + degrees) / 2, features)
    each = gammas[:, 1:] - gammas[:, :1] - m * size / 2 * np.log(rows)
    total = (each - (rows + size + 1 + m) / 2 * volumes).sum(axis=1)
    posterior = np.exp(total - total.max(axis=1, keepdims=True))
    best: Floats = np.exp(posterior @ np.log(rows) / posterior.sum(axis=1))
    return best


def _departures(moments: ClassMoments, pooled: Floats, shrinkage: Floats) -> Floats:
    """Each class's covariance less the pooled one, both shrunk, in units of the pooled one.

    The result is (folds x classes) x 2 x rank, the bands of tridiagonal matrices that have the same
    eigenvalues. Only pairwise estimates can have one under -1, which is then raised to -1.
    """
    (folds, classes, rank, _), share = moments.scatter.shape, shrinkage[:, None, None] + 1e-9
    target = make_positive(pooled[:, None].copy()) if moments.pairwise else pooled[:, None]
    whitening = (1 - share[..., None]) * target
    diagonals(whitening)[...] += share
    whiten(whitening)
    bands = np.zeros((folds, classes, 2, rank))
    for run in class_runs(moments.scatter) if rank else ():
        freedom = moments.freedom[:, run]
        apart = (ratio(moments.scatter[:, run], freedom) - target) * (freedom > 0)
        for fold, (matrices, kept) in enumerate(zip(apart, (1 - share).flat, strict=True)):
            upper = whitening[fold, 0].T
            for matrix, band in zip(matrices, bands[fold, run], strict=True):
                matrix = dtrmm(kept, upper, matrix.T, side=1, overwrite_b=1)
                matrix = dtrmm(1.0, upper, matrix, trans_a=1, overwrite_b=1)
                _, band[0], band[1, 1:], *_ = dsytrd(matrix, 1, WORK_COLUMNS * rank, 1)
                if moments.pairwise and dpttrf(band[0] + 1, band[1, 1:])[2]:
                    band[0], band[1] = np.maximum(dsterf(band[0], band[1, 1:])[0], -1), 0
    return bands.reshape(folds * classes, 2, rank)


def _log_multigamma(lowest: Floats, features: Array) -> Floats:
    """The sum of log Gamma(lowest + i / 2) over i < features. Both start with the axis of folds.

    Gamma(x + 1) = x Gamma(x) turns all but two of the terms into logarithms, which cost far less.
    """
    steps, size = np.arange(features.max()), features[:, None, None]
    repeats = np.maximum((size - 1 - steps) // 2, 0).astype(np.float64)
    points = lowest[..., None] + steps / 2
    total: Floats = (np.log(points, out=points) @ repeats[..., None])[..., 0]
    total += (size + 1) // 2 * gammaln(lowest) + size // 2 * gammaln(lowest + 0.5)
    return total
