"""The result of validating one model."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesift import text
from bayesift.arrays import Array, Floats, Ints
from bayesift.model.model import Model
from bayesift.model.operating_point import OperatingPoint
from bayesift.sources.splits import Round
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.text import Section, Table
from bayesift.validation.calibration_line import CalibrationLine
from bayesift.validation.confusion import ConfusionStatistics, held_out_statistics, in_words
from bayesift.validation.fold_priors import under_one_prior
from bayesift.validation.intervals import UNDEFINED, Interval
from bayesift.validation.origin import Origin
from bayesift.validation.out_of_fold import AnswersInBlocks, answer_frame
from bayesift.validation.panel import PanelStudy
from bayesift.validation.subgroups import Subgroups, SubgroupTotals
from bayesift.validation.tally import BRIER, COST, HITS, LOG_LOSS, Stakes, Tally
from bayesift.validation.tested_rows import TestedRows
from bayesift.validation.thresholds import (
    Columns,
    ThresholdScan,
    as_frame,
    outcome_in_words,
    rate_intervals,
)
from bayesift.validation.units import UnitMoments, overlap_effect

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(text.Result):
    """A model's performance on held-out rows, as `evaluate` returns it.

    Scores are weighted means over all predictions of all repeats. A prediction is the decision
    that the given priors, costs or threshold make, and the classes are weighted to those priors.
    The log loss, the Brier score and the AUC are NaN for a classifier without probabilities.

    Attributes
    ----------
    name, scheme : str
        The model's name, and how it was validated, in words.
    accuracy, kappa : float
        The share of right predictions, and Cohen's kappa.
    accuracy_interval : (float, float)
        The 95% Clopper-Pearson interval, widened for groups, weights and the folds' overlap.
    mean_cost : float
        Under the given `costs`; without them, the share of errors.
    log_loss : float
        In nats, with probabilities held at 1e-15 or more.
    brier : float
        The squared error summed over the classes; with two, that of one class alone.
    auc : float
        The area under the ROC curve in the first repeat: the mean of one class against all, with
        one prior for all folds.
    auc_interval : (float, float)
        Its 95% interval: a score interval from DeLong's variance between independent units.
    intervals : dict from name to (float, float)
        The 95% intervals of the positive class's `sensitivity`, `specificity`,
        `positive_predictive_value` and `negative_predictive_value`. Empty without such a class.
    calibration_slope, calibration_intercept : float
        Of two classes. Honest probabilities have 1 and 0. A slope under 1 means that they are too
        sure, and an intercept over 0 that the positive class is commoner than they say.
    calibration_intervals : dict from name to (float, float)
        The 95% intervals of the `slope` and the `intercept`.
    thresholds : polars.DataFrame or None
        At the top shares of the rows and at round probabilities: `threshold`, `flagged`,
        `sensitivity`, `specificity`, `precision`, `negative_predictive_value`, `lift`,
        `net_benefit` and `net_benefit_of_all`, for the positive `class`, or else for each.
    decision_curve : polars.DataFrame or None
        The two net benefits at each hundredth.
    by_group, by_period : polars.DataFrame or None
        The scores for each value of `by`, and for each period of `time`.
    subgroups : dict
        What those two are made from.
    permutation_p_value : float
        NaN unless `permutations` were asked for.
    classes : ndarray of shape (classes,)
        The labels, sorted.
    confusion : ndarray of shape (classes, classes)
        Counts, with predictions in rows and the truth in columns, averaged over the repeats.
    statistics : ConfusionStatistics
        Sensitivity, specificity and the other statistics of that table.
    rows : int
        The number of distinct rows that were tested.
    weight : float
        The sum of their weights.
    data : Labelled
        The encoded rows: all of them, or a sample if they were read in blocks.
    probabilities : ndarray of shape (len(data), classes)
        From each fold's model in the first repeat. A row that it did not test has NaN.
    ranking : ndarray of shape (len(data), classes)
        The same with one prior for all folds, so that rows can be ranked, as for a ROC curve.
    predictions, folds : ndarray of shape (len(data),)
        Each row's class and fold in the first repeat; None and -1 if it was not tested.
    cross_validated : bool
        Whether rows train the models that test each other, which widens the intervals.
    test_share : float
        A split's test rows over its training rows; 0 for a separate test table.
    model : Model or None
        The fit to all training rows, made when first wanted. None for another library's classifier.
    panel : PanelStudy or None
        With `max_columns`, two Polars tables: `frequencies` has the share of folds that chose each
        column, and `by_size` the scores of other sizes, which are validated when first wanted.
    findings : tuple
        Further results: how the decisions turn out, and the permutation test.
    """

    name: str
    scheme: str
    data: Labelled
    probabilities: Floats
    decisions: Ints
    folds: Ints
    tally: Tally
    rows: int
    weight: float
    effective_rows: float
    units: UnitMoments
    test_share: float
    random_state: Any = None
    positive: Any = None
    final: Callable[[], Model | None] | None = None
    probabilistic: bool = True
    origin: Origin = field(default_factory=Origin)
    panel: PanelStudy | None = None
    findings: tuple[Any, ...] = ()
    """Further results, such as a permutation test. Each has `sections()` and `to_dict()`."""
    stakes: Stakes = field(default_factory=Stakes)
    fold_priors: Floats | None = None
    """Folds x classes, for the first repeat of a classifier of bayesift."""
    points: tuple[OperatingPoint, ...] = ()
    """The operating point of each fold of the first repeat, if the model has one."""
    expansion: Floats | None = None
    """For each class, the table's rows for each one of `data`, if that is a sample."""
    subgroup_totals: Mapping[str, tuple[SubgroupTotals, int]] = field(default_factory=dict)
    """By the key of each grouping, its totals and the repeats that they are summed over."""
    answers_in_blocks: AnswersInBlocks | None = None
    forward: Round | None = None
    """The splits of the sample, if they are by time."""

    @property
    def classes(self) -> Array:
        return self.data.classes

    @cached_property
    def model(self) -> Model | None:
        return self.final() if self.final else None

    @property
    def accuracy(self) -> float:
        return self.tally.mean(HITS)

    @property
    def mean_cost(self) -> float:
        return self.tally.mean(COST)

    @property
    def log_loss(self) -> float:
        return self.tally.mean(LOG_LOSS) if self.probabilistic else math.nan

    @property
    def brier(self) -> float:
        score = self.tally.mean(BRIER) / (2 if len(self.classes) == 2 else 1)
        return score if self.probabilistic else math.nan

    @cached_property
    def ranking(self) -> Floats:
        return under_one_prior(self.probabilities, self.folds, self.fold_priors)

    @property
    def cross_validated(self) -> bool:
        return len(self.tally.sums) > 1 and self.forward is None

    def _tested(self, values: Any) -> Any:
        """Those of the rows that the first repeat tested."""
        return values if values is None or self.folds.min() >= 0 else values[self.folds >= 0]

    @cached_property
    def _rows(self) -> TestedRows:
        """Another library's classifier has no prior that could be taken out. Where its folds differ
        in their class counts, only rows of one fold are compared."""
        data, within = self.data, self.folds if self.fold_priors is None else None
        by_row = self.ranking, data.labels, self.decisions, data.weights, data.groups, within
        ranking, labels, decisions, weights, groups, folds = map(self._tested, by_row)
        basis = self.stakes.class_weights, self.expansion, self.cross_validated
        return TestedRows(ranking, labels, decisions, weights, groups, folds, *basis)

    @property
    def auc(self) -> float:
        return self._rows.auc if self.probabilistic else math.nan

    @property
    def auc_interval(self) -> Interval:
        return self._rows.auc_interval if self.probabilistic else UNDEFINED

    @cached_property
    def _positive(self) -> int | None:
        label = self.statistics.positive
        return None if label is None else int(class_positions([label], self.classes)[0])

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if self._positive is None:
            return {}
        rates = self.statistics.by_class[self.statistics.positive]
        return rate_intervals(
            self._rows, self._positive, rates, self.points[0].aim if len(self.points) > 1 else None
        )

    @cached_property
    def _line(self) -> CalibrationLine:
        if len(self.classes) != 2 or self._positive is None or not self.probabilistic:
            return CalibrationLine()
        rows, stated = self._rows, self._tested(self.probabilities)
        return CalibrationLine.of(
            stated, rows.labels, self._positive, rows.weights_at_priors, rows.groups
        )

    @property
    def calibration_slope(self) -> float:
        return self._line.slope

    @property
    def calibration_intercept(self) -> float:
        return self._line.intercept

    @property
    def calibration_intervals(self) -> dict[str, Interval]:
        return {"slope": self._line.slope_interval, "intercept": self._line.intercept_interval}

    def _scanned(self, columns: Callable[[ThresholdScan], Columns]) -> "pl.DataFrame | None":
        if not self.probabilistic:
            return None
        labels = self.classes.tolist()
        shown = range(len(labels)) if self._positive is None else [self._positive]
        return as_frame({labels[k]: columns(ThresholdScan(self._rows, k)) for k in shown})

    @cached_property
    def thresholds(self) -> "pl.DataFrame | None":
        return self._scanned(ThresholdScan.listed)

    @cached_property
    def decision_curve(self) -> "pl.DataFrame | None":
        return self._scanned(ThresholdScan.decision_curve)

    @cached_property
    def subgroups(self) -> dict[str, Subgroups]:
        def scored(key: str, totals: SubgroupTotals, repeats: int) -> Subgroups:
            ordered, codes = totals.in_order()
            return Subgroups(
                key,
                totals.name,
                ordered,
                repeats,
                self._tested(codes),
                self._rows,
                positive=self._positive,
                overlap=overlap_effect(self.statistics.table) if self.cross_validated else 1.0,
                counted=self.data.groups is None and self.units.are_counts,
                probabilistic=self.probabilistic,
                by_cost=self.stakes.costs is not None,
            )

        return {key: scored(key, *each) for key, each in self.subgroup_totals.items()}

    @property
    def by_group(self) -> "pl.DataFrame | None":
        return self.subgroups["by_group"].frame() if "by_group" in self.subgroups else None

    @property
    def by_period(self) -> "pl.DataFrame | None":
        return self.subgroups["by_period"].frame() if "by_period" in self.subgroups else None

    def write_predictions(self, path: str | os.PathLike[str]) -> None:
        """Write the first repeat's answer for each tested row, also of a table read in blocks.

        The columns are `row` (from 1), the table's identifiers, `fold`, `truth`, `prediction` and
        `p_<class>`.

        Parameters
        ----------
        path : str or path
            Its ending gives the format: .csv, .tsv, .xlsx, .parquet, .arrow or .jsonl.
        """
        from bayesift.files.writing import write_table

        if self.answers_in_blocks:
            write_table(self.answers_in_blocks(Path(path).parent), path)
            return
        numbers, names = self.origin.rows, self.origin.identifiers
        places = np.arange(len(self.data)) if numbers is None else numbers - 1
        answered = self.data.in_folds(self.folds), self.probabilities, self.decisions
        write_table(answer_frame(answered, places, {} if names is None else names.to_dict()), path)

    @property
    def predictions(self) -> Array:
        predictions: Array = self.classes[self.decisions]
        if (untested := self.folds < 0).any():
            predictions = predictions.astype(object)
            predictions[untested] = None
        return predictions

    @cached_property
    def statistics(self) -> ConfusionStatistics:
        """From the mean table of the repeats, which counts each row once. Rows of a group are not
        independent, so the interval and the test then use their effective sample size."""
        table = self.tally.confusion * (self.weight / self.tally.confusion.sum())
        basis = self.stakes.class_weights, self.effective_rows, self.cross_validated
        return held_out_statistics(table, self.classes.tolist(), self.positive, *basis)

    @property
    def confusion(self) -> Floats:
        return self.statistics.table

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return self.statistics.accuracy_interval

    @property
    def permutation_p_value(self) -> float:
        found = (finding.to_dict().get("permutation_p_value") for finding in self.findings)
        return next((float(p) for p in found if p is not None), math.nan)

    @property
    def kappa(self) -> float:
        return self.statistics.kappa

    def headline(self) -> str:
        accuracy = f"{self.accuracy:.1%} accurate{self.statistics.basis}"
        if self.stakes.costs is not None:
            accuracy = f"mean cost {self.mean_cost:.3g}, and {accuracy}"
        return (
            f"{self.name}: {accuracy} (95% interval {text.interval(self.accuracy_interval)}) "
            f"on {self.rows:,} rows, by {self.scheme}."
        )

    def scores(self) -> Table:
        own = ("Log loss", self.log_loss), ("Brier score", self.brier), ("AUC", self.auc)
        rows = self.statistics.overall() + [(name, text.decimal(value)) for name, value in own]
        rows += [("95% interval of the AUC", in_words(self.auc_interval))] * self.probabilistic
        for name, interval in self.calibration_intervals.items():
            if not math.isnan(value := getattr(self._line, name)):
                rows.append((f"Calibration {name}", f"{value:z.2f} ({in_words(interval, 2)})"))
        return Table(
            "Overall" + ", with the classes weighted" * self.statistics.at_priors, ["", ""], rows
        )

    def top_rows(self) -> list[Table]:
        """The lift and precision among the rows rated highest for the positive class, if any."""
        if self._positive is None or math.isnan(self.auc):
            return []
        scan = ThresholdScan(self._rows, self._positive)
        table = scan.table(self.statistics.positive, self.statistics.basis)
        return [table] * bool(table.rows)

    def sections(self) -> list[Section]:
        further = [section for finding in self.findings for section in finding.sections()]
        further += self.panel.sections() if self.panel else []
        for each in self.subgroups.values():
            further += [each.verdict() * (each.key == "by_group"), each.table()]
        tables = self.scores(), *self.statistics.tables(self.intervals), *self.top_rows()
        point = outcome_in_words(self.points, self.statistics, self.intervals)
        return [
            *filter(None, [self.headline(), point or self.statistics.baseline(), *further]),
            *tables,
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `bayesift evaluate --json` prints them."""
        own = {"model": self.name, "scheme": self.scheme, "rows": self.rows}
        own |= self.statistics.to_dict()
        own |= {"log_loss": self.log_loss, "brier": self.brier, "auc": self.auc}
        own |= {"auc_interval": self.auc_interval, "intervals": self.intervals}
        own |= {f"calibration_{name}": value for name, value in self._line._asdict().items()}
        if self.points:
            own["fold_thresholds"] = [point.threshold for point in self.points]
        if self._positive is not None and self.probabilistic:
            own["thresholds"] = ThresholdScan(self._rows, self._positive).records()
        for finding in (*self.findings, *self.subgroups.values()):
            own |= finding.to_dict()
        own |= self.panel.to_dict() if self.panel else {}
        return own | {"notices": list(self.origin.notices)}
