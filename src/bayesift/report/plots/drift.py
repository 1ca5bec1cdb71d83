"""The histograms of columns that have drifted, in training and in the new rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bayesift import text
from bayesift.arrays import Floats
from bayesift.model.drift import Drift
from bayesift.report import style

MOST_PANELS, MOST_BARS = 6, 8  # columns that are drawn, and ranges or levels of each
KEY = ("Training", "#aab3bd"), ("New rows", style.BLUE)


@style.styled()
def drifted_columns(drift: Drift, names: Sequence[str]) -> Figure:
    """A pair of bars for each bin of the first of these columns."""
    shown = [(name, *_bars(drift, name)) for name in names[:MOST_PANELS]]
    left = max(style.inches(labels, 8) for _, labels, _ in shown) + 0.15
    height = 0.22 * max(len(labels) for _, labels, _ in shown)
    width, across = (style.FULL, 2) if len(shown) > 1 else (style.HALF, 1)
    figure, panels = style.panels(len(shown), across, width, height, (left, 0.25, 0.32, 0.3), KEY)
    for axes, (name, labels, shares) in zip(panels, shown, strict=True):
        for (_, colour), offset, each in zip(KEY, (-0.2, 0.2), shares, strict=True):
            axes.barh(np.arange(len(labels)) + offset, each, 0.38, color=colour)
        style.name_rows(axes, labels, 8)
        style.percent_axis(axes.xaxis)
        axes.set(title=style.label(name, 24))
        axes.grid(axis="x")
    more = f" These are the {len(shown)} columns with the highest PSI." * (len(names) > len(shown))
    figure.set_label(f"The share of rows in each range, or in the levels that changed most.{more}")
    return figure


def _bars(drift: Drift, name: str) -> tuple[list[str], Floats]:
    """The labels, and 2 x bars of shares."""
    schema = drift.schema
    at = schema.names.index(name)
    slot = schema.slots[at] + len(schema.numeric) * (not schema.is_numeric(at))
    bins = slice(drift.starts[slot], drift.starts[slot + 1])
    shares = np.array([drift.training.shares[bins], drift.shares[bins]])
    if schema.is_numeric(at):
        labels, values = _ranges(
            drift.training.edges[slot], shares[:, 1:], name in (schema.dates or ())
        )
    else:
        labels, values = _levels(schema.levels[at] or (), shares[:, 1:], drift.parts[bins][1:])
    shares = np.column_stack([values, shares[:, 0]])
    used = np.flatnonzero(shares.any(axis=0))
    return [[*labels, "missing"][k] for k in used], shares[:, used]


def _ranges(edges: Floats, shares: Floats, dated: bool) -> tuple[list[str], Floats]:
    """Edges that read alike are one, and of many only every other is drawn."""
    if np.isnan(edges).any():
        return ["present"], shares.sum(axis=1, keepdims=True)
    size = np.abs(edges).max()
    digits = 2 + int(np.log10(size / np.ptp(edges)).clip(0, 8)) * bool(len(set(edges)) > 2)
    values = np.where(np.abs(edges) > 1e-8 * size + 1e-150, edges, 0).tolist()
    # An edge lies up to half a percent from its quantile, which is often a whole number.
    whole = [round(v) if digits == 2 and abs(v - round(v)) < abs(v) / 150 else v for v in values]
    rounded = [float(f"{value:.{digits}g}") for value in whole]
    texts = [text.date(round(v)) for v in values] if dated else style.numbers(rounded)
    kept = sorted({written: at for at, written in enumerate(texts)}.values())
    kept = kept[:: 1 + (len(kept) >= MOST_BARS)]
    labels = [*(f"up to {texts[at]}" for at in kept), f"over {texts[kept[-1]]}"]
    return labels, np.add.reduceat(shares, [0, *(at + 1 for at in kept)], axis=1)


def _levels(levels: Sequence[str], shares: Floats, parts: Floats) -> tuple[list[str], Floats]:
    """Those that add most to the PSI, and the rare or new. A bar for the rest would dwarf them."""
    common = np.flatnonzero(shares[0, :-1])
    shown = np.sort(common[np.argsort(-parts[common], kind="stable")[: MOST_BARS - 1]])
    labels = [*(style.label(levels[k], 22) for k in shown), "rare or new"]
    return labels, shares[:, [*shown, -1]]
