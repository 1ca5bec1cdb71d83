"""Scoring the models of folds, or of a test table, on the rows that they have not seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.compute.threads import spans
from bayesift.fitting.crossfit import score_folds
from bayesift.fitting.pipeline import FoldModels
from bayesift.fitting.summarizing import priors_and_weights
from bayesift.model.decision import with_aim
from bayesift.model.model import Model
from bayesift.model.operating_point import OperatingPoint, aim_of
from bayesift.progress import advance
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part, together
from bayesift.sources.splits import Round
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.table.recoding import recoded
from bayesift.table.values import Distinct
from bayesift.validation.decisions import DecisionRule, at_thresholds
from bayesift.validation.fold_priors import count_ratios, prior_corrections
from bayesift.validation.out_of_fold import Answered
from bayesift.validation.subgroups import Grouping, SubgroupTotals
from bayesift.validation.tally import HITS, Stakes, Tally
from bayesift.validation.units import UnitMoments

MOST_PROBABILITIES = 2**21  # held at once for a block, which many classes would far outgrow


class Scores(NamedTuple):
    """Mergeable totals of one repeat. `rows` takes each row as a unit.

    `groups` is 2 x groups: the weight of each one's tested rows, and of those decided rightly.
    `rates` are the totals of `DecisionRule`. Both are for the first repeat alone. `subgroups` has
    an item for each of the scorer's groupings.
    """

    tally: Tally
    rows: UnitMoments
    groups: Floats | None = None
    rates: Floats | None = None
    subgroups: tuple[SubgroupTotals, ...] = ()

    def merge(self, other: "Scores") -> "Scores":
        def added(ours: Floats | None, theirs: Floats | None) -> Floats | None:
            return None if ours is None or theirs is None else ours + theirs

        return Scores(
            self.tally.merge(other.tally),
            self.rows.merge(other.rows),
            added(self.groups, other.groups),
            added(self.rates, other.rates),
            tuple(map(SubgroupTotals.merge, self.subgroups, other.subgroups)),
        )


@dataclass
class Answers:
    """What the folds' models said in one repeat, with NaN and -1 for a row that none tested.

    `priors` and training `weights` are folds x classes, and None for a test table or another
    library's classifier. `rates` are the totals of `DecisionRule`, and `points` the folds'
    operating points.
    """

    probabilities: Floats
    decisions: Ints
    priors: Floats | None = None
    weights: Floats | None = None
    rates: Floats | None = None
    points: tuple[OperatingPoint, ...] = ()

    @staticmethod
    def blank(rows: int, classes: int) -> "Answers":
        return Answers(np.full((rows, classes), np.nan), np.full(rows, -1, np.int32))


@dataclass
class HeldOutScores:
    """How one model did: `scores` by repeat, and the first repeat's `answers` for the sample.

    Of a table in blocks, `answer` gives those for any part.
    """

    answers: Answers
    stakes: Stakes
    scores: list[Scores] = field(default_factory=list)
    groupings: Sequence[Grouping] = ()
    answer: Callable[[Part], Answered] | None = None
    panels: Sequence[Sequence[str]] = ()  # the columns that each fold chose

    @property
    def tally(self) -> Tally:
        return reduce(Tally.extend, (each.tally for each in self.scores))


# For each repeat in turn: its last run of models, its answers if it is the first, and its scores.
Scored = Iterator[tuple[FoldModels, Answers | None, Scores]]


@dataclass(frozen=True, eq=False)
class Scorer:
    """A test table has no `rounds`, and may have more `classes` than the models.

    Each of the `groupings` gets scores for its subgroups. `positive` is the whole table's class,
    for folds that have a threshold. The fields after it are filled from the dataset when it is
    `run`. `ratios` has each repeat's `count_ratios`, and `sampled` the sample's positions.
    """

    rounds: Sequence[Round] = ()
    rule: DecisionRule = field(default_factory=DecisionRule)
    classes: Array | None = None
    groupings: Sequence[Grouping] = ()
    positive: Any = None
    groups: int = 0
    stakes: Stakes = field(default_factory=Stakes)
    ratios: Sequence[Floats | None] = ()
    sampled: Array | None = None

    def run(
        self, batches: Iterable[list[FoldModels]], dataset: Dataset
    ) -> dict[int, HeldOutScores]:
        """By each model's position. A table in blocks takes one pass for each batch."""
        batches = iter(batches)
        opening = next(batches)  # the pass that fits it also draws the sample
        scorer = self._for_table(dataset, opening[0].models[0].classes)
        batches, results = chain([opening], batches), dict[int, HeldOutScores]()
        scored = scorer._in_memory if dataset.in_memory else scorer._in_blocks
        for fitted, answers, scores in scored(batches, dataset):
            if answers:
                answer = None if dataset.in_memory else partial(scorer._answer_part, fitted)
                results[fitted.position] = HeldOutScores(
                    answers, scorer.stakes, [], self.groupings, answer
                )
            results[fitted.position].scores.append(scores)
        return results

    def _for_table(self, dataset: Dataset, trained: Array) -> "Scorer":
        """For the rows of a dataset that has been split, and models of the `trained` classes."""
        classes = dataset.classes if self.classes is None else self.classes
        totals = None if self.rule.shares is None else self._class_totals(dataset)
        return replace(
            self,
            sampled=dataset.sample.positions if self.groupings and not dataset.in_memory else None,
            groups=dataset.group_count,
            stakes=self.rule.stakes(classes, trained, totals),
            ratios=[count_ratios(dataset, *each) for each in enumerate(self.rounds)],
        )

    def _class_totals(self, dataset: Dataset) -> Floats:
        """The tested weight of each class, summed over the repeats."""

        def work(part: Part) -> Floats:
            data = self.rows_of(part)
            tests = np.sum([each >= 0 for each in part.folds or [data.labels]], axis=0)
            weights = tests * (1.0 if data.weights is None else data.weights)
            return np.bincount(data.labels, weights, len(data.classes)).astype(np.float64)

        if not dataset.is_sampled:
            return work(dataset.sample)
        totals: Floats = dataset.reduce(Job(work, np.add), "Weighing the classes")
        return totals

    def _in_memory(self, batches: Iterable[list[FoldModels]], dataset: Dataset) -> Scored:
        """A repeat's folds come in runs, and its rows are decided once all have answered."""
        for each in chain.from_iterable(batches):
            if not each.first:
                data = self._in_folds(dataset.sample, each.repeat)
                answers = Answers.blank(len(data), len(data.classes))
            self._answer(each, data, dataset.sample.n_jobs, answers)
            advance(len(each.models))
            if each.first + len(each.models) == data.fold_count:
                scores = self._scores(each, data, answers)
                scores = self._by_subgroup(scores, data, answers, self._levels(dataset.sample))
                yield each, None if each.repeat else answers, scores

    def _in_blocks(self, batches: Iterable[list[FoldModels]], dataset: Dataset) -> Scored:
        """Here each item of a batch has all the folds of its repeat."""
        for batch in batches:
            jobs = [Job(partial(self._score_block, each), Scores.merge) for each in batch]
            for each, scores in zip(batch, dataset.reduce(together(jobs), "Scoring"), strict=True):
                answers = None
                if not each.repeat:
                    data = self._in_folds(dataset.sample, 0)
                    answers, _ = self._score(each, data, dataset.sample.n_jobs)
                advance(len(each.models))
                yield each, answers, scores

    def _score_block(self, fitted: FoldModels, part: Part) -> Scores:
        data = self._in_folds(part, fitted.repeat)
        classes = len(data.classes)  # each run has a confusion table, and must pay for it
        runs = spans(len(data), 1 + len(data) * classes // max(MOST_PROBABILITIES, classes**2))
        levels, sampled = self._levels(part), np.zeros(len(data), np.bool_)
        if self.sampled is not None and not fitted.repeat:
            sampled = np.isin(part.positions, self.sampled, assume_unique=True, kind="table")

        def work(rows: slice) -> Scores:
            answers, scores = self._score(fitted, run := data[rows], part.n_jobs)
            some = [(codes[rows], values) for codes, values in levels]
            return self._by_subgroup(scores, run, answers, some, sampled[rows])

        return reduce(Scores.merge, map(work, runs))

    def _levels(self, part: Part) -> list[Distinct]:
        return [grouping.levels(part) for grouping in self.groupings]

    def _by_subgroup(
        self,
        scores: Scores,
        data: Labelled,
        answers: Answers,
        levels: list[Distinct],
        sampled: Array | slice = slice(None),
    ) -> Scores:
        answered = answers.probabilities, answers.decisions, data, self.stakes, sampled
        pairs = zip(self.groupings, levels, strict=True)
        totals = (SubgroupTotals.of(grouping.name, own, *answered) for grouping, own in pairs)
        return scores._replace(subgroups=tuple(totals))

    def _answer_part(self, fitted: FoldModels, part: Part) -> Answered:
        answers, _ = self._score(fitted, data := self._in_folds(part, 0), part.n_jobs)
        return data, answers.probabilities, answers.decisions

    def _score(
        self, fitted: FoldModels, data: Labelled, n_jobs: int | None
    ) -> tuple[Answers, Scores]:
        answers = Answers.blank(len(data), len(data.classes))
        self._answer(fitted, data, n_jobs, answers)
        return answers, self._scores(fitted, data, answers)

    def _answer(self, fitted: FoldModels, data: Labelled, n_jobs: int | None, out: Answers) -> None:
        """For the rows that are in these folds."""
        assert data.folds is not None
        run, models = slice(fitted.first, fitted.first + len(fitted.models)), fitted.models
        rows, folds = None, data.folds
        if len(models) < data.fold_count or folds.min() < 0:
            rows = np.flatnonzero((folds >= run.start) & (folds < run.stop))
            data, folds = data[rows], folds[rows] - run.start
        if not isinstance(models[0], Model):
            rows = np.arange(len(data)) if rows is None else rows
            out.probabilities[rows], out.decisions[rows] = models[0].answers(rows, data.classes)
            return
        if (aimed := aim_of(models[0].settings)) or self.rule.priors is not None:
            models = [*map(self._as_used, models)]
        whole = out.probabilities if rows is None else None
        probabilities = _probabilities(models, data, folds, n_jobs, whole)
        if probabilities is not whole:
            out.probabilities[slice(None) if rows is None else rows] = probabilities
        points = [point for model in models if (point := model.operating_point)] if aimed else []
        if points and self.rule.costs is None:
            out.points += tuple(points)
            known = class_positions(models[0].classes.tolist(), data.classes)
            decided = at_thresholds(points, probabilities, folds, known)
            out.decisions[slice(None) if rows is None else rows] = decided
        if self.rule.has_rates and not fitted.repeat:
            totals = self.rule.totals(models, data, folds)
            out.rates = totals if out.rates is None else out.rates + totals
        if self.rounds:
            if out.priors is None or out.weights is None:
                out.priors, out.weights = np.zeros(data.shape), np.zeros(data.shape)
            out.priors[run], out.weights[run] = priors_and_weights(models)

    def _as_used(self, model: Model) -> Model:
        """A fold's rarer class need not be the table's, so a threshold is told which is meant."""
        if model.settings.get("positive") is None and aim_of(model.settings):
            model = with_aim(model, positive=self.positive)
        return self.rule.under_priors(model)

    def _scores(self, fitted: FoldModels, data: Labelled, answers: Answers) -> Scores:
        """Decide the tested rows, into `answers`, and add up how that turns out."""
        assert data.folds is not None
        rows: slice | Array = slice(None)
        if self.rounds and self.rounds[fitted.repeat].training:  # which may leave rows untested
            data = data[rows := np.flatnonzero(data.folds >= 0)]
        probabilities, decisions = answers.probabilities[rows], answers.decisions[rows]
        corrections = None
        if answers.priors is not None and answers.weights is not None:
            ratios = self.ratios[fitted.repeat]
            corrections = prior_corrections(ratios, answers.priors, answers.weights)
        if isinstance(model := fitted.models[0], Model):
            decided = self.rule.decide(self._as_used(model), probabilities, data, corrections)
            decisions = decisions if decided is None else decided
        tally = Tally.of(probabilities, decisions, data, self.stakes)
        answers.decisions[rows] = decisions
        by_unit = self._by_unit(data, decisions, tally, not fitted.repeat)
        return Scores(tally, *by_unit, answers.rates)

    def _in_folds(self, part: Part, repeat: int) -> Labelled:
        """A test table is one fold."""
        if not self.rounds:
            return self.rows_of(part).in_folds(np.zeros(len(part.data), np.int32))
        return self.rows_of(part).in_folds(part.folds[repeat], self.rounds[repeat].count)

    def rows_of(self, part: Part) -> Labelled:
        data = part.data
        return data if self.classes is None else recoded(data, data.schema, self.classes)

    def _by_unit(
        self, data: Labelled, decisions: Ints, tally: Tally, by_group: bool
    ) -> tuple[UnitMoments, Floats | None]:
        """The `rows` and `groups` of Scores."""
        if (weights := self.stakes.row_weights(data)) is None:
            count, right = float(len(data)), float(tally.sums[:, HITS].sum())
            rows = UnitMoments(count, count, right, count, right, right)
        else:
            rows = UnitMoments.of(weights, weights * (decisions == data.labels))
        if data.groups is None or not (self.groups and by_group):
            return rows, None
        hits = (decisions == data.labels) * (1.0 if weights is None else weights)
        totals = [np.bincount(data.groups, each, self.groups) for each in (weights, hits)]
        return rows, np.array(totals, np.float64)


def _probabilities(
    models: Sequence[Any], data: Labelled, folds: Ints, n_jobs: int | None, out: Floats | None
) -> Floats:
    """Rows x the classes of `data`, which may be more than the models have."""
    classes = models[0].classes
    alike = len(classes) == len(data.classes)
    own = out if alike and out is not None else np.empty((len(data), len(classes)))
    score_folds(models, data.block, folds, own, n_jobs=n_jobs)
    if alike:
        return own
    wider = np.zeros((len(data), len(data.classes)))
    wider[:, class_positions(classes.tolist(), data.classes)] = own
    return wider
