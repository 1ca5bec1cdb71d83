"""What the report says, and in which order."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from bayesift import text
from bayesift.model.levels import HELD
from bayesift.model.scorecard import Card, card_sections
from bayesift.report import opening, operating, plots, tables, words
from bayesift.report.informative_words import informative_words
from bayesift.report.parts import Bullets, Heading, Part
from bayesift.report.phrases import quoted
from bayesift.report.study import NothingToDraw, Study
from bayesift.table.levels import RARE_LEVEL
from bayesift.text import counted, joined
from bayesift.validation.panel import panels_of

MOST_NOTICES = 30
MOST_LISTED = 8  # classes that a sentence lists, and whose mistakes the matrix alone shows well
MOST_DENSITIES = 15  # columns that are all drawn where none can be called important


def contents(study: Study, identifiers: bool) -> Iterator[Part]:
    yield opening.answer(study)
    yield opening.main_points(study)
    yield from chapters(study, identifiers)


def chapters(study: Study, identifiers: bool) -> Iterator[Part]:
    """One that has nothing to show for this result is left out."""
    by_title: dict[str, list[Part]] = {
        "Data and checks": _data(study, identifiers),
        "Model comparison": _comparison(study),
        "Further findings": [each for each in study.findings if not isinstance(each, str)],
        "Panel": _panel(study),
        "Scorecard": _scorecard(study),
        **operating.chapters(study),
        "Confusion matrix": _confusion(study),
        "ROC and precision-recall": _drawn(study, plots.roc, plots.precision_recall),
        "Calibration": _calibration(study),
        "How the classes differ": _differences(study),
        "Informative words": informative_words(study) if study.beats_chance else [],
        "Principal components": _drawn(study, plots.scree, plots.loadings, plots.correlations),
        "Importance and effects": _importance(study),
        "Worst-classified rows": _worst_rows(study, identifiers),
        "Methods": [words.methods(study)],
    }
    for title, parts in by_title.items():
        if parts:
            yield from (Heading(title), *parts)


def _drawn(study: Study, *wanted: Callable[[Study], Figure]) -> list[Part]:
    figures: list[Part] = []
    for plot in wanted:
        with suppress(NothingToDraw):
            figures.append(plot(study))
    return figures


def _differences(study: Study) -> list[Part]:
    """Among many columns, those that a model picked by chance would seem to differ by class."""
    names = study.schema.names
    if study.beats_chance and not study.spectra:
        return _drawn(study, plots.densities, plots.class_map)
    every = [partial(plots.densities, columns=names)] * (len(names) <= MOST_DENSITIES)
    return _drawn(study, plots.spectra, *every, plots.class_map)


def _importance(study: Study) -> list[Part]:
    """An effect curve varies one column alone, which a channel of a spectrum never does."""
    if not study.beats_chance:
        return []
    return _drawn(study, plots.importance, *[plots.nomogram] * (not study.spectra))


def _data(study: Study, identifiers: bool) -> list[Part]:
    sizes, notices = study.sizes, words.notices(study, identifiers)
    listed = np.flatnonzero(sizes)
    few = len(listed) <= MOST_LISTED
    listed = listed if few else listed[[sizes[listed].argmax(), sizes[listed].argmin()]]
    counts = [f"{quoted(study.names[k])} ({counted(sizes[k], 'row')})" for k in listed]
    if few:
        classes = f"The classes are {joined(counts)}."
    else:
        classes = f"The {len(sizes):,} classes range in size from {counts[0]} to {counts[1]}."
    if len(notices) > MOST_NOTICES:
        notices[MOST_NOTICES:] = [f"There are {text.count(len(notices) - MOST_NOTICES)} more."]
    return [f"{words.data(study)} {classes}", *[Bullets(notices, warning=True)] * bool(notices)]


def _comparison(study: Study) -> list[Part]:
    if study.comparison is None:
        return []
    rest = f"The rest of this page is about {study.result.name}, except where it says otherwise."
    tests = (
        "The p values are from paired tests, corrected for any overlap of training rows and for "
        "the number of pairs. One over 0.05 means that the difference may be noise."
    )
    return [study.comparison.table(), plots.comparison(study), f"{tests} {rest}"]


def _panel(study: Study) -> list[Part]:
    if not (panel := study.result.panel):
        return []
    final = (
        "The scores are those of choosing a panel in this way. The final panel was chosen from all "
        "training rows, so plots of its columns part the classes better than new rows would."
    )
    table = panel.table(panels_of([study.result.model])[0])
    return [f"{panel.summary()} {final}", plots.panel_sizes(study), table]


def _scorecard(study: Study) -> list[Part]:
    if not ((fitted := study.result.model) and Card.of(fitted)):
        return []
    levels = list(fitted.schema.levels)
    for at in map(fitted.schema.names.index, fitted.details.get(HELD, ())):  # the page names nobody
        shown = {*(study.schema.levels[at] or ()), RARE_LEVEL}
        levels[at] = tuple(name if name in shown else "(withheld)" for name in levels[at] or ())
    fitted = replace(fitted, schema=replace(fitted.schema, levels=tuple(levels)))
    return [*card_sections(card.describe())] if (card := Card.of(fitted)) else []


def _confusion(study: Study) -> list[Part]:
    many = len(study.names) > MOST_LISTED and study.mistakes.any()
    mistakes = [tables.common_mistakes(study)] if many else []
    return [plots.confusion(study), study.result.scores(), *mistakes, tables.by_class(study)]


def _calibration(study: Study) -> list[Part]:
    return [plots.calibration(study), tables.bands(study)] if study.result.probabilistic else []


def _worst_rows(study: Study, identifiers: bool) -> list[Part]:
    numbering, table = tables.worst_rows(study, identifiers)
    about = "These rows got the least probability for their true class."
    if not study.result.probabilistic:
        about = "These are some of the misclassified rows."
    if study.is_sample:
        about += f" Only a sample of {len(study.result.data):,} rows was searched."
    if study.mistakes.any():
        about += " A confident mistake may be a wrong label or a wrong measurement."
    return [f"{about} {numbering}", table] if table.rows else []
