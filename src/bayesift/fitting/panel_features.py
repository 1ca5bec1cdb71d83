"""The features by which columns compete for a panel: values, and class shares by bin or word.

The rows have weights, and are in the order of their classes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, softmax

from bayesift.arrays import Array, Floats, Ints, Longs, Singles, ints, ratio, starts_of
from bayesift.compute.forward_selection import read_numbers, sum_runs
from bayesift.compute.threads import parallel_map, spans
from bayesift.fitting.calendar import fit_calendar
from bayesift.fitting.credence import independent_units
from bayesift.fitting.steps import derived
from bayesift.table.block import PIECE
from bayesift.table.folds import in_folds, units
from bayesift.table.grid import GridLayout
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import LEAST_ROWS, Characters, Ngrams

NORMAL_SCORES, VALUES = 0, 1  # the readings of a number: by its rank, and with far outliers clipped
MOST_SHARES = 8  # classes whose share of a bin is a feature
MOST_VALUES = 2**23  # rows x numbers; beyond them a first screen keeps the most informative
MOST_CHARACTERS = 2**22  # of a column of text; beyond them only the documents' starts are read
TEXT_FOLDS = 5


class PanelFeatures(NamedTuple):
    """Readings x features x rows of `values`. Each feature has a `reliability`: the factor that
    takes from its class differences what it owes to having seen the labels.

    `owners` has their table positions. `panel_features` gives two rows of them, which differ only
    for the time between two dates.
    """

    values: Singles
    owners: Ints
    reliability: Floats

    @staticmethod
    def alike(values: Array, owners: Ints, reliability: Floats) -> "PanelFeatures":
        """From features x rows that are the same in both readings."""
        return PanelFeatures(np.array([values, values], np.float32), owners, reliability)

    @property
    def lines(self) -> Singles:
        """The features of one reading, and then of the other."""
        return self.values.reshape(-1, self.values.shape[2])


class FeatureMoments(NamedTuple):
    """Paths x classes of `shares`. Paths x features of `centres`, and of the variance in `total`
    and `between` classes. Paths x classes x features of how far the class means lie `apart` from
    the centre. A constant feature has a total of exactly 0."""

    shares: Floats
    centres: Floats
    apart: Floats
    total: Floats
    between: Floats


def class_moments(values: Singles, lines: Longs, rows: Labelled, weights: Floats) -> FeatureMoments:
    """Of paths x `lines` of the values, under paths x rows of `weights` that sum to 1."""
    sizes = np.bincount(rows.labels, minlength=len(rows.classes))
    sums, squares = weighted_sums(values, lines, weights, sizes)
    shares = np.array([np.bincount(rows.labels, each, len(sizes)) for each in weights], float)
    centres = sums.sum(axis=1)
    apart = ratio(sums, shares[:, :, None]) - centres[:, None]
    total, between = squares - np.square(centres), (shares[:, None] @ np.square(apart))[:, 0]
    return FeatureMoments(shares, centres, apart, total * (total > 1e-12 * squares), between)


def weighted_sums(
    values: Singles, lines: Longs, weights: Floats, sizes: Any
) -> tuple[Floats, Floats]:
    """The sums and squares of `sum_runs`, for runs of rows of these `sizes`."""
    sums, squares = np.empty((len(lines), len(sizes), lines.shape[1])), np.empty(lines.shape)
    sum_runs(values, lines, starts_of(sizes), weights, sums, squares)
    return sums, squares


def panel_features(rows: Labelled, texts: bool, dates: bool, n_jobs: int | None) -> PanelFeatures:
    """For a model that may use the words of `texts`, and the calendar features of `dates`."""
    schema = rows.schema
    sources = np.array([range(len(schema.names))] * 2, np.int32)
    if dates and (calendar := fit_calendar(rows)):
        sources = ints([(each[0], each[-1]) for each in calendar.sources(schema)]).T
        rows = derived(rows, [calendar])
    parts, written = _number_features(rows, n_jobs), [*map(schema.names.index, schema.texts)]
    if len(categories := ints(rows.schema.categorical)):
        parts += _class_shares(rows, ints(rows.block.codes.T + 1), categories, None)
    if texts and units(rows) > 1:
        parts += [_word_shares(rows, at) for at in written]
    features = (
        parts[0] if len(parts) == 1 else PanelFeatures(*map(np.hstack, zip(*parts, strict=True)))
    )
    if written and not texts:
        features.reliability[np.isin(features.owners, written)] = 0
    return features._replace(owners=sources[:, features.owners])


def _largest_classes(shares: Floats) -> Array:
    return np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_SHARES)]


def _word_shares(rows: Labelled, column: int) -> PanelFeatures:
    """The largest classes' out-of-fold probabilities, at equal priors, by multinomial naive Bayes
    on the words and pairs of words of a column."""
    reach = MOST_CHARACTERS // len(rows)
    documents = [text[:reach] for text in rows.block.documents(rows.schema.names[column])]
    ngrams = Ngrams.of(Characters.of(np.array(documents, object)), runs=False)
    _, places, counts = np.unique(ngrams.hashes, return_inverse=True, return_counts=True)
    held = sparse.csr_array((np.ones(len(places)), places, ngrams.starts), (len(rows), len(counts)))
    held, shares = held[:, np.flatnonzero(counts >= LEAST_ROWS)], rows.class_shares
    largest = _largest_classes(shares)
    members, rows = rows.labels == largest[:, None], in_folds(rows, TEXT_FOLDS)
    scores = np.zeros((len(rows), len(largest)))
    for test in (rows.folds == fold for fold in range(min(TEXT_FOLDS, units(rows)))):
        counts = (members & ~test) @ held
        # Smoothing toward the shares of all classes together favours no class for its size.
        overall = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
        counts += counts.shape[1] * overall
        scores[test] = held[test] @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
    values = softmax(scores, axis=1).T[: 1 if len(largest) == 2 else None]
    return PanelFeatures.alike(values, np.full(len(values), column, np.int32), np.ones(len(values)))


def _number_features(rows: Labelled, n_jobs: int | None) -> list[PanelFeatures]:
    """Both readings, with a missing number at their centre, and the class shares of bins."""
    numbers, owners = _numbers(rows)
    slots = np.zeros(numbers.shape[::-1], np.int32)
    values = np.zeros((2, *slots.shape), np.float32)
    features = [PanelFeatures(values, owners, np.ones(len(owners)))]
    if not len(owners):
        return features
    quantiles = ndtri(np.arange(2 * len(rows) + 1) / (2 * len(rows)))

    def read(run: slice) -> None:
        lines, work = np.ascontiguousarray(numbers[:, run].T), np.empty(len(rows))
        read_numbers(lines, _rough_order(lines), quantiles, work, slots[run], *values[:, run])

    parallel_map(read, spans(len(owners), 2 * slots.size // PIECE), n_jobs)
    weights = rows.row_weights[None] / rows.row_weights.sum()
    scores = class_moments(values[NORMAL_SCORES], np.arange(len(owners))[None], rows, weights)
    return features + _class_shares(rows, slots, owners, ratio(scores.between, scores.total)[0])


def _rough_order(lines: Floats) -> Longs:
    """Each line's order, but for numbers that differ only in their last bits. Those are replaced
    by the number's position, since a plain sort takes a quarter of the time of an indirect one."""
    last_bits = (1 << lines.shape[1].bit_length()) - 1
    keys: Longs = np.fmin(lines, np.finfo(float).max).view(np.int64)
    keys &= ~last_bits
    keys |= np.arange(lines.shape[1])
    keys.view(np.float64).sort()
    keys &= last_bits
    return keys


def _numbers(rows: Labelled) -> tuple[Floats, Ints]:
    """Rows x numbers, dense and at most MOST_VALUES, and their table positions."""
    owners, block = ints(rows.schema.numeric), rows.block
    numbers: Any = block.matrix if block.is_sparse else block.numbers  # type: ignore[attr-defined]
    if len(owners) > (most := MOST_VALUES // len(rows)):
        kept = np.sort(np.argsort(-_explained(rows, numbers), kind="stable")[:most])
        numbers, owners = numbers[:, kept], owners[kept]
    return (numbers.toarray().astype(float) if block.is_sparse else numbers), owners


def _explained(rows: Labelled, numbers: Any) -> Floats:
    """For each column of a dense or sparse matrix, the share of its variance between classes."""
    if sparse.issparse(numbers):
        numbers = sparse.csr_array(numbers, dtype=float)
        numbers.data = np.nan_to_num(numbers.data)
    else:
        centres = np.nansum(numbers, axis=0) / (~np.isnan(numbers)).sum(axis=0).clip(1)
        numbers = np.nan_to_num(numbers - centres, copy=False)
    weights, places = rows.row_weights / rows.row_weights.sum(), (rows.labels, np.arange(len(rows)))
    members = sparse.csr_array((weights, places), (len(rows.classes), len(rows)))
    sums = members @ numbers
    sums = sums.toarray() if sparse.issparse(sums) else sums
    chance = np.square(sums.sum(axis=0))
    between = ratio(np.square(sums), rows.class_shares[:, None]).sum(axis=0) - chance
    return ratio(between, weights @ (numbers * numbers) - chance)


def _class_shares(
    rows: Labelled, slots: Ints, owners: Ints, linear: Floats | None
) -> list[PanelFeatures]:
    """For columns x rows of slots, the largest classes' shares of each row's slot, if any tell.

    A category's chi-squared must pass its degrees of freedom, by two of the standard errors that it
    has beyond those of a single one. That of a number must pass what its `linear` share of variance
    gives, by more than chance allows the best of so many columns.
    """
    shares, size = rows.class_shares, independent_units(rows)
    largest = _largest_classes(shares)
    layout = GridLayout.of(slots.max(axis=1) + 1, np.arange(len(slots))[:, None])
    cells = np.full(len(shares), len(largest), np.int32)  # the other classes are counted as one
    cells[largest] = range(len(largest))
    counts, starts = np.zeros((len(largest) + 1, layout.starts[-1])), layout.starts[:-1]
    layout.add_counts(slots, cells[rows.labels], rows.row_weights / rows.row_weights.sum(), counts)
    totals = counts.sum(axis=0)
    lifts = ratio(counts[:-1], totals) - shares[largest, None]
    chi_squared = size * np.add.reduceat(1 / shares[largest] @ np.square(lifts) * totals, starts)
    slots_used = np.add.reduceat((totals > 0).astype(int), starts)
    chance = (slots_used - 1.0) * (contrasts := max(len(largest) - 1, 1))
    if linear is None:
        chance = needed = chance + 2 * (np.sqrt(2 * chance) - math.sqrt(2 * contrasts)).clip(0)
    else:
        surprise = math.log(20 * len(owners))
        needed = size * linear + chance + 2 * np.sqrt(chance * surprise) + 2 * surprise
    if not len(kept := np.flatnonzero(chi_squared > needed + 1e-9)):
        return []
    lifts, places = lifts[: 1 if len(lifts) == 2 else None], slots[kept] + starts[kept, None]
    values = lifts.astype(np.float32).take(places, axis=1).reshape(-1, len(rows))
    reliability = np.tile(np.sqrt(1 - chance[kept] / chi_squared[kept]), len(lifts))
    return [PanelFeatures.alike(values, np.tile(owners[kept], len(lifts)), reliability)]
