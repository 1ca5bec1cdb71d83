"""The features by which columns compete for a panel: values, and class shares by bin or word."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, softmax

from bayesift.arrays import Array, Floats, Ints, ints, ratio
from bayesift.fitting.calendar import fit_calendar
from bayesift.fitting.credence import independent_units
from bayesift.fitting.steps import derived
from bayesift.table.folds import in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import LEAST_ROWS, Characters, Ngrams

BINS = 8  # of a number, for a shape that is no straight line
MOST_SHARES = 8  # classes whose share of a bin is a feature
MOST_VALUES = 2**23  # rows x numbers; beyond them a first screen keeps the most informative
MOST_CHARACTERS = 2**22  # of a column of text; beyond them only the documents' starts are read
TEXT_FOLDS = 5


class Features(NamedTuple):
    """Rows x features of `values`. Each has a `reliability`: the factor that takes from its class
    differences what it owes to having seen the labels.

    `owners` has their table positions. `panel_features` gives two rows of them, which differ only
    for the time between two dates.
    """

    values: Floats
    owners: Ints
    reliability: Floats

    def beside(self, other: "Features") -> "Features":
        pairs: Iterable[Any] = zip(self, other, strict=True)
        return Features(*map(np.hstack, pairs))


def panel_features(rows: Labelled, texts: bool, dates: bool) -> dict[str, Features]:
    """The features of each reading, for a model that may use the words of `texts`, and the
    calendar features of `dates`."""
    schema = rows.schema
    sources = np.tile(np.arange(len(schema.names), dtype=np.int32), (2, 1))
    if dates and (calendar := fit_calendar(rows)):
        sources = ints([(each[0], each[-1]) for each in calendar.sources(schema)]).T
        rows = derived(rows, [calendar])
    written, readings = [*map(schema.names.index, schema.texts)], _readings(rows)
    words = [_word_shares(rows, at) for at in written] if texts and units(rows) > 1 else []
    for name, features in readings.items():
        features.reliability[np.isin(features.owners, written) & (not texts)] = 0
        features = reduce(Features.beside, words, features)
        readings[name] = features._replace(owners=sources[:, features.owners])
    return readings


def _word_shares(rows: Labelled, column: int) -> Features:
    """The largest classes' out-of-fold probabilities, at equal priors, by multinomial naive Bayes
    on the words and pairs of words of a column."""
    reach = MOST_CHARACTERS // len(rows)
    documents = [text[:reach] for text in rows.block.documents(rows.schema.names[column])]
    ngrams = Ngrams.of(Characters.of(np.array(documents, object)), runs=False)
    _, places, counts = np.unique(ngrams.hashes, return_inverse=True, return_counts=True)
    held = sparse.csr_array((np.ones(len(places)), places, ngrams.starts), (len(rows), len(counts)))
    held, shares = held[:, np.flatnonzero(counts >= LEAST_ROWS)], rows.class_shares
    largest = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_SHARES)]
    members, rows = rows.labels == largest[:, None], in_folds(rows, TEXT_FOLDS)
    scores = np.zeros((len(rows), len(largest)))
    for test in (rows.folds == fold for fold in range(min(TEXT_FOLDS, units(rows)))):
        counts = (members & ~test) @ held
        # Smoothing toward the shares of all classes together favours no class for its size.
        overall = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
        counts += counts.shape[1] * overall
        scores[test] = held[test] @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
    values = softmax(scores, axis=1)[:, : 1 if len(largest) == 2 else None]
    return Features(values, np.full(values.shape[1], column, np.int32), np.ones(values.shape[1]))


def _readings(rows: Labelled) -> dict[str, Features]:
    """With the numbers as "normal" scores of their ranks, and as "values" whose far outliers are
    clipped. A missing number is at the centre of both. The rows have weights."""
    numbers, owners = _numbers(rows)
    missing = np.isnan(numbers)
    ranks = _midranks(np.where(missing, np.inf, numbers))
    ranks = np.where(missing, 0.5, (ranks - 0.5) / (~missing).sum(axis=0).clip(1))
    scores, exact = ndtri(ranks), np.ones(len(owners))
    slots = np.where(missing, 0, 1 + (BINS * ranks).astype(np.int32))
    shares = _class_shares(rows, slots, owners, _explained(rows, scores))
    if len(categories := ints(rows.schema.categorical)):
        shares = shares.beside(_class_shares(rows, rows.block.codes + 1, categories, None))
    return {
        "normal": Features(scores, owners, exact).beside(shares),
        "values": Features(_clipped(numbers, ranks), owners, exact).beside(shares),
    }


def _midranks(numbers: Floats) -> Floats:
    """Within each column, from 1. scipy.stats has them too, but is slow to import."""
    lines, rows = np.ascontiguousarray(numbers.T), len(numbers)
    order = (lines.argsort() + rows * np.arange(len(lines))[:, None]).ravel()
    ordered, starts = lines.take(order), np.ones(lines.size + 1, bool)
    starts[1:-1], starts[::rows] = ordered[1:] != ordered[:-1], True
    sizes, ranks = np.diff(firsts := np.flatnonzero(starts)), np.empty(lines.size)
    ranks[order] = (firsts[:-1] % rows + (sizes + 1) / 2).repeat(sizes)
    return np.ascontiguousarray(ranks.reshape(lines.shape).T)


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
    sums = (members := _members(rows)) @ numbers
    sums = sums.toarray() if sparse.issparse(sums) else sums
    chance = np.square(sums.sum(axis=0))
    between = ratio(np.square(sums), rows.class_shares[:, None]).sum(axis=0) - chance
    return ratio(between, members.sum(axis=0) @ (numbers * numbers) - chance)


def _members(rows: Labelled) -> sparse.csr_array:
    """Classes x rows of weights that sum to 1."""
    weights, shape = rows.kernel_weights, (len(rows.classes), len(rows))
    return sparse.csr_array((weights / weights.sum(), (rows.labels, np.arange(len(rows)))), shape)


def _clipped(numbers: Floats, ranks: Floats) -> Floats:
    """On a scale of about 1, and within twice the span of the middle 80% beyond that span. A column
    without such a span is not clipped."""
    low = np.fmax.reduce(np.where(ranks <= 0.1, numbers, np.nan), axis=0, initial=-np.inf)
    high = np.fmin.reduce(np.where(ranks >= 0.9, numbers, np.nan), axis=0, initial=np.inf)
    low = np.fmax(low, np.fmin.reduce(numbers, axis=0))
    high = np.fmin(high, np.fmax.reduce(numbers, axis=0))
    with np.errstate(invalid="ignore", over="ignore"):
        middle, half = low / 2 + high / 2, high / 2 - low / 2
        scaled = ((numbers - middle) / np.where(half > 0, half, np.inf)).clip(-5, 5)
    missing = np.isnan(scaled)
    means = np.nansum(scaled, axis=0) / (~missing).sum(axis=0).clip(1)
    return np.where(missing, 0.0, scaled - means)


def _class_shares(rows: Labelled, slots: Array, owners: Ints, linear: Floats | None) -> Features:
    """For rows x columns of slots, the largest classes' shares of each row's slot.

    A category's chi-squared must pass its degrees of freedom, by two of the standard errors that it
    has beyond those of a single one. That of a number must pass what its `linear` share of variance
    gives, by more than chance allows the best of so many columns.
    """
    sizes, shares, size = (
        slots.max(axis=0, initial=0) + 1,
        rows.class_shares,
        independent_units(rows),
    )
    starts = sizes.cumsum() - sizes
    places, weights = slots + starts, rows.kernel_weights / rows.kernel_weights.sum()
    totals = np.bincount(places.ravel(), weights.repeat(len(owners)), sizes.sum())
    largest = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_SHARES)]
    lifts = np.zeros((len(largest), len(totals)))
    for lift, k in zip(lifts, largest, strict=True):
        own = rows.labels == k
        counts = np.bincount(places[own].ravel(), weights[own].repeat(len(owners)), len(totals))
        lift[:] = ratio(counts, totals) - shares[k]
    if not len(owners):
        return Features(np.empty((len(rows), 0)), owners, np.empty(0))
    chi_squared = size * np.add.reduceat(1 / shares[largest] @ np.square(lifts) * totals, starts)
    slots_used = np.add.reduceat((totals > 0).astype(int), starts)
    chance = (slots_used - 1.0) * (contrasts := max(len(largest) - 1, 1))
    if linear is None:
        chance = needed = chance + 2 * (np.sqrt(2 * chance) - math.sqrt(2 * contrasts)).clip(0)
    else:
        surprise = math.log(20 * len(owners))
        needed = size * linear + chance + 2 * np.sqrt(chance * surprise) + 2 * surprise
    kept = np.flatnonzero(chi_squared > needed + 1e-9)
    lifts = lifts[: 1 if len(lifts) == 2 else None]
    values = np.concatenate([lift[places[:, kept]] for lift in lifts], axis=1)
    reliability = np.sqrt(1 - chance[kept] / chi_squared[kept])
    return Features(values, np.tile(owners[kept], len(lifts)), np.tile(reliability, len(lifts)))
