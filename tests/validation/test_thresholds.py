"""A threshold is kept with the model, is met on new rows, and is what every entrance decides by."""

import json

import numpy as np
import polars as pl
import pytest
from engines import score
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import bayesift as bs
from bayesift.recipes.catalogue import MODELS, model_class

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def patients(rows, seed=0, share=0.3, distance=1.5, replicates=1):
    """The positive class, "ill", sorts first."""
    random = np.random.default_rng(seed)
    ill = np.arange(rows) < share * rows
    X = (random.normal(size=(rows, 4)) + ill[:, None] * distance / 2).repeat(replicates, axis=0)
    X += 0.2 * random.normal(size=X.shape)
    status = np.where(ill, "ill", "well").repeat(replicates)
    return pl.DataFrame(X, list("abcd")).with_columns(status=status)


TABLE, NEW = patients(400), patients(4000, seed=1)
ILL = (NEW["status"] == "ill").to_numpy()


@pytest.mark.parametrize("name", MODELS)
def test_every_model_keeps_its_threshold(name, tmp_path):
    model = model_class(name, "estimators")(sensitivity=0.9).fit(TABLE, "status")
    flagged = model.predict(NEW) == "ill"
    assert_array_equal(flagged, model.predict_proba(NEW)[:, 0] >= model.threshold_ - 1e-12)
    assert flagged[ILL].mean() == pytest.approx(0.9, abs=0.07)
    model.save(tmp_path / "model.bayes")
    loaded = bs.load(tmp_path / "model.bayes")
    assert loaded.threshold_ == model.threshold_
    assert_array_equal(loaded.decide(NEW)["prediction"] == "ill", flagged)
    assert_array_equal(loaded.explain(NEW[::40])["prediction"] == "ill", flagged[::40])


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "onnx"])
@pytest.mark.parametrize(
    "model",
    [
        bs.AutoBayes(specificity=0.95),
        bs.NaiveBayes(threshold=0.8, positive="well"),
    ],
)
def test_the_exports_decide_at_it(engine, model):
    rows = NEW[::10].drop("status")
    expected = model.fit(TABLE, "status").predict(rows)
    assert (expected != model.classes_[model.predict_proba(rows).argmax(axis=1)]).any()
    assert score(engine, model, rows).predictions == expected.tolist()


@pytest.mark.parametrize("kind", [bs.NaiveBayes, bs.AutoBayes])
@pytest.mark.parametrize(("rows", "distance", "replicates"), [(150, 0.7, 1), (80, 1.5, 4)])
def test_the_aim_is_met_on_average(kind, rows, distance, replicates):
    new, achieved = patients(1000, 99, 0.5, distance), []
    for seed in range(30):
        table = patients(rows, seed, 0.4, distance, replicates)
        groups = np.arange(rows).repeat(replicates)
        model = kind(sensitivity=0.9).fit(table, "status", groups=groups)
        cleared = model.decide(new[500:], specificity=0.9)["prediction"] == "well"
        achieved.append([np.mean(model.predict(new[:500]) == "ill"), cleared.mean()])
    assert_allclose(np.mean(achieved, axis=0), 0.9, atol=0.035)


def test_priors_move_a_chosen_threshold_and_costs_replace_it():
    model = bs.LinearDiscriminant(sensitivity=0.9).fit(TABLE, "status")
    plain = bs.LinearDiscriminant(calibrated=True).fit(TABLE, "status")
    assert_array_equal(model.decide(NEW, priors=[0.01, 0.99])["prediction"], model.predict(NEW))
    costs = {("ill", "well"): 3}
    assert model.decide(NEW, costs=costs).equals(plain.decide(NEW, costs=costs))
    assert plain.decide(NEW, threshold=0.25).equals(plain.decide(NEW, costs=costs))


def test_each_fold_chooses_from_its_training_rows():
    result = bs.evaluate("lda", TABLE, "status", sensitivity=0.9, cv=4)
    for fold, threshold in enumerate(result.to_dict()["fold_thresholds"]):
        model = bs.LinearDiscriminant(sensitivity=0.9)
        model.fit(TABLE.filter(result.folds != fold), "status")
        assert threshold == pytest.approx(model.threshold_)
        tested = result.folds == fold
        assert_array_equal(result.predictions[tested], model.predict(TABLE.filter(tested)))
    assert result.model.operating_point.wanted == 0.9


def test_folds_agree_on_the_positive_class_where_neither_is_rarer():
    table = patients(60, share=0.5)
    result = bs.evaluate("lda", table, "status", threshold=0.1, cv="loo")
    assert result.statistics.positive == "well"
    assert_array_equal(result.predictions == "well", result.ranking[:, 1] >= 0.1)


def test_the_table_of_thresholds_is_a_count_of_the_rows():
    result = bs.evaluate("lda", TABLE, "status", test=NEW)
    p = result.probabilities[:, 0]
    for row in result.thresholds.iter_rows(named=True):
        flagged, odds = p >= row["threshold"], row["threshold"] / (1 - row["threshold"])
        precision, benefit = ILL[flagged].mean(), np.mean(flagged * np.where(ILL, 1, -odds))
        expected = flagged.mean(), flagged[ILL].mean(), 1 - flagged[~ILL].mean(), precision
        names = "flagged", "sensitivity", "specificity", "precision", "lift", "net_benefit"
        assert_allclose([row[n] for n in names], [*expected, precision / 0.3, benefit], atol=1e-9)
    assert {0.01, 0.1} <= set(result.thresholds["flagged"])
    curve = result.decision_curve.filter(threshold=0.3)
    assert curve["net_benefit_of_all"].item() == pytest.approx(0)


def test_the_shell_stores_and_uses_it(shell):
    TABLE.write_csv("old.csv")
    NEW.write_csv("new.csv")
    assert shell("fit old.csv --target status --specificity 0.95 -o m.bayes").status == 0
    model = bs.AutoBayes(specificity=0.95).fit("old.csv", "status")
    assert json.loads(shell("inspect m.bayes --json").out)["threshold"] == model.threshold_
    for option, settings in ("", {}), ("--threshold 0.1", {"threshold": 0.1}):
        answers = pl.read_csv(shell(f"predict m.bayes new.csv {option}").out.encode())
        assert answers["prediction"].equals(model.decide(NEW, **settings)["prediction"])
    queries = [shell(f"export m.bayes --to sql {each}").out for each in ("", "--threshold 0.1")]
    assert queries[0] == bs.to_sql(model) + "\n" != queries[1]
    told = shell("evaluate old.csv --target status --model lda --sensitivity 0.9").out
    assert "for a sensitivity of 90%" in told


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("lda", {"threshold": 0.2, "sensitivity": 0.9}, "Give one of them"),
        ("lda", {"threshold": 0.2, "costs": {("ill", "well"): 3}}, "Give one of them"),
        ("lda", {"sensitivity": 95}, "between 0 and 1"),
        ("lda", {"threshold": 0.2, "positive": "il"}, "Did you mean 'ill'"),
        (LogisticRegression(), {"threshold": 0.2}, "a classifier of bayesift"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.evaluate(model, TABLE, "status", **options)


def test_what_cannot_be_met_is_told():
    with pytest.raises(bs.InputError, match="needs two classes"):
        bs.NaiveBayes(threshold=0.2).fit(TABLE.drop("status"), np.arange(400) % 3)
    with pytest.warns(bs.Notice, match="at least 999 independent rows of 'ill'"):
        bs.NaiveBayes(sensitivity=0.999).fit(TABLE, "status")
    model = bs.NaiveBayes(sensitivity=0.9).fit(TABLE, "status").partial_fit(NEW, "status")
    with pytest.raises(bs.InputError, match="call calibrate"):
        model.predict(NEW)


def test_a_saved_model_is_assessed_at_its_threshold_and_by_site():
    model = bs.LinearDiscriminant(sensitivity=0.9, positive="well").fit(TABLE, "status")
    new = NEW.with_columns(site=pl.int_range(len(NEW)) % 2)
    result = bs.assess(model, new, by="site").evaluation
    assert_array_equal(result.predictions, model.predict(new))
    assert result.statistics.positive == "well"
    assert result.by_group.select("site", "rows").rows() == [(0, 2000), (1, 2000)]
    other = bs.assess(model, new, threshold=0.1).evaluation
    assert_array_equal(other.predictions, model.decide(new, threshold=0.1)["prediction"])


def test_the_other_rate_is_as_unsure_as_a_chosen_threshold():
    table = patients(1000, share=0.03)
    chosen = bs.evaluate("lda", table, "status", sensitivity=0.9)
    given = bs.evaluate("lda", table, "status", threshold=chosen.model.operating_point.threshold)
    assert np.ptp(chosen.intervals["specificity"]) > 3 * np.ptp(given.intervals["specificity"])


@pytest.mark.parametrize("kind", [bs.NaiveBayes, bs.AutoBayes])
def test_tied_rows_do_not_carry_a_model_short_of_its_aim(kind):
    for seed in range(8):
        table = patients(300, seed).select((pl.col("a") > 0.5).cast(pl.String), "status")
        for aim, label in ("sensitivity", "ill"), ("specificity", "well"):
            model = kind(**{aim: 0.75}).fit(table, "status")
            assert np.mean(model.predict(table.filter(status=label)) == label) >= 0.75
    constant = bs.evaluate(kind(), np.ones((400, 1)), TABLE["status"], sensitivity=0.9)
    assert constant.statistics.sensitivity == 1


def test_the_summary_sets_the_accuracy_of_a_rare_class_beside_a_constant_answer():
    X, y = np.random.default_rng(0).normal(size=(400, 1)), ["ill"] * 20 + ["well"] * 380
    assert bs.evaluate("lda", X, y).sections()[1] == (
        "Always answering 'well' would be 95.0% accurate. The model finds 0.0% of the 'ill' rows."
    )
