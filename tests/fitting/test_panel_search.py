"""A panel's features and its search, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, rankdata

from bayesift.fitting.panel_features import NORMAL_SCORES, VALUES, panel_features
from bayesift.fitting.panel_search import ForwardSearch
from bayesift.table.labelled import Labelled

LABELS = np.repeat([0, 1, 2], [50, 37, 21])


def features_of(X):
    rows = Labelled.of(X, LABELS, np.ones(len(X)))
    return panel_features(rows, False, False, None), rows


@pytest.mark.parametrize("offset", [0, -3, 1e15])
def test_normal_scores_are_those_of_the_midranks(offset):
    X = np.random.default_rng(0).normal(size=(108, 3)).round(1) * 10 + offset
    X[::2, 2] = np.nan
    ranks = (rankdata(X, axis=0, nan_policy="omit") - 0.5) / (X == X).sum(axis=0)
    found = features_of(X)[0].values[NORMAL_SCORES, :3].T
    assert_allclose(found, np.nan_to_num(norm.ppf(ranks)), atol=1e-6)


def discriminant(values, weights, shrinkage):
    """The Bhattacharyya bound of rows x features, and their scores up to a constant in each row."""
    shares = np.bincount(LABELS, weights) / weights.sum()
    present = np.flatnonzero(shares)
    means = np.zeros((3, values.shape[1]))
    means[present] = [np.average(values, 0, weights * (k == LABELS)) for k in present]
    within = np.atleast_2d(np.cov((values - means[LABELS]).T, aweights=weights, ddof=0))
    precision = np.linalg.inv((1 - shrinkage) * within + shrinkage * np.diag(within.diagonal()))
    bound = sum(
        np.sqrt(shares[a] * shares[b])
        * np.exp(-(means[a] - means[b]) @ precision @ (means[a] - means[b]) / 8)
        for a, b in combinations(present, 2)
    )
    return bound, values @ precision @ means.T - (means @ precision * means).sum(axis=1) / 2


def test_each_path_is_the_greedy_one_and_has_its_discriminant():
    random = np.random.default_rng(0)
    X = random.normal(size=(108, 9)) + random.normal(size=(108, 1))
    features, rows = features_of(X + 0.4 * random.normal(size=(3, 9))[LABELS])
    assert features.values.shape == (2, 9, 108)
    readings, shrinkages = np.array([NORMAL_SCORES, VALUES, VALUES]), np.array([0.3, 0.002, 0.1])
    weights = np.array([np.ones(108), random.integers(3, size=108), LABELS < 2])
    paths = ForwardSearch(features, rows, readings, shrinkages, weights, 4).run()
    for at, settings in enumerate(zip(weights, shrinkages, strict=True)):
        values, chosen = features.values[readings[at]].T.astype(float), []
        for _ in range(4):
            others = sorted({*range(9)} - {*chosen})
            bounds = [discriminant(values[:, [*chosen, j]], *settings)[0] for j in others]
            chosen.append(others[np.argmin(bounds)])
        assert paths.columns[at] == chosen
        scores = paths.slopes[at] @ features.lines[paths.lines[at]] + paths.shifts[at]
        expected = discriminant(values[:, chosen], *settings)[1]
        assert_allclose(scores[1] - scores[0], expected[:, 1] - expected[:, 0], atol=1e-8)
