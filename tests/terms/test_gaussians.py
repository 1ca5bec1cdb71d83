"""The joint models against plain linear algebra."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, multigammaln, softmax
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import SUMMARY_MODELS, mixed, numbers

import bayesift as bs


def joint_densities(means, covariances, priors, rows):
    joint = np.empty((len(rows), len(means)))
    for at, row in enumerate(rows):
        seen = ~np.isnan(row)
        for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            normal = multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
            joint[at, k] = np.log(priors[k]) + normal.logpdf(row[seen])
    return joint


@pytest.mark.parametrize(("rows", "columns"), [(300, 12), (30, 410)])
@pytest.mark.parametrize("pooling", [0, 0.4, 1])
def test_missing_values_are_integrated_out_exactly(rows, columns, pooling):
    X, y = numbers(rows, columns)
    X *= np.arange(1, columns + 1)
    own = [np.cov(X[y == k].T) for k in range(3)]
    pooled = np.mean(own, axis=0)
    blends = [(1 - pooling) * each + pooling * pooled for each in own]
    covariances = [0.7 * each + 0.3 * np.diag(np.diag(pooled)) for each in blends]
    new = numbers(4, columns, seed=1, missing=0.4)[0] * np.arange(1, columns + 1)
    new[0] = X[0]
    joint = joint_densities([X[y == k].mean(0) for k in range(3)], covariances, [1 / 3] * 3, new)
    model = bs.RegularizedDiscriminant(pooling=pooling, shrinkage=0.3).fit(X, y)
    assert_allclose(model.predict_proba(new), softmax(joint, axis=1), atol=1e-8)
    assert_allclose(model.score_samples(new), logsumexp(joint, axis=1), rtol=1e-8)


def test_components_integrate_missing_values_out_too():
    X, y = numbers(300, 5)
    model = bs.PCANaiveBayes(3, scale=False, shrinkage=0).fit(X, y)
    axes, scores = model.loadings_, model.transform(X)
    outside = model.eigenvalues_[3:].mean() * (np.eye(5) - axes @ axes.T)
    means = [X.mean(0) + axes @ scores[y == k].mean(0) for k in range(3)]
    covariances = [axes * scores[y == k].var(0, ddof=1) @ axes.T + outside for k in range(3)]
    new = numbers(10, 5, seed=1, missing=0.3)[0]
    joint = joint_densities(means, covariances, [1 / 3] * 3, new)
    assert_allclose(model.predict_proba(new), softmax(joint, axis=1), atol=1e-9)
    assert_allclose(model.score_samples(new), logsumexp(joint, axis=1), rtol=1e-9)


@pytest.mark.parametrize("estimator", [bs.LinearDiscriminant, bs.QuadraticDiscriminant])
def test_missing_values_in_training_do_not_weaken_the_correlations(estimator):
    random = np.random.default_rng(0)
    y = np.arange(20000) % 2
    X = 2 * random.normal(size=(20000, 1)) + random.normal(size=(20000, 3)) + np.outer(y, [2, 0, 0])
    holed = np.where(random.random(X.shape) < 0.3, np.nan, X)
    apart = estimator().fit(holed, y).predict_proba(X) - estimator().fit(X, y).predict_proba(X)
    assert np.abs(apart).mean() < 0.015


def test_a_missing_value_beside_a_huge_value_does_not_lose_the_answer():
    model = bs.LinearDiscriminant().fit(*numbers())
    rows = np.outer([1e6, 1e12, 1e30, 1e308], [0, 1, 0, np.nan])
    assert_allclose(model.predict_proba(rows), [[0, 1, 0]] * 4, atol=1e-12)


def test_fishers_discriminants_equal_scikit_learns():
    X, y = numbers(200, 5, 4)
    ours = bs.LinearDiscriminant(shrinkage=0).fit_transform(X, y)
    theirs = LinearDiscriminantAnalysis().fit_transform(X, y)
    assert_allclose(np.abs(ours) / ours.std(0), np.abs(theirs) / theirs.std(0), atol=1e-9)
    assert_allclose(np.mean([ours[y == k].var(0, ddof=1) for k in range(4)], axis=0), 1)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_pca_naive_bayes_is_the_papers_pipeline(classes):
    X, y = mixed(300, classes, missing=0)
    steps = bs.LogOddsEncoder(), StandardScaler(), PCA(4), bs.NaiveBayes(shrinkage=0)
    model = bs.PCANaiveBayes(4, shrinkage=0).fit(X, y)
    assert_allclose(
        model.predict_proba(X), make_pipeline(*steps).fit(X, y).predict_proba(X), atol=1e-9
    )
    assert_allclose(model.correlations_before_, np.corrcoef(steps[0].transform(X).T), atol=1e-9)
    assert_allclose(model.correlations_after_, np.eye(4), atol=1e-9)


def test_the_elbow_is_where_the_scree_flattens():
    spread = np.sqrt([9, 6, 1, 0.9, 0.8, 0.7, 0.6])
    X = np.random.default_rng(0).normal(size=(5000, 7)) * spread
    assert bs.PCANaiveBayes("elbow", scale=False).fit(X, np.arange(5000) % 2).n_components_ == 3


def test_log_odds_are_smoothed_and_a_new_level_gets_the_overall_odds():
    X = pl.DataFrame({"colour": ["red", "red", "red", "blue"], "size": [1, 2, 3, 4]})
    encoder = bs.LogOddsEncoder().fit(X, ["b", "b", "a", "b"])
    new = pl.DataFrame({"colour": ["red", "blue", "pink", None], "size": [5, 6, 7, None]})
    expected = np.c_[np.log([3 / 2, 2 / 1, 4 / 2, 4 / 2]), [5, 6, 7, np.nan]]
    assert_allclose(encoder.transform(new), expected)


@pytest.mark.parametrize(
    ("estimator", "column", "message"),
    [
        (bs.NaiveBayes, lambda X, y: (y != 1) * X[:, 0], r"class '1'.*no variance in 'x5'"),
        (bs.QuadraticDiscriminant, lambda X, y: (y != 1) * X[:, 0] ** 2, r"class '1'.*in 'x5'"),
        (bs.QuadraticDiscriminant, lambda X, y: X[:, 0] - X[:, 2], r"among 'x1', 'x3', 'x5'\."),
        (bs.LinearDiscriminant, lambda X, y: 2 * X[:, 1], r"every class.*among 'x2', 'x5'\."),
        (bs.LinearDiscriminant, lambda X, y: 0 * X[:, 1], r"every class.*no variance in 'x5'"),
    ],
)
def test_a_singular_textbook_estimate_names_class_columns_and_remedy(estimator, column, message):
    X, y = numbers()
    with pytest.raises(ValueError, match=message + ".*shrinkage='auto'"):
        estimator(shrinkage=0).fit(np.c_[X, column(X, y)], y)


@pytest.mark.parametrize("estimator", SUMMARY_MODELS)
def test_spectra_fit_in_little_memory(estimator):
    random = np.random.default_rng(0)
    y = np.arange(240) % 2
    X = random.normal(size=(240, 20000)) + 0.3 * y[:, None]
    X[200:, :50] = np.nan
    tracemalloc.start()
    accuracy = estimator().fit(X[:200], y[:200]).score(X[200:], y[200:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9
    assert peak < 400e6


@pytest.mark.parametrize("estimator", SUMMARY_MODELS)
def test_prediction_needs_memory_for_its_output_only(estimator):
    X, y = numbers(400_000, 20)
    model, X = estimator(n_jobs=2).fit(X, y), X.astype(np.float32)
    model.predict_proba(X[:10])
    tracemalloc.start()
    output = model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < output.nbytes + 16e6


@pytest.mark.parametrize("missing", [0, 0.1])
def test_lda_of_many_classes_needs_no_scatter_for_each(missing, monkeypatch):
    X, y = mixed(80, classes=12, missing=missing)
    weights = np.arange(80) % 3 + 1
    expected = bs.LinearDiscriminant().fit(X, y, weights).predict_proba(X)
    monkeypatch.setattr("bayesift.stats.wide.AFFORDABLE", 0)
    model = bs.LinearDiscriminant()
    for rows in (slice(0, 7), slice(7, 80)):
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    assert_allclose(model.fit(X, y, weights).predict_proba(X), expected, atol=1e-9)
    assert type(model.model_.summary.parts[0]).__name__ == "KeptRows"


@pytest.mark.parametrize("classes", [2, 9, 19])
@pytest.mark.parametrize("estimator", [bs.LinearDiscriminant, bs.QuadraticDiscriminant])
def test_every_pattern_and_class_gets_its_own_marginal(estimator, classes):
    """The sizes leave part of a SIMD vector, band and tile unused, and some patterns recur."""
    X, y = numbers(30 * classes, 11, classes)
    own = [np.cov(X[y == k].T) for k in range(classes)]
    covariances = [np.mean(own, axis=0)] * classes if estimator is bs.LinearDiscriminant else own
    new = numbers(131, 11, seed=1, missing=0.2)[0]
    new[::7, :9] = np.nan
    new[:, 10] = 0.5
    means, checked = [X[y == k].mean(0) for k in range(classes)], np.r_[0:131:6, 127:131]
    joint = joint_densities(means, covariances, [1 / classes] * classes, new[checked])
    model = estimator(shrinkage=0).fit(X, y)
    assert_allclose(model.predict_proba(new)[checked], softmax(joint, axis=1), atol=1e-10)
    assert_allclose(model.score_samples(new)[checked], logsumexp(joint, axis=1), rtol=1e-11)


def test_tuned_pooling_follows_the_inverse_wishart_likelihood():
    random = np.random.default_rng(0)
    y, width = np.repeat([0, 1, 2], [40, 55, 70]), 5
    X = random.normal(size=(len(y), width)) * (1 + 0.15 * y[:, None])
    scatters = [np.cov(X[y == k].T) * (np.sum(y == k) - 1) for k in range(3)]
    pooled, freedom = sum(scatters) / (len(y) - 3), np.bincount(y) - 1

    def likelihood(rows, scatter, m):
        half = (rows + width + 1) / 2
        before, after = (np.linalg.slogdet(rows * pooled + s).logabsdet for s in (0, scatter))
        gammas = multigammaln(half + m / 2, width) - multigammaln(half, width)
        return gammas + half * before - (half + m / 2) * after

    grid = 2 ** np.arange(0, 24.1, 0.5)
    totals = [sum(map(likelihood, [rows] * 3, scatters, freedom)) for rows in grid]
    rows = np.exp(softmax(totals) @ np.log(grid))
    model = bs.RegularizedDiscriminant(shrinkage=0).fit(X, y)
    assert_allclose(model.model_.details["pooling"], rows / (rows + freedom), rtol=1e-6)
