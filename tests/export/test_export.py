"""Every form and step, run by real engines against `predict_proba`."""

import importlib
import inspect
import pkgutil
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from curves import spectra
from engines import DIALECTS, ENGINES, connect, score
from scipy import sparse
from tables import mixed, numbers, shops

import bayesift as bs
from bayesift import forms
from bayesift.estimators.base import classifier_of
from bayesift.export.scoring import FORMULAS, REFUSALS
from bayesift.fitting.fit import fit
from bayesift.forms.form import Form
from bayesift.forms.markers import Markers
from bayesift.forms.step import Step
from bayesift.model.levels import with_own_levels
from bayesift.recipes.naive import NaiveBayesRecipe
from bayesift.record import Record
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")

TINY = [0.0, 5e-324, -1e-310, 1e-200, -1e-160]
FAR = [1e3, -1e6, 1e12, -1e99, 1e200, -1.7e308, 1.7e308]


def frame(X):
    return pl.DataFrame(X, [f"x{at + 1}" for at in range(X.shape[1])], orient="row")


def with_laws(*laws):
    """Positive columns, of whole numbers for the laws that count."""
    X, y = numbers(columns=len(laws), missing=0.05)
    whole = np.isin(laws, ["poisson", "multinomial", "bernoulli", "categorical", "complement"])
    table = frame(np.where(whole, np.abs(X).round(), np.exp(X / 2)))
    named = laws[0] if len(set(laws)) == 1 else dict(zip(table.columns, laws, strict=True))
    return bs.NaiveBayes(distributions=named).fit(table, y), table


def on_mixed(model):
    table, y = mixed()
    return model.fit(table, y), table


def prepared(recipe, **steps):
    table, y = mixed(missing=0.15)
    model = fit(replace(recipe, **steps), Labelled.of(table, y))
    return classifier_of(with_own_levels(model)), table


def marked():
    model, table = on_mixed(bs.NaiveBayes())
    return classifier_of(replace(model.model_, steps=Markers.of(("0", "1000")))), table


def interacting():
    """Rows that call for each part of auto: tables, quadratics, random features and trees."""
    table, y = mixed(500, missing=0.05)
    flipped = table.select((pl.col("flag") ^ (pl.col("c") > 1)).fill_null(False))[:, 0].to_numpy()
    return bs.AutoBayes().fit(table, np.where(flipped & (y == "class 2"), "class 3", y)), table


def with_effects(classes):
    table, y, _ = shops(8000, classes=classes, levels=100)
    model = bs.AutoBayes().fit(table, y)
    tables = model.model_.forms[0].trusted[-1].tables
    assert {(len(cells.members), cells.slope is not None) for cells in tables} >= {(2, 0), (1, 1)}
    return model, table.head(300).with_columns(
        pl.col("brand").shuffle(seed=0).alias("brand")
    ).vstack(table.head(100))


def narrow_sparse():
    X, y = numbers()
    return bs.AutoBayes().fit(sparse.csr_array(X), y), frame(X)


def wide():
    X, y = numbers(18, 24)
    return bs.RegularizedDiscriminant().fit(frame(X), y), frame(X)


def calibrated():
    table, y = mixed(300)
    table = table.with_columns(d=pl.col("a"), e=pl.col("a"), f=pl.col("a"))
    model = bs.NaiveBayes().fit(table, y).calibrate(table, y)
    assert model.model_.calibration_map
    return model, table


def dated():
    hours = np.random.default_rng(0).integers(24 * 60, size=300)
    table = pl.DataFrame({"at": np.datetime64("2024-01-01", "ms") + hours.astype("m8[h]")})
    return bs.AutoBayes().fit(table, hours % 24 < 9), table


def preprocessed(method):
    table, y = spectra(30, 40)
    return bs.NaiveBayes(spectra=method).fit(table, y), table


CASES = {
    "dates": dated,
    "spectra": lambda: preprocessed("snv-derivative"),
    "log-ratios": lambda: preprocessed("log-ratio"),
    "auto": interacting,
    "effects": lambda: with_effects(2),
    "effects of three classes": lambda: with_effects(3),
    "naive": lambda: on_mixed(bs.NaiveBayes()),
    "lda": lambda: on_mixed(bs.LinearDiscriminant()),
    "qda": lambda: on_mixed(bs.QuadraticDiscriminant()),
    "wide rda": wide,
    "narrow sparse": narrow_sparse,
    "pca-naive": lambda: on_mixed(bs.PCANaiveBayes(n_components=3)),
    "selective": lambda: on_mixed(bs.SelectiveNaiveBayes()),
    "weighted": lambda: on_mixed(bs.WeightedNaiveBayes()),
    "grouped": lambda: on_mixed(bs.GroupedNaiveBayes()),
    "tan": lambda: on_mixed(bs.TreeAugmentedNaiveBayes()),
    "aode": lambda: on_mixed(bs.AveragedOneDependence()),
    "gamma, log-normal": lambda: with_laws("gamma", "lognormal", "exponential"),
    "shapes": lambda: with_laws("student", "uniform", "kernel", "bins"),
    "counts": lambda: with_laws("poisson", "bernoulli", "categorical"),
    "multinomial": lambda: with_laws("multinomial", "multinomial", "multinomial"),
    "steps": lambda: prepared(NaiveBayesRecipe(), impute="bagged", scale="minmax"),
    "steps, bins": lambda: prepared(NaiveBayesRecipe(distributions="bins"), impute="bagged"),
    "markers": marked,
    "calibrated": calibrated,
}


@cache
def case(name):
    return CASES[name]()


def hard_rows(table):
    """Training rows, an empty row, and missing, new, tiny and far values in each column."""
    parts, whole = [table.head(100)], table.fill_nan(None).drop_nulls()
    for column in table[:, :6]:
        if column.dtype == pl.Float64:
            values = [None, np.nan, *TINY, *FAR]
        else:
            values = (
                [None, "never seen", " RED. ", "", " null", "NA"]
                if column.dtype == pl.String
                else [None]
            )
        changed = pl.Series(column.name, values, column.dtype)
        parts.append(whole.head(len(values)).with_columns(changed))
    return pl.concat([*parts, table.clear(1)] if table.width < 10 else parts)


def assert_same(scored, probabilities, predictions):
    assert set(scored.reasons) == {None}
    np.testing.assert_allclose(scored.probabilities, probabilities, rtol=0, atol=1e-9)
    clear = np.diff(np.sort(probabilities))[:, -1] > 1e-9
    assert np.array(scored.predictions)[clear].tolist() == np.array(predictions)[clear].tolist()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", CASES)
def test_an_export_equals_the_model(name, engine):
    model, table = case(name)
    rows = hard_rows(table)
    assert_same(score(engine, model, rows), model.predict_proba(rows), model.predict(rows))


def kinds_in(value):
    if isinstance(value, Record):
        return {type(value).__name__}.union(*map(kinds_in, vars(value).values()))
    return set().union(*map(kinds_in, value)) if isinstance(value, tuple) else set()


def test_every_form_and_step_is_exported_and_tested_or_else_refused():
    for module in pkgutil.iter_modules(forms.__path__):
        importlib.import_module(f"bayesift.forms.{module.name}")
    concrete = {
        kind.__name__
        for kind in Record.BY_TAG.values()
        if issubclass(kind, Form | Step) and not inspect.isabstract(kind)
        if kind.__module__.startswith("bayesift.")
    }
    assert concrete == set(FORMULAS) ^ set(REFUSALS) - {"ColumnSubset", "LevelMap"}  # no tags
    assert {*FORMULAS, "RandomFeatures", "Quadratic"} <= kinds_in(
        tuple(case(name)[0].model_ for name in CASES)
    )


@pytest.mark.parametrize("export", [bs.to_sql, bs.to_onnx])
def test_what_cannot_be_exported_is_refused_with_the_cause(export):
    with pytest.raises(bs.InputError, match="keeps its training rows"):
        export(bs.LocalNaiveBayes().fit(*mixed()))
    with pytest.raises(bs.InputError, match="Fit it first"):
        export(bs.NaiveBayes())


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "settings",
    [
        {"priors": [0.1, 0.0, 0.9]},
        {"priors": "equal", "costs": {("class 1", "class 0"): 20, ("class 2", "class 1"): 1e-30}},
        {"priors": [0.0, 1.0, 0.0], "costs": np.zeros((3, 3))},
    ],
)
def test_priors_and_costs_are_those_of_decide(engine, settings):
    model, table = case("calibrated")
    rows = hard_rows(table)
    scored, decided = score(engine, model, rows, **settings), model.decide(rows, **settings)
    assert scored.predictions == decided["prediction"].to_list() != model.predict(rows).tolist()
    chosen = model.classes_.searchsorted(scored.predictions)
    np.testing.assert_allclose(
        scored.probabilities[np.arange(len(rows)), chosen], decided["probability"], atol=1e-9
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_with_no_evidence_gives_its_prior(engine):
    model, table = case("naive")
    scored = score(engine, replace(model.model_, forms=(), prior=np.array([0.2, 0.4, 0.4])), table)
    np.testing.assert_allclose(scored.probabilities, [[0.2, 0.4, 0.4]] * len(table))
    assert set(scored.predictions) == {"class 1"}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_infinite_value_gives_a_reason_and_no_answer(engine):
    model, table = case("auto")
    scored = score(engine, model, table.head(3).with_columns(b=pl.Series([np.inf, 1.0, -np.inf])))
    assert scored.reasons == ["b is not a finite number", None, "b is not a finite number"]
    assert np.isnan(scored.probabilities).all(axis=1).tolist() == [True, False, True]
    assert scored.predictions[::2] == ["" if engine == "onnx" else None] * 2


@pytest.mark.parametrize("engine", ENGINES)
def test_any_number_of_missing_values_is_integrated_out(engine):
    X, y = numbers(200, 30)
    model = bs.QuadraticDiscriminant().fit(X, y)
    rows = np.where(
        np.random.default_rng(0).random((9, 30)) < np.arange(9)[:, None] / 8, np.nan, X[:9]
    )
    assert_same(score(engine, model, frame(rows)), model.predict_proba(rows), model.predict(rows))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_gives_a_reason_for_a_missing_value_in_a_very_wide_model(dialect, monkeypatch):
    monkeypatch.setattr("bayesift.export.query.missing.MOST_ENTRIES", 100)
    X, y = numbers(columns=6, missing=0.1)
    model, incomplete = bs.QuadraticDiscriminant().fit(X, y), np.isnan(X).any(axis=1)
    scored = score(dialect, model, frame(X))
    assert [reason is not None for reason in scored.reasons] == incomplete.tolist()
    assert [label is None for label in scored.predictions] == incomplete.tolist()
    expected = np.where(incomplete[:, None], np.nan, model.predict_proba(X))
    np.testing.assert_allclose(scored.probabilities, expected, atol=1e-9)
    assert "too wide" in scored.reasons[incomplete.argmax()]


@pytest.mark.parametrize("engine", ENGINES)
def test_missing_categories_of_many_levels_are_integrated_out(engine):
    X, y = numbers(300, 2)
    codes = (np.random.default_rng(0).integers(0, 6, (2, 300)) + y).astype(str)
    table = frame(X).with_columns(p=codes[0], q=codes[1])
    model = bs.QuadraticDiscriminant().fit(table, y)
    rows = table.head(4).with_columns(
        p=pl.Series(["1", None, "2", "new"]), q=pl.Series(["1", "3", "new", None])
    )
    scored = score(engine, model, rows)
    assert_same(scored, model.predict_proba(rows), model.predict(rows))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_value_on_an_edge_falls_in_the_same_bin(engine):
    X, y = numbers(600, 2)
    model = bs.TreeAugmentedNaiveBayes().fit(X := X * [1e-250, 1e250], y)
    axes = [axis for form in model.model_.forms for axis in getattr(form, "links", form).grid.axes]
    edges = np.concatenate([axis.edges for axis in axes])
    rows = np.column_stack([np.append(edges, np.nextafter(edges, -np.inf))] * 2)
    assert_same(score(engine, model, frame(rows)), model.predict_proba(rows), model.predict(rows))


@pytest.mark.parametrize("rows", [0, 1, 9001])
def test_onnx_takes_any_number_of_rows(rows):
    model, table = case("qda")
    table = table.sample(rows, with_replacement=True, seed=0)
    scored = score("onnx", model, table)
    assert scored.probabilities.shape == (rows, 3)
    if rows:
        assert_same(scored, model.predict_proba(table), model.predict(table))


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_wide_model_keeps_within_the_limits_on_depth_and_columns(engine):
    X, y = numbers(30, 1010, 2, missing=0.02)
    model = bs.NaiveBayes().fit(X, y)
    assert_same(
        score(engine, model, frame(X[:3])), model.predict_proba(X[:3]), model.predict(X[:3])
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_more_classes_than_a_function_takes_arguments(engine):
    X, y = numbers(650, 1, 130)
    model = bs.NaiveBayes().fit(X, y)
    assert_same(
        score(engine, model, frame(X[:9])), model.predict_proba(X[:9]), model.predict(X[:9])
    )


def test_a_model_too_wide_for_sql_is_refused_and_goes_to_onnx():
    X, y = numbers(20, 2000, 2)
    model = bs.LinearDiscriminant().fit(X, y)
    with pytest.raises(bs.InputError, match=r"too large for one SQL query.*ONNX"):
        bs.to_sql(model)
    X[::2, :5] = np.nan
    assert_same(score("onnx", model, frame(X)), model.predict_proba(X), model.predict(X))


def test_postgres_plans_too_small_a_cost_to_compile_the_query():
    model, table = case("auto")
    with connect("postgres", table.sample(50_000, with_replacement=True, seed=0)) as connection:
        connection.execute("ANALYZE samples; SET jit = off")
        query = f"EXPLAIN (FORMAT JSON) {bs.to_sql(model, dialect='postgres')}"
        assert connection.execute(query).fetchone()[0][0]["Plan"]["Total Cost"] < 100_000


def test_onnx_gives_the_text_for_a_missing_category_under_both_keys():
    model = bs.NaiveBayes().fit(pl.DataFrame({"shade": ["", "a", "", "a"]}), [0, 1, 0, 1])
    facts = {entry.key: entry.value for entry in bs.to_onnx(model).metadata_props}
    assert facts["missing"] == facts["gap"] == "?"
