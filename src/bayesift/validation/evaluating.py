"""The pipeline run on training rows and scored on others, for several models and any dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, ints
from bayesift.errors import InputError, listing, tell_of
from bayesift.fitting.pipeline import FoldModels, cross_train, prepare_sample, train
from bayesift.model.levels import for_schema
from bayesift.model.model import Model
from bayesift.model.operating_point import aim_of
from bayesift.progress import task
from bayesift.recipes.catalogue import recipe_of
from bayesift.sources.dataset import Dataset, Trained, UnitsInSample
from bayesift.sources.passes import Part
from bayesift.sources.periods import Periods, Times, split_by_time
from bayesift.sources.row_values import RowValues
from bayesift.sources.splits import MOST_FOLDS, Round
from bayesift.sources.thinned import for_scoring
from bayesift.table.checks.near_copies import INTERPOLATED
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions, sorted_classes
from bayesift.table.levels import with_rare_level
from bayesift.table.positive import positive_class
from bayesift.table.values import Distinct
from bayesift.validation.date_check import forward_difference
from bayesift.validation.decisions import DecisionRule
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.foreign import Fitted, is_foreign, name_of, refitted, table_for
from bayesift.validation.held_out import HeldOutScores, Scorer
from bayesift.validation.origin import Origin
from bayesift.validation.out_of_fold import AnswersInBlocks
from bayesift.validation.overlap import without_overlap
from bayesift.validation.panel import PanelStudy, panels_of
from bayesift.validation.subgroups import Grouping, SubgroupTotals
from bayesift.validation.units import UnitMoments, effective_size, share_in_one_class_groups

SAMPLED = (
    "The scores count all {:,} rows. The AUC, the curves and any list of rows come from a random "
    "sample of {:,}."
)


@dataclass(frozen=True)
class Scheme:
    """The settings of `evaluate` that are not about the table."""

    cv: Any = 10
    repeats: int = 1
    random_state: Any = 0
    positive: Any = None
    rule: DecisionRule = field(default_factory=DecisionRule)
    by: Any = None
    time: Any = None

    def groupings(self, dataset: Dataset) -> list[Grouping]:
        """For `by`. A table in blocks has its spellings once a pass has been made."""
        if self.by is None:
            return []
        values = RowValues.of(self.by, "by", dataset)
        return [Grouping("by_group", values.name, values.levels)]


def held_out_scores(
    models: Sequence[Any],
    dataset: Dataset,
    rounds: Sequence[Round],
    rule: DecisionRule,
    groupings: Callable[[], Sequence[Grouping]] = list,
) -> tuple[list[HeldOutScores], Dataset]:
    """Each model's scores on the rounds that the dataset has been split into, and the dataset
    whose sample has their answers."""
    ours = [at for at, model in enumerate(models) if not is_foreign(model)]
    panels: list[list[Sequence[str]]] = [[] for _ in models]

    def batches() -> Iterator[list[FoldModels]]:
        for at in sorted(set(range(len(models))) - set(ours)):
            yield from refitted(at, models[at], dataset, rounds)
        for batch in cross_train([models[at] for at in ours], dataset, rounds):
            for each in batch:
                if models[at := ours[each.position]].max_columns is not None:
                    panels[at] += panels_of(each.models)
            yield [each._replace(position=ours[each.position]) for each in batch]

    fitted: Iterator[list[FoldModels]] = batches()
    fitted, tested = chain([next(fitted)], fitted), dataset  # its pass draws the sample
    if len(ours) == len(models) and all(_is_k_fold(each) for each in rounds):
        tested = for_scoring(dataset)
    if dataset.in_memory and not tested.in_memory:
        fitted = _by_repeat(fitted)
    positive = None
    if any(aim_of(models[at].settings()) for at in ours):
        shares = dataset.in_proportion(dataset.sample.data).class_shares
        positive = positive_class(dataset.classes.tolist(), None, shares)
    found = Scorer(rounds, rule, None, groupings(), positive).run(fitted, tested)
    return [replace(found[at], panels=panels[at]) for at in range(len(models))], tested


def _is_k_fold(splits: Round) -> bool:
    """Whether the models of all its folds can be held at once, and test every row."""
    return splits.count <= MOST_FOLDS and not splits.training


def _by_repeat(batches: Iterable[list[FoldModels]]) -> Iterator[list[FoldModels]]:
    """The runs of folds of each model and repeat as one, as a table in blocks is scored."""
    for key, runs in groupby(chain.from_iterable(batches), lambda run: run[:2]):
        yield [FoldModels(key[0], key[1], 0, [model for run in runs for model in run.models])]


def _may_recognise_rows(model: Any) -> bool:
    """A few summaries of very many rows cannot, and take less time than a thorough search."""
    return is_foreign(model) or model.needs_calibration or not model.from_summaries


def cross_validate(models: Sequence[Any], dataset: Dataset, scheme: Scheme) -> list[Evaluation]:
    prepare_sample([model for model in models if not is_foreign(model)], dataset)
    dataset.find_copies(thorough=any(map(_may_recognise_rows, models)))
    try:
        return _cross_validate(models, dataset, scheme)
    except UnitsInSample as found:
        pairs = zip(models, _cross_validate(models, found.sample, scheme), strict=True)
    return [replace(result, final=partial(train, copy(model), dataset)) for model, result in pairs]


def _cross_validate(models: Sequence[Any], dataset: Dataset, scheme: Scheme) -> list[Evaluation]:
    if dataset.interpolated:
        raise InputError(f"No folds can test this table fairly. {INTERPOLATED} {dataset.opt_out}")
    scheme.groupings(dataset)  # a wrong name is refused before any fit
    if scheme.time is not None:
        time = RowValues.of(scheme.time, "time", dataset)
        return _forward(models, scheme, dataset, time.times, time.name, scheme.cv)
    rounds, words = dataset.split(scheme.cv, scheme.repeats, scheme.random_state)
    results = _in_rounds(models, dataset, scheme, rounds, words)
    if rounds[0].given:
        return results
    return [_with_dates(*each, dataset, scheme) for each in zip(models, results, strict=True)]


def _forward(
    models: Sequence[Any], scheme: Scheme, dataset: Dataset, times: Times, name: str, count: int
) -> list[Evaluation]:
    splits, words, periods = split_by_time(dataset, times, name, count)
    by_period = Grouping("by_period", "period", partial(_periods_of, periods))
    results = _in_rounds(models, dataset, scheme, [splits], words, by_period)
    return [replace(result, forward=splits) for result in results]


def _periods_of(periods: Periods, part: Part) -> Distinct:
    """A row that is not tested has the fold -1, and so the last period, where it is not counted."""
    return ints(periods.of_folds()[part.folds[0]]), periods.names()


def _with_dates(model: Any, result: Evaluation, dataset: Dataset, scheme: Scheme) -> Evaluation:
    """With a finding, if a model of bayesift does clearly otherwise on later rows."""

    def forward(rows: Dataset, times: Times, name: str, count: int) -> Evaluation:
        return _forward([model], replace(scheme, by=None), rows, times, name, count)[0]

    if is_foreign(model) or not (difference := forward_difference(result, dataset, forward)):
        return result
    tell_of([difference.sentence()])
    return replace(result, findings=(difference, *result.findings))


def _in_rounds(
    models: Sequence[Any],
    dataset: Dataset,
    scheme: Scheme,
    rounds: Sequence[Round],
    words: str,
    *groupings: Grouping,
) -> list[Evaluation]:
    """Of a dataset that has been split into these rounds."""
    if dataset.in_memory:
        positive_class(dataset.classes.tolist(), scheme.positive)
    with task("Validating", len(models) * sum(each.count for each in rounds)):
        found, tested = held_out_scores(
            models, dataset, rounds, scheme.rule, lambda: [*groupings, *scheme.groupings(dataset)]
        )
    first = rounds[0]
    share = 1 / (first.count - 1) if not first.training else None
    share = share or np.count_nonzero(first.folds >= 0) / sum(map(len, first.training))
    results = []
    for model, scores in zip(models, found, strict=True):
        result = _evaluation(model, words, dataset, tested, scores, scheme)
        final = None if is_foreign(model) else partial(train, copy(model), dataset)
        again = partial(_in_rounds, dataset=dataset, scheme=scheme, rounds=rounds, words=words)
        panel = PanelStudy.of(model, dataset, scores.panels, again)
        results.append(replace(result, test_share=share, final=final, panel=panel))
    return results


def on_test(
    models: Sequence[Any], dataset: Dataset, open_test: Callable[[Trained], Dataset], scheme: Scheme
) -> list[Evaluation]:
    """Fit to the dataset, and score on that which open_test(what was trained) gives."""
    trained = {
        at: train(model, dataset) for at, model in enumerate(models) if not is_foreign(model)
    }
    schema = with_rare_level(dataset.schema)  # each model has levels of its own
    like: Trained = dataset
    if trained:  # the sample, which the schema needed, may have shown subjects since the fit
        first = trained[min(trained)]
        like = replace(first, schema=schema, details={**first.details, **dataset.details})
    test = without_overlap(dataset, open_test(like))
    test.find_copies()
    whole, test = test, for_scoring(test) if len(trained) == len(models) else test
    classes = _all_classes(like.classes, test.classes, test)
    scheme = replace(scheme, positive=_positive(classes, like, scheme))
    batch = []
    for at, model in enumerate(models):
        if at not in trained:
            tables = table_for(model, dataset, dataset), table_for(model, test, dataset)
            fitted: Any = Fitted.of(model, tables[0], dataset.sample.data, tables[1])
        batch.append(
            FoldModels(at, 0, 0, [for_schema(trained[at], schema) if at in trained else fitted])
        )
    again = partial(on_test, dataset=dataset, open_test=open_test, scheme=scheme)
    scorer = Scorer((), scheme.rule, classes, scheme.groupings(whole))
    found = scorer.run([batch], test)
    words = f"a test table, after fitting to {dataset.rows:,} rows"
    return [
        replace(
            _evaluation(model, words, dataset, test, found[at], scheme, classes),
            final=partial(trained.get, at),
            panel=PanelStudy.of(model, dataset, panels_of([trained.get(at)]), again),
        )
        for at, model in enumerate(models)
    ]


def on_new_rows(model: Model, test: Dataset, scheme: Scheme) -> Evaluation:
    """Score a fitted model as it is, on a dataset that was opened for it."""
    groupings, test = scheme.groupings(test), for_scoring(test)
    classes = _all_classes(model.classes, test.classes, test)
    scheme = replace(scheme, positive=_positive(classes, model, scheme), random_state=None)
    batch = [FoldModels(0, 0, 0, [for_schema(model, test.schema)])]
    scores = Scorer((), scheme.rule, classes, groupings).run([batch], test)[0]
    words = "a test on new rows, with nothing refitted"
    result = _evaluation(recipe_of(model), words, test, test, scores, scheme, classes)
    return replace(result, final=partial({0: model}.get, 0))


def _positive(classes: Array, trained: Trained, scheme: Scheme) -> Any:
    """The rarer class is so in training, whatever a test table happens to hold."""
    if scheme.positive is not None:
        return positive_class(classes.tolist(), scheme.positive)
    if scheme.rule.priors is not None or len(trained.classes) != len(classes):
        return None
    if isinstance(trained, Dataset):
        return positive_class(classes.tolist(), None, trained.sample.data.class_shares)
    assert isinstance(trained, Model)
    return positive_class(classes.tolist(), None, trained.weight)


def _evaluation(
    model: Any,
    words: str,
    dataset: Dataset,
    tested: Dataset,
    found: HeldOutScores,
    scheme: Scheme,
    classes: Array | None = None,
) -> Evaluation:
    """Scores from all the rows that were `tested`, beside their sample."""
    sample, foreign, points = tested.sample, is_foreign(model), found.answers.points
    data = tested.in_proportion(Scorer(classes=classes).rows_of(sample))
    rows, weight, effective_rows, units = _sizes(found, tested, data)
    if tested.is_sampled:
        tested.note([SAMPLED.format(rows, len(data))])
    trained = data.classes if tested.cleaner.classes is None else tested.cleaner.classes
    origin, findings = Origin.of(dataset, tested), []
    if scheme.rule:
        known, rates = class_positions(trained.tolist(), data.classes), found.scores[0].rates
        findings.append(scheme.rule.outcomes(found.tally, found.stakes, rates, known))
    return Evaluation(
        name=name_of(model) if foreign else model.name,
        scheme="a test on its own training rows" if origin.has_training_rows else words,
        data=data,
        probabilities=found.answers.probabilities,
        decisions=found.answers.decisions,
        folds=sample.folds[0] if sample.folds else np.zeros(len(data), np.int32),
        tally=found.tally,
        rows=rows,
        weight=weight,
        effective_rows=effective_rows,
        units=units,
        test_share=0.0,
        random_state=scheme.random_state,
        positive=trained.tolist()[points[0].positive] if points else scheme.positive,
        probabilistic=not foreign or hasattr(model, "predict_proba"),
        origin=origin,
        findings=tuple(findings),
        stakes=found.stakes,
        fold_priors=found.answers.priors,
        points=points,
        expansion=_expansion(tested, data) if tested.is_sampled else None,
        subgroup_totals=_subgroup_totals(found),
        answers_in_blocks=AnswersInBlocks(found.answer, tested) if found.answer else None,
    )


def _sizes(
    found: HeldOutScores, tested: Dataset, sample: Labelled
) -> tuple[int, float, float, UnitMoments]:
    """The distinct rows that were tested, their weight, their effective number, and their units."""
    first, folds = found.scores[0].rows, tested.sample.folds
    by_row, units = _moments(found, sample)
    size = effective_size(by_row, units, share_in_one_class_groups(sample))
    weight = max(first.weight, first.units)
    if not folds or folds[0].min() >= 0:
        return tested.rows, weight, size, units
    if tested.is_sampled:
        return int(first.units), weight, size, units
    # Listed splits may test other rows in later rounds.
    weights = sample.row_weights[reduce(np.logical_or, (each >= 0 for each in folds))]
    counted = int(np.count_nonzero(weights))
    return len(weights), max(float(weights.sum()), counted), size * counted / first.units, units


def _expansion(tested: Dataset, sample: Labelled) -> Floats:
    """For each class, the table's rows for each one of the sample."""
    counts, by_class = np.zeros(len(sample.classes)), tested.class_counts
    counts[class_positions([*by_class], sample.classes)] = [*by_class.values()]
    expansion: Floats = counts.clip(1) / np.bincount(sample.labels, minlength=len(counts)).clip(1)
    return expansion


def _subgroup_totals(found: HeldOutScores) -> dict[str, tuple[SubgroupTotals, int]]:
    """Summed over the repeats, with the first one's sample."""
    by_grouping = zip(*(scores.subgroups for scores in found.scores), strict=True)
    return {
        grouping.key: (
            replace(reduce(SubgroupTotals.merge, each), sampled=each[0].sampled),
            len(each),
        )
        for grouping, each in zip(found.groupings, by_grouping, strict=True)
    }


def _moments(found: HeldOutScores, sample: Labelled) -> tuple[UnitMoments, UnitMoments]:
    """Of the first repeat's rows, and of its units. A test table in blocks has no numbers for its
    groups, so its sample stands for it, which errs toward a wider interval."""
    first = found.scores[0]
    if first.groups is not None:
        return first.rows, UnitMoments.of(*first.groups)
    if sample.groups is None:
        return first.rows, first.rows
    weights = found.stakes.row_weights(sample)
    weights = np.ones(len(sample)) if weights is None else weights
    hits = weights * (found.answers.decisions == sample.labels)
    totals = np.array([np.bincount(sample.groups, each) for each in (weights, hits)])
    return UnitMoments.of(weights, hits), UnitMoments.of(*totals)


def _all_classes(trained: Array, tested: Array, test: Dataset) -> Array:
    """The trained classes, and those of a test table that match none of them."""
    new = tested[class_positions(tested.tolist(), trained) < 0]
    if len(new) == len(tested):
        raise InputError(
            f"The test table's labels are {listing(new)}, and the model's classes are "
            f"{listing(trained)}. Spell them alike."
        )
    if not len(new):
        return trained
    test.note([f"No training row has the label {listing(new)}: its test rows count as errors."])
    return sorted_classes(trained.tolist() + new.tolist())
