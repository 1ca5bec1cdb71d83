"""A model's own columns and levels, which may be fewer than those of its training table."""

from dataclasses import replace

from bayesift.errors import listing
from bayesift.forms.column_subset import ColumnSubset
from bayesift.forms.level_map import LevelMap
from bayesift.forms.markers import Markers
from bayesift.forms.step import schema_after
from bayesift.model.model import Model
from bayesift.table.block import Block
from bayesift.table.schema import Schema

HELD = "columns_with_rare_levels"  # the key in `details`


def subset_of(model: Model) -> tuple[ColumnSubset, ...]:
    """The first step, if it picks a panel from all the table's columns."""
    return tuple(step for step in model.steps[:1] if isinstance(step, ColumnSubset))


def own_values(model: Model, rows: Block) -> Block:
    """The rows in the model's own columns, with NaN for the numbers that mark a missing value.
    Nothing is yet imputed, scaled or derived."""
    for step in model.steps:
        rows = step.apply(rows) if isinstance(step, ColumnSubset | Markers) else rows
    return rows


def with_own_columns(model: Model) -> Model:
    """The model for rows that have its panel alone."""
    schema = schema_after(subset := subset_of(model), model.schema)
    return replace(model, schema=schema, steps=model.steps[len(subset) :])


def with_own_levels(model: Model) -> Model:
    """The finished model, which no longer knows the names of the levels that it does not use."""
    if not (model.steps and isinstance(first := model.steps[0], LevelMap)):
        return model
    return replace(model, schema=first.output_schema(model.schema), steps=model.steps[1:])


def for_schema(model: Model, schema: Schema) -> Model:
    """A finished model for rows that have its columns, encoded with the levels of `schema`.
    A panel's rows may have more columns."""
    if subset := ColumnSubset.between(schema, model.schema):
        model = for_schema(model, schema_after(subset, schema))
        return replace(model, schema=schema, steps=(*subset, *model.steps))
    if not (step := LevelMap.between(schema, model.schema.levels)).maps:
        return model
    schema = replace(model.schema, levels=schema.levels)
    return replace(model, schema=schema, steps=(step, *model.steps))


def level_disclosures(model: Model) -> list[str]:
    """A notice if the model names many levels that few rows had."""
    if not (columns := model.details.get(HELD)):
        return []
    return [
        f"The model holds levels of {listing(columns)} that fewer than five training rows had, "
        "since it uses them. If they can name a person, drop the column before you share the "
        "model or an export."
    ]
