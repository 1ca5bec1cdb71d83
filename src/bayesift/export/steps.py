"""The formulas of the steps, which change the rows before any form reads them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.spectra import FLAT, LEAST_SHARE, LEAST_VARIANCE
from bayesift.export.tensor import (
    HUGE,
    Tensor,
    TensorBlock,
    bounded,
    concatenated,
    first_greatest,
    interleaved,
    stacked,
)
from bayesift.forms.calendar import FARTHEST_DAY, LEVELS, Calendar, Instants
from bayesift.forms.imputation import BaggedTrees, Imputation
from bayesift.forms.markers import Markers
from bayesift.forms.scaling import Scaling
from bayesift.forms.spectra import LogRatios, SpectralFilter, Spectrum
from bayesift.table.spectra import LARGEST


def markers(step: Markers, rows: TensorBlock) -> TensorBlock:
    numbers = rows.numbers
    for value in step.values.tolist():
        numbers = rows.numbers.equals(value).where(np.nan, numbers)
    return replace(rows, numbers=numbers)


def scaling(step: Scaling, rows: TensorBlock) -> TensorBlock:
    if not len(step.centre):
        return rows
    apart = bounded(rows.numbers, step.centre, HUGE * step.spread) - step.centre
    scaled = apart.flush(1e-300 * step.spread) / step.spread
    return replace(rows, numbers=rows.numbers.unary("missing").where(rows.numbers, scaled))


def calendar(step: Calendar, rows: TensorBlock) -> TensorBlock:
    missing = {slot: rows.numbers[slot].unary("missing") for slot in step.slots}
    dates = {
        slot: Instants(absent.where(0.0, bounded(rows.numbers[slot], 0.0, FARTHEST_DAY)), _floor)
        for slot, absent in missing.items()
    }
    numbers = [rows.numbers]
    levels = [rows.levels] if rows.levels.shape[0] else []
    for feature in step.features:
        date, absent = dates[feature.slot], missing[feature.slot]
        if feature.part in LEVELS:
            levels.append(absent.where(0, date.part(feature.part).unary("whole") + 1).reshape(1))
            continue
        if feature.other is not None:
            value = missing[feature.other].where(np.nan, date.since(dates[feature.other]))
        elif feature.part == "capped":
            value = rows.numbers[feature.slot].at_most(feature.cap)
        else:
            value = date.part(feature.part)
        numbers.append(absent.where(np.nan, value).reshape(1))
    return replace(
        rows, numbers=concatenated(numbers), levels=concatenated(levels or [rows.levels])
    )


def _floor(values: Tensor) -> Tensor:
    """Some engines round a double to an integer, and others truncate it."""
    near = values.unary("whole").unary("real")
    return (near > values).where(near - 1.0, near)


def spectral_filter(step: SpectralFilter, rows: TensorBlock) -> TensorBlock:
    numbers = rows.numbers
    for spectrum in step.spectra if step.mixes_columns else ():
        slots = np.arange(spectrum.start, spectrum.stop)
        numbers = _replaced(numbers, slots, _preprocessed(spectrum, numbers[slots]))
    return replace(rows, numbers=numbers)


def _preprocessed(spectrum: Spectrum, curves: Tensor) -> Tensor:
    missing = curves.unary("missing")
    out = curves = missing.where(np.nan, bounded(curves, 0.0, LARGEST).flush(1 / LARGEST))
    if spectrum.taps is not None:
        (firsts, weights), places = spectrum.windows, np.arange(curves.shape[0] - 1)
        steps = curves[places + 1] - curves[places]
        out = steps[firsts] * weights[0]
        for at in range(1, len(weights)):
            out += steps[firsts + at] * weights[at]
    if spectrum.mean_shape is None:
        return out
    mean, deviation = _moments(curves, spectrum.mean_shape)
    return (out - mean if spectrum.taps is None else out) / deviation


def _moments(curves: Tensor, shape: Floats) -> tuple[Tensor, Tensor]:
    """As `Spectrum` has them. Each sum reads the row itself, so no engine holds a second copy."""
    missing, width = curves.unary("missing"), float(len(shape))

    def over_present(values: Tensor | Floats) -> Tensor:
        return missing.where(0.0, values).reduce("+")

    count = over_present(np.ones(len(shape)))
    level, middle = (over_present(each) / count.at_least(1.0) for each in (curves, shape))
    apart = shape - middle
    slope = over_present(curves * apart) / (over_present(apart * apart) + 1e-9)
    filled = missing.where(level + slope * apart, curves)
    mean = filled.reduce("+") / width
    residuals = (filled - mean).flush(1 / LARGEST)
    variance = (residuals * residuals).reduce("+") / width
    least = mean.flush(1 / LARGEST) * mean.flush(1 / LARGEST) * FLAT + LEAST_VARIANCE
    deviation = (variance > least).where(
        (variance.at_least(least).unary("log") * 0.5).unary("exp"), np.nan
    )
    return mean, (count >= LEAST_SHARE * width).where(deviation, np.nan)


def log_ratios(step: LogRatios, rows: TensorBlock) -> TensorBlock:
    values = rows.numbers[step.slots]
    missing = values.unary("missing")
    logs = missing.where(np.nan, values.at_least(step.floors).unary("log") - step.centres)
    count = missing.where(0.0, np.ones(len(step.slots))).reduce("+")
    mean = missing.where(0.0, logs).reduce("+") / count.at_least(1.0)
    mean = (count >= LEAST_SHARE * len(step.slots)).where(mean, np.nan)
    return replace(rows, numbers=_replaced(rows.numbers, step.slots, logs - mean))


def _replaced(numbers: Tensor, slots: Array, values: Tensor) -> Tensor:
    places = np.arange(numbers.shape[0])
    places[slots] = len(places) + np.arange(len(slots))
    return numbers.join(values)[places]


def imputation(step: Imputation, rows: TensorBlock) -> TensorBlock:
    def filled(
        values: Tensor,
        missing: Tensor,
        forests: Sequence[BaggedTrees | None],
        guess: Callable[[BaggedTrees, TensorBlock], Tensor],
    ) -> Tensor:
        columns = [
            values[at] if trees is None else missing[at].where(guess(trees, rows), values[at])
            for at, trees in enumerate(forests)
        ]
        return stacked(columns) if columns else values

    numbers = filled(rows.numbers, rows.numbers.unary("missing"), step.numbers, _mean)
    levels = filled(rows.levels, rows.levels.equals(0), step.categories, _majority)
    return replace(rows, numbers=numbers, levels=levels)


def _mean(trees: BaggedTrees, rows: TensorBlock) -> Tensor:
    """Summed in the step's own order: the last digit can decide a bin."""
    leaves, count = _leaves(trees, rows), len(trees.roots)
    shares, total = (leaves - leaves[0]) / float(count), rows.zero
    for tree in range(1, count):
        total += shares[tree]
    return leaves[0] + total


def _majority(trees: BaggedTrees, rows: TensorBlock) -> Tensor:
    leaves = _leaves(trees, rows)
    winner = first_greatest(leaves.reshape(-1, 1).equals(leaves).unary("count").reduce("+"))
    code = winner.equals(np.arange(len(trees.roots))).where(leaves, 0.0).reduce("+")
    return code.unary("whole") + 1


def _leaves(trees: BaggedTrees, rows: TensorBlock) -> Tensor:
    """Each tree's prediction. A node's is that of one child, so the deepest nodes come first."""
    depths = [trees.roots]
    while len(inner := depths[-1][trees.sources[depths[-1]] >= 0]):
        depths.append(trees.children[inner].T.ravel())
    below = rows.zero + trees.values[depths.pop()]
    if depths:
        orders = [order for order in trees.orders if order is not None]
        features = interleaved(
            np.array([order is None for order in trees.orders]),
            lambda chosen: rows.numbers[trees.slots[chosen]],
            lambda chosen: rows.levels[trees.slots[chosen]].read(orders),
        )
    for nodes in reversed(depths):
        is_inner = trees.sources[nodes] >= 0
        inner, leaves = nodes[is_inner], nodes[~is_inner]
        split_on, left = features[trees.sources[inner]], np.arange(len(inner))
        right = (split_on > trees.values[inner]).unary("count")
        right += split_on.unary("missing").unary("count") * (1 - trees.missing_left[inner])
        below = (right > 0).where(below[left + len(inner)], below[left])
        if len(leaves):
            order = np.argsort(~is_inner, kind="stable").argsort()
            below = below.join(rows.zero + trees.values[leaves])[order]
    return below
