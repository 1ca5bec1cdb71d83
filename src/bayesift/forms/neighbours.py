"""Naive Bayes fitted anew for each row, to the training rows nearest to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Floats, Ints, Singles, ratio
from bayesift.compute.neighbours import WORD, add_local_evidence, finish_distances
from bayesift.compute.simd import WIDTH, padded_zeros
from bayesift.compute.threads import spans
from bayesift.forms.form import Form, shaped
from bayesift.table.block import PIECE, Block
from bayesift.table.schema import Schema

FARTHEST = 1e3  # standard deviations, beyond which one row would blur all distances
MISMATCH = 2.0  # of levels: the mean squared distance between two standardised numbers
PRIOR_ROWS = 0.5  # pseudo-rows that smooth a neighbourhood's class shares
MOST_DISTANCES = 2**22  # that are held at once
GROUPS_A_ROW = 12  # whose minima bound the bandwidth, for each unit of the neighbours' weight
ROUNDING = 2.0**-23  # of one step in single precision, as a share of the largest partial sum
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
        weights, classes = self.weights if weights is None else weights, out.shape[1]
        prior = ratio(np.bincount(self.labels, weights, classes), weights.sum())
        _, sizes, evidence = self._search.run(points, weights, self.wanted, classes)
        lifts = (ratio(sizes, prior) + PRIOR_ROWS) / (sizes.sum(axis=1)[:, None] + PRIOR_ROWS)
        out += self.strength * (evidence + np.log(lifts))

    def nearest_squares(self, block: Block) -> Floats:
        """Each row's squared distance to the nearest kept row, per column that it has.

        A number with no relevance counts by its distance from the mean.
        """
        points, used = as_points(block, self.centre, self.scale), self.relevance > 0
        squares = np.square(np.nan_to_num(points[:, : len(self.centre)]), dtype=float)
        total: Floats = squares @ ~used[: len(self.centre)]
        if used.any():
            weights, classes = np.ones(len(self.labels)), self.labels.max() + 1
            total += self._search.run(points, weights, 1.0, classes)[0]
        return ratio(total.clip(0), ~np.isnan(points) @ np.where(used, self.relevance, 1.0))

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
    def _search(self) -> "NeighbourSearch":
        return NeighbourSearch(self)


class NeighbourSearch:
    """A form's kept rows, laid out for an exhaustive search over the columns with relevance.

    They are in the order of their classes, and padded by rows of no weight.
    """

    def __init__(self, form: Neighbours) -> None:
        self._used, self._order = form.relevance > 0, form.labels.argsort(kind="stable")
        self._numbers = numbers = int(self._used[: len(form.centre)].sum())
        self._level_rows = 4 * max(form.alpha, 1e-9)
        rows = np.append(self._order, np.zeros(-len(self._order) % WORD, int))
        self._labels, self._kept = form.labels[rows], self._padded(form.points.take(rows, axis=0))
        relevance, self._metric = form.relevance[self._used], np.zeros((2, self._kept.shape[1]))
        self._metric[0, : len(relevance)] = relevance
        self._metric[:, numbers:] = self._metric[:, numbers:] * MISMATCH + [[0], [1]]
        self._metric[1, :numbers] = np.inf
        self._columns = np.ascontiguousarray(self._kept[:, : len(relevance)].T)
        # The numbers with 0 where missing, and then the sum of their squares, with 1 there.
        self._factors = np.empty((numbers + 1, len(rows)), np.float32)
        values, missing = self._factors[:-1], np.isnan(self._columns[:numbers])
        np.square(self._columns[:numbers], out=values)
        np.putmask(values, missing, 1)
        self._factors[-1] = relevance[:numbers].astype(np.float32) @ values
        values[:] = self._columns[:numbers]
        np.putmask(values, missing, 0)
        self._largest = 3 * float(self._factors[-1].max()) + self._metric[0, numbers:].sum()

    def run(
        self, points: Singles, weights: Floats, wanted: float, classes: int
    ) -> tuple[Floats, Floats, Floats]:
        """The least distances, sizes and evidence that `add_local_evidence` gives."""
        (kept, width), points = self._kept.shape, self._padded(points)
        weights = np.append(weights[self._order], np.zeros(kept - len(weights)))
        # These only bound the bandwidth, for which they must not be too large.
        rough = (weights.clip(1e-30, 1e30) * (1 - 1e-6) * (weights > 0)).astype(np.float32)
        training = self._kept, self._labels, weights, rough, self._metric, self._numbers
        settings = wanted, self._level_rows
        minima = np.empty((2, min(WORD * int(GROUPS_A_ROW * wanted / WORD + 1), kept)), np.float32)
        work = minima, np.empty(kept + 1, np.int32), np.empty((2, kept))
        sums = padded_zeros(3, width), padded_zeros(classes, 3, width)
        nearest, (sizes, evidence) = np.empty(len(points)), np.zeros((2, len(points), classes))
        # The wider the points, the more of them it takes to pay for a pass over the kept rows.
        step = max(min(max(PIECE // kept, 2 * width, LEAST_POINTS), MOST_DISTANCES // kept), 4)
        distances = np.empty((min(step, len(points)), kept), np.float32)
        for rows in spans(len(points), -(-len(points) // step)):
            screen = self._rough_distances(points[rows], distances[: rows.stop - rows.start])
            results = nearest[rows], sizes[rows], evidence[rows]
            given = points[rows], *screen, *training, *settings, *work, *sums, *results
            add_local_evidence(*given)
        return nearest, sizes, evidence

    def _rough_distances(self, points: Singles, out: Singles) -> tuple[Singles, Floats]:
        """Points x kept rows of squared distances less the point's own squares, in single
        precision, and a bound on each point's rounding errors."""
        numbers, factors = self._numbers, self._metric[0]
        values, left = points[:, :numbers], np.ones((len(points), numbers + 1), np.float32)
        values = np.where(values == values, values, 0)
        left[:, :numbers] = values * (-2 * factors[:numbers])
        np.matmul(left, self._factors, out)
        finish_distances(points, self._columns, numbers, factors, out)
        largest = np.square(values) @ factors[:numbers] + self._largest
        return out, ROUNDING * (len(factors) + 8) * largest + 1e-5

    def _padded(self, points: Singles) -> Singles:
        """The columns with relevance, and then missing values up to a whole SIMD vector."""
        count = np.count_nonzero(self._used)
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
