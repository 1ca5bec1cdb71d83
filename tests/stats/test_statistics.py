"""The laws that every statistic obeys."""

import importlib
import inspect
import pkgutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tables import mixed

import bayesift
from bayesift.auto.effects.passes import CellSums
from bayesift.stats import wide
from bayesift.stats.both import Both
from bayesift.stats.counts import Counts
from bayesift.stats.frequencies import Frequencies
from bayesift.stats.moments import Moments
from bayesift.stats.ngram_counts import NgramCounts
from bayesift.stats.ranges import Ranges
from bayesift.stats.scatter import FEW_FOLDS, Scatter
from bayesift.stats.statistic import Statistic
from bayesift.stats.summary import Summary
from bayesift.stats.sums import Sums
from bayesift.stats.wide import KeptRows, summarize_jointly
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled
from bayesift.terms.joint import joint_categories

ROWS = 30


def with_documents(data):
    """A row's document spells its first and last number."""
    documents = np.array(
        [" ".join(map(str, row)) for row in data.block.numbers[:, [0, -1]].round()], object
    )
    return replace(data, block=data.block.with_texts({"note": documents}))


SUMMARIZE = {
    Moments: lambda data: Moments.of(data, data.schema.numeric),
    Ranges: lambda data: Ranges.of(data, data.schema.numeric),
    Sums: lambda data: Sums.of(data, data.schema.numeric, lenient=True),
    Frequencies: lambda data: Frequencies.of(data, data.schema.numeric),
    Counts: lambda data: Counts.of(data, Grid.of_levels(data.schema, data.schema.categorical)),
    Scatter: lambda data: Scatter.of(data, joint_categories(data.schema)),
    KeptRows: lambda data: summarize_jointly(data, joint_categories(data.schema), pooled=True),
    NgramCounts: lambda data: NgramCounts.of(with_documents(data), "note"),
    Both: lambda data: Both(SUMMARIZE[Ranges](data), SUMMARIZE[Scatter](data)),
}
every_statistic = pytest.mark.parametrize(
    "summarize", SUMMARIZE.values(), ids=[each.__name__ for each in SUMMARIZE]
)


@st.composite
def frames(draw):
    """Column c repeats a few whole numbers, as counts and codes do."""
    classes, seed = draw(st.sampled_from([2, 5])), draw(st.integers(0, 10**6))
    X, y = mixed(ROWS, classes, seed, draw(st.sampled_from([0, 0.02, 0.4])))
    return X.with_columns(pl.col("c").round().abs()), y


tables = frames().map(lambda frame: Labelled.of(*frame))
cuts = st.integers(0, ROWS)


@pytest.fixture(autouse=True, scope="module")
def rows_are_kept_in_narrow_tables():
    """All 30 rows are then kept for five classes. For two, they turn into a scatter at about 18."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wide, "AFFORDABLE", 0)
        yield


def contents(statistic):
    """What a statistic says, by name, without the choices of layout that are its own."""
    match statistic:
        case Both(first, second):
            return contents(first) | {("second", k): v for k, v in contents(second).items()}
        case KeptRows(data, categories):
            marginals = dict(enumerate(statistic.marginals()))
            return contents(Scatter.of(data, categories)) | marginals
        case Scatter(owners):
            products = statistic._with_flags(tuple(sorted(set(owners)))).products
            pairs = np.broadcast_to(statistic.pair_freedom(False), statistic.scatter.shape)
            return dict(enumerate(statistic.marginals()), products=products, pairs=pairs)
        case NgramCounts(_, shape, keys, weight):
            return {"shape": np.array(shape), "keys": keys, "weight": weight}
        case Sums(_, weight, sums):
            return {"weight": np.broadcast_to(weight, sums.shape), "sums": sums}
        case Frequencies(columns, codes, counts):
            tables = zip(columns, codes.known, codes.starts, strict=False)
            return {
                (column, value): counts[:, :, start + 1 + at]
                for column, values, start in tables
                for at, value in enumerate(values)
                if counts[:, :, start + 1 + at].any()
            }
    return {name: value for name, value in vars(statistic).items() if isinstance(value, np.ndarray)}


def assert_same(first, second):
    first, second = contents(first), contents(second)
    assert first.keys() == second.keys()
    for name, value in first.items():
        assert_allclose(value, second[name], 1e-9, 1e-9, err_msg=str(name), strict=True)


def summary_of(summarize, data):
    rows = np.bincount(data.cells, minlength=np.prod(data.shape)).reshape(data.shape) * 1.0
    return Summary(data.schema, data.classes, rows, rows, (summarize(data),))


def descendants(base):
    return {each for child in base.__subclasses__() for each in (child, *descendants(child))}


def test_every_statistic_is_listed():
    for module in pkgutil.walk_packages(bayesift.__path__, "bayesift."):
        if module.name != "bayesift.__main__":
            importlib.import_module(module.name)
    concrete = {each for each in descendants(Statistic) if not inspect.isabstract(each)}
    # CellSums has no axis of classes and serves one plan. tests/auto/test_effects.py merges it.
    assert concrete - {CellSums} == set(SUMMARIZE)
    data = Labelled.of(*mixed(ROWS, 5))
    assert [type(summarize(data)) for summarize in SUMMARIZE.values()] == list(SUMMARIZE)


@every_statistic
@given(tables, cuts, cuts)
def test_merging_in_any_grouping_equals_concatenating(summarize, data, one, other):
    low, high = sorted((one, other))
    a, b, c = (summarize(data[rows]) for rows in (slice(low), slice(low, high), slice(high, None)))
    for merged in (a.merge(b).merge(c), c.merge(a.merge(b)), b.merge(c).merge(a)):
        assert_same(merged, summarize(data))


@every_statistic
@given(tables)
def test_an_empty_statistic_is_neutral(summarize, data):
    whole = summarize(data)
    for empty in (summarize(data[:0]), whole.take(np.array([-1]))):
        assert_same(whole.merge(empty), whole)
        assert_same(empty.merge(whole), whole)


@every_statistic
@given(tables, st.lists(st.integers(0, 4), min_size=ROWS, max_size=ROWS))
def test_integer_weights_equal_repeated_rows(summarize, data, weights):
    weighted = replace(data, weights=np.array(weights, float))
    assert_same(summarize(weighted), summarize(data[np.arange(ROWS).repeat(weights)]))


@every_statistic
@given(tables)
def test_scaling_equals_multiplying_the_weights(summarize, data):
    weighted = replace(data, weights=np.full(ROWS, 2.5))
    assert_same(summarize(data).scaled(np.array([2.5])), summarize(weighted))


@every_statistic
@given(frames(), st.integers(1, ROWS - 5), st.sets(st.sampled_from(["b", "colour"])))
def test_a_batch_realigns_to_more_levels_and_classes(summarize, frame, cut, empty):
    """A column that is empty in the batch takes its kind from the later rows."""
    X, y = frame
    X = X.with_columns(pl.when(pl.int_range(ROWS) >= cut).then(name).alias(name) for name in empty)
    data, batch = Labelled.of(X, y), summary_of(summarize, Labelled.of(X[:cut], y[:cut]))
    (realigned,) = batch.realign(summary_of(summarize, data[:0])).parts
    assert_same(realigned, summarize(data[:cut]))
    assert_same(realigned.merge(summarize(data[cut:])), summarize(data))


@every_statistic
@given(tables, st.sampled_from([1, 2, 3, 4, 7, FEW_FOLDS + 3]))
def test_a_folds_complement_is_the_other_folds_rows(summarize, data, count):
    folds = np.arange(ROWS, dtype=np.int32) % count
    (complements,) = summary_of(summarize, data.in_folds(folds, count)).complements().parts
    for fold in range(count):
        others = data[np.flatnonzero(folds != fold)]
        assert_same(complements.take(np.array([fold])), summarize(others))


@pytest.mark.parametrize("copies", [1, 2])
def test_many_folds_lose_no_digits_to_an_offset_or_to_the_outlier_left_out(copies):
    X = np.random.default_rng(0).integers(-1000, 1000, (60, 9)) / 256 + 2.0**30
    X[17] = 1e20
    data, folds = Labelled.of(X, np.arange(60) // 45), np.arange(60, dtype=np.int32)
    summary = summary_of(SUMMARIZE[Scatter], data.in_folds(folds, 60)).complements(copies=copies)
    others = data[np.flatnonzero((folds != 17) & (folds % copies == 17 % copies))]
    assert_allclose(summary.parts[0].scatter[17], Scatter.of(others, ()).scatter[0], atol=1e-9)
    assert summary.weight[17].tolist() == np.bincount(others.labels).tolist()


@pytest.mark.parametrize("statistic", [Moments, Scatter])
def test_a_large_offset_costs_no_precision(statistic):
    values = np.random.default_rng(0).integers(-1000, 1000, (5000, 2)) / 256
    summarize = SUMMARIZE[statistic]
    near, far = (summarize(Labelled.of(values + by, np.zeros(5000))) for by in (0, 2.0**40))
    assert_allclose(far.scatter, near.scatter, rtol=1e-6)
