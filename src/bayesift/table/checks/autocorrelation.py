"""Whether rows near each other in a table are alike, both in their labels and in their columns.

It takes both for a row to vouch for its neighbours in shuffled folds. The columns are taken about
their class means and their sort keys, so a sorted table of independent rows shows nothing. Each
look reads a bounded sample of the rows, and is taken only if the cheaper one before it passes.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ratio
from bayesift.table.block import Block
from bayesift.table.checks.sort_keys import SortKeys, centred, runs_of
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import scattered_rows
from bayesift.table.spectra import LARGEST

FEWEST_ROWS = 24
LABEL_PAIRS = 4096  # bounds the first look, which reads labels alone
# Under this autocorrelation of the labels, or so many standard errors, the columns are not read.
LEAST_PERSISTENCE, PERSISTENT = 0.05, 3.0
STRETCH, STRETCHES = 16, 64  # the second look reads so many consecutive rows, in so many places
MOST_VALUES, FEWEST_STRETCHES = 2**21, 8  # in a wide table it reads fewer
MOST_SPARSE_COLUMNS = 1024  # of a sparse matrix whose rows are written out for it
PARTS, PART_ROWS = 4, 200  # parts of at least so many rows are looked at alone as well
BANDS = 64  # bounds the columns; more are summed in runs
COMPONENTS, PAIRS_EACH = 16, 16  # more principal components than the first need so many pairs each
SCALING_ROWS, FARTHEST = 100, 10.0  # give the deciles; values are held within so many of their span
CLEAR = 4.0  # standard errors, beyond which the likeness of neighbours is no chance
# The strongest factor may be an order that the table was sorted in. It counts as the second does
# toward this bound on the likeness times the labels' autocorrelation. The next two omit it.
LEAST_LIKENESS = 0.5
# Labels with an autocorrelation of LONG_RUNS have so few runs that a slight likeness flatters.
LEAST_IN_LONG_RUNS, LONG_RUNS = 0.1, 0.95
LEAST_IF_SORTED, SORTED_RUNS = 0.7, 2  # where sorting by class explains so many runs of each
IN_A_PART = 2.0  # multiplies those three
MOST_ROUNDS, SWEEPS = 4, 2  # of the classes, taken for sorted parts; of backfitting their means
UNEXPLAINED = 0.02  # of a column's variance is added as noise, lest what a key leaves of it count
FADED = 0.25  # of the dependence of neighbours, at the lag that is its reach


class Factors(NamedTuple):
    """Maximum autocorrelation factors (Switzer and Green, 1984): uncorrelated `scores` of variance
    1, rows x factors, with the `correlations` that they have over some `pairs` of rows."""

    scores: Floats
    correlations: Floats
    pairs: int

    @staticmethod
    def of(residuals: Floats, first: Array, second: Array, noise: float = 0.0) -> "Factors":
        """Of the leading principal components, so that a scan's own gain and baseline weigh no
        more than what its sample holds."""
        pairs = len(first)
        most = max(min(COMPONENTS, pairs // 4), pairs // PAIRS_EACH)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        kept = np.flatnonzero(variances > 1e-10)[::-1][:most]
        scores = residuals @ (axes[:, kept] / np.sqrt(variances[kept] + noise))
        products = scores[first].T @ scores[second]
        correlations, turn = np.linalg.eigh((products + products.T) / max(2 * pairs, 1))
        return Factors(scores @ turn, correlations.clip(-1, 1), pairs)

    @property
    def likeness(self) -> float:
        """About how many directions the rows of a pair agree in: the sum of the squared positive
        correlations, less what chance gives, as in Hosking's portmanteau test. Few pairs show it
        better by the bound that the mean correlation gives. It is 0 unless it is beyond chance."""
        found, pairs, count = self.correlations, max(self.pairs, 1), len(self.correlations)
        total = min(found @ found - count * (count + 1) / (2 * pairs), found @ np.abs(found))
        bound = max(found.sum(), 0) ** 2 / max(count, 1)
        clear = total * (total > CLEAR * (count + 4) / pairs), bound * (bound > CLEAR**2 / pairs)
        return float(max(clear))

    def strength(self, persistence: float, few_runs: bool) -> float:
        """From 1 up, it is enough to flatter, beside labels of this autocorrelation."""
        if not (likeness := self.likeness):
            return 0.0
        second, first = map(float, np.square(np.append(0, self.correlations)[-2:].clip(0)))
        others = likeness - first
        if few_runs:
            return others / LEAST_IF_SORTED
        in_long_runs = others / LEAST_IN_LONG_RUNS * (persistence >= LONG_RUNS)
        return max((others + second) * persistence / LEAST_LIKENESS, in_long_runs)


class Dependence(NamedTuple):
    """The lag at which it has faded is its `reach`. `columns` flags those that are no sort keys,
    among the numbers and then the codes."""

    reach: int
    columns: Flags


def serial_dependence(data: Labelled) -> Dependence | None:
    """That of the whole table or of a part, if it is strong enough to flatter shuffled folds.
    Neighbours of one group are left out, since folds keep them together already."""
    block, rows = data.block, len(data)
    if not block.width or (block.is_sparse and len(data.schema.numeric) > MOST_SPARSE_COLUMNS):
        return None
    step = -(-rows // PARTS)
    starts = range(0, rows, step) if step >= PART_ROWS else ()
    changes = int(np.count_nonzero(data.labels[1:] != data.labels[:-1]))
    few_runs = changes < SORTED_RUNS * len(data.classes)
    for part in (data, *(data[start : start + step] for start in starts)):
        least = 1.0 if part is data else IN_A_PART
        if not (persistence := _persistence(part.labels, 1)):
            continue
        pairs = _Pairs.of(part, 1, few_runs)
        if pairs.factors().strength(persistence, few_runs) < least:
            continue
        factors, columns = _given_sort_keys(pairs)
        if factors.strength(persistence, few_runs) >= least:
            return Dependence(_reach(part, columns, few_runs), columns)
        if part is data:  # its parts are sorted too
            break
    return None


def comes_in_runs(labels: Ints) -> bool:
    """The first look, which a shuffled table fails."""
    return len(labels) >= FEWEST_ROWS and bool(_persistence(labels, 1))


def _persistence(labels: Ints, lag: int) -> float:
    """The autocorrelation of the labels, with all classes alike however rare: the trace of the
    matrix of transitions, less 1, over the classes less 1. It is 0 unless it is beyond chance."""
    probes = scattered_rows(len(labels) - lag, LABEL_PAIRS)
    earlier = labels.take(probes)
    counts, stays = np.bincount(earlier), np.bincount(earlier, earlier == labels[lag:].take(probes))
    if not (others := np.count_nonzero(counts) - 1):
        return float(stays.sum() / counts.sum())
    found = (float(ratio(stays, counts).sum()) - 1) / others
    return found * (found >= max(LEAST_PERSISTENCE, PERSISTENT / math.sqrt(others * len(probes))))


class _Pairs(NamedTuple):
    """A sample of `rows` in table order, of which `first` and `second` are some lag apart and of
    one stratum: a class, or one of its runs if it has few."""

    rows: Labelled
    strata: Ints
    first: Array
    second: Array

    @staticmethod
    def of(data: Labelled, lag: int, few_runs: bool) -> "_Pairs":
        count = min(STRETCHES, MOST_VALUES // (STRETCH * max(len(data.schema.names), 1)))
        count = max(count, FEWEST_STRETCHES)
        if len(data) <= count * STRETCH:
            first = np.arange(len(data) - lag)
            second = first + lag
        else:
            starts = scattered_rows((len(data) - lag) // STRETCH, count) * STRETCH
            first = (starts[:, None] + np.arange(STRETCH)).ravel()
            places = np.union1d(first, first + lag)
            data, first, second = data[places], *places.searchsorted([first, first + lag])
        strata = runs_of(data.labels) if few_runs else data.labels
        linked = strata[first] == strata[second]
        if data.groups is not None:
            linked &= data.groups[first] != data.groups[second]
        return _Pairs(data, strata, first[linked], second[linked])

    def factors(self, columns: Flags | None = None) -> Factors:
        residuals = residuals_of(self.rows.block, self.strata, columns)
        return Factors.of(residuals, self.first, self.second)


def residuals_of(block: Block, strata: Ints, columns: Flags | None = None) -> Floats:
    """Standardised rows about the means of their strata. Where those come round a few times, each
    round may be a sorted part with means of its own, which are taken out too."""
    values = centred(_standardised(block.dense(), columns), strata)
    parts = np.cumsum(np.diff(1 * (strata == strata[0]), prepend=1) > 0)
    for _ in range(SWEEPS * (0 < parts[-1] < MOST_ROUNDS)):
        values = centred(centred(values, parts), strata)
    return values


def _given_sort_keys(pairs: _Pairs) -> tuple[Factors, Flags]:
    """The factors that the keys leave, and the columns that are no keys."""
    rows, strata, first, second = pairs
    keys = SortKeys.of(rows.block.dense(), strata)
    if not keys.columns.any():
        return pairs.factors(), ~keys.columns
    residuals = keys.residuals(residuals_of(rows.block, strata, ~keys.columns), rows.labels)
    tied, noise = keys.cells[first] == keys.cells[second], UNEXPLAINED * bool(keys.continuous.size)
    return Factors.of(residuals, first[tied], second[tied], noise), ~keys.columns


def _reach(data: Labelled, columns: Flags, few_runs: bool) -> int:
    """The dependence at a lag is the labels' autocorrelation times the root of the likeness."""

    def dependence(lag: int) -> float:
        likeness = _Pairs.of(data, lag, few_runs).factors(columns).likeness
        return _persistence(data.labels, lag) * math.sqrt(likeness)

    least, lag = FADED * dependence(1), 2
    while 4 * lag < len(data) and dependence(lag) > least:
        lag += (lag + 1) // 2
    return lag


def _standardised(block: Block, columns: Flags | None) -> Floats:
    """Rows x up to BANDS sums of adjacent numbers, and as many categories, each of variance 1.

    A missing number counts as its column's median. Each level has an arbitrary number.
    """
    numbers, codes = block.numbers, block.codes
    if columns is not None:
        slots = numbers.shape[1]
        numbers, codes = numbers[:, columns[:slots]], codes[:, columns[slots:]]
    ordered = np.sort(numbers[:: 1 + len(numbers) // SCALING_ROWS].clip(-LARGEST, LARGEST), axis=0)
    ranks = np.outer([0.1, 0.5, 0.9], (ordered == ordered).sum(axis=0)).astype(int)
    low, middle, high = ordered[ranks, np.arange(ordered.shape[1])]
    farthest = np.where(high > low, FARTHEST * (high - low), LARGEST)
    values = (numbers - middle).clip(-farthest, farthest)
    values[values != values] = 0
    if (width := values.shape[1]) > BANDS:
        values = np.add.reduceat(values, np.arange(0, width, -(-width // BANDS)), axis=1)
    if codes.size:
        values = np.hstack([values, np.sin(codes[:, :: -(-codes.shape[1] // BANDS)] * 2.4)])
    values -= values.mean(axis=0)
    return ratio(values, np.sqrt(np.square(values).mean(axis=0)))
