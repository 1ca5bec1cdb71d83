"""A column that holds the answer, which makes a classifier look better than it is."""

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, starts_of
from bayesift.compute.threads import spans
from bayesift.errors import listing
from bayesift.table.block import PIECE
from bayesift.table.checks.subjects import FEWEST_UNNAMED_UNITS
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import RowBounds, scattered_rows, shuffled

_SEARCHED = RowBounds(5000, 400_000, 100)
_FEWEST_ROWS, _FEWEST_OTHERS = 20, 8  # in all, and outside the largest class, to prove anything
_ERRORS = 0.01  # allowed for each row outside the largest class
# A value gives the class away in part if its rows are this share of all, or of one of two classes,
# and if they would be of one class by chance with a probability under exp(-_LEAST_SURPRISE).
_LARGE_PART, _LARGE_PART_OF_CLASS, _LEAST_SURPRISE = 0.25, 0.4, 25
# Bounds on that search: rows, the rows that clear most numeric columns, levels and classes.
_PARTIAL_ROWS, _SCREENED_ROWS, _MOST_LEVELS, _MOST_CLASSES = 2000, 64, 200, 50


def rows_to_search(width: int) -> int:
    return _SEARCHED.rows(width)


def giveaway_notices(data: Labelled, target: str) -> list[str]:
    rows = scattered_rows(len(data), rows_to_search(data.block.width))
    rows = rows[shuffled(len(rows))]  # so that the ties of a sorted table prove nothing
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
    repeats = np.logical_or.reduce(ordered[run:] == ordered[:-run])
    lumpy = (repeats | np.isnan(ordered[-1])).nonzero()[0]
    few = [slot for slot, size in enumerate(schema.sizes) if size <= _MOST_LEVELS]
    if not (len(lumpy) or few):
        return []
    block, labels = data.block[rows], data.labels[rows]
    quantiles, parts = ordered[run :: 2 * run, lumpy], list[Array]()
    if len(lumpy):
        tried, flags = _common_values(block.numbers.T[lumpy], quantiles)
        parts.append(_count_flags(flags, labels, len(sizes)))
    if few:
        parts.append(_count_levels(block.codes.T[few], [schema.sizes[s] for s in few], labels))
    counts = np.concatenate(parts, axis=1)
    # The rows with each value, and then those without it.
    counts = np.concatenate([counts, sizes[:, None] - counts], axis=1)
    if not (places := _of_one_class(counts, sizes)):
        return []
    columns, found = [schema.numeric[s] for s in lumpy] + [schema.categorical[s] for s in few], {}
    starts = starts_of([len(quantiles) + 3] * len(lumpy) + [schema.sizes[s] + 1 for s in few])
    for place in places:
        without, cell = divmod(place, int(starts[-1]))
        at = int(starts.searchsorted(cell, "right")) - 1
        name, levels = schema.names[columns[at]], schema.levels[columns[at]]
        texts = map("{:g}".format, tried[at]) if levels is None else map(repr, levels)
        if name not in found:
            value = ["missing", *texts][cell - starts[at]]
            label, share = (
                data.classes[counts[:, place].argmax()],
                counts[:, place].sum() / len(rows),
            )
            found[name] = share, name, "not " * without + value, str(label)
    return list(found.values())


def _common_values(lines: Floats, quantiles: Floats) -> tuple[Floats, Flags]:
    """A number that many rows share is one of some `quantiles`, or an extreme.

    From columns x rows `lines`: columns x values of those numbers, and a line of flags for the
    missing cells of each column, and then for those with each of its values.
    """
    ends = [np.fmin.reduce(lines, axis=1), np.fmax.reduce(lines, axis=1)]
    tried = np.concatenate([quantiles, ends]).T
    flags = np.empty((len(lines), 1 + tried.shape[1], lines.shape[1]), bool)
    np.isnan(lines, out=flags[:, 0])
    np.equal(lines[:, None], tried[:, :, None], out=flags[:, 1:])
    return tried, flags.reshape(-1, lines.shape[1])


def _count_flags(flags: Flags, labels: Ints, classes: int) -> Array:
    """Classes x lines: the flagged rows, which are counted 64 at a time."""
    packed = np.packbits(np.concatenate([labels == np.arange(classes)[:, None], flags]), axis=1)
    words = np.zeros((len(packed), -(-len(labels) // 64)), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    words = words.T.copy()
    counts: Array = np.bitwise_count(words[:, :classes, None] & words[:, None, classes:])
    return np.asarray(np.add.reduce(counts, dtype=np.int16), int)


def _count_levels(codes: Ints, sizes: list[int], labels: Ints) -> Array:
    """Classes x cells, from columns x rows `codes`. A column's first cell is for missing values."""
    starts, classes = starts_of([size + 1 for size in sizes]), int(labels.max()) + 1
    cells = codes + (starts[:-1, None] + 1)
    cells += labels * starts[-1]
    return np.bincount(cells.ravel(), minlength=classes * starts[-1]).reshape(classes, -1)


def _of_one_class(counts: Array, sizes: Array) -> list[int]:
    """Which of classes x sets `counts` have many rows, nearly all of one class; largest first."""
    totals, rows = np.add.reduce(counts), int(sizes.sum())
    least = np.minimum(
        _LARGE_PART * rows, _LARGE_PART_OF_CLASS * sizes[:, None] if len(sizes) == 2 else rows
    )
    classes, places = ((counts >= totals * (1 - _ERRORS / 2)) & (totals >= least)).nonzero()
    surprising = totals[places] * np.log(rows / np.maximum(sizes[classes], 1)) > _LEAST_SURPRISE
    return sorted(places[surprising].tolist(), key=lambda place: (-totals[place], place))


def giveaways(data: Labelled, rows: Array) -> list[str]:
    """The columns from which the label can be read off almost without error, in these rows.

    Levels do so if each has one class. Numbers do so if, once sorted, the class changes no more
    often than there are classes. A column also does if it is missing for exactly some classes.
    """
    schema, sizes = data.schema, np.bincount(labels := data.labels[rows])
    top, classes = int(sizes.argmax()) if len(rows) else 0, int(np.count_nonzero(sizes))
    if (
        len(rows) < max(_FEWEST_ROWS, 4 * classes)
        or (others := len(rows) - int(sizes[top])) < _FEWEST_OTHERS
    ):
        return []
    allowed = int(_ERRORS * others)
    most_levels = min(len(rows) / 5, max(3 * classes, FEWEST_UNNAMED_UNITS))  # more name subjects
    few = np.array(schema.sizes) <= most_levels
    # Errors among some rows are errors among all. A few rows, of which about half are outside the
    # largest class, therefore clear nearly every column.
    balanced = labels != top
    balanced[:: max(int(sizes[top]) // others, 1)] = True
    slots, codes = np.arange(len(schema.numeric)), np.arange(len(few))
    first, screened = 4 * classes + 6 * allowed + 28, rows[balanced]
    stages = (
        (screened[:first], screened[: 4 * first]) if len(rows) > 8 * first else (screened[:first],)
    )
    for some in (*stages, rows):
        block, labels = data.block[some], data.labels[some]
        lines, levels = block.numbers.T[slots], block.codes.T[codes]
        # Ties are in a random order either way. The quicker sort needs a number for NaN.
        ordered = labels[np.fmin(lines, np.inf).argsort(kind="stable" if some is rows else None)]
        changes = np.add.reduce(ordered[:, 1:] != ordered[:, :-1], axis=1, dtype=np.int32)
        missing = _missing_reveals(np.concatenate([lines != lines, levels < 0]), labels, allowed)
        by_level = few[codes]
        if np.count_nonzero(by_level):
            by_level[by_level] = _errors(levels[by_level] + 1, labels) <= allowed
        slots = slots[(changes <= classes - 1 + 2 * allowed) | missing[: len(lines)]]
        codes = codes[by_level | missing[len(lines) :]]
        if not (len(slots) or len(codes)):
            return []
    found = [schema.numeric[at] for at in slots] + [schema.categorical[at] for at in codes]
    return [schema.names[at] for at in sorted(found)]


def _missing_reveals(missing: Flags, labels: Ints, allowed: int) -> Flags:
    """Which of columns x rows flags tell the class, with no more than the `allowed` errors."""
    if not np.count_nonzero(missing):
        return np.zeros(len(missing), bool)
    # To set some rows apart mends no more errors than there are such rows.
    counts, errors = np.add.reduce(missing, axis=1), len(labels) - np.bincount(labels).max()
    reveals: Flags = np.minimum(counts, len(labels) - counts) >= errors - allowed
    if np.count_nonzero(reveals):
        reveals[reveals] = _errors(missing[reveals], labels) <= allowed
    return reveals


def _errors(levels: Array, labels: Ints) -> Array:
    """For each of columns x rows `levels`, the rows that are not of their level's top class."""
    classes, size = int(labels.max()) + 1, int(levels.max()) + 1
    errors = np.empty(len(levels), int)
    for run in spans(len(levels), len(levels) * size * classes // PIECE):
        width = len(some := levels[run]) * size
        cells = some + np.arange(0, width, size)[:, None] + labels * width
        counts = np.bincount(cells.ravel(), minlength=classes * width).reshape(classes, -1, size)
        errors[run] = len(labels) - np.add.reduce(np.maximum.reduce(counts), axis=1)
    return errors
