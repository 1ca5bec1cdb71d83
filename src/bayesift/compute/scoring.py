"""Loops that add evidence to a rows x classes array, and turn it into probabilities."""

import numpy as np

from bayesift.arrays import Floats1, Floats2, Ints1, Ints2, OutFloats1, OutFloats2
from bayesift.compute.kernel import inlined, kernel

# Values stop here, so that squares and their sums stay finite.
FARTHEST = 1e100
# Past this many standard deviations, the square that classes share would swamp their differences.
MOST_DEVIATIONS = 1e15
TILE = 128  # the rows that a loop works on at a time, so that they stay in the cache


@inlined
def clipped(value: float) -> float:
    """A standardised value held within MOST_DEVIATIONS. NaN stays NaN."""
    value = MOST_DEVIATIONS if value > MOST_DEVIATIONS else value
    return -MOST_DEVIATIONS if value < -MOST_DEVIATIONS else value


@inlined
def exp(x: float) -> float:
    """e**x for x <= 709, to 2e-13. Unlike the library's, it has no branch, so loops vectorise."""
    scaled = (np.float64(x) if x > -709.0 else -709.0) * 1.4426950408889634
    whole = np.floor(scaled + 0.5)
    r = (scaled - whole) * 0.6931471805599453
    series = 1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))
    series = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * series)))))
    # Adding 2**52 leaves the biased exponent in the low bits. At -709 it is 0, which gives 0.
    bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64) << 52
    return series * np.int64(bits).view(np.float64)  # type: ignore[no-any-return]


@inlined
def log(x: float) -> float:
    """The logarithm of a finite x >= 1e-307, to 1e-15. As `exp`, it lets loops vectorise."""
    bits = np.float64(x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor from sqrt(1/2) to sqrt(2)
    factor = np.int64(bits - (power << 52)).view(np.float64)
    s = (factor - 1) / (factor + 1)
    z = s * s
    series = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * series))))
    return 2 * s * series + 0.6931471805599453 * np.int32(power)


@kernel
def count_infinite(values: Floats1) -> int:
    count = 0
    for at in range(len(values)):
        count += abs(values[at]) == np.inf
    return count


@kernel
def normalise(scores: OutFloats2, offsets: Floats1, flat: OutFloats1) -> None:
    """Softmax of scores + offsets, in place. `flat` is the same memory as one line."""
    rows, classes = scores.shape
    for start in range(0, rows, TILE):
        stop = min(start + TILE, rows)
        tile, line = scores[start:stop], flat[start * classes : stop * classes]
        # Two classes are written out, so that their loops vectorise over the rows.
        pairs, others = (len(tile), 0) if classes == 2 else (0, len(tile))
        first, last = offsets[0], offsets[classes - 1]
        for row in range(pairs):
            lead = (line[2 * row] + first) - (line[2 * row + 1] + last)
            line[2 * row], line[2 * row + 1] = min(lead, 0.0), min(-lead, 0.0)
        for row in range(others):
            best = -np.inf
            for k in range(classes):
                score = tile[row, k] + offsets[k]
                tile[row, k] = score
                best = score if score > best else best
            for k in range(classes):
                tile[row, k] -= best
        for at in range(len(line)):
            line[at] = exp(line[at])
        for row in range(pairs):
            inverse = 1.0 / (line[2 * row] + line[2 * row + 1])
            line[2 * row] *= inverse
            line[2 * row + 1] *= inverse
        for row in range(others):
            total = 0.0
            for k in range(classes):
                total += tile[row, k]
            inverse = 1.0 / total
            for k in range(classes):
                tile[row, k] *= inverse


@kernel
def add_normals(
    numbers: Floats2,
    columns: Ints1,
    centre: Floats1,
    scale: Floats1,
    means: Floats2,
    curvature: Floats2,
    height: Floats2,
    work: OutFloats2,
    out: OutFloats2,
) -> None:
    """Add height - curvature * (z - mean)**2 over the observed columns.

    Rows are transposed a tile at a time, so that SIMD vectors run over rows. `work` has TILE
    columns, a row per class for the totals, and the rest for a band of columns.
    """
    classes = len(means)
    totals, band = work[:classes], work[classes:]
    for start in range(0, len(numbers), TILE):
        tile = numbers[start : start + TILE]
        rows = len(tile)
        for k in range(classes):
            for row in range(rows):
                totals[k, row] = 0.0
        for first in range(0, len(columns), len(band)):
            width = min(len(band), len(columns) - first)
            for j in range(width):
                column = np.uint32(columns[first + j])
                middle, factor = centre[first + j], scale[first + j]
                for row in range(rows):
                    band[j, row] = tile[row, column]
                for row in range(rows):
                    band[j, row] = clipped((band[j, row] - middle) * factor)
            for k in range(classes):
                for j in range(width):
                    mean, steepness = means[k, first + j], curvature[k, first + j]
                    top = height[k, first + j]
                    for row in range(rows):
                        away = band[j, row] - mean
                        totals[k, row] += top - steepness * (away * away) if away == away else 0.0
        target = out[start : start + TILE]
        for k in range(classes):
            for row in range(rows):
                target[row, k] += totals[k, row]


@kernel
def add_lookups(places: Ints2, values: Floats2, out: OutFloats2) -> None:
    """Add values[place] for each place of each row."""
    tables, classes = places.shape[1], values.shape[1]
    for row in range(len(places)):
        if classes < 8:  # too few for a SIMD vector: keep the sum in a register
            for k in range(classes):
                total = 0.0
                for table in range(tables):
                    total += values[np.uint32(places[row, table]), k]
                out[row, k] += total
        else:
            for table in range(tables):
                place = np.uint32(places[row, table])
                for k in range(classes):
                    out[row, k] += values[place, k]
