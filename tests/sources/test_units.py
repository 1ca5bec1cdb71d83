"""Subjects, replicates and copies are found, and kept whole wherever rows are held out."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from replicated import MEMORISING, assert_whole, replicates
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

import bayesift as bs
from bayesift.sources.opening import open_dataset
from bayesift.table.checks.copies import has_copies
from bayesift.table.checks.oversampling import oversampled_units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")

NAMES = {
    "patient_id": lambda unit, turn: unit + 100,
    "Subject": lambda unit, turn: f"sub{unit}" if turn else f"Sub{unit} ",
    "who": lambda unit, turn: f"w{unit}",
    "tag": lambda unit, turn: unit + 1,
    "chip": lambda unit, turn: 7919 * unit % 10_007 + 10**6,
    "sample": lambda unit, turn: f"S{unit}_{'abcd'[turn]}",
    "tube": lambda unit, turn: f"T{unit}{'abcd'[turn]}",
    "file": lambda unit, turn: f"oil-{unit} rep{turn + 1}.csv",
    "vial": lambda unit, turn: f"V{unit} ({turn})",
}


def named(name, **options):
    table, unit, turn = replicates(**options)
    names = [NAMES[name](*each) for each in zip(unit.tolist(), turn.tolist(), strict=True)]
    return table.with_columns(pl.Series(name, names)), unit


@pytest.mark.parametrize("name", NAMES)
def test_named_units_stay_whole(name):
    table, unit = named(name)
    for given in (table, table.to_pandas()):
        result = bs.evaluate("auto", given, "label", cv=4)
        assert_whole(result.folds, unit)
        assert result.accuracy < 0.72
        assert any("counts as one unit" in notice for notice in result.origin.notices)
    assert bs.evaluate(MEMORISING, table, "label").accuracy < 0.72


@pytest.mark.parametrize("name", ["patient_id", "who", "tag", "sample"])
@pytest.mark.parametrize("how", ["named", "unnamed", "two levels"])
def test_units_in_a_pandas_index_stay_whole(name, how):
    table, unit = named(name, spread=0.5)
    frame = table.to_pandas().set_index(name, append=how == "two levels")
    frame = frame.rename_axis(None) if how == "unnamed" else frame
    assert_whole(bs.evaluate("naive", frame, "label").folds, unit)
    X, y = frame.drop(columns="label"), frame["label"]
    assert_whole(bs.evaluate(MEMORISING, X, y).folds, unit)
    assert len(bs.NaiveBayes().fit(X, y).predict(X.reset_index(drop=True))) == len(y)
    with pytest.raises(bs.InputError, match="of a subject in"):
        bs.evaluate("naive", frame.iloc[:200], "label", test=frame.iloc[200:])


def test_the_index_of_a_dask_frame_gives_units(monkeypatch):
    import dask.dataframe as dd

    table, unit = named("patient_id", units=6000, each=2, spread=30)
    frame = dd.from_pandas(table.to_pandas().set_index("patient_id"), 3, sort=False)
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    assert_whole(bs.evaluate("naive", frame, "label").folds, unit)


def test_the_index_of_concatenated_frames_gives_no_units():
    parts = [replicates(100, 1, seed=seed)[0].sort("label").to_pandas() for seed in range(3)]
    assert not open_dataset(pd.concat(parts), "label").grouped


@pytest.mark.parametrize("units", [60, 30_000])
def test_numbers_that_count_subjects_are_set_aside_and_amounts_stay(units):
    table, unit, _ = replicates(units, 3, spread=0.5)
    income = np.random.default_rng(0).choice(10**7, units, replace=False)[unit]
    for column, stays in ((unit, False), (income, True)):
        dataset = open_dataset(table.with_columns(v=column), "label")
        assert (dataset.group_count, "v" in dataset.schema.names) == (units, stays)
    assert not open_dataset(table.with_columns(v=unit), "label", keep="v").grouped


def test_numbers_that_are_no_subjects_stay_features():
    random = np.random.default_rng(0)
    age, noise = random.integers(18, 90, 600), random.normal(size=(600, 3))
    copied = random.integers(150, size=600)
    tables = (
        pl.DataFrame(age[:, None] + 0.3 * noise).with_columns(v=age, label=age > 50),
        pl.DataFrame(noise).with_columns(v=age, label=age % 2),
        pl.DataFrame(noise[age]).with_columns(v=age, label=(age % 2 + noise[:, 0]) > 0.5),
        pl.DataFrame(noise[copied]).with_columns(v=copied, label=copied % 2),
    )
    for table in tables:
        dataset = open_dataset(table, "label")
        assert "v" in dataset.schema.names
        assert not dataset.grouped


@pytest.mark.parametrize("name", ["patient_id", "sample"])
@pytest.mark.parametrize("options", [{"pure": False}, {"spread": 30}])
def test_units_need_either_alike_rows_or_one_class(name, options):
    table, unit = named(name, **options)
    assert_whole(bs.evaluate("naive", table, "label").folds, unit)


@pytest.mark.parametrize(
    "names", ["S-{row}", "{label}_{row}", "site{site}-{row}", "P{block}_{row}"]
)
def test_names_that_show_no_units(names):
    table, *_ = replicates(400, 1)
    rows = enumerate(table["label"])
    texts = [
        names.format(row=row, label=label, site=row % 7, block=row // 4) for row, label in rows
    ]
    assert not open_dataset(table.with_columns(tag=pl.Series(texts)), "label").grouped


def test_a_code_of_many_rows_that_decides_the_class_stays_a_feature():
    table, *_ = replicates(3000, 1)
    code = np.random.default_rng(0).integers(0, 15, 3000) * 2 + table["label"].to_numpy()
    dataset = open_dataset(table.with_columns(code=code.astype(str) + "x"), "label")
    assert "code" in dataset.schema.names
    assert not dataset.grouped


@pytest.mark.parametrize("splitter", [GroupKFold(5), LeaveOneGroupOut()])
def test_a_splitter_is_given_the_units_that_were_found(splitter):
    table, unit = named("patient_id")
    result = bs.evaluate("naive", table, "label", cv=splitter)
    assert_whole(result.folds, unit)
    assert result.folds.max() + 1 == splitter.get_n_splits(groups=unit)


def test_a_row_without_a_subject_is_a_unit_of_its_own():
    table, unit = named("patient_id")
    table = table.with_columns(pl.when(pl.col("patient_id") >= 110).then("patient_id"))
    assert open_dataset(table, "label").group_count == 50 + np.count_nonzero(unit < 10)


def test_the_option_and_keep_turn_it_off(shell):
    table, _ = named("patient_id")
    table.write_csv("t.csv")
    line = "evaluate t.csv --target label --model local --json --no-find-units"
    assert json.loads(shell(line).out)["accuracy"] > 0.9
    assert not open_dataset(table, "label", keep="patient_id").grouped
    copied, *_ = replicates(spread=0)
    assert bs.evaluate(MEMORISING, copied, "label", find_units=False).accuracy > 0.95


def test_copies_in_arrays_stay_whole_in_any_scheme():
    table, unit, _ = replicates(spread=0)
    X, y = table.drop("label").to_numpy(), table["label"].to_numpy()
    assert_whole((result := bs.evaluate("lda", X, y)).folds, unit)
    assert result.origin.notices[0].endswith(". find_units=False takes all rows as independent.")
    for cv in (10, "loo", KFold(5)):
        assert bs.evaluate(MEMORISING, X, y, cv=cv).accuracy < 0.72
    # Copies tie together the groups that the user took for separate.
    assert_whole(bs.evaluate("lda", X, y, groups=np.arange(len(y))).folds, unit)


@pytest.mark.parametrize("model", [bs.AutoBayes(), bs.QuadraticDiscriminant(calibrated=True)])
def test_an_oversampled_class_keeps_its_coverage(model):
    covered = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        rare = random.normal(0.4, size=(40, 8))[random.integers(40, size=400)]
        model.fit(np.r_[random.normal(size=(400, 8)), rare], np.arange(800) // 400)
        candidates = model.decide(random.normal(0.4, size=(500, 8)), error_rate=0.05)["candidates"]
        covered.append(candidates.list.contains(1).mean())
    assert np.mean(covered) > 0.9


def coarse(random, rows, columns, levels, noise):
    """Answers that go together, and nearly decide the class."""
    trait = random.normal(size=(rows, 1))
    edges = np.linspace(-1.5, 1.5, levels + 1)[1:-1]
    return np.digitize(trait + noise * random.normal(size=(rows, columns)), edges), trait[:, 0] > 0


@pytest.mark.parametrize("rows", [60, 400, 5000])
def test_rows_that_agree_by_chance_are_no_copies(rows):
    random, found = np.random.default_rng(0), []
    for shape in [(3, 2, 1), (10, 2, 1), (20, 2, 1), (20, 2, 0.3), (8, 5, 0.5), (4, 10, 0.2)] * 3:
        X, y = coarse(random, rows, *shape)
        found += [has_copies(Labelled.of(each, y)) for each in (X, np.eye(10)[X].reshape(rows, -1))]
    assert np.mean(found) < (0.1 if rows < 100 else 0.03)


@pytest.mark.parametrize("rows", [60, 400, 200_000])
def test_copies_are_found_among_coarse_columns_and_in_a_rare_class(rows):
    random = np.random.default_rng(0)
    X, y = coarse(random, rows, 40, 3, 3)
    assert not has_copies(Labelled.of(X, y))
    assert has_copies(Labelled.of(X.repeat(2, axis=0), y.repeat(2)))
    assert has_copies(Labelled.of(np.r_[X, X[:4].repeat(4, axis=0) + 1], np.r_[y, [2] * 16]))


def oversampled(rows, seed=0):
    """Labels of noise, and each row's original, where a class of a fifth was brought to a half."""
    random = np.random.default_rng(seed)
    origin = np.r_[np.arange(rows), random.integers(rows // 5, size=rows * 3 // 5)]
    return 1 * (origin < rows // 5), origin


@pytest.mark.parametrize("how", ["appended", "shuffled", "doubled", "one class tripled"])
def test_copies_among_eight_binary_columns_do_not_flatter(how):
    random, (y, origin) = np.random.default_rng(0), oversampled(200)
    order = {
        "appended": np.arange(len(y)),
        "shuffled": random.permutation(len(y)),
        "doubled": random.permutation(400) // 2,
        "one class tripled": random.permutation(np.r_[0:200, 0:40, 0:40]),
    }[how]
    X, y = random.integers(2, size=(200, 8))[origin[order]], y[order]
    assert bs.evaluate(MEMORISING, X, y, find_units=False).auc > 0.72
    assert bs.evaluate(MEMORISING, X, y).auc < 0.62


@pytest.mark.parametrize("rows", [100, 400, 3000])
def test_a_coarse_table_without_copies_has_no_units(rows):
    random = np.random.default_rng(0)
    for shape in [(3, 2, 1), (6, 2, 3), (8, 2, 3), (10, 2, 1), (4, 5, 2), (6, 3, 2)] * 3:
        X, y = coarse(random, rows, *shape)
        for labels in (y, X[:, :3].min(axis=1) > 0):
            for order in (np.arange(rows), np.lexsort([*X.T, labels])):
                assert oversampled_units(Labelled.of(X[order], labels[order])) is None


def test_copies_in_a_sparse_matrix_stay_whole():
    y, origin = oversampled(300)
    X = sparse.csr_array(np.random.default_rng(0).poisson(0.02, (300, 1000)))
    model = bs.NaiveBayes(distributions="multinomial")
    assert bs.evaluate(model, X, y[:300]).data.groups is None
    result = bs.evaluate(model, X[origin], y)
    assert_whole(result.folds, origin)
    assert result.accuracy < 0.6
    with pytest.raises(bs.InputError, match="identical to a row"):
        bs.evaluate(model, X[origin[::2]], y[::2], test=(X[origin[1::2]], y[1::2]))


def test_replicates_without_names_stay_whole():
    table, unit, turn = replicates(spread=0.05)
    result = bs.evaluate(MEMORISING, table, "label")
    assert_whole(result.folds, unit)
    assert result.accuracy < 0.72
    assert any("nearly equal another" in notice for notice in result.origin.notices)
    with pytest.raises(bs.InputError, match="nearly equal to a row"):
        bs.evaluate(MEMORISING, table.filter(turn > 0), "label", test=table.filter(turn == 0))


def test_jittered_oversampling_does_not_flatter():
    random, (y, origin) = np.random.default_rng(0), oversampled(300)
    X = random.normal(size=(300, 10))[origin] + 0.1 * random.normal(size=(len(y), 10))
    assert (
        bs.evaluate(MEMORISING, X, y).auc
        < 0.6
        < bs.evaluate(MEMORISING, X, y, find_units=False).auc
    )


def test_interpolated_rows_are_fitted_with_a_notice_and_not_cross_validated():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 10)), np.arange(480) // 60 % 5 == 0
    y[300:], first = True, random.integers(60, size=180)
    neighbours = np.linalg.norm(X[:60, None] - X[:60], axis=2).argsort()
    second = neighbours[first, random.integers(1, 6, size=180)]
    X = np.r_[X, X[first] + random.random((180, 1)) * (X[second] - X[first])]
    with pytest.raises(bs.InputError, match=r"SMOTE.*before oversampling.*find_units=False"):
        bs.evaluate(MEMORISING, X, y)
    with pytest.warns(bs.Notice, match="SMOTE"):
        bs.AutoBayes().fit(X, y)
    assert bs.evaluate(MEMORISING, X, y, find_units=False).accuracy > 0.7
    assert not bs.evaluate(MEMORISING, X[:300], y[:300]).origin.notices


def test_small_classes_that_lie_apart_are_no_replicates():
    table, unit, _ = replicates(12, 5)
    assert bs.evaluate(MEMORISING, table.with_columns(label=unit), "label").accuracy == 1


def test_a_sample_takes_small_units_whole_and_some_rows_of_large_ones():
    rows = np.arange(40_000)
    for size, whole in ((4, True), (4000, False)):
        data = Labelled.of(np.zeros((len(rows), 1)), rows // size % 2, groups=rows // size)
        counts = np.bincount(sample(data, 5000).groups)
        assert set(counts) == {0, size} if whole else counts.min() > 400


@pytest.mark.parametrize("kind", ["copies", "patient_id", "sample", "late"])
def test_a_table_in_blocks_has_the_same_units(kind, monkeypatch):
    table, unit, turn = replicates(11_000, 2, spread=0.1 * (kind != "copies"))
    if kind != "copies":
        table, unit = named("patient_id" if kind == "late" else kind, units=11_000, each=2)
    if kind == "late":  # no subject comes back within the first rows
        table, unit = table[order := turn.argsort(kind="stable")], unit[order]
    expected = bs.evaluate("naive", table, "label")
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.sources.frames.BATCH_CELLS", 4000)
    found = bs.evaluate("naive", table.lazy(), "label")
    assert_whole(found.folds, unit)
    np.testing.assert_array_equal(found.folds, expected.folds)
    assert found.accuracy_interval == pytest.approx(expected.accuracy_interval)
    monkeypatch.setattr("bayesift.sources.sample.MOST_ROWS", 0)
    sampled = bs.evaluate("naive", table.lazy(), "label")
    assert set(np.bincount(unit[sampled.origin.rows - 1])) == {0, 2}


@pytest.mark.parametrize("kind", ["copies", "patient_id", "sample"])
def test_a_test_table_loses_the_rows_of_training_units(kind):
    table, unit = replicates(spread=0)[:2] if kind == "copies" else named(kind)
    shared = np.flatnonzero(unit < 8)[::3]
    tested = unit >= 40
    tested[shared] = True
    training, test = table.filter(~tested), table.filter(tested)
    result = bs.evaluate(MEMORISING, training, "label", test=test)
    assert result.rows == 80 + np.count_nonzero(~np.isin(unit[shared], unit[~tested]))
    assert any("would flatter the model" in notice for notice in result.origin.notices)
    assert result.data.groups is not None
    with pytest.raises(bs.InputError, match="Split the table by subject"):
        bs.evaluate(
            "lda",
            table[:200],
            "label",
            test=pl.concat([table[200:], replicates(2, seed=1)[0]], how="diagonal"),
        )


def test_the_training_rows_can_be_scored_on_purpose():
    table, _ = named("patient_id")
    result = bs.evaluate(MEMORISING, table, "label", test=table)
    assert result.accuracy == 1
    assert "Every test row is a training row" in result.origin.notices[-1]


def test_a_saved_model_finds_its_subjects_again(tmp_path):
    table, _ = named("patient_id")
    bs.QuadraticDiscriminant().fit(table, "label").save(tmp_path / "m.bayes")
    model = bs.load(tmp_path / "m.bayes").calibrate(table, "label")
    assert model.predict_proba(replicates(seed=1)[0]).max(axis=1).mean() < 0.7
    with pytest.raises(bs.InputError, match="fitted with groups"):
        model.calibrate(table.drop("patient_id"), "label")


def test_subjects_that_only_unlabelled_rows_have_hide_no_others():
    table, unit, _ = replicates(each=2)
    extra = replicates(100, 1, seed=1)[0].with_columns(label=None)
    names = [f"P{number}" for number in [*unit, *range(100, 200)]]
    table = pl.concat([table, extra]).with_columns(patient_id=pl.Series(names))
    assert_whole(bs.evaluate("naive", table, "label").folds, unit)


def test_subjects_that_are_the_classes_can_be_told_apart():
    table, unit, _ = replicates(8, 10)
    table = table.with_columns(label=unit, speaker_id=unit + 100)
    result = bs.evaluate("naive", table, "label")
    assert result.accuracy > 0.95
    assert "speaker_id" not in result.data.schema.names


@pytest.mark.parametrize(
    ("name", "units"), [("mouse_id", 4), ("patient_nbr", 40), ("USUBJID", 40), ("MRN", 40)]
)
def test_a_plain_name_needs_no_more_evidence(name, units):
    table, unit, _ = replicates(units, 10, spread=30)
    result = bs.evaluate("naive", table.with_columns(pl.Series(name, 7 * unit)), "label")
    assert_whole(result.folds, unit)
    assert name not in result.data.schema.names


def test_a_dropped_id_still_gives_the_units(tmp_path):
    table, unit = named("patient_id")
    table.write_csv(path := tmp_path / "t.csv")
    for given in (table, path):
        assert_whole(bs.evaluate("naive", given, "label", drop="patient_id").folds, unit)
        apart = bs.evaluate(MEMORISING, given, "label", drop="patient_id", find_units=False)
        assert apart.accuracy > 0.95
        assert "patient_id" not in apart.data.schema.names
    table[:120].write_csv(path)
    table[120:].write_csv(test := tmp_path / "test.csv")
    with pytest.raises(bs.InputError, match="of a subject in 'patient_id'"):
        bs.evaluate("naive", path, "label", drop="patient_id", test=test)


def test_rows_that_line_up_because_columns_are_sums_are_not_interpolated():
    """Each price is a fee plus the cost of the distance, which most rows share with others."""
    random = np.random.default_rng(0)
    distance, fees = random.exponential(50, (1200, 1)), random.normal(50, 20, (15, 5))
    X, y = distance + fees[random.integers(15, size=1200)], random.integers(2, size=1200)
    X = np.r_[X, random.normal(100, 50, (1200, 5))]
    assert bs.evaluate("lda", X, np.r_[y, y]).accuracy < 0.55
