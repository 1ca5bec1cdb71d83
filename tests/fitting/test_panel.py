"""A panel is chosen from training rows alone, and is all that later rows need."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from engines import ENGINES, score
from numpy.testing import assert_allclose
from scipy import sparse
from tables import mixed

import bayesift as bs
from bayesift.recipes.catalogue import MODELS, model_class

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
MARKERS = ["g7", "g40", "site"]


def genes(rows=200, columns=60, seed=0):
    """Two genes and a category tell the class. Three more genes repeat the best one."""
    random = np.random.default_rng(seed)
    y, X = np.arange(rows) % 2, random.normal(size=(rows, columns))
    X[:, 7] += 2 * y
    X[:, 40] += 1.3 * y
    X[:, 50:53] = X[:, [7]] + random.normal(size=(rows, 3)) * 0.7
    X[random.random(X.shape) < 0.01] = np.nan
    table = pl.DataFrame(X, [f"g{at}" for at in range(columns)]).fill_nan(None)
    site = np.where(random.random(rows) < 0.2 + 0.6 * y, "north", "south")
    batch = random.choice(list("abcdefghijklmnopqrstuvwxyz"), rows)
    return table.with_columns(batch=batch, site=site, tumour=np.where(y, "yes", "no"))


@pytest.mark.parametrize("name", MODELS)
def test_every_model_needs_its_panel_alone(name, tmp_path):
    table, new = genes(), genes(100, seed=1)
    kind = model_class(name, "estimators")
    model = kind(max_columns=3).fit(table, "tumour")
    assert model.selected_columns_ == MARKERS
    model.save(tmp_path / "panel.bayes")
    new[MARKERS].write_csv(tmp_path / "new.csv")
    expected = model.predict_proba(new)
    for given in (new[MARKERS[::-1]], tmp_path / "new.csv", new.drop("tumour").to_numpy()):
        assert_allclose(bs.load(tmp_path / "panel.bayes").predict_proba(given), expected)
    assert model.score(new, "tumour") > 0.75
    assert model.explain(new).columns[-3:] == [f"evidence_{name}" for name in MARKERS]
    if name not in ("auto", "scorecard"):  # these two allow for the selection
        alone = kind().fit(table[[*MARKERS, "tumour"]], "tumour")
        assert_allclose(alone.predict_proba(new), expected, atol=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_exports_read_the_panel_alone(engine):
    model, new = bs.AutoBayes(max_columns=3).fit(genes(), "tumour"), genes(60, seed=1)[MARKERS]
    assert_allclose(score(engine, model, new).probabilities, model.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array])
def test_a_table_without_names_may_have_all_its_columns_or_the_panel(form):
    random, y = np.random.default_rng(0), np.arange(300) % 2
    X = random.poisson(1 + 3 * np.outer(y, np.isin(np.arange(30), [4, 11]))).astype(float)
    model = bs.NaiveBayes(distributions="poisson", max_columns=2, calibrated=True).fit(form(X), y)
    assert (model.selected_columns_, model.n_features_in_) == ([4, 11], 30)
    assert_allclose(model.predict_proba(form(X)), model.predict_proba(form(X[:, [4, 11]])))
    assert model.score(form(X), y) > 0.85


def test_shuffled_labels_score_as_chance_and_get_modest_probabilities():
    aucs, losses = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(60, 500)), np.arange(60) % 2
        aucs.append(bs.evaluate(bs.LinearDiscriminant(max_columns=10), X, y, cv=5).auc)
        stated = (
            bs.AutoBayes(max_columns=10).fit(X, y).predict_proba(random.normal(size=(200, 500)))
        )
        losses.append(-np.log(stated).mean())
    assert abs(np.mean(aucs) - 0.5) < 0.09
    assert np.mean(losses) < 0.76


def test_a_fold_has_the_panel_of_its_training_rows():
    table, rows = genes(120), np.arange(120)
    splits = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    model = bs.NaiveBayes(max_columns=8, calibrated=True)
    result, chosen = bs.evaluate(model, table, "tumour", cv=splits), []
    for training, test in splits:
        chosen += model.fit(table[training], "tumour").selected_columns_
        assert_allclose(result.probabilities[test], model.predict_proba(table[test]), atol=1e-9)
    assert dict(result.panel.frequencies.rows()) == {n: chosen.count(n) / 3 for n in chosen}
    smaller = bs.evaluate(model.set_params(max_columns=2), table, "tumour", cv=splits)
    assert result.panel.by_size["columns"].to_list() == [1, 2, 3, 5, 8, 16, 62]
    assert result.panel.by_size.filter(columns=2)["auc"].item() == smaller.auc


def test_columns_that_tell_only_together_by_spread_or_by_absence_are_found():
    random, y = np.random.default_rng(0), np.arange(600) % 2
    X = random.normal(size=(600, 100))
    X[:, 10] = X[:, 11] + 0.3 * y + 0.2 * random.normal(size=600)
    X[:, 20] *= 1 + 2 * y
    X[random.random(600) < 0.1 + 0.5 * y, 30] = np.nan
    assert bs.QuadraticDiscriminant(max_columns=4).fit(X, y).selected_columns_ == [10, 11, 20, 30]


def test_each_of_many_classes_gets_a_marker():
    random, y = np.random.default_rng(0), np.arange(300) % 4
    X = random.normal(size=(300, 50))
    X[:, :10] += 6 * (y == 0)[:, None]
    X[:, 20] += 3 * (y == 1)
    X[:, 30] += 3 * (y == 2)
    assert bs.NaiveBayes(max_columns=3).fit(X, y).selected_columns_[1:] == [20, 30]


def notes(labels, random):
    fillers = np.array(["please", "my", "the", "is", "still", "not", "here", "today", "again"])
    return [" ".join([*random.choice(fillers, 6), f"topic{label}"]) for label in labels]


@pytest.mark.parametrize("kind", [bs.AutoBayes, bs.NaiveBayes])
@pytest.mark.parametrize("classes", [2, 12])
def test_text_takes_a_place_only_if_its_words_tell(kind, classes):
    random, y = np.random.default_rng(0), np.arange(600) % classes
    table = pl.DataFrame(random.normal(size=(600, 3)), ["a", "b", "c"]).with_columns(
        pl.col("b") + y / y.std(), chatter=pl.Series(notes(random.permutation(y), random))
    )
    assert kind(max_columns=1).fit(table, y).selected_columns_ == ["b"]
    table = table.with_columns(note=pl.Series(notes(y, random)))
    model = kind(max_columns=1).fit(table, y)
    assert model.selected_columns_ == ["note"]
    assert model.score(table[["note"]], y) > 0.95


def test_a_date_competes_by_its_hour_and_by_the_time_to_another():
    random = np.random.default_rng(0)
    hours, wait = random.integers(24 * 400, size=2000), random.integers(1, 50, size=2000)
    start, noise = np.datetime64("2024-01-01", "ms"), random.normal(size=(2, 2000))
    dates = {
        "ordered": start + hours.astype("m8[h]"),
        "sent": start + (hours + wait).astype("m8[h]"),
    }
    for y, size, wanted in [
        (hours % 24 < 8, 1, ["ordered"]),
        (wait > 30, 2, ["ordered", "sent"]),
        (wait > 30, 1, ["a"]),
    ]:
        table = pl.DataFrame({"a": y + noise[0], "b": y / 2 + noise[1], **dates})
        assert bs.AutoBayes(max_columns=size).fit(table, y).selected_columns_ == wanted


def test_noise_with_many_levels_does_not_displace_a_weak_marker():
    random, y = np.random.default_rng(0), np.arange(3000) % 2
    codes = {f"code{at}": random.integers(600, size=3000).astype(str) for at in range(6)}
    table = pl.DataFrame({**codes, "marker": random.normal(0.25 * y)})
    model = bs.NaiveBayes(max_columns=1).fit(table, y, categorical=[*codes])
    assert model.selected_columns_ == ["marker"]


@pytest.mark.parametrize("method", ["snv", "log-ratio"])
def test_preprocessing_that_needs_more_than_the_panel_is_refused_for_that_reason(method):
    X = np.linspace(1, 2, 60) * np.random.default_rng(0).uniform(1, 2, (40, 1))
    with pytest.raises(bs.InputError, match=r"--max-columns\) keeps only 5"):
        bs.LinearDiscriminant(max_columns=5, spectra=method).fit(X, np.arange(40) % 2)


def test_settings_may_name_columns_that_are_not_chosen():
    table = genes()
    laws = {"g7": "kernel", "g8": "student-t"}
    assert (
        bs.NaiveBayes(distributions=laws, max_columns=3).fit(table, "tumour").distributions == laws
    )
    card = bs.Scorecard(monotone={"g7": 1, "g8": -1}, max_columns=3).fit(table, "tumour")
    assert set(card.points()["column"]) == set(MARKERS)
    with pytest.raises(bs.InputError, match="'g99'"):
        bs.Scorecard(monotone={"g99": 1}, max_columns=3).fit(table, "tumour")


@pytest.mark.parametrize("size", [0, -1, 2.5, True, "ten"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(bs.InputError, match="max_columns is"):
        bs.NaiveBayes(max_columns=size).fit(*mixed(30))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((20, 4)), np.arange(20) % 2),
        (np.full((20, 4), np.nan), np.arange(20) % 2),
        (np.eye(4), np.zeros(4, int)),
        (np.eye(12), np.arange(12)),
        (np.eye(2, 5), [0, 1]),
        (np.eye(30, 5, dtype=bool), np.arange(30) % 2),
        (
            np.random.default_rng(0).normal(size=(30, 5)) * [1e100, 1, 1e-100, 0, 1],
            np.arange(30) % 3,
        ),
        mixed(40),
    ],
)
def test_an_odd_table_gets_a_panel(X, y):
    model = bs.NaiveBayes(max_columns=2).fit(X, y)
    assert 1 <= len(model.selected_columns_) <= 2
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_panel_as_large_as_the_table_changes_nothing():
    X, y = mixed()
    model = bs.LinearDiscriminant(max_columns=5).fit(X, y)
    assert model.selected_columns_ == X.columns
    assert_allclose(model.predict_proba(X), bs.LinearDiscriminant().fit(X, y).predict_proba(X))


def test_only_fresh_rows_can_calibrate_a_finished_panel():
    model = pickle.loads(pickle.dumps(bs.NaiveBayes(max_columns=3).fit(genes(), "tumour")))
    with pytest.raises(bs.InputError, match="calibrated=True"):
        model.calibrate(genes(), "tumour", fresh=False)
    assert model.calibrate(genes(seed=1), "tumour", fresh=True).model_.calibration


def test_a_test_table_and_rates():
    model = bs.NaiveBayes(max_columns=3, impute="bagged")
    result = bs.evaluate(model, genes(), "tumour", test=genes(seed=1), error_rate=0.1)
    assert result.auc > 0.9
    assert sorted(result.panel.frequencies["column"]) == sorted(MARKERS)
    assert result.panel.by_size.filter(columns=3)["auc"].item() == result.auc


def test_the_shell_in_memory_and_streamed(shell, tmp_path, monkeypatch):
    (table := genes(12_000)).write_parquet("genes.parquet")
    table[MARKERS].head(50).write_csv("new.csv")
    given, found = "genes.parquet --target tumour --model lda --max-columns 3", []
    for cells in (2**23, 0):
        monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", cells)
        assert shell(f"fit {given} -o panel.bayes").status == 0
        assert bs.load("panel.bayes").selected_columns_ == MARKERS
        assert "chosen from 62 columns" in shell("inspect panel.bayes").out
        found.append(pl.DataFrame(json.loads(shell("predict panel.bayes new.csv --json").out)))
    assert_allclose(found[0]["p_yes"], found[1]["p_yes"], atol=1e-6)
    result = json.loads(shell(f"evaluate {given} --cv 2 --no-calibrate --json --report p.html").out)
    assert result["panel"] == {"max_columns": 3, "of": 62, "chosen": dict.fromkeys(MARKERS, 1.0)}
    assert "How often each column was chosen" in (tmp_path / "p.html").read_text()
