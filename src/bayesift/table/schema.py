"""The columns that a model knows, and how other spellings of names and levels match them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from unicodedata import normalize

from bayesift.errors import InputError, listing, suggestion
from bayesift.record import Record
from bayesift.table.kinds import Kind

Levels = tuple[str, ...]
# A model's last level, where it has one, for all that were rare in training or are new.
RARE_LEVEL = "(rare or new)"
TEXT_LEVELS = ("(any text)",)  # those of a column of free text
_ANSWERS = frozenset({"y", "n", "no", "ok", "m", "f", "ja", "si"})
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")


def plain_spelling(text: str) -> str:
    """The text without what people vary by accident: case, spacing and a final full stop."""
    return " ".join(text.casefold().strip().removesuffix(".").split())


def composed(text: str) -> str:
    """The text with each accent joined to its letter, however it was typed or stored."""
    return normalize("NFC", text)


def is_short_code(plain: str) -> bool:
    """Whether case may carry meaning in a plain spelling, as in the genotypes AA, Aa and aa."""
    return len(plain) <= 2 and plain not in _ANSWERS and plain != plain.upper()


def number_in(text: str) -> float | None:
    """The number that a text spells, unless it has more digits than a float can tell apart."""
    text = text.strip().lower()
    return number if _NUMBER.fullmatch(text) and abs(number := float(text)) < 2**53 else None


def match_spellings(wanted: Sequence[str], offered: Sequence[str]) -> list[int]:
    """The position in `offered` of each wanted text, or -1.

    An exact match wins. Failing that, a text matches the only offer of the same plain spelling.
    """
    return match_by(wanted, offered, composed, plain_spelling)


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> list[int]:
    """As `match_spellings`, and names such as 400 and 400.0 match too."""
    return match_by(wanted, offered, composed, plain_spelling, number_in)


def match_by(
    wanted: Sequence[str], offered: Sequence[str], *keys: Callable[[str], object]
) -> list[int]:
    """Exact matches and then, key by key, the only offer with the same key, unless it is None."""
    exact = {text: position for position, text in enumerate(offered)}
    found = [exact.get(text, -1) for text in wanted]
    for key in keys:
        if -1 not in found:
            break
        own_keys = [key(text) if at < 0 else None for text, at in zip(wanted, found, strict=True)]
        if any(own is not None for own in own_keys):
            only, pairs = _positions_by(key, tuple(offered)), zip(own_keys, found, strict=True)
            found = [at if at >= 0 else only.get(own, -1) for own, at in pairs]
    return found


@lru_cache(256)  # each block of rows with a new level asks again, of thousands of levels
def _positions_by(key: Callable[[str], object], offered: Levels) -> dict[object, int]:
    """The position of the only text with each key, or -1."""
    only: dict[object, int] = {None: -1}
    for position, own in enumerate(map(key, offered)):
        only[own] = -1 if own in only else position
    return only


def refuse_repeats(repeated: Sequence[str]) -> None:
    if repeated:
        raise InputError(f"More than one column is called {listing(repeated)}. Rename them.")


def _kind_of(levels: Levels) -> Kind:
    if levels in (TEXT_LEVELS, (*TEXT_LEVELS, RARE_LEVEL)):
        return Kind.TEXT
    return Kind.CATEGORY if levels else Kind.EMPTY


@dataclass(frozen=True)
class Schema(Record, tag="Schema"):
    """Column names in table order, each with its sorted levels, or None for a number.

    Encoded rows hold numbers and categories in two arrays. `numeric` and `categorical` give the
    table position of each column of those arrays. Where `named` is false the table had no
    header: its columns are called x1, x2, ... and later tables match by position. A column with
    no value at all has no levels, and takes its kind from the first batch that fills it. `dates`
    names the numbers that were dates, or is None if that is not known. A column of free text has
    TEXT_LEVELS, so its code says only whether a row has any; a block holds the documents apart.

    A model's levels may end with RARE_LEVEL, and some may be `levels.withheld`. Its
    `markers` are the user's texts for a missing value. Models of format 1 have `new_is_missing`:
    they count a new level among a row's missing values.
    """

    names: tuple[str, ...]
    levels: tuple[Levels | None, ...]
    named: bool = True
    dates: tuple[str, ...] | None = field(default=None, compare=False)
    markers: tuple[str, ...] = field(default=(), compare=False)
    new_is_missing: bool = field(default=False, compare=False)

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        dates = set(self.dates or ())
        return tuple(
            (Kind.DATE if name in dates else Kind.NUMBER) if levels is None else _kind_of(levels)
            for name, levels in zip(self.names, self.levels, strict=True)
        )

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The names of the columns of free text."""
        kinds = ((at, _kind_of(self.levels[at] or ())) for at in self.categorical)
        return tuple(self.names[at] for at, kind in kinds if kind is Kind.TEXT)

    def is_numeric(self, column: int) -> bool:
        """Whether a block holds this table position among its numbers."""
        return self.levels[column] is None

    @cached_property
    def numeric(self) -> tuple[int, ...]:
        return tuple(at for at, levels in enumerate(self.levels) if levels is None)

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        return tuple(at for at, levels in enumerate(self.levels) if levels is not None)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of levels of each categorical column."""
        return tuple(len(levels) for levels in self.levels if levels is not None)

    @cached_property
    def slots(self) -> tuple[int, ...]:
        """For each table position, the column's index in the array of its kind."""
        slots = [0] * len(self.names)
        for kind in (self.numeric, self.categorical):
            for slot, at in enumerate(kind):
                slots[at] = slot
        return tuple(slots)

    def size(self, column: int) -> int:
        """The number of levels at a table position; 0 for a number."""
        return len(self.levels[column] or ())

    def union(self, other: "Schema") -> "Schema":
        """The schema that covers two batches of one table."""
        if self == other and self.dates == other.dates:
            return self
        if self.names != other.names:
            odd = sorted(set(self.names) ^ set(other.names))
            cause = f"only one has {listing(odd)}" if odd else "their columns are in another order"
            raise InputError(f"The two tables differ: {cause}. Give both the same columns.")
        if odd := sorted(set(self.texts) ^ set(other.texts)):
            raise InputError(
                f"Column {odd[0]!r} is free text in only one table. Give it to --text (text= in "
                "Python) for both, or to --categorical."
            )
        levels: list[Levels | None] = []
        for name, ours, theirs in zip(self.names, self.levels, other.levels, strict=True):
            if ours is not None and theirs is not None:
                levels.append(tuple(sorted({*ours, *theirs})))
            elif ours or theirs:
                raise InputError(
                    f"Column {name!r} holds numbers in one table and categories in the other. "
                    "Give it the same type in both."
                )
            else:
                levels.append(None)
        dates = None
        if self.dates is not None and other.dates is not None:
            dates = tuple(dict.fromkeys(self.dates + other.dates))
        return Schema(self.names, tuple(levels), self.named, dates)

    def locate(self, names: Sequence[str]) -> list[int]:
        """The position of each of the schema's columns among another table's names."""
        found = match_names(self.names, names)
        if len(set(names)) < len(names):
            counts = Counter(names)
            refuse_repeats([names[at] for at in found if at >= 0 and counts[names[at]] > 1])
        exact = {at for name, at in zip(self.names, found, strict=True) if names[at] == name}
        absent = [
            name
            for name, at in zip(self.names, found, strict=True)
            if at < 0 or (at in exact and names[at] != name)
        ]
        if absent:
            spare = set(names) - set(self.names)
            hint = suggestion(absent[0], sorted(spare))
            raise InputError(
                f"The table lacks the column{'s' * (len(absent) > 1)} {listing(absent)}, which "
                "the model was fitted on. Add or rename it; an empty column counts as missing."
                + (f" {hint}" if hint.startswith("Did") else "")
            )
        return found
