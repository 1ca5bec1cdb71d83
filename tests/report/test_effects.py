"""The nomogram is exact or is not drawn, and effect curves are partial dependence."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from tables import mixed, numbers

import bayesift as bs
from bayesift.report import style


def is_nomogram(figure):
    return figure.axes[0].get_title("left").startswith("Nomogram")


def repeated(classes):
    """Near copies of two columns, which a calibration map must damp."""
    X, y = numbers(900, 2, classes)
    return np.tile(X, 3) + 0.3 * np.random.default_rng(1).normal(size=(len(y), 6)), y


def test_the_scale_of_totals_follows_the_calibration_map():
    X, y = repeated(2)
    model = bs.NaiveBayes(calibrated=True)
    figure = bs.plots.nomogram(bs.evaluate(model, X, y, cv=2), [1, 0])
    assert is_nomogram(figure)
    assert model.fit(X, y).model_.calibration_map
    raw = np.diff(bs.NaiveBayes().fit(X, y).predict_log_proba(X))[:, 0]
    typical = np.quantile(X, 0.5, axis=0, method="inverted_cdf")[None]
    totals = raw - np.diff(bs.NaiveBayes().fit(X, y).predict_log_proba(typical))[0]
    order, chances = totals.argsort(), model.predict_proba(X)[:, 1]
    marks = {text.get_text(): text.get_position()[0] for text in figure.axes[1].texts}
    for percent in 10, 50, 90:
        found = np.interp(marks[f"{percent}%"], totals[order], chances[order])
        assert found == pytest.approx(percent / 100, abs=0.005)


def test_a_missing_value_has_its_points():
    table, labels = mixed(300, 2)
    model = bs.NaiveBayes().fit(table["a", "b"], labels)
    axes = bs.plots.nomogram(bs.evaluate(model, table["a", "b"], labels), model.classes_).axes[0]
    line = [tick.get_text() for tick in axes.get_yticklabels()].index("a")
    marks = [(text.get_text(), *text.get_position()) for text in axes.texts]
    (points,) = (x for name, x, y in marks if name == "(missing)" and round(y) == line)
    median = np.nanquantile(table["a"], 0.5, method="inverted_cdf")
    odds = logit(model.predict_proba([[np.nan, 0], [median, 0]])[:, 0])
    assert points == pytest.approx(odds[0] - odds[1])


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (bs.QuadraticDiscriminant(), numbers()),
        (bs.LinearDiscriminant(), numbers(missing=0.1)),
        (bs.NaiveBayes(), numbers(columns=25)),
        (bs.NaiveBayes(calibrated=True), repeated(3)),
    ],
    ids=["interactions", "missing values", "more columns than lines", "a map over three classes"],
)
def test_no_nomogram_is_drawn_where_it_would_be_false(model, table):
    figure = bs.plots.nomogram(bs.evaluate(model, *table, cv=2))
    assert not is_nomogram(figure)
    assert "no nomogram" in figure.get_label()


def test_effect_curves_are_partial_dependence_with_missing_values_apart():
    table, labels = mixed(300, 2)
    model = bs.AutoBayes().fit(table, labels)
    figure = bs.plots.effects(bs.evaluate(model, table, labels, cv=2), model.classes_)
    (axes,) = (each for each in figure.axes if each.get_title("left") == "a")
    curve, _, missing = axes.lines

    def mean(value):
        return model.predict_proba(table.with_columns(a=pl.lit(value)))[:, 0].mean()

    assert_allclose(curve.get_ydata(), [*map(mean, curve.get_xdata())])
    assert_allclose(missing.get_ydata(), mean(np.nan))


def test_the_rows_of_an_effect_curve_keep_their_text():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 300)
    reviews = [
        f"a {'good fine' if label else 'bad poor'} item {at} was seen here today"
        for at, label in enumerate(labels)
    ]
    table = pl.DataFrame({"a": random.normal(labels), "review": reviews})
    line = bs.plots.effects(bs.evaluate("naive", table, labels), [1, 0]).axes[0].lines[0]
    model = bs.NaiveBayes().fit(table, labels)
    for value, drawn in line.get_xydata()[::10]:
        chances = model.predict_proba(table.with_columns(a=pl.lit(value)))
        assert drawn == pytest.approx(chances[:, 1].mean())


def test_a_tick_of_a_share_is_labelled_with_all_its_digits():
    axes = style.panels(1, 1, 4, 3)[1][0]
    axes.set_ylim(0.975, 1)
    style.percent_axis(axes.yaxis)
    labels = [float(label.get_text().removesuffix("%")) for label in axes.get_yticklabels()]
    assert_allclose(labels, 100 * axes.get_yticks())


@pytest.mark.parametrize(
    ("days", "spelling"), [(4000, "Y"), (300, "M"), (30, "D"), (0.5, "m"), (0.01, "m")]
)
def test_a_date_is_labelled_as_one(days, spelling):
    X, y = numbers(300, 1, 2)
    seconds = ((X[:, 0] - X.min()) / np.ptp(X) * days * 86400).astype("m8[s]")
    table = pl.DataFrame({"seen": (np.datetime64("2020-01-01") + seconds).astype("M8[ms]")})
    result = bs.evaluate("naive", table, y, keep="seen")
    for plot in bs.plots.densities, bs.plots.effects:
        axes = plot(result).axes[0]
        dates = np.array([label.get_text() for label in axes.get_xticklabels()], "M8")
        assert len(dates) and dates.dtype == f"M8[{spelling}]"
        assert_allclose(dates.astype("M8[s]").astype(float) / 86400, axes.get_xticks(), rtol=1e-12)
    assert all(text.get_text()[:3] in "202 203" for text in bs.plots.nomogram(result).axes[0].texts)


def test_an_effect_curve_shows_no_zigzag_from_a_cycle_that_its_steps_skip():
    random = np.random.default_rng(0)
    hours = random.integers(0, 24 * 40, 600)
    table = pl.DataFrame(
        {"when": (hours * 3_600_000).astype("M8[ms]") + np.timedelta64(20_000, "D")}
    )
    labels = random.random(600) < np.where(hours % 24 < 12, 0.1, 0.9)
    result = bs.evaluate("auto", table, labels, cv=2)
    assert result.auc > 0.8
    assert np.ptp(bs.plots.effects(result).axes[0].lines[0].get_ydata()) < 0.15
