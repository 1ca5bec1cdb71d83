"""The accuracy beside that of the same procedure on shuffled labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesift import text
from bayesift.arrays import Array, Floats, Ints, ints, ratio
from bayesift.errors import InputError
from bayesift.fitting.crossfit import score_folds
from bayesift.fitting.fit import make_plan
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.summarizing import estimate, priors_and_weights, summarize
from bayesift.model.model import Model
from bayesift.progress import advance, task, unwatched
from bayesift.sources.dataset import Dataset
from bayesift.sources.splits import Round
from bayesift.table.block import PIECE
from bayesift.table.folds import generator
from bayesift.table.labelled import Labelled
from bayesift.text import Section
from bayesift.validation.decisions import DecisionRule
from bayesift.validation.evaluating import Scheme, held_out_scores
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.fold_priors import count_ratios, prior_corrections
from bayesift.validation.foreign import is_foreign
from bayesift.validation.intervals import SIGNIFICANCE
from bayesift.validation.tally import COST, HITS, WEIGHT, Stakes, Tally
from bayesift.validation.units import one_class_groups

Trial = tuple[Dataset, list[Round]]
Outcome = tuple[float, float]  # the accuracy and the mean cost


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(text.Result):
    """The accuracy beside that of shuffled labels, as `permutation_test` returns it.

    Attributes
    ----------
    accuracy : float
        With the true labels.
    shuffled : ndarray of shape (permutations,)
        The accuracy under each permutation of the labels.
    p_value : float
        (1 + the permutations that are at least as accurate) / (1 + permutations). With `costs`,
        those count that cost no more.
    grouped : bool
        Whether the labels were shuffled by group.
    mean_cost, shuffled_costs : float and ndarray, or None
        As `accuracy` and `shuffled`, if `costs` were given.
    """

    accuracy: float
    shuffled: Floats
    grouped: bool
    mean_cost: float | None = None
    shuffled_costs: Floats | None = None

    @property
    def p_value(self) -> float:
        as_good = self.shuffled >= self.accuracy - 1e-12
        if self.mean_cost is not None and self.shuffled_costs is not None:
            as_good = self.shuffled_costs <= self.mean_cost + 1e-12 * abs(self.mean_cost)
        return (1 + int(np.count_nonzero(as_good))) / (1 + len(self.shuffled))

    def sections(self) -> list[Section]:
        is_clear = self.p_value <= SIGNIFICANCE
        verdict = "better than chance" if is_clear else "no clear gain over chance"
        seen = f"accuracy averaged {self.shuffled.mean():.1%} and reached {self.shuffled.max():.1%}"
        if (costs := self.shuffled_costs) is not None:
            seen = f"the mean cost averaged {costs.mean():.3g} and fell to {costs.min():.3g}"
        return [
            f"This is {verdict}: p = {text.p_value(self.p_value)}. With the labels shuffled "
            f"{'by group ' * self.grouped}{len(self.shuffled):,} times, {seen}."
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "permutations": len(self.shuffled),
            "permutation_p_value": self.p_value,
            "chance_accuracy": float(self.shuffled.mean()),
        }


def check_permutations(count: Any) -> None:
    if not (isinstance(count, Integral) and int(count) >= 1):
        raise InputError(f"permutations is {count!r}. It must be a count, such as 999.")


def against_chance(
    result: Evaluation, model: Any, dataset: Dataset, scheme: Scheme, count: int
) -> PermutationTest:
    """Folds are drawn again for each shuffle: folds stratified for the true labels alone would
    hold the shuffled accuracies down. A test table's labels are shuffled against its predictions.
    """
    data, random = result.data, generator(scheme.random_state)
    shuffle, rule = _shuffler(data, random), _rule_for_shuffles(result, scheme.rule)
    if result.test_share == 0:
        true, *found = (
            _on_test(result, replace(data, labels=shuffle() if at else data.labels))
            for at in range(count + 1)
        )
    else:

        def trial(labels: Ints, seed: Any) -> Trial:
            relabelled = dataset.with_rows(replace(data, labels=labels))
            rounds, _ = relabelled.split(result.forward or scheme.cv, scheme.repeats, seed)
            return relabelled, rounds

        unshuffled, found = trial(data.labels, scheme.random_state), []
        batch = _batch_size(model, *unshuffled)
        with task("Shuffling the labels", count):
            for start in range(0, count, batch):
                some = [trial(shuffle(), random) for _ in range(min(batch, count - start))]
                with unwatched():
                    found += (_together if batch > 1 else _in_turn)(model, rule, some)
                advance(len(some))
        true = result.accuracy, result.mean_cost
        if len(data) != result.rows:  # where the rows are a sample, so is the comparison
            (true,) = _in_turn(model, rule, [unshuffled])
    accuracies, costs = np.array(found).T
    by_cost = () if rule.costs is None else (true[1], costs)
    return PermutationTest(true[0], accuracies, data.groups is not None, *by_cost)


def _rule_for_shuffles(result: Evaluation, rule: DecisionRule) -> DecisionRule:
    """Units of unequal weight change the classes' shares when they exchange labels, and with them
    the accuracy of guessing. Shuffles then keep the true table's prior and its class shares."""
    data, rule = result.data, replace(rule, error_rate=None, unknown_rate=None)
    if rule.priors is not None or (data.groups is None and data.weights is None):
        return rule
    weights: Array = data.kernel_weights
    if data.groups is not None:
        weights = np.bincount(data.groups, data.weights)[one_class_groups(data.labels, data.groups)]
    if len(np.unique(weights[weights > 0])) < 2:
        return rule
    priors = None if result.fold_priors is None else result.fold_priors.mean(axis=0)
    return replace(rule, priors=priors, shares=data.class_shares)


def _on_test(result: Evaluation, data: Labelled) -> Outcome:
    """The result's own decisions against these labels, with the classes at its shares."""
    shares = result.data.class_shares
    shares *= 1.0 if result.stakes.class_weights is None else result.stakes.class_weights
    stakes = Stakes(ratio(shares, data.class_shares), result.stakes.costs)
    tally = Tally.of(result.probabilities, result.decisions, data.in_folds(None), stakes)
    return tally.mean(HITS), tally.mean(COST)


def _shuffler(data: Labelled, random: np.random.Generator) -> Callable[[], Ints]:
    labels, groups = data.labels, data.groups
    if groups is None:
        return lambda: random.permutation(labels)
    groups = ints(np.unique(groups, return_inverse=True)[1])
    label_of = np.empty(groups.max() + 1, np.int32)
    label_of[groups] = labels
    pure = one_class_groups(labels, groups)
    mixed = np.flatnonzero(~pure[groups])
    mixed = mixed[np.argsort(groups[mixed], kind="stable")]

    def shuffle() -> Ints:
        exchanged = label_of.copy()
        exchanged[pure] = random.permutation(label_of[pure])
        shuffled: Ints = exchanged[groups]
        shuffled[mixed] = labels[mixed[np.argsort(groups[mixed] + random.random(len(mixed)))]]
        return shuffled

    return shuffle


def _in_turn(model: Any, rule: DecisionRule, trials: list[Trial]) -> list[Outcome]:
    tallies = (held_out_scores([model], *trial, rule)[0][0].tally for trial in trials)
    return [(tally.mean(HITS), tally.mean(COST)) for tally in tallies]


def _batch_size(model: Any, dataset: Dataset, rounds: list[Round]) -> int:
    """How many shuffles to summarise in one pass, as copies of the table in their own folds."""
    data, count = dataset.sample.data, rounds[0].count
    alike = all(each.count == count and not each.training for each in rounds)
    if is_foreign(model) or not (model.from_summaries and alike):
        return 1
    if model.needs_calibration or model.threshold:
        return 1
    most = min(term.most_folds(data) for term in make_plan(model, data).terms)
    return max(min(most // (32 * count), PIECE // (len(data) * data.block.width)) // len(rounds), 1)


def _together(recipe: Recipe, rule: DecisionRule, trials: list[Trial]) -> list[Outcome]:
    """As `_in_turn`, from one pass over all the trials' rounds."""
    runs = [(dataset, *each) for dataset, rounds in trials for each in enumerate(rounds)]
    data, count, copies = runs[0][0].sample.data, runs[0][2].count, len(runs)
    which = ints(np.arange(copies).repeat(len(data)))
    folds = np.concatenate([each.folds for *_, each in runs]) * copies + which
    tiled = data[np.tile(np.arange(len(data)), copies)].in_folds(folds, count * copies)
    tiled = replace(tiled, labels=np.concatenate([run[0].sample.data.labels for run in runs]))
    plan, out = make_plan(recipe, data), np.empty((len(tiled), len(data.classes)))
    models: Sequence[Model]
    models = estimate(recipe, plan, summarize(plan, tiled).complements(copies=copies))
    models = models if rule.priors is None else [*map(rule.under_priors, models)]
    score_folds(models, tiled.block, folds, out, n_jobs=1)
    by_fold, sums = np.array(priors_and_weights(models)), []
    for at, (dataset, repeat, each) in enumerate(runs):
        rows = dataset.sample.data.in_folds(each.folds, count)
        probabilities = out[at * len(data) : (at + 1) * len(data)]
        ratios = count_ratios(dataset, repeat, each)
        corrections = prior_corrections(ratios, *by_fold[:, at::copies].copy())
        decisions = rule.decide(models[0], probabilities, rows, corrections)
        decisions = np.full(len(rows), -1, np.int32) if decisions is None else decisions
        totals = None if rule.shares is None else rows.class_shares
        stakes = rule.stakes(data.classes, data.classes, totals)
        sums.append(Tally.of(probabilities, decisions, rows.in_folds(None), stakes).sums)
    by_trial = np.reshape(sums, (len(trials), -1, sums[0].shape[1])).sum(axis=1)
    return [(each[HITS] / each[WEIGHT], each[COST] / each[WEIGHT]) for each in by_trial]
