"""The interface of auto's components, and their passes over all the rows."""

import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from tables import mixed

import bayesift as bs
from bayesift.auto import boosted_trees, planning, sample
from bayesift.auto.component import Component, Request, Stacker
from bayesift.auto.effects import mixed_model
from bayesift.auto.feature_space import summed
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.columns import GridCounts


class Tally(GridCounts):
    def estimate(self, statistic, summary):
        raise AssertionError("Only the last plan is estimated.")


class BestPair(Component):
    """One pass finds the pair of categories that says most, and a second counts its table."""

    name, prior_weight = "the best pair", 1.0

    def cross_fit(self, stacker):
        axes = Grid.of_levels(self.sample.data.schema, range(3)).axes
        pairs = Grid(axes, ((0, 1), (0, 2), (1, 2)))
        return Request((Tally(pairs),), partial(self.choose, pairs))

    def choose(self, pairs, summary):
        tables = pairs.split(summary.parts[0].counts[0])
        best = np.argmax([np.abs(table[0] - table[1]).sum() for table in tables])
        self.grid = replace(pairs, tables=(pairs.tables[best],))
        return Request((Tally(self.grid),), self.estimate)

    def estimate(self, summary):
        self.counts = summary.parts[0].counts[0]
        by_fold = Counts.of(self.sample.data, self.grid).counts
        places = self.grid.locate(self.sample.data.block)[:, 0]
        return self.sample.out_of_fold(
            lambda fold, rows: np.log(self.counts - by_fold[fold] + 1)[:, places[rows]]
        )

    def form(self, weight):
        return Lookup(self.grid, weight * np.log(self.counts + 1).T.copy())


def test_a_component_learns_from_all_rows_in_two_passes(monkeypatch):
    random = np.random.default_rng(0)
    codes = random.integers(40, size=(32_000, 3))
    table = pl.DataFrame(np.char.add("level ", codes.astype(str)), orient="row")
    y = random.integers(2, size=(40, 40))[codes[:, 0], codes[:, 2]]
    monkeypatch.setattr(sample, "SAMPLE", sample.Budget(most_rows=1000))
    assert bs.AutoBayes().fit(table[2000:], y[2000:]).score(table[:2000], y[:2000]) < 0.7

    monkeypatch.setattr(planning, "COMPONENTS", (BestPair, *planning.COMPONENTS))
    model = bs.AutoBayes().fit(table[2000:], y[2000:])
    assert model.score(table[:2000], y[:2000]) > 0.99
    assert model.model_.details["terms"][0][0] == "the best pair"
    assert model.model_.details["rows_in_sample"] == 1000
    assert model.model_.calibration is not None


def test_without_a_pass_the_plan_is_plain_and_lets_the_sample_go(monkeypatch):
    drawn = []

    def draw(*arguments):
        rows = sample.draw_sample(*arguments)
        drawn.extend(map(weakref.ref, (rows, rows.data, rows.data.labels)))
        return rows

    monkeypatch.setattr(planning, "draw_sample", draw)
    plan = bs.AutoBayes().plan(Labelled.of(*mixed(600)))
    assert plan.then is None
    assert [reference() for reference in drawn] == [None] * 3


def cross_fitted(rows):
    stacker = Stacker(rows, np.random.default_rng(0), 1)
    for kind in planning.COMPONENTS:
        if (evidence := (component := kind(rows)).cross_fit(stacker)) is not None:
            stacker.evidence[component] = evidence
    return stacker.evidence


def test_no_component_has_seen_the_labels_of_the_rows_that_validate_it(monkeypatch):
    monkeypatch.setattr(boosted_trees, "MOST_TREES", 10)
    table, y = mixed(300)
    table = table.with_columns(shop=pl.Series([f"shop {at % 70}" for at in range(300)]))
    # Its tables and their variances are chosen on all the folds: test_effects.py holds it to noise.
    monkeypatch.setattr(mixed_model, "MOST_CLASSES", 0)
    rows = sample.draw_sample(Labelled.of(table, y), np.random.default_rng(0))
    fold, labels = rows.held_out[0], rows.data.labels.copy()
    labels[fold] = (labels[fold] + 1) % 3
    changed = replace(rows, data=replace(rows.data, labels=labels))
    before, after = (np.array([*cross_fitted(each).values()]) for each in (rows, changed))
    assert len(before) >= 9  # those of text, dates and very wide tables stay out
    np.testing.assert_allclose(after[:, :, fold], before[:, :, fold], atol=1e-9)
    assert not any(map(np.allclose, after, before))


@pytest.mark.parametrize("padding", [0, 60])
def test_forms_give_what_the_folds_gave_and_their_sum_is_one_form(padding):
    """A form is fitted to all rows and the evidence to four fifths, so they differ by noise."""
    (table, y), random = mixed(1900), np.random.default_rng(0)
    noise = random.normal(size=(1900, 1)) + 0.02 * random.normal(size=(padding, 1900, 1))
    table = table.with_columns(pl.Series(f"x{at}", x[:, 0]) for at, x in enumerate(noise))
    rows = sample.draw_sample(Labelled.of(table, y), random)

    def scored(form):
        assert form.is_valid(rows.data.schema, 3)
        form.add_to(rows.data.block, out := np.zeros((1900, 3)))
        return out.T

    smooth = {each: evidence for each, evidence in cross_fitted(rows).items() if each.smooth}
    forms = [component.form(0.5) for component in smooth]
    for form, evidence in zip(forms, smooth.values(), strict=True):
        assert np.abs(2 * scored(form) - evidence).mean() < 0.3 * evidence.std()
    (joint,) = summed(forms)
    np.testing.assert_allclose(scored(joint), sum(map(scored, forms)), atol=1e-9)
