"""Models that were fitted apart merge into the model of all their rows."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from streamed import assert_same_model, awkward, features
from tables import SUMMARY_MODELS, numbers

import bayesift as bs
from bayesift.cli import main
from bayesift.model.file import read_model, write_model

TABLE = awkward(600)
X, Y = features(TABLE), TABLE["label"]
SITES = slice(0, 150), slice(150, 560), slice(560, None)


def through_a_file(model, path):
    model.save(path)
    return bs.load(path)


@pytest.mark.parametrize("kind", SUMMARY_MODELS)
def test_merging_equals_one_fit(kind, tmp_path):
    first, *others = (kind().fit(X[rows], Y[rows]) for rows in SITES)
    merged = bs.merge(first, *(through_a_file(each, tmp_path / "site.bayes") for each in others))
    assert type(merged) is kind
    assert_same_model(merged, kind().fit(X, Y), X)
    assert first.class_count_.sum() == 150
    assert bs.merge([merged, first]).class_count_.sum() == 750


@pytest.mark.parametrize("name", ["poisson", "multinomial", "categorical", "uniform"])
def test_other_distributions_merge_from_files(name, tmp_path):
    table, labels = numbers(200, missing=0.1)
    table, model = np.abs(table).round(), lambda: bs.NaiveBayes(distributions=name)
    halves = [model().fit(table[at::2], labels[at::2]) for at in (0, 1)]
    merged = bs.merge(*(through_a_file(half, tmp_path / "half.bayes") for half in halves))
    assert_same_model(merged, model().fit(table, labels), table)


def test_wide_tables_merge_in_memory_and_keep_their_rows_out_of_files(tmp_path):
    table, labels = numbers(40, 450)
    halves = [bs.LinearDiscriminant().fit(table[at::2], labels[at::2]) for at in (0, 1)]
    assert_same_model(bs.merge(*halves), bs.LinearDiscriminant().fit(table, labels), table)
    with pytest.raises(bs.InputError, match="Model 2 holds no summary"):
        bs.merge(halves[0], through_a_file(halves[1], tmp_path / "wide.bayes"))


def naive(table=X, labels=Y, **settings):
    return bs.NaiveBayes(**settings).fit(table, labels)


MISMATCHES = {
    "only one has the column 'b'": lambda: naive(X.drop("b")),
    "column 1 is 'a' in one and 'flag'": lambda: naive(X[:, ::-1]),
    "column 'c' holds numbers in only one": lambda: naive(X.with_columns(c="colour")),
    "'colour' has 'red' in one and 'Red'": lambda: naive(
        X.with_columns(pl.col("colour").replace("red", "Red"))
    ),
    "the target has 'class 0' in one and 'CLASS 0'": lambda: naive(
        labels=Y.replace("class 0", "CLASS 0")
    ),
    "text in only one": lambda: naive(labels=Y.rank("dense")),
    "alpha is 1.0 in one and 2 in": lambda: naive(alpha=2),
    "a naive model and the other lda": lambda: bs.LinearDiscriminant().fit(X, Y),
    "takes fitted classifiers": lambda: "site.bayes",
}


@pytest.mark.parametrize("words", MISMATCHES)
def test_a_mismatch_is_refused_by_name(words):
    with pytest.raises(bs.InputError, match=words):
        bs.merge(naive(), MISMATCHES[words]())


def test_a_model_that_looks_at_rows_is_refused():
    model = naive(distributions="bins")
    with pytest.raises(bs.InputError, match="Model 1 holds no summary"):
        bs.merge(model, model)


def test_settings_compare_equal_after_a_file(tmp_path):
    model = naive(priors=np.array([0.1, 0.2, 0.3, 0.4]))
    other = through_a_file(naive(priors=[0.1, 0.2, 0.3, 0.4], random_state=4), tmp_path / "m.bayes")
    np.testing.assert_allclose(bs.merge(model, other).class_prior_, [0.1, 0.2, 0.3, 0.4])


def test_a_calibration_is_dropped_with_a_notice():
    calibrated = naive().calibrate(X, Y)
    with pytest.warns(bs.Notice, match="calibration"):
        assert bs.merge(calibrated, naive()).model_.calibration is None
    with pytest.warns(bs.Notice, match="calibration"):
        calibrated.partial_fit(X, Y)


DAMAGE = {
    "short": lambda scatter: replace(scatter, products=scatter.products[:, :, :-1, :-1]),
    "flags": lambda scatter: replace(scatter, incomplete=(*scatter.incomplete[:-1], 99)),
    "owners": lambda scatter: replace(scatter, owners=scatter.owners[:-1]),
    "type": lambda scatter: replace(scatter, mean=scatter.mean.astype(np.float32)),
    "nan": lambda scatter: replace(scatter, mean=scatter.mean * np.nan),
    "kind": lambda scatter: "scatter",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_summary_of_another_layout_reaches_no_kernel(damage, tmp_path):
    sound = bs.QuadraticDiscriminant().fit(X, Y)
    scatter, counts = (summary := sound.model_.summary).parts
    damaged = replace(summary, parts=(DAMAGE[damage](scatter), counts))
    write_model(replace(sound.model_, summary=damaged), tmp_path / "m.bayes")
    with pytest.raises(bs.InputError, match="Model 2 holds a summary that does not match"):
        bs.merge(sound, bs.load(tmp_path / "m.bayes"))
    with pytest.raises(bs.InputError, match="does not match"):
        bs.load(tmp_path / "m.bayes").partial_fit(X, Y)


def test_the_command(tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    for at in (0, 1):
        TABLE.drop("site")[at::2].write_parquet(f"{at}.parquet")
        assert run(f"fit {at}.parquet --target label --model rda -o {at}.bayes")[0] == 0
    status, printed = run("merge 0.bayes 1.bayes -o both.bayes --json")
    assert (status, json.loads(printed.out)["rows"]) == (0, 600)
    assert_same_model(bs.load("both.bayes"), bs.RegularizedDiscriminant().fit(X, Y), X)
    assert read_model("both.bayes").details["source"]["target"] == "label"

    run("fit 1.parquet --target label --model rda --drop c -o fewer.bayes")
    status, printed = run("merge 0.bayes fewer.bayes -o other.bayes")
    assert status == 2
    assert "0.bayes and fewer.bayes cannot be merged: only one has the column 'c'" in printed.err
    assert not (tmp_path / "other.bayes").exists()
    assert "would be overwritten" in run("merge 0.bayes 1.bayes -o 0.bayes")[1].err


def test_missing_levels_before_missing_numbers_do_not_spoil_a_saved_summary(tmp_path):
    X, y = numbers(90, 1, missing=0.1)
    table = pl.DataFrame({"colour": ["red", "blue", None, "red", "green"] * 18, "size": X[:, 0]})
    model = bs.QuadraticDiscriminant().fit(table, y)
    model.save(tmp_path / "model")
    loaded = bs.load(tmp_path / "model").partial_fit(table, y)
    assert_same_model(loaded, model.partial_fit(table, y), table)
