"""Rows as points in a standardised space."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Flags, Floats, Ints, starts_of
from bayesift.compute.gaussian import clear_missing, write_features
from bayesift.forms.form import indexes, shaped
from bayesift.record import Record
from bayesift.table.block import Block, columns_of
from bayesift.table.schema import Schema

NO_CODES = np.empty((0, 0), np.int32)


@dataclass(frozen=True, eq=False)
class Features(Record, tag="Features"):
    """Every number as (x - centre) * scale, then a few coordinates for each category.

    `categories` index a block's codes. Category j has the rows of `table` from level_starts[j],
    and uses its first feature_starts[j + 1] - feature_starts[j] columns. A level that was not
    seen has a row of NaN, and counts as missing. Features that are not `active` are always 0.
    """

    centre: Floats
    scale: Floats
    categories: Ints
    level_starts: Ints
    feature_starts: Ints
    table: Floats
    active: Flags

    def __len__(self) -> int:
        return len(self.active)

    def apply(self, block: Block) -> tuple[Floats, Flags | None]:
        """Rows x features with 0 where missing, and flags of the missing ones if there are any."""
        points = np.empty((len(block), len(self.active)))
        codes = columns_of(block.codes, self.categories) if len(self.categories) else NO_CODES
        layout = self.level_starts, self.feature_starts, self.table
        if not write_features(block.numbers, self.centre, self.scale, codes, *layout, points):
            return points, None
        missing = np.empty(points.shape, np.bool_)
        clear_missing(points.reshape(-1), missing.view(np.uint8).reshape(-1))
        if not self.active.all():
            missing &= self.active
        return points, missing

    def owners(self, schema: Schema) -> tuple[int, ...]:
        """The table position behind each feature."""
        slots = self.categories.repeat(np.diff(self.feature_starts))
        return schema.numeric + tuple(schema.categorical[slot] for slot in slots)

    def is_valid(self, schema: Schema) -> bool:
        widths = np.diff(self.feature_starts)
        sizes = [schema.sizes[slot] for slot in self.categories]
        return bool(
            shaped((len(schema.numeric),), self.centre, self.scale)
            and indexes(len(schema.categorical), self.categories)
            and all(sizes)
            and np.array_equal(self.level_starts, starts_of(sizes))
            and np.array_equal(self.feature_starts, starts_of(widths.clip(0, self.table.shape[1])))
            and len(widths) == len(sizes)
            and len(self.table) == self.level_starts[-1]
            and self.active.shape == (len(self.centre) + self.feature_starts[-1],)
        )
