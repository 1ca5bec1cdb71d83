"""Giving a finished model the reference of its training columns."""

from dataclasses import replace

from bayesift.fitting.steps import derived
from bayesift.forms.densify import Densify
from bayesift.forms.level_map import LevelMap
from bayesift.model.model import Model
from bayesift.model.reference import Reference
from bayesift.sources.dataset import Dataset


def with_reference(model: Model, dataset: Dataset) -> Model:
    """From the dataset's sample, at the table's class shares and in the model's own levels.

    Rows that stay sparse need none, as a column that is left out of one is 0.
    """
    densify = [step for step in model.steps if isinstance(step, Densify)]
    if dataset.sample.data.block.is_sparse and not densify:
        return model
    levels = LevelMap.between(dataset.schema, model.schema.levels)
    rows = derived(dataset.in_proportion(dataset.sample.data), [levels, *densify])
    return replace(model, reference=Reference.of(rows))
