"""Which levels a model keeps by name. One that few rows have can name a person.

A model that looks at rows folds the others into RARE_LEVEL, which then stands for new levels too.
Where that would have a few rows, and a missing value gives no evidence, they give none either.
A function of summaries keeps their counts, so that merging stays exact, and withholds their names.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints
from bayesift.forms.level_map import LevelMap
from bayesift.model.levels import HELD
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.folds import in_several_groups, units
from bayesift.table.grid import Grid
from bayesift.table.labelled import Labelled
from bayesift.table.levels import FLAG_LEVELS, RARE_LEVEL, is_withheld, withheld
from bayesift.table.schema import Levels, Schema

# Bounds on the rows of a level that counts as seen once, and as rare. Weights may be fractions.
ONCE, RARE = 1.5, 4.5
MANY_LEVELS = 10  # fewer rare levels than these are a small table's, and no list of people
MANY_GROUPS = 20  # from so many groups, a level that only one has counts as seen once
MOST_ONCE = 0.25  # where levels seen once have a smaller share of the rows, the levels recur
# Weights count no rows if they have fractions, follow the class, or are all SMALL_COUNT or more.
# So few rows as FEW_WEIGHTS may be a table of counts all the same.
SMALL_COUNT, FEW_WEIGHTS = 10, 20
HEAVIEST = 4  # times RARE rows of mean weight, which one row of a survey is taken not to reach
LEAST_Z = 3.0  # standard errors by which rare levels must agree in class to be kept


class LevelRule(NamedTuple):
    """A `textbook` model changes only columns whose levels are mostly seen once. Where a missing
    value is `learned` from or imputed, every column needs RARE_LEVEL to keep new levels apart from
    it. With `frequencies`, weights count as rows where they can be counts."""

    textbook: bool = True
    learned: bool = False
    frequencies: bool = True


def count_levels(data: Labelled, rule: LevelRule) -> Floats:
    """The rows in each place of `Grid.of_levels`, over all categorical columns."""
    weights = data.weights
    if weights is not None:
        weights = np.maximum(weights * (rule.frequencies and _are_counts(data)), weights > 0)
    alike = Labelled(data.schema, data.classes[:1], data.block, data.labels * 0, weights)
    counts: Floats = Counts.of(alike, _grid(data.schema)).counts[0, 0]
    return counts


def _are_counts(data: Labelled) -> bool:
    assert data.weights is not None
    weights, labels = data.weights[data.weights > 0], data.labels[data.weights > 0]
    by_class = np.zeros(len(data.classes))
    by_class[labels] = weights
    return len(weights) <= FEW_WEIGHTS or bool(
        (by_class[labels] != weights).any() and not _are_survey_weights(weights)
    )


def _are_survey_weights(weights: Floats) -> bool:
    return not _are_whole(weights) or bool(weights[weights > 0].min(initial=np.inf) >= SMALL_COUNT)


def _are_whole(values: Floats) -> bool:
    return bool(np.abs(values - values.round()).max(initial=0) < 1e-6)


def _rows_behind(counts: Floats, mean_weights: Floats) -> tuple[Floats, float]:
    """Each level's rows, from classes x levels of weighted counts, and the bound on a rare one.

    Weights that follow the class are undone exactly. A survey's are undone on average.
    """
    if (mean_weights != 1).any():
        rows = counts / mean_weights[:, None]
        exact = _are_whole(rows)
        if (exact or _are_survey_weights(counts)) and _names_people(rows.sum(axis=0)):
            return rows.sum(axis=0), RARE if exact else HEAVIEST * RARE
    return counts.sum(axis=0), RARE


def may_fold(schema: Schema, rule: LevelRule) -> bool:
    """Whether the rule can change any of these columns."""
    least = MANY_LEVELS if rule.textbook and not rule.learned else 1
    return max(schema.sizes, default=0) >= least


def has_rare_levels(data: Labelled, rule: LevelRule) -> bool:
    """Whether these rows, a sample, leave it open which levels the whole table would keep."""
    if not may_fold(data.schema, rule):
        return False
    least = MANY_LEVELS if rule.textbook else 1
    columns = _grid(data.schema).split(count_levels(data, rule))
    return any(np.count_nonzero(rows[1:] < RARE) >= least for rows in columns)


def fold_rare_levels(
    data: Labelled, rule: LevelRule, counts: Floats | None = None
) -> tuple[tuple[LevelMap, ...], dict[str, Any]]:
    """The step that folds them, if one is needed, and details that list the rare levels' columns
    where many are kept. `counts` are those of `count_levels`, if `data` is only a sample."""
    if not may_fold(schema := data.schema, rule):
        return (), {}
    counts = count_levels(data, rule) if counts is None else counts
    grouped = not rule.textbook and data.groups is not None and units(data) >= MANY_GROUPS
    levels, held = list(schema.levels), []
    for slot, slot_rows in enumerate(_grid(schema).split(counts)):
        old, rows = levels[column := schema.categorical[slot]] or (), slot_rows[1:]
        if old == FLAG_LEVELS or (not rule.learned and rows.min(initial=RARE) >= RARE):
            kept = np.ones(len(old), bool)
        else:
            kept = _kept(rows, data, slot, rule)
        if grouped and len(old) >= MANY_LEVELS:
            kept &= ~_in_one_group(data, slot)
        if np.count_nonzero(kept & (rows > 0) & (rows < RARE)) >= MANY_LEVELS:
            held.append(schema.names[column])
        if old and (rule.learned or not kept.all()):
            named = [text for text, keep in zip(old, kept.tolist(), strict=True) if keep]
            needed = rule.learned or rows[~kept].sum() >= RARE or RARE_LEVEL in named or not named
            levels[column] = (*(t for t in named if t != RARE_LEVEL), *[RARE_LEVEL] * bool(needed))
    changed = tuple(levels) != schema.levels
    return (LevelMap.between(schema, tuple(levels)),) if changed else (), _details(held)


def _kept(rows: Floats, data: Labelled, slot: int, rule: LevelRule) -> Flags:
    """Levels seen once give no evidence that held-out rows could confirm. Where many have a few
    rows, they are kept only if they tell the classes apart."""
    recur = not rule.textbook and rows[rows < ONCE].sum() < MOST_ONCE * rows.sum()
    if _names_people(rows) and not recur:
        return rows >= RARE
    if rule.textbook:
        return rows > 0 if rule.learned else np.ones(len(rows), bool)
    few = (rows >= ONCE) & (rows < RARE)
    if np.count_nonzero((rows > 0) & (rows < RARE)) < MANY_LEVELS:
        return rows >= ONCE
    among = np.flatnonzero(np.append(few, False)[codes := data.block.codes[:, slot]])
    if data.groups is not None:  # a row agrees with its own copies, whatever the level
        pairs = data.groups[among] * np.int64(len(rows)) + codes[among]
        among = among[np.unique(pairs, return_index=True)[1]]
    return rows >= (ONCE if _agree_in_class(codes[among], data.labels[among]) else RARE)


def _names_people(rows: Floats) -> bool:
    """Whether many levels, and most, are seen once."""
    seen = np.count_nonzero(rows)
    once = seen - np.count_nonzero(rows >= ONCE)
    return bool(once >= MANY_LEVELS and 2 * once > seen)


def _agree_in_class(codes: Ints, labels: Ints) -> bool:
    """A z test that two rows of one level share a class more often than any two rows do."""

    def pairs(keys: Array) -> float:
        sizes = np.unique(keys, return_counts=True)[1]
        return float(sizes @ (sizes - 1)) / 2

    if not (within := pairs(codes)):
        return False
    chance = pairs(labels) / pairs(labels * 0)
    agreeing = pairs(codes * np.int64(labels.max() + 1) + labels)
    return bool(agreeing - within * chance > LEAST_Z * np.sqrt(within * chance * (1 - chance)))


def _in_one_group(data: Labelled, slot: int) -> Flags:
    """The levels that these rows have, all in a single group."""
    assert data.groups is not None
    slots, size = data.block.codes[:, slot] + 1, data.schema.sizes[slot] + 1
    single = (np.bincount(slots, minlength=size) > 0) & ~in_several_groups(slots, data.groups, size)
    return single[1:]


def withhold_rare_levels(summary: Summary) -> list[tuple[tuple[LevelMap, ...], dict[str, Any]]]:
    """As `fold_rare_levels`, for each fold of a summary whose weights are frequencies.

    The rare levels of a column that names people keep their places, and get numbers for names.
    No row then matches them.
    """
    schema = summary.schema
    if not may_fold(schema, LevelRule()):
        return [((), {})] * len(summary)
    by_column = {
        part.grid.axes[at].column(schema): table[:, :, 1:]
        for part in summary.parts
        if isinstance(part, Counts)
        for (at,), table in zip(part.grid.tables, part.grid.split(part.counts), strict=True)
        if part.grid.axes[at].edges is None and part.grid.axes[at].size > MANY_LEVELS
    }
    row_weights = summary.weight.sum(axis=1) / summary.rows.sum(axis=1).clip(1)
    mean_weights = np.where(summary.weight > 0, summary.weight / summary.rows.clip(1), 1)
    unnamed = {at: np.array([*map(is_withheld, schema.levels[at] or ())]) for at in by_column}
    numbered = {at: withheld(schema.size(at)) for at in by_column}
    results: list[tuple[tuple[LevelMap, ...], dict[str, Any]]] = []
    for fold, row_weight in enumerate(row_weights.tolist()):
        levels, maps, held = list(schema.levels), {}, []
        for column, counts in by_column.items():
            rows, bound = _rows_behind(counts[fold], mean_weights[fold])
            weights = counts[fold].sum(axis=0)
            if unnamed[column].any() or _names_people(rows):
                hidden = unnamed[column] | (rows < bound)
                levels[column] = _renamed(levels[column] or (), hidden, numbered[column])
                maps[schema.slots[column]] = ints(
                    np.append(np.where(hidden, -1, np.arange(len(rows))), -1)
                )
                weights = weights[~hidden]
            if np.count_nonzero((weights > 0) & (weights < RARE * row_weight)) >= MANY_LEVELS:
                held.append(schema.names[column])
        results.append(((LevelMap(tuple(levels), maps),) if maps else (), _details(held)))
    return results


def without_rare_names(data: Labelled) -> Schema:
    """The schema for showing these rows to others, with numbers for the names of rare levels."""
    schema, levels = data.schema, list(data.schema.levels)
    counts = _grid(schema).split(count_levels(data, LevelRule()))
    for column, slot_rows in zip(schema.categorical, counts, strict=True):
        old, rows = levels[column] or (), slot_rows[1:]
        hidden = rows < (RARE if np.count_nonzero(rows < RARE) >= MANY_LEVELS else ONCE)
        if hidden.any() and old[:2] != FLAG_LEVELS:
            hidden[-1] &= old[-1] != RARE_LEVEL
            levels[column] = _renamed(old, hidden, withheld(len(old)))
    return replace(schema, levels=tuple(levels))


def _renamed(levels: Levels, hidden: Flags, numbered: Levels) -> Levels:
    triples = zip(levels, hidden.tolist(), numbered, strict=True)
    return tuple([number if hide else text for text, hide, number in triples])


def _grid(schema: Schema) -> Grid:
    return Grid.of_levels(schema, schema.categorical)


def _details(held: Sequence[str]) -> dict[str, Any]:
    return {HELD: tuple(held)} if held else {}
