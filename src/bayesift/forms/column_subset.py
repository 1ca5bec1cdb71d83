"""Some of a table's columns, by which a panel's model reads rows that have them all."""

from dataclasses import dataclass, replace

from bayesift.arrays import ints
from bayesift.forms.step import Sources, Step
from bayesift.table.block import Block, columns_of
from bayesift.table.schema import Schema


@dataclass(frozen=True, eq=False)
class ColumnSubset(Step):
    """Keeps the `columns` of the `given` schema, which are rising table positions.

    It is never saved: a finished model has those columns as its own.
    """

    given: Schema
    columns: tuple[int, ...]

    @staticmethod
    def between(given: Schema, kept: Schema) -> "tuple[ColumnSubset, ...]":
        """The step, if `kept` has fewer columns."""
        if len(kept.names) == len(given.names):
            return ()
        return (ColumnSubset(given, tuple(map(given.names.index, kept.names))),)

    def apply(self, block: Block) -> Block:
        schema = self.given
        numeric = ints([schema.slots[at] for at in self.columns if schema.is_numeric(at)])
        if block.is_sparse:
            from bayesift.table.sparse import SparseBlock

            assert isinstance(block, SparseBlock)
            return SparseBlock.of(block.matrix[:, numeric])
        coded = [schema.slots[at] for at in self.columns if not schema.is_numeric(at)]
        numbers, codes = columns_of(block.numbers, numeric), columns_of(block.codes, ints(coded))
        part = Block(len(block), [numbers], [codes])
        part.new_levels = {
            slot: block.new_levels[old] for slot, old in enumerate(coded) if old in block.new_levels
        }
        names = [schema.names[at] for at in self.columns]
        return part.with_texts({name: block.texts[name] for name in names if name in block.texts})

    def output_schema(self, schema: Schema) -> Schema:
        names = tuple(schema.names[at] for at in self.columns)
        dates = schema.dates and tuple(name for name in schema.dates if name in names)
        levels = tuple(schema.levels[at] for at in self.columns)
        return replace(schema, names=names, levels=levels, dates=dates)

    def sources(self, schema: Schema) -> Sources:
        return tuple((at,) for at in self.columns)

    def is_valid(self, schema: Schema) -> bool:
        return schema.names == self.given.names
