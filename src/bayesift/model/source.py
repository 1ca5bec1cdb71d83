"""What a model remembers of the table that it was fitted to."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesift.forms.markers import Markers
from bayesift.model.levels import with_own_levels
from bayesift.model.model import Model
from bayesift.table.checks.cleaning import missing_texts
from bayesift.table.lost_columns import MOSTLY_MISSING


def with_source(model: Model, details: Mapping[str, Any]) -> Model:
    """The finished model, with its own levels and the `details` of its training table. Values that
    marked missing values in that table go on doing so, however later rows reach the model."""
    model = with_own_levels(model)
    if not (kept := {key: details[key] for key in ("source", MOSTLY_MISSING) if key in details}):
        return model
    markers = tuple(missing_texts(details))
    schema = replace(model.schema, markers=markers) if markers else model.schema
    steps = *Markers.of(markers), *model.steps
    return replace(model, schema=schema, details={**model.details, **kept}, steps=steps)
