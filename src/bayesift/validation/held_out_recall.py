"""A saved model's recall, from the held-out rows that calibrated it."""

from typing import NamedTuple

import numpy as np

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
    """For each class, from the conformal quantiles of its own rows.

    A row surely gets its own class if that beats all the others together, under the prior and any
    threshold. Of two classes that is the decision itself, and of more it is a lower bound. The
    scores keep their allowance for optimism, and a share between two quantiles is the lower one.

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
    limits = np.logaddexp(0, moved - np.where(moved == best, second, best))
    recalls = []
    for quantiles, limit in zip(calibration.nonconformity, limits, strict=True):
        if not len(quantiles.rates):
            recalls.append(Recall(0.0, 0.0, 0))
            continue
        rows, within = 1 / float(quantiles.rates[0]) - 1, quantiles.rates[quantiles.scores < limit]
        hits = float(np.clip((1 - within[0]) * (rows + 1), 0, rows)) if len(within) else 0.0
        recalls.append(Recall(hits / rows, exact_interval(hits, rows)[0], round(rows)))
    return recalls
