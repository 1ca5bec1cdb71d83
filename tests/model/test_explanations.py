import numpy as np
import polars as pl
import pytest
from scipy import sparse
from tables import mixed, numbers

import bayesift as bs
from bayesift.model.decision import Policy
from bayesift.model.explanation import explain
from bayesift.model.prediction import prediction_table
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.table.block import Block
from bayesift.table.encoding import conform


def parts(table):
    return table.select("^evidence_.*$").to_numpy()


def odds(classifier, block, reasons):
    scores, rows = classifier.model_.scores(block), np.arange(len(block))
    return scores[rows, reasons.decision] - scores[rows, reasons.runner_up]


def assert_is_the_attribution(classifier, X, step=1):
    schema = classifier.model_.schema
    block = conform(X, schema)
    reasons = explain(classifier.model_, block)
    whole = odds(classifier, block, reasons)
    np.testing.assert_allclose(reasons.log_odds, whole, atol=1e-8)
    total = reasons.prior + reasons.evidence.sum(axis=1) + reasons.interaction
    np.testing.assert_allclose(total, whole, atol=1e-7)
    for column in range(0, len(schema.names), step):
        values, codes = block.numbers.copy(), block.codes.copy()
        array, missing = (values, np.nan) if schema.is_numeric(column) else (codes, -1)
        array[:, schema.slots[column]] = missing
        without = odds(classifier, Block(len(block), [values], [codes]), reasons)
        np.testing.assert_allclose(reasons.evidence[:, column], whole - without, atol=1e-6)
    return reasons


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"auto", "scorecard"}))
def test_evidence_is_the_change_when_a_column_is_integrated_out(name):
    X, y = mixed()
    assert_is_the_attribution(model_class(name, "estimators")().fit(X, y), mixed(40, seed=1)[0])


@pytest.mark.parametrize("name", ["lda", "qda", "pca-naive"])
@pytest.mark.parametrize(("rows", "columns"), [(300, 55), (60, 450)])
def test_wide_gaussians_with_missing_values_and_categories(name, rows, columns):
    X, y = numbers(rows, columns)
    others = mixed(rows)[0].select("colour", "flag")
    model = model_class(name, "estimators")().fit(pl.DataFrame(X).hstack(others), y)
    new = pl.DataFrame(numbers(8, columns, seed=1, missing=0.5 / columns)[0]).hstack(others[:8])
    assert_is_the_attribution(model, new, step=5)


@pytest.mark.parametrize(
    "law",
    [
        "student-t",
        "uniform",
        "gamma",
        "kernel",
        "categorical",
        "multinomial",
        "bernoulli",
        "poisson",
    ],
)
def test_naive_parts_sum_to_the_log_odds(law):
    X, y = numbers(missing=0.1)
    X = np.abs(X * 2).round()
    reasons = assert_is_the_attribution(bs.NaiveBayes(distributions=law).fit(X, y), X[:30] - 1)
    assert not reasons.interaction.any()


def test_calibrated_naive_parts_still_sum_to_the_log_odds():
    X, y = numbers(400, missing=0.1)
    X = np.tile(X, 4)
    model = bs.NaiveBayes().fit(X, y).calibrate(X, y)
    assert model.model_.calibration_map
    table, logs = model.explain(X), np.sort(model.predict_log_proba(X))
    np.testing.assert_allclose(table["prior"] + parts(table).sum(axis=1), logs[:, 2] - logs[:, 1])
    assert not table["interaction"].to_numpy().any()
    assert not parts(table)[np.isnan(X)].any()


def test_sparse_rows_are_explained_as_dense_ones():
    X = np.random.default_rng(0).poisson(0.3, (60, 40))
    model = bs.NaiveBayes(distributions="multinomial").fit(X, np.arange(60) % 3)
    np.testing.assert_allclose(parts(model.explain(sparse.csr_array(X))), parts(model.explain(X)))


def test_the_decision_under_costs_and_priors_is_what_is_explained():
    X, y = numbers()
    model = bs.NaiveBayes().fit(X, y)
    settings = {"priors": [0.1, 0.0, 0.9], "costs": {(0, 2): 50}}
    table = model.explain(X, **settings)
    assert table["prediction"].equals(model.decide(X, **settings)["prediction"])
    assert (table["runner_up"] == 2 - table["prediction"]).all()
    np.testing.assert_allclose(table["prior"].abs(), np.log(9))
    assert table["log_odds"].min() < 0


def test_importance_ranks_the_informative_columns_first():
    X, y = numbers(3000, 5, classes=2)
    table = bs.NaiveBayes().fit(X, y).importance(X)
    assert set(table["column"][:2]) == {"x1", "x2"}
    assert table["share"].sum() == pytest.approx(1)


def test_names_cannot_clash_and_an_empty_row_has_no_reason():
    X, y = numbers(columns=2)
    model = bs.NaiveBayes().fit(pl.DataFrame(X, ["prior", "prediction"], orient="row"), y)
    table = model.explain([[np.nan, np.nan], [9.0, np.nan]])
    assert table.columns[-2:] == ["evidence_prior", "evidence_prediction"]
    assert table["main_reason"].to_list() == [None, "prior"]


@pytest.mark.parametrize("rows", [0, 5])
def test_the_table_for_the_shell_is_flat(rows):
    X, y = mixed()
    model = bs.NaiveBayes().fit(X, y).calibrate(X, y).model_
    block, policy = conform(X[:rows], model.schema), Policy.of(model, error_rate=0.01)
    table = prediction_table(model, block, policy, explain=True)
    assert table.columns[:6] == [
        "prediction",
        *(f"p_class {k}" for k in range(3)),
        "status",
        "candidates",
    ]
    assert set(table.dtypes) == {pl.String, pl.Float64}
    np.testing.assert_allclose(table.select("^p_.*$").to_numpy(), model.probabilities(block))
