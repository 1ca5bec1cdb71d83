"""How the classes' odds wander over time, beyond what the other components explain."""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import Component, Stacker, largest
from bayesift.auto.sample import Budget, smoothed_shares
from bayesift.auto.single_columns import ColumnTables, SingleColumns, weighted_lookup
from bayesift.auto.time_process import TimeProcess, time_edges
from bayesift.fitting.stacking import CHANCE_GAIN
from bayesift.forms.lookup import Lookup
from bayesift.table.dates import date_slots
from bayesift.table.grid import Axis, Grid

MOST_BINS, MOST_STRATIFIED_BINS = 1024, 64  # of the training period: alone, and beside a column
MOST_PARTNERS, STRATA, MOST_SLOTS = 3, 4, 8  # columns and dates paired; a column's bins or levels
MOST_CLASSES, TUNING_CLASSES = 16, 3  # the largest classes have an effect, and choose its sizes
LEAST_HINT = 0.5  # nats that an effect must gain on the validation rows to be tried on more


class Timeline(NamedTuple):
    """One of the sample's `dates`, alone or within each slot of a `partner` column."""

    date: int
    partner: Axis | None = None


class DateEffects(Component):
    """Tables over bins of each date. No other component sees the dates themselves."""

    name, prior_weight, tabular = "effect over time", 1.0, False
    budget = Budget(2**17, 2**19)

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        sample, known = self.sample, len(self.sample.validation_weights)
        if not (sample.dates.size and sample.validation_weights.any()):
            return None
        classes = len(sample.prior)
        by_size = np.argsort(-sample.prior, kind="stable")
        self.classes = by_size[: MOST_CLASSES if classes > 2 else 1]
        scores, weights = stacker.scores(stacker.full_weights()), sample.validation_weights
        lines = [*map(Timeline, dates := range(sample.dates.shape[1]))]
        lines += [Timeline(at, axis) for axis in _partners(stacker) for at in dates[:MOST_PARTNERS]]
        lines = [line for line in lines if self._tuned(line, scores, weights, LEAST_HINT)]
        if lines and (rows := min(self.rows, len(sample.data))) > known:
            scores = np.hstack([scores, _further_scores(stacker, slice(known, rows))])
            labels, weights = sample.data.labels[:rows], sample.weights[:rows]
            weights = weights * (sample.prior / smoothed_shares(labels, weights, classes))[labels]
        evidence = np.zeros(scores.shape)
        self.tables: list[tuple[tuple[Axis, ...], Floats]] = []
        self.spreads: list[float] = []
        for line in lines:
            if process := self._tuned(line, scores + evidence, weights, CHANCE_GAIN):
                evidence += self._add(line, process, weights)
        return evidence[:, :known].copy() if self.tables else None

    def _tuned(
        self, line: Timeline, scores: Floats, weights: Floats, least_gain: float
    ) -> TimeProcess | None:
        """The process on a prefix of the sample, if it gains so many nats."""
        days, data = self.sample.dates[: len(weights), line.date], self.sample.data[: len(weights)]
        edges = time_edges(days[weights > 0], MOST_STRATIFIED_BINS if line.partner else MOST_BINS)
        if not len(edges):
            return None
        strata = np.zeros(len(days), np.int32), 1
        if line.partner:
            strata = Grid.of_axes([line.partner]).slots(data.block)[0], line.partner.size
        process = TimeProcess(days, edges, data.labels, scores, *strata)
        return (
            process if process.tune(weights, self.classes[:TUNING_CLASSES]) > least_gain else None
        )

    def _add(self, line: Timeline, process: TimeProcess, weights: Floats) -> Floats:
        """Keep the table of all these rows, and return their out-of-fold evidence."""
        evidence, folds = np.zeros(process.odds.shape), self.sample.folds[: len(weights)]
        for fold in range(self.sample.data.fold_count):
            effects = process.fit(weights * (folds != fold), self.classes)
            evidence[:, folds == fold] = effects[:, process.places[folds == fold]]
        slot = int(date_slots(self.sample.data.schema)[line.date])
        axes = *filter(None, [line.partner]), Axis(slot, len(process.edges) + 2, process.edges)
        self.tables.append((axes, process.fit(weights, self.classes).T))
        self.spreads.append(float(evidence.std()))
        return evidence

    def form(self, weight: float) -> Lookup:
        axes: list[Axis] = []
        members = []
        for own, _ in self.tables:
            members.append(tuple(range(len(axes), len(axes) + len(own))))
            axes += own
        values = np.concatenate([table for _, table in self.tables])
        return Lookup(Grid(tuple(axes), tuple(members)), np.ascontiguousarray(weight * values))

    def describe(self) -> dict[str, float]:
        schema, titles = self.sample.data.schema, []
        for axes, _ in self.tables:
            *partner, date = (schema.names[axis.column(schema)] for axis in axes)
            titles.append(", by ".join([f"{date} over time", *partner]))
        return largest(titles, np.array(self.spreads), len(titles))


def _partners(stacker: Stacker) -> list[Axis]:
    """Coarse axes for the columns that tell most alone."""
    schema = stacker.sample.data.schema
    scores = stacker.shared(ColumnTables).chi_squared.sum(axis=0)
    axes = [axis for axis in stacker.sample.axes(STRATA) if 2 < axis.size <= MOST_SLOTS]
    return sorted(axes, key=lambda axis: -scores[axis.column(schema)])[:MOST_PARTNERS]


def _further_scores(stacker: Stacker, rows: slice) -> Floats:
    """Classes x rows, for rows that have no out-of-fold evidence: the scores of the best stack of
    those components that can score any row."""
    sample, block = stacker.sample, stacker.sample.data.block[rows]
    forms = {each: each.form(1.0) for each in stacker.evidence}
    weights = stacker.weights(
        c for c, form in forms.items() if form or isinstance(c, SingleColumns)
    )
    scores = np.zeros((len(block), len(sample.prior))) + np.log(sample.prior)
    for component, weight in weights.items():
        form = forms[component]
        if isinstance(component, SingleColumns):
            tables = component.tables
            form = weighted_lookup(tables.grid, np.mean(tables.values, axis=0).T, component.axes)
        assert form is not None
        for piece in block.pieces():
            form.add_to(block[piece], evidence := np.zeros(scores[piece].shape))
            scores[piece] += weight * evidence
    return scores.T
