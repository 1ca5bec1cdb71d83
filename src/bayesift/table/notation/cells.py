"""What the text of one cell can mean: a missing value, a number, a bound, a date or a time."""

import re
from collections.abc import Sequence
from functools import cache

import polars as pl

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
FIRST_SHORT_YEAR = 1940  # two digits stand for one of the hundred years from this one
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

_NOWHERE = pl.Series(dtype=pl.UInt32)
_PADDING = " \t\r\n\0\x0b\x0c\x1a"
_WIDE_PADDING = "\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_LOOKALIKES = {chr(0xFF10 + digit): str(digit) for digit in range(10)} | {
    **dict.fromkeys("\u2212\u2013\uff0d", "-"),
    **dict.fromkeys("\xa0\u2009\u202f'\u2019", " "),
    "\uff0e": ".",
    "\uff0c": ",",
}
_MONTHS = {
    name: str(number)
    for number, month in enumerate(
        "january february march april may june july august september october november "  # noqa: SIM905
        "december".split(),
        start=1,
    )
    for name in (month, month[:3], month[:4])
}
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_ORDINAL = r"([0-9])(st|nd|rd|th)\b"
_DATE = (
    r"^(?<a>[0-9]{1,4}|[a-z]{3,9})(?<mark>[-/. ]) ?(?<b>[0-9]{1,2}|[a-z]{3,9})[-/., ] ?"
    r"(?<c>[0-9]{1,4})(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?<half>am|pm)?"
    r" ?(?:z|utc|(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# A time of day. Excel stores it on its day zero.
TIME = (
    r"(?i)^(?:1899-12-3[01] )?(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>am|pm)?$"
)


def trimmed(text: pl.Series) -> pl.Series:
    """Without padding, and with accents composed, so that what looks the same is the same."""
    joined = text.str.join("").item()  # one search of all cells is far quicker than one of each
    if not joined.isascii():
        return text.str.strip_chars(_PADDING + _WIDE_PADDING).str.normalize("NFC")
    return text.str.strip_chars(_PADDING) if any(blank in joined for blank in _PADDING) else text


def numbers(text: pl.Series, decimal: str, currency: str = CURRENCY) -> pl.Series:
    """Float64 for each trimmed text that is a number with this decimal mark, and else null.

    Thousands marks must stand where they belong, so 1,5 is never read as 15. `currency` is the
    pattern of the sign to ignore, and 12% is 0.12, as it is inside a workbook.
    """
    plain = plain_numbers(text, decimal)
    others = where_matches(text, plain.is_null(), "[0-9\uff10-\uff19]")
    if others.is_empty():
        return plain
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = (
        rf"[0-9]*|[1-9][0-9]{{0,2}}(({group}[0-9]{{3}})+|( [0-9]{{3}})+)"
        rf"|[1-9][0-9]?({group}[0-9]{{2}})+{group}[0-9]{{3}}"
    )
    cell, percent = _without_symbols(text[others], currency)
    valid = cell.str.contains(rf"^[-+]?({whole})({point}[0-9]*)?([eE][-+]?[0-9]+)?$")
    if not valid.any():
        return plain
    value = plain_numbers(cell.filter(valid).str.replace_all(f"[ {group}]", ""), decimal)
    if percent is not None:
        value = (value / 100).zip_with(percent.filter(valid), value)
    return plain.scatter(others.filter(valid), value)


def _without_symbols(cell: pl.Series, currency: str) -> tuple[pl.Series, pl.Series | None]:
    """Cells as a sign, digits and marks, and which were percentages, if any can be."""
    if not cell.str.contains(r"[^ -~]|[$'%(]|[0-9.]D|-$").any():
        return cell, None
    cell = cell.str.replace_many(_LOOKALIKES)
    cell = cell.str.replace(rf"^([-+(]?) ?{currency} ?| ?{currency}(\)?)$", "${1}${2}")
    cell = cell.str.replace(r"(\.[0-9]*)D([-+][0-9]+)$", "${1}e${2}")  # Fortran's exponent
    percent = cell.str.ends_with("%")
    return cell.str.replace(" ?%$", "").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}"), percent


def where_matches(text: pl.Series, among: pl.Series, pattern: str) -> pl.Series:
    """The positions of the texts that match. No pattern is compiled if there is none to test."""
    if not among.any():
        return _NOWHERE
    return among.arg_true().filter(text.filter(among).str.contains(pattern))


def plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The numbers that need no more than their decimal mark to be read."""
    if decimal == ",":
        text = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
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
    limits = numbers(text.str.strip_chars_start("<>≤≥= "), decimal)
    return pl.DataFrame({"text": text, "limit": limits}).select(value).to_series()


def times(text: pl.Series) -> pl.Series:
    """Time for each trimmed text that is a time of day, and else null."""
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    minutes = 60 * hour + pl.col("minute").cast(pl.Int64)
    micros = ((60 * minutes + pl.col("second").cast(pl.Float64).fill_null(0)) * 1e6).round()
    parts = text.str.extract_groups(TIME).struct.unnest()
    return parts.select((1000 * micros.cast(pl.Int64)).cast(pl.Time, strict=False)).to_series()


def dates(text: pl.Series, day_first: Sequence[bool]) -> list[pl.Series]:
    """For each of these orders of day and month: Datetime, in UTC where a zone is given, for each
    trimmed text that is a date, else null."""
    fields = _date_parts(text)
    # Polars would work out a shared term again wherever it is used, so each becomes a column.
    for stage in _date_stages():
        fields = fields.with_columns(**stage)
    return [fields.select(_moment(order))[:, 0].alias(text.name) for order in day_first]


@cache
def _date_stages() -> list[dict[str, pl.Expr]]:
    """The columns to add to the `_date_parts`, in turn. No order of day and month changes them."""
    a, b, c, mark = (pl.col(name) for name in ("a", "b", "c", "mark"))
    named_a, named_b, year_first = pl.col("named_a"), pl.col("named_b"), pl.col("year_first")
    # 1.2.10 is a version and 10-12-14 a code, but 1/2/10, 01.02.10 and 1-Feb-10 are dates.
    padded = (mark == ".") & (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    short = (c.str.len_bytes() == 2) & (named_a | named_b | padded | (mark == "/"))
    century = pl.when(c < str(FIRST_SHORT_YEAR % 100)).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year_first).then(a).when(short).then(century + c)
    year = year.when(c.str.len_bytes() == 4).then(c)

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    hour = pl.when(pl.col("half").is_null()).then(part("hour"))
    hours = hour.otherwise(part("hour") % 12 + 12 * (pl.col("half") == "pm"))
    clock = pl.col("clock")
    zone = (part("zone") * 60 + part("zone_minute")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    micros = (((clock - zone) * 60 + part("second")) * 1e6).round().cast(pl.Int64)
    valid = ((mark != " ") | named_a | named_b) & (clock <= 24 * 60)
    return [
        {
            "named_a": a.is_in(list(_MONTHS)),
            "named_b": b.is_in(list(_MONTHS)),
            "year_first": a.str.contains("^[0-9]{4}$"),
            "clock": hours * 60 + part("minute"),
        },
        {"year": pl.when(valid).then(year), "time": micros.cast(pl.Duration("us"))},
    ]


@cache
def _moment(day_first: bool) -> pl.Expr:
    a, b, c, year_first = (pl.col(name) for name in ("a", "b", "c", "year_first"))
    month_first = pl.col("named_a") | (~pl.col("named_b") & ~year_first & (not day_first))
    month = pl.when(month_first).then(a).otherwise(b).replace(_MONTHS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.concat_str("year", month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return date.cast(pl.Datetime("us")) + pl.col("time")


def short_years(text: pl.Series) -> set[int]:
    """The years that some dates give in two digits."""
    text = text.filter(~text.str.contains("(^|[-/., ])[0-9]{4}"))
    return set(map(int, _date_parts(text)["c"].drop_nulls().unique())) if len(text) else set()


def _date_parts(text: pl.Series) -> pl.DataFrame:
    plain = text.str.to_lowercase().str.replace(_WEEKDAY, "").str.replace(_ORDINAL, "${1}")
    plain = plain.str.replace_many({"年": "-", "月": "-", "日": ""})
    return plain.str.extract_groups(_DATE).struct.unnest()


def as_text(column: pl.Series) -> pl.Series:
    """A column as text, with 1.0 written as 1 and NaN as missing."""
    if column.dtype == pl.String:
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
