"""The data checks of a source, and what a dataset keeps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayesift.errors import InputError
from bayesift.files.options import ReadOptions
from bayesift.sources.dataset import Dataset, Trained
from bayesift.sources.passes import Part
from bayesift.sources.source import TableSource
from bayesift.table.checks.checking import (
    Checked,
    CheckOptions,
    check_later,
    check_table,
    cleaning_notices,
    declared_text,
    role_names,
)
from bayesift.table.checks.cleaning import Cleaner, RawBlock, Roles, missing_texts
from bayesift.table.checks.labels import typo_notices
from bayesift.table.checks.leaks import giveaway_notices
from bayesift.table.checks.missing_codes import missing_code_notices
from bayesift.table.checks.spelling import exact_columns, find_column, numeric_columns
from bayesift.table.checks.units import Units
from bayesift.table.labelled import Labelled
from bayesift.table.labels import encode_groups
from bayesift.table.lost_columns import lost_column_notices, missing_details
from bayesift.table.notation.frames import TextReader
from bayesift.table.opening import Opened, open_columns


@dataclass
class Checker:
    """`roles` names columns. `reading` has the options that the source has not applied itself.
    `text` columns are free text and `categorical` ones are not, whoever has read them."""

    source: TableSource
    roles: Roles
    reading: ReadOptions
    keep: Sequence[str | int] = ()
    trained: Trained | None = None
    growing: bool = False
    find_units: bool = True
    text: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()

    def check(self, rows: RawBlock, partial: bool, opened: Opened | None = None) -> Checked:
        """Of all the rows or, if `partial`, of the first ones."""
        source, reading, opened = self.source, self.reading, opened or open_columns(rows.table)
        if opened.names is None and (self.keep or any(vars(reading).values())):
            raise InputError("These options name columns, and an array has none. Give a frame.")
        how = CheckOptions(
            self.keep,
            reading.drop,
            source.columns,
            partial,
            self.growing,
            source.from_file,
            self.find_units,
            self.text,
            self.categorical,
        )
        names, later = opened.names or (), rows._replace(table=opened)
        roles = role_names(self.roles, names, how)
        exact = exact_columns(opened, roles.target, rows.apart.target, reading.exact_spelling)
        if roles.target is None and (self.growing or not self.trained):
            exact |= {None}  # scikit-learn's wrappers count the classes of y for themselves
        if self.trained:
            return check_later(later, self._like_training(self.trained, later, roles, exact))
        categorical = tuple(find_column(n, names, "--categorical") for n in reading.categorical)
        texts, reader = declared_text(names, how), TextReader()
        if not source.from_file:
            dropped = (find_column(name, names, "--drop") for name in reading.drop)
            skipped = {*roles, *categorical, *(texts or ()), *dropped}
            numeric = numeric_columns(reading.numeric, names, categorical)
            reader = TextReader.of(opened, skipped, numeric, reading.missing)
        cleaner = Cleaner(
            roles,
            categorical=categorical,
            missing=reading.missing,
            text=reader,
            exact=exact,
            free_text=texts,
        )
        return check_table(rows, opened, cleaner, how) if names else check_later(later, cleaner)

    def _like_training(
        self, model: Trained, rows: RawBlock, roles: Roles, exact: frozenset[str | None]
    ) -> Cleaner:
        """The cleaner that reads some opened rows as the model's training table was read."""
        missing, text, units = self.reading.missing, TextReader(), Units()
        if self.growing or not self.source.from_file:  # else the reader has seen to them
            missing = (*missing, *missing_texts(model.details))
            text = TextReader.like(model.schema, model.details)
        column, parts, given = model.details.get("source", {}).get("units", (None, 0, False))
        present = column is not None and column in (*(rows.table.names or ()), *rows.table.index())
        if present and (given or self.find_units) and not self.has_groups(rows):
            units = Units(column, parts)
        return Cleaner(
            roles,
            missing=missing,
            schema=model.schema,
            classes=model.classes,
            growing=self.growing,
            units=units,
            text=text,
            exact=exact,
        )

    def has_groups(self, rows: RawBlock) -> bool:
        return self.roles.groups is not None or rows.apart.groups is not None

    def in_memory(
        self, rows: RawBlock, n_jobs: int | None, opened: Opened | None = None
    ) -> Dataset:
        checked = self.check(rows, False, opened)
        cleaner = checked.cleaner
        data, table, groups, places, skipped, names = cleaner.clean(
            rows, checked.source, checked.labels
        )
        if not len(data):
            raise InputError("The table has no rows with a label. Give it some.")
        data = self.as_named(data).at_hand(n_jobs).numbered(places)
        if groups is not None:
            data = replace(
                data, groups=encode_groups(groups, len(data), cleaner.names.groups, places)
            )
        dataset = Dataset(Part(data, n_jobs, groups=groups, places=places, names=names))
        dataset.table, dataset.skipped = table, skipped
        dataset.groups_given, dataset.finds_units = groups is not None, self.find_units
        self.conclude(dataset, checked, data)
        if self.trained and not self.growing:
            dataset.note(lost_column_notices(data.block, data.schema, self.trained.details))
        dataset.use_units(cleaner.units)
        return dataset

    def as_named(self, data: Labelled) -> Labelled:
        """The reader calls the columns of a file without a header x1, x2, ..."""
        if self.source.named or self.trained:
            return data
        return replace(data, schema=replace(data.schema, named=False))

    def conclude(
        self, dataset: Dataset, checked: Checked, rows: Labelled | None, more: Sequence[str] = ()
    ) -> None:
        """Give the dataset its notices and details. `rows` are from all over the table, and `more`
        are notices of the readers on a cluster."""
        source, cleaner = self.source, checked.cleaner
        target, _, group = cleaner.names
        notices = [
            *cleaner.text.notices,
            *checked.notices,
            *cleaning_notices(cleaner, dataset.skipped),
        ]
        if self.trained:
            notices = [f"In {source.name or 'the later table'}: {notice}" for notice in notices]
        elif rows and cleaner.features:
            notices += giveaway_notices(rows, target or "y") + missing_code_notices(rows)
            notices += typo_notices(dataset.class_counts, target or "y")
        dataset.name, dataset.cleaner = source.name, cleaner
        dataset.identifiers = checked.identifiers + ((group,) if group else ())
        dataset.note([*source.notices, *more, *notices])
        columns = source.columns or checked.names
        memory = {
            **cleaner.text.memory,
            **({"missing": cleaner.missing} if cleaner.missing else {}),
        }
        if cleaner.features and (target or memory or columns != cleaner.features):
            kept: dict[str, Any] = {
                "identifiers": dataset.identifiers,
                "columns": columns,
                "memory": source.memory or memory,
            }
            if column := group or (not cleaner.units.guessed and cleaner.units.column):
                kept["units"] = column, cleaner.units.parts, group is not None
            dataset.details = {"source": {"target": target} | kept}
        if rows and not self.trained:
            dataset.details = {**dataset.details, **missing_details(rows.block, rows.schema)}
