"""Stepwise selection of terms, by their evidence on validation rows."""

import numpy as np

from bayesift.arrays import Floats, ints
from bayesift.compute.searching import write_losses

PRICE = 1.0  # the nats that a term must save
SHARE = 0.05  # or the share of the loss, once so little is left that no term could save as much
SWEEP, SHORTLIST = 8, 16  # steps between trials of all terms, and the terms tried in between
MOST_ODDS = 1e170  # times a term's factor, this is still finite


def select_terms(contrasts: Floats, start: Floats, row_weights: Floats) -> Floats:
    """1 for each chosen term of terms x rivals x rows of contrasts, and 0 for the others.

    From no terms, each step adds or removes the one that most lowers the sum of
    -row_weights * log p(label | row): the forward search of Langley and Sage (1994), with log
    loss in place of their training accuracy, and with backward steps. Of many terms, all are tried
    every SWEEP steps and at the end, and a shortlist between. `start` has the prior's contrasts.
    """
    factors = contrasts.clip(-300, 300)
    np.exp(factors, out=factors)
    chosen, every = np.zeros(len(factors)), np.arange(len(factors), dtype=np.int32)
    odds, work, tried = np.exp(start), np.empty(len(row_weights)), every
    loss = float(np.log1p(odds.sum(axis=0)) @ row_weights)
    for step in range(1, 4 * len(factors) + 1):
        write_losses(factors, tried, odds, row_weights, work, losses := np.empty(len(tried)))
        # Adding a term must pay its price, and removing one gets nothing back.
        savings = (loss - losses - min(PRICE, SHARE * loss) * (1 - chosen[tried])).round(9)
        at, swept = savings.argmax(), len(tried) == len(every)
        if pays := savings[at] > 1e-9:
            best, loss = tried[at], losses[at]
            odds *= factors[best]
            np.minimum(np.maximum(odds, 1 / MOST_ODDS, out=odds), MOST_ODDS, out=odds)
            chosen[best] = 1 - chosen[best]
            np.reciprocal(factors[best], out=factors[best])
        elif swept:
            break
        if not pays or step % SWEEP == 0:
            tried = every
        elif swept and len(every) > 2 * SHORTLIST:
            tried = ints(np.sort(np.argsort(-savings, kind="stable")[:SHORTLIST]))
    return chosen
