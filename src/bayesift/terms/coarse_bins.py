"""From a column's values in many fine bins to a few bins that a person can read."""

import math

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.compute.binning import write_best_runs

MOST_RUNS = 128  # of levels, among which the cuts are searched
EDGE_SLACK = 0.004  # the share of the rows that may change bins so that an edge is a round number


def best_runs(values: Floats, weights: Floats, most: int, price: float) -> Ints:
    """The run of each line of `values`, counted from 0, by Fisher's (1958) dynamic programme.

    At most `most` runs minimise sum(weights * (values - their run's mean)**2) / 2 + price * runs.
    """
    count = min(len(values), MOST_RUNS)
    ends = np.arange(1, count + 1) * len(values) // max(count, 1) - 1
    sums, runs = np.zeros((1 + values.shape[1], count + 1)), np.empty(count, np.int32)
    sums[0, 1:], sums[1:, 1:] = weights.cumsum()[ends], (values.T * weights).cumsum(axis=1)[:, ends]
    work = np.empty((most + 1, count + 1)), np.zeros((most, count + 1), np.int32)
    write_best_runs(sums, price, *work, runs)
    return runs[ends.searchsorted(np.arange(len(values)))]


def level_order(values: Floats, weights: Floats) -> Array:
    """Levels x contrasts of values, ordered along the direction in which they vary most."""
    if values.shape[1] > 1:
        centred = values - np.average(values, axis=0, weights=weights)
        values = centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1:]
    return values[:, 0].round(9).argsort(kind="stable")


def round_edges(edges: Floats, numbers: Floats, weights: Floats) -> Floats:
    """For each rising edge, the number of fewest digits that parts the rows nearly as it does."""
    present = np.count_nonzero(numbers == numbers)
    if weights.min() < weights.max():
        weights = weights[numbers.argsort()]
    numbers, reached = np.sort(numbers)[:present], weights[:present].cumsum()
    ranks = np.concatenate([[0], numbers.searchsorted(edges), [present]])
    bounds = np.concatenate([[0], reached])[ranks]
    under, sizes = bounds[1:-1], bounds[1:] - bounds[:-1]
    slack = np.minimum(np.minimum(sizes[:-1], sizes[1:]) / 4, EDGE_SLACK * reached[-1])
    lows = numbers.take(reached.searchsorted(under - slack), mode="clip")
    highs = numbers.take(reached.searchsorted(under + slack, "right"), mode="clip")
    rounded = np.array([*map(_shortest, edges.tolist(), lows.tolist(), highs.tolist())])
    return rounded if (rounded[:-1] < rounded[1:]).all() else edges


def _shortest(near: float, low: float, high: float) -> float:
    """The decimal of fewest digits that is over `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    first = math.floor(math.log10(max(abs(low), abs(high), 5e-324)))
    for power in range(first, max(first - 16, -300), -1):
        count = math.floor(near / 10.0**power)
        tried = [float(f"{each}e{power}") for each in (count, count + 1)]
        if inside := [each for each in tried if low < each <= high]:
            return min(inside, key=lambda each: abs(each - near))
    return near
