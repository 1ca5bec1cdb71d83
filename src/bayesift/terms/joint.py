"""What the terms over many columns share: their statistic, and which categories they take in."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from bayesift.compute.threads import serial_blas
from bayesift.stats.scatter import Scatter
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows, rows_are_smaller, summarize_jointly
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema
from bayesift.terms.marginals import Marginals
from bayesift.terms.term import Estimate, Term

MOST_LEVELS = 100  # of a category that enters the scatter
MOST_INDICATORS = 4000  # over all columns, unless that leaves a column fewer than 4


def joint_categories(schema: Schema) -> tuple[int, ...]:
    """The categorical columns with few enough levels for a scatter over their indicators."""
    most = min(MOST_LEVELS, max(MOST_INDICATORS // len(schema.names), 4))
    return tuple(at for at in schema.categorical if 0 < schema.size(at) <= most)


@dataclass(frozen=True)
class Joint(Term):
    """A term over every numeric column, and the categories at these table positions."""

    categories: tuple[int, ...]

    @property
    def pooled(self) -> bool:
        """Whether the estimate needs only the sum of the classes' scatter."""
        return False

    @abstractmethod
    def estimate_jointly(
        self, statistic: Scatter | KeptRows, marginals: Marginals, summary: Summary
    ) -> Sequence[Estimate]:
        """As `estimate`. The marginals are those of the numbers and then of the indicators."""

    def summarize(self, data: Labelled) -> Scatter | KeptRows:
        return summarize_jointly(data, self.categories, self.pooled)

    def estimate(self, statistic: Scatter | KeptRows, summary: Summary) -> Sequence[Estimate]:
        owners = statistic.owners
        if not owners:
            return [Estimate(())] * len(summary)
        marginals = Marginals(*statistic.marginals(), len(owners) - len(summary.schema.numeric))
        marginals.refuse_extremes(summary.schema, owners)
        with serial_blas() if len(owners) > 24 else nullcontext():
            return self.estimate_jointly(statistic, marginals, summary)

    def footprint(self, data: Labelled) -> int:
        features = self._features(data.schema)
        if data.fold_count == 1 and self._keeps(len(data), data):
            return len(data) * features // len(data.classes) if self.pooled else len(data) ** 2
        return (features + 1) ** 2

    def most_folds(self, data: Labelled) -> int:
        return 1 if self._keeps(len(data) // 2, data) else super().most_folds(data)

    def _keeps(self, rows: int, data: Labelled) -> bool:
        return rows_are_smaller(rows, self._features(data.schema), len(data.classes), self.pooled)

    def _features(self, schema: Schema) -> int:
        return len(schema.numeric) + sum(map(schema.size, self.categories))
