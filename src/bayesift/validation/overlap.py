"""Test rows that are of a unit which the model was fitted to, and so would flatter it."""

from dataclasses import replace

import numpy as np

from bayesift.arrays import Flags, ints
from bayesift.errors import InputError, listing
from bayesift.sources.dataset import Dataset
from bayesift.table.checks.copies import conflicts, has_copies, row_hashes, searched_rows
from bayesift.table.checks.near_copies import near_copies_of
from bayesift.table.checks.near_texts import near_texts_of
from bayesift.table.checks.units import name_hashes
from bayesift.table.labels import class_positions
from bayesift.table.recoding import concatenated
from bayesift.table.values import distinct, level_text, take
from bayesift.validation.origin import SAME_TABLE

MOST_LEFT_OUT = 0.5  # of a class's test rows; with more, those that remain are no fair test


def without_overlap(dataset: Dataset, test: Dataset) -> Dataset:
    """The test table less its rows of training's subjects, and its copies of training rows.

    Subjects that the user named are refused instead. So is any overlap that shows in the sample of
    a table in blocks. Where one table holds all of the other, that is taken to be meant.
    """
    title, subjects = test.name or "The test table", _shared_subjects(dataset, test)
    if subjects.any() and dataset.groups_given:
        names = distinct(take(test.sample.names, np.flatnonzero(subjects)))[1]
        raise InputError(
            f"{title} shares {listing(sorted(set(map(level_text, names))), 3)} in column "
            f"{test.units.column!r} with the training table, which would flatter the model. Remove "
            "those subjects from one, or leave out --group if they are different subjects."
        )
    copies, wholly = _shared_rows(dataset, test)
    if wholly:
        test.note([SAME_TABLE])
        return test
    what = f"of a subject in {test.units.column!r}" if subjects.any() else "identical to a row"
    if not (shared := subjects | copies).any():
        what, shared = "nearly equal to a row", _near_copies(dataset, test)
    if not shared.any():
        return test
    found = f"{shared.sum():,} of {len(shared):,} test rows are {what} of the training table"
    labels = test.sample.data.labels
    lost = np.bincount(labels, shared) > MOST_LEFT_OUT * np.bincount(labels) + 2
    if lost.any() or shared.all() or not (dataset.in_memory and test.in_memory):
        raise InputError(
            f"{found}, which would flatter the model. Split the table by subject and before any "
            f"oversampling, or cross-validate all its rows. {dataset.opt_out}"
        )
    test.note([f"{found}. They would flatter the model, and are left out. {dataset.opt_out}"])
    return test.subset(np.flatnonzero(~shared))


def _shared_subjects(dataset: Dataset, test: Dataset) -> Flags:
    ours, theirs = dataset.sample, test.sample
    names = ours.groups if dataset.groups_given else ours.names
    if names is None or theirs.names is None:
        return np.zeros(len(theirs.data), bool)
    trained, tested = (name_hashes(each, test.units.parts) for each in (names, theirs.names))
    shared: Flags = np.isin(tested, trained) & (tested != 0)
    return shared


def _near_copies(dataset: Dataset, test: Dataset) -> Flags:
    ours, theirs = dataset.sample.data, test.sample.data
    if not (dataset.finds_units and ours.block.width):
        return np.zeros(len(theirs), bool)
    labels = class_positions(theirs.classes.tolist(), ours.classes)[theirs.labels]
    theirs = replace(theirs, labels=ints(np.where(labels < 0, len(ours.classes), labels)))
    coverage = len(ours) / dataset.rows
    return near_copies_of(ours, theirs, coverage) | near_texts_of(ours, theirs, coverage)


def _shared_rows(dataset: Dataset, test: Dataset) -> tuple[Flags, bool]:
    """The test rows that are copies of training rows, and whether one table holds the other."""
    ours, theirs = dataset.sample.data, test.sample.data
    shared = np.zeros(len(theirs), bool)
    if not (dataset.finds_units and ours.block.width):
        return shared, False
    sides = [replace(each, weights=None)[searched_rows(each)[0]] for each in (ours, theirs)]
    # With the tables as groups, only repeats from one to the other count.
    both = replace(
        concatenated(sides), groups=np.arange(2, dtype=np.int32).repeat([*map(len, sides)])
    )
    if not has_copies(both, len(sides[0]) / dataset.rows):
        return shared, False
    trained, tested = (row_hashes(each.block, each.schema) for each in (ours, theirs))
    shared = np.isin(tested, trained)
    wholly = bool(shared.all() or np.isin(trained, tested).all())
    return shared & ~np.isin(tested, conflicts(trained, ours.labels)), wholly
