"""What every statistic can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.record import Record
from bayesift.table.schema import Schema


@dataclass(frozen=True)
class Alignment:
    """How the classes and levels of a batch lie among those of a larger table.

    Each map gives, for every new position, the old one or -1.
    """

    old: Schema
    new: Schema
    classes: Ints

    def levels(self, column: int) -> list[int]:
        known = {level: at for at, level in enumerate(self.old.levels[column] or ())}
        return [known.get(level, -1) for level in self.new.levels[column] or ()]

    @staticmethod
    def among(old: tuple[int, ...], new: tuple[int, ...]) -> Ints:
        """The map between two lists of columns."""
        known = {column: at for at, column in enumerate(old)}
        return ints([known.get(column, -1) for column in new])


def pick(array: Array, index: Array, axis: int, empty: float = 0.0) -> Array:
    """array.take(index, axis), with `empty` where the index is -1."""
    if array.shape[axis] == 0:
        return np.full((*array.shape[:axis], len(index), *array.shape[axis:][1:]), empty)
    picked = array.take(index, axis)
    picked.swapaxes(0, axis)[index < 0] = empty
    return picked


def sums_of_others(array: Array, copies: int) -> Array:
    """`Statistic.complements` of plain sums: those of the earlier folds plus those of the later."""
    folds = array.reshape(len(array) // copies, copies, *array.shape[1:])
    others = np.zeros_like(folds)
    folds[:-1].cumsum(axis=0, out=others[1:])
    others[:-1] += folds[:0:-1].cumsum(axis=0)[::-1]
    return others.reshape(array.shape)


@dataclass(frozen=True, eq=False)
class Statistic(Record, ABC):
    """An immutable summary of rows. Every array field starts with the axes fold, class.

    Fields are sums that grow with the weights, except those in LOCATIONS, which maps each to its
    value for no rows. The laws: merging equals summarising the concatenated rows, in any grouping;
    an empty statistic is neutral; an integer weight equals that many repeats of the row.
    """

    LOCATIONS: ClassVar[dict[str, float]] = {}

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """The statistic of both sets of rows, fold by fold."""

    @abstractmethod
    def realign(self, alignment: Alignment, like: Self) -> Self:
        """The same rows in the layout of `like`, which has more levels or classes."""

    def take(self, index: Array, axis: int = 0) -> Self:
        """Some folds, or with `axis` 1 some classes. An index of -1 gives an empty one."""
        return self._map(lambda name, array: pick(array, index, axis, self.LOCATIONS.get(name, 0)))

    def complements(self, count: int, copies: int) -> Self:
        """For each of `count` folds, all the others merged. So many `copies`, which are separate
        tables, take turns along the axis of folds.

        This merges pairs up a tree and siblings down it: three merges a fold, in a few array steps.
        """

        def folds_at(index: Array, source: Self = self) -> Self:
            places = index[:, None] * copies + np.arange(copies)
            return source.take(np.maximum(places, -1).reshape(-1))

        folds = np.arange(count)
        siblings = np.where((folds ^ 1) < count, folds ^ 1, -1)
        if count <= 2:
            return folds_at(siblings)
        pairs: Self = folds_at(folds[::2]).merge(folds_at(siblings[::2]))
        beyond = pairs.complements((count + 1) // 2, copies)
        return folds_at(folds // 2, beyond).merge(folds_at(siblings))

    def scaled(self, factor: Array) -> Self:
        """As if each fold's weights were multiplied by its factor."""
        return self._map(
            lambda name, array: (
                array
                if name in self.LOCATIONS
                else array * factor.reshape(-1, *[1] * (array.ndim - 1))
            )
        )

    def is_finite(self) -> bool:
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        return all(math.isfinite(array.sum()) for array in arrays)

    def _map(self, change: Callable[[str, Array], Array]) -> Self:
        changed: dict[str, Any] = {}
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                changed[name] = change(name, value)
        return replace(self, **changed)


@dataclass(frozen=True, eq=False)
class ColumnStatistic(Statistic):
    """A statistic whose arrays are all fold x class x column, for some numeric table positions."""

    columns: tuple[int, ...]

    def realign(self, alignment: Alignment, like: Self) -> Self:
        index = alignment.among(self.columns, like.columns)
        return replace(self.take(alignment.classes, 1).take(index, 2), columns=like.columns)
