"""Merging batches and models that need not have met the same levels or classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from bayesift.arrays import Array
from bayesift.errors import InputError, listing, tell_of
from bayesift.fitting.rare_levels import MANY_LEVELS
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.summarizing import estimate, summarize
from bayesift.model.model import Model
from bayesift.model.source import with_source
from bayesift.sources.passes import Job, Part
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.table.labels import sorted_classes
from bayesift.table.levels import is_withheld, withheld
from bayesift.table.schema import Schema, plain_spelling
from bayesift.table.values import level_text


def combine(recipe: Recipe, first: Summary, second: Summary) -> Summary:
    """Merge two summaries of a recipe that needs no rows, over the union of their levels."""
    second = _numbered_apart(second, first.schema)
    schema, classes = first.schema.union(second.schema), first.classes
    if not np.array_equal(classes, second.classes):
        classes = sorted_classes(classes.tolist() + second.classes.tolist())
    return widen(recipe, first, schema, classes).merge(widen(recipe, second, schema, classes))


def _numbered_apart(summary: Summary, other: Schema) -> Summary:
    """Withheld levels of two files are not the same because their numbers are."""
    if not (shared := set(_withholding(summary.schema)) & set(_withholding(other))):
        return summary
    levels = list(summary.schema.levels)
    for at in shared:
        ours, taken = levels[at] or (), set(other.levels[at] or ())
        free = (name for name in withheld(len(ours) + len(taken)) if name not in taken)
        levels[at] = tuple(next(free) if is_withheld(level) else level for level in ours)
    return replace(summary, schema=replace(summary.schema, levels=tuple(levels)))


def _withholding(schema: Schema) -> list[int]:
    """The table positions of the columns that have withheld levels."""
    many = (at for at in schema.categorical if schema.size(at) >= MANY_LEVELS)
    return [at for at in many if any(map(is_withheld, schema.levels[at] or ()))]


def widen(recipe: Recipe, summary: Summary, schema: Schema, classes: Array) -> Summary:
    """The same rows under a schema and classes that include their own."""
    if summary.schema == schema and np.array_equal(summary.classes, classes):
        return summary
    nothing = Labelled.empty(schema, classes)
    return summary.realign(summarize(recipe.plan(nothing), nothing))


def estimate_from(recipe: Recipe, summary: Summary) -> list[Model]:
    """A model from each fold of a summary, for a recipe that needs no rows."""
    plan = recipe.plan(Labelled.empty(summary.schema, summary.classes))
    return list(estimate(recipe, plan, summary))


def summarizing(recipe: Recipe, repeat: int | None = None, count: int = 1) -> Job:
    """The job that gives a function of summaries its summary, by the folds of a repeat or whole."""

    def work(part: Part) -> Summary:
        data = part.data if repeat is None else part.data.in_folds(part.folds[repeat], count)
        return summarize(recipe.plan(data), data, part.n_jobs)

    return Job(work, partial(combine, recipe), placed=repeat is not None)


def note_lost_calibration(*models: Model) -> None:
    """Tell that a model made from the summaries of these is not calibrated as they were."""
    if any(model.calibration for model in models):
        tell_of(
            [
                "The model now has other rows, so its calibration no longer holds and was dropped. "
                "Calibrate it again."
            ]
        )


def checked_summary(recipe: Recipe, model: Model, title: str) -> Summary:
    """The model's summary, once it is known to be the one that the recipe would make."""
    from bayesift.stats.layout import is_like

    summary = model.summary
    if summary is None:
        raise InputError(
            f"{title} holds no summary to add to. A model keeps none if it looks at single rows, "
            "as auto, impute and scale do, or is saved or pickled with fewer rows than columns. "
            "Fit one model to all the rows, or use naive, lda, qda, rda or pca-naive without those "
            "settings."
        )
    nothing = Labelled.empty(model.schema, model.classes)
    like = summarize(recipe.plan(nothing), nothing)
    counted = min(summary.weight.min(), summary.rows.min()) >= 0
    alike = (
        summary.schema.names == model.schema.names and summary.schema.sizes == model.schema.sizes
    )
    if not (counted and alike and is_like(replace(summary, schema=model.schema), like)):
        raise InputError(
            f"{title} holds a summary that does not match its columns and settings. "
            "Copy it again from its source, or fit it again."
        )
    note_withheld_levels(summary)
    return summary


def note_withheld_levels(summary: Summary) -> None:
    if columns := [summary.schema.names[at] for at in _withholding(summary.schema)]:
        notice = (
            f"A model file or pickle withholds the rare levels of {listing(columns)}, which may "
            "name people. Where other rows have one of those levels too, it is counted as two."
        )
        tell_of([notice])


def merge_models(recipe: Recipe, models: Sequence[Model], titles: Sequence[str]) -> Model:
    """The model of all their training rows. `titles` name the models in messages."""
    for at, model in enumerate(models):
        for earlier, title in zip(models[:at], titles, strict=False):
            if cause := _difference(earlier, model):
                raise InputError(f"{title} and {titles[at]} cannot be merged: {cause}")
    summaries = list(map(partial(checked_summary, recipe), models, titles))
    note_lost_calibration(*models)
    (merged,) = estimate_from(recipe, reduce(partial(combine, recipe), summaries))
    return with_source(merged, models[0].details)


def _difference(first: Model, second: Model) -> str | None:
    if first.name != second.name:
        return f"one is a {first.name} model and the other {second.name}. Fit both as the same."
    for key in {**first.settings, **second.settings}:
        ours, theirs = (_plain(model.settings.get(key)) for model in (first, second))
        if ours != theirs and key not in ("random_state", "calibrated"):
            return f"{key} is {ours!r} in one and {theirs!r} in the other. Give both the same."
    targets = [model.details.get("source", {}).get("target") for model in (first, second)]
    if all(targets) and plain_spelling(targets[0]) != plain_spelling(targets[1]):
        return f"one predicts {targets[0]!r} and the other {targets[1]!r}. Give both one target."
    if (first.classes.dtype.kind in "USO") != (second.classes.dtype.kind in "USO"):
        both = [*first.classes.tolist(), *second.classes.tolist()]
        return f"the classes {listing(both)} are text in only one. Write them alike in both."
    labels = ([level_text(label) for label in model.classes.tolist()] for model in (first, second))
    return _respelled("the target", *labels) or _column_difference(first.schema, second.schema)


def _column_difference(first: Schema, second: Schema) -> str | None:
    if odd := sorted(set(first.names) ^ set(second.names)):
        return f"only one has the column {listing(odd)}. Fit both to the same columns."
    if odd := sorted(set(first.texts) ^ set(second.texts)):
        return f"column {odd[0]!r} is free text in only one. Give it to --text for both."
    for at, (name, other) in enumerate(zip(first.names, second.names, strict=True)):
        ours, theirs = first.levels[at], second.levels[at]
        if name != other:
            return f"column {at + 1} is {name!r} in one and {other!r} in the other. Use one order."
        if (ours is None and theirs) or (theirs is None and ours):
            return f"column {name!r} holds numbers in only one. Give it the same type in both."
        if cause := _respelled(f"column {name!r}", ours or (), theirs or ()):
            return cause
    return None


def _respelled(where: str, ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    """Case alone can tell short codes apart, such as the genotypes Aa and AA."""
    only_ours = {plain_spelling(text): text for text in sorted(set(ours) - set(theirs))}
    for text in sorted(set(theirs) - set(ours)):
        if len(text) > 2 and (other := only_ours.get(plain_spelling(text))):
            return f"{where} has {other!r} in one and {text!r} in the other. Spell it alike."
    return None


def _plain(setting: Any) -> Any:
    """A setting as it compares, whether or not it has been through a model file."""
    if isinstance(setting, Mapping) or hasattr(setting, "items"):
        return {key: _plain(value) for key, value in setting.items()}
    return [*map(_plain, setting)] if isinstance(setting, tuple | list | np.ndarray) else setting
