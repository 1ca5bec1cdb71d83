"""The levels of a column, and which of them each value of a later table means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from bayesift.arrays import Array
from bayesift.errors import InputError
from bayesift.limits import MAX_LEVELS
from bayesift.table.schema import RARE_LEVEL as RARE_LEVEL
from bayesift.table.schema import (
    Levels,
    Schema,
    composed,
    is_short_code,
    match_by,
    number_in,
    plain_spelling,
)
from bayesift.table.values import Distinct, level_text

FLAG_LEVELS = ("false", "true")
# Unless training had them as levels, these mark a missing value and are no new level.
MISSING_WORDS = ("", "NA", "N/A", "#N/A", "?", "NaN", "NULL", "<NA>", "NaT", "\\N")
_WITHHELD = "(withheld "
_TRUTHS = {"false": 0.0, "true": 1.0}
_FEW_LEVELS = 12
_CODE, _MOST_SEARCHED = re.compile(r"[A-Z0][0-9][0-9.]*"), 1000


def find_levels(found: Distinct, name: str) -> tuple[Levels, Array]:
    """The sorted levels of a column, and its codes."""
    values = found[1]
    levels = tuple(sorted(set(_texts(values))))
    if len(levels) == 1 and any(isinstance(value, bool) for value in values):
        levels = FLAG_LEVELS
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Drop it if it is an identifier, or group its levels."
        )
    return levels, level_codes(found, levels)


def level_codes(found: Distinct, levels: Levels, new: int = -1, markers: Levels = ()) -> Array:
    """Each row's code, in a byte where that will do, as a column of them is kept whole.

    A missing value gets -1, and a new level gets `new`.
    """
    codes, values = found
    matched = iter(codes_of(_texts(values), levels, new, markers))
    positions = [-1 if value is None else next(matched) for value in values]
    return np.array(positions, np.int8 if len(levels) < 128 else np.int32).take(codes)


def rare_code(levels: Levels) -> int:
    """The code of RARE_LEVEL, or -1 if there is none: a new level then gives no evidence."""
    return len(levels) - 1 if levels[-1:] == (RARE_LEVEL,) else -1


def codes_of(texts: Sequence[str], levels: Levels, new: int, markers: Levels = ()) -> list[int]:
    """The code of each text's level. Failing that, -1 if it marks a missing value, or `new`."""
    if new == -1 or not set(texts).difference(levels):
        return match_levels(texts, levels)
    codes, count = match_levels(texts, with_missing_words(levels, markers)), len(levels)
    return [new if code < 0 else code if code < count else -1 for code in codes]


@lru_cache(256)
def with_missing_words(levels: Levels, markers: Levels) -> Levels:
    """The levels, and after them the texts that mark a missing value, each in one spelling."""
    words, added = (*markers, *MISSING_WORDS), list[str]()
    for word, code in zip(words, match_levels(words, levels), strict=True):
        added += [word] * (code < 0 and match_levels([word], tuple(added)) == [-1])
    return (*levels, *added)


def with_rare_level(schema: Schema) -> Schema:
    """The schema in which every category keeps new levels apart from missing values."""
    levels = ((*old, RARE_LEVEL) if old and rare_code(old) < 0 else old for old in schema.levels)
    return replace(schema, levels=tuple(levels))


def withheld(count: int) -> Levels:
    """Numbers in the place of names, for levels that a model counts but does not name."""
    return tuple([f"{_WITHHELD}{at + 1})" for at in range(count)])


def is_withheld(level: str) -> bool:
    return level.startswith(_WITHHELD)


def match_levels(texts: Sequence[str], levels: Levels) -> list[int]:
    """The code of each text, or -1. After an exact match, with accents composed or not, comes the
    only level of the same plain spelling, and then the only one of the same value: readers turn 01
    into 1, true into 1, and 0.1 into the nearest float32."""
    keys = composed, loose_spelling, bare_code, value_of, _in_single_precision
    return match_by(texts, levels, *keys)


def loose_spelling(text: str) -> str | None:
    """The plain spelling, or None for a short code, whose case counts."""
    return None if is_short_code(plain := plain_spelling(text)) else plain


def bare_code(text: str) -> str | None:
    """A short code without the spaces around it, or None for any other text."""
    return text.strip() if is_short_code(plain_spelling(text)) else None


def look_like_amounts(levels: Levels) -> bool:
    """Whether many levels are mostly numbers, and not codes: of one width as postcodes are, with
    leading zeros, or beside others that start with a letter, as diagnoses such as V58 do."""
    if len(levels) <= _FEW_LEVELS:
        return False
    some = levels[:: 1 + len(levels) // 50]
    numbers = [text for text in some if number_in(text) is not None]
    widths = set(map(len, numbers))
    are_codes = len(widths) == 1 and min(widths) > 3 and all(map(str.isdigit, numbers))
    are_codes |= any(_CODE.fullmatch(text) for text in levels[:_MOST_SEARCHED])
    return 2 * len(numbers) > len(some) and not are_codes


def _in_single_precision(text: str) -> float | None:
    number = number_in(text)
    return (
        None
        if number is None or abs(number) < 1e-30 or number.is_integer()
        else float(np.float32(number))
    )


def value_of(text: str) -> float | None:
    """The number that a text spells, with 1 for true and 0 for false."""
    return _TRUTHS.get(text.strip().lower(), number_in(text))


def _texts(values: list[Any]) -> list[str]:
    return [v if type(v) is str else level_text(v) for v in values if v is not None]
