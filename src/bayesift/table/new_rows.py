"""A bounded random sample of the rows that a fitted model is given, from which drift is judged."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.table.block import Block
from bayesift.table.checks.units import name_hashes
from bayesift.table.levels import level_codes, rare_code
from bayesift.table.lost_columns import EmptyColumns
from bayesift.table.opening import Opened, open_columns
from bayesift.table.sampling import lowest_draws, uniform_draws
from bayesift.table.schema import Schema
from bayesift.table.values import distinct, level_text, take

NEW = -2  # among the `codes`, a level that the model does not know
MOST_QUOTED_LEVELS = 60  # a column with more may name people, so none of its values is kept
QUOTED_SHARE = 0.005  # of the rows; the texts of new levels are not looked up for fewer
MOST_DENSE_COLUMNS = 5000  # of a sparse matrix, up to which its sample is written out


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows with the `size` lowest random `draws`, so that the samples of blocks merge.

    `block` has them as the model reads them. `codes` are the block's, but with NEW for a new level.
    `units` has a hash of each row's subject, if the table names them. `strangers` counts the texts
    of new levels, by table position. `empty` describes all the rows, and not the sample alone.
    """

    size: int
    block: Block
    codes: Ints
    draws: Floats
    empty: EmptyColumns
    units: Array | None = None
    strangers: dict[int, Counter[str]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """How many the sample was drawn from."""
        return self.empty.rows

    @staticmethod
    def of(
        table: Any, block: Block, schema: Schema, size: int, before: int = 0, units: Any = None
    ) -> "NewRows":
        """`block` is the `table` in the `schema`, with `before` rows ahead of it. `units` is the
        name of the subjects' column and the parts of a name that number a replicate."""
        empty, draws = EmptyColumns.of(block, schema), uniform_draws(len(block), 0, before)
        picks = lowest_draws(draws, size, before + len(block))
        if block.is_sparse and len(schema.names) > MOST_DENSE_COLUMNS:
            picks = picks[:0]
        some = (block if len(picks) == len(block) else block[picks]).dense()
        codes, strangers, source = some.codes, dict[int, Counter[str]](), open_columns(table)
        if schema.categorical:
            codes, strangers = _with_new_levels(some, schema, source, picks)
        hashes = None
        if units and units[0] in (names := source.names or ()):
            hashes = name_hashes(take(source.cells(names.index(units[0])), picks), units[1])
        return NewRows(size, some, codes, draws[picks], empty, hashes, strangers)

    def merge(self, other: "NewRows") -> "NewRows":
        draws = np.concatenate([self.draws, other.draws])
        kept = lowest_draws(draws, self.size)
        units = None
        if self.units is not None and other.units is not None:
            units = np.concatenate([self.units, other.units])[kept]
        strangers = dict(self.strangers)
        for at, texts in other.strangers.items():
            both = strangers.get(at, Counter()) + texts
            strangers[at] = Counter(dict(both.most_common(MOST_QUOTED_LEVELS)))
        return replace(
            self,
            block=Block.concatenate([self.block, other.block])[kept],
            codes=np.concatenate([self.codes, other.codes])[kept],
            draws=draws[kept],
            empty=self.empty.merge(other.empty),
            units=units,
            strangers=strangers,
        )


def _with_new_levels(
    some: Block, schema: Schema, source: Opened, picks: Array
) -> tuple[Ints, dict[int, Counter[str]]]:
    """A block gives a new level the code of rare levels or of missing values. The table tells."""
    codes, strangers = some.codes.copy(), dict[int, Counter[str]]()
    for slot, new in some.new_levels.items():
        codes[new, slot] = NEW
    rare = np.array([rare_code(schema.levels[at] or ()) for at in schema.categorical])
    rare[rare < 0] = -1 if schema.new_is_missing else NEW
    suspects = codes == rare
    for slot in np.flatnonzero(suspects.sum(axis=0) > QUOTED_SHARE * len(codes)).tolist():
        at, rows = schema.categorical[slot], np.flatnonzero(suspects[:, slot])
        levels = schema.levels[at] or ()
        if source.whole is not None or (len(levels) > MOST_QUOTED_LEVELS and rare[slot] != -1):
            continue
        found = distinct(take(source.cells(source.order(schema)[at]), picks[rows]))
        new = level_codes(found, levels, NEW, schema.markers) == NEW
        codes[rows[new], slot] = NEW
        counts = np.bincount(found[0][new])
        if len(levels) <= MOST_QUOTED_LEVELS:
            common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 12)]
            strangers[at] = Counter({level_text(found[1][k]): int(counts[k]) for k in common})
    return codes, strangers
