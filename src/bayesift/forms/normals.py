"""Independent normal densities, one a column."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.scoring import MOST_DEVIATIONS, TILE, add_normals
from bayesift.forms.form import NumericForm, indexes, shaped
from bayesift.table.block import Block
from bayesift.table.schema import Schema

STRIP = 16  # columns transposed at a time: with the totals, they stay in the first-level cache


def standardised(numbers: Floats, centre: Floats, scale: Floats) -> Floats:
    """As the kernels have them."""
    with np.errstate(over="ignore", invalid="ignore"):
        values: Floats = ((numbers - centre) * scale).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return values


@dataclass(frozen=True, eq=False)
class Normals(NumericForm, tag="Normals"):
    """The sum of height - curvature * (z - mean)**2, where z = (x - centre) * scale.

    `sources` index a block's numbers. `means`, `curvature` and `height` are classes x columns.
    A missing value adds nothing.
    """

    centre: Floats
    scale: Floats
    means: Floats
    curvature: Floats
    height: Floats

    def add_to(self, block: Block, out: Floats) -> None:
        self.score(block.numbers, out)

    def score(self, numbers: Floats, out: Floats) -> None:
        work = np.empty((len(self.means) + STRIP, TILE))
        parameters = self.centre, self.scale, self.means, self.curvature, self.height
        add_normals(numbers, self.sources, *parameters, work, out)

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return self.fits_numbers(len(schema.numeric), classes)

    def fits_numbers(self, width: int, classes: int) -> bool:
        return (
            indexes(width, self.sources)
            and shaped(self.sources.shape, self.centre, self.scale)
            and shaped((classes, len(self.sources)), self.means, self.curvature, self.height)
        )
