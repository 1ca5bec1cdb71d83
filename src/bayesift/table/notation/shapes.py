"""The shape of a cell: what its text can mean, whatever column it stands in.

whole, real                  12, 1e-3: the same number with either decimal mark
point, comma                 1.5, 1,5: a number with one decimal mark only
either point, either comma   1.234, 1,234: a different number with each
date, day first, month first, either date   2024-01-31, 31/1/2024, 1/31/2024, 1/2/2024
missing, missing number      NA, None: the second is missing only among numbers
bound, time                  <0.05 or <LOD, 14:30
near number, word            ~3 or 5 kg, anything else
"""

import numpy as np
import polars as pl

from bayesift.arrays import Array, Flags
from bayesift.table.notation.cells import (
    BOUND,
    FEW_CELLS,
    MISSING_NUMBER_TEXTS,
    MISSING_TEXTS,
    numbers,
)
from bayesift.table.notation.moments import DATE_CLUE, TIME, dates

NUMBER_SHAPES = ("whole", "real", "point", "comma", "either point", "either comma")
DATE_SHAPES = ("date", "day first", "month first", "either date")
WORD_SHAPES = ("bound", "time", "near number", "word")
SHAPES = (*NUMBER_SHAPES, *DATE_SHAPES, *WORD_SHAPES, "missing", "missing number")
CODE = {shape: code for code, shape in enumerate(SHAPES)}

# With M for the decimal mark: a fraction that no thousands mark could explain, and one that could.
_FRACTION = (
    r"^[-+]?((0[0-9]*|[0-9]{4}[0-9]*)?M[0-9]+|[0-9]+M([0-9][0-9]?|[0-9]{4}[0-9]*))"
    r"([eE][-+]?[0-9]+)?$"
)
_EITHER = r"^[-+]?[1-9][0-9]{0,2}M[0-9]{3}$"
_TEXT = pl.col("text")
# A match settles the shape of a cell.
_DECISIVE = {
    "point": _TEXT.str.contains(_FRACTION.replace("M", r"\.")),
    "either point": _TEXT.str.contains(_EITHER.replace("M", r"\.")),
    "comma": _TEXT.str.contains(_FRACTION.replace("M", ",")),
    "either comma": _TEXT.str.contains(_EITHER.replace("M", ",")),
    "whole": _TEXT.str.contains(r"^[-+]?[0-9]{1,18}$"),
    "missing number": _TEXT.is_in(list(MISSING_NUMBER_TEXTS)),
    "missing": _TEXT.is_in(list(MISSING_TEXTS)),
}
# What a cell needs for each other reading. Only cells that have it are read in that way.
_CLUES = {
    "number": _TEXT.str.contains(
        "^[^0-9a-zA-Z:/<>=]*[0-9\uff10-\uff19]([^a-zA-Z:/<>=-]|[eED][^a-zA-Z])*(-[^0-9a-zA-Z]*)?$"
        "|^[-+]?([iI][nN][fF](?i-u:inity)?|[nN][aA][nN])$"
    ),
    "near number": _TEXT.str.contains(r"^([<>~≈≤≥=±]|ca\.? )* ?[-+]?[.,]?[0-9][0-9.,]*[^0-9]*$"),
    "date": _TEXT.str.contains(DATE_CLUE),
    "bound": _TEXT.str.contains(
        r"^([<>≤≥]|[bB]\.?[dDLqQ]|bl[lo]?[dq]|[bB]elow|BELOW|[nN]ot [dD]|NOT D)"
    ),
    "time": _TEXT.str.contains("^(1899-12-3[01] )?[0-9][0-9]?:[0-9]"),
}
_TESTS = {name: test.alias(name) for name, test in (_DECISIVE | _CLUES).items()}
_POINT_AND_HASH = [_TESTS["point"].fill_null(False), _TEXT.hash()]


def shapes(text: pl.Series) -> pl.Series:
    """The shape of each trimmed text."""
    return pl.Series(SHAPES)[shape_codes(text)]


def plain_codes(text: pl.Series) -> tuple[Array, Array]:
    """The position in `SHAPES` of most bare numbers, such as 12 or 1.5, and -1 for all other cells.

    Those are left to `shape_codes`, which need see each only once. Every cell's hash comes too.
    """
    point, hashes = text.to_frame("text").select_seq(_POINT_AND_HASH).get_columns()
    rest, rows = text.filter(others := ~point), others.to_numpy().nonzero()[0]
    codes = np.full(len(text), CODE["point"], np.int8)
    whole, real = (~np.isnan(rest.cast(t, strict=False).to_numpy()) for t in (pl.Int64, pl.Float64))
    codes[rows] = np.where(whole, CODE["whole"], -1)
    if len(rows := rows[real & ~whole]) > FEW_CELLS:  # too many for the slower tests
        either = text[rows].to_frame("text").select_seq(_DECISIVE["either point"]).to_series()
        codes[rows[either.to_numpy()]] = CODE["either point"]
    return codes, hashes.to_numpy()


def shape_codes(text: pl.Series) -> Array:
    """The position in `SHAPES` of each trimmed text, none of which is null.

    One query makes all the quick tests. Each later step overrules those before it.
    """
    table = text.to_frame("text").select_seq(_TESTS.values()).to_numpy().T
    passed, undecided = dict(zip(_TESTS, table, strict=True)), ~table[: len(_DECISIVE)].any(axis=0)
    codes = np.full(len(text), CODE["word"], np.int8)
    if len(rows := (undecided & passed["number"]).nonzero()[0]):
        codes[rows] = _number_codes(text[rows])
    words = undecided & (codes == CODE["word"])
    codes[words & passed["near number"]] = CODE["near number"]
    if len(rows := (words & passed["date"]).nonzero()[0]):
        codes[rows] = _date_codes(text[rows], codes[rows])
    for shape, pattern in (("bound", f"^({BOUND})$"), ("time", TIME)):
        if len(rows := (words & passed[shape]).nonzero()[0]):
            codes[rows[text[rows].str.contains(pattern).to_numpy()]] = CODE[shape]
    for shape in _DECISIVE:
        codes[passed[shape]] = CODE[shape]
    return codes


def _number_codes(text: pl.Series) -> Array:
    """The shape of each number, and "word" for all else."""
    point, comma = numbers(text, ".,")
    by_point, by_comma = is_present(point), is_present(comma)
    codes = np.full(len(text), CODE["word"], np.int8)
    codes[by_point], codes[by_comma] = CODE["point"], CODE["comma"]
    both = np.flatnonzero(by_point & by_comma)
    one, other = np.abs(point.to_numpy()[both]), np.abs(comma.to_numpy()[both])
    codes[both] = CODE["real"]
    codes[both[one < other]] = CODE["either point"]
    codes[both[one > other]] = CODE["either comma"]
    whole = both[(one == other) & (one == np.floor(one)) & np.isfinite(one)]
    if len(whole):
        codes[whole[~text[whole].str.contains("[eE%]").to_numpy()]] = CODE["whole"]
    return codes


def _date_codes(text: pl.Series, codes: Array) -> Array:
    """The shape of each date, and the given `codes` for all else."""
    day, month = dates(text, (True, False))
    by_day, by_month = is_present(day), is_present(month)
    codes[by_day], codes[by_month] = CODE["day first"], CODE["month first"]
    codes[by_day & by_month] = CODE["either date"]
    codes[by_day & day.eq_missing(month).to_numpy()] = CODE["date"]
    return codes


def is_present(column: pl.Series) -> Flags:
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(column), bool)
