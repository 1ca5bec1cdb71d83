"""From a column's values in many fine bins to a few bins that a person can read."""

import math

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints

MOST_RUNS = 128  # of levels, among which the cuts are searched
EDGE_SLACK = 0.004  # the share of the rows that may change bins so that an edge is a round number


def best_runs(values: Floats, weights: Floats, most: int, price: float) -> Ints:
    """The run of each line of `values`, counted from 0, by Fisher's (1958) dynamic programme.

    At most `most` runs minimise sum(weights * (values - their run's mean)**2) / 2 + price * runs.
    """
    ends = np.unique(np.linspace(0, len(values), min(len(values), MOST_RUNS) + 1).astype(int))
    totals = np.append(0, weights.cumsum())[ends]
    sums = np.vstack([np.zeros(values.shape[1]), (weights[:, None] * values).cumsum(axis=0)])[ends]
    products = sums @ sums.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    gains = squares / np.maximum(2 * (totals - totals[:, None]), 1e-9) - price
    gains[np.tri(len(ends), dtype=bool)] = -np.inf
    best, last_cuts = gains[0], []
    for _ in range(min(most, len(ends) - 1) - 1):
        tried = best[:, None] + gains
        if tried[:, -1].max() <= best[-1]:
            break
        last_cuts.append(tried.argmax(axis=0))
        best = tried.max(axis=0)
    cuts, end = np.zeros(len(values), int), len(ends) - 1
    for last_cut in reversed(last_cuts):
        end = last_cut[end]
        cuts[ends[end]] = 1
    return ints(cuts.cumsum())


def level_order(values: Floats, weights: Floats) -> Array:
    """Levels x contrasts of values, ordered along the direction in which they vary most."""
    if values.shape[1] > 1:
        centred = values - np.average(values, axis=0, weights=weights)
        values = centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1:]
    return values[:, 0].round(9).argsort(kind="stable")


def round_edges(edges: Floats, numbers: Floats, weights: Floats) -> Floats:
    """For each rising edge, the number of fewest digits that parts the rows nearly as it does."""
    order = numbers.argsort()[: np.count_nonzero(~np.isnan(numbers))]
    numbers, reached = numbers[order], weights[order].cumsum()
    under = np.append(0, reached)[numbers.searchsorted(edges)]
    sizes = np.diff(np.r_[0, under, reached[-1]])
    slack = np.minimum(np.minimum(sizes[:-1], sizes[1:]) / 4, EDGE_SLACK * reached[-1])
    lows = numbers.take(reached.searchsorted(under - slack), mode="clip")
    highs = numbers.take(reached.searchsorted(under + slack, "right"), mode="clip")
    rounded = np.array([*map(_shortest, edges.tolist(), lows.tolist(), highs.tolist())])
    clashes = np.diff(rounded, prepend=-np.inf) <= 0
    return edges if clashes.any() else rounded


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
