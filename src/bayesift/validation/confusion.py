"""The statistics of a confusion table, as caret's confusionMatrix defines them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, chdtrc

from bayesift import text
from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.table.positive import positive_class
from bayesift.table.values import is_a
from bayesift.text import Section, Table
from bayesift.validation.units import overlap_effect

MOST_SHOWN = 30  # classes beyond this make a confusion table unreadable as text
DOMINANT = 0.75  # of the rows; with more in one class, accuracy follows little but its share


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionStatistics(text.Result):
    """The statistics of a confusion table. What is undefined is NaN.

    Those of the `positive` class are also attributes: `sensitivity`, `specificity` and so on.

    Attributes
    ----------
    table : ndarray of shape (classes, classes)
        Counts, with predictions in rows and the truth in columns.
    classes : tuple
        The labels, in the table's order.
    positive : class or None
        The class that was named, or else the condition among two: yes, true or 1, the rival of a
        class such as healthy, or the rarer.
    accuracy, kappa : float
        The share of right predictions, and Cohen's kappa.
    accuracy_interval : (float, float)
        The 95% Clopper-Pearson interval.
    no_information_rate : float
        The share of the largest class.
    accuracy_p_value : float
        The one-sided binomial test that the accuracy exceeds that rate.
    mcnemar_p_value : float
        McNemar's test (Bowker's, beyond two classes) that the errors are symmetric.
    by_class : dict from class to dict
        Each class against all the others: `sensitivity`, `specificity`,
        `positive_predictive_value`, `negative_predictive_value`, `precision`, `recall`, `f1`,
        `prevalence`, `detection_rate`, `detection_prevalence` and `balanced_accuracy`.
    basis : str
        Words to follow the name of a statistic that depends on the classes' shares.
    at_priors : bool
        Whether the classes are weighted to stated priors, in all but `table` and McNemar's test.
    """

    table: Floats
    classes: tuple[Any, ...]
    positive: Any
    accuracy: float
    accuracy_interval: tuple[float, float]
    no_information_rate: float
    accuracy_p_value: float
    kappa: float
    mcnemar_p_value: float
    by_class: dict[Any, dict[str, float]]
    at_priors: bool = False

    def __getattr__(self, name: str) -> float:
        own = vars(self).get("by_class", {}).get(vars(self).get("positive"), {})
        if name not in own:
            raise AttributeError(f"No statistic {name!r}. With over two classes, see by_class.")
        return float(own[name])

    @property
    def basis(self) -> str:
        return " at the given priors" * self.at_priors

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self.__dataclass_fields__}
        by_class = {str(label): values for label, values in self.by_class.items()}
        return {"confusion": own.pop("table").tolist(), **own, "by_class": by_class}

    def overall(self) -> list[tuple[str, str]]:
        return [
            ("Accuracy" + self.basis, text.decimal(self.accuracy)),
            ("95% interval", in_words(self.accuracy_interval)),
            ("No-information rate", text.decimal(self.no_information_rate)),
            ("p (accuracy over that rate)", text.p_value(self.accuracy_p_value)),
            ("Kappa", text.decimal(self.kappa)),
            ("McNemar p", text.p_value(self.mcnemar_p_value)),
        ]

    def baseline(self) -> str:
        """What the accuracy hides where one class has most of the rows, and otherwise nothing."""
        if not DOMINANT < self.no_information_rate < 1:
            return ""
        largest = max(self.by_class, key=lambda label: self.by_class[label]["prevalence"])
        rate = text.percent(self.no_information_rate)
        words = f"Always answering {str(largest)!r} would be {rate} accurate."
        if self.positive is None or self.positive == largest or math.isnan(self.sensitivity):
            return words
        found = text.percent(self.sensitivity)
        return f"{words} The model finds {found} of the {str(self.positive)!r} rows."

    def tables(self, intervals: Mapping[str, tuple[float, float]] | None = None) -> list[Section]:
        """The confusion table, and the statistics of the positive class, with any `intervals` that
        they have, or of each class."""
        names = [str(label) for label in self.classes]
        rows = [[name, *map(text.count, row)] for name, row in zip(names, self.table, strict=True)]
        confusion = Table("Confusion (predictions in rows, truth in columns)", ["", *names], rows)
        shown = [self.positive] if self.positive is not None else self.classes
        if len(shown) <= 6:
            title = f"Positive class: {shown[0]}" if self.positive is not None else "By class"
            title += "," * self.at_priors + self.basis
            header = ["", *(names if len(shown) > 1 else [""])]
            rows = [
                [title_of(key), *(text.decimal(self.by_class[label][key]) for label in shown)]
                for key in self.by_class[shown[0]]
            ]
            if intervals:
                header.append("95% interval")
                for row, key in zip(rows, self.by_class[shown[0]], strict=True):
                    row.append(in_words(intervals[key]) if key in intervals else "")
            return [confusion, Table(title, header, rows)]
        keys = "sensitivity", "specificity", "precision", "f1", "prevalence"
        rows = [[str(k), *(text.decimal(self.by_class[k][key]) for key in keys)] for k in shown]
        by_class = Table("By class" + self.basis, ["", *map(title_of, keys)], rows)
        return [confusion, by_class] if len(names) <= MOST_SHOWN else [by_class]

    def sections(self) -> list[Section]:
        return [Table("Overall", ["", ""], self.overall()), *self.tables()]


def in_words(interval: tuple[float, float], digits: int = 4) -> str:
    return text.interval(interval, lambda end: text.decimal(end, digits))


def title_of(key: str) -> str:
    return key.replace("_", " ").capitalize()


def confusion_statistics(
    table: Any, classes: Sequence[Any] | None = None, positive: Any = None
) -> ConfusionStatistics:
    """The statistics of a confusion table, as caret's confusionMatrix defines them.

    Parameters
    ----------
    table : square array of counts, or pandas DataFrame
        Predictions in rows, and the truth in columns. A frame's rows and columns match by label.
    classes : sequence, optional
        The labels, in the table's order. Without it they are a frame's, or else 0, 1 and so on.
    positive : class, optional
        The class that sensitivity is stated for. Of two, it is by default the condition: yes, true
        or 1, the rival of a class such as healthy, or else the rarer.

    Returns
    -------
    ConfusionStatistics

    Examples
    --------
    >>> stats = confusion_statistics([[414, 102], [86, 166]], ["neg", "pos"], positive="pos")
    >>> round(stats.kappa, 4), round(stats.sensitivity, 4)
    (0.4537, 0.6194)
    """
    if is_a(table, "pandas", "DataFrame"):  # as from crosstab, which omits a class never predicted
        own = table.index.union(table.columns, sort=False).tolist()
        classes = own if classes is None else classes
        if set(own) <= set(classes):
            table = table.reindex(index=classes, columns=classes, fill_value=0)
    counts = _checked(table)
    labels = tuple(range(len(counts))) if classes is None else tuple(np.asarray(classes).tolist())
    if len(set(labels)) != len(counts) or len(labels) != len(counts):
        raise InputError(f"The table has {len(counts)} classes. Give each one name of its own.")
    total, hits = float(counts.sum()), float(counts.trace())
    truth = counts.sum(axis=0)
    chance, largest = _chance_agreement(counts), float(truth.max()) / total
    by_class = _against_the_rest(counts)
    return ConfusionStatistics(
        table=counts,
        classes=labels,
        positive=positive_class(labels, positive, truth),
        accuracy=hits / total,
        accuracy_interval=exact_interval(hits, total),
        no_information_rate=largest,
        accuracy_p_value=_binomial_tail(hits, total, largest),
        kappa=(hits / total - chance) / (1 - chance) if chance < 1 else math.nan,
        mcnemar_p_value=_symmetry_p_value(counts),
        by_class={
            label: {key: float(values[at]) for key, values in by_class.items()}
            for at, label in enumerate(labels)
        },
    )


def held_out_statistics(
    table: Floats,
    classes: Sequence[Any],
    positive: Any,
    class_weights: Floats | None,
    size: float,
    cross_validated: bool,
) -> ConfusionStatistics:
    """Of a table whose rows are as informative as `size` independent ones, and whose true classes
    may have `class_weights` that bring them to stated priors."""
    weighted = table if class_weights is None else table * class_weights
    sizes = weighted.sum(axis=0)
    sizes = table.sum(axis=0) if np.ptp(sizes) < 1e-9 * sizes[0] else sizes  # equal priors
    statistics = confusion_statistics(weighted, classes, positive_class(classes, positive, sizes))
    symmetry = _symmetry_p_value(table * min(size / table.sum(), 1))
    size /= overlap_effect(weighted) if cross_validated else 1
    hits, by_class = statistics.accuracy * size, statistics.by_class
    low, high = exact_interval(hits, size)
    if cross_validated and statistics.kappa < 0:
        # Where the classes hardly differ, holding a row out is what tips the model against it.
        # A score under chance therefore bounds the accuracy no lower than chance would.
        high = exact_interval(_chance_agreement(weighted) * size, size)[1]
    if class_weights is not None:  # a class of prior 0 still has rows to find
        counted = confusion_statistics(table, classes).by_class
        for label, values in by_class.items():
            values["sensitivity"] = values["recall"] = counted[label]["recall"]
    return replace(
        statistics,
        table=table,
        accuracy_interval=(low, high),
        accuracy_p_value=_binomial_tail(hits, size, statistics.no_information_rate),
        mcnemar_p_value=symmetry,
        at_priors=class_weights is not None,
    )


def _chance_agreement(counts: Floats) -> float:
    """The accuracy of the same predictions in a random order."""
    return float(counts.sum(axis=0) @ counts.sum(axis=1) / counts.sum() ** 2)


def _binomial_tail(hits: float, total: float, rate: float) -> float:
    """The chance of so many hits or more."""
    return float(betainc(hits, max(total - hits, 0.0) + 1, min(rate, 1))) if hits else 1.0


def exact_interval(hits: float, total: float) -> tuple[float, float]:
    """The 95% interval of Clopper and Pearson."""
    misses = total - hits
    low = float(betaincinv(hits, misses + 1, 0.025)) if hits > 0 else 0.0
    return low, float(betaincinv(hits + 1, misses, 0.975)) if misses > 1e-12 * total else 1.0


def _checked(table: Any) -> Floats:
    try:
        counts = np.array(table, dtype=np.float64)
    except (TypeError, ValueError):
        counts = np.empty(0)
    square = counts.ndim == 2 and counts.shape[0] == counts.shape[1]
    if not (square and 0 < counts.sum() < np.inf and counts.min() >= 0):
        raise InputError(
            "A confusion table must be square and hold counts, none negative and not all zero. "
            "Put predictions in rows and the truth in columns."
        )
    return counts


def _against_the_rest(counts: Floats) -> dict[str, Floats]:
    total, hits = counts.sum(), counts.diagonal()
    truth, predicted = counts.sum(axis=0), counts.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        prevalence, recall, precision = truth / total, hits / truth, hits / predicted
        specificity = (total - truth - predicted + hits) / (total - truth)
        found, passed = recall * prevalence, specificity * (1 - prevalence)
        return {
            "sensitivity": recall,
            "specificity": specificity,
            "positive_predictive_value": found / (found + (1 - specificity) * (1 - prevalence)),
            "negative_predictive_value": passed / ((1 - recall) * prevalence + passed),
            "precision": precision,
            "recall": recall,
            "f1": 2 * precision * recall / (precision + recall),
            "prevalence": prevalence,
            "detection_rate": hits / total,
            "detection_prevalence": predicted / total,
            "balanced_accuracy": (recall + specificity) / 2,
        }


def _symmetry_p_value(counts: Floats) -> float:
    upper = np.triu_indices(len(counts), 1)
    apart, both = np.abs(counts - counts.T)[upper], (counts + counts.T)[upper]
    if not (len(both) and both.all()):
        return math.nan
    if len(counts) == 2:
        apart = np.maximum(apart - 1, 0)  # the continuity correction
    return float(chdtrc(len(both), (apart**2 / both).sum()))
