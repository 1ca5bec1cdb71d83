"""A fitted model on new rows, by every entrance."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from loans import broken, findings, loans, notices
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import bayesift as bs
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.sources import frames

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def model():
    return bs.NaiveBayes(calibrated=True).fit(loans(3000), "default")


@pytest.mark.parametrize("name", MODELS)
def test_every_model_finds_the_breaks_and_scores_as_it_predicts(name, tmp_path):
    model_class(name, "estimators")().fit(loans(400), "default").save(tmp_path / "m")
    model, new = bs.load(tmp_path / "m"), loans(300, 1)
    seen = bs.assess(model, new)
    assert seen.drift.columns == ["column", "drifted", "score", "finding"]
    assert seen.drift["column"].to_list() == new.columns[:-1]
    assert not findings(seen)
    assert seen.evaluation.accuracy == pytest.approx(
        np.mean(model.predict(new) == new["default"].to_numpy())
    )
    auc = roc_auc_score(new["default"], model.predict_proba(new)[:, 1])
    assert (seen.evaluation.name, seen.evaluation.auc) == (name, pytest.approx(auc))
    seen = bs.assess(model, broken(new).drop("default"))
    assert seen.evaluation is None
    assert set(findings(seen)) == {"income", "debt", "term"}


def test_the_evaluation_is_that_of_a_test_table(model):
    costs = {("yes", "no"): 5}
    ours = bs.assess(model, loans(500, 1), costs=costs, error_rate=0.1).evaluation
    theirs = bs.evaluate(
        model, loans(3000), "default", test=loans(500, 1), costs=costs, error_rate=0.1
    )
    assert_allclose(ours.tally.sums, theirs.tally.sums)
    assert ours.to_dict()["decisions"] == pytest.approx(theirs.to_dict()["decisions"])
    assert ours.model is model.model_


def test_rows_without_a_label_count_toward_drift_alone(model):
    new = pl.concat(
        [loans(200, 1), broken(loans(800, 2)).with_columns(default=None)], how="vertical_relaxed"
    )
    seen = bs.assess(model, new)
    assert (seen.rows, seen.evaluation.rows) == (1000, 200)
    assert "income" in findings(seen)
    assert bs.assess(model, new.tail(800)).evaluation is None


def test_labels_may_come_apart_and_arrays_need_them_so():
    X, y = loans(600).select("income", "debt").to_numpy(), loans(600)["default"].to_numpy()
    model = bs.LinearDiscriminant().fit(X[:400], y[:400])
    assert bs.assess(model, X[400:]).evaluation is None
    seen = bs.assess(model, X[400:] * [1000, 1], y[400:])
    assert seen.evaluation.rows == 200
    assert "1,000 times" in findings(seen)["x1"]


def test_every_entrance_gives_the_same(model, tmp_path, monkeypatch):
    new = broken(loans(30_000, 1))
    new.write_csv(tmp_path / "new.csv")
    expected = bs.assess(model, new)
    monkeypatch.setattr(frames, "BATCH_CELLS", 20_000)
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 100)
    for table in new.to_pandas(), new.lazy(), tmp_path / "new.csv":
        seen = bs.assess(model, table)
        assert_frame_equal(seen.drift, expected.drift)
        assert_frame_equal(seen.class_shares, expected.class_shares)
        assert_allclose(seen.evaluation.confusion, expected.evaluation.confusion)


def test_a_model_that_was_fitted_in_blocks_describes_all_of_them(monkeypatch):
    monkeypatch.setattr(frames, "BATCH_CELLS", 7000)
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 100)
    model = bs.NaiveBayes().fit(loans(40_000).sort("income").lazy(), "default")
    assert bs.assess(model, loans(5000, 1)).drift["score"].max() < 0.03


def test_the_shell(shell):
    loans(1000).write_csv("t.csv")
    broken(loans(300, 1)).write_csv("new.csv")
    broken(loans(300, 1)).drop("default").write_csv("bare.csv")
    shell("fit t.csv --target default --model naive -o m.bayes")
    told = shell("assess m.bayes new.csv").out
    assert "3 of 6 columns have drifted in 300 new rows" in told
    assert "Sensitivity" in told
    found = json.loads(shell("assess m.bayes new.csv --json").out)
    assert sorted(found["drifted"]) == ["debt", "income", "term"]
    assert found["evaluation"]["rows"] == 300
    assert json.loads(shell("assess m.bayes bare.csv --json").out)["evaluation"] is None
    assert "outcome" in shell("assess m.bayes bare.csv --target outcome").err


@pytest.mark.parametrize(
    "make", [bs.AutoBayes, bs.NaiveBayes, lambda: bs.LinearDiscriminant(priors="equal")]
)
@pytest.mark.parametrize("rate", [0.03, 0.5])
def test_the_present_shares_are_estimated_without_labels(make, rate):
    model = make().fit(loans(5000), "default")
    shares = bs.assess(model, loans(4000, 1, rate).drop("default")).class_shares.row(1, named=True)
    assert shares["class"] == "yes"
    assert shares["low"] < rate < shares["high"] < shares["low"] + 0.13
    assert shares["observed"] is None


def test_no_share_is_estimated_from_broken_columns(model):
    new = loans(2000, 1)
    assert bs.assess(model, broken(new)).class_shares["estimate"].is_null().all()
    unused = bs.assess(model, new.with_columns(purpose=pl.lit("car"))).class_shares
    assert unused["estimate"][1] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("make", [bs.NaiveBayes, bs.LinearDiscriminant])
def test_a_merged_model_is_checked_against_its_summary(make):
    model = bs.merge([make().fit(loans(500, seed), "default") for seed in (0, 1)])
    seen = bs.assess(model, broken(loans(300, 2)))
    assert set(findings(seen)) == {"income", "debt", "term"}
    assert "1/1,000" in findings(seen)["income"]
    assert "keeps no histograms" in repr(seen)
    assert not findings(bs.assess(model, loans(3000, 2)))


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.bayes")), ids=lambda path: path.stem)
def test_a_file_of_format_1_says_what_it_cannot_check(path):
    rows = pl.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    seen = bs.assess(path, rows)
    assert not findings(seen)
    assert "keeps no histograms" in repr(seen)
    assert seen.drift.filter(pl.col("score").is_null())["finding"].str.contains("only").all()


def test_neither_a_file_nor_a_pickle_holds_a_training_value(tmp_path):
    X, y = np.random.default_rng(0).lognormal(size=(60, 3)), np.arange(60) % 2
    model = bs.NaiveBayes().fit(X, y)
    model.save(tmp_path / "m")
    for held in pickle.dumps(model), (tmp_path / "m").read_bytes():
        assert not any(value.tobytes() in held for value in X.ravel())
    edges = model.model_.training_histograms.edges
    assert ((X[:, :, None] < edges).sum(axis=0) >= 4).all()
    assert ((X[:, :, None] > edges).sum(axis=0) >= 4).all()


def test_changing_the_training_array_later_changes_nothing():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    model, kept = bs.NaiveBayes().fit(X, y), X.copy()
    X += 50
    assert not findings(bs.assess(model, kept))


def test_what_cannot_be_assessed_is_refused(model):
    with pytest.raises(bs.InputError, match="needs a fitted classifier"):
        bs.assess(object(), loans(10))
    with pytest.raises(ValueError, match="not fitted"):
        bs.assess(bs.NaiveBayes(), loans(10))
    with pytest.raises(bs.InputError, match="no rows"):
        bs.assess(model, loans(0))
    with pytest.raises(bs.InputError, match="lacks the column 'debt'"):
        bs.assess(model, loans(10).drop("debt"))


def test_evaluate_points_to_assess_for_a_saved_model(model, shell):
    model.save("m.bayes")
    loans(200, 1).write_csv("new.csv")
    assert "bayesift.assess" in notices(bs.evaluate, bs.load("m.bayes"), "new.csv", "default", cv=2)
    assert "assess" not in notices(bs.evaluate, model, loans(3000), "default", cv=2)
    for line in "m.bayes new.csv", "new.csv --model m.bayes":
        assert "`bayesift assess m.bayes DATA`" in shell(f"evaluate {line} --target default").err


def test_training_rows_are_told_of(model):
    assert "flattered" in notices(bs.assess, model, loans(3000))
    assert not notices(bs.assess, model, loans(3000, 1))


def test_a_saved_model_knows_its_training_table(tmp_path):
    table = loans(600)
    table.write_csv(tmp_path / "loans.csv")
    bs.NaiveBayes(calibrated=True).fit(tmp_path / "loans.csv", "default").save(tmp_path / "m")
    seen = bs.assess(tmp_path / "m", table.reverse())
    assert seen.evaluation.scheme == "a test on its own training rows"
    bs.write_report(seen, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "every score here is flattered" in page
    assert "not fitted to" not in page
    same_classes = loans(600, 1).with_columns(table["default"])
    assert "flattered" not in notices(bs.assess, tmp_path / "m", same_classes)


def test_a_saved_model_suspects_a_training_table_that_it_only_sampled(tmp_path):
    bs.NaiveBayes().fit(loans(3000), "default").save(tmp_path / "m")
    assert "If this is the training table" in notices(bs.assess, tmp_path / "m", loans(3000))
    assert not notices(bs.assess, tmp_path / "m", loans(3000, 1))


def test_a_new_level_of_one_subject_is_not_named():
    def visits(seed, **columns):
        return loans(400, seed).with_columns(patient=pl.int_range(400) // 8 + 50 * seed, **columns)

    model = bs.NaiveBayes().fit(visits(0), "default", groups="patient")
    found = findings(bs.assess(model, visits(1, term=pl.format("Ann {}", pl.int_range(400) // 8))))
    assert "New levels" in found["term"]
    assert "Ann" not in found["term"]


def test_the_models_threshold_decides_and_subgroups_are_scored():
    model, new = bs.NaiveBayes(sensitivity=0.9).fit(loans(2000), "default"), loans(2000, 1)
    result = bs.assess(
        model, new.with_columns(branch=pl.int_range(2000) % 3), by="branch"
    ).evaluation
    assert result.accuracy == pytest.approx(
        np.mean(model.predict(new) == new["default"].to_numpy())
    )
    assert result.statistics.sensitivity == pytest.approx(0.9, abs=0.05)
    assert len(result.by_group) == 3
