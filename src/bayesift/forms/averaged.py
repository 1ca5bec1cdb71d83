"""Averaged one-dependence estimators: the mean of several products of lookup tables."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.tables import add_log_sums
from bayesift.compute.threads import spans
from bayesift.forms.lookup import Lookup
from bayesift.table.block import PIECE, Block
from bayesift.table.grid import Grid
from bayesift.table.schema import Schema

ABSENT = -1e5  # nats: finite, yet too low for its run to count beside any other
TILE = 512  # sums that are averaged at a time, in the first-level cache
LEAST_ROWS = 256  # in a piece of work, so that each table is fetched for many


@dataclass(frozen=True, eq=False)
class Averaged(Lookup, tag="Averaged"):
    """log of the sum over runs of exp(the sum of values[place] over the run's tables).

    The grid's tables are runs of `length`, and `values` is places x classes. The first table of a
    run is its parent's own. It holds ABSENT where that is missing, so that the run then counts only
    in rows that lack every parent.
    """

    length: int

    def add_to(self, block: Block, out: Floats) -> None:
        runs, layout = len(self.grid.tables) // self.length, self.grid.layout
        for rows in spans(len(block), min(out.size * runs // PIECE, len(block) // LEAST_ROWS)):
            slots, sums = self.grid.slots(block[rows]), np.zeros((runs, *out[rows].shape))
            for run, first in enumerate(range(0, len(self.grid.tables), self.length)):
                layout.run(slice(first, first + self.length)).look_up(slots, self.values, sums[run])
            add_log_sums(sums.reshape(runs, -1), np.empty((2, TILE)), out[rows].reshape(-1))

    def log_base_measure(self, block: Block) -> Floats:
        """What turns the sum into a mean over the parents that the row has."""
        parents = Grid(self.grid.axes, self.grid.tables[:: self.length])
        places = parents.locate(block) - parents.starts[:-1] + self.grid.starts[: -1 : self.length]
        present = np.count_nonzero(self.values[places, 0] != ABSENT, axis=1)
        logs: Floats = np.where(present, np.log(present.clip(1)), np.log(places.shape[1]) + ABSENT)
        return -logs

    def effort(self, schema: Schema, classes: int) -> int:
        return len(self.grid.tables) * (classes + 2)

    def is_valid(self, schema: Schema, classes: int) -> bool:
        tables = len(self.grid.tables)
        whole = isinstance(self.length, int) and 0 < self.length <= tables
        whole = whole and tables % self.length == 0
        return whole and super().is_valid(schema, classes)
