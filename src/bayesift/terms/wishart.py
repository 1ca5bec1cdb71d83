"""How far the classes' covariances are pooled: empirical Bayes under an inverse Wishart prior."""

import numpy as np
from scipy.special import gammaln

from bayesift.arrays import Array, Floats, ratio
from bayesift.terms.covariances import class_runs, diagonals, make_positive, whiten
from bayesift.terms.space import ClassMoments

# The prior weights that are tried, in rows: from next to no pooling to all but complete pooling.
CANDIDATES = 2.0 ** np.arange(0, 24.1, 0.5)


def prior_rows(
    moments: ClassMoments, pooled: Floats, features: Array, freedom: Floats, shrinkage: Floats
) -> Floats:
    """Each fold's weight v of an inverse Wishart prior whose mean is the shrunk pooled covariance.

    The marginal likelihood of the classes' scatter is found for each of the CANDIDATES, and the
    result is exp of the posterior mean of log v, so it moves smoothly with the data. A class with
    `freedom` m (fold x class), d `features` and `_departures` e has the log likelihood
    log G(a + m/2) - log G(a) - (m d / 2) log v - (a + m/2) sum log((v + m + m e) / v),
    where a = (v + d + 1) / 2 and G is the multivariate gamma function.
    """
    departures = _departures(moments, pooled, shrinkage)
    # The axes are candidate, fold and class.
    rows, size = CANDIDATES[:, None, None], features[:, None]
    degrees = np.concatenate([np.zeros((len(freedom), 1)), freedom], axis=1)
    gammas = _log_multigamma((rows + 2 + degrees) / 2, features)
    terms = (freedom / (rows + freedom))[..., None] * departures
    volumes = np.log1p(terms, out=terms) @ np.ones(terms.shape[-1])
    volumes += size * np.log1p(freedom / rows)
    each = gammas[..., 1:] - gammas[..., :1] - freedom * size / 2 * np.log(rows)
    total = (each - (rows + size + 1 + freedom) / 2 * volumes).sum(axis=2)
    posterior = np.exp(total - total.max(axis=0))
    best: Floats = np.exp(np.log(CANDIDATES) @ posterior / posterior.sum(axis=0))
    return best


def _departures(moments: ClassMoments, pooled: Floats, shrinkage: Floats) -> Floats:
    """Fold x class x rank: the eigenvalues of each class's covariance less the pooled one, both
    shrunk, in units of the pooled one. Only pairwise estimates reach under -1; they stop there."""
    share = shrinkage[:, None, None] + 1e-9
    target = make_positive(pooled[:, None].copy()) if moments.pairwise else pooled[:, None]
    whitening = (1 - share[..., None]) * target
    diagonals(whitening)[...] += share
    whiten(whitening)
    values = np.empty(moments.scatter.shape[:3])
    for run in class_runs(moments.scatter):
        freedom = moments.freedom[:, run]
        apart = (ratio(moments.scatter[:, run], freedom) - target) * (freedom > 0)
        values[:, run] = np.linalg.eigvalsh(whitening @ apart @ whitening.swapaxes(2, 3))
    return np.maximum(values * (1 - share), -1)


def _log_multigamma(lowest: Floats, features: Array) -> Floats:
    """The sum of log Gamma(lowest + i / 2) over i < features, for each fold on the second axis.

    Gamma(x + 1) = x Gamma(x) turns all but two of the terms into logarithms, which cost far less.
    """
    steps = np.arange(features.max())
    repeats = np.maximum((features[:, None] - 1 - steps) // 2, 0).astype(np.float64)
    points = lowest[..., None] + steps / 2
    total: Floats = (np.log(points, out=points) @ repeats[:, :, None])[..., 0]
    total += (features[:, None] + 1) // 2 * gammaln(lowest)
    total += features[:, None] // 2 * gammaln(lowest + 0.5)
    return total
