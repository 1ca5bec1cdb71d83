"""Operations on Polars series, with as few queries as they allow.

Most methods of a series start a query, whose fixed cost rules on a small table. Casts, comparisons,
slices and filters do not, and a few cells are quicker in Python.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from bayesift.arrays import Array, Flags

FEW_CELLS = 1000  # Python goes through so many in the time that Polars takes to start a query
JOINT = "|"


def stack(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that a wide table costs one call of Polars and not one a column."""
    return pl.concat(columns, rechunk=True) if columns else pl.Series(dtype=pl.String)


def concatenated(text: pl.Series) -> str:
    """All cells as one string, with a `JOINT` on either side of each. One search of that is far
    quicker than one of each cell."""
    few = len(text) <= FEW_CELLS
    cells = JOINT.join(filter(None, text.to_list())) if few else text.str.join(JOINT).item()
    return f"{JOINT}{cells}{JOINT}"


def is_present(column: pl.Series) -> Flags:
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(column), bool)


def matches(text: pl.Series, patterns: Sequence[str]) -> Flags:
    """Patterns x cells: whether each pattern is found in each trimmed text that is not null.

    A pattern starts with ^, and means the same to Python as to Polars.
    """
    if len(text) * len(patterns) > FEW_CELLS:
        tests = (_test(pattern).alias(str(at)) for at, pattern in enumerate(patterns))
        return text.to_frame().select_seq(tests).to_numpy().T
    cells = text.to_list()
    found = [[c is not None and bool(p.match(c)) for c in cells] for p in map(re.compile, patterns)]
    return np.array(found, bool)


@cache
def _test(pattern: str) -> pl.Expr:
    return pl.first().str.contains(pattern).fill_null(False)


def unique(text: pl.Series, most: int | None = None) -> list[str]:
    """The first distinct texts, or all of them, and no null."""
    if len(text) > FEW_CELLS:
        text = text.unique(maintain_order=most is not None).slice(0, most and most + 1)
    return [cell for cell in dict.fromkeys(text.to_list()) if cell is not None][:most]


def factorize(text: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct texts, in no order, and the position of each cell among them."""
    if len(text) <= FEW_CELLS:
        places: dict[str, int] = {}
        found = [places.setdefault(cell, len(places)) for cell in text.to_list()]
        return pl.Series(list(places), dtype=pl.String), np.array(found)
    distinct, codes = np.unique(text.hash().to_numpy(), return_inverse=True)
    rows = np.empty(len(distinct), np.uint32)
    rows[codes] = np.arange(len(codes))
    return text[rows], codes
