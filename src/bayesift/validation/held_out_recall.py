"""A saved model's recall, from the held-out rows that calibrated it."""

from typing import NamedTuple

import numpy as np

from bayesift.model.calibration import LEADS
from bayesift.model.conformal import ROUNDING
from bayesift.model.decision import Policy
from bayesift.model.logarithms import logs_of
from bayesift.validation.confusion import exact_interval


class Recall(NamedTuple):
    """The `share` of a class's held-out rows that were surely given that class, the `low` end of
    its 95% interval, and their effective number of `rows`."""

    share: float
    low: float
    rows: int


def held_out_recall(policy: Policy) -> list[Recall] | None:
    """For each class, from the conformal quantiles of its own rows, and from its leads.

    Under the prior and any threshold, a row surely gets its own class if that beats all the others
    together, or led the best of them by more than any has gained since the calibration. Of two
    classes the first is the decision itself, and with no change of prior the second is. A share
    between two that are stored is the lower one.

    None without a calibration, with one class, with costs, and for a file of format 1, whose
    held-out rows may have had copies or replicates in training.
    """
    model, calibration = policy.model, policy.model.calibration
    if not calibration or policy.costs is not None or model.schema.new_is_missing:
        return None
    if len(model.classes) < 2:
        return None
    moved = model.merits(logs_of(model.prior) - np.log(calibration.shares.clip(1e-300)))
    second, best = np.sort(moved)[-2:]
    advantages = moved - np.where(moved == best, second, best)
    recalls = []
    for k, quantiles in enumerate(calibration.nonconformity):
        if not len(quantiles.rates):
            recalls.append(Recall(0.0, 0.0, 0))
            continue
        rows = 1 / float(quantiles.rates[0]) - 1
        limit = np.logaddexp(0, advantages[k]) + calibration.optimism
        share = (1 - quantiles.rates[quantiles.scores < limit].min(initial=1)) * (rows + 1) / rows
        if calibration.leading is not None:
            share = calibration.leading[k, LEADS + advantages[k] > -ROUNDING].max(initial=share)
        share = min(float(share), 1)
        recalls.append(Recall(share, exact_interval(share * rows, rows)[0], round(rows)))
    return recalls
