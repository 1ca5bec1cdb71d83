"""Trying to work out training rows from a model file, and what saving says where one can."""

import pickle
import warnings
from copy import deepcopy

import numpy as np
import pytest

import bayesift as bs
from bayesift.fitting.fingerprints import fingerprints_of
from bayesift.forms.discriminants import Discriminants
from bayesift.forms.gaussians import Gaussians

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.errors.Notice")


def gaussians_in(model):
    """(features, mean, precision) for every covariance, basis and regression that a model has."""
    novelty = [model.calibration.novelty.gaussians] if model.calibration else []
    nested = [inner for form in model.forms for inner in getattr(form, "trusted", ())]
    for form in (*model.forms, *nested, *novelty):
        if not isinstance(form, Discriminants | Gaussians):
            continue
        features = form.features if isinstance(form, Gaussians) else form.points.features
        identity, zero = np.eye(len(features)), np.zeros(len(features))
        basis = identity if form.basis is None else form.basis
        for slack in (1e-6, 0.3) if form.basis is not None else ():
            yield features, zero, (1 + slack) * identity - basis @ np.linalg.pinv(basis)
        if isinstance(form, Gaussians):
            precisions = np.broadcast_to(form.precisions(), (len(form.means), *identity.shape))
            yield from zip(
                [features] * len(precisions), form.means @ basis.T, precisions, strict=True
            )
            continue
        if form.points.fill is not None:
            yield features, zero, (identity - form.points.fill) @ (identity - form.points.fill).T
        for quadratic in form.quadratics:
            for whitening, centre in zip(quadratic.whitening, quadratic.centres, strict=True):
                inner = basis @ whitening.T @ whitening @ basis.T
                mean = basis @ np.linalg.solve(whitening, centre)
                yield features, mean, inner + 10 * (identity - basis @ basis.T)


def least_error(model, X, known):
    """The least root mean square error in the other values, of rows whose first ones are known."""
    errors = []
    for features, mean, precision in gaussians_in(model):
        apart = (X - features.centre) * features.scale - mean
        guess = -np.linalg.solve(
            precision[known:, known:], precision[known:, :known] @ apart[:, :known].T
        )
        used = features.scale[known:] > 0
        misses = (guess.T - apart[:, known:])[:, used] / features.scale[known:][used]
        errors.append(np.sqrt(np.mean(misses**2)))
    return min(errors)


def table(random, labels, columns, factors):
    """Noise of variance 1 that is each row's own, on top of the class and some shared factors."""
    loadings = np.random.default_rng(0).normal(size=(factors, columns))
    X = (
        random.normal(size=(len(labels), columns))
        + random.normal(size=(len(labels), factors)) @ loadings
    )
    return X + 0.7 * labels[:, None] * (np.arange(columns) % 6 == 0)


def saved(classifier, tmp_path):
    classifier.save(tmp_path / "model.bayes")
    return bs.load(tmp_path / "model.bayes").model_


@pytest.mark.parametrize("make", [bs.AutoBayes, lambda: bs.NaiveBayes(calibrated=True)])
@pytest.mark.parametrize(
    ("rows", "columns", "factors", "copies"),
    [(40, 300, 0, 1), (40, 300, 3, 1), (60, 450, 2, 1), (16, 30, 0, 1), (20, 120, 0, 4)],
)
def test_most_of_a_row_does_not_give_the_rest(tmp_path, make, rows, columns, factors, copies):
    X = table(np.random.default_rng(1), y := np.arange(rows) % 2, columns, factors)
    groups = np.arange(rows).repeat(copies)
    model = saved(make().fit(X[groups], y[groups], groups=groups), tmp_path)
    assert min(least_error(model, X, int(share * columns)) for share in (0.25, 0.75)) > 0.7


def test_the_same_attempt_rebuilds_the_rows_of_a_wide_lda(tmp_path):
    X = table(np.random.default_rng(1), y := np.arange(40) % 2, 450, 0)
    assert least_error(saved(bs.LinearDiscriminant().fit(X, y), tmp_path), X, 100) < 0.01


def test_a_row_unlike_the_others_gets_no_axis_of_its_own(tmp_path):
    X = table(np.random.default_rng(1), y := np.arange(60) % 2, 300, 3)
    X[0] = 4 * np.random.default_rng(2).normal(size=300)
    assert least_error(saved(bs.AutoBayes().fit(X, y), tmp_path), X[:1], 150) > 0.7 * 4


def test_a_small_class_of_a_long_table_is_not_rebuilt(tmp_path):
    X = table(np.random.default_rng(1), y := 1 * (np.arange(600) < 12), 30, 0)
    X[:12] *= 2
    assert least_error(saved(bs.AutoBayes().fit(X, y), tmp_path), X[:12], 20) > 0.7 * 2


def notices(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return " ".join(str(each.message) for each in caught if each.category is bs.Notice)


@pytest.mark.parametrize(
    ("classifier", "sizes", "columns", "told"),
    [
        (bs.AutoBayes(), (20, 20), 300, ""),
        (bs.NaiveBayes(calibrated=True), (20, 20), 300, ""),
        (bs.LinearDiscriminant(), (50, 50), 5, ""),
        (bs.AutoBayes(), (50, 1), 5, "means of '1'"),
        (bs.NaiveBayes(), (50, 4), 5, "means of '1'"),
        (bs.LinearDiscriminant(), (10, 10), 30, "span of its training rows"),
        (bs.PCANaiveBayes(), (10, 10), 30, "span of its training rows"),
        (bs.QuadraticDiscriminant(), (100, 8), 10, "span of the rows of '1'"),
        (bs.NaiveBayes(distributions="kernel"), (20, 20), 2, "isolated training value"),
    ],
)
def test_saving_and_exporting_say_what_is_held(tmp_path, classifier, sizes, columns, told):
    y = np.repeat([0, 1], sizes)
    classifier.fit(table(np.random.default_rng(0), y, columns, 0), y)
    for said in (
        notices(lambda: saved(classifier, tmp_path)),
        notices(lambda: bs.to_onnx(classifier)),
    ):
        assert told in said
        assert bool(told) == bool(said)


def test_a_summary_is_told_of_only_where_it_goes(tmp_path):
    y = np.repeat([0, 1], (100, 8))
    model = bs.LinearDiscriminant().fit(table(np.random.default_rng(0), y, 10, 0), y)
    assert "span of the rows of '1'" in notices(lambda: saved(model, tmp_path))
    assert not notices(lambda: bs.to_sql(model, table="t"))


def test_a_class_of_one_subject_is_told_of_after_loading_too(tmp_path):
    groups = np.arange(31).repeat(6)
    X, y = np.random.default_rng(0).normal(size=(len(groups), 3)), 1 * (groups == 30)
    bs.NaiveBayes().fit(X, y, groups=groups).save(tmp_path / "first")
    assert "means of '1'" in notices(lambda: saved(bs.load(tmp_path / "first"), tmp_path))


def test_local_says_so_when_it_is_saved(tmp_path):
    model = bs.LocalNaiveBayes().fit(np.arange(40.0)[:, None] % 7.3, np.arange(40) % 2)
    assert "keeps 40 training rows" in notices(lambda: saved(model, tmp_path))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("make", "rows", "columns", "classes"),
    [
        (bs.PCANaiveBayes, 40, 500, 2),
        (bs.LinearDiscriminant, 40, 500, 2),
        (bs.LinearDiscriminant, 1500, 130, 300),
    ],
)
def test_a_pickle_holds_no_row(make, rows, columns, classes, method):
    X, y = np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % classes
    model = getattr(make(), method)(X, y)
    pickled = pickle.dumps(model)
    assert not any(value.tobytes() in pickled for value in X[:5, 0])
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(X), model.predict_proba(X))
    with pytest.raises(bs.InputError, match="saved or pickled"):
        pickle.loads(pickled).partial_fit(X, y)
    assert deepcopy(model).partial_fit(X, y).class_count_.sum() == 2 * rows


def test_a_pickle_cannot_confirm_a_training_row():
    X, y = np.random.default_rng(0).normal(size=(100, 4)), np.arange(100) % 2
    model = bs.AutoBayes().fit(X, y)
    assert fingerprints_of(model.model_).hashes[0].tobytes() not in pickle.dumps(model)
    assert fingerprints_of(deepcopy(model).model_)
