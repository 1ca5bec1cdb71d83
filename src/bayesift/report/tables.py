"""The report's tables, each of a bounded length."""

import numpy as np

from bayesift import text
from bayesift.arrays import Array
from bayesift.report import reliability
from bayesift.report.phrases import share
from bayesift.report.study import Study
from bayesift.report.style import short
from bayesift.text import Table

MOST_CLASSES = 60
MOST_MISTAKES, MOST_WORST = 8, 10
MOST_IDENTIFIERS = 2  # columns that name a row, where that is asked for
# caret's statistics. Its precision and recall repeat the first and third.
BY_CLASS = {
    "sensitivity": "Sensitivity (recall)",
    "specificity": "Specificity",
    "positive_predictive_value": "PPV (precision)",
    "negative_predictive_value": "NPV",
    "f1": "F1",
    "prevalence": "Prevalence",
    "detection_rate": "Detection rate",
    "detection_prevalence": "Detection prevalence",
    "balanced_accuracy": "Balanced accuracy",
}


def by_class(study: Study) -> Table:
    """Of very many classes, those with the lowest sensitivity."""
    values = list(study.result.statistics.by_class.values())
    shown, title = np.arange(len(values)), "Each class against all others"
    if len(values) > MOST_CLASSES:
        shown = np.argsort([each["sensitivity"] for each in values], kind="stable")[:MOST_CLASSES]
        title = f"The {MOST_CLASSES} hardest of {len(values):,} classes, each against all others"
    rows = [
        [short(study.names[k], 28) + " (positive)" * bool(k == study.positive)]
        + [text.decimal(values[k][key], 3) for key in BY_CLASS]
        for k in shown
    ]
    return Table(title + study.basis, ["Class", *BY_CLASS.values()], rows)


def common_mistakes(study: Study) -> Table:
    table = study.mistakes
    predicted, true = np.nonzero(table)
    order = np.argsort(-table[predicted, true], kind="stable")[:MOST_MISTAKES]
    rows = [
        [f"{short(study.names[k], 18)} → {short(study.names[j], 18)}", text.count(table[j, k])]
        for j, k in zip(predicted[order], true[order], strict=True)
    ]
    return Table("Commonest mistakes", ["True → predicted", "Rows"], rows)


def bands(study: Study) -> Table:
    edges = [f"{100 * edge:g}%" for edge in reliability.band_edges(study)]
    rows = [
        [f"{edges[at]} to {edges[at + 1]}", f"{band.weight:,.0f}", share(band.seen)]
        for at, band in reliability.bands(study).items()
    ]
    subject = short(reliability.subject(study) or "the likeliest class", 28)
    counts = "Weighted rows" if study.result.statistics.at_priors else "Rows"
    header = ["Probability", counts, "Came true"]
    return Table(f"By the probability of {subject}", header, rows)


def worst_rows(study: Study, identifiers: bool) -> tuple[str, Table]:
    """The rows whose true class got the least probability, and how they are numbered."""
    result, origin, labels = study.result, study.result.origin, study.result.data.labels
    truth = np.take_along_axis(result.probabilities, labels[:, None], axis=1)[:, 0]
    tested = np.flatnonzero((result.folds >= 0) & (result.probabilistic | (truth == 0)))
    if len(tested) > MOST_WORST:
        tested = tested[np.argpartition(truth[tested], MOST_WORST)[:MOST_WORST]]
    worst = tested[np.lexsort((tested, truth[tested]))]
    places = worst if origin.rows is None else np.asarray(origin.rows)[worst] - 1
    numbers, words = places, "Rows are numbered from 0, as in Python."
    if origin.files:
        numbers, words = places + 1, "Row 1 is the first row of data."
    named = [("Row", [str(number) for number in numbers.tolist()])]
    named += _identifiers(study, worst) if identifiers else []
    chosen = result.decisions[worst]
    for title, classes in ("True class", labels[worst]), ("Predicted", chosen):
        named.append((title, [short(study.names[k], 28) for k in classes]))
    texts = len(named)
    if result.probabilistic:
        stated = result.probabilities[worst, chosen]
        for title, values in ("P(true class)", truth[worst]), ("P(predicted)", stated):
            named.append((title, [_probability(value) for value in values]))
    header, cells = zip(*named, strict=True)
    return words, Table("", header, list(zip(*cells, strict=True)), texts)


def _identifiers(study: Study, rows: Array) -> list[tuple[str, list[str]]]:
    table = study.result.origin.identifiers
    return [
        (short(name, 24), ["" if cell is None else short(cell, 30) for cell in table[name][rows]])
        for name in ([] if table is None else table.columns[:MOST_IDENTIFIERS])
    ]


def _probability(value: float) -> str:
    return "< 0.001" if value < 0.001 else "> 0.999" if value > 0.999 else f"{value:.3f}"
