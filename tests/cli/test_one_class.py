"""Training on authentic samples alone."""

import json

import numpy as np
import polars as pl
import pytest

import bayesift as bs


def samples(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6)) * 0.3 + random.normal(size=(rows, 1))
    return pl.DataFrame(X + shift * np.array([1, -1, 1, -1, 0, 0]))


@pytest.mark.parametrize("how", ["", "--target kind", "--target kind --model naive"])
def test_the_shell_rejects_other_rows_and_gives_their_distance(shell, how):
    named = {"kind": pl.lit("pure")} if how else {}
    samples(300, 0).with_columns(**named).write_csv("pure.csv")
    pl.concat([samples(400, 1), samples(100, 2, shift=1)]).write_csv("new.csv")
    assert shell(f"fit pure.csv --one-class {how} -o m.bayes").status == 0
    shell("predict m.bayes new.csv --unknown-rate 0.05 -o out.csv")
    answers = pl.read_csv("out.csv")
    rejected = answers["status"] == "unknown"
    assert answers["prediction"][0] == ("pure" if how else "known")
    assert 0.01 < rejected[:400].mean() < 0.1
    assert rejected[400:].mean() > 0.95
    assert answers["distance"].filter(rejected).min() > answers["distance"].filter(~rejected).max()
    decided = bs.load("m.bayes").decide(samples(400, 1))
    np.testing.assert_allclose(decided["distance"], answers["distance"][:400], atol=1e-6)
    seen = json.loads(shell("assess m.bayes new.csv --json").out)
    assert seen["unknown"] == {"share": pytest.approx(rejected.mean()), "rate": 0.05}


def test_it_must_be_asked_for_and_be_true(shell):
    samples(50, 0).with_columns(kind=pl.lit("pure"), lot=pl.int_range(50) % 2).write_csv("t.csv")
    assert "--one-class" in shell("fit t.csv --target kind -o m").err
    assert "same label in every row" in shell("fit t.csv --target lot --one-class -o m").err
    assert "--no-calibrate" in shell("fit t.csv --one-class --no-calibrate --model naive -o m").err
