"""Dependence that only the order of the rows shows: repeated scans of a sample, and series.

Noise may keep such rows too far apart to be near copies, and yet they vouch for each other in
random folds. They show as serial correlation of the rows about their class means, which a table of
independent rows lacks even if it is sorted by class.
"""

import math

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ints, ratio
from bayesift.compute.threads import serial_blas
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.spectra import LARGEST, find_spectra

FEWEST_ROWS, MOST_ROWS = 24, 20_000  # of a table that is searched for replicates
BANDS, COMPONENTS = 64, 16  # bound the sums of adjacent columns, and their principal components
FILLING_ROWS = 50  # whose means stand for missing values
MOST_REPLICATES = 12
LEAST_GAIN = 1.0  # of log-likelihood, that it takes to put a pair of rows in one unit
CLEAR = 5.0  # standard errors of a serial correlation, beyond which it is no chance
STRONGEST = 0.95  # bounds a correlation, so that no one component decides
SERIES_ROWS = 2000  # the first rows, which show whether neighbours in a series are alike
FEWEST_RUNS = 4  # of a typical class in a series; fewer may be tables sorted by class and stacked
MOST_CHANGES = 0.4  # of class from row to row in a series, as a share of those of shuffled rows
LEAST_CORRELATION = 0.5  # of some component of a series, from row to row


def find_replicates(data: Labelled) -> Ints | None:
    """A unit for each run of like spectra of one class, or None if their order shows nothing."""
    if not FEWEST_ROWS <= len(data) <= MOST_ROWS:
        return None
    linked = data.labels[1:] == data.labels[:-1]
    if 4 * linked.sum() < len(data) or not (spectra := find_spectra(data.schema, data.block)):
        return None
    slots = np.concatenate([np.arange(run.start, run.stop) for run in spectra])
    scores = _component_scores(_band_sums(data.block, slots), data.labels)
    if not _are_clear(correlations := _correlations(scores, linked), linked):
        return None
    # Pairs that span two samples dilute the first estimate, so it is made again within the units.
    units = _segments(scores, correlations, data.labels)
    return _segments(scores, _correlations(scores, units[1:] == units[:-1]), data.labels)


def is_series(data: Labelled) -> bool:
    """Whether the classes come in several runs each, within which adjacent rows are alike."""
    first = data.labels[:SERIES_ROWS]
    linked = first[1:] == first[:-1]
    if linked.mean() < 1 - MOST_CHANGES or data.block.is_sparse or not data.schema.numeric:
        return False
    starts = np.append(True, data.labels[1:] != data.labels[:-1])
    shares, runs = np.bincount(data.labels) / len(data), np.bincount(data.labels[starts])
    if starts.mean() > MOST_CHANGES * (1 - shares @ shares) or np.median(runs) < FEWEST_RUNS:
        return False
    bands = _band_sums(data.block[:SERIES_ROWS], np.arange(len(data.schema.numeric)))
    correlations = _correlations(_component_scores(bands, first), linked)
    return _are_clear(correlations, linked) and bool(correlations.max() >= LEAST_CORRELATION)


def _band_sums(block: Block, slots: Array) -> Floats:
    """Rows x sums over up to BANDS runs of these slots, with a missing value as its column's
    mean in some of the rows."""
    starts = np.arange(0, len(slots), -(-len(slots) // BANDS))
    some = block[:: 1 + len(block) // FILLING_ROWS].numbers[:, slots].clip(-LARGEST, LARGEST)
    means = ratio(np.nansum(some, axis=0), (some == some).sum(axis=0))
    pieces = (block[rows].numbers[:, slots].clip(-LARGEST, LARGEST) for rows in block.pieces())
    sums = [np.add.reduceat(np.where(x == x, x - means, 0), starts, axis=1) for x in pieces]
    return np.concatenate(sums)


def _component_scores(bands: Floats, labels: Ints) -> Floats:
    """Rows x leading principal components about the class means, each of variance 1.

    A scan's own gain and baseline then weigh no more than what its sample holds.
    """
    sums = np.zeros((labels.max() + 1, bands.shape[1]))
    np.add.at(sums, labels, bands)
    bands = bands - sums[labels] / np.bincount(labels)[labels, None]
    bands = ratio(bands, np.linalg.norm(bands, axis=0))
    with serial_blas():
        variances, axes = np.linalg.eigh(bands.T @ bands)
        kept = np.flatnonzero(variances > 1e-10)[-min(COMPONENTS, len(labels) // 4) :]
        scores: Floats = bands @ (axes[:, kept] * np.sqrt(len(labels) / variances[kept]))
    return scores


def _correlations(scores: Floats, linked: Flags) -> Floats:
    """Of each component, between the rows that are `linked` to the next and those next rows."""
    earlier, later = scores[:-1][linked], scores[1:][linked]
    return ratio(2 * (earlier * later).sum(axis=0), (earlier**2 + later**2).sum(axis=0))


def _are_clear(correlations: Floats, linked: Flags) -> bool:
    """Whether the sum of the largest few, for any count of them, is beyond chance."""
    ordered = np.sort(correlations)[::-1] * math.sqrt(np.count_nonzero(linked))
    return bool((ordered.cumsum() > CLEAR * np.sqrt(np.arange(1, len(ordered) + 1))).any())


def _segments(scores: Floats, correlations: Floats, labels: Ints) -> Ints:
    """The runs of one class, of at most a third of it, whose pairs of rows have the greatest sum of
    log-likelihood ratios, by dynamic programming."""
    rows = len(labels)
    gains = np.zeros((rows, MOST_REPLICATES))  # of the run that ends at a row, by its length less 1
    to_earlier = np.zeros(rows)
    longest = np.bincount(labels)[labels] / 3
    for lag in range(1, MOST_REPLICATES):
        pairs = _log_ratios(scores[lag:], scores[:-lag], correlations.clip(0, STRONGEST))
        allowed = (labels[lag:] == labels[:-lag]) & (lag < longest[lag:])
        to_earlier[lag:] += np.where(allowed, pairs - LEAST_GAIN, -np.inf)
        gains[:lag, lag] = -np.inf
        gains[lag:, lag] = gains[lag - 1 : -1, lag - 1] + to_earlier[lag:]
    best, lengths = np.zeros(rows + MOST_REPLICATES), np.empty(rows, int)
    for row in range(rows):
        totals = best[row : row + MOST_REPLICATES][::-1] + gains[row]
        best[row + MOST_REPLICATES], lengths[row] = totals.max(), totals.argmax() + 1
    starts = np.zeros(rows, bool)
    while rows:
        rows -= int(lengths[rows - 1])
        starts[rows] = True
    return ints(starts.cumsum() - 1)


def _log_ratios(first: Floats, second: Floats, correlations: Floats) -> Array:
    """Of pairs of standard normal rows having these correlations, against being independent."""
    squares = np.square(correlations)
    terms = correlations * first * second - squares * (first**2 + second**2) / 2
    ratios: Array = (terms / (1 - squares) - np.log1p(-squares) / 2).sum(axis=1)
    return ratios
