"""The scorecard: weighted naive Bayes, refitted jointly on a few readable bins a column."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from bayesift.arrays import Flags, Floats, ints
from bayesift.compute.threads import serial_blas
from bayesift.errors import InputError, listing, suggestion
from bayesift.fitting.card_tables import CardFitter, CardTables
from bayesift.fitting.credence import unit_numbers
from bayesift.fitting.rare_levels import LevelRule
from bayesift.fitting.recipe import Plan, check_number
from bayesift.forms.card import Scale
from bayesift.recipes.semi_naive import check_count, most_informative, total_weight
from bayesift.recipes.weighting import MOST_APART, WeightedNaiveBayesRecipe
from bayesift.stats.counts import Counts
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.table.positive import positive_class
from bayesift.table.schema import Schema, match_names
from bayesift.terms.binning import quantile_edges
from bayesift.terms.points import CardPoints
from bayesift.terms.semi_naive.columns import Columns

FINE_BINS = 48
NAIVE_SHARE = 0.5  # of weighted naive Bayes' evidence, which is the prior mean
WEAK_SPREAD = 0.3  # the factor for the prior of a column that says nothing of held-out rows
CHANCE_GAIN = 0.35  # nats; about the mean of a useless column's held-out gain, with losses as 0
AMPLE_VARIANCE = 0.06  # of a column's log-odds, from which the prior has its whole spread
LEAST_SPREAD = 0.15
# Bounds on the rows that the points are fitted to, and on their values x contrasts.
MOST_ROWS, MOST_VALUES, LEAST_ROWS = 200_000, 2**22, 5000


@dataclass(eq=False, repr=False, kw_only=True)
class ScorecardRecipe(WeightedNaiveBayesRecipe):
    name = "scorecard"
    selection_gain = 0.0  # nats that a useless column gains by being among the best of many

    monotone: Mapping[Any, int] | None = None
    max_bins: int = 8
    n_reasons: int = 3
    points_to_double: float | None = None
    even_points: float = 0.0

    @property
    def level_rule(self) -> LevelRule:
        return LevelRule(textbook=False, learned=True)

    def step_methods(self) -> dict[str, Any]:
        """Scaling would change no bin, and hide the units of its edges."""
        return {name: method for name, method in super().step_methods().items() if name != "scale"}

    def for_folds(self, data: Labelled) -> Self:
        """The rarer class of one fold may be the other of the next, and would turn directions."""
        other = copy(self)
        other.positive = positive_class(data.classes.tolist(), self.positive, data.class_shares)
        return other

    def for_panel(self, schema: Schema, columns: Sequence[int]) -> Self:
        other, signs = copy(self), self._signs(schema)
        other.monotone = {schema.names[at]: signs[at] for at in columns if at in signs}
        other.selection_gain = math.log(len(schema.names) / len(columns))
        return other

    def plan(self, data: Labelled) -> Plan:
        self._check_settings()
        positive, present = self._positive(data), data.class_shares > 0
        directions = self._directions(data, positive)
        tables = CardTables(Grid.of_axes([]), np.empty((0, 1)), np.zeros(1), np.empty(0, bool))
        rows = self._rows(data, present)
        if len(rows.classes) > 1 and (start := self._naive(rows)):
            with serial_blas():
                tables = CardFitter(_in_units(rows), self.max_bins, directions).fit(*start)
            tables = tables._replace(intercepts=tables.intercepts - np.log(rows.class_shares))
        values, offsets = np.zeros((len(tables.values), len(present))), np.zeros(len(present))
        values[:, present], offsets[present] = tables.values, tables.intercepts
        scale = Scale.of(self.settings())
        return Plan((CardPoints(tables.grid, values, offsets, tables.fitted, positive, scale),))

    def _check_settings(self) -> None:
        check_count("max_bins", self.max_bins, 2, FINE_BINS)
        check_count("n_reasons", self.n_reasons, 0, MOST_APART)
        doubling, even = self.points_to_double, self.even_points
        if doubling is not None and not (_is_finite(doubling) and 1 <= abs(doubling) <= 1e4):
            raise InputError(
                f"points_to_double is {doubling!r}. It must be from 1 to 10,000, such as 20, or "
                "as far under 0 for points that fall as the positive class grows likely."
            )
        if not (_is_finite(even) and abs(even) <= 1e5):
            raise InputError(f"even_points is {even!r}. It must be a number, such as 500.")

    def _positive(self, data: Labelled) -> int | None:
        if len(data.classes) != 2:
            return None
        label = positive_class(data.classes.tolist(), self.positive, data.class_shares)
        return int(class_positions([label], data.classes)[0])

    def _signs(self, schema: Schema) -> dict[int, int]:
        """The checked `monotone`, by table position."""
        if self.monotone is not None and not hasattr(self.monotone, "items"):
            raise InputError(f"monotone is {self.monotone!r}. Give a mapping, as {{'debt': +1}}.")
        signs = {}
        for key, sign in ({} if self.monotone is None else self.monotone).items():
            if sign not in (-1, 0, 1):
                raise InputError(f"monotone has {sign!r} for {key!r}. It must be +1, -1 or 0.")
            signs[_numeric_column(key, schema)] = int(sign)
        return signs

    def _directions(self, data: Labelled, positive: int | None) -> dict[int, int]:
        """By index among a block's numbers, the sign in which the second class's odds move."""
        schema, signs = data.schema, self._signs(data.schema)
        if any(signs.values()) and len(data.classes) > 2:
            raise InputError(
                f"A monotone direction needs two classes, and there are {len(data.classes):,}: "
                f"{listing(data.classes)}. Recode the target as two, or leave it out."
            )
        numeric = filter(schema.is_numeric, signs)
        return {schema.slots[at]: signs[at] if positive else -signs[at] for at in numeric}

    def _rows(self, data: Labelled, present: Flags) -> Labelled:
        """A bounded sample, with those classes alone that have rows."""
        size = MOST_VALUES // (data.block.width * max(int(present.sum()) - 1, 1))
        rows = self._sample(data, min(max(size, LEAST_ROWS), MOST_ROWS))
        labels = ints(present.cumsum() - 1)[rows.labels]
        rows = replace(rows, classes=data.classes[present], labels=labels, block=rows.block.dense())
        return self._for_holding_out(rows)

    def _naive(self, rows: Labelled) -> tuple[Grid, Floats, Floats] | None:
        """Fine bins of the most informative columns, places x classes of prior means from
        weighted naive Bayes, and a factor for the spread of each column's prior."""
        schema, alpha = rows.schema, check_number("alpha", self.alpha)
        cuts = quantile_edges(rows, schema.numeric, FINE_BINS, n_jobs=self.n_jobs)
        edges = dict(zip(schema.numeric, cuts, strict=True))
        columns = [at for at, levels in enumerate(schema.levels) if levels != ()]
        if not (axes := [Axis.of(schema, at, edges.get(at)) for at in columns]):
            return None
        with serial_blas():
            held_out = self.held_out(rows, axes, alpha)
            weights = self._weigh(rows, held_out)
        size = total_weight(rows) if len(axes) > MOST_APART else None
        kept = np.sort(most_informative(held_out.gains, size)[:MOST_APART])
        if not len(kept):
            return None
        grid, weights = Grid.of_axes([axes[at] for at in kept]), weights[kept]
        naive = Columns(grid, weights, alpha).values(Counts.of(rows, grid).counts.sum(axis=0))
        gains = held_out.gains[kept].max(axis=1)
        spread = _spread(gains - self.selection_gain, rows)
        weak = (gains <= 0) & ~weights.any(axis=1)
        return grid, NAIVE_SHARE * spread * naive, spread * np.where(weak, WEAK_SPREAD, 1.0)


def _spread(gains: Floats, rows: Labelled) -> float:
    """A factor of at most 1 for the prior, by empirical Bayes, so that noise gets few points.

    The columns' held-out `gains` beyond chance estimate the variance of their log-odds.
    """
    shares, total = rows.class_shares, total_weight(rows)
    repeats = total / total_weight(_in_units(rows))
    excess = float(gains.clip(0).mean()) - CHANCE_GAIN * repeats
    variance = 4 * excess / (total * (1 - shares @ shares))
    return math.sqrt(np.clip(variance / AMPLE_VARIANCE, LEAST_SPREAD**2, 1))


def _in_units(rows: Labelled) -> Labelled:
    """With weights that count replicates and copies once, and so set the strength of the prior."""
    weights = rows.row_weights
    if rows.groups is not None:
        numbers = unit_numbers(rows)
        alone = np.bincount(numbers)[numbers] < np.bincount(rows.groups)[rows.groups]
        total = weights[alone].sum() + len(np.unique(numbers[~alone]))
        weights = weights * min(total / weights.sum(), 1)
    return replace(rows, weights=weights)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _numeric_column(key: Any, schema: Schema) -> int:
    """The table position of a name, or of a position from 0 in a table without names."""
    by_position = isinstance(key, Integral) and not schema.named
    name = f"x{int(key) + 1}" if by_position else str(key)
    if (column := match_names([name], schema.names)[0]) < 0:
        raise InputError(
            f"A monotone direction is given for {key!r}, which is no column that the model uses. "
            f"{suggestion(name, schema.names)}"
        )
    if schema.levels[column]:
        raise InputError(
            f"A monotone direction is given for {key!r}, whose levels have no order. Code it as "
            "numbers, or leave the direction out."
        )
    return column
