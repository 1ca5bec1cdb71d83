"""Whether a column holds free text, and its cells as documents."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesift.arrays import Array
from bayesift.table.levels import MISSING_WORDS
from bayesift.table.values import Distinct, level_text

MOST_CHARACTERS = 10_000  # of a cell are read, which bounds the work and memory of one row
# The scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U000323af]"
)

_FEWEST_VALUES = 10  # that are rare, for a column to be more than a list of levels
_RARE_ROWS = 5  # a value in fewer rows is of little use as a level
_MANY_VALUES, _SENTENCE_WORDS = 500, 5  # so many values of such a length are text, though common
_JUDGED_VALUES, _JUDGED_CHARACTERS = 200, 400  # bound the work of judging a column
# The mean number of words from which values are text: under a name such as "remarks"; in lower
# case; in capitals or a script without case; in title case, as names are; and whatever they seem.
_NAMED_WORDS, _PROSE_WORDS, _CASELESS_WORDS, _TITLE_WORDS, _LONG_WORDS = 1.5, 3.5, 4.5, 7, 14
_TEXT_NAME = re.compile(
    r"text|remark|comment|\bnotes?\b|descri|messag|review|title|headline|summary|query|question"
    r"|feedback|narrat|sentence|utterance|tweet|\bbody\b|备注|评论|评价|描述|文本|内容|标题"
)
_PERSONAL_NAME = re.compile(r"name|add?res|\baddr\b|street|e ?mail|\burl\b|姓名|地址|住址|住所")
_STREET = re.compile(
    r"\b(st|street|rd|road|ave?|avenue|blvd|boulevard|ln|lane|dr|drive|ct|court|way|pl|place|hwy"
    r"|highway|apt|suite|box|rue|via|calle|rua|avenida|ул|улица)\b|stra(ß|ss)e\b|str\.|weg\b"
    r"|[路街道巷弄区町].*[号號丁番室]",
    re.IGNORECASE,
)
_HONORIFIC = re.compile(r"\b(mrs?|ms|miss|master|dr|prof)\b", re.IGNORECASE)
_WORD, _DIGIT = re.compile(r"[^\W\d_]\S*"), re.compile(r"\d")


def is_free_text(name: str, content: Array | Distinct) -> bool:
    """Whether the values are too varied to be levels, have several words, and are no names or
    addresses. The column's name counts where the values leave a doubt."""
    if not isinstance(content, tuple) or len(content[1]) < _FEWEST_VALUES:
        return False
    codes, values = content
    if (words := _mean_words(texts := _judged(values))) < _NAMED_WORDS:
        return False
    rare = np.count_nonzero(np.bincount(codes) < _RARE_ROWS)
    varied = rare >= _FEWEST_VALUES and 2 * rare > len(values)
    if not (varied or (len(values) >= _MANY_VALUES and words >= _SENTENCE_WORDS)):
        return False
    return words >= _fewest_words(name, texts)


def has_phrases(values: list[Any]) -> bool:
    """Whether the values have several words, so that they may be text after all."""
    return _mean_words(_judged(values)) >= _NAMED_WORDS


def _judged(values: list[Any]) -> list[str]:
    some = values[:: 1 + len(values) // _JUDGED_VALUES]
    return [value[:_JUDGED_CHARACTERS] for value in some if isinstance(value, str)]


def _mean_words(texts: list[str]) -> float:
    """A word of a script without spaces is taken to have two characters."""
    spaced, unspaced = UNSPACED.subn(" ", " ".join(texts))
    return (unspaced / 2 + len(_WORD.findall(spaced))) / max(len(texts), 1)


def _fewest_words(name: str, texts: list[str]) -> float:
    def mostly(test: Callable[[str], object]) -> bool:
        """Of more than two thirds. Most columns are cleared by their first third."""
        third = -(-len(texts) // 3)
        passed = sum(map(bool, map(test, texts[:third])))
        return passed > 0 and 3 * (passed + sum(map(bool, map(test, texts[third:])))) > 2 * len(
            texts
        )

    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    are_addresses = mostly(_DIGIT.search) and mostly(_STREET.search)
    if _PERSONAL_NAME.search(name) or are_addresses or mostly(_HONORIFIC.search):
        return _LONG_WORDS
    if _TEXT_NAME.search(name):
        return _NAMED_WORDS
    words = [word for text in texts for word in text.split() if word[0].isalpha()]
    lower = sum(word[0].islower() for word in words)
    titled = sum(word[0].isupper() and not word.isupper() for word in words)
    if titled > lower:
        return _LONG_WORDS if mostly(_DIGIT.search) else _TITLE_WORDS
    return _PROSE_WORDS if 2 * lower > len(words) else _CASELESS_WORDS


def documents_of(content: Distinct, markers: Sequence[str] = ()) -> tuple[Array, Array]:
    """Each row's text, cut to MOST_CHARACTERS, and its code: 0, or -1 and "" if it is missing."""
    codes, values = content
    missing = {*MISSING_WORDS, *markers}
    written = [v if type(v) is str else "" if v is None else level_text(v) for v in values]
    texts = [text[:MOST_CHARACTERS].strip() for text in written]
    documents = np.fromiter(texts, object, len(texts))
    absent = np.fromiter(map(missing.__contains__, texts), bool, len(texts))
    documents[absent] = ""
    return documents.take(codes), -absent.view(np.int8).take(codes)
