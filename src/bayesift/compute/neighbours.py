"""Loops for naive Bayes among the kept rows nearest to each new one.

Points are standardised numbers and then level codes, in single precision, with NaN if missing.
"""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts1,
    OutSingles1,
    OutSingles2,
    Singles1,
    Singles2,
    Singles3,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.simd import (
    AHEAD,
    WIDTH,
    lane_sum,
    load,
    log,
    maximum,
    minimum,
    prefetch,
    spread,
    store,
    unless_nan,
)

WORD = 64  # kept rows in a tile: one for each bit of a word
AT_ONCE = 32  # neighbours that stay in the cache from one SIMD vector of columns to the next
LOOK_AHEAD = 12  # listed rows, whose values are asked for before they are needed
STRIP = 1024  # kept rows whose distances stay in the cache from one column to the next
LEAST_GAP = 1e-4  # ends the halving of a first reach, where many boxes hold the point
MEAN_ROWS, VARIANCE_ROWS = 0.5, 10.0  # pseudo-counts at the neighbourhood's mean and variance
LEAST_VARIANCE, TAILS = 0.1, 6  # added to each variance; the Student-t's degrees of freedom


@kernel
def finish_distances(
    points: Singles2, columns: Singles2, numbers: int, factors: Floats1, out: OutSingles2
) -> None:
    """Take from points x rows of distances the numbers that a point lacks, and add its levels.

    `columns` is columns x kept rows, and each has a factor. A missing level there is a mismatch.
    """
    zero, one = np.float32(0), np.float32(1)
    for first in range(0, out.shape[1], STRIP):
        rows = range(np.uint32(first), np.uint32(min(first + STRIP, out.shape[1])))
        for at in range(len(points)):
            for column in range(len(columns)):
                value, factor = points[at, column], np.float32(factors[column])
                if column < numbers and value != value:
                    for row in rows:
                        other = columns[column, row]
                        out[at, row] -= factor * (other * other if other == other else one)
                elif column >= numbers and value == value:
                    for row in rows:
                        out[at, row] += zero if columns[column, row] == value else factor


@kernel
def add_local_evidence(
    points: Singles2,
    distances: OutSingles2,
    errors: Floats1,
    kept: Singles2,
    columns: Singles2,
    boxes: Singles3,
    labels: Ints1,
    weights: Floats1,
    rough_weights: Singles1,
    metric: Floats2,
    numbers: int,
    wanted: float,
    level_rows: float,
    minima: OutSingles2,
    gaps: OutSingles1,
    tiles: OutInts1,
    rows: OutInts1,
    near: OutFloats2,
    lines: OutFloats2,
    sums: OutFloats3,
    nearest: OutFloats1,
    sizes: OutFloats2,
    out: OutFloats2,
) -> None:
    """Add the evidence of each point's columns, among its neighbours, to points x classes.

    The `kept` rows are padded to whole SIMD vectors, as the points are. `distances` are right to
    within each point's error, but for a constant. They only shortlist rows, which are then measured
    exactly. If the tiles have `boxes`, one line of distances is enough: it is filled here from the
    `columns`, for the tiles within a point's reach. Also writes each point's least squared
    distance, and adds its neighbours' tapered weights to sizes[point, class]. The arguments from
    `minima` to `sums` are work space.
    """
    for at in range(len(points)):
        point, rough = points[at], distances[at % len(distances)]
        bound = _box_gaps(point, boxes, metric, minima.shape[1], gaps)
        searched, reached = -1.0, 0
        for group in range(minima.shape[1]):
            minima[0, group], minima[1, group] = 1e30, 0.0
        while True:
            more = _list_tiles(gaps, searched, bound, tiles, reached)
            if more == reached:
                break
            if len(boxes):
                _tile_distances(point, columns, metric, numbers, tiles[reached:more], rough)
            _update_minima(rough, rough_weights, tiles[reached:more], minima)
            searched, reached = bound, more
            bound = _bound(minima, errors[at], wanted, near)
        count = _shortlist(rough, rough_weights, tiles[:reached], bound, rows)
        nearest[at] = _measure(point, kept, metric, numbers, rows[:count], lines, near)
        start, listed = nearest[at] - 1e-12 * abs(nearest[at]) - 1e-6, 0
        for each in range(count):
            near[1, each] = weights[np.uint32(rows[each])]
        shrinking = 1 / _bandwidth(near, count, start, wanted)
        for each in range(count):
            tapered = near[1, each] * (1 - (near[0, each] - start) * shrinking)
            rows[listed], near[1, listed] = rows[each], tapered
            listed += tapered > 0
        _sum_by_class(point, kept, metric, labels, rows[:listed], near, sizes[at], sums)
        _summarize_whole(sums, sizes[at], numbers, lines)
        vague = np.nan  # the evidence of every class without weight
        for k in range(out.shape[1]):
            evidence, present = vague, sizes[at, k] > 0
            if present or vague != vague:
                cell = k * 3 * kept.shape[1]
                evidence = _evidence(sums, cell, WIDTH * present, lines, numbers, level_rows)
            out[at, k], vague = out[at, k] + evidence, vague if present else evidence


@inlined
def _box_gaps(
    point: Singles1, boxes: Singles3, metric: Floats2, rows: int, gaps: OutSingles1
) -> float:
    """Write the least squared distance to each tile's box, and return one within which the tiles
    hold little more than so many rows. `boxes` is columns x (low, high) x tiles."""
    zero, limit = np.float32(0), np.float32(0)
    for tile in range(len(gaps)):
        gaps[tile] = zero
    for j in range(len(boxes)):
        value, factor, cap = point[j], np.float32(metric[0, j]), np.float32(metric[1, j])
        for tile in range(len(gaps) if value == value else 0):
            apart = max(boxes[j, 0, tile] - value, value - boxes[j, 1, tile], zero)
            gaps[tile] += factor * min(apart * apart, cap)
    for tile in range(len(gaps)):
        limit += gaps[tile]
    while limit > LEAST_GAP:
        half, inside = limit * np.float32(0.5), 0
        for tile in range(len(gaps)):
            inside += gaps[tile] <= half
        if inside * WORD < rows:
            break
        limit = half
    return np.float64(limit)


@inlined
def _list_tiles(gaps: Singles1, low: float, high: float, tiles: OutInts1, count: int) -> int:
    """Add the tiles with low < gap <= high to a list of `count`, and return its new length."""
    for tile in range(len(gaps)):
        tiles[np.uint64(count)] = tile
        count += 1 if low < gaps[tile] <= high else 0
    return count


@inlined
def _tile_distances(
    point: Singles1,
    columns: Singles2,
    metric: Floats2,
    numbers: int,
    tiles: Ints1,
    out: OutSingles1,
) -> None:
    """As `_measure`, in single precision, for the rows of some tiles."""
    for tile in tiles:
        for bit in range(WORD):
            out[np.uint64(tile * WORD + bit)] = 0
    for j in range(len(columns)):
        value, factor, cap = point[j], np.float32(metric[0, j]), np.float32(metric[1, j])
        unknown = np.float32(value * value + 1 if j < numbers else 1)
        for each in range(len(tiles) if value == value else 0):
            first = tiles[each] * WORD
            for bit in range(WORD):
                apart = columns[j, np.uint64(first + bit)] - value
                square = min(apart * apart, cap) if apart == apart else unknown
                out[np.uint64(first + bit)] += factor * square


@inlined
def _update_minima(
    distances: Singles1, weights: Singles1, tiles: Ints1, minima: OutSingles2
) -> None:
    """Keep the distance and weight of the nearest row with weight, in many interleaved groups."""
    first = 0
    for tile in tiles:
        for bit in range(WORD):
            row, group = np.uint64(tile * WORD + bit), np.uint64(first + bit)
            distance, weight = distances[row], weights[row]
            best, its_weight = minima[0, group], minima[1, group]
            nearer = (distance < best) & (weight > 0)
            minima[0, group] = distance if nearer else best
            minima[1, group] = weight if nearer else its_weight
        first = first + WORD if first + WORD < minima.shape[1] else 0


@inlined
def _bound(minima: Singles2, error: float, wanted: float, near: OutFloats2) -> float:
    """A distance beyond the bandwidth, that few rows but the groups' nearest are inside."""
    groups, least = minima.shape[1], np.inf
    for group in range(groups):
        near[0, group], near[1, group] = minima[0, group], minima[1, group]
    for group in range(groups):
        least = near[0, group] if near[0, group] < least else least
    return least + _bandwidth(near, groups, least - 2 * error, wanted)


@inlined
def _shortlist(
    distances: Singles1, weights: Singles1, tiles: Ints1, bound: float, rows: OutInts1
) -> int:
    """List and count the tiles' rows that have weight and are within the bound."""
    count, limit = 0, np.float32(bound)
    for tile in tiles:
        first, inside = tile * WORD, np.uint64(0)
        for bit in range(WORD):
            inside |= np.uint64(distances[np.uint64(first + bit)] <= limit) << np.uint64(bit)
        while inside:
            rest = inside & (inside - np.uint64(1))
            rows[count] = row = first + (np.float64(inside ^ rest).view(np.int64) >> 52) - 1023
            inside, count = rest, count + (weights[np.uint64(row)] > 0)
    return count


@inlined
def _measure(
    point: Singles1,
    kept: Singles2,
    metric: Floats2,
    numbers: int,
    rows: Ints1,
    lines: OutFloats2,
    near: OutFloats2,
) -> float:
    """Write in near[0] the squared distances of some rows, and return the least.

    `metric` has each column's factor, and the cap on its square, which is 1 for a category. A kept
    row's missing value counts as one drawn at random, and the point's own are skipped.
    """
    width, offset, least = len(point), 0.0, np.inf
    for j in range(width):
        value = np.float64(point[j])
        lines[0, j] = metric[0, j] if value == value else 0.0
        lines[1, j] = value * value + 1 if (value == value) & (j < numbers) else 1.0
        offset += lines[0, j] * lines[1, j]
    for at in range(len(rows)):
        total, soon = spread(0.0), rows[min(at + LOOK_AHEAD, len(rows) - 1)] * width - AHEAD
        for j in range(0, width, WIDTH):
            prefetch(kept, soon + j)
            apart = load(kept, rows[at] * width + j, WIDTH) - load(point, j, WIDTH)
            square = minimum(apart * apart, load(metric, width + j, WIDTH))
            excess = unless_nan(apart, square - load(lines, width + j, WIDTH))
            total = total + load(lines, j, WIDTH) * excess
        near[0, at] = distance = offset + lane_sum(total)
        least = distance if distance < least else least
    return least


@inlined
def _bandwidth(near: Floats2, count: int, start: float, wanted: float) -> float:
    """The r at which weight * (1 - d / r) sums to `wanted`, or inf; d is a distance less `start`.

    `near` has a line of distances and one of weights. Solving as if all rows inside the last r
    stayed inside only ever shrinks it, so a few rounds end at the exact answer.
    """
    reach = np.inf
    while True:
        total = moment = 0.0
        for at in range(count):
            apart, weight = near[0, at] - start, near[1, at]
            weight = weight if apart < reach else 0.0
            total, moment = total + weight, moment + weight * apart
        following = moment / (total - wanted) * (1 + 1e-12) if total > wanted else reach
        if not following < reach:
            return reach
        reach = following


@inlined
def _sum_by_class(
    point: Singles1,
    kept: Singles2,
    metric: Floats2,
    labels: Ints1,
    rows: Ints1,
    near: Floats2,
    sizes: OutFloats1,
    sums: OutFloats3,
) -> None:
    """Add the weights in near[1] to each class's size. If it has any, its sums get three lines over
    the columns: the weight where both have a value, and that times the difference and its square.
    """
    width, stop = len(point), 0
    while stop < len(rows):
        first, label, size = stop, labels[rows[stop]], 0.0
        while stop < min(len(rows), first + AT_ONCE) and labels[np.uint32(rows[stop])] == label:
            size, stop = size + near[1, stop], stop + 1
        cell, so_far = label * 3 * width, WIDTH * (sizes[label] > 0)
        sizes[label] += size
        for j in range(0, width, WIDTH):
            centre, cap = load(point, j, WIDTH), load(metric, width + j, WIDTH)
            seen, linear = load(sums, cell + j, so_far), load(sums, cell + width + j, so_far)
            square = load(sums, cell + 2 * width + j, so_far)
            for each in range(np.uint32(first), np.uint32(stop)):
                apart, weight = load(kept, rows[each] * width + j, WIDTH) - centre, near[1, each]
                share, apart = unless_nan(apart, spread(weight)), unless_nan(apart, apart)
                seen, linear = seen + share, linear + share * apart
                square = square + share * minimum(apart * apart, cap)
            store(sums, cell + j, WIDTH, seen)
            store(sums, cell + width + j, WIDTH, linear)
            store(sums, cell + 2 * width + j, WIDTH, square)


@inlined
def _summarize_whole(sums: Floats3, sizes: Floats1, numbers: int, whole: OutFloats2) -> None:
    """Write three lines over the columns: 1 for each that gives evidence, the neighbourhood's mean,
    and its variance, or for a category its share of the point's level."""
    width = whole.shape[1]
    for j in range(0, 3 * width, WIDTH):
        total = spread(0.0)
        for k in range(len(sizes)):
            total = total + load(sums, k * 3 * width + j, WIDTH * (sizes[k] > 0))
        store(whole, j, WIDTH, total)
    for j in range(width):
        weight = max(whole[0, j], 1e-300)
        mean, square = whole[1, j] / weight, whole[2, j] / weight
        whole[0, j] = (whole[0, j] > 0) & ((j < numbers) | (1 - square > 1e-9))
        whole[1, j], whole[2, j] = mean, square - mean * mean if j < numbers else 1 - square


@inlined
def _evidence(
    sums: Floats3, cell: int, lanes: int, whole: Floats2, numbers: int, level_rows: float
) -> float:
    """Of the class whose sums start at `cell`, and which count as 0 if it has no `lanes`.

    A number has a Student-t curve, and a level its share of the weight; none if no row has it.
    Each is shrunk toward the `whole` neighbourhood's, so a class with little weight is vague.
    """
    width, evidence, one, least = whole.shape[1], spread(0.0), spread(1.0), spread(1e-300)
    for j in range(0, numbers, WIDTH):
        seen, first = load(sums, cell + j, lanes), load(sums, cell + width + j, lanes)
        scatter = load(sums, cell + 2 * width + j, lanes) - first * first / (seen + least)
        scatter = scatter + spread(VARIANCE_ROWS) * load(whole, 2 * width + j, WIDTH)
        variance = scatter / (seen + spread(VARIANCE_ROWS)) + spread(LEAST_VARIANCE)
        first = first + spread(MEAN_ROWS) * load(whole, width + j, WIDTH)
        seen = seen + spread(MEAN_ROWS)
        base = one + first * first / (seen * seen * spread(1.0 * TAILS) * variance)
        for _ in range(TAILS + 1):
            variance = variance * base
        logs = log(maximum(variance, least))
        evidence = evidence - spread(0.5) * load(whole, j, numbers - j) * logs
    for j in range(numbers, width, WIDTH):
        left, rows = width - j, spread(level_rows)
        seen = load(sums, cell + j, min(lanes, left))
        matched = maximum(seen - load(sums, cell + 2 * width + j, min(lanes, left)), spread(0.0))
        share = (matched + rows * load(whole, 2 * width + j, left)) / (seen + rows)
        evidence = evidence + load(whole, j, left) * log(maximum(share, least))
    return lane_sum(evidence)
