"""What each threshold on a class's probability would give, and what the model's own gave."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesift import text
from bayesift.arrays import Floats
from bayesift.model.operating_point import OperatingPoint, in_digits
from bayesift.text import Table
from bayesift.validation.confusion import ConfusionStatistics
from bayesift.validation.intervals import Interval, overlap_at, predictive_interval
from bayesift.validation.tested_rows import TestedRows

if TYPE_CHECKING:
    import polars as pl

Columns = dict[str, Floats]

TOP_SHARES = 0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5
LEAST_TOP_ROWS = 5  # that a top share must hold to be listed
ROUND_THRESHOLDS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95
RATES = "sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value"


class ThresholdScan:
    """Class k against all others. A row is flagged if its probability reaches the threshold."""

    def __init__(self, rows: TestedRows, k: int) -> None:
        ranked = rows.ranked(k)
        self.scores = rows.ranking[:, k][ranked.order[ranked.ends]]
        self.true, self.false, self.rows = ranked.true, ranked.false, len(ranked.order)

    def at(self, thresholds: Floats) -> Columns:
        """The net benefit is that of Vickers and Elkin: true positives a row, less false ones
        times the threshold's odds."""
        runs = len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)
        true, false = self.true[runs], self.false[runs]
        positives, negatives = self.true[-1], self.false[-1]
        total = positives + negatives
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.where(thresholds < 1, thresholds / (1 - thresholds), np.nan)
            return {
                "threshold": thresholds,
                "flagged": (true + false) / total,
                "sensitivity": true / positives,
                "specificity": 1 - false / negatives,
                "precision": true / (true + false),
                "negative_predictive_value": (negatives - false) / (total - true - false),
                "lift": true / (true + false) * total / positives,
                "net_benefit": (true - false * odds) / total,
                "net_benefit_of_all": (positives - negatives * odds) / total,
            }

    def top(self) -> Floats:
        """The highest thresholds that flag each of TOP_SHARES. Tied rows are flagged together."""
        flagged = self.true[1:] + self.false[1:]
        shares = [share for share in TOP_SHARES if share * self.rows >= LEAST_TOP_ROWS]
        runs = np.searchsorted(flagged, np.multiply(shares, flagged[-1] * (1 - 1e-9)))
        thresholds: Floats = self.scores[np.unique(runs)]
        return thresholds

    def listed(self) -> Columns:
        """At the top shares and at round thresholds, from the highest down."""
        return self.at(np.union1d(self.top(), ROUND_THRESHOLDS)[::-1])

    def records(self) -> list[dict[str, float]]:
        """`listed`, as plain values by row."""
        by_row = np.column_stack([*(columns := self.listed()).values()]).tolist()
        return [dict(zip(columns, row, strict=True)) for row in by_row]

    def decision_curve(self) -> Columns:
        """At each hundredth, and at finer steps down to a fifth of a rare class's share."""
        finer = np.outer(10.0 ** np.arange(-6, -2), np.arange(1, 10)).ravel().round(6)
        finer = finer[finer >= self.true[-1] / (self.true[-1] + self.false[-1]) / 5]
        columns = self.at(np.r_[finer, np.arange(1, 100) / 100])
        return {name: columns[name] for name in ("threshold", "net_benefit", "net_benefit_of_all")}

    def table(self, label: Any, basis: str) -> Table:
        columns, shares = self.at(self.top()), ("precision", "sensitivity", "specificity")
        rows = [
            [f"{100 * columns['flagged'][at]:.3g}%", in_digits(threshold)]
            + [text.decimal(columns["lift"][at], 2)]
            + [text.percent(columns[name][at]) for name in shares]
            for at, threshold in enumerate(columns["threshold"].tolist())
        ]
        header = ["Top rows", "Threshold", "Lift", *map(str.capitalize, shares)]
        return Table(f"Rows rated highest for {label}" + "," * bool(basis) + basis, header, rows, 0)


def as_frame(by_class: Mapping[Any, Columns]) -> "pl.DataFrame":
    """The classes' rows one under another. What is undefined is null."""
    import polars as pl

    parts = list(by_class.values())
    owners = np.arange(len(parts)).repeat([len(part["threshold"]) for part in parts])
    numbers = [
        pl.Series(name, np.concatenate([part[name] for part in parts]), nan_to_null=True)
        for name in parts[0]
    ]
    return pl.DataFrame([*numbers, pl.Series("class", list(by_class)).gather(owners)])


def rate_intervals(
    rows: TestedRows, k: int, rates: Mapping[str, float], aim: str | None
) -> dict[str, Interval]:
    """For each of RATES, of class k against all others. Where each fold chose its threshold for an
    `aim`, the other rate is also as unsure as that threshold."""
    truth, said = rows.labels == k, rows.decisions == k
    right, (sensitivity, specificity) = truth == said, (rates[name] for name in RATES[:2])
    chosen = aim in RATES and not math.isnan(rows.auc)
    overlap = overlap_at(rows.auc) if chosen else 1
    found = rows.interval(sensitivity, truth, right, overlap)
    cleared = rows.interval(specificity, ~truth, right, overlap, at_priors=True)
    if chosen:
        ranked = rows.ranked(k)
        curve = ranked.true / ranked.true[-1], 1 - ranked.false / ranked.false[-1]
        if aim == "sensitivity":
            cleared = _along(*curve, (sensitivity, *found), (specificity, *cleared))
        else:
            found = _along(
                curve[1][::-1], curve[0][::-1], (specificity, *cleared), (sensitivity, *found)
            )
    if rows.class_weights is None:
        values = (
            rows.interval(rates[n], among, right, overlap)
            for n, among in zip(RATES[2:], (said, ~said), strict=True)
        )
        return dict(zip(RATES, (found, cleared, *values), strict=True))
    missed = 1 - sensitivity, (1 - found[1], 1 - found[0])
    alarms = 1 - specificity, (1 - cleared[1], 1 - cleared[0])
    positive = predictive_interval(rates["prevalence"], (sensitivity, found), alarms)
    negative = predictive_interval(1 - rates["prevalence"], (specificity, cleared), missed)
    return dict(zip(RATES, (found, cleared, positive, negative), strict=True))


def _along(
    rising: Floats, falling: Floats, aimed: Sequence[float], other: Sequence[float]
) -> Interval:
    """The `other` rate's interval, widened in quadrature by how far that rate moves along the ROC
    curve between the limits of the `aimed` one. Both are a rate and its two limits."""
    middle, highest, lowest = np.interp(aimed, rising, falling)
    rate, low, high = other
    low = max(rate - math.hypot(rate - low, middle - lowest), 0.0)
    return low, min(rate + math.hypot(high - rate, highest - middle), 1.0)


def outcome_in_words(
    points: Sequence[OperatingPoint],
    statistics: ConfusionStatistics,
    intervals: Mapping[str, Interval],
) -> str:
    """The threshold and how it did. Nothing if the model has none."""
    if not points:
        return ""
    found, cleared = (_with_interval(getattr(statistics, n), intervals[n]) for n in RATES[:2])
    rule = _rule_in_words(points, statistics.positive)
    return f"{rule} On held-out rows the sensitivity is {found} and the specificity {cleared}."


def _rule_in_words(points: Sequence[OperatingPoint], label: Any) -> str:
    """Of the operating points of the folds' models, or of one model."""
    low, *_, high = sorted([point.threshold for point in points] * 2)
    if in_digits(low) == in_digits(high):
        return points[0].describe(label)
    return (
        f"Each fold chose its threshold for {str(label)!r} from its training "
        f"rows, for a {points[0].aim} of {100 * points[0].wanted:g}%: from {in_digits(low)} to "
        f"{in_digits(high)}."
    )


def _with_interval(rate: float, interval: Interval) -> str:
    if np.isnan(interval).any():
        return text.percent(rate)
    return f"{text.percent(rate)} ({text.interval(interval)})"
