"""A table that is too large for memory, as a dataset."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from bayesift.arrays import Array
from bayesift.errors import InputError, Reconsidered
from bayesift.progress import task
from bayesift.sources.checker import Checker
from bayesift.sources.dataset import Dataset, UnitsInSample
from bayesift.sources.folds import FoldAssigner
from bayesift.sources.groups import COUNTING_GROUPS, detached
from bayesift.sources.passes import Census, Job, Outcome, Part, Pass, class_counts, together
from bayesift.sources.sample import sampling as sampling_job
from bayesift.sources.source import stacked
from bayesift.sources.splits import Round
from bayesift.table.checks.autocorrelation import comes_in_runs
from bayesift.table.checks.cleaning import Cleaner, RawBlock, cells_of
from bayesift.table.checks.consecutive import find_consecutive
from bayesift.table.checks.copies import Repeats, repeats_in
from bayesift.table.checks.labels import check_target
from bayesift.table.checks.subjects import late_subjects
from bayesift.table.checks.units import Units, copies_in
from bayesift.table.folds import seed_of
from bayesift.table.labelled import Labelled
from bayesift.table.labels import sorted_classes
from bayesift.table.opening import open_columns
from bayesift.table.recoding import concatenated, recoded
from bayesift.table.schema import Schema
from bayesift.table.values import distinct, native, take

_COUNTING = Job(lambda part: 0, max, placed=False)
MOST_ROWS_A_UNIT = 50  # on average, for the sample to take units whole


class Streamed(Dataset):
    """Columns are checked on the `first` rows, and labels and spellings in the first pass.

    The notices, details and `rows` are complete once a pass has been made. Blocks have the schema
    and classes of the whole table once the sample has been drawn.
    """

    in_memory = _large_sample = False
    _reassign: Callable[[Part], Part] | None = None
    _thorough: bool | None = None  # until a search for copies is asked for

    def __init__(self, checker: Checker, first: RawBlock, seed: Any, n_jobs: int | None) -> None:
        self._checker, self._seed, self._n_jobs = checker, seed_of(seed), n_jobs
        self.notices, self._census, self._partitions = [], Census(), tuple[Census, ...]()
        self._drawn: Part | None = None
        self._assigner: FoldAssigner | None = None
        self._checksum: int | None = None
        self._check(first)
        self.groups_given = checker.has_groups(first)
        self.finds_units, self.units = checker.find_units, self._checked.cleaner.units
        self._scheme: tuple[Any, int, Any] | None = None
        self._small_units = _has_small_units(first, self._checked.cleaner)

    def _check(self, first: RawBlock) -> None:
        checked = self._checker.check(first, partial=True)
        self._checked, self.cleaner, self._rule = checked.without_rows(), checked.cleaner, None
        self.distributed = self._checker.source.distributed
        if self._checker.find_units and (not checked.labels or comes_in_runs(checked.labels[0])):
            self._rule = find_consecutive(self.cleaner.clean(first, checked.source).data)

    @property
    def column_names(self) -> Sequence[str]:
        return self._checker.source.columns or self._checked.names

    @property
    def sample(self) -> Part:
        if self._drawn is None:
            self.reduce(_COUNTING, "Drawing a sample", sampling=True)
        assert self._drawn
        return self._drawn

    @property
    def rows(self) -> int:
        return self._census.total() - self.skipped

    @property
    def class_counts(self) -> Mapping[Any, int]:
        return {label: rows for label, rows in self._census.items() if label is not None}

    @property
    def grouped(self) -> bool:
        return self.groups_given or bool(self.units)

    @property
    def group_count(self) -> int:
        return 0 if self._assigner is None or not self.grouped else len(self._assigner.names)

    def in_proportion(self, rows: Labelled) -> Labelled:
        if not self.is_sampled:
            return rows
        sample = self.sample.data
        counts = class_counts(self._census, sample.classes)
        drawn = np.bincount(sample.labels, minlength=len(counts)).clip(1)
        weights = (counts / drawn * len(sample) / self.rows)[rows.labels]
        return replace(rows, weights=weights if rows.weights is None else weights * rows.weights)

    def with_sample(self, data: Labelled) -> Dataset:
        other = copy(self)
        other._drawn = self.sample._replace(data=data)
        return other

    def split(self, cv: Any, repeats: int, random_state: Any) -> tuple[list[Round], str]:
        self._scheme, self._assigner, self._drawn = (cv, repeats, random_state), None, None
        groups = self.reduce(COUNTING_GROUPS, "Counting groups") if self.grouped else None
        classes = sorted_classes(list(self.class_counts))
        self._assigner = assigner = FoldAssigner.of(groups, classes, cv, repeats, random_state)
        rounds = [Round(np.empty(0, np.int32), assigner.count) for _ in assigner.repeats]
        return rounds, assigner.words

    def enlarge_sample(self) -> None:
        if not self._large_sample and self._drawn and self.is_sampled:
            self._drawn = None
        self._large_sample = True

    def use_folds(self, assign: Callable[[Part], Part]) -> None:
        self._reassign, self._drawn = assign, None

    def reduce(self, job: Job, title: str, sampling: bool = False) -> Any:
        if sampling and self._drawn is None:
            by_unit = self._small_units and self.grouped
            drawing = sampling_job(self._seed, by_unit, self._large_sample)
            sample, result = self.reduce(together([drawing, job]), title)
            self._drawn = sample.joined(self._n_jobs)
            return self.reduce(job, title, sampling=True) if self._finds_more_units() else result
        drawn = self._drawn.data if self._drawn else None
        layout = (drawn.schema, drawn.classes) if drawn else None
        first = self._assigner.assign if self._assigner else None
        assigners = [each for each in (first, self._reassign) if each]
        work = partial(_on_block, job, self.units, assigners, layout, self._checker.source.named)
        job = Job(work, job.merge, job.placed or self._assigner is not None or bool(self.units))
        if job.placed and self._checker.source.distributed and not self._partitions:
            self._pass(_COUNTING, "Counting rows")
        return self._pass(job, title)

    def find_copies(self, thorough: bool = True) -> None:
        """They are looked for in the sample, whenever it is drawn. The first rows have shown
        whether neighbours are alike."""
        asked, self._thorough = self._thorough is not None, thorough or bool(self._thorough)
        if self._rule and not self.grouped:
            self.use_units(self._rule.among(self.units))
        if self._drawn and self.finds_units and not asked:
            self._search_sample(repeats_in(self._drawn.data, self._coverage))

    @property
    def _coverage(self) -> float:
        return len(self.sample.data) / self.rows

    def _finds_more_units(self) -> bool:
        """Whether the sample shows subjects or copies. It and the folds must then be drawn anew."""
        if not self.finds_units or (self.grouped and self._thorough is None):
            return False
        data, names = self.sample.data, self.sample.names
        if not self.grouped and (late := late_subjects(self.units, names, data, self.rows)):
            self.use_units(late)
            source = self.details.get("source", {}) | {"units": (late.column, late.parts, False)}
            self.details = {**self.details, "source": source}
            return True
        if (repeats := repeats_in(data, self._coverage)) is Repeats.COPIES and not self.grouped:
            self.use_units(replace(copies_in(data), column=self.units.column, dormant=True))
            return True
        if self._thorough is not None:
            if not self.grouped and (rule := find_consecutive(data)):  # it may have started late
                places = self.sample.positions * self.rows // self._census.total()
                self.use_units(rule.beyond_sample(places, self.rows).among(self.units))
                return True
            self._search_sample(repeats)
        return False

    def _search_sample(self, repeats: Repeats) -> None:
        """Join the rows of the sample that only a comparison with each other shows to be a unit."""
        alone = self._in_memory(self.sample)
        groups = alone.group_count
        alone.join_copies(repeats, self._coverage, bool(self._thorough))
        changed = alone.interpolated or alone.group_count != groups
        self._drawn, self.interpolated = alone.sample, alone.interpolated
        if changed and (self._assigner or self._reassign):
            self._scheme = self._assigner = self._reassign = None
            raise UnitsInSample(self._sample_alone())

    def _in_memory(self, part: Part) -> Dataset:
        alone = Dataset(part)
        shared = "name", "details", "identifiers", "cleaner", "units", "notices", "groups_given"
        vars(alone).update({name: getattr(self, name) for name in (*shared, "interpolated")})
        return alone

    def _sample_alone(self) -> Dataset:
        """With the rows as the user gave them, which takes a pass."""
        part = self.sample
        alone = self._in_memory(part._replace(data=self.in_proportion(part.data), folds=()))
        if self.column_names and not self.interpolated:
            job = Job(partial(_rows_at, part.positions), add)
            alone.table = stacked(self.reduce(job, "Reading the sample"))
        if self.is_sampled and not self.interpolated:
            notice = (
                f"Those units can be told only among rows in memory, so the folds divide a random "
                f"sample of {len(part.data):,} rows. A model of all {self.rows:,} may do better."
            )
            alone.note([notice])
        return alone

    def use_units(self, units: Units) -> None:
        self.units, self._drawn, self._small_units = units, None, not units.large
        self.note([units.notice()])
        if self._scheme:
            self.split(*self._scheme)

    def _pass(self, job: Job, title: str) -> Any:
        with task(title, self._census.total() or None):
            outcome = self._attempts(job, first := not self._census)
        if outcome.result is None:
            raise InputError("The table has no rows with a label. Give it some.")
        if job.placed and self._checksum not in (None, outcome.checksum):
            raise InputError(
                "The table gave other rows, or another order, when it was read again, so samples "
                "and folds would not match. Sort it, or write it to Parquet and give the file."
            )
        self._census, self._partitions = outcome.census, outcome.partitions
        self._checksum = outcome.checksum if job.placed else self._checksum
        if first:
            self._conclude(outcome)
        return outcome.result

    def _attempts(self, job: Job, first: bool) -> Outcome:
        """A pass that shows a column or a spelling to have been misjudged is made again."""
        source = self._checker.source
        while True:
            cleaner = self._checked.cleaner
            try:
                outcome = source.run(
                    Pass(job, cleaner, self._census, self._partitions, first), self._n_jobs
                )
            except Reconsidered:
                self._check(source.start()[0])
                continue
            if filled := outcome.findings.filled:
                self._checker.keep = (*self._checker.keep, *filled)
                self._check(source.start()[0])
                continue
            if not first or (spellings := outcome.findings.spellings()) == cleaner.spellings:
                return outcome
            self._checked = replace(self._checked, cleaner=replace(cleaner, spellings=spellings))

    def _conclude(self, outcome: Outcome) -> None:
        self.skipped, findings = outcome.census[None], outcome.findings
        target = self._checked.cleaner.names.target
        if target is not None and not self._checker.trained:
            check_target(target, outcome.census, (), partial=False)
        rows = concatenated(findings.scattered) if findings.scattered else None
        self._checker.conclude(self, self._checked, rows, findings.notices)
        if trained := self._checker.trained:
            self.note(findings.empty.notices(trained.schema, trained.details))
        self.note([self.units.notice()] if self.units and not self._checker.trained else [])


def _has_small_units(first: RawBlock, cleaner: Cleaner) -> bool:
    """Whether a sample of whole groups would have many of them, to judge by the first rows."""
    name, column = cleaner.names.groups or cleaner.units.column, first.apart.groups
    if name is not None:
        column = cells_of(name, open_columns(first.table))
    if column is None or cleaner.units.parts or cleaner.units.dormant:
        return not cleaner.units.large
    return len(column) <= MOST_ROWS_A_UNIT * len(distinct(native(column))[1])


def _on_block(
    job: Job,
    units: Units,
    assigners: list[Callable[[Part], Part]],
    layout: tuple[Schema, Any] | None,
    named: bool,
    part: Part,
) -> Any:
    """The job on a block with its units and folds, and the table's schema and classes."""
    if units:
        start = part.before.total() - part.before[None]
        part = part._replace(groups=units.keys(part.data, part.names, start))
    for assign in assigners:
        part = assign(part)
    data = recoded(part.data, *layout) if layout else part.data
    if not named and data.schema.named:
        data = replace(data, schema=replace(data.schema, named=False))
    return job.work(part._replace(data=data))


def _rows_at(positions: Array, part: Part) -> list[Any]:
    """Those of a block's rows, as they came, that have one of these rising positions."""
    nearby = positions[slice(*positions.searchsorted(part.positions[[0, -1]] + [0, 1]))]
    rows = take(part.table, part.positions.searchsorted(nearby))
    if isinstance(rows, pl.DataFrame):
        rows = rows.with_columns(detached(each) for each in rows if each.dtype == pl.String)
    return [rows]
