"""Categories as numbers: the paper's "logistic transform"."""

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary


def log_odds(counts: Floats, alpha: float) -> Floats:
    """From counts (... x class x level), log((in class + alpha) / (in other classes + alpha)).

    Two classes give one row, for the second class, since the other row is its negative.
    """
    alpha = max(alpha, 1e-12)
    others = np.maximum(counts.sum(axis=-2, keepdims=True) - counts, 0)
    odds: Floats = np.log((counts + alpha) / (others + alpha))
    return odds[..., 1:, :] if counts.shape[-2] == 2 else odds


def encoding_table(summary: Summary, alpha: float) -> tuple[Floats, Ints]:
    """Places x log-odds, and each categorical column's first place. That is for its missing values
    and new levels, and its levels follow."""
    summary = summary.as_frequencies()
    (counts,), overall = summary.parts, summary.weight.T
    assert isinstance(counts, Counts)
    seen, firsts = counts.counts[0].any(axis=0), counts.grid.starts[:-1]
    seen[firsts] = False
    return log_odds(np.where(seen, counts.counts[0], overall), alpha).T.copy(), firsts


def log_odds_names(name: str, classes: Array) -> list[str]:
    return [name] if len(classes) <= 2 else [f"{name}_{label}" for label in classes.tolist()]
