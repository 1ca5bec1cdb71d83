"""Columns that say which row or which subject it is, and nothing about its class."""

import re
from functools import lru_cache

import numpy as np

from bayesift.arrays import Array, Flags, Floats, missing_last
from bayesift.table.column_views import row_major
from bayesift.table.opening import Opened
from bayesift.table.values import Distinct, count_codes

_FEWEST_ROWS = 10  # fewer may all differ, or count up, by chance
_FIRST_ROWS, _MORE_ROWS = 40, 400  # the rows in which most columns show a fraction or a repeat
_MOST_MIXED = 0.1  # of the repeats of a subject's number have another class
_MANY_LEVELS = 24  # more months or hours than these are levels that new rows will not have
_ID_WORDS = {"id", "uuid", "guid", "idx", "rowid", "rownames", "identifier", "mrn", "pid"}
_COUNTER_WORDS = {
    *("index", "row", "no", "nr", "nbr", "num", "number", "key", "code", "serial", "unnamed"),
}
_SUBJECT_WORDS = {
    *("subject", "subj", "usubj", "patient", "participant", "person", "user", "customer", "client"),
    *("speaker", "animal", "mouse", "donor", "household", "respondent", "student", "sample"),
    *("specimen", "case", "record", "account", "member", "employee", "passenger", "name"),
    *("volunteer", "proband", "individual", "applicant", "borrower", "pat", "mrn", "ssn"),
}
# Alone these may name a count or a measurement, as infant mortality or a pupil's size.
_SUBJECTS_WITH_ID = {
    *("child", "infant", "mother", "family", "pupil", "teacher", "worker", "player", "driver"),
    *("cow", "calf", "pig", "sheep", "horse", "dog", "rat", "bird", "chick", "fish", "tree"),
}
_CODE_WORDS = {"id", "code", "type", "zip", "zipcode", "postcode", "category", "class"}
_AMOUNT_WORDS = {"of", "count", "n", "total", "age", "size", "weight", "score", "type", "class"}
_ANY_WORD = re.compile("|".join(sorted({*_ID_WORDS, *_COUNTER_WORDS, *_SUBJECT_WORDS, "#"})))
_DATE = re.compile(r"[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}([0-9]{2})?( |$)")
_PERIOD = re.compile(
    r"[0-9]{1,2}:[0-9]{2}|(19|20)[0-9]{2}[-/][01][0-9]$|[A-Z][a-z]{2}[- ][0-9]{2,4}$"
)

ROW_NUMBERS, TIMES = "numbers the rows", "holds dates or times in a form that gives no number"

Content = Array | Distinct


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(2**17)
def named_as_identifier(name: str) -> bool:
    """Such as id, PatientID, sample_no or "Unnamed: 0", but not "number of visits" or "lipid"."""
    if not _ANY_WORD.search(name.lower()):  # the quick answer for thousands of genes
        return False
    words = _words(name.replace("__index_level_", "index"))
    if not words or _AMOUNT_WORDS.intersection(words):
        return False
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS or _names_creature(words):
        return True
    stems = [word.removesuffix("id") for word in words]
    return all(w in _SUBJECT_WORDS or w in _COUNTER_WORDS or w in ("#", "s") for w in stems)


def screen_whole_numbers(
    source: Opened, places: list[int], labels: Array
) -> tuple[list[int], list[int]]:
    """Those of some plain numeric columns that may number the rows, and those that may number
    subjects of one class each, to judge by their first rows, all at once."""
    if not places:
        return [], []
    view = source.numbers_view(places, {})
    first = row_major(view[:_FIRST_ROWS], np.float64)
    if not len(whole := np.logical_and.reduce(first == np.rint(first)).nonzero()[0]):
        return [], []
    lines = row_major(view[:_MORE_ROWS], np.float64).T[whole]
    if np.count_nonzero(fractional := np.logical_or.reduce(np.floor(lines) < lines, axis=1)):
        lines, whole = lines[~fractional], whole[~fractional]
    repeats, pure = repeats_of(lines, labels)
    # The first column may also start counting again, where tables were stacked.
    counters = whole[(repeats == 0) | (whole + places[0] == 0)]
    return [places[at] for at in counters.tolist()], [places[at] for at in whole[pure].tolist()]


def repeats_of(lines: Floats, labels: Array) -> tuple[Array, Flags]:
    """For columns x rows: how many rows repeat a value, and whether few change class as they do."""
    order = missing_last(lines)
    ordered, classes = lines[np.arange(len(lines))[:, None], order], labels.take(order)
    repeated = ordered[:, 1:] == ordered[:, :-1]
    mixed = repeated & (classes[:, 1:] != classes[:, :-1])
    repeats, changes = (np.add.reduce(each, axis=1, dtype=np.int32) for each in (repeated, mixed))
    return repeats, changes <= _MOST_MIXED * repeats


def why_identifier(name: str, content: Content, *, leading: bool) -> str | None:
    """Why a column, in table order, is no feature; None if it may be one.

    Sorted measurements have ties, fractions or uneven steps. Row numbers have none of these,
    even after shuffling or the loss of some rows.
    """
    named = named_as_identifier(name)
    if isinstance(content, tuple):
        return _why_text(content, named)
    numbers = content[content == content].astype(np.float64, copy=False)
    count = len(numbers)
    if count < (3 if named else _FEWEST_ROWS) or not _are_whole(numbers):
        return None
    if named and np.abs(numbers).min() >= 2**53:  # too long to be told apart as floats
        return "is an identifier"
    first = numbers[:_FIRST_ROWS].tolist()
    if len(set(first)) < 0.7 * len(first):
        return None
    if named and _count_distinct(content) >= 0.9 * count:
        return "is an identifier"
    if count < len(content) or count < _FEWEST_ROWS:
        return None
    return ROW_NUMBERS if _counts_rows(content, leading) else None


def _why_text(content: Distinct, named: bool) -> str | None:
    codes, values = content
    if _holds_times([value for value in values[:200] if value is not None], len(values)):
        return TIMES
    if len(values) < (3 if named else _FEWEST_ROWS):
        return None
    count, distinct = len(codes), _count_distinct(content)
    if None in values:
        counts = zip(values, count_codes(codes, len(values)), strict=True)
        count -= sum(rows for value, rows in counts if value is None)
    enough = count >= (3 if named else _FEWEST_ROWS if distinct == count else 2 * _FEWEST_ROWS)
    if enough and distinct >= 0.9 * count:
        return f"has a different text in {'every' if distinct == count else 'nearly every'} row"
    return None


def _holds_times(values: list[object], levels: int) -> bool:
    def all_match(pattern: re.Pattern[str]) -> bool:
        return all(isinstance(value, str) and pattern.match(value) for value in values)

    return bool(values) and (all_match(_DATE) or (levels > _MANY_LEVELS and all_match(_PERIOD)))


def _are_whole(numbers: Floats) -> bool:
    return all((some == some.round()).all() for some in (numbers[:_FIRST_ROWS], numbers))


def _count_distinct(content: Content) -> int:
    if isinstance(content, tuple):
        return len(set(content[1]) - {None})
    ordered = np.sort(content[content == content])
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def _counts_rows(column: Array, leading: bool) -> bool:
    """Whether a column of whole numbers, none missing, has the steps or the span of a counter."""
    numbers = column.astype(np.float64, copy=False)
    count, span = len(numbers), numbers.max() - numbers.min() + 1
    steps = numbers[1:] - numbers[:-1]
    by_one = max(np.count_nonzero(steps == step) for step in (1, -1)) / len(steps)
    if by_one < 0.9 and not count <= span <= 1.5 * count:
        return False
    from_start = numbers.min() in (0, 1)
    if _count_distinct(column) < count:  # numbering that starts again, where tables were stacked
        return bool(leading and from_start and by_one >= 0.97)
    if span == count:
        years = 1700 < numbers.min() < numbers.max() < 2100
        return bool(from_start or leading or count >= 200 or (count >= 100 and not years))
    return bool(count >= 30 and (by_one >= 0.9 or (leading and span <= 1.5 * count)))


def named_as_code(name: str) -> bool:
    """Such as store_id, zip or Soil_Type, whose digits are no amount."""
    return named_as_identifier(name) or not _CODE_WORDS.isdisjoint(_words(name)[-1:])


def named_as_subject(name: str) -> bool:
    """Such as id, patient_id or sample. A store_id may be a feature."""
    words = _words(name) if named_as_identifier(name) else []
    stems = (word.removesuffix("id") for word in words)
    return words == ["id"] or _names_creature(words) or not _SUBJECT_WORDS.isdisjoint(stems)


def _names_creature(words: list[str]) -> bool:
    """Such as child_id or cowid."""
    name = "".join(words)
    return name.endswith("id") and name[:-2] in _SUBJECTS_WITH_ID


def named_as_subject_id(name: str) -> bool:
    """Such as patient_id or sample_no. A bare "id" or "animal" may be something else."""
    words = _words(name)
    return named_as_subject(name) and (
        len(words) > 1 or words[0].removesuffix("id") not in ("", words[0])
    )


def fewest_subjects(name: str) -> int:
    """How many values it takes for a column so named to hold subjects, and not a category."""
    return 3 if named_as_subject_id(name) and _words(name)[-1].endswith("id") else 5


def names_subjects(name: str, content: Content) -> bool:
    """Whether name and values leave no doubt. A bare "animal" of few values is a category."""
    if not named_as_subject(name):
        return False
    fewest = fewest_subjects(name) if named_as_subject_id(name) or _words(name) == ["id"] else 20
    if isinstance(content, tuple):
        return fewest <= _count_distinct(content) < len(content[0])
    return _are_whole(content[content == content]) and fewest <= _count_distinct(content) < len(
        content
    )


def may_be_serial(numbers: Array) -> bool:
    """Long whole numbers that hardly repeat are a code, or else an amount such as a price."""
    if len(numbers) < 3 * _FEWEST_ROWS or not ((numbers >= 1000).all() and _are_whole(numbers)):
        return False
    return bool(np.median(numbers) >= 100_000 and _count_distinct(numbers) >= 0.9 * len(numbers))
