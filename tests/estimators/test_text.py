"""Free text through every entrance, and sparse matrices in auto."""

import json
import pickle
import re
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from documents import CHINESE_TOPICS, TOPICS, chinese_tickets, tickets
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from streamed import assert_same_evaluation, assert_same_model

import bayesift as bs
from bayesift.cli import main
from bayesift.compute.ngrams import ascend_dual
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.table.ngrams import Characters, Ngrams

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
READERS = [bs.AutoBayes, bs.NaiveBayes]


def in_sqlite(model, table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_pandas().to_sql("data", database)
        found = pl.read_database(bs.to_sql(model, table="data", dialect="sqlite"), database)
    return found.select(pl.col("^p_.*$"))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    assert not stop.value.code


@pytest.mark.parametrize("model", READERS)
@pytest.mark.parametrize("make", [tickets, chinese_tickets])
@pytest.mark.parametrize("columns", [["note"], ["size", "note"]])
def test_words_are_learned_and_saved(model, make, columns, tmp_path):
    train, test = make(), make(seed=1)
    fitted = model().fit(train[columns], train["kind"])
    assert fitted.score(test, test["kind"]) > 0.97
    fitted.save(tmp_path / "m.bayes")
    for other in (bs.load(tmp_path / "m.bayes"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(other.predict_proba(test), fitted.predict_proba(test))


@pytest.mark.parametrize("model", READERS)
def test_every_table_gives_the_same_model(model, tmp_path):
    table = tickets().with_columns(pl.when(pl.col("size") < 1).then("note"))
    table.write_csv(tmp_path / "t.csv")
    expected = model(n_jobs=1).fit(table, "kind").predict_proba(table)
    for given in (table.to_pandas(), table.to_dicts(), tmp_path / "t.csv"):
        assert_allclose(model().fit(given, "kind").predict_proba(given), expected, atol=1e-9)
    array = table.drop("kind").to_pandas().to_numpy()
    assert_allclose(model().fit(array, table["kind"]).predict_proba(array), expected, atol=1e-9)


def test_two_columns_of_text_add_up():
    first, second = tickets(600), tickets(600, seed=1)
    table = pl.DataFrame(
        {"a": first["note"], "b": second["note"], "y": first["kind"] + second["kind"]}
    )
    model = bs.AutoBayes().fit(table[:450], "y")
    assert model.score(table[450:], "y") > 0.95
    assert {"words_a", "words_b"} < set(model.explain(table[:2]).columns)


def test_text_that_says_nothing_costs_nothing():
    table = tickets(400).with_columns(kind=tickets(400, seed=5)["kind"])
    assert bs.evaluate("auto", table, "kind").log_loss < np.log(3) + 0.02


def test_copies_of_a_document_stay_in_one_fold():
    table = tickets(150).with_columns(kind=tickets(150, seed=5)["kind"]).drop("size")
    assert bs.evaluate("auto", pl.concat([table] * 3), "kind").accuracy < 0.47


def test_a_missing_value_elsewhere_leaves_the_words_their_evidence():
    table = tickets().with_columns(size=pl.col("size") + (pl.col("kind") == "login"))
    model = bs.AutoBayes().fit(table, "kind")
    assert model.predict_proba(table.with_columns(size=None)).max(axis=1).mean() > 0.9


def test_naive_is_multinomial_naive_bayes_on_the_presence_of_common_words_and_pairs():
    table = tickets()

    def ngrams(text):
        words = text.split()
        return [*words, *map(" ".join, zip(["", *words], words, strict=False))]

    counts = CountVectorizer(analyzer=ngrams, binary=True, min_df=5).fit_transform(table["note"])
    expected = MultinomialNB(alpha=0.5).fit(counts, table["kind"]).predict_log_proba(counts)
    model = bs.NaiveBayes(alpha=0.5).fit(table.drop("size"), "kind")
    assert_allclose(model.predict_log_proba(table), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [3, 9])
def test_dual_ascent_reaches_the_ridge_logistic_regression(classes):
    random = np.random.default_rng(0)
    X = sparse.random_array((200, 20), density=0.3, format="csr", rng=random)
    y, weights = np.arange(200, dtype="i4") % classes, random.uniform(0.5, 2, 200)
    residuals, slopes = (np.zeros((size, classes), "f4") for size in X.shape)
    offsets, work = np.zeros((2, classes), "f4")
    for _ in range(60):
        order = random.permutation(200).astype("i4")
        ascend_dual(
            X.indptr, X.indices, X.data, y, 2 * weights, offsets, order, residuals, slopes, work
        )
    expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-9).fit(X, y, weights)
    assert_allclose(slopes.T, expected.coef_, atol=0.02)


def test_naive_takes_batches_merges_and_cross_validates_exactly():
    table = tickets().sort("kind")
    whole, batches = bs.NaiveBayes().fit(table, "kind"), bs.NaiveBayes()
    for part in table.iter_slices(70):
        batches.partial_fit(part, "kind")
    halves = [bs.NaiveBayes().fit(table[at::2], "kind") for at in (0, 1)]
    for other in (batches, bs.merge(halves)):
        assert_same_model(other, whole, table)
    result = bs.evaluate("naive", table, "kind", cv=3)
    held = result.folds == 1
    refitted = bs.NaiveBayes().fit(table.filter(~held), "kind").predict_proba(table.filter(held))
    assert_allclose(result.probabilities[held], refitted, atol=1e-9)
    with pytest.raises(bs.InputError, match="'note' is free text in only one"):
        bs.merge([whole, bs.NaiveBayes().fit(table, "kind", categorical="note", keep="note")])


@pytest.mark.parametrize("model", READERS)
def test_text_streams(model, tmp_path, monkeypatch):
    table = tickets(12_000).with_columns(pl.when(pl.int_range(12_000) < 9000).then("note"))
    table.write_parquet(path := tmp_path / "t.parquet")
    expected, scores = model().fit(table, "kind"), bs.evaluate(model(), table, "kind", cv=2)
    monkeypatch.setattr("bayesift.files.columnar.CHUNK_CELLS", 2**16)
    monkeypatch.setattr("bayesift.sources.source.FEW_BYTES", 0)
    assert not bs.sources.opening.open_dataset(path, "kind").in_memory
    assert_same_model(model().fit(path, "kind"), expected, table)
    assert_same_evaluation(bs.evaluate(model(), path, "kind", cv=2), scores)


def test_the_sample_of_a_stream_is_bounded_by_its_characters(tmp_path, monkeypatch):
    (table := tickets(3000)).write_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr("bayesift.sources.source.FEW_BYTES", 0)
    monkeypatch.setattr("bayesift.sources.sample.FEW_ROWS", 0)
    monkeypatch.setattr("bayesift.sources.sample.MOST_CHARACTERS", 30_000)
    monkeypatch.setattr("bayesift.auto.ngram_features.MOST_ENTRIES", 40_000)
    model = bs.AutoBayes().fit(path, "kind")
    assert 400 < model.model_.details["sampled_rows"] < 700
    assert model.score(table, "kind") > 0.97


def stored_hashes(path):
    with zipfile.ZipFile(path) as archive:
        tree, arrays = archive.read("model.json").decode(), archive.read("arrays.bin")
    found = re.findall(r'"keys": (\{.*?\})', tree)
    keys = [
        np.frombuffer(arrays, k["array"], k["shape"][0], k["start"]) for k in map(json.loads, found)
    ]
    return set((np.concatenate(keys) % 2**20).tolist()), tree


@pytest.mark.parametrize("model", READERS)
def test_a_rare_word_leaves_no_trace_in_the_file_or_the_report(model, tmp_path):
    row = pl.int_range(300)
    table = (
        tickets()
        .sort("kind")
        .with_columns(note=pl.when(row < 4).then(pl.col("note") + " Zyxwick").otherwise("note"))
    )
    model().fit(table, "kind").save(tmp_path / "m.bayes")
    hashes, tree = stored_hashes(tmp_path / "m.bayes")
    rare, common = (
        Ngrams.of(Characters.of(np.array([word], object)), runs=False).hashes[0]
        for word in ("zyxwick", "refund")
    )
    assert (rare in hashes, common in hashes, "refund" in tree) == (False, True, False)
    bs.write_report(bs.evaluate(model(), table, "kind", cv=2), page := tmp_path / "r.html")
    shown = re.search(r"Informative words in.*?</table>", page.read_text(), re.DOTALL)[0]
    assert "zyxwick" not in page.read_text().lower()
    assert all(word in shown for words in TOPICS.values() for word in words)
    assert "please" not in shown


def test_the_report_has_words_of_two_chinese_characters(tmp_path):
    result = bs.evaluate("auto", chinese_tickets().drop("size"), "kind", cv=2)
    bs.write_report(result, page := tmp_path / "r.html")
    assert all(word in page.read_text() for words in CHINESE_TOPICS.values() for word in words)


def test_a_word_of_one_group_is_rare(tmp_path):
    groups = np.arange(300) // 10
    table = tickets().with_columns(note=pl.col("note") + " q" + pl.Series(groups**3).cast(str))
    bs.AutoBayes().fit(table, "kind", groups=groups).save(tmp_path / "m.bayes")
    name = Ngrams.of(Characters.of(np.array(["q729"], object)), runs=False).hashes[0]
    assert name not in stored_hashes(tmp_path / "m.bayes")[0]


@pytest.mark.parametrize("model", READERS)
@pytest.mark.parametrize("settings", [{}, {"impute": "bagged", "scale": "standard"}])
def test_an_explanation_names_the_words(model, settings):
    fitted = model(**settings).fit(tickets(), "kind")
    rows = pl.DataFrame({"note": ["Please, my REFUND today", None, "zzz"], "size": 0.0})
    reasons = fitted.explain(rows)
    assert reasons["main_reason"][0] == "note"
    assert reasons["words_note"][0].split(", ")[0] == "refund"
    assert reasons["words_note"][1:].to_list() == ["", ""]
    parts = reasons.select("prior", "interaction", "evidence_note", "evidence_size")
    assert_allclose(parts.sum_horizontal(), reasons["log_odds"], atol=1e-9)
    assert abs(reasons["interaction"][0]) < 0.3
    assert fitted.importance(tickets())["column"][0] == "note"
    assert fitted.explain(rows[:0]).columns == reasons.columns


def test_an_explanation_joins_chinese_characters():
    reasons = (
        bs.AutoBayes().fit(chinese_tickets(), "kind").explain({"note": "请问退款今天", "size": 0})
    )
    assert "退款" in reasons["words_note"][0].split(", ")[0]


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("auto", "naive")])
def test_other_models_say_that_they_leave_the_words_out(name):
    table = tickets().with_columns(
        kind=pl.col("kind") == "login", size=pl.col("size") + (pl.col("kind") == "login")
    )
    with pytest.warns(bs.Notice, match="cannot read the free text in 'note'"):
        model = model_class(name, "estimators")().fit(table, "kind")
    without = model_class(name, "estimators")().fit(table.drop("note"), "kind")
    assert np.mean(model.predict(table) == without.predict(table)) > 0.95
    alone = model_class(name, "estimators")().fit(table.drop("size"), "kind")
    assert np.ptp(alone.predict_proba(table), axis=0).max() < 1e-9


@pytest.mark.parametrize("model", READERS)
def test_so_do_those_that_find_no_common_word(model):
    table = pl.DataFrame({"note": ["ab", "cd", "ef", "gh"], "kind": [0, 1, 0, 1]})
    with pytest.warns(bs.Notice, match="The words in 'note' are not used"):
        assert_allclose(model().fit(table, "kind", text="note").predict_proba(table), 0.5)


def test_numbers_may_be_declared_text():
    table = tickets().select("kind", code=pl.col("kind").rank("dense") * 111)
    model = bs.NaiveBayes().fit(table, "kind", text="code")
    assert (model.model_.schema.texts, model.score(table, "kind")) == (("code",), 1)


def test_a_foreign_classifier_gets_text_only_if_it_picks_its_columns():
    table = tickets().to_pandas()
    assert bs.evaluate(LogisticRegression(), table, "kind", cv=2).accuracy < 0.5
    picking = make_pipeline(make_column_transformer((CountVectorizer(), "note")), MultinomialNB())
    assert bs.evaluate(picking, table, "kind", cv=2).accuracy > 0.97


def test_the_imputer_takes_text_as_levels():
    table = tickets(60).with_columns(size=pl.when(pl.col("size") < 1).then("size"))
    filled = bs.BaggedImputer().fit_transform(table)
    assert filled["note"].equals(table["note"])
    assert filled["size"].is_finite().all()


@pytest.mark.parametrize("model", READERS)
def test_an_export_of_words_is_refused(model):
    with pytest.raises(bs.InputError, match=r"words in 'note'.*--drop 'note'"):
        bs.to_sql(model().fit(tickets(), "kind"))


@pytest.mark.parametrize("model", [bs.AutoBayes, bs.LinearDiscriminant])
def test_one_that_reads_no_words_is_exact(model):
    table = tickets(60).with_columns(
        kind=pl.col("size") > 0, note=pl.when(pl.int_range(60) < 4).then("note")
    )
    table = table.with_columns(kind=pl.col("kind") | pl.col("note").is_not_null())
    table = table.with_columns(
        note=pl.when(pl.col("note").is_not_null()).then(pl.Series([*"wxyz"] * 15))
    )
    fitted = model().fit(table, "kind", text="note")
    assert_allclose(in_sqlite(fitted, table), fitted.predict_proba(table), atol=1e-9)


def test_the_options_settle_a_doubt(tmp_path, capsys):
    short = tickets().select("kind", part=pl.col("note").str.split(" ").list.head(3).list.join(" "))
    table = short.with_columns(tickets().drop("kind"))
    table.write_csv(path := tmp_path / "t.csv")
    with pytest.warns(bs.Notice, match="Set aside column 'part'.*--text 'part'"):
        assert bs.NaiveBayes().fit(table, "kind").model_.schema.texts == ("note",)
    for given in (table, path):
        model = bs.NaiveBayes().fit(given, "kind", text="part", categorical="note")
        assert model.model_.schema.texts == ("part",)
        with pytest.raises(bs.InputError, match="'note' to --text or to --categorical"):
            bs.NaiveBayes().fit(given, "kind", text="note", categorical="note")
    run("fit", path, "--target", "kind", "--text", "2", "-o", saved := tmp_path / "m.bayes")
    for arguments in ([saved], [path, "--text", "part"]):
        capsys.readouterr()
        run("inspect", *arguments, "--json")
        kinds = {c["name"]: c["kind"] for c in json.loads(capsys.readouterr().out)["columns"]}
        assert (kinds["part"], kinds["note"], kinds["size"]) == ("text", "text", "number")
    run("predict", saved, path, "--explain", "-o", tmp_path / "p.csv")
    assert "words_note" in pl.read_csv(tmp_path / "p.csv").columns


@pytest.mark.parametrize("signed", [False, True])
def test_auto_takes_a_wide_sparse_matrix(signed, tmp_path):
    hashing, y = HashingVectorizer(n_features=2**12, alternate_sign=signed), tickets(400)["kind"]
    X = hashing.transform(tickets(400)["note"])
    model = bs.AutoBayes().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.97
    model.save(tmp_path / "m.bayes")
    assert_allclose(
        bs.load(tmp_path / "m.bayes").predict_proba(X[:9].toarray()), model.predict_proba(X[:9])
    )
    reasons = model.explain(hashing.transform(["my refund today"]))
    assert reasons["main_reason"][0] == f"x{hashing.transform(['refund']).indices[0] + 1}"
    assert reasons["interaction"][0] == pytest.approx(0, abs=1e-9)
    assert bs.evaluate("auto", X, y, cv=2).accuracy > 0.97


def test_a_narrow_one_gives_the_model_of_the_dense_rows():
    random = np.random.default_rng(0)
    X = sparse.random_array((300, 8), density=0.5, format="csr", rng=random)
    y = (X.toarray()[:, 0] > 0) ^ (X.toarray()[:, 1] > 0)
    found, expected = (bs.AutoBayes().fit(each, y) for each in (X, X.toarray()))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X.toarray()), atol=1e-9)
    assert found.explain(X[:5]).equals(expected.explain(X[:5].toarray()))
    assert_allclose(
        in_sqlite(found, pl.DataFrame(X.toarray(), [*found.model_.schema.names])),
        found.predict_proba(X),
        atol=1e-9,
    )
