"""Centred cross products of numbers and level indicators, over pairwise complete rows."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints, ratio, stable_order, starts_of
from bayesift.compute.merging import merge_cells
from bayesift.compute.scatter import (
    add_flag_products,
    add_pair_freedom,
    add_products,
    recentre,
    write_symmetric,
)
from bayesift.compute.simd import WIDTH, padded_zeros
from bayesift.stats.moments import Origins, long_runs
from bayesift.stats.statistic import Alignment, Statistic, pick
from bayesift.table.block import PIECE, columns_of
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema

FEW_FOLDS = 20  # up to which their complements take too little time to repay one more kernel


def feature_owners(schema: Schema, categories: tuple[int, ...]) -> tuple[int, ...]:
    """The table position behind each feature: every number, then each level of the categories."""
    return schema.numeric + tuple(at for at in categories for _ in range(schema.size(at)))


@dataclass(frozen=True, eq=False)
class Scatter(Statistic, tag="Scatter", stored_as={"incomplete": "gappy"}):
    """The weighted sum of u u' over rows, where u = [features - mean, 1, missing-value flags].

    A feature is a number or a level's indicator, and `owners` gives its column. Where it is missing
    its deviation is 0, and its column's flag is 1; only the `incomplete` columns have flags. The
    matrix thus holds each pair's scatter and the weight of the rows in which both were observed.
    `mean` is fold x class x feature, over observed values, and `products` is fold x class x u x u.
    """

    LOCATIONS: ClassVar[dict[str, float]] = {"mean": 0.0}

    owners: tuple[int, ...]
    incomplete: tuple[int, ...]
    mean: Floats
    products: Floats

    @staticmethod
    def of(data: Labelled, categories: tuple[int, ...]) -> "Scatter":
        """Summarise every number, and the categories at these table positions."""
        schema, width = data.schema, len(data.schema.numeric)
        owners = feature_owners(schema, categories)
        origin, lower = _accumulate(data, categories)
        one, kept = len(owners), np.arange(lower.shape[1])
        incomplete: tuple[int, ...] = ()
        if len(kept) > one + 1:
            raised = np.flatnonzero(lower[:, one + 1 :, one].any(axis=0))
            columns = schema.numeric + categories
            incomplete = tuple(columns[at] for at in raised.tolist())
            kept = np.concatenate([kept[: one + 1], one + 1 + raised])
        products = (
            lower if len(kept) == lower.shape[1] else np.empty((len(lower), len(kept), len(kept)))
        )
        write_symmetric(lower, kept, products)
        mean = np.zeros((*data.shape, one))
        whole = Scatter(owners, incomplete, mean, products.reshape(*data.shape, len(kept), -1))
        shift = ratio(whole.products[:, :, one, :one], whole.weight)
        mean[:, :, :width] = origin.reshape(*data.shape, width)
        before = mean.copy()
        mean += shift
        whole._recentre(before - mean, False, whole.products)
        return whole

    @property
    def weight(self) -> Floats:
        """Fold x class x feature: the weight of the rows in which the feature was observed."""
        one = len(self.owners)
        total = self.products[:, :, one, one, None]
        if not self.incomplete:
            return total.repeat(one, axis=2)
        flag_of = self._flag_of
        observed = total - self.products[:, :, one, flag_of] * (flag_of >= 0)
        return np.where(observed > 1e-11 * total, observed, 0.0)

    def pair_freedom(self, pooled: bool) -> Floats:
        """The divisor of each entry of `scatter`, or if `pooled` of its sum over the classes.

        For complete rows it is the weight less 1, and its last two axes have length 1.
        """
        one = len(self.owners)
        if not self.incomplete:
            freedom = np.maximum(self.products[:, :, one, one, None, None] - 1, 0)
            return freedom.sum(axis=1, keepdims=True) if pooled else freedom
        out = np.zeros((len(self.mean), 1 if pooled else self.mean.shape[1], one, one))
        weight, work = np.ascontiguousarray(_by_cell(self.weight)), np.empty((2, one))
        add_pair_freedom(_by_cell(self.products), one, self._flag_of, weight, work, _by_cell(out))
        return out

    @property
    def scatter(self) -> Floats:
        return self.products[:, :, : len(self.owners), : len(self.owners)]

    def marginals(self) -> tuple[Floats, Floats, Floats]:
        """The weight, mean and scatter of each feature alone."""
        return self.weight, self.mean, np.maximum(self.scatter.diagonal(axis1=2, axis2=3), 0)

    def merge(self, other: Statistic) -> Any:
        if not isinstance(other, Scatter):  # rows kept for a wide table
            return other.merge(self)
        incomplete = tuple(sorted({*self.incomplete, *other.incomplete}))
        ours, theirs = self._with_flags(incomplete), other._with_flags(incomplete)
        first, second = ours.weight, theirs.weight
        mean = ours.mean + (theirs.mean - ours.mean) * ratio(second, first + second)
        products = np.zeros(ours.products.shape)
        ours._recentre((ours.mean - mean) * (first > 0), False, products)
        theirs._recentre((theirs.mean - mean) * (second > 0), True, products)
        return Scatter(self.owners, incomplete, mean, products)

    def complements(self, count: int, copies: int) -> "Scatter":
        """Of complete rows, a running merge of the earlier folds, and one of the later."""
        if self.incomplete or count <= FEW_FOLDS:
            return super().complements(count, copies)
        # The folds come twice: as they are, and then each in the place of the next.
        twice = np.r_[: len(self.mean), [-1] * copies, : len(self.mean) - copies]
        both = self.take(twice)
        later, earlier = np.arange(len(_by_cell(both.mean))).reshape(2, count, -1)
        sources, targets = (
            [earlier[:-1], later[:0:-1], later[1:]],
            [earlier[1:], later[-2::-1], earlier[:-1]],
        )
        pairs, moves = np.reshape([sources, targets], (2, -1)), np.zeros((2, len(self.owners) + 1))
        merge_cells(pairs, _by_cell(both.mean), _by_cell(both.products), moves)
        return Scatter(
            self.owners, (), both.mean[len(self.mean) :], both.products[len(self.mean) :]
        )

    def realign(self, alignment: Alignment, like: Any) -> "Scatter":
        taken = self.take(alignment.classes, axis=1)
        one = len(taken.owners)
        first = {column: at for at, column in reversed(list(enumerate(taken.owners)))}
        features, flags = [], {}
        for column in dict.fromkeys(like.owners):
            numeric = alignment.new.is_numeric(column)
            slots = [0] if numeric else alignment.levels(column)
            if column in first and numeric == alignment.old.is_numeric(column):
                features += [first[column] + slot if slot >= 0 else -1 for slot in slots]
                if column in taken.incomplete:
                    flags[column] = one + 1 + taken.incomplete.index(column)
            else:  # the column was empty, so its missing-value flag was 1 in every row
                features += [-1] * len(slots)
                flags[column] = one
        products = _pick_square(taken.products, ints([*features, one, *flags.values()]))
        return Scatter(like.owners, tuple(flags), pick(taken.mean, ints(features), 2), products)

    @property
    def _flag_of(self) -> Ints:
        return _flag_positions(self.owners, self.incomplete)

    def _with_flags(self, incomplete: tuple[int, ...]) -> "Scatter":
        if incomplete == self.incomplete:
            return self
        one, flags = len(self.owners), Alignment.among(self.incomplete, incomplete)
        index = np.r_[: one + 1, np.where(flags < 0, -1, one + 1 + flags)]
        return replace(self, incomplete=incomplete, products=_pick_square(self.products, index))

    def _recentre(self, move: Floats, adds: bool, out: Floats) -> None:
        """Write to `out`, or add to it, the products after each observed feature gains `move`."""
        work, move = padded_zeros(2, out.shape[-1] + 1), np.ascontiguousarray(_by_cell(move))
        recentre(_by_cell(self.products), move, self._flag_of, adds, work, _by_cell(out))


def _by_cell(array: Floats) -> Floats:
    """The axes of fold and class as one."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


@lru_cache(16)
def _flag_positions(owners: tuple[int, ...], incomplete: tuple[int, ...]) -> Ints:
    flags = Alignment.among(incomplete, owners)
    return ints(np.where(flags < 0, -1, len(owners) + 1 + flags))


def _pick_square(products: Floats, index: Array) -> Floats:
    return pick(pick(products, index, -2), index, -1)


def _accumulate(data: Labelled, categories: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The origin of each cell's numbers, and the lower triangles of the products of [numbers,
    levels, 1, flags]. Every column has a flag, unless all are complete numbers."""
    schema, width = data.schema, len(data.schema.numeric)
    count = data.shape[0] * data.shape[1]
    slots = ints([schema.slots[at] for at in categories])
    starts = starts_of([schema.size(at) for at in categories])
    one = width + int(starts[-1])
    size = one + 1 + width + len(categories)
    origins = Origins(count, width)
    dense, whole = np.zeros((count, width + 1, width + 1)), None
    # The buffers stay in the cache where they can, but are deep enough to repay reading `dense`.
    depth = min(max(PIECE // (2 * count * (width + 1)), width, 16), 128, len(data) // count + 1)
    buffers = np.zeros(count, np.int32), padded_zeros(count, depth, width + 1)
    runs = long_runs(data)
    for at, (block, cells, weights) in enumerate(data.pieces(runs), start=1):
        numbers = block.numbers
        rows = cells, weights, origins.update(numbers, cells, weights)
        if add_products(numbers, *rows, *buffers, dense, at == len(runs)) or categories:
            whole = np.zeros((count, size, size)) if whole is None else whole
            codes, raised = columns_of(block.codes, slots), np.empty(size + 1, np.int32)
            order = np.arange(len(cells))
            if whole.size > PIECE:  # a cell's matrix then stays in the cache for all of its rows
                order = stable_order(cells, count)
            add_flag_products(
                numbers, codes, starts, *rows, order, raised, np.empty(width + WIDTH), whole
            )
    if whole is None:
        return origins.filled(), dense
    whole[:, :width, :width] = dense[:, :width, :width]
    whole[:, one, :width], whole[:, one, one] = dense[:, width, :width], dense[:, width, width]
    return origins.filled(), whole
