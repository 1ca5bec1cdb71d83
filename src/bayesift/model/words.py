"""Attribution for n-grams: the evidence of a column of text, and of each word in it."""

from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Array, Floats, Ints
from bayesift.compute.ngrams import ALONE, LETTER, SPACE
from bayesift.forms.ngrams import HashedNgrams, NgramWeights
from bayesift.model.attribution import ClassContrast
from bayesift.model.model import Model
from bayesift.table.amounts import Amounts
from bayesift.table.block import Block
from bayesift.table.ngrams import Characters, Ngrams, text_pieces

MOST_WORDS = 5  # that are named for a row
LEAST_SHARE = 0.2  # of the evidence of a row's strongest word, for another to be named
LONGEST_WORD = 40  # characters of a word that are shown


def add_ngram_parts(form: NgramWeights, contrast: ClassContrast) -> None:
    """A column of text has the evidence that a blank would lose. A column of a sparse matrix has
    its own feature's, at the row's length as it is."""
    schema = contrast.schema
    for vocabulary, slopes in form.parts:
        columns = np.array(vocabulary.columns(schema))
        for rows, features in vocabulary.features(contrast.block):
            assert features.layout
            owners, leads = _leads(features, slopes, contrast.first[rows], contrast.second[rows])
            positions = columns[features.layout[1] if vocabulary.column is None else 0]
            np.add.at(contrast.parts[:, rows], (positions, owners), leads)


def _leads(features: Amounts, slopes: Floats, first: Ints, second: Ints) -> tuple[Array, Floats]:
    """Each entry's row, and its evidence for that row's first class against the second."""
    assert features.layout
    starts, columns = features.layout
    owners = np.arange(len(first)).repeat(np.diff(starts))
    leads = slopes[columns, first[owners]] - slopes[columns, second[owners]]
    return owners, leads * features.values


def read_columns(model: Model) -> dict[str, list[tuple[HashedNgrams, Floats]]]:
    """The vocabularies and slopes of each column of text whose words the model reads."""
    columns: dict[str, list[tuple[HashedNgrams, Floats]]] = {}
    for form in model.forms:
        for vocabulary, slopes in form.parts if isinstance(form, NgramWeights) else ():
            if isinstance(vocabulary, HashedNgrams):
                columns.setdefault(vocabulary.column, []).append((vocabulary, slopes))
    return columns


def deciding_words(model: Model, block: Block, first: Ints, second: Ints) -> dict[str, list[str]]:
    """For each column of text and each row, the words that speak most for `first` against `second`.

    They are the row's own, in lower case, with the strongest first and commas between. An n-gram's
    evidence is spread evenly over its characters, and a word has that of its own.
    """
    named: dict[str, list[str]] = {}
    for name, parts in read_columns(model).items():
        named[name] = []
        for rows, characters in text_pieces(block.documents(name)):
            pair = first[rows], second[rows]
            evidence = sum(_by_character(*part, characters, *pair) for part in parts)
            named[name] += _strongest(characters, np.asarray(evidence))
    return named


def _by_character(
    vocabulary: HashedNgrams, slopes: Floats, characters: Characters, first: Ints, second: Ints
) -> Floats:
    ngrams = Ngrams.of(characters, vocabulary.has_runs, spans=True)
    _, leads = _leads(vocabulary.weighed(ngrams), slopes, first, second)
    starts, stops = ngrams.spans[vocabulary.places[ngrams.hashes] > 0].T
    visible = characters.classes != SPACE
    reached, size = np.append(0, visible.cumsum()), len(visible) + 1
    leads /= (reached[stops] - reached[starts]).clip(1)
    steps = np.bincount(starts, leads, size) - np.bincount(stops, leads, size)
    spread: Floats = steps.cumsum()[:-1] * visible
    return spread


def word_spans(characters: Characters) -> tuple[Array, Array]:
    """Where each word starts and stops."""
    classes = characters.classes
    inner = (classes[1:] == LETTER) & (classes[:-1] == LETTER)
    starts, stops = (classes[1:] != SPACE) & ~inner, (classes[:-1] != SPACE) & ~inner
    return np.flatnonzero(starts) + 1, np.flatnonzero(stops) + 1


def _strongest(characters: Characters, evidence: Floats) -> Iterator[str]:
    """Where words are not spaced, strong characters that stand together are named as one word."""
    (starts, stops), text = word_spans(characters), characters.text()
    totals = np.append(0, evidence.cumsum())
    leads, bounds = totals[stops] - totals[starts], starts.searchsorted(characters.bounds)
    rows = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    best = np.full(len(bounds) - 1, 1e-6)
    np.maximum.at(best, rows, leads)
    strong = np.flatnonzero(leads >= LEAST_SHARE * best[rows])
    alone = characters.classes[starts[strong]] == ALONE
    goes_on = np.append(False, (starts[strong[1:]] == stops[strong[:-1]]) & alone[1:] & alone[:-1])
    goes_on = goes_on[: len(strong)]
    heads, tails = strong[~goes_on], strong[~np.roll(goes_on, -1)]
    order = np.lexsort((totals[starts[heads]] - totals[stops[tails]], rows[heads]))
    words: list[dict[str, None]] = [{} for _ in best]
    spans = rows[heads[order]], starts[heads[order]], stops[tails[order]]
    for row, start, stop in zip(*(each.tolist() for each in spans), strict=True):
        if len(words[row]) < MOST_WORDS:
            words[row][text[start:stop][:LONGEST_WORD]] = None
    return map(", ".join, words)
