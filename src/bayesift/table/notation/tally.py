"""Counts of the shapes that cells take in each column. Tallies of blocks add up."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from bayesift.arrays import Array, Flags
from bayesift.table.notation.cells import (
    BOUND,
    CURRENCY,
    MISSING_NUMBER_TEXTS,
    MISSING_TEXTS,
    TIME,
    dates,
    numbers,
    short_years,
    trimmed,
    where_matches,
)

EXAMPLES = 30

NUMBER_SHAPES = ("whole", "real", "point", "comma", "either point", "either comma")
DATE_SHAPES = ("date", "day first", "month first", "either date")
WORD_SHAPES = ("bound", "time", "near number", "word")
_SHAPES = (*NUMBER_SHAPES, *DATE_SHAPES, *WORD_SHAPES, "missing", "missing number")
_CODE = {shape: code for code, shape in enumerate(_SHAPES)}
_NEAR_NUMBER = r"^([<>~≈≤≥=±]|ca\.? )* ?[-+]?[.,]?[0-9][0-9.,]*[^0-9]*$"
_SIGNED_SHAPES = (
    (
        "bound",
        r"^([<>≤≥]|[bB]\.?[dDLqQ]|bl[lo]?[dq]|[bB]elow|BELOW|[nN]ot [dD]|NOT D)",
        f"^({BOUND})$",
    ),
    ("time", "[0-9]:[0-9]", TIME),
)
_FEW_ROWS = 2000  # in more rows than these, it pays to look only at the distinct cells


@dataclass
class ShapeTally:
    """For each shape in one column, the number of cells and a few distinct ones.

    whole, real                  12, 1e-3: the same number with either decimal mark
    point, comma                 1.5, 1,5: a number with one decimal mark only
    either point, either comma   1.234, 1,234: a different number with each
    date, day first, month first, either date   2024-01-31, 31/1/2024, 1/31/2024, 1/2/2024
    missing, missing number      NA, None: the second is missing only among numbers
    bound, time                  <0.05 or <LOD, 14:30
    near number, word            ~3 or 5 kg, anything else

    `extremes` has the least and the greatest number for each decimal mark, where they are needed.
    """

    counts: dict[str, int] = field(default_factory=dict)
    seen: dict[str, list[str]] = field(default_factory=dict)
    currency: str | None = None
    percentage: str | None = None  # one such as 12%
    short_years: set[int] = field(default_factory=set)
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)

    def count(self, *shapes: str) -> int:
        total = 0
        for shape in shapes:
            if shape in self.counts:
                total += self.counts[shape]
        return total

    def examples(self, *shapes: str) -> list[str]:
        return [text for shape in shapes for text in self.seen.get(shape, ())]


def stack(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that a wide table costs one call of Polars and not one a column."""
    return pl.concat(columns, rechunk=len(columns) > 100)


def add_to_tallies(
    tallies: dict[str, ShapeTally],
    frame: pl.DataFrame,
    missing: Collection[str],
    with_extremes: bool = False,
) -> None:
    """Count the cells of a frame of text."""
    if not frame.is_empty():
        add_cells([tallies[name] for name in frame.columns], _cells(frame), missing, with_extremes)


def add_cells(
    tallies: Sequence[ShapeTally],
    counted: tuple[Array, pl.Series, Array],
    missing: Collection[str],
    with_extremes: bool = False,
) -> None:
    """Count texts, each with the position of its column's tally and its number of cells."""
    position, text, counts = counted
    text = trimmed(text)
    keys = position * len(_SHAPES) + _shape_codes(text, missing)
    order = keys.argsort(kind="stable")
    keys, text = keys[order], text[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    totals = np.diff(np.append(0, counts[order].cumsum())[starts]).tolist()
    joined = text.str.join("").item()
    has_signs = any(sign in joined for sign in "%" + CURRENCY.strip("[]"))
    for (start, stop), count in zip(pairwise(starts.tolist()), totals, strict=True):
        at, code = divmod(int(keys[start]), len(_SHAPES))
        tally, shape, cells = tallies[at], _SHAPES[code], text.slice(start, stop - start)
        tally.counts[shape] = tally.count(shape) + count
        tally.seen[shape] = _with_examples(tally.examples(shape), cells)
        if has_signs and shape in NUMBER_SHAPES:
            tally.currency = tally.currency or _first(cells.str.extract(CURRENCY, 0).drop_nulls())
            tally.percentage = tally.percentage or _first(cells.filter(cells.str.ends_with("%")))
        elif shape in DATE_SHAPES:
            tally.short_years |= short_years(cells)
    if with_extremes or (keys % len(_SHAPES) == _CODE["bound"]).any():
        is_number = keys % len(_SHAPES) < len(NUMBER_SHAPES)
        _add_extremes(tallies, keys[is_number] // len(_SHAPES), text.filter(is_number))


def _add_extremes(tallies: Sequence[ShapeTally], position: Array, text: pl.Series) -> None:
    starts = np.flatnonzero(np.diff(position, prepend=-1))
    for mark in ".," if len(text) else ():
        values = numbers(text, mark).to_numpy()
        lows, highs = (each.reduceat(values, starts).tolist() for each in (np.fmin, np.fmax))
        for at, low, high in zip(position[starts].tolist(), lows, highs, strict=True):
            if low <= high:
                least, greatest = tallies[at].extremes.get(mark, (low, high))
                tallies[at].extremes[mark] = min(least, low), max(greatest, high)


def _first(texts: pl.Series) -> str | None:
    return texts[0] if len(texts) else None


def _cells(frame: pl.DataFrame) -> tuple[Array, pl.Series, Array]:
    """The column's position, the text and the count of the cells that are not null."""
    position, text = np.arange(frame.width).repeat(frame.height), stack(frame.get_columns())
    if text.has_nulls():
        position, text = position[_flags(text.is_not_null())], text.drop_nulls()
    if frame.height <= _FEW_ROWS:
        return position, text, np.ones(len(text), np.int64)
    cells = pl.DataFrame({"at": position, "text": text})
    cells = cells.group_by("at", "text", maintain_order=True).len()
    return cells["at"].to_numpy(), cells["text"], cells["len"].to_numpy().astype(np.int64)


def _with_examples(known: list[str], cells: pl.Series) -> list[str]:
    first = cells.slice(0, 2 * EXAMPLES).to_list()
    examples = dict.fromkeys(known + first)
    if len(examples) < EXAMPLES and len(first) < len(cells):
        examples |= dict.fromkeys(cells.unique(maintain_order=True).slice(0, EXAMPLES).to_list())
    return list(examples)[:EXAMPLES]


def shapes(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """The shape of each trimmed text."""
    return pl.Series(_SHAPES)[_shape_codes(text, missing)]


def _shape_codes(text: pl.Series, missing: Collection[str]) -> Array:
    """Positions in `_SHAPES`. Each later line overrules those before it."""
    codes = _number_codes(text)
    words = codes == _CODE["word"]
    if words.any():
        among = pl.Series(words)
        codes[where_matches(text, among, _NEAR_NUMBER).to_numpy()] = _CODE["near number"]
        _mark_dates(codes, text, where_matches(text, among, ".[-/. 年].*[-/. 月][0-9]"))
        # The longer patterns are compiled only if a short one finds a candidate.
        for shape, sign, pattern in _SIGNED_SHAPES:
            if len(places := where_matches(text, among, sign)):
                codes[places.filter(text[places].str.contains(pattern)).to_numpy()] = _CODE[shape]
    markers = MISSING_TEXTS.union(missing)
    marked = np.flatnonzero(_flags(text.is_in([*markers, *MISSING_NUMBER_TEXTS])))
    if len(marked):
        certain = _flags(text[marked].is_in(list(markers)))
        codes[marked] = np.where(certain, _CODE["missing"], _CODE["missing number"])
    return codes


def _number_codes(text: pl.Series) -> Array:
    """The shape of each number, and "word" for all else."""
    point = numbers(text, ".")
    comma = _with_decimal_comma(text, point)
    by_point, by_comma = _flags(point.is_not_null()), _flags(comma.is_not_null())
    codes = np.full(len(text), _CODE["word"], np.int8)
    codes[by_point], codes[by_comma] = _CODE["point"], _CODE["comma"]
    both = np.flatnonzero(by_point & by_comma)
    one, other = np.abs(point.to_numpy()[both]), np.abs(comma.to_numpy()[both])
    codes[both] = _CODE["real"]
    codes[both[one < other]] = _CODE["either point"]
    codes[both[one > other]] = _CODE["either comma"]
    whole = both[(one == other) & (one == np.floor(one)) & np.isfinite(one)]
    if len(whole):
        codes[whole[~_flags(text[whole].str.contains("[eE%]"))]] = _CODE["whole"]
    return codes


def _with_decimal_comma(text: pl.Series, point: pl.Series) -> pl.Series:
    """A text in ASCII is read again only if it has a comma, or a point that may mark thousands."""
    ambiguous = text.str.contains(r"[^ -+\--~]|[1-9][0-9]*\.[0-9]{3}([^0-9]|$)")
    comma = point.set(text.str.contains(".", literal=True), None)
    if not ambiguous.any():
        return comma
    return comma.scatter(ambiguous.arg_true(), numbers(text.filter(ambiguous), ","))


def _mark_dates(codes: Array, text: pl.Series, places: pl.Series) -> None:
    if places.is_empty():
        return
    day, month = dates(text[places], (True, False))
    by_day, by_month, rows = (
        _flags(day.is_not_null()),
        _flags(month.is_not_null()),
        places.to_numpy(),
    )
    codes[rows[by_day]], codes[rows[by_month]] = _CODE["day first"], _CODE["month first"]
    codes[rows[by_day & by_month]] = _CODE["either date"]
    codes[rows[by_day & _flags(day.eq_missing(month))]] = _CODE["date"]


def _flags(truths: pl.Series) -> Flags:
    return truths.to_numpy()
