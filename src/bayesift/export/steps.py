"""The formulas of the steps, which change the rows before any form reads them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayesift.export.tensor import (
    HUGE,
    Tensor,
    TensorBlock,
    bounded,
    first_greatest,
    joined,
    merged,
    stacked,
)
from bayesift.forms.calendar import FARTHEST_DAY, LEVELS, Calendar, Instants
from bayesift.forms.imputation import BaggedTrees, Imputation
from bayesift.forms.markers import Markers
from bayesift.forms.scaling import Scaling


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
    return replace(rows, numbers=joined(numbers), levels=joined(levels or [rows.levels]))


def _floor(values: Tensor) -> Tensor:
    """Some engines round a double to an integer, and others truncate it."""
    near = values.unary("whole").unary("real")
    return (near > values).where(near - 1.0, near)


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
    levels = filled(rows.levels, rows.levels.equals(0), step.categories, _vote)
    return replace(rows, numbers=numbers, levels=levels)


def _mean(trees: BaggedTrees, rows: TensorBlock) -> Tensor:
    """Summed in the step's own order: the last digit can decide a bin."""
    leaves, count = _leaves(trees, rows), len(trees.roots)
    shares, total = (leaves - leaves[0]) / float(count), rows.zero
    for tree in range(1, count):
        total += shares[tree]
    return leaves[0] + total


def _vote(trees: BaggedTrees, rows: TensorBlock) -> Tensor:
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
        features = merged(
            np.array([order is None for order in trees.orders]),
            lambda chosen: rows.numbers[trees.slots[chosen]],
            lambda chosen: rows.levels[trees.slots[chosen]].read(orders),
        )
    for nodes in reversed(depths):
        is_inner = trees.sources[nodes] >= 0
        inner, leaves = nodes[is_inner], nodes[~is_inner]
        asked, left = features[trees.sources[inner]], np.arange(len(inner))
        right = (asked > trees.values[inner]).unary("count")
        right += asked.unary("missing").unary("count") * (1 - trees.missing_left[inner])
        below = (right > 0).where(below[left + len(inner)], below[left])
        if len(leaves):
            order = np.argsort(~is_inner, kind="stable").argsort()
            below = below.join(rows.zero + trees.values[leaves])[order]
    return below
