import subprocess
import sys
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import bayesift as bs
from bayesift.fitting.bagging import fit_imputation
from bayesift.fitting.fit import fit
from bayesift.fitting.scaling import fit_scaling
from bayesift.model.file import write_model
from bayesift.model.levels import with_own_levels
from bayesift.recipes.naive import NaiveBayesRecipe
from bayesift.table.encoding import encode
from bayesift.table.labelled import Labelled


def related(rows=300, columns=4, missing=0.15, seed=0):
    """Correlated numbers: whole, with missing, and a class."""
    random = np.random.default_rng(seed)
    common = random.normal(size=(rows, 1))
    whole = common + 0.3 * random.normal(size=(rows, columns))
    return whole, np.where(random.random(whole.shape) < missing, np.nan, whole), common[:, 0] > 0


def two_kinds(*, missing):
    """Two kinds of row, in every type. With missing, row i lacks column i."""
    paris = ZoneInfo("Europe/Paris")
    pairs = {
        "weight": (1.5, 9.5),
        "count": (2, 20),
        "size": ("small", "large"),
        "ripe": (False, True),
        "day": (date(2020, 1, 1), date(2024, 6, 1)),
        "moment": (datetime(2020, 1, 1, 6), datetime(2024, 6, 1, 18)),
        "zoned": (datetime(2020, 1, 1, 7, tzinfo=paris), datetime(2024, 6, 1, 20, tzinfo=paris)),
        "wait": (timedelta(hours=6), timedelta(days=3)),
    }
    return {
        name: [None if missing and row == at else pair[row % 2] for row in range(60)]
        for at, (name, pair) in enumerate(pairs.items())
    }


def test_scikit_learn_checks():
    check_estimator(bs.BaggedImputer(2), on_skip=None)


def test_gaps_are_filled_better_than_by_the_mean_and_the_rest_is_untouched():
    whole, X, _ = related(1000)
    given, missing = X.copy(), np.isnan(X)
    filled = bs.BaggedImputer().fit_transform(X)
    np.testing.assert_array_equal(X, given)
    np.testing.assert_array_equal(filled[~missing], X[~missing])
    assert (filled - whole)[missing].std() < 0.5 * whole.std()


def test_the_stored_trees_predict_as_scikit_learn_does(monkeypatch):
    grown, original = [], DecisionTreeRegressor.fit

    def recorded(tree, *arguments):
        grown.append(original(tree, *arguments))
        return tree

    monkeypatch.setattr(DecisionTreeRegressor, "fit", recorded)
    _, X, _ = related()
    filled = bs.BaggedImputer(min_gain=0, n_jobs=1).fit_transform(X)
    ranks = pd.DataFrame(X).rank(method="dense").to_numpy() - 1
    for column, values in enumerate(X.T):
        missing = np.isnan(values)
        trees = grown[10 * column :][:10]
        scores = np.mean([tree.predict(ranks[missing]) for tree in trees], axis=0)
        expected = np.nanmean(values) + np.nanstd(values, ddof=1) * scores
        np.testing.assert_allclose(filled[missing, column], expected, atol=1e-12)


def test_it_agrees_with_caret_as_two_seeds_agree(shared):
    X = pd.read_csv(shared / "data/synthdiabetes2.csv").iloc[:, :8]
    caret = pd.read_csv(shared / "reference/synthdiabetes2_imputed.csv")
    first, second = (bs.BaggedImputer(random_state=seed).fit_transform(X) for seed in (0, 1))
    for name in ("triceps", "insulin"):
        ours, again, theirs = (table[name][X[name].isna()] for table in (first, second, caret))
        assert ours.corr(theirs) > ours.corr(again) - 0.05
        assert abs(ours.mean() - theirs.mean()) < 0.1 * X[name].std()


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_a_frame_comes_back_in_its_own_types(make):
    table = make(two_kinds(missing=True))
    filled = bs.BaggedImputer().fit_transform(table)
    assert type(filled) is type(table)
    assert pl.DataFrame(filled).to_dict(as_series=False) == two_kinds(missing=False)


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_one_row_whose_gap_has_lost_its_type(make, gap):
    whole = two_kinds(missing=False)
    imputer = bs.BaggedImputer().fit(make(whole))
    row = {name: values[1:2] for name, values in whole.items()}
    for name in whole:
        filled = imputer.transform(make(row | {name: [gap]}))
        assert list(filled[name]) == row[name]


def test_pandas_keeps_its_index_labels_and_extension_types():
    table = pd.DataFrame(two_kinds(missing=True), index=[7] * 60).iloc[:, :4]
    table = table.astype({"weight": "float32", "count": "Int64", "size": "category"})
    table = table.astype({"ripe": "boolean"}).set_axis(range(4), axis=1)
    filled = bs.BaggedImputer().fit_transform(table)
    assert filled.index.equals(table.index) and filled.columns.equals(table.columns)
    assert list(map(str, filled.dtypes)) == ["float32", "Float64", "category", "boolean"]
    assert filled.notna().all(axis=None)


def test_polars_keeps_enums_and_times_of_day():
    kinds = pl.Enum(["small", "large"])
    table = pl.DataFrame(two_kinds(missing=True)).with_columns(
        pl.col("size").cast(kinds), pl.col("moment").dt.time()
    )
    filled = bs.BaggedImputer().fit_transform(table)
    assert filled["size"].dtype == kinds and filled["size"][2] == "small"
    assert filled["moment"][5] == time(18)


def test_columns_match_by_name_and_a_new_level_stays():
    table = pl.DataFrame(two_kinds(missing=False)).select("weight", "size")
    new = pl.DataFrame({"size": ["medium", None], "weight": [1.5, 9.5]})
    assert bs.BaggedImputer().fit(table).transform(new).rows() == [(1.5, "medium"), (9.5, "large")]


def test_levels_are_parted_as_sets_and_identifiers_are_ignored():
    levels = np.arange(400) % 8
    names = {"level": levels.astype(str), "id": np.arange(400).astype(str)}
    table = pl.DataFrame(names | {"value": levels % 2 + 0.01 * np.sin(np.arange(400))})
    new = table.with_columns(id=pl.lit("new"), value=None)
    filled = bs.BaggedImputer().fit(table).transform(new)
    np.testing.assert_allclose(filled["value"], levels % 2, atol=0.01)


@pytest.mark.parametrize(("offset", "unit"), [(1e12, 1), (0, 1e300), (0, 1e-300)])
def test_units_do_not_matter(offset, unit):
    X = (related()[1] * 1024).round()
    moved = bs.BaggedImputer().fit_transform(offset + unit * X)
    apart = (moved - offset) / unit - bs.BaggedImputer().fit_transform(X)
    assert np.abs(apart[np.isnan(X)]).mean() < 20  # of 1024: rounding may settle a tie otherwise


def test_empty_constant_and_lone_columns():
    X = np.array([[np.nan, 3.0, 1.0], [np.nan, 3.0, np.nan], [np.nan, np.nan, np.nan]])
    np.testing.assert_array_equal(bs.BaggedImputer().fit_transform(X), [[np.nan, 3, 1]] * 3)
    np.testing.assert_array_equal(bs.BaggedImputer().fit_transform(X[:, 1:2]), [[3]] * 3)
    table = pl.DataFrame({"empty": [None, None], "text": ["a", None]})
    assert bs.BaggedImputer().fit_transform(table).rows() == [(None, "a")] * 2


def test_a_wide_table_finds_the_related_columns():
    whole, X, _ = related(120, 3)
    noise = np.random.default_rng(1).normal(size=(120, 70))
    filled = bs.BaggedImputer(3).fit_transform(np.hstack([noise, X]))[:, 70:]
    assert (filled - whole)[np.isnan(X)].std() < 0.7 * whole.std()


def test_a_long_table_keeps_every_value_of_a_rare_column(monkeypatch):
    monkeypatch.setattr("bayesift.fitting.bagging.MOST_ROWS", 100)
    rising = np.linspace(0, 1, 5000)
    X = np.column_stack([rising, np.where(rising > 0.99, 7.0, np.nan), rising])
    filled = bs.BaggedImputer().fit(X).transform([[0.5, np.nan, 0.5], [0.2, np.nan, np.nan]])
    np.testing.assert_allclose(filled[:, 1], 7)
    assert filled[1, 2] == pytest.approx(0.2, abs=0.1)


def test_the_seed_decides_and_the_threads_do_not():
    _, X, _ = related()
    one, two = (bs.BaggedImputer(n_jobs=n).fit_transform(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert (one != bs.BaggedImputer(random_state=1).fit_transform(X)).any()


def test_weights_count_as_rows():
    schema, block = encode(np.array([[0.0], [10.0], [np.nan]]))
    step = fit_imputation(block, schema, np.array([900.0, 100.0, 1.0]))
    assert step.apply(block).numbers[2, 0] == pytest.approx(1, abs=0.1)
    weighted = fit_scaling(block, np.array([3.0, 1.0, 1.0]), "standard")
    np.testing.assert_allclose([weighted.centre, weighted.spread], [[2.5], [5]])


def test_mistakes_are_named():
    with pytest.raises(bs.InputError, match="'x2' holds an infinite"):
        bs.BaggedImputer().fit([[1, np.inf]])
    with pytest.raises(bs.InputError, match="'x1' holds numbers too large"):
        bs.BaggedImputer().fit([[1.7e308], [-1.7e308]])
    with pytest.raises(bs.InputError, match="n_estimators is 0"):
        bs.BaggedImputer(0).fit([[1]])
    with pytest.raises(bs.InputError, match="Did you mean 'minmax'"):
        bs.NaiveBayes(scale="min-max").fit(*related()[1:])


@pytest.mark.parametrize(
    ("scale", "scaler"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_the_steps_are_fitted_inside_each_fold(scale, scaler):
    _, X, y = related(120)
    settings = {"n_components": 2, "scale": False, "shrinkage": 0, "priors": [0.3, 0.7]}
    recipe = bs.PCANaiveBayes(**settings | {"impute": "bagged", "scale": scale})
    pipeline = make_pipeline(bs.BaggedImputer(), scaler(), bs.PCANaiveBayes(**settings))
    rows = np.arange(len(y))
    splits = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    ours = bs.evaluate(recipe, X, y, cv=splits)
    assert ours.name == "pca-naive"
    for training, test in splits:
        refitted = pipeline.fit(X[training], y[training]).predict_proba(X[test])
        np.testing.assert_allclose(ours.probabilities[test], refitted, atol=1e-9)


@pytest.fixture(scope="module")
def prepared():
    _, X, y = related()
    table = pl.DataFrame(X).with_columns(sign=pl.Series(X[:, 1]).fill_nan(None) > 0)
    data = Labelled.of(table, y)
    model = fit(NaiveBayesRecipe(alpha=2, impute="bagged", scale="minmax"), data)
    return with_own_levels(model), data, table


def test_the_model_file_holds_the_steps(prepared, tmp_path):
    model, data, table = prepared
    write_model(model, tmp_path / "model.bayes")
    loaded = bs.load(tmp_path / "model.bayes")
    assert (loaded.alpha, loaded.impute, loaded.scale) == (2, "bagged", "minmax")
    again = clone(loaded).fit(table, data.classes[data.labels])
    np.testing.assert_array_equal(again.predict_proba(table), loaded.predict_proba(table))
    np.testing.assert_array_equal(loaded.predict_proba(table), model.probabilities(data.block))
    script = (
        "import sys, numpy; from bayesift.model.file import read_model;"
        "from bayesift.table.encoding import conform; m = read_model(sys.argv[1]);"
        "m.probabilities(conform(numpy.full((1, 5), numpy.nan), m.schema));"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.bayes"], check=True)


@pytest.mark.parametrize("field", ["slots", "roots", "sources", "children"])
@pytest.mark.parametrize("change", [1000, -1000])
def test_trees_that_point_astray_are_refused(prepared, field, change):
    model = prepared[0]
    trees = model.steps[0].categories[0]
    assert trees.is_valid(model.schema, 2)
    broken = replace(trees, **{field: getattr(trees, field) + change})
    assert not broken.is_valid(model.schema, 2)
