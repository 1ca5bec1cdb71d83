"""Model files of every released format must keep opening, and keep their answers.

To add a kind, name it in KINDS and run this file: it writes what no format has, and no more.
"""

import json
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from curves import spectra
from documents import chinese_tickets, tickets
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from tables import mixed, numbers, shops

import bayesift as bs
from bayesift.cli import main
from bayesift.model.format import FORMAT, UnknownName, record_class
from bayesift.recipes.catalogue import MODELS
from bayesift.record import Record

FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = sorted(FIXTURES.glob("*/*.bayes"))
DISTRIBUTIONS = ["uniform", "exponential", "log-normal", "gamma", "student-t", "kernel", "bins"]
COUNTED = ["poisson", "bernoulli", "categorical", "multinomial", "complement"]
KINDS = {name: f"table.csv --model {name}" for name in MODELS}
KINDS |= {name: f"table.csv --model naive --distribution {name}" for name in DISTRIBUTIONS}
KINDS |= {name: f"counts.csv --model naive --distribution {name}" for name in COUNTED}
KINDS |= {
    "steps": "table.csv --model lda --impute bagged --scale minmax --no-calibrate",
    "wide": "wide.csv --model qda --no-calibrate",
    "markers": "table.csv --model naive --missing=-999",
    "settings": "table.csv --model pca-naive --impute bagged --scale minmax --no-pca-scale",
    "panel": "table.csv --model scorecard --max-columns 2 --points-to-double 20",
    "tree": "table.csv --model tan --shrinkage 0",
    "reference": "table.csv --model weighted --no-calibrate",
    "histograms": "table.csv --model naive --no-calibrate",
    "auto-effects": "shops.csv --model auto",
    "auto-rules": "rules.csv --model auto",
    "auto-text": "text.csv --model auto",
    "naive-text": "text.csv --model naive",
    "auto-sparse": "sparse.csv --model auto",
    "auto-narrow-sparse": "rules.csv --model auto",
    "dates": "dates.csv --model auto",
    "spectra": "spectra.csv --model lda --spectra snv-derivative --no-calibrate",
    "log-ratios": "spectra.csv --model naive --spectra log-ratio --no-calibrate",
}


def tables():
    X, y = mixed(60)
    table = X.fill_nan(None).with_columns((pl.col("a", "b", "c") + 8).round(2), kind=y)
    wide, labels = numbers(8, 401, 2)
    bits = np.random.default_rng(0).integers(2, size=(200, 3))
    curves, shapes = spectra(40, 40)
    hours = np.random.default_rng(0).integers(24 * 90, size=200)
    times = np.datetime64("2024-01-01", "ms") + hours.astype("m8[h]")
    return {
        "spectra.csv": curves.with_columns(pl.all().round(3), kind=pl.Series(shapes)),
        "dates.csv": pl.DataFrame({"at": times.astype(str), "kind": hours % 24 < 9}),
        "table.csv": table,
        "counts.csv": table.with_columns((pl.col("a", "b", "c") - 8).abs().round()),
        "wide.csv": pl.DataFrame(wide.round(1)).with_columns(kind=labels),
        "text.csv": pl.concat([tickets(40), chinese_tickets(40)]).sample(80, shuffle=True, seed=0),
        "sparse.csv": pl.DataFrame(np.eye(401)[np.arange(60) % 6]).with_columns(
            kind=np.arange(60) % 2
        ),
        "shops.csv": (sold := shops(3000, levels=70))[0].with_columns(kind=sold[1]),
        "rules.csv": pl.DataFrame(bits).with_columns(kind=bits.sum(axis=1) % 2),
    }


def answers(model, rows):
    found = {"probabilities": model.predict_proba(rows).tolist()}
    if model.model_.calibration and model.model_.calibration.novelty:
        found["status"] = model.decide(rows, error_rate=0.1, unknown_rate=0.2)["status"].to_list()
    return found


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_its_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = answers(bs.load(path), pl.DataFrame(expected["rows"]))
    assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-6)
    assert found.get("status") == expected.get("status")


def stored(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("bayesift.json")), archive.read("model.json").decode()


def test_every_kind_and_every_record_has_a_file():
    assert {path.stem for path in FILES} >= set(KINDS)
    assert all(f"format-{stored(path)[0]['format']}" == path.parent.name for path in FILES)
    assert {path.parent.name for path in FILES} == {f"format-{at + 1}" for at in range(FORMAT)}
    with pytest.raises(UnknownName):
        record_class("Unknown")  # which has then imported all that exist
    tags = {tag for path in FILES for tag in re.findall(r'"record": "(\w+)"', stored(path)[1])}
    ours = {tag for tag, kind in Record.BY_TAG.items() if kind.__module__.startswith("bayesift.")}
    assert ours - tags == {"KeptRows"}  # it would be the training rows, and is never saved


def test_a_file_of_format_1_gets_the_settings_that_made_it():
    steps, naive = (bs.load(FIXTURES / f"format-1/{name}.bayes") for name in ("steps", "naive"))
    assert (steps.impute, steps.scale, steps.calibrated) == ("bagged", "minmax", False)
    assert (naive.impute, naive.scale, naive.calibrated) == (None, None, True)
    again = clone(steps).fit(tables()["table.csv"], "kind")
    rows = tables()["table.csv"]
    assert_allclose(again.predict_proba(rows), steps.predict_proba(rows), atol=1e-6)


def write_absent_files():
    from contextlib import chdir, suppress
    from tempfile import TemporaryDirectory

    (folder := FIXTURES.resolve() / f"format-{FORMAT}").mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        for name, table in (sources := tables()).items():
            table.write_csv(name)
        for name, line in KINDS.items():
            if name not in {path.stem for path in FILES}:
                path = folder / f"{name}.bayes"
                with suppress(SystemExit):
                    main(["fit", *line.split(), "--target", "kind", "-o", str(path)])
                if name.endswith("sparse"):  # which no file gives
                    table = sources[line.split()[0]]
                    bs.AutoBayes().fit(sparse.csr_array(table[:, :-1]), table["kind"]).save(path)
                rows = (
                    sources[line.split()[0]]
                    .head(2 if name in ("wide", "auto-sparse") else 8)
                    .drop("kind")
                )
                found = {"rows": rows.to_dict(as_series=False)} | answers(bs.load(path), rows)
                path.with_suffix(".json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    write_absent_files()
