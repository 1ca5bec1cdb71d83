"""Naive Bayes fitted anew for each row, to the training rows nearest to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Floats, Ints, Singles, ratio
from bayesift.compute.neighbours import WORD, add_local_evidence, finish_distances
from bayesift.compute.simd import WIDTH, padded_zeros
from bayesift.compute.threads import parallel_map, serial_blas, spans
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
MOST_JOBS = 16  # among which a search's points are shared, each with its own work space
LEAST_TILES = 32  # below which boxes cost more than they save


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
    """A form's kept rows, in tiles, for an exact search over the columns with relevance.

    If there are tiles enough to halve every column, they are the leaves of a k-d tree, and a point
    passes over those whose bounding box it cannot reach. Otherwise it would reach nearly all, and a
    matrix product gives the distances. Classes lie together in a tile. Rows of no weight pad them.
    """

    def __init__(self, form: Neighbours) -> None:
        self._used, self._level_rows = form.relevance > 0, 4 * max(form.alpha, 1e-9)
        self._numbers = numbers = int(self._used[: len(form.centre)].sum())
        kept, relevance = self._padded(form.points), form.relevance[self._used]
        self._metric = np.zeros((2, kept.shape[1]))
        self._metric[0, : len(relevance)] = relevance
        self._metric[:, numbers:] = self._metric[:, numbers:] * MISMATCH + [[0], [1]]
        self._metric[1, :numbers] = np.inf
        tiles = -(-len(kept) // WORD)
        self._order = form.labels.argsort(kind="stable")
        self._boxes = np.empty((0, 2, tiles), np.float32)
        if tiles >= max(2 ** len(relevance), LEAST_TILES):
            self._order, self._boxes = _kd_tiles(
                kept.T[: len(relevance)], self._metric, form.labels
            )
        rows = np.append(self._order, np.zeros(-len(kept) % WORD, int))
        self._labels, self._kept = form.labels[rows], kept.take(rows, axis=0)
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
        training = self._kept, self._columns, self._boxes, self._labels, weights, rough
        settings = self._metric, self._numbers, wanted, self._level_rows
        groups, tiles = min(WORD * int(GROUPS_A_ROW * wanted / WORD + 1), kept), kept // WORD
        nearest, (sizes, evidence) = np.empty(len(points)), np.zeros((2, len(points), classes))
        # The wider the points, the more of them it takes to pay for a pass over the kept rows.
        step = max(min(max(PIECE // kept, 2 * width, LEAST_POINTS), MOST_DISTANCES // kept), 4)
        step, lines = (len(points), 1) if len(self._boxes) else (step, min(step, len(points)))

        def search(job: slice) -> None:
            distances = np.empty((lines, kept), np.float32)
            minima, gaps = np.empty((2, groups), np.float32), np.empty(tiles, np.float32)
            lists = np.empty(tiles + 1, np.int32), np.empty(kept + 1, np.int32)
            sums = np.empty((2, kept)), padded_zeros(3, width), padded_zeros(classes, 3, width)
            for first in range(job.start, job.stop, max(step, 1)):
                rows = slice(first, min(first + step, job.stop))
                screen = self._rough_distances(points[rows], distances[: rows.stop - first])
                work = minima, gaps, *lists, *sums, nearest[rows], sizes[rows], evidence[rows]
                add_local_evidence(*(points[rows], *screen, *training, *settings, *work))

        with serial_blas():  # whose own threads cost far more than such small products
            jobs = spans(len(points), min(len(points) * kept // MOST_DISTANCES, MOST_JOBS))
            parallel_map(search, jobs)
        return nearest, sizes, evidence

    def _rough_distances(self, points: Singles, out: Singles) -> tuple[Singles, Floats]:
        """Points x kept rows of squared distances less the point's own squares, in single
        precision, unless there are boxes. Then a bound on each point's rounding errors."""
        numbers, factors = self._numbers, self._metric[0]
        values = np.where(points == points, points, 0)[:, :numbers]
        if not len(self._boxes):
            left = np.ones((len(points), numbers + 1), np.float32)
            left[:, :numbers] = values * (-2 * factors[:numbers])
            np.matmul(left, self._factors, out)
            finish_distances(points, self._columns, numbers, factors, out)
        largest = 2 * np.square(values) @ factors[:numbers] + self._largest
        return out, ROUNDING * (len(factors) + 8) * largest + 1e-5

    def _padded(self, points: Singles) -> Singles:
        """The columns with relevance, and then missing values up to a whole SIMD vector."""
        count = np.count_nonzero(self._used)
        padded = np.empty((len(points), count + -count % WIDTH), np.float32)
        padded[:, :count] = points if self._used.all() else points.compress(self._used, 1)
        padded[:, count:] = np.nan
        return padded


def _kd_tiles(columns: Singles, metric: Floats, labels: Ints) -> tuple[Array, Singles]:
    """An order of the rows that makes each tile a leaf of a k-d tree, and columns x (low, high) x
    tiles of their bounds. A missing value lies at 0, which is no farther than it counts."""
    columns, places = np.where(columns == columns, columns, 0), np.arange(len(labels))
    order, (factors, caps) = places, metric[:, : len(columns), None]
    for level in range(((len(labels) - 1) // WORD).bit_length(), 0, -1):
        size, values = WORD << level, columns.take(order, axis=1)
        starts, nodes = places[::size], places // size
        means = np.add.reduceat([values, values * values], starts, 2) / np.bincount(nodes)
        widest = (factors * np.minimum(means[1] - means[0] ** 2, caps)).argmax(axis=0)
        order = order[(nodes * 2.0**26 + values[widest[nodes], places]).argsort()]
    order = order[np.lexsort((labels[order], places // WORD))]
    values = columns.take(order, axis=1)
    bounds = [extreme.reduceat(values, places[::WORD], 1) for extreme in (np.minimum, np.maximum)]
    return order, np.ascontiguousarray(np.stack(bounds, axis=1))


def as_points(block: Block, centre: Floats, scale: Floats) -> Singles:
    """Each number as (x - centre) * scale, then each level's code; NaN if missing or of scale 0."""
    with np.errstate(over="ignore"):
        numbers = (block.numbers - centre) * np.where(scale > 0, scale, np.nan)
    codes = np.where(block.codes < 0, np.nan, block.codes)
    return np.concatenate([numbers.clip(-FARTHEST, FARTHEST), codes], axis=1, dtype=np.float32)
