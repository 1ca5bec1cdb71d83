"""Loops for naive Bayes among the kept rows nearest to each new one.

Points are standardised numbers and then level codes, in single precision, with NaN if missing.
"""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats2,
    OutFloats3,
    OutInts1,
    Singles2,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.simd import (
    WIDTH,
    lane_sum,
    load,
    log,
    maximum,
    minimum,
    spread,
    store,
    unless_nan,
)

WORD = 64  # the kept rows are padded to a multiple of the bits in a word
AT_ONCE = 32  # neighbours that stay in the cache from one SIMD vector of columns to the next
TILE = 512  # kept rows whose distances stay in the cache from one column to the next
MISMATCH = 2.0  # the mean squared distance between two standardised numbers
MEAN_ROWS, VARIANCE_ROWS = 0.5, 10.0  # pseudo-counts at the neighbourhood's mean and variance
LEAST_VARIANCE, TAILS = 0.1, 6  # added to each variance; the Student-t's degrees of freedom


@kernel
def finish_distances(
    points: Singles2, columns: Singles2, numbers: int, relevance: Floats1, out: OutFloats2
) -> None:
    """Take from points x rows of distances the numbers that a point lacks, and add its levels.

    `columns` is columns x kept rows. A kept row's missing level is a mismatch.
    """
    for first in range(0, out.shape[1], TILE):
        rows = range(np.uint32(first), np.uint32(min(first + TILE, out.shape[1])))
        for at in range(len(points)):
            for column in range(len(columns)):
                value, factor = points[at, column], relevance[column]
                if column < numbers and value != value:
                    for row in rows:
                        other = np.float64(columns[column, row])
                        out[at, row] -= factor * (other * other if other == other else 1.0)
                elif column >= numbers and value == value:
                    for row in rows:
                        out[at, row] += 0.0 if columns[column, row] == value else MISMATCH * factor


@inlined
def _bandwidth(near: Floats2, count: int, start: float, wanted: float, reach: float) -> float:
    """The r at which weight * (1 - d / r) sums to `wanted`, or inf; d is a distance less `start`.

    `near` has a line of distances and one of weights, and `reach` is a bound on r. Solving as if
    all rows inside the last bound stayed inside only ever shrinks it, and ends at the exact answer.
    """
    while True:
        total = moment = 0.0
        for at in range(count):
            apart = near[0, at] - start
            total += near[1, at] if apart < reach else 0.0
            moment += near[1, at] * apart if apart < reach else 0.0
        following = moment / (total - wanted) * (1 + 1e-12) if total > wanted else reach
        if not following < reach:
            return reach
        reach = following


@inlined
def _draw_near(
    distances: Floats1,
    weights: Floats1,
    wanted: float,
    groups: int,
    rows: OutInts1,
    near: OutFloats2,
) -> int:
    """List the rows within the bandwidth, with their tapered weights in near[1], and count them.

    The nearest row of each of so many interleaved `groups` gives a bound on the bandwidth that few
    other rows are inside. Rows of no weight are passed over.
    """
    nearest = 1e300
    for group in range(groups):
        near[0, group], near[1, group] = 1e300, 0.0
    for first in range(0, len(weights), groups):
        for group in range(min(groups, len(weights) - first)):
            distance, weight = (
                distances[np.uint64(first + group)],
                weights[np.uint64(first + group)],
            )
            least, its_weight = near[0, group], near[1, group]
            nearer = (distance < least) & (weight > 0)
            near[0, group] = distance if nearer else least
            near[1, group] = weight if nearer else its_weight
    for group in range(groups):
        nearest = near[0, group] if near[0, group] < nearest else nearest
    start, count = nearest - 1e-12 * abs(nearest) - 1e-6, 0
    reach = _bandwidth(near, groups, start, wanted, np.inf)
    for first in range(0, len(weights), WORD):
        inside = np.uint64(0)
        for bit in range(WORD):
            inside |= np.uint64(distances[np.uint64(first + bit)] - start < reach) << np.uint64(bit)
        while inside:
            rest = inside & (inside - np.uint64(1))
            row = np.uint64(first + (np.float64(inside ^ rest).view(np.int64) >> 52) - 1023)
            rows[count], near[0, count], near[1, count] = row, distances[row], weights[row]
            inside, count = rest, count + 1
    reach, kept = _bandwidth(near, count, start, wanted, reach), 0
    for at in range(count):
        tapered = near[1, at] * (1 - (near[0, at] - start) * (1 / reach))
        rows[kept], near[1, kept] = rows[at], tapered
        kept += tapered > 0
    return kept


@kernel
def sum_neighbours(
    points: Singles2,
    kept: Singles2,
    caps: Floats1,
    labels: Ints1,
    weights: Floats1,
    wanted: float,
    groups: int,
    distances: Floats2,
    rows: OutInts1,
    near: OutFloats2,
    sizes: OutFloats2,
    sums: OutFloats3,
) -> None:
    """Add the tapered weight of each point's neighbours to sizes[point, class], and sum them.

    The `kept` rows are in the order of their classes, and padded to whole SIMD vectors, as the
    points are. Where a class has weight, sums[(point, class)] gets three lines over the columns:
    the weight where both have a value, and that times the difference and its square. A square is
    at most the column's cap, which makes it 1 where levels differ.
    `rows` and `near` are work space.
    """
    width, classes = kept.shape[1], sizes.shape[1]
    for at in range(len(points)):
        count, stop = _draw_near(distances[at], weights, wanted, groups, rows, near), 0
        while stop < count:
            first, label, size = stop, labels[rows[stop]], 0.0
            while stop < min(count, first + AT_ONCE) and labels[np.uint32(rows[stop])] == label:
                size, stop = size + near[1, stop], stop + 1
            cell, so_far = (at * classes + label) * 3 * width, WIDTH * (sizes[at, label] > 0)
            sizes[at, label] += size
            for j in range(0, width, WIDTH):
                point, cap = load(points, at * width + j, WIDTH), load(caps, j, WIDTH)
                seen, linear = load(sums, cell + j, so_far), load(sums, cell + width + j, so_far)
                square = load(sums, cell + 2 * width + j, so_far)
                for each in range(np.uint32(first), np.uint32(stop)):
                    apart, weight = load(kept, rows[each] * width + j, WIDTH) - point, near[1, each]
                    share, apart = unless_nan(apart, spread(weight)), unless_nan(apart, apart)
                    seen, linear = seen + share, linear + share * apart
                    square = square + share * minimum(apart * apart, cap)
                store(sums, cell + j, WIDTH, seen)
                store(sums, cell + width + j, WIDTH, linear)
                store(sums, cell + 2 * width + j, WIDTH, square)


@kernel
def add_local_evidence(
    sums: Floats3,
    sizes: Floats2,
    numbers: int,
    level_rows: float,
    whole: OutFloats2,
    out: OutFloats2,
) -> None:
    """Add the evidence of each point's sums, as `sum_neighbours` gives them.

    A number has a Student-t curve, and a level its share of the weight; none if no row has it.
    Each is shrunk toward the whole neighbourhood's, so a class with little weight is vague.
    `whole` is work space, as large as the sums of one class.
    """
    classes, width = out.shape[1], sums.shape[2]
    for at in range(len(out)):
        for j in range(0, 3 * width, WIDTH):
            total = spread(0.0)
            for k in range(classes):
                part = load(sums, (at * classes + k) * 3 * width + j, WIDTH * (sizes[at, k] > 0))
                total = total + part
            store(whole, j, WIDTH, total)
        for j in range(width):
            weight = max(whole[0, j], 1e-300)
            mean, square = whole[1, j] / weight, whole[2, j] / weight
            whole[0, j] = (whole[0, j] > 0) & ((j < numbers) | (1 - square > 1e-9))
            whole[1, j], whole[2, j] = mean, square - mean * mean if j < numbers else 1 - square
        vague = np.nan  # the evidence of every class without weight
        for k in range(classes):
            evidence, present = vague, sizes[at, k] > 0
            if present or vague != vague:
                cell = (at * classes + k) * 3 * width
                evidence = _evidence(sums, cell, WIDTH * present, whole, numbers, level_rows)
            out[at, k], vague = out[at, k] + evidence, vague if present else evidence


@inlined
def _evidence(
    sums: Floats3, cell: int, lanes: int, whole: Floats2, numbers: int, level_rows: float
) -> float:
    """Of the class whose sums start at `cell`, and which count as 0 if it has no `lanes`.

    The lines of `whole` are 1 for each column that gives evidence, the neighbourhood's mean, and
    its variance, or for a category its share of the point's level.
    """
    width, evidence, one, least = whole.shape[1], spread(0.0), spread(1.0), spread(1e-300)
    for j in range(0, numbers, WIDTH):
        seen, first = load(sums, cell + j, lanes), load(sums, cell + width + j, lanes)
        scatter = load(sums, cell + 2 * width + j, lanes) - first * first / (seen + least)
        scatter = scatter + spread(VARIANCE_ROWS) * load(whole, 2 * width + j, WIDTH)
        variance = scatter / (seen + spread(VARIANCE_ROWS)) + spread(LEAST_VARIANCE)
        first, seen = (
            first + spread(MEAN_ROWS) * load(whole, width + j, WIDTH),
            seen + spread(MEAN_ROWS),
        )
        base = one + first * first / (seen * seen * spread(1.0 * TAILS) * variance)
        for _ in range(TAILS + 1):
            variance = variance * base
        evidence = evidence - spread(0.5) * load(whole, j, numbers - j) * log(
            maximum(variance, least)
        )
    for j in range(numbers, width, WIDTH):
        left, rows = width - j, spread(level_rows)
        seen = load(sums, cell + j, min(lanes, left))
        matched = maximum(seen - load(sums, cell + 2 * width + j, min(lanes, left)), spread(0.0))
        share = (matched + rows * load(whole, 2 * width + j, left)) / (seen + rows)
        evidence = evidence + load(whole, j, left) * log(maximum(share, least))
    return lane_sum(evidence)
