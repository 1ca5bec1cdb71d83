"""What users can rely on in all six models that relax independence."""

import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator
from tables import mixed, numbers

import bayesift as bs
from bayesift.errors import InputError, Notice

KINDS = [
    bs.SelectiveNaiveBayes,
    bs.WeightedNaiveBayes,
    bs.GroupedNaiveBayes,
    bs.LocalNaiveBayes,
    bs.TreeAugmentedNaiveBayes,
    bs.AveragedOneDependence,
]
every_model = pytest.mark.parametrize("kind", KINDS)
pytestmark = pytest.mark.filterwarnings("ignore:The local model keeps")


def close(first, second, tolerance=1e-7):
    assert_allclose(first, second, rtol=0, atol=tolerance)


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), model.classes_.searchsorted(y)].mean()


def copies(rows, seed, count=6):
    """Noisy copies of one signal, then a signal of its own, then noise."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    signal = random.normal(size=(rows, 2)) + y[:, None]
    repeated = signal[:, :1] + 0.05 * random.normal(size=(rows, count))
    return np.c_[repeated, signal[:, 1], random.normal(size=rows)], y


@every_model
def test_scikit_learn_accepts_it(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@every_model
def test_it_beats_naive_bayes_on_repeated_columns(kind):
    old, new = copies(1000, 0), copies(1000, 1)
    assert log_loss(kind().fit(*old), *new) < 0.85 * log_loss(bs.NaiveBayes().fit(*old), *new)


@pytest.mark.parametrize("kind", KINDS[1:3] + KINDS[4:])
@pytest.mark.parametrize("replicates", [1, 3])
def test_many_echoes_of_one_signal_leave_it_no_surer_than_it_is_right(kind, replicates):
    """No single parent or small group explains the echoes, which each have noise of their own."""
    random = np.random.default_rng(0)
    y = np.arange(3000) % 2
    X = (random.normal(size=3000) + y)[:, None] + 0.7 * random.normal(size=(3000, 30))
    rows = np.arange(1000).repeat(replicates)
    model = kind().fit(X[rows], y[rows], groups=rows if replicates > 1 else None)
    close(model.predict_proba(X[1000:]).max(axis=1).mean(), model.score(X[1000:], y[1000:]), 0.08)
    assert log_loss(model, X[1000:], y[1000:]) < 0.65


@every_model
def test_a_saved_model_answers_the_same(kind, tmp_path):
    X, y = mixed(300)
    model = kind(priors="equal").fit(X, y)
    model.save(tmp_path / "model.bayes")
    loaded = bs.load(tmp_path / "model.bayes")
    close(loaded.predict_proba(X), model.predict_proba(X), 0)
    assert loaded.model_.details == model.model_.details
    assert loaded.get_params() == model.get_params()


@every_model
def test_weights_equal_repeated_rows(kind):
    X, y = mixed(120)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weights[y == "class 2"] = 0  # a whole class, and perhaps a level, then has no rows
    rows = np.arange(len(y)).repeat(weights)
    weighted = kind().fit(X, y, sample_weight=weights).predict_proba(X)
    close(weighted[:, :2], kind().fit(X[rows], y[rows]).predict_proba(X), 1e-6)


@every_model
def test_units_offsets_and_row_order_change_nothing(kind):
    (X, y), (new, _) = numbers(200, missing=0.1), numbers(50, seed=1, missing=0.1)
    scale, order = np.array([1e-60, 1, 1e80, 7]), np.random.default_rng(0).permutation(200)
    moved = kind().fit(((X + 1e3) * scale)[order], y[order]).predict_proba((new + 1e3) * scale)
    close(moved, kind().fit(X, y).predict_proba(new), 1e-5)


@every_model
def test_a_new_level_is_missing_and_an_empty_row_gets_the_prior(kind):
    X, y = mixed(400)
    model = kind().fit(X, y)
    new, missing = (X.with_columns(colour=pl.lit(text, pl.String)) for text in ("ochre", None))
    close(model.predict_proba(new), model.predict_proba(missing))
    close(model.predict_proba(X.clear(1))[0], model.class_prior_)


@every_model
def test_validation_equals_refitting(kind):
    X, y = mixed(90)
    splits = [(np.flatnonzero(np.arange(90) % 3 != k), np.arange(k, 90, 3)) for k in range(3)]
    found = bs.evaluate(kind(), X, y, cv=splits).probabilities
    for old, new in splits:
        close(found[new], kind().fit(X[old], y[old]).predict_proba(X[new]), 1e-5)


@every_model
def test_priors_only_reweigh(kind):
    X, y = numbers()
    expected = kind().fit(X, y).predict_proba(X) * [0.7, 0.2, 0.1]
    found = kind(priors=[0.7, 0.2, 0.1]).fit(X, y).predict_proba(X)
    close(found, expected / expected.sum(axis=1, keepdims=True))


@every_model
@pytest.mark.parametrize("options", [{}, {"alpha": 0}])
def test_odd_tables_give_finite_probabilities(kind, options):
    X, y = mixed(12, missing=0.3)
    X = X.with_columns(
        constant=1.0,
        empty=pl.lit(None, pl.Float64),
        blank=pl.lit(None, pl.String),
        name=pl.int_range(12).cast(pl.String),
        label=pl.Series(np.unique(y, return_inverse=True)[1] * 1e30),
    )
    far = X.with_columns(a=1e300, b=-1e300, constant=5.0)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for columns in (X.columns, ["constant", "empty", "blank"], ["label"], ["name"]):
            for rows, groups in ((12, None), (12, np.arange(12) // 6), (12, [0] * 12), (2, None)):
                model = kind(**options).fit(X[:rows, columns], y[:rows], groups=groups)
                close(model.predict_proba(far[columns]).sum(axis=1), 1)
                assert np.isfinite(model.score_samples(far[columns])).all()


@every_model
def test_a_wide_table_with_a_few_signals(kind):
    random = np.random.default_rng(0)
    y, X = np.arange(240) % 2, random.normal(size=(240, 330))
    X[:, -8:] += 2 * y[:, None]
    assert kind().fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.9


@every_model
def test_much_noise_does_not_make_it_overconfident(kind):
    random = np.random.default_rng(1)
    y, X = np.arange(1200) % 2, random.normal(size=(1200, 1000))
    X[:, :4] += y[:, None]
    assert log_loss(kind().fit(X[:200], y[:200]), X[200:], y[200:]) < 0.55


@every_model
@pytest.mark.parametrize(("rows", "columns"), [(300, 90), (60, 500)])
def test_on_pure_noise_it_is_little_worse_than_guessing(kind, rows, columns):
    y, losses = np.arange(rows + 300) % 2, []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(len(y), columns))
        losses.append(log_loss(kind().fit(X[:rows], y[:rows]), X[rows:], y[rows:]))
    assert np.mean(losses) < np.log(2) + 0.08


@pytest.mark.parametrize("kind", [bs.TreeAugmentedNaiveBayes, bs.AveragedOneDependence])
def test_many_classes_do_not_leave_the_tables_too_sparse(kind):
    random = np.random.default_rng(0)
    y = np.arange(4000) % 100
    X = random.normal(size=(4000, 20)) + 0.6 * random.normal(size=(4000, 1))
    X += 0.5 * random.normal(size=(100, 20))[y]
    old, new = (X[:3000], y[:3000]), (X[3000:], y[3000:])
    assert log_loss(kind().fit(*old), *new) < log_loss(bs.NaiveBayes().fit(*old), *new)


def test_among_many_columns_slopes_bends_and_interactions_are_linked():
    random = np.random.default_rng(0)
    y, X = np.arange(1000) % 2, random.normal(size=(1000, 60))
    X[:, 10] += X[:, 11]
    X[:, 20] += X[:, 21] ** 2
    X[:, 30] += X[:, 31] * (2 * y - 1)
    groups = bs.GroupedNaiveBayes(max_size=2).fit(X, y).groups_
    assert {("x11", "x12"), ("x21", "x22"), ("x31", "x32")} <= {tuple(sorted(g)) for g in groups}


@every_model
def test_bad_settings_are_refused_by_name(kind):
    for name in kind().get_params().keys() - {"n_jobs", "random_state"}:
        with pytest.raises(InputError, match=name):
            kind(**{name: -1}).fit(*numbers(30))


def test_copies_share_one_weight_and_noise_gets_little():
    weights = bs.WeightedNaiveBayes().fit(*copies(3000, 0)).weights_
    close([weights[:6].sum(), weights[6]], 1, 0.15)
    assert weights.min() >= 0


def test_selection_keeps_one_copy_and_no_noise():
    model = bs.SelectiveNaiveBayes().fit(*copies(3000, 0))
    assert model.support_[:6].sum() == 1
    assert model.selected_[1:] == ("x7",)


@pytest.mark.parametrize("kind", [bs.SelectiveNaiveBayes, bs.WeightedNaiveBayes])
def test_groups_keep_replicates_from_vouching_for_each_other(kind):
    random = np.random.default_rng(0)
    groups = np.arange(1200) // 10
    y = groups % 2
    X = pl.DataFrame({"patient": groups.astype(str), "size": random.normal(size=1200) + y})
    new = X.with_columns(patient=pl.lit("0"))  # a patient whose rows are all of the first class
    assert kind().fit(X, y, keep="patient").predict(new).mean() < 0.05
    assert kind().fit(X, y, groups=groups, keep="patient").score(new, y) > 0.65


def test_groups_keep_replicates_from_suggesting_links():
    random = np.random.default_rng(0)
    X, groups = random.integers(8, size=(60, 2)).astype(str), np.arange(60).repeat(20)
    assert bs.GroupedNaiveBayes().fit(X[groups], groups % 2, find_units=False).groups_
    assert not bs.GroupedNaiveBayes().fit(X[groups], groups % 2, groups=groups).groups_


def test_dependent_columns_are_grouped_and_the_rest_stand_alone():
    X, y = copies(2000, 0, count=3)
    assert [set(group) for group in bs.GroupedNaiveBayes().fit(X, y).groups_] == [
        {"x1", "x2", "x3"}
    ]
    assert [len(group) for group in bs.GroupedNaiveBayes(max_size=2).fit(X, y).groups_] == [2]


@pytest.mark.parametrize("kind", KINDS[2:])
def test_it_learns_what_only_two_numbers_together_say(kind):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X[:, 0] * X[:, 2] > 0
    assert kind().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_the_local_model_says_that_it_keeps_rows_but_not_in_validation():
    X, y = numbers()
    with pytest.warns(Notice, match="keeps 100 training rows"):
        assert bs.LocalNaiveBayes(max_rows=100).fit(X, y).kept_rows_ == 100
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert bs.evaluate(bs.LocalNaiveBayes(), X, y, cv=3).accuracy > 0.6


def test_a_sample_that_favours_a_rare_class_does_not_inflate_it():
    random = np.random.default_rng(0)
    y = random.random(60_000) < 0.03
    X = random.normal(size=(60_000, 2)) + y[:, None]
    for model in (bs.LocalNaiveBayes(max_rows=2000), bs.WeightedNaiveBayes()):
        close(model.fit(X, y).predict_proba(X[:5000])[:, 1].mean(), 0.03, 0.01)


@pytest.mark.parametrize("model", [bs.GroupedNaiveBayes(), bs.WeightedNaiveBayes()])
@pytest.mark.parametrize("digits", [0, 2])
def test_survey_weights_do_not_make_noise_informative(model, digits):
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(900, 6)).astype(str).astype(object) + "x", np.arange(900) % 2
    weights = (1000 * random.lognormal(0, 0.4, 400)).round(digits)
    probabilities = model.fit(X[:400], y[:400], weights).predict_proba(X[400:])
    assert -np.log(probabilities[np.arange(500), y[400:]]).mean() < np.log(2) + 0.05
