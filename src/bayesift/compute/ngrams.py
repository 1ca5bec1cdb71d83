"""Loops over the n-grams of documents. Rows are given as CSR arrays.

The hash is a part of the model format: FNV-1a over code points, in 32 bits, and one more mix.
"""

import numpy as np

from bayesift.arrays import (
    Bytes1,
    Floats1,
    Ints1,
    OutBytes1,
    OutFloats1,
    OutInts1,
    OutInts2,
    OutSingles1,
    OutSingles2,
    Singles1,
)
from bayesift.compute.kernel import inlined, kernel

# Words and their pairs hash to the first BUCKETS numbers, and runs of characters to the next.
BUCKETS = 2**20
SHORTEST_RUN, LONGEST_RUN = 2, 4
# The classes of a character. One that stands ALONE, such as a Chinese character, is a word. An
# APOSTROPHE becomes a letter between two letters, and otherwise a space.
UNKNOWN, SPACE, LETTER, ALONE, APOSTROPHE = range(5)
LEAST_CHANGE = 2e-3  # a smaller step in a class's coefficients is not worth taking
_BASIS, _PRIME, _MASK = 2166136261, 16777619, 2**32 - 1


@kernel
def classify_characters(
    written: Ints1,
    starts: Ints1,
    class_of: Bytes1,
    points: OutInts1,
    classes: OutBytes1,
    bounds: OutInts1,
) -> None:
    """Write each document between two spaces, with one space for any run of that class.

    Document i is written[starts[i]:starts[i + 1]]. `class_of` is indexed by code point.
    """
    count = 0
    for row in range(len(starts) - 1):
        low, high, before = int(starts[row]), int(starts[row + 1]), SPACE
        points[count], classes[count] = 32, SPACE
        count += 1
        for at in range(low, high):
            point = written[np.uint32(at)]
            kind = int(class_of[np.uint32(point)])
            if kind == APOSTROPHE:
                joins = before == LETTER and at + 1 < high and class_of[written[at + 1]] == LETTER
                kind = LETTER if joins else SPACE
            points[np.uint32(count)] = 32 if kind == SPACE else point
            classes[np.uint32(count)] = kind
            count, before = count + ((kind != SPACE) | (before != SPACE)), kind
        points[count], classes[count] = 32, SPACE
        bounds[row + 1] = count = count + (before != SPACE)


@inlined
def _list_once(
    hashed: int, family: int, first: int, count: int, seen: OutInts1, ngrams: OutInts1
) -> int:
    """Append an n-gram to ngrams[first:count] unless it is there, and return the new count."""
    bucket = ((((hashed ^ (hashed >> 15)) * 0x2C1B3C6D) & _MASK) >> 12) + family * BUCKETS
    slot = bucket & (len(seen) - 1)
    while seen[slot] >= first:
        if ngrams[seen[slot]] == bucket:
            return count
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot], ngrams[count] = count, bucket
    return count + 1


@inlined
def _span(spans: OutInts2, at: int, start: int, stop: int) -> None:
    if len(spans):
        spans[at, 0], spans[at, 1] = start, stop


@kernel
def hash_ngrams(
    points: Ints1,
    classes: Bytes1,
    bounds: Ints1,
    run_characters: int,
    seen: OutInts1,
    starts: OutInts1,
    ngrams: OutInts1,
    spans: OutInts2,
) -> None:
    """List each document's distinct words, pairs of words, and runs in its first characters.

    Document i is points[bounds[i]:bounds[i + 1]], which ends in a space. `seen` is an open-address
    table of -1, longer than any row and a power of two. Unless `spans` is empty, it gets the range
    of points of each n-gram's first occurrence.
    """
    count = 0
    for row in range(len(bounds) - 1):
        first, low, high = count, int(bounds[row]), int(bounds[row + 1])
        word, previous, start, before = _BASIS, 0, low, low
        for at in range(low, high - 1):
            if classes[at] == SPACE:
                start = at + 1
                continue
            word = ((word ^ int(points[at])) * _PRIME) & _MASK
            if classes[at] == ALONE or classes[at + 1] != LETTER:
                _span(spans, count, start, at + 1)
                count = _list_once(word, 0, first, count, seen, ngrams)
                _span(spans, count, before, at + 1)
                pair = ((previous ^ (word >> 7)) * _PRIME + word + 1) & _MASK
                count = _list_once(pair, 0, first, count, seen, ngrams)
                word, previous, start, before = _BASIS, word, at + 1, start
        high = min(high, low + run_characters)
        for start in range(low, high):
            run = _BASIS
            for at in range(start, min(start + LONGEST_RUN, high)):
                run = ((run ^ int(points[at])) * _PRIME) & _MASK
                if at + 1 - start >= SHORTEST_RUN:
                    _span(spans, count, start, at + 1)
                    count = _list_once(run, 1, first, count, seen, ngrams)
        starts[row + 1] = count


@kernel
def weigh_ngrams(
    starts: Ints1,
    ngrams: Ints1,
    places: Ints1,
    rarity: Floats1,
    kept: OutInts1,
    columns: OutInts1,
    values: OutFloats1,
) -> None:
    """Rows of the known n-grams, whose `places` count from 1. `kept` gets the rows' starts.

    A value is the n-gram's `rarity`, scaled so that the words of a row have length 1, as have its
    runs. With no `rarity` it is 1.
    """
    count = 0
    for row in range(len(starts) - 1):
        at, stop = int(starts[row]), int(starts[row + 1])
        for limit in (BUCKETS, 2 * BUCKETS):
            first, squares = count, 0.0
            while at < stop and ngrams[at] < limit:
                column = places[np.uint32(ngrams[at])] - 1
                at += 1
                if column >= 0:
                    value = rarity[np.uint32(column)] if len(rarity) else 1.0
                    columns[count], values[count] = column, value
                    squares += value * value
                    count += 1
            if len(rarity) and squares > 0:
                scale = 1 / np.sqrt(squares)
                for entry in range(first, count):
                    values[entry] *= scale
        kept[row + 1] = count


@kernel
def ascend_dual(
    starts: Ints1,
    columns: Ints1,
    values: Floats1,
    labels: Ints1,
    variances: Floats1,
    offsets: Singles1,
    order: Ints1,
    residuals: OutSingles2,
    slopes: OutSingles2,
    work: OutSingles1,
) -> None:
    """Stochastic dual coordinate ascent for multinomial logistic regression, over rows in `order`.

    It keeps slopes = sum of variance * values' residuals over the rows, where a row's `variances`
    entry is its weight over the ridge penalty. Each step moves a row's `residuals` toward its
    label's indicator less its probabilities, by one Newton step on the dual along that line.
    """
    classes = len(offsets)
    for row in order:
        first, stop, length = np.uint32(starts[row]), np.uint32(starts[row + 1]), 0.0
        for k in range(classes):
            work[k] = offsets[k]
        for at in range(first, stop):
            length += values[at] * values[at]
        if classes < 8:  # too few for a SIMD vector: keep the sum in a register
            for k in range(classes):
                total = 0.0
                for at in range(first, stop):
                    total += values[at] * slopes[np.uint32(columns[at]), k]
                work[k] += total
        else:
            for at in range(first, stop):
                value, column = np.float32(values[at]), np.uint32(columns[at])
                for k in range(classes):
                    work[k] += value * slopes[column, k]
        best, total = work[0], 0.0
        for k in range(classes):
            best = max(best, work[k])
        for k in range(classes):
            work[k] = np.exp(max(work[k] - best, np.float32(-30)))
            total += work[k]
        squares, curvature = 0.0, 1e-12
        for k in range(classes):
            share, implied = work[k] / total, 1.0 * (labels[row] == k) - residuals[row, k]
            work[k] = implied - share
            squares += work[k] * work[k]
            curvature += work[k] * work[k] / max((share + implied) / 2, 1e-6)
        step = curvature / (curvature + variances[row] * length * squares)
        for k in range(classes):
            change = step * work[k] * variances[row]
            if abs(change) > LEAST_CHANGE:
                residuals[row, k] += step * work[k]
                for at in range(first, stop):
                    slopes[np.uint32(columns[at]), k] += change * values[at]
