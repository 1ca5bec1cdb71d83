"""A column that holds the answer, which makes a classifier look better than it is."""

from functools import cache

import numpy as np

from bayesift.arrays import Array, Floats, Ints, starts_of
from bayesift.errors import listing
from bayesift.table.checks.subjects import FEWEST_UNNAMED_UNITS
from bayesift.table.labelled import Labelled

# Bounds on the rows and cells that are searched.
MOST_ROWS, MOST_CELLS, LEAST_ROWS = 5000, 400_000, 100
_FEWEST_ROWS, _FEWEST_OTHERS = 20, 8  # in all, and outside the largest class, to prove anything
_ERRORS = 0.01  # allowed for each row outside the largest class
# A value gives the class away in part if its rows are this share of all, or of one of two classes,
# and if they would be of one class by chance with a probability under exp(-_LEAST_SURPRISE).
_LARGE_PART, _LARGE_PART_OF_CLASS, _LEAST_SURPRISE = 0.25, 0.4, 25
# Bounds on that search: rows, the rows that clear most numeric columns, levels and classes.
_PARTIAL_ROWS, _SCREENED_ROWS, _MOST_LEVELS, _MOST_CLASSES = 2000, 64, 200, 50


def scattered_rows(rows: int, count: int) -> Array:
    """At most `count` positions from all over a table, shuffled, at a cost that ignores its size.
    Shuffling keeps ties in a sorted table from proving anything."""
    if rows <= min(count, MOST_ROWS):
        shuffled: Array = _draws()[:rows].argsort()
        return shuffled
    count = min(count, MOST_ROWS)
    strata = _draws()[:count].argsort()
    positions: Array = (strata * rows // count + _draws()[:count][::-1] * (rows // count)).astype(
        int
    )
    return positions


@cache
def _draws() -> Floats:
    """A common seed might be the very one that drew a simulated table's classes."""
    return np.random.default_rng([0, MOST_ROWS]).random(MOST_ROWS)


def rows_to_search(width: int) -> int:
    return min(max(MOST_CELLS // max(width, 1), LEAST_ROWS), MOST_ROWS)


def giveaway_notices(data: Labelled, target: str) -> list[str]:
    rows = scattered_rows(len(data), rows_to_search(data.block.width))
    remedy = "If that is not known when a prediction is needed, leave it out with --drop."
    if found := giveaways(data, rows):
        return [f"{listing(found)} alone give{'s' * (len(found) == 1)} away {target!r}. {remedy}"]
    return [
        f"{name!r} gives away {target!r} in {share:.0%} of the rows: wherever it is {value}, the "
        f"class is {label!r}. {remedy}"
        for share, name, value, label in partial_giveaways(data, rows[:_PARTIAL_ROWS])[:2]
    ]


def partial_giveaways(data: Labelled, rows: Array) -> list[tuple[float, str, str, str]]:
    """A level, a repeated number, or the lack of one, whose many rows are all of one class.

    Each is the share of those rows, the column, the value in words and the class, largest first.
    A strong measurement is not among them, since it has no one value that many rows share.
    """
    schema, sizes = data.schema, np.bincount(data.labels[rows])
    if len(rows) < _SCREENED_ROWS or len(sizes) > _MOST_CLASSES:
        return []
    ordered, run = np.sort(data.block[rows[:_SCREENED_ROWS]].numbers, axis=0), _SCREENED_ROWS // 8
    lumpy = np.flatnonzero((ordered[run:] == ordered[:-run]).any(axis=0) | np.isnan(ordered[-1]))
    few = [slot for slot, size in enumerate(schema.sizes) if size <= _MOST_LEVELS]
    if not (len(lumpy) or few):
        return []
    block, labels = data.block[rows], data.labels[rows]
    numbers = block.numbers[:, lumpy]
    # A number that many rows share is one of these, or it is missing, which is slot 0.
    tried = np.vstack(
        [ordered[run :: 2 * run, lumpy], np.fmin.reduce(numbers), np.fmax.reduce(numbers)]
    )
    slots = np.where(numbers == numbers, len(tried) + 1, 0)
    for slot, values in enumerate(tried, 1):
        slots[numbers == values] = slot
    starts = starts_of([len(tried) + 2] * len(lumpy) + [schema.sizes[slot] + 1 for slot in few])
    cells = (np.hstack([slots, block.codes[:, few].clip(-1) + 1]) + starts[:-1]) * len(sizes)
    counts = np.bincount((cells + labels[:, None]).ravel(), minlength=starts[-1] * len(sizes))
    counts = counts.reshape(-1, len(sizes))
    counts = np.vstack([counts, sizes - counts])  # the rows with each value, then those without
    top, totals = counts.argmax(axis=1), counts.sum(axis=1)
    columns, found = [schema.numeric[s] for s in lumpy] + [schema.categorical[s] for s in few], {}
    for place in _of_one_class(counts, sizes):
        without, cell = divmod(place, int(starts[-1]))
        at = int(starts.searchsorted(cell, "right")) - 1
        name, levels = schema.names[columns[at]], schema.levels[columns[at]]
        slot = cell - starts[at]
        values = ["missing", *(map(repr, levels) if levels else (f"{v:g}" for v in tried[:, at]))]
        if slot < len(values) and name not in found:
            value, label = "not " * without + values[slot], str(data.classes[top[place]])
            found[name] = totals[place] / len(rows), name, value, label
    return list(found.values())


def _of_one_class(counts: Array, sizes: Array) -> list[int]:
    """Which of sets x classes `counts` have many rows, nearly all of one class; largest first."""
    top, totals, rows = counts.argmax(axis=1), counts.sum(axis=1), sizes.sum()
    least = _LARGE_PART * rows
    if len(sizes) == 2:
        least = np.minimum(least, _LARGE_PART_OF_CLASS * sizes[top])
    pure = (counts.max(axis=1) >= totals * (1 - _ERRORS / 2)) & (totals >= least)
    pure &= totals * np.log(rows / sizes[top].clip(1)) > _LEAST_SURPRISE
    return sorted(np.flatnonzero(pure).tolist(), key=lambda place: -totals[place])


def giveaways(data: Labelled, rows: Array) -> list[str]:
    """The columns from which the label can be read off almost without error, in these rows.

    Levels do so if each has one class. Numbers do so if, once sorted, the class changes no more
    often than there are classes. A column also does if it is missing for exactly some classes.
    """
    sizes = np.bincount(data.labels[rows])
    others, classes = len(rows) - int(sizes.max(initial=0)), int(np.count_nonzero(sizes))
    if len(rows) < max(_FEWEST_ROWS, 4 * classes) or others < _FEWEST_OTHERS:
        return []
    allowed, schema = int(_ERRORS * others), data.schema
    most_levels = min(len(rows) / 5, max(3 * classes, FEWEST_UNNAMED_UNITS))  # more name subjects
    # Errors among some rows are errors among all, so a few rows clear nearly every table.
    for some in (rows[: 4 * classes + 8 * allowed + 24], rows):
        block, labels = data.block[some], data.labels[some]
        numbers, codes = block.numbers, block.codes
        ordered = labels[numbers.argsort(axis=0, kind="stable")]
        by_order = (ordered[1:] != ordered[:-1]).sum(axis=0) <= classes - 1 + 2 * allowed
        found = [schema.numeric[slot] for slot in np.flatnonzero(by_order)]
        for columns, missing in (
            (schema.numeric, numbers != numbers),
            (schema.categorical, codes < 0),
        ):
            if len(slots := np.flatnonzero(missing.any(axis=0))):
                errors = _errors(missing[:, slots].astype(np.int32), labels, 2)
                found += [columns[slot] for slot in slots[errors <= allowed]]
        if few := [slot for slot, size in enumerate(schema.sizes) if size <= most_levels]:
            errors = _errors(codes[:, few] + 1, labels, int(most_levels) + 1)
            found += [schema.categorical[few[at]] for at in np.flatnonzero(errors <= allowed)]
        if not found:
            break
    return [schema.names[at] for at in sorted(set(found))]


def _errors(levels: Ints, labels: Ints, size: int) -> Array:
    """For each of rows x columns `levels` under `size`: the rows not of their level's top class."""
    columns, classes = levels.shape[1], np.int64(labels.max() + 1)
    cells = levels + np.arange(columns) * size
    pairs, counts = np.unique(cells * classes + labels[:, None], return_counts=True)
    best = np.zeros(columns * size, np.int64)
    np.maximum.at(best, pairs // classes, counts)
    errors: Array = len(labels) - best.reshape(columns, size).sum(axis=1)
    return errors
