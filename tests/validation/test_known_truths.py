"""Seeded simulations of what validation promises: no bias, coverage, and tests at their level."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from sklearn.dummy import DummyClassifier

import bayesift as bs
from bayesift.fitting.recipe import Plan
from bayesift.recipes.naive import NaiveBayesRecipe
from bayesift.terms.normal import Normal
from bayesift.validation.comparison import Comparison
from bayesift.validation.confusion import exact_interval

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


@dataclass(eq=False, repr=False, kw_only=True)
class Columns(NaiveBayesRecipe):
    """Naive Bayes on some of the columns."""

    used: tuple = ()

    def plan(self, data):
        return Plan((Normal(self.used, "auto"),) if self.used else ())


def subjects(seed, sizes, shift=0.0, columns=5, within=0.2):
    """Two classes of alternate subjects. Each column has variance 1, and the first the shift."""
    random, groups = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    X = np.sqrt(1 - within) * random.normal(size=(len(sizes), columns))[groups]
    X += np.sqrt(within) * random.normal(size=X.shape)
    X[:, 0] += shift * (groups % 2)
    return X, groups % 2, groups


def true_accuracy(X, y, shift):
    """Of LDA, whose log-odds are linear, on the two normal classes at even shares."""
    logs = bs.LinearDiscriminant().fit(X, y).predict_log_proba(np.eye(6, 5))
    *slopes, start = logs[:, 1] - logs[:, 0]
    slopes = np.array(slopes) - start
    return ndtr(np.array([-start, start + shift * slopes[0]]) / np.linalg.norm(slopes)).mean()


@pytest.mark.parametrize(("rows", "cv"), [(20, "loo"), (30, 10), (21, "loo"), (600, "loo")])
def test_the_prior_alone_scores_the_no_information_rate_and_ranks_nothing(rows, cv):
    X, y, _ = subjects(0, [1] * rows)
    result = bs.evaluate(Columns(), X, y, cv=cv)
    assert result.accuracy == pytest.approx(result.statistics.no_information_rate)
    assert result.auc == pytest.approx(0.5)


def test_a_rare_class_in_large_folds_has_no_false_auc():
    X, y = np.random.default_rng(0).normal(size=(3000, 1)), np.arange(3000) < 25
    assert bs.evaluate(Columns(), X, y).auc == pytest.approx(0.5)
    assert bs.evaluate(DummyClassifier(), X, y).auc == pytest.approx(0.5)


def test_a_fixed_prior_is_not_corrected():
    X, y, _ = subjects(0, [1] * 21, columns=1)
    result = bs.evaluate(bs.LinearDiscriminant(priors="equal"), X, y, cv="loo")
    assert (result.predictions == result.probabilities.argmax(axis=1)).all()


def test_a_large_subject_does_not_vote_for_itself():
    X, y, groups = subjects(0, [60] + [3, 2] * 5)
    assert (bs.evaluate(Columns(), X, y, groups=groups, cv="loo").predictions[:60] == 1).all()


def test_a_sites_own_prevalence_stays_held_out():
    groups, X = np.arange(3).repeat(50), np.random.default_rng(0).normal(size=(150, 1))
    y = np.arange(150) % 50 < np.array([48, 20, 20])[groups]
    assert not bs.evaluate(Columns(), X, y, groups=groups, cv="loo").predictions[:50].any()


@pytest.mark.parametrize(("model", "tables"), [("lda", 150), ("naive", 150), ("auto", 30)])
def test_leave_one_out_on_noise_is_at_chance(model, tables):
    drawn = (subjects(seed, [1] * 16, columns=3)[:2] for seed in range(tables))
    stated = [bs.evaluate(model, X, y, cv="loo").accuracy for X, y in drawn]
    assert np.mean(stated) == pytest.approx(0.5, abs=0.4 / np.sqrt(tables))


@pytest.mark.parametrize("shift", [0, 1.5, 4])
@pytest.mark.parametrize("sizes", [[1] * 20, [1] * 200, [10] * 8, [1, 1, 12, 12] * 6])
def test_the_interval_covers_and_the_test_keeps_its_level(sizes, shift):
    covered, alarms = [], []
    for seed in range(150):
        X, y, groups = subjects(seed, sizes, shift)
        result = bs.evaluate("lda", X, y, groups=groups if max(sizes) > 1 else None)
        low, high = result.accuracy_interval
        covered.append(low <= true_accuracy(X, y, shift) <= high)
        alarms.append(result.statistics.accuracy_p_value < 0.05)
    assert np.mean(covered) >= 0.93
    assert np.mean(alarms) <= 0.06 or shift


def test_a_strong_model_a_test_table_and_groups_of_one_keep_a_narrow_interval():
    X, y, groups = subjects(0, [1] * 400, 4)
    result = bs.evaluate("lda", X, y)
    plain = np.ptp(exact_interval(400 * result.accuracy, 400))
    assert np.ptp(result.accuracy_interval) < 1.05 * plain
    assert bs.evaluate("lda", X, y, groups=groups).effective_rows == pytest.approx(400)
    tested = bs.evaluate("lda", X, y, test=subjects(1, [1] * 400)[:2])
    assert tested.accuracy_interval == pytest.approx(exact_interval(400 * tested.accuracy, 400))


@pytest.mark.parametrize("sizes", [[1] * 30, [1] * 200, [1, 1, 12, 12] * 6])
@pytest.mark.parametrize("split", [10, "loo", "half", "repeated"])
def test_equally_good_models_differ_at_no_more_than_the_level(sizes, split):
    alarms = []
    for seed in range(80):
        X, y, groups = subjects(seed, sizes, 1.0, columns=2)
        X[:, 1] += y
        first = groups < len(sizes) // 2
        cv = [(np.flatnonzero(first), np.flatnonzero(~first))] if split == "half" else split
        scheme = {"cv": 5, "repeats": 3} if split == "repeated" else {"cv": cv}
        models = [Columns(used=(0,)), Columns(used=(1,))]
        comparison = bs.compare(models, X, y, groups=groups, **scheme)
        alarms.append(comparison.p_values[comparison.results[1].name][0] < 0.05)
    assert np.mean(alarms) <= 0.09


@pytest.mark.parametrize("in_blocks", [False, True])
def test_a_test_tables_interval_counts_its_subjects(in_blocks, monkeypatch, tmp_path):
    for seed in range(2):
        X, y, groups = subjects(seed, [10] * 30, 1.0, within=0.02)
        table = pl.DataFrame(X).with_columns(y=y, who=groups + 100 * seed)
        table.write_parquet(tmp_path / f"{seed}.parquet")
    if in_blocks:
        monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    files = {"X": tmp_path / "0.parquet", "test": tmp_path / "1.parquet"}
    assert 25 < bs.evaluate("lda", y="y", groups="who", **files).effective_rows < 50


def test_a_comparison_tests_the_weighted_difference_that_it_ranks_by():
    X, y, _ = subjects(0, [1] * 400, columns=2)
    heavy = np.arange(400) < 100
    X[:, 0] += 6 * y * heavy - 3 * heavy
    X[:, 1] += 6 * y * ~heavy - 3 * ~heavy
    models, half = (
        {"heavy": Columns(used=(0,)), "light": Columns(used=(1,))},
        np.arange(400) % 4 < 2,
    )
    options = {"cv": [(np.flatnonzero(half), np.flatnonzero(~half))]}
    comparison = bs.compare(models, X, y, sample_weight=np.where(heavy, 3, 1), **options)
    assert comparison.p_values[comparison.results[1].name][0] > 0.05
    assert bs.compare(models, X, y, **options).p_values["heavy"][0] < 0.001


@pytest.mark.parametrize("sizes", [[8, 1] * 12, [1] * 20 + [5] * 4])
def test_permutations_of_unequal_units_keep_their_level(sizes):
    tables = (subjects(seed, sizes) for seed in range(40))
    tests = [
        bs.permutation_test("lda", X, y, groups=g, permutations=19, cv=4) for X, y, g in tables
    ]
    assert np.mean([test.p_value <= 0.05 for test in tests]) <= 0.125
    X, y, groups = subjects(0, sizes, 6)
    assert bs.permutation_test("lda", X, y, groups=groups, permutations=39).p_value <= 0.05


def test_one_split_allows_for_the_luck_of_its_training_rows():
    random, y, alarms = np.random.default_rng(0), np.arange(400) % 2, []
    cv = [(np.arange(120), np.arange(120, 400))]
    for _ in range(200):
        tables = random.normal(size=(2, 400, 20)) + 0.15 * y[:, None]
        comparison = Comparison.of([bs.evaluate("lda", X, y, cv=cv) for X in tables])
        alarms.append(np.less(comparison.p_values[comparison.results[1].name], 0.05))
    assert np.mean(alarms, axis=0).max() <= 0.05
