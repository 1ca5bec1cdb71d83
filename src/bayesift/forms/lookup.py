"""Evidence read from tables over levels and bins."""

from dataclasses import dataclass

from bayesift.arrays import Floats
from bayesift.forms.form import Form, shaped
from bayesift.table.block import Block
from bayesift.table.grid import Grid
from bayesift.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Lookup(Form, tag="Lookup"):
    """The sum over the grid's tables of values[place]. `values` is places x classes.

    Missing values have places of their own, so a table itself says what they mean.
    """

    grid: Grid
    values: Floats

    def add_to(self, block: Block, out: Floats) -> None:
        self.grid.layout.look_up(self.grid.slots(block), self.values, out)

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(sorted({axis.column(schema) for axis in self.grid.axes}))

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return self.grid.is_valid(schema) and shaped((self.grid.starts[-1], classes), self.values)
