"""A checked, labelled table, as the pipeline sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Protocol

from bayesift.arrays import Array, Ints
from bayesift.errors import tell_of
from bayesift.sources.passes import Job, Part
from bayesift.sources.splits import Round, UserTable, make_rounds
from bayesift.table.checks.cleaning import Cleaner
from bayesift.table.checks.consecutive import find_consecutive, with_sets_whole
from bayesift.table.checks.copies import Repeats, repeats_in
from bayesift.table.checks.near_copies import INTERPOLATED, find_near_copies
from bayesift.table.checks.near_texts import find_near_texts
from bayesift.table.checks.oversampling import oversampled_units
from bayesift.table.checks.units import (
    COPIES,
    NEAR_COPIES,
    NEAR_TEXTS,
    OPT_OUT,
    Units,
    copies_in,
    joined,
    numbered,
)
from bayesift.table.labelled import Labelled
from bayesift.table.opening import open_columns
from bayesift.table.schema import Schema
from bayesift.table.values import count_codes, take


class Trained(Protocol):
    """What later rows must agree with: a model, or the dataset that it is fitted to."""

    @property
    def schema(self) -> Schema: ...
    @property
    def classes(self) -> Array: ...
    @property
    def details(self) -> Mapping[str, Any]: ...


class UnitsInSample(Exception):
    """A table in blocks has units that no block can tell by itself, so its folds would split them.
    Its `sample`, a dataset in memory, has them whole."""

    def __init__(self, sample: "Dataset") -> None:
        self.sample = sample


class Dataset:
    """A table in memory, whose `sample` is all of it. `Streamed` is one that is read in blocks.

    `details` are for the model, so that it reads later tables as this one was read. `table` has
    the rows as the user gave them, where that is known, and `identifiers` names those of its
    columns that say whose row it is. `skipped` rows had no label. The rows' groups are those that
    the user has given, or the `units` that were found, or both.
    """

    in_memory = True
    name: str | None = None
    details: Mapping[str, Any] = {}
    table: Any = None
    identifiers: tuple[str, ...] = ()
    skipped = 0
    cleaner = Cleaner()
    units = Units()
    opt_out = OPT_OUT
    distributed = groups_given = finds_units = interpolated = _searched = False

    def __init__(self, sample: Part) -> None:
        self._sample = sample
        self.notices: list[str] = []

    @staticmethod
    def of(data: Labelled, n_jobs: int | None = None) -> "Dataset":
        return Dataset(Part(data, n_jobs))

    @property
    def sample(self) -> Part:
        """As many rows as memory can hold, under the schema and classes of the whole table."""
        return self._sample

    @property
    def rows(self) -> int:
        """How many have a label."""
        return len(self._sample.data)

    @property
    def is_sampled(self) -> bool:
        """Whether the sample lacks some rows."""
        return len(self.sample.data) < self.rows

    @property
    def schema(self) -> Schema:
        return self.sample.data.schema

    @property
    def classes(self) -> Array:
        return self.sample.data.classes

    @property
    def class_counts(self) -> Mapping[Any, int]:
        data = self._sample.data
        return dict(
            zip(data.classes.tolist(), count_codes(data.labels, len(data.classes)), strict=True)
        )

    @property
    def grouped(self) -> bool:
        return self._sample.data.groups is not None

    @property
    def group_count(self) -> int:
        """One more than the highest number that a group has, once the rows have been split."""
        groups = self._sample.data.groups
        return 0 if groups is None else int(groups.max()) + 1

    @property
    def column_names(self) -> Sequence[str]:
        """Of all the user's columns, used or not. An array has none."""
        known = self.details.get("source", {}).get("columns")
        return known or (self.table is not None and open_columns(self.table).names) or ()

    @property
    def whole_table(self) -> Any:
        """The rows that `reduce` works on, as the user gave them, if they are in memory."""
        return self.table

    def columns(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of some columns that a table in memory has, as the user gave them."""
        if not names or self.table is None:
            return {}
        source = open_columns(self.table)
        present = {name: at for at, name in enumerate(source.names or ())}
        return {name: source.cells(present[name]) for name in names if name in present}

    def use_units(self, units: Units) -> None:
        self.units = units
        if units:
            self._join(numbered(units.keys(self._sample.data, self._sample.names)))
            if self.cleaner.schema is None:
                self.note([units.notice(opt_out=self.opt_out)])

    def find_copies(self, thorough: bool = True) -> None:
        """Make each set of copies a unit. Where no names give the units, so are near copies and
        runs of like rows. Only what holds rows out needs that, and asks for it. A large table
        takes a `thorough` search if the model could recognise single rows in it."""
        if not self.finds_units or self._searched:
            return
        self._searched, data = True, self._sample.data
        self.join_copies(repeats_in(data), 1, thorough)
        named, data = self.groups_given or self.units.by_name, self._sample.data
        if not named and (rule := find_consecutive(data)):
            self.units = rule.among(self.units)
            self._use_groups(numbered(self.units.keys(data, None)))
            if data.groups is not None:
                self._join(data.groups)
            self.note([self.units.notice(opt_out=self.opt_out)])

    def join_copies(self, repeats: Repeats, coverage: float, thorough: bool) -> None:
        """The search in which the rows' order is not needed, so that they may be a sample with this
        `coverage` of a table."""
        data = self._sample.data
        if repeats is Repeats.COPIES:
            self._use_copies(numbered(copies_in(data).keys(data, None)))
        if self.groups_given or self.units.by_name:
            return
        if repeats is Repeats.MANY and data.groups is None:
            self._use_copies(oversampled_units(data))
        self._use_copies(find_near_texts(data, coverage), NEAR_TEXTS)
        near_copies = find_near_copies(data, coverage, thorough)
        self._use_copies(near_copies.units, NEAR_COPIES)
        self.interpolated = near_copies.interpolated
        self.note([INTERPOLATED] * self.interpolated)

    def _use_copies(self, groups: Ints | None, found: str = COPIES) -> None:
        """Sets that the units already keep whole are not told of."""
        if groups is None:
            return
        before = self.group_count or len(groups)
        self._join(groups)
        if found == COPIES or self.group_count < before:
            self.units = replace(self.units, copies=True)
            self.note([self.units.notice(found, self.opt_out)])

    def _join(self, groups: Ints) -> None:
        known, join = self._sample.data.groups, with_sets_whole if self.units.rule else joined
        self._use_groups(groups if known is None else join(known, groups))

    def _use_groups(self, groups: Ints) -> None:
        self._sample = self._sample._replace(data=replace(self._sample.data, groups=groups))

    def enlarge_sample(self) -> None:
        """Let the sample have more rows from here on, if it lacks some."""

    def in_proportion(self, rows: Labelled) -> Labelled:
        """Rows of the sample, with weights that undo its preference for rare classes."""
        return rows

    def reduce(self, job: Job, title: str, sampling: bool = False) -> Any:
        """The job's result for all the rows. With `sampling`, the same pass draws the sample."""
        return job.work(self._sample)

    def split(self, cv: Any, repeats: int, random_state: Any) -> tuple[list[Round], str]:
        """Give the rows folds from here on. Returns the rounds, and the scheme in words."""
        if isinstance(cv, Round):  # forward folds, for the same rows under other labels
            self._sample = self._sample._replace(folds=[cv.folds])
            return [cv], ""
        self.find_copies()
        sample = self._sample
        table = UserTable(self.table, sample.places, self.skipped, self.groups_given)
        rounds, words = make_rounds(sample.data, cv, repeats, random_state, table)
        self._sample = sample._replace(folds=[each.folds for each in rounds])
        return rounds, words

    def use_folds(self, assign: Callable[[Part], Part]) -> None:
        """As `split`, with the folds that a function gives to the rows of any part."""
        self._sample = assign(self._sample)

    def with_rows(self, data: Labelled) -> "Dataset":
        """A dataset in memory whose rows take the place of the sample's."""
        other = Dataset(self.sample._replace(data=data, folds=(), trains=None))
        other.table, other.cleaner, other.notices = self.table, self.cleaner, self.notices
        other.skipped, other.groups_given = self.skipped * self.in_memory, self.groups_given
        return other

    def with_sample(self, data: Labelled) -> "Dataset":
        """The same dataset, whose sample has only some of its columns. It makes no more passes."""
        other = copy(self)
        other._sample = self._sample._replace(data=data)
        return other

    def subset(self, rows: Array) -> "Dataset":
        """Some rows of a table in memory."""
        other, part = copy(self), self._sample
        places = rows if part.places is None else part.places[rows]
        other._sample = Part(part.data[rows], part.n_jobs, places=places)
        other.table = take(self.table, rows)
        return other

    def note(self, notices: Iterable[str]) -> None:
        """Tell the user each notice once, and keep it for the results."""
        new = [notice for notice in dict.fromkeys(notices) if notice not in self.notices]
        self.notices += new
        tell_of(new)
