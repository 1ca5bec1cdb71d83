"""How far a table's rows can be believed, counted in independent units."""

import math

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints, kish_size
from bayesift.fitting.stacking import stacked_loss
from bayesift.model.conformal import effective_size
from bayesift.table.labelled import Labelled

EVEN_GAIN = 7.0  # nats gained on validation rows, which are as likely to be chance as not
FEW_UNITS = 16  # evidence validated on so few units is halved
SURE = 0.95  # from this credence on, nothing is done for the case that the gain is chance


def unit_numbers(rows: Labelled) -> Ints:
    """Each row's unit, from 0 up. A group of one class is one unit, and so is any other row."""
    if rows.groups is None:
        return np.arange(len(rows), dtype=np.int32)
    one_label = np.zeros(rows.groups.max() + 1, rows.labels.dtype)
    one_label[rows.groups] = rows.labels
    mixed = np.bincount(rows.groups, rows.labels != one_label[rows.groups]) > 0
    numbers = np.where(mixed[rows.groups], len(mixed) + np.arange(len(rows)), rows.groups)
    return ints((np.bincount(numbers) > 0).cumsum()[numbers] - 1)


def class_units(numbers: Ints, labels: Ints, classes: int) -> Array:
    """How many units each class has, from the rows' `unit_numbers` and labels."""
    label_of = np.full(numbers.max() + 1, classes)
    label_of[numbers] = labels
    return np.bincount(label_of, minlength=classes + 1)[:classes]


def independent_units(rows: Labelled) -> float:
    """Kish's effective sample size of the units, each with the mean weight of its rows."""
    numbers = unit_numbers(rows)
    if rows.weights is None:
        return float(numbers.max() + 1)
    weights = np.bincount(numbers, rows.weights / rows.weights.max()) / np.bincount(numbers)
    return kish_size(weights)


def gains_over(prior: Floats, scores: Floats, labels: Ints) -> Floats:
    """For each row of classes x rows of scores: log p(label | row) - log prior."""
    _, shares = stacked_loss(scores, labels, np.ones(len(labels)))
    gains: Floats = np.log(shares[labels, np.arange(len(labels))] / prior[labels])
    return gains


def design_effect(values: Floats, weights: Floats, groups: Ints | None) -> float:
    """How many grouped rows say as much of the mean of these values as one independent row."""
    shares = weights / weights.sum()
    return effective_size(values, shares, None) / effective_size(values, shares, groups)


def credence(gain: float, units: float) -> float:
    """How far to believe a stack that gains so many nats over the prior on independent rows.

    One factor is the probability that the gain is more than chance. Its log odds count half the
    gain, since each pair of rows vouches twice in cross-validation: once in the fold of each. The
    other factor, 1 / (1 + (FEW_UNITS / units)**2), allows for weights fitted to few units.
    """
    return 1 / (1 + math.exp((EVEN_GAIN - max(gain, 0)) / 2)) / (1 + (FEW_UNITS / units) ** 2)


def modest_weight(evidence: Floats, row_weights: Floats, units: float) -> float:
    """A weight for classes x rows of evidence that may be mere noise, and at most 1.

    It lets the evidence vary about as much as the log of the classes' shares does by chance. On
    noise it therefore costs no more log loss than estimating the prior does.
    """
    classes, variance = (
        len(evidence),
        float(np.average(evidence.var(axis=0, ddof=1), weights=row_weights)),
    )
    return min(math.sqrt(classes / (units + FEW_UNITS) / (variance + 1e-12)), 1.0)


def prior_power(shares: Floats, units: float, believed: float) -> float:
    """The power to which the class shares are raised to make the prior: 1, or less.

    Evidence that is shrunk to a `believed` part would be outvoted by a chance difference between
    the shares. So they are shrunk as far, unless the probability that the classes are truly unequal
    is higher: that of a uniform Dirichlet prior against equal shares, at even odds.
    """
    counts = (units * shares[shares > 0]).tolist()
    classes = len(counts)
    log_odds = math.lgamma(classes) - math.lgamma(units + classes) + units * math.log(classes)
    log_odds += sum(math.lgamma(count + 1) for count in counts)
    power = max(0.5 + math.tanh(log_odds / 2) / 2, believed)
    return 1.0 if power >= SURE else power
