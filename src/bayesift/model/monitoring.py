"""The check for drift that a model's new rows get, in `assess` and in `predict`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Flags
from bayesift.errors import listing
from bayesift.model.drift import GROSS, NOTABLE, Drift, without_markers
from bayesift.model.drift_findings import finding
from bayesift.model.histograms import (
    LENGTHS,
    Histograms,
    KeptSample,
    binned_codes,
    binned_schema,
    shares_above,
)
from bayesift.model.model import Model
from bayesift.table.block import Block
from bayesift.table.encoding import conform_quietly, tell_of_strangers
from bayesift.table.new_rows import NEW, NewRows
from bayesift.table.sampling import RowBounds

THOROUGH, QUICK = RowBounds(20_000, 2**21, 300), RowBounds(1000, 2**15, 50)  # of the new rows
LEAST_ROWS = 5  # of a table in memory; fewer could seldom show drift, and are wanted at once
CLEAR_SHARE = 0.15  # of the rows that cross a column's centre; a gross shift moves more
STRANGER_ALARMS = 0.02  # bounds the runs that wrongly tell of a column without a known level
MOST_TOLD = 3  # columns that a notice describes; it counts the others


class ColumnDrift(NamedTuple):
    """`score` is the PSI, or None where the model has no histogram of the column."""

    column: str
    drifted: bool
    score: float | None
    finding: str

    def cells(self) -> list[str]:
        return [self.column, "-" if self.score is None else f"{self.score:.2f}", self.finding]


class Monitor:
    """Samples the blocks of a table for a model, and compares the sample with its training rows."""

    def __init__(self, model: Model, bounds: RowBounds = QUICK) -> None:
        self.model, self.size = model, bounds.rows(len(model.schema.names))

    def encode(self, table: Any) -> Block:
        """The table in the model's schema. A column without any level that the model knows is told
        of, even in one row, unless fresh rows would often have such a column."""
        schema = self.model.schema
        block, strangers = conform_quietly(table, schema)
        if strangers:
            chances = self.drift(self.sample(table, block)).chances_of_no_known_level()
            rising = np.sort(chances)
            # The least likely columns share the false alarms. Those with equal chances go together.
            total = rising.cumsum()[rising.searchsorted(chances, "right") - 1]
            told = {
                at: v for at, v in strangers.items() if total[schema.slots[at]] < STRANGER_ALARMS
            }
            tell_of_strangers(told, schema)
        return block

    def wants(self, table: Any, block: Block) -> bool:
        """Whether a table in memory is to be checked.

        An array of numbers may be scored in microseconds. It is checked only if, in some column,
        the share of rows above a central training value has clearly changed.
        """
        kept = self.model.histograms
        if len(block) < LEAST_ROWS or block.is_sparse:
            return False
        if not isinstance(table, np.ndarray) or self.model.schema.categorical:
            return True
        if kept is None:
            return len(block) * block.width > 16 * QUICK.values
        (centres, old, rows), some = kept.split, block[:: 1 + 4 * len(block) // self.size].numbers
        apart = np.maximum.reduce(np.abs(shares_above(some, centres) - old))
        chance = (1 / rows + 1 / len(some)) * (1 + math.log(len(old)) / 2)
        return bool(apart**2 > max(CLEAR_SHARE**2, chance))

    def sample(self, table: Any, block: Block, before: int = 0) -> NewRows:
        """Of one block, which is the `table` in the model's schema."""
        units = self.model.details.get("source", {}).get("units")
        return NewRows.of(table, block, self.model.schema, self.size, before, units)

    def drift(self, new: NewRows) -> Drift:
        model, kept = self.model, self.model.histograms
        if training := kept.binned if isinstance(kept, KeptSample) else kept:
            return self._drift_from(training, new)
        from bayesift.model.implied_histograms import implied_histograms

        implied = implied_histograms(model, without_markers(new.block, model.schema), new.codes)
        return Drift(model.schema, implied, new, new.codes, is_implied=True)

    def _drift_from(self, training: Histograms, new: NewRows) -> Drift:
        schema = self.model.schema
        codes = binned_codes(new.codes, new.block, schema)
        return Drift(binned_schema(schema), training, new, codes)

    def _is_plainly_sound(self, new: NewRows) -> bool:
        """Whether no column is lost or has drifted notably, even if all rows are independent.

        Copies and groups only widen what chance explains, so they need not be looked for then.
        """
        model, kept = self.model, self.model.histograms
        if not isinstance(kept, KeptSample) or new.empty.lost(model.schema, model.details):
            return False
        alone = new if new.units is None else replace(new, units=None)
        return not np.count_nonzero(self._drift_from(kept.independent, alone).drifted())

    def notices(self, new: NewRows) -> list[str]:
        """Of gross breaks, for `predict`. Columns that are empty have a notice of their own, and
        so have those without a known level."""
        schema, details = self.model.schema, self.model.details
        if not len(new.block) or self._is_plainly_sound(new):
            return []
        drift = self.drift(new)
        told, flags = new.empty.notices(schema, details, drift.group_size), drift.drifted(GROSS)
        if not np.count_nonzero(flags):
            return told
        positions, lost = self.positions, new.empty.lost(schema, details, drift.group_size)
        flags[len(schema.numeric) :] &= ~_without_known_levels(new)
        slots = [slot for slot in np.flatnonzero(flags).tolist() if positions[slot] not in lost]
        if not (slots := sorted(slots, key=lambda slot: -drift.psi[slot])):
            return told
        names = [schema.names[positions[slot]] for slot in slots]
        findings = [
            f"{name!r}: {finding(drift, slot)}"
            for name, slot in zip(names, slots[:MOST_TOLD], strict=False)
        ]
        verb = "do" if len(names) > MOST_TOLD + 1 else "does"
        others = [f"So {verb} {listing(names[MOST_TOLD:], 4)}."] * (len(names) > MOST_TOLD)
        opening = f"{len(names):,} columns differ" if len(names) > 1 else "A column differs"
        advice = "The answers may be off. `bayesift assess` (assess in Python) tells more."
        return [*told, " ".join([f"{opening} grossly from training.", *findings, *others, advice])]

    def columns(self, drift: Drift | None) -> tuple[ColumnDrift, ...]:
        """A line for each column, in table order. A wide sparse matrix gives no `drift`."""
        names = self.model.schema.names
        if drift is None:
            unchecked = "Not checked: the sparse matrix is too wide."
            return tuple(ColumnDrift(name, False, None, unchecked) for name in names)
        lines = dict(zip(self.positions, self._lines(drift), strict=True))
        return tuple(ColumnDrift(name, *lines[at]) for at, name in enumerate(names))

    @cached_property
    def positions(self) -> tuple[int, ...]:
        return self.model.schema.numeric + self.model.schema.categorical

    def _lines(self, drift: Drift) -> Iterator[tuple[bool, float | None, str]]:
        schema, limits = drift.schema, self._limits(drift)
        lost, flags = (
            drift.new.empty.lost(schema, self.model.details, drift.group_size),
            drift.drifted().tolist(),
        )
        for slot, at in enumerate(self.positions):
            score = None if at in limits else float(drift.psi[slot])
            if flags[slot]:
                yield True, score, finding(drift, slot)
            elif at in lost:
                yield True, score, "It is empty, and had values in training."
            elif at in limits:
                yield False, score, limits[at]
            elif drift.psi[slot] >= NOTABLE:
                yield False, score, "The difference could be chance, with so few rows."
            else:
                later = "Dates in or after the training period are no drift." * bool(
                    drift.later[slot]
                )
                length = "No change of note in length." * (schema.levels[at] == LENGTHS)
                yield False, score, later or length or "No change of note."

    def _limits(self, drift: Drift) -> dict[int, str]:
        """What could not be checked, by table position."""
        schema, unknown = drift.schema, np.isnan(drift.training.medians).tolist()
        numbers = zip(schema.numeric, unknown, strict=True)
        if not drift.is_implied:
            few = "Checked only for missing values: training had too few for a histogram."
            return {at: few for at, is_unknown in numbers if is_unknown}
        from bayesift.model.implied_histograms import level_counts

        counted = dict(level_counts(self.model))
        levels = "Checked only for new levels and for being empty."
        limits = {at: levels for at in schema.categorical if at not in counted}
        words = "Checked only against the mean and variance.", "Checked only for being empty."
        return limits | {at: words[is_unknown] for at, is_unknown in numbers}


def _without_known_levels(new: NewRows) -> Flags:
    flags: Flags = (new.codes < 0).all(axis=0) & (new.codes == NEW).any(axis=0)
    return flags
