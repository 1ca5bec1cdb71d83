"""The target column: its missing values, its type, and whether it holds classes at all."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

from bayesift import limits
from bayesift.arrays import Array
from bayesift.errors import InputError, listing
from bayesift.table.levels import value_of
from bayesift.table.schema import match_by, plain_spelling
from bayesift.table.values import distinct, level_text
from bayesift.text import counted

_FEW_CLASSES = 20  # up to this many different labels are classes, however few the rows
_TYPO_RATIO = 10  # a typo has at most one row for so many of the class that was meant
_MOST_COMPARED = 30  # of the rarest classes, and of the commonest


def column_labels(values: list[Any], name: str) -> list[Any]:
    """The distinct values of a target column as text, truths or, where they are whole, integers.
    A library that holds missing values as NaN has made floats of its integers."""

    def label(value: Any) -> Any:
        if isinstance(value, float | Decimal):
            return int(value) if float(value).is_integer() else float(value)
        if isinstance(value, list | dict | set | tuple):
            raise InputError(f"The target {name!r} holds lists. It needs one label a row.")
        return value if value is None or isinstance(value, int) else level_text(value)

    return [value if type(value) is str else label(value) for value in values]


def labels_like(values: list[Any], classes: Array, name: str) -> list[Any]:
    """The labels of a later table as the `classes` that they spell, or else in their type."""
    known, texts = classes.tolist(), [level_text(value) for value in values]
    spelled = [level_text(label) for label in known]
    found = match_by(texts, spelled, plain_spelling, _label_value)

    def new(value: Any, text: str) -> Any:
        if value is None or type(value) is type(known[0]):
            return value
        if isinstance(known[0], str):
            return text
        if (number := _label_value(text)) is None or isinstance(known[0], bool):
            raise InputError(
                f"The target {name!r} has the label {text!r} here, but {listing(known)} in "
                "training. Write the labels in the same way in both."
            )
        return int(number) if number.is_integer() else number

    return [
        known[at] if at >= 0 and value is not None else new(value, text)
        for value, text, at in zip(values, texts, found, strict=True)
    ]


def _label_value(text: str) -> float | None:
    return value_of(plain_spelling(text).replace(",", "."))


def check_target(
    name: str, counts: Counter[Any], others: Iterable[tuple[str, Any]], *, partial: bool
) -> None:
    """Refuse a target that is empty, constant, a measurement or an identifier.

    `counts` has the rows of each label, and under None those without one. The `others` columns
    may be suggested instead. Rows that are `partial` can be of one class.
    """
    sizes = {label: rows for label, rows in counts.items() if label is not None}
    rows, classes, unlabelled = sum(sizes.values()), len(sizes), counts[None]
    fractions = any(isinstance(label, float) for label in sizes)
    if classes < 2 and partial:
        return
    if classes < 2:
        held = f"only the class {next(iter(sizes))!r}" if classes else "no labels"
        problem = f"has {held}, and a classifier needs two classes or more."
        if classes and not unlabelled:
            problem += " To learn only what is typical of it, give `bayesift fit` --one-class."
        if unlabelled:
            problem += (
                f" Its {counted(unlabelled, 'empty cell')}, or markers such as NA, "
                "count as missing. If they are a class, give it another name."
            )
    elif fractions or (type(next(iter(sizes))) is int and _is_continuous(list(sizes.values()))):
        problem = (
            f"looks continuous: it has {classes:,} different numbers in {rows:,} rows"
            f"{', with fractions' * fractions}. Cut it into ranges or, if these "
            f"really are classes, give --categorical {name!r}."
        )
    elif classes > limits.MAX_CLASSES:
        problem = f"has {classes:,} classes, and the limit is {limits.MAX_CLASSES:,}."
    elif classes > _FEW_CLASSES and classes > 0.9 * rows:
        problem = f"has {classes:,} different labels in {rows:,} rows, like an identifier."
    else:
        return
    raise InputError(f"The target {name!r} {problem}{_better_targets(name, others)}")


def typo_notices(counts: Mapping[Any, int], target: str) -> list[str]:
    """Rare classes that are spelled nearly as a far commoner one. Only the user can tell."""
    texts = {label: rows for label, rows in counts.items() if isinstance(label, str)}
    common, notices = sorted(texts, key=lambda label: -texts[label])[:_MOST_COMPARED], []
    for label in sorted(texts, key=lambda label: (texts[label], label))[:_MOST_COMPARED]:
        larger = (other for other in common if texts[other] >= _TYPO_RATIO * texts[label])
        if usual := next((other for other in larger if _is_slip(label, other)), None):
            notices.append(
                f"The class {label!r} of {target!r} has {counted(texts[label], 'row')}, "
                f"and looks like a typo of {usual!r}, which has "
                f"{texts[usual]:,}. It is kept as a class of its own. If it is a typo, correct it."
            )
    return notices[:3]


def _is_slip(text: str, usual: str) -> bool:
    """Whether a letter or two is added, lost, changed or swapped. Digits are meant as they are."""
    text, usual = text.casefold(), usual.casefold()
    if len(usual) < 3 or re.sub(r"\D", "", text) != re.sub(r"\D", "", usual):
        return False
    same = sum(run.size for run in SequenceMatcher(None, text, usual).get_matching_blocks())
    return max(len(text), len(usual)) - same <= 1 + (len(usual) >= 9)


def _is_continuous(sizes: list[int]) -> bool:
    classes, rows = len(sizes), sum(sizes)
    if classes <= _FEW_CLASSES:
        return classes > 8 and classes > 0.9 * rows
    # Numbered classes have several rows each. Measurements thin out to single rows at the ends.
    return 3 * classes > rows or sizes.count(1) > 0.25 * classes


def _better_targets(name: str, others: Iterable[tuple[str, Any]]) -> str:
    """The columns with few values, nearest first: by name, then in the order given."""
    suitable = []
    for other, column in others:
        most = min(_FEW_CLASSES, max(len(column) // 3, 2))
        values = distinct(column[:: max(len(column) // 5000, 1)])[1]
        if 2 <= len({level_text(v) for v in values[: 50 * most] if v is not None}) <= most:
            suitable.append(other)
    suitable.sort(key=lambda other: SequenceMatcher(None, name, other).ratio() < 0.7)
    if not suitable:
        return ""
    further = f" Or: {listing(suitable[1:], 4)}." if suitable[1:] else ""
    return f" Did you mean {suitable[0]!r}?{further}"
