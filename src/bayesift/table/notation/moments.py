"""Dates and times of day, from the text of a cell."""

from collections.abc import Sequence
from functools import cache

import polars as pl

FIRST_SHORT_YEAR = 1940  # two digits stand for one of the hundred years from this one
_MONTHS = {
    name: str(number)
    for number, month in enumerate(
        "january february march april may june july august september october november "  # noqa: SIM905
        "december".split(),
        start=1,
    )
    for name in (month, month[:3], month[:4])
}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_WEEKDAY = f"^({_WEEKDAYS})[a-z]*,? "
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
_ISO_DATE = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?Z?)?$"
)
# What any date needs: a start, and two marks of which the second comes before a digit.
DATE_CLUE = (
    f"^([0-9]|(?i:{'|'.join(sorted({name[:3] for name in _MONTHS}))}|{_WEEKDAYS}))"
    "[^<>=]*[-/. 年][^<>=]*[-/. 月][0-9]"
)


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
    is_iso = text.str.contains(_ISO_DATE)
    iso = text.set(~is_iso, None).to_frame("text").select_seq(_iso_moment())[:, 0]
    if is_iso.all():
        return [iso.clone() for _ in day_first]
    others = (~is_iso).arg_true()
    fields = _date_parts(text[others])
    # Polars would work out a shared term again wherever it is used, so each becomes a column.
    for stage in _date_stages():
        fields = fields.with_columns(**stage)
    return [iso.clone().scatter(others, fields.select(_moment(order))[:, 0]) for order in day_first]


@cache
def _iso_moment() -> pl.Expr:
    """A text that matches `_ISO_DATE` needs no order of day and month, and no century."""
    text = pl.col("text").str.replace("T", " ", literal=True).str.strip_suffix("Z")
    text += pl.lit("0000-00-00 00:00:00").str.slice(text.str.len_bytes())
    return text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)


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
