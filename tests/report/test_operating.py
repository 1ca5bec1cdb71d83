"""The chapters on thresholds, subgroups and time, and what the first screen says of them."""

import html
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, measured
from sklearn.datasets import load_wine
from tables import numbers

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
CHAPTERS = {"Thresholds", "Subgroups", "Over time"}
MARKUP = '<script>a</script>"&'


def report(result, folder):
    bs.write_report(result, path := folder / "report.html")
    source = path.read_text(encoding="utf-8")
    text = html.unescape(re.sub("<[^>]*>", "", source.partition("<main>")[2]))
    headings = re.findall("<h2.*>(.*)</h2>", source)
    return SimpleNamespace(path=path, source=source, text=text, headings=headings)


def visits(rows=1500):
    """The signal turns round in the last third of the time. One site has a single patient."""
    random = np.random.default_rng(0)
    day, a = random.integers(900, size=rows), random.normal(size=rows)
    site = np.where(np.arange(rows) < 3, "Dr Roe's patient", random.choice(["east", MARKUP], rows))
    ill = 3 * a * np.where(day < 600, 1, -1) + random.logistic(size=rows) > 0.5
    return pl.DataFrame({"a": a, "site": site, "seen": pl.Series(day).cast(pl.Date), "ill": ill})


def test_each_chapter_appears_only_where_it_applies(tmp_path):
    assert not CHAPTERS & {
        *report(bs.evaluate("lda", *load_wine(return_X_y=True)), tmp_path).headings
    }
    page = report(result := bs.evaluate("lda", visits(), "ill", drop="site"), tmp_path)
    assert CHAPTERS & {*page.headings} == {"Thresholds"}
    start = page.text.partition("Data and checks")[0]
    assert start.count("Shuffled folds flatter") == 1
    assert f"gives {result.to_dict()['forward_validation']['forward_auc']:.3f}" in start
    with pytest.raises(bs.InputError, match="by= or time="):
        bs.plots.subgroups(result)


def test_a_threshold_leads_the_page_and_a_small_subgroup_is_not_named(tmp_path):
    options = {"by": "site", "time": "seen", "drop": "site", "sensitivity": 0.9}
    page = report(result := bs.evaluate("lda", visits(), "ill", **options), tmp_path)
    assert {*page.headings} >= CHAPTERS
    start = page.text.partition("Data and checks")[0]
    assert f"finds {result.statistics.sensitivity:.1%} of the “True” rows" in start
    assert "By “site”" in start
    assert f"from a probability of {result.model.operating_point.threshold:.3g}" in page.text
    assert "Roe" not in page.source
    assert "<script" not in page.source
    drawn = bs.plots.decision_curve(result).axes[0].lines[2].get_ydata()
    np.testing.assert_array_equal(drawn, result.decision_curve["net_benefit"])
    if CHROMIUM:
        layout = measured(page.path)
        assert (layout["collisions"], layout["outside"], layout["scrolling"]) == ([], [], 0)


def test_the_best_of_two_scorecards_has_its_card_shown(tmp_path):
    X, y = numbers(300, 2, 2)
    compared = bs.compare([bs.Scorecard(), bs.Scorecard(max_bins=3)], X, y, cv=2)
    bs.write_report(compared, page := tmp_path / "report.html")
    assert "Base points" in page.read_text(encoding="utf-8")
