"""Copies in a table so coarse that rows also repeat by chance.

No single repeat can then be called a copy, but a class's counts can show how many times its rows
were copied. Each pattern's rows are then divided into units of about that many.
"""

import math

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.table.checks.copies import cell_hashes, row_hashes
from bayesift.table.labelled import Labelled

LEAST_ODDS = 1e4  # against chance giving the counts a common divisor, or the rows their order
FEWEST_PATTERNS = 8  # of a class whose counts are compared with the other classes'
# An oversampled class has at least so many rows a pattern, and so many times the others' mean.
LEAST_COPIES = 2.0
MOST_UNEVENNESS = 1.75  # 1 + the squared coefficient of variation of its counts
OVER_CHANCE = 2.5  # times as many of its pairs of rows are equal as the other classes predict
LEAST_SINGLES = 0.4  # of the other classes' patterns occur once, or they show too little


def oversampled_units(data: Labelled) -> Ints | None:
    """Each row's unit, or None if no class was copied."""
    if data.block.is_sparse or data.block.width < 2:
        return None
    keys = row_hashes(data.block, data.schema) + data.labels.astype(np.uint64)
    _, pattern, counts = np.unique(keys, return_inverse=True, return_counts=True)
    firsts = _first_rows(pattern)
    labels, originals = data.labels[firsts], counts.copy()
    if _have_divisor(counts):
        originals //= np.gcd.reduce(counts)
    sizes = np.bincount(labels)
    for label in np.flatnonzero(
        (sizes >= FEWEST_PATTERNS) & (np.bincount(labels, counts) >= LEAST_COPIES * sizes)
    ):
        own = labels == label
        if _have_divisor(counts[own]):
            originals[own] = counts[own] // np.gcd.reduce(counts[own])
        elif (before := _before_appended(pattern[data.labels == label])) is not None:
            originals[own] = before
        elif not own.all():
            copies = _copies_beside_others(data, firsts, counts, int(label))
            originals[own] = np.maximum(np.round(counts[own] / copies), 1)
    if (originals == counts).all():
        return None
    turns = np.empty(len(data), int)
    turns[pattern.argsort(kind="stable")] = np.arange(len(data))
    return ints((originals.cumsum() - originals)[pattern] + turns % originals[pattern])


def _first_rows(patterns: Array) -> Array:
    """Of each pattern that occurs."""
    firsts = np.full(patterns.max() + 1, len(patterns))
    np.minimum.at(firsts, patterns, np.arange(len(patterns)))
    return firsts[firsts < len(patterns)]


def _have_divisor(counts: Array) -> bool:
    return bool(len(counts) * math.log(np.gcd.reduce(counts)) > math.log(LEAST_ODDS))


def _before_appended(patterns: Array) -> Array | None:
    """Each pattern's count before the copies, if those follow the originals, from one class's rows.

    Such rows bring no new pattern after the first t of n, and repeat most of the old ones. In a
    random order, a pattern of c rows is among the first t with probability 1 - (1 - t/n)^c.
    """
    counts, before = np.bincount(patterns), np.bincount(patterns[: _first_rows(patterns).max() + 1])
    counts, before = counts[counts > 0], before[before > 0]
    log_chance = np.log1p(-((1 - before.sum() / len(patterns)) ** counts)).sum()
    appended = log_chance < -math.log(LEAST_ODDS * len(counts)) and np.mean(counts > before) > 0.5
    return before if appended else None


def _copies_beside_others(data: Labelled, firsts: Array, counts: Array, label: int) -> float:
    """How many times one class's rows were copied at random, or 1, from each pattern's first row
    and count.

    Two rows drawn from m originals are equal with probability 1/m + q, where q is that of two
    originals. It is estimated as if the columns were independent, times the factor by which that
    estimate falls short in the largest of the other classes.
    """
    patterns = np.bincount(labels := data.labels[firsts])
    patterns[label] = 0
    own, other = labels == label, labels == patterns.argmax()
    ours, theirs = counts[own], counts[other]
    if (
        len(theirs) < len(ours)
        or ours.mean() < LEAST_COPIES * theirs.mean()
        or np.mean(theirs == 1) < LEAST_SINGLES
        or _agreement(ours) * len(ours) > MOST_UNEVENNESS
    ):
        return 1.0
    shift = _log_agreement_by_columns(data[firsts[own]], ours)
    shift -= _log_agreement_by_columns(data[firsts[other]], theirs)
    chance = _agreement(theirs) * math.exp(min(shift, 100))
    if _agreement(ours) < OVER_CHANCE * chance:
        return 1.0
    return max(float(ours.sum() * (_agreement(ours) - chance)), 1.0)


def _agreement(counts: Array) -> float:
    """The share of pairs of rows that have one value, from each value's count."""
    return float(counts @ (counts - 1) / max(counts.sum() * (counts.sum() - 1), 1))


def _log_agreement_by_columns(rows: Labelled, counts: Array) -> float:
    cells = cell_hashes(rows.block, rows.schema)
    by_value = (
        np.bincount(np.unique(column, return_inverse=True)[1], counts) for column in cells.T
    )
    return sum(math.log(max(_agreement(each), 1e-9)) for each in by_value)
