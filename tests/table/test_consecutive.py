"""Rows that depend on their neighbours become units, and rows that are merely sorted do not."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import bayesift as bs
from bayesift.table.checks.consecutive import find_consecutive
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def series(random, rows=1500, memory=0.97, run=25, columns=6):
    """Autoregressive noise, and classes in runs that have nothing to do with it."""
    X = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(rows, columns)), axis=0)
    return X, (random.random(rows) < 1 / run).cumsum() % 2


def replicates(random, sizes, noise=0.5, by_class=False):
    y, sample = np.arange(len(sizes)) % 2, np.arange(len(sizes)).repeat(sizes)
    X = random.normal(size=(len(sizes), 8))[sample] + random.normal(0, noise, (len(sample), 8))
    return X, (np.sort(y) if by_class else random.permutation(y))[sample]


def late_series(random):
    X, y = series(random, 600)
    return np.r_[random.normal(size=(1400, 6)), X], np.r_[random.integers(2, size=1400), y]


def beside(table, more):
    return np.column_stack([table[0], more]), table[1]


DEPENDENT = {
    "series": series,
    "few long runs": lambda random: (series(random, 2000)[0], np.arange(2000) // 250 % 2),
    "short runs": lambda random: series(random, run=4),
    "labels that change often": lambda random: series(random, run=3),
    "late": late_series,
    "with a time": lambda random: beside(series(random), random.random(1500).cumsum() / 1e4),
    "among white noise": lambda random: beside(series(random), random.normal(size=(1500, 10))),
    "pairs": lambda random: replicates(random, [2] * 300),
    "replicates by class": lambda random: replicates(random, [3] * 200, by_class=True),
    "uneven replicates": lambda random: replicates(random, random.integers(2, 9, 150), 0.8),
    "recordings": lambda random: replicates(random, random.integers(30, 90, 30), 1.0),
}


def units_of(X, y):
    rule = find_consecutive(data := Labelled.of(X, y))
    return rule and np.unique(rule.hashes(data, 0), return_inverse=True)[1]


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_model_that_memorises_noise_is_stated_to_be_guessing(name):
    tables = [DEPENDENT[name](np.random.default_rng(seed)) for seed in range(3)]
    model = KNeighborsClassifier(1, algorithm="brute")
    stated, flattered = (
        np.mean([bs.evaluate(model, X, y, cv=5, find_units=finds).accuracy for X, y in tables])
        for finds in (True, False)
    )
    assert 0.42 < stated < 0.55
    assert flattered > stated + 0.08


def test_a_series_of_categories_is_found():
    random = np.random.default_rng(0)
    stays = (random.random((1500, 6)) < 1 / 40).cumsum(axis=0)
    levels = np.take_along_axis(random.integers(8, size=stays.shape), stays, axis=0)
    X, y = pl.DataFrame(np.array([*"abcdefgh"])[levels]), series(random)[1]
    assert bs.evaluate("aode", X, y).accuracy < np.bincount(y).max() / len(y) + 0.02
    assert bs.evaluate("aode", X, y, find_units=False).accuracy > 0.8


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("each", [2, 5, 40])
def test_the_units_of_replicates_are_their_samples(each, by_class):
    X, y = replicates(np.random.default_rng(0), [each] * 80, 0.4, by_class)
    X[3, 2], X[7] = np.nan, 1e12
    starts = np.diff(units_of(X, y)) != 0
    assert (starts == (np.arange(1, len(y)) % each == 0)).mean() > 0.92


def test_the_replicates_of_a_large_table_are_seldom_parted():
    X, y = replicates(np.random.default_rng(0), [3] * 40_000)
    starts = 1 + np.flatnonzero(np.diff(units_of(X, y)))
    assert len(starts) > 1000
    assert np.count_nonzero(starts % 3) < 400


@pytest.mark.parametrize("runs", [[700], [700, 730], [100, 700, 730, 760]])
def test_a_rare_class_lies_in_several_units(runs):
    X, y = series(np.random.default_rng(0))
    y[(np.array(runs)[:, None] + np.arange(15)).ravel()] = 2
    assert len(set(units_of(X, y)[y == 2])) >= max(len(runs), 2)


@pytest.mark.parametrize("size", [700, 5000])
def test_blocks_after_the_first_get_long_contiguous_units(size):
    data = Labelled.of(*series(np.random.default_rng(0), 60_000))
    rule = pickle.loads(pickle.dumps(find_consecutive(data[:10_000])))
    hashes = np.concatenate([rule.hashes(data[at:][:size], at) for at in range(0, 60_000, size)])
    starts = 1 + np.flatnonzero(np.diff(hashes))
    assert len(starts) + 1 == len(set(hashes)) > 60
    assert np.median(np.diff(starts)) > 300
    assert 0.35 < (data.labels[starts] != data.labels[starts - 1]).mean() < 0.65


def independent(random, rows, shared=0.8):
    """Correlated columns, of which the first mostly decides the class."""
    X = shared * random.normal(size=(rows, 1))
    X = X + np.sqrt(1 - shared**2) * random.normal(size=(rows, 6))
    return X, np.digitize(4 * X[:, 0] + random.normal(size=rows), [-2, 2])


ORDERS = {
    "by class": lambda X, y, part: y.argsort(kind="stable"),
    "by a column": lambda X, y, part: X[:, 0].argsort(kind="stable"),
    "by class and a column": lambda X, y, part: np.lexsort([X[:, 1], y]),
    "by all columns": lambda X, y, part: np.lexsort(X.T[::-1]),
    "up and down": lambda X, y, part: (X[:, 0] * (-1) ** part).argsort(kind="stable"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("rows", [40, 400, 8000])
def test_sorted_and_stacked_tables_of_independent_rows_have_no_units(order, parts, rows):
    random = np.random.default_rng(0)
    for shared, change in (0.8, np.positive), (0.99, np.exp), (0.8, np.round):
        tables = []
        for part in range(parts):
            X, y = independent(random, rows, shared)
            places = ORDERS[order](change(X), y, part)
            tables.append((change(X)[places], y[places]))
        assert units_of(*map(np.concatenate, zip(*tables, strict=True))) is None, change


@pytest.mark.parametrize(("sites", "parts"), [(5, 1), (40, 1), (5, 3), (2, 4)])
def test_a_table_sorted_by_a_category_has_no_units(sites, parts):
    random = np.random.default_rng(0)
    site = np.sort(random.integers(sites, size=(parts, 500))).ravel()
    X = pl.DataFrame(2 * random.normal(size=(sites, 5))[site] + random.normal(size=(len(site), 5)))
    X = X.with_columns(site=np.char.add("site ", random.permutation(sites).astype(str))[site])
    assert units_of(X, (site + (random.random(len(site)) < 0.1)) % 2) is None


def test_sorted_parts_with_means_of_their_own_have_no_units():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 8)) + random.normal(size=(3, 8)).repeat(300, axis=0)
    assert units_of(X, np.arange(900) // 150 % 2) is None


@pytest.mark.parametrize("load", [load_wine, load_iris, load_breast_cancer])
def test_classic_tables_have_no_units(load):
    assert units_of(*load(return_X_y=True)) is None


def test_a_series_with_independent_labels_has_no_units():
    X, y = series(random := np.random.default_rng(0))
    assert units_of(X, random.permutation(y)) is None


def test_auto_is_told_of_a_series_and_does_not_learn_it_by_heart():
    X, y = series(random := np.random.default_rng(0), 1000)
    with pytest.warns(bs.Notice, match="are a series.*about .. rows.*find_units=False"):
        assert bs.evaluate("auto", X, y, cv=3).accuracy < 0.6
    fresh, truth = series(random)
    stated = bs.AutoBayes().fit(X, y).predict_proba(fresh)[np.arange(len(truth)), truth]
    assert -np.log(stated).mean() < 0.73


def test_copies_stay_whole_in_a_series():
    X, y = series(random := np.random.default_rng(0))
    rows = np.r_[np.arange(len(y)), random.choice(np.flatnonzero(y), 400)]
    groups = bs.evaluate("qda", X[rows], y[rows]).data.groups
    assert (groups == groups[rows]).all()
    assert 10 < len(set(groups)) < 40


def test_a_shuffled_splitter_is_refused_for_a_series():
    X, y = series(np.random.default_rng(0))
    with pytest.raises(bs.InputError, match=r"both sides.*find_units=False"):
        bs.evaluate("qda", X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert bs.evaluate("qda", X, y, cv=KFold(5)).accuracy < 0.6


@pytest.mark.parametrize("kind", ["series", "late series", "replicates"])
def test_a_table_in_blocks_has_such_units_too(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.files.columnar.CHUNK_CELLS", 30_000)
    X, y = series(random := np.random.default_rng(0), 30_000, 0.999, 300, 8)
    if kind == "late series":
        X[:15_000], y[:15_000] = random.normal(size=(15_000, 8)), random.integers(2, size=15_000)
    elif kind == "replicates":
        X, y = replicates(random, [100] * 300)
    pl.DataFrame(X).with_columns(y=y).write_parquet(path := tmp_path / "log.parquet")
    with pytest.warns(bs.Notice, match="Consecutive rows|are a series"):
        result = bs.evaluate("qda", path, "y")
    assert result.accuracy_interval[0] < 0.5 < result.accuracy_interval[1]
    assert bs.evaluate("qda", path, "y", find_units=False).accuracy > result.accuracy + 0.05


def test_rows_grouped_in_no_order_have_no_units():
    """As bills are by the day of the week, in which the class and the columns both differ."""
    random = np.random.default_rng(0)
    day = random.integers(4, size=40).repeat(20)
    X = pl.DataFrame(2 * random.normal(size=(4, 5))[day] + random.normal(size=(800, 5)))
    X = X.with_columns(day=np.array(["Thu", "Fri", "Sat", "Sun"])[day])
    assert units_of(X, (day + (random.random(800) < 0.05)) % 2) is None


def test_a_table_sorted_by_bands_of_a_measurement_has_no_units():
    X, y = independent(random := np.random.default_rng(0), 4000)
    order = np.lexsort([random.random(4000), y := random.integers(2, size=4000), X[:, 0].round()])
    assert units_of(X[order], y[order]) is None


def test_parallel_series_are_not_stated_to_be_worse_than_guessing():
    """Three stations share their weather, so a season left out of one misleads."""
    weather = series(random := np.random.default_rng(0), 2000, memory=0.99)[0]
    X, y = np.tile(weather, (3, 1)) + random.normal(0, 0.2, (6000, 6)), np.arange(3).repeat(2000)
    with pytest.warns(bs.Notice, match="as far along"):
        assert 0.29 < bs.evaluate(KNeighborsClassifier(5), X, y, cv=5).accuracy < 0.38
