"""What the nomogram and the effect curves share: two classes, and values to try in each column."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesift import text
from bayesift.arrays import Array, Floats
from bayesift.errors import InputError, listing
from bayesift.model.reference import LEAST_UNITS
from bayesift.report import style
from bayesift.report.plots.columns import quantiles
from bayesift.report.study import NothingToDraw, Study
from bayesift.table.block import Block
from bayesift.table.labels import class_positions

MOST_LEVELS = 16  # the commonest of a category, which are tried
FEW_VALUES = 6  # a number with no more is drawn value by value
MISSING = "(missing)"


class Ticks(NamedTuple):
    """A column's `values` with their `names`. Levels go by their codes.

    If the column is `incomplete`, the last value is the missing one. A number with many values has
    the `span` of the middle 96% of them.
    """

    at: int
    values: Array
    names: list[str]
    incomplete: bool = False
    span: tuple[float, float] | None = None


class Pair(NamedTuple):
    """Two classes of a study, by their positions among its names."""

    study: Study
    first: int
    second: int

    @staticmethod
    def of(study: Study, classes: Sequence[Any] | None) -> "Pair":
        """By default the positive class, or else the pair that is most confused."""
        known = np.r_[study.model.prior > 0, False][_in_model(study)]
        known &= np.bincount(study.rows.labels, minlength=len(known)) > 0
        if classes is not None:
            positions = class_positions(list(classes), study.result.classes)
            if (
                len(positions) != 2
                or positions[0] == positions[1]
                or positions.min() < 0
                or not known[positions].all()
            ):
                choices = listing(np.compress(known, study.names), 15)
                raise InputError(f"classes is {classes!r}. It must be two of {choices}.")
            return Pair(study, int(positions[0]), int(positions[1]))
        if known.sum() < 2:
            raise NothingToDraw("This plot needs tested rows of two trained classes. Test on more.")
        confused = study.mistakes + study.mistakes.T
        confused[~known] = confused[:, ~known] = -1
        np.fill_diagonal(confused, -1)
        first = study.positive
        if first is None or not known[first]:
            first = int(confused.max(axis=1).argmax())
        return Pair(study, first, int(confused[first].argmax()))

    @property
    def in_model(self) -> Array:
        return _in_model(self.study).take([self.first, self.second])

    @property
    def names(self) -> list[str]:
        return [style.short(self.study.names[k], 24) for k in (self.first, self.second)]

    @property
    def has_row(self) -> Array:
        """Which of the study's rows are of the two classes."""
        return np.isin(self.study.rows.labels, (self.first, self.second))

    @property
    def probability(self) -> str:
        """What is drawn, in the words of a caption."""
        first, second = self.names
        given = f", given that the row is “{first}” or “{second}”"
        return f"the probability of “{first}”" + given * (len(self.study.names) > 2)

    def lead(self, scores: Floats) -> Floats:
        """The first class's less the second's, in rows x the model's classes."""
        first, second = self.in_model
        lead: Floats = scores[..., first] - scores[..., second]
        return lead

    def evidence(self, rows: Block) -> Floats:
        """Rows x the model's classes, before calibration."""
        model, evidence = self.study.model, np.zeros((len(rows), len(self.study.model.classes)))
        return model.fill(evidence, model.add_evidence, rows, None)

    def log_odds(self, evidence: Floats) -> Floats:
        """Of the first class against the second, from `evidence`, which is calibrated in place."""
        model = self.study.model
        if model.calibration_map:
            model.calibration_map.apply(evidence, model.offsets)
        return self.lead(evidence + model.intercepts)

    def leading_ticks(self, most: int) -> list[Ticks]:
        """For those of the most important columns that vary."""
        every = map(self._ticks, self.study.leading(most))
        if not (varying := [ticks for ticks in every if len(ticks.values) > 1]):
            raise NothingToDraw("No column varies in these two classes. Name two others.")
        return varying

    def _ticks(self, at: int) -> Ticks:
        rows, (values, present) = self.study.rows, self.study.column(at)
        incomplete, span = bool((self.has_row & ~present).any()), None
        values, weights = (each[self.has_row & present] for each in (values, rows.kernel_weights))
        if numeric := rows.schema.is_numeric(at):
            distinct, counts = np.unique(values, return_counts=True)
            shown, dated = distinct[counts >= LEAST_UNITS], self.study.is_dated(at)
            if len(distinct) > FEW_VALUES or len(shown) < min(len(distinct), 2):
                low, high = quantiles(values, weights, [0.02, 0.98])
                span = (low, high) if low < high else (distinct[0], distinct[-1])
                numbers = partial(style.round_numbers, whole=bool((distinct % 1 == 0).all()))
                shown, names = style.round_dates(*span, 8) if dated else numbers(*span, 8)
            else:
                names = [*map(text.date, shown)] if dated else style.numbers(shown)
        else:
            sizes, levels = np.bincount(values, weights), rows.schema.levels[at] or ()
            shown = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_LEVELS)]
            names = [style.level(levels[code], 20) for code in shown]
        if incomplete:
            shown, names = np.append(shown, np.nan if numeric else -1), [*names, MISSING]
        return Ticks(at, shown, names, incomplete, span)

    def varied(self, rows: Block, at: int, values: Array) -> Block:
        """A copy of the rows for each of the values, which all then have at a table position.
        The copies have no free text."""
        numbers, codes = (np.tile(each, (len(values), 1)) for each in (rows.numbers, rows.codes))
        copies = Block(len(numbers), [numbers], [codes])
        copies.column(self.study.model.schema, at)[:] = values.repeat(len(rows))
        return copies


def _in_model(study: Study) -> Array:
    """Each class's position in the model. A test table may have classes that it lacks."""
    return class_positions(study.result.classes.tolist(), study.model.classes)
