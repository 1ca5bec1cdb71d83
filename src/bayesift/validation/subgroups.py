"""The scores of each site, subgroup or period."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from bayesift import text
from bayesift.arrays import Array, Floats, Ints, ints, starts_of
from bayesift.errors import InputError
from bayesift.sources.passes import Part
from bayesift.table.labelled import Labelled
from bayesift.table.values import Distinct, level_text
from bayesift.text import Table
from bayesift.validation.confusion import DOMINANT, exact_interval
from bayesift.validation.intervals import SIGNIFICANCE, UNDEFINED
from bayesift.validation.tally import COST, HITS, LOG_LOSS, WEIGHT, Stakes, Tally
from bayesift.validation.tested_rows import TestedRows

if TYPE_CHECKING:
    import polars as pl

MOST_SUBGROUPS, MOST_SHOWN = 1000, 30  # bound those that are scored, and those in a printed table
LEAST_ROWS = 10  # of a subgroup that a sentence or a page names; a smaller one may be one person
_PLAIN = int, float, datetime.date  # values of other types are given as text
LIMITS = "", "_low", "_high"  # the endings of the names of a score and of its interval's ends


class Grouping(NamedTuple):
    """`levels` gives the subgroup of each row of a part. `key` names the result in JSON."""

    key: str
    name: str
    levels: Callable[[Part], Distinct]


class Totals(NamedTuple):
    """Of one subgroup's tested rows, with a row of `Tally.sums`. `by_class` is 3 x classes: the
    weight of each class's rows, of those decided rightly, and at the priors of those given it."""

    value: Any
    rows: int
    sums: Floats
    by_class: Floats

    def merge(self, other: "Totals") -> "Totals":
        arrays = self.sums + other.sums, self.by_class + other.by_class
        return Totals(self.value, self.rows + other.rows, *arrays)


@dataclass(frozen=True, eq=False)
class SubgroupTotals:
    """Mergeable. `totals` are by each value's text, and `sampled` has runs of the sample's rows, as
    codes and the texts that those index."""

    name: str
    totals: dict[str | None, Totals]
    sampled: tuple[tuple[Ints, list[str | None]], ...] = ()

    @staticmethod
    def of(
        name: str,
        levels: Distinct,
        probabilities: Floats,
        decisions: Ints,
        data: Labelled,
        stakes: Stakes,
        sampled: Array | slice,
    ) -> "SubgroupTotals":
        """Of some rows, of which those with a fold were tested, and some are in the sample."""
        texts = [None if value is None else level_text(value) for value in levels[1]]
        pairs = zip(texts, levels[1], strict=True)
        values = {key: value if isinstance(value, _PLAIN) else key for key, value in pairs}
        places = {each: at for at, each in enumerate(_bounded(name, values))}
        codes, count = ints([places[each] for each in texts])[levels[0]], len(values)
        in_sample = codes[sampled], list(values)
        assert data.folds is not None
        if data.folds.min() < 0:
            rows = np.flatnonzero(data.folds >= 0)
            data, codes = data[rows], codes[rows]
            probabilities, decisions = probabilities[rows], decisions[rows]
        sums = Tally.of(probabilities, decisions, data.in_folds(codes, count), stakes).sums
        classes, right = len(data.classes), decisions == data.labels
        counted = (
            (data.labels, data.weights),
            (data.labels, right if data.weights is None else right * data.weights),
            (decisions, stakes.row_weights(data)),
        )
        cells = [np.bincount(codes * classes + k, each, count * classes) for k, each in counted]
        by_class = np.reshape(cells, (3, count, classes)).swapaxes(0, 1)
        each = zip(
            values.values(), np.bincount(codes, None, count).tolist(), sums, by_class, strict=True
        )
        totals = dict(zip(values, map(Totals._make, each), strict=True))
        return SubgroupTotals(name, totals, (in_sample,))

    def merge(self, other: "SubgroupTotals") -> "SubgroupTotals":
        totals = dict(self.totals)
        for key, theirs in other.totals.items():
            totals[key] = totals[key].merge(theirs) if key in totals else theirs
        return SubgroupTotals(self.name, _bounded(self.name, totals), self.sampled + other.sampled)

    def in_order(self) -> tuple[list[Totals], Ints]:
        """The subgroups that have tested rows, by value with the missing one last, and the place
        among them of each row of the sample, or -1."""

        def rank(key: str | None) -> tuple[bool, float, str]:
            value = self.totals[key].value
            return key is None, value if isinstance(value, int | float) else math.inf, key or ""

        keys = sorted((key for key, each in self.totals.items() if each.sums[WEIGHT]), key=rank)
        places = {key: at for at, key in enumerate(keys)}
        runs = (ints([places.get(key, -1) for key in texts])[own] for own, texts in self.sampled)
        return [self.totals[key] for key in keys], ints(np.concatenate([*runs]))


def _bounded(name: str, by_text: dict[str | None, Any]) -> dict[str | None, Any]:
    if len(by_text) > MOST_SUBGROUPS:
        raise InputError(
            f"Column {name!r} has over {MOST_SUBGROUPS:,} values, too many to score one by one. "
            "Give --by a column with fewer, such as bands of this one."
        )
    return by_text


@dataclass(frozen=True, eq=False)
class Subgroups:
    """The scores of each subgroup, from the same held-out answers as the overall ones.

    `totals` are summed over the `repeats`. `codes` has the place among them of each of the tested
    `rows`, which give the AUC and the effective sample sizes. `overlap` is the factor by which
    cross-validation raises the accuracy's variance. Rows are `counted` if each is one unit.
    """

    key: str
    name: str
    totals: Sequence[Totals]
    repeats: int
    codes: Ints
    rows: TestedRows
    positive: int | None
    overlap: float
    counted: bool
    probabilistic: bool
    by_cost: bool

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        order = self.codes.astype(np.int16).argsort(kind="stable")
        bounds = starts_of(np.bincount(self.codes + 1, minlength=len(self.totals) + 1))[1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            return [
                self._record(totals, self.rows[order[bounds[at] : bounds[at + 1]]])
                for at, totals in enumerate(self.totals)
            ]

    def _record(self, totals: Totals, rows: TestedRows) -> dict[str, Any]:
        means, count = totals.sums / totals.sums[WEIGHT], totals.rows / self.repeats
        right, everyone = rows.decisions == rows.labels, np.ones(len(rows.labels), np.bool_)
        size = (count if self.counted else rows.size(everyone, right, True)) / self.overlap
        record = {"value": totals.value, "rows": math.ceil(count), "effective_rows": size}
        record |= _with_limits("accuracy", means[HITS], exact_interval(means[HITS] * size, size))
        area = (rows.auc, rows.auc_interval) if self.probabilistic else (math.nan, UNDEFINED)
        record |= _with_limits("auc", *area)
        record["log_loss"] = float(means[LOG_LOSS]) if self.probabilistic else math.nan
        record |= {"mean_cost": float(means[COST])} if self.by_cost else {}
        return record if self.positive is None else record | self._rates(totals, rows)

    def _rates(self, totals: Totals, rows: TestedRows) -> dict[str, float]:
        """Of the positive class against all others."""
        (truth, right, decided), k = totals.by_class, self.positive
        factors = np.ones(len(truth)) if rows.class_weights is None else rows.class_weights
        cases, hits, total = truth[k] * factors[k], right[k] * factors[k], totals.sums[WEIGHT]
        cleared = max(total - cases - decided[k] + hits, 0.0)
        is_case = rows.labels == k
        agrees, rates = is_case == (rows.decisions == k), {"prevalence": float(cases / total)}
        for name, rate, among, count in (
            ("sensitivity", right[k] / truth[k], is_case, truth[k]),
            ("specificity", cleared / (total - cases), ~is_case, total - cases),
        ):
            size = count / self.repeats if self.counted else rows.size(among, agrees)
            rates |= _with_limits(name, rate, exact_interval(rate * size, size))
        return rates | {
            "positive_predictive_value": float(hits / decided[k]),
            "negative_predictive_value": float(cleared / max(total - decided[k], cleared)),
        }

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        columns = {name: [each[name] for each in self.records] for name in self.records[0]}
        title, values = "value" if self.name in columns else self.name, columns.pop("value")
        numbers = [
            pl.Series(name, np.array(each), nan_to_null=True) for name, each in columns.items()
        ]
        return pl.DataFrame([pl.Series(title, values, strict=False), *numbers])

    def to_dict(self) -> dict[str, Any]:
        return {self.key: self.records}

    def named(self) -> list[dict[str, Any]]:
        return [record for record in self.records if record["rows"] >= LEAST_ROWS]

    @property
    def score(self) -> str:
        """The one to compare. Where a class is common, accuracy follows little but its share."""
        sizes = np.sum([each.by_class[0] for each in self.totals], axis=0)
        sizes = sizes if self.rows.class_weights is None else sizes * self.rows.class_weights
        return "auc" if self.probabilistic and sizes.max() > DOMINANT * sizes.sum() else "accuracy"

    def comparable(self) -> list[dict[str, Any]]:
        score = self.score
        return [record for record in self.named() if not math.isnan(record[score])]

    @property
    def p_value(self) -> float:
        """The chi-squared test that the comparable subgroups have one score. Each is taken as a
        share of as many rows as would give its interval."""
        score, records = self.score, self.comparable()
        rates, low, high = (np.array([r[score + end] for r in records]) for end in LIMITS)
        sizes = np.array([record["effective_rows"] for record in records])
        if score == "auc":  # the arcsine of a share's root has the variance 1 / (4 n)
            sizes = (1.96 / (np.arcsin(np.sqrt(high)) - np.arcsin(np.sqrt(low)))) ** 2
        if np.count_nonzero(sizes) < 2 or np.ptp(rates) < 1e-12:
            return 1.0
        mean = rates @ sizes / sizes.sum()
        return float(chdtrc(len(sizes) - 1, sizes @ (rates - mean) ** 2 / (mean * (1 - mean))))

    def verdict(self, quoted: Callable[[str], str] = repr) -> str:
        if len(records := self.comparable()) < 2:
            return ""
        score = self.score
        title, form = ("AUC", ".3f") if score == "auc" else ("accuracy", ".1%")
        worst, *_, best = sorted(records, key=lambda record: record[score])
        ends = [f"{each[score]:{form}} for {quoted(label_of(each))}" for each in (worst, best)]
        chance = "That is more than" if self.p_value < SIGNIFICANCE else "That could be"
        span = f"from {ends[0]} to {ends[1]}"
        return f"By {quoted(self.name)}, the {title} runs {span}. {chance} chance."

    def shown(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Of very many, the largest."""
        largest = np.argsort([-record["rows"] for record in records], kind="stable")[:MOST_SHOWN]
        return [records[at] for at in np.sort(largest)]

    def table(self, records: list[dict[str, Any]] | None = None) -> Table:
        shown = self.shown(self.records if records is None else records)
        cells: dict[str, Callable[[dict[str, Any]], str]] = {
            "": label_of,
            "Rows": lambda record: f"{record['rows']:,}",
            "Accuracy": lambda record: text.percent(record["accuracy"]),
            "95% interval": lambda r: text.interval((r["accuracy_low"], r["accuracy_high"])),
        }
        if self.by_cost:
            cells["Mean cost"] = lambda record: text.decimal(record["mean_cost"], 3)
        if self.probabilistic:
            cells["AUC"] = lambda record: text.decimal(record["auc"], 3)
        rates = ["prevalence", "sensitivity", "specificity"] * (self.positive is not None)
        rows = [
            [cell(each) for cell in cells.values()] + [text.percent(each[name]) for name in rates]
            for each in shown
        ]
        some = f" (the largest {len(shown)} of {len(self.records):,})"
        title = f"By {self.name}" + some * (len(shown) < len(self.records))
        return Table(title, [*cells, *map(str.capitalize, rates)], rows)


def label_of(record: dict[str, Any]) -> str:
    return "(missing)" if record["value"] is None else level_text(record["value"])


def _with_limits(name: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
    low, high = UNDEFINED if math.isnan(value) else interval
    return {name: float(value), f"{name}_low": low, f"{name}_high": high}
