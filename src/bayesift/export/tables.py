"""The formulas of the forms that read lookup tables, splines or trees."""

import math

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.densities import FARTHEST_STEP
from bayesift.export.tensor import (
    SLIGHT,
    Tensor,
    TensorBlock,
    bounded,
    interleaved,
    log_sum_exp,
    stacked,
)
from bayesift.forms.averaged import Averaged
from bayesift.forms.boosted_trees import BinMapper, BoostedTrees, Split
from bayesift.forms.level_effects import Combinations, LevelEffects, normal_scores
from bayesift.forms.lookup import Lookup
from bayesift.forms.matches import Matches
from bayesift.forms.splines import Splines
from bayesift.table.grid import Grid

SPARSE = 8  # combinations a cell, past which a list of the cells' keys is the shorter


def lookup(form: Lookup, rows: TensorBlock) -> Tensor:
    if not form.grid.tables:
        return rows.zero + np.zeros(form.values.shape[1])
    return _places(form.grid, rows).total(_tables(form.grid, form.values))


def averaged(form: Averaged, rows: TensorBlock) -> Tensor:
    places, tables = _places(form.grid, rows), _tables(form.grid, form.values)
    runs = np.arange(len(tables)).reshape(-1, form.length)
    return log_sum_exp(stacked([places[run].total([tables[at] for at in run]) for run in runs]))


def matches(form: Matches, rows: TensorBlock) -> Tensor:
    """Each known value is a bin that ends at the next double."""
    edges, tables = [], []
    parts = np.split(form.values, form.codes.starts[1:-1])
    for known, values in zip(form.codes.known, parts, strict=True):
        said = (values[1:] != values[0]).any(axis=1)
        edges.append(np.column_stack([known, np.nextafter(known, np.inf)])[said].ravel())
        tables.append(np.tile(values[0], (len(edges[-1]) + 2, 1)))
        tables[-1][2::2] = values[1:][said]
    return rows.numbers[form.codes.sources].bins(edges).total(tables)


def splines(form: Splines, rows: TensorBlock) -> Tensor:
    grid, places = form.grid, _places(form.grid, rows)
    origins, scales = _tables(grid, form.origins), _tables(grid, form.scales)
    widths = [1 / np.abs(each[each != 0]) if each.any() else np.ones(1) for each in scales]
    reach = [
        np.abs(o).max() + FARTHEST_STEP * w.max() for o, w in zip(origins, widths, strict=True)
    ]
    numbers = rows.numbers[[axis.source for axis in grid.axes]]
    held = bounded(numbers.unary("missing").where(0.0, numbers), 0.0, np.array(reach))
    apart = held - places.read(origins)
    steps = apart.flush(SLIGHT * np.array([width.max() for width in widths])) * places.read(scales)
    steps = bounded(steps, 0.0, FARTHEST_STEP).reshape(-1, 1)
    coefficients = form.coefficients * (np.abs(form.coefficients) > 1e-100)
    cubics = places.read(_tables(grid, coefficients[:, 3]))
    for power in (2, 1, 0):
        cubics = cubics * steps + places.read(_tables(grid, coefficients[:, power]))
    return cubics.reduce("+")


def boosted_trees(form: BoostedTrees, rows: TensorBlock) -> Tensor:
    trees, depth, _ = form.splits.shape
    if not trees * depth:
        return rows.zero + np.append(0.0, form.unit * form.values.sum(axis=(0, 2)))
    distinct, used = np.unique(form.splits.reshape(-1, 3), axis=0, return_inverse=True)
    splits = [form.split(*line) for line in distinct.tolist()]
    digits = interleaved(
        np.array([split.codes is None for split in splits]),
        lambda chosen: _compare([splits[at] for at in chosen], rows),
        lambda chosen: _membership(form.bin_mapper, distinct[chosen], rows),
    )
    powers = 2 ** np.arange(depth)[::-1, None]
    leaves = (digits[used.reshape(trees, depth).T] * powers).reduce("+")
    totals = leaves.total(list(form.values.swapaxes(1, 2))).unary("real") * form.unit
    return rows.zero.reshape(1).join(totals)


def _compare(splits: list[Split], rows: TensorBlock) -> Tensor:
    sources, thresholds, _, missing = map(np.array, zip(*splits, strict=True))
    reached = (rows.numbers[sources] >= thresholds).unary("count")
    return reached + rows.numbers.unary("missing").unary("count")[sources] * missing.astype(int)


def _membership(bin_mapper: BinMapper, splits: Array, rows: TensorBlock) -> Tensor:
    """The bit of each split's mask. A level's bin is read once, as there may be many levels."""
    axes, places = np.unique(splits[:, 0], return_inverse=True)
    maps = [np.array(bin_mapper.merged[axis], int) for axis in axes]
    bins = rows.levels[[bin_mapper.axes[axis].source for axis in axes]].read(maps)
    masks = zip(splits[:, 2], places, strict=True)
    return bins[places].read([mask >> np.arange(maps[at].max() + 1) & 1 for mask, at in masks])


def _tables(grid: Grid, values: Floats) -> list[Floats]:
    return np.split(values, grid.starts[1:-1])


def level_effects(form: LevelEffects, rows: TensorBlock) -> Tensor:
    slots = axis_slots(form.grid, rows) if form.axes else rows.zero
    total: Tensor = rows.zero
    for cells, values in zip(form.tables, form.values, strict=True):
        if not cells.members:
            total = total + values[-1].astype(float)
            continue
        place, table = _cell(cells, values, slots)
        effects = place.reshape(1).total([table]).unary("real")
        if cells.slope is not None:
            scores = normal_scores(form.axes[cells.slope].size).astype(float)
            effects = effects * slots[[cells.slope]].read([scores])
        total = total + effects
    total = total + np.zeros(form.values[0].shape[1])
    return rows.zero.reshape(1).join(total * form.unit)


def _cell(cells: Combinations, values: Array, slots: Tensor) -> tuple[Tensor, Array]:
    """A row's place, and the values by place. Where most combinations have no cell, a binary search
    finds it. Each of its steps reads a table of its own, so that the keys are written once."""
    strides = np.cumprod([1, *cells.sizes[:0:-1]])[::-1]
    digits = slots[list(cells.members)]
    if math.prod(cells.sizes) <= SPARSE * len(cells) or len(cells.members) == 1:
        return (digits * strides).reduce("+"), values[cells.by_key]
    key = (digits.unary("real") * strides.astype(float)).reduce("+").reshape(1)
    steps = len(cells.keys).bit_length()
    keys = np.append(-1, np.pad(cells.keys, (0, 2**steps - len(cells)), constant_values=2**53))
    place = (key >= float(keys[len(keys) // 2])).unary("count")
    for stride in 2 ** np.arange(steps - 1, 0, -1):
        middles = keys[stride // 2 :: stride].astype(float)
        place = place * 2 + (key >= place.read([middles])).unary("count")
    found = place.read([keys[: len(cells)].astype(float)]).equals(key).unary("count")
    return (place * found).reshape(), values


def axis_slots(grid: Grid, rows: TensorBlock) -> Tensor:
    """The row's slot on each axis."""
    sources = np.array([axis.source for axis in grid.axes])
    edges = [axis.edges for axis in grid.axes if axis.edges is not None]
    return interleaved(
        np.array([axis.edges is not None for axis in grid.axes]),
        lambda chosen: rows.numbers[sources[chosen]].bins(edges),
        lambda chosen: rows.levels[sources[chosen]],
    )


def _places(grid: Grid, rows: TensorBlock) -> Tensor:
    """The row's place within each table."""
    members, strides, _ = grid.layout
    return (axis_slots(grid, rows)[members.T] * strides.T).reduce("+")
