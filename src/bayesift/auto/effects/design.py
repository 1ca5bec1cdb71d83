"""The rows of a mixed model as slots, and the tables that can be made of them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Ints, Singles, ints
from bayesift.auto.sample import TrainingSample
from bayesift.forms.level_effects import MOST_DIRECT, Combinations, slope_factors
from bayesift.table.folds import in_several_groups
from bayesift.table.grid import Axis, Grid

# A combination with fewer rows has no effect of its own, as that would tell of these rows. The
# lower bound holds beside a column in which levels of a few rows are usual, and which the model
# keeps. Only there do such combinations gain anything. Saving then says so.
LEAST_ROWS, LEAST_ROWS_OF_RARE = 5, 2
LEAST_OTHER_ROWS = 50  # of all the rare combinations, for them to have one effect together
MANY_RARE, RARE_SHARE = 10, 0.05  # such levels, and their share of the rows, that make them usual


class EffectTable(NamedTuple):
    """Some cells, with each row's cell and the factor on its effect. The `first` cell with an
    effect is 0, that of all rare combinations, if those are common together. Otherwise it is 1."""

    cells: Combinations
    rows: Ints
    factors: Singles
    first: int


class Design:
    """The first `count` rows of the sample, as axes x rows of `slots`."""

    def __init__(self, sample: TrainingSample, axes: tuple[Axis, ...], count: int) -> None:
        self.sample, self.axes, self.data = sample, axes, sample.data[:count]
        grid, block = Grid(axes, ()), self.data.block
        self.slots = np.concatenate([grid.slots(block[rows]) for rows in block.pieces()], axis=1)
        self.weights = sample.weights[:count].astype(np.float32)
        self.folds = sample.folds[:count]

    def __len__(self) -> int:
        return len(self.data)

    def table(self, members: tuple[int, ...], slope: int | None = None) -> EffectTable:
        """The combinations of these axes that enough rows have, and more than one group.

        A category by itself has a cell for each named level, as rows past the sample may have it.
        """
        sizes = tuple(self.axes[at].size for at in members)
        cells = Combinations(members, sizes, np.empty(0, np.int64), slope)
        keys, places = _numbered(cells.keys_of(self.slots), sizes)
        rare = slope is None and any(self.has_rare_levels(self.axes[at]) for at in members)
        least = LEAST_ROWS_OF_RARE if rare else LEAST_ROWS
        kept = np.bincount(places, minlength=len(keys)) >= least
        if (groups := self.data.groups) is not None:
            kept &= in_several_groups(places, groups, len(keys))
        if len(cells.axes) == 1 and self.axes[members[0]].edges is None:
            kept |= (keys > 0) & (keys < sizes[0] - 1)
        cells, rows = replace(cells, keys=keys[kept]), ints(kept * kept.cumsum()).take(places)
        first = int(np.count_nonzero(rows == 0) < LEAST_OTHER_ROWS)
        return EffectTable(cells, rows, slope_factors(cells, self.axes, self.slots), first)

    def like(self, table: EffectTable) -> EffectTable:
        """The table on the same axes, for these rows."""
        return self.table(table.cells.members, table.cells.slope)

    def has_rare_levels(self, axis: Axis) -> bool:
        if axis.edges is not None:
            return False
        rows = self.sample.level_rows[axis.source][1:]
        rare = rows[(rows > 0) & (rows < LEAST_ROWS)]
        return bool(len(rare) >= MANY_RARE and rare.sum() >= RARE_SHARE * rows.sum())


def has_rare_combinations(table: EffectTable) -> bool:
    rows = np.bincount(table.rows)[1:]
    return len(table.cells.axes) > 1 and bool(rows.min(initial=LEAST_ROWS) < LEAST_ROWS)


def _numbered(keys: Array, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """Rising keys, among which are all that occur, and each row's place in them."""
    if (combinations := math.prod(sizes)) <= MOST_DIRECT or len(sizes) == 1:
        return np.arange(combinations), keys
    return np.unique(keys, return_inverse=True)
