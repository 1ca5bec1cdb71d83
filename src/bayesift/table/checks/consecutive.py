"""Units that only the order of the rows shows: consecutive replicates, recordings and series.

Noise may keep such rows too far apart to be near copies, and yet they vouch for each other in
shuffled folds. Units are then runs of rows, as in blocked cross-validation. They end at change
points if the rows on the two sides of those are independent, as between samples. Otherwise they are
blocks that are long beside the autocorrelation, and many of which end where the class changes.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Array, Ints
from bayesift.compute.threads import serial_blas
from bayesift.table.checks.autocorrelation import (
    SORTED_RUNS,
    Dependence,
    Factors,
    comes_in_runs,
    residuals_of,
    serial_dependence,
)
from bayesift.table.checks.copies import mixed
from bayesift.table.checks.units import Units, numbered
from bayesift.table.labelled import Labelled

REPLICATES = "Consecutive rows are far more alike than others, as replicates are. Each run"
SERIES = "The rows are a series: neighbours are alike, and so are their labels."
ONE_RUN = " A class with one short run must be cut up to be tested, which may still flatter it."
LARGE = 50  # rows a unit, from which a sample takes some rows of each and not whole units
SHORTEST, LONGEST = 4, 30  # bound a block's length, in reaches of the autocorrelation
FEWEST_BLOCKS, BLOCKS = 10, 30  # a table has the second, if its blocks are then long enough
PIECES = 5  # a class lies in so many units if it can, so that every training fold has some of it
MOST_SEGMENTED, MOST_VALUES = 20_000, 2**24  # bound the rows that are searched for change points
STRONGEST = 0.95  # bounds a correlation, so that no one factor decides
CAUTION = 1.0  # log odds in favour of merging runs, since to part a sample does the more harm
MERGED = 0.6  # the quantile of the gains from which runs are merged in one round
# Change points serve if they give so many runs, and under this share of the autocovariance, summed
# over so many lags up to its reach, is between rows of different runs.
FEWEST_RUNS, MOST_ACROSS, LAGS = 4, 0.3, 6


@dataclass(frozen=True, eq=False)
class Consecutive:
    """Units that begin at the rising `starts`, in the rows that were `seen`. Runs that have one of
    the `numbers` in common are one unit. Later rows of a table in blocks are cut as a series is, by
    their positions and the dependence's `reach`."""

    starts: Array
    seen: int
    reach: int
    found: str
    numbers: Array | None = None

    def hashes(self, data: Labelled, start: int) -> Array:
        starts, end = self.starts, start + len(data)
        if end > self.seen:
            later = _snapped(self._later_starts(end), data.labels, start, self.reach)
            starts = np.append(starts, later.clip(self.seen))
        units = starts.searchsorted(np.arange(start, end), "right")
        if self.numbers is not None:
            later = np.arange(len(self.numbers), len(starts))
            units = 1 + np.append(self.numbers, later)[units - 1]
        return mixed(units.astype(np.uint64))

    def among(self, units: Units) -> Units:
        return replace(units, rule=self, large=self.seen > LARGE * len(self.starts))

    def beyond_sample(self, positions: Array, rows: int) -> "Consecutive":
        """For a table of so many rows, if those that were seen have these `positions` in it."""
        return replace(self, starts=np.append(0, positions[self.starts[1:]]), seen=rows)

    def _later_starts(self, end: int) -> Array:
        """The table's length is not known, so blocks grow with the root of the rows before them."""
        step = _block_length(self.seen, self.reach) / (2 * math.sqrt(self.seen))
        count = math.ceil((math.sqrt(end) - math.sqrt(self.seen)) / step)
        return np.square(math.sqrt(self.seen) + step * np.arange(count + 1)).round().astype(int)


def find_consecutive(data: Labelled) -> Consecutive | None:
    """From a whole table, or from the first rows of one. None if their order shows nothing."""
    if not comes_in_runs(data.labels):
        return None
    with serial_blas():
        if (dependence := serial_dependence(data)) is None:
            return None
        starts = _change_points(data, dependence)
    rows, reach, labels, numbers = len(data), dependence.reach, data.labels, None
    if starts is not None:
        return Consecutive(_with_classes_apart(starts, labels), rows, reach, REPLICATES)
    if 1 < len(runs := _run_starts(labels)) <= SORTED_RUNS * len(data.classes):
        starts, numbers = _aligned_blocks(runs, rows, reach)
    else:
        grid = np.arange(length := _block_length(rows, reach), rows - length // 2, length)
        starts = _with_classes_apart(np.union1d(0, _snapped(grid, labels, 0, reach)), labels)
    alone = np.bincount(labels[runs]) == 1
    short = (alone & (np.bincount(labels) < PIECES * SHORTEST * reach)).any()
    mean = int(float(f"{rows / len(starts):.2g}"))
    found = f"{SERIES}{ONE_RUN * int(short)} Each block of about {mean:,} rows"
    found += "" if numbers is None else ", with those as far along the other classes' runs,"
    return Consecutive(starts, rows, reach, found, numbers)


def _aligned_blocks(runs: Array, rows: int, reach: int) -> tuple[Array, Array]:
    """The starts and the units of a table sorted by class, whose runs are cut alike. If those are
    parallel series, a season left out of only one would be known from the wrong classes alone."""
    sizes = np.diff(runs, append=rows)
    count = int(np.clip(np.median(sizes) // (SHORTEST * reach), FEWEST_BLOCKS, BLOCKS))
    starts = runs[:, None] + sizes[:, None] * np.arange(count) // count
    return starts.ravel(), np.tile(np.arange(count), len(runs))


def with_sets_whole(runs: Ints, sets: Ints) -> Ints:
    """The units of `runs`, in which each set of copies goes with its first row. To join all that
    share a set would make one unit of most of a series."""
    _, firsts, places = np.unique(sets, return_index=True, return_inverse=True)
    return numbered(runs[firsts][places])


def _run_starts(labels: Ints) -> Array:
    return np.append(0, 1 + np.flatnonzero(labels[1:] != labels[:-1]))


def _block_length(rows: int, reach: int) -> int:
    length = min(max(rows // BLOCKS, SHORTEST * reach), LONGEST * reach)
    return min(length, rows // FEWEST_BLOCKS)


def _snapped(cuts: Array, labels: Ints, start: int, reach: int) -> Array:
    """Each cut that lies among these rows, which `start` rows precede, is moved to the nearest
    change of class, unless that is further off than half the shortest block. Like rows on its two
    sides then differ in class, and count against a model. With k classes every kth cut stays, so
    that they agree about as often as chance has it."""
    if not len(changes := start + _run_starts(labels)[1:]):
        return cuts
    nearest = changes[((changes[1:] + changes[:-1]) / 2).searchsorted(cuts)]
    inside = (cuts > start) & (cuts < start + len(labels))
    inside &= np.arange(1, len(cuts) + 1) % (int(labels.max()) + 1) > 0
    return np.sort(np.where(inside & (2 * abs(nearest - cuts) <= SHORTEST * reach), nearest, cuts))


def _with_classes_apart(starts: Array, labels: Ints) -> Array:
    """With more starts where a class lies in few units: at its runs, or inside its only run."""
    runs, classes = _run_starts(labels), np.int64(labels.max() + 1)
    cuts = np.union1d(starts, runs)
    pairs = np.unique(starts.searchsorted(cuts, "right") * classes + labels[cuts])
    units, ends, more = np.bincount(pairs % classes), np.append(runs[1:], len(labels)), [starts]
    for label in np.flatnonzero((units > 0) & (units < PIECES)):
        own = np.flatnonzero(labels[runs] == label)
        if len(own) > 1:
            more.append(runs[own[:: max(len(own) // PIECES, 1)]])
        elif 2 * units[label] < PIECES:
            more.append(np.linspace(runs[own[0]], ends[own[0]], PIECES, False).astype(int))
    return np.unique(np.concatenate(more))


def _change_points(data: Labelled, dependence: Dependence) -> Array | None:
    """The first row of each run of replicates, or None if such runs are not independent."""
    if len(data) > MOST_SEGMENTED or len(data) * len(data.schema.names) > MOST_VALUES:
        return None
    labels, prior = data.labels, math.log(dependence.reach) + CAUTION
    residuals = residuals_of(data.block, labels, dependence.columns)
    starts = _run_starts(labels)
    for _ in range(2):  # pairs that span two samples dilute the first estimate
        first = np.setdiff1d(np.arange(len(data) - 1), starts - 1, assume_unique=True)
        starts = _merged(factors := Factors.of(residuals, first, first + 1), labels, prior)
    units = starts.searchsorted(np.arange(len(data)), "right")
    weighted, across, total = factors.scores * factors.correlations.clip(0), 0.0, 0.0
    for lag in np.linspace(1, dependence.reach, LAGS).astype(int):
        products = np.einsum("ij,ij->i", weighted[lag:], weighted[:-lag])
        across += products[units[lag:] != units[:-lag]].sum()
        total += products.sum()
    return starts if len(starts) >= FEWEST_RUNS and across < MOST_ACROSS * total else None


def _merged(factors: Factors, labels: Ints, prior: float) -> Array:
    """The starts of runs of one class, by bottom-up merging under a random-effects model.

    In each factor, the rows of a run share an effect whose variance is the factor's correlation.
    Neighbouring runs are merged, the likeliest first, while the log Bayes factor and these `prior`
    log odds together favour it.
    """
    telling = factors.correlations > 0
    correlations = factors.correlations[telling].clip(0, STRONGEST)
    odds = correlations / (1 - correlations)
    totals = np.vstack([0 * odds, factors.scores[:, telling].cumsum(axis=0)])

    def log_likelihoods(starts: Array, ends: Array) -> Array:
        sums, spread = totals[ends] - totals[starts], (ends - starts)[:, None] * odds
        terms = np.square(sums) * (odds / (1 - correlations)) / (1 + spread) - np.log1p(spread)
        return np.asarray(terms.sum(axis=1) / 2)

    # gains[i] is that of removing cuts[i]. It changes only when a cut beside it is removed.
    cuts, gains = np.arange(len(labels) + 1), np.zeros(len(labels) + 1)
    removable = np.r_[False, labels[1:] == labels[:-1], False]
    stale = np.flatnonzero(removable)
    while True:
        before, at, after = cuts[stale - 1], cuts[stale], cuts[stale + 1]
        apart = log_likelihoods(before, at) + log_likelihoods(at, after)
        gains[stale] = log_likelihoods(before, after) + prior - apart
        if not len(positive := np.sort(gains[gains > 0])):
            return cuts[:-1]
        kept = np.flatnonzero(gains < positive[math.ceil(MERGED * (len(positive) - 1))])
        cuts, gains, skips = cuts[kept], gains[kept], np.diff(kept) > 1
        stale = np.flatnonzero(
            (np.append(skips, False) | np.append(False, skips)) & removable[cuts]
        )
