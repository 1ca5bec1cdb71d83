"""The standardised space in which a joint term works, and the classes' moments in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Flags, Floats, Ints, ints, ratio, starts_of
from bayesift.compute.threads import spans
from bayesift.forms.features import Features
from bayesift.stats.scatter import Scatter
from bayesift.stats.wide import KeptRows
from bayesift.table.block import PIECE
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema
from bayesift.terms.marginals import Marginals


@dataclass(frozen=True)
class Space:
    """The features of each fold, as a linear map of the centred numbers and indicators.

    Each is multiplied by its `scale` (fold x raw feature), and all are then combined by `mixing`
    (fold x raw feature x feature) if there is one. `sources` gives, for each feature, a raw
    feature of the same column.
    """

    schema: Schema
    categories: tuple[int, ...]
    centre: Floats
    scale: Floats
    feature_starts: Ints
    table: Floats
    active: Flags
    mixing: Floats | None
    sources: Ints

    def features(self, fold: int) -> Features:
        """The map of one fold's rows. Each array but `feature_starts` has an axis of folds."""
        width = len(self.schema.numeric)
        numbers = self.centre[fold, :width], self.scale[fold, :width]
        return Features(*numbers, *self._layout, self.table[fold], self.active[fold])

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Ints]:
        slots = ints([self.schema.slots[at] for at in self.categories])
        return slots, starts_of([*map(self.schema.size, self.categories)]), self.feature_starts


@dataclass(frozen=True)
class ClassMoments:
    """Class moments along `basis` (features x rank, for one fold), or the scaled raw features.

    `means` is fold x class x rank, and `scatter` has one more axis of rank. `freedom` is the
    scatter's divisor. Both may come pooled, as one class.
    The divisor's last two axes have length 1 unless missing values make it differ between pairs.
    """

    basis: Floats | None
    means: Floats
    scatter: Floats
    freedom: Floats

    @property
    def pairwise(self) -> bool:
        return bool(self.freedom.shape[-1] > 1)

    def pooled(self) -> Floats:
        """Fold x rank x rank: the covariance within the classes."""
        return ratio(self.scatter.sum(axis=1), self.freedom.sum(axis=1))

    def trust(self) -> Floats:
        """Fold x rank x rank: near 0 for a pair that was seldom observed together, else near 1."""
        shared = self.freedom.sum(axis=1)
        lost = 1 - ratio(shared, shared.max(axis=(1, 2), keepdims=True))
        return ratio(shared, shared + 10 * lost)


def indicator_space(
    marginals: Marginals, schema: Schema, categories: tuple[int, ...], contrasts: bool
) -> Space:
    """Numbers and level indicators, each in units of its pooled standard deviation.

    With `contrasts` each category's first level is left out, as the others determine it.
    """
    width, sizes = len(schema.numeric), [schema.size(at) for at in categories]
    centre, scale = marginals.centre, marginals.inverse_root(marginals.pooled)
    table, starts = np.zeros((len(scale), 0, 0)), starts_of(sizes)
    if categories:
        shares, factors, levels = centre[:, width:], scale[:, width:], np.arange(starts[-1])
        first, stop, seen = starts[:-1].repeat(sizes), starts[1:].repeat(sizes), shares > 0
        if contrasts:
            before = seen.cumsum(axis=1) - seen
            factors *= before > before[:, first]
        # Level x slot: the indicators of the level's column, as far as it has any.
        siblings = first[:, None] + np.arange(max(sizes))
        used, siblings = siblings < stop[:, None], np.minimum(siblings, starts[-1] - 1)
        ones = siblings == levels[:, None]
        table = (ones - shares.take(siblings, axis=1)) * factors.take(siblings, axis=1)
        table = np.where(used, np.where(seen[:, :, None], table, np.nan), 0.0)
    sources = np.arange(scale.shape[1], dtype=np.int32)
    return Space(schema, categories, centre, scale, starts, table, scale > 0, None, sources)


def moments_in(
    space: Space, statistic: Scatter | KeptRows, marginals: Marginals, pooled: bool = False
) -> ClassMoments:
    """The classes' moments in the space; if `pooled`, with one scatter for all classes.

    The scatter is a new array, which the caller may overwrite.
    """
    scale = space.scale[:, None]
    means = marginals.apart * scale
    if isinstance(statistic, KeptRows):
        means = means if space.mixing is None else means @ space.mixing
        return _moments_of_rows(space, statistic, marginals, means[0])
    scatter = statistic.scatter.sum(axis=1, keepdims=True) if pooled else statistic.scatter
    scatter = scatter * (scale[:, :, None, :] * scale[:, :, :, None])
    return ClassMoments(None, means, scatter, statistic.pair_freedom(pooled))


def _moments_of_rows(
    space: Space, kept: KeptRows, marginals: Marginals, means: Floats
) -> ClassMoments:
    data = kept.data
    freedom = np.maximum(np.bincount(data.labels, kept.weights, len(means)) - 1, 0)
    if kept.is_wide:
        points, incomplete = _deviations(space, data, means)
        if incomplete:  # such a value is its class's mean; the column keeps its variance
            observed = marginals.freedom[0].sum(axis=0)[space.sources]
            points *= np.sqrt(ratio(freedom.sum(), observed))
        return _low_rank_moments(points, data.labels, means, freedom, kept.pooled)
    scatter, incomplete = np.zeros((means.shape[1],) * 2), False
    for rows in spans(len(data), len(data) // max(len(scatter), PIECE // len(scatter))):
        points, lacking = _deviations(space, data[rows], means)
        scatter += points.T @ points
        incomplete |= lacking
    divisor = kept.pooled_freedom(marginals.weight[0]) if incomplete else freedom.sum()[None, None]
    return ClassMoments(None, means[None], scatter[None, None], divisor[None, None])


def _deviations(space: Space, data: Labelled, means: Floats) -> tuple[Floats, bool]:
    """Rows x features: the root of the weight times the distance from the class's mean, or 0 where
    a value is missing; and whether any is."""
    points, missing = space.features(0).apply(data.block)
    points -= means[data.labels]
    points *= np.sqrt(data.kernel_weights)[:, None]
    if missing is not None:
        points *= ~missing
    return points, missing is not None


def _low_rank_moments(
    points: Floats, labels: Ints, means: Floats, freedom: Floats, pooled: bool
) -> ClassMoments:
    """Work in the span of the rows, through their products with each other."""
    vectors = np.concatenate([points, means])
    products = vectors @ vectors.T
    lengths = np.sqrt(products.diagonal())
    unit = ratio(1.0, lengths)
    values, directions = np.linalg.eigh(products * unit * unit[:, None])
    spanned = values > 1e-11 * values[-1]
    roots, directions = np.sqrt(values[spanned]), directions[:, spanned]
    basis = vectors.T @ (directions * unit[:, None] / roots)
    deviations, centres = np.split(directions * roots * lengths[:, None], [len(points)])
    if pooled:
        labels, freedom = np.zeros_like(labels), freedom.sum(keepdims=True)
    scatter = np.stack([(rows := deviations[labels == k]).T @ rows for k in range(len(freedom))])
    return ClassMoments(basis, centres[None], scatter[None], freedom.reshape(1, -1, 1, 1))
