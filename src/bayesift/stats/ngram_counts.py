"""The documents that have each word and pair of words, by fold and class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesift.arrays import Array, Floats, Longs
from bayesift.compute.ngrams import BUCKETS
from bayesift.stats.statistic import Alignment, Statistic, pick
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import LEAST_ROWS, Ngrams, text_pieces

_MOST_PIECES = 16  # that are held before they are merged


@dataclass(frozen=True, eq=False)
class NgramCounts(Statistic, tag="NgramCounts"):
    """A sparse fold x class x hash array, for the text in one `column`.

    The rising `keys` are its flattened positions. Each has the `weight` of the documents with that
    n-gram, and their number of `rows`.
    """

    column: str
    shape: tuple[int, int]
    keys: Longs
    weight: Floats
    rows: Floats

    @staticmethod
    def of(data: Labelled, column: str) -> "NgramCounts":
        parts = [NgramCounts(column, data.shape, np.empty(0, np.int64), np.empty(0), np.empty(0))]
        cells = data.cells.astype(np.int64)
        weights = data.row_weights
        for rows, characters in text_pieces(data.block.documents(column)):
            ngrams = Ngrams.of(characters, runs=False)
            owners = ngrams.rows() + rows.start
            counted = weights[owners] > 0
            keys, weight = (cells[owners] * BUCKETS + ngrams.hashes)[counted], weights[owners]
            parts.append(NgramCounts(column, data.shape, keys, weight[counted], np.ones(len(keys))))
            parts = [_summed(parts)] if len(parts) > _MOST_PIECES else parts
        return _summed(parts)

    def merge(self, other: Self) -> Self:
        return replace(self, **vars(_summed([self, other])))

    def realign(self, alignment: Alignment, like: Self) -> Self:
        return self.take(alignment.classes, axis=1)

    def take(self, index: Array, axis: int = 0) -> Self:
        cells = pick(np.arange(np.prod(self.shape)).reshape(self.shape), index, axis, -1)
        starts, stops = (self.keys.searchsorted((cells.ravel() + at) * BUCKETS) for at in (0, 1))
        sizes = stops - starts
        entries = np.arange(sizes.sum()) + (stops - sizes.cumsum()).repeat(sizes)
        keys = np.arange(cells.size).repeat(sizes) * BUCKETS + self.keys[entries] % BUCKETS
        return replace(self._some(entries), shape=cells.shape, keys=keys)

    def scaled(self, factor: Array) -> Self:
        return replace(self, weight=self.weight * factor[self.keys // BUCKETS // self.shape[1]])

    def without_rare(self) -> Self:
        """Without the n-grams of under LEAST_ROWS rows, in all the folds and classes together."""
        hashes = self.keys % BUCKETS
        return self._some(np.bincount(hashes, self.rows)[hashes] >= LEAST_ROWS)

    def _some(self, entries: Array) -> Self:
        weight, rows = self.weight[entries], self.rows[entries]
        return replace(self, keys=self.keys[entries], weight=weight, rows=rows)

    def is_like(self, like: Self) -> bool:
        """Whether one from a file is sound, and has the column and shape of `like`."""
        arrays = self.keys, self.weight, self.rows
        if (self.column, self.shape) != (like.column, like.shape) or not all(
            isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1
            for array, dtype in zip(arrays, (np.int64, np.float64, np.float64), strict=True)
        ):
            return False
        steps = np.diff(self.keys, prepend=-1, append=np.prod(self.shape) * BUCKETS)
        alike = len(set(map(len, arrays))) == 1 and self.is_finite()
        return bool(alike and (steps > 0).all() and (self.weight >= 0).all())


def _summed(parts: Sequence[NgramCounts]) -> NgramCounts:
    """A stable sort merges runs that are sorted already in linear time."""
    keys = np.concatenate([part.keys for part in parts])
    order = keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys := keys[order], prepend=-1))
    weight, rows = (
        np.add.reduceat(np.concatenate(arrays)[order], firsts)
        for arrays in zip(*((part.weight, part.rows) for part in parts), strict=True)
    )
    return replace(parts[0], keys=keys[firsts], weight=weight, rows=rows)
