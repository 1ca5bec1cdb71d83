import pickle
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics import log_loss
from tables import mixed, numbers

import bayesift as bs
from bayesift.fitting.fingerprints import are_fresh
from bayesift.model.file import read_model, write_model
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled


def copies(rows, seed=0):
    """Each column five times, so that naive Bayes counts its evidence five times."""
    X, y = numbers(rows, seed=seed)
    return np.tile(X, 5), y


def noise(rows, seed=0, columns=300):
    return np.random.default_rng(seed).normal(size=(rows, columns)), np.arange(rows) % 2


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def test_it_helps_naive_bayes_a_lot():
    X, y = copies(600)
    model, new = bs.NaiveBayes().fit(X, y), copies(3000, 1)
    before = loss(model, *new)
    assert loss(model.calibrate(X, y), *new) < 0.6 * before
    assert model.predict_proba(new[0]).max(axis=1).mean() == pytest.approx(
        model.score(*new), abs=0.03
    )


@pytest.mark.parametrize("rows", [12, 30, 1000])
def test_it_does_not_hurt_a_model_that_is_right(rows):
    new, changes = numbers(2000, seed=99), []
    for seed in range(10):
        X, y = numbers(rows, seed=seed)
        model = bs.QuadraticDiscriminant().fit(X, y)
        before = loss(model, *new)
        changes.append(loss(model.calibrate(X, y), *new) - before)
    assert np.mean(changes) < 0.005


@pytest.mark.parametrize("given", [slice(100), slice(60), slice(140), slice(100, 200)])
def test_memorised_noise_is_seen_through_whichever_rows_are_given(given):
    X, y = noise(200)
    model = bs.NaiveBayes().fit(X[:100], y[:100])
    assert loss(model, *noise(1000, 1)) > 1.5
    assert loss(model.calibrate(X[given], y[given]), *noise(1000, 1)) < 0.8


def test_more_rows_than_the_model_had_do_not_flatter_it():
    X, y = noise(6000, columns=200)
    X += 0.2 * y[:, None]
    model = bs.NaiveBayes().fit(X[:60], y[:60]).calibrate(X[:3000], y[:3000])
    confidence = model.predict_proba(X[3000:]).max(axis=1).mean()
    assert confidence < model.score(X[3000:], y[3000:]) + 0.08


def test_fresh_rows_calibrate_the_model_itself():
    X, y = noise(8000, columns=100)
    X += 0.15 * y[:, None]
    X = np.tile(X, 4)
    model = bs.NaiveBayes().fit(X[:4000], y[:4000]).calibrate(X[4000:4200], y[4000:4200])
    confidence = model.predict_proba(X[5000:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[5000:], y[5000:]), abs=0.05)


def test_training_rows_are_known_in_any_order_and_after_loading(tmp_path):
    X, y = mixed(200)
    model = bs.NaiveBayes().fit(X, y)
    model.save(tmp_path / "model.bayes")
    updated = bs.NaiveBayes().partial_fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    expected = deepcopy(model).calibrate(X[::-1], y[::-1], fresh=False).predict_proba(X)
    for own in model, pickle.loads(pickle.dumps(model)), bs.load(tmp_path / "model.bayes"), updated:
        np.testing.assert_allclose(own.calibrate(X[::-1], y[::-1]).predict_proba(X), expected)


@pytest.mark.parametrize("rows", [300, 30_000])
def test_fingerprints_know_any_part_of_the_training_rows_or_say_that_they_cannot(rows):
    X, y = numbers(2 * rows)
    model = bs.NaiveBayes().fit(X[:rows], y[:rows]).model_

    def verdict(some):
        return are_fresh(model, Labelled.of(X[some], y[some]))

    for seen in (
        slice(1, rows, 2),
        slice(2, rows, 3),
        slice(rows - 290, rows),
        slice(rows // 4, rows + rows // 4),
    ):
        assert verdict(seen) is False
    assert verdict(slice(rows, None)) is verdict(slice(rows, rows + 290)) is True
    assert verdict(slice(rows - rows // 10, None)) is None
    assert verdict(slice(rows, rows + 20)) is (True if rows == 300 else None)
    X = (X > 1).astype(float)  # fresh rows now equal training rows by chance
    model = bs.NaiveBayes().fit(X[:rows], y[:rows]).model_
    assert (verdict(slice(rows)), verdict(slice(rows + 7, None))) == (False, None)


@pytest.mark.parametrize("priors", [None, [0.5, 0.5]])
def test_fresh_rows_bring_their_base_rate_unless_priors_were_given(priors):
    X, y = numbers(4000, classes=2)
    later = np.flatnonzero((y == 0) | (np.arange(4000) % 5 == 0))
    later = later[later >= 1000]
    model = (
        bs.LinearDiscriminant(priors=priors).fit(X[:1000], y[:1000]).calibrate(X[later], y[later])
    )
    assert model.class_prior_[1] == pytest.approx(0.5 if priors else y[later].mean(), abs=0.002)


def test_many_folds_share_calibrations_that_never_saw_their_rows():
    noise, y = np.random.default_rng(0).normal(size=(120, 20)), np.arange(120) % 2
    result = bs.evaluate(bs.QuadraticDiscriminant(calibrated=True), noise, y, cv="loo")
    assert 0.65 < result.log_loss < 0.76 < bs.evaluate("qda", noise, y, cv="loo").log_loss


def test_replicates_do_not_make_it_confident():
    X, y = noise(40, columns=60)
    groups = np.arange(40).repeat(5)
    X, y, new = X[groups] + 0.1 * noise(200, 2, 60)[0], y[groups], noise(1000, 1, 60)
    assert loss(bs.NaiveBayes().fit(X, y).calibrate(X, y, find_units=False), *new) > 1.5
    assert loss(bs.NaiveBayes().fit(X, y).calibrate(X, y, groups=groups), *new) < 0.8


def test_rows_without_weight_do_not_count():
    X, y = copies(300)
    weights, wrong = 1.0 * (np.arange(300) < 200), np.where(np.arange(300) < 200, y, 0)
    weighted = bs.NaiveBayes().fit(X, wrong, weights).calibrate(X, wrong, sample_weight=weights)
    plain = bs.NaiveBayes().fit(X[:200], y[:200]).calibrate(X[:200], y[:200])
    np.testing.assert_allclose(weighted.predict_proba(X), plain.predict_proba(X), atol=1e-6)


def test_priors_apply_after_calibration():
    X, y = copies(300)
    priors = np.array([0.9, 0.05, 0.05])
    even = bs.NaiveBayes().fit(X, y).calibrate(X, y).predict_log_proba(X)
    skewed = bs.NaiveBayes(priors=priors).fit(X, y).calibrate(X, y).predict_proba(X)
    np.testing.assert_allclose(skewed, softmax(even + np.log(priors), axis=1), atol=1e-9)


def test_the_formula_and_the_density():
    X, y = copies(300)
    model = bs.NaiveBayes().fit(X, y)
    raw, density = model.predict_log_proba(X), model.score_samples(X)
    fitted = model.calibrate(X, y).model_.calibration_map
    margins = raw.max(axis=1, keepdims=True) - raw
    margins = fitted.slope * fitted.knee * np.log1p(margins / fitted.knee)
    scores = fitted.shifts - margins / (1 + (margins / np.log(2 * 300 * 10)) ** 8) ** 0.125
    np.testing.assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-9)
    np.testing.assert_allclose(model.score_samples(X), density)


def test_one_wild_value_does_not_flatten_the_probabilities():
    X, y = copies(600)
    clean, new = bs.NaiveBayes().fit(X, y), copies(2000, 1)
    fresh, labels = copies(500, 2)
    before = loss(clean.calibrate(fresh, labels), *new)
    fresh[np.flatnonzero(labels == 0)[0], 0] = 1e6
    assert loss(clean.calibrate(fresh, labels), *new) < before + 0.05


@pytest.mark.parametrize("name", MODELS)
def test_every_model_calibrates_and_survives_its_file(name, tmp_path):
    X, y = mixed(90)
    y[0] = "single"
    model = model_class(name, "estimators")().fit(X, y).calibrate(X, y)
    model.save(tmp_path / "model.bayes")
    rates = {"error_rate": 0.1, "unknown_rate": 0.1}
    assert bs.load(tmp_path / "model.bayes").decide(X, **rates).equals(model.decide(X, **rates))
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_curve_that_does_not_fit_its_model_is_refused(tmp_path):
    X, y = copies(300)
    model = bs.NaiveBayes().fit(X, y).calibrate(X, y).model_
    curve = replace(model.calibration_map, trained=model.calibration_map.trained[:1])
    write_model(replace(model, calibration=replace(model.calibration, map=curve)), tmp_path / "m")
    with pytest.raises(bs.InputError, match="damaged"):
        read_model(tmp_path / "m")


def test_what_is_stored_is_bounded_and_holds_no_row(tmp_path):
    sizes = []
    for rows in 600, 60_000:
        X, y = numbers(rows)
        bs.NaiveBayes().fit(X, y).calibrate(X, y).save(tmp_path / "model.bayes")
        stored = (tmp_path / "model.bayes").read_bytes()
        assert not any(value.tobytes() in stored for value in X[:600, 0])
        sizes.append(len(stored))
    assert sizes[1] < 1.1 * sizes[0]


def test_more_rows_drop_the_calibration_aloud():
    X, y = copies(300)
    model = bs.NaiveBayes().fit(X, y).calibrate(X, y)
    with pytest.warns(bs.Notice, match="calibration"):
        assert bs.merge(model, bs.NaiveBayes().fit(X, y)).model_.calibration is None
    with pytest.warns(bs.Notice, match="calibration"):
        model.partial_fit(X, y)
    with pytest.raises(bs.InputError, match="calibrate"):
        model.decide(X, error_rate=0.05)


def test_the_setting_gives_what_fit_and_calibrate_give():
    X, y = copies(300)
    model = bs.NaiveBayes(calibrated=True).fit(X, y).model_
    expected = bs.NaiveBayes().fit(X, y).calibrate(X, y).predict_proba(X)
    np.testing.assert_allclose(model.probabilities(Block(len(X), [X])), expected)
    assert model.name == "naive"
    assert model.summary is not None
    plain = bs.evaluate("naive", X, y, cv=3).log_loss
    assert bs.evaluate(bs.NaiveBayes(calibrated=True), X, y, cv=3).log_loss < 0.7 * plain


def test_sparse_counts_calibrate():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    X = sparse.csr_array(np.tile(random.poisson(0.5 + 0.2 * y[:, None], (400, 20)), 6))
    model = bs.NaiveBayes(distributions="poisson").fit(X[:200], y[:200])
    before = loss(model, X[200:], y[200:])
    assert loss(model.calibrate(X[:200], y[:200]), X[200:], y[200:]) < 0.7 * before
    assert "unsure" in model.decide(X, error_rate=0.05)["status"]
    with pytest.raises(bs.InputError, match="dense"):
        model.decide(X, unknown_rate=0.05)


def test_rows_that_cannot_calibrate():
    X, y = numbers(30)
    model = bs.NaiveBayes().fit(X, y)
    with pytest.raises(bs.InputError, match="y holds '3'"):
        model.calibrate(X, y + 1)
    with pytest.raises(bs.InputError, match="two groups"):
        model.calibrate(X, y, groups=y)
    with pytest.warns(bs.Notice, match="not calibrated"):
        assert not bs.NaiveBayes(calibrated=True).fit(X, y, groups=y).model_.calibration
    with pytest.warns(bs.Notice, match="class '2'"):
        model.calibrate(X[y < 2], y[y < 2])


def test_a_model_that_cannot_know_its_training_rows_asks(tmp_path):
    noise, new = np.random.default_rng(0).normal(size=(2, 100, 40))
    y = np.arange(100) % 2
    model = bs.QuadraticDiscriminant().fit(noise, y)
    model.save(tmp_path / "m.bayes")
    loaded = bs.load(tmp_path / "m.bayes")
    for rows in (noise[:99], new):
        with pytest.raises(bs.InputError, match="fresh=True"):
            loaded.calibrate(rows, y[: len(rows)])
    expected = deepcopy(model).calibrate(new, y).predict_proba(noise)
    np.testing.assert_allclose(loaded.calibrate(new, y, fresh=True).predict_proba(noise), expected)
    for fitted, fresh in ((model, None), (loaded, False)):
        probabilities = fitted.calibrate(noise[:90].round(6), y[:90], fresh=fresh).predict_proba(
            new
        )
        assert -np.log(probabilities[np.arange(100), y]).mean() < 0.8


def test_groups_cannot_be_forgotten_between_fit_and_calibrate():
    X, y = mixed(60)
    model = bs.NaiveBayes().fit(X, y, groups=np.arange(60) // 3)
    with pytest.raises(ValueError, match="Pass the same groups"):
        model.calibrate(X, y)
