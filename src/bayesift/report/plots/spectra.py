"""The classes' mean spectra, and the importance of each channel."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesift.arrays import Floats, ratio
from bayesift.model.reference import LEAST_UNITS
from bayesift.report import style
from bayesift.report.study import NothingToDraw, Study
from bayesift.table.labelled import Labelled
from bayesift.table.wavelengths import wavelengths_in

MOST_SPECTRA = 3  # runs of columns that are drawn, each in up to three panels
BANDS = 100  # importance is smoothed over one part in so many of the axis
MARGINS = 0.85, 0.2, 0.3, 0.42


@style.styled()
def spectra(result: Any) -> Figure:
    """Each class's mean spectrum, and the model's importance along the same axis.

    Importance is left out for a model that is no better than chance, or is not bayesift's.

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
    rows, runs = study.rows, study.spectra[:MOST_SPECTRA]
    counts = np.bincount(rows.labels, minlength=len(study.names))
    shown = [k for k in study.largest(len(style.COLOURS)).tolist() if counts[k] >= LEAST_UNITS]
    if not (runs and shown):
        raise NothingToDraw(
            "This plot needs a spectrum: a run of columns that form a smooth curve."
        )
    relies = study.result.model is not None and study.beats_chance
    key = [(style.label(study.names[k], 22), style.colour(at)) for at, k in enumerate(shown)]
    figure, every = style.panels((2 + relies) * len(runs), 1, style.FULL, 1.3, MARGINS, key)
    panels = iter(every)
    for run in runs:
        columns = list(rows.schema.numeric[run.start : run.stop])
        places, title = _axis([rows.schema.names[at] for at in columns])
        means = _class_means(rows, shown, run)
        differences = {"Mean spectrum of each class": 0, "Less their average": means.mean(axis=0)}
        for heading, base in differences.items():
            axes = next(panels)
            for line, (_, shade) in zip(means - base, key, strict=True):
                axes.plot(places, line, color=shade, linewidth=1)
            axes.set(title=heading, xlabel=title, xlim=(places[0], places[-1]))
        if relies:
            axes, sizes = next(panels), study.importance[columns]
            axes.fill_between(places, sizes, color=style.PALE, linewidth=0)
            by_band = style.smoothed(sizes, len(sizes) / BANDS, "symmetric")
            axes.plot(places, by_band, color=style.BLUE)
            axes.set(title="Importance", xlabel=title, xlim=(places[0], places[-1]), ylim=(0, None))
    figure.set_label(
        "The spectra are as they were measured."
        + f" They cover {len(shown)} of the {len(study.names):,} classes."
        * (len(shown) < len(study.names))
        + " Importance is the mean change in log-odds when a channel is averaged out, after any "
        "preprocessing. Neighbours share their evidence, so read it by bands, as the line does."
        * relies
        + study.sample_note(len(rows))
    )
    return figure


def _class_means(rows: Labelled, classes: list[int], run: range) -> Floats:
    """Classes x the numbers in the `run` of slots, over the values that are present."""
    members = np.equal.outer(classes, rows.labels) * rows.kernel_weights
    curves = rows.block.numbers[:, run.start : run.stop].clip(-1e100, 1e100)
    weights = members @ ~np.isnan(curves)
    return np.where(weights > 0, ratio(members @ np.nan_to_num(curves), weights), np.nan)


def _axis(names: list[str]) -> tuple[Floats, str]:
    """The numbers in the names if they run one way, or else the positions."""
    for axis in wavelengths_in(names).values():
        if list(axis.names) in (names, names[::-1]):
            values = axis.values if axis.names[0] == names[0] else axis.values[::-1]
            return values, "Number in the column's name"
    ends = (style.label(names[at]) for at in (0, -1))
    return np.arange(1.0, len(names) + 1), "Channel, from {} to {}".format(*ends)
