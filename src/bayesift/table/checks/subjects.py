"""The column, if any, that says which rows are of one subject or are replicates of one sample."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.table.checks.copies import SEARCHED, row_hashes
from bayesift.table.checks.identifiers import (
    Content,
    fewest_subjects,
    named_as_identifier,
    named_as_subject,
    repeats_of,
)
from bayesift.table.checks.units import Units, name_hashes, stem
from bayesift.table.column_views import row_major
from bayesift.table.labelled import Labelled
from bayesift.table.opening import Opened
from bayesift.table.quantities import as_numbers
from bayesift.table.sampling import random_rows, shuffled
from bayesift.table.values import Distinct, count_codes, distinct, level_text, take

MOST_PARTS = 3  # cut from one end of a name, as from S1_rep2.csv
FEWEST_UNITS, FEWEST_UNNAMED_UNITS = 5, 20
MOST_REPLICATES = 20  # on average; more rows under one name, of several classes, are a batch
# How often two rows of one unit must be nearer than two rows of one class from different units.
# More replicates than MOST_REPLICATES flatter a model even where they are only slightly alike.
LEAST_LIKENESS, LEAST_LIKENESS_OF_MANY = 0.7, 0.55
MOST_PAIRS = 1000  # that judge likeness, unless there are more units
LEAST_COUNTING = 0.97  # of the steps are 1 in a column that counts rows, and starts again
# Rows of a subject disagree in class at most this share as often as chance has it, and by chance
# at least so many would.
MOST_DISAGREEMENT, LEAST_EXPECTED = 0.05, 6
# With more of the rows in classes of a single subject, the subjects are what is to be told apart.
MOST_IN_LONE_SUBJECTS = 0.9
MOST_ROWS = 200_000  # in which a column's classes are compared
# A column is cleared at once if this share of the values that recur in its first rows mix classes.
SCREENED_ROWS, PLAINLY_MIXED = 2000, 0.25
END_COLUMNS = 8  # the columns of whole numbers that are tried at each end of a wide table
# In its first rows, a subject's other name has this many values for each pair of it and a subject.
ALIAS_ROWS, LEAST_MATCHING = 20_000, 0.9
MOST_STEP = 2  # between the numbers that count subjects off, as a median
MOST_COPIES = 0.8  # of the rows that repeat a subject's number are identical to another


def find_subjects(
    identifiers: Mapping[str, Content],
    features: Mapping[str, Content],
    index: Mapping[str, Any],
    labels: Ints,
    encoded: Callable[[Array], Labelled],
) -> Units:
    """From the contents of the columns that were set aside and of some that were not, and from the
    levels of a frame's `index`.

    encoded(rows) gives those rows' features. A column that is named as a subject's id needs no
    further evidence. Where none repeats so far, the likeliest identifier is returned as `dormant`.
    """
    named = {
        name: _codes(content)
        for name, content in identifiers.items()
        if named_as_subject(name) and not (_is_bare_id(name) and _counts_up(content))
    }
    named |= {name: _codes(distinct(index[name])) for name in index if named_as_subject(name)}
    named = {name: codes for name, codes in named.items() if not _are_classes(codes, labels)}
    if repeating := [name for name, codes in named.items() if _repeats(name, codes)]:
        return Units(min(repeating, key=lambda name: named[name].max()))
    for name, content in features.items():
        if behaves_as_subject(name, content, labels, encoded):
            return Units(name)
    if not (identifiers or index):
        return Units()
    rows = _drawn(len(labels))
    drawn = {name: _some(content, rows) for name, content in identifiers.items()}
    drawn |= {name: distinct(take(level, rows)) for name, level in index.items()}
    data = cache(partial(encoded, rows))
    for name, content in drawn.items():
        if units := _recurring(name, content, labels[rows], len(labels), data):
            return units
    if waiting := next((name for name in named if not _is_bare_id(name)), None):
        return Units(waiting, dormant=True)
    likeliest = min(identifiers, key=lambda name: _counts_up(identifiers[name]), default=None)
    return Units(likeliest, dormant=True, guessed=True) if likeliest else Units()


def late_subjects(dormant: Units, names: Any, sample: Labelled, rows: int) -> Units:
    """The units of a column that showed none in a table's first rows, from its `names` in a sample
    of all the `rows`."""
    if dormant.column is None or names is None:
        return Units()
    if not dormant.guessed:
        hashes = name_hashes(names)
        if len(np.unique(hashes[hashes != 0])) < np.count_nonzero(hashes):
            return replace(dormant, dormant=False)
    some = _drawn(rows, len(sample))
    content = distinct(take(names, some))
    return _recurring(dormant.column, content, sample.labels[some], rows, lambda: sample[some])


@lru_cache(4)
def _drawn(rows: int, among: int | None = None) -> Array:
    """Random positions `among` some of a table's `rows`, or among all, enough to hold many pairs of
    one subject."""
    return random_rows(among or rows, int(SEARCHED * math.sqrt(rows)))


def _some(content: Content, rows: Array) -> Content:
    """Some rows of a column, with only the values that those have."""
    if not isinstance(content, tuple):
        return content[rows]
    used, codes = np.unique(content[0][rows], return_inverse=True)
    return ints(codes), [content[1][code] for code in used.tolist()]


def _is_bare_id(name: str) -> bool:
    """Two files, or two parts of one, may each number their rows under this name."""
    return name.casefold() == "id"


def _counts_up(content: Content) -> bool:
    if isinstance(content, tuple) or len(steps := np.diff(content[:SCREENED_ROWS])) == 0:
        return False
    return bool(np.count_nonzero(steps == 1) >= LEAST_COUNTING * len(steps))


def possible_subject_numbers(source: Opened, places: list[int], labels: Ints) -> dict[str, Content]:
    """Those of some columns of whole numbers that are not cleared by rows from all over the table.
    Of very many, only those at the table's ends are tried."""
    if not places:
        return {}
    places = (
        places if len(places) <= 2 * END_COLUMNS else places[:END_COLUMNS] + places[-END_COLUMNS:]
    )
    names, rows = source.names or (), _drawn(source.rows)
    lines, labels = row_major(source.numbers_view(places, {})[rows], np.float64).T, labels[rows]
    order = shuffled(len(rows))  # as rows that are sorted by class seldom change it within a value
    pure = repeats_of(lines.take(order, axis=1), labels[order])[1].tolist()
    return {
        names[at]: as_numbers(source.column(at), names[at])
        for at, line in compress(zip(places, lines, strict=True), pure)
        if _share_classes(_codes(line), labels)
    }


def only_names(name: str, content: Content) -> bool:
    """Whether the column that gave the units says nothing else. Numbers that neither count the
    subjects off nor start alike, as serial numbers do, may be an amount such as an income."""
    if isinstance(content, tuple) or named_as_identifier(name):
        return True
    values = np.unique(content[content == content])
    return bool(np.median(np.diff(values)) <= MOST_STEP or values[-1] < 2 * values[0])


def other_names(subjects: Any, features: Mapping[str, Content]) -> list[str]:
    """The columns of text that match a column of `subjects` nearly one to one, as their names or
    e-mail addresses do. Those say nothing of a new subject, and would be stored as levels."""
    texts = {
        name: content
        for name, content in features.items()
        if isinstance(content, tuple) and len(content[1]) >= FEWEST_UNNAMED_UNITS
    }
    if not texts:
        return []
    rows, aliases = np.arange(min(len(subjects), ALIAS_ROWS)), []
    whose = _codes(distinct(take(subjects, rows)))
    for name, content in texts.items():
        known = ((codes := _codes(_some(content, rows))) >= 0) & (whose >= 0)
        ours, theirs = whose[known], codes[known]
        pairs = len(np.unique(ours * np.int64(len(rows)) + theirs))
        fewer = min(len(np.unique(ours)), len(np.unique(theirs)))
        if fewer >= max(FEWEST_UNNAMED_UNITS, LEAST_MATCHING * pairs):
            aliases.append(name)
    return aliases


def behaves_as_subject(
    name: str, content: Content, labels: Ints, encoded: Callable[[Array], Labelled]
) -> bool:
    """Whether each value has one class, and rows that are repeated measures or else alike.
    Mere numbers must also be no measurement, whose neighbouring values have like rows too, nor
    repeat only in copies."""
    mere_numbers = not (isinstance(content, tuple) or named_as_identifier(name))
    if (codes := pure_codes(name, content, labels, mere_numbers)) is None:
        return False
    if named_as_identifier(name) and len(codes) <= MOST_REPLICATES * (codes.max() + 1):
        return True
    data, codes = encoded(rows := _drawn(len(labels))), codes[rows]
    is_dose = mere_numbers and _follow_classes(codes, data.labels)
    if not is_dose and _are_repeated_measures(data, codes):
        return True
    if not _are_alike(data, codes, name):
        return False
    if not mere_numbers:
        return True
    values, firsts = np.unique(codes, return_index=True)
    copies = len(data) - len(np.unique(row_hashes(data.block, data.schema)))
    if copies > MOST_COPIES * (len(data) - len(values)):
        return False
    firsts = firsts[data.labels[firsts].argsort(kind="stable")]
    return not _are_alike(data[firsts], ints(np.arange(len(firsts)) // 2), name)


def _are_repeated_measures(data: Labelled, codes: Ints) -> bool:
    """Whether some column names occasions, as a visit or a year does: the rows of each value differ
    in it, though by chance many would agree."""
    sizes, block = np.bincount(codes + 1)[1:], data.block[np.flatnonzero(codes >= 0)]
    pairs, codes = sizes @ (sizes - 1) / 2, codes[codes >= 0]
    for column in (*block.numbers.T[:END_COLUMNS], *block.codes.T[:END_COLUMNS]):
        _, occasions, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected = pairs * (counts @ (counts - 1)) / (len(codes) * (len(codes) - 1))
        agreeing = len(codes) - len(np.unique(codes * np.int64(len(counts)) + occasions))
        allowed = MOST_DISAGREEMENT * min(expected, len(codes))
        if expected >= 2 * LEAST_EXPECTED and agreeing <= allowed:
            return True
    return False


def _follow_classes(codes: Ints, labels: Ints) -> bool:
    """Whether neighbouring values mostly share their class, as those of a dose do."""
    classes = labels[np.unique(codes, return_index=True)[1]]
    shares = np.bincount(classes) / len(classes)
    return bool(np.mean(classes[1:] != classes[:-1]) < (1 - shares @ shares) / 2)


def _recurring(
    name: str, content: Content, labels: Ints, rows: int, encoded: Callable[[], Labelled]
) -> Units:
    """The units of an identifier or an index, by its values or else by their stems, from some of a
    table's `rows`. Values also recur where tables were stacked, but their rows are not alike."""
    codes = _codes(content)
    if np.count_nonzero(codes >= 0) > codes.max() + 1:
        few = _are_few_each(codes, rows)
        if (few or _share_classes(codes, labels)) and _are_alike(encoded(), codes):
            return Units(name, large=not few)
    if isinstance(content, tuple) and any(isinstance(value, str) for value in content[1][:2]):
        for side in 1, -1:
            for parts, codes in reversed(_stems(content, side)):
                few, pure = _are_few_each(codes, rows), _share_classes(codes, labels)
                least = LEAST_LIKENESS if few else LEAST_LIKENESS_OF_MANY
                # A shared ending may be a mere count, as of the rows of tables sorted by class.
                if (few and pure and side > 0) or (
                    (few or pure) and _are_alike(encoded(), codes, least=least)
                ):
                    return Units(name, parts, large=not few)
    return Units()


def _stems(names: Distinct, side: int) -> list[tuple[int, Ints]]:
    """The codes of names that lose one part after another from their end, or with a `side` of -1
    from their start, wherever that joins some and leaves several. S1_a and S1_b share one."""
    texts = [None if name is None else level_text(name).casefold() for name in names[1]]
    cuts, count = [], len(texts)
    for parts in range(1, MOST_PARTS + 1):
        texts = [text and stem(text, side) for text in texts]
        if (left := len(set(texts))) < FEWEST_UNITS:
            break
        if left < count:
            cuts.append((side * parts, _codes((names[0], texts))))
        count = left
    return cuts


def pure_codes(name: str, content: Content, labels: Ints, numbers: bool = False) -> Ints | None:
    """The codes of a column of many texts, or one named as an id, if each has a single class.
    With `numbers`, also those of any column of whole numbers."""
    fewest = FEWEST_UNITS if (named := named_as_identifier(name)) else FEWEST_UNNAMED_UNITS
    if isinstance(content, tuple):
        if not (named or len(content[1]) >= fewest) or is_plainly_mixed(content[0], labels):
            return None
    elif not (named or (numbers and _may_count(content))) or is_plainly_mixed(content, labels):
        return None
    first = slice(MOST_ROWS)
    head = (content[0][first], content[1]) if isinstance(content, tuple) else content[first]
    if not _share_classes(_codes(head), labels[first]):
        return None
    codes = _codes(content)
    return codes if codes.max() + 1 >= fewest else None


def _may_count(numbers: Array) -> bool:
    """Whether the first numbers are whole, and all span enough to number many subjects."""
    first = numbers[:SCREENED_ROWS]
    if np.count_nonzero(np.floor(first) < first):
        return False
    return not float(numbers.max()) - float(numbers.min()) + 1 < FEWEST_UNNAMED_UNITS


def is_plainly_mixed(values: Array, labels: Ints) -> bool:
    """Whether the first rows show values with several classes: many, as a few may mean missing, or
    all that recur, as those of a flag do."""
    order = values[:SCREENED_ROWS].argsort()
    values, labels = values[order], labels[order]
    repeated = values[1:] == values[:-1]
    mixed = len(np.unique(values[1:][repeated & (labels[1:] != labels[:-1])]))
    recurring = np.count_nonzero(repeated[1:] > repeated[:-1]) + repeated[:1].sum()
    return bool(mixed > 3 + PLAINLY_MIXED * recurring or 1 < mixed == recurring)


def _are_few_each(codes: Ints, rows: int) -> bool:
    """Whether several values recur in these of a table's `rows`, and have few rows each in all."""
    sizes = np.bincount(codes + 1)[1:]
    others = (sizes @ (sizes - 1)) / len(codes) * rows / len(codes)
    return bool(others < MOST_REPLICATES and np.count_nonzero(sizes > 1) >= FEWEST_UNITS)


def _codes(content: Content) -> Ints:
    """Each row's value as a number from 0, or -1 if it is missing. Only values in use count."""
    if not isinstance(content, tuple):  # NaN sorts last, so the other codes have no hole
        return ints(np.where(content == content, np.unique(content, return_inverse=True)[1], -1))
    codes, values = content
    used = zip(values, count_codes(codes, len(values)), strict=True)
    known: dict[Any, int] = {None: -1}
    numbers = [known.setdefault(value, len(known) - 1) if rows else -1 for value, rows in used]
    return np.array(numbers, np.int32)[codes]


def _repeats(name: str, codes: Ints) -> bool:
    return bool(fewest_subjects(name) <= codes.max() + 1 < np.count_nonzero(codes >= 0))


def _are_classes(codes: Ints, labels: Ints) -> bool:
    """Whether the values are the classes under other names. Held out whole, each would take all
    the rows of its class with it."""
    one_code = np.zeros(labels.max() + 1, np.int32)
    one_code[labels] = codes
    several = np.bincount(labels, (one_code[labels] != codes) | (codes < 0)) > 0
    return bool(np.mean(~several[labels]) > MOST_IN_LONE_SUBJECTS)


def _share_classes(codes: Ints, labels: Ints) -> bool:
    """Whether the rows of each value are of one class, and not because the values are classes."""
    codes, labels = codes[codes >= 0], labels[codes >= 0]
    one_label = np.full(codes.max(initial=0) + 1, -1, np.int32)
    one_label[codes] = labels
    units, shares = np.count_nonzero(one_label >= 0), np.bincount(labels) / max(len(labels), 1)
    expected = (len(codes) - units) * (1 - shares @ shares)
    if units < 3 * np.count_nonzero(shares) or expected < LEAST_EXPECTED:
        return False
    return bool(np.count_nonzero(one_label[codes] != labels) <= MOST_DISAGREEMENT * expected)


def _are_alike(
    data: Labelled, codes: Ints, skip: str | None = None, least: float = LEAST_LIKENESS
) -> bool:
    """Whether rows of one value are more alike, in all columns but one to `skip`, than other rows
    of their class: a sign test on disjoint pairs of rows, as many of each value as of another."""
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(codes)), codes))
    ordered = codes[order]
    turns = np.arange(len(codes)) - ordered.searchsorted(ordered)
    taken = (turns % 2 == 0) & (turns < 2 * MOST_PAIRS / (max(ordered[-1], 0) + 1)) & (ordered >= 0)
    pairs = np.flatnonzero(taken[:-1] & (ordered[:-1] == ordered[1:]))
    pairs = pairs[np.lexsort((random.random(len(pairs)), turns[pairs], data.labels[order[pairs]]))]
    first, second = order[pairs], order[pairs + 1]
    # Each row is also set beside one of the next pair, where that has its class and another value.
    fair = data.labels[first] == np.roll(data.labels[first], 1)
    fair &= codes[first] != np.roll(codes[first], 1)
    ours, fellow, other = (data.block[rows] for rows in (first, second, np.roll(second, 1)))
    schema = data.schema
    numeric, categorical = (
        [schema.names[at] != skip for at in kind] for kind in (schema.numeric, schema.categorical)
    )
    with np.errstate(all="ignore"):
        apart = [np.abs(ours.numbers - each.numbers)[:, numeric] for each in (fellow, other)]
        usual = np.nan_to_num(apart[0] + apart[1]).mean(axis=0)
        closer = np.nan_to_num((apart[1] / usual).clip(0, 1) - (apart[0] / usual).clip(0, 1))
    same = [(ours.codes == each.codes)[:, categorical].sum(axis=1) for each in (fellow, other)]
    wins = np.sign(closer.sum(axis=1) + (same[0] - same[1]) / 2)[fair] / 2 + 0.5
    luck = 0.5 + 1.4 / math.sqrt(len(wins) + 1)  # about three standard errors
    return bool(len(wins) and wins.mean() > max(least, luck))
