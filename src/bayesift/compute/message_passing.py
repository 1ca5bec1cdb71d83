"""The sum-product algorithm over the missing nodes of a tree."""

import math

import numpy as np

from bayesift.arrays import Floats1, Ints1, Ints2, OutFloats2
from bayesift.compute.kernel import kernel

SMALL = 1e-100  # a product is rescaled below it, which leaves room for two more factors


@kernel
def sum_out_missing(
    slots: Ints2,
    nodes: Ints2,
    children: Ints1,
    inner: Ints1,
    shares: Floats1,
    work: OutFloats2,
    out: OutFloats2,
) -> None:
    """Add, for each connected set of missing nodes, the log of the sum over their slots of the
    tables that involve them.

    `slots` is nodes x rows, with 0 if missing. A line of `nodes` is the parent or -1, the node's
    size and its parent's (1 for a root), the start in `shares` of its slot x class x parent's slot
    table, and the range of its `children`. `inner` lists those with children, parents last. `work`
    has a line for each node's message and a last one, each as long as classes x any size.
    """
    classes, belief = out.shape[1], work[-1]
    for row in range(len(out)):
        for node in inner:
            if slots[node, row]:
                continue
            parent, size = nodes[node, 0], nodes[node, 1]
            width, start = nodes[node, 2], nodes[node, 3]
            given = 0 if parent < 0 else slots[parent, row]
            for k in range(classes):
                for slot in range(np.uint32(size)):
                    belief[slot] = 1.0
                for at in range(nodes[node, 4], nodes[node, 5]):
                    child, total = children[at], 0.0
                    if slots[child, row]:
                        first = np.uint64(
                            nodes[child, 3] + (slots[child, row] * classes + k) * size
                        )
                        for slot in range(np.uint32(size)):
                            belief[slot] *= shares[first + np.uint64(slot)]
                            total += belief[slot]
                    elif nodes[child, 4] < nodes[child, 5]:
                        for slot in range(np.uint32(size)):
                            belief[slot] *= work[child, k * size + slot]
                            total += belief[slot]
                    if 0 < total < SMALL:
                        out[row, k] += math.log(total)
                        for slot in range(np.uint32(size)):
                            belief[slot] /= total
                if parent < 0 or given:
                    total = 0.0
                    for slot in range(np.uint32(size)):
                        place = np.uint64(start + (slot * classes + k) * width + given)
                        total += belief[slot] * shares[place]
                    out[row, k] += math.log(max(total, 1e-300))
                    continue
                message = work[node, k * width : (k + 1) * width]
                for other in range(len(message)):
                    message[other] = 0.0
                for slot in range(np.uint32(size)):
                    first, factor = np.uint64(start + (slot * classes + k) * width), belief[slot]
                    for other in range(len(message)):
                        message[other] += factor * shares[first + np.uint64(other)]
