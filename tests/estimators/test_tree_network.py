"""TAN sums out a missing value, as adding up the joint probabilities of its completions does."""

import itertools

import numpy as np
import polars as pl
import pytest
from engines import ENGINES, score
from numpy.testing import assert_allclose

import bayesift as bs
from bayesift.export import tree_network

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
PARENTS, LEVELS = [None, 0, 1, 1, 3, 0], ["p", "q", "r"]


def tree_table(rows=1500):
    """Each column mostly repeats its parent, shifted by the class."""
    random = np.random.default_rng(0)
    y, columns = random.integers(0, 3, rows), []
    for parent in PARENTS:
        usual = y if parent is None else (columns[parent] + (y == 1)) % 3
        columns.append(np.where(random.random(rows) < 0.65, usual, random.integers(0, 3, rows)))
    return pl.DataFrame({f"c{at}": np.take(LEVELS, codes) for at, codes in enumerate(columns)}), y


def every_pattern(table):
    """A row for each set of missing columns."""
    patterns = list(itertools.product([False, True], repeat=table.width))
    pairs = zip(table.iter_rows(), patterns, strict=False)
    rows = [[None if gone else x for x, gone in zip(*pair, strict=True)] for pair in pairs]
    return pl.DataFrame(rows, table.schema, orient="row")


@pytest.mark.parametrize("settings", [{"shrinkage": 0}, {"shrinkage": 0.3, "alpha": 0}, {}])
def test_missing_values_are_summed_out(settings, untempered):
    table, y = tree_table()
    model = bs.TreeAugmentedNaiveBayes(**settings).fit(table, y)
    assert sum(parent is not None for parent in model.parents_.values()) == 5
    whole = pl.DataFrame(list(itertools.product(LEVELS, repeat=6)), table.schema, orient="row")
    joint = model.predict_proba(whole) * np.exp(model.score_samples(whole))[:, None]
    rows, cells = every_pattern(table), whole.to_numpy()
    sums = np.array(
        [
            joint[((cells == row) | np.equal(row, None)).all(axis=1)].sum(0)
            for row in rows.to_numpy()
        ]
    )
    # With "auto", an observed root has a table that is smoothed in another way.
    tolerance = 1e-9 if settings else 0.01
    assert_allclose(model.predict_proba(rows), sums / sums.sum(1)[:, None], atol=tolerance)
    assert_allclose(model.predict_proba(rows.fill_null("new")), model.predict_proba(rows))


def test_a_level_without_training_rows_is_summed_out_too():
    table, y = tree_table()
    table[0, "c1"], weights = "other", np.arange(len(y)) > 0
    model = bs.TreeAugmentedNaiveBayes(shrinkage=0).fit(table, y, weights)
    without = table[:1].with_columns(c1=pl.lit(None, pl.String))
    assert_allclose(model.predict_proba(table[:1]), model.predict_proba(without))


def test_many_children_of_a_missing_parent_do_not_underflow():
    random = np.random.default_rng(0)
    hub, y = random.integers(0, 60, 6000), random.integers(0, 2, 6000)
    noisy = np.where(random.random((250, 6000)) < 0.5, hub + y, random.integers(0, 60, (250, 6000)))
    table = pl.DataFrame(np.vstack([hub, noisy]).T).cast(pl.String)
    model = bs.TreeAugmentedNaiveBayes(shrinkage=0).fit(table.to_numpy(), y)
    rows = np.repeat(table[:1].to_numpy(), 61, axis=0)
    rows[:, 0] = [None, *map(str, range(60))]
    logs = model.score_samples(rows)
    assert logs[0] < -720
    assert_allclose(logs[0], np.logaddexp.reduce(logs[1:]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("settings", [{"shrinkage": 0, "alpha": 0}, {}])
def test_exports_sum_them_out_alike(engine, settings):
    table, y = tree_table(300)
    model, rows = bs.TreeAugmentedNaiveBayes(**settings).fit(table, y), every_pattern(table)
    assert_allclose(score(engine, model, rows).probabilities, model.predict_proba(rows), atol=1e-9)


def test_a_query_too_large_for_that_gives_such_rows_a_reason(monkeypatch):
    monkeypatch.setattr(tree_network, "MOST_OPERATIONS", 10)
    table, y = tree_table()
    model, rows = bs.TreeAugmentedNaiveBayes(shrinkage=0).fit(table, y), every_pattern(table)
    parents = list(set(model.parents_.values()) - {None})
    whole = rows.select(pl.all_horizontal(pl.col(parents).is_not_null()))[:, 0].to_numpy()
    scored = score("sqlite", model, rows)
    assert [reason is None for reason in scored.reasons] == whole.tolist()
    assert_allclose(scored.probabilities[whole], model.predict_proba(rows)[whole], atol=1e-9)
