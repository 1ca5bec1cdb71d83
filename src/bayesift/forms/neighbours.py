"""Naive Bayes fitted anew for each row, to the training rows nearest to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Floats, Ints, Singles, ratio
from bayesift.compute.neighbours import WORD, add_local_evidence, finish_distances, sum_neighbours
from bayesift.compute.simd import WIDTH
from bayesift.compute.threads import spans
from bayesift.forms.form import Form, shaped
from bayesift.table.block import PIECE, Block
from bayesift.table.schema import Schema

FARTHEST = 1e3  # standard deviations, beyond which one row would blur all distances
PRIOR_ROWS = 0.5  # pseudo-rows that smooth a neighbourhood's class shares
MOST_DISTANCES = 2**22  # that are held at once
LEAST_POINTS = 32  # that share a pass over the kept rows


@dataclass(frozen=True, eq=False)
class Neighbours(Form, tag="Neighbours"):
    """Locally weighted naive Bayes (Frank, Hall and Pfahringer, 2003). It holds training rows.

    `points` is rows x columns, as `as_points` gives them, with their `labels` and `weights`.
    `relevance` multiplies each column's part of the squared distance, and 0 leaves it out. The near
    rows' weights sum to `wanted`, and 4 `alpha` rows at the neighbourhood's share smooth each
    level. All the evidence is multiplied by `strength`.
    """

    centre: Floats
    scale: Floats
    relevance: Floats
    points: Singles
    labels: Ints
    weights: Floats
    wanted: float
    alpha: float
    strength: float = 1.0

    def add_to(self, block: Block, out: Floats) -> None:
        self.add_for_points(as_points(block, self.centre, self.scale), out)

    def add_for_points(self, points: Singles, out: Floats, weights: Floats | None = None) -> None:
        """Other `weights` may replace the kept rows' own. A row of weight 0 is then left out."""
        if not self.relevance.any():
            return
        weights, index, classes = (
            self.weights if weights is None else weights,
            self._index,
            out.shape[1],
        )
        prior = ratio(np.bincount(self.labels, weights, classes), weights.sum())
        evidence, level_rows = np.zeros(out.shape), 4 * max(self.alpha, 1e-9)
        for rows, sizes, sums in index.neighbourhoods(points, weights, self.wanted, classes):
            lifts = (ratio(sizes, prior) + PRIOR_ROWS) / (sizes.sum(axis=1)[:, None] + PRIOR_ROWS)
            part, work = np.log(lifts, out=evidence[rows]), np.empty(sums.shape[1:])
            add_local_evidence(sums, sizes, index.numbers, level_rows, work, part)
        out += self.strength * evidence

    def nearest_squares(self, block: Block) -> Floats:
        """Each row's squared distance to the nearest kept row, per column that it has.

        A number with no relevance counts by its distance from the mean.
        """
        points, used = as_points(block, self.centre, self.scale), self.relevance > 0
        factors = np.where(used, self.relevance, 1.0)
        squares = np.square(np.nan_to_num(points[:, : len(self.centre)]), dtype=float)
        total: Floats = squares @ factors[: len(self.centre)]
        for rows in spans(len(points), len(points) * len(self.points) // MOST_DISTANCES + 1):
            if used.any():
                total[rows] += self._index.least_distances(points[rows])
        return ratio(total.clip(0), ~np.isnan(points) @ factors)

    def effort(self, schema: Schema, classes: int) -> int:
        return 4 * (self.points.size + len(self.points) * classes)

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return tuple(range(len(schema.names)))

    def is_valid(self, schema: Schema, classes: int) -> bool:
        labels, points = self.labels, self.points
        return bool(
            shaped((len(schema.numeric),), self.centre, self.scale)
            and shaped((len(schema.names),), self.relevance)
            and ((self.relevance >= 0) & (self.relevance <= 1e6)).all()
            and points.dtype == np.float32
            and points.shape == (len(labels), len(schema.names))
            and not (np.abs(points) > 2**24).any()
            and labels.dtype == np.int32
            and labels.ndim == 1
            and 0 <= labels.min(initial=classes) <= labels.max(initial=0) < classes
            and shaped(labels.shape, self.weights)
            and self.weights.min() > 0
            and 1 <= self.wanted < np.inf
            and self.alpha >= 0
            and 0 <= self.strength <= 1
        )

    @cached_property
    def _index(self) -> "NeighbourSearch":
        return NeighbourSearch(self)


class NeighbourSearch:
    """A form's kept rows, laid out for an exhaustive search over the columns with relevance.

    They are in the order of their classes, and padded by rows of no weight.
    """

    def __init__(self, form: Neighbours) -> None:
        self._used, self._order = form.relevance > 0, form.labels.argsort(kind="stable")
        self._relevance = form.relevance[self._used]
        self.numbers = numbers = int(self._used[: len(form.centre)].sum())
        rows = np.append(self._order, np.zeros(-len(self._order) % WORD, int))
        self._labels, points = form.labels[rows], form.points.take(rows, axis=0)
        self._kept = self._padded(points)
        self._caps = np.where(np.arange(self._kept.shape[1]) < numbers, np.inf, 1.0)
        self._columns = np.ascontiguousarray(points.T[self._used])
        # The numbers with 0 where missing, and then the sum of their squares, with 1 there.
        self._factors = np.empty((numbers + 1, len(rows)))
        values, missing = self._factors[:-1], np.isnan(self._columns[:numbers])
        values[:], relevance = self._columns[:numbers], self._relevance[:numbers]
        np.putmask(values, missing, 1.0)
        self._factors[-1] = np.einsum("c,cr,cr->r", relevance, values, values)
        np.putmask(values, missing, 0.0)

    def neighbourhoods(
        self, points: Singles, weights: Floats, wanted: float, classes: int
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each run of the points, the sizes and sums of `sum_neighbours`."""
        kept, width = self._kept.shape
        weights = np.append(weights[self._order], np.zeros(kept - len(weights)))
        # The wider the points, the more of them it takes to pay for a pass over the kept rows.
        step = max(
            min(max(PIECE // kept, 2 * self.numbers, LEAST_POINTS), MOST_DISTANCES // kept), 4
        )
        step = min(max(min(step, 4 * PIECE // (classes * width)), 1), max(len(points), 1))
        work, distances = (np.empty(kept, np.int32), np.empty((2, kept))), np.empty((step, kept))
        # More than the neighbours that a point has, whose weights are less the wider it is.
        groups = min(WORD * math.ceil(min(wanted, kept) * (6 + 3 * width**0.5) / WORD), kept)
        training = self._kept, self._caps, self._labels, weights, wanted, groups
        sums, points = np.empty((step * classes, 3, width)), self._padded(points)
        for rows in spans(len(points), -(-len(points) // step)):
            some = points[rows]
            sizes, apart = (
                np.zeros((len(some), classes)),
                self._distances(some, distances[: len(some)]),
            )
            sum_neighbours(some, *training, apart, *work, sizes, sums)
            yield rows, sizes, sums

    def least_distances(self, points: Singles) -> Floats:
        """Each point's least of `_distances`."""
        least: Floats = self._distances(self._padded(points), None).min(axis=1)
        return least

    def _distances(self, points: Singles, out: Floats | None) -> Floats:
        """Points x kept rows: squared distances over the columns that each point has, less the
        point's own squares. A kept row's missing value counts as one drawn at random."""
        numbers, factors = self.numbers, np.ones((len(points), self.numbers + 1))
        factors[:, :numbers] = points[:, :numbers] * (-2 * self._relevance[:numbers])
        np.putmask(factors, np.isnan(factors), 0.0)
        distances: Floats = np.matmul(factors, self._factors, out=out)
        finish_distances(points, self._columns, numbers, self._relevance, distances)
        return distances

    def _padded(self, points: Singles) -> Singles:
        """The columns with relevance, and then missing values up to a whole SIMD vector."""
        count = len(self._relevance)
        padded = np.empty((len(points), count + -count % WIDTH), np.float32)
        padded[:, :count] = points if self._used.all() else points.compress(self._used, 1)
        padded[:, count:] = np.nan
        return padded


def as_points(block: Block, centre: Floats, scale: Floats) -> Singles:
    """Each number as (x - centre) * scale, then each level's code; NaN if missing or of scale 0."""
    with np.errstate(over="ignore"):
        numbers = (block.numbers - centre) * np.where(scale > 0, scale, np.nan)
    codes = np.where(block.codes < 0, np.nan, block.codes)
    return np.concatenate([numbers.clip(-FARTHEST, FARTHEST), codes], axis=1, dtype=np.float32)
