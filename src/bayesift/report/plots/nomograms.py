"""A nomogram, after Možina, Demšar, Kattan and Zupan (2004), read off any model by scoring rows."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, logit

from bayesift.arrays import Floats
from bayesift.report import style
from bayesift.report.plots.partial_dependence import effects
from bayesift.report.plots.sweeps import Pair, Ticks
from bayesift.report.study import Study
from bayesift.table.block import Block

MOST_SCALES = 20  # lines of a nomogram, one for each column
CHANCES = 0.5, 0.01, 0.99, 0.1, 0.9, 0.25, 0.75, 0.05, 0.95  # labels, in order of precedence
SUREST = float(logit(0.999))  # the log-odds at which the scale of probabilities ends
SIZE = 7.5  # of the ticks' font
LEAST_REACH = 5.0  # nats, within which no line is cut short
CHECKED_ROWS = 20, 2000  # on which the points must give the model's odds; a few fail most models


@style.styled()
def nomogram(result: Any, classes: Sequence[Any] | None = None) -> Figure:
    """The points that each value adds for the first of two classes against the second.

    A nomogram is drawn only if the points of up to 20 columns give the model's own probability.
    Otherwise the figure is that of `effects`, and its caption says so.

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
    scales, base = pair.leading_ticks(MOST_SCALES), _typical_row(pair)
    start = _lead(pair, base)[0]
    points = [_lead(pair, pair.varied(base, t.at, t.values)) - start for t in scales]
    used = [np.abs(line).max() > 1e-9 for line in points]
    scales, points = list(compress(scales, used)), list(compress(points, used))
    if not scales or not all(_is_exact(pair, base, scales, count) for count in CHECKED_ROWS):
        figure = effects(study, classes)
        figure.set_label(
            f"There is no nomogram, as no sum of points for up to {MOST_SCALES} columns gives this "
            f"model's probabilities. {figure.get_label()}"
        )
        return figure
    names = [style.label(study.model.schema.names[ticks.at], 28) for ticks in scales]
    figure = _draw(scales, points, names, *map(style.label, pair.names))
    _total_scale(figure, _totals_for_chances(pair, start, points))
    figure.set_label(
        "Find a row's value on each line, read its points at the top, and add them. The last "
        f"line turns the total into {pair.probability}. The points add up exactly, and a typical "
        "value has none. Values that would crowd a line are left off it."
    )
    return figure


def _typical_row(pair: Pair) -> Block:
    """The row that points count from: medians and commonest levels."""
    rows = pair.study.rows[np.flatnonzero(pair.has_row)]
    block, weights = rows.block, rows.kernel_weights
    order = np.argsort(block.numbers, axis=0)
    rising = np.take_along_axis(block.numbers, order, axis=0)
    reached = (weights[order] * ~np.isnan(rising)).cumsum(axis=0)
    medians = np.take_along_axis(rising, (reached >= reached[-1] / 2).argmax(axis=0)[None], axis=0)
    sizes = [np.bincount(codes + 1, weights * (codes >= 0)) for codes in block.codes.T]
    return Block(1, [medians], [np.array([[each.argmax() - 1 for each in sizes]], np.int32)])


def _lead(pair: Pair, rows: Block) -> Floats:
    """The first class's evidence less the second's, before calibration. Points are parts of it."""
    return pair.lead(pair.evidence(rows))


def _log_odds(pair: Pair, leads: Floats) -> Floats:
    """The model's log-odds at these leads, if no third class is ahead of the two."""
    model, (first, second) = pair.study.model, pair.in_model
    evidence = np.full((len(leads), len(model.classes)), -1e300)
    evidence[:, first], evidence[:, second] = leads, 0
    return pair.log_odds(evidence)


def _is_exact(pair: Pair, base: Block, scales: Sequence[Ticks], count: int) -> bool:
    """Whether reading the lines gives the model's log-odds, for rows of the table.

    It fails where columns interact, where one has no line, and where the calibration map makes the
    odds of two classes depend on a third.
    """
    model, rows, start = pair.study.model, pair.study.sample(count).block, _lead(pair, base)[0]
    totals = np.full(len(rows), start)
    for ticks in scales:
        values = rows.column(model.schema, ticks.at)
        totals += _lead(pair, pair.varied(base, ticks.at, values)) - start
    return np.allclose(_log_odds(pair, totals), pair.lead(model.scores(rows)), atol=1e-6)


def _totals_for_chances(pair: Pair, start: float, points: Sequence[Floats]) -> dict[float, float]:
    """The total for each of the CHANCES that the lines can reach, and for the least and the most
    that they reach, by bisection."""
    ends = np.array([sum(map(np.min, points)), sum(map(np.max, points))])
    least, most = _log_odds(pair, start + ends)
    least, most = max(least, min(-SUREST, most - SUREST)), min(most, max(SUREST, least + SUREST))
    odds = np.array([least, most, *(each for each in logit(CHANCES) if least < each < most)])
    low, high = ends[:, None].repeat(len(odds), axis=1)
    for _ in range(100):
        under = _log_odds(pair, start + (middle := (low + high) / 2)) < odds
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return dict(zip(expit(odds).tolist(), low.tolist(), strict=True))


def _draw(
    scales: Sequence[Ticks],
    points: Sequence[Floats],
    names: list[str],
    first: str,
    second: str,
) -> Figure:
    left, height = style.inches([*names, "Total points"]) + 0.15, 0.44 * len(scales)
    figure, (axes,) = style.panels(1, 1, style.FULL, height, (left, 0.1, 0.62, 0.85))
    # One overwhelming column must not squeeze the other lines into dots.
    reach = max(LEAST_REACH, 2.5 * float(np.median([np.abs(line).max() for line in points])))
    low, high = np.clip([min(0, *map(np.min, points)), max(0, *map(np.max, points))], -reach, reach)
    margin = 0.08 * (high - low) or 1
    axes.set_xlim(low - margin, high + margin)
    for row, (ticks, line) in enumerate(zip(scales, points, strict=True)):
        _clipped_scale(axes, row, ticks, line, reach)
    style.name_rows(axes, names)
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.grid(axis="x")
    axes.axvline(0, color="#aab3bd", linewidth=0.8, zorder=1)
    axes.set_title(f"Nomogram: points for {first} against {second}", y=1 + 0.28 / height)
    return figure


def _total_scale(figure: Figure, total_of: dict[float, float]) -> None:
    box = figure.axes[0].get_position()
    total = figure.add_axes((box.x0, 0.02, box.width, 0.4 / figure.get_figheight()))
    totals, names = np.array([*total_of.values()]), [f"{100 * chance:.3g}%" for chance in total_of]
    margin = 0.06 * np.ptp(totals) or 1
    total.set_xlim(totals.min() - margin, totals.max() + margin)
    _scale(total, 0, totals, names, [[1]] * len(totals), style.RED)
    style.name_rows(total, ["Probability"])
    total.set_ylim(0.5, -0.1)
    total.xaxis.tick_top()
    total.locator_params(axis="x", nbins=12, steps=[1, 2, 5, 10])
    total.tick_params(axis="x", **style.TICKS)
    total.tick_params(axis="y", pad=12)
    total.spines[["left", "bottom"]].set_visible(False)
    total.annotate("Total points", (0, 1), (-12, 6), "axes fraction", "offset points", ha="right")


def _clipped_scale(axes: Axes, row: int, ticks: Ticks, points: Floats, reach: float) -> None:
    """A line that passes `reach` ends in an arrow, with the next value and its points."""
    names, kept = list(ticks.names), np.abs(points) <= reach
    for sign, arrow in ((-1, "<"), (1, ">")):
        if (beyond := sign * points > reach).any():
            at = np.where(beyond, sign * points, np.inf).argmin()
            names[at], kept[at] = f"{names[at]} ({points[at]:+.3g})", True
            axes.plot(sign * reach, row, arrow, color=style.BLUE, markersize=6)
    present = points[: len(points) - ticks.incomplete]
    sides = _sides(present, ticks.values.dtype.kind == "f") + [[1, -1]] * ticks.incomplete
    shown = points[kept].clip(-reach, reach)
    _scale(axes, row, shown, list(compress(names, kept)), list(compress(sides, kept)))


def _sides(points: Floats, numeric: bool) -> list[list[int]]:
    """Above the line is -1. A number's scale that turns back runs out above and returns below."""
    slopes = np.sign(np.gradient(points)) if len(points) > 1 else points
    if numeric and slopes.min() < 0 < slopes.max():
        return [[-1] if slope >= 0 else [1] for slope in slopes]
    return [[-1, 1]] * len(points)


def _scale(
    axes: Axes,
    row: int,
    points: Floats,
    names: Sequence[str],
    sides: Sequence[Sequence[int]],
    shade: str = style.BLUE,
) -> None:
    """A line with named ticks, each on the first of its `sides` with room, or else left out.
    The ends choose first."""
    low, high = axes.get_xlim()
    per_inch = (high - low) / (axes.get_position().width * style.FULL)
    axes.plot([points.min(), points.max()], [row, row], color=shade, linewidth=1.8)
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for at in dict.fromkeys([int(points.argmin()), int(points.argmax()), *range(len(points))]):
        half = (style.inches([names[at]], SIZE) + 0.03) * per_inch / 2
        centre = np.clip(points[at], low + half, high - half)
        for side in sides[at]:
            if all(abs(centre - other) >= half + reach for other, reach in taken[side]):
                taken[side].append((centre, half))
                axes.plot([points[at]] * 2, [row, row + 0.1 * side], color=shade, linewidth=0.9)
                anchor = "top" if side > 0 else "bottom"
                axes.text(centre, row + 0.12 * side, names[at], size=SIZE, ha="center", va=anchor)
                break
