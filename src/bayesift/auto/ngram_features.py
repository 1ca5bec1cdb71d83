"""The TF-IDF features of free text or of a sparse matrix. No row's class chooses them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints
from bayesift.auto.component import Stacker
from bayesift.auto.sample import TrainingSample
from bayesift.compute.ngrams import BUCKETS
from bayesift.fitting.rare_levels import MANY_GROUPS
from bayesift.forms.ngrams import MOST_SLOPES, HashedNgrams, NgramWeights, SparseColumns, Vocabulary
from bayesift.table.amounts import Amounts
from bayesift.table.folds import units
from bayesift.table.ngrams import LEAST_ROWS, RUN_CHARACTERS, Ngrams, lengths_of, text_pieces

# Bounds on the rows that are held as features: on their entries, on entries x classes, which is
# the work of one pass, and on rows x classes.
MOST_ENTRIES, MOST_WORK, MOST_RESIDUALS = 2**23, 2**30, 2**24
MOST_FEATURES = 2**18  # bounds the features where the classes are few
HOLDOUT_SHARE = 0.2  # of the rows; where no more are validation rows, one split replaces the folds


class FoldRows(NamedTuple):
    """The positions of the rows that a fit learns from, and of the validation rows it scores."""

    training: Ints
    held_out: Array


class NgramFeatures:
    """A prefix of the sample as a sparse `matrix` of `rows` x `width`, with the features of each of
    the `vocabularies` in turn. An n-gram is one of them only if LEAST_ROWS rows or groups have it.
    """

    def __init__(self, stacker: Stacker) -> None:
        self.sample = sample = stacker.sample
        block, classes = sample.data.block, len(sample.prior)
        entries = _estimated_entries(block).cumsum()
        affordable = int(entries.searchsorted(min(MOST_ENTRIES, MOST_WORK // classes)))
        self.rows = rows = min(affordable + 1, MOST_RESIDUALS // classes, len(block))
        data = sample.data[:rows]
        groups = data.groups if data.groups is not None and units(data) >= MANY_GROUPS else None
        most = min(MOST_FEATURES, MOST_SLOPES // classes) // max(len(block.texts), 1)
        if block.is_sparse:
            parts = [_of_sparse_rows(data.block, groups, most)]
        else:
            parts = [_of_text(*column, groups, most) for column in data.block.texts.items()]
        parts = [part for part in parts if len(part[0].keys)]
        self.vocabularies = tuple(vocabulary for vocabulary, _ in parts)
        self.width = sum(len(each.keys) for each in self.vocabularies)
        self.matrix = _side_by_side(parts)
        self.splits = _splits(sample, rows)

    def form(self, slopes: Array) -> NgramWeights:
        """From features x classes. Only the differences between the classes are kept."""
        centred = slopes - slopes.mean(axis=1, keepdims=True)
        return NgramWeights(self.vocabularies, np.ascontiguousarray(centred, np.float32))

    def out_of_fold(self, fit: Callable[[Ints], Array]) -> Floats:
        """Classes x validation rows of evidence, from the slopes of fit(training rows)."""
        evidence = np.zeros((len(self.sample.prior), len(self.sample.validation_weights)))
        for training, held_out in self.splits:
            scores = np.zeros((len(held_out), len(evidence)))
            self.form(fit(training)).add_to(self.sample.data.block[held_out], scores)
            evidence[:, held_out] = scores.T
        return evidence

    def title(self, method: str) -> str:
        names = [each.column for each in self.vocabularies if each.column is not None]
        return f"{method} on the words of {' and '.join(names)}" if names else f"sparse {method}"


def _estimated_entries(block: Any) -> Array:
    """For each row. A character starts three runs, and a word with its pair takes about six."""
    if block.is_sparse:
        return np.full(len(block), block.width)
    lengths = [lengths_of(documents) for documents in block.texts.values()]
    entries: Array = np.sum([3 * np.minimum(n, RUN_CHARACTERS) + n // 3 for n in lengths], axis=0)
    return entries


def _common(
    keys: Array, owners: Callable[[], Array], groups: Ints | None, size: int, rows: int, most: int
) -> tuple[Ints, Floats]:
    """Up to `most` of the commonest keys, and their inverse document frequencies. A row lists a key
    once, and owners() has the row of each."""
    holders = frequency = np.bincount(keys, minlength=size)
    if groups is not None:
        pairs = np.sort(groups[owners()].astype(np.int64) * size + keys)
        holders = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % size, minlength=size)
    kept = np.flatnonzero(holders >= LEAST_ROWS)
    kept = np.sort(kept[np.argsort(-holders[kept], kind="stable")[:most]])
    return ints(kept), 1 + np.log(rows / frequency[kept])


def _of_text(name: str, documents: Array, groups: Ints | None, most: int) -> tuple[Vocabulary, Any]:
    pieces = [Ngrams.of(characters, runs=True) for _, characters in text_pieces(documents)]
    sizes = np.concatenate([np.diff(piece.starts) for piece in pieces])
    ngrams = Ngrams(
        ints(np.append(0, sizes.cumsum())),
        np.concatenate([piece.hashes for piece in pieces]),
        pieces[0].spans,
    )
    del pieces
    common = _common(ngrams.hashes, ngrams.rows, groups, 2 * BUCKETS, len(documents), most)
    vocabulary = HashedNgrams(name, *common)
    return vocabulary, vocabulary.weighed(ngrams)


def _of_sparse_rows(block: Any, groups: Ints | None, most: int) -> tuple[Vocabulary, Any]:
    from scipy import sparse

    matrix = block.matrix
    matrix.eliminate_zeros()
    rows, width = matrix.shape
    common = _common(matrix.indices, lambda: matrix.tocoo().row, groups, width, rows, most)
    vocabulary = SparseColumns(None, *common)
    pieces = (_csr(piece, vocabulary) for _, piece in vocabulary.features(block))
    return vocabulary, _amounts(sparse.vstack([*pieces], "csr"))


def _side_by_side(parts: Iterable[tuple[Vocabulary, Amounts]]) -> Amounts | None:
    if len(listed := [*parts]) < 2:
        return listed[0][1] if listed else None
    from scipy import sparse

    return _amounts(sparse.hstack([_csr(part, vocabulary) for vocabulary, part in listed], "csr"))


def _csr(features: Amounts, vocabulary: Vocabulary) -> Any:
    from scipy import sparse

    assert features.layout
    starts, columns = features.layout
    shape = len(starts) - 1, len(vocabulary.keys)
    return sparse.csr_array((features.values, columns, starts), shape)


def _amounts(matrix: Any) -> Amounts:
    return Amounts(matrix.data, (ints(matrix.indptr), ints(matrix.indices)))


def _splits(sample: TrainingSample, rows: int) -> list[FoldRows]:
    """One for each fold, or one for all if few rows are validation rows or share their groups."""
    validation, groups = len(sample.validation_weights), sample.data.groups
    free = np.arange(rows) >= validation
    if groups is not None:
        free &= ~np.isin(groups[:rows], groups[:validation])
    if free.mean() >= 1 - HOLDOUT_SHARE:
        return [FoldRows(ints(np.flatnonzero(free)), np.arange(validation))]
    return [
        FoldRows(ints(np.flatnonzero(sample.folds[:rows] != fold)), sample.held_out[fold])
        for fold in range(sample.data.fold_count)
    ]
