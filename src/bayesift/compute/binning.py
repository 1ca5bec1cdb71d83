"""The loop that cuts sorted values into bins."""

import numpy as np

from bayesift.arrays import Floats2, OutFloats2, OutInts1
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
