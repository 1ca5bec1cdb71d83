"""Large tables and streams of noise get the searches that small tables get."""

import numpy as np
import polars as pl
import pytest
from scipy.spatial import KDTree

import bayesift as bs
from bayesift.sources.opening import open_dataset
from bayesift.table.checks.near_copies import find_near_copies
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
LOCAL = bs.LocalNaiveBayes(n_neighbors=5)


@pytest.fixture
def in_blocks(monkeypatch):
    """Any lazy table of over 10,000 rows is then a stream, whose sample has 10,000."""
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.sources.frames.BATCH_CELLS", 40_000)
    monkeypatch.setattr("bayesift.sources.sample.MOST_ROWS", 0)


def jittered(units, each=3, columns=10, jitter=0.05, share=1.0, seed=0):
    """The rows are shuffled. Only a `share` of the units have several."""
    random = np.random.default_rng(seed)
    sizes = np.where(np.arange(units) < share * units, each, 1)
    unit = random.permutation(np.arange(units).repeat(sizes))
    X = random.normal(size=(units, columns))[unit]
    return X + jitter * random.normal(size=X.shape), unit % 2, unit


def interpolated(rows, rare, seed=0):
    random = np.random.default_rng(seed)
    X, first = random.normal(size=(rows, 8)), random.integers(rare, size=rows - 2 * rare)
    neighbours = KDTree(X[:rare]).query(X[:rare], 6)[1]
    second = neighbours[first, random.integers(1, 6, len(first))]
    X = np.r_[X, X[first] + random.random((len(first), 1)) * (X[second] - X[first])]
    return X, (np.arange(len(X)) < rare) | (np.arange(len(X)) >= rows)


def messages(count, variants=6, seed=0):
    random = np.random.default_rng(seed)
    words = np.array(["".join(w) for w in random.choice([*"abcdefghiklmnoprstu"], (30_000, 5))])
    unit = random.permutation(count * variants) // variants
    texts = random.choice(words, (count, 10))[unit]
    texts[np.arange(len(unit)), random.integers(10, size=len(unit))] = "again"
    texts[:, 0] = np.char.add(texts[:, 0], random.choice([*"abcdefghij"], len(unit)))
    return pl.DataFrame({"message": [*map(" ".join, texts.tolist())], "y": unit % 2}), unit


def units_of(X, y, thorough=True):
    dataset = open_dataset(X, y)
    dataset.find_copies(thorough)
    return dataset.sample.data.groups


def pieces_a_unit(found, unit):
    return len(np.unique(found.astype(np.int64) << 32 | unit)) / len(np.unique(unit))


@pytest.mark.parametrize(("columns", "thorough"), [(5, True), (30, True), (12, False)])
def test_near_copies_in_a_large_table_are_its_units(columns, thorough):
    X, y, unit = jittered(15_000, columns=columns, jitter=0.002 * columns)
    found = units_of(X, y, thorough)
    assert pieces_a_unit(found, unit) < 1.005
    assert found.max() > 0.95 * unit.max()


@pytest.mark.parametrize("rows", [30, 300, 3000, 70_000])
@pytest.mark.parametrize("columns", [3, 6, 40])
def test_independent_rows_have_no_near_copies(rows, columns):
    random = np.random.default_rng(rows + columns)
    X, y = random.normal(size=(rows, columns)), random.integers(3, size=rows)
    mostly_missing = np.where(random.random(X.shape) < 0.5, np.nan, X)
    for table in (X + 5 * y[:, None], np.exp(2 * X), X.round(2), mostly_missing):
        assert find_near_copies(Labelled.of(table, y)) == (None, False)


@pytest.mark.parametrize("units", [100, 3000])
def test_a_few_close_copies_are_found(units):
    X, y, unit = jittered(units, each=2, jitter=0.01, share=0.1)
    assert pieces_a_unit(units_of(X, y), unit) == 1


def test_jittered_copies_of_a_rare_class_are_found():
    X, _, unit = jittered(5000, each=4, jitter=0.1, share=0.01)
    assert pieces_a_unit(units_of(X, unit < 50), unit) < 1.002


def test_near_copies_are_found_beside_exact_ones():
    X, y, unit = jittered(200)
    again = np.r_[0:600, 0:60]
    assert pieces_a_unit(units_of(X[again], y[again]), unit[again]) == 1


def test_near_copies_do_not_flatter_a_function_of_summaries():
    X, y, _ = jittered(800, columns=40)
    assert bs.evaluate("qda", X, y).accuracy < 0.56
    assert bs.evaluate("qda", X, y, find_units=False).accuracy > 0.7


def test_a_large_table_from_smote_is_refused():
    X, y = interpolated(40_000, 4000)
    with pytest.raises(bs.InputError, match="SMOTE"):
        bs.evaluate("tan", X, y)


def test_near_copies_of_many_texts_are_its_units():
    table, unit = messages(9000)
    assert pieces_a_unit(units_of(table, "y"), unit) < 1.01


def test_copies_in_a_large_coarse_table_are_divided_among_their_originals():
    random = np.random.default_rng(0)
    unit = random.permutation(90_000) // 3
    X = random.integers(3, size=(30_000, 10))[unit]
    assert set(np.bincount(units_of(X, unit % 2))) == {3}


def test_a_large_test_table_may_not_hold_near_copies_of_training_rows():
    X, y, _ = jittered(20_000)
    with pytest.raises(bs.InputError, match="nearly equal to a row"):
        bs.evaluate("lda", X[:40_000], y[:40_000], test=(X[40_000:], y[40_000:]))


def test_a_test_table_loses_its_near_copies_of_training_texts():
    (training, unit), fresh = messages(150), messages(400, variants=1, seed=1)[0]
    first = np.zeros(len(unit), bool)
    first[np.unique(unit, return_index=True)[1]] = True
    test = pl.concat([training.filter(first), fresh])
    assert bs.evaluate("naive", training.filter(~first), "y", test=test).rows == 400


def test_a_stream_with_near_copies_is_validated_on_its_sample(in_blocks):
    X, y, unit = jittered(6000, columns=8)
    names = [f"row {n}" for n in range(len(y))]
    table = pl.DataFrame(X).with_columns(y=y, name=pl.Series(names), site=unit % 3).lazy()
    with pytest.warns(bs.Notice, match="random sample of 10,0.*all 18,000"):
        result = bs.evaluate(LOCAL, table, "y", cv=3, by="site", drop="site")
    rows = result.origin.rows - 1
    assert result.accuracy < 0.53 < bs.evaluate(LOCAL, table, "y", cv=3, find_units=False).accuracy
    assert pieces_a_unit(result.folds, unit[rows]) < 1.005
    assert result.origin.identifiers["name"].to_list() == [names[row] for row in rows]
    assert result.by_group["rows"].to_list() == np.bincount(unit[rows] % 3).tolist()
    assert bs.evaluate("naive", table, "y").final().weight.sum() == 18_000


def test_a_fit_to_a_stream_with_near_copies_is_no_surer_than_noise_allows(in_blocks):
    X, y, _ = jittered(4000, each=4)
    table, new = pl.DataFrame(X).with_columns(y=y).lazy(), pl.DataFrame(jittered(500, 1, seed=1)[0])
    with pytest.warns(bs.Notice, match="nearly equal another"):
        assert bs.AutoBayes().fit(table, "y").predict_proba(new).max(axis=1).mean() < 0.53


def test_a_stream_with_near_copies_of_texts_does_not_flatter(in_blocks):
    table = messages(2500)[0].lazy()
    assert bs.evaluate("naive", table, "y", cv=4).accuracy < 0.54
    assert bs.evaluate("naive", table, "y", cv=4, find_units=False).accuracy > 0.6


def test_a_stream_from_smote_is_refused(in_blocks):
    X, y = interpolated(12_000, 1000)
    with pytest.raises(bs.InputError, match="SMOTE"):
        bs.evaluate("naive", pl.DataFrame(X).with_columns(y=y).lazy(), "y")


def test_groups_of_a_stream_that_share_copies_are_joined(in_blocks):
    X, y, unit = jittered(6000, each=2, jitter=0)
    table = pl.DataFrame(X).with_columns(y=y, visit=np.arange(len(y))).lazy()
    result = bs.evaluate("naive", table, "y", groups="visit")
    assert pieces_a_unit(result.folds, unit[result.origin.rows - 1]) == 1


def test_a_stream_of_independent_rows_is_validated_whole(in_blocks):
    X, y, _ = jittered(15_000, each=1)
    assert bs.evaluate("tan", pl.DataFrame(X).with_columns(y=y).lazy(), "y", cv=3).rows == 15_000
