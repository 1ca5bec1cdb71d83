"""The semi-naive models beside R's bnclassify, and slow, literal versions of their formulas."""

import itertools
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import mixed

import bayesift as bs
from bayesift.fitting.selection import select_terms
from bayesift.fitting.stacking import contrasts_of
from bayesift.fitting.structure import information_gains, spanning_forest
from bayesift.forms.neighbours import as_points
from bayesift.stats.counts import Counts
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.columns import Columns, HeldOutColumns
from bayesift.terms.semi_naive.families import Families
from bayesift.terms.semi_naive.smoothing import Smoother

pytestmark = pytest.mark.filterwarnings("ignore:The local model keeps")

THIRDS = np.arange(60, dtype=np.int32) % 3


def close(first, second, tolerance=1e-9):
    assert_allclose(first, second, rtol=0, atol=tolerance)


@pytest.fixture(params=["housevotes84_complete", "bank_categorical_first600"])
def case(request, shared):
    expected = json.loads((shared / "reference/tan_aode.json").read_text())["cases"][request.param]
    if request.param.startswith("bank"):
        table, target = pl.read_csv(shared / "data/bank.csv", separator=";")[:600], "y"
    else:
        table = pl.read_csv(shared / "data/housevotes84.csv", null_values=["NA", "?"])
        table, target = table.drop_nulls(), "Class"
    return table[expected["features"]], table[target], expected


@pytest.mark.parametrize("criterion", ["loglik", "bic"])
def test_tan_equals_bnclassify(case, criterion):
    X, y, expected = case
    model = bs.TreeAugmentedNaiveBayes(shrinkage=0, criterion=criterion).fit(X, y)
    assert model.parents_ == expected[f"tan_{criterion}"]["parent"]
    close(model.predict_proba(X), expected[f"tan_{criterion}"]["posterior"])


def test_aode_equals_bnclassify(case):
    X, y, expected = case
    for shrinkage, name in ((0, "aode"), (1, "nb")):
        model = bs.AveragedOneDependence(shrinkage=shrinkage).fit(X, y)
        close(model.predict_proba(X), expected[name]["posterior"])


def test_mutual_information_equals_bnclassify(case):
    X, y, expected = case
    data = Labelled.of(X, y)
    gains = information_gains(data, [Axis.of(data.schema, at) for at in range(X.width)], False)
    np.fill_diagonal(gains, 0)
    close(gains / len(y), expected["conditional_mutual_information"])


def chained_levels(rows, seed, missing):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    codes = (random.choice(3, (rows, 4), p=[0.7, 0.2, 0.1]).cumsum(axis=1) + y[:, None]) % 3
    X = codes.astype(str).astype(object)
    X[random.random(X.shape) < missing] = None
    return X, y


def laplace(X, y, row, child, parent, k):
    """p(child | parent, class k) from the rows that have both; without a missing parent."""
    if row[child] is None:
        return 1.0
    among = (y == k) & np.not_equal(X[:, child], None)
    if parent is not None and row[parent] is not None:
        among &= X[:, parent] == row[parent]
    return ((X[among, child] == row[child]).sum() + 1) / (among.sum() + 3)


def test_tan_with_missing_values_equals_counting():
    (X, y), (new, _) = chained_levels(300, 0, 0.2), chained_levels(40, 1, 0.4)
    model = bs.TreeAugmentedNaiveBayes(shrinkage=0, priors="equal").fit(X, y)
    parents = [name and int(name[1:]) - 1 for name in model.parents_.values()]
    assert parents == [None, 0, 1, 2]

    def density(row, k):
        """Summed over the ways to complete the row."""
        ways = itertools.product(*("012" if value is None else [value] for value in row))
        links = list(enumerate(parents))
        return sum(np.prod([laplace(X, y, way, *link, k) for link in links]) for way in ways)

    joint = np.array([[density(row, k) for k in range(3)] for row in new])
    close(model.predict_proba(new), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("most", [1, 4])
def test_aode_with_missing_values_equals_counting(most):
    (X, y), (new, _) = chained_levels(300, 0, 0.2), chained_levels(40, 1, 0.5)
    model = bs.AveragedOneDependence(shrinkage=0, priors="equal", max_parents=most).fit(X, y)
    assert len(model.parents_) == most

    def density(row, k):
        parents = [at for name in model.parents_ if row[at := int(name[1:]) - 1] is not None]
        factors = [
            [laplace(X, y, row, child, None if child == at else at, k) for child in range(4)]
            for at in parents or [None]
        ]
        return np.prod(factors, axis=1).mean()

    joint = np.array([[density(row, k) for k in range(3)] for row in new])
    close(model.predict_proba(new), joint / joint.sum(axis=1, keepdims=True))
    close(model.score_samples(new), np.log(joint.mean(axis=1)))


@pytest.mark.parametrize(
    "kind", [bs.GroupedNaiveBayes, bs.TreeAugmentedNaiveBayes, bs.AveragedOneDependence]
)
def test_smoothed_tables_are_a_distribution(kind, untempered):
    model = kind().fit(*chained_levels(2000, 0, 0.1))
    cells = np.array(list(itertools.product("012", repeat=4)), object)
    close(np.exp(model.score_samples(cells)).sum(), 1, 1e-3)


def test_a_missing_value_in_a_group_sums_its_column_out(untempered):
    model = bs.GroupedNaiveBayes().fit(*chained_levels(20_000, 0, 0))
    assert [len(group) for group in model.groups_] == [4]
    cells = np.array(list(itertools.product("012", repeat=4)), object)
    joint = model.predict_proba(cells) * np.exp(model.score_samples(cells))[:, None]
    for column in range(4):
        summed = joint.reshape(3, 3, 3, 3, 3).sum(axis=column, keepdims=True).repeat(3, column)
        blanked = cells.copy()
        blanked[:, column] = None
        expected = summed / summed.sum(axis=-1, keepdims=True)
        close(model.predict_proba(blanked), expected.reshape(-1, 3), 0.03)


@pytest.mark.parametrize("folds", [None, THIRDS])
def test_held_out_evidence_equals_refitting(folds):
    data = Labelled.of(*mixed(60)).in_folds(folds, 1 if folds is None else 3)
    axes = [Axis.of(data.schema, 3), Axis.of(data.schema, 0, np.arange(-2.0, 4))]
    pairs = np.array([[0, 0], [1, 0], [1, 1]])
    columns = HeldOutColumns(Counts.of(data, Grid.of_axes(axes)), 1.0)
    contrasts = columns.contrasts(data, np.array([[0, -1], [1, 2]]))
    units = np.arange(60) if folds is None else folds
    for row, (at, curve) in itertools.product(range(0, 60, 2), pairs):
        term = Columns.of([axes[at]], np.eye(2)[[curve]], 1.0)
        counts = term.summarize(data[np.flatnonzero(units != units[row])].in_folds(None)).counts
        expected = term.values(counts[0])[term.grid.locate(data.block[row : row + 1])[0, 0]]
        # A number's left-out row still has its small part in the ranks and the variance.
        tolerance = 0.1 if at and folds is None else 1e-9
        odds = np.exp(np.insert(contrasts[at + curve, :, row], data.labels[row], 0))
        close(odds / odds.sum(), np.exp(expected) / np.exp(expected).sum(), tolerance)


@pytest.mark.parametrize("seed", range(5))
def test_the_forest_has_the_most_gain(seed):
    gains = np.random.default_rng(seed).normal(size=(5, 5))
    gains += gains.T
    parents = spanning_forest(gains, 0.0)
    links = list(itertools.combinations(range(5), 2))
    steps = np.array([np.eye(5)[a] - np.eye(5)[b] for a, b in links])
    best = max(
        sum(gains[links[at]] for at in chosen)
        for size in range(1, 5)
        for chosen in itertools.combinations(range(len(links)), size)
        if np.linalg.matrix_rank(steps[list(chosen)]) == size  # no cycle
    )
    close(sum(gains[link] for link in enumerate(parents) if link[1] >= 0), max(best, 0))


@pytest.mark.parametrize(("folds", "tolerance"), [(None, 0.04), (THIRDS, 1e-9)])
def test_held_out_tables_equal_refitting(folds, tolerance):
    """The back-off's lift and overall shares still see a little of a row that is left out."""
    data = Labelled.of(*chained_levels(60, 0, 0.1)).in_folds(folds, 1 if folds is None else 3)
    term = Families.of([Axis.of(data.schema, at) for at in range(3)], [(0, 1, 2)], Smoother())
    found = term.held_out_evidence(term.held_out(data), data).T
    units = np.arange(60) if folds is None else folds
    expected = np.empty(found.shape)
    for row in range(60):
        others = data[np.flatnonzero(units != units[row])].in_folds(None)
        values = term.values(term.summarize(others).counts[0])
        expected[row] = values[term.grid.locate(data.block)[row, 0]]
    assert np.abs(np.diff(found - expected)).mean() < tolerance
    seen = term.values(term.summarize(data).counts.sum(axis=0))[term.grid.locate(data.block)[:, 0]]
    assert np.abs(np.diff(seen - expected)).mean() > 0.1


def test_selection_drops_a_term_that_later_ones_replace():
    random = np.random.default_rng(0)
    y = np.arange(4000, dtype=np.int32) % 2
    first, second = random.normal(size=(2, 4000)) + y - 0.5
    blurred = (first + second + 0.7 * random.normal(size=4000)) * 0.3
    evidence = np.array([[0 * y, odds] for odds in (blurred, first, second)])
    contrasts, start, row_weights = contrasts_of(evidence, y), np.zeros((1, 4000)), np.ones(4000)
    assert select_terms(contrasts[:2].copy(), start, row_weights)[0] == 1
    assert select_terms(contrasts, start, row_weights).tolist() == [0, 1, 1]


def literal_local_evidence(form, point):
    """Of a point with three numbers and two levels, and its least squared distance."""
    apart = form.points - point
    apart[:, 3:] = np.where(np.isnan(apart[:, 3:]), np.nan, apart[:, 3:] != 0)
    parts = np.where(np.isnan(apart), np.r_[point[:3] ** 2 + 1, 2, 2], apart**2 * [1, 1, 1, 2, 2])
    squares = (parts * form.relevance)[:, ~np.isnan(point)].sum(axis=1)
    distances, low, high = squares + 1e-6 - squares.min(), 1e-7, 1e15
    for _ in range(60):
        reach = (low * high) ** 0.5
        weights = form.weights * (1 - distances / reach).clip(0)
        low, high = (reach, high) if weights.sum() < form.wanted else (low, reach)
    by_class = np.eye(3)[form.labels].T * weights
    prior = np.bincount(form.labels, form.weights) / form.weights.sum()
    evidence = np.log((by_class.sum(axis=1) / prior + 0.5) / (weights.sum() + 0.5))
    for column, values in enumerate(apart.T):
        seen, first, second = (by_class @ np.nan_to_num(values * 0 + values**p) for p in range(3))
        if not seen.sum() or (column >= 3 and first.sum() > (1 - 1e-9) * seen.sum()):
            continue
        centre = first.sum() / seen.sum()
        if column >= 3:
            evidence += np.log((seen - first + 4 * (1 - centre)) / (seen + 4))
            continue
        scatter = second - first**2 / seen.clip(1e-300)
        variance = (scatter + 10 * (second.sum() / seen.sum() - centre**2)) / (seen + 10) + 0.1
        evidence += stats.t.logpdf(0, 6, (first + centre / 2) / (seen + 0.5), variance**0.5)
    return form.strength * evidence, squares.min()


@pytest.mark.parametrize("rows", [700, 3000], ids=["exhaustive", "k-d tree"])
@pytest.mark.parametrize("outlier", [0, 1e4])
@pytest.mark.parametrize("wanted", [1, 15, 5000])
def test_the_neighbours_equal_a_literal_search(wanted, outlier, rows):
    """An outlier squeezes the other rows closer together than single precision can tell."""
    X, y = mixed(rows)
    X = X.with_columns(pl.col("a", "b", "c") + pl.Series(outlier * (np.arange(rows) == 5)))
    weights = np.random.default_rng(0).integers(1, 4, rows)
    model = bs.LocalNaiveBayes(n_neighbors=wanted).fit(X, y, sample_weight=weights).model_
    (form,), block = model.forms, Labelled.of(mixed(20, seed=1)[0], y[:20], like=model.schema).block
    form.add_to(block, found := np.zeros((20, 3)))
    assert bool(len(form._search._boxes)) == (rows > 2048)
    points = as_points(block, form.centre, form.scale).astype(float)
    expected, least = zip(*(literal_local_evidence(form, point) for point in points), strict=True)
    close(np.diff(found), np.diff(expected), 1e-4)
    close(form.nearest_squares(block) * (~np.isnan(points) @ form.relevance), least)


def test_forms_whose_parts_disagree_are_unsound():
    X, y = mixed()
    local, average = (k().fit(X, y).model_ for k in (bs.LocalNaiveBayes, bs.AveragedOneDependence))
    (kept,), (mean,) = local.forms, average.forms
    for model, form in (
        (local, replace(kept, labels=kept.labels + 1)),
        (local, replace(kept, points=kept.points[:-1])),
        (local, replace(kept, weights=kept.weights * 0)),
        (local, replace(kept, relevance=kept.relevance[1:])),
        (average, replace(mean, length=0)),
        (average, replace(mean, length=mean.length - 1)),
        (average, replace(mean, values=mean.values[1:])),
    ):
        assert model.is_sound()
        assert not replace(model, forms=(form,)).is_sound()
