"""Independent units: the rows of one subject, the replicates of one sample, the copies of a row."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.table.checks.copies import conflicts, mixed, row_hashes
from bayesift.table.labelled import Labelled
from bayesift.table.labels import group_spelling
from bayesift.table.schema import number_in
from bayesift.table.values import distinct, is_a, level_text

OPT_OUT = "--no-find-units (find_units=False in Python) takes all rows as independent."
ARRAY_OPT_OUT = "find_units=False takes all rows as independent."
# How the notices of units that no name shows begin.
COPIES = "Some rows are identical, more of them than chance explains. Each set of copies"
NEAR_COPIES = "Many rows nearly equal another, as replicates and jittered copies do. Each set"
NEAR_TEXTS = "Many texts are nearly the same as another, as edited copies are. Each set"
_LAST_PART = re.compile(r"[\W_]*(\d+|[^\W\d_]+)\W*$")
_FIRST_PART = re.compile(r"^[\W_]*(\d+|[^\W\d_]+)[\W_]*")
_KEYS = 10**17  # keys have 18 digits, so that they sort alike as numbers and as text


class UnitRule(Protocol):
    """Tells the units of any run of a table's rows, so that blocks need not see each other."""

    @property
    def found(self) -> str:
        """How the notice of its units begins."""

    def hashes(self, data: Labelled, start: int) -> Array:
        """A uint64 for the unit of each of the rows that follow the first `start` with a label. A
        row that is a unit by itself may have 0."""


@dataclass(frozen=True, eq=False)
class Units:
    """How to tell the units that the checks found.

    Rows are of one unit if they have the same name in `column`, less its last `parts`, or its first
    if that is negative. Such units are `large` if they are known to have many rows each. Or else
    rows are of one unit if they are `copies`, unless their hash is among the `conflicts`. No name
    in a `dormant` column has recurred so far. It is `guessed` unless it is named as a subject's id.
    """

    column: str | None = None
    parts: int = 0
    large: bool = False
    dormant: bool = False
    guessed: bool = False
    copies: bool = False
    conflicts: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    rule: UnitRule | None = None

    def __bool__(self) -> bool:
        return self.by_name or self.copies or self.rule is not None

    @property
    def by_name(self) -> bool:
        return self.column is not None and not self.dormant

    def notice(self, found: str | None = None, opt_out: str = OPT_OUT) -> str:
        """It is of what was `found`, or else of these units."""
        found = found or self._description()
        return f"{found} counts as one unit, and stays whole in folds and samples. {opt_out}"

    def _description(self) -> str:
        if not self.by_name and self.rule is not None:
            return self.rule.found
        if not self.by_name:
            return COPIES
        if self.parts:
            side = "endings" if self.parts > 0 else "beginnings"
            return f"The names in {self.column!r} show replicates, by their {side}. Each sample"
        return f"Column {self.column!r} names subjects with several rows. Each subject"

    def keys(self, data: Labelled, names: Any, start: int = 0) -> Array:
        """An integer for each row. One that is a unit by itself gets it from its position in the
        table, in which `start` rows precede these."""
        if self.by_name:
            hashes = name_hashes(names, self.parts)
        else:
            hashes = self._copy_hashes(data) if self.rule is None else self.rule.hashes(data, start)
        alone = mixed(np.arange(start + 1, start + len(data) + 1, dtype=np.uint64) << 32)
        keys: Array = (np.where(hashes == 0, alone, hashes) % (9 * _KEYS) + _KEYS).astype(np.int64)
        return keys

    def _copy_hashes(self, data: Labelled) -> Array:
        """0 for a row that is no copy, however often it occurs."""
        hashes = row_hashes(data.block, data.schema)
        return np.where(np.isin(hashes, self.conflicts), np.uint64(0), hashes)


def copies_in(data: Labelled) -> Units:
    return Units(copies=True, conflicts=conflicts(row_hashes(data.block, data.schema), data.labels))


def name_hashes(column: Any, parts: int = 0) -> Array:
    """64 bits that all spellings of a name share, 7 and "07" too, and 0 for a missing one."""
    if is_a(column, "polars", "Series") and column.dtype.is_integer() and not column.has_nulls():
        column = column.to_numpy()
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and not parts:
        return mixed(2 * column.astype(np.uint64) + 1)
    codes, values = distinct(column)

    def number(value: Any) -> int:
        name = group_spelling(stem(level_text(value), parts))
        if name.isascii() and name.isdecimal():
            return 2 * int(name) + 1
        if (amount := number_in(name)) is not None and amount.is_integer():
            return 2 * int(amount) + 1
        return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())

    numbers = [0 if value is None else number(value) % 2**64 for value in values]
    return mixed(np.array(numbers, np.uint64))[codes]


def stem(name: str, parts: int) -> str:
    for _ in range(abs(parts)):
        name = (_LAST_PART if parts > 0 else _FIRST_PART).sub("", name)
    return name


def numbered(keys: Array) -> Ints:
    return ints(np.unique(keys, return_inverse=True)[1])


def joined(first: Ints, second: Ints) -> Ints:
    """The finest units that keep those of both whole."""
    from scipy.sparse import coo_array, csgraph

    size = int(first.max()) + int(second.max()) + 2
    links = coo_array((np.ones(len(first), np.int8), (first, size - 1 - second)), (size, size))
    return numbered(csgraph.connected_components(links.astype(bool), directed=False)[1][first])
