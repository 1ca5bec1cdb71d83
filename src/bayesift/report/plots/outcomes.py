"""How the predictions turned out: for each class, and for each model."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesift import text
from bayesift.arrays import ratio
from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study

MOST_CLASSES = 30


@style.styled()
def confusion(result: Any) -> Figure:
    """Counts of predicted against true classes: of the 30 with most mistakes, if there are more.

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
    involved = study.mistakes.sum(axis=0) + study.mistakes.sum(axis=1)
    shown = np.sort(np.argsort(-involved, kind="stable")[:MOST_CLASSES])
    counts = study.result.confusion[np.ix_(shown, shown)]
    shares = ratio(counts, study.sizes[shown])
    names = [style.label(study.names[k], 20) for k in shown]
    left = style.inches(names) + 0.35
    width = style.HALF if left + 0.42 * len(names) < style.HALF else style.FULL
    side = width - left - 0.05
    height = max(0.21 * len(names), min(0.34 * len(names), 3.8), 1.9)
    margins = left, 0.05, 0.3, style.room_below(names, side) + 0.27
    figure, (axes,) = style.panels(1, 1, width, height, margins)
    depth = np.where(np.eye(len(shown), dtype=bool), 1, -1) * np.sqrt(shares)
    axes.imshow(depth, style.SIGNED, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    cells = [
        (row, at, text.count(counts[row, at]))
        for row, at in np.argwhere(counts >= (0.05 if len(shown) > 6 else 0))
    ]
    size = min(
        10 if len(shown) <= 12 else 8,
        side / len(shown) / style.inches([cell for *_, cell in cells], 1),
    )
    for row, at, cell in cells:
        ink = "white" if shares[row, at] > 0.45 else style.INK
        axes.text(at, row, cell, ha="center", va="center", color=ink, size=size)
    style.name_rows(axes, names)
    style.name_columns(axes, names)
    axes.set(title="Counts of rows", xlabel="True class", ylabel="Predicted class")
    axes.spines[:].set(visible=True, color=style.PALE)
    figure.set_label(
        "Right answers are blue and mistakes red, darker for a larger share of the true class."
        + f" These are the {len(shown)} classes with the most mistakes."
        * (len(shown) < len(study.names))
    )
    return figure


@style.styled()
def comparison(result: Any) -> Figure:
    """The accuracy, with its 95% interval, and the log loss of each model that was compared.

    Parameters
    ----------
    result : Comparison
        From `compare`.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    compared = Study.of(result).comparison
    if compared is None:
        raise NothingToDraw("This plot needs several models. Pass the result of bayesift.compare.")
    results = compared.results
    names = [style.label(each.name, 30) for each in results]
    left = style.inches(names) + 0.1
    figure, (accuracy, loss) = style.panels(2, 2, style.FULL, 0.27 * len(names), (0, 0, 0.3, 0.3))
    box, start = accuracy.get_position(), left / style.FULL
    accuracy.set_position((start, box.y0, 0.55 * (1 - start), box.height))
    loss.set_position((start + 0.62 * (1 - start), box.y0, 0.36 * (1 - start), box.height))
    shades = [style.BLUE] + ["#93a1b0"] * (len(results) - 1)
    for at, (each, shade) in enumerate(zip(results, shades, strict=True)):
        accuracy.plot(each.accuracy_interval, [at, at], color=shade)
        accuracy.plot(each.accuracy, at, "o", color=shade)
    losses = np.array([each.log_loss for each in results])
    bars = loss.barh(range(len(results)), np.nan_to_num(losses), 0.55, color=shades)
    loss.bar_label(bars, [text.decimal(value, 3) for value in losses], padding=3)
    loss.margins(x=0.2)
    style.name_rows(accuracy, names)
    style.name_rows(loss, [""] * len(names))
    style.percent_axis(accuracy.xaxis, 7)
    accuracy.set_title("Accuracy, with its 95% interval")
    accuracy.grid(axis="x")
    loss.set_title("Log loss (lower is better)")
    figure.set_label(
        "All models were tested on the same rows, so a paired test can tell two apart even where "
        "their intervals overlap."
    )
    return figure
