"""Histograms for a model that has none: one that was merged or updated, or is of format 1.

Its summary may have the counts of levels, and the mean and variance of numbers. Those leave many
distributions open, and the one nearest to the new rows is taken, so only a gross change shows.
"""

from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Floats, Ints, ratio
from bayesift.model.histograms import (
    BINS,
    CUTS,
    LEAST_LEVEL_SHARE,
    Histograms,
    bin_shares,
    bin_starts,
    with_rare_merged,
)
from bayesift.model.model import Model
from bayesift.model.reference import LEAST_UNITS
from bayesift.stats.counts import Counts
from bayesift.stats.moments import Moments
from bayesift.stats.scatter import Scatter
from bayesift.table.levels import is_withheld, rare_code

# The edges, in standard deviations from the mean. One more lies at a tenth of the mean.
DEVIATIONS = np.array([-8, -4, -2, -1, -0.5, 0.5, 1, 2, 4, 8])
ROWS_A_GROUP = 10.0  # assumed for a model that was fitted with groups, whose sizes it did not keep


def implied_histograms(model: Model, numbers: Floats, codes: Ints) -> Histograms:
    """For the new rows with these numbers and codes. In the place of a median is the mean, or NaN
    where the model knows nothing of a number."""
    schema, starts = model.schema, bin_starts(model.schema)
    rows = float((model.summary.rows if model.summary else model.weight).sum())
    present, mean, deviation = _moments(model)
    edges = np.sort(np.c_[mean[:, None] + deviation[:, None] * DEVIATIONS, mean / 10], axis=1)
    shares = bin_shares(numbers, codes, edges, starts)
    bins, known = shares[: BINS * len(edges)].reshape(-1, BINS), ~np.isnan(mean)
    bins[known] = _within_cantelli(bins, edges, present, mean, deviation)[known]
    counted, rare = dict(level_counts(model)), np.zeros(len(shares), bool)
    for slot, at in enumerate(schema.categorical, len(edges)):
        bins, levels = shares[starts[slot] : starts[slot + 1]], schema.levels[at] or ()
        if at in counted:
            bins[:] = np.append(counted[at], 0) / counted[at].sum()
            few = bins[1:-1] < max(LEAST_UNITS / rows, LEAST_LEVEL_SHARE)
            rare[starts[slot] + 1 : starts[slot + 1] - 1] = few | np.fromiter(
                map(is_withheld, levels), bool
            )
        elif levels and rare_code(levels) < 0:
            # Fresh rows have new levels about as often as training had levels seen once.
            excess = max(bins[-1] - len(levels) / rows, 0)
            bins[1:-1] += excess / len(levels)
            bins[-1] -= excess
    shares = with_rare_merged(shares, rare, starts, len(edges))
    size = min(ROWS_A_GROUP, rows) if model.details.get("fitted_with_groups") else 1.0
    return Histograms(edges, mean, shares, max(rows, 1), size)


def _within_cantelli(
    new: Floats, edges: Floats, present: Floats, mean: Floats, deviation: Floats
) -> Floats:
    """The bins' shares nearest to `new`, where at most 1 / (1 + z**2) lie beyond z deviations."""
    z = (edges - mean[:, None]) / deviation[:, None]
    tail, below = 1 / (1 + np.square(z.clip(-1e9, 1e9))), new[:, 1:].cumsum(axis=1)
    below = ratio(below[:, : len(CUTS)], below[:, -1:])
    below = np.where(z < 0, np.minimum(below, tail), np.maximum(below, 1 - tail))
    below = np.maximum.accumulate(below, axis=1)
    return np.column_stack([1 - present, np.diff(below, prepend=0, append=1) * present[:, None]])


def _moments(model: Model) -> Floats:
    """3 x numbers: the share that had a value, the mean and the standard deviation, or NaN."""
    schema, summary = model.schema, model.summary
    moments = np.full((3, len(schema.numeric)), np.nan)
    if summary is None or summary.schema.names != schema.names:
        return moments
    for part in summary.parts:
        # Other distributions may summarise a function of the values.
        if isinstance(part, Moments) and model.settings.get("distributions", "normal") == "normal":
            slots, scatter = [schema.slots[at] for at in part.columns], part.scatter[0]
        elif isinstance(part, Scatter):
            slots, scatter = [*range(len(schema.numeric))], part.products[0].diagonal(0, 1, 2)
        else:
            continue
        weight, means, scatter = (
            a[:, : len(slots)] for a in (part.weight[0], part.mean[0], scatter)
        )
        total = weight.sum(axis=0)
        mean = ratio((weight * means).sum(axis=0), total)
        variance = ratio((scatter + weight * np.square(means - mean)).sum(axis=0), total)
        deviation = np.maximum(np.sqrt(variance), 1e-5 * np.abs(mean) + 1e-100)
        moments[:, slots] = (total / summary.weight.sum()).clip(0, 1), mean, deviation
    return moments


def level_counts(model: Model) -> Iterator[tuple[int, Floats]]:
    """The table positions that the summary counts, each with its missing values and levels."""
    if (summary := model.summary) is None or summary.schema.sizes != model.schema.sizes:
        return
    for part in summary.parts:
        if isinstance(part, Counts):
            for axes, table in zip(part.grid.tables, part.grid.split(part.counts), strict=True):
                for place, axis in enumerate(part.grid.axes[at] for at in axes):
                    if axis.edges is None:
                        counts = np.moveaxis(table, 2 + place, 0).reshape(axis.size, -1)
                        yield axis.column(summary.schema), counts.sum(axis=1)
        elif isinstance(part, Scatter):
            owners, totals = np.array(part.owners), (part.weight * part.mean)[0].sum(axis=0)
            for at in set(part.owners).intersection(summary.schema.categorical):
                counts = totals[owners == at].clip(0)
                yield at, np.append(max(summary.weight.sum() - counts.sum(), 0), counts)
