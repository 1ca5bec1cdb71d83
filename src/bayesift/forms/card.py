"""What makes a `Lookup` a scorecard: the scale of its points, and its bins."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, ints
from bayesift.table.grid import Axis

CARD = "scorecard"  # the key in `details`, which holds the `positive` class and the bins' `counts`


class Scale(NamedTuple):
    """log-odds = `nats` * (points - `even`). The points of a bin are multiples of `step`."""

    nats: float
    even: float
    step: float

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Scale":
        doubling, even = settings.get("points_to_double"), float(settings.get("even_points", 0))
        return Scale(math.log(2) / doubling, even, 1.0) if doubling else Scale(1.0, even, 0.01)


def bins_of(axis: Axis, values: Floats) -> list[Ints]:
    """The slots of each bin, from slots x classes of values. Levels of one value share a bin.
    Missing values come last."""
    if axis.edges is not None:
        return [ints([slot]) for slot in (*range(1, axis.size), 0)]
    distinct, bins = np.unique(values[1:], axis=0, return_inverse=True)
    return [*(ints(np.flatnonzero(bins == at) + 1) for at in range(len(distinct))), ints([0])]
