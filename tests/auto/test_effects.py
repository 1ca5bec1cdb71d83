"""The level effects of AutoBayes, against known truths."""

import gc
import itertools
import weakref
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from tables import shops

import bayesift as bs
from bayesift.auto import boosted_trees, planning, sample
from bayesift.auto.effects.backfitting import Backfit
from bayesift.auto.effects.design import Design
from bayesift.auto.effects.passes import Gradients
from bayesift.auto.effects.posterior import Posterior
from bayesift.forms.level_effects import Combinations, LevelEffects
from bayesift.model.attribution import ClassContrast
from bayesift.model.averaging import rescoring, route_of
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def excess(model, table, truth):
    """The log loss on new rows, less that of the true probabilities."""
    return (truth * (np.log(truth) - model.predict_log_proba(table))).sum(axis=1).mean()


def effects_of(model):
    forms = model.model_.forms[0].trusted
    return next((form for form in forms if isinstance(form, LevelEffects)), None)


def named(codes):
    return pl.DataFrame(np.char.add("v", codes.astype(str)), orient="row")


@pytest.mark.parametrize("classes", [2, 3])
def test_the_true_tables_are_found_and_named(classes):
    model = bs.AutoBayes().fit(*shops(30_000, classes=classes)[:2])
    lines = " / ".join(line for line, _, _ in model.model_.details["terms"])
    assert "slopes of price by shop" in lines
    assert "effects of shop by brand" in lines or "effects of brand by shop" in lines
    new, _, truth = shops(5000, 1, classes)
    assert excess(model, new, truth) < 0.022 * classes - 0.015


def fixed_fit(rows, classes, sweeps):
    drawn = sample.draw_sample(
        Labelled.of(*shops(6000, 0, classes, 20)[:2]), np.random.default_rng(0)
    )
    design = Design(drawn, drawn.axes(8), rows)
    fit = Backfit(design, None)
    for members, slope, variance in (
        ((), None, 100),
        ((2,), None, 0.3),
        ((2, 3), None, 0.5),
        ((2,), 0, 0.2),
    ):
        fit.add(design.table(members, slope), variance)
    fit.sweep(sweeps)
    return design, fit


@pytest.mark.parametrize("classes", [2, 3])
def test_backfitting_reaches_the_posterior_mode(classes):
    design, fit = fixed_fit(6000, classes, 400)
    blocks = [
        np.eye(len(cells))[rows, first:]
        * (factors[:, None] if len(factors) else 1)
        * variance[0] ** 0.5
        for (cells, rows, factors, first), variance in zip(fit.tables, fit.variances, strict=True)
    ]
    exact = LogisticRegression(tol=1e-8, solver="newton-cholesky").fit(
        X := np.hstack(blocks[1:]), design.data.labels
    )
    assert_allclose(fit.shares.T, exact.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_each_pass_gains_and_they_end_at_the_mode_of_all_rows(classes):
    (design, part), (whole, fit) = fixed_fit(1500, classes, 10), fixed_fit(6000, classes, 200)
    posterior, losses = Posterior.of(part, design.axes), []
    for _ in range(30):
        scores = np.zeros((6000, classes)) + posterior.log_prior
        posterior.form(np.ones(4)).add_to(whole.data.block, scores)
        losses.append(np.mean(np.log(np.exp(scores).sum(1)) - scores[range(6000), fit.labels]))
        posterior = posterior.stepped(posterior.sums(whole.data))
    best = fit.loss(np.arange(6000), np.ones(6000)) / 6000
    assert (np.diff(losses[:5]) < 0).all()
    assert losses[4] - best < 0.25 * (losses[0] - best)
    assert losses[-1] == pytest.approx(best, abs=1e-3)


def test_rows_past_the_sample_still_help_by_every_entrance(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "SAMPLE", sample.Budget(most_rows=10_000))
    (table, y, _), (new, _, truth) = shops(90_000), shops(5000, 1)
    table = table.with_columns(y=y)
    losses = [
        excess(bs.AutoBayes().fit(table[:n], "y"), new, truth) for n in (10_000, 30_000, 90_000)
    ]
    assert losses[1] < 0.7 * losses[0]
    assert losses[2] < 0.7 * losses[1]
    table.write_parquet(tmp_path / "shops.parquet")
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 50_000)
    streamed = bs.AutoBayes().fit(tmp_path / "shops.parquet", "y")
    assert excess(streamed, new, truth) == pytest.approx(losses[2], abs=1e-4)


def test_the_sums_of_a_pass_merge_and_take_weights_as_frequencies():
    design, fit = fixed_fit(1500, 3, 2)
    summarize, data = Gradients(Posterior.of(fit, design.axes)).summarize, design.data
    assert_allclose(summarize(data[:400]).merge(summarize(data[400:])).sums, summarize(data).sums)
    copies = np.arange(1500) % 3
    weighted, repeated = replace(data, weights=1.0 * copies), data[np.arange(1500).repeat(copies)]
    assert_allclose(summarize(weighted).sums, summarize(repeated).sums, atol=1e-9)
    assert not summarize(data[:0]).sums.any()


def test_a_rare_class_keeps_its_rate_past_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE", sample.Budget(most_rows=8000))
    random = np.random.default_rng(0)
    codes = random.integers(200, size=(120_000, 2))
    truth = expit(random.normal(size=200)[codes[:, 0]] - 4.5)
    model = bs.AutoBayes().fit(named(codes), random.random(len(truth)) < truth)
    found = model.predict_proba(named(codes[:5000]))[:, 1]
    assert found.mean() == pytest.approx(truth[:5000].mean(), rel=0.12)
    assert np.corrcoef(found, truth[:5000])[0, 1] > 0.9


def test_the_passes_let_the_sample_go(monkeypatch):
    drawn = []

    def draw(*arguments):
        drawn.append(weakref.ref((rows := sample.draw_sample(*arguments)).data.labels))
        return rows

    monkeypatch.setattr(planning, "draw_sample", draw)
    plan = bs.AutoBayes().plan(Labelled.of(*shops(3000)[:2]))
    gc.collect()
    assert plan.then
    assert drawn[0]() is None


def test_a_pair_that_trees_miss_is_found_without_many_levels():
    cards = np.random.default_rng(0).integers(13, size=(9000, 5))
    pairs = sum(cards[:, a] == cards[:, b] for a, b in itertools.combinations(range(5), 2))
    model = bs.AutoBayes().fit(cards[:8000], pairs[:8000] > 0)
    assert model.score(cards[8000:], pairs[8000:] > 0) > 0.98


@pytest.mark.parametrize("rows", [400, 2500])
def test_many_levels_of_noise_give_the_prior_and_keep_their_coverage(rows):
    losses, errors, kept = [], [], 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        shares = 1 / np.arange(1, rows // 4 + 1) ** 0.5
        table = named(random.choice(len(shares), (rows + 2000, 8), p=shares / shares.sum()))
        y = (random.random(rows + 2000) < 0.3).astype(int)
        model = bs.AutoBayes().fit(table[:rows], y[:rows])
        losses.append(excess(model, table[rows:], np.array([[0.7, 0.3]])))
        kept += effects_of(model) is not None
        sets = model.decide(table[rows:], error_rate=0.1)["candidates"]
        errors.append(
            np.mean([label not in own for label, own in zip(y[rows:], sets, strict=True)])
        )
    assert np.mean(losses) < 3 / rows
    assert kept <= 1
    assert np.mean(errors) < 0.115


def test_rows_of_one_group_do_not_vouch_for_a_combination():
    random = np.random.default_rng(0)
    codes, y = random.integers(100, size=(3000, 3)), random.integers(2, size=3000)
    rows = np.arange(1000).repeat(6)
    model = bs.AutoBayes().fit(named(codes[rows]), y[rows], groups=rows)
    assert excess(model, named(codes[1000:]), np.array([[0.5, 0.5]])) < 0.005
    assert np.abs(model.predict_proba(named(codes[:1000])) - 0.5).max() < 0.15


def test_no_combination_of_a_few_rows_is_stored():
    table, y, _ = shops(9000)
    model = bs.AutoBayes().fit(table, y)
    form = effects_of(model)
    slots = form.grid.slots(
        model.model_.prepare(Labelled.of(table, y, like=model.model_.schema).block)
    )
    combined = [cells for cells in form.tables if len(cells.axes) > 1]
    assert combined
    assert all(
        np.bincount(cells.locate(slots), minlength=len(cells))[1:].min() >= 5 for cells in combined
    )


def test_an_id_that_recurs_is_a_feature_when_kept_and_its_rare_combinations_are_told_of():
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 1501) ** 0.7
    who = random.choice(1500, 12_000, p=shares / shares.sum())
    what = (who + random.integers(3, size=len(who))) % 30
    odds = random.normal(size=1500)[who] + random.normal(0, 1.5, (1500, 30))[who, what]
    table = named(np.column_stack([who, what])).rename(
        {"column_0": "customer_id", "column_1": "shelf"}
    )
    table = table.with_columns(y=random.random(len(who)) < expit(odds))
    with pytest.warns(bs.Notice, match="--keep 'customer_id'.*will recur in use"):
        without = bs.AutoBayes().fit(table[2000:], "y")
    with pytest.warns(bs.Notice, match="combinations of the values of 'customer_id'.*two training"):
        kept = bs.AutoBayes().fit(table[2000:], "y", keep="customer_id")
    assert kept.score(table[:2000], "y") > without.score(table[:2000], "y") + 0.1


def test_a_few_rare_levels_do_not_let_the_model_keep_combinations_of_two_rows():
    random = np.random.default_rng(0)
    country = np.r_[random.integers(70, size=5910), 70 + np.arange(90) // 3]
    agent = random.integers(12, size=len(country))
    odds = random.normal(0, 1.5, (100, 12))[country, agent] + 9 * (country >= 70) * (
        country % 2 - 0.5
    )
    model = bs.AutoBayes().fit(named(np.c_[country, agent]), random.random(6000) < expit(odds))
    assert "columns_with_rare_levels" in model.model_.details
    assert any(" by " in description for description, *_ in model.model_.details["terms"])
    assert "columns_in_rare_combinations" not in model.model_.details


def test_a_search_finds_the_cells_that_a_list_of_all_combinations_does():
    random = np.random.default_rng(0)
    keys = np.unique(random.integers(900 * 700, size=5000))
    cells = Combinations((1, 0), (900, 700), keys)
    wanted = np.r_[keys, 0, 900 * 700 - 1, random.integers(900 * 700, size=5000)]
    slots = np.array([wanted % 700, wanted // 700], np.int32)
    assert (cells.locate(slots) == cells.by_key[wanted]).all()


def test_a_column_is_left_out_as_by_scoring_again():
    table, y, _ = shops(8000, classes=3, levels=100)
    model = bs.AutoBayes().fit(table, y)
    form, schema = effects_of(model), model.model_.derived_schema
    block = model.model_.prepare(Labelled.of(table, y, like=model.model_.schema).block[:200])
    first, parts = np.arange(50, dtype=np.int32) % 3, np.zeros((2, 4, 50))
    routes = (
        route_of(form, schema, block[50:]),
        rescoring(form.add_to, range(4), schema, block[50:]),
    )
    for route, own in zip(routes, parts, strict=True):
        route(ClassContrast(schema, 3, block[:50], first, (first + 1) % 3, own))
    assert np.abs(parts[1]).mean() > 0.1
    assert_allclose(*parts, atol=1e-9)


def test_no_cliff_at_the_levels_that_trees_tell_apart():
    def loss(levels, seed):
        random = np.random.default_rng(seed)
        codes, x = random.integers(levels, size=(4000, 1)), random.normal(size=4000)
        odds = random.normal(size=levels)[codes[:, 0]] + x
        table, y = named(codes).with_columns(x=x), random.random(4000) < expit(odds)
        truth = expit(np.column_stack([-odds, odds]))
        return excess(bs.AutoBayes().fit(table[:2000], y[:2000]), table[2000:], truth[2000:])

    under, over = (np.mean([loss(levels, seed) for seed in range(5)]) for levels in (60, 64))
    assert over < under + 0.002


def test_trees_take_more_rows_only_while_they_gain(monkeypatch):
    monkeypatch.setattr(boosted_trees, "FIRST_ROWS", sample.Budget(8000))
    monkeypatch.setattr(boosted_trees, "GROWTH", 2)
    random = np.random.default_rng(0)
    X = random.random((100_000, 6))

    def rows(odds):
        model = bs.AutoBayes().fit(X, random.random(len(X)) < expit(odds))
        return model.model_.details["rows_of_trees"]

    assert rows(4 * np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 1]) * np.sin(9 * X[:, 2])) == len(X)
    assert rows(2.0 * (X[:, 0] > 0.5)) < len(X) / 2
