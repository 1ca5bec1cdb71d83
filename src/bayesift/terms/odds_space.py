"""The space that PCA-NBC rotates: the numbers, and each category's log-odds."""

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Array, Flags, Floats, ints, ratio, starts_of
from bayesift.stats.summary import Summary
from bayesift.terms.log_odds import log_odds
from bayesift.terms.marginals import INDICATOR_NOISE, Marginals
from bayesift.terms.space import Space


@dataclass(frozen=True)
class OddsSpace(Space):
    """A column has a log-odds for each class, but they span no more directions than it has
    levels. The features are coordinates in that span, so many classes cost no more than few.

    `varying` counts each fold's numbers and log-odds that are not constant, out of `named`.
    `spans` is category x log-odds x coordinate, for the first fold, padded with zeros.
    """

    varying: Array
    named: int
    spans: Floats

    def as_named(self, vectors: Floats) -> Floats:
        """Features x any, to numbers and log-odds x any."""
        if self.named == len(vectors):
            return vectors
        width, firsts = len(self.schema.numeric), self.feature_starts[:-1]
        coordinates = width + firsts[:, None] + np.arange(self.spans.shape[2])
        odds = self.spans @ vectors.take(coordinates, axis=0, mode="clip")
        return np.concatenate([vectors[:width], odds.reshape(self.named - width, -1)])


def odds_space(
    marginals: Marginals, summary: Summary, categories: tuple[int, ...], alpha: float, scaled: bool
) -> OddsSpace:
    """Everything is centred, and if `scaled` has variance 1."""
    schema, centre = summary.schema, marginals.centre
    width, sizes = len(schema.numeric), [schema.size(at) for at in categories]
    scale = marginals.inverse_root(marginals.total if scaled else np.ones(centre.shape))
    each = 1 if len(summary.classes) == 2 else len(summary.classes)
    ranks = [min(size, each) for size in sizes]
    starts, firsts, active = starts_of(sizes), starts_of(ranks), scale[:, :width] > 0
    table = np.zeros((len(scale), starts[-1], max(ranks, default=0)))
    spans, varying, mixing = np.zeros((len(sizes), each, table.shape[2])), active.sum(axis=1), None
    if categories:
        mixing = np.zeros((*centre.shape, width + firsts[-1]))
        mixing[:, range(width), range(width)] = active
        for size in set(sizes):  # the columns with equally many levels are taken together
            alike, rank = np.flatnonzero(np.equal(sizes, size)), min(size, each)
            levels = width + starts[alike, None] + np.arange(size)
            odds, span = _centred_odds(marginals, levels, summary, alpha, scaled), np.eye(rank)
            varying += odds.any(axis=2).sum(axis=(1, 2))
            if rank < each:
                turns, reduced = np.linalg.qr(odds.swapaxes(2, 3))
                odds, span = reduced.swapaxes(2, 3), turns[0]
            coordinates = width + firsts[alike, None, None] + np.arange(rank)
            mixing[:, levels[:, :, None], coordinates], spans[alike, :, :rank] = odds, span
            table[:, levels - width, :rank] = np.where(centre[:, levels, None] > 0, odds, np.nan)
        active, scale[:, width:] = np.count_nonzero(mixing, axis=1) > 0, 1
    sources = ints(np.concatenate([np.arange(width), (width + starts[:-1]).repeat(ranks)]))
    fields = schema, categories, centre, scale, firsts, table, active, mixing, sources
    return OddsSpace(*fields, varying, width + each * len(sizes), spans)


def _centred_odds(
    marginals: Marginals, levels: Array, summary: Summary, alpha: float, scaled: bool
) -> Floats:
    """Fold x column x level x log-odds, for the raw features `levels` (column x level).

    What is constant, and an unseen level, is 0.
    """
    shares, rows = marginals.centre[:, levels], marginals.count[:, levels[:, :1]]
    counts = marginals.weight[:, :, levels] * (marginals.apart[:, :, levels] + shares[:, None])
    odds = log_odds(np.maximum(counts, 0).swapaxes(1, 2), alpha).swapaxes(2, 3)
    odds = (odds - shares[:, :, None] @ odds) * (shares > 0)[..., None]
    variance = (shares[:, :, None] @ np.square(odds))[:, :, 0] * ratio(rows, rows - 1)
    used = (variance > INDICATOR_NOISE) & _informative_classes(summary.weight > 0)[:, None]
    centred: Floats = odds * (ratio(1.0 * used, np.sqrt(variance)) if scaled else used)[:, :, None]
    return centred


def _informative_classes(present: Flags) -> Flags:
    """Fold x log-odds: those that a table of just the fold's present classes would have."""
    not_two = (present.sum(axis=1) != 2)[:, None]
    informative: Flags = present & (not_two | (present.cumsum(axis=1) > 1))
    return informative[:, 1:] if present.shape[1] == 2 else informative
