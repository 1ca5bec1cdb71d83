"""The columns that a table was sorted by, and its other columns less what those explain.

Sorting makes neighbours alike, in the keys and in all that goes with them. Given the keys, the
rows are still independent.
"""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ratio
from bayesift.table.block import Block
from bayesift.table.spectra import LARGEST

MOST_PARTS = 6  # that were sorted apart, so that a key starts again or turns between them
MOST_AGAINST = 0.2  # of a key's other steps go against its direction
# Or its steps one way outnumber the others by this share of all, and so many standard errors: it
# then sorts many parts, or only some of the rows.
LEAST_EXCESS, CLEAR = 0.3, 4.0
MOST_CHANGES = 0.4  # of the steps; a key that changes more often is taken as continuous
MOST_CELLS = 48  # with the columns by which rows are grouped in no order, as by day of the week
STEADY = 0.6  # such a column changes under this share of the times that it would if shuffled
DEGREE = 3  # of the polynomial in a continuous key's ranks, on which the columns are regressed
RIDGE = 1e-9  # lets that regression have more terms than a class has rows


class SortKeys(NamedTuple):
    """`columns` flags the keys among a block's numbers and then its codes. `cells` numbers the
    rows that agree in their stratum and all discrete keys. `continuous` is rows x other keys."""

    columns: Flags
    cells: Array
    continuous: Floats

    @staticmethod
    def of(block: Block, strata: Ints) -> "SortKeys":
        """Of rows in table order. A later key is sought within the runs of the earlier ones, and
        then within the strata too."""
        numbers, codes = block.numbers, block.codes
        values = np.column_stack([numbers, codes, *map(_by_first_appearance, codes.T)])
        values = values.clip(-LARGEST, LARGEST)
        keys, cells, continuous = np.zeros(values.shape[1], bool), strata, []
        ties, by_stratum = np.zeros(len(strata), int), False
        while True:
            order = ties.argsort(kind="stable")
            tied = ties[order[1:]] == ties[order[:-1]]
            steps = np.nan_to_num(values[order[1:][tied]] - values[order[:-1][tied]])
            new = _are_sorted(steps, np.fmax.reduce(values) - np.fmin.reduce(values)) & ~keys
            keys |= new
            discrete = np.count_nonzero(steps, axis=0) <= MOST_CHANGES * len(steps)
            continuous += np.flatnonzero(new & ~discrete).tolist()
            if not (new & discrete).any():
                if by_stratum:
                    break
                ties, by_stratum = _crossed(ties, strata), True
            for column in np.flatnonzero(new & discrete):
                levels = np.unique(values[:, column], return_inverse=True)[1]
                cells, ties = _crossed(cells, levels), _crossed(ties, runs_of(levels))
        width = block.width
        keys[numbers.shape[1] : width] |= keys[width:]
        grouping, groups = _grouping_columns(values[:, :width], keys[:width], cells)
        keys[grouping] = True
        return SortKeys(keys[:width], groups, np.nan_to_num(values[:, continuous]))

    def residuals(self, values: Floats, labels: Ints) -> Floats:
        """Rows x columns about their cells' means, and then about each class's least-squares fit
        to the continuous keys."""
        values = centred(values, self.cells)
        if self.continuous.size:
            ranks = self.continuous.argsort(axis=0).argsort(axis=0) / len(values) - 0.5
            scaled = ratio(self.continuous, np.abs(self.continuous).max(axis=0))
            powers = [ranks**power for power in range(1, DEGREE + 1)]
            design = centred(np.hstack([scaled, *powers]), self.cells)
            for label in np.unique(labels):
                terms = design[own := labels == label]
                gram = terms.T @ terms + RIDGE * np.eye(terms.shape[1])
                values[own] -= terms @ np.linalg.solve(gram, terms.T @ values[own])
        return values


def centred(values: Floats, cells: Array) -> Floats:
    """Rows x columns, less the means of each row's cell."""
    sizes, width = np.bincount(cells), values.shape[1]
    slots = cells[:, None] * width + np.arange(width)
    sums = np.bincount(slots.ravel(), values.ravel(), len(sizes) * width)
    residuals: Floats = values - sums[slots] / sizes[cells, None]
    return residuals


def runs_of(values: Array) -> Ints:
    """Each row's run of equal values, from 0 up."""
    runs = np.zeros(len(values), np.int32)
    np.cumsum(values[1:] != values[:-1], out=runs[1:])
    return runs


def _grouping_columns(values: Floats, keys: Flags, cells: Array) -> tuple[list[int], Array]:
    """The other columns whose few levels come in runs, the steadiest first, and the `cells` as they
    divide them. So few cells are strata that new rows will share, and cannot single out a unit."""
    changes = (values[1:] != values[:-1]).mean(axis=0)
    found = []
    for column in np.flatnonzero((changes > 0) & (changes <= MOST_CHANGES) & ~keys).tolist():
        _, levels, counts = np.unique(values[:, column], return_inverse=True, return_counts=True)
        if (of_chance := changes[column] / (1 - counts @ counts / len(levels) ** 2)) < STEADY:
            found.append((of_chance, column, levels))
    columns: list[int] = []
    for _, column, levels in sorted(found):
        if (crossed := _crossed(cells, levels)).max() < MOST_CELLS:
            columns, cells = [*columns, column], crossed
    return columns, cells


def _by_first_appearance(codes: Array) -> Array:
    """Levels may have been sorted in any order of their own."""
    firsts = np.full(codes.max() + 2, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    renumbered: Array = firsts.argsort().argsort()[codes]
    return renumbered


def _are_sorted(steps: Floats, ranges: Floats) -> Flags:
    """For each column of the steps from row to row."""
    ups, downs = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)

    def restarts(back: Floats) -> Array:
        """Steps back over the whole range, or twice as far as any step forward."""
        least = np.minimum(ranges, -2 * back.min(axis=0, initial=0))
        return np.asarray(((back > 0) & (back >= least)).sum(axis=0).clip(0, MOST_PARTS))

    against = np.minimum(ups - restarts(steps), downs - restarts(-steps))
    changes, excess = ups + downs, np.abs(ups - downs)
    turns = np.count_nonzero(steps[1:] * np.sign(steps[:-1]) < 0, axis=0)
    steady = turns <= np.minimum(2 * MOST_PARTS, MOST_AGAINST * changes)
    steady &= 2 * changes > len(steps)  # turns are counted between adjacent steps alone
    mostly = excess >= np.maximum(LEAST_EXCESS * changes, CLEAR * np.sqrt(changes))
    found: Flags = (changes > 0) & ((against <= MOST_AGAINST * changes) | mostly | steady)
    return found


def _crossed(cells: Array, levels: Array) -> Array:
    """The pairs of two numberings from 0 up, numbered in the same way."""
    pairs = cells * np.int64(levels.max() + 1) + levels
    numbers: Array = (np.bincount(pairs) > 0).cumsum()[pairs] - 1
    return numbers
