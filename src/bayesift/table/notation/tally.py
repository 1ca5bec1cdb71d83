"""Counts of the shapes that cells take in each column. Tallies of blocks add up."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesift.arrays import Array
from bayesift.table.notation.cells import CURRENCY, as_text, numbers, trimmed
from bayesift.table.notation.moments import short_years
from bayesift.table.notation.series import concatenated, factorize, is_present, stack, unique
from bayesift.table.notation.shapes import (
    CODE,
    DATE_SHAPES,
    NUMBER_SHAPES,
    SHAPES,
    UNKNOWN,
    plain_codes,
    shape_codes,
)

EXAMPLES = 30  # the most distinct cells that a tally gives of one shape
_SIGNS = "%" + CURRENCY.strip("[]")


class CountedCells(NamedTuple):
    """Texts in order of their `columns`, which are positions. Each stands for `counts` cells."""

    columns: Array
    text: pl.Series
    counts: Array


@dataclass(slots=True)
class ShapeTally:
    """For each shape in one column, the number of cells and a few distinct ones.

    `extremes` has the least and the greatest number for each decimal mark, where they are needed.
    Few examples are ever asked for, so those of the latest block stay `unlisted` until then.
    """

    counts: dict[str, int] = field(default_factory=dict)
    listed: dict[str, list[str]] = field(default_factory=dict)
    unlisted: dict[str, tuple[pl.Series, int, int]] = field(default_factory=dict)
    currency: str | None = None
    percentage: str | None = None  # one such as 12%
    short_years: frozenset[int] = frozenset()
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)

    def count(self, *shapes: str) -> int:
        total, counts = 0, self.counts
        for shape in shapes:
            if shape in counts:
                total += counts[shape]
        return total

    def examples(self, *shapes: str) -> list[str]:
        """The first distinct cells of each of these shapes."""
        examples: list[str] = []
        for shape in shapes:
            if shape in self.unlisted:
                known = self.listed.get(shape, [])
                self.listed[shape] = _with_examples(known, *self.unlisted.pop(shape))
            examples += self.listed.get(shape, ())
        return examples

    def each_example(self, shape: str) -> Iterator[str]:
        """As `examples`, for a question that the first one usually answers."""
        unseen = shape in self.unlisted and shape not in self.listed
        if unseen:
            text, start, _ = self.unlisted[shape]
            yield text.item(start)
        yield from self.examples(shape)[unseen:]


def _with_examples(known: list[str], text: pl.Series, start: int, stop: int) -> list[str]:
    cells = text.slice(start, stop - start)
    found = dict.fromkeys(known + cells.slice(0, 2 * EXAMPLES).to_list())
    if len(found) < EXAMPLES and stop - start > 2 * EXAMPLES:
        found.update(dict.fromkeys(unique(cells, EXAMPLES)))
    return list(found)[:EXAMPLES]


def add_frame(
    tallies: Mapping[str, ShapeTally],
    frame: pl.DataFrame,
    missing: Collection[str],
    *,
    survey: bool = False,
) -> None:
    """Count the cells of each column of a frame that has a tally, as text.

    The extremes are kept only in a `survey` of all rows.
    """
    if not (height := frame.height):
        return
    columns = [as_text(frame.get_column(name)) for name in tallies]
    # Levels repeat, so each is best looked at once. In a sample of fractions that would not pay.
    fractions = sum("." in (column.item(0) or "") for column in columns)
    if survey or 2 * fractions <= len(columns):
        cells = _distinct_cells(stack(columns), height)
    else:
        places = np.arange(len(columns)).repeat(height)
        cells = CountedCells(places, stack(columns), np.ones(len(places), np.int64))
    add_cells(list(tallies.values()), cells, missing, with_extremes=survey)


def _distinct_cells(text: pl.Series, height: int) -> CountedCells:
    """Those of each of the stacked columns, in order of appearance. Sorting hashes is several
    times as fast as grouping in order."""
    hashes = text.hash().to_numpy()
    order = hashes.reshape(-1, height).argsort(axis=1)
    order += np.arange(0, len(text), height)[:, None]
    ordered, is_new = hashes[order], np.ones(order.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    rows, counts = np.minimum.reduceat(order.ravel(), starts), np.diff(starts, append=len(text))
    rows, counts = rows[appearance := rows.argsort()], counts[appearance]
    return CountedCells(rows // height, text[rows], counts)


def add_cells(
    tallies: Sequence[ShapeTally],
    cells: CountedCells,
    missing: Collection[str],
    *,
    with_extremes: bool = False,
) -> None:
    """Count the cells that are not null. Those of all columns are classified together."""
    cells, codes, has_signs = _classified(cells, missing)
    if not len(codes):
        return
    _add_runs(tallies, cells, codes)
    count = int(codes.searchsorted(len(NUMBER_SHAPES)))
    columns, text = cells.columns[:count], cells.text.slice(0, count)
    if has_signs:
        _add_signs(tallies, columns, text)
    if with_extremes:
        _add_extremes(tallies, columns, text)
    elif len(bounded := cells.columns[codes == CODE["bound"]]):
        rows = np.isin(columns, bounded).nonzero()[0]
        _add_extremes(tallies, columns[rows], text[rows])


def _classified(cells: CountedCells, missing: Collection[str]) -> tuple[CountedCells, Array, bool]:
    """The trimmed cells in order of shape, their codes, and whether any has a sign such as %.

    Nulls are left out.
    """
    columns, text, counts = cells
    codes, has_signs = plain_codes(text), False
    if len(rows := (codes == UNKNOWN).nonzero()[0]):
        written, copies = factorize(text[rows])
        characters = concatenated(written)
        distinct = trimmed(written, characters)
        codes[rows] = shape_codes(distinct)[copies]
        has_signs = any(sign in characters for sign in _SIGNS)
        if not distinct.equals(written):
            text = text.clone().scatter(rows, distinct[copies])
    if missing:
        marked = text.is_in(list(missing)).fill_null(False).to_numpy()
        codes[marked & (codes >= 0)] = CODE["missing"]
    order = codes.argsort(kind="stable")[np.count_nonzero(codes < 0) :]
    return CountedCells(columns[order], text[order], counts[order]), codes[order], has_signs


def _add_runs(tallies: Sequence[ShapeTally], cells: CountedCells, codes: Array) -> None:
    """The cells are sorted by shape, so those of one shape and column form a run."""
    columns, text, counts = cells
    changes = (columns[1:] != columns[:-1]) | (codes[1:] != codes[:-1])
    starts = np.concatenate(([0], changes.nonzero()[0] + 1))
    stops = [*starts[1:].tolist(), len(text)]
    runs = (columns[starts], codes[starts], np.add.reduceat(counts, starts), starts)
    for at, code, count, start, stop in zip(*(each.tolist() for each in runs), stops, strict=True):
        tally, shape = tallies[at], SHAPES[code]
        if shape in tally.counts:
            tally.examples(shape)  # of the block before, which is then let go
        tally.counts[shape] = tally.counts.get(shape, 0) + count
        tally.unlisted[shape] = text, start, stop
        if shape in DATE_SHAPES:
            tally.short_years |= short_years(text.slice(start, stop - start))


def _add_signs(tallies: Sequence[ShapeTally], columns: Array, text: pl.Series) -> None:
    for at, sign in _first_in_each(columns, text.str.extract(CURRENCY, 0)):
        tallies[at].currency = tallies[at].currency or sign
    for at, cell in _first_in_each(columns, text.set(~text.str.ends_with("%"), None)):
        tallies[at].percentage = tallies[at].percentage or cell


def _first_in_each(columns: Array, text: pl.Series) -> Iterator[tuple[int, str]]:
    """Each column's first text that is not null, if it has one."""
    positions, first = np.unique(columns[is_present(text)], return_index=True)
    return zip(positions.tolist(), text.drop_nulls()[first].to_list(), strict=True)


def _add_extremes(tallies: Sequence[ShapeTally], columns: Array, text: pl.Series) -> None:
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    for mark, reading in zip(".,", numbers(text, ".,"), strict=True) if len(text) else ():
        values = reading.to_numpy()
        lows, highs = (each.reduceat(values, starts).tolist() for each in (np.fmin, np.fmax))
        for at, low, high in zip(columns[starts].tolist(), lows, highs, strict=True):
            if low <= high:
                least, greatest = tallies[at].extremes.get(mark, (low, high))
                tallies[at].extremes[mark] = min(least, low), max(greatest, high)
