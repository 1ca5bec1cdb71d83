"""Undoing the shift that holding rows out gives to a fold's prior.

Whichever class a fold holds out is rarer in its training rows. A model that stays near its prior
then decides against that class: on a balanced table of noise, leave-one-out scores it 0%. This is
the distributional bias of cross-validation.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.compute.tallying import normalise_odds, prior_slope, scale_odds
from bayesift.sources.dataset import Dataset
from bayesift.sources.splits import Round
from bayesift.table.folds import units
from bayesift.table.labelled import Labelled
from bayesift.validation.units import share_in_one_class_groups

LARGE_FOLD = 200  # units; stratified folds this large shift the accuracy by under half a point
UNLIKE_FOLDS = 0.01  # the p-value under which folds are taken to differ in their class shares
MOST_TRIMMED = 0.1  # of a class's training units, or one of them if that is more
ROUNDED_BITS = 14  # of 52, so that odds which differ by rounding alone stay tied


def count_ratios(dataset: Dataset, repeat: int, splits: Round) -> Floats | None:
    """Folds x classes: each class's units in the table, over those in the fold's training rows.

    Times these, a fold's class shares follow the table's counts of units, which are the same
    whichever unit is held out. It is put back at the mean size and weight of the others of its
    class, so a large unit cannot vote for itself.

    None where there is nothing to undo. That includes folds whose class shares differ beyond
    chance, as sites may: to miss a new site's prevalence is then a real error.
    """
    large = LARGE_FOLD * splits.count
    if splits.training or (dataset.group_count or dataset.rows) >= large:
        return None
    data = dataset.sample.data.in_folds(dataset.sample.folds[repeat], splits.count)
    by_group = _labels_belong_to_groups(data)
    if not by_group and (dataset.rows >= large or dataset.is_sampled):
        return None
    counts = _unit_counts(data, by_group)
    most, least, totals = counts.max(axis=0), counts.min(axis=0), counts.sum(axis=0)
    unevenness = (most - least).max()  # stratified folds differ by one unit at most
    if not unevenness or (unevenness > 1 and _differ_beyond_chance(counts)):
        return None
    training = totals - counts
    ratios: Floats = totals / np.where(training > 0, training, np.maximum(totals, 1))
    return ratios


def rebalanced_training_rows(dataset: Dataset, repeat: int, splits: Round) -> Iterator[Array]:
    """Each fold's training rows, for a classifier whose prior cannot be corrected afterwards.

    This is rebalanced cross-validation: random units are left out until each class has as many
    as in the fold that has fewest, so that the counts say nothing of what is held out. The user's
    own splits are followed as they are, unless they leave one unit out.
    """
    data = dataset.sample.data.in_folds(splits.folds, splits.count)
    random = np.random.default_rng(0)
    surplus = np.zeros(data.shape, int)
    unit: Array = np.arange(len(data))
    followed = splits.given and splits.count < units(data)
    if not followed and count_ratios(dataset, repeat, splits) is not None:
        by_group = _labels_belong_to_groups(data)
        unit = data.groups if by_group and data.groups is not None else unit
        counts = _unit_counts(data, by_group)
        training = counts.sum(axis=0) - counts
        most = np.maximum(MOST_TRIMMED * training, 1) * (training.min(axis=0) >= 1)
        surplus = np.minimum(training - training.min(axis=0), most).round().astype(int)
    for fold in range(splits.count):
        rows = splits.listed(fold)
        rows = np.flatnonzero(splits.folds != fold) if rows is None else rows
        for label in np.flatnonzero(surplus[fold]):
            members = np.unique(unit[rows[data.labels[rows] == label]])
            left_out = random.permutation(members)[1:][: surplus[fold, label]]
            rows = rows[~np.isin(unit[rows], left_out)]
        yield rows


def prior_corrections(ratios: Floats | None, priors: Floats, weights: Floats) -> Floats | None:
    """What to multiply the folds' `priors` by, given their `count_ratios` and training `weights`.

    A model may follow the class shares fully, in part or not at all, and to undo more than it did
    would favour the held-out class. The ratios are therefore raised to the least-squares slope of
    the log priors on the log weights, across the folds. All arrays are folds x classes.
    """
    if ratios is None:
        return None
    slope = round(prior_slope(priors, weights), 6)
    return ratios ** min(slope, 1.0) if slope > 0 else None


def reweighted(probabilities: Floats, factors: Floats, folds: Ints) -> Floats:
    """Rows x classes of probabilities, with each prior multiplied by its fold's `factors`."""
    odds = np.empty(probabilities.shape)
    scale_odds(probabilities, factors, folds, odds)
    bits = odds.view(np.int64)
    bits += 1 << ROUNDED_BITS - 1
    bits &= -1 << ROUNDED_BITS
    normalise_odds(odds)
    return odds


def under_one_prior(probabilities: Floats, folds: Ints, priors: Floats | None) -> Floats:
    """With the mean of the folds x classes `priors` in place of each fold's own, so that rows of
    different folds can be ranked together. A row that was not tested stays NaN."""
    if priors is None or (priors == priors[0]).all():
        return probabilities
    return reweighted(probabilities, ratio(priors.mean(axis=0), priors), folds)


def _labels_belong_to_groups(data: Labelled) -> bool:
    return data.groups is not None and share_in_one_class_groups(data) >= 0.5


def _unit_counts(data: Labelled, by_group: bool) -> Floats:
    """Folds x classes. Where labels belong to groups, as to subjects, a group counts once."""
    counted = None if data.weights is None else 1.0 * (data.weights > 0)
    if by_group and data.groups is not None:
        sizes = np.bincount(data.groups, counted)[data.groups]
        counted = ratio(1.0 if counted is None else counted, sizes)
    counts = np.bincount(data.cells, counted, data.fold_count * len(data.classes))
    return (counts.round(9) if by_group else counts).astype(np.float64).reshape(data.shape)


def _differ_beyond_chance(counts: Floats) -> bool:
    """Pearson's chi-squared test that folds and classes are independent."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, (np.square(counts - expected) / expected).sum()) < UNLIKE_FOLDS)
