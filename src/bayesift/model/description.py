"""What a fitted model holds, as `bayesift inspect` and a notebook show it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bayesift import text
from bayesift.errors import InputError, listing
from bayesift.forms.card import CARD
from bayesift.forms.step import sources_after
from bayesift.model.model import Model
from bayesift.model.scorecard import Card, card_sections
from bayesift.table.kinds import Kind
from bayesift.table.panel import PANEL
from bayesift.table.schema import Schema
from bayesift.text import Section, Table, cell, counted, shortened

_LEVELLED = Kind.CATEGORY, Kind.EMPTY


def model_html(model: Model) -> str:
    return text.html(model_sections(describe_model(model)))


def describe_model(model: Model) -> dict[str, Any]:
    """Plain values, which `--json` prints and `model_sections` puts in words."""
    schema, derived, point = model.schema, [], None
    with suppress(InputError):  # a merged model has lost the calibration that a sensitivity needs
        point = model.operating_point
    if model.descendants is not None:
        pairs = zip(_columns(model.derived_schema), sources_after(model.steps, schema), strict=True)
        derived = [column | {"sources": [schema.names[at] for at in ats]} for column, ats in pairs]
    return {
        "model": model.name,
        "rows": float(model.weight.sum()),
        "classes": model.classes,
        "class_rows": model.weight,
        "priors": model.prior,
        "columns": _columns(schema),
        "derived_columns": derived,
        "preprocessing": [line for step in model.steps for line in step.describe(schema)],
        "calibration": model.calibration.describe() if model.calibration else None,
        "threshold": point.threshold if point else None,
        "decision": point.describe(model.classes[point.positive]) if point else None,
        "settings": model.settings,
        "details": {
            key: value for key, value in model.details.items() if key not in ("source", CARD)
        },
        **({CARD: card.describe()} if (card := Card.of(model)) else {}),
        "target": model.details.get("source", {}).get("target"),
    }


def _columns(schema: Schema) -> list[dict[str, Any]]:
    return [
        {"name": name, "kind": kind} | ({"levels": levels} if kind in _LEVELLED else {})
        for name, kind, levels in zip(schema.names, schema.kinds, schema.levels, strict=True)
    ]


def model_sections(facts: Mapping[str, Any]) -> list[Section]:
    target = f" for {facts['target']!r}" if facts["target"] else ""
    classes = zip(facts["classes"], facts["class_rows"], facts["priors"], strict=True)
    shares = [[str(label), text.count(rows), text.decimal(prior)] for label, rows, prior in classes]
    columns = [[c["name"], c["kind"], listing(c.get("levels", ()), 5)] for c in facts["columns"]]
    changed = [c for c in facts["derived_columns"] if c["sources"] != [c["name"]]]
    derived = [[c["name"], c["kind"], listing(c["sources"], 5)] for c in changed]
    origins = Table("Derived columns", ["Name", "Kind", "From"], derived, 3)
    entries = {**facts["settings"], **facts["details"]}
    tables = [table for key, value in facts["details"].items() if (table := _detail(key, value))]
    single = [[_title(k), cell(v)] for k, v in entries.items() if v is not None and _is_short(v)]
    return [
        f"Model {facts['model']}{target}, fitted to {counted(facts['rows'], 'row')}, "
        f"{counted(len(columns), 'column')} and {counted(len(shares), 'class', 'classes')}.",
        facts["calibration"] or "Its probabilities are not calibrated.",
        *filter(None, [facts["decision"]]),
        *(card_sections(facts[CARD]) if CARD in facts else ()),
        *facts["preprocessing"],
        *tables,
        shortened(Table("Classes", ["", "Rows", "Prior"], shares)),
        shortened(Table("Columns", ["Name", "Kind", "Levels"], columns, 3)),
        *[shortened(origins)] * bool(derived),
        Table("Settings and estimates", ["", ""], single, 2),
    ]


def _detail(key: str, value: Any) -> Table | None:
    """A table for a detail that is a mapping or a list of records."""
    if key == PANEL:
        title = f"The panel, in the order in which it was chosen from {value['of']:,} columns"
        return shortened(Table(title, [""], [[name] for name in value["columns"]]))
    if key == "terms":
        rows = [[name, cell(weight), text.percent(share)] for name, weight, share in value]
        return shortened(Table("Terms that carry the model", ["", "Weight", "Share"], rows))
    if isinstance(value, Mapping) and value:
        rows = [[str(name), cell(item)] for name, item in value.items()]
        return shortened(Table(_title(key), ["", ""], rows, 2))
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        return shortened(Table(_title(key), [""], [[cell(item)] for item in value]))
    return None


def _is_short(value: Any) -> bool:
    nested = isinstance(value, tuple) and any(isinstance(item, tuple) for item in value)
    return not (nested or isinstance(value, Mapping) or getattr(value, "ndim", 0) > 1)


def _title(key: str) -> str:
    return key.replace("_", " ").capitalize()
