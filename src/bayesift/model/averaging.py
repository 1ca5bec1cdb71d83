"""Attribution by averaging: the evidence that is lost when a column takes its training values.

It serves wherever a blank would not leave a column out, as in `auto`, where a missing value is
evidence. The training values are the columns of a `background` of synthetic rows. Each form has a
route that does the averaging once, and is then applied to any rows.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.compute.oblivious_trees import NO_CUT, add_leaf_contrasts
from bayesift.forms.boosted_trees import BoostedTrees
from bayesift.forms.discriminants import Discriminants
from bayesift.forms.fallback import MissingFallback
from bayesift.forms.form import Form
from bayesift.forms.level_effects import Combinations, LevelEffects, normal_scores, slope_factors
from bayesift.forms.lookup import Lookup
from bayesift.model.attribution import ClassContrast, Scorer
from bayesift.model.quadrature import discriminants_route
from bayesift.table.block import Block
from bayesift.table.schema import Schema

# Adds each column's evidence to the contrast's `parts`.
Route = Callable[[ClassContrast], None]


def route_of(form: Form, schema: Schema, background: Block) -> Route:
    return ROUTES.get(type(form), _any_form)(form, schema, background)


def rescoring(
    score: Scorer, columns: Iterable[int], schema: Schema, background: Block, step: int = 1
) -> Route:
    """The route that suits any scorer: score the rows again with each value of each column.

    Only every `step`-th of a column's sorted values is tried.
    """
    changes, shares = [], []
    for column in columns:
        kept = np.sort(background.column(schema, column))[step // 2 :: step]
        values, counts = np.unique(kept, return_counts=True)
        changes += [(column, value) for value in values.tolist()]
        shares += (counts / len(kept)).tolist()

    def route(contrast: ClassContrast) -> None:
        for (column, _), share, lost in zip(
            changes, shares, contrast.losses(score, changes), strict=True
        ):
            contrast.parts[column] += share * lost

    return route


def _any_form(form: Form, schema: Schema, background: Block) -> Route:
    return rescoring(form.add_to, form.columns(schema), schema, background)


def _lookup(form: Lookup, schema: Schema, background: Block) -> Route:
    """Tables of single columns: each value less its table's mean."""
    grid = form.grid
    if any(len(table) > 1 for table in grid.tables):
        return _any_form(form, schema, background)
    owners = [grid.axes[axis].column(schema) for (axis,) in grid.tables]
    centred = form.values.copy()
    for at, places in enumerate(grid.locate(background).T):
        centred[grid.starts[at] : grid.starts[at + 1]] -= form.values[places].mean(axis=0)

    def route(contrast: ClassContrast) -> None:
        leads = contrast.difference(centred, grid.locate(contrast.block).T)
        for column, lead in zip(owners, leads, strict=True):
            contrast.parts[column] += lead

    return route


def _level_effects(form: LevelEffects, schema: Schema, background: Block) -> Route:
    """A table less its mean over one of its axes, which is a table over the others."""
    owners, given = [axis.column(schema) for axis in form.axes], form.grid.slots(background)
    tables = [
        (cells, values, [(at, _averaged(form, cells, values, at, given[at])) for at in cells.axes])
        for cells, whole in zip(form.tables, form.values, strict=True)
        for values in [np.pad(whole, ((0, 0), (1, 0))).astype(np.float64) * form.unit]
    ]

    def route(contrast: ClassContrast) -> None:
        slots = form.grid.slots(contrast.block)

        def lead(cells: Combinations, values: Floats) -> Floats:
            leads = contrast.difference(values, cells.locate(slots))
            return leads if cells.slope is None else leads * slope_factors(cells, form.axes, slots)

        for cells, values, means in tables:
            whole = lead(cells, values)
            for axis, mean in means:
                contrast.parts[owners[axis]] += whole - lead(*mean)

    return route


def _averaged(
    form: LevelEffects, cells: Combinations, values: Floats, axis: int, slots: Ints
) -> tuple[Combinations, Floats]:
    """The table and its values, averaged over these slots of one axis."""
    if axis == cells.slope:
        mean_score = normal_scores(form.axes[axis].size)[slots].mean(dtype=float)
        return replace(cells, slope=None), values * mean_score
    at = cells.members.index(axis)
    size, stride = cells.sizes[at], math.prod(cells.sizes[at + 1 :])
    shares = (np.bincount(slots, minlength=size) / len(slots))[cells.keys // stride % size]
    others = cells.keys // (stride * size) * stride + cells.keys % stride
    keys, places = np.unique(others, return_inverse=True)
    means = np.tile(values[0], (len(keys) + 1, 1))
    np.add.at(means, places + 1, shares[:, None] * (values[1:] - values[0]))
    members, sizes = ((*each[:at], *each[at + 1 :]) for each in (cells.members, cells.sizes))
    return Combinations(members, sizes, keys, cells.slope), means


def _boosted_trees(form: BoostedTrees, schema: Schema, background: Block) -> Route:
    owners = [axis.column(schema) for axis in form.bin_mapper.axes]
    losses = _leaf_losses(form, background)

    def route(contrast: ClassContrast) -> None:
        bins = form.bin_mapper.read(contrast.block)
        leaves, totals = np.empty(bins.shape[1], np.uint8), np.zeros(bins.shape)
        pair = contrast.first, contrast.second
        add_leaf_contrasts(bins, form.splits, losses, *pair, leaves, totals)
        contrast.parts[owners] += totals

    return route


def _leaf_losses(form: BoostedTrees, background: Block) -> Floats:
    """Splits x leaves x classes: a leaf's value less its mean over the split's column.

    Where a tree splits one column several times, the first of those splits has the whole loss.
    """
    (trees, depth, _), bins = form.splits.shape, form.bin_mapper.read(background)
    values = form.unit * np.pad(form.values, ((0, 0), (1, 0), (0, 0))).swapaxes(1, 2)
    leaves, digits = np.arange(2**depth), 1 << np.arange(depth)[::-1]
    losses = np.zeros((trees, depth, *values.shape[1:]))
    for tree, (axes, cuts, masks) in enumerate(form.splits.swapaxes(1, 2)):
        slots = bins[axes].T.astype(np.int64)
        by_mask = (cuts == NO_CUT) | (slots == 0)
        turns = np.where(by_mask, (masks >> slots * by_mask) & 1, slots >= cuts)
        for at in np.unique(axes, return_index=True)[1]:
            bits = digits * (axes == axes[at])
            counts = np.bincount(turns @ bits)
            patterns = np.flatnonzero(counts)
            reached = values[tree, leaves[:, None] & ~bits.sum() | patterns]
            losses[tree, at] = values[tree] - counts[patterns] / len(slots) @ reached
    return losses.reshape(trees * depth, *values.shape[1:])


def _missing_fallback(form: MissingFallback, schema: Schema, background: Block) -> Route:
    """Blend the means of the trusted forms and of the fallback, by the weight that the other
    columns give. The few values that add to the weight themselves are then scored one by one."""
    prepared = partial(route_of, schema=schema, background=background)
    trusted, alone = [*map(prepared, form.trusted)], [prepared(form.fallback)]
    grid, weights = form.fallback_weight.grid, form.fallback_weight.values[:, 0]
    owners, changes, shares = [axis.column(schema) for axis in grid.axes], [], []
    for column, places in zip(owners, grid.locate(background).T, strict=True):
        for place in np.unique(places[weights[places] > 0]):
            value = background.column(schema, column)[(places == place).argmax()]
            changes.append((column, value))
            shares.append((np.mean(places == place), weights[place]))

    def add_trusted(block: Block, out: Floats) -> None:
        out += form.offsets
        for each in form.trusted:
            each.add_to(block, out)

    def route(contrast: ClassContrast) -> None:
        weight = np.zeros((1 + len(contrast.parts), len(contrast.block)))
        weight[1:][owners] = -weights[grid.locate(contrast.block).T]
        weight -= weight.sum(axis=0)
        if not (changes or weight.any()):
            for each in trusted:
                each(contrast)
            return
        leads = _with_and_without(add_trusted, trusted, contrast)
        shift = _with_and_without(form.fallback.add_to, alone, contrast) - leads
        leads += weight.clip(0, 1) * shift
        contrast.parts[:] += leads[0] - leads[1:]
        losses = (contrast.losses(each, changes) for each in (add_trusted, form.fallback.add_to))
        for (column, _), (share, increment), lost, lost_alone in zip(
            changes, shares, *losses, strict=True
        ):
            added = (weight[1 + column] + increment).clip(0, 1) - weight[1 + column].clip(0, 1)
            contrast.parts[column] -= share * added * (shift[0] + lost - lost_alone)

    return route


def _with_and_without(score: Scorer, routes: Sequence[Route], contrast: ClassContrast) -> Floats:
    """(1 + columns) x rows: the lead in the whole rows, and then without each column."""
    leads = np.zeros((1 + len(contrast.parts), len(contrast.block)))
    for route in routes:
        route(replace(contrast, parts=leads[1:]))
    whole: Floats = contrast.lead(score, contrast.block)
    return whole - leads


ROUTES: dict[type[Form], Callable[[Any, Schema, Block], Route]] = {
    Lookup: _lookup,
    LevelEffects: _level_effects,
    BoostedTrees: _boosted_trees,
    Discriminants: discriminants_route,
    MissingFallback: _missing_fallback,
}
