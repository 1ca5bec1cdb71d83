"""Loops for choosing a panel of columns. Their tables are features x rows."""

import numpy as np

from bayesift.arrays import (
    Floats,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Longs,
    Longs1,
    Longs2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts2,
    OutLongs2,
    OutSingles2,
    Singles,
    Singles2,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import exp
from bayesift.compute.simd import WIDTH, lane_sum, load, spread

BINS = 8  # of a number, for a shape that is no straight line
TAIL = 0.1  # the share of the rows on either side of a number's middle span
MOST_HALF_SPANS = 5.0  # bounds a value's distance from the centre of that span, in half spans
LEAST_EXPONENT = -300.0  # bounds a log odds, so that no square of odds is subnormal


@kernel
def read_numbers(
    numbers: Floats2,
    order: OutLongs2,
    quantiles: Floats1,
    ordered: OutFloats1,
    slots: OutInts2,
    scores: OutSingles2,
    values: OutSingles2,
) -> None:
    """Write each number's bin from 1, the normal score of its midrank, and its clipped value.

    `order` nearly sorts each column, and `ordered` has room for one. `quantiles` are the normal's,
    at even steps from 0 to 1. A missing number is left with the 0 that all outputs must hold.
    """
    for column in range(len(numbers)):
        count = _insertion_sort(numbers[column], order[column], ordered)
        low, high, first = ordered[0], ordered[max(count - 1, 0)], 0
        for stop in range(1, count + 1):
            value = ordered[np.uint64(stop - 1)]
            if stop < count and ordered[np.uint64(stop)] == value:
                continue
            share = (first + stop) / (2 * count)
            score = quantiles[np.uint32(share * (len(quantiles) - 1) + 0.5)]
            while first < stop:
                row = np.uint64(order[column, np.uint64(first)])
                slots[column, row], scores[column, row] = 1 + int(BINS * share), score
                first += 1
            low = value if share <= TAIL else low
            high = value if share >= 1 - TAIL and value < high else high
        if count and high / 2 > low / 2:
            _clip(numbers[column], low / 2 + high / 2, high / 2 - low / 2, count, values[column])


@inlined
def _insertion_sort(numbers: Floats, order: Longs, ordered: Floats) -> int:
    """Finish the `order` of the present numbers, write them so, and give their count."""
    count = 0
    for row in order:
        value, at = numbers[np.uint64(row)], count
        if value == value:
            while at and ordered[np.uint64(at - 1)] > value:
                ordered[at], order[at] = ordered[at - 1], order[at - 1]
                at -= 1
            ordered[np.uint64(at)], order[np.uint64(at)] = value, row
            count += 1
    return count


@inlined
def _clip(numbers: Floats, middle: float, half: float, count: int, out: Singles) -> None:
    """Write the `count` present numbers in half spans, clipped and then centred."""
    total = 0.0
    for row in range(len(numbers)):
        value = (numbers[row] - middle) / half
        out[row] = max(min(value, MOST_HALF_SPANS), -MOST_HALF_SPANS) if value == value else 0.0
        total += out[row]
    for row in range(len(numbers)):
        out[row] -= total / count if numbers[row] == numbers[row] else 0.0


@kernel
def sum_runs(
    values: Singles2,
    features: Longs2,
    starts: Ints1,
    weights: Floats2,
    sums: OutFloats3,
    squares: OutFloats2,
) -> None:
    """sums[i, k, j] is the sum of weights[i] * values[features[i, j]] over the rows from starts[k]
    to starts[k + 1]. squares[i, j] is that of the weighted squares, over all the runs."""
    rows = values.shape[1]
    for j in range(features.shape[1]):
        for i in range(len(features)):
            top, even_squares, odd_squares = features[i, j] * rows, spread(0.0), spread(0.0)
            for k in range(len(starts) - 1):
                stop, even, odd = starts[k + 1], spread(0.0), spread(0.0)
                for at in range(starts[k], stop, 2 * WIDTH):
                    a = load(values, top + at, stop - at)
                    b = load(values, top + at + WIDTH, stop - at - WIDTH)
                    c = a * load(weights, i * rows + at, stop - at)
                    d = b * load(weights, i * rows + at + WIDTH, stop - at - WIDTH)
                    even, even_squares = even + c, even_squares + a * c
                    odd, odd_squares = odd + d, odd_squares + b * d
                sums[i, k, j] = lane_sum(even + odd)
            squares[i, j] = lane_sum(even_squares + odd_squares)


@kernel
def sum_overlaps(
    means: Floats3, pairs: Longs2, logs: Floats2, top: OutFloats2, total: OutFloats2
) -> None:
    """For each of paths x features, the sum over the 2 x `pairs` of classes of
    exp(logs - (difference of their `means`)**2 / 8), as total * exp(top).

    `top` must hold -inf, and `total` zeros.
    """
    for path in range(len(means)):
        for pair in range(pairs.shape[1]):
            a, b, log = np.uint64(pairs[0, pair]), np.uint64(pairs[1, pair]), logs[path, pair]
            for j in range(means.shape[2]):
                apart = means[path, a, j] - means[path, b, j]
                term = log - apart * apart / 8
                top[path, j] = term if term > top[path, j] else top[path, j]
        for pair in range(pairs.shape[1]):
            a, b, log = np.uint64(pairs[0, pair]), np.uint64(pairs[1, pair]), logs[path, pair]
            for j in range(means.shape[2]):
                apart = means[path, a, j] - means[path, b, j]
                total[path, j] += exp(log - apart * apart / 8 - top[path, j])


@kernel
def write_brier_scores(
    scores: Floats2,
    labels: Ints1,
    prior: Floats1,
    factors: Floats1,
    places: Longs1,
    work: OutFloats2,
    out: OutFloats2,
) -> None:
    """out[i, places] is the Brier score of probabilities that go as prior * exp(factors[i] *
    scores), for classes x rows of `scores` whose greatest in each row is 0. `work` is 2 x rows."""
    for i in range(len(factors)):
        factor = factors[i]
        for row in range(len(labels)):
            work[0, row] = work[1, row] = 0.0
        for k in range(len(scores)):
            share = prior[k]
            for row in range(len(labels)):
                odds = share * exp(max(factor * scores[k, row], LEAST_EXPONENT))
                work[0, row] += odds
                work[1, row] += odds * odds
        for row in range(len(labels)):
            right = prior[labels[row]] * exp(factor * scores[labels[row], row])
            out[i, places[row]] = (work[1, row] / work[0, row] - 2 * right) / work[0, row] + 1
