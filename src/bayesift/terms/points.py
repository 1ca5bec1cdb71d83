"""A scorecard's tables, centred on all the training rows and rounded to points."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Flags, Floats, ratio
from bayesift.forms.card import CARD, Scale, bins_of
from bayesift.forms.lookup import Lookup
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.grid import Axis, Grid
from bayesift.terms.semi_naive.columns import GridCounts
from bayesift.terms.term import Estimate

# Nats. Rounded points often sum to even odds, and this decides such rows alike in every engine.
TIE_BREAK = 1e-12
LEAST_ROWS = 5  # of a bin whose counts are kept: fewer could show a person's class


@dataclass(frozen=True)
class CardPoints(GridCounts):
    """Places x classes of `values`, with the classes' `offsets`, in nats.

    Each table is moved so that the mean training row gets 0, as does a place that is not `fitted`.
    Values and intercepts are then rounded to the `scale`, so that the printed card is the model.
    """

    values: Floats
    offsets: Floats
    fitted: Flags
    positive: int | None
    scale: Scale

    def estimate(self, statistic: Counts, summary: Summary) -> list[Estimate]:
        return [*map(self._estimate, statistic.counts, summary.weight)]

    def _estimate(self, counts: Floats, weight: Floats) -> Estimate:
        axes, tables, bin_counts, offsets = [], [], [], self.offsets.copy()
        for axis, start in zip(self.grid.axes, self.grid.starts, strict=False):
            places = slice(start, start + axis.size)
            rows = counts[:, places].sum(axis=0) * self.fitted[places]
            mean = ratio(rows @ self.values[places], rows.sum(keepdims=True))
            offsets += mean
            values = self._rounded((self.values[places] - mean) * self.fitted[places, None])
            if values.any():
                axis, values, by_slot = _without_idle_edges(axis, values, counts[:, places].T)
                bin_counts += [by_slot[slots].sum(axis=0) for slots in bins_of(axis, values)]
                axes.append(axis)
                tables.append(values)
        shown = np.reshape(bin_counts, (-1, len(weight)))
        shown[(shown.sum(axis=1) > 0) & (shown.sum(axis=1) < LEAST_ROWS)] = np.nan
        logs = np.log(np.where(weight > 0, weight / weight.sum(), 1))
        offsets = self._rounded(logs + offsets) - logs
        offsets[self.positive or 0] += TIE_BREAK
        forms = (Lookup(Grid.of_axes(axes), np.concatenate(tables)),) if axes else ()
        return Estimate(forms, {CARD: {"positive": self.positive, "counts": shown}}, offsets)

    def _rounded(self, nats: Floats) -> Floats:
        if self.positive is not None:
            nats = nats - nats[..., [1 - self.positive]]
        step = abs(self.scale.nats) * self.scale.step
        return (nats / step).round() * step + 0.0


def _without_idle_edges(axis: Axis, values: Floats, counts: Floats) -> tuple[Axis, Floats, Floats]:
    """A number's neighbouring bins as one, where they have the same slots x classes of values."""
    if axis.edges is None:
        return axis, values, counts
    (changes,) = (values[2:] != values[1:-1]).any(axis=1).nonzero()
    firsts = np.concatenate([[0, 1], changes + 2])
    return axis.cut_at(axis.edges[changes]), values[firsts], np.add.reduceat(counts, firsts)
