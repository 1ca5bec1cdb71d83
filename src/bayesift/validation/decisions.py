"""How decisions turn out on held-out rows: their cost, and whether the stated rates hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesift import text
from bayesift.arrays import Array, Floats, Ints, ints, ratio
from bayesift.errors import InputError
from bayesift.model.costs import Costs, check_costs
from bayesift.model.decision import UNKNOWN, Policy, with_priors
from bayesift.model.model import Model
from bayesift.model.operating_point import OperatingPoint
from bayesift.model.priors import Priors, check_priors
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.text import Section, Table
from bayesift.validation.fold_priors import reweighted
from bayesift.validation.tally import COST, HITS, Stakes, Tally


@dataclass(frozen=True)
class DecisionOutcomes:
    """Means over held-out rows, whose classes are weighted to the priors if any were given.

    `blind_cost` is that of the best decision that ignores the row. `coverage` is the share whose
    candidates hold the true class, and `false_alarms` the share of trained classes called unknown.
    """

    mean_cost: float
    blind_cost: float
    accuracy: float
    coverage: float
    unsure: float
    false_alarms: float
    error_rate: float | None
    unknown_rate: float | None
    shifted: bool

    def sections(self) -> list[Section]:
        rows = [
            ["Mean cost", text.decimal(self.mean_cost), ""],
            ["Mean cost of the best fixed decision", text.decimal(self.blind_cost), ""],
            ["Decisions that were right", text.percent(self.accuracy), ""],
        ]
        if self.error_rate is not None:
            promise = text.percent(1 - self.error_rate)
            rows += [["True class among the candidates", text.percent(self.coverage), promise]]
            rows += [["Unsure", text.percent(self.unsure), ""]]
        if self.unknown_rate is not None:
            promise = text.percent(self.unknown_rate)
            rows += [["Wrongly called unknown", text.percent(self.false_alarms), promise]]
        title = "Decisions" + ", with the classes weighted to the priors" * self.shifted
        width = 2 if self.error_rate is self.unknown_rate is None else 3
        return [Table(title, ["", "Held out", "Asked for"][:width], [row[:width] for row in rows])]

    def to_dict(self) -> dict[str, Any]:
        names = ["mean_cost", "blind_cost", "accuracy"]
        names += ["error_rate", "coverage", "unsure"] * (self.error_rate is not None)
        names += ["unknown_rate", "false_alarms"] * (self.unknown_rate is not None)
        return {"decisions": {name: getattr(self, name) for name in names}}


def at_thresholds(
    points: Sequence[OperatingPoint], probabilities: Floats, folds: Ints, known: Ints
) -> Ints:
    """Each row's decision at its own fold's operating point. `known` has the places of the models'
    two classes among those of the probabilities."""
    with np.errstate(divide="ignore"):
        odds = np.log(probabilities[:, known[1]]) - np.log(probabilities[:, known[0]])
    shifts = np.array([point.shifts[1] - point.shifts[0] for point in points])
    decisions: Ints = known[1 * (odds + shifts[folds] > 0)]
    return decisions


@dataclass(frozen=True)
class DecisionRule:
    """The keywords of `decide`. It is false if none was given.

    Scores are weighted to the class `shares`, which are the priors wherever a user gives those.
    """

    priors: Priors = None
    costs: Costs = None
    error_rate: float | None = None
    unknown_rate: float | None = None
    shares: Priors = None

    @staticmethod
    def of(priors: Priors = None, **settings: Any) -> "DecisionRule":
        return DecisionRule(priors, shares=priors, **settings)

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def has_rates(self) -> bool:
        return self.error_rate is not None or self.unknown_rate is not None

    def under_priors(self, model: Model) -> Model:
        return with_priors(model, self.priors)

    def stakes(self, classes: Array, trained: Array, totals: Floats | None) -> Stakes:
        """For rows of `classes` and models of the `trained` ones. With `shares`, it needs the
        `totals` of each class's tested weight."""
        if self.costs is None and totals is None:
            return Stakes()
        known, costs, weights = class_positions(trained.tolist(), classes), None, None
        if self.costs is not None:
            costs = 1 - np.eye(len(classes))
            costs[np.ix_(known, known)] = check_costs(self.costs, trained)
        if totals is not None:
            shares = np.zeros(len(classes))
            shares[known] = check_priors(self.shares, trained) * (totals[known] > 0)
            if not shares.any():
                raise InputError(
                    "No tested row has a class with a prior above 0. Check the priors."
                )
            weights = ratio(shares / shares.sum() * totals.sum(), totals)
        return Stakes(weights, costs)

    def decide(
        self, model: Model, probabilities: Floats, data: Labelled, corrections: Floats | None
    ) -> Ints | None:
        """Each row's place among the classes of `data`, or None if that is its most probable class.

        `corrections` multiply the prior of each fold. `model` is that of any of the folds. It is
        also None where each fold has chosen a threshold, which no prior moves: see `at_thresholds`.
        """
        point = model.operating_point if self.costs is None else None
        if point and point.is_chosen:
            return None
        if corrections is not None and data.folds is not None:
            probabilities = reweighted(probabilities, corrections, data.folds)
        if self.costs is not None or point:
            known = class_positions(model.classes.tolist(), data.classes)
            with np.errstate(divide="ignore"):
                scores = np.log(probabilities.take(known, axis=1))
            return known[Policy.of(model, costs=self.costs).choose(scores)[1]]
        return None if corrections is None else ints(probabilities.argmax(axis=1))

    def totals(self, models: Sequence[Model], data: Labelled, folds: Ints) -> Floats:
        """Class x (rows, covered, unsure, of a trained class, false alarm), with each row decided
        by the model of its fold. The rows may have classes that the models lack."""
        known = class_positions(models[0].classes.tolist(), data.classes)
        totals, rates = np.zeros((len(data.classes), 5)), (self.error_rate, self.unknown_rate)
        for fold, model in enumerate(models):
            tested = data[np.flatnonzero(folds == fold)]
            decided = Policy.of(model, None, self.costs, *rates).decide(tested.block)
            truth = tested.labels[:, None] == known
            trained = truth[:, model.weight > 0].any(axis=1)
            outcomes = (
                np.ones(len(tested)),
                (decided.candidates & truth).any(axis=1),
                np.count_nonzero(decided.candidates, axis=1) > 1,
                trained,
                trained & (decided.status == UNKNOWN),
            )
            weights = 1.0 if tested.weights is None else tested.weights
            totals += np.column_stack(
                [np.bincount(tested.labels, weights * each, len(totals)) for each in outcomes]
            )
        return totals

    def outcomes(
        self, tally: Tally, stakes: Stakes, totals: Floats | None, decidable: Ints
    ) -> DecisionOutcomes:
        """From the `totals` over all the rows, if a rate was asked for. `decidable` has the places
        of the classes that the models were trained on."""
        weights = 1.0 if stakes.class_weights is None else stakes.class_weights
        shares = tally.confusion.sum(axis=0) * weights
        shares /= shares.sum()
        blind = (1 - shares if stakes.costs is None else shares @ stakes.costs)[decidable].min()
        covered, unsure, usual, alarms = tally.mean(HITS), 0.0, 1.0, 0.0
        if totals is not None:
            sums = (totals.T * weights).sum(axis=1)
            covered, unsure, usual, alarms = (sums[1:] / sums[0]).tolist()
        means = tally.mean(HITS), covered, unsure, alarms / usual if usual else math.nan
        asked = self.error_rate, self.unknown_rate, self.shares is not None
        return DecisionOutcomes(tally.mean(COST), float(blind), *means, *asked)
