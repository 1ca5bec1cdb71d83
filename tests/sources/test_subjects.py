"""Subjects and replicates whose names are in an awkward order, or have many rows each."""

import numpy as np
import polars as pl
import pytest
from replicated import MEMORISING, assert_whole, replicates

import bayesift as bs
from bayesift.sources.opening import open_dataset

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def with_names(pattern, table, unit, turn):
    rows = enumerate(zip(unit.tolist(), turn.tolist(), strict=True))
    names = [pattern.format(row=row, unit=unit, turn=turn) for row, (unit, turn) in rows]
    return table.with_columns(tag=pl.Series(names))


def by_visit(table, unit, turn):
    """Every subject's first visit, then every second one."""
    order = np.lexsort((unit, turn))
    return table[order], unit[order], turn[order]


@pytest.mark.parametrize("name", ["patient_id", "subject", "id", "eid"])
def test_subjects_are_not_row_numbers_where_visits_follow_each_other(name):
    table, unit, _ = by_visit(*replicates(100, 3, spread=0.7))
    result = bs.evaluate("naive", table.insert_column(0, pl.Series(name, unit + 1)), "label")
    assert_whole(result.folds, unit)
    assert not any("numbers the rows" in notice for notice in result.origin.notices)


@pytest.mark.parametrize("name", ["id", "eid", "text"])
def test_stacked_tables_that_each_number_their_rows_have_no_units(name):
    parts = [replicates(100, 1, seed=seed)[0].sort("label") for seed in range(3)]
    table = pl.concat(part.with_row_index(name, 1) for part in parts)
    if name == "text":
        table = table.with_columns(text=pl.format("site{}-{}", pl.int_range(300) // 100, "text"))
    assert not open_dataset(table, "label").grouped


@pytest.mark.parametrize(("units", "each", "spread"), [(8, 25, 0.7), (30, 25, 1.5), (12, 400, 1.5)])
def test_many_scans_of_a_sample_are_one_unit(units, each, spread):
    table, unit, turn = replicates(units, each, spread)
    result = bs.evaluate("naive", with_names("S{unit}_{turn}", table, unit, turn), "label")
    assert_whole(result.folds, unit)


@pytest.mark.parametrize("seed", range(5))
def test_batches_are_no_units(seed):
    """Those of several classes, however alike, and those of one whose rows are not alike."""
    table, unit, turn = replicates(12, 50, seed=seed)
    mixed = table.with_columns(label=turn % 2)
    for each in mixed, replicates(12, 50, spread=100, seed=seed)[0]:
        assert not open_dataset(with_names("B{unit}_{turn}", each, unit, turn), "label").grouped


@pytest.mark.parametrize("pattern", ["rep{turn}_S{unit}", "{row:03}_oil{unit}.csv"])
def test_replicates_may_differ_at_the_start_of_their_names(pattern):
    table, unit, turn = replicates(spread=0.7)
    table = with_names(pattern, table, unit, turn)
    result = bs.evaluate("naive", table, "label")
    assert_whole(result.folds, unit)
    assert any("by their beginnings" in notice for notice in result.origin.notices)
    with pytest.raises(bs.InputError, match="of a subject in 'tag'"):
        bs.evaluate(MEMORISING, table[:200], "label", test=table[200:])


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setattr("bayesift.sources.source.FEW_CELLS", 0)
    monkeypatch.setattr("bayesift.sources.frames.BATCH_CELLS", 4000)


@pytest.mark.parametrize("pattern", ["id", "eid", "w{unit}", "S{unit}_{turn}"])
def test_an_identifier_may_first_recur_late_in_a_large_table(pattern, in_blocks):
    table, unit, turn = by_visit(*replicates(13_000, 2, spread=0.7))
    if "{" in pattern:
        table = with_names(pattern, table, unit, turn)
    else:
        table = table.insert_column(0, pl.Series(pattern, unit + 1))
    assert_whole(bs.evaluate("naive", table.lazy(), "label").folds, unit)
    with pytest.raises(bs.InputError, match="of a subject in"):
        bs.evaluate("naive", table[:-500].lazy(), "label", test=table[-500:])


def test_row_numbers_of_two_large_tables_are_no_subjects(in_blocks):
    first, second = (replicates(12_000, 1, seed=s)[0].with_row_index("id") for s in range(2))
    assert bs.evaluate("naive", first.lazy(), "label", test=second[:500]).rows == 500
    assert not bs.evaluate("naive", pl.concat([first, second]).lazy(), "label").data.groups


def test_a_large_table_s_sample_has_some_rows_of_every_large_unit(in_blocks, monkeypatch):
    table, unit, turn = replicates(30, 1000, spread=0.7)
    monkeypatch.setattr("bayesift.sources.sample.MOST_ROWS", 0)
    result = bs.evaluate("naive", with_names("S{unit}_{turn}", table, unit, turn).lazy(), "label")
    assert_whole(result.folds, sampled := unit[result.origin.rows - 1])
    assert len(set(sampled)) == 30


def test_a_dozen_values_of_one_class_each_are_said_to_give_it_away():
    table, unit, _ = replicates(12, 30, spread=3)
    notices = open_dataset(table.with_columns(cage=unit.astype(str) + "x"), "label").notices
    assert any("'cage' alone gives away" in notice for notice in notices)


@pytest.mark.parametrize("options", [{}, {"groups": "patient_id"}])
def test_the_address_of_a_subject_with_many_rows_is_not_stored(options):
    table, unit, _ = replicates(100, 6, pure=False)
    table = table.with_columns(
        patient_id=unit,
        contact=pl.Series([f"p{each}@example.org" if each % 3 else None for each in unit]),
        town=(unit % 30).astype(str) + "ton",
        drug=(np.arange(600) % 100).astype(str) + "ol",
    )
    names = bs.NaiveBayes().fit(table, "label", **options).feature_names_in_
    assert list(names[6:]) == ["town", "drug"]
    assert "contact" in bs.NaiveBayes().fit(table, "label", keep="contact").feature_names_in_


@pytest.mark.parametrize("at", [0, 6])
def test_an_array_with_the_numbers_of_its_subjects_is_refused(at):
    table, unit, _ = replicates(100, spread=0.8)
    X, y = np.insert(table.drop("label").to_numpy(), at, unit, axis=1), table["label"].to_numpy()
    with pytest.raises(bs.InputError, match=rf"X\[:, {at}\] numbers subjects.*groups="):
        bs.evaluate("naive", X, y)
    assert_whole(bs.evaluate("naive", X, y, groups=unit).folds, unit)
    assert bs.evaluate("naive", X, y, find_units=False).data.groups is None


@pytest.mark.parametrize("as_text", [False, True])
def test_repeated_measures_have_subjects_though_their_rows_are_not_alike(as_text):
    random = np.random.default_rng(0)
    cow, week = np.divmod(random.permutation(480), 8)
    table = pl.DataFrame({"cow": cow, "week": week, "protein": random.normal(size=480)})
    table = table.with_columns(diet=random.integers(3, size=60)[cow])
    table = table.with_columns(cow=pl.format("B{}", "cow")) if as_text else table
    result = bs.evaluate("auto", table, "diet", cv=4)
    assert_whole(result.folds, cow)
    assert result.accuracy < 0.5


def test_a_code_that_decides_the_class_and_a_grid_of_doses_are_features():
    random = np.random.default_rng(0)
    code, (dose, plate) = random.integers(40, size=480), np.divmod(np.arange(480), 8)
    table = pl.DataFrame({"item": np.char.add("c", code.astype(str)), "dose": dose, "plate": plate})
    assert not open_dataset(table.with_columns(y=code % 2), "y").grouped
    assert not open_dataset(table.with_columns(y=dose > 25), "y").grouped


@pytest.mark.parametrize(
    ("name", "found"), [("childid", True), ("cow_id", True), ("infant", False)]
)
def test_a_creature_names_subjects_only_with_an_id(name, found):
    table, unit, _ = replicates(60, 4, spread=30)
    table = table.with_columns(pl.Series(name, 3 * unit), label=np.arange(240) % 2)
    assert open_dataset(table, "label").grouped == found


def test_a_lettered_number_among_a_files_subjects_is_no_stray_word(tmp_path):
    table, unit, _ = replicates(60, 4)
    names = [f"{100 + each}{'a' * (each == 50)}" for each in unit.tolist()]
    table.with_columns(subject=pl.Series(names)).write_csv(path := tmp_path / "visits.csv")
    assert_whole(bs.evaluate("naive", path, "label").folds, unit)
    table.with_columns(pl.Series("sample 2", names)).write_csv(path)
    with pytest.raises(bs.InputError, match="'150a'"):
        bs.read_table(path)
