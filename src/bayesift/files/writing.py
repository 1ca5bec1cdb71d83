"""Tables to CSV, TSV, Parquet, Arrow, JSON Lines, xlsx or standard output, a block at a time."""

import errno
import gzip
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from bayesift.atomic import replacing, scratch_folder
from bayesift.errors import InputError
from bayesift.files.source import Location

Blocks = Iterator[pl.DataFrame]

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
SHEET_DIGITS = 15  # that a sheet keeps of a number
_FORMULA = r"^[ \t\r\n]*[-=+@]"
_HARMLESS = r"^[ \t]*([-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]+)$"
_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json", ".zip", ".bz2", ".xz")
_CSV_CELLS = 2**20


def write_table(
    blocks: Iterable[pl.DataFrame] | pl.DataFrame, destination: Location | None = None
) -> None:
    """Write blocks of one schema, in the format that the name's ending says, or else as CSV.

    None or "-" is standard output. A file appears whole or not at all.
    """
    stream = iter([blocks] if isinstance(blocks, pl.DataFrame) else blocks)
    if destination is None or destination == "-":
        sys.stdout.flush()
        _delimited(stream, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    write = writer_for(Path(destination))
    with replacing(destination) as scratch:
        write(stream, scratch)


def writer_for(path: Path) -> Callable[[Blocks, Path], None]:
    packed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem).suffix.lower() if packed else path.suffix.lower()
    binary: dict[str, Callable[[Blocks, Path], None]] = {
        ".xlsx": _workbook,
        **dict.fromkeys((".parquet", ".pq"), partial(_columnar, parquet=True)),
        **dict.fromkeys((".arrow", ".feather", ".ipc"), partial(_columnar, parquet=False)),
    }
    if suffix in _UNWRITTEN or (packed and suffix in binary):
        raise InputError(
            f"Cannot write {path}: end its name with .csv, .tsv, .csv.gz, .xlsx, .parquet, .arrow "
            "or .jsonl."
        )
    return binary.get(suffix) or partial(_text, suffix=suffix, packed=packed)


def _text(blocks: Blocks, path: Path, *, suffix: str, packed: bool) -> None:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb"))
        if packed:
            file = stack.enter_context(gzip.GzipFile("", "wb", 4, file, mtime=0))
        if suffix in (".jsonl", ".ndjson"):
            file.writelines(block.write_ndjson().encode() for block in blocks)
        else:
            _delimited(blocks, file, "\t" if suffix in (".tsv", ".tab") else ",")


def _delimited(blocks: Blocks, file: IO[bytes], separator: str) -> None:
    """Python does the writing, so that a closed pipe or a full disk raises its usual error."""
    for at, block in enumerate(blocks):
        if at == 0:
            names = [[name] for name in _as_plain_text(pl.Series(block.columns, dtype=pl.String))]
            header = pl.DataFrame(names, orient="col")
            file.write(header.write_csv(include_header=False, separator=separator).encode())
        block = pl.DataFrame([_as_plain_text(column) for column in block.get_columns()])
        for rows in block.iter_slices(max(_CSV_CELLS // max(block.width, 1), 1)):
            file.write(rows.write_csv(include_header=False, separator=separator).encode())


def _as_plain_text(column: pl.Series) -> pl.Series:
    """An apostrophe before what a spreadsheet would run. Numbers such as -1 and +1 are safe."""
    column = _flat(column)
    if column.dtype != pl.String:
        return column
    distinct = column.unique()
    risky = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_HARMLESS))
    return column.replace(risky, "'" + risky) if len(risky) else column


def _flat(column: pl.Series) -> pl.Series:
    """A column in a type that a cell can hold."""
    if isinstance(column.dtype, pl.List):
        return column.cast(pl.List(pl.String)).list.join(", ")
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Binary | pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column


def _columnar(blocks: Blocks, path: Path, *, parquet: bool) -> None:
    """Polars cannot append to a file, so blocks wait on disk and are joined in one stream."""
    first, second = next(blocks, pl.DataFrame()), next(blocks, None)
    try:
        with scratch_folder(path.parent) as folder:
            scan = first.lazy()
            if second is not None:
                parts = []
                for at, block in enumerate(chain((first, second), blocks)):
                    parts.append(Path(folder, f"{at}.arrow"))
                    block.write_ipc(parts[-1])
                scan = pl.scan_ipc(parts, glob=False)
            with path.open("wb") as file:
                scan.sink_parquet(file) if parquet else scan.sink_ipc(file)
    except pl.exceptions.ComputeError as error:
        raise OSError(errno.EIO, str(error)) from error


def _workbook(blocks: Blocks, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with scratch_folder(path.parent) as folder:
        options = {
            "constant_memory": True,
            "tmpdir": str(folder),
            "nan_inf_to_errors": True,
            "remove_timezone": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        }
        try:
            with Workbook(str(path), options) as book:
                _fill_sheet(book.add_worksheet(), blocks)
        except FileCreateError as error:
            raise OSError(errno.EIO, str(error)) from error


def _fill_sheet(sheet: Any, blocks: Blocks) -> None:
    """Text goes through `write_string`, which never makes a formula or a link of it."""
    row = 0
    for block in blocks:
        if max(row, 1) + block.height > SHEET_ROWS or block.width > SHEET_COLUMNS:
            raise InputError(
                f"A sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, and this table "
                "has more. Write it to .csv or .parquet."
            )
        if row == 0:
            sheet.freeze_panes(1, 0)
            for at, name in enumerate(block.columns):
                sheet.set_column(at, at, min(max(len(name) + 2, 18), 40))
                sheet.write_string(0, at, name)
            row = 1
        columns = [_for_sheet(column) for column in block.get_columns()]
        writers = [sheet.write_string if c.dtype == pl.String else sheet.write for c in columns]
        for cells in pl.DataFrame(columns).iter_rows():
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row, at, cell)
            row += 1


def _for_sheet(column: pl.Series) -> pl.Series:
    column = _flat(column)
    if column.dtype.is_integer() or column.dtype.is_decimal():
        texts = column.cast(pl.String)
        digits = texts.str.replace(r"\.0*$|(\..*?)0*$", "${1}").str.replace(".", "", literal=True)
        if (digits.str.strip_chars_start("-0").str.len_bytes() > SHEET_DIGITS).any():
            return texts
    if column.dtype == pl.String and (column.str.len_chars() > SHEET_CHARACTERS).any():
        raise InputError(
            f"Column {column.name!r} has a text longer than the {SHEET_CHARACTERS:,} characters "
            "that a cell holds. Write the table to .csv or .parquet."
        )
    return column
