"""All the statistics that one model needs from a set of rows."""

from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.record import Record
from bayesift.stats.statistic import Alignment, Statistic, pick, sums_of_others
from bayesift.table.labels import class_positions
from bayesift.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Summary(Record, tag="Summary"):
    """One statistic a term. `weight` and `rows` (those of positive weight) are fold x class."""

    schema: Schema
    classes: Array
    weight: Floats
    rows: Floats
    parts: tuple[Statistic, ...]

    def __len__(self) -> int:
        """The number of folds."""
        return len(self.weight)

    def merge(self, other: "Summary") -> "Summary":
        """Both must have the same schema and classes; `realign` sees to that."""
        parts = tuple(a.merge(b) for a, b in zip(self.parts, other.parts, strict=True))
        weight, rows = self.weight + other.weight, self.rows + other.rows
        return Summary(self.schema, self.classes, weight, rows, parts)

    def take(self, folds: Array) -> "Summary":
        """Some folds. An index of -1 gives an empty one."""
        parts = tuple(part.take(folds) for part in self.parts)
        weight, rows = pick(self.weight, folds, 0), pick(self.rows, folds, 0)
        return Summary(self.schema, self.classes, weight, rows, parts)

    def realign(self, like: "Summary") -> "Summary":
        """The same rows under the schema and classes of `like`, which include this one's."""
        if self.schema == like.schema and np.array_equal(self.classes, like.classes):
            return self
        classes = np.full(len(like.classes), -1, np.int32)
        classes[class_positions(self.classes.tolist(), like.classes)] = range(len(self.classes))
        alignment = Alignment(self.schema, like.schema, classes)
        parts = tuple(a.realign(alignment, b) for a, b in zip(self.parts, like.parts, strict=True))
        weight, rows = pick(self.weight, classes, 1), pick(self.rows, classes, 1)
        return Summary(like.schema, like.classes, weight, rows, parts)

    def as_frequencies(self) -> "Summary":
        """Weights that average under 1 cannot be counts of rows, and are scaled to average 1."""
        if (self.weight >= self.rows).all():
            return self
        factor = np.maximum(ratio(self.rows.sum(axis=1), self.weight.sum(axis=1)), 1)
        parts = tuple(part.scaled(factor) for part in self.parts)
        return replace(self, weight=self.weight * factor[:, None], parts=parts)

    def complements(self, outside: "Summary | None" = None, copies: int = 1) -> "Summary":
        """For each fold, all the other folds merged, and the one-fold `outside` with them.

        Subtracting a fold from the total would lose every digit beside one large outlier.
        With `copies`, that many separate tables take turns along the axis of folds.
        """
        parts = tuple(part.complements(len(self) // copies, copies) for part in self.parts)
        weight, rows = sums_of_others(self.weight, copies), sums_of_others(self.rows, copies)
        others = Summary(self.schema, self.classes, weight, rows, parts)
        return others if outside is None else outside.take(np.zeros(len(self), int)).merge(others)
