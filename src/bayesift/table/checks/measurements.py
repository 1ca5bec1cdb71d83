"""The space in which rows are compared: their standardised measurements."""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, Singles
from bayesift.compute.threads import parallel_map
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.nearest import nearest, within
from bayesift.table.sampling import scattered_rows

COLUMNS = 32  # bounds the numbers in which rows are compared
FINE_SHARE, FEWEST_VALUES = 0.25, 8  # a column with fewer distinct values is no measurement
SCALING_ROWS = 300  # that give the columns their centres and scales
FARTHEST = 100  # bounds a standardised value, so that single precision holds its square
PACKED_VALUES = 2**22  # a block of up to so many is packed whole, as a fit will pack it anyway
_QUANTILES = np.array([[0.1], [0.5], [0.9]])
_MIXERS = np.full(COLUMNS, 0x9E3779B97F4A7C15, np.uint64).cumprod()


class Measured(NamedTuple):
    """Rows x up to COLUMNS numbers from all over a table's width, and the rows' classes."""

    numbers: Floats
    labels: Ints

    @staticmethod
    def of(block: Block, labels: Ints) -> "Measured":
        """The numbers may be a view of the user's own."""
        if len(block) * block.width <= PACKED_VALUES:
            return Measured(_numbers(block), labels)
        return Measured(np.concatenate([_numbers(block[rows]) for rows in block.pieces()]), labels)

    def at(self, rows: slice | Array) -> "Measured":
        return Measured(self.numbers[rows], self.labels[rows])


def _numbers(block: Block) -> Floats:
    numbers = np.empty((len(block), 0)) if block.is_sparse else block.numbers
    return np.ascontiguousarray(numbers[:, :: max(-(-numbers.shape[1] // COLUMNS), 1)])


class MeasurementSpace:
    """The columns of many values among some rows, less their medians and over their interdecile
    ranges. A missing value counts as the median."""

    def __init__(self, numbers: Floats) -> None:
        ordered = np.sort(numbers[:: 1 + len(numbers) // SCALING_ROWS].T.copy())
        steps = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
        self.columns = np.flatnonzero(steps >= max(FINE_SHARE * ordered.shape[1], FEWEST_VALUES))
        ranks = (_QUANTILES * np.isfinite(ordered).sum(axis=1)[self.columns]).astype(int)
        low, self.centre, high = ordered[self.columns, ranks]
        self.scale = np.where(high > low, high - low, np.inf)

    def points(self, numbers: Floats) -> Singles:
        values = numbers[:, self.columns]
        with np.errstate(all="ignore"):
            values -= self.centre
            values /= self.scale
            points: Singles = values.astype(np.float32)
        points[points != points] = 0
        return points.clip(-FARTHEST, FARTHEST, out=points)

    def around(self, probes: Floats, data: Labelled, count: int, size: int) -> Measured:
        """Rows of a large table among which the probes have their `count` nearest: those no farther
        than these are in a sample of this `size`."""
        some = data[scattered_rows(len(data), size)]
        points, known = self.points(probes), self.points(Measured.of(some.block, some.labels)[0])
        reach = nearest(points, known, count).distances[:, -1] * np.float32(1.001)

        def reached(rows: slice) -> Measured:
            piece = Measured(_numbers(data.block[rows]), data.labels[rows])
            return piece.at(np.flatnonzero(within(points, reach, self.points(piece.numbers))))

        pieces = parallel_map(reached, data.block.pieces(len(points) // 8))
        return Measured(*map(np.concatenate, zip(*pieces, strict=True)))


def distinct_points(points: Singles) -> tuple[Array | slice, Array | slice]:
    """One row for each distinct point, and each row's place among those."""
    bits = points.view(np.uint32)
    keys = np.sort(bits[:, :3] @ _MIXERS[:3])  # most tables need no closer look
    if (keys[1:] != keys[:-1]).all():
        return slice(None), slice(None)
    _, firsts, places = np.unique(bits @ _MIXERS[: bits.shape[1]], True, True)
    return firsts, places
