"""What Li and Fu (2016) print for the Pima diabetes data, and ours beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayesift.reproduce.chapter import Chapter
from bayesift.text import Section, Table, count
from bayesift.validation.confusion import ConfusionStatistics, confusion_statistics


class Printed(NamedTuple):
    """A confusion table, with predictions in rows, and its statistics in the order of `NAMES`."""

    model: str
    table: tuple[tuple[int, int], tuple[int, int]]
    statistics: tuple[float, ...]


NAMES = (
    "Accuracy",
    "95% interval, from",
    "95% interval, to",
    "No-information rate",
    "p (accuracy over that rate)",
    "Kappa",
    "McNemar p",
)
PRINTED = (
    Printed(
        "Naive Bayes",
        ((414, 102), (86, 166)),
        (0.7552, 0.7232, 0.7852, 0.651, 3.033e-10, 0.4537, 0.274),
    ),
    Printed(
        "PCA-NBC",
        ((435, 118), (65, 150)),
        (0.7617, 0.73, 0.7914, 0.651, 2.156e-11, 0.4504, 0.0001211),
    ),
)


def printed_tables() -> Chapter:
    ours = [confusion_statistics(printed.table) for printed in PRINTED]
    agreements = [
        published == computed
        for printed, statistics in zip(PRINTED, ours, strict=True)
        for _, published, computed in _side_by_side(printed, statistics)
    ]
    introduction = (
        "Li and Fu (2016) print two confusion tables for the Pima diabetes data. "
        "Our statistics are computed from those counts."
    )
    sections: list[Section] = [introduction, *beside_the_paper(ours, with_counts=False)]
    return Chapter("The paper's confusion tables", sections, agreements)


def beside_the_paper(ours: Sequence[ConfusionStatistics], *, with_counts: bool) -> Iterator[Table]:
    """A table for naive Bayes and one for PCA-NBC."""
    for printed, statistics in zip(PRINTED, ours, strict=True):
        rows, counts = _side_by_side(printed, statistics), _counts(printed.table)
        if with_counts:
            rows.insert(0, ("Predictions in rows", counts, _counts(statistics.table.tolist())))
        title = printed.model if with_counts else f"{printed.model}: {counts}"
        yield Table(title, ("", "Published", "Ours"), rows)


def _side_by_side(printed: Printed, ours: ConfusionStatistics) -> list[tuple[str, str, str]]:
    """To four significant digits, as caret prints them."""
    rate = ours.no_information_rate, ours.accuracy_p_value
    values = ours.accuracy, *ours.accuracy_interval, *rate, ours.kappa, ours.mcnemar_p_value
    return [
        (name, f"{published:.4g}", f"{value:.4g}")
        for name, published, value in zip(NAMES, printed.statistics, values, strict=True)
    ]


def _counts(table: Sequence[Sequence[float]]) -> str:
    return " / ".join(" ".join(map(count, row)) for row in table)
