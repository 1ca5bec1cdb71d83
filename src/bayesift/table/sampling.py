"""The one way to take a bounded sample of labelled rows: priority sampling, stratified by class.

Row i has a uniform draw u that follows from the seed and i alone. Its priority is
u * min(N, K n), where N counts all rows, n those of its class, and K the classes. A sample is
the rows of lowest priority. Classes with an even share or more are drawn at one rate. A smaller
class is drawn as if it had an even share, so a rare class is kept whole.

Priorities only rise as more rows are counted. A table in blocks can therefore drop rows as it goes,
and still end with the sample that it would give in memory.
"""

import math
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.table.labelled import Labelled

# A class gets about this many rows, or all that it has, even if the sample must grow for them.
LEAST_CLASS_ROWS = 8
LEAST_WHOLE_GROUPS = 500  # that a sample must hold, if it is to take them whole
_TABULATED = 2**15  # draws of the usual seed, as seeding costs more than a small table's draws
_GOLDEN_RATIO = 0.6180339887498949  # its fractional part


class RowBounds(NamedTuple):
    """A sample has at `most` so many rows and so many `values`, but at `least` so many rows."""

    most: int
    values: int
    least: int

    def rows(self, width: int) -> int:
        return min(max(self.values // max(width, 1), self.least), self.most)


def uniform_draws(rows: int, seed: int, before: int = 0) -> Floats:
    """The draws of `rows` rows that have `before` rows ahead of them in the table."""
    if seed == 0 and before + rows <= _TABULATED:
        return _first_draws()[before : before + rows].copy()
    return np.random.Generator(np.random.PCG64([seed, 1]).advance(before)).random(rows)


@cache
def _first_draws() -> Floats:
    return np.random.Generator(np.random.PCG64([0, 1])).random(_TABULATED)


def priorities(draws: Floats, labels: Ints, counts: Array, least: int = LEAST_CLASS_ROWS) -> Floats:
    """`counts` has the table's rows of each class. The `least` rows of a class are under zero."""
    stretch = np.minimum(counts.sum(), float(np.count_nonzero(counts)) * counts)
    priority: Floats = draws * stretch[labels]
    first = np.flatnonzero(draws < ratio(float(least), counts)[labels])
    priority[first] = draws[first] * counts[labels[first]] - least
    return priority


def contenders(priority: Floats, size: int) -> Array:
    """The positions of the priorities that could be in a sample of `size`, and few others."""
    return np.flatnonzero(priority < _reach(size))


def _reach(size: int) -> float:
    """The `size` lowest of priorities with a density of 1 are under this, by six deviations."""
    return size + 6 * math.sqrt(size) + 30


def lowest_draws(draws: Floats, size: int, among: int = 1) -> Array:
    """The rising positions of those uniform draws that may be the `size` lowest `among` so many."""
    rows: Array = (draws < _reach(size) / max(among, 1)).nonzero()[0]
    if len(rows) > size:
        rows = rows[(own := draws[rows]) <= np.partition(own, size - 1)[size - 1]][:size]
    return rows


def lowest(priority: Floats, size: int) -> Array:
    """The rising positions of the `size` lowest priorities, and of all that are under zero."""
    rows = contenders(priority, size)
    if len(rows) <= size:
        return rows
    kept: Array = rows[priority[rows] < max(np.partition(priority[rows], size)[size], 0)]
    return kept


def _draws(rows: int, size: int, seed: int, groups: Ints | None) -> Floats:
    """The rows of a group share one draw, so that a sample takes it whole. Where it would then
    have few groups, it takes some rows of each."""
    if groups is None or np.count_nonzero(np.bincount(groups)) * size < LEAST_WHOLE_GROUPS * rows:
        return uniform_draws(rows, seed)
    return uniform_draws(int(groups.max()) + 1, seed)[groups]


def sample_rows(
    labels: Ints,
    size: int,
    seed: int = 0,
    least: int = LEAST_CLASS_ROWS,
    groups: Ints | None = None,
) -> Array:
    """The rising positions of a sample. Under one seed, a smaller one is part of a larger."""
    if len(labels) <= size:
        return np.arange(len(labels))
    draws = _draws(len(labels), size, seed, groups)
    return lowest(priorities(draws, labels, np.bincount(labels), least), size)


def sample_order(
    labels: Ints,
    size: int,
    seed: int = 0,
    least: int = LEAST_CLASS_ROWS,
    groups: Ints | None = None,
) -> Array:
    """The rows of `sample_rows` by priority, so that each prefix of them is a sample too."""
    priority = priorities(
        _draws(len(labels), size, seed, groups), labels, np.bincount(labels), least
    )
    rows = lowest(priority, size) if len(labels) > size else np.arange(len(labels))
    ordered: Array = rows[priority[rows].argsort()]
    return ordered


def sample(data: Labelled, size: int, seed: int = 0, least: int = LEAST_CLASS_ROWS) -> Labelled:
    """A sample in table order. Rare classes have more than their share of it."""
    return (
        data
        if len(data) <= size
        else data[sample_rows(data.labels, size, seed, least, data.groups)]
    )


def random_rows(rows: int, count: int, random: np.random.Generator | int = 0) -> Array:
    """The rising positions of a simple random sample of at most `count` rows."""
    if rows <= count:
        return np.arange(rows)
    return np.sort(np.random.default_rng(random).choice(rows, count, replace=False))


@lru_cache(16)
def scattered_rows(rows: int, count: int) -> Array:
    """The rising positions of a systematic sample of at most `count` rows, whose cost ignores the
    table's size. Steps of the golden ratio pick one row of each even run, so that the sample
    follows no period of the table. The array is read-only."""
    picks: Array = np.arange(min(rows, count))
    if rows > count:
        starts = np.arange(count + 1) * rows // count
        picks = starts[:-1] + (picks * _GOLDEN_RATIO % 1 * np.diff(starts)).astype(int)
    picks.flags.writeable = False
    return picks


@lru_cache(16)
def shuffled(count: int) -> Array:
    """A fixed, read-only permutation. Its seed is an odd one, as a usual seed might be the very one
    that drew a simulated table's classes."""
    order: Array = np.random.default_rng([0, 5000]).random(count).argsort()
    order.flags.writeable = False
    return order


def post_stratified(rows: Labelled, shares: Floats) -> Labelled:
    """The rows with weights that give the classes these shares, at the same total weight."""
    weights = ratio(shares, rows.class_shares)[rows.labels]
    return replace(rows, weights=weights if rows.weights is None else weights * rows.weights)
