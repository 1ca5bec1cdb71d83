"""`by`, `time`, the check of dates and the held-out answers, in memory and in blocks."""

import datetime
import json
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def visits(rows=2000, seed=0, turning=0.0):
    """Site "west" has no signal. With `turning`, the signal moves from a to b in the later half."""
    random = np.random.default_rng(seed)
    day, site = random.integers(700, size=rows), random.choice(["east", "north", "west"], rows)
    a, b = random.normal(size=(2, rows))
    angle = turning * np.clip(day / 350 - 1, 0, 1)
    signal = 2 * (a * np.cos(angle) + b * np.sin(angle)) * (site != "west")
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "site": site,
            "seen": pl.Series(19000 + day).cast(pl.Date),
            "ill": np.where(signal + random.logistic(size=rows) > 0.5, "yes", "no"),
        }
    )


TABLE = visits()


def in_blocks(monkeypatch, sample=None):
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.files.columnar.CHUNK_CELLS", 15_000)
    monkeypatch.setattr("bayesift.files.delimited.CHUNK_BYTES", 100_000)
    if sample:
        monkeypatch.setattr("bayesift.sources.sample.FEW_ROWS", sample)
        monkeypatch.setattr("bayesift.sources.sample.MOST_ROWS", sample)


def test_each_subgroup_is_scored_on_the_same_answers():
    result = bs.evaluate("lda", TABLE, "ill", by="site")
    assert result.accuracy == bs.evaluate("lda", TABLE, "ill").accuracy
    truth, said = TABLE["ill"].to_numpy() == "yes", result.predictions == "yes"
    for row in result.by_group.iter_rows(named=True):
        rows = (TABLE["site"] == row["site"]).to_numpy()
        ill, flagged = truth[rows], said[rows]
        expected = {
            "rows": rows.sum(),
            "accuracy": np.mean(ill == flagged),
            "auc": roc_auc_score(ill, result.ranking[rows, 1]),
            "sensitivity": flagged[ill].mean(),
            "specificity": 1 - flagged[~ill].mean(),
            "positive_predictive_value": ill[flagged].mean(),
            "negative_predictive_value": 1 - ill[~flagged].mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert "for 'west' to" in repr(result)
    assert "more than chance" in repr(result)


def test_by_takes_values_a_dropped_column_a_test_table_and_missing_values(tmp_path):
    table = TABLE.with_columns(
        ill=pl.when(pl.int_range(2000) % 9 > 0).then("ill"),
        site=pl.when(pl.int_range(2000) % 10 > 0).then("site"),
    )
    table.write_csv(path := tmp_path / "visits.csv")
    expected = bs.evaluate("lda", table.drop("site"), "ill", by=table["site"]).by_group
    assert expected["site"].to_list() == ["east", "north", "west", None]
    for source in table, table.to_pandas(), path:
        result = bs.evaluate("lda", source, "ill", by="site", drop="site")
        assert_frame_equal(result.by_group, expected)
    tested = bs.evaluate("lda", visits(seed=1), "ill", test=path, by="site", drop="site")
    assert tested.by_group["rows"].equals(expected["rows"])


def test_subgroups_that_are_alike_are_seldom_said_to_differ():
    random, alarms = np.random.default_rng(0), []
    for share in [0.5, 0.1] * 40:
        y = random.random(600) < share
        X, by = random.normal(size=(600, 2)) + y[:, None], random.integers(4, size=600)
        alarms.append("more than chance" in repr(bs.evaluate("lda", X, y, by=by)))
    assert np.mean(alarms) <= 0.08


@pytest.mark.parametrize("model", [bs.LinearDiscriminant(), LogisticRegression()])
def test_each_period_is_tested_by_a_model_of_its_past(model):
    result = bs.evaluate(model, TABLE, "ill", time="seen", drop=["seen", "site"])
    assert result.rows == pytest.approx(1000, abs=10)
    assert result.by_period["rows"].to_list() == np.bincount(result.folds + 1)[1:].tolist()
    for fold, start in enumerate(result.by_period["period"]):
        past = TABLE.filter(pl.col("seen") < datetime.date.fromisoformat(start))
        tested = TABLE.filter(result.folds == fold)
        assert str(tested["seen"].min()) == start
        expected = model.fit(past["a", "b"], past["ill"]).predict_proba(tested["a", "b"])
        assert_allclose(result.probabilities[result.folds == fold], expected, atol=1e-9)


@pytest.mark.parametrize("visits_each", [2, 40])
def test_no_period_trains_on_a_subject_that_it_tests(visits_each):
    subject, days = np.arange(2000) // visits_each, TABLE["seen"].to_numpy()
    result = bs.evaluate("lda", TABLE, "ill", time="seen", groups=subject)
    assert result.forward.count == (5 if visits_each == 2 else 15)
    assert result.rows == pytest.approx(1000, abs=10)
    for fold, training in enumerate(result.forward.training):
        assert not set(subject[training]) & set(subject[result.folds == fold])
        assert days[training].max() < days[result.folds == fold].min()


def test_times_may_be_years_months_quarters_or_missing():
    seen = pl.col("seen")
    quarter = pl.format("{}-Q{}", seen.dt.year(), seen.dt.quarter())
    for time, starts in (
        (seen.dt.year(), ["2023"]),
        (seen.dt.strftime("%Y-%m"), ["2023-01-01", "2023-07-01"]),
        (quarter, ["2023-01-01", "2023-07-01"]),
    ):
        result = bs.evaluate("lda", TABLE.with_columns(seen=time), "ill", time="seen", cv=2)
        assert result.by_period["period"].to_list() == starts
    undated = TABLE.with_columns(pl.when(pl.int_range(2000) >= 7).then(seen))
    with pytest.warns(bs.Notice, match="Left 7 rows with no time"):
        result = bs.evaluate("lda", undated, "ill", time="seen", permutations=19)
    assert (result.folds[:7] < 0).all()
    assert min(map(min, result.forward.training)) >= 7
    assert result.permutation_p_value == 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": "a"}, "over 1,000 values"),
        ({"by": "ill"}, "is the target"),
        ({"by": [1, 2]}, "one value a row"),
        ({"time": "site"}, "cannot be put in order"),
        ({"time": np.zeros(2000)}, "fewer than two times"),
        ({"time": "seen", "cv": "loo"}, "count of periods"),
        ({"time": "seen", "test": TABLE}, "test does not apply"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.evaluate("lda", TABLE, "ill", **options)


@pytest.mark.parametrize("model", ["lda", "auto"])
@pytest.mark.parametrize(
    "options",
    [{"time": "seen"}, {"time": "seen", "groups": "ward"}, {"repeats": 2, "cv": 3}],
    ids=["time", "time and groups", "repeats"],
)
def test_a_table_in_blocks_gives_the_same(model, options, monkeypatch, tmp_path):
    table = visits(12_000).sort("seen").with_columns(ward=pl.int_range(12_000) % 60)
    table.write_parquet(path := tmp_path / "visits.parquet")
    options = {"by": "site", "sensitivity": 0.8, "drop": ["seen", "site"], **options}
    results = []
    for name in "whole", "blocks":
        results.append(result := bs.evaluate(model, path, "ill", **options))
        result.write_predictions(tmp_path / f"{name}.csv")
        in_blocks(monkeypatch)
    whole, blocks = results
    assert blocks.answers_in_blocks
    assert (blocks.scheme, blocks.rows) == (whole.scheme, whole.rows)
    assert_array_equal(blocks.folds, whole.folds)
    assert_frame_equal(blocks.by_group, whole.by_group)
    assert_frame_equal(*(pl.read_csv(tmp_path / f"{name}.csv") for name in ("whole", "blocks")))


def test_counts_are_of_all_rows_where_only_a_sample_is_held(monkeypatch, tmp_path):
    visits(12_000).write_csv(path := tmp_path / "visits.csv")
    whole = bs.evaluate("lda", path, "ill", by="site", time="seen")
    in_blocks(monkeypatch, sample=2000)
    blocks = bs.evaluate("lda", path, "ill", by="site", time="seen")
    assert (len(blocks.data), blocks.rows) == (2000, whole.rows)
    for name in "by_group", "by_period":
        counted = (getattr(r, name).select(pl.exclude("^auc.*$")) for r in (whole, blocks))
        assert_frame_equal(*counted)
    assert_allclose(blocks.by_group["auc"], whole.by_group["auc"], atol=0.06)
    assert_allclose([*blocks.intervals.values()], [*whole.intervals.values()], atol=0.002)
    assert np.ptp(blocks.auc_interval) > 2 * np.ptp(whole.auc_interval)
    blocks.write_predictions(tmp_path / "held.parquet")
    assert pl.read_parquet(tmp_path / "held.parquet").height == whole.rows


@pytest.mark.parametrize("streamed", [False, True])
def test_a_date_that_matters_is_told_of_with_both_figures(streamed, monkeypatch, tmp_path):
    visits(12_000, turning=2.5).write_parquet(path := tmp_path / "visits.parquet")
    if streamed:
        in_blocks(monkeypatch, sample=4000)
    with pytest.warns(bs.Notice, match="Shuffled folds flatter") as told:
        result = bs.evaluate("lda", path, "ill")
    forward = bs.evaluate("lda", path, "ill", time="seen")
    assert f"{result.auc:.3f}" in str(told[-1].message)
    expected = {"column": "seen", "shuffled_auc": result.auc, "forward_auc": forward.auc}
    assert result.to_dict()["forward_validation"] == expected
    result.write_predictions(tmp_path / "held.csv")
    assert pl.read_csv(tmp_path / "held.csv")["fold"].n_unique() == 10


def test_a_date_that_does_not_matter_passes_in_silence():
    with warnings.catch_warnings(action="error", category=bs.Notice):
        tables = (visits(rows, seed) for rows in (120, 400, 1500) for seed in range(20))
        assert not any(bs.evaluate("lda", table, "ill").findings for table in tables)


def test_the_shell_gives_the_same(shell):
    table = TABLE.with_columns(visit_id=pl.format("V{}", pl.int_range(2000)))
    table.write_csv("visits.csv")
    line = "evaluate visits.csv --target ill --model lda --no-calibrate --by site --time seen"
    told = json.loads(shell(f"{line} --json --predictions held.csv").out)
    result = bs.evaluate("lda", table, "ill", by="site", time="seen")
    assert [each["auc"] for each in told["by_group"]] == pytest.approx([*result.by_group["auc"]])
    held = pl.read_csv("held.csv")
    assert held.columns == ["row", "visit_id", "fold", "truth", "prediction", "p_no", "p_yes"]
    assert held["visit_id"].equals(table["visit_id"][held["row"] - 1])
    assert_allclose(held["p_yes"], result.probabilities[result.folds >= 0, 1], atol=1e-9)
    for name in "visits.csv", "held.xls", "-":
        assert shell(f"{line} --predictions {name}").status == 2


def test_a_class_may_first_appear_in_a_tested_period():
    early = pl.col("seen") < datetime.date(2023, 2, 1)
    table = TABLE.with_columns(ill=pl.when(early).then(pl.lit("no")).otherwise("ill"))
    assert bs.evaluate("auto", table, "ill", time="seen").by_period["sensitivity"][0] == 0


def test_equal_weights_change_no_interval_of_a_subgroup():
    plain = bs.evaluate("lda", TABLE.drop("seen"), "ill", by="site").by_group
    heavy = bs.evaluate(
        "lda", TABLE.drop("seen"), "ill", by="site", sample_weight=[4] * 2000
    ).by_group
    assert_frame_equal(heavy, plain, abs_tol=0.005, rel_tol=0.01)
