"""The page of `assess`."""

import html

import polars as pl
import pytest
from browser import CHROMIUM, measured
from loans import broken, loans

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


@pytest.fixture(scope="module")
def model():
    return bs.NaiveBayes().fit(loans(1000), "default")


def page(seen, folder):
    bs.write_report(seen, folder / "page.html")
    return html.unescape((folder / "page.html").read_text(encoding="utf-8"))


def test_with_labels_it_has_the_evaluation_and_the_drift(model, tmp_path):
    shown = page(bs.assess(model, broken(loans(300, 1))), tmp_path)
    assert "3 of 6 columns have drifted" in shown.partition("<h2")[0]
    for words in ">Drift<", ">Class shares<", ">Confusion matrix<", "renamed '60m'", "not refitted":
        assert words in shown


def test_without_labels_it_claims_no_accuracy(model, tmp_path):
    shown = page(bs.assess(model, loans(300, 1).drop("default")), tmp_path)
    assert "No column shows drift" in shown
    assert "Confusion" not in shown


def test_a_new_level_stays_text_and_a_rare_one_is_not_named(model, tmp_path):
    purposes = ["<script>x</script>"] * 150 + [f"Jane Doe {at}" for at in range(150)]
    new = loans(300, 1).with_columns(purpose=pl.Series(purposes)).drop("default")
    assert "<script>x</script>" in page(bs.assess(model, new), tmp_path)
    written = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script>" not in written
    assert "Jane" not in written


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_no_label_collides(model, tmp_path):
    new = broken(loans(300, 1)).with_columns(pl.col("noise", "years") * 3, purpose=pl.lit("car"))
    page(bs.assess(model, new.drop("default")), tmp_path)
    found = measured(tmp_path / "page.html")
    assert not (found["collisions"] or found["outside"] or found["scrolling"])
    assert "rare or new" in found["drawn"]
