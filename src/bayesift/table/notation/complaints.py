"""The message for a cell that does not fit its column."""

import polars as pl

from bayesift.table.notation.plan import ColumnPlan
from bayesift.table.notation.shapes import DATE_SHAPES, NUMBER_SHAPES, shapes

_MARKS = {".": "point", ",": "comma"}
_WHAT = {"date": "a date", "time": "a time of day"}


def complaint(plan: ColumnPlan, name: str, cell: str, place: str, fitted: bool) -> str:
    """Why the cell at `place` cannot be read, and the remedies that a model leaves, if `fitted`."""
    notation, shape = plan.notations[name], shapes(pl.Series([cell]))[0]
    opening = f"Column {name!r} has {cell[:60]!r} in {place}"
    is_number = notation.name == "number"
    has_digits = any(map(str.isdigit, cell))
    numeric = shape in NUMBER_SHAPES or (shape == "bound" and has_digits)
    if is_number and numeric and notation.percent != cell.endswith("%"):
        if notation.percent and (other := plan.tallies[name].percentage):
            return f"{opening}, beside percentages such as {other!r}. Give all or none a % sign."
        if not fitted:
            return f"{opening}, unlike the numbers beside it. Give all or none a % sign."
        had = "percentages" if notation.percent else "no % signs"
        return f"{opening}, but had {had} in training. Write it in the same way as then."
    if is_number and shape in NUMBER_SHAPES[2:] and notation.decimal is None:
        return f"{opening}, which can be read in two ways. Give --decimal point or comma."
    if notation.name == "date" and shape in DATE_SHAPES:
        return f"{opening}, whose order of day and month is in doubt. Write it like 2024-01-31."
    if is_number and shape == "bound" and not has_digits:
        return f"{opening}, and nothing shows where that limit is. Write it as a number, like >500."
    what = _WHAT.get(notation.name, "a number")
    if shape in ("point", "comma") and notation.decimal and shape != _MARKS[notation.decimal]:
        what += f" with a decimal {_MARKS[notation.decimal]} (see --decimal)"
    remedy = f"Correct the cell, or give --missing {cell[:60]!r} to treat it as missing"
    if not fitted:
        remedy += f", --categorical {name!r} for a column of categories, or --drop {name!r}"
    if is_number and cell.lower().replace(".", "") == "nd":
        remedy += ". If it means not detected, write it as <LOD"
    return f"{opening}, which is not {what}. {remedy}."
