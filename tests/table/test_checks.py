"""What is set aside, matched, reported or refused before a fit."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from bayesift.errors import InputError
from bayesift.sources.opening import open_dataset
from bayesift.table.checks.leaks import giveaway_notices
from bayesift.table.labelled import Labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")

HEIGHT = 120
LIBRARY = ["polars"]
ROWS = np.arange(HEIGHT)
NOISE = np.random.default_rng(0).normal(size=(3, HEIGHT))
LABELS = np.repeat(["a", "b", "c"], HEIGHT // 3)
SHUFFLED = np.random.default_rng(0).permutation(HEIGHT)


@pytest.fixture(params=["polars", "pandas"], autouse=True)
def library(request):
    LIBRARY[0] = request.param


def prepare(frame, target, **options):
    return open_dataset(frame.to_pandas() if LIBRARY[0] == "pandas" else frame, target, **options)


def table(label=LABELS, **first):
    return pl.DataFrame({**first, "u": NOISE[0], "v": NOISE[1], "label": label})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x1", ROWS + 1),
        ("x1", ROWS.astype(float)),
        ("x1", SHUFFLED),
        ("x1", np.delete(np.arange(HEIGHT + 3), [5, 50, 90])),
        ("x1", ROWS % 60),
        ("PatientID", SHUFFLED * 977 + 13),
        ("Unnamed: 0", ROWS * 3),
        ("__index_level_0__", SHUFFLED * 3),
        ("specimen", [f"S-{n}" for n in SHUFFLED]),
        ("patient_id", ROWS // 4),
        ("seen", [f"{n % 12 + 1}/{n % 5 + 1}/2024" for n in ROWS]),
        ("seen", [f"{n % 48}:{n % 60:02}" for n in ROWS]),
    ],
)
def test_an_identifier_is_set_aside_unless_kept(name, values):
    frame = table(**{name: values})
    prepared = prepare(frame, "label")
    assert (prepared.identifiers, prepared.schema.names) == ((name,), ("u", "v"))
    assert "--keep" in prepared.notices[0]
    assert name in prepare(frame, "label", keep=[1]).schema.names


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x1", np.sort(NOISE[2])),
        ("age", np.sort(NOISE[2] * 12 + 50).astype(int)),
        ("income", np.sort(NOISE[2] * 9000 + 50_000).astype(int)),
        ("lipid", SHUFFLED * 977 + 13),
        ("number of visits", ROWS % 9),
        ("store_id", ROWS % 7),
        ("animal", ["cat", "dog", "cow", "hen", "pig", "ox"] * 20),
    ],
)
def test_a_measurement_is_kept_even_if_sorted(name, values):
    assert name in prepare(table(**{name: values}), "label").schema.names


def test_an_unnamed_column_of_long_numbers_is_pointed_out():
    prepared = prepare(table(x1=SHUFFLED * 977 + 842_302), "label")
    assert "--drop x1" in prepared.notices[0]


@pytest.mark.parametrize(
    "values",
    [
        np.char.upper(LABELS),
        ROWS // 40,
        ROWS // 40 + NOISE[2] / 50,
        [None if label == "a" else 1.5 for label in LABELS[:80]] + [2.5] * 40,
        [date(2024, 1, 1) + timedelta(int(n)) for n in ROWS],
    ],
)
def test_a_column_that_gives_the_target_away(values):
    (notice,) = prepare(table(outcome=values), "label").notices
    assert "'outcome' alone gives away 'label'" in notice


def test_an_honest_table_has_no_notice():
    assert prepare(table(strong=ROWS // 40 + NOISE[2] / 2), "label").notices == []


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (
            np.where(ROWS % 4 > 0, np.where(ROWS < 60, NOISE[2], None), 1.0),
            "wherever it is missing",
        ),
        (np.where((ROWS < 60) & (ROWS % 4 > 0), NOISE[2], 0), "wherever it is not 0"),
        (np.where(ROWS < 45, "closed", np.where(ROWS % 2, "open", "late")), "it is 'closed'"),
    ],
)
def test_a_column_that_gives_the_target_away_in_part(values, words):
    (notice,) = prepare(table(ROWS < 60, fee=pl.Series(values.tolist())), "label").notices
    assert "'fee' gives away 'label' in 38% of the rows" in notice
    assert words in notice


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_a_weak_count_gives_nothing_away_whatever_seed_drew_the_classes(seed):
    random = np.random.default_rng(seed)
    y = random.random(5000) < 0.5
    counts = random.poisson(np.where(y, 0.6, 0.1))[:, None]
    assert not giveaway_notices(Labelled.of(counts, y), "y")


def test_no_column_gives_away_classes_of_one_row():
    assert prepare(table().drop("label"), [f"c{row}" for row in ROWS]).notices == []


@pytest.mark.parametrize(
    ("common", "rare", "told"),
    [
        ("benign", "bengin", True),
        ("yes", "ye", True),
        ("type 1", "type 2", False),
        ("cat", "dog", False),
    ],
)
def test_a_rare_class_that_looks_like_a_typo(common, rare, told):
    notices = prepare(table([common] * 70 + [rare] * 2 + ["other"] * 48), "label").notices
    assert (
        any(f"{rare!r} of 'label' has 2 rows, and looks like a typo" in n for n in notices) == told
    )


def test_spellings_are_matched_and_told():
    prepared = prepare(table(["Barolo"] * 57 + ["Barolo ", "barolo", "BAROLO."] + ["b"] * 60), 3)
    assert set(prepared.classes) == {"Barolo", "b"}
    assert "'barolo' as 'Barolo'" in prepared.notices[0]


def test_case_that_carries_meaning_is_kept():
    prepared = prepare(table(gene=["AA", "Aa", "aa"] * 40), "label")
    assert prepared.schema.levels[0] == ("AA", "Aa", "aa")
    assert len(prepare(table(["hid", "hId", "had", "hAd"] * 30), "label").classes) == 4


def test_a_later_table_gets_the_same_treatment():
    trained = prepare(table(n=ROWS, colour=["red", "blue"] * 60), "label")
    later = pl.DataFrame({"LABEL": ["a.", None], "v": 1.0, "u": 2.0, "colour": "Red"})
    data = prepare(later, "label", trained=trained).sample.data
    assert (data.block.codes.tolist(), data.block.numbers.tolist()) == ([[1]], [[2.0, 1.0]])
    assert data.classes.tolist() == ["a"]


def test_rows_without_a_label_are_counted():
    prepared = prepare(table([None, " ", *LABELS[2:]]), "label")
    assert prepared.sample.places.tolist() == list(range(2, HEIGHT))
    assert prepared.notices == ["Left out 2 rows with no label in 'label'."]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("lable", "Did you mean 'label'"),
        ("u", "looks continuous.*Did you mean 'label'"),
        ("age", "looks continuous"),
        ("name", "like an identifier"),
        ("site", "only the class 'x'"),
        (9, "position from 1 to 6"),
    ],
)
def test_a_wrong_target(target, message):
    frame = table(age=(NOISE[2] * 12 + 50).astype(int), name=SHUFFLED.astype(str), site="x")
    with pytest.raises(InputError, match=message):
        prepare(frame, target)


def test_no_feature_is_left():
    with pytest.raises(InputError, match="No column is left"):
        prepare(table(id=ROWS).drop("u", "v"), "label")


def test_limits_of_classes_and_levels(monkeypatch):
    monkeypatch.setattr("bayesift.table.levels.MAX_LEVELS", 10_500)
    codes = (np.arange(33_000) // 3).astype(str)
    frame = pl.DataFrame({"many": codes, "few": ["a", "b"] * 16_500})
    with pytest.raises(InputError, match="11,000 classes"):
        prepare(frame.with_columns(pl.col("many").cast(pl.Int64) // 1), "many")
    with pytest.raises(InputError, match="11,000 levels"):
        prepare(frame, "few")
