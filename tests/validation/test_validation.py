import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from tables import SUMMARY_MODELS, mixed, numbers

import bayesift as bs


def refitted(kind, X, y, folds, weights=None):
    classes = np.unique(y)
    out = np.zeros((len(y), len(classes)))
    for fold in np.unique(folds):
        old, new = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = kind().fit(X[old], y[old], None if weights is None else weights[old])
        out[np.ix_(new, np.searchsorted(classes, model.classes_))] = model.predict_proba(X[new])
    return out


def replicates(signal, seed=0, subjects=30, each=6):
    random = np.random.default_rng(seed)
    groups = np.arange(subjects).repeat(each)
    X = random.normal(size=(subjects, 20))[groups] + 0.2 * random.normal(size=(len(groups), 20))
    X[:, 0] += signal * (groups % 3)
    return X, groups % 3, groups


@pytest.mark.parametrize("kind", SUMMARY_MODELS)
@pytest.mark.parametrize("cv", [2, 7, "loo"])
def test_one_pass_equals_refitting(kind, cv):
    X, y = mixed(50, missing=0.15)
    y[0] = "lone"
    weights = np.random.default_rng(0).uniform(0.5, 3, 50)
    result = bs.evaluate(kind(), X, y, cv=cv, sample_weight=weights)
    assert_allclose(result.probabilities, refitted(kind, X, y, result.folds, weights), atol=1e-8)


@pytest.mark.parametrize("kind", SUMMARY_MODELS)
@pytest.mark.parametrize("missing", [0, 0.03])
def test_leaving_one_row_of_numbers_out_equals_refitting(kind, missing):
    X, y = numbers(40, missing=missing)
    result = bs.evaluate(kind(), X, y, cv="loo")
    assert_allclose(result.probabilities, refitted(kind, X, y, result.folds), atol=1e-9)


@pytest.mark.parametrize("kind", SUMMARY_MODELS)
def test_wide_tables_and_one_huge_outlier_equal_refitting(kind):
    narrow = numbers(60)
    narrow[0][7, 1] = 1e10
    for X, y in (narrow, numbers(30, 450, missing=0.05)):
        result = bs.evaluate(kind(), X, y, cv=5)
        assert_allclose(result.probabilities, refitted(kind, X, y, result.folds), atol=1e-6)


def test_folds_beyond_the_memory_budget_equal_refitting(monkeypatch):
    monkeypatch.setattr("bayesift.terms.term.FOLD_BUDGET", 250)
    X, y = numbers(60)
    result = bs.evaluate("qda", X, y, cv=11)
    expected = refitted(bs.QuadraticDiscriminant, X, y, result.folds)
    assert_allclose(result.probabilities, expected, atol=1e-9)


def test_folds_are_stratified_and_seeded():
    X, y = numbers(103)
    first, again, other = (bs.evaluate("naive", X, y, random_state=s).folds for s in (1, 1, 2))
    counts = np.array([np.bincount(first[y == k]) for k in range(3)])
    assert np.ptp(counts, axis=1).max() <= 1
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_equal_scikit_learns(classes):
    X, y = numbers(classes=classes)
    result = bs.evaluate("naive", X, y)
    p = result.probabilities[:, 1] if classes == 2 else result.probabilities
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, result.predictions))
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(y, result.predictions))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, p))
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    squares = np.square(result.probabilities - np.eye(classes)[y]).sum(axis=1).mean()
    assert result.brier == pytest.approx(squares / (2 if classes == 2 else 1))
    assert (result.confusion == metrics.confusion_matrix(y, result.predictions).T).all()


@pytest.mark.parametrize("scheme", [{"repeats": 20}, {"cv": RepeatedKFold(random_state=0)}])
def test_repeats_do_not_narrow_the_interval(scheme):
    X, y = numbers()
    once, often = bs.evaluate("lda", X, y), bs.evaluate("lda", X, y, **scheme)
    assert often.rows == 150
    assert np.ptp(often.accuracy_interval) == pytest.approx(np.ptp(once.accuracy_interval), rel=0.1)


def test_weights_do_not_narrow_the_interval():
    X, y = numbers()
    plain, heavy = (bs.evaluate("lda", X, y, sample_weight=w) for w in (None, np.full(150, 1e3)))
    assert heavy.accuracy_interval == pytest.approx(plain.accuracy_interval, abs=0.02)


def test_groups_stay_whole_and_widen_the_interval():
    X, y, groups = replicates(signal=0)
    leaky = bs.evaluate("lda", X, y, find_units=False)
    honest = bs.evaluate("lda", X, y, groups=groups)
    assert all(len(set(honest.folds[groups == group])) == 1 for group in range(30))
    assert leaky.accuracy > 0.7 > 0.5 > honest.accuracy
    assert np.ptp(honest.accuracy_interval) > 0.25
    with pytest.raises(ValueError, match="one group on both sides"):
        bs.evaluate("lda", X, y, groups=groups, cv=list(KFold(7).split(X)))


def test_splits_need_not_cover_the_rows():
    X, y = numbers()
    ((old, new),) = splits = list(ShuffleSplit(1, train_size=50, test_size=20).split(X))
    result = bs.evaluate("qda", X, y, cv=splits)
    assert result.rows == 20
    expected = bs.QuadraticDiscriminant().fit(X[old], y[old]).predict_proba(X[new])
    assert_allclose(result.probabilities[new], expected)


def test_a_test_table_may_hold_a_new_class():
    (X, y), (new, labels) = mixed(), mixed(40, classes=4, seed=1)
    with pytest.raises(ValueError, match="Spell them alike"):
        bs.evaluate("naive", X, y, test=(new, np.arange(40) % 3))
    with pytest.warns(bs.Notice, match="'class 3'"):
        result = bs.evaluate("naive", X, y, test=(new, labels))
    assert result.accuracy == pytest.approx(bs.NaiveBayes().fit(X, y).score(new, labels))
    assert result.statistics.by_class["class 3"]["sensitivity"] == 0


def test_a_crosstab_keeps_its_labels():
    table = pd.crosstab(pd.Series(["b", "b", "b"]), pd.Series(["a", "b", "b"]))
    assert bs.confusion_statistics(table, positive="b").precision == pytest.approx(2 / 3)


def test_other_classifiers_are_refitted():
    X, y = numbers()
    pipeline, cv = make_pipeline(StandardScaler(), LogisticRegression()), KFold(4)
    expected = cross_val_predict(pipeline, X, y, cv=cv, method="predict_proba")
    assert_allclose(bs.evaluate(pipeline, X, y, cv=cv).probabilities, expected)
    without = bs.evaluate(LinearSVC(), X, y)
    assert without.accuracy > 0.7
    assert np.isnan(without.log_loss)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "count of 2 or more"),
        ({"cv": "all"}, "'loo'"),
        ({"cv": [([0, 1], [999])]}, "positions from 0 to 149"),
        ({"cv": [(range(100), range(90, 150))]}, "also trains on"),
        ({"repeats": 0}, "repeats is 0"),
        ({"groups": np.zeros(150)}, "at least 2 groups"),
        ({"groups": [1, 2]}, "one value a row"),
        ({"positive": 7}, "no class 7"),
        ({"permutations": -3}, "permutations is -3"),
    ],
)
def test_a_bad_scheme_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bs.evaluate("naive", *numbers(), **options)


def test_a_comparison_tells_a_real_gap_from_noise():
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = random.normal(size=(600, 3)) * (1 + 2 * y[:, None])
    comparison = bs.compare(["lda", "qda", bs.NaiveBayes()], X, y, random_state=None)
    assert comparison.results[-1].name == "lda"
    assert (comparison["lda"].folds == comparison["qda"].folds).all()
    assert comparison.p_values["lda"][0] < 0.001
    assert comparison.p_values[comparison.results[1].name][0] > 0.05
    assert "may be noise" in str(comparison)


def test_equally_good_models_are_seldom_called_different():
    def half(columns):
        from sklearn.preprocessing import FunctionTransformer

        return make_pipeline(FunctionTransformer(lambda X: X[:, columns]), bs.NaiveBayes())

    alarms = 0
    for seed in range(20):
        y = np.arange(100) % 2
        X = np.random.default_rng(seed).normal(size=(100, 4)) + 0.7 * y[:, None]
        comparison = bs.compare({"a": half([0, 1]), "b": half([2, 3])}, X, y, cv=5, repeats=2)
        alarms += comparison.p_values[comparison.results[1].name][0] < 0.05
    assert alarms <= 2


def test_permutations_move_whole_groups():
    X, y, groups = replicates(signal=4)
    assert bs.permutation_test("naive", X, y, groups=groups, permutations=99).p_value == 0.01
    X, y, groups = replicates(signal=0)
    result = bs.evaluate("lda", X, y, groups=groups, permutations=99)
    assert result.permutation_p_value > 0.05


@pytest.mark.parametrize("rule", [{}, {"priors": "equal", "costs": {("class 0", "class 1"): 5}}])
def test_permutations_in_one_pass_equal_those_in_turn(monkeypatch, rule):
    options = {"permutations": 12, "cv": 4, "repeats": 2, **rule}
    together = bs.permutation_test("qda", *mixed(40), **options)
    monkeypatch.setattr("bayesift.validation.permutation._batch_size", lambda *_: 1)
    assert_allclose(together.shuffled, bs.permutation_test("qda", *mixed(40), **options).shuffled)
    assert len(set(together.shuffled)) > 3
