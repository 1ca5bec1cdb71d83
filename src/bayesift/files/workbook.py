"""A sheet of an xlsx, xls or ods workbook as cells of text."""

import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import fastexcel
import numpy as np
import polars as pl

from bayesift.arrays import Array, Flags
from bayesift.errors import InputError, listing, suggestion
from bayesift.files.archive import (
    Markup,
    check_archive,
    errors_as_text,
    is_archive,
    is_open_document,
    markup_of,
)
from bayesift.files.body import is_value
from bayesift.files.delimited import Delimited
from bayesift.files.layout import Expectation
from bayesift.files.options import ReadOptions
from bayesift.files.source import Source
from bayesift.table.notation.plan import Declared
from bayesift.table.notation.series import concatenated, is_present, stack
from bayesift.table.notation.shapes import CODE, plain_codes

_FEWEST_ROWS = 4  # in a table, with its header
_COVER_CELLS = 1000  # a sheet of more cells is no cover
_COVER_RATIO = 10  # a later sheet displaces one of several columns if it is so many times as large


@dataclass(frozen=True)
class _Sheet:
    """The text of each cell of one sheet, and the cells whose formulas have no saved value."""

    name: str
    cells: pl.DataFrame
    unsaved: Sequence[str]
    others: list[str]
    declared: Declared


def open_workbook(source: Source, options: ReadOptions, expected: Expectation) -> Delimited:
    sheet = _open_sheet(source, options)
    cells = sheet.cells.write_csv(include_header=False).encode()
    part = Delimited.of_cells(
        source.name, cells, f"workbook, sheet {sheet.name!r}", options, expected
    )
    part.line_word = "sheet column" if options.transpose else "sheet row"
    part.declared = sheet.declared
    if sheet.unsaved:
        part.remarks.append(
            f"The formulas in {listing(sheet.unsaved)} of {source.name} have no saved value, so "
            "they are read as missing or 0. Open the workbook in a spreadsheet program and save it."
        )
    if options.sheet is None and sheet.others:
        others = listing(sheet.others)
        part.remarks.append(f"Read the sheet {sheet.name!r}. Give --sheet for another: {others}.")
    return part


def _open_sheet(source: Source, options: ReadOptions) -> _Sheet:
    content = source.whole()
    try:
        content = content if isinstance(content, bytes) else content.read_bytes()
        if is_archive(content):
            check_archive(source.name, content)
        try:
            return _read(content, source.name, options)
        except fastexcel.FastExcelError:  # the library knows only the older errors, not #SPILL!
            if not is_archive(content):
                raise
            return _read(errors_as_text(content), source.name, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"Cannot read {source.name} as a workbook: {str(error).splitlines()[0]}. If it is a "
            "zip archive, unpack it. If it has a password or is damaged, save it again."
        ) from error


def _read(content: bytes, file: str, options: ReadOptions) -> _Sheet:
    """fastexcel rounds numbers in text, so a sheet is loaded as numbers too. A second thread does
    that meanwhile for the first candidate, which is nearly always the one chosen."""
    book = fastexcel.read_excel(content)
    names = _candidates(book.sheet_names, file, options.sheet)
    with ThreadPoolExecutor(1) as pool:
        ahead = {name: pool.submit(_numbers, content, name) for name in names[:1]}
        sheet = _choose_sheet(book, names, file, asked=options.sheet is not None)
        name, frame = sheet.name, pl.DataFrame(sheet)
        text = _one_line_each(stack(frame.get_columns()))
        exact, markup = ahead[name].result() if name in ahead else _numbers(content, name)
    shown = text.cast(pl.Float64, strict=False)
    if (rounded := (exact != shown).fill_null(False)).any():
        text = text.scatter(rounded.arg_true(), exact.filter(rounded).cast(pl.String))
    declared = Declared(text_points=_has_text_points(book, name, text))
    if options.decimal == ",":  # text stays as typed
        is_number = pl.Series(_is_number(book, name)) & shown.is_not_null()
        text = text.str.replace(".", ",", literal=True).zip_with(is_number, text)
    if is_open_document(content) and text.has_nulls():  # its times are durations, without text
        text = text.fill_null(_clock(_stacked(book, name, "duration")))
    height = frame.height
    if markup.merged:
        left = sheet.selected_columns[0].absolute_index
        ranges = np.array(markup.merged) - [0, left, 0, left]
        text = _merged_filled(text, height, ranges, across=bool(options.transpose))
    columns = [text.slice(at * height, height).alias(str(at)) for at in range(frame.width)]
    others = [other for other in book.sheet_names if other != name]
    return _Sheet(name, pl.DataFrame(columns), markup.unsaved, others, declared)


def _numbers(content: bytes, name: str) -> tuple[pl.Series, Markup]:
    """The number in each cell of a sheet, and what only its XML tells."""
    return _stacked(fastexcel.read_excel(content), name, "float"), markup_of(content, name)


def _is_number(book: fastexcel.ExcelReader, name: str) -> Flags:
    """For each cell, whether it has a truth value, as numbers do and text does not."""
    return is_present(_stacked(book, name, "boolean"))


def _has_text_points(book: fastexcel.ExcelReader, name: str, text: pl.Series) -> bool:
    """As `Declared.text_points`. A cell such as 1.5 settles the mark, and spares a third load."""
    codes = plain_codes(text)
    doubtful = codes == CODE["either point"]
    if not doubtful.any() or (codes == CODE["point"]).any():
        return False
    return not _is_number(book, name)[doubtful].any()


def _merged_filled(text: pl.Series, height: int, ranges: Array, *, across: bool) -> pl.Series:
    """Stacked columns, in which a cell that is merged over several samples gives each its value.
    Samples are rows, or columns if they lie `across`. One that has no other value stays blank."""
    places = np.arange(len(text)).reshape(-1, height)  # columns x rows
    filled = text.is_not_null().to_numpy().reshape(places.shape)
    lines, used = places.T if across else places, np.asarray(filled.any(axis=int(across)))
    for first, line, last, last_line in (ranges[:, [1, 0, 3, 2]] if across else ranges).tolist():
        if 0 <= line == last_line < len(lines) and 0 <= first < len(used):
            lines[line, first : last + 1][used[first : last + 1]] = lines[line, first]
    return text.gather(places.ravel())


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _stacked(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> pl.Series:
    return stack(pl.DataFrame(_load(book, name, dtype)).get_columns())


def _one_line_each(text: pl.Series) -> pl.Series:
    """Excel 95's text comes with NUL characters."""
    characters = concatenated(text)
    if not any(character in characters for character in "\r\n\0"):
        return text
    return text.str.replace_all(r"[\r\n]+", " ").str.replace_all("\0", "", literal=True)


def _candidates(names: list[str], file: str, wanted: str | int | None) -> list[str]:
    """The sheet asked for, by name or by position, or else all."""
    if wanted is None:
        return names
    matching = [name for name in names if name.casefold() == str(wanted).casefold()]
    if not matching and str(wanted).isdecimal() and int(wanted) > 0:
        matching = names[int(wanted) - 1 : int(wanted)]
    if not matching:
        raise InputError(f"{file} has no sheet {wanted!r}. {suggestion(wanted, names)}")
    return matching[:1]


def _choose_sheet(
    book: fastexcel.ExcelReader, names: list[str], file: str, *, asked: bool
) -> fastexcel.ExcelSheet:
    """The first visible sheet that is not a mere cover. One that is `asked` for may be hidden."""
    best, most = None, 0
    for name in names:
        sheet = _load(book, name, "string")
        size = sheet.height * sheet.width * (asked or sheet.visible == "visible")
        if size > most * (_COVER_RATIO if best is not None and best.width > 1 else 1):
            best, most = sheet, size
            if name == names[-1] or size > _COVER_CELLS or _is_table(sheet):
                break
    if best is None:
        raise InputError(f"{file} has no cells in {listing(names)}. Check --sheet.")
    return best


def _is_table(sheet: fastexcel.ExcelSheet) -> bool:
    """Full rows, and a column mostly of numbers or of repeated texts, which a cover lacks."""
    rows = [row for row in pl.DataFrame(sheet).rows() if 2 * row.count(None) < len(row) > 1]
    columns = [list(filter(None, cells)) for cells in zip(*rows[1:], strict=True)]
    return len(rows) >= _FEWEST_ROWS and any(
        len(cells) > 2
        and (sum(map(is_value, cells)) > 0.8 * len(cells) or 2 * len(set(cells)) <= len(cells))
        for cells in columns
    )


def _clock(spans: pl.Series) -> pl.Series:
    """Durations as hours, minutes and seconds."""
    hours = spans.dt.total_hours().cast(pl.String).str.zfill(2)
    return hours + (spans.dt.total_nanoseconds() % (3600 * 10**9)).cast(pl.Time).dt.to_string(
        ":%M:%S%.f"
    )
