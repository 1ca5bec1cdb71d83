"""The rows on a plane: along a PCA model's components, or else along Fisher's discriminants."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesift.arrays import Array, Floats, ratio
from bayesift.errors import InputError
from bayesift.fitting.fit import fit
from bayesift.model.model import Model
from bayesift.model.projection import axes_of
from bayesift.recipes.catalogue import recipe_class
from bayesift.report import style
from bayesift.report.plots.components import has_components
from bayesift.report.study import NothingToDraw, Study
from bayesift.table.folds import in_folds, units
from bayesift.table.labelled import Labelled

MOST_POINTS = 2000  # rows that are drawn, which bounds the size of the page
MOST_NAMES = 40  # classes that are named on the map, where there are too many for a key
ROWS_PER_FEATURE = 10  # with fewer, the axes are fitted to other rows than those drawn
HEIGHT = 4.3  # inches


@style.styled()
def class_map(result: Any) -> Figure:
    """A sample of rows on the first two components of a PCA model, or the first two discriminants.

    Where there is only one such axis, the second is the widest direction that is left.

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
    model, data = study.model, study.sample(MOST_POINTS)
    data = replace(data, schema=model.derived_schema, block=model.prepare(data.block), weights=None)
    try:
        if has_components(model):
            kind, words = "Component", "The axes are the model's principal components."
        else:
            kind, (model, data, words) = "Discriminant", _discriminants(data)
        points, model_axes = _plane(model, data)
    except InputError as error:
        raise NothingToDraw(f"The rows cannot be mapped. {error}") from error
    present = np.unique(data.labels)
    few = present.max() < len(style.COLOURS)
    key = [(style.label(study.names[k]), style.colour(k)) for k in present] if few else []
    figure, (axes,) = style.panels(1, 1, style.FULL, HEIGHT, (0.8, 0.15, 0.32, 0.5), key)
    _scatter(axes, points, data.labels)
    if few:
        for handle, line in zip(figure.legends[0].get_lines(), axes.lines, strict=True):
            handle.set_marker(line.get_marker())
    else:
        _name_centres(axes, points, data.labels, study)
    up = f"{kind} 2" if model_axes > 1 else "The widest remaining direction"
    axes.set(title=f"{kind} map", xlabel=f"{kind} 1", ylabel=up)
    if len(data) < study.result.rows:
        words += f" {len(data):,} rows are drawn; a rare class may have more than its share."
    figure.set_label(f"Each mark is a row. {words} Classes that overlap here may differ elsewhere.")
    return figure


def _discriminants(data: Labelled) -> tuple[Model, Labelled, str]:
    """With many columns, fitted axes would part even random classes, so other rows are drawn."""
    words = "The axes are those of a linear discriminant analysis, which part the classes best."
    fitted = data
    features = len(data.schema.numeric) + sum(data.schema.sizes)
    if len(data) < ROWS_PER_FEATURE * features and units(data) > 3:
        halves = in_folds(data, 2).folds
        fitted, data = data[np.flatnonzero(halves == 0)], data[np.flatnonzero(halves == 1)]
        words += " They were fitted to other rows than these, so that chance cannot part them."
    return fit(recipe_class("lda")(), fitted), data, words


def _plane(model: Model, data: Labelled) -> tuple[Floats, int]:
    """Derived rows as rows x 2 points, and how many of the two axes are the model's own."""
    form, axes = axes_of(model)
    if not axes.size:
        raise InputError("No column varies between the classes.")
    features = form.features.apply(data.block)[0]
    points = features @ axes[:, :2]
    if axes.shape[1] > 1:
        return points, 2
    features, first = features - features.mean(axis=0), points - points.mean()
    features -= first @ ratio(first.T @ features, first.T @ first)
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    for _ in range(30):  # power iteration: a picture needs no more digits
        direction = (features @ direction) @ features
        direction /= np.linalg.norm(direction) or 1
    return np.c_[points, features @ direction], 1


def _scatter(axes: Axes, points: Floats, labels: Array) -> None:
    size = np.clip(70 / np.sqrt(len(points)), 2.8, 5.5)
    for k in np.unique(labels):
        marker = style.MARKERS[k % len(style.MARKERS)]
        look: dict[str, Any] = {"color": style.colour(k), "markersize": size, "alpha": 0.65}
        axes.plot(*points[labels == k].T, marker, markeredgewidth=0, **look)
    # A few far rows must not squeeze all the others into a dot.
    low, high = np.quantile(points, [0.01, 0.99], axis=0, method="nearest")
    reach = 0.4 * (high - low)
    low, high = np.maximum(low - reach, points.min(0)), np.minimum(high + reach, points.max(0))
    margin = np.where(high - low > 1e-9, 0.04 * (high - low), 1)
    across, up = np.c_[low - margin, high + margin]
    axes.set(xlim=across, ylim=up)
    axes.yaxis.set_major_formatter("{x:z.3g}")


def _name_centres(axes: Axes, points: Floats, labels: Array, study: Study) -> None:
    """Each class's name at its median, or as near above or below as there is room."""
    across, up = np.ptp(axes.get_xlim()) / (style.FULL - 0.95), np.ptp(axes.get_ylim()) / HEIGHT
    taken: list[tuple[float, float, float]] = []
    for k in np.intersect1d(study.largest(MOST_NAMES), labels):
        name, (x, y) = style.label(study.names[k], 18), np.median(points[labels == k], axis=0)
        half = (style.inches([name]) + 0.08) * across / 2
        x = np.clip(x, axes.get_xlim()[0] + half, axes.get_xlim()[1] - half)
        for height in y + 0.1 * up * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5]):
            if all(abs(x - a) > half + h or abs(height - b) > 0.19 * up for a, b, h in taken):
                taken.append((x, height, half))
                box = {"boxstyle": "round,pad=0.2", "fc": "#ffffffb0", "ec": style.colour(k)}
                axes.text(x, height, name, ha="center", va="center", bbox=box, clip_on=True)
                break
