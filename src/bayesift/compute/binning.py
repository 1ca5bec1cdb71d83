"""Loops that cut a line of values into bins."""

import numpy as np

from bayesift.arrays import Floats2, OutFloats2, OutInts1, OutInts2
from bayesift.compute.kernel import kernel


@kernel
def write_quantile_edges(
    lines: Floats2, reached: Floats2, bins: int, ends: OutInts1, edges: OutFloats2, counts: OutInts1
) -> None:
    """Write the edges of `edges_of_sorted` and their count, for columns x rising values.

    `reached` is the running weight of each line, or of all alike. `ends` is work space.
    """
    for column in range(len(lines)):
        line, running = lines[column], reached[min(column, len(reached) - 1)]
        cuts, present = 0, 0
        for row in range(len(line)):
            present += line[row] == line[row]
        for row in range(present - 1):
            ends[np.uint32(cuts)] = row
            cuts += line[row] < line[row + 1]
        counts[column] = count = 0
        if not cuts:
            continue
        ends[cuts], most = present - 1, running[present - 1] / bins
        total = mass = min(running[ends[0]], most)
        for at in range(cuts):
            total += min(running[np.uint32(ends[at + 1])] - running[np.uint32(ends[at])], most)
        passed, scale = 0.0, bins / total * (1 + 1e-12)
        for at in range(cuts):
            row = ends[at]
            following = min(running[np.uint32(ends[at + 1])] - running[np.uint32(row)], most)
            if cuts < bins or mass * scale >= passed + 1 or following >= most:
                middle = line[row] / 2 + line[row + 1] / 2
                edges[column, count] = middle if middle > line[row] else line[row + 1]
                count, passed = count + 1, np.floor(mass * scale)
            mass += following
        counts[column] = count


@kernel
def write_best_runs(
    sums: Floats2, price: float, best: OutFloats2, firsts: OutInts2, runs: OutInts1
) -> None:
    """Write the run of each item, as `best_runs` defines them.

    `sums` has running sums over the items, from 0: of their weights, and then of weight * value.
    best[n, end] takes the gain of the best n + 1 runs of the items before `end`, and firsts[n, end]
    the start of their last. The last line of `best` is work space.
    """
    most, gains = len(firsts), best[-1]
    for end in range(1, len(runs) + 1):
        for start in range(end):
            gains[start] = 0.0
        for line in range(1, len(sums)):
            for start in range(end):
                gains[start] += (sums[line, end] - sums[line, start]) ** 2
        for start in range(end):
            gains[start] = gains[start] / max(2 * (sums[0, end] - sums[0, start]), 1e-9) - price
        best[0, end] = gains[0]
        for cuts in range(1, most):
            top, first = -1e300, 0
            for start in range(cuts, end):
                gain = best[cuts - 1, start] + gains[start]
                if gain > top:
                    top, first = gain, start
            best[cuts, end], firsts[cuts, end] = top, first
    cuts, end = 0, len(runs)
    while cuts + 1 < min(most, end) and best[cuts + 1, end] > best[cuts, end]:
        cuts += 1
    for run in range(cuts, -1, -1):
        for item in range(firsts[run, end], end):
            runs[item] = run
        end = firsts[run, end]
