"""Another library's classifier is not led against the held-out class by its fold's class counts."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import bayesift as bs


def noise(units, each=1, seed=0):
    unit = np.arange(units * each) // each
    return np.random.default_rng(seed).normal(size=(len(unit), 3)), unit % 2, unit


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut(), 10])
def test_a_classifier_of_the_prior_alone_scores_chance(cv):
    result = bs.evaluate(DummyClassifier(), *noise(30)[:2], cv=cv)
    assert (result.accuracy, result.auc) == (0.5, 0.5)


def test_subjects_are_rebalanced_whole():
    X, y, unit = noise(20, 5)
    assert bs.evaluate(DummyClassifier(), X, y, groups=unit, cv="loo").accuracy == 0.5


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=0.01),
        LogisticRegression(C=0.01, class_weight="balanced"),
        KNeighborsClassifier(14),
    ],
)
def test_noise_scores_chance_whether_or_not_a_classifier_follows_the_counts(model):
    results = [bs.evaluate(model, *noise(20, seed=seed)[:2], cv="loo") for seed in range(12)]
    assert np.mean([result.accuracy for result in results]) == pytest.approx(0.5, abs=0.09)


def test_a_splitter_is_followed_exactly():
    (X, y, _), cv, model = noise(30), StratifiedKFold(10), LogisticRegression()
    expected = cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    np.testing.assert_allclose(bs.evaluate(model, X, y, cv=cv).probabilities, expected)
