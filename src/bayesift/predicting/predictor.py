"""A file of new rows to a table of predictions, a block at a time."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from bayesift.compute.kernel import interpreted
from bayesift.errors import tell_of
from bayesift.files.source import Source
from bayesift.model.decision import STATUSES, UNKNOWN, Policy
from bayesift.model.histograms import BINS
from bayesift.model.model import Model
from bayesift.model.monitoring import Monitor
from bayesift.model.novelty import FAR_RATE
from bayesift.model.prediction import prediction_table
from bayesift.progress import advance
from bayesift.sources.files import Files
from bayesift.sources.opening import open_source
from bayesift.sources.scoring import map_blocks
from bayesift.table.checks.cleaning import Roles
from bayesift.table.checks.identifiers import names_subjects, why_identifier
from bayesift.table.checks.spelling import find_column
from bayesift.table.new_rows import NewRows
from bayesift.table.opening import open_columns
from bayesift.table.quantities import numbers_or_levels
from bayesift.table.schema import Schema, match_spellings
from bayesift.table.values import level_text

CELLS = 2**21  # in each block of answers
JUDGED_ROWS = 5000  # that show whether a new column is an identifier
INTERPRETED_WORK = 200_000  # about the steps that plain Python takes while Numba would start
ROW_WORK = 100  # steps for each row, besides those of the model's forms
LEAST_DEVIANCE = 2  # half of Poisson's, from which a count of unknown rows is beyond chance
FAR_SHARE = 0.05  # over the calibration's rows: the rate of unknown rows that so few may leave
FAR_ROWS = (
    "Rows that are like no training row have the status 'unknown' ({rows:,} of them). Do not rely "
    "on their predictions. Check their units and columns."
)


@dataclass(frozen=True)
class Predictor:
    """Decides by a `policy`, with reasons if it is to `explain`. The columns to `carry` are copied
    in front of the answers, as identifiers are."""

    policy: Policy
    explain: bool
    carry: list[str]

    @property
    def model(self) -> Model:
        return self.policy.model

    def run(
        self, paths: Sequence[str | Source], options: dict[str, Any]
    ) -> Generator[pl.DataFrame, None, None]:
        """The answers for the rows of some files. `options` are `TableOptions`."""
        source, _ = open_source(paths, Roles(), self.model, options)
        assert isinstance(source, Files)
        frames = (part for block in source.reader.blocks() for part in self._slices(block))
        first, before = next(frames), 0
        asked = {find_column(name, source.reader.columns, "--carry") for name in self.carry}
        carried = self._carried(first.columns, first.get_column, asked)

        def answer(frame: pl.DataFrame) -> tuple[pl.DataFrame, NewRows]:
            answers, sampled = self._answers(frame, before)
            return _after([frame[name] for name in carried], answers), sampled

        blocks = (
            source.map(answer) if source.distributed else map(answer, chain(iter([first]), frames))
        )
        del first
        unknown, new = 0, None
        for block, some in blocks:
            new = some if new is None else new.merge(some)
            before += 0 if source.distributed else some.rows
            yield block
            advance(block.height)
            if self.policy.distance_limit is None and self.policy.with_far_rows.distance_limit:
                unknown += int((block["status"] == STATUSES[UNKNOWN]).sum())
        tell_of(
            [FAR_ROWS.format(rows=unknown)] if new and self._are_many(unknown, new.rows) else []
        )
        tell_of(dict.fromkeys(source.notices))
        if new:
            few = len(new.block) * new.block.width * BINS <= INTERPRETED_WORK
            with interpreted() if few else nullcontext():
                tell_of(Monitor(self.model).notices(new))

    def run_rows(self, rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
        """The answers for one or more rows in memory, whose cells are numbers, text or None."""
        work = partial(prediction_table, self.model, policy=self.policy, explain=self.explain)
        (answers,) = map_blocks(
            work, self.model, _as_table(rows, self.model.schema), {}, Monitor(self.model)
        )

        def column(name: str) -> pl.Series:
            cells = [row.get(name) for row in rows]
            if all(c is None or (type(c) is int and abs(c) < 2**63) for c in cells):
                return pl.Series(name, cells, pl.Int64)
            return pl.Series(name, [c if c is None else level_text(c) for c in cells], pl.String)

        names = list(dict.fromkeys(name for row in rows for name in row))
        carried = self._carried(names, column, set(self.carry))
        return _after([*map(column, carried)], answers)

    def _are_many(self, unknown: int, rows: int) -> bool:
        """Whether ordinary rows would seldom have so many unknown ones, by Poisson's deviance."""
        if not (unknown and self.model.calibration):
            return False
        usual = rows * max(FAR_RATE, FAR_SHARE / self.model.calibration.rows)
        deviance = unknown * math.log(unknown / usual) - unknown + usual
        return unknown > usual and deviance > LEAST_DEVIANCE

    def _slices(self, block: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Answers may be much wider than their rows."""
        width = len(self.model.classes) + block.width * (3 if self.explain else 1)
        yield from block.iter_slices(max(CELLS // width, 1)) if block.height else [block]

    def _answers(self, frame: pl.DataFrame, before: int = 0) -> tuple[pl.DataFrame, NewRows]:
        """Also a sample of the rows, which have so many `before` them in their table."""
        model, names = self.model, list(self.model.schema.names)
        novelty, effort = model.calibration and model.calibration.novelty, model.effort + ROW_WORK
        effort += sum(step.effort for step in model.steps)
        if novelty:
            effort += novelty.effort(any(frame[name].has_nulls() for name in names))
        few = not self.explain and frame.height * effort <= INTERPRETED_WORK
        with interpreted() if few else nullcontext():
            block = (monitor := Monitor(model)).encode(frame[names])
            new = monitor.sample(frame, block, before)
            return prediction_table(model, block, self.policy, self.explain), new

    def _carried(
        self, names: list[str], cells: Callable[[str], pl.Series], asked: set[str]
    ) -> list[str]:
        """The training file's identifiers, new columns that look like one, and those asked for."""
        source = self.model.details.get("source", {})

        def among(key: str) -> set[str]:
            return {names[at] for at in match_spellings(source.get(key, ()), names) if at >= 0}

        wanted = asked | among("identifiers")
        if new := set(names).difference(self.model.schema.names, source.get("columns", ())):
            new -= among("columns")
        wanted |= {name for name in new if _identifies(cells(name), leading=name == names[0])}
        return [name for name in names if name in wanted]


def _identifies(column: pl.Series, *, leading: bool) -> bool:
    """Whether a column that training lacked says which row or which subject it is."""
    if column.dtype != pl.String and not column.dtype.is_integer():
        return False
    with interpreted():
        content = numbers_or_levels(column.head(JUDGED_ROWS), name := column.name)
    return bool(why_identifier(name, content, leading=leading) or names_subjects(name, content))


def _as_table(rows: Sequence[Mapping[str, Any]], schema: Schema) -> Any:
    """One row of plain numbers as an array, which spares a look at each column."""
    if len(rows) > 1 or schema.categorical or schema.dates:
        return rows
    cells: list[Any] = [rows[0].get(name) for name in schema.names]
    plain = all(type(c) is float or (type(c) is int and abs(c) < 2**53) for c in cells)
    return open_columns(np.array([cells], np.float64)) if plain else rows


def _after(copies: list[pl.Series], answers: pl.DataFrame) -> pl.DataFrame:
    """The answers, after some columns of the input."""
    if not copies:
        return answers
    taken = set(answers.columns)
    copies = [c.alias(f"input_{c.name}") if c.name in taken else c for c in copies]
    return pl.DataFrame([*copies, *answers.get_columns()])
