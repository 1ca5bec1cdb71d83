"""Documents that are nearly the same, as a message and its edited or forwarded copies are.

Everyday phrases resemble each other too, but through words and pairs of words that many rows have.
Near copies share *rare* ones, so an inverted index of those alone finds them, in linear time.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesift.arrays import Array, Flags, Ints, ints
from bayesift.compute.threads import spans
from bayesift.table.checks.units import joined, numbered
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import Ngrams, text_pieces
from bayesift.table.sampling import sample, scattered_rows

FEWEST_ROWS, SAMPLED_ROWS = 24, 25_000
# So many characters are compared in all, as far as that leaves each row between the other two.
CHARACTERS, SHORTEST, LONGEST = 2**22, 80, 1000
RARE = 25  # bounds the rows that have a rare n-gram
# Near copies share so many rare n-grams, which are such a part of all those of the longer one.
FEWEST_SHARED, LEAST_SHARED = 5, 0.25
LEAST_JACCARD = 0.4  # of all their n-grams
PROBES, ROWS_AT_ONCE = 256, 4096  # that decide, and that are compared with the others at once
LEAST_SHARE = 0.1  # of the rows with text have a near copy that stands out
OVER_OTHERS = 3  # such a one shares so many times the rare n-grams that any other row does
LARGEST_UNIT = 4 * RARE  # a longer chain of like documents is a manner of writing


def find_near_texts(data: Labelled, coverage: float = 1) -> Ints | None:
    """Each row's unit, shared with its near copies of one class, or None unless many have one. The
    rows are a `coverage` of a table."""
    if not data.block.texts or (index := _index_with_copies([data], coverage)) is None:
        return None
    rows = np.arange(len(data))
    ends = np.hstack([[rows, rows], index.all_near_copies()])
    units = joined(ints(ends[0]), ints(ends[1]))[: len(data)]
    chained = np.bincount(units)[units] > LARGEST_UNIT
    units = numbered(np.where(chained, len(data) + rows, units))
    return units if units.max() + 1 < len(data) else None


def near_texts_of(known: Labelled, rows: Labelled, coverage: float) -> Flags:
    """Which rows have a near copy among the `known`, whose classes they share. None has, unless
    many do."""
    shared = np.zeros(len(known) + len(rows), bool)
    if known.block.texts and (index := _index_with_copies([known, rows], coverage)):
        shared[index.all_near_copies()[0]] = True
    return shared[len(known) :]


def _index_with_copies(tables: list[Labelled], coverage: float) -> "_Index | None":
    """None unless many rows of the last table have a near copy in the first. A large table is not
    indexed whole before a sample has shown cause."""
    if len(tables[0]) < FEWEST_ROWS:
        return None
    if max(map(len, tables)) > 2 * SAMPLED_ROWS:
        samples = [sample(replace(each, groups=None), SAMPLED_ROWS) for each in tables]
        if not _Index(samples).has_copies(coverage * len(samples[0]) / len(tables[0])):
            return None
    return index if (index := _Index(tables)).has_copies(coverage) else None


class _Index:
    """Sparse rows x n-grams, of the words and pairs of words with which each row's texts start.

    The rows are those of one table, or of two in turn. The `written` ones are the rows of the last
    that have text, and their near copies are sought in the first.
    """

    def __init__(self, tables: list[Labelled]) -> None:
        from scipy.sparse import csr_array

        self.labels, self.known = np.concatenate([each.labels for each in tables]), len(tables[0])
        names, rows = list(tables[0].block.texts), len(self.labels)
        length = min(max(CHARACTERS // rows, SHORTEST), LONGEST) // len(names)
        columns = [[t for each in tables for t in each.block.documents(n).tolist()] for n in names]
        starts = [" ".join(text[:length] for text in row) for row in zip(*columns, strict=True)]
        pieces = [Ngrams.of(piece, runs=False) for _, piece in text_pieces(np.array(starts, "O"))]
        self.sizes = np.concatenate([np.diff(piece.starts) for piece in pieces])
        hashes = np.concatenate([piece.hashes for piece in pieces])
        _, ngrams, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        entries = np.ones(len(hashes), np.int16), ngrams, np.append(0, self.sizes.cumsum())
        self.all: Any = csr_array(entries, (rows, len(counts) + 1))
        self.rare: Any = self.all[:, np.flatnonzero((counts > 1) & (counts <= RARE))]
        self.rows_of_rare = self.rare.T.tocsr()
        first = rows - len(tables[-1])
        self.written = first + np.flatnonzero(self.sizes[first:])

    def has_copies(self, coverage: float) -> bool:
        if len(self.written) < FEWEST_ROWS:
            return False
        count = min(int(PROBES / coverage), ROWS_AT_ONCE)
        found = self.standing_out(self.written[scattered_rows(len(self.written), count)])
        return bool(found.sum() > max(LEAST_SHARE * coverage * len(found), 2))

    def all_near_copies(self) -> Array:
        runs = spans(len(self.written), 1 + len(self.written) // ROWS_AT_ONCE)
        pairs = np.hstack([self.near_copies(self.written[run]) for run in runs])
        return pairs[:, pairs[1] < self.known]

    def near_copies(self, rows: Array) -> Array:
        """2 x pairs: one of these rows, and a near copy of it."""
        shared = (self.rare[rows] @ self.rows_of_rare).tocoo()
        first, second = rows[shared.row], shared.col
        longer = np.maximum(self.sizes[first], self.sizes[second])
        likely = shared.data >= np.maximum(FEWEST_SHARED, LEAST_SHARED * longer)
        likely &= (first != second) & (self.labels[first] == self.labels[second])
        first, second = pairs = np.array([first[likely], second[likely]])
        both = self.all[first].multiply(self.all[second]).sum(axis=1)
        near: Array = pairs[:, both >= LEAST_JACCARD * (self.sizes[pairs].sum(axis=0) - both)]
        return near

    def standing_out(self, rows: Array) -> Flags:
        """Whether each of these ascending rows has near copies and nothing else much like it.
        Paraphrases of a common request come at every distance."""
        first, second = self.near_copies(rows)
        has_known = np.isin(rows, first[second < self.known])
        shared = (self.rare[rows] @ self.rows_of_rare).tocoo()
        first, second = np.append(first, rows), np.append(second, rows)
        count = np.int64(len(self.labels))
        near = np.isin(rows[shared.row] * count + shared.col, first * count + second)
        most = np.zeros((2, len(rows)), np.int64)
        values = shared.data * (rows[shared.row] != shared.col)
        np.maximum.at(most, (near.astype(int), shared.row), values)
        stands_out: Flags = (most[1] > OVER_OTHERS * most[0]) & has_known
        return stands_out
