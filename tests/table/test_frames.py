"""Every layout of a table gives the same block, whole and in pieces."""

import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import bayesift as bs
from bayesift.errors import InputError, Notice
from bayesift.sources.opening import open_dataset
from bayesift.table.encoding import conform, encode
from bayesift.table.labels import encode_groups
from bayesift.table.opening import open_columns
from bayesift.table.values import distinct

LEVELS = np.array(["a", "b b", "c", None], object)


def table(rows, width):
    """A Polars frame of several chunks, with the numbers and codes that it stands for."""
    random = np.random.default_rng(rows)
    numbers = random.integers(-99, 99, (rows, width)).astype(float)
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    numbers[:20, 0] = np.nan
    codes = random.integers(-1, 3, (rows, 2))
    types = [pl.Float64, pl.Float32, pl.Int8, pl.Int64, pl.Decimal(9, 2)]
    columns = [
        pl.Series(f"n{at}", numbers[:, at].copy()).fill_nan(None).cast(types[at % 5])
        for at in range(width)
    ]
    for at in range(2):
        columns.insert(2 * at, pl.Series(f"t{at}", LEVELS[codes[:, at]].tolist()))
    frame = pl.DataFrame(columns)
    return pl.concat([frame[:77], frame[77:]], rechunk=False), numbers, codes


def in_pandas(text):
    def convert(frame):
        return frame.cast({pl.Decimal: pl.Float64}).to_pandas().astype({"t0": text, "t1": text})

    return convert


@pytest.mark.parametrize("shape", [(200, 3), (200, 30), (30_000, 6), (600, 300)])
@pytest.mark.parametrize(
    "convert", [pl.DataFrame, in_pandas("string"), in_pandas("category"), in_pandas(object)]
)
def test_frames_give_the_same_block(monkeypatch, shape, convert):
    monkeypatch.setattr("bayesift.table.opening._COPIED_CELLS", 10_000)
    frame, numbers, codes = table(*shape)
    schema, _ = encode(convert(frame))
    picked = np.array([150, 3, 3, 80])
    for block in (encode(convert(frame))[1], conform(convert(frame[:, ::-1]), schema)):
        for rows in (slice(5, -5), slice(None, None, -3), slice(9, 9), picked, slice(None)):
            np.testing.assert_array_equal(block[rows].numbers, numbers[rows])
            np.testing.assert_array_equal(block[rows].codes, codes[rows])
        np.testing.assert_array_equal(block[10:][5:][picked].numbers, numbers[15 + picked])
        np.testing.assert_array_equal(block.packed().numbers, numbers)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_a_large_frame_is_not_copied(convert):
    frame = convert(pl.DataFrame(np.zeros((500_000, 10))).with_columns(whole=1))
    tracemalloc.start()
    block = encode(frame)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert block[-3:].numbers.sum() == 3


def test_copies_of_a_text_are_one_value_but_true_is_not_one():
    texts = [f"level {at % 3}" for at in range(300)]
    codes, values = distinct(np.array([*texts, np.nan], object))
    assert [values[code] for code in codes] == [*texts, None]
    assert len(values) == 4
    schema, _ = encode(np.array([*texts, True, 1], object)[:, None])
    assert schema.levels[0] == ("1", "level 0", "level 1", "level 2", "true")


def test_an_infinite_value_is_placed_only_where_its_row_is_known():
    numbers = np.zeros((50, 3))
    numbers[31, 1] = np.inf
    schema, block = encode(numbers)
    with pytest.raises(InputError, match=r"'x2' holds an infinite value \(inf\), which"):
        block.refuse_infinities(schema)
    with pytest.raises(InputError, match=r"'x2' holds an infinite value \(inf\) in row 32,"):
        block.numbered()[10:][20:40].refuse_infinities(schema)
    with pytest.raises(InputError, match=r"\(inf\), which"):
        block[np.array([31])].refuse_infinities(schema)


@pytest.mark.parametrize(
    ("levels", "later", "codes"),
    [
        (["01", "02"], [2, 1, 3], [1, 0, -1]),
        ([1, 2], ["02", "1.0"], [1, 0]),
        (["1.0", "2.0"], [2.0, 1.0], [1, 0]),
        ([0.1, 0.2], np.float32([0.2, 0.1]), [1, 0]),
        (["False", "True"], [1, 0], [1, 0]),
        ([0, 1], [True, False], [1, 0]),
        (["01", "1.0", "2"], [1, 2], [-1, 2]),
        (["AA", "BB", "No", "red"], ["Aa", "AA", "no", "Red "], [-1, 0, 2, 3]),
        ([" D", " R", "Aa"], ["R", "D ", "Aa  ", "aa "], [1, 0, 2, -1]),
        (["9007199254740992", "a"], ["9007199254740993", "a"], [-1, 1]),
    ],
)
def test_which_level_a_later_value_means(levels, later, codes):
    schema, _ = encode(pd.DataFrame({"c": pd.Categorical(levels)}))
    assert conform(pd.DataFrame({"c": later}), schema).codes[:, 0].tolist() == codes


def test_a_row_of_an_array_of_text_does_not_depend_on_its_batch():
    schema, _ = encode(np.array([["01"], ["1"], ["x"]]))
    assert conform(np.array([["01"]]), schema).codes.tolist() == [[0]]


@pytest.mark.filterwarnings("error")
def test_a_column_without_a_known_level_is_told_of():
    schema, _ = encode(pl.DataFrame({"site": ["a", "b"]}))
    with pytest.warns(Notice, match="'site'.*has 'X', and training had 'a', 'b'"):
        conform(pl.DataFrame({"site": [None, "X", "Y"]}), schema)
    conform(pl.DataFrame({"site": ["X", "a"]}), schema)
    conform(pl.DataFrame({"site": [None]}), schema)


@pytest.mark.filterwarnings("error")
def test_numbers_kept_as_text_are_told_of():
    frame = pd.DataFrame({"dose": [str(at) for at in range(31)]})
    with pytest.warns(Notice, match="'dose' are stored as text"):
        open_dataset(frame, y := np.arange(31) % 2, keep="dose")
    with pytest.warns(Notice, match="'x1' are stored as text.*convert them"):
        open_dataset(frame.to_numpy(), y)
    open_dataset(frame.astype("category"), y, keep="dose")
    open_dataset(pd.DataFrame({"zip": [f"{at:05}" for at in range(31)]}), y, keep="zip")


def test_a_repeated_name_is_refused_only_if_the_model_uses_it():
    schema, _ = encode(pd.DataFrame({"a": [1.0]}))
    with pytest.raises(InputError, match="More than one column is called 'a'"):
        conform(pd.DataFrame([[1, 2]], columns=["a", "a"]), schema)
    assert conform(pd.DataFrame([[1, 2, 3]], columns=["b", "a", "b"]), schema).numbers == 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_dates_and_numbers_are_not_taken_for_each_other(frame):
    dated, _ = encode(frame({"day": [date(1970, 1, 3)]}))
    np.testing.assert_array_equal(
        conform(frame({"day": ["1970-01-05", None]}), dated).numbers[:, 0], [4, np.nan]
    )
    with pytest.raises(InputError, match="'day' is a column of dates, but row 1 holds '20200101'"):
        conform(frame({"day": [20200101]}), dated)
    with pytest.raises(InputError, match="'day' holds dates, but held numbers"):
        conform(frame({"day": [date(1970, 1, 3)]}), encode(frame({"day": [1.5]}))[0])


def test_spellings_of_a_group_are_one_group():
    with pytest.warns(Notice, match="'ABC7', 'abc7' as one group"):
        assert encode_groups(["abc7", "abc8", "ABC7", "a", "A"], 5).tolist() == [1, 3, 1, 2, 0]


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(("rows", "width"), [(50, 5), (900, 300), (9000, 3), (17_000, 19)])
@pytest.mark.parametrize("beside_text", [False, True])
def test_numbers_arrive_unchanged_from_a_frame_of_any_shape(library, rows, width, beside_text):
    numbers = np.random.default_rng(rows).integers(-99, 99, (rows, width)).astype(float)
    numbers[::7, ::2] = np.nan
    types = pl.Float64, pl.Int8, pl.Float32, pl.Int64, pl.Int16
    columns = [
        pl.Series(f"c{at}", values, nan_to_null=True).cast(types[at % 5])
        for at, values in enumerate(numbers.T)
    ]
    frame = pl.DataFrame(columns + [pl.Series("word", ["a"] * rows)] * beside_text)
    frame = frame.to_pandas() if library == "pandas" else frame
    schema, block = encode(frame)
    assert_array_equal(block[np.arange(0, rows, 3)].numbers, numbers[::3])
    assert_array_equal(block.numbers, numbers)
    assert_array_equal(conform(frame[list(frame.columns)[::-1]], schema).numbers, numbers)


def test_codes_held_as_text_are_not_taken_for_amounts():
    digits = [str(7 * (at % 40)) for at in range(200)]
    table = pl.DataFrame(
        {"store_id": digits, "Soil_Type": digits, "diagnosis": [*digits[1:], "V58"]}
    )
    assert not open_dataset(table, np.arange(200) % 3).notices


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_columns_of_text_keep_their_own_values(rows):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "few": LEVELS[random.integers(0, 4, rows)].tolist(),
            "number": random.normal(size=rows),
            "empty": pl.Series([None] * rows, dtype=pl.String),
            "many": [f"value {at % 700}" for at in range(rows)],
            "shared": random.choice(["c", "d"], rows),
        }
    )
    source = open_columns(pl.concat([frame[:77], frame[77:]], rechunk=False))
    for at in (0, 2, 3, 4):
        for codes, values in (source.distinct(at), source.content(at, "")):
            assert [values[code] for code in codes] == frame[:, at].to_list()
            assert len(values) == frame[:, at].n_unique()


def test_missing_values_that_are_each_an_object_do_not_make_levels_free_text():
    remarks = ["not enough blood for the test", "the nest was never seen full"] * 20
    column = pd.Series(remarks + [float("nan") for _ in range(200)], dtype=object)
    model = bs.NaiveBayes().fit(pd.DataFrame({"comments": column}), np.arange(240) % 2)
    assert model.model_.schema.levels[0] == tuple(remarks[:2])
