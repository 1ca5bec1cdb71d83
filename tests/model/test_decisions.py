import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine
from tables import mixed, numbers

import bayesift as bs
from bayesift.model.conformal import ConformalQuantiles


def calibrated(kind, X, y, groups=None):
    return kind().fit(X, y, groups=groups).calibrate(X, y, groups=groups)


def missed(table, y):
    return ~table["candidates"].list.contains(pl.Series(y)).to_numpy()


def unknown(model, X, rate=0.05):
    return (model.decide(X, unknown_rate=rate)["status"] == "unknown").to_numpy()


def small_class(rows, seed):
    X, y = numbers(rows, seed=seed)
    kept = (y < 2) | (np.arange(rows) < rows // 12)
    return X[kept], y[kept], None


def replicates(rows, seed):
    X, y = numbers(rows // 4, 10, seed=seed)
    groups = np.arange(len(y)).repeat(4)
    return X[groups] + np.random.default_rng(seed).normal(0, 0.1, (rows, 10)), y[groups], groups


SCENES = {
    "gaps": lambda rows, seed: (*numbers(rows, seed=seed, missing=0.25), None),
    "gaps in new rows": lambda rows, seed: (*numbers(rows, 8, 3, seed, 0.3 * (rows > 300)), None),
    "mixed": lambda rows, seed: (*mixed(rows, seed=seed), None),
    "wide": lambda rows, seed: (*numbers(rows, 60, seed=seed), None),
    "small class": small_class,
    "groups": replicates,
}


@pytest.mark.parametrize("scene", SCENES)
def test_both_rates_hold(scene):
    errors, alarms = [], []
    for seed in range(15):
        model = calibrated(bs.QuadraticDiscriminant, *SCENES[scene](300, seed))
        X, y, _ = SCENES[scene](1200, 100 + seed)
        table = model.decide(X, error_rate=0.1, unknown_rate=0.1)
        errors.append([missed(table, y)[y == label].mean() for label in model.classes_])
        alarms.append((table["status"] == "unknown").mean())
    assert 0.06 < np.mean(alarms) < 0.115
    assert 0.03 < np.mean(errors, axis=0).max() < 0.125


def test_auto_decides_without_a_call_to_calibrate():
    errors, alarms = [], []
    for seed in range(5):
        X, y = mixed(1500, seed=seed)
        model = bs.AutoBayes().fit(X[:500], y[:500])
        table = model.decide(X[500:], error_rate=0.1, unknown_rate=0.1)
        errors.append(missed(table, y[500:]).mean())
        alarms.append((table["status"] == "unknown").mean())
    assert 0.05 < np.mean(errors) < 0.125
    assert 0.05 < np.mean(alarms) < 0.125


@pytest.mark.parametrize("kind", [bs.QuadraticDiscriminant, bs.PCANaiveBayes])
def test_a_cultivar_that_was_left_out_is_unknown(kind):
    X, y = load_wine(return_X_y=True)
    caught = [unknown(calibrated(kind, X[y != k], y[y != k]), X[y == k]) for k in range(3)]
    assert np.mean([own.mean() for own in caught]) >= 0.85
    assert np.concatenate(caught).mean() >= 0.85


@pytest.mark.parametrize("columns", [20, 300])
@pytest.mark.parametrize("level", [0, 30])
def test_an_adulterant_outside_the_components_is_unknown(columns, level):
    random, y = np.random.default_rng(0), np.arange(400) % 2
    loadings = random.normal(size=(3, columns))
    X = level + (random.normal(size=(400, 3)) + 2 * y[:, None]) @ loadings
    X += 0.1 * random.normal(size=X.shape)
    adulterant = random.normal(size=columns)
    adulterant -= adulterant @ np.linalg.pinv(loadings) @ loadings
    model = bs.PCANaiveBayes(3).fit(X[:200], y[:200]).calibrate(X[:200], y[:200])
    assert unknown(model, X[200:]).mean() < 0.12
    assert unknown(model, X[200:] + 0.3 * adulterant).mean() > 0.9


def test_gaps_raise_no_alarm_in_a_very_wide_table():
    X, y = numbers(300, 800)
    model = calibrated(bs.NaiveBayes, X[:100], y[:100])
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    assert unknown(model, X[100:]).mean() < 0.1
    assert unknown(model, X[100:] + np.arange(800) % 2 * 3).mean() > 0.9


def test_a_new_class_of_categories_is_unknown():
    random, y = np.random.default_rng(0), np.arange(600) % 4
    typical = random.integers(0, 3, (4, 30))[y]
    X = pl.DataFrame(np.where(random.random(typical.shape) < 0.9, typical, 0).astype(str))
    model = calibrated(bs.NaiveBayes, X.filter(y < 3), y[y < 3])
    assert unknown(model, X.filter(y == 3)).mean() > 0.9


@pytest.mark.parametrize("rows", [9, 60])
def test_extreme_rows_are_unknown_at_any_rate_and_empty_ones_are_not(rows):
    model = calibrated(bs.NaiveBayes, *numbers(rows))
    new = [[1e308, 0, 0, -1e308], [1e6, np.nan, 0, 0], [np.nan] * 4]
    assert unknown(model, new, 1e-4).tolist() == [True, True, False]


def test_priors_and_costs_give_the_least_expected_cost():
    X, y = mixed()
    model, priors = calibrated(bs.NaiveBayes, X, y), np.array([0.05, 0.9, 0.05])
    shifted = model.predict_proba(X) * priors / model.class_prior_
    shifted /= shifted.sum(axis=1, keepdims=True)
    costs = np.array([[0, 10, 1], [1, 0, 1], [1, 1, 0]])
    best = (shifted @ costs).argmin(axis=1)
    for given in costs, {("class 0", "class 1"): 10}:
        table = model.decide(X, priors=dict(zip(model.classes_, priors, strict=True)), costs=given)
        assert table.columns == ["prediction", "probability", "status", "candidates"]
        assert table["prediction"].to_list() == model.classes_[best].tolist()
        np.testing.assert_allclose(table["probability"], shifted[np.arange(len(y)), best])
    assert model.decide(X)["prediction"].to_list() == model.predict(X).tolist()


def test_candidates_hold_the_prediction_and_no_class_that_is_ruled_out():
    X, y = numbers()
    table = calibrated(bs.NaiveBayes, X, y).decide(X, priors=[0.5, 0.5, 0], error_rate=0.02)
    assert not missed(table, table["prediction"]).any()
    assert missed(table, np.full(len(y), 2)).all()
    assert ((table["status"] == "unsure") == (table["candidates"].list.len() > 1)).all()
    assert set(table["status"]) == {"ok", "unsure"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"error_rate": 5}, "between 0 and 1"),
        ({"unknown_rate": "1%"}, "between 0 and 1"),
        ({"error_rate": 0.05}, "Call calibrate"),
        ({"costs": {(0, 7): 1}}, "names 7"),
        ({"costs": {0: 1}}, "pair"),
        ({"costs": {(0, 1): "high"}}, "Give a number"),
        ({"costs": {(0, 1): np.nan}}, "finite"),
        ({"costs": [[0, 1], [1, 0]]}, "3 by 3"),
        ({"priors": {0: 1}}, "lacks the class"),
    ],
)
def test_mistakes_are_named(settings, message):
    X, y = numbers()
    with pytest.raises(bs.InputError, match=message):
        bs.NaiveBayes().fit(X, y).decide(X, **settings)


def test_ranks_are_conformal_and_copies_count_once():
    scores = np.arange(99.0)
    assert ConformalQuantiles.of(scores, np.ones(99), None).limit(0.05) == pytest.approx(94)
    copies = ConformalQuantiles.of(scores.repeat(5), np.ones(495), np.arange(99).repeat(5))
    assert 94 <= copies.limit(0.05) <= 95
    assert not copies.reaches(0.005)


def test_held_out_outcomes_are_weighted_to_the_priors():
    X, y = numbers(900, classes=2)
    recipe, settings = (
        bs.NaiveBayes(calibrated=True),
        {"priors": [0.95, 0.05], "costs": {(1, 0): 10}},
    )
    result = bs.evaluate(recipe, X, y, cv=3)
    judged = bs.evaluate(recipe, X, y, cv=3, **settings, error_rate=0.1, unknown_rate=0.05)
    found = judged.to_dict()["decisions"]
    flagged = result.probabilities[:, 1] * 0.5 > result.probabilities[:, 0] * 0.95
    cost = 0.95 * flagged[y == 0].mean() + 0.5 * (~flagged[y == 1]).mean()
    assert found["mean_cost"] == pytest.approx(cost)
    assert found["mean_cost"] < found["blind_cost"] == pytest.approx(0.5)
    assert found["coverage"] > 0.88
    assert 0.02 < found["false_alarms"] < 0.08
    assert "Wrongly called unknown" in repr(judged)


def test_a_test_table_may_hold_a_new_class():
    X, y = load_wine(return_X_y=True)
    old, recipe = (y > 0) & (np.arange(len(y)) % 4 > 0), bs.NaiveBayes()
    result = bs.evaluate(recipe, X[old], y[old], test=(X[~old], y[~old]), unknown_rate=0.05)
    (found,) = result.findings
    assert found.accuracy == pytest.approx(result.accuracy)
    assert found.false_alarms < 0.2


def test_a_frame_of_costs_is_read_by_its_labels():
    X, y = numbers(classes=2)
    labels = np.array(["no", "yes"])[y]
    model = bs.NaiveBayes().fit(X, labels)
    frame = pd.DataFrame([[0, 100], [1, 0]], index=["yes", "no"], columns=["yes", "no"])
    assert model.decide(X, costs=frame).equals(model.decide(X, costs={("yes", "no"): 100}))


def test_a_column_that_one_training_row_varied_in_makes_no_ordinary_row_unknown():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1020, 4)), np.arange(1020) % 2
    X[:, 0] = (random.random(1020) < 0.15) * random.lognormal(size=1020)
    X[:20, 0] = 0.05 * (np.arange(20) == 7)
    model = bs.NaiveBayes(calibrated=True).fit(X[:20], y[:20])
    assert (model.decide(X[20:])["status"] == "unknown").mean() < 0.005
    assert model.decide([[0, 500, 0, 0]])["status"][0] == "unknown"
