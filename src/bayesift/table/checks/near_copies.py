"""Rows that nearly equal others, as technical replicates and jittered copies do.

A row's *twins* are its nearest neighbours, if they have its class and the next one is far beyond
them. Where rows are independent and fill D dimensions, the ratio of the jth distance to the next
is under r with probability r^(jD), so chance gives few rows a twin unless D is small.

A few rows, the *probes*, show whether a table has twins. Only then are all its rows compared.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, Singles, ints
from bayesift.table.checks.copies import searched_rows
from bayesift.table.checks.measurements import Measured, MeasurementSpace, distinct_points
from bayesift.table.checks.units import joined
from bayesift.table.labelled import Labelled
from bayesift.table.nearest import Nearest, approaching_nearest, nearest
from bayesift.table.sampling import sample, sample_rows, scattered_rows


class Nearness(NamedTuple):
    """A table has twins if a `share` of its rows, beyond chance, have some whose distance is under
    this `ratio` of the next neighbour's. All that are under the `joining` ratio are then joined."""

    ratio: float
    share: float
    joining: float


# Real tables have clumps, so the looser the twins, the more rows must have them.
NEARNESSES = Nearness(0.5, 0.25, 0.65), Nearness(0.25, 0.1, 0.45), Nearness(0.1, 0.02, 0.25)
OVER_CHANCE = 2  # times the share of rows to which chance would give a twin
CLASS_SHARE = 0.5  # of one class, at any of them, as after oversampling it with noise
LEAST_ALIKE = 0.5  # bounds the share of a class near its own rows, which farther ones understate
FEWEST_COLUMNS, MOST_TWINS = 3, 12
FEWEST_ROWS = 2 * MOST_TWINS  # also the neighbours of a probe, which give the dimension around it
FIRST_PROBES, PROBES = 32, 256  # that show cause to look, and that then decide
# Where only a sample is searched the first probes are more, up to so many pairs of rows: in a quick
# search, and in a thorough one, whose sample has up to so many rows.
QUICK_PAIRS, THOROUGH_PAIRS, MOST_ROWS = 2**22, 2**26, 2**21
DRAWN_FROM = 2048  # scattered rows, among which the probes favour rare classes
FEW_ROWS = 2**15  # the probes are compared with so many at once
SETTLED = 0.002  # of the rows; a tree that changes the twins of fewer is the last
# So many of the first probes lie between two rows, with a cosine this near -1. If three quarters
# have a mean cosine beyond the last, the rows lie along one curve.
FEWEST_BETWEEN, STRAIGHT, MOST_ALIGNED = 2, 1e-7, 0.7
INTERPOLATED = (
    "Many rows lie exactly between two others, as those made by SMOTE do. Each then gives its "
    "neighbours away, which flatters scores and probabilities. Use the table from before "
    "oversampling, with equal priors."
)
_RANKS = np.arange(1, MOST_TWINS + 1)


class _Known:
    """The distinct ones of some rows. Probes that are their `own` skip themselves. The table has
    so many rows of each class as `sizes` says, or else those of the distinct rows."""

    def __init__(
        self, space: MeasurementSpace, rows: Measured, own: bool, sizes: Array | None = None
    ) -> None:
        points, self.own = space.points(rows.numbers), int(own)
        firsts, self.places = distinct_points(points)
        self.points, self.labels = points[firsts], rows.labels[firsts]
        self.sizes = np.bincount(self.labels) if sizes is None else sizes

    def others(self, near: Nearest) -> Nearest:
        return Nearest(near.places[:, self.own :], near.distances[:, self.own :] + 1e-12)

    def ratios(self, near: Nearest, labels: Ints) -> Floats:
        """Rows x MOST_TWINS: each distance over the next, or 1 where the twins cannot end there."""
        classes = self.labels[near.places[:, :MOST_TWINS]]
        possible = np.logical_and.accumulate(classes == labels[:, None], axis=1)
        # A small class that lies far from the others is no set of twins.
        possible &= 3 * (_RANKS + self.own) <= self.sizes[classes]
        distances = near.distances[:, : MOST_TWINS + 1]
        return np.where(possible, distances[:, :-1] / distances[:, 1:], 1)

    def twins(self, points: Singles, labels: Ints, ratio: float) -> Array:
        """Rows x MOST_TWINS: the places of each row's twins, and -1."""
        count, before = MOST_TWINS + 1 + self.own, None
        for found in approaching_nearest(points, np.ascontiguousarray(self.points), count):
            near = self.others(found)
            sizes = ((self.ratios(near, labels) < ratio) * _RANKS.astype(np.int8)).max(axis=1)
            if before is not None and np.mean(sizes != before) < SETTLED:
                break
            before = sizes
        return np.where(sizes[:, None] >= _RANKS, near.places[:, :MOST_TWINS], -1)


class _Probes:
    """Some rows, with their neighbours among the known ones."""

    def __init__(self, space: MeasurementSpace, rows: Measured, known: _Known) -> None:
        points, count = space.points(rows.numbers), min(FEWEST_ROWS + known.own, len(known.labels))
        once = distinct_points(points)[0]
        self.points, self.known = points[once], known
        self.near = known.others(nearest(self.points, known.points, count))
        self.labels = rows.labels[once]
        self.least = known.ratios(self.near, self.labels).min(axis=1)

    def chance(self, ratio: float) -> Floats:
        """Of each having twins, from the dimension and the share of its class that its farther
        neighbours show."""
        places, distances = self.near.places[:, MOST_TWINS:], self.near.distances[:, MOST_TWINS:]
        growth = np.log(distances[:, -1] / distances[:, 0]).clip(1e-9)
        dimension = math.log(self.near.places.shape[1] / (MOST_TWINS + 1)) / growth
        alike = (self.known.labels[places] == self.labels[:, None]).mean(axis=1)
        single = ratio**dimension * alike.clip(LEAST_ALIKE)
        chances: Floats = 1 - np.prod(1 - single[:, None] ** _RANKS, axis=1)
        return chances

    def are_suspect(self, coverage: float) -> bool:
        """Whether a third of the share that some nearness asks for have twins, beyond chance. The
        known rows are a `coverage` of those that could be twins."""
        return any(
            found.mean() > OVER_CHANCE * self.chance(each.ratio).mean() + each.share * coverage / 3
            for each in NEARNESSES
            if (found := self.least < each.ratio).any()
        )

    def nearness(self, coverage: float) -> Nearness | None:
        """The loosest at which they clearly have twins: all of them, or those of one class."""
        for each in NEARNESSES:
            found, chance = self.least < each.ratio, OVER_CHANCE * self.chance(each.ratio)
            for sets, share in ((0 * self.labels, each.share), (self.labels, CLASS_SHARE)):
                expected = np.bincount(sets, chance + share * coverage)
                if (np.bincount(sets, found) > expected + 2 * np.sqrt(expected) + 1).any():
                    return each
        return None

    def are_interpolated(self) -> bool:
        """Whether several lie on a line between two of their neighbours."""
        steps = self.known.points[self.near.places[:, :MOST_TWINS]] - self.points[:, None]
        lengths = self.near.distances[:, :MOST_TWINS]
        cosines = steps @ steps.swapaxes(1, 2) / (lengths[:, :, None] * lengths[:, None])
        if np.count_nonzero(cosines.min(axis=(1, 2)) < 1e-4 - 1) < FEWEST_BETWEEN:
            return False  # as far as single precision tells
        # On a grid, rows line up by chance, but only along a few columns.
        exact = steps.astype(np.float64)
        exact *= np.count_nonzero(steps, axis=2, keepdims=True) > FEWEST_COLUMNS
        exact /= np.linalg.norm(exact, axis=2, keepdims=True) + 1e-300
        opposed = (exact @ exact.swapaxes(1, 2)).min(axis=2)
        between = np.flatnonzero(opposed.min(axis=1) < STRAIGHT - 1)
        lines = exact[between, opposed[between].argmin(axis=1)]
        # Where some columns are sums of others, rows line up too, but on parallel lines.
        offsets = self.points[:, None].astype(np.float64) - self.points[between]
        on_line = _are_parallel((offsets * lines).sum(axis=2), np.linalg.norm(offsets, axis=2))
        alone = ~(_are_parallel(exact @ lines.T, 1).any(axis=1) & ~on_line).any(axis=0)
        if alone.sum() < max(FEWEST_BETWEEN, len(between) / 2):
            return False
        aligned = np.quantile(np.abs(cosines).mean(axis=(1, 2)), 0.25)
        return bool(aligned < MOST_ALIGNED and not _are_parallel(lines @ lines[0], 1).all())


def _are_parallel(products: Floats, lengths: Floats | float) -> Flags:
    return np.abs(products) >= (1 - 100 * STRAIGHT) * lengths


class _Search:
    """For twins among the rows of `known`, which are a `coverage` of those that could be twins. It
    is of the table's `own` rows, or of others."""

    def __init__(self, known: Labelled | Measured, own: bool, coverage: float, pairs: int) -> None:
        self.table, self.own, self.coverage = known, own, coverage
        self.more = max(min(1 / coverage, pairs / FIRST_PROBES / len(known.labels)), 1)
        few = isinstance(known, Measured) or len(known) <= FEW_ROWS
        rows = _measured(known, None if few else scattered_rows(len(known.labels), DRAWN_FROM))
        self.space, self.all = MeasurementSpace(rows.numbers), None
        if few and len(self.space.columns) >= FEWEST_COLUMNS:
            self.all = _Known(self.space, rows, own)

    def probe(self, table: Labelled | Measured, count: int) -> _Probes | None:
        """None if the known rows are too few or too coarse to tell."""
        if len(self.space.columns) < FEWEST_COLUMNS:
            return None
        count = int(count * self.more)
        drawn = scattered_rows(len(table.labels), max(DRAWN_FROM, count))
        rows = _measured(table, drawn[sample_rows(table.labels[drawn], count, least=0)])
        if (known := self.all) is None:
            assert isinstance(self.table, Labelled)
            near = self.space.around(rows.numbers, self.table, FEWEST_ROWS + 1, FEW_ROWS)
            known = _Known(self.space, near, self.own, np.bincount(self.table.labels))
        return _Probes(self.space, rows, known) if len(known.labels) >= FEWEST_ROWS else None

    def nearness(self, table: Labelled | Measured, first: _Probes | None = None) -> Nearness | None:
        first = first or self.probe(table, FIRST_PROBES)
        if first is None or not first.are_suspect(self.coverage):
            return None
        probes = self.probe(table, PROBES)
        return probes.nearness(self.coverage) if probes else None


def _measured(table: Labelled | Measured, rows: Array | None = None) -> Measured:
    if isinstance(table, Measured):
        return table if rows is None else table.at(rows)
    if rows is None:
        return Measured.of(table.block, table.labels)
    return Measured.of(table.block[rows], table.labels[rows])


def have_twins_among(rows: Labelled, known: Measured, coverage: float) -> bool:
    """Whether many `rows` equal or nearly equal `known` ones, which are a `coverage` of a table."""
    return _Search(known, False, coverage, QUICK_PAIRS).nearness(rows) is not None


def near_copies_of(known: Labelled, rows: Labelled, coverage: float) -> Flags:
    """Which rows have a twin among the `known`, whose classes they share. None has, unless many
    do."""
    search = _Search(known, False, coverage, THOROUGH_PAIRS)
    if (nearness := search.nearness(rows)) is None:
        return np.zeros(len(rows), bool)
    among = search.all or _Known(search.space, _measured(known), False)
    points = np.ascontiguousarray(search.space.points(_measured(rows).numbers))
    shared: Flags = among.twins(points, rows.labels, nearness.joining)[:, 0] >= 0
    return shared


class NearCopies(NamedTuple):
    """Each row's unit, which it shares with its twins, or None unless many rows have one. And
    whether many rows were `interpolated`."""

    units: Ints | None = None
    interpolated: bool = False


def find_near_copies(data: Labelled, coverage: float = 1, thorough: bool = True) -> NearCopies:
    """The rows are a `coverage` of a table. Unless it is `thorough`, the search of many rows probes
    a sample of them."""
    if len(data) < FEWEST_ROWS or len(data.schema.numeric) < FEWEST_COLUMNS:
        return NearCopies()
    probed, pairs = data, THOROUGH_PAIRS if thorough else QUICK_PAIRS
    if len(data) > FEW_ROWS:
        probed = sample(data, MOST_ROWS) if thorough else data[searched_rows(data)[0]]
    search = _Search(probed, True, coverage * len(probed) / len(data), pairs)
    if (first := search.probe(probed, FIRST_PROBES)) is None:
        return NearCopies()
    more = search.probe(probed, PROBES) if first.are_interpolated() else None
    interpolated = more is not None and more.are_interpolated()
    if (nearness := search.nearness(probed, first)) is None:
        return NearCopies(None, interpolated)
    known = _Known(search.space, _measured(data), True)
    twins = known.twins(np.ascontiguousarray(known.points), known.labels, nearness.joining)
    itself, (rows, ranks) = np.arange(len(twins)), np.nonzero(twins >= 0)
    units = joined(ints(np.append(itself, rows)), ints(np.append(itself, twins[rows, ranks])))
    return NearCopies(units[: len(twins)][known.places], interpolated)
