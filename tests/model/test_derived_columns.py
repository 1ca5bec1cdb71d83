"""A model whose steps add, drop and reorder columns, against the same model on derived rows."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from averages import averaged_evidence, log_odds
from engines import ENGINES, score
from tables import mixed

import bayesift as bs
from bayesift.export.scoring import FORMULAS
from bayesift.export.tensor import stacked
from bayesift.forms.level_map import LevelMap
from bayesift.forms.scaling import Scaling
from bayesift.forms.step import Step
from bayesift.model.decision import UNKNOWN, Policy
from bayesift.model.description import describe_model, model_html
from bayesift.model.explanation import explain, importance
from bayesift.model.projection import project
from bayesift.model.reference import Reference
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.table.block import Block
from bayesift.table.encoding import conform
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


@dataclass(frozen=True, eq=False)
class Reshuffle(Step):
    """(a, b, c, colour, flag) to (flag, |a|, a * b, colour, a, a > 1, b). It drops c."""

    def apply(self, block):
        (a, b, _), (colour, flag) = block.numbers.T, block.codes.T
        codes = np.c_[flag, colour, np.where(np.isnan(a), -1, a > 1)]
        return Block(len(block), [np.c_[np.abs(a), a * b, a, b]], [codes])

    def is_valid(self, schema):
        return (schema.numeric, schema.categorical) == ((0, 1, 2), (3, 4))

    def output_schema(self, schema):
        *_, colour, flag = schema.levels
        names = "flag", "size", "product", "colour", "a", "high", "b"
        return Schema(names, (flag, None, None, colour, None, ("no", "yes"), None))

    def sources(self, schema):
        return (4,), (0,), (0, 1), (3,), (0,), (0,), (1,)


def reshuffle_formula(step, rows):
    a, b = rows.numbers[0], rows.numbers[1]
    high = a.unary("missing").where(0, (a > 1.0).unary("count") + 1)
    numbers = stacked([a.unary("abs"), a * b, a, b])
    return replace(rows, numbers=numbers, levels=stacked([rows.levels[1], rows.levels[0], high]))


def derive(table):
    """What `Reshuffle` and then `HALVING` do, written out in Polars."""
    a, b = pl.col("a").fill_nan(None), pl.col("b")
    high = pl.when(a > 1).then(pl.lit("yes")).when(a <= 1).then(pl.lit("no"))
    size, product = (a.abs() / 2).alias("size"), (a * b / 2).alias("product")
    return table.select("flag", size, product, "colour", a / 2, high.alias("high"), b / 2)


HALVING = Scaling(np.zeros(4), np.full(4, 2.0))
TABLE, LABELS = mixed(300)
COMMON = pl.col("colour").replace("violet", "red")  # no level is rare
TABLE, NEW = TABLE.with_columns(COMMON), mixed(40, seed=1)[0].with_columns(COMMON)
SCHEMA = bs.NaiveBayes().fit(TABLE, LABELS).model_.schema
REFERENCE = Reference.of(Labelled.of(TABLE, LABELS))


@cache
def pair(name, calibrated=False):
    """A classifier of derived rows, and its model with the steps that derive them."""
    inner = model_class(name, "estimators")().fit(derive(TABLE), LABELS)
    if calibrated:
        inner.calibrate(derive(TABLE), LABELS)
    steps = Reshuffle(), HALVING
    return inner, replace(
        inner.model_, schema=SCHEMA, steps=steps, reference=REFERENCE, histograms=None
    )


@pytest.mark.parametrize("name", MODELS)
def test_scores_are_those_of_the_derived_rows(name):
    (inner, model), block = pair(name), conform(NEW, SCHEMA)
    levels = LevelMap.between(model.derived_schema, inner.model_.schema.levels)
    model = replace(model, steps=(*model.steps, levels))
    assert model.is_sound()
    assert model.derived_schema == inner.model_.schema
    assert model.effort == inner.model_.effort > 0
    np.testing.assert_allclose(model.probabilities(block), inner.predict_proba(derive(NEW)))
    derived = conform(derive(NEW), inner.model_.schema)
    np.testing.assert_allclose(model.log_densities(block), inner.model_.log_densities(derived))


def test_each_step_and_form_is_checked_against_the_schema_that_it_sees():
    inner, model = pair("naive", calibrated=True)
    assert model.is_sound()
    assert not replace(model, steps=model.steps[::-1]).is_sound()
    assert not replace(model, steps=()).is_sound()
    assert not replace(model, schema=inner.model_.schema).is_sound()


@pytest.mark.parametrize("name", MODELS)
def test_a_source_column_is_averaged_through_the_steps(name):
    model, block = replace(pair(name)[1], calibration=None), conform(NEW, SCHEMA)
    reasons = explain(model, block)
    expected = averaged_evidence(model, block, reasons)
    np.testing.assert_allclose(reasons.evidence, expected, atol=1e-6)
    total = reasons.prior + reasons.evidence.sum(axis=1) + reasons.interaction
    np.testing.assert_allclose(total, log_odds(model, block, reasons), atol=1e-6)
    np.testing.assert_allclose(
        importance(model, block), np.abs(expected).clip(0, 35).mean(0), 0, 1e-6
    )
    np.testing.assert_allclose(reasons.evidence[:, 2], 0, atol=1e-9)


def test_decisions_and_novelty_use_the_derived_rows():
    inner, model = pair("qda", calibrated=True)
    rows = mixed(40, seed=1, missing=0)[0]
    rows = pl.concat([rows, rows[:1].with_columns(c=1e6), rows[:1].with_columns(a=1e6)])
    rates = {"error_rate": 0.05, "unknown_rate": 0.01}
    decided = Policy.of(model, **rates).decide(conform(rows, SCHEMA))
    expected = Policy.of(inner.model_, **rates).decide(conform(derive(rows), inner.model_.schema))
    for ours, theirs in zip(decided, expected, strict=True):
        np.testing.assert_allclose(ours, theirs)
    assert decided.status[0] == decided.status[-2] != decided.status[-1] == UNKNOWN


def test_a_missing_value_counts_once_however_many_columns_it_feeds():
    model, rows = pair("naive", calibrated=True)[1], mixed(200, seed=1, missing=0)[0]
    block = conform(rows.with_columns(a=pl.lit(None, pl.Float64)), SCHEMA)

    def candidates(usual):
        calibration = replace(model.calibration, usual_missing=usual)
        policy = Policy.of(replace(model, calibration=calibration), error_rate=0.2)
        return policy.decide(block).candidates.sum()

    assert candidates(0) > candidates(1) == candidates(9)


@pytest.mark.parametrize("name", ["lda", "pca-naive"])
def test_projection(name):
    inner, model = pair(name)
    np.testing.assert_allclose(project(model, conform(NEW, SCHEMA)), inner.transform(derive(NEW)))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["naive", "qda"])
def test_a_step_with_a_formula_is_exported(name, engine, monkeypatch):
    monkeypatch.setitem(FORMULAS, "Reshuffle", reshuffle_formula)
    inner, model = pair(name)
    scored = score(engine, model, NEW)
    np.testing.assert_allclose(scored.probabilities, inner.predict_proba(derive(NEW)), atol=1e-9)


@pytest.mark.parametrize("export", [bs.to_sql, bs.to_onnx])
def test_a_step_without_a_formula_is_refused_by_name(export):
    with pytest.raises(bs.InputError, match="step Reshuffle has no formula"):
        export(pair("naive")[1])


def evaluation_with(model, table):
    result = bs.evaluate(model.name, table, LABELS, cv=2)
    vars(result)["model"] = model
    return result


@pytest.mark.parametrize("name", ["naive", "pca-naive"])
def test_the_report_speaks_of_the_users_columns(name, tmp_path):
    inner, model = pair(name)
    result = evaluation_with(model, TABLE)
    shown = {tick.get_text() for tick in bs.plots.importance(result).axes[0].get_yticklabels()}
    assert shown == {axes.get_title("left") for axes in bs.plots.effects(result).axes}
    assert shown == set(TABLE.columns)
    reference = evaluation_with(inner.model_, derive(TABLE))
    ours, theirs = (bs.plots.class_map(each).axes[0].lines[0] for each in (result, reference))
    np.testing.assert_allclose(ours.get_xydata(), theirs.get_xydata(), atol=1e-8)
    bs.write_report(result, tmp_path / "report.html")
    assert "Importance and effects" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_inspect_says_where_each_derived_column_came_from():
    inner, model = pair("naive")
    facts = describe_model(model)
    assert [column["name"] for column in facts["columns"]] == TABLE.columns
    assert facts["derived_columns"][2] == {
        "name": "product",
        "kind": "number",
        "sources": ["a", "b"],
    }
    assert "Derived columns" in model_html(model)
    assert "Derived columns" not in model_html(inner.model_)
