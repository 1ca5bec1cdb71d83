"""Assigning rows to folds, with the same result at once or a block at a time."""

import zlib
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from bayesift.arrays import Array, Flags, Ints, ints, ratio, starts_of
from bayesift.compute.fold_assignment import assign_groups, assign_in_turn, assign_rows
from bayesift.table.labelled import Labelled
from bayesift.table.values import level_text

# Up to this many rows get their folds all at once, which evens out small folds across classes.
FEW_ROWS = 10_000


def generator(random_state: Any) -> np.random.Generator:
    """From a seed, None, a Generator, or a RandomState as scikit-learn passes it."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def units(data: Labelled) -> int:
    """The most folds that the rows can fill: their number, or that of their groups."""
    return len(data) if data.groups is None else int(np.count_nonzero(np.bincount(data.groups)))


def in_several_groups(keys: Array, groups: Ints, size: int) -> Flags:
    """For each key under `size`, whether its rows are of more than one group."""
    one = np.zeros(size, groups.dtype)
    one[keys] = groups
    return np.bincount(keys[one[keys] != groups], minlength=size) > 0


def in_folds(
    data: Labelled, count: int, random_state: Any = 0, by_weight: bool = False
) -> Labelled:
    """The rows in `count` stratified folds, or as many as they can fill. Groups stay whole, and are
    evened out by their rows or else `by_weight`."""
    count, random = min(count, units(data)), generator(random_state)
    if data.groups is not None:
        classes = np.int64(len(data.classes))
        pairs, pair = np.unique(data.groups * classes + data.labels, return_inverse=True)
        rows = np.bincount(pair, data.weights if by_weight else None)
        folds = folds_of_groups(pairs // classes, pairs % classes, rows, count, random)[data.groups]
    elif len(data) > max(FEW_ROWS, 100 * count):
        folds = folds_in_turn(data, count, next_seed(random))
    else:
        # Each class draws without replacement from its own run of the cycle 0, 1, 2, ... 0, 1, 2.
        cycle = np.tile(np.arange(count, dtype=np.int32), len(data) // count + 1)
        starts = starts_of(np.bincount(data.labels, minlength=len(data.classes)))
        folds, draws = np.empty(len(data), np.int32), random.random(len(data))
        assign_rows(data.labels, draws, cycle, starts[:-1].copy(), starts[1:], folds)
    return data.in_folds(folds, count)


def seed_of(random_state: Any) -> int:
    whole = isinstance(random_state, Integral)
    return int(random_state) if whole else next_seed(generator(random_state))


def next_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**32))


def folds_in_turn(data: Labelled, count: int, seed: int, before: Sequence[int] = ()) -> Ints:
    """Stratified folds: every `count` rows of a class take one fold each, in a random order.

    `before` counts the rows of each class that precede these. A permutation of the folds that they
    left unfinished is drawn again.
    """
    classes = data.classes.tolist()
    keys = ints([zlib.crc32(level_text(label).encode(), seed) >> 1 for label in classes])
    earlier = np.array(before or [0] * len(classes))
    again = ints(np.arange(len(classes)).repeat(earlier % count))
    turns, used = (earlier - earlier % count).astype(np.float64), np.zeros(len(classes), np.int32)
    permutations = np.empty((len(classes), count), np.int32)
    for labels in (again, data.labels):
        folds = np.empty(len(labels), np.int32)
        assign_in_turn(labels, keys, turns, used, permutations, folds)
    return folds


def folds_of_groups(
    groups: Array, labels: Array, rows: Array, count: int, random: np.random.Generator
) -> Ints:
    """A fold for each group number, from the `rows` of each pair of group and label, in order.

    Larger groups are placed first, so that the smaller can even the folds out.
    """
    members, sizes = np.bincount(groups, rows), np.bincount(labels, rows)
    order = np.argsort(-members * random.uniform(1, 2, len(members)))[: np.count_nonzero(members)]
    rank = np.zeros(len(members), np.int32)
    rank[order] = np.arange(len(order))
    folds, load = np.empty(len(order), np.int32), np.zeros((len(sizes) + 1, count))
    entries, starts = np.argsort(rank[groups], kind="stable"), starts_of(np.bincount(groups)[order])
    labels, rows = ints(labels[entries]), rows[entries].astype(np.float64)
    assign_groups(labels, rows, starts, ratio(1.0, sizes), load, folds)
    return ints(folds[rank])
