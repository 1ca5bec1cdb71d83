"""Rows that nearly equal others, as technical replicates and jittered copies do.

A row's *twins* are its nearest neighbours, if they have its class and the next one is far beyond
them. Where rows are independent and fill D dimensions, the ratio of the jth distance to the next
is under r with probability r^(jD), so chance gives few rows a twin unless D is small.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints
from bayesift.compute.threads import serial_blas
from bayesift.table.block import Block
from bayesift.table.checks.units import joined
from bayesift.table.labelled import Labelled

COLUMNS, FEWEST_COLUMNS = 32, 3  # of measurements, in which rows are compared
FINE_SHARE = 0.25  # of the rows; a column with fewer distinct values is no measurement
MOST_TWINS = 12
# The farthest twin's distance over the next neighbour's: to show that a table has twins, and then
# to join them.
RATIO, JOINING_RATIO = 0.5, 0.65
FEWEST_ROWS, MOST_ROWS = 2 * MOST_TWINS, 20_000
FIRST_PROBES, PROBES = 16, 128  # rows of which one must have a twin, and rows that then decide
LEAST_SHARE, OVER_CHANCE = 0.25, 2  # of the rows have twins, beyond so many times chance's share
# So many of the first probes lie between two rows, with a cosine this near -1. With a mean cosine
# beyond the last, all the rows lie along one curve.
FEWEST_BETWEEN, STRAIGHT, MOST_ALIGNED = 2, 1e-7, 0.7
INTERPOLATED = (
    "Many rows lie exactly between two others, as those made by SMOTE do. Each then gives its "
    "neighbours away, which flatters scores and probabilities. Use the table from before "
    "oversampling, with equal priors."
)
DISTANCES = 2**20  # held at once


class Points(NamedTuple):
    """Rows x up to COLUMNS numbers from all over a table's width, and the rows' classes."""

    numbers: Floats
    labels: Ints

    @staticmethod
    def of(block: Block, labels: Ints) -> "Points":
        numbers = np.empty((len(block), 0)) if block.is_sparse else block.numbers
        return Points(numbers[:, :: max(-(-numbers.shape[1] // COLUMNS), 1)].copy(), labels)

    def at(self, rows: slice | Array) -> "Points":
        return Points(self.numbers[rows], self.labels[rows])


class _Twins(NamedTuple):
    """Rows x MOST_TWINS `places` among the known rows, or -1, and the share of rows to which
    `chance` would give a twin."""

    places: Array
    chance: float


class _Search:
    """Euclidean neighbours among the distinct `known` rows, in standardised measurements.

    A missing value counts as its column's median.
    """

    def __init__(self, known: Points) -> None:
        ordered = np.sort(known.numbers[:: 1 + len(known.labels) // 500], axis=0)
        steps = (ordered[1:] > ordered[:-1]).sum(axis=0)
        self.fine = np.flatnonzero(steps >= max(FINE_SHARE * len(ordered), 8))
        ordered = ordered[:, self.fine]
        ranks = np.outer([0.1, 0.5, 0.9], np.isfinite(ordered).sum(axis=0)).astype(int)
        low, self.centre, high = np.take_along_axis(ordered, ranks, axis=0)
        self.scale = np.where(high > low, high - low, np.inf)
        points = self._standardised(known)
        keys = (points * np.sqrt(np.arange(2.0, len(self.fine) + 2))).sum(axis=1)
        _, self.firsts, self.places = np.unique(keys, return_index=True, return_inverse=True)
        self.points, self.labels = points[self.firsts], known.labels[self.firsts]

    def _standardised(self, rows: Points) -> Floats:
        with np.errstate(all="ignore"):
            points = (rows.numbers[:, self.fine] - self.centre) / self.scale
        return np.where(points == points, points, 0).clip(-100, 100)

    def twins(self, rows: Points, own: bool, ratio: float = RATIO) -> _Twins:
        """`own` rows are among the known ones, and skip themselves."""
        points, count = self._standardised(rows), min(2 * MOST_TWINS + own, len(self.points))
        with serial_blas():
            squares = np.square(self.points).sum(axis=1) - 2 * points @ self.points.T
        nearest = squares.argpartition(count - 1, axis=1)[:, :count]
        distances = np.linalg.norm(self.points[nearest] - points[:, None], axis=2) + 1e-12
        order = distances.argsort(axis=1)[:, int(own) :]
        nearest, distances = (np.take_along_axis(x, order, axis=1) for x in (nearest, distances))
        nearest, ranks = nearest[:, :MOST_TWINS], np.arange(1, MOST_TWINS + 1)
        ends = distances[:, :MOST_TWINS] < ratio * distances[:, 1 : MOST_TWINS + 1]
        ends &= np.logical_and.accumulate(self.labels[nearest] == rows.labels[:, None], axis=1)
        # A small class that lies far from the others is no set of twins.
        sizes = np.bincount(self.labels, minlength=rows.labels.max() + 1)[rows.labels]
        ends &= 3 * (ranks + own) <= sizes[:, None]
        growth = np.log(distances[:, -1] / distances[:, MOST_TWINS]).mean()
        dimension = math.log(distances.shape[1] / (MOST_TWINS + 1)) / max(growth, 1e-9)
        are_twins = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        chance = 1 - np.prod(1 - ratio ** (ranks * dimension))
        return _Twins(np.where(are_twins, nearest, -1), float(chance))

    def finds_twins(self, rows: Points, own: bool, coverage: float = 1.0) -> bool:
        """Whether more of some rows have twins than chance explains, where the known rows are a
        `coverage` of those that could be twins."""
        if len(self.fine) < FEWEST_COLUMNS or len(self.points) < FEWEST_ROWS:
            return False
        for probes in (FIRST_PROBES, PROBES):
            count = min(int(probes / coverage), probes + DISTANCES // len(self.points))
            places, chance = self.twins(rows.at(scattered(len(rows.labels), count)), own)
            if not (found := np.count_nonzero(places[:, 0] >= 0)):
                return False
        expected = (OVER_CHANCE * chance + LEAST_SHARE * coverage) * len(places)
        return bool(found > expected + 2 * math.sqrt(expected))

    def finds_interpolated(self) -> bool:
        """Whether several of a few known rows lie on a line between two of their neighbours."""
        if len(self.fine) <= FEWEST_COLUMNS or len(self.points) < FEWEST_ROWS:
            return False
        points = self.points[scattered(len(self.points), FIRST_PROBES)]
        with serial_blas():
            squares = np.square(self.points).sum(axis=1) - 2 * points @ self.points.T
            steps = self.points[squares.argpartition(MOST_TWINS)[:, :MOST_TWINS]] - points[:, None]
            # On a grid, rows line up by chance, but only along a few columns.
            steps *= np.count_nonzero(steps, axis=2, keepdims=True) > FEWEST_COLUMNS
            steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300
            cosines = steps @ steps.swapaxes(1, 2)
        between = cosines.min(axis=(1, 2)) < STRAIGHT - 1
        return bool(between.sum() >= FEWEST_BETWEEN and np.abs(cosines).mean() < MOST_ALIGNED)

    def all_twins(self, rows: Points, own: bool) -> Array:
        """The `places` of every row's twins, in a table that is known to have them."""
        step = DISTANCES // len(self.points)
        runs = (rows.at(slice(at, at + step)) for at in range(0, len(rows.labels), step))
        return np.concatenate([self.twins(run, own, JOINING_RATIO).places for run in runs])


def scattered(rows: int, count: int) -> Array | slice:
    """Steps of the golden ratio pick rows from all over a table, and follow no pattern of it."""
    if count >= rows:
        return slice(None)
    return np.sort((np.arange(count) * 0.6180339887498949 % 1 * rows).astype(int))


def have_twins_among(rows: Points, known: Points, coverage: float) -> bool:
    """Whether many `rows` equal or nearly equal `known` ones, which are a `coverage` of a table."""
    return _Search(known).finds_twins(rows, False, coverage)


def near_copies_of(known: Labelled, block: Block, labels: Ints) -> Flags:
    """Which of some rows have a twin among the `known`. None has, unless many do."""
    if max(len(known), len(block)) <= MOST_ROWS:
        search, rows = _Search(Points.of(known.block, known.labels)), Points.of(block, labels)
        if search.finds_twins(rows, False):
            shared: Flags = search.all_twins(rows, False)[:, 0] >= 0
            return shared
    return np.zeros(len(block), bool)


class NearCopies(NamedTuple):
    """Each row's unit, which it shares with its twins, or None unless many rows have one. And
    whether many rows were `interpolated`."""

    units: Ints | None = None
    interpolated: bool = False


def find_near_copies(data: Labelled) -> NearCopies:
    if not FEWEST_ROWS <= len(data) <= MOST_ROWS:
        return NearCopies()
    search = _Search(rows := Points.of(data.block, data.labels))
    if not search.finds_twins(rows := rows.at(search.firsts), True):
        return NearCopies(None, search.finds_interpolated())
    itself, places = np.arange(len(rows.labels))[:, None], search.all_twins(rows, True)
    links = np.hstack([itself, np.where(places < 0, itself, places)])
    units = joined(ints(itself.repeat(MOST_TWINS + 1)), ints(links.ravel()))
    return NearCopies(units[:: MOST_TWINS + 1][search.places], search.finds_interpolated())
