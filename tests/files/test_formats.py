"""Encodings, packing and the formats that are not delimited text."""

import bz2
import gzip
import io
import json
import lzma
import math
import subprocess
import sys
import zipfile
from datetime import date

import polars as pl
import pytest
from xlsxwriter import Workbook

from bayesift import limits
from bayesift.errors import InputError
from bayesift.files.options import ReadOptions
from bayesift.files.reading import read, read_table
from bayesift.table.schema import Schema

NAMES = ["length", "count", "colour", "label"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *[
            (name, "Größe 北京")
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
        ],
        *[("cp1252", words) for words in ("£", "señor", "Århus élevé", "µg °C", "crème €")],
        *[("gbk", words) for words in ("是 否", "良性 恶性", "长度 男 女", "高 中 低")],
    ],
)
@pytest.mark.parametrize("separator", ",\t|")
def test_a_few_words_show_the_encoding(save, lines, encoding, words, separator):
    extra = "".join(separator.join(["1.5", "2", word, "no"]) + "\r\n" for word in words.split())
    table = read(save(lines(200, separator) + extra, encoding=encoding)).table
    assert table.columns == NAMES
    assert table["colour"][200:].to_list() == words.split()


def test_a_guessed_code_page_is_told_and_an_option_overrides_it(save):
    path = save("city,n\nŁódź,1\nPlzeň,2\n", encoding="cp1250")
    assert "--encoding" in read(path).notices[0]
    assert read(path, ReadOptions(encoding="cp1250")).table["city"].to_list() == ["Łódź", "Plzeň"]


def test_a_change_of_encoding_is_refused(save, lines, small_chunks):
    start = (lines(5) + "1.5,2,café,no\n" + lines(3000, header=False) * 4).encode()
    with pytest.raises(InputError, match="--encoding"):
        read(save(start + "1.5,2,café,no\n".encode("cp1252") + lines(header=False).encode()))


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_packed_text(save, rows, lines, small_chunks, packer):
    packed = packer.compress(lines(3000).replace("\n", "\r\n").encode())
    assert read(save(packed)).table.rows() == rows
    with pytest.raises(InputError, match="cut short"):
        read(save(packed[:-200]))


@pytest.mark.parametrize("form", ["parquet", "ipc", "ipc_stream", "ndjson", "json", "excel"])
def test_a_format_is_told_from_its_content(tmp_path, rows, monkeypatch, form):
    frame, file = pl.DataFrame(rows[:50], schema=NAMES, orient="row"), io.BytesIO()
    getattr(frame, f"write_{form}")(file)
    (path := tmp_path / "table [1]").write_bytes(file.getvalue())
    assert read(path).table.equals(frame)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    assert read("-").table.equals(frame)
    path.write_bytes(file.getvalue()[:-203])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)


@pytest.fixture
def workbook(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Visits of 2024")
        sheet, day = book.add_worksheet("Data"), book.add_format({"num_format": "d/m/yy"})
        sheet.merge_range(0, 1, 0, 4, "Field survey")
        sheet.write_row(2, 1, ["day", "ratio", "code", "ill"])
        for n in range(12):
            sheet.write_datetime(3 + n, 1, date(2024, 2, n + 1), day)
            sheet.write_row(3 + n, 2, [n / 7e5 + 1 / 3, f"{n:05}", n % 2 == 0])
        sheet.write_formula(4, 2, "=1/0", None, "#DIV/0!")
        sheet.write_row(16, 1, ["Total", 4.0])
        other = book.add_worksheet("Slips")
        other.write_column(0, 0, ["x", *range(20), "many", 3])
        other.write_column(0, 1, ["y", *"ab" * 11])
    return tmp_path / "book.xlsx"


def test_a_sheet_as_people_lay_it_out(workbook):
    reading = read(workbook)
    assert reading.table.columns == ["day", "ratio", "code", "ill"]
    assert reading.table.height == 12
    assert reading.table.row(1) == (date(2024, 2, 2), None, "00001", "false")
    assert reading.table["ratio"][2] == pytest.approx(2 / 7e5 + 1 / 3, rel=1e-15)
    assert "--sheet" in reading.notices[0]


def test_a_sheet_is_chosen_by_name_or_position(workbook):
    for sheet in ("slips", 3):
        with pytest.raises(InputError, match=r"'many' in row 21 \(sheet row 22"):
            read(workbook, ReadOptions(sheet=sheet))
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(workbook, ReadOptions(sheet="Date"))


def test_a_cell_typed_with_a_comma_does_not_rescale_the_numbers_of_a_sheet(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 2.234, "1,5", "1.000", 3.125])
    with pytest.raises(InputError, match="--decimal"):
        read(tmp_path / "book.xlsx")
    table = read(tmp_path / "book.xlsx", ReadOptions(decimal="comma")).table
    assert table["x"].to_list() == [2.234, 1.5, 1000, 3.125]


def test_json_may_hold_the_infinities_that_python_writes(save):
    rows = [(0.1 + 0.2, "Infinity"), (math.inf, "x"), (-math.inf, "x"), (1e-300, "x")]
    text = "\n".join(json.dumps({"a": a, "b": b}) for a, b in rows)
    assert read(save(text)).table.rows() == rows


def test_open_document(tmp_path):
    def cell(value):
        value_type = "string" if isinstance(value, str) else f'float" office:value="{value}'
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="{value_type}">{text}</table:table-cell>'

    cells = [("x", "label"), (1.5, "a"), (2.5, "b")]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in cells)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="One">{body}</table:table>')
    assert read(tmp_path / "book.ods").table.rows() == cells[1:]


def test_arff_dense_and_sparse(save):
    text = (
        "% a comment\n@RELATION r\n@attribute 'leaf size' numeric\n@attribute place {'a, b',c}\n"
        "@attribute class {1,2}\n@data\n1.5,'a, b',1\n% another\n?, c, 2\n{1 c, 2 2}\n{0 3}\n"
    )
    table = read(save(text)).table
    assert table.columns == ["leaf size", "place", "class"]
    assert table.rows() == [(1.5, "a, b", "1"), (None, "c", "2"), (0, "c", "2"), (3, "a, b", "1")]


def test_json_lines_with_absent_keys_and_a_stray(save):
    assert read(save('{"a":1,"b":"x"}\n{"a":NaN}\n')).table.rows() == [(1, "x"), (None, None)]
    with pytest.raises(InputError, match="'many' in row 3"):
        read(save('{"a":1.5}\n{"a":2}\n{"a":"many"}\n'))


def test_a_mistyped_file_name_gets_the_nearest(save):
    with pytest.raises(InputError, match=r"Did you mean 'table\.csv'"):
        read(save("a\n1\n").with_name("tabel.csv"))


@pytest.mark.parametrize("option", [{"separator": "::"}, {"decimal": ";"}, {"encoding": "utf9"}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        ReadOptions(**option)


def test_too_many_columns(save):
    with pytest.raises(InputError, match="limit is 100,000"):
        read(save(("1," * limits.MAX_COLUMNS + "1\n") * 2))


def test_a_file_that_unpacks_too_far(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more"):
        read(save(gzip.compress(b"1,2\n" * 2**20)))


def test_a_sheet_with_one_far_cell(tmp_path):
    with Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(1_000_000, 16_000, 1)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "far.xlsx")


def test_an_endless_row(save, monkeypatch):
    monkeypatch.setattr("bayesift.files.text.MAX_ROW_BYTES", 2**18)
    with pytest.raises(InputError, match="row longer"):
        read(save("a" * 2**21))


def test_reading_imports_no_heavy_library(save, lines):
    script = (
        "import sys, bayesift.files.writing, bayesift.table.checks\n"
        "from bayesift.files.reading import read\n"
        "read(sys.argv[1])\n"
        "print({'sklearn', 'pandas', 'numba', 'scipy', 'pyarrow'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, save(lines())]).strip() == b"set()"
    )


@pytest.mark.parametrize(("transpose", "margin"), [(False, 0), (False, 2), (True, 0), (True, 1)])
def test_a_cell_merged_over_replicates_gives_each_its_value(tmp_path, transpose, margin):
    with Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()

        def put(row, column, value, rows=1):
            first, last = ((margin + at, margin + column) for at in (row, row + rows - 1))
            first, last = (place[:: -1 if transpose else 1] for place in (first, last))
            if rows > 1:
                sheet.merge_range(*first, *last, "")
            sheet.write(*first, value)

        for column, name in enumerate(["patient_id", "age", "peak", "ill"]):
            put(0, column, name)
        for patient in range(8):
            for column, value in (0, f"P{patient}"), (1, 40.5 + patient), (3, "ny"[patient % 2]):
                put(1 + 4 * patient, column, value, rows=4)  # the fourth is left blank
            for turn in range(3):
                put(1 + 4 * patient + turn, 2, patient + turn / 4)
    expected = [(f"P{p}", 40.5 + p, p + t / 4, "ny"[p % 2]) for p in range(8) for t in range(3)]
    assert read_table(path, transpose=transpose).rows() == expected


def test_a_name_merged_over_the_rows_of_a_header_stays_one_name(tmp_path):
    with Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "origin")
        sheet.merge_range("B1:C1", "peaks")
        sheet.write_row("B2", ["low", "high"])
        sheet.merge_range("D1:D2", "weight")
        for at in range(12):
            sheet.write_row(2 + at, 0, [["Crete", "Spain"][at % 2], at / 4, at / 8, at * 1.5])
    table = read(path).table
    assert (table.columns, table.height) == (["origin", "low", "high", "weight"], 12)


@pytest.mark.parametrize(
    ("sizes", "incomes", "wanted"),
    [
        (["7,5", "8,25"], ["23.629", "1.250"], [23629, 1250]),
        (["7,5", "8,25"], [23.629, 1.251], [23.629, 1.251]),
        ([7.5, 8.25], ["23.629", "1.250"], [23.629, 1.25]),
        ([7, 8], ["23.629", "1.250"], [23.629, 1.25]),
    ],
)
def test_a_point_in_a_sheet_marks_thousands_only_in_text_beside_decimal_commas(
    tmp_path, sizes, incomes, wanted
):
    pl.DataFrame({"size": sizes * 5, "income": incomes * 5}).write_excel(tmp_path / "book.xlsx")
    reading = read(tmp_path / "book.xlsx")
    assert reading.table["income"].to_list() == wanted * 5
    pl.DataFrame({"size": [7], "income": incomes[:1]}).write_excel(tmp_path / "new.xlsx")
    schema = Schema(("size", "income"), (None, None))
    later = read(tmp_path / "new.xlsx", schema=schema, memory=reading.memory)
    assert later.table["income"].to_list() == wanted[:1]
