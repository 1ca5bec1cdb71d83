"""Giving a finished model the reference of its training columns."""

from dataclasses import replace

from bayesift.fitting.steps import derived
from bayesift.forms.densify import Densify
from bayesift.forms.level_map import LevelMap
from bayesift.model.levels import with_own_levels
from bayesift.model.model import Model
from bayesift.model.reference import Reference, proportional_sample
from bayesift.sources.dataset import Dataset
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema

MIXED_ROWS = 1000  # bounds the rows that are put through the steps


def with_reference(model: Model, dataset: Dataset) -> Model:
    """From the dataset's sample, at the table's class shares and in the model's own levels.

    Rows that stay sparse need none, as a column that is left out of one is 0.
    """
    densify = [step for step in model.steps if isinstance(step, Densify)]
    if dataset.sample.data.block.is_sparse and not densify:
        return model
    levels = LevelMap.between(dataset.schema, model.schema.levels)
    rows = derived(dataset.in_proportion(dataset.sample.data), [levels, *densify])
    reference = Reference.of(rows)
    if any(step.mixes_columns for step in model.steps):
        reference = replace(reference, mixed=Reference.of(_prepared_numbers(model, rows)))
    return replace(model, reference=reference)


def _prepared_numbers(model: Model, rows: Labelled) -> Labelled:
    """The user's numeric columns after the steps, which leave them in their slots."""
    rows = proportional_sample(rows, MIXED_ROWS)
    names = tuple(rows.schema.names[at] for at in rows.schema.numeric)
    numbers = with_own_levels(model).prepare(rows.block).numbers[:, : len(names)]
    return replace(
        rows, schema=Schema(names, (None,) * len(names)), block=Block(len(rows), [numbers])
    )
