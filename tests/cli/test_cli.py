import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from tables import mixed

import bayesift as bs
from bayesift.recipes.catalogue import MODELS

COMMAND = [sys.executable, "-m", "bayesift"]


@pytest.fixture
def table(shell):
    X, y = mixed(120)
    names = pl.Series("sample_id", [f"S{at:03}" for at in range(120)])
    table = X.fill_nan(None).with_columns(kind=y).insert_column(0, names)
    table.write_csv("data.csv")
    return table


def frame(text):
    return pl.read_csv(io.StringIO(text))


def test_the_example_and_the_version(shell):
    result = json.loads(shell("evaluate --example wine --model qda --json").out)
    assert result["rows"] == 178
    assert result["accuracy"] >= 0.98
    assert 0 < result["log_loss"] < 0.1
    assert shell("evaluate --example iris").out.startswith("auto: 9")
    assert shell("--version").out == f"bayesift {bs.__version__}\n"


def test_the_original_files_need_only_a_target(shell, shared):
    data = shared / "data"
    wine = shell(f"evaluate {data}/wine.data --target 1 --model qda --json")
    glass = shell(f"evaluate {data}/glass.data --target 11 --model lda --json")
    adult = shell(
        f"evaluate {data}/adult.data --target 15 --test {data}/adult.test --model lda --json"
    )
    assert json.loads(wine.out)["accuracy"] >= 0.98
    assert json.loads(glass.out)["accuracy"] < 0.7
    assert "Set aside column 'x1'" in glass.err
    assert json.loads(adult.out)["classes"] == ["<=50K", ">50K"]


def test_the_shell_and_python_agree(shell, table):
    X, y = table.drop("sample_id", "kind"), table["kind"]
    printed = json.loads(
        shell("evaluate data.csv --target kind --model rda --repeats 2 --json").out
    )
    assert printed["log_loss"] == pytest.approx(
        bs.evaluate(bs.RegularizedDiscriminant(calibrated=True), X, y, repeats=2).log_loss
    )
    shell("fit data.csv --target 7 --model pca-naive --components 3 --no-calibrate -o m.bayes")
    answers, model = frame(shell("predict m.bayes data.csv").out), bs.PCANaiveBayes(3).fit(X, y)
    assert answers.columns == ["sample_id", "prediction", "p_class 0", "p_class 1", "p_class 2"]
    assert answers["sample_id"].equals(table["sample_id"])
    assert_allclose(answers[:, 2:], model.predict_proba(X), atol=1e-12)
    assert len(json.loads(shell("predict m.bayes data.csv --json").out)) == 120


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_fitted_inspected_and_used(shell, table, name):
    assert shell(f"fit data.csv --target kind --model {name} -o m.bayes").status == 0
    assert "Calibrated on" in shell("inspect m.bayes").out
    assert json.loads(shell("inspect m.bayes --json").out)["model"] == name
    options = "--explain --error-rate 0.1 --unknown-rate 0.05 --priors equal"
    answers = frame(shell(f"predict m.bayes data.csv {options}").out)
    assert (answers["prediction"] == table["kind"]).mean() > 0.75
    assert {"status", "candidates", "evidence_colour"} <= set(answers.columns)


def test_a_few_rows_are_predicted_without_numba_or_scikit_learn(shell, table):
    table.head(25).write_csv("few.csv")
    variants = [f"--model {name}" for name in MODELS]
    variants += [f"--model naive --distribution {name}" for name in ("kernel", "auto", "student-t")]
    variants += ["--model naive --impute bagged --scale minmax"]
    for at, options in enumerate(variants):
        assert shell(f"fit data.csv --target kind {options} -o {at}.bayes").status == 0
    script = f"""
import contextlib, sys
from bayesift.cli import main
for at in range({len(variants)}):
    with contextlib.suppress(SystemExit):
        main(["predict", f"{{at}}.bayes", "few.csv", "-o", f"{{at}}.csv"])
assert not {{"numba", "sklearn", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    for at, options in enumerate(variants):
        expected = bs.load(f"{at}.bayes").predict_proba(table.head(25))
        assert_allclose(pl.read_csv(f"{at}.csv")[:, 2:5], expected, atol=1e-6, err_msg=options)


def test_rows_like_no_training_row_are_marked_with_no_option(shell, table):
    usual = table.head(25)
    pl.concat([usual, usual.head(3).with_columns(pl.col(pl.Float64) + 500)]).write_csv("new.csv")
    assert shell("fit data.csv --target kind -o m.bayes").status == 0
    assert "(3 of them)" in shell("predict m.bayes new.csv -o out.csv").err
    assert pl.read_csv("out.csv")["status"].to_list() == ["ok"] * 25 + ["unknown"] * 3


def test_one_row_in_another_order_and_case_is_enough(shell, table):
    shell("fit data.csv --target kind --model lda -o m.bayes")
    Path("one.csv").write_text("Flag;COLOUR;c;b;A;note\ntrue;green;0,5;3;;hello\n")
    new = pl.DataFrame({"a": [None], "b": 3.0, "c": 0.5, "colour": "green", "flag": True})
    answer = frame(shell("predict m.bayes one.csv").out)
    assert_allclose(answer.select(pl.col("^p_.*$")), bs.load("m.bayes").predict_proba(new))


def test_costs_and_priors_change_decisions(shell, table):
    shell("fit data.csv --target kind --model naive -o m.bayes")
    plain, costly, rare = (
        (frame(shell(f"predict m.bayes data.csv {options}").out)["prediction"] == "class 2").sum()
        for options in (
            "",
            "--costs 'class 2:class 0=50,class 2:class 1=50'",
            "--priors 'class 0=0.5,class 1=0.499' --priors 'class 2=1e-3'",
        )
    )
    assert rare < plain < costly


def test_models_are_compared_and_tested_against_chance(shell, table):
    line = "evaluate data.csv --target kind --model naive --model lda --permutations 19"
    assert "better than chance: p = 0.05" in shell(line).out
    models = json.loads(shell(f"{line} --error-rate 0.1 --json").out)["models"]
    assert {each["model"] for each in models} == {"naive", "lda"}
    assert all("decisions" in each for each in models)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate data.csv", "--target"),
        ("evaluate data.csv --target kidn", "Did you mean 'kind'"),
        ("evaluate data.csv --target a", "continuous"),
        ("evaluate nowhere.csv --target 1", "nowhere.csv"),
        ("evaluate data.csv --target kind --model qad", "Did you mean 'qda'"),
        ("evaluate data.csv --target kind --cv many", "count of 2 or more"),
        ("evaluate data.csv --target kind --model lda --components 2", "does not apply"),
        ("evaluate data.csv --target kind --costs high", "pairs such as"),
        ("evaluate data.csv --target kind --report data.csv", "would be overwritten"),
        ("evaluate --example beer", "'wine'"),
        ("fit data.csv --target kind -o ./data.csv", "would be overwritten"),
        ("fit data.csv --target kind -o absent/m.bayes", "no folder"),
        ("predict data.csv data.csv", "not a bayesift model"),
        ("predict m.bayes data.csv", "Cannot open the model"),
        ("predict m.bayes data.csv -o data.csv", "would be overwritten"),
        ("predict m.bayes new.csv --labels data.csv -o data.csv", "would be overwritten"),
        ("fit new.csv --labels data.csv --target kind -o data.csv", "would be overwritten"),
        ("merge a.bayes b.bayes -o -", "cannot go to standard output"),
    ],
)
def test_a_mistake_gives_a_message_and_loses_nothing(shell, table, line, message):
    before, result = Path("data.csv").read_bytes(), shell(line)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert Path("data.csv").read_bytes() == before
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_a_test_file_that_overlaps_training_is_caught(shell, table):
    line = "evaluate data.csv --target kind --model naive --test data.csv"
    assert "Every test row is a training row" in shell(line).err
    assert "shares 'S000'" in shell(f"{line} --group sample_id").err


def test_evaluate_scores_the_model_that_fit_saves(shell):
    random = np.random.default_rng(0)
    y = (random.random(3000) < 0.2).astype(int)
    X = (random.normal(size=3000) + y)[:, None] + 0.2 * random.normal(size=(3000, 10))
    table = pl.DataFrame(X).with_columns(y=y)
    table[:1000].write_csv("old.csv")
    table[1000:].write_csv("new.csv")
    for flag in ("", "--no-calibrate"):
        line = f"old.csv --target y --model naive {flag}"
        shell(f"fit {line} -o m.bayes")
        found = np.mean(bs.load("m.bayes").predict(table[1000:].filter(y=1)) == 1)
        for scheme, tolerance in (("--test new.csv", 1e-9), ("", 0.08)):
            stated = json.loads(shell(f"evaluate {line} {scheme} --json").out)["by_class"]["1"]
            assert stated["sensitivity"] == pytest.approx(found, abs=tolerance)


def test_a_marker_of_missing_values_holds_in_python_too(shell, table):
    table.with_columns(pl.col("a").fill_null(-999)).write_csv("marked.csv")
    shell("fit marked.csv --target kind --model naive --missing=-999 -o m.bayes")
    model = bs.load("m.bayes")
    marked = pl.read_csv("marked.csv")
    assert_allclose(model.predict_proba(marked), model.predict_proba(table))
    with pytest.warns(bs.Notice, match="calibration"):
        model.partial_fit(marked, marked["kind"])
    twice = bs.NaiveBayes().fit(table[:, 1:-1], table["kind"], sample_weight=2)
    assert_allclose(model.predict_proba(marked), twice.predict_proba(table), atol=1e-9)


def test_control_characters_in_names_do_not_reach_the_terminal(shell):
    rows = "".join(f"{np.sin(at)},{'ab'[at % 2]}\x1b[2J\n" for at in range(30))
    Path("data.csv").write_text("size,kind\n" + rows)
    result = shell("evaluate data.csv --target kind --model naive")
    assert result.status == 0
    assert "\x1b" not in result.out + result.err


def test_a_closed_pipe_and_a_full_disk_give_no_traceback(shell, table):
    shell("fit data.csv --target kind --model naive -o m.bayes")
    line = [*COMMAND, "predict", "m.bayes", "data.csv"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    if Path("/dev/full").exists():
        with Path("/dev/full").open("wb") as full:
            run = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
        assert (run.returncode, run.stderr) == (2, "Error: The output: No space left on device.\n")
