"""Evidence that is linear in the n-grams of a document, or in the entries of a sparse row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints, Singles, ratio
from bayesift.compute.ngrams import BUCKETS, weigh_ngrams
from bayesift.forms.form import Form, indexes, shaped
from bayesift.record import Record
from bayesift.table.amounts import Amounts
from bayesift.table.block import Block
from bayesift.table.ngrams import Ngrams, text_pieces
from bayesift.table.schema import Schema

MOST_SLOPES = 2**22  # bounds the features x classes that are fitted
USUAL_NGRAMS = 300  # in a short document, for judging the effort of scoring one


@dataclass(frozen=True, eq=False)
class Vocabulary(Record, ABC):
    """Turns rows into sparse features, one for each of the rising `keys`.

    `rarity` has their inverse document frequencies, or is empty. `column` names the column of free
    text, and is None for a sparse matrix.
    """

    column: str | None
    keys: Ints
    rarity: Floats

    @abstractmethod
    def features(self, block: Block) -> Iterator[tuple[slice, Amounts]]:
        """For runs of rows that are small enough to hold."""

    @abstractmethod
    def columns(self, schema: Schema) -> tuple[int, ...]:
        """The table positions that are read."""

    @abstractmethod
    def is_valid(self, schema: Schema) -> bool:
        """As for a form."""


@dataclass(frozen=True, eq=False)
class HashedNgrams(Vocabulary, tag="HashedNgrams"):
    """The keys are hashes. An n-gram counts once in a document, and an unknown one not at all.

    Its feature is its rarity, scaled so that the document's words and pairs have length 1, as have
    its runs of characters. Without rarities, the feature is 1.
    """

    column: str

    @property
    def has_runs(self) -> bool:
        return bool(self.keys.max(initial=0) >= BUCKETS)

    @cached_property
    def places(self) -> Ints:
        """For each hash, its feature counted from 1, or 0."""
        places = np.zeros(2 * BUCKETS, np.int32)
        places[self.keys] = np.arange(1, len(self.keys) + 1)
        return places

    def __getstate__(self) -> dict[str, Any]:
        (state := super().__getstate__()).pop("places", None)
        return state

    def features(self, block: Block) -> Iterator[tuple[slice, Amounts]]:
        for rows, characters in text_pieces(block.texts.get(self.column, np.empty(0))):
            yield rows, self.weighed(Ngrams.of(characters, self.has_runs))

    def weighed(self, ngrams: Ngrams) -> Amounts:
        starts, columns = np.zeros_like(ngrams.starts), np.empty_like(ngrams.hashes)
        values = np.empty(len(columns))
        weigh_ngrams(*ngrams[:2], self.places, self.rarity, starts, columns, values)
        return Amounts(values[: starts[-1]], (starts, columns[: starts[-1]]))

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return (schema.names.index(self.column),)

    def is_valid(self, schema: Schema) -> bool:
        return (
            self.column in schema.texts
            and indexes(2 * BUCKETS, self.keys)
            and (shaped(self.keys.shape, self.rarity) or shaped((0,), self.rarity))
        )


@dataclass(frozen=True, eq=False)
class SparseColumns(Vocabulary, tag="SparseColumns"):
    """The keys index a block's numbers. A feature is sign(x) log(1 + |x|) times the column's
    rarity, scaled so that the row has length 1. A missing value counts as 0."""

    def features(self, block: Block) -> Iterator[tuple[slice, Amounts]]:
        from bayesift.table.sparse import SparseBlock

        for rows in block.pieces():
            piece = SparseBlock.concatenate([block[rows]])
            starts, columns, stored = piece.entries(self.keys, merged=True)
            stored = np.nan_to_num(stored.astype(np.float64))
            values = np.copysign(np.log1p(np.abs(stored)), stored) * self.rarity[columns]
            owners = np.arange(len(piece)).repeat(np.diff(starts))
            values *= ratio(1.0, np.sqrt(np.bincount(owners, values * values)))[owners]
            yield rows, Amounts(values, (starts, columns))

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(schema.numeric[at] for at in self.keys.tolist())

    def is_valid(self, schema: Schema) -> bool:
        return (
            self.column is None
            and indexes(len(schema.numeric), self.keys)
            and shaped(self.keys.shape, self.rarity)
        )


@dataclass(frozen=True, eq=False)
class NgramWeights(Form, tag="NgramWeights"):
    """The features of each vocabulary in turn, times `slopes`, which is features x classes."""

    vocabularies: tuple[Vocabulary, ...]
    slopes: Singles

    @cached_property
    def parts(self) -> list[tuple[Vocabulary, Floats]]:
        """Each vocabulary with its own slopes."""
        stops = np.cumsum([len(each.keys) for each in self.vocabularies])
        slopes = np.split(self.slopes.astype(np.float64), stops[:-1])
        return list(zip(self.vocabularies, slopes, strict=True))

    def __getstate__(self) -> dict[str, Any]:
        (state := super().__getstate__()).pop("parts", None)
        return state

    def add_to(self, block: Block, out: Floats) -> None:
        for vocabulary, slopes in self.parts:
            for rows, features in vocabulary.features(block):
                features.add_product(slopes, out[rows])

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(sorted(at for each in self.vocabularies for at in each.columns(schema)))

    def effort(self, schema: Schema, classes: int) -> int:
        return len(self.vocabularies) * USUAL_NGRAMS * (classes + 20)

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return (
            len(self.vocabularies) > 0
            and self.slopes.dtype == np.float32
            and all(
                vocabulary.is_valid(schema) and shaped((len(vocabulary.keys), classes), slopes)
                for vocabulary, slopes in self.parts
            )
        )
