"""Numbers that stand for a missing value, such as -999."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.forms.form import shaped
from bayesift.forms.step import Step
from bayesift.table.block import Block
from bayesift.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Markers(Step, tag="Markers"):
    """A number equal to one of `values`, in any column, becomes missing.

    The reader does this for files. As a step it also holds for arrays, frames and exports.
    """

    values: Floats

    @staticmethod
    def of(texts: Sequence[str]) -> "tuple[Markers, ...]":
        """The step for those of the texts that are numbers, if any is."""
        values = []
        for text in texts:
            with suppress(ValueError):
                values.append(float(text.replace(",", ".")))
        finite = np.array(values)[np.isfinite(values)]
        return (Markers(finite),) if len(finite) else ()

    def apply(self, block: Block) -> Block:
        numbers = np.where(np.isin(block.numbers, self.values), np.nan, block.numbers)
        unmarked = Block(len(block), [numbers], [block.codes])
        unmarked.new_levels = block.new_levels
        return unmarked

    def is_valid(self, schema: Schema) -> bool:
        return shaped((self.values.size,), self.values)
