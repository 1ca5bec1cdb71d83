"""Tables of noise, whose true accuracy is 0.5, in which no name or copy shows the dependence."""

import numpy as np
import polars as pl
import pytest

import bayesift as bs
from bayesift.sources.opening import open_dataset
from bayesift.table.checks.near_texts import find_near_texts
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def units_of(X, y, **options):
    dataset = open_dataset(X, y, **options)
    dataset.find_copies()
    return dataset.sample.data.groups


def scans(each=3, noise=0.3, samples=60, by_class=False, seed=0):
    """Each scan has its sample's peaks, changed a little, and its own gain, baseline and noise."""
    random, places = np.random.default_rng(seed), np.linspace(0, 1, 200)
    peaks = np.exp(-np.square((places - np.linspace(0.05, 0.95, 14)[:, None]) / 0.04))
    heights = random.normal(size=(samples, 14)).repeat(each, axis=0)
    heights += noise * random.normal(size=heights.shape)
    curves = (random.uniform(1, 4, 14) + 0.1 * heights) @ peaks
    curves *= random.uniform(0.9, 1.1, (len(curves), 1))
    curves += random.normal(0, 0.2, (len(curves), 1)) + random.normal(0, 0.1 * noise, curves.shape)
    y = np.arange(samples) % 2
    return curves, (np.sort(y) if by_class else random.permutation(y)).repeat(each)


@pytest.mark.parametrize("by_class", [False, True])
def test_noisy_replicates_of_spectra_do_not_flatter(by_class):
    X, y = scans(4, 0.4, samples=160, by_class=by_class)
    with pytest.warns(bs.Notice, match="Consecutive"):
        assert bs.evaluate(bs.AutoBayes(), X, y, cv=5).accuracy < 0.6
    assert bs.evaluate(bs.AutoBayes(), X, y, cv=5, find_units=False).accuracy > 0.65


@pytest.mark.parametrize("each", [2, 3, 10])
def test_the_units_of_spectra_are_their_samples(each):
    X, y = scans(each, 0.4, by_class=True)
    X[5, 7:30] = np.nan
    starts = np.diff(units_of(X, y)) != 0
    assert (starts == (np.diff(np.arange(len(y)) // each) != 0)).mean() > 0.95


@pytest.mark.parametrize("seed", range(10))
def test_single_spectra_sorted_by_class_have_no_units(seed):
    X, y = scans(1, samples=30 + 20 * seed, by_class=True, seed=seed)
    assert units_of(X + np.outer(y, np.linspace(0, 1, 200)), y) is None


def messages(words=12, vocabulary=2000, count=100, variants=5, seed=0):
    """Each variant has one word of its message changed. The rows are shuffled."""
    random = np.random.default_rng(seed)
    known = np.array(["".join(w) for w in random.choice([*"abcdefghiklmnoprstu"], (vocabulary, 6))])
    odds = 1 / np.arange(3, vocabulary + 3)
    unit = random.permutation(count * variants) // variants
    texts = random.choice(known, (count, words), p=odds / odds.sum())[unit]
    texts[np.arange(len(unit)), random.integers(words, size=len(unit))] = random.choice(
        known, len(unit)
    )
    return pl.DataFrame({"message": [" ".join(text) for text in texts]}), unit % 2, unit


@pytest.mark.parametrize("model", [bs.AutoBayes(), bs.NaiveBayes()])
def test_near_copies_of_texts_do_not_flatter(model):
    X, y, _ = messages()
    with pytest.warns(bs.Notice, match="Many texts are nearly the same"):
        assert bs.evaluate(model, X, y, cv=5).accuracy < 0.63
    assert bs.evaluate(model, X, y, cv=5, find_units=False).accuracy > 0.8


@pytest.mark.parametrize("words", [8, 12, 60])
@pytest.mark.parametrize(("vocabulary", "variants"), [(200, 2), (200, 5), (5000, 5), (5000, 20)])
def test_the_units_of_texts_are_their_messages(words, vocabulary, variants):
    X, y, unit = messages(words, vocabulary, variants=variants)
    found = units_of(X, y)
    assert len(set(zip(found, unit, strict=True))) < 115
    assert len(set(found)) > 95


def test_unrelated_texts_have_no_units():
    assert units_of(*messages(8, 200, count=1000, variants=1)[:2]) is None


@pytest.mark.parametrize("name", ["banking77", "clinc_domains"])
@pytest.mark.parametrize("rows", [150, 2000, 20_000])
def test_everyday_phrases_are_no_near_copies(shared, name, rows):
    table = pl.read_parquet(shared / "suite-raw" / f"{name}.parquet").head(rows)
    assert find_near_texts(Labelled.of(table[["text"]], table["target"], texts=["text"])) is None


def numbered_noise(at=0):
    return np.insert(np.random.default_rng(0).normal(size=(200, 4)), at, range(200), axis=1)


@pytest.mark.parametrize("at", [0, 3])
@pytest.mark.parametrize("shuffled", [False, True])
def test_an_array_whose_row_numbers_give_the_class_is_refused(at, shuffled):
    order = np.random.default_rng(0).permutation(200) if shuffled else np.arange(200)
    X, y = numbered_noise(at)[order], order // 100
    for table in (X, X.tolist()):
        with pytest.raises(bs.InputError, match=rf"numpy.delete\(X, {at}, axis=1\)"):
            bs.evaluate(bs.AutoBayes(), table, y)
    with pytest.raises(bs.InputError, match="numbers the rows"):
        bs.compare(["naive", "lda"], X, y)
    assert bs.evaluate("naive", np.delete(X, at, axis=1), y).accuracy < 0.6
    assert bs.evaluate("naive", pl.DataFrame(X), y, keep=f"column_{at}").accuracy > 0.9
    assert bs.NaiveBayes().fit(X, y).n_features_in_ == 5


def test_harmless_row_numbers_and_sorted_measurements_are_not_refused():
    X, y = numbered_noise(), np.arange(200) // 100
    assert bs.evaluate("naive", X, np.random.default_rng(0).permutation(y)).accuracy < 0.6
    X[:, 0] = np.random.default_rng(0).integers(1, 5, 200).cumsum()
    assert bs.evaluate("naive", X, y).accuracy > 0.9
