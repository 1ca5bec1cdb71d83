"""What the distributions of positive numbers share."""

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.scoring import FARTHEST
from bayesift.forms.gamma_log_normal import GammaLogNormal
from bayesift.stats.summary import Summary
from bayesift.table.block import slots_of
from bayesift.terms.distributions.bins import Binned
from bayesift.terms.distributions.family import Columns
from bayesift.terms.term import Estimate

ABOVE_ZERO = 1e-300


def hurdle(columns: Columns, least: float, alpha: float) -> Binned:
    """Values under `least` as a level of their own, which counts only if training rows have it."""
    return Binned(columns, (np.array([least]),) * len(columns), alpha)


def at_least(numbers: Floats, least: float) -> Floats:
    """The numbers, with NaN for those under `least`."""
    return np.where(numbers >= least, numbers, np.nan)


def logarithms(numbers: Floats) -> Floats:
    return np.log(at_least(numbers, ABOVE_ZERO))


def positive_densities(
    summary: Summary, columns: Columns, least: float, unit: Floats, *arrays: Array | float
) -> list[Estimate]:
    """A `GammaLogNormal` form for each fold: the densities of positive numbers.

    `unit` is fold x column. `arrays` are height, power, bend and rate, as fold x class x column.
    """
    if not columns:
        return [Estimate(())] * len(summary)
    sources = slots_of(summary.schema, columns)
    tables = (a.clip(-FARTHEST, FARTHEST).swapaxes(1, 2) for a in np.broadcast_arrays(*arrays))
    return [
        Estimate((GammaLogNormal(sources, least, *(np.ascontiguousarray(a) for a in fields)),))
        for fields in zip(unit, *tables, strict=True)
    ]
