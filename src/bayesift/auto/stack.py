"""The fitted stack as one term, whose single-column tables are counted over all rows."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.auto.sample import TrainingSample
from bayesift.auto.single_columns import estimate_tables, weighted_lookup
from bayesift.forms.fallback import MissingFallback
from bayesift.forms.form import Form
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.grid import Axis, Grid
from bayesift.terms.semi_naive.columns import GridCounts
from bayesift.terms.term import Estimate

FALLBACK_RATE = 1.5  # the fallback weight per share of the model's reliance that a row lacks
FAMILIAR_ROWS = 20  # so many training rows without a column halve its fallback weight
LEAST_WEIGHT = 0.005  # a smaller fallback weight is not worth scoring the row twice


@dataclass(frozen=True)
class Stack(GridCounts):
    """The weighted `forms`, and a table for each axis of the grid.

    The tables have the weights `together` beside the forms, and `alone` in the missing-value
    fallback. Rows are counted with weights scaled to `mean_weight`, as they were in the sample.
    """

    mean_weight: float
    together: Floats
    alone: Floats
    forms: tuple[Form, ...]
    offsets: Floats
    fallback_weight: Lookup

    def estimate(self, statistic: Counts, summary: Summary) -> list[Estimate]:
        estimates = []
        scales = self.mean_weight * ratio(summary.rows.sum(axis=1), summary.weight.sum(axis=1))
        for values in estimate_tables(self.grid, statistic.counts * scales[:, None, None])[0]:
            together = weighted_lookup(self.grid, values, self.together)
            trusted = (together, *self.forms) if together.grid.axes else self.forms
            alone = weighted_lookup(self.grid, values, self.alone)
            form = MissingFallback(trusted, self.offsets, alone, self.fallback_weight)
            estimates.append(Estimate((form,)))
        return estimates


def fallback_weights(sample: TrainingSample, reliance: Floats) -> Lookup:
    """How far a missing value or a new level in each column shifts a row to the single columns.

    `reliance` is each table position's share of the model. The shift fades as the sample has more
    missing values in the column, or rows of rare levels, since the other components have then
    learned what one means.
    """
    schema, axes, values = sample.data.schema, [], [np.empty(0)]
    for column in np.flatnonzero(FALLBACK_RATE * reliance > LEAST_WEIGHT).tolist():
        if numeric := schema.is_numeric(column):
            rows = np.array([sample.missing[column], np.inf])
        else:
            rows = sample.level_rows[schema.slots[column]].astype(float)
            rows[1:-1][rows[1:-1] > 0] = np.inf  # the last level is that of the rare and new
        weights = FALLBACK_RATE * reliance[column] / (1 + (rows / FAMILIAR_ROWS) ** 2)
        if (weights := weights * (weights > LEAST_WEIGHT)).any():
            axes.append(Axis.of(schema, column, np.empty(0) if numeric else None))
            values.append(weights)
    return Lookup(Grid.of_axes(axes), np.concatenate(values)[:, None])
