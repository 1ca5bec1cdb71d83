"""A distinct name for each column of a file, which is the model's name where there is a model."""

import unicodedata
from collections.abc import Collection, Sequence

import polars as pl

from bayesift.errors import InputError, listing
from bayesift.files.body import is_value
from bayesift.table.notation.cells import MISSING_TEXTS, as_text
from bayesift.table.schema import Schema, match_by, number_in, plain_spelling

ROW_NAMES = "row_name"


def empty_columns(sample: pl.DataFrame) -> set[int]:
    """The positions of the columns in which the first rows hold nothing."""
    first = sample.row(0) if sample.height else (None,) * sample.width
    blank = (at for at, cell in enumerate(first) if not (cell and str(cell).strip()))
    return {at for at in blank if _is_empty_text(sample.to_series(at))}


def _is_empty_text(column: pl.Series) -> bool:
    return column.dtype == pl.String and not any(cell and cell.strip() for cell in column.to_list())


def header_names(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """Names from a header, and notices. A repeat gets a number and a blank gets its position."""
    cells = [
        " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").replace("\0", "").split())
        for cell in header
    ]
    # Polars takes these for patterns that select columns.
    cells = [f"({c})" if c == "*" or (c[:1] == "^" and c[-1] == "$") else c for c in cells]
    taken, uses = set(cells), dict.fromkeys(cells, 0)
    names, renamed = [], []
    for at, cell in enumerate(cells):
        name = stem = cell or (f"x{at + 1}" if at else ROW_NAMES)
        uses[stem] = uses.get(stem, 0) + 1
        if not cell or uses[stem] > 1:
            while name in taken:
                name = f"{stem}_{max(uses[stem], 2)}"
                uses[stem] += name in taken
            renamed += [name] if cell else []
        taken.add(name)
        names.append(name)
    notice = f"Some columns share a name. The later ones are called {listing(renamed)}."
    return names, [notice] if renamed else []


def position_names(width: int, empty: Collection[int]) -> list[str]:
    """x1, x2, ... from the first column that holds anything; those before it are x0, x-1, ..."""
    first = next((at for at in range(width) if at not in empty), 0)
    return [f"x{at - first + 1}" for at in range(width)]


def respelled(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Names with each that differs from a known one only in spelling replaced by it."""
    result, present = list(names), set(names)
    exact = present.intersection(known)
    matches = match_by(known, names, plain_spelling, lambda name: number_in(name.replace(",", ".")))
    for name, at in zip(known, matches, strict=True):
        if at >= 0 and name not in present and result[at] == names[at] not in exact:
            result[at] = name
    return result


def names_by_position(
    file: str, sample: pl.DataFrame, schema: Schema, columns: Sequence[str], target: str | None
) -> list[str]:
    """Names for a file that has no header, from the `columns` of the training file.

    It may hold all of them, all but the target, or only those that the model uses, with or
    without the target. Where two of these have its width, the cells decide.
    """
    used = set(schema.names)
    orders = [
        list(columns),
        [name for name in columns if name != target],
        [name for name in columns if name in used or name == target],
        list(schema.names),
    ]
    width = sample.width
    fits = [order for order in orders if len(order) == width]
    if width - 1 in empty_columns(sample):  # a separator at the end of each row
        fits += [[*order, ""] for order in orders if len(order) == width - 1]
    if not fits:
        raise InputError(
            f"{file} has {width} columns and no header that names the model's columns. The model "
            f"needs {len(orders[1])} in the order of training ({listing(orders[1])})"
            + (f", or {len(columns)} with the target." if len(orders[1]) < len(columns) else ".")
        )
    readings = {
        tuple(name if name in used else "" for name in order): order for order in fits[::-1]
    }
    if len(readings) == 1:
        return fits[0]
    ranked = sorted((_misfits(sample, order, schema, target), order) for order in readings.values())
    if ranked[0][0] == ranked[1][0]:
        raise InputError(
            f"{file} has no header, and its {width} columns could be {listing(ranked[0][1], 3)} "
            f"or {listing(ranked[1][1], 3)}. Add a header row with the names."
        )
    return ranked[0][1]


def _misfits(sample: pl.DataFrame, order: Sequence[str], schema: Schema, target: str | None) -> int:
    """How many of the first cells cannot belong to the column that `order` puts them in."""
    positions = {name: at for at, name in enumerate(schema.names)}
    count = 0
    for name, column in zip(order, sample.head(20).get_columns(), strict=True):
        cells = [
            cell.strip()
            for cell in as_text(column).drop_nulls()
            if cell.strip() not in MISSING_TEXTS
        ]
        if name == target:
            count += sum(
                is_value(cell) and bool(cell.partition(".")[2].strip("0")) for cell in cells
            )
        elif name in positions and not schema.is_numeric(positions[name]):
            plain = set(map(plain_spelling, schema.levels[positions[name]] or ()))
            count += sum(plain_spelling(cell) not in plain for cell in cells)
        elif name in positions:
            count += sum(not is_value(cell) for cell in cells) + (len(column) > 2 and not cells)
    return count
