"""What the page and the OpenAPI description say of a model."""

import math
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.model.decision import Policy
from bayesift.model.model import Model
from bayesift.model.reference import MIDPOINTS
from bayesift.model.scorecard import Card
from bayesift.table.kinds import Kind
from bayesift.table.levels import RARE_LEVEL, is_withheld
from bayesift.text import date
from bayesift.validation.held_out_recall import held_out_recall

MOST_LEVELS = 1000  # that a field offers; any other can still be typed
_TYPES = {
    Kind.NUMBER: ["number", "string", "null"],
    Kind.CATEGORY: ["string", "number", "boolean", "null"],
}


def describe(policy: Policy) -> dict[str, Any]:
    """Plain values. `recall` is None where it is not known."""
    model, card = policy.model, Card.of(policy.model)
    rule = None
    if policy.costs is not None:
        rule = "It answers the class of least expected cost."
    elif point := model.operating_point:
        rule = point.describe(model.classes[point.positive])
    recall = held_out_recall(policy)
    return {
        "model": model.name,
        "target": model.details.get("source", {}).get("target"),
        "rows": round(float(model.weight.sum())),
        "classes": [str(label) for label in model.classes.tolist()],
        "labels": model.classes.tolist(),
        "columns": columns(model),
        "decision": rule,
        "calibrated": model.calibration is not None,
        "novelty": bool(model.calibration and model.calibration.novelty),
        "recall": recall and [each._asdict() for each in recall],
        "reason_codes_for": card and card.describe()["positive"],
    }


def columns(model: Model) -> list[dict[str, Any]]:
    """Each with its `name` and `kind`, and its `levels` or its `usual` range."""
    schema, ranges, described = model.schema, _usual_ranges(model), []
    memory = model.details.get("source", {}).get("memory") or {}
    for name, kind, levels, slot in zip(
        schema.names, schema.kinds, schema.levels, schema.slots, strict=True
    ):
        column: dict[str, Any] = {"name": name, "kind": kind.value}
        if kind is Kind.CATEGORY:
            named = [x for x in levels or () if x != RARE_LEVEL and not is_withheld(x)]
            column["levels"] = named[:MOST_LEVELS]
        elif kind.is_numeric and np.isfinite(ranges[slot]).all():
            unit = "%" if name in memory.get("percents", ()) else ""
            unit = "time" if name in memory.get("times", ()) else unit
            column["usual"] = _hints(ranges[slot].tolist(), "date" if kind is Kind.DATE else unit)
        described.append(column)
    return described


def row_schema(model: Model) -> dict[str, Any]:
    """The JSON Schema of one row."""
    properties = {
        column["name"]: {
            "type": _TYPES.get(column["kind"], ["string", "null"]),
            "description": column["kind"],
            "examples": column.get("levels", column.get("usual", []))[:20],
        }
        for column in columns(model)
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def _usual_ranges(model: Model) -> Floats:
    """Numbers x 2: about the first and ninth deciles in training, or NaN if they were not kept."""
    if histograms := model.training_histograms:
        return histograms.edges[:, [1, -2]]
    if model.reference:
        return model.reference.quantiles[:, MIDPOINTS.searchsorted([0.1, 0.88])]
    return np.full((len(model.schema.numeric), 2), np.nan)


def _hints(ends: list[float], unit: str) -> list[str]:
    """The two ends as one would type them, to two or three digits of their distance."""
    if unit == "date":
        return [date(math.floor(end)) for end in ends]
    if unit == "time":
        return ["{:02}:{:02}".format(*divmod(round(end * 1440), 60)) for end in ends]
    ends = [end * (100 if unit else 1) for end in ends]
    size = max(ends[1] - ends[0], abs(ends[1]) / 20, 1e-12)
    digits = 1 - math.floor(math.log10(size)) + (size >= 100)
    return [f"{round(end, digits) + 0.0:.12g}{unit}" for end in ends]
