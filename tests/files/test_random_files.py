"""Random tables in random dialects come back whole, and no input ends in a crash."""

import gzip
import os
import random
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesift.errors import InputError
from bayesift.files.options import ReadOptions
from bayesift.files.reading import read
from bayesift.report.inspection import describe_table
from bayesift.sources.opening import open_dataset
from bayesift.table.notation.cells import numbers, trimmed
from bayesift.table.notation.moments import dates
from bayesift.table.notation.shapes import shapes
from bayesift.table.schema import Schema

ROUNDS = int(os.environ.get("BAYESIFT_TEST_ROUNDS", "100"))
NAMES = ["age", "sepal width", "Größe", "w (kg)", "x.1", "a, b", "Y", "rate %", "town", "T2"]
WORDS = [
    ["red", "green", "blue"],
    ["New York", "Rome", "São Paulo"],
    ["T", "F"],
    ["None", "Mild", "Severe"],
    ["O'Brien", 'a "b" c', "d, e", "f;g"],
    ["<=50K", ">50K"],
]
PIECES = [
    *',,,;;\t| \n\n\n\r""\'\\#%.-+e0123456789',
    *["NA", "Total", "sep=", "1,234", "1.5", "2024-01-31", "1/2/24", "abc", "é", "\0", "\ufeff"],
    *[
        "---",
        "$",
        "inf",
        "1e999",
        "9" * 25,
        "{",
        "@relation",
        "²",
        "٣",
        "^a$",
        "*",
        "<",
        ":30",
        "\uffff",
    ],
]


def random_column(pick, height, notation):
    words = pick.choice(WORDS)
    makers = {
        "real": lambda: (pick.randrange(-9000, 90000) * 10 + pick.randrange(1, 10)) / 100,
        "small": lambda: pick.randrange(1, 9999) / 1000,
        "whole": lambda: pick.randrange(900),
        "date": lambda: date(2020, 1, 1) + timedelta(pick.randrange(2000)),
        "word": lambda: pick.choice(words),
    }
    missing = pick.choice([0, 0, 0.1]) * (notation != "real")
    return [None if pick.random() < missing else makers[notation]() for _ in range(height)]


class Style:
    """One way to save a table."""

    def __init__(self, pick):
        self.separator = pick.choice([",", ",", ", ", ";", "\t", "|", " ", "   "])
        self.spaced = self.separator.startswith(" ")
        self.marks = str.maketrans(",.", pick.choice([",.", ",.", ".,"]))
        self.number = pick.choice(["{}", "{}", "{:,}"])
        self.marker = pick.choice(["NA", "?", "#N/A"] + [""] * 2 * (not self.spaced))
        self.date = pick.choice(["%Y-%m-%d", "%d.%m.%Y", "%d-%b-%Y"])
        self.quoted = pick.random() < 0.25
        self.trailing = self.separator * (pick.random() < 0.15)

    def cell(self, value):
        if value is None:
            return self.marker
        if isinstance(value, date):
            text = value.strftime(self.date)
        else:
            is_text = isinstance(value, str)
            text = value if is_text else self.number.format(value).translate(self.marks)
        if self.separator[0] in text or '"' in text or (self.quoted and isinstance(value, str)):
            return '"' + text.replace('"', '""') + '"'
        return text

    def line(self, values):
        return self.separator.join(map(self.cell, values)) + self.trailing


def random_file(pick):
    """The bytes, the header or None, the rows and the style."""
    height = pick.choice([12, 40, 40, 300, 1200])
    notations = [
        "real",
        *pick.choices(["small", "whole", "date", "word", "word"], k=pick.randint(2, 7)),
    ]
    pick.shuffle(notations)
    rows = list(
        zip(*(random_column(pick, height, notation) for notation in notations), strict=True)
    )
    header = pick.sample(NAMES, len(notations)) if pick.random() < 0.75 else None
    style = Style(pick)
    lines = [style.line(row) for row in ([header] if header else []) + rows]
    if pick.random() < 0.2:
        lines.insert(pick.randrange(2, height), "")
    if pick.random() < 0.25:
        title = "Field survey of the plots to the north of the river in spring"
        lines[:0] = pick.choice([["Survey"], [title, ""], [f"# {title}"]])
    if pick.random() < 0.25:
        lines += pick.choice([["", "Source: our own data"], ["* estimated"], ["", ""]])
    end = pick.choice(["\n", "\n", "\r\n", "\r"])
    text = end.join(lines) + end * (pick.random() < 0.8)
    content = text.encode(pick.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if pick.random() < 0.1 else content, header, rows, style


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_random_table_comes_back(save, small_chunks, seed):
    pick = random.Random(seed)
    content, header, rows, style = random_file(pick)
    reading = read(save(content))
    assert (reading.table.columns if reading.named else None) == header
    assert reading.table.rows() == rows

    # One row alone, which shows little of its style, is read alike for a model of the table.
    levels = [
        tuple(sorted(column.drop_nulls().unique())) if column.dtype == pl.String else None
        for column in reading.table
    ]
    schema, row = Schema(tuple(reading.columns), tuple(levels), reading.named), pick.choice(rows)
    later = save("\n".join(map(style.line, [header, row] if header else [row])), "later.csv")
    assert read(later, schema=schema, memory=reading.memory).table.rows() == [row]


def random_rows(pick):
    """A header and rows that start with the sample's name, and have a column of levels."""
    height, style = pick.choice([30, 60, 300]), Style(pick)
    notations = [
        "real",
        "word",
        *pick.choices(["real", "whole", "date", "word"], k=pick.randint(1, 5)),
    ]
    columns = [random_column(pick, height, notation) for notation in notations]
    rows = list(zip([f"S{at}" for at in range(height)], *columns, strict=True))
    style.trailing = ""
    return ["sample", *pick.sample(NAMES, len(notations))], rows, style


def model_of(reading):
    levels = [
        tuple(sorted(column.drop_nulls().unique())) if column.dtype == pl.String else None
        for column in reading.table
    ]
    return {"schema": Schema(tuple(reading.columns), tuple(levels)), "memory": reading.memory}


@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_a_header_of_several_rows_is_no_data(save, seed):
    pick = random.Random(seed)
    header, rows, style = random_rows(pick)
    below = [
        ["Name", *["Response"] * len(header[1:])],
        [f"What is the {name}?" for name in header],
        [f"QID{at}" for at in range(len(header))],
        ["s", "c", *pick.choices("cd", k=len(header) - 2)],
    ]
    block = [header, *pick.sample(below, pick.randint(1, 3))]
    reading = read(save("\n".join(map(style.line, block + rows))))
    assert (reading.table.columns, reading.table.rows()) == (header, rows)
    later = save("\n".join(map(style.line, block + rows[:1])), "later.csv")
    assert read(later, **model_of(reading)).table.rows() == rows[:1]


@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_samples_in_columns_and_labels_apart_come_back(save, seed):
    pick = random.Random(seed)
    header, rows, style = random_rows(pick)
    labels = {row[0]: pick.choice(["ill", "well"]) for row in pick.sample(rows, len(rows) - 2)}
    path = save("\n".join(map(style.line, [("name", "state"), *labels.items()])), "labels.csv")
    turned = pick.random() < 0.7
    lines = zip(header, *rows, strict=True) if turned else [header, *rows]
    options = ReadOptions(separator=style.separator[0], transpose=turned, labels=path)
    table = read(save("\n".join(map(style.line, lines))), options).table
    assert table.columns == [*header, "state"]
    assert table.rows() == [(*row, labels.get(row[0])) for row in rows]


@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_aligned_columns_come_back(save, seed):
    pick = random.Random(seed)
    columns = [
        [pick.randrange(1, 10**digits) for _ in range(40)]
        for digits in pick.choices([1, 3, 3], k=3)
    ]
    columns.insert(
        pick.randrange(4), pick.choices(["Old Town", "Rovers", "Harbour City", "Ely"], k=40)
    )
    rows = [("a", "bb", "ccc", "d"), *zip(*columns, strict=True)]
    widths = [
        max(len(str(cell)) for cell in cells) + pick.randrange(2)
        for cells in zip(*rows, strict=True)
    ]
    sides = ["<" if isinstance(cell, str) else ">" for cell in rows[1]]
    pattern = " ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    assert read(save("\n".join(pattern.format(*row) for row in rows))).table.rows() == rows[1:]


@pytest.mark.parametrize("seed", range(ROUNDS // 4))
def test_values_beyond_a_limit_stay_beyond_it(save, small_chunks, seed):
    pick = random.Random(seed)
    style, values = Style(pick), [pick.randrange(1, 9999) / 100 for _ in range(1500)]
    low, high, start = pick.choice([2.5, 30.5, 70.5]), 95.5, pick.choice([0, 1300])
    below, above = pick.choice([("<{}", ">{}"), ("≤{}", ">={}"), ("<LOD", ">ULOQ"), ("BDL", ">{}")])
    bounds = below.format(low).translate(style.marks), above.format(high).translate(style.marks)
    values[:start] = [pick.randrange(7100, 9500) / 100 for _ in range(start)]
    cells = [bounds[0] if x < low else bounds[1] if x > high else x for x in values]
    path = save("\n".join(map(style.line, [("x", "y"), *((cell, "a") for cell in cells)])))
    reading = read(path, ReadOptions(separator=style.separator[0]))
    assert "censored" in reading.notices[0]
    least = low if "{}" in below else min(value for value in values if value >= low)
    for value, found in zip(values, reading.table["x"], strict=True):
        assert (
            0 < found < least if value < low else found > high if value > high else found == value
        )


def damaged(pick, text):
    if pick.random() < 0.5:
        return "".join(pick.choices(PIECES, k=pick.choice([1, 3, 10, 40, 200])))
    for _ in range(pick.randint(1, 6)):
        at = pick.randrange(len(text) + 1)
        text = text[:at] + pick.choice(PIECES) + text[at + pick.choice([0, 1, 9]) :]
    return text


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_any_text_gives_a_table_or_a_clear_error(save, lines, seed):
    pick = random.Random(seed)
    text = lines(pick.choice([0, 1, 3, 30]), pick.choice(",;\t "), header=pick.random() < 0.7)
    path = save(damaged(pick, text), encoding=pick.choice(["utf-8", "utf-8", "utf-16", "gb18030"]))
    with suppress(InputError):
        table = read(path).table
        assert table.height > 0
        assert table.width > 0
        assert describe_table([str(path)], None, None, [], ReadOptions())["rows"] == table.height
        assert len(open_dataset(path, table.width).classes) > 1
    with suppress(InputError):
        assert read(path, ReadOptions(transpose=True)).table.height > 0
    with suppress(InputError):
        assert read(save(text, "data.csv"), ReadOptions(labels=path)).table.width > 0
    with suppress(InputError):
        schema = Schema(("length", "colour"), (None, ("blue", "red")))
        memory = {"columns": ["length", "count", "colour", "label"], "target": "label"}
        assert read(path, schema=schema, memory=memory).table["length"].dtype != pl.String


@given(st.lists(st.text() | st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1))
def test_any_cell_has_a_shape_that_agrees_with_its_reading(cells):
    text = trimmed(pl.Series(cells))
    readings = zip(*numbers(text, ".,"), *dates(text, [True]), strict=True)
    for shape, (point, comma, day) in zip(shapes(text), readings, strict=True):
        if shape in ("whole", "real"):
            assert repr(point) == repr(comma) != "None"
        elif shape in ("word", "near number"):
            assert (point, comma, day) == (None, None, None)


@given(st.floats(allow_nan=False), st.sampled_from(["{!r}", "{:,}", "{:.17e}"]))
def test_any_number_survives_either_decimal_mark(value, form):
    text = form.format(value)
    assert numbers(pl.Series([text]), ".")[0][0] == value
    assert numbers(pl.Series([text.translate(str.maketrans(",.", ".,"))]), ",")[0][0] == value
