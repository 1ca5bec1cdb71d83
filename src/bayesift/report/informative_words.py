"""The words that set each class apart, in each column of free text."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.compute.ngrams import ALONE
from bayesift.fitting.rare_levels import MANY_GROUPS
from bayesift.model.words import LONGEST_WORD, word_spans
from bayesift.report.parts import Part
from bayesift.report.phrases import quoted
from bayesift.report.study import Study
from bayesift.report.style import short
from bayesift.table.folds import units
from bayesift.table.free_text import UNSPACED
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import LEAST_ROWS, lengths_of, text_pieces
from bayesift.text import Table

MOST_CLASSES, MOST_WORDS, MOST_COLUMNS = 100, 8, 5  # bound what is shown
MOST_ROWS, MOST_CHARACTERS = 20_000, 2**22  # bound the sample
LEAST_Z = 3.0  # standard errors by which a word must stand out, and more among many words


def informative_words(study: Study) -> list[Part]:
    names = study.result.data.schema.texts[:MOST_COLUMNS]
    if not (tables := [table for name in names if (table := _table(study, name)).rows]):
        return []
    about = (
        "These words are the most overrepresented in each class, by a chi-squared test of the rows "
        "that have them. They describe the data, and not the model's fit. A word of fewer than "
        f"{LEAST_ROWS} rows or groups is never shown."
    )
    return [about, *tables]


def _table(study: Study, name: str) -> Table:
    length = lengths_of(study.result.data.block.documents(name)[:MOST_ROWS]).mean() + 1
    sampled, _ = study.sample_positions(min(MOST_ROWS, int(MOST_CHARACTERS / length)))
    data = study.result.data[sampled]
    words, scores = _scores(data, data.block.documents(name))
    least, rows = max(LEAST_Z, np.sqrt(2 * np.log(len(words) + 1))), []
    for k in study.largest(MOST_CLASSES):
        best = np.argsort(-scores[k], kind="stable")[:MOST_WORDS]
        if shown := [words[at] for at in best if scores[k, at] >= least]:
            rows.append([short(study.names[k], 40), ", ".join(shown)])
    return Table(f"Informative words in {quoted(name)}", ["Class", "Words"], rows, 2)


def _scores(data: Labelled, documents: Array) -> tuple[list[str], Floats]:
    """The common words, and classes x words of signed roots of chi-squared, one class against all.

    Rows without text take no part.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    for row, word in _words(documents):
        holders[word].add(row)
    grouped = data.groups is not None and units(data) >= MANY_GROUPS
    owners = data.groups if data.groups is not None and grouped else np.arange(len(data))
    rows = {word: [*among] for word, among in holders.items() if len(among) >= LEAST_ROWS}
    rows = {word: among for word, among in rows.items() if len({*owners[among]}) >= LEAST_ROWS}
    classes, written = len(data.classes), data.labels[documents != ""]
    counts = np.zeros((classes, len(rows)))
    for at, among in enumerate(rows.values()):
        counts[:, at] = np.bincount(data.labels[among], minlength=classes)
    shares = np.bincount(written, minlength=classes)[:, None] / max(len(written), 1)
    totals = counts.sum(axis=0)
    variances = shares * (1 - shares) * totals * (1 - totals / max(len(written), 1))
    # One row more in the variance keeps a word of a few rows from standing out in a small class.
    return list(rows), ratio(counts - shares * totals, np.sqrt(variances + 1))


def _words(documents: Array) -> Iterator[tuple[int, str]]:
    """Each word with its row. Where words are not spaced, a word is any two characters."""
    for rows, characters in text_pieces(documents):
        starts, stops = word_spans(characters)
        text, classes = characters.text(), characters.classes
        owners = characters.bounds.searchsorted(starts, "right") - 1 + rows.start
        stops += (classes[starts] == ALONE) & (classes[stops] == ALONE)
        for row, start, stop in zip(owners.tolist(), starts.tolist(), stops.tolist(), strict=True):
            if not UNSPACED.fullmatch(word := text[start:stop][:LONGEST_WORD]):
                yield row, word
