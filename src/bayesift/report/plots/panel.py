"""The score against the size of a panel."""

from typing import Any

from matplotlib.figure import Figure

from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study

HEIGHT = 1.9  # inches


@style.styled()
def panel_sizes(result: Any) -> Figure:
    """The AUC and the accuracy of smaller and larger panels, each chosen inside the folds.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`, for a model with `max_columns`.

    Returns
    -------
    matplotlib.figure.Figure
        Its label is its caption.
    """
    if (panel := Study.of(result).result.panel) is None:
        raise NothingToDraw("This plot needs a panel. Evaluate a model with max_columns.")
    scores = panel.by_size
    sizes, places = scores["columns"].to_list(), range(len(scores))
    figure, both = style.panels(2, 2, style.FULL, HEIGHT)
    for axes, name, title in zip(both, ("auc", "accuracy"), ("AUC", "Accuracy"), strict=True):
        values, chosen = scores[name].to_numpy(), sizes.index(panel.size)
        axes.vlines(places, scores[f"{name}_low"], scores[f"{name}_high"], color="#93a1b0")
        axes.plot(places[:-1], values[:-1], "o-", color=style.BLUE)
        axes.plot(places[-1], values[-1], "s", color="#93a1b0")
        axes.plot(chosen, values[chosen], "o", color=style.colour(1), markersize=8)
        axes.set_xticks(places, [*map(str, sizes[:-1]), "all"])
        axes.set_xlabel("Columns")
        axes.set_title(title)
        axes.grid(axis="y")
    style.percent_axis(both[1].yaxis, 6)
    figure.set_label(
        "Each panel was chosen inside the folds, and has its 95% interval. The large dot is the "
        "one that this page describes. The best of several sizes looks a little better than it is."
    )
    return figure
