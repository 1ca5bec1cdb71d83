"""What a classifier holds between the calls of `partial_fit`."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from bayesift.errors import InputError, listing
from bayesift.fitting.merging import (
    checked_summary,
    combine,
    estimate_from,
    note_lost_calibration,
    note_withheld_levels,
    summarizing,
    widen,
)
from bayesift.fitting.recipe import Recipe
from bayesift.model.model import Model
from bayesift.model.source import with_source
from bayesift.sources.dataset import Dataset
from bayesift.stats.summary import Summary
from bayesift.stats.wide import KeptRows
from bayesift.table.labels import sorted_classes


class Batches:
    """The summary of the batches so far. The model is estimated when it is first wanted.

    If the classes were `declared`, a batch may bring no other.
    """

    pickled = False

    def __init__(
        self, recipe: Recipe, summary: Summary, declared: bool, details: Mapping[str, Any]
    ) -> None:
        self.recipe, self.summary, self.declared, self.details = recipe, summary, declared, details
        self.schema, self.classes = summary.schema, summary.classes

    @cached_property
    def model(self) -> Model:
        return with_source(estimate_from(self.recipe, self.summary)[0], self.details)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what the model's file does: no withheld level, and no row."""
        summary = self.summary
        if any(isinstance(part, KeptRows) for part in summary.parts):
            return object.__new__, (Model,), self.model.__getstate__()
        if summary.schema.categorical:
            summary = self.model.shareable_summary or summary
        return Batches, (self.recipe, summary, self.declared, self.details), {"pickled": True}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Batches":
        return Batches(*deepcopy((self.recipe, self.summary, self.declared, self.details), memo))


def check_open_to_rows(recipe: Recipe, learned: Model | Batches | None) -> None:
    """Refuse a model that has no summary to add to, and tell of what more rows would cost it."""
    if isinstance(learned, Model):
        checked_summary(recipe, learned, "This model")
        note_lost_calibration(learned)
    elif learned and learned.pickled:
        note_withheld_levels(learned.summary)


def with_batch(
    recipe: Recipe, before: Model | Batches | None, dataset: Dataset, classes: Any
) -> Batches:
    """`classes` lists all that will come, or is None."""
    summary = dataset.reduce(summarizing(recipe), "Fitting")
    if before and before.summary:
        summary = combine(recipe, before.summary, summary)
    if isinstance(before, Batches) and before.declared:
        classes = before.classes
    if classes is not None:
        classes = sorted_classes(np.asarray(classes).tolist())
        if strangers := set(summary.classes.tolist()) - set(classes.tolist()):
            raise InputError(f"y holds {listing(strangers)}, which `classes` does not list.")
        summary = widen(recipe, summary, summary.schema, classes)
    # The user may change the settings before the model is estimated, so it gets a copy of them.
    if isinstance(before, Batches) and repr(before.recipe.settings()) == repr(recipe.settings()):
        recipe = before.recipe
    else:
        recipe = clone(recipe)
    return Batches(recipe, summary, classes is not None, (before or dataset).details)
