"""What the text of one cell can mean: a missing value, a number or a bound."""

import math
import re
from collections.abc import Sequence

import polars as pl

from bayesift.table.notation.series import JOINT, concatenated

MISSING_TEXTS = frozenset(
    {"", "NA", "N/A", "n/a", "?", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"}
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}
    | {"#CALC!", "#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡DIV/0!"}
    | {"#n/a", "#N/A N/A", "#FIELD!", "#BLOCKED!", "#N/B", "#NOM?", "#NOMBRE!", "#¡VALOR!"}
    | {"#¡REF!", "#¡NUM!", "#¿NOMBRE?", "#VALORE!", "#VALOR!", "#WAARDE!", "Err:502", "Err:504"}
)
# Among numbers these can only be missing values. Among words they may be levels.
MISSING_NUMBER_TEXTS = frozenset(
    {"None", "-", "--", "\u2013", "\u2014", ".", "..", "na", "Na", "N/a", "n.a.", "N.A.", "NAN"}
    | {"Nan", "-nan", "Null", "missing", "Missing", "MISSING"}
)
CURRENCY = "[$€£¥₹]"
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°µ].*|[-$€£]|([kcmdnu]?[mgls]|mol|mmol|[kM]?(Pa|Hz|W|J)|mmHg|ppm|bpm|h|min"
    r"|years?|yrs?|days?|months?|units?|EUR|USD|GBP|lbs?|in|ft)[23²³]?(/\w+)?",
)
# A value beyond a detection limit. The limit is `named` by a word, or else is a number.
NAMED_BOUND = (
    r"(?i:[<>≤≥]=? ?(l?lo[dq]|ulo[dq]|[mir]?dl|[mp]?ql|m?rl|lor|ld|lq|bg|nwg|min|max|(detection )?"
    r"limit)|b\.?d\.?l\.?|bl?lo?[dq]|bql|not detected|below (lo[dq]|detection( limit)?))"
)
BOUND = rf"[<>≤≥]=? ?[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?( ?%)?|{NAMED_BOUND}"
# How far past its limit a censored value is put, as a factor.
BEYOND = 2**0.5

# For each decimal mark, a number whose digits are grouped in threes, or in twos as in India.
_GROUPED = {
    decimal: rf"^[-+]?([1-9][0-9]{{0,2}}(([{group}][0-9]{{3}})+|( [0-9]{{3}})+)"
    rf"|[1-9][0-9]?([{group}][0-9]{{2}})+[{group}][0-9]{{3}})([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?$"
    for decimal, group in (".,", ",.")
}
_PADDING = " \t\r\n\0\x0b\x0c\x1a"
_WIDE_PADDING = "\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_LOOKALIKES = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {
    **dict.fromkeys("\u2212\u2013\uff0d", "-"),
    **dict.fromkeys("\xa0\u2009\u202f'\u2019", " "),
    "\uff0e": ".",
    "\uff0c": ",",
}


def trimmed(text: pl.Series, characters: str | None = None) -> pl.Series:
    """Without padding, and with accents composed, so that what looks the same is the same.

    `characters` are the cells `concatenated`, where that has been done already.
    """
    characters = concatenated(text) if characters is None else characters
    if not characters.isascii():
        return text.str.strip_chars(_PADDING + _WIDE_PADDING).str.normalize("NFC")
    spaced = " " in characters and (f" {JOINT}" in characters or f"{JOINT} " in characters)
    padded = spaced or any(blank in characters for blank in _PADDING if blank != " ")
    return text.str.strip_chars(_PADDING) if padded else text


def numbers(text: pl.Series, decimals: str, currency: str = CURRENCY) -> list[pl.Series]:
    """For each of these decimal marks: Float64 for each trimmed text that is a number, else null.

    Thousands marks must stand where they belong, so 1,5 is never read as 15. `currency` is the
    pattern of the sign to ignore, and 12% is 0.12, as it is inside a workbook.
    """
    characters = concatenated(text)
    bare, percent = _without_symbols(text, characters, currency)
    readings = []
    for decimal in decimals:
        values = plain_numbers(bare, decimal)
        if values.null_count() > bare.null_count():
            grouped = bare.str.contains(_GROUPED[decimal]).fill_null(False)
            if grouped.any():
                digits = bare.str.replace_all("[ ,]" if decimal == "." else "[ .]", "")
                values = plain_numbers(digits, decimal).zip_with(grouped, values)
        if bare is not text and not math.isfinite(values.sum()):  # inf is a number, but not $inf
            values = values.zip_with(bare.str.contains("[0-9]"), plain_numbers(text, decimal))
        readings.append(values if percent is None else (values / 100).zip_with(percent, values))
    return readings


def _without_symbols(
    cell: pl.Series, characters: str, currency: str
) -> tuple[pl.Series, pl.Series | None]:
    """Cells as a sign, digits and marks, and which were percentages, if any can be.

    A step is taken only if the cells, which are `characters` when joined, have what it changes.
    """
    percent = None
    if not characters.isascii() or "'" in characters:
        cell = cell.str.replace_many(_LOOKALIKES)
    if re.search(currency, characters):
        cell = cell.str.replace(rf"^([-+(]?) ?{currency} ?| ?{currency}(\)?)$", "${1}${2}")
    if "D" in characters:  # Fortran's exponent
        cell = cell.str.replace(r"(\.[0-9]*)D([-+][0-9]+)$", "${1}e${2}")
    if "%" in characters:
        percent, cell = cell.str.ends_with("%").fill_null(False), cell.str.replace(" ?%$", "")
    if "(" in characters or (
        ("-" in characters or not characters.isascii()) and cell.str.ends_with("-").any()
    ):
        cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    return cell, percent


def plain_numbers(text: pl.Series, decimal: str | None) -> pl.Series:
    """The numbers that need no more than their decimal mark to be read; without one, integers."""
    if decimal is None:
        return text.cast(pl.Int64, strict=False).cast(pl.Float64)
    if decimal == ",":
        swapped = pl.first().str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        text = text.to_frame().select_seq(swapped).to_series()
    return text.cast(pl.Float64, strict=False)


def censored(
    text: pl.Series, decimal: str, extremes: tuple[float | None, float | None]
) -> pl.Series:
    """A stand-in for each trimmed text that matches `BOUND`: L / sqrt(2) for <L, as is usual for
    non-detects, and U * sqrt(2) for >U.

    The limit of one such as <LOD is the least or the greatest of the column's `extremes`.
    """
    above, named = pl.col("text").str.contains("^[>≥]"), pl.col("text").str.contains("^[^0-9]*$")
    least, greatest = (pl.lit(extreme, pl.Float64) for extreme in extremes)
    limit = pl.when(~named).then("limit").when(above).then(greatest).otherwise(least)
    value = pl.when(above == (limit > 0)).then(limit * BEYOND).otherwise(limit / BEYOND)
    [limits] = numbers(text.str.strip_chars_start("<>≤≥= "), decimal)
    return pl.DataFrame({"text": text, "limit": limits}).select(value).to_series()


def as_text(column: pl.Series) -> pl.Series:
    """A column as text, with 1.0 written as 1 and NaN as missing."""
    if isinstance(column.dtype, pl.String):
        return column
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def equal_numbers(cells: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Match 1, 01 and 1.0 to the only level of that value, as spreadsheets rewrite such codes."""
    if not levels:
        return cells
    known = pl.Series(levels, dtype=pl.String)
    values = known.cast(pl.Float64, strict=False)
    usable = (values.is_unique() & (values.abs() < 2**53)).fill_null(False)
    if not usable.any():
        return cells
    numbers = cells.cast(pl.Float64, strict=False)
    matched = numbers.replace_strict(values.filter(usable), known.filter(usable), default=None)
    return matched.zip_with(matched.is_not_null(), cells)
