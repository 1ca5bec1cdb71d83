"""A new level is one more rare level, and a rare level's name stays out of what is shared."""

import pickle
import re
import warnings
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from engines import ENGINES, score
from numpy.testing import assert_allclose

import bayesift as bs
from bayesift.estimators.base import classifier_of
from bayesift.fitting.rare_levels import count_levels, fold_rare_levels
from bayesift.model.calibration import count_missing
from bayesift.recipes.catalogue import MODELS, model_class
from bayesift.report.study import Study
from bayesift.table.encoding import conform
from bayesift.table.labelled import Labelled
from bayesift.table.levels import RARE_LEVEL

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def clinics(missing_if_ill=0.5, rows=3000, seed=0, names=("north", "south", "east")):
    """The clinic says nothing, except by being missing. A fifth are ill."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.2).astype(int)
    clinic = random.choice(np.array(names, object), rows)
    clinic[random.random(rows) < np.where(y, missing_if_ill, 0.001)] = None
    return pl.DataFrame({"x": random.normal(y), "clinic": clinic.tolist()}), y


def at_clinic(table, name):
    return table.with_columns(clinic=pl.lit(name, pl.String))


def people(rows=400, seed=0):
    """Most addresses are seen once, some twice, and one is everybody's."""
    random = np.random.default_rng(seed)
    y, who = random.integers(0, 2, rows), random.integers(0, 2 * rows, rows) + 1000 * seed
    emails = np.array([f"person{each}@example.org" for each in who], object)
    emails[random.random(rows) < np.where(y, 0.4, 0.1)] = "withdrawn"
    return pl.DataFrame({"x": random.normal(y), "email": emails.tolist()}), y


@pytest.mark.parametrize("names", [("a", "b"), ("a", "b", "c"), tuple(f"c{n}" for n in range(90))])
@pytest.mark.parametrize("missing_if_ill", [0.5, 0.07])
def test_auto_gives_a_new_level_none_of_the_evidence_of_a_missing_value(missing_if_ill, names):
    model = bs.AutoBayes().fit(*clinics(missing_if_ill, names=names))
    new = clinics(seed=1)[0]
    assert model.predict_proba(at_clinic(new, None))[:, 1].mean() > 0.4
    assert 0.1 < model.predict_proba(at_clinic(new, "west"))[:, 1].mean() < 0.25


@pytest.mark.parametrize("name", MODELS)
def test_no_model_takes_a_new_level_for_evidence_or_counts_it_as_missing(name):
    model = model_class(name, "estimators")().fit(*clinics(rows=1000))
    new = at_clinic(clinics(seed=1, rows=500)[0], "west")
    assert 0.1 < model.predict_proba(new)[:, 1].mean() < 0.27
    rows = pl.DataFrame({"x": [0.0, None, 0.0], "clinic": ["west", "west", None]})
    block = conform(rows, model.model_.schema)
    assert count_missing(block).tolist() == [0, 1, 1]
    assert count_missing(block[1:].packed()[np.array([1, 0])]).tolist() == [1, 1]


def test_a_new_level_has_the_evidence_of_the_rare_ones():
    table, y = people(2000)
    model = bs.AutoBayes().fit(table, y)
    assert model.model_.schema.levels[1] == ("withdrawn", RARE_LEVEL)
    rows = pl.DataFrame({"x": [0.5] * 2, "email": ["new@example.org", "withdrawn"]})
    assert_allclose(model.predict_proba(rows)[:, 1], [0.4, 0.8], atol=0.06)


@pytest.mark.parametrize("engine", ENGINES)
def test_words_for_a_missing_value_are_no_new_levels(engine):
    table, y = clinics(rows=600)
    table = table.with_columns(pl.col("clinic").fill_null("unknown"))
    model = bs.AutoBayes().fit(table, y, missing=["unknown", -999])
    texts = [None, "unknown", " Unknown", "-999", "", "NA", "west", "-998"]
    rows = pl.DataFrame({"x": 0.5, "clinic": texts})
    expected = model.predict_proba(rows)
    assert_allclose(expected, expected[[0] * 6 + [6] * 2])
    assert expected[0, 1] > 0.8 > 0.3 > expected[6, 1]
    assert_allclose(score(engine, model, rows).probabilities, expected, atol=1e-9)


def test_imputation_leaves_a_new_level_as_it_is():
    table, y = clinics(0.0, rows=600)
    table = table.with_columns(clinic=np.where(y, "north", "south"), z=y + 0.0 * table["x"])
    model = bs.NaiveBayes(impute="bagged").fit(table, y).model_
    rows = pl.DataFrame({"x": 0.0, "clinic": [None, "west"], "z": 1.0})
    codes = model.prepare(conform(rows, model.schema)).codes[:, 0]
    assert [model.schema.levels[1][code] for code in codes] == ["north", RARE_LEVEL]


@pytest.mark.parametrize("name", ["auto", "naive", "lda", "weighted", "tan"])
def test_a_fold_scores_its_rows_as_the_saved_model_of_the_others_would(name):
    (table, y), folds = people(), np.arange(400) % 2
    table = table.with_columns(site=np.where(np.arange(400) % 10, ["a", "a", "b", "b"] * 100, "c"))
    make, splits = model_class(name, "estimators"), [(folds != k, folds == k) for k in (0, 1)]
    splits = [tuple(map(np.flatnonzero, pair)) for pair in splits]
    result = bs.evaluate(make(), table, y, cv=splits)
    for training, test in splits:
        model = make().fit(table[training], y[training], keep=["email"])
        assert_allclose(result.probabilities[test], model.predict_proba(table[test]), atol=1e-9)


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize(
    "options", [*MODELS, "naive --impute bagged", "naive --distribution kernel"]
)
def test_no_output_names_a_person(shell, tmp_path, options, rows):
    table, y = people(rows)
    table.with_columns(y=y).write_csv("t.csv")
    given = f"t.csv --target y --keep email --model {options}"
    lines = [f"fit {given} -o m.bayes", "inspect m.bayes", "inspect m.bayes --json"]
    lines += [f"export m.bayes --to {to} -o m.{to}" for to in ("sql", "onnx") if options != "local"]
    lines += [f"evaluate {given} --cv 2 --report r.html"] * (options in ("auto", "naive"))
    runs = [shell(line) for line in lines]
    assert {run.status for run in runs} == {0}
    outputs = [path.read_bytes() for path in tmp_path.glob("[mr].*")]
    outputs += [(run.out + run.err).encode() for run in runs]
    assert not re.findall(rb"person\d+", b"".join(outputs))
    assert b"withdrawn" in (tmp_path / "m.bayes").read_bytes()


def test_a_small_table_keeps_its_rare_colour():
    table = pl.DataFrame({"colour": ["red"] * 4 + ["blue"] * 3 + ["violet"]})
    model = bs.NaiveBayes().fit(table, [0] * 4 + [1] * 4)
    assert_allclose(model.predict_proba(table[-1]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("rows", [40, 400])
@pytest.mark.parametrize("make", [bs.NaiveBayes, bs.LinearDiscriminant])
def test_batches_and_files_still_add_up_to_one_fit(tmp_path, make, rows):
    parts = [people(rows, seed) for seed in range(3)]
    table, y = pl.concat([part for part, _ in parts]), np.concatenate([y for _, y in parts])
    expected, batches = make().fit(table, y, keep="email").predict_proba(table), make()
    for at, part in enumerate(parts):
        batches.partial_fit(*part, keep="email")
        make().fit(*part, keep="email").save(tmp_path / str(at))
    assert_allclose(batches.predict_proba(table), expected, atol=1e-9)
    with pytest.warns(bs.Notice, match="withholds the rare levels of 'email'"):
        merged = bs.merge([bs.load(tmp_path / str(at)) for at in range(3)])
    assert_allclose(merged.predict_proba(table), expected, atol=1e-9)
    merged.save(tmp_path / "all")
    assert_allclose(bs.load(tmp_path / "all").predict_proba(table), expected, atol=1e-9)


def test_rare_levels_that_tell_the_class_are_kept_and_told_of(tmp_path):
    random, codes = np.random.default_rng(0), np.arange(900) % 300
    y = (random.random(300) < 0.5)[codes] ^ (random.random(900) < 0.1)
    table = pl.DataFrame({"part": [f"p{code}" for code in codes], "x": random.normal(size=900)})
    with warnings.catch_warnings(record=True, action="always") as told:
        (model := bs.AutoBayes().fit(table, y)).save(tmp_path / "m")
    assert any("holds levels of 'part'" in str(each.message) for each in told)
    assert model.score(table, y) > 0.8
    shuffled = bs.AutoBayes().fit(table, random.permutation(y))
    by_part = bs.AutoBayes().fit(table, y, groups=codes)
    assert shuffled.model_.schema.levels[0] == by_part.model_.schema.levels[0] == (RARE_LEVEL,)


def test_a_level_that_is_rare_only_in_a_sample_is_kept():
    data = Labelled.of(pl.DataFrame({"k": [f"k{at % 50}" for at in range(500)]}), [0, 1] * 250)
    rule = bs.AutoBayes().level_rule
    (step,), _ = fold_rare_levels(data[:50], rule, count_levels(data, rule))
    assert len(step.levels[0]) == 51


def test_a_report_does_not_count_a_test_tables_new_levels_as_missing():
    (table, y), (test, t) = clinics(rows=300), clinics(rows=200, seed=1)
    test = at_clinic(test, "west").with_columns(y=t)
    for name in ("auto", "naive"):
        result = bs.evaluate(name, table.with_columns(y=y), "y", test=test)
        assert Study.of(result).missing_shares.tolist() == [0, 0]
        assert_allclose(result.probabilities, classifier_of(result.model).predict_proba(test))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_pickle_names_no_one_and_a_copy_goes_on_exactly(method):
    names = ["none" if row % 3 else f"dr{row}@example.org" for row in range(300)]
    X, y = pl.DataFrame({"x": np.sin(np.arange(300)), "referrer": names}), np.arange(300) % 2
    model = getattr(bs.NaiveBayes(), method)(X, y)
    pickled = pickle.dumps(model)
    assert b"example.org" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(X), model.predict_proba(X))
    with pytest.warns(bs.Notice, match="withholds"):
        assert pickle.loads(pickled).partial_fit(X, y).class_count_.sum() == 600
    copied = deepcopy(model).partial_fit(X, y)
    assert copied.model_.schema == model.partial_fit(X, y).model_.schema


@pytest.mark.parametrize("name", ["naive", "lda", "scorecard", "tan"])
@pytest.mark.parametrize("kind", ["fractions", "large", "by class"])
def test_a_heavy_row_does_not_make_its_address_common(name, kind):
    (table, y), survey = people(), np.random.default_rng(0).lognormal(6, 0.7, 400)
    weights = {"fractions": survey / 50, "large": survey.round(), "by class": 1 + 7 * y}[kind]
    model = model_class(name, "estimators")().fit(table, y, sample_weight=weights)
    assert "withdrawn" in model.model_.schema.levels[1]
    assert b"@example" not in pickle.dumps(model)


@pytest.mark.parametrize("name", ["naive", "scorecard"])
def test_a_table_of_counts_keeps_the_levels_that_have_one_line(name):
    table, y = pl.DataFrame({"zone": [f"z{at}" for at in range(60)]}), np.arange(60) % 2
    model = model_class(name, "estimators")().fit(
        table, y, sample_weight=np.arange(60) + 8, keep="zone"
    )
    assert model.score(table, y) == 1
