"""Columns that had values in training, and arrive with none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Flags
from bayesift.errors import listing
from bayesift.table.block import Block
from bayesift.table.schema import Schema

MOSTLY_MISSING = "mostly_missing"  # the key in `details`
USUAL_SHARE = 0.5  # of missing values, which is assumed for a column that `details` does not list
CHANCE = 1e-6  # bounds the chance that a sound column has no value in any of the rows
LEAST_ROWS = 20  # fewer are within that chance at the usual share
PROBED_ROWS = 16  # in which most incomplete columns show a value
SAMPLED_VALUES, SAMPLED_ROWS = 2**16, 200  # bound the training rows that give the shares


class EmptyColumns(NamedTuple):
    """The table positions that have no value in any of some `rows`. Blocks are merged."""

    rows: int = 0
    columns: frozenset[int] = frozenset()

    @staticmethod
    def of(block: Block, schema: Schema) -> "EmptyColumns":
        """The first rows clear nearly every column, so a sound table costs next to nothing."""
        if block.is_sparse or not len(block):
            return EmptyColumns(len(block))
        if not np.count_nonzero(empty := _missing(block[:1])[0]):
            return EmptyColumns(len(block))
        for rows in (slice(PROBED_ROWS), *block.pieces()):
            empty &= np.logical_and.reduce(_missing(block[rows]))
            if not np.count_nonzero(empty):
                return EmptyColumns(len(block))
        positions = np.compress(empty, schema.numeric + schema.categorical)
        return EmptyColumns(len(block), frozenset(map(int, positions)))

    def merge(self, other: "EmptyColumns") -> "EmptyColumns":
        if not (self.rows and other.rows):
            return self if self.rows else other
        return EmptyColumns(self.rows + other.rows, self.columns & other.columns)

    def lost(self, schema: Schema, details: Mapping[str, Any], size: float = 1) -> list[int]:
        """Those that are not empty by chance, for the model with this schema and these details.
        Rows come in groups of this `size`, which may lack a value together."""
        shares = details.get(MOSTLY_MISSING, {})
        return [
            at
            for at in sorted(self.columns)
            if schema.levels[at] != ()
            and shares.get(schema.names[at], USUAL_SHARE) ** (self.rows / size) < CHANCE
        ]

    def notices(self, schema: Schema, details: Mapping[str, Any], size: float = 1) -> list[str]:
        if not (lost := [schema.names[at] for at in self.lost(schema, details, size)]):
            return []
        return [
            f"None of the {self.rows:,} rows has a value in {listing(lost)}, which had values in "
            "training. The answers may be far off, most of all where the model learned what a "
            "missing value means. Restore the values, or fit a model without them."
        ]


def lost_column_notices(block: Block, schema: Schema, details: Mapping[str, Any]) -> list[str]:
    """For a whole table, and the model with this schema and these details."""
    return (
        EmptyColumns.of(block, schema).notices(schema, details) if len(block) >= LEAST_ROWS else []
    )


def missing_details(block: Block, schema: Schema) -> dict[str, Any]:
    """The share of missing values in the training columns that have more than the usual."""
    if block.is_sparse:
        return {}
    count = max(SAMPLED_VALUES // max(block.width, 1), SAMPLED_ROWS)
    missing = _missing(block[:: -(-len(block) // count)])
    if np.count_nonzero(missing) <= USUAL_SHARE * len(missing):
        return {}
    shares = np.bincount(missing.ravel().nonzero()[0] % block.width) / len(missing)
    positions = schema.numeric + schema.categorical
    mostly = {
        schema.names[positions[at]]: float(shares[at])
        for at in np.flatnonzero(shares > USUAL_SHARE)
    }
    return {MOSTLY_MISSING: mostly} if mostly else {}


def _missing(block: Block) -> Flags:
    """Rows x the numbers and then the categories."""
    if not block.codes.shape[1]:
        return np.isnan(block.numbers)
    absent = block.codes < 0
    for slot, new in block.new_levels.items():
        absent[:, slot] &= ~new
    return np.concatenate([np.isnan(block.numbers), absent], axis=1)
