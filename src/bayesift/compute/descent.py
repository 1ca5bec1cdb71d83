"""Coordinate descent on a quadratic, within bounds."""

from bayesift.arrays import Floats1, Floats2, OutFloats1
from bayesift.compute.kernel import kernel


@kernel
def descend(
    hessian: Floats2, least: Floats1, sweeps: int, gradient: OutFloats1, step: OutFloats1
) -> None:
    """Move each entry of `step` in turn to its best value of `least` or more, so many times.

    `gradient` is that at `step`, and is kept so.
    """
    for _ in range(sweeps):
        for at in range(len(step)):
            best = max(step[at] - gradient[at] / hessian[at, at], least[at])
            change, step[at] = best - step[at], best
            for other in range(len(step) if change else 0):
                gradient[other] += change * hessian[at, other]
