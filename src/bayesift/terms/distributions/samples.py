"""A column's values by class, for the distributions that no summary serves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, stable_order, starts_of
from bayesift.stats.moments import Moments
from bayesift.table.block import PIECE, columns_of, slots_of
from bayesift.table.labelled import Labelled
from bayesift.terms.distributions.family import Columns
from bayesift.terms.marginals import Marginals
from bayesift.terms.normal import PRIOR_ROWS


@dataclass(frozen=True, eq=False)
class SortedValues:
    """Rising values, and their weights."""

    values: Floats
    weights: Floats

    @staticmethod
    def of(values: Floats, weights: Floats | None) -> "SortedValues":
        """Missing values are left out."""
        count = np.count_nonzero(values == values)
        if weights is None:
            return SortedValues(np.sort(values)[:count], np.ones(count))
        order = values.argsort()[:count]
        return SortedValues(values[order], weights[order])

    def quantiles(self, shares: Floats) -> Floats:
        """As NumPy and R give them by default, with a weight for that many repeats."""
        reached = self.weights.cumsum()
        ranks = shares * max(reached[-1] - 1, 0)
        whole = np.floor(ranks)
        low, high = self.values.take(reached.searchsorted([whole, whole + 1], "right"), mode="clip")
        quantiles: Floats = low + (ranks - whole) * (high - low)
        return quantiles


@dataclass(frozen=True, eq=False)
class Column:
    """Each class's values and standard deviation. A class that has no value takes all.

    A class without spread has the deviation that three rows at the pooled variance would give it.
    """

    position: int
    samples: list[SortedValues]
    deviations: Floats


def varying_columns(data: Labelled, columns: Columns) -> Iterator[list[Column]]:
    """The table positions that are not constant, as many at a time as are cheap to hold."""
    data = data.in_folds(None)
    with np.errstate(all="ignore"):
        moments = Moments.of(data, columns)
        spread = Marginals(moments.weight, moments.mean, moments.scatter)
        spread.refuse_extremes(data.schema, columns)
    variance = spread.scatter[0] / np.maximum(spread.freedom[0], 1e-3)
    prior_share = PRIOR_ROWS / (spread.freedom[0] + PRIOR_ROWS)
    lent = np.where(spread.weight[0] > 0, spread.pooled * prior_share, spread.total)
    measured = (variance > spread.noise) & (spread.freedom[0] > 0)
    deviations = np.sqrt(np.where(measured, variance, lent)).T
    order = stable_order(data.labels, len(data.classes))
    cuts = starts_of(np.bincount(data.labels, minlength=len(data.classes)))[1:-1]
    rows, varying = np.split(order, cuts), np.flatnonzero(spread.varies[0])
    weights = [None if data.weights is None else data.weights[run] for run in rows]
    step = max(32 * PIECE // len(data), 8)
    for some in np.split(varying, range(step, len(varying), step)) if len(varying) else ():
        positions, described = [columns[at] for at in some], []
        for at, line in zip(some, _lines(data, positions), strict=True):
            samples = [SortedValues.of(line[run], w) for run, w in zip(rows, weights, strict=True)]
            if not all(len(sample.values) for sample in samples):
                everything = SortedValues.of(line, data.weights)
                samples = [each if len(each.values) else everything for each in samples]
            described.append(Column(columns[at], samples, deviations[at]))
        yield described


def _lines(data: Labelled, positions: list[int]) -> Floats:
    """Columns x rows."""
    slots, lines = slots_of(data.schema, positions), np.empty((len(positions), len(data)))
    for rows in data.block.pieces():
        lines[:, rows] = columns_of(data.block[rows].numbers, slots).T
    return lines
