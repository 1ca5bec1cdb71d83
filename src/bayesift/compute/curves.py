"""Loops that smooth the counts of single columns into lifts, p(class | slot) / p(class).

Counts are classes x places. Column j has the places from starts[j] to starts[j + 1], of which the
first is that of missing values, and is ignored. `lifts` is 1 or 2 x classes x places. The first
table is from all the counts. With a second, a row is left out: the first then serves the other
classes of that row, and the second its own class.
"""

import numpy as np

from bayesift.arrays import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
)
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import exp, log
from bayesift.compute.simd import WIDTH, load, spread, store

REACH = 6.0  # a slot farther off would count for less than the rounding of the slot's own rows
CLASS_ROWS, NORMAL_ROWS = 1.0, 2.0  # pseudo-counts: in each class, and in a normal curve
OVERALL_ROWS = 3.0  # at the overall variance, so that classes that fill one bin each have some


@inlined
def multiply(
    left: Floats1,
    start: int,
    step: int,
    lines: int,
    right: Floats1,
    first: int,
    depth: int,
    width: int,
    out: OutFloats2,
    target: int,
    out_step: int,
) -> None:
    """A small matrix product: lines x depth of `left` from `start`, its lines `step` apart, times
    depth x width of `right` from `first`. It goes to `out` from `target`, lines `out_step` apart.
    """
    for line in range(0, lines, 2):
        below = min(line + 1, lines - 1)
        for j in range(0, width, 2 * WIDTH):
            a = b = c = d = spread(0.0)
            near, far = width - j, width - j - WIDTH
            for at in range(depth):
                one = spread(left[np.uint64(start + line * step + at)])
                two = spread(left[np.uint64(start + below * step + at)])
                place = first + at * width + j
                low, high = load(right, place, near), load(right, place + WIDTH, far)
                a, b, c, d = a + one * low, b + one * high, c + two * low, d + two * high
            store(out, target + line * out_step + j, near, a)
            store(out, target + line * out_step + j + WIDTH, far, b)
            store(out, target + below * out_step + j, near, c)
            store(out, target + below * out_step + j + WIDTH, far, d)


@kernel
def write_nearness(
    rows: Floats1,
    starts: Ints1,
    widths: Floats1,
    offsets: Ints1,
    weighted: bool,
    ranks: OutFloats1,
    out: OutFloats1,
) -> None:
    """Write each column's slot x slot Gaussian kernel on mid-ranks, from offsets[column] on.

    `rows` is the count in each place, and `widths` are standard deviations in rows. A width of 0
    gives the identity. If `weighted`, a line is multiplied by `rows` and then sums to 1.
    """
    for column in range(len(widths)):
        first, size = np.uint32(starts[column]), np.uint32(starts[column + 1] - starts[column])
        if offsets[column] == offsets[column + 1]:
            continue
        passed, width = 0.0, widths[column] * 2**0.5
        for slot in range(size):
            middle, passed = passed + rows[first + slot] / 2, passed + rows[first + slot]
            ranks[slot] = middle / width if width > 0 else 2 * REACH * slot
        ranks[0] = -2 * REACH
        for one in range(size):
            line, rank, total = np.uint64(offsets[column] + one * size), ranks[one], 0.0
            for other in range(size):
                square = (ranks[other] - rank) * (ranks[other] - rank)
                height = exp(-square) if (square <= REACH * REACH) & (one > 0) else 0.0
                height *= rows[first + other] if weighted else 1.0
                out[line + np.uint64(other)], total = height, total + height
            scale = 1 / total if total > 0 else 0.0
            for other in range(size if weighted else np.uint32(0)):
                out[line + np.uint64(other)] *= scale


@kernel
def write_local_lifts(
    counts: Floats2,
    starts: Ints1,
    sizes: Floats2,
    offsets: Ints1,
    nearness: Floats1,
    drop: float,
    slot_rows: float,
    rows: OutFloats1,
    lifts: OutFloats3,
) -> None:
    """From the rows in each slot, and from those near it if the column has a `nearness`.

    `sizes` is columns x classes of rows, and `drop` the weight that is left out. Each slot gets
    `slot_rows` at the prior, and each class CLASS_ROWS spread as all rows are. So a slot without
    rows, and a class that never shows the column, have a lift of 1. `rows` is work space.
    """
    (classes, places), flat, near = counts.shape, counts.reshape(-1), lifts[0]
    for column in range(len(sizes)):
        start, size = starts[column], starts[column + 1] - starts[column]
        slots, total = range(np.uint32(start), np.uint32(start + size)), -drop
        at = offsets[column]
        if at < offsets[column + 1]:
            multiply(flat, start, places, classes, nearness, at, size, size, near, start, places)
        else:
            for k in range(classes):
                for place in slots:
                    near[k, place] = counts[k, place]
        for place in slots:
            rows[place] = -drop
        for k in range(classes):
            total += sizes[column, k]
            for place in slots:
                rows[place] += near[k, place]
        total, rows[start] = max(total, 1.0), 0.0
        for table in range(len(lifts) - 1, -1, -1):
            for k in range(classes):
                scale = 1 / (max(sizes[column, k] - table * drop, 0.0) + CLASS_ROWS)
                for place in slots:
                    count = near[k, place] - table * drop
                    smoothed = (count if count > 0 else 0.0) * total + CLASS_ROWS * rows[place]
                    lift = (smoothed * scale + slot_rows) / (rows[place] + slot_rows)
                    lifts[table, k, place] = lift if rows[place] > 0 else 1.0


@kernel
def write_normal_lifts(
    counts: Floats2,
    starts: Ints1,
    columns: Ints1,
    sizes: Floats2,
    edges: Floats1,
    edge_starts: Ints1,
    work: OutFloats2,
    lifts: OutFloats3,
) -> None:
    """For some `columns`: from normal curves of one variance, fitted to the middles of the bins.

    `sizes` is columns x classes of rows. `work` has four lines, for places or classes.
    """
    classes, means, nearest, mixture, middles = len(counts), work[0], work[1], work[2], work[3]
    for column in columns:
        slots = range(np.uint32(starts[column] + 1), np.uint32(starts[column + 1]))
        _write_middles(edges, edge_starts[column], edge_starts[column + 1], middles, starts[column])
        total, curvature = _fit_normals(counts, slots, sizes[column], middles, means)
        for place in slots:
            nearest[place], mixture[place] = 1e250, 1e-300
        for k in range(classes):
            if sizes[column, k] > 0:
                for place in slots:
                    square = curvature * (middles[place] - means[k]) * (middles[place] - means[k])
                    nearest[place] = square if square < nearest[place] else nearest[place]
        for table in range(len(lifts)):
            for k in range(classes):
                size, mean = sizes[column, k], means[k]
                # Without one of its rows, a class's mean is farther from that row by n / (n - 1).
                steepness = curvature * (size / (size - table)) ** 2 if size > table else 0.0
                for place in slots:
                    power = nearest[place] - steepness * (middles[place] - mean) ** 2
                    lifts[table, k, place] = exp(0.0 if power > 0 else max(power, -600.0))
                    mixture[place] += 0.0 if table else size / total * lifts[table, k, place]
            for k in range(classes):
                known = sizes[column, k] > table
                for place in slots:
                    smoothed = total * lifts[table, k, place] / mixture[place] + NORMAL_ROWS
                    lifts[table, k, place] = (
                        smoothed * (1 / (total + NORMAL_ROWS)) if known else 1.0
                    )


@inlined
def _write_middles(edges: Floats1, first: int, stop: int, middles: OutFloats1, start: int) -> None:
    """Of each bin, on a scale of about 1. The two open bins are as wide as their neighbours."""
    count, centre = stop - first, edges[(first + stop) // 2] / 2
    extent = max(max(centre - edges[first] / 2, edges[stop - 1] / 2 - centre), 1e-300)
    for at in range(count):  # each edge, for now in the place of the bin that ends at it
        middles[start + 1 + at] = (edges[first + at] / 2 - centre) / extent
    middles[start + 1 + count] = 2 * middles[start + count] - middles[start + count - 1]
    lower = 2 * middles[start + 1] - middles[start + 2]
    for place in range(start + 1, start + count + 2):
        middles[place], lower = (lower + middles[place]) / 2, middles[place]


@inlined
def _fit_normals(
    counts: Floats2, slots: range, sizes: Floats1, middles: Floats1, means: OutFloats1
) -> tuple[float, float]:
    """Write the classes' means. Returns the count of rows, and 1 / (2 * the pooled variance)."""
    total = overall = within = between = 0.0
    for k in range(len(sizes)):
        moment = 0.0
        for place in slots:
            moment += counts[k, place] * middles[place]
        means[k] = mean = moment / sizes[k] if sizes[k] > 0 else 0.0
        total, overall = total + sizes[k], overall + moment
        for place in slots:
            within += counts[k, place] * (middles[place] - mean) ** 2
    total = max(total, 1.0)
    for k in range(len(sizes)):
        between += sizes[k] * (means[k] - overall / total) ** 2
    scatter = within + OVERALL_ROWS * (within + between) / total
    return total, 0.5 / max(scatter / (total + OVERALL_ROWS), 1e-200)


@kernel
def add_column_gains(
    lifts: Floats3,
    test: Floats2,
    starts: Ints1,
    priors: Floats2,
    mixture: OutFloats1,
    gains: OutFloats1,
) -> None:
    """Add each column's log of p(class | slot) / p(class), summed over the `test` counts.

    `priors` is columns x classes, and `mixture` is work space.
    """
    last = len(lifts) - 1
    for column in range(len(gains)):
        slots, gain = range(np.uint32(starts[column] + 1), np.uint32(starts[column + 1])), 0.0
        for place in slots:
            mixture[place] = 0.0
        for k in range(len(test)):
            for place in slots:
                mixture[place] += priors[column, k] * lifts[0, k, place]
        for k in range(len(test)):
            for place in slots:
                lift = lifts[last, k, place]
                total = mixture[place] + priors[column, k] * (lift - lifts[0, k, place])
                gain += test[k, place] * log(lift / total if total > 0 else 1.0)
        gains[column] += gain


@kernel
def add_contrasts(
    slots: Ints2,
    parts: Ints2,
    firsts: Ints1,
    labels: Ints1,
    logs: Floats1,
    places: int,
    to_label: int,
    out: OutFloats3,
) -> None:
    """Add to out[term, rival, row] the log lift of the row's rival class, less that of its label.

    Each of `parts` is a term, an axis of the axes x rows `slots`, and a start. A row's place in
    `logs` is that start, its slot and its own entry in `firsts`. Classes are `places` apart, and
    the table for a row's label is `to_label` further on.
    """
    for part in range(len(parts)):
        term, axis, start = np.uint32(parts[part, 0]), np.uint32(parts[part, 1]), parts[part, 2]
        for rival in range(out.shape[1]):
            for row in range(len(labels)):
                place, label = start + firsts[row] + slots[axis, row], labels[row]
                other = logs[np.uint64(place + (rival + (rival >= label)) * places)]
                out[term, rival, row] += other - logs[np.uint64(place + label * places + to_label)]
