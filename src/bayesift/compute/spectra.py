"""The loop that preprocesses spectra, a row at a time."""

import numpy as np

from bayesift.arrays import Floats, Floats1, Floats2, OutFloats1, OutFloats2
from bayesift.compute.kernel import inlined, kernel
from bayesift.compute.scoring import FARTHEST
from bayesift.compute.simd import (
    WIDTH,
    Vector,
    lane_sum,
    load,
    maximum,
    minimum,
    spread,
    spread_from,
    store,
)

LEAST_SHARE = 0.25  # of its values, which a row needs for any to be corrected
# A spectrum is flat if its variance is under this share of its squared mean, plus LEAST_VARIANCE.
FLAT, LEAST_VARIANCE = 1e-24, 1e-120


@kernel
def filter_spectra(
    start: int, shape: Floats1, weights: Floats2, curve: OutFloats1, numbers: OutFloats2
) -> None:
    """Preprocess in place the numbers from slot `start`, as `forms.spectra.Spectrum` defines it.

    The mean `shape` is empty without the standard normal variate. The `weights` of the steps are
    (window - 1) x channels, and empty without a derivative. `curve` has room for the channels.
    """
    width, most, least = len(curve), spread(FARTHEST), spread(-FARTHEST)
    for row in range(len(numbers)):
        top, total = row * numbers.shape[1] + start, spread(0.0)
        for at in range(0, width, WIDTH):
            values = maximum(least, minimum(most, load(numbers, top + at, width - at)))
            store(curve, at, width - at, values)
            store(numbers, top + at, width - at, values)
            total = total + values
        if len(weights):
            _differentiate(curve, weights, numbers, top)
        if len(shape):
            mean = lane_sum(total) / width
            mean = mean if mean == mean else _fill(curve, shape)
            squares = 0.0
            for at in range(width):
                squares += (curve[at] - mean) * (curve[at] - mean)
            variance = squares / width
            varies = variance > FLAT * mean * mean + LEAST_VARIANCE
            scale = spread(1 / np.sqrt(variance) if varies else np.nan)
            centre = spread(0.0 if len(weights) else mean)
            for at in range(0, width, WIDTH):
                values = load(numbers, top + at, width - at)
                store(numbers, top + at, width - at, (values - centre) * scale)


@inlined
def _differentiate(curve: Floats, weights: Floats, out: Floats, top: int) -> None:
    """Write from out[top]. The sum is over steps, so that a flat stretch gives 0. The channels at
    either end share one window."""
    (taps, width), first = weights.shape, 0
    for stop in (taps // 2, width - taps // 2, width):
        sliding = first > 0 and stop < width
        for at in range(first, stop, WIDTH):
            total, place = spread(0.0), max(min(at - taps // 2, width - taps - 1), 0)
            before = load(curve, place, stop - at) if sliding else spread_from(curve, place)
            for tap in range(taps):
                place += 1
                after = load(curve, place, stop - at) if sliding else spread_from(curve, place)
                step = _rounded(after - before) * load(weights, tap * width + at, stop - at)
                total, before = _rounded(total + _rounded(step)), after
            store(out, top + at, stop - at, total)
        first = stop


@inlined
def _rounded(vector: Vector) -> Vector:
    """A bound that no value reaches, across which the compiler can neither fuse nor reorder. An
    exported model then gets the same derivative to the last bit, and so the same bin."""
    return minimum(spread(1e300), vector)


@inlined
def _fill(curve: Floats, shape: Floats) -> float:
    """Fill the missing values by regressing the curve on the shape, and give its mean. That is NaN
    if too few are present."""
    count = level = middle = squares = products = total = 0.0
    for at in range(len(curve)):
        if curve[at] == curve[at]:
            count, level, middle = count + 1, level + curve[at], middle + shape[at]
    if count < LEAST_SHARE * len(curve):
        return np.nan
    for at in range(len(curve)):
        if curve[at] == curve[at]:
            apart = shape[at] - middle / count
            squares, products = squares + apart * apart, products + curve[at] * apart
    for at in range(len(curve)):
        if curve[at] != curve[at]:
            curve[at] = level / count + products / (squares + 1e-9) * (shape[at] - middle / count)
        total += curve[at]
    return total / len(curve)
