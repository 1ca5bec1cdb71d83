"""A distribution for each column, by how well it fits rows that it was not fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.fitting.recipe import Plan
from bayesift.fitting.summarizing import summarize
from bayesift.forms.form import Form
from bayesift.model.logarithms import log_sum_exp
from bayesift.table.block import Block
from bayesift.table.folds import generator, in_folds
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import random_rows
from bayesift.table.schema import Schema
from bayesift.terms.distributions.family import Family, Smoothing
from bayesift.terms.distributions.registry import FAMILIES
from bayesift.terms.term import Term

FOLDS = 3
MOST_ROWS = 6000  # the sample on which the families are compared
LEAST_ROWS = 40  # fewer cannot tell one shape from another
LEAST_TESTED = 150  # rows, before a distribution may be ruled out
MOST_LEVELS = 32  # the distinct numbers of a column that may be taken for levels
CLEARLY = 2.0  # the standard errors by which bins must lower the log loss


def choose_distributions(
    data: Labelled, columns: Sequence[int], smoothing: Smoothing, random_state: Any
) -> dict[int, str]:
    """The name of a distribution for each of these numeric table positions."""
    random, whole = generator(random_state), data.in_folds(None)
    least, most = _extremes(whole)
    if len(data) > MOST_ROWS:
        data = data[random_rows(len(data), MOST_ROWS, random)]
    data = in_folds(data, FOLDS, random)
    # The textbook estimate may be singular in a fold where it is not in all the rows.
    smoothing = Smoothing(smoothing.shrinkage or "auto", smoothing.alpha or 1.0)
    chosen = {}
    for column in columns:
        slot, schema = data.schema.slots[column], Schema((data.schema.names[column],), (None,))
        values = data.block.numbers[:, slot : slot + 1].copy()
        alone = replace(data, schema=schema, block=Block(len(data), [values]))
        alone = alone[np.flatnonzero(values == values)]
        chosen[column] = _choose(alone, least[slot], most[slot], smoothing, random)
    return chosen


def _extremes(data: Labelled) -> tuple[Floats, Floats]:
    """The least and greatest of each number over all rows, of which a sample may miss the worst."""
    least = most = np.full(len(data.schema.numeric), np.nan)
    for block, _, _ in data.pieces():
        least = np.fmin(least, np.fmin.reduce(block.numbers, axis=0))
        most = np.fmax(most, np.fmax.reduce(block.numbers, axis=0))
    return least, most


def _choose(
    data: Labelled, least: float, most: float, smoothing: Smoothing, random: np.random.Generator
) -> str:
    """The best held-out likelihood wins, unless bins tell the classes apart clearly better."""
    values, distinct = data.block.numbers[:, 0], np.unique(data.block.numbers)
    weights = data.row_weights
    if weights.sum() < LEAST_ROWS or len(np.unique(np.asarray(data.folds))) < 2:
        return "normal"
    if len(distinct) <= 2 and distinct[0] == least and distinct[-1] == most:
        return "bernoulli" if (least, most) == (0, 1) else "categorical"
    if len(distinct) < 2:
        return "normal"
    suits = {
        "any": True,
        "positive": least > 0,
        "not negative": least >= 0,
        "counts": least >= 0 and (values == np.floor(values)).all(),
        "few": len(distinct) <= min(MOST_LEVELS, weights.sum() / 4),
    }
    names = [name for name, family in FAMILIES.items() if family.values and suits[family.values]]
    return _race(names, _Trial.each(data, distinct, random), smoothing, weights.sum())


def _race(names: list[str], trials: Iterator["_Trial"], smoothing: Smoothing, total: float) -> str:
    """Racing: after each fold, a family over a standard error worse than the best is dropped.

    Each family's price is charged in proportion to the weight tested so far.
    """
    bins: Family | None = FAMILIES["bins"]
    fits, weights, gains = {name: np.empty(0) for name in names}, np.empty(0), np.empty(0)
    for trial in trials:
        weights = np.append(weights, trial.weights)
        share, forms, scores = weights.sum() / total, {}, {}
        for name in fits:
            forms[name] = trial.fitted(FAMILIES[name], smoothing)
            fits[name] = np.append(fits[name], trial.fit(FAMILIES[name], forms[name]))
            scores[name] = weights @ fits[name] - share * FAMILIES[name].price
        best = max(scores, key=scores.__getitem__)
        if bins:
            gain = trial.losses(forms[best]) - trial.losses(trial.fitted(bins, smoothing))
            gains = np.append(gains, gain)
        if weights.sum() < min(LEAST_TESTED, 0.999 * total):
            continue
        fits = {
            name: fit
            for name, fit in fits.items()
            if scores[best] - scores[name] <= _error(fits[best] - fit, weights)
        }
        if bins:
            lead, error = weights @ gains, _error(gains, weights)
            if lead > CLEARLY * error / share**0.5 + bins.price:
                return "bins"
            bins = bins if lead + error > share * bins.price else None
        if len(fits) == 1 and not bins:
            break
    return best


def _error(values: Floats, weights: Floats) -> float:
    """The standard error of the weighted sum."""
    return float(np.sqrt(weights @ np.square(values - weights @ values / weights.sum())))


@dataclass(frozen=True, eq=False)
class _Trial:
    """One fold of a column's observed values. `step` is the median distance between them.

    A density is compared with a probability as density * step, at a value `blurred` by up to half
    a step, so that it gains nothing from a spike at each tie. No row scores under `floor`.
    """

    training: Labelled
    test: Labelled
    step: float
    blurred: Floats
    floor: float

    @staticmethod
    def each(data: Labelled, distinct: Floats, random: np.random.Generator) -> Iterator["_Trial"]:
        values, step = data.block.numbers[:, 0], float(np.median(np.diff(distinct)))
        blurred = values + step * random.uniform(-0.5, 0.5, len(data))
        floor = np.log(step) - np.log(distinct[-1] - distinct[0]) - 2 * np.log(len(data))
        for fold in np.unique(np.asarray(data.folds)):
            others, tested = np.flatnonzero(data.folds != fold), np.flatnonzero(data.folds == fold)
            yield _Trial(data[others].in_folds(None), data[tested], step, blurred[tested], floor)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.test)) if self.test.weights is None else self.test.weights

    def fitted(self, family: Family, smoothing: Smoothing) -> list[Form]:
        parts = family.build(self.training, (0,), smoothing)
        forms = [part for part in parts if isinstance(part, Form)]
        if terms := tuple(part for part in parts if isinstance(part, Term)):
            summary = summarize(Plan(terms), self.training, 1)
            with np.errstate(over="ignore", invalid="ignore"):
                for term, part in zip(terms, summary.parts, strict=True):
                    forms += term.estimate(part, summary)[0].forms
        return forms

    def fit(self, family: Family, forms: list[Form]) -> Floats:
        """The log probability of each tested value within its own class."""
        values = self.test.block.numbers[:, 0]
        if family.values in ("counts", "few"):
            widths = np.zeros(len(values))
        elif family.values == "any":
            values, widths = self.blurred, np.full(len(values), np.log(self.step))
        else:  # a zero has a probability of its own, and other values must stay above it
            widths = np.log(self.step) * (values > 0)
            values = np.maximum(self.blurred, values / 2) * (values > 0)
        block = Block(len(values), [values[:, None]])
        logs = self._evidence(forms, block)[np.arange(len(values)), self.test.labels]
        logs += sum(form.log_base_measure(block) for form in forms)
        # No evidence at all is what a value gets that the training rows gave no chance.
        return np.where(logs == 0, self.floor, np.maximum(logs + widths, self.floor))

    def losses(self, forms: list[Form]) -> Floats:
        """The log loss of each tested row, from this column alone."""
        training, test = self.training, self.test
        scores = self._evidence(forms, test.block)
        scores += np.log(np.bincount(training.labels, training.weights, len(test.classes)) + 1e-9)
        losses: Floats = log_sum_exp(scores) - scores[np.arange(len(test)), test.labels]
        return losses.clip(0, 2 * np.log(len(training) + len(test)))

    def _evidence(self, forms: list[Form], block: Block) -> Floats:
        evidence = np.zeros((len(block), len(self.test.classes)))
        for form in forms:
            form.add_to(block, evidence)
        return evidence
