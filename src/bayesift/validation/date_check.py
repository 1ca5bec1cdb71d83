"""Whether shuffled folds mislead about later rows, in a table that has a date."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesift.errors import InputError, Notice
from bayesift.progress import unwatched
from bayesift.sources.dataset import Dataset
from bayesift.sources.periods import PERIODS, Times
from bayesift.sources.row_values import feature_times
from bayesift.table.sampling import sample
from bayesift.text import Section
from bayesift.validation.evaluation import Evaluation

Forward = Callable[[Dataset, Times, str, int], Evaluation]  # forward validation in so many periods

LEAST_ROWS = 100  # with fewer, no difference could be clear
SCREENED_ROWS = 40_000  # bounds the cost of the first look
MOST_DATES = 3  # bounds the columns that are looked at
MOST_MISSING = 0.1  # of a date's values; one that is often absent is an event, not the row's time
# The difference of AUC, and its standard errors, that earn a full look and that are then told of.
SUSPECT, CLEAR = (0.02, 1.5), (0.03, 2.5)
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento", re.IGNORECASE)


@dataclass(frozen=True)
class ForwardDifference:
    """The AUC of shuffled folds, and the clearly different one of forward validation by a date
    `column`."""

    column: str
    shuffled_auc: float
    forward_auc: float

    def sentence(self, quoted: Callable[[str], str] = repr) -> str:
        effect = "flatter" if self.forward_auc < self.shuffled_auc else "understate"
        return (
            f"Shuffled folds {effect} this model for later rows. They give an AUC of "
            f"{self.shuffled_auc:.3f}, but training on earlier rows of {quoted(self.column)} and "
            f"testing on what follows gives {self.forward_auc:.3f}. To score it so, give that "
            "column to --time (time= in Python)."
        )

    def sections(self) -> list[Section]:
        return [self.sentence()]

    def to_dict(self) -> dict[str, Any]:
        return {"forward_validation": asdict(self)}


def forward_difference(
    result: Evaluation, dataset: Dataset, forward: Forward
) -> ForwardDifference | None:
    """One fit to the earlier half of a sample shows whether there is cause to look. Only then is
    the whole table validated forward, so the figure is the one that `time` gives."""
    for name, times in _dates(dataset):
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=Notice):
            if _is_suspect(result, dataset, forward, times):
                whole = copy(dataset)
                whole.notices = []
                later = forward(whole, times, name, PERIODS)
                if _differ(result, later, *CLEAR):
                    return ForwardDifference(name, result.auc, later.auc)
    return None


def _dates(dataset: Dataset) -> Iterator[tuple[str, Times]]:
    names = [name for name in dataset.schema.dates or () if not _BIRTH.search(name)]
    for name in names[:MOST_DATES] if dataset.rows >= LEAST_ROWS else ():
        times = partial(feature_times, name)
        if np.isnan(times(dataset.sample)[0]).mean() <= MOST_MISSING:
            yield name, times


def _is_suspect(result: Evaluation, dataset: Dataset, forward: Forward, times: Times) -> bool:
    """A model of a sample is weaker anyway, so it is set against one of a random half."""
    data = sample(dataset.sample.data, SCREENED_ROWS)
    order = np.random.default_rng(0).permutation(len(data))
    with unwatched():
        later = forward(Dataset.of(data), times, "", 1)
        if len(data) < dataset.rows:
            result = forward(Dataset.of(data), lambda part: (times(part)[0][order], True), "", 1)
    return _differ(result, later, *SUSPECT)


def _differ(first: Evaluation, second: Evaluation, least: float, errors: float) -> bool:
    """The two are taken as independent, which errs toward silence, since they share rows."""
    difference = abs(first.auc - second.auc)
    if not difference >= least:
        return False
    lower, higher = sorted((first, second), key=lambda each: each.auc)
    margins = lower.auc_interval[1] - lower.auc, higher.auc - higher.auc_interval[0]
    return difference >= errors * math.hypot(*margins) / 1.96
