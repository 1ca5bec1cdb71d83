"""Sparse rows as ordinary ones, for a matrix of few columns."""

from dataclasses import dataclass

from bayesift.forms.step import Step
from bayesift.table.block import Block
from bayesift.table.column_views import SparseRows
from bayesift.table.schema import Schema

MOST_COLUMNS = 400  # a wider matrix stays sparse


@dataclass(frozen=True, eq=False)
class Densify(Step, tag="Densify"):
    """The zeros are written out a piece at a time, as each is read."""

    def apply(self, block: Block) -> Block:
        matrix = getattr(block, "matrix", None)
        return block if matrix is None else Block(len(block), [SparseRows(matrix)])

    def is_valid(self, schema: Schema) -> bool:
        return True
