"""What acting on the probabilities would gain, and how the subgroups differ."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study
from bayesift.validation.subgroups import LIMITS, Subgroups, label_of

SIDE = 2.4  # inches
LEAST_BENEFIT = 0.02  # of the class's share; the curve is drawn as far as it gains this much


@style.styled()
def decision_curve(result: Any) -> Figure:
    """The net benefit of acting on the rows over each threshold, beside acting on all or none.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`, with two classes or a `positive` one.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    study = Study.of(result)
    if study.positive is None or not 0 < study.shares[study.positive] < 1:
        raise NothingToDraw("A decision curve needs a positive class, and others. Give positive.")
    if (curve := study.result.decision_curve) is None:
        raise NothingToDraw(f"This plot needs probabilities, and {study.result.name} gives none.")
    across, model, everyone = (curve[name].to_numpy() for name in curve.columns[:3])
    share, name = study.shares[study.positive], style.label(study.names[study.positive], 22)
    key = [("the model", style.BLUE), ("all rows", style.colour(1)), ("none", style.GREY)]
    figure, (axes,) = style.panels(1, 1, style.HALF, SIDE, (0.7, 0.2, 0.32, 0.5), key)
    axes.axhline(0, color=style.GREY, linewidth=1)
    axes.plot(across, everyone, color=style.colour(1))
    axes.plot(across, model, color=style.BLUE)
    if study.result.points:
        used = np.median([point.threshold for point in study.result.points])
        axes.axvline(float(used), color=style.GREY, linewidth=1, linestyle=":")
    last = min(1.2 * across[model > LEAST_BENEFIT * share].max(initial=2 * share), 1)
    axes.set(xlim=(0, last), ylim=(-0.2 * share, 1.08 * share), title="Decision curve")
    axes.set(xlabel=f"Threshold for {name}", ylabel="Net benefit")
    for axis in axes.xaxis, axes.yaxis:
        style.percent_axis(axis)
    axes.grid()
    figure.set_label(
        "Net benefit is the share of rows that are rightly flagged, less the false flags times the "
        "threshold's odds. The model is worth using where its curve is the highest."
        + " The dotted line is its threshold."
        * bool(study.result.points)
    )
    return figure


@style.styled()
def subgroups(result: Any) -> Figure:
    """The score of each subgroup of `by`, or else of each period of `time`, with 95% intervals.

    It is the accuracy, or the AUC where one class has most of the rows.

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
    if not (groupings := study.result.subgroups):
        raise NothingToDraw("This plot needs subgroups. Give evaluate by= or time=.")
    return forest_plot(study, groupings.get("by_group") or groupings["by_period"])


@style.styled()
def forest_plot(study: Study, grouping: Subgroups) -> Figure:
    if not (records := grouping.shown(grouping.comparable())):
        raise NothingToDraw("No subgroup has rows enough to draw. Give by= a coarser column.")
    labels, score = [style.label(label_of(record), 24) for record in records], grouping.score
    margins = style.inches(labels) + 0.2, 0.25, 0.32, 0.35
    figure, (axes,) = style.panels(1, 1, 1.5 * style.HALF, 0.24 * len(labels) + 0.2, margins)
    middle, low, high = ([r[score + end] for r in records] for end in LIMITS)
    axes.axvline(getattr(study.result, score), color=style.GREY, linewidth=1, linestyle=":")
    axes.hlines(range(len(labels)), low, high, color="#9cc3de", linewidth=2)
    axes.scatter(middle, range(len(labels)), 24, style.BLUE, zorder=3)
    style.name_rows(axes, labels)
    title = "AUC" if score == "auc" else "Accuracy"
    axes.set(title=f"{title} by {style.label(grouping.name, 30)}")
    axes.locator_params(axis="x", nbins=6)
    if score == "accuracy":
        style.percent_axis(axes.xaxis, 6)
    figure.set_label("Each bar is a 95% interval, and the dotted line is the score of all rows.")
    return figure
