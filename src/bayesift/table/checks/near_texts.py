"""Documents that are nearly the same, as a message and its edited or forwarded copies are.

Everyday phrases resemble each other too, but through words and pairs of words that many rows have.
Near copies share *rare* ones, so an inverted index of those alone finds them, in linear time.
"""

from typing import Any

import numpy as np

from bayesift.arrays import Array, Flags, Ints, ints
from bayesift.table.checks.near_copies import scattered
from bayesift.table.checks.units import joined, numbered
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import Ngrams, text_pieces

FEWEST_ROWS, MOST_ROWS = 24, 50_000
CHARACTERS, LONGEST = 2**22, 1000  # bound the text that is compared: in all, and of one row
RARE = 25  # bounds the rows that have a rare n-gram
# Near copies share so many rare n-grams, which are such a part of all those of the longer one.
FEWEST_SHARED, LEAST_SHARED = 5, 0.25
LEAST_JACCARD = 0.4  # of all their n-grams
PROBES = 256  # rows that decide, and that are compared with the others at once
LEAST_SHARE = 0.1  # of the rows with text have a near copy that stands out
OVER_OTHERS = 3  # such a one shares so many times the rare n-grams that any other row does
LARGEST_UNIT = 4 * RARE  # a longer chain of like documents is a manner of writing


def find_near_texts(data: Labelled) -> Ints | None:
    """Each row's unit, shared with its near copies of one class, or None unless many have one."""
    if not (data.block.texts and FEWEST_ROWS <= len(data) <= MOST_ROWS):
        return None
    index = _Index(data)
    written = np.flatnonzero(index.sizes)
    if len(written) < FEWEST_ROWS:
        return None
    probes = written[scattered(len(written), PROBES)]
    if index.standing_out(probes).mean() <= LEAST_SHARE:
        return None
    rows = np.arange(len(data))
    pairs = [index.near_copies(written[at : at + PROBES]) for at in range(0, len(written), PROBES)]
    ends = np.hstack([[rows, rows], *pairs])
    links = np.tile(np.arange(ends.shape[1]), 2)
    units = joined(ints(ends.ravel()), ints(links))[: len(data)]
    chained = np.bincount(units)[units] > LARGEST_UNIT
    units = numbered(np.where(chained, len(data) + rows, units))
    return units if units.max() + 1 < len(data) else None


class _Index:
    """Sparse rows x n-grams, of the words and pairs of words with which each row's texts start."""

    def __init__(self, data: Labelled) -> None:
        from scipy.sparse import csr_array

        columns = [documents.tolist() for documents in data.block.texts.values()]
        length = min(CHARACTERS // len(data), LONGEST) // len(columns)
        starts = [" ".join(text[:length] for text in row) for row in zip(*columns, strict=True)]
        pieces = [Ngrams.of(piece, runs=False) for _, piece in text_pieces(np.array(starts, "O"))]
        self.labels = data.labels
        self.sizes = np.concatenate([np.diff(piece.starts) for piece in pieces])
        hashes = np.concatenate([piece.hashes for piece in pieces])
        _, ngrams, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        entries = np.ones(len(hashes), np.int16), ngrams, np.append(0, self.sizes.cumsum())
        self.all: Any = csr_array(entries, (len(data), len(counts) + 1))
        self.rare: Any = self.all[:, np.flatnonzero((counts > 1) & (counts <= RARE))]
        self.rows_of_rare = self.rare.T.tocsr()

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
        shared = (self.rare[rows] @ self.rows_of_rare).tocoo()
        first, second = np.append(first, rows), np.append(second, rows)
        count = np.int64(len(self.labels))
        near = np.isin(rows[shared.row] * count + shared.col, first * count + second)
        most = np.zeros((2, len(rows)), np.int64)
        values = shared.data * (rows[shared.row] != shared.col)
        np.maximum.at(most, (near.astype(int), shared.row), values)
        stands_out: Flags = most[1] > OVER_OTHERS * most[0]
        return stands_out
