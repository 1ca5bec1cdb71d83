"""Finding a model's panel among columns that have no names."""

from collections.abc import Sequence
from typing import Any

from bayesift.table.opening import open_columns

# The key in `details`, which holds the panel's `columns` as they were chosen, and `of` how many.
PANEL = "panel"


def positions_of(names: Sequence[str]) -> list[int]:
    """From 0, of the columns x1, x2, ... of a table without names."""
    return [int(name[1:]) - 1 for name in names]


def panel_by_position(table: Any, names: Sequence[str], width: int) -> Any:
    """The panel's columns of an array, a sparse matrix or a list of rows that has all `width`
    training columns. Any other table is left as it is."""
    if not (isinstance(table, list | tuple) or hasattr(table, "shape")):
        return table
    opened = open_columns(table)
    if opened.names is not None or opened.width != width or len(names) == width:
        return table
    places = positions_of(names)
    if isinstance(table, list | tuple):
        return [[row[at] for at in places] for row in table]
    return (table.tocsr() if hasattr(table, "tocsr") else table)[:, places]
