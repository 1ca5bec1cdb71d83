"""Several models on the same folds, and whether their differences are more than noise."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import bdtr, stdtr

from bayesift import text
from bayesift.arrays import Array, Floats, kish_size
from bayesift.compute.tallying import LEAST_PROBABILITY
from bayesift.errors import InputError
from bayesift.text import Section, Table, joined
from bayesift.validation.evaluate import evaluate_models
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.intervals import SIGNIFICANCE
from bayesift.validation.tally import COST, HITS, LOG_LOSS, WEIGHT

UNITS_PER_FOLD = 4  # bounds the folds that repeats can count as, by the units behind them
TESTED = {COST: "cost", HITS: "accuracy", LOG_LOSS: "log_loss"}


def compare(
    models: Sequence[Any] | Mapping[str, Any], X: Any, y: Any, **options: Any
) -> "Comparison":
    """Evaluate several models on the same folds, and rank them.

    Parameters
    ----------
    models : sequence, or mapping from names
        Each as for `evaluate`.
    X, y, **options
        As for `evaluate`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> compare(["naive", "qda"], *load_wine(return_X_y=True)).best.name
    'qda'
    """
    if isinstance(models, str) or not isinstance(models, Sequence | Mapping) or not models:
        raise InputError("compare needs a list of models, or a mapping of names to models.")
    if not isinstance(models, Mapping):
        return Comparison.of(evaluate_models(models, X, y, **options))
    results = evaluate_models(list(models.values()), X, y, **options)
    return Comparison.of([replace(r, name=str(n)) for n, r in zip(models, results, strict=True)])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(text.Result):
    """Several models on the same folds, as `compare` returns them. `comparison[name]` gives one.

    Attributes
    ----------
    results : tuple of Evaluation
        Ranked by accuracy, or by mean cost if `costs` were given, and then by log loss.
    best : Evaluation
        The first of them.
    by_cost : bool
        Whether they are ranked by mean cost.
    p_values : dict from name to (float, float)
        The two-sided paired tests against the best, of the score that ranks the models and of the
        log loss, with Holm's correction over all pairs. The best's own are NaN.
    """

    results: tuple[Evaluation, ...]

    @staticmethod
    def of(results: Sequence[Evaluation]) -> "Comparison":
        total, seen, named = Counter(r.name for r in results), Counter[str](), []
        for result in results:
            seen[name := result.name] += 1
            named.append(
                replace(result, name=f"{name} {seen[name]}") if total[name] > 1 else result
            )
        return Comparison(tuple(sorted(named, key=lambda r: (round(r.mean_cost, 12), r.log_loss))))

    @property
    def best(self) -> Evaluation:
        return self.results[0]

    def __getitem__(self, name: str) -> Evaluation:
        return {result.name: result for result in self.results}[name]

    @property
    def by_cost(self) -> bool:
        return self.best.stakes.costs is not None

    @cached_property
    def _tests(self) -> dict[int, list[float]]:
        """For each tested score, every model's p-value against the best.

        The best was picked after the fact, so Holm's correction runs over all pairs.
        """
        pairs, tests = list(combinations(self.results, 2)), {}
        for score in (HITS, LOG_LOSS, *[COST] * self.by_cost):
            corrected = _holm(np.array([_paired_test(*pair, score) for pair in pairs]))
            tests[score] = [math.nan, *corrected[: len(self.results) - 1].tolist()]
        return tests

    @cached_property
    def p_values(self) -> dict[str, tuple[float, float]]:
        tests = zip(self._tests[COST if self.by_cost else HITS], self._tests[LOG_LOSS], strict=True)
        return {result.name: test for result, test in zip(self.results, tests, strict=True)}

    def headline(self) -> str:
        return f"Best of {len(self.results)}, {self.best.headline()}"

    def verdict(self) -> str:
        best, others = self.best, self.results[1:]
        score, better = ("cost", "less costly") if self.by_cost else ("accuracy", "more accurate")
        beaten = [r.name for r in others if self.p_values[r.name][0] < SIGNIFICANCE]
        tied = [r.name for r in others if r.name not in beaten]
        sentences = [f"{best.name} is clearly {better} than {joined(beaten)}."] if beaten else []
        if tied:
            sentences.append(
                f"The difference in {score} between {best.name} and {joined(tied)} may be noise."
            )
        for word, sign in (("better", 1), ("worse", -1)):
            clear = [r for r in others if self.p_values[r.name][1] < SIGNIFICANCE]
            if names := [r.name for r in clear if sign * (r.log_loss - best.log_loss) > 0]:
                sentences.append(
                    f"{best.name} has clearly {word} probabilities than {joined(names)}."
                )
        return " ".join(sentences)

    def table(self) -> Table:
        titles = ["Mean cost"] * self.by_cost + ["Accuracy", "Log loss", "Kappa", "AUC"]

        def with_tests(cells: list[str], first: str, second: str) -> list[str]:
            return [cells[0], first, *cells[1:-2], second, *cells[-2:]]

        rows = []
        for result in self.results:
            tests = (text.p_value(float(f"{p:.2g}")) for p in self.p_values[result.name])
            scores = result.mean_cost, result.accuracy, result.log_loss, result.kappa, result.auc
            cells = [text.decimal(score) for score in scores[-len(titles) :]]
            rows.append([result.name, *with_tests(cells, *tests)])
        header = "Model", *with_tests(titles, "p vs best", "p vs best")
        return Table("Models on the same folds" + self.best.statistics.basis, header, rows)

    def sections(self) -> list[Section]:
        return [self.headline(), self.verdict(), self.table(), *self.best.sections()[1:]]

    def to_dict(self) -> dict[str, Any]:
        models = [result.to_dict() for result in self.results]
        for score, tests in self._tests.items():
            for model, p_value in zip(models, tests, strict=True):
                model[f"{TESTED[score]}_p_value_vs_best"] = p_value
        return {"best": self.best.name, "verdict": self.verdict(), "models": models}

    def _shown(self) -> list[Section]:
        return self.sections()[:3]


def _paired_test(first: Evaluation, second: Evaluation, score: int) -> float:
    """Of the difference between two means of one column of the tally, with its own weights.

    It is Nadeau and Bengio's (2003) corrected t test over folds, whose training rows overlap. One
    split alone is tested over its units, with the same allowance for the luck of its training rows,
    and by McNemar's exact test too where that applies. A test table judges the models as fitted.
    """
    if score == LOG_LOSS and not (first.probabilistic and second.probabilistic):
        return math.nan
    difference = first.tally.mean(score) - second.tally.mean(score)
    by_fold = first.tally.sums[:, WEIGHT]
    if (folds := int(np.count_nonzero(by_fold))) > 1:
        totals: Array = first.tally.sums[:, score] - second.tally.sums[:, score]
        if score != LOG_LOSS:
            worse = max(first, second, key=lambda each: _loss(each, score))
            difference = max(abs(difference) - _beyond_chance(worse, score), 0.0)
        # Repeats split the same units again, so with few units they add no further folds.
        most = max(first.folds.max() + 1, first.units.kish_size / UNITS_PER_FOLD)
        inflation = folds / min(folds, most) + folds * first.test_share
        return _t_test(difference, totals, by_fold, inflation, min(most, first.units.kish_size))
    rows = np.flatnonzero(first.folds >= 0)
    given, groups = first.stakes.row_weights(first.data), first.data.groups
    weights: Array = np.ones(len(rows)) if given is None else given[rows]
    totals = weights * (_row_scores(first, rows, score) - _row_scores(second, rows, score))
    if groups is not None:
        totals, weights = np.array([np.bincount(groups[rows], x) for x in (totals, weights)])
    sampled = min(int(np.count_nonzero(weights)) / first.units.units, 1.0)
    as_fitted = _t_test(difference, totals, weights, sampled, math.inf, len(rows) >= first.rows)
    if not first.test_share:
        return as_fitted
    return max(as_fitted, _t_test(difference, totals, weights, 1 + first.test_share, math.inf))


def _loss(result: Evaluation, score: int) -> float:
    return result.mean_cost if score == COST else 1 - result.accuracy


def _beyond_chance(result: Evaluation, score: int) -> float:
    """How much worse the decisions did than they would in a random order. Under cross-validation
    that comes of holding rows out, and is no evidence against the model."""
    weights, costs = result.stakes
    table = result.tally.confusion * (1.0 if weights is None else weights)
    decided, truth = (table.sum(axis=axis) / table.sum() for axis in (1, 0))
    chance = truth @ costs @ decided if score == COST and costs is not None else 1 - truth @ decided
    return max(_loss(result, score) - float(chance), 0.0)


def _row_scores(result: Evaluation, rows: Array, score: int) -> Floats:
    labels, decisions = result.data.labels[rows], result.decisions[rows]
    if score == LOG_LOSS:
        return -np.log(np.maximum(result.probabilities[rows, labels], LEAST_PROBABILITY))
    if score == COST and result.stakes.costs is not None:
        return result.stakes.costs[labels, decisions]
    hits: Floats = 1.0 * (decisions == labels)
    return hits


def _t_test(
    mean: float, totals: Floats, weights: Floats, inflation: float, most: float, signs: bool = False
) -> float:
    """Two-sided, for a weighted `mean` difference, from each unit's total difference and weight.

    The variance is the delete-one jackknife's, times `inflation`, and the degrees of freedom are
    those of `most` units at most. With `signs`, units whose totals are 0 or of one size get the
    exact sign test, which for rows' hits is McNemar's.
    """
    count, moved = int(np.count_nonzero(weights)), totals[np.abs(totals) > 1e-12 * weights]
    if count < 2 or abs(mean) < 1e-12 or not len(moved):
        return 1.0
    if signs and np.ptp(np.abs(moved)) < 1e-12 * abs(moved[0]):
        fewer = min(np.count_nonzero(moved > 0), np.count_nonzero(moved < 0))
        return min(2 * float(bdtr(fewer, len(moved), 0.5)), 1.0)
    residuals = (totals - weights * totals.sum() / weights.sum()) / (weights.sum() - weights)
    variance = float(residuals @ residuals) * (count - 1) / count * inflation
    if variance < 1e-24:  # equal in every unit: only their signs can be tested
        return 2.0 ** (1 - count)
    freedom = max(min(kish_size(weights), most) - 1, 1)
    return 2 * float(stdtr(freedom, -abs(mean) / math.sqrt(variance)))


def _holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    factors = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return corrected
