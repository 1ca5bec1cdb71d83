"""Which columns the model relies on, and how the classes differ in them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bayesift import text
from bayesift.arrays import Array, Floats, ratio
from bayesift.errors import InputError, suggestion
from bayesift.model.reference import LEAST_UNITS
from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study

MOST_BARS = 20
MOST_OVERLAID, MOST_STRIPS = 6, 30  # classes whose densities share one axis, or lie side by side
MOST_LEVELS = 8  # bars of one column; a number with more values gets a density
STEPS = 120  # points of a density


@style.styled()
def importance(result: Any) -> Figure:
    """The mean size of each column's evidence, for the 20 columns with the most.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    study = Study.of(result)
    shown, every = study.leading(MOST_BARS), study.model.schema.names
    names, sizes = [style.label(every[at], 36) for at in shown], study.importance[shown]
    margins = style.inches(names) + 0.1, 0.2, 0.3, 0.48
    figure, (axes,) = style.panels(1, 1, style.FULL, 0.2 * len(shown) + 0.1, margins)
    bars = axes.barh(range(len(shown)), sizes, 0.66, color=style.BLUE)
    axes.bar_label(bars, fmt="%.2f" if sizes[0] > 0.3 else "%.3f", padding=3, color=style.GREY)
    style.name_rows(axes, names)
    axes.set(title="Importance", xlabel="Mean change in log-odds when the column is averaged out")
    axes.set_xlim(0, 1.08 * sizes[0] or 1)
    figure.set_label(
        "The log-odds are those of the predicted class against the runner-up. This shows what "
        "the model relies on, which need not be a cause."
        + f" These are the first {len(shown)} of {len(every):,} columns."
        * (len(shown) < len(every))
    )
    return figure


class Profile(NamedTuple):
    """Class x step densities from `span[0]` to `span[1]`, or class x level shares."""

    title: str
    values: Floats
    levels: Sequence[str] = ()
    span: tuple[float, float] = (0, 1)
    dated: bool = False


@style.styled()
def densities(result: Any, columns: Sequence[str] | None = None) -> Figure:
    """Each class's distribution in the named columns, or else in the most important.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best model is drawn.
    columns : sequence of str, optional
        The columns to draw. By default, the most important.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    study = Study.of(result)
    shown, schema = study.largest(MOST_STRIPS), study.model.schema
    overlaid = len(shown) <= MOST_OVERLAID and shown.max() < len(style.COLOURS)
    wanted = study.leading(15 if overlaid else 6) if columns is None else _find(columns, study)
    wanted = wanted[:12] if columns is None and len(schema.names) > 15 else wanted
    wanted = [at for at in wanted if schema.names[at] not in schema.texts]
    profiles = [_profile(study, at, shown) for at in wanted if study.column(at)[1].any()]
    if not profiles:
        raise NothingToDraw("These columns have no values to draw. Name others.")
    names = [style.label(study.names[k], 22 if overlaid else 20) for k in shown]
    if overlaid:
        key = [(name, style.colour(k)) for name, k in zip(names, shown, strict=True)]
        layout = 3, style.FULL, 1.1, (0.12, 0.2, 0.3, 0.26)
        figure, axes = style.panels(len(profiles), *layout, key=key)
        for panel, profile in zip(axes, profiles, strict=True):
            _overlay(panel, profile, [shade for _, shade in key])
    else:
        margins = 0.55, 0.15, 0.32, style.room_below(names, 2.7, 7) + 0.05
        figure, axes = style.panels(len(profiles), 2, style.FULL, 1.5, margins)
        for panel, profile in zip(axes, profiles, strict=True):
            _strips(panel, profile, names)
    figure.set_label(
        (
            "Curves are smoothed densities, and bars are shares of each class. "
            if overlaid
            else "Each class has a strip, which is darker where more of its rows lie. "
        )
        + "They show the data, without its extreme values, and not the model's fit."
        + " The most important columns come first." * (columns is None)
        + f" These are the {MOST_STRIPS} largest classes." * (len(study.names) > MOST_STRIPS)
        + study.sample_note(len(study.rows))
    )
    return figure


def _find(columns: Sequence[str], study: Study) -> list[int]:
    names, wanted = study.model.schema.names, [columns] if isinstance(columns, str) else columns
    for name in wanted:
        if name not in names:
            raise InputError(f"There is no column {name!r}. {suggestion(name, names)}")
    return [names.index(name) for name in wanted]


def _profile(study: Study, at: int, shown: Array) -> Profile:
    data, (values, present) = study.rows, study.column(at)
    title, levels = style.label(data.schema.names[at], 30), data.schema.levels[at] or ()
    # Every class gets the same total weight, so that a rare one also decides what is in view.
    weights = data.kernel_weights / np.bincount(data.labels, data.weights)[data.labels]
    if data.schema.is_numeric(at):
        cuts = [0.005, 0.25, 0.75, 0.995]
        low, lower, upper, high = quantiles(values[present], weights[present], cuts)
        if len(np.unique(values[present])) > MOST_LEVELS and upper - lower > (high - low) / 20:
            span = low - 0.08 * (high - low), high + 0.08 * (high - low)
            by_class = [present & (data.labels == k) for k in shown]
            curves = [_density(values[rows], weights[rows], span) for rows in by_class]
            return Profile(title, np.array(curves), span=span, dated=study.is_dated(at))
        codes, names = _ranges(values, present, text.date if study.is_dated(at) else style.number)
    else:
        codes, names = _common_levels(values, weights, levels)
        names = [style.level(name, 18) for name in names]
    names = [*names, "(missing)"]
    cells = data.labels * len(names) + np.where(present, codes, len(names) - 1)
    shares = np.bincount(cells, weights, len(data.classes) * len(names)).reshape(-1, len(names))
    used = np.flatnonzero(shares.any(axis=0))
    return Profile(title, shares[np.ix_(shown, used)], [names[j] for j in used])


def quantiles(values: Array, weights: Floats, shares: Sequence[float]) -> Floats:
    """Weighted, by the inverse of the distribution function, so that each is one of the values."""
    cuts: Floats = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    return cuts


def _density(values: Floats, weights: Floats, span: tuple[float, float]) -> Floats:
    """A kernel estimate with Silverman's width, but never so narrow that rounding shows."""
    if not len(values):
        return np.zeros(STEPS)
    steps = (values - span[0]) / (span[1] - span[0]) * STEPS
    counts = np.histogram(steps, STEPS, (0, STEPS), weights=weights)[0] / weights.sum()
    lower, upper = quantiles(steps, weights, [0.25, 0.75])
    spacing = np.diff(np.unique(steps))
    least = min(0.6 * np.median(spacing), STEPS / 12) if len(spacing) else 0
    width = np.clip((upper - lower) / 1.34 * len(values) ** -0.2, max(least, 1.5), STEPS)
    return style.smoothed(counts, width, "constant")


def _ranges(
    values: Floats, present: Array, written: Callable[[float], str] = style.number
) -> tuple[Array, list[str]]:
    """Few common values as they are. Of more, the commonest apart, and the rest by quartile.
    The outer ranges are open, so that no label shows an extreme or a rare value of one row."""
    distinct, counts = np.unique(values[present], return_counts=True)
    common, above = counts >= LEAST_UNITS, counts[::-1].cumsum()[::-1]
    starts = np.flatnonzero(common | np.roll(common, 1))
    if len(distinct) > MOST_LEVELS:
        others = counts * (np.arange(len(counts)) != (commonest := counts.argmax()))
        quartiles = np.searchsorted(others.cumsum(), others.sum() * np.array([0.25, 0.5, 0.75]))
        starts = np.intersect1d(np.arange(len(counts)), [commonest, commonest + 1, *quartiles])
    starts = np.union1d([0], starts)

    def name(start: int, stop: int) -> str:
        if stop == start + 1 and common[start]:
            return written(distinct[start])
        if stop == len(distinct):
            word, lower = ("over", start - 1) if above[start] < LEAST_UNITS else ("from", start)
            return f"{word} {written(distinct[lower])}" if start else "any"
        upper = written(distinct[stop])
        if not start:
            return f"under {upper}"
        return f"{written(distinct[start - common[start - 1]])} to {upper}"

    names = [name(*ends) for ends in pairwise([*starts.tolist(), len(distinct)])]
    return np.searchsorted(distinct[starts], values, "right") - 1, names


def _common_levels(codes: Array, weights: Floats, levels: Sequence[str]) -> tuple[Array, list[str]]:
    if len(levels) <= MOST_LEVELS:
        return codes, list(levels)
    sizes = np.bincount(codes + 1, weights, len(levels) + 1)[1:]
    common = np.argsort(-sizes, kind="stable")[: MOST_LEVELS - 1]
    places = np.full(len(levels), len(common))
    places[common] = range(len(common))
    return places[codes], [*(levels[code] for code in common), "(others)"]


def _overlay(axes: Axes, profile: Profile, shades: Sequence[str]) -> None:
    if not profile.levels:
        axes.set_title(profile.title, size=8.5)
        along = np.linspace(*profile.span, 2 * STEPS + 1)[1::2]
        # One narrow class must not flatten the others.
        peaks = np.sort(profile.values.max(axis=1))
        top = 1.06 * min(peaks[-1], 4 * peaks[-2:][0] or 1)
        axes.set(xlim=profile.span, ylim=(0, top))
        areas = [np.c_[np.pad(along, 1, "edge"), np.pad(curve, 1)] for curve in profile.values]
        shading = PolyCollection(areas, facecolors=shades, alpha=0.13, linewidths=0)
        axes.add_collection(shading, autolim=False)
        for curve, shade in zip(profile.values, shades, strict=True):
            axes.plot(along, curve, color=shade, linewidth=1.3)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        style.number_axis(axes.xaxis, 2.2, profile.dated)
        return
    thickness, places = 0.76 / len(shades), np.arange(len(profile.levels))
    for at, (shares, shade) in enumerate(zip(profile.values, shades, strict=True)):
        axes.barh(places - 0.38 + at * thickness, shares, thickness, align="edge", color=shade)
    style.name_rows(axes, profile.levels, 7.5)
    _give_way(axes, profile.title, profile.levels, 0.12)
    style.percent_axis(axes.xaxis, 3)


def _strips(axes: Axes, profile: Profile, names: Sequence[str]) -> None:
    depth = ratio(profile.values, profile.values.max(axis=1, keepdims=True)).T
    look: dict[str, Any] = {"vmin": 0, "vmax": 1, "aspect": "auto", "interpolation": "none"}
    if profile.levels:
        axes.imshow(profile.values.T, style.BLUES, **look)
        style.name_rows(axes, profile.levels, 7.5)
        _give_way(axes, profile.title, profile.levels, 0.55)
    else:
        extent = -0.5, len(names) - 0.5, *profile.span
        axes.imshow(depth, style.BLUES, origin="lower", extent=extent, **look)
        labels = style.number_axis(axes.yaxis, np.inf, profile.dated)
        _give_way(axes, profile.title, labels, 0.55)
    style.name_columns(axes, names, 7)


def _give_way(axes: Axes, title: str, labels: Sequence[str], margin: float) -> None:
    """Narrow the axes for labels that are wider than the margin. The title stays where it was."""
    box = axes.get_position()
    shift = max(style.inches(labels, 7.5) + 0.1 - margin, 0) / style.FULL
    axes.set_position((box.x0 + shift, box.y0, box.width - shift, box.height))
    axes.set_title(title, size=8.5, x=-shift / (box.width - shift))
