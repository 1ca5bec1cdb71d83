"""What `auto` makes of dates, within the training period and past its end."""

import numpy as np
import polars as pl
import pytest
from averages import averaged_evidence
from engines import ENGINES, score
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

import bayesift as bs
from bayesift.auto.time_process import OUTER_BINS, SCALES, TimeProcess, time_edges
from bayesift.forms.calendar import Calendar, DateFeature, instants
from bayesift.model.description import describe_model
from bayesift.model.explanation import explain
from bayesift.table.encoding import conform
from bayesift.table.quantities import as_numbers

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def times(days):
    return np.datetime64("2021-01-04", "ms") + (days * 1440).astype("m8[m]")  # from a Monday


def drawn(log_odds, first, last, rows=4000, seed=0):
    """A table, its classes, and the log loss of the true probabilities."""
    random = np.random.default_rng(seed)
    days, x = random.uniform(first, last, rows), random.normal(size=rows)
    y = random.random(rows) < (truth := expit(log_odds(days, x)))
    return pl.DataFrame({"at": times(days), "x": x}), y, log_loss(y, truth)


def excess(log_odds, training, testing, rows=4000):
    model = bs.AutoBayes().fit(*drawn(log_odds, *training, rows)[:2])
    table, y, least = drawn(log_odds, *testing, seed=1)
    return log_loss(y, model.predict_proba(table)) - least, parts(model)


def parts(model):
    steps = [step for step in model.model_.steps if isinstance(step, Calendar)]
    return [feature.part for step in steps for feature in step.features]


def test_the_calendar_is_that_of_polars():
    seconds = np.random.default_rng(0).integers(-(10**10), 10**10, 20_000)
    seconds[:8000] = seconds[:8000] // 86_400 * 86_400 - np.arange(8000) % 2
    column = pl.Series((seconds * 1000).astype("M8[ms]"))
    found, known = instants(as_numbers(column, "at")), column.dt
    assert_array_equal(found.part("weekday"), known.weekday() - 1)
    assert_array_equal(found.part("month"), known.month() - 1)
    assert_array_equal(found.part("day of month"), known.day())
    assert_allclose(found.part("hour"), known.hour() + known.minute() / 60)


@pytest.mark.parametrize(
    ("part", "days", "log_odds"),
    [
        ("hour", 60, lambda days, x: x + 3 * (days % 1 > 0.7) - 1),
        ("weekday", 90, lambda days, x: x + 3 * (days % 7 >= 5) - 1),
        ("weekday", 90, lambda days, x: 2 * x * np.where(days % 7 >= 5, -1, 1)),
        ("month", 730, lambda days, x: x + 2 * np.sin(2 * np.pi * days / 365.25)),
        ("capped", 300, lambda days, x: 2 * x * np.where(days > 160, -1, 1)),
    ],
)
def test_what_recurs_or_lasts_is_carried_forward(part, days, log_odds):
    lost, found = excess(log_odds, (0, days), (days, 1.5 * days))
    assert part in found
    assert lost < 0.04


def test_a_spell_of_luck_is_used_in_its_time_and_then_forgotten():
    luck = np.random.default_rng(3).normal(size=60)
    luck[27:30] = 2.0

    def lucky(days, x):
        return x + luck[days.astype(int) // 7]

    def plain(days, x):
        return x

    assert excess(lucky, (0, 210), (0, 210))[0] < 0.015
    model = bs.AutoBayes().fit(*drawn(lucky, 0, 210)[:2])
    table, y, least = drawn(plain, 240, 400, seed=1)
    assert log_loss(y, model.predict_proba(table)) < least + 0.02
    assert not {"month", "capped"} & set(parts(model))


def test_a_passing_change_in_a_columns_effect_is_used_and_exported():
    def spell(days, x):
        return x * np.where(np.abs(days - 100) < 12, -2, 2)

    model = bs.AutoBayes().fit(*drawn(spell, 0, 300)[:2])
    table, y, _ = drawn(spell, 92, 108, rows=500, seed=1)
    assert model.score(table, y) > 0.65
    assert "at over time, by x" in [name for name, _, _ in model.model_.details["terms"]]
    for engine in ("sqlite", "onnx"):
        assert_allclose(score(engine, model, table).probabilities, model.predict_proba(table))


def test_a_lasting_change_in_the_class_shares_is_kept():
    assert excess(lambda days, x: x + 4 * (days > 500) - 2, (0, 1000), (1000, 1060))[0] < 0.02


def test_a_date_that_says_nothing_costs_nothing():
    lost, found = excess(lambda days, x: x, (0, 1000), (1000, 1500))
    assert found == []
    assert lost < 0.005


def test_a_date_alone_can_tell_three_classes_apart():
    days = np.random.default_rng(0).uniform(0, 300, 900)
    table, y = (
        pl.DataFrame({"at": times(days)}),
        np.array(["a", "b", "c"])[(days // 100).astype(int)],
    )
    assert bs.AutoBayes().fit(table[:600], y[:600]).score(table[600:], y[600:]) > 0.95


def test_a_few_rows_show_a_change_at_some_date():
    days = np.random.default_rng(0).uniform(0, 300, 224)
    table, y = pl.DataFrame({"at": times(days)}), days > 150
    assert bs.AutoBayes().fit(table[:24], y[:24]).score(table[24:], y[24:]) > 0.85


def test_a_placeholder_date_hides_no_cycle():
    table, y, _ = drawn(lambda days, x: x + 3 * (days % 1 > 0.7) - 1, 0, 60)
    far = pl.when(pl.int_range(4000) < 50).then(pl.datetime(9999, 12, 31, time_unit="ms"))
    assert "hour" in parts(bs.AutoBayes().fit(table.with_columns(at=far.otherwise("at")), y))


def test_the_banded_solver_is_a_gaussian_process():
    random = np.random.default_rng(0)
    edges = time_edges(days := random.uniform(0, 50, 300), 100)
    process = TimeProcess(
        days, edges, np.zeros(300, int), np.zeros((2, 300)), np.zeros(300, int), 1
    )
    sizes, inner = np.array([0.3, 0.0, 1.0, 0.5]), edges[OUTER_BINS:-OUTER_BINS]
    apart = np.abs(process.times[:, None] - process.times)
    scales = np.geomspace(np.median(np.diff(inner)), np.ptp(inner), SCALES)
    prior = np.exp(-apart[..., None] / scales) @ sizes**2
    gradient, curvature = random.normal(size=len(prior)), random.random(len(prior))
    effect, gain = process._solve(sizes, gradient, curvature)
    inflated = np.eye(len(prior)) + prior * curvature
    assert_allclose(effect, np.linalg.solve(inflated, prior @ gradient), atol=1e-8)
    assert gain == pytest.approx((gradient @ effect - np.linalg.slogdet(inflated)[1]) / 2)


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    days, wait = random.uniform(0, 800, 2000), random.exponential(5, 2000)
    table = pl.DataFrame({"ordered": times(days), "sent": times(days + wait), "x": days % 0.1})
    log_odds = wait / 2 - 4 + 2 * (days % 1 > 0.5) + 2 * (days % 7 > 5) + 2 * np.sin(days / 9)
    table = table.with_columns(sent=pl.when(pl.int_range(2000) % 11 > 0).then("sent"))
    return bs.AutoBayes().fit(table, random.random(2000) < expit(log_odds)), table


def test_inspect_shows_what_came_of_each_date(orders):
    facts = describe_model(orders[0].model_)
    sources = {column["name"]: column["sources"] for column in facts["derived_columns"]}
    assert sources["sent - ordered (days)"] == ["ordered", "sent"]
    assert sources["ordered (hour)"] == sources["ordered (weekday)"] == ["ordered"]
    assert "ordered over time" in [name for name, _, _ in facts["details"]["terms"]]


def test_evidence_is_under_the_users_columns(orders):
    model, block = orders[0].model_, conform(orders[1][:30], orders[0].model_.schema)
    reasons = explain(model, block)
    assert reasons.evidence.shape == (30, 3)
    assert_allclose(reasons.evidence, averaged_evidence(model, block, reasons), 0.1, 0.1)


@pytest.mark.parametrize("engine", ENGINES)
def test_exports_agree_in_and_out_of_time(engine, orders):
    model, table = orders
    shifts = [pl.col("ordered", "sent") + pl.duration(days=days) for days in (0, 700, -30_000)]
    rows = pl.concat([table[:150].with_columns(shift) for shift in shifts])
    rows = pl.concat([rows, rows.with_columns(pl.col("ordered").dt.truncate("1d"))])
    assert_allclose(score(engine, model, rows).probabilities, model.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_part_is_exported(engine):
    days = np.random.default_rng(0).uniform(-20_000, 20_000, 600)
    table = pl.DataFrame({"at": times(days)}).with_columns(
        pl.when(pl.Series(days % 1 > 0.1)).then("at")
    )
    names = "hour", "weekday", "day of month", "month", "capped"

    class Dated(bs.NaiveBayes):
        def step_methods(self):
            return {"dates": "calendar"}

        def fit_steps(self, data):
            return (Calendar(tuple(DateFeature(name, 0, cap=20_000.0) for name in names)),)

    model = Dated().fit(table, days % 3 > 1)
    assert len(model.model_.derived_schema.names) == 6
    assert_allclose(
        score(engine, model, table).probabilities, model.predict_proba(table), atol=1e-9
    )


def test_a_file_in_blocks_gives_the_model_of_the_frame(tmp_path):
    table, y, _ = drawn(lambda days, x: x + 3 * (days % 1 > 0.7) + np.sin(days / 5), 0, 90)
    table.with_columns(y=y).write_parquet(path := tmp_path / "rows.parquet")
    streamed = bs.AutoBayes().fit(pl.scan_parquet(path), "y")
    assert "hour" in parts(streamed)
    assert_allclose(
        streamed.predict_proba(table), bs.AutoBayes().fit(table, y).predict_proba(table)
    )


@pytest.mark.parametrize("make", [bs.AutoBayes, bs.Scorecard, bs.TreeAugmentedNaiveBayes])
def test_a_row_is_not_unknown_for_coming_years_later(make):
    def table(first, shift=0):
        random = np.random.default_rng(first)
        labels, days = random.random(400) < 0.3, first + random.uniform(0, 180, 400)
        return pl.DataFrame({"x": random.normal(labels + shift), "when": times(days), "y": labels})

    model = make() if make is bs.AutoBayes else make(calibrated=True)
    model.fit(table(0), "y")
    for recalibrated in False, True:
        assert (model.decide(table(1000))["status"] == "ok").all()
        assert (model.decide(table(1000), unknown_rate=0.05)["status"] == "ok").mean() > 0.88
        assert (model.decide(table(1000, shift=30))["status"] == "unknown").all()
        model = model if recalibrated else model.calibrate(table(1), "y", fresh=True)
    extrapolating = bs.QuadraticDiscriminant(calibrated=True).fit(table(0), "y")
    assert (extrapolating.decide(table(1000))["status"] == "unknown").all()
