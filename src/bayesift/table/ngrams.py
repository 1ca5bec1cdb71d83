"""Documents as hashed n-grams: words, pairs of words, and runs of characters.

How text is normalised and split is a part of the model format.
"""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Bytes, Ints, even_runs, starts_of
from bayesift.compute.ngrams import (
    ALONE,
    APOSTROPHE,
    LETTER,
    LONGEST_RUN,
    SHORTEST_RUN,
    SPACE,
    UNKNOWN,
    classify_characters,
    hash_ngrams,
)
from bayesift.table.free_text import MOST_CHARACTERS, UNSPACED

# Runs are taken from so many first characters. A longer document has words enough.
RUN_CHARACTERS = 500
PIECE_CHARACTERS = 2**17  # bounds the text that is hashed at once
LEAST_ROWS = 5  # an n-gram of fewer rows or groups can name a person, and no model keeps it

_CLASSES = np.zeros(0x110000, np.uint8)  # by code point, UNKNOWN until each is met


class Characters(NamedTuple):
    """Documents end to end, as code `points` with their `classes`.

    Each is in lower case, with a space at either end, and one in place of any run of punctuation
    and spaces. Document i lies from bounds[i] to bounds[i + 1].
    """

    points: Ints
    classes: Bytes
    bounds: Ints

    @staticmethod
    def of(documents: Array) -> "Characters":
        texts = documents.tolist()
        joined, lengths = "".join(texts), [*map(len, texts)]
        # ASCII is normalised already, and its case changes no length.
        if joined.isascii() and max(lengths, default=0) <= MOST_CHARACTERS:
            joined = joined.lower()
        else:
            normal = unicodedata.normalize
            texts = [normal("NFKC", text).casefold()[:MOST_CHARACTERS] for text in texts]
            joined, lengths = "".join(texts).replace("\u2019", "'"), [*map(len, texts)]
        written = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<i4")
        points = np.empty(len(written) + 2 * len(texts), np.int32)
        classes, bounds = np.empty(len(points), np.uint8), np.zeros(len(texts) + 1, np.int32)
        while True:
            classify_characters(written, starts_of(lengths), _CLASSES, points, classes, bounds)
            if (kept := classes[: bounds[-1]]).all():
                return Characters(points[: len(kept)], kept, bounds)
            for point in np.unique(written[_CLASSES[written] == UNKNOWN]).tolist():
                _CLASSES[point] = _class_of(chr(point))

    def text(self) -> str:
        return self.points.astype("<i4").tobytes().decode("utf-32-le")


def _class_of(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] in "LNM" and not "\ufe00" <= character <= "\ufe0f":  # variants of an emoji
        return ALONE if UNSPACED.match(character) else LETTER
    if category in ("Sc", "Sm", "So") or character in "?!%":
        return ALONE
    return APOSTROPHE if character == "'" else SPACE


class Ngrams(NamedTuple):
    """Row i has the distinct hashes[starts[i]:starts[i + 1]], those of runs last.

    `spans`, if asked for, has the range of the characters of each one's first occurrence.
    """

    starts: Ints
    hashes: Ints
    spans: Ints

    @staticmethod
    def of(characters: Characters, runs: bool, spans: bool = False) -> "Ngrams":
        reach = RUN_CHARACTERS * runs
        most = most_ngrams(np.diff(characters.bounds), runs)
        seen = np.full(4 << int(most.max(initial=0)).bit_length(), -1, np.int32)
        starts, hashes = np.zeros(len(most) + 1, np.int32), np.empty(most.sum() + 1, np.int32)
        ranges = np.empty((len(hashes) * spans, 2), np.int32)
        hash_ngrams(*characters, reach, seen, starts, hashes, ranges)
        return Ngrams(starts, hashes[: starts[-1]], ranges[: starts[-1]])

    def rows(self) -> Array:
        """The row of each hash."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))


def most_ngrams(lengths: Array, runs: bool) -> Array:
    """For documents of so many characters, each of which may be a word."""
    sizes = (LONGEST_RUN + 1 - SHORTEST_RUN) * runs
    most: Array = 2 * lengths + sizes * np.minimum(lengths, RUN_CHARACTERS)
    return most


def lengths_of(documents: Array) -> Array:
    return np.fromiter(map(len, documents.tolist()), np.int64, len(documents))


def text_runs(documents: Array, pieces: int = 1) -> list[slice]:
    """Runs of rows with about so many times PIECE_CHARACTERS each."""
    return even_runs(lengths_of(documents) + 2, pieces * PIECE_CHARACTERS) if len(documents) else []


def text_pieces(documents: Array) -> Iterator[tuple[slice, Characters]]:
    return ((rows, Characters.of(documents[rows])) for rows in text_runs(documents))
