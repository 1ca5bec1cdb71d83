"""On a small table, AutoBayes decides as well as a shrunken LDA, and claims little."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import bayesift as bs


def shifted(random, subjects, shift, each=1, columns=6):
    """Two classes that are equally common in the population, and so not in a small table."""
    labels = random.integers(2, size=subjects)
    labels[:4] = [0, 1, 0, 1]
    groups = np.arange(subjects).repeat(each)
    X = random.normal(size=(subjects, columns)) + shift * labels[:, None]
    return X[groups] + 0.4 * random.normal(size=(len(groups), columns)), labels[groups], groups


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize(("subjects", "shift", "each"), [(16, 0.8, 1), (30, 0.45, 1), (19, 0.6, 8)])
def test_it_decides_about_as_well_as_a_shrunken_lda(subjects, shift, each):
    random, scores = np.random.default_rng(0), []
    for _ in range(40):
        (X, y, groups), new = (
            shifted(random, subjects, shift, each),
            shifted(random, 500, shift)[:2],
        )
        model = bs.AutoBayes().fit(X, y, groups=groups)
        peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X, y)
        scores.append([model.score(*new), peer.score(*new), log_loss(model, *new)])
    accuracy, peer_accuracy, loss = np.mean(scores, axis=0)
    assert accuracy > peer_accuracy - 0.035
    assert loss < np.log(2)


@pytest.mark.parametrize(("rows", "most"), [(12, 0.75), (20, 0.725)])
def test_noise_costs_little_more_than_the_prior(rows, most):
    random, y, losses = np.random.default_rng(0), np.arange(200) % 2, []
    for _ in range(80):
        model = bs.AutoBayes().fit(random.normal(size=(rows, 10)), y[:rows])
        losses.append(log_loss(model, random.normal(size=(200, 10)), y))
    assert np.mean(losses) < most


def test_shares_that_are_clearly_unequal_stay_the_prior():
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) < 6
    np.testing.assert_allclose(bs.AutoBayes().fit(X, y).class_prior_, [0.85, 0.15])
    given = bs.AutoBayes(priors=[0.3, 0.7]).fit(X, np.arange(40) < 18)
    np.testing.assert_allclose(given.class_prior_, [0.3, 0.7])


@pytest.mark.parametrize("shift", [0, 0.5, 2])
def test_groups_of_one_row_cost_nothing(shift):
    random, changes = np.random.default_rng(0), []
    for _ in range(20):
        (X, y, groups), new = shifted(random, 40, shift), shifted(random, 300, shift)[:2]
        grouped, plain = bs.AutoBayes().fit(X, y, groups=groups), bs.AutoBayes().fit(X, y)
        changes.append(log_loss(grouped, *new) - log_loss(plain, *new))
    assert abs(np.mean(changes)) < 0.02


def test_small_classes_keep_the_thin_directions_of_collinear_columns():
    random = np.random.default_rng(0)
    loadings = random.normal(size=(3, 10))
    means = 0.03 * random.normal(size=(6, 10)) + 0.3 * random.normal(size=(6, 3)) @ loadings
    y = np.arange(3000) % 6
    spread = random.normal(size=(len(y), 3)) @ loadings + 0.03 * random.normal(size=(len(y), 10))
    X = means[y] + spread * (1 + y[:, None] % 3)
    tables = np.arange(450).reshape(5, 90)
    losses = [log_loss(bs.AutoBayes().fit(X[rows], y[rows]), X[450:], y[450:]) for rows in tables]
    assert np.mean(losses) < 1.47  # a diagonal covariance for each class gives 1.53
