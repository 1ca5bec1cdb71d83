"""How well the held-out probabilities rank the rows, and whether they mean what they say."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bayesift.arrays import Floats
from bayesift.report import reliability, style
from bayesift.report.study import NothingToDraw, Study
from bayesift.validation.curves import Ranked

MOST_NAMED, MOST_CURVES = 6, 40  # classes that each get a colour, and that are drawn at all
SIDE = 2.75  # inches


@style.styled()
def roc(result: Any) -> Figure:
    """Sensitivity against the false positive rate, for each class against all the others.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    rankings = _rankings(study := Study.of(result))
    curves = {k: (r.false / r.false[-1], r.true / r.true[-1]) for k, r in rankings.items()}
    areas = {k: ranked.area for k, ranked in rankings.items()}
    if len(study.names) == 2:
        areas = dict.fromkeys(areas, study.result.auc)  # from all rows, as in the table
    figure, note = _draw(study, curves, areas)
    style.unit_square(figure.axes[0], "ROC curve", "False positive rate", "Sensitivity")
    figure.axes[0].plot([0, 1], [0, 1], ":", color=style.GREY, linewidth=1)
    figure.set_label(
        "Top left is best, and the dotted line is chance. The key gives the area under the curve."
        + note
    )
    return figure


@style.styled()
def precision_recall(result: Any) -> Figure:
    """Precision against recall, for each class against all the others.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`. Of a comparison, the best model is drawn.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    study, curves, areas = Study.of(result), {}, {}
    for k, (*_, true, false) in _rankings(study).items():
        recall, precision = true / true[-1], true[1:] / (true[1:] + false[1:])
        areas[k] = float(np.diff(recall) @ precision)
        curves[k] = recall.repeat(2)[1:-1], precision.repeat(2)
    figure, note = _draw(study, curves, areas)
    style.unit_square(figure.axes[0], "Precision and recall", "Recall", "Precision")
    figure.set_label("Top right is best. The key gives the average precision." + note)
    return figure


def _rankings(study: Study) -> dict[int, Ranked]:
    """Of the classes that are drawn, each against all others."""
    probabilities, (_, labels, weights) = study.ranking, study.held_out
    wanted = [study.positive or 0] if len(study.names) == 2 else study.largest(MOST_CURVES).tolist()
    rankings = {k: Ranked.of(probabilities[:, k], labels == k, weights) for k in wanted}
    if usable := {k: each for k, each in rankings.items() if each.true[-1] and each.false[-1]}:
        return usable
    raise NothingToDraw("A curve needs tested rows of two classes. Test on more rows.")


def _draw(
    study: Study, curves: dict[int, tuple[Floats, Floats]], areas: dict[int, float]
) -> tuple[Figure, str]:
    """Among many curves, only the lowest get a colour and a name."""
    few = len(curves) <= MOST_NAMED and max(curves) < len(style.COLOURS)
    named = list(curves) if few else sorted(curves, key=areas.__getitem__)[:4]
    shades = {k: style.colour(k if few else at) for at, k in enumerate(named)}
    key = [(f"{style.label(study.names[k], 22)} ({areas[k]:.3f})", shades[k]) for k in named]
    figure, (axes,) = style.panels(1, 1, style.HALF, SIDE, key=key)
    for k, (across, up) in curves.items():
        # Points less than a pixel along the curve from the last add nothing but size.
        travelled = np.cumsum(np.abs(np.diff(across, prepend=0)) + np.abs(np.diff(up, prepend=0)))
        steps = np.diff(np.floor(travelled * 250)) > 0
        kept = np.r_[True, steps] | np.r_[steps, True]
        grey: dict[str, Any] = {"color": "#c3cad2", "linewidth": 0.7, "zorder": 1}
        axes.plot(across[kept], up[kept], **({"color": shades[k]} if k in shades else grey))
    note = " Each class is set against all others." * (len(study.names) > 2)
    note += " The lowest curves are in colour." * (not few)
    note += f" Only the {MOST_CURVES} largest classes are shown." * (len(study.names) > MOST_CURVES)
    return figure, note + study.sample_note(len(study.held_out[1]))


@style.styled()
def calibration(result: Any) -> Figure:
    """How often a stated probability came true, in bands, with 95% intervals.

    The bands are tenths, or for a rare class steps on a logarithmic scale.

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
    bands, edges = list(reliability.bands(study).values()), reliability.band_edges(study)
    weights, stated, seen, _ = np.transpose(bands)
    low, high = np.transpose([band.interval for band in bands])
    figure, (axes,) = style.panels(1, 1, style.HALF, SIDE)
    axes.plot([0, 1], [0, 1], ":", color=style.GREY, linewidth=1)
    axes.vlines(stated, low, high, color="#9cc3de", linewidth=1.2)
    axes.scatter(
        stated, seen, 10 + 130 * weights / weights.sum(), style.BLUE, zorder=3, clip_on=False
    )
    subject = style.label(reliability.subject(study) or "the likeliest class", 22)
    style.unit_square(axes, "Stated against observed", f"Probability of {subject}", "Came true")
    if reliability.is_logarithmic(study):
        _stretch_small_shares(axes, edges[1])
    figure.set_label(
        "Honest probabilities lie on the dotted line. A larger dot has more rows, and its bar is "
        "a 95% interval." + study.sample_note(len(study.held_out[1]))
    )
    return figure


def _stretch_small_shares(axes: Axes, least: float) -> None:
    """Logarithmic axes that still have a zero: they are linear under about `least`."""
    powers = 10.0 ** np.arange(np.floor(np.log10(least) + 1e-9), 1)
    ticks = np.append(0, powers[:: -1 if len(powers) <= 5 else -2][::-1])
    axes.set_xscale("symlog", linthresh=ticks[1], linscale=0.6)
    axes.set_yscale("symlog", linthresh=ticks[1], linscale=0.6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
        axis.set_minor_locator(NullLocator())
    axes.set(xlim=(-0.15 * ticks[1], 1.2), ylim=(-0.15 * ticks[1], 1.2))
