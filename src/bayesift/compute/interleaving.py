"""The loop that turns separate columns into rows."""

from bayesift.arrays import Floats1, OutFloats2
from bayesift.compute.kernel import kernel

BAND = 8  # the columns that are written together, which fill a cache line


@kernel
def interleave(
    out: OutFloats2,
    first: int,
    a: Floats1,
    b: Floats1,
    c: Floats1,
    d: Floats1,
    e: Floats1,
    f: Floats1,
    g: Floats1,
    h: Floats1,
) -> None:
    """Write BAND columns to `out`, from its `first`. Those beyond its last overwrite that."""
    last = out.shape[1] - first - 1
    for row in range(len(out)):
        line = out[row, first:]
        line[0] = a[row]
        line[min(1, last)] = b[row]
        line[min(2, last)] = c[row]
        line[min(3, last)] = d[row]
        line[min(4, last)] = e[row]
        line[min(5, last)] = f[row]
        line[min(6, last)] = g[row]
        line[min(7, last)] = h[row]
