"""Probabilities in log space."""

import math

import numpy as np

from bayesift.arrays import Floats


def logs_of(shares: Floats) -> Floats:
    """One a class, and -inf for 0. For so few, NumPy's handling of 0 costs more than the rest."""
    return np.array([math.log(share) if share > 0 else -math.inf for share in shares.tolist()])


def log_sum_exp(scores: Floats) -> Floats:
    """log(sum(exp(scores))) of each row."""
    best = scores.max(axis=1)
    total: Floats = best + np.log(np.exp(scores - best[:, None]).sum(axis=1))
    return total


def log_softmax(scores: Floats) -> Floats:
    """Each row's scores as log probabilities. The best is taken off first, so that it loses no
    digits to a large constant in its row."""
    logs: Floats = scores - scores.max(axis=1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return logs
