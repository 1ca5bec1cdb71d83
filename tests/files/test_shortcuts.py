"""What is decided from little evidence agrees with what the full weighing decides."""

import random

import polars as pl
import pytest

from bayesift.errors import InputError
from bayesift.files import dialect, head, regular
from bayesift.files.options import ReadOptions
from bayesift.files.reading import read
from bayesift.table.notation import moments, series
from bayesift.table.notation.cells import MISSING_NUMBER_TEXTS, MISSING_TEXTS, trimmed
from bayesift.table.notation.shapes import SHAPES, _number_codes, plain_codes, shape_codes

CELLS = ["1.5", "12", "1,5", "2 units", "New York", "it's", "", "NA", "2024-01-31 10:00", "a;b"]
PIECES = [*"00115..,,-+ eED$%()'", "123", "000", "e-", "inf", "nan", "9" * 19, "\u2212", "€"]


def random_text(pick):
    separator = pick.choice(",,;\t|")
    choices = [pick.sample(CELLS, pick.randint(1, 2)) for _ in range(pick.randint(1, 4))]
    rows = [[f"name {at}" for at in range(len(choices) + 2)]]
    rows += [[f"{pick.random():.2f}", str(at), *map(pick.choice, choices)] for at in range(30)]
    quoted = ([f'"{cell}"' if separator in cell else cell for cell in row] for row in rows)
    return "".join(separator.join(row) + "\n" for row in quoted) + pick.choice(["", "", "Total\n"])


def outcome(path):
    try:
        reading = read(path)
    except InputError as error:
        return str(error)
    return reading.table.schema, reading.table.rows(), reading.facts, reading.notices


@pytest.mark.parametrize("seed", range(25))
def test_an_evident_dialect_and_layout_are_those_that_weighing_finds(save, monkeypatch, seed):
    path = save(random_text(random.Random(seed)))
    quick = outcome(path)
    monkeypatch.setattr(dialect, "_only_separator", lambda sample: None)
    monkeypatch.setattr(head, "evident_layout", lambda *given: None)
    assert outcome(path) == quick


def test_the_quick_tests_of_a_number_agree_with_its_readings():
    pick = random.Random(0)
    cells = {"".join(pick.choices(PIECES, k=pick.randint(1, 5))) for _ in range(20_000)}
    cells |= {f"{at / 1000:.3f}" for at in range(900, 1500)}
    text = trimmed(pl.Series(sorted(cells)))
    by_readings, codes, plain = _number_codes(text), shape_codes(text), plain_codes(text)
    numeric = (by_readings != SHAPES.index("word")) & (codes < SHAPES.index("missing"))
    assert (codes[numeric] == by_readings[numeric]).all()
    assert (codes[~numeric] > SHAPES.index("either comma")).all()
    assert (plain >= 0).sum() > 600
    assert (plain[plain >= 0] == codes[plain >= 0]).all()


def test_python_and_polars_give_a_cell_the_same_shape(monkeypatch):
    pick = random.Random(0)
    pieces = [*PIECES, *CELLS, *"<≥~/:年\n\uff15", "Jan", "MON", "bdl", "Infinity", "ca."]
    cells = ["".join(pick.choices(pieces, k=pick.randint(1, 4))) for _ in range(10_000)]
    text = trimmed(pl.Series([*cells, *MISSING_TEXTS, *MISSING_NUMBER_TEXTS, "1/2/24", "9:30"]))
    by_polars = shape_codes(text)
    monkeypatch.setattr(series, "FEW_CELLS", 10**9)
    assert (shape_codes(text) == by_polars).all()
    assert len(set(by_polars)) >= len(SHAPES) - 2


@pytest.mark.parametrize("copies", [1, series.FEW_CELLS])
def test_few_cells_and_many_have_the_same_distinct_texts(copies):
    text = pl.Series(["b", None, "a", "", "b", "c"] * copies)
    assert series.unique(text, 2) == ["b", "a"]
    assert sorted(series.unique(text)) == ["", "a", "b", "c"]
    distinct, codes = series.factorize(text.drop_nulls())
    assert (len(distinct), distinct[codes].to_list()) == (4, text.drop_nulls().to_list())


def test_an_iso_date_is_read_as_any_other(monkeypatch):
    days, clocks = ["2024-02-29", "2023-02-29"], ["", "T10:05", " 23:59:07Z", " 00:00:59.25"]
    text = pl.Series([day + clock for day in days for clock in clocks])
    [quick] = moments.dates(text, [True])
    monkeypatch.setattr(moments, "_ISO_DATE", "^$")
    assert quick.count() == len(clocks)
    assert quick.to_list() == moments.dates(text, [True])[0].to_list()


@pytest.mark.parametrize(("rows", "parses"), [(200, 1), (3000, 1), (20_000, 2)])
def test_no_rows_but_the_first_are_parsed_twice(save, monkeypatch, rows, parses):
    """Texts such as "2 units" leave a column open until all its cells have been seen."""
    calls, parse = [], regular.parse_csv
    monkeypatch.setattr(regular, "parse_csv", lambda *given: calls.append(1) or parse(*given))
    lines = (f"{at % 3} units,{at / 8 if at % 7 else 'NA'},{at}\n" for at in range(rows))
    table = read(save("dose,size,count\n" + "".join(lines))).table
    assert table.rows() == [(f"{n % 3} units", n / 8 if n % 7 else None, n) for n in range(rows)]
    assert len(calls) == parses


@pytest.mark.parametrize("rows", [20, 1500])
@pytest.mark.parametrize("names", ["400,402,404,label", "400,402,404,406", ",400,402,404"])
def test_a_header_of_numbers_is_skipped_where_it_is_repeated(save, rows, names):
    last = "yes" if names.endswith("label") else "0.75"
    part = "".join(f"{at},0.{at % 7}1,0.{at % 5}2,{last}\n" for at in range(rows))
    reading = read(save(2 * f"{names}\n{part}"), ReadOptions(header=True))
    assert reading.table.height == 2 * rows
    assert reading.table["402"].max() < 1
    assert any("repeated" in notice for notice in reading.notices)


@pytest.mark.parametrize("rows", [27, 2700])
def test_a_row_of_data_may_equal_a_header_that_numbers_the_columns(save, rows):
    data = [(at // 9 % 3, at // 3 % 3, at % 3) for at in range(rows)]
    text = "".join(",".join(map(str, row)) + "\n" for row in [(0, 1, 2), *data])
    reading = read(save(text), ReadOptions(header=True))
    assert (reading.table.rows(), reading.notices) == (data, [])
