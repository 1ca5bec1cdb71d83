"""The printed card is the model, in Python, the shell and the exports."""

import json
import re

import numpy as np
import polars as pl
import pytest
from engines import DIALECTS, run_sql, score
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score
from tables import mixed

import bayesift as bs
from bayesift.fitting.additive import Prior, contrasts, fit_additive
from bayesift.terms.coarse_bins import best_runs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
SCALED = {"points_to_double": -20, "even_points": 500}


def loans(rows=3000, seed=0):
    """The table, and each row's true probability. Risk dips at a middling debt."""
    random = np.random.default_rng(seed)
    age, debt = random.integers(18, 80, rows), random.lognormal(8, 1, rows)
    home = random.choice(["own", "Rent", "it's other", "A", "a"], rows)
    income = np.where(random.random(rows) < 0.1, np.nan, random.normal(3, 1, rows))
    odds = -1 - (age - 45) / 20 + (np.log(debt) - 7.5) ** 2 / 4 + (home == "Rent") - (home == "a")
    odds += np.where(np.isnan(income), 1.2, (3 - income) / 2) - 0.5
    columns = {"age": age, "debt": debt, "home": home, "income": income}
    columns |= {"phone": random.random(rows) < expit(odds), "noise": random.normal(size=rows)}
    table = pl.DataFrame(columns).fill_nan(None)
    labels = np.where(random.random(rows) < expit(odds), "bad", "good")
    return table.with_columns(status=labels), expit(odds)


def holds(label, value):
    """Whether a person who reads the label would put the value in that bin."""
    if value is None or label == "(missing)":
        return value is None and label == "(missing)"
    if isinstance(value, str | bool):
        return (value if isinstance(value, str) else str(value).lower()) in label.split(", ")
    low, high = re.fullmatch(r"(?:>= )?([^<]*?)(?: to )?(?:< (.*))?", label).groups()
    return label == "any value" or float(low or "-inf") <= value < float(high or "inf")


def by_hand(card, table, heading="points"):
    """Rows x the card's columns of points, from the printed table alone."""
    by_column = {}
    for (name,), bins in card.points().group_by("column", maintain_order=True):
        lines = list(bins.select("bin", heading).rows())
        found = [[points for label, points in lines if holds(label, x)] for x in table[name]]
        by_column[name] = [points for (points,) in found]
    return pl.DataFrame(by_column)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"calibrated": True},
        {"priors": "equal"},
        {"positive": "good"},
        {"scale": "minmax"},
        SCALED,
    ],
    ids=str,
)
def test_the_printed_points_sum_to_the_model(settings, tmp_path):
    bs.Scorecard(**settings).fit(loans()[0], "status").save(tmp_path / "card.bayes")
    card, new = bs.load(tmp_path / "card.bayes"), loans(300, 1)[0]
    totals = card.base_points + by_hand(card, new).sum_horizontal().to_numpy()
    odds = 2 ** ((500 - totals) / 20) if settings == SCALED else np.exp(totals)
    positive = card.classes_.tolist().index(card.positive_)
    assert card.positive_ == settings.get("positive", "bad")
    assert_allclose(card.predict_proba(new)[:, positive], odds / (1 + odds), atol=1e-9)
    assert_allclose(card.reasons(new)["points"], totals, atol=1e-8)
    if settings == SCALED:
        assert not (totals % 1).any()


def test_more_classes_each_have_points():
    X, y = mixed(300)
    card, X = bs.Scorecard().fit(X, y), X.fill_nan(None).filter(pl.col("colour") != "violet")
    sums = [by_hand(card, X, f"points_{label}").sum_horizontal() for label in card.classes_]
    assert_allclose(softmax(np.transpose(sums) + card.base_points, 1), card.predict_proba(X), 1e-7)
    new = mixed(1000, seed=0)
    assert card.score(*new) > 0.6


def test_a_few_round_bins_come_near_the_truth():
    card, (new, truth) = (
        bs.Scorecard(max_bins=6).fit(loans(8000)[0].drop("phone"), "status"),
        loans(8000, 1),
    )
    bad, stated = new["status"] == "bad", card.predict_proba(new)[:, 0]
    assert roc_auc_score(bad, stated) > roc_auc_score(bad, truth) - 0.02
    assert log_loss(bad, stated) < log_loss(bad, truth) + 0.02
    points = card.points(counts=True)
    assert points["column"].value_counts()["count"].max() <= 7
    assert "noise" not in points["column"]
    assert all(len(n.strip("0.")) <= 4 for n in re.findall(r"[\d.]+", " ".join(points["bin"])))
    assert points.group_by("column").agg(pl.sum("rows"))["rows"].to_list() == [8000] * 4
    assert points.filter(column="income", bin="(missing)")["points"].item() > 0.8
    assert points.filter(column="age", bin="(missing)")["points"].item() == 0


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("seed", range(3))
def test_monotone_directions_hold_even_against_the_data(positive, seed):
    table = loans(1500, seed)[0]
    signs = {"debt": 1, "age": -1, "income": 1, "noise": -1}
    card = bs.Scorecard(monotone=signs, positive=positive).fit(table, "status")
    points = card.points().filter(pl.col("bin") != "(missing)")
    for name, sign in signs.items():
        assert (sign * np.diff(points.filter(column=name)["points"]) > 0).all()
    assert len(points.filter(column="age" if positive == "bad" else "income")) > 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"dept": 1}}, "'dept'.*Did you mean 'debt'"),
        ({"monotone": {"home": 1}}, "'home', whose levels have no order"),
        ({"monotone": {"age": 2}}, r"must be \+1, -1 or 0"),
        ({"monotone": ["age"]}, "Give a mapping"),
        ({"max_bins": 1}, "max_bins is 1"),
        ({"points_to_double": 0}, "points_to_double is 0"),
        ({"positive": "awful"}, "no class 'awful'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(bs.InputError, match=message):
        bs.Scorecard(**settings).fit(loans(100)[0], "status")


@pytest.mark.parametrize("settings", [{}, SCALED], ids=str)
def test_reasons_speak_for_the_positive_class_whatever_the_decision(settings):
    card, new = bs.Scorecard(n_reasons=4, **settings).fit(loans()[0], "status"), loans(200, 1)[0]
    sign = -1 if settings else 1
    for points, found in zip(
        by_hand(card, new).rows(named=True), card.reasons(new).rows(), strict=True
    ):
        ranked = sorted(
            (name for name in points if sign * points[name] > 0), key=lambda n: -sign * points[n]
        )
        assert list(found[1:]) == [*ranked, *[None] * 4][:4]


def test_replicates_do_not_make_the_card_surer():
    table = loans(300)[0].with_row_index("who")
    once = bs.Scorecard().fit(table.drop("who"), "status")
    often = bs.Scorecard().fit(pl.concat([table] * 10), "status", groups="who")
    new = loans(2000, 1)[0]
    losses = [log_loss(new["status"], card.predict_proba(new)) for card in (once, often)]
    assert losses[1] < losses[0] + 0.015


def test_a_columns_evidence_is_its_points():
    card, new = bs.Scorecard().fit(loans()[0], "status"), loans(100, 1)[0]
    explained, points = card.explain(new), by_hand(card, new)
    signs = np.where(explained["prediction"] == "bad", 1, -1)
    for name in points.columns:
        assert_allclose(explained[f"evidence_{name}"] * signs, points[name], atol=0.05)


def test_all_folds_have_one_positive_class():
    random, y = np.random.default_rng(0), np.array(["A", "B"] * 101)
    X = random.normal(size=(202, 1)) + 2 * (y == "B")[:, None]
    assert bs.evaluate(bs.Scorecard(monotone={0: 1}), X, y).auc > 0.85


def test_the_page_names_no_rare_level(tmp_path):
    ward = np.arange(900) // 3
    table = pl.DataFrame({"ward": [f"person{at}" for at in ward], "y": ward % 2})
    result = bs.evaluate("scorecard", table, "y", cv=3, keep="ward", find_units=False)
    bs.write_report(result, tmp_path / "page.html")
    assert "person1" in result.model.schema.levels[0]
    assert not re.findall(r"person\d", (tmp_path / "page.html").read_text())


@pytest.mark.parametrize("kind", [bs.Scorecard, bs.WeightedNaiveBayes, bs.SelectiveNaiveBayes])
def test_whole_weights_equal_repeated_rows_beside_rare_levels(kind):
    random, y = np.random.default_rng(0), np.arange(400) % 2
    table = pl.DataFrame(random.normal(y[:, None] / 2, size=(400, 3))).with_columns(
        agent=pl.Series([f"agent {int(40 * x)}" for x in random.exponential(size=400)]),
        site=np.where(random.random(400) < 0.3 + 0.4 * y, "north", "south"),
    )
    weights = random.integers(4, size=400)
    rows = np.arange(400).repeat(weights)
    weighted, repeated = kind().fit(table, y, weights), kind().fit(table[rows], y[rows])
    assert_allclose(weighted.predict_proba(table), repeated.predict_proba(table), atol=1e-9)
    assert len(kind(max_columns=2).fit(table, y, weights).selected_columns_) == 2


def test_a_whole_weight_counts_as_copies_of_its_row():
    table, weights = loans(400)[0], np.random.default_rng(0).integers(1, 4, 400)
    weighted = bs.Scorecard().fit(table, "status", weights)
    repeated = bs.Scorecard().fit(table[np.arange(400).repeat(weights)], "status")
    assert weighted.points().equals(repeated.points())


def test_noise_gets_few_points():
    random = np.random.default_rng(0)
    card = bs.Scorecard().fit(random.normal(size=(200, 30)), random.integers(2, size=200))
    assert card.predict_proba(random.normal(size=(500, 30)))[:, 0].std() < 0.1


def odd_rows():
    rows = loans(400, 1)[0].drop("status").with_row_index("key")
    homes = pl.Series([" RENT ", "Own", "boat", None, "NA", "", "unknown", "A"])
    odd = rows.head(8).with_columns(home=homes, debt=pl.lit(-999.0), age=pl.lit(None, pl.Int64))
    return pl.concat(
        [rows, odd.with_columns(income=pl.lit(np.nan), phone=pl.lit(None, pl.Boolean))]
    )


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, {}),
        (SCALED | {"threshold": 0.3}, {}),
        ({"points_to_double": 2, "positive": "good"}, {}),
        ({"specificity": 0.9, "n_reasons": 9}, {}),
        (SCALED, {"costs": {("bad", "good"): 5}, "priors": {"bad": 0.1, "good": 0.9}}),
    ],
    ids=str,
)
def test_the_short_query_gives_the_same_answers_and_reasons(dialect, settings, rule):
    table, rows = loans()[0], odd_rows()
    table = table.with_columns(
        home=pl.when(pl.col("noise") + (pl.col("status") == "bad") < 2).then("home")
    )
    card = bs.Scorecard(**settings).fit(table, "status", missing=["unknown", -999])
    query = bs.to_sql(card, dialect=dialect, carry="key", **rule)
    names, found = run_sql(dialect, query, rows)
    found, reasons = (
        pl.DataFrame(found, names, orient="row", infer_schema_length=None),
        card.reasons(rows),
    )
    assert names == ["key", "prediction", "p_bad", "p_good", *reasons.columns, "reason"]
    decided = card.decide(rows, **rule)
    assert found["prediction"].to_list() == decided["prediction"].to_list()
    chosen = np.where(found["prediction"] == "bad", found["p_bad"], found["p_good"])
    assert_allclose(chosen, decided["probability"], atol=1e-9)
    assert found[reasons.columns[1:]].rows() == reasons.drop("points").rows()
    assert found["reason"].null_count() == len(rows)
    assert len(query) < 700 * card.points()["column"].n_unique() + 150 * card.n_reasons + 800


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_short_query_reads_levels_of_other_types_and_refuses_infinity(dialect):
    table = loans(1500)[0].select(
        "status",
        "debt",
        grade=(pl.col("age") // 20).cast(pl.String),
        phone=pl.when("phone").then(pl.lit("yes")).otherwise(pl.lit("no")),
    )
    card = bs.Scorecard().fit(table, "status", categorical=["grade"])
    typed = table.with_columns(pl.col("grade").cast(pl.Float64), pl.col("phone") == "yes")
    typed = typed.with_columns(debt=typed["debt"].scatter(0, -np.inf))
    first, *rest = run_sql(dialect, bs.to_sql(card, dialect=dialect), typed)[1]
    assert first == (*[None] * 7, "debt is not a finite number")
    assert_allclose([row[1:3] for row in rest], card.predict_proba(table[1:]), atol=1e-9)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_short_query_forgives_the_spellings_that_predict_does(dialect):
    levels = ["own home", "Rent inc.", "ab", "AB", "12", "12.", "étage un", "a@b.c", "etc.."]
    random, codes = np.random.default_rng(0), np.arange(9000) % len(levels)
    y = random.random(len(codes)) < (codes + 1) / 10
    card = bs.Scorecard(max_bins=12).fit(pl.DataFrame({"home": np.array(levels)[codes]}), y)
    texts = [*levels, "Own  Home.", " own   home . ", "own home..", "ownhome", "rent inc", "ab."]
    texts += ["RENT  INC.", "étage  UN.", "A@B.C.", "ETC..", "etc", "n/a.", ".", None]
    new = pl.DataFrame({"home": texts})
    rows = run_sql(dialect, bs.to_sql(card, dialect=dialect), new)[1]
    assert_allclose([row[1:3] for row in rows], card.predict_proba(new), atol=1e-9)
    assert len({row[1] for row in rows}) > 5


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_short_query_reads_dates_and_whether_there_is_a_text(dialect):
    table = loans(1500)[0].select(
        "status",
        born=pl.date(2020, 1, 1) - pl.duration(days=pl.col("age") * 365),
        note=pl.when("phone").then(pl.format("rang back about a debt of {}", "debt")),
    )
    card = bs.Scorecard().fit(table, "status", text="note")
    assert {"born", "note"} == set(card.points()["column"])
    assert re.fullmatch(r"< 19\d\d-\d\d-\d\d", card.points()["bin"][0])
    rows = run_sql(dialect, bs.to_sql(card, dialect=dialect), table)[1]
    assert_allclose([row[1:3] for row in rows], card.predict_proba(table), atol=1e-9)


def test_onnx_gives_the_same_answers():
    card, rows = bs.Scorecard(points_to_double=2).fit(loans()[0], "status"), loans(500, 1)[0]
    found = score("onnx", card, rows.drop("status"))
    assert_allclose(found.probabilities, card.predict_proba(rows), atol=1e-9)
    assert found.predictions == card.predict(rows).tolist()


def test_the_shell_fits_shows_and_gives_reasons(shell, tmp_path):
    (table := loans(1500)[0]).write_csv("loans.csv")
    given = "loans.csv --target status --model scorecard --increasing debt --decreasing age"
    assert shell(f"fit {given} --points-to-double 20 -o card.bayes").status == 0
    card = bs.Scorecard(monotone={"debt": 1, "age": -1}, points_to_double=20).fit(table, "status")
    assert bs.load("card.bayes").points().equals(card.points())
    facts = json.loads(shell("inspect card.bayes --json").out)["scorecard"]
    assert facts["bins"] == card.points(counts=True).to_dicts()
    shown = shell("inspect card.bayes").out
    assert all(label in shown for label in card.points().filter(pl.col("points") != 0)["bin"])
    assert shell("predict card.bayes loans.csv -o out.csv").status == 0
    reasons = card.reasons(table)
    assert pl.read_csv("out.csv")[reasons.columns].rows() == reasons.rows()
    assert shell(f"evaluate {given} --cv 3 --report page.html").status == 0
    assert "Base points" in (tmp_path / "page.html").read_text()
    assert "does not apply" in shell("fit loans.csv --target status --increasing age -o m").err


def test_a_streamed_table_has_a_card_that_counts_all_rows(tmp_path, monkeypatch):
    table = loans(30_000)[0]
    table = table.filter((pl.col("status") == "good") | (pl.int_range(pl.len()) % 8 == 0))
    table.write_parquet(path := tmp_path / "loans.parquet")
    whole = bs.Scorecard().fit(table, "status").predict_proba(table)[:, 0]
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.sources.sample.MOST_ROWS", 10_000)
    card = bs.Scorecard().fit(path, "status")
    assert card.model_.details["sampled_rows"] < len(table)
    assert card.points(counts=True).filter(column="age")["rows"].sum() == len(table)
    assert_allclose(card.predict_proba(table)[:, 0].mean(), whole.mean(), rtol=0.05)


def test_the_additive_fit_is_ridge_logistic_regression(monkeypatch):
    from sklearn.linear_model import LogisticRegression

    monkeypatch.setattr("bayesift.fitting.additive.LEAST_GAIN", 1e-10)
    random = np.random.default_rng(0)
    places = (random.integers(4, size=(400, 2)) + np.array([0, 4])).astype(np.int32)
    labels, design = (
        (places.sum(axis=1) + random.integers(2, size=400)) % 3,
        np.eye(8)[places].sum(1),
    )
    prior = Prior(np.zeros((8, 2)), np.full(8, 2.0), np.zeros(7))
    values = fit_additive(places, labels, np.ones(400), prior, prior.mean).values
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(design, labels)
    assert_allclose(values @ contrasts(3), peer.coef_.T, atol=1e-4)


def test_runs_are_cut_where_the_values_jump():
    values, weights = np.array([0, 0.1, 5, 5.1, 5, 1, 1.0])[:, None], np.ones(7)
    assert best_runs(values, weights, 8, 0.1).tolist() == [0, 0, 1, 1, 1, 2, 2]
    assert best_runs(values, weights, 2, 0.1).tolist() == [0, 0, 1, 1, 1, 1, 1]
    assert not best_runs(values, weights, 8, 100).any()
