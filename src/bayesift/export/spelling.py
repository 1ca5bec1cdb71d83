"""The texts and numbers that match a column's levels, as `table.levels.match_levels` has it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Literal
from unicodedata import normalize

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.export.tensor import Tensor
from bayesift.table.levels import (
    RARE_LEVEL,
    bare_code,
    is_withheld,
    loose_spelling,
    match_levels,
    rare_code,
    with_missing_words,
)
from bayesift.table.schema import Levels, number_in
from bayesift.table.values import level_text

UNCLEAR = -1  # in place of a slot, for a value that may mean several
_FORMS: tuple[Literal["NFC", "NFD"], ...] = "NFC", "NFD"
LAST_CASED = 0x1F000  # no later character has a case, or is a space
TRUTH_WORDS = {"no", "n", "f", "off"}, {"yes", "y", "t", "on"}
# Numbers that are short enough for every engine to read without overflow.
NUMBER = "[-+]?([0-9]{1,40}([.][0-9]{0,40})?|[.][0-9]{1,40})([eE][-+]?0*[0-9]{1,2})?"


def spellings(levels: Levels, markers: Levels) -> tuple[Levels, Array | None]:
    """The texts to match. Where new levels have a code, these include the words for a missing
    value, and a table gives the true slot for each of theirs, and at 0 for a text that is none."""
    if not (rare := rare_code(levels) + 1):
        return levels, None
    texts = with_missing_words(levels, markers)
    return texts, np.r_[rare, 1 : rare + 1, np.zeros(len(texts) - rare, int)]


def exact_slots(levels: Levels) -> dict[str, int]:
    """1 + the code of each level, with its accents composed or not, and of 0 and 1, as which
    booleans often come."""
    accented = [level for level in levels if not level.isascii()]
    others = ["0", "1", *(normalize(form, level) for level in accented for form in _FORMS)]
    flags = zip(others, match_levels(others, levels), strict=True)
    slots = {level: code + 1 for code, level in enumerate(levels) if not is_withheld(level)}
    return slots | {text: code + 1 for text, code in flags if code >= 0}


def plain_slots(levels: Levels) -> dict[str, int]:
    """1 + the code of each plain spelling that only one level has."""
    return _slots_by(loose_spelling, levels)


def bare_slots(levels: Levels) -> dict[str, int]:
    """The same for short codes, less the spaces around them."""
    return _slots_by(bare_code, levels)


def _slots_by(spelling: Callable[[str], str | None], levels: Levels) -> dict[str, int]:
    keys = [None if is_withheld(text) or text == RARE_LEVEL else spelling(text) for text in levels]
    counts = Counter(keys)
    return {key: code + 1 for code, key in enumerate(keys) if key is not None and counts[key] == 1}


def float_slots(levels: Levels) -> dict[float, int]:
    """1 + the code that a floating-point value has, for each level that reads as one; or else 0."""
    numbers = []
    for level in levels:
        with suppress(ValueError):
            numbers.append(float(level))
    codes = match_levels([level_text(number) for number in numbers], levels)
    return {
        value: (code + 1) * (value == value) for value, code in zip(numbers, codes, strict=True)
    }


def value_bins(levels: Levels) -> tuple[Floats, Array] | None:
    """Edges, and 1 + the code that a number in each bin means. None if no level is a number.

    The answer can change only at a level's value, a truth's, or where single precision rounds.
    """
    values = np.array([0.0, 1.0, *(x for x in map(number_in, levels) if x is not None)])
    singles = values[values != values.round()].astype(np.float32)
    sides = [np.nextafter(singles, np.float32(end)) for end in (-np.inf, np.inf)]
    middles = [(singles.astype(np.float64) + side) / 2 for side in sides]
    points = np.concatenate([values, values.round(), *middles])
    edges = np.unique([points, np.nextafter(points, np.inf)])
    unspelled = [f"{edge:+.40e}" for edge in edges.tolist()]
    slots = np.array([-1, -1, *match_levels(unspelled, levels)]) + 1
    return (edges, slots) if slots.any() else None


def or_by_value(slot: Tensor, value: Tensor, bins: tuple[Floats, Array]) -> Tensor:
    """For vectors of one element: the slot that the spelling gave, or else that of the value."""
    return slot.equals(0).where(value.bins([bins[0]]).read([bins[1]]), slot)


def truth_slots(levels: Levels) -> tuple[int, int] | None:
    """The slots of false and true, where they have no level but words such as no and yes do.

    An engine reads those words as booleans. 0 is no such level, and UNCLEAR more than one.
    """
    if max(match_levels(["false", "true"], levels)) >= 0:
        return None
    slots = [
        [code + 1 for code, level in enumerate(levels) if level.strip().lower() in words]
        for words in TRUTH_WORDS
    ]
    false, true = (UNCLEAR if len(each) > 1 else sum(each) for each in slots)
    return (false, true) if false or true else None


@cache
def spaces() -> str:
    return " " + "".join(char for char, folded in folds().items() if folded == " ")


@cache
def folds() -> dict[str, str]:
    """What a plain spelling makes of each character that it changes."""
    characters = map(chr, range(LAST_CASED))
    changed = {char: " " if char.isspace() else char.casefold() for char in characters}
    return {char: folded for char, folded in changed.items() if folded != char}
