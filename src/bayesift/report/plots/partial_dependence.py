"""Effect curves: the partial dependence of a class's probability on each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from bayesift.arrays import Floats
from bayesift.report import style
from bayesift.report.plots.sweeps import Pair, Ticks
from bayesift.report.study import Study
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import post_stratified, sample

MOST_CURVES = 9  # columns, three to a line
MOST_LEVELS = 8  # dots of one column
STEPS = 30  # along a number
CYCLES = 1, 7, 364  # in days; a year of whole weeks also keeps the weekday
STEPS_A_CYCLE = 4  # the fewest that trace one
# Bound the rows that are averaged over, and their cells and scoring steps for one value.
LEAST_ROWS, MOST_ROWS, MOST_WORK = 20, 400, 2**22


@style.styled()
def effects(result: Any, classes: Sequence[Any] | None = None) -> Figure:
    """The mean probability of the first of two classes, as each important column is varied.

    This is partial dependence: all the rows of a sample are given one value of the column, and keep
    their other values. A missing value is shown apart.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best model is drawn.
    classes : pair of class labels, optional
        By default the positive class and the other, or the two that are most confused.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    pair = Pair.of(study := Study.of(result), classes)
    columns, rows = [*map(_finer, pair.leading_ticks(MOST_CURVES))], _averaged_rows(pair)
    words = pair.evidence(rows.block) - pair.evidence(rows.block.with_texts({}))
    curves = [_partial_dependence(pair, rows, words, ticks) for ticks in columns]
    below = max(style.room_below(t.names, 1.95, 7) * (t.span is None) for t in columns)
    margins = 0.68, 0.09, 0.3, max(below, 0.2) + 0.08
    figure, panels = style.panels(len(columns), 3, style.FULL, 1.2, margins)
    low, high = min(map(np.min, curves)), max(map(np.max, curves))
    room = max(0.08 * (high - low), 0.05 * min(high, 1 - low), 1e-4)  # a flat curve stays flat
    for axes, ticks, curve in zip(panels, columns, curves, strict=True):
        axes.set_title(style.label(study.model.schema.names[ticks.at], 28), size=8.5)
        axes.set_ylim(max(low - room, -room / 4), min(high + room, 1 + room / 4))
        style.percent_axis(axes.yaxis, 5)
        axes.grid(axis="y")
        if ticks.span is None:
            _dots(axes, ticks, curve)
        else:
            _curve(axes, ticks, curve, study.is_dated(ticks.at))
    for axes in panels[::3]:
        axes.set_ylabel(f"P({style.label(pair.names[0], 14)})")
    figure.set_label(
        f"Effect curves: {pair.probability}, averaged over {len(rows):,} rows that are all given "
        "one value of a column and keep their others. The most important columns come first. "
        "The curves describe the model, and are not to be added up."
        + " A date's curve leaves out any cycle of hours, weekdays or seasons too short to draw."
        * any(study.is_dated(ticks.at) for ticks in columns)
    )
    return figure


def _finer(ticks: Ticks) -> Ticks:
    """Steps along a number with many values, or else the commonest values; then the missing one."""
    last = len(ticks.values) - ticks.incomplete
    if ticks.span is not None:
        return ticks._replace(values=np.r_[np.linspace(*ticks.span, STEPS), ticks.values[last:]])
    kept = [*range(min(last, MOST_LEVELS)), *range(last, len(ticks.values))]
    return ticks._replace(values=ticks.values[kept], names=[ticks.names[at] for at in kept])


def _averaged_rows(pair: Pair) -> Labelled:
    model, rows = pair.study.model, pair.study.rows[np.flatnonzero(pair.has_row)]
    count = np.clip(MOST_WORK // (model.effort + 20 * rows.block.width), LEAST_ROWS, MOST_ROWS)
    return post_stratified(sample(rows, int(count)), rows.class_shares)


def _partial_dependence(pair: Pair, rows: Labelled, words: Floats, ticks: Ticks) -> Floats:
    """Each row's `words` add the same evidence at every value, so no text is hashed again."""
    varied, schema = pair.varied(rows.block, ticks.at, ticks.values), pair.study.model.schema
    if ticks.span is not None and pair.study.is_dated(ticks.at):
        own = np.tile(rows.block.column(schema, ticks.at), len(ticks.values))
        _keep_phases(varied.column(schema, ticks.at), own, np.ptp(ticks.span) / STEPS)
    evidence = pair.evidence(varied) + np.tile(words, (len(ticks.values), 1))
    chances = expit(pair.log_odds(evidence)).reshape(len(ticks.values), -1)
    means: Floats = np.average(chances, axis=1, weights=rows.weights)
    return means


def _keep_phases(dates: Floats, own: Floats, step: float) -> None:
    """Move each date to the nearest with the season, weekday or hour of its row's `own`, where the
    curve's `step` is too long to trace that cycle. The cycle would else show as a false zigzag."""
    if cycle := max((days for days in CYCLES if days < STEPS_A_CYCLE * step), default=0):
        dates += np.nan_to_num((own - dates + cycle / 2) % cycle - cycle / 2)


def _curve(axes: Axes, ticks: Ticks, curve: Floats, dated: bool) -> None:
    low, high = ticks.values[0], ticks.values[STEPS - 1]
    axes.plot(ticks.values[:STEPS], curve[:STEPS], color=style.BLUE)
    axes.set_xlim(low, high)
    labels = style.number_axis(axes.xaxis, 1.3 if ticks.incomplete else 1.95, dated)
    if ticks.incomplete:
        place = high + 0.3 * (high - low)
        axes.axvline(high + 0.08 * (high - low), color=style.PALE, linewidth=0.9)
        axes.plot(place, curve[-1], "o", color=style.RED, markersize=5)
        axes.set_xticks([*axes.get_xticks(), place], [*labels, "missing"])
        axes.set_xlim(low, high + 0.5 * (high - low))


def _dots(axes: Axes, ticks: Ticks, curve: Floats) -> None:
    count = len(curve) - ticks.incomplete
    axes.plot(range(count), curve[:count], "o", color=style.BLUE, markersize=5)
    if ticks.incomplete:
        axes.axvline(count - 0.5, color=style.PALE, linewidth=0.9)
        axes.plot(count, curve[-1], "o", color=style.RED, markersize=5)
    style.name_columns(axes, ticks.names, 7)
