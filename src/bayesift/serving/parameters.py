"""The options in a request's query. None of them can name a path."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from bayesift.errors import InputError, listing, suggestion

_TRUTHS = {"true": True, "1": True, "": True, "false": False, "0": False}


class Parameter(NamedTuple):
    """`type` is that of JSON Schema. An array is of texts, and is given by repeating its name."""

    type: str
    description: str
    choices: tuple[str, ...] = ()


OF_ROWS = {
    "explain": Parameter("boolean", "Add each column's evidence."),
    "error_rate": Parameter("number", "Mark rows 'unsure', with candidates wrong this often."),
    "unknown_rate": Parameter("number", "Mark rows 'unknown', with this many false alarms."),
}
OF_FILES = OF_ROWS | {
    "format": Parameter("string", "Of the reply; csv by default.", ("csv", "xlsx", "preview")),
    "name": Parameter("string", "What messages call the file."),
    "sheet": Parameter("string", "A workbook's sheet, by name or position."),
    "header": Parameter("boolean", "Whether the first row has names."),
    "separator": Parameter("string", "A character, or tab or space."),
    "decimal": Parameter("string", "point or comma."),
    "encoding": Parameter("string", "Such as utf-8, windows-1252 or gbk."),
    "missing": Parameter("array", "A text that marks a missing value."),
    "transpose": Parameter("boolean", "The file has a sample in each column."),
}


def parse(query: QueryParams, known: Mapping[str, Parameter]) -> dict[str, Any]:
    """An unknown name is refused, as a mistyped rate would otherwise change answers in silence."""
    given: dict[str, Any] = {}
    for name, text in query.items():
        if name not in known:
            raise InputError(f"There is no option called {name!r}. {suggestion(name, known)}")
        is_list = known[name].type == "array"
        given[name] = query.getlist(name) if is_list else _value(name, text, known[name])
    return given


def described(known: Mapping[str, Parameter]) -> list[dict[str, Any]]:
    """As OpenAPI has them."""
    entries = []
    for name, each in known.items():
        schema: dict[str, Any] = {"type": each.type}
        schema |= {"enum": each.choices} if each.choices else {}
        schema |= {"items": {"type": "string"}} if each.type == "array" else {}
        entries.append(
            {"name": name, "in": "query", "description": each.description, "schema": schema}
        )
    return entries


def _value(name: str, text: str, parameter: Parameter) -> Any:
    if parameter.type == "boolean":
        if text.lower() not in _TRUTHS:
            raise InputError(f"{name} is {text!r}. Give true or false.")
        return _TRUTHS[text.lower()]
    if parameter.type == "number":
        try:
            return float(text)
        except ValueError:
            raise InputError(f"{name} is {text!r}. Give a number, such as 0.05.") from None
    if parameter.choices and text not in parameter.choices:
        raise InputError(f"{name} is {text!r}. Choose from {listing(parameter.choices)}.")
    return text
