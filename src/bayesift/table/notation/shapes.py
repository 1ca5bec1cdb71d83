"""The shape of a cell: what its text can mean, whatever column it stands in.

whole, real                  12, 1e-3: the same number with either decimal mark
point, comma                 1.5, 1,5: a number with one decimal mark only
either point, either comma   1.234, 1,234: a different number with each
date, day first, month first, either date   2024-01-31, 31/1/2024, 1/31/2024, 1/2/2024
missing, missing number      NA, None: the second is missing only among numbers
bound, time                  <0.05 or <LOD, 14:30
near number, word            ~3 or 5 kg, anything else
"""

import re

import numpy as np
import polars as pl

from bayesift.arrays import Array
from bayesift.table.notation.cells import (
    BOUND,
    MISSING_NUMBER_TEXTS,
    MISSING_TEXTS,
    numbers,
)
from bayesift.table.notation.moments import DATE_CLUE, TIME, dates
from bayesift.table.notation.series import is_present, matches

NUMBER_SHAPES = ("whole", "real", "point", "comma", "either point", "either comma")
DATE_SHAPES = ("date", "day first", "month first", "either date")
WORD_SHAPES = ("bound", "time", "near number", "word")
SHAPES = (*NUMBER_SHAPES, *DATE_SHAPES, *WORD_SHAPES, "missing", "missing number")
CODE = {shape: code for code, shape in enumerate(SHAPES)}
UNKNOWN, NULL = -1, -2

# With M for the decimal mark: a fraction that no thousands mark could explain, and one that could.
_FRACTION = (
    r"^[-+]?((0[0-9]*|[0-9]{4}[0-9]*)?M[0-9]+|[0-9]+M([0-9][0-9]?|[0-9]{4}[0-9]*))"
    r"([eE][-+]?[0-9]+)?$"
)
_EITHER = r"^[-+]?[1-9][0-9]{0,2}M[0-9]{3}$"
# A match settles the shape of a cell.
_DECISIVE = {
    "point": _FRACTION.replace("M", r"\."),
    "either point": _EITHER.replace("M", r"\."),
    "comma": _FRACTION.replace("M", ","),
    "either comma": _EITHER.replace("M", ","),
    "whole": r"^[-+]?[0-9]{1,18}$",
    "missing number": f"^({'|'.join(map(re.escape, sorted(MISSING_NUMBER_TEXTS)))})$",
    "missing": f"^({'|'.join(map(re.escape, sorted(MISSING_TEXTS)))})$",
}
# What a cell needs for each other reading. Only cells that have it are read in that way.
_CLUES = {
    "number": (
        "^[^0-9a-zA-Z:/<>=]*[0-9\uff10-\uff19]([^a-zA-Z:/<>=-]|[eED][^a-zA-Z])*(-[^0-9a-zA-Z]*)?$"
        "|^[-+]?(?i:inf|infinity|nan)$"
    ),
    "near number": r"^([<>~≈≤≥=±]|ca\.? )* ?[-+]?[.,]?[0-9][0-9.,]*[^0-9]*$",
    "date": DATE_CLUE,
    "bound": r"^([<>≤≥]|[bB]\.?[dDLqQ]|bl[lo]?[dq]|[bB]elow|BELOW|[nN]ot [dD]|NOT D)",
    "time": "^(1899-12-3[01] )?[0-9][0-9]?:[0-9]",
}
_TESTS = _DECISIVE | _CLUES


def shapes(text: pl.Series) -> pl.Series:
    """The shape of each trimmed text."""
    return pl.Series(SHAPES)[shape_codes(text)]


def plain_codes(text: pl.Series) -> Array:
    """The position in `SHAPES` of most bare numbers, such as 12 or 1.5, and else `NULL` or
    `UNKNOWN`. The unknown are left to `shape_codes`, which need see each only once."""
    point = text.str.contains(_DECISIVE["point"])
    found = point.cast(pl.Float32).to_numpy()  # which is NaN for null
    codes = np.where(found == 1, np.int8(CODE["point"]), np.int8(NULL))
    rest, rows = text.filter(~point), (found == 0).nonzero()[0]
    whole, real = (~np.isnan(rest.cast(t, strict=False).to_numpy()) for t in (pl.Int64, pl.Float64))
    codes[rows] = np.where(whole, CODE["whole"], UNKNOWN)
    if (real := real & ~whole).any():
        [either] = matches(rest.filter(pl.Series(real)), [_DECISIVE["either point"]])
        codes[rows[real][either]] = CODE["either point"]
    return codes


def shape_codes(text: pl.Series) -> Array:
    """The position in `SHAPES` of each trimmed text, none of which is null.

    The quick tests are made together. Each later step overrules those before it.
    """
    table = matches(text, list(_TESTS.values()))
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
