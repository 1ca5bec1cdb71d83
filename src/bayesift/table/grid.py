"""Tables over levels and bins, and the place of each row in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints, starts_of
from bayesift.compute.indexing import find_places, find_slots
from bayesift.compute.tables import AT_ONCE, add_place_values, count_places
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Schema

NO_EDGES = np.empty(0)


@dataclass(frozen=True, eq=False)
class Axis(Record, tag="Axis"):
    """One column cut into `size` slots. Slot 0 is a missing value, or a new level without a code.

    `source` is the column's index in a block's numbers, or in its codes if `edges` is None. A
    level's slot is 1 + its code, and a number's is 1 + the count of edges at or under it.
    """

    source: int
    size: int
    edges: Floats | None = None

    @staticmethod
    def of(schema: Schema, column: int, edges: Floats | None = None) -> "Axis":
        """The axis for a table position. A number needs its rising edges."""
        size = schema.size(column) + 1 if edges is None else len(edges) + 2
        return Axis(schema.slots[column], size, edges)

    def cut_at(self, edges: Floats) -> "Axis":
        """The same number, in other bins."""
        return Axis(self.source, len(edges) + 2, edges)

    def column(self, schema: Schema) -> int:
        """The table position."""
        return (schema.categorical if self.edges is None else schema.numeric)[self.source]


class GridLayout(NamedTuple):
    """Tables as kernels take them: a place is start + the sum of stride * slot over the members.

    `members` and `strides` are tables x axes, padded at the end with strides of 0. `starts` has
    the first place of each table, and last the number of places.
    """

    members: Ints
    strides: Ints
    starts: Ints

    @staticmethod
    def of(sizes: Ints, members: Array) -> "GridLayout":
        """Tables end to end, from the size of each axis and from members that are padded by -1."""
        used = members >= 0
        shapes = np.where(used, sizes[members], 1)
        extents = shapes[:, ::-1].cumprod(axis=1)[:, ::-1]
        strides = extents // shapes * used
        return GridLayout(ints(members * used), ints(strides), starts_of(extents[:, 0]))

    def run(self, tables: slice) -> "GridLayout":
        """Some consecutive tables, in the places that they have."""
        starts = self.starts[tables.start : tables.stop + 1]
        return GridLayout(self.members[tables], self.strides[tables], starts)

    def add_counts(self, slots: Ints, cells: Ints, weights: Floats, counts: Floats) -> None:
        """Add to cells x places of counts, from axes x rows of slots."""
        count_places(slots, *self, cells, weights, np.empty((1, len(cells)), np.int32), counts)

    def look_up(self, slots: Ints, values: Floats, out: Floats) -> None:
        """Add to rows x classes the sum over the tables of values[place]."""
        add_place_values(slots, *self, values, np.empty((AT_ONCE, len(out)), np.int32), out)


@dataclass(frozen=True, eq=False)
class Grid(Record, tag="Grid"):
    """Tables laid end to end. Each lists its axes, of which the last varies fastest."""

    axes: tuple[Axis, ...]
    tables: tuple[tuple[int, ...], ...]

    @staticmethod
    def of_levels(schema: Schema, columns: Sequence[int]) -> "Grid":
        """A table of its own for each of these categorical columns."""
        return _grid_of_levels(tuple([(schema.slots[at], schema.size(at) + 1) for at in columns]))

    @staticmethod
    def of_axes(axes: Sequence[Axis]) -> "Grid":
        """A table of its own for each axis."""
        return Grid(tuple(axes), tuple(zip(range(len(axes)))))

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(self.axes[at].size for at in table) for table in self.tables]

    @cached_property
    def sizes(self) -> Ints:
        """The slots of each axis."""
        return ints([axis.size for axis in self.axes])

    @cached_property
    def layout(self) -> GridLayout:
        members = [*zip_longest(*self.tables, fillvalue=-1)] or [(-1,) * len(self.tables)]
        return GridLayout.of(np.append(self.sizes, 1), ints(members).T)

    @property
    def starts(self) -> Ints:
        """The first place of each table, and last the number of places."""
        return self.layout.starts

    def split(self, places: Array) -> list[Array]:
        """Views of an array whose last axis runs over places, one in the shape of each table."""
        return [
            places[..., self.starts[at] : self.starts[at + 1]].reshape(*places.shape[:-1], *shape)
            for at, shape in enumerate(self.shapes)
        ]

    def slots(self, block: Block) -> Ints:
        """Axes x rows."""
        sources, edges, starts = self.cuts
        numbers = block.numbers if (sources >= 0).any() else np.empty((0, 0))
        slots = np.empty((len(self.axes), len(block)), np.int32)
        find_slots(numbers, block.codes, sources, edges, starts, slots)
        return slots

    def locate(self, block: Block) -> Ints:
        """Rows x tables: the place of each row in each table."""
        places = np.empty((len(block), len(self.tables)), np.int32)
        find_places(self.slots(block), *self.layout, places)
        return places

    def is_valid(self, schema: Schema) -> bool:
        return all(
            axis.source >= 0 and axis.size == Axis.of(schema, axis.column(schema), axis.edges).size
            for axis in self.axes
        ) and all(0 <= at < len(self.axes) for table in self.tables for at in table)

    @cached_property
    def cuts(self) -> tuple[Ints, Floats, Ints]:
        """As `find_slots` takes them: the sources, all the edges, and where each axis's start."""
        sources = [-1 - axis.source if axis.edges is None else axis.source for axis in self.axes]
        edges = [NO_EDGES if axis.edges is None else axis.edges for axis in self.axes]
        return ints(sources), np.concatenate([NO_EDGES, *edges]), starts_of([*map(len, edges)])


@lru_cache(8)
def _grid_of_levels(axes: tuple[tuple[int, int], ...]) -> Grid:
    """From sources and sizes. Spans, folds and batches share it, and so lay it out only once."""
    return Grid.of_axes([Axis(source, size) for source, size in axes])
