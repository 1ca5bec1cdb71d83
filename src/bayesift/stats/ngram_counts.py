"""The documents that have each word and pair of words, by fold and class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesift.arrays import Array, Floats, Longs, ranges
from bayesift.compute.ngrams import BUCKETS
from bayesift.compute.threads import parallel_map
from bayesift.stats.statistic import Alignment, Statistic, pick
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import LEAST_ROWS, Characters, Ngrams, text_runs

_SORTED_PIECES = 4  # of text make a run, whose n-grams are sorted at once
_FEW_KEYS = BUCKETS // 64  # are quicker to sort than to count in a table of all the hashes
_MOST_RUNS = 16  # whose counts are held before they are merged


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
        if data.weights is not None and not data.weights.all():
            data = data[np.flatnonzero(data.weights)]
        documents, cells = data.block.documents(column), data.cells.astype(np.int64) * BUCKETS

        def count(rows: slice) -> NgramCounts:
            ngrams = Ngrams.of(Characters.of(documents[rows]), runs=False)
            sizes = np.diff(ngrams.starts)
            keys = cells[rows].repeat(sizes) + ngrams.hashes
            if data.weights is None:  # which spares an indirect sort, of many times the cost
                keys, counts = np.unique(keys, return_counts=True)
                weight = counts
            else:
                keys, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
                weight = np.bincount(places, data.weights[rows].repeat(sizes))
            return NgramCounts(column, data.shape, keys, weight.astype(float), counts.astype(float))

        runs, parts = text_runs(documents, _SORTED_PIECES) or [slice(0)], list[NgramCounts]()
        for first in range(0, len(runs), _MOST_RUNS):
            parts = [_summed(parts + parallel_map(count, runs[first : first + _MOST_RUNS]))]
        return parts[0]

    def merge(self, other: Self) -> Self:
        return replace(self, **vars(_summed([self, other])))

    def realign(self, alignment: Alignment, like: Self) -> Self:
        return self.take(alignment.classes, axis=1)

    def take(self, index: Array, axis: int = 0) -> Self:
        cells = pick(np.arange(np.prod(self.shape)).reshape(self.shape), index, axis, -1)
        starts, stops = (self.keys.searchsorted((cells.ravel() + at) * BUCKETS) for at in (0, 1))
        sizes = stops - starts
        some, moves = self._some(ranges(starts, sizes)), np.arange(cells.size) - cells.ravel()
        return replace(some, shape=cells.shape, keys=some.keys + (moves * BUCKETS).repeat(sizes))

    def scaled(self, factor: Array) -> Self:
        return replace(self, weight=self.weight * factor[self.keys // BUCKETS // self.shape[1]])

    def without_rare(self) -> Self:
        """Without the n-grams of under LEAST_ROWS rows, in all the folds and classes together."""
        hashes = self.keys & (BUCKETS - 1)
        if len(hashes) < _FEW_KEYS:
            hashes = np.unique(hashes, return_inverse=True)[1]
        return self._some(np.flatnonzero(np.bincount(hashes, self.rows)[hashes] >= LEAST_ROWS))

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
    if len(parts) == 1:
        return parts[0]
    keys = np.concatenate([part.keys for part in parts])
    order = keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys := keys[order], prepend=-1))
    weight, rows = (
        np.add.reduceat(np.concatenate(arrays)[order], firsts)
        for arrays in zip(*((part.weight, part.rows) for part in parts), strict=True)
    )
    return replace(parts[0], keys=keys[firsts], weight=weight, rows=rows)
