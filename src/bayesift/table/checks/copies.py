"""Rows that are copies of each other, as against rows that agree by chance.

Where rows agree by chance, more of them nearly agree, and some that agree differ in class. Copies
have neither such near misses nor such conflicts. That holds however the columns go together, so the
usual answers to a questionnaire are not taken for copies.
"""

import math
import zlib
from enum import Enum
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.threads import parallel_map
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema

LEAST_SHARE = 0.01  # of a class's rows; fewer copies than this cannot move a score
# So many times the root of a table's rows hold both rows of some pair, if LEAST_SHARE are copies.
SEARCHED = 30
MANY_REPEATS = 0.1  # of a table's rows
RUNS = 4  # of columns; a near miss differs in only one of them
# Repeats are copies if they outnumber near misses, and conflicts, by these factors.
OVER_NEAR_MISSES, OVER_CONFLICTS = 1.5, 3
# Without a column of many values, it takes so many spare rows, and no more than so many a pattern.
COARSE_MARGIN, COARSE_MOST_REPEATS = 4, 10
SPARSE_RUNS = 16  # of columns, which stand for the columns of a sparse matrix
SCREENED_COLUMNS = 16  # rows that differ in these need no further look
_ODD = 0x9E3779B97F4A7C15


def mixed(bits: Array) -> Array:
    """A multiply-xorshift hash of uint64, which keeps 0 as it is."""
    product = (bits ^ (bits >> 32)) * np.uint64(_ODD)
    hashes: Array = product ^ (product >> 29)
    return hashes


def row_hashes(block: Block, schema: Schema) -> Array:
    """64 bits that equal rows share, whatever levels their blocks have met."""
    pieces = parallel_map(lambda rows: cell_hashes(block[rows], schema).sum(axis=1), block.pieces())
    hashes: Array = np.concatenate(pieces) + np.uint64(1)
    return hashes


def cell_hashes(block: Block, schema: Schema) -> Array:
    """Rows x table positions, and then the halves of each document. A missing value is 0.

    Sparse rows have runs of positions instead.
    """
    if block.is_sparse:
        return _sparse_cell_hashes(block.matrix)  # type: ignore[attr-defined]
    cells = np.empty((len(block), len(schema.names)), np.uint64)
    cells[:, list(schema.numeric)] = _bits(block.numbers)
    for codes, column in zip(block.codes.T, schema.categorical, strict=True):
        levels = [zlib.crc32(level.encode()) + 1 for level in schema.levels[column] or ()]
        cells[:, column] = np.array([*levels, 0], np.uint64)[codes.clip(-1, len(levels))]
    cells = np.hstack([cells, block.text_hashes()]) if block.texts else cells
    return mixed(mixed(cells) * np.full(cells.shape[1], _ODD, np.uint64).cumprod())


def _sparse_cell_hashes(matrix: Any) -> Array:
    """A run takes every SPARSE_RUNS-th column, since neighbouring ones are often alike in use."""
    columns, rows = matrix.indices.astype(np.uint64), np.arange(matrix.shape[0])
    entries = mixed(mixed(_bits(matrix.data.astype(np.float64))) + mixed(columns + 1))
    cells = np.zeros((len(rows), SPARSE_RUNS), np.uint64)
    places = rows.repeat(np.diff(matrix.indptr)) * SPARSE_RUNS + matrix.indices % SPARSE_RUNS
    np.add.at(cells.reshape(-1), places, entries * (matrix.data != 0))
    return cells


def _bits(numbers: Floats) -> Array:
    """A missing value is 0, and -0.0 is 0.0."""
    bits: Array = ((numbers + 0.0).view(np.uint64) + 1) * (numbers == numbers)
    return bits


def conflicts(hashes: Array, labels: Array) -> Array:
    """The hashes that rows of several classes have. Such rows are no copies."""
    order = hashes.argsort()
    hashes, labels = hashes[order], labels[order]
    return np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (labels[1:] != labels[:-1])])


class Repeats(Enum):
    """Whether a table has copies, or else how many of its rows repeat, as far as chance may."""

    FEW, MANY, COPIES = range(3)


def has_copies(data: Labelled, rate: float | None = None, counts: Floats | None = None) -> bool:
    return repeats_in(data, rate, counts) is Repeats.COPIES


def repeats_in(data: Labelled, rate: float | None = None, counts: Floats | None = None) -> Repeats:
    """Whether the table, or its most repeated class, has more repeats than chance explains.

    `data` may be a sample, drawn at this `rate`. Repeats within one of its groups do not count.
    A row may stand for `counts` of them.
    """
    if data.block.width < 2 and not data.block.texts:
        return Repeats.FEW
    rows, rates = (
        searched_rows(data) if rate is None else (slice(None), np.full(len(data.classes), rate))
    )
    data = data[rows]
    if counts is None and not _may_repeat(data.block):
        return Repeats.FEW
    hashes = row_hashes(data.block, data.schema)
    if data.groups is not None:
        once = np.unique(hashes + mixed(data.groups.astype(np.uint64)), return_index=True)[1]
        data, hashes = data[once], hashes[once]
    patterns, firsts, pattern = np.unique(hashes, return_index=True, return_inverse=True)
    each = None if counts is None else counts[rows]
    counts = np.bincount(pattern, each).astype(float)
    labels, conflicting = data.labels[firsts], np.isin(patterns, conflicts(hashes, data.labels))
    repeated = (counts > 1) & ~conflicting
    sizes = np.bincount(data.labels, each, len(rates)).clip(1)
    surplus = np.bincount(labels, (counts - 1) * repeated, len(rates)) / sizes / rates
    many = 1 - len(patterns) / len(data) > MANY_REPEATS * rates.min()
    otherwise = Repeats.MANY if many else Repeats.FEW
    if surplus.max() < LEAST_SHARE:
        return otherwise
    cells = cell_hashes(data.block[firsts], data.schema)
    margin = 0 if _has_fine_column(cells) else COARSE_MARGIN
    if margin and counts.sum() > COARSE_MOST_REPEATS * len(patterns):
        return otherwise
    near = _near_misses(cells)
    # A class's conflicts are those of its rows, whichever class the pattern's first row has.
    most = surplus.argmax()
    in_class = np.isin(patterns, hashes[data.labels == most])
    are_copies = any(
        repeated[among].sum() > OVER_CONFLICTS * conflicting[among].sum()
        and repeated[among].sum() > OVER_NEAR_MISSES * np.median(near[:, among].sum(axis=1))
        and (counts - 1)[among & repeated].sum() > margin + near[:, among].sum(axis=1).min()
        for among in (np.ones(len(patterns), bool), in_class)
    )
    return Repeats.COPIES if are_copies else otherwise


def searched_rows(data: Labelled) -> tuple[Array | slice, Floats]:
    """Random rows of a large table, and each class's rate. They are drawn by position, since a
    priority for every row would cost a tenth of a whole cross-validation."""
    count = int(SEARCHED * math.sqrt(len(data)))
    if 2 * count >= len(data):
        return slice(None), np.ones(len(data.classes))
    rows = np.random.default_rng(0).integers(len(data), size=count)
    drawn = np.bincount(data.labels[rows], minlength=len(data.classes))
    if (rare := drawn * len(data) < count * count / len(drawn)).any():
        rows = np.append(rows, np.flatnonzero(rare[data.labels]))
    rows.sort()
    return rows[np.append(True, rows[1:] > rows[:-1])], np.where(rare, 1, count / len(data))


def _may_repeat(block: Block) -> bool:
    if block.is_sparse:
        keys = block.row_keys()  # type: ignore[attr-defined]
    else:
        numbers = block.numbers[:, :: block.numbers.shape[1] // SCREENED_COLUMNS + 1]
        keys = np.einsum("ij->i", _bits(numbers))  # several times quicker than a sum of short rows
        keys += np.einsum("ij->i", block.codes).astype(np.uint64) if block.codes.size else 0
        keys += block.text_keys() if block.texts else 0
    keys.sort()
    return bool((keys[1:] == keys[:-1]).any())


def _has_fine_column(cells: Array) -> bool:
    """Whether some column tells half of many distinct rows apart by itself."""
    ordered = np.sort(cells[:1000], axis=0)
    return len(cells) >= 20 and 2 * (ordered[1:] != ordered[:-1]).sum(axis=0).max() > len(ordered)


def _near_misses(cells: Array) -> Array:
    """Runs x distinct rows: whether another equals the row outside that run of columns."""
    cells = cells[:, (cells != cells[0]).any(axis=0)] if len(cells) > 1 else cells
    whole, found = cells.sum(axis=1), []
    for run in np.array_split(cells, min(RUNS, cells.shape[1]), axis=1):
        _, pattern, counts = np.unique(
            whole - run.sum(axis=1), return_inverse=True, return_counts=True
        )
        found.append(counts[pattern] > 1)
    return np.array(found)
