"""Encoded rows."""

import zlib
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Self

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints
from bayesift.compute.scoring import count_infinite
from bayesift.compute.threads import parallel_map, spans
from bayesift.errors import InputError
from bayesift.table.column_views import ColumnView, is_row_major, row_major, side_by_side, take_rows
from bayesift.table.schema import Schema

# The values in one piece of work: a megabyte, which stays in the processor's cache.
PIECE = 2**17


class Block:
    """Rows as `numbers` (float64, NaN if missing) and `codes` (int32, -1 if missing or new).

    Both are rows x columns and C-contiguous. The block holds column views of the user's own arrays,
    in any dtype and layout, and packs them on first use. Slicing copies nothing, so a large table
    is converted a piece at a time. `places` has each row's position in the user's table, where that
    is known. For a column of the codes, `new_levels` may flag the rows whose -1 is a new level.
    `texts` has an array of documents for each column of free text, by name; "" is a missing one.
    """

    __slots__ = ("_codes", "_numbers", "new_levels", "places", "rows", "texts")
    is_sparse = False

    def __init__(
        self, rows: int, numbers: Sequence[ColumnView], codes: Sequence[ColumnView] = ()
    ) -> None:
        self.rows = rows
        self.places: range | Array | None = None
        self.new_levels: dict[int, Flags] = {}
        self.texts: Mapping[str, Array] = {}
        self._numbers = side_by_side(numbers, rows)
        self._codes = side_by_side(codes, rows)

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: slice | Array) -> "Block":
        if not isinstance(rows, slice):
            part = Block(
                len(rows), [take_rows(self._numbers, rows)], [take_rows(self._codes, rows)]
            )
        else:
            part = Block(len(range(self.rows)[rows]), [self._numbers[rows]], [self._codes[rows]])
            part.places = None if self.places is None else self.places[rows]
        if self.new_levels:
            part.new_levels = {slot: flags[rows] for slot, flags in self.new_levels.items()}
        if self.texts:
            part.texts = {name: documents[rows] for name, documents in self.texts.items()}
        return part

    def with_texts(self, texts: Mapping[str, Array]) -> "Block":
        """The same numbers and codes beside other documents."""
        if texts is self.texts or not (texts or self.texts):
            return self
        other = copy(self)
        other.texts = texts
        return other

    def documents(self, name: str) -> Array:
        """Those of a column of free text. Synthetic rows have none."""
        return self.texts[name] if name in self.texts else np.full(self.rows, "", object)

    def text_hashes(self) -> Array:
        """Rows x two checksums for each column of free text, of each half of a document."""
        halves = [
            [zlib.crc32(half.encode(errors="replace")) for half in (text[:cut], text[cut:])]
            for documents in self.texts.values()
            for text in documents.tolist()
            for cut in [len(text) // 2]
        ]
        hashes = np.array(halves, np.uint64).reshape(len(self.texts), self.rows, 2)
        return hashes.swapaxes(0, 1).reshape(self.rows, 2 * len(self.texts))

    def text_keys(self) -> Array:
        """A hash of each row's documents, which is quick but holds only within one process."""
        keys = np.zeros(self.rows, np.int64)
        for documents in self.texts.values():
            keys = 3 * keys + np.fromiter(map(hash, documents.tolist()), np.int64, self.rows)
        return keys.view(np.uint64)

    def with_codes(self, codes: Ints) -> "Block":
        """The same numbers beside other codes."""
        return Block(self.rows, [self._numbers], [codes]).with_texts(self.texts)

    def count_missing(self) -> Array:
        """Each row's missing values, among which new levels are not."""
        counts: Array = np.isnan(self.numbers).sum(axis=1) + (self.codes < 0).sum(axis=1)
        return counts - sum(self.new_levels.values())

    def numbered(self, places: range | Array | None = None) -> Self:
        """Say where the rows are in the user's table, so that errors can name one. By default the
        block is all of it."""
        self.places = range(self.rows) if places is None else places
        return self

    @property
    def numbers(self) -> Floats:
        self._numbers = numbers = row_major(self._numbers, np.float64)
        return numbers

    @property
    def codes(self) -> Ints:
        self._codes = codes = row_major(self._codes, np.int32)
        return codes

    def column(self, schema: Schema, at: int) -> Array:
        """A view of the numbers or the codes at a table position."""
        return (self.numbers if schema.is_numeric(at) else self.codes)[:, schema.slots[at]]

    @property
    def width(self) -> int:
        """The values that a row holds."""
        return int(self._numbers.shape[1] + self._codes.shape[1])

    def pieces(self, extra: int = 0) -> list[slice]:
        """Runs of rows that fit the cache, with `extra` values of work space per row."""
        return spans(self.rows, min(self.rows * (self.width + extra) // PIECE, self.rows // 32))

    def packed(self, n_jobs: int | None = None) -> "Block":
        """The block with whole rows side by side, for callers that will pick rows many times."""
        pieces = self.pieces()
        numbers = _packed(self._numbers, np.float64, pieces, n_jobs)
        codes = _packed(self._codes, np.int32, pieces, n_jobs)
        packed = Block(self.rows, [numbers], [codes])
        packed.new_levels, packed.texts = self.new_levels, self.texts
        return packed

    def dense(self) -> "Block":
        """The rows with every value written out, which only sparse ones lack."""
        return self

    def refuse_infinities(self, schema: Schema) -> None:
        if count_infinite(self.numbers.reshape(-1)):
            raise self._infinite(schema, *np.argwhere(np.isinf(self.numbers))[0])

    def _infinite(self, schema: Schema, row: int, slot: int) -> InputError:
        place = "" if self.places is None else f" in row {self.places[row] + 1:,}"
        return InputError(
            f"Column {schema.names[schema.numeric[slot]]!r} holds an infinite value (inf){place}, "
            "which no measurement can be. Replace it with a number, or with a missing value."
        )

    @staticmethod
    def concatenate(blocks: Sequence["Block"]) -> "Block":
        if any(block.is_sparse for block in blocks):
            from bayesift.table.sparse import SparseBlock

            return SparseBlock.concatenate(blocks)
        numbers = np.concatenate([block.numbers for block in blocks])
        whole = Block(len(numbers), [numbers], [np.concatenate([block.codes for block in blocks])])
        names = dict.fromkeys(name for block in blocks for name in block.texts)
        whole.texts = {name: np.concatenate([b.documents(name) for b in blocks]) for name in names}
        return whole


def slots_of(schema: Schema, columns: Sequence[int]) -> Ints:
    """The index in a block's numbers of each of some numeric table positions, in rising order."""
    if len(columns) == len(schema.numeric):
        return np.arange(len(columns), dtype=np.int32)
    return ints([schema.slots[column] for column in columns])


def columns_of(packed: Array, slots: Ints) -> Array:
    """Some columns of a packed array, given in rising order; all of them cost no copy."""
    return packed if len(slots) == packed.shape[1] else packed.take(slots, axis=1)


def _packed(view: ColumnView, dtype: type, pieces: list[slice], n_jobs: int | None) -> ColumnView:
    if is_row_major(view):
        return view
    if len(pieces) == 1:
        return row_major(view, dtype)
    out: Array = np.empty(view.shape, dtype)
    parallel_map(lambda rows: row_major(view[rows], dtype, out[rows]), pieces, n_jobs)
    return out
