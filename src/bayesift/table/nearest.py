"""Euclidean nearest neighbours: exact for a few points, and by random projection trees for many.

The trees follow Dasgupta and Freund (2008). Points are rows x dimensions, in single precision.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Singles
from bayesift.compute.threads import parallel_map, serial_blas, spans

PAIRS = 2**20  # whose distances are held at once
EXACT_PAIRS = 2**27  # up to so many, comparing them all is quicker than the trees
LEAF, MOST_TREES = 512, 16  # bound the known points of a leaf, and the trees


class Nearest(NamedTuple):
    """Points x neighbours: their `places` among the known points, and their rising `distances`."""

    places: Array
    distances: Singles

    def first(self, count: int) -> "Nearest":
        order = self.distances.argsort(axis=1)[:, :count]
        rows = np.arange(len(order))[:, None]
        return Nearest(self.places[rows, order], self.distances[rows, order])

    def merge(self, other: "Nearest") -> "Nearest":
        again = (other.places[:, :, None] == self.places[:, None]).any(axis=2)
        distances = np.hstack([self.distances, np.where(again, np.inf, other.distances)])
        both = Nearest(np.hstack([self.places, other.places]), distances)
        return both.first(self.places.shape[1])


def nearest(points: Singles, known: Singles, count: int) -> Nearest:
    """The `count` nearest of at least as many known points."""
    norms = np.einsum("ij,ij->i", known, known)

    def work(rows: slice) -> Nearest:
        # The squared distances less the point's own norm choose, and differences then measure.
        squares = (-2 * points[rows]) @ known.T
        squares += norms
        steps = known[places := _smallest(squares, count)] - points[rows, None]
        return Nearest(places, np.sqrt(np.einsum("ijk,ijk->ij", steps, steps))).first(count)

    with serial_blas():
        parts = parallel_map(work, spans(len(points), 1 + len(points) * len(known) // PAIRS))
    return Nearest(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


def _smallest(values: Singles, count: int) -> Array:
    """The columns of each row's `count` smallest. They lie in the `count` sets of columns with the
    smallest minima, and minima cost a tenth of a selection."""
    rows, columns = values.shape
    if (size := math.isqrt(columns // count)) < 4:
        return values.argpartition(count - 1, axis=1)[:, :count]
    sets = columns // size
    minima = values[:, : size * sets].reshape(rows, size, sets).min(axis=1)
    best = minima.argpartition(count - 1, axis=1)[:, :count, None] + sets * np.arange(size)
    rest = np.arange(size * sets, columns)[None].repeat(rows, axis=0)
    places, each = np.hstack([best.reshape(rows, -1), rest]), np.arange(rows)[:, None]
    chosen: Array = places[each, values[each, places].argpartition(count - 1, axis=1)[:, :count]]
    return chosen


def within(points: Singles, reach: Singles, known: Singles) -> Array:
    """Whether each known point is within the reach of some point."""
    squares = (-2 * points) @ known.T
    squares += (np.einsum("ij,ij->i", points, points) - np.square(reach))[:, None]
    reached: Array = squares.min(axis=0) + np.einsum("ij,ij->i", known, known) <= 0
    return reached


def approaching_nearest(points: Singles, known: Singles, count: int) -> Iterator[Nearest]:
    """Ever better answers to `nearest`, each from one more tree, in time n log n."""
    if len(points) * len(known) <= EXACT_PAIRS:
        yield nearest(points, known, count)
        return
    shape, random = (len(points), count), np.random.default_rng(0)
    best = Nearest(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))
    for _ in range(MOST_TREES):
        leaves = _leaves(points, known, np.arange(len(points)), np.arange(len(known)), random)
        parallel_map(partial(_search_leaf, points, known, best), list(leaves))
        yield best


def _leaves(
    points: Singles, known: Singles, rows: Array, places: Array, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Each node halves its known points along the line through two of them."""
    if len(places) <= LEAF or not len(rows):
        yield rows, places
        return
    direction = np.subtract(*known[random.choice(places, 2, replace=False)])
    heights, half = known.take(places, axis=0) @ direction, len(places) // 2
    order = heights.argpartition(half)
    lower = points.take(rows, axis=0) @ direction < heights[order[half]]
    yield from _leaves(points, known, rows[lower], places[order[:half]], random)
    yield from _leaves(points, known, rows[~lower], places[order[half:]], random)


def _search_leaf(points: Singles, known: Singles, best: Nearest, leaf: tuple[Array, Array]) -> None:
    rows, places = leaf
    if len(rows):
        near = nearest(points[rows], known[places], best.places.shape[1])
        before = Nearest(best.places[rows], best.distances[rows])
        best.places[rows], best.distances[rows] = before.merge(
            near._replace(places=places[near.places])
        )
