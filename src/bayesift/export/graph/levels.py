"""Texts matched to levels. ONNX cannot change a text's case, but it can match a pattern."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from bayesift.export.graph.nodes import DOUBLE, INTEGER, Graph, Value
from bayesift.export.spelling import (
    NUMBER,
    UNCLEAR,
    bare_slots,
    exact_slots,
    folds,
    or_by_value,
    plain_slots,
    spellings,
    value_bins,
)
from bayesift.table.schema import Levels, plain_spelling

UNMATCHED = -2  # in place of a slot, for a text that the patterns have yet to try
BLANKS, RARE_SPACE = "[[:space:]]*", r"[^ \P{Z}]"  # a cast skips the first before a number
PATTERN_LETTERS = 2_000  # of the levels in one pattern, far within what RE2 compiles
MOST_LETTERS = 200_000  # of a column's levels; past it, patterns would take seconds to load


def missing_text(texts: Iterable[str]) -> str:
    """The text that stands for a missing value: the empty one, unless that matches one of these."""
    taken = set(map(plain_spelling, texts))
    return next(text for count in itertools.count() if (text := "?" * count) not in taken)


def level_slots(graph: Graph, texts: str, levels: Levels, markers: Levels, missing: str) -> str:
    """1 + the code of each text, as `table.encoding.conform` has it, or UNCLEAR.

    A text is unclear if it may be what str() made of a missing value, as "None" where "none" is a
    level or new levels have evidence, or if it is a number that a cast cannot read for the space
    before it.
    """
    plain, (matched, true_slots) = plain_slots(levels), spellings(levels, markers)
    unclear = [text for text in ("None", "nan", "<NA>", "NaT") if plain_spelling(text) in plain]
    unclear += ["None"] * (true_slots is not None)
    known = dict.fromkeys(unclear, UNCLEAR) | exact_slots(matched)
    if true_slots is None:
        return _match(graph, texts, matched, known | {missing: 0})
    slots = _match(graph, texts, matched, known | {missing: len(true_slots)})
    # A negative index counts from the end.
    return graph.add("Gather", np.append(true_slots, [0, UNCLEAR]).astype(np.int32), slots)


def _match(graph: Graph, texts: str, levels: Levels, known: Mapping[str, int]) -> str:
    """The slot of a `known` text, or else that of the level which it spells, or else 0."""
    plain, add = plain_slots(levels), graph.add
    patterned = sum(map(len, plain)) <= MOST_LETTERS
    encoded = add(
        "LabelEncoder",
        texts,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=UNMATCHED if patterned else UNCLEAR,
    )
    encoded = add("Cast", encoded, to=INTEGER)
    if not patterned:
        return encoded
    rows = add("Squeeze", add("NonZero", add("Equal", encoded, np.int32(UNMATCHED))), [0])
    rest = add("Gather", texts, rows)
    slots = add("Cast", _by_patterns(graph, rest, plain, bare_slots(levels)), to=INTEGER)
    if bins := value_bins(levels):
        value = Value(graph, add("Unsqueeze", _spelled_numbers(graph, rest), [0]), (1,), DOUBLE)
        spelled = Value(graph, add("Unsqueeze", slots, [0]), (1,), INTEGER)
        either = or_by_value(spelled, value, bins)
        assert isinstance(either, Value)
        slots = add("Squeeze", either.name, [0])
        odd = f"{BLANKS}{RARE_SPACE}{_any_of(' ')}*{NUMBER}{_any_of(' ')}*"
        slots = add("Where", add("RegexFullMatch", rest, pattern=odd), np.int32(UNCLEAR), slots)
    return add("ScatterElements", encoded, rows, slots)


def _spelled_numbers(graph: Graph, texts: str) -> str:
    """The number that each text spells, or NaN."""
    add, spaces = graph.add, f"{_any_of(' ')}*"
    readable = add("RegexFullMatch", texts, pattern=f"{BLANKS}{NUMBER}{spaces}")
    numbers = add("Cast", add("Where", readable, texts, np.array("nan", object)), to=DOUBLE)
    for value, word in enumerate(("[Ff][Aa][Ll][Ss][Ee]", "[Tt][Rr][Uu][Ee]")):
        spelled = add("RegexFullMatch", texts, pattern=f"{spaces}{word}{spaces}")
        numbers = add("Where", spelled, float(value), numbers)
    return numbers


def _by_patterns(
    graph: Graph, texts: str, plain: Mapping[str, int], bare: Mapping[str, int]
) -> str:
    """Levels are taken a group at a time, and a pattern tells each binary digit of the place."""
    add, slots = graph.add, {**plain, **bare}
    keys = list(slots)
    total = add("Expand", 0, add("Shape", texts))
    groups = np.cumsum([len(key) + 1 for key in keys]) // PATTERN_LETTERS
    for group in np.unique(groups):
        members = [keys[at] for at in np.flatnonzero(groups == group)]
        patterns = [_literal(key) if key in bare else _pattern(key) for key in members]
        place = graph.constant(0)
        for digit in range(len(members).bit_length()):
            either = "|".join(each for at, each in enumerate(patterns, 1) if at >> digit & 1)
            pattern = f"{_any_of(' ')}*(?:{either}){_any_of(' ')}*"
            matched = add("RegexFullMatch", texts, pattern=pattern)
            place = add("Add", place, add("Where", matched, 2**digit, 0))
        total = add("Add", total, add("Gather", [0, *(slots[key] for key in members)], place))
    return total


def _pattern(key: str) -> str:
    """A pattern for the trimmed texts of this plain spelling. Only one final stop is dropped."""
    stop = rf"(?:{_any_of(' ')}*\.)"
    return _unfolded(key) + (stop if key.endswith(".") else f"{stop}?")


def _unfolded(key: str) -> str:
    """By halves, since one character can fold to two or three, as a sharp s does."""
    if len(key) <= 1:
        return key and _any_of(key) + "+" * (key == " ")
    half = len(key) // 2
    ways = [_unfolded(key[:half]) + _unfolded(key[half:])]
    for start, stop in ((half - 1, half + 1), (half - 2, half + 1), (half - 1, half + 2)):
        if start >= 0 and stop <= len(key) and key[start:stop] in _origins():
            ways.append(_unfolded(key[:start]) + _any_of(key[start:stop]) + _unfolded(key[stop:]))
    return f"(?:{'|'.join(ways)})" if len(ways) > 1 else ways[0]


@cache
def _any_of(folded: str) -> str:
    """The class of the characters that fold to this."""
    characters = _origins().get(folded, "") + folded * (len(folded) == 1)
    return f"[{_literal(characters)}]"


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() or ord(c) > 127 else rf"\x{ord(c):02x}" for c in text)


@cache
def _origins() -> dict[str, str]:
    origins: dict[str, str] = defaultdict(str)
    for character, folded in folds().items():
        origins[folded] += character
    return dict(origins)
