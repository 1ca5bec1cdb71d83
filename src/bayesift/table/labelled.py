"""Encoded rows with their classes, weights, groups and folds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.table.block import PIECE, Block
from bayesift.table.encoding import encode
from bayesift.table.labels import check_weights, encode_groups, encode_labels
from bayesift.table.schema import Schema

UNWEIGHTED = np.empty(0)
PACKED_CELLS = 2**22  # 32 MB of numbers


@dataclass(frozen=True, eq=False)
class Labelled:
    """What is learned from. `labels` index `classes`, and `folds` lie in range(fold_count).

    Weights are frequencies. The schema may list levels, and `classes` classes, that no row has.
    """

    schema: Schema
    classes: Array
    block: Block
    labels: Ints
    weights: Floats | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    fold_count: int = 1

    @staticmethod
    def of(
        table: Any,
        target: Any,
        weights: Any = None,
        groups: Any = None,
        like: Schema | None = None,
        texts: Collection[str] | None = None,
    ) -> "Labelled":
        """Encode a table as it is, with none of the data checks. See `encode` for `texts`."""
        schema, block = encode(table, like, texts=texts)
        classes, labels = encode_labels(target, len(block))
        weights = None if weights is None else check_weights(weights, len(block))
        groups = None if groups is None else encode_groups(groups, len(block))
        return Labelled(schema, classes, block, labels, weights, groups)

    @staticmethod
    def empty(schema: Schema, classes: Array) -> "Labelled":
        numbers, codes = (np.empty((0, len(kind))) for kind in (schema.numeric, schema.categorical))
        return Labelled(schema, classes, Block(0, [numbers], [codes]), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Labelled":
        """Some rows, by slice or by position."""
        extras: list[Array | None] = [self.weights, self.groups, self.folds]
        weights, groups, folds = (None if values is None else values[rows] for values in extras)
        block, labels = self.block[rows], self.labels[rows]
        return Labelled(
            self.schema, self.classes, block, labels, weights, groups, folds, self.fold_count
        )

    def numbered(self, places: range | Array | None = None) -> "Labelled":
        """As `Block.numbered`."""
        self.block.numbered(places)
        return self

    def at_hand(self, n_jobs: int | None) -> "Labelled":
        """With a packed block, if the table is small enough to be copied for all its uses."""
        if not PIECE < len(self) * self.block.width <= PACKED_CELLS:
            return self
        return replace(self, block=self.block.packed(n_jobs))

    def in_folds(self, folds: Ints | None, count: int = 1) -> "Labelled":
        return replace(self, folds=folds, fold_count=count)

    @property
    def shape(self) -> tuple[int, int]:
        """The leading axes of every statistic: folds, classes."""
        return self.fold_count, len(self.classes)

    @property
    def cells(self) -> Ints:
        """Each row's place on those two axes, flattened."""
        return self.labels if self.folds is None else self.folds * len(self.classes) + self.labels

    @property
    def class_shares(self) -> Floats:
        """Each class's share of the weight."""
        totals = np.bincount(self.labels, self.weights, len(self.classes))
        return ratio(totals, totals.sum(keepdims=True))

    @property
    def row_weights(self) -> Floats:
        """A weight for each row: 1 if none were given. It may be `weights` itself."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def kernel_weights(self) -> Floats:
        return UNWEIGHTED if self.weights is None else self.weights

    def pieces(self, runs: list[slice] | None = None) -> Iterator[tuple[Block, Ints, Floats]]:
        """The block, cells and weights of each run of rows, as kernels take them."""
        cells, weights = self.cells, self.kernel_weights
        for rows in runs or self.block.pieces():
            yield self.block[rows], cells[rows], weights[rows]
