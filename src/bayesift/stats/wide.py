"""The summary of a table that is smaller than its scatter: the rows themselves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesift.arrays import Array, Floats, ints, ratio
from bayesift.compute.scatter import add_pair_freedom
from bayesift.stats.counts import Counts
from bayesift.stats.moments import Moments
from bayesift.stats.scatter import Scatter, feature_owners
from bayesift.stats.statistic import Alignment, Statistic, pick
from bayesift.table.block import Block, columns_of
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled

# Up to this many features, a scatter matrix is cheap however few the rows.
NARROW = 400
# Nor are the scatters of all classes worth avoiding, up to this many values.
AFFORDABLE = 2**22


def rows_are_smaller(rows: int, features: int, classes: int, pooled: bool) -> bool:
    """Whether to keep rows in place of scatter. Where only the classes' `pooled` scatter will be
    wanted, rows give it without a matrix for each class."""
    scatters = classes * features**2
    return features > max(NARROW, rows) or (pooled and scatters > max(AFFORDABLE, rows * features))


def summarize_jointly(
    data: Labelled, categories: tuple[int, ...], pooled: bool
) -> "Scatter | KeptRows":
    """Whichever is smaller of the scatter and the rows. Rows are kept for one fold only."""
    features = len(feature_owners(data.schema, categories))
    if data.fold_count > 1 or not rows_are_smaller(len(data), features, len(data.classes), pooled):
        return Scatter.of(data, categories)
    weights = np.ones(len(data)) if data.weights is None else data.weights.copy()
    block = Block.concatenate([data.block[:]])  # a copy: the caller may reuse its array
    rows = Labelled(data.schema, data.classes, block, data.labels.copy(), weights)
    return KeptRows(rows, categories, pooled)


@dataclass(frozen=True, eq=False)
class KeptRows(Statistic, tag="KeptRows"):
    """Stands in for a Scatter while it is the smaller. It is never saved."""

    data: Labelled
    categories: tuple[int, ...]
    pooled: bool

    @property
    def owners(self) -> tuple[int, ...]:
        return feature_owners(self.data.schema, self.categories)

    @property
    def is_wide(self) -> bool:
        return len(self.owners) > max(NARROW, len(self.data))

    @property
    def weights(self) -> Floats:
        assert self.data.weights is not None
        return self.data.weights

    def marginals(self) -> tuple[Floats, Floats, Floats]:
        """The weight, mean and scatter of each feature alone."""
        data = self.data
        moments = Moments.of(data, data.schema.numeric)
        levels = Counts.of(data, Grid.of_levels(data.schema, self.categories))
        parts = [(moments.weight, moments.mean, moments.scatter)]
        for table in levels.grid.split(levels.counts):
            counts = table[:, :, 1:]
            weight = counts.sum(axis=2, keepdims=True).repeat(counts.shape[2], axis=2)
            share = ratio(counts, weight)
            parts.append((weight, share, counts * (1 - share)))
        weight, mean, scatter = (np.concatenate(part, axis=2) for part in zip(*parts, strict=True))
        return weight, mean, scatter

    def pooled_freedom(self, weight: Floats) -> Floats:
        """As `Scatter.pair_freedom`, pooled, given the marginals' class x feature `weight`."""
        data, schema, width = self.data, self.data.schema, weight.shape[1]
        codes = columns_of(data.block.codes, ints([schema.slots[at] for at in self.categories]))
        flags = np.c_[np.ones(len(data), np.bool_), np.isnan(data.block.numbers), codes < 0]
        flag_of = Alignment.among(schema.numeric + self.categories, self.owners) + 1
        out, work = np.zeros((1, width, width)), np.empty((2, width))
        for k, observed in enumerate(np.ascontiguousarray(weight)):
            rows = np.flatnonzero(data.labels == k)
            roots = flags[rows] * np.sqrt(self.weights[rows, None])
            add_pair_freedom((roots.T @ roots)[None], 0, flag_of, observed[None], work, out)
        freedom: Floats = out[0]
        return freedom

    def merge(self, other: Any) -> Any:
        if isinstance(other, Scatter):
            return Scatter.of(self.data, self.categories).merge(other)
        both = replace(
            self.data,
            block=Block.concatenate([self.data.block, other.data.block]),
            labels=np.concatenate([self.data.labels, other.data.labels]),
            weights=np.concatenate([self.weights, other.weights]),
        )
        return summarize_jointly(both, self.categories, self.pooled)

    def take(self, index: Array, axis: int = 0) -> Self:
        return self if index[0] == 0 else replace(self, data=self.data[:0])

    def is_finite(self) -> bool:
        return not (np.abs(self.data.block.numbers) > 1e140).any()

    def scaled(self, factor: Array) -> Self:
        return replace(self, data=replace(self.data, weights=self.weights * factor[0]))

    def realign(self, alignment: Alignment, like: Any) -> Any:
        old, new, block = alignment.old, alignment.new, self.data.block
        numbers = pick(block.numbers, alignment.among(old.numeric, new.numeric), 1, np.nan)
        codes = ints(pick(block.codes, alignment.among(old.categorical, new.categorical), 1, -1))
        for slot, column in enumerate(new.categorical):
            codes[:, slot] = _new_positions(ints(alignment.levels(column)))[codes[:, slot]]
        labels = _new_positions(alignment.classes)[self.data.labels]
        classes = like.data.classes if isinstance(like, KeptRows) else alignment.classes
        data = Labelled(new, classes, Block(len(block), [numbers], [codes]), labels, self.weights)
        if isinstance(like, KeptRows):
            return replace(like, data=data)
        return Scatter.of(data, tuple(at for at in new.categorical if at in like.owners))


def _new_positions(old_positions: Array) -> Array:
    """The inverse of an alignment's map, which keeps the order. The last entry maps -1 to -1."""
    return ints([*np.flatnonzero(old_positions >= 0), -1])
