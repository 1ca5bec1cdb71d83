"""Effects of levels, of their combinations, and of a number within a level."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from bayesift.arrays import Floats, Ints, Longs, Shorts, Singles, ints
from bayesift.compute.indexing import find_slots
from bayesift.forms.form import Form
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.grid import Axis, Grid
from bayesift.table.schema import Schema

MOST_COMBINATIONS = 2**53  # so that a key is exact as a double
MOST_DIRECT = 2**18  # bounds the combinations of a table that needs no search


@dataclass(frozen=True, eq=False)
class Combinations(Record, tag="Combinations"):
    """The combinations of slots that have an effect, on the `members` among some axes.

    A combination's key has the slots for digits, in the bases `sizes`. Cell i + 1 has the i-th of
    the rising `keys`, and cell 0 is every other combination. If there is a `slope` axis, the
    effect is multiplied by the normal score of the row's slot on it.
    """

    members: tuple[int, ...]
    sizes: tuple[int, ...]
    keys: Longs
    slope: int | None = None

    def __len__(self) -> int:
        return len(self.keys) + 1

    @property
    def axes(self) -> tuple[int, ...]:
        return self.members if self.slope is None else (*self.members, self.slope)

    def keys_of(self, slots: Ints) -> Longs:
        """Each row's key, from axes x rows of slots."""
        keys = np.zeros(slots.shape[1], np.int64)
        for member, size in zip(self.members, self.sizes, strict=True):
            keys *= size
            keys += slots[member]
        return keys

    def locate(self, slots: Ints) -> Ints:
        """Each row's cell."""
        keys = self.keys_of(slots)
        if math.prod(self.sizes) <= MOST_DIRECT:
            return self.by_key.take(keys)
        cells, edges = np.empty((1, len(keys)), np.int32), self.keys.astype(float)
        numbers, bounds = keys.astype(float)[:, None], ints([0, len(edges)])
        find_slots(numbers, np.empty((0, 0), np.int32), ints([0]), edges, bounds, cells)
        cells -= 1
        return ints(cells[0] * (np.append(-1, self.keys).take(cells[0]) == keys))

    @cached_property
    def by_key(self) -> Ints:
        """The cell of every combination."""
        cells = np.zeros(math.prod(self.sizes), np.int32)
        cells[self.keys] = np.arange(1, len(self))
        return cells

    def is_valid(self, axes: tuple[Axis, ...]) -> bool:
        return bool(
            all(0 <= at < len(axes) for at in self.axes)
            and self.sizes == tuple(axes[at].size for at in self.members)
            and (combinations := math.prod(self.sizes)) <= MOST_COMBINATIONS
            and self.keys.dtype == np.int64
            and self.keys.ndim == 1
            and (np.diff(self.keys, prepend=-1, append=combinations) > 0).all()
        )


@cache
def normal_scores(size: int) -> Singles:
    """For each of a number's slots: about its middle on a normal scale, and 0 for a missing value.

    They are whole sixty-fourths, so that no library's last digit matters.
    """
    middles = [NormalDist().inv_cdf((at + 0.5) / (size - 1)) for at in range(size - 1)]
    return np.array([0, *(round(64 * middle) / 64 for middle in middles)], np.float32)


def slope_factors(cells: Combinations, axes: tuple[Axis, ...], slots: Ints) -> Singles:
    """What multiplies each row's effect. Empty if the table has no slope."""
    if cells.slope is None:
        return np.empty(0, np.float32)
    factors: Singles = normal_scores(axes[cells.slope].size).take(slots[cells.slope])
    return factors


@dataclass(frozen=True, eq=False)
class LevelEffects(Form, tag="LevelEffects"):
    """unit * the sum over the tables of values[cell, class - 1]; the first class gets 0.

    `values` are small integers.
    """

    axes: tuple[Axis, ...]
    tables: tuple[Combinations, ...]
    values: tuple[Shorts, ...]
    unit: float

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.axes, ())

    def add_to(self, block: Block, out: Floats) -> None:
        slots, totals = self.grid.slots(block), np.zeros((len(out), out.shape[1] - 1))
        for cells, values in zip(self.tables, self.values, strict=True):
            lines = values.take(cells.locate(slots), axis=0)
            factors = slope_factors(cells, self.axes, slots)
            totals += lines if cells.slope is None else lines * factors[:, None]
        out[:, 1:] += self.unit * totals

    def effort(self, schema: Schema, classes: int) -> int:
        return len(self.tables) * (classes + 8)

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(sorted(axis.column(schema) for axis in self.axes))

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return bool(
            self.grid.is_valid(schema)
            and len(self.tables) > 0
            and np.isfinite(self.unit)
            and all(
                cells.is_valid(self.axes)
                and values.dtype == np.int16
                and values.shape == (len(cells), classes - 1)
                for cells, values in zip(self.tables, self.values, strict=True)
            )
        )
