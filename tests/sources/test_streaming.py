"""Files and lazy frames that are read in blocks give what a table in memory gives."""

import errno
import json
import os
import subprocess
import sys
import weakref

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB
from streamed import ROWS, assert_same_evaluation, assert_same_model, awkward, features
from tables import SUMMARY_MODELS

import bayesift as bs
from bayesift.cli import main
from bayesift.files import columnar, delimited
from bayesift.files.table import TableReader
from bayesift.sources import frames, groups, passes, sample, source
from bayesift.sources.opening import open_dataset
from bayesift.table.folds import folds_in_turn, in_folds
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample_rows

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.errors.Notice")

TABLE = awkward()
X, Y = features(TABLE), TABLE["label"]
PLAIN = TABLE.drop("site")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(source, "FEW_CELLS", 0)
    monkeypatch.setattr(frames, "BATCH_CELLS", 15_000)
    monkeypatch.setattr(columnar, "CHUNK_CELLS", 15_000)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 150_000)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "FEW_ROWS", 2000)
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)
    monkeypatch.setattr(sample, "MORE_ROWS", 1)


def saved(table, form="parquet"):
    if form == "lazy":
        return table.lazy()
    if form in ("folder", "paths"):
        os.mkdir("parts")  # noqa: PTH102
        paths = [f"parts/{at}.parquet" for at in range(3)]
        for path, part in zip(paths, (table[:5], table[5:5], table[5:]), strict=True):
            part.write_parquet(path)
        return paths if form == "paths" else "parts"
    getattr(table, f"write_{form}")(f"table.{form}")
    return f"table.{form}"


def command(capsys, line):
    main_exits(line, 0)
    return capsys.readouterr()


def main_exits(line, status):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == status


def both_ways(capsys, monkeypatch, line):
    """The JSON and the notes of a command that streams, and of the same in memory."""
    streamed = command(capsys, f"{line} --json")
    monkeypatch.setattr(source, "FEW_CELLS", 2**30)
    whole = command(capsys, f"{line} --json")
    return json.loads(streamed.out), json.loads(whole.out), streamed.err, whole.err


@pytest.mark.parametrize("kind", SUMMARY_MODELS)
def test_every_summary_model_equals_its_fit_in_memory(kind):
    assert_same_model(kind().fit(saved(PLAIN), "label"), kind().fit(X, Y), X)


@pytest.mark.parametrize("form", ["csv", "folder", "paths", "lazy"])
def test_every_source_fits_and_predicts(form):
    given, expected = saved(PLAIN, form), bs.QuadraticDiscriminant()
    table = bs.read_table(given) if form == "csv" else PLAIN
    model = bs.QuadraticDiscriminant().fit(given, "label")
    assert_same_model(model, expected.fit(features(table), Y), features(table))
    np.testing.assert_allclose(model.predict_proba(given), model.predict_proba(table), atol=1e-12)
    assert model.predict(given).tolist() == model.predict(table).tolist()


def test_a_column_of_weights():
    table = PLAIN.with_columns(weight=np.random.default_rng(0).integers(0, 4, ROWS))
    path, weights = saved(table), table["weight"]
    model = bs.NaiveBayes().fit(path, "label", sample_weight="weight")
    assert_same_model(model, bs.NaiveBayes().fit(X, Y, weights), X)
    found = bs.evaluate("naive", path, "label", sample_weight="weight")
    assert_same_evaluation(found, bs.evaluate("naive", X, Y, sample_weight=weights))


@pytest.mark.parametrize("form", ["parquet", "lazy"])
@pytest.mark.parametrize("name", ["naive", "qda"])
def test_folds_are_those_in_memory(name, form):
    scheme = {"cv": 7, "repeats": 2, "random_state": 3}
    found = bs.evaluate(name, saved(PLAIN, form), "label", **scheme)
    expected = bs.evaluate(name, X, Y, **scheme)
    assert_same_evaluation(found, expected)
    block = expected.data.block
    np.testing.assert_allclose(
        found.model.probabilities(block), expected.model.probabilities(block), atol=1e-9
    )


@pytest.mark.parametrize("cv", [5, "loo"])
def test_grouped_folds_and_their_interval_are_those_in_memory(cv, small_sample):
    found = bs.evaluate("naive", saved(TABLE), "label", groups="site", cv=cv)
    assert len(found.data) < ROWS
    assert_same_evaluation(found, bs.evaluate("naive", X, Y, groups=TABLE["site"], cv=cv))


def test_very_many_groups_share_buckets_and_stay_whole(monkeypatch):
    monkeypatch.setattr(groups, "MOST_GROUPS", 500)
    table = TABLE.with_columns(site=pl.int_range(ROWS) // 4)
    found = bs.evaluate("naive", saved(table, "lazy"), "label", groups="site")
    assert (found.folds.reshape(-1, 4) == found.folds[::4, None]).all()
    assert np.ptp(np.bincount(found.folds)) < 100
    assert found.data.groups.max() < ROWS // 4


def test_assignment_in_turn_is_stratified_and_can_resume_anywhere():
    data = Labelled.of(X, Y.shuffle(0))
    folds = in_folds(data, 10).folds
    counts = np.bincount(data.labels * 10 + folds).reshape(-1, 10)
    assert np.ptp(counts, axis=1).max() <= 1
    assert (folds != in_folds(data, 10, 1).folds).mean() == pytest.approx(0.9, abs=0.02)
    before = np.bincount(data.labels[:777], minlength=4).tolist()
    rest = folds_in_turn(data[777:], 10, 5, before)
    np.testing.assert_array_equal(rest, folds_in_turn(data, 10, 5)[777:])


def test_a_test_table_with_a_new_class():
    test = awkward(seed=1).drop("site").with_columns(pl.col("label").replace("class 0", "new"))
    test.write_parquet("test.parquet")
    expected = bs.evaluate("lda", X, Y, test=(features(test), test["label"]))
    for given in (
        ("test.parquet", "label"),
        (test.lazy(), "label"),
        (features(test), test["label"]),
    ):
        assert_same_evaluation(bs.evaluate("lda", saved(PLAIN), "label", test=given), expected)


def test_a_fit_reads_once_and_validation_twice(monkeypatch, capsys):
    rows, usual = [], TableReader.frames
    monkeypatch.setattr(
        TableReader, "frames", lambda t: (rows.append(len(f)) or f for f in usual(t))
    )
    bs.NaiveBayes().fit(path := saved(PLAIN), "label")
    assert sum(rows) == ROWS
    command(capsys, f"evaluate {path} --target label --model naive --model qda --repeats 2")
    assert sum(rows) == 3 * ROWS


def drawn(table, seed=0):
    return open_dataset(table, "label", seed=seed)


def test_the_sample_is_seeded_bounded_and_from_the_whole_table(small_sample, monkeypatch):
    first = (dataset := drawn(PLAIN.lazy())).sample
    monkeypatch.setattr(frames, "BATCH_CELLS", 3_001)
    np.testing.assert_array_equal(first.places, drawn(PLAIN.lazy()).sample.places)
    assert set(first.places) != set(drawn(PLAIN.lazy(), 1).sample.places)
    assert np.histogram(first.places, 4, (0, ROWS))[0] == pytest.approx([500] * 4, rel=0.2)
    np.testing.assert_array_equal(first.places, sample_rows(Labelled.of(X, Y).labels, 2000))
    expected = Labelled.of(X, Y)[first.places]
    np.testing.assert_array_equal(first.data.block.numbers, expected.block.numbers)
    np.testing.assert_array_equal(first.data.block.codes, expected.block.codes)
    assert np.count_nonzero(first.data.labels == 0) == 30  # all of the rare class
    weights = dataset.in_proportion(first.data).weights
    assert weights[first.data.labels == 0].sum() / weights.sum() == pytest.approx(
        30 / ROWS, rel=0.1
    )


def test_auto_plans_on_the_sample_and_says_so(small_sample):
    with pytest.warns(bs.Notice, match=r"sample of 2,\d+ rows.*all 13,000"):
        model = bs.AutoBayes().fit(saved(PLAIN), "label")
    assert model.class_count_.tolist() == Y.value_counts().sort("label")["count"].to_list()
    test = awkward(3000, seed=1)
    naive = bs.NaiveBayes().fit(X, Y).score(test, test["label"])
    assert model.score(test, test["label"]) > naive - 0.01


def test_a_sample_of_all_the_rows_gives_the_result_in_memory():
    model = bs.NaiveBayes(distributions="bins")
    assert model.needs_rows
    found = bs.evaluate(model, path := saved(PLAIN), "label", cv=3)
    assert_same_evaluation(found, bs.evaluate(model, X, Y, cv=3))
    assert_same_model(bs.NaiveBayes(distributions="bins").fit(path, "label"), model.fit(X, Y), X)


def test_a_value_outside_the_sample_need_not_suit_the_distribution_chosen(small_sample):
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, ROWS)
    counts = np.r_[random.poisson(2 + 3 * labels[:-1]), -9]
    table = pl.LazyFrame({"count": counts, "label": labels})
    model = bs.NaiveBayes(distributions="auto").fit(table, "label")
    assert model.model_.details["distributions"] == {"count": "poisson"}
    with pytest.raises(bs.InputError, match="Negative values"):
        bs.NaiveBayes(distributions="poisson").fit(table, "label")


def test_plans_from_the_sample_never_see_their_test_rows(small_sample):
    random = np.random.default_rng(0)
    noise = pl.DataFrame({"level": random.integers(0, 3000, ROWS).astype(str), "a": X["a"]})
    table = noise.with_columns(label=random.integers(0, 2, ROWS))
    found = bs.evaluate(bs.NaiveBayes(distributions="bins"), table.lazy(), "label", cv=3)
    assert found.accuracy == pytest.approx(0.5, abs=0.02)


def test_the_data_checks_reach_every_block(capsys, monkeypatch):
    row, label = pl.int_range(ROWS), pl.col("label")
    dirty = PLAIN.with_columns(
        label=pl.when(row % 1000 == 5).then(pl.when(row > 6000).then(pl.lit(" "))).otherwise(label),
        colour=pl.when(row < 10_500)
        .then("colour")
        .otherwise(pl.col("colour").replace("red", "Red")),
        # The first spelling is the rare one, and the codes that differ by case come apart.
        kind=pl.when(row < 40).then(pl.lit("YES")).when(row > 12_000).then(pl.lit("yes")),
        gene=pl.when(row < 11_000).then(pl.lit("AA")).otherwise(pl.lit("Aa")),
    ).with_row_index("id")
    line = f"evaluate {saved(dirty, 'csv')} --target label --model naive"
    found, expected, notes, usual = both_ways(capsys, monkeypatch, line)
    assert found["rows"] == expected["rows"] == ROWS - 13
    assert found["log_loss"] == pytest.approx(expected["log_loss"], abs=1e-9)
    assert "'YES' as 'yes'" in notes
    assert set(notes.splitlines()) <= set(usual.splitlines())
    assert all(text in notes for text in ("Left out 13 rows", "Set aside column 'id'"))


@pytest.mark.parametrize("form", ["parquet", "lazy"])
def test_a_column_that_is_empty_in_the_first_rows_is_still_used(form):
    table = PLAIN.with_columns(late=pl.when(pl.int_range(ROWS) > 12_900).then("a"), never=None)
    model = bs.NaiveBayes().fit(saved(table, form), "label")
    assert list(model.feature_names_in_) == [*X.columns, "late"]
    assert_same_model(model, bs.NaiveBayes().fit(table, "label"), table)


def test_batches_in_blocks_may_bring_new_levels():
    model = (
        bs.NaiveBayes().partial_fit(PLAIN[:100], "label").partial_fit(saved(PLAIN[100:]), "label")
    )
    assert_same_model(model, bs.NaiveBayes().fit(X, Y), X)


def test_a_column_that_changes_its_kind_late(capsys, monkeypatch):
    row = pl.int_range(3 * ROWS)
    code = pl.when(row < ROWS + 2000).then((row % 3).cast(str)).otherwise("colour")
    table = pl.concat([PLAIN] * 3).with_columns(code=code)
    line = f"evaluate {saved(table, 'csv')} --target label --model naive"
    found, expected, _, _ = both_ways(capsys, monkeypatch, line)
    assert found["log_loss"] == pytest.approx(expected["log_loss"], abs=1e-9)


@pytest.mark.parametrize(
    "options", ["--group site --repeats 2", "--test table.csv", "--scale minmax"]
)
def test_commands_agree_with_memory(options, capsys, monkeypatch):
    line = f"evaluate {saved(TABLE, 'csv')} --target label --cv 3 --model naive,lda {options}"
    found, expected, _, _ = both_ways(capsys, monkeypatch, line)
    for ours, theirs in zip(found["models"], expected["models"], strict=True):
        for key in ("model", "rows", "accuracy", "log_loss", "auc", "accuracy_interval"):
            assert ours[key] == pytest.approx(theirs[key], abs=1e-9)


def test_a_streamed_model_predicts_a_file_without_a_header(capsys):
    PLAIN.select("label", "a", "c").write_csv("bare.csv", include_header=False)
    command(capsys, "fit bare.csv --target 1 --model lda -o model.bayes")
    model = bs.load("model.bayes")
    expected = bs.LinearDiscriminant().fit(numbers := X["a", "c"].to_numpy(), Y)
    np.testing.assert_allclose(model.class_count_, expected.class_count_)
    assert (model.predict("bare.csv") == model.predict(numbers)).all()


def test_a_report_from_the_sample(capsys, small_sample, tmp_path):
    notes = command(capsys, f"evaluate {saved(PLAIN)} --target label --model naive --report r.html")
    assert "The scores count all 13,000 rows" in notes.err
    assert "13,000" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("fault", ["cell", "interrupt", "disk"])
@pytest.mark.parametrize("verb", ["fit", "predict"])
def test_a_late_fault_leaves_the_earlier_output(verb, fault, capsys, monkeypatch, tmp_path):
    path = tmp_path / saved(PLAIN, "csv")
    bs.NaiveBayes().fit(X, Y).save("model.bayes")
    (tmp_path / "out.csv").write_text("earlier")
    usual = TableReader.frames

    def interrupted(table):
        yield from list(usual(table))[:-1]
        raise KeyboardInterrupt

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if fault == "cell":
        path.write_text(
            path.read_text() + "1x0,1,1,red,true,class 1\n" * 2 + "1,1,1,red,true,class 1\n"
        )
    else:
        monkeypatch.setattr(
            *((TableReader, "frames", interrupted) if fault != "disk" else (os, "fsync", full))
        )
    lines = {
        "fit": "fit table.csv --target label --model naive",
        "predict": "predict model.bayes table.csv",
    }
    main_exits(f"{lines[verb]} -o out.csv", 130 if fault == "interrupt" else 2)
    assert {"cell": "row 13001", "disk": "No space", "interrupt": ""}[
        fault
    ] in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert {each.name for each in tmp_path.iterdir()} == {"table.csv", "model.bayes", "out.csv"}


def test_a_query_whose_order_changes_is_refused():
    shuffled = PLAIN.lazy().map_batches(lambda frame: frame.sample(fraction=1, shuffle=True))
    with pytest.raises(bs.InputError, match="another order"):
        bs.evaluate("naive", shuffled, "label")


def test_mistakes_are_named():
    path, model = saved(PLAIN), bs.NaiveBayes()
    late = TABLE.with_columns(site=pl.when(pl.int_range(ROWS) < ROWS - 1).then("site")).lazy()
    cases = {
        "Did you mean 'label'": lambda: model.fit(PLAIN.lazy(), "lable"),
        "y must be the name": lambda: model.fit(path, Y),
        "counted after row 12,852": lambda: bs.evaluate(model, late, "label", groups="site"),
        "up to 100 folds": lambda: bs.evaluate(model, path, "label", cv="loo"),
        "needs its table in memory": lambda: bs.evaluate(GaussianNB(), path, "label"),
        "only the class 'x'": lambda: model.fit(saved(X.with_columns(label=pl.lit("x"))), "label"),
    }
    for words, mistake in cases.items():
        with pytest.raises(bs.InputError, match=words):
            mistake()


def test_a_small_file_takes_any_scheme_and_classifier():
    table = PLAIN.select("a", "label").drop_nulls()[:9000:100]
    found = bs.evaluate(GaussianNB(), saved(table), "label", cv=2)
    assert_same_evaluation(found, bs.evaluate(GaussianNB(), table[["a"]], table["label"], cv=2))
    assert bs.evaluate("naive", table.lazy(), "label", cv="loo").scheme.startswith("leave-one-out")


def test_blocks_are_let_go(monkeypatch):
    alive, most, usual = weakref.WeakSet(), [], passes._work

    class Token:
        pass

    def watched(block, *rest):
        block.table.token = token = Token()
        alive.add(token)
        most.append(len(alive))
        return usual(block, *rest)

    monkeypatch.setattr(passes, "_work", watched)
    bs.evaluate("naive", saved(PLAIN), "label")
    assert len(most) > 10
    assert max(most) <= 2


def test_the_commands_import_neither_scikit_learn_nor_dask():
    code = """
import sys
from bayesift.cli import main
from bayesift.sources import source
source.FEW_CELLS = 0
sys.modules["sklearn"] = sys.modules["dask"] = None
for line in ("fit -o model.bayes", "evaluate", "evaluate --scheduler 127.0.0.1:1"):
    try:
        main([*line.split(), "table.parquet", "--target", "label", "--model", "naive"])
    except SystemExit as stop:
        print("status", stop.code)
"""
    saved(PLAIN)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    statuses = [line for line in done.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["status 0", "status 0", "status 2"]
    assert "pip install" in done.stderr
