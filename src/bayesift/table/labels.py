"""Class labels, groups and weights, checked and numbered."""

import warnings
from datetime import date, timedelta
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints
from bayesift.errors import InputError, listing, tell_of
from bayesift.limits import MAX_CLASSES
from bayesift.table.schema import is_short_code, match_spellings, plain_spelling
from bayesift.table.values import Distinct, distinct, is_a, level_text, native
from bayesift.text import counted

# Any other label, such as bytes or an interval from pandas.cut, is taken as its text.
_LABEL_TYPES = str, int, float, np.number, np.bool_, date, timedelta, type(None)


def encode_labels(target: Any, rows: int) -> tuple[Array, Ints]:
    """The sorted classes, and each row's position among them."""
    column = one_column(target, rows, "y")
    codes, values = distinct_labels(column)
    refuse_missing(codes, values, "The target y", "Leave those rows out, or label them.")
    return number_classes(codes, values, column)


def distinct_labels(column: Any) -> Distinct:
    """As `distinct`, and quicker for the usual labels."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and len(column):
        low, high = int(column.min()), int(column.max())
        # The usual labels, 0 to k, are their own codes once a few rows have shown them all.
        some = column[:: 1 + len(column) // 2048].astype(np.intp)
        if 0 <= low <= high < MAX_CLASSES and np.bincount(some, minlength=high + 1)[low:].all():
            codes = ints(column)
            return codes - low if low else codes, list(range(low, high + 1))
    return distinct(column)


def number_classes(codes: Ints, values: list[Any], like: Any = None) -> tuple[Array, Ints]:
    """The sorted classes, in the dtype of the array `like`, and each row's position among them.
    No row may have a value that is None."""
    values = [value if isinstance(value, _LABEL_TYPES) else level_text(value) for value in values]
    classes = sorted_classes([value for value in values if value is not None])
    if isinstance(like, np.ndarray) and like.dtype.kind not in "OS":
        classes = classes.astype(like.dtype)
    if (ordered := classes.tolist()) == values:
        return classes, codes
    position = {label: at for at, label in enumerate(ordered)}
    return classes, ints([position.get(value, -1) for value in values]).take(codes)


def sorted_classes(values: list[Any]) -> Array:
    """The distinct labels in order. They must be all text, or all whole numbers."""
    labels = set(values)
    odd = [x for x in labels if isinstance(x, float | np.floating) and not float(x).is_integer()]
    if odd:
        raise InputError(
            f"Unknown label type: the target y looks continuous, with values such as {odd[0]}. "
            "Choose a column of classes, or cut the numbers into classes first."
        )
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that it is the right column, or group its classes."
        )
    try:
        return np.array(sorted(labels))
    except TypeError:
        raise InputError(
            f"The target mixes text and numbers: {listing(labels)}. Make all of it text."
        ) from None


def class_positions(labels: Any, classes: Array) -> Ints:
    """Where each label is among the classes, by value or by spelling; -1 if it is not."""
    texts = [level_text(label) for label in labels]
    return ints(match_spellings(texts, [level_text(label) for label in classes.tolist()]))


def encode_groups(
    groups: Any, rows: int, name: str | None = None, places: Array | None = None
) -> Ints:
    """Number the groups from 0, in the order of their names. Two spellings of a name are one
    group, or else a subject could be on both sides of a split.

    The column's `name`, and the rows' `places` in the user's table, are for messages.
    """
    codes, values = distinct(one_column(groups, rows, "groups"))
    subject = "The group column" + f" {name!r}" * bool(name)
    refuse_missing(codes, values, subject, "Give each row a group, its own if need be.", places)
    names, numbers = np.unique([level_text(value) for value in values], return_inverse=True)
    firsts: dict[str, int] = {}
    usual = ints([firsts.setdefault(group_spelling(n), at) for at, n in enumerate(names.tolist())])
    if len(firsts) < len(names):
        at = (usual != np.arange(len(usual))).argmax()
        tell_of([f"Took names such as {listing(names[[usual[at], at]])} as one group."])
        numbers = np.unique(usual, return_inverse=True)[1][numbers]
    return ints(numbers).take(codes)


def group_spelling(name: str) -> str:
    """What all spellings of one group's name share."""
    return name.strip() if is_short_code(plain := plain_spelling(name)) else plain


def check_weights(weights: Any, rows: int) -> Floats:
    try:
        checked = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from error
    checked = np.full(rows, checked) if checked.ndim == 0 else np.ascontiguousarray(checked)
    if checked.shape != (rows,):
        raise InputError(
            f"sample_weight has shape {checked.shape}, and the table has {rows} rows. "
            "Give one weight a row."
        )
    if not (checked.min() >= 0 and checked.max() < 1e100):
        raise InputError("sample_weight must hold finite numbers that are not negative.")
    return checked


def one_column(values: Any, rows: int, name: str) -> Any:
    if values is None:
        raise InputError("This step requires y to be passed, but the target y is None.")
    if isinstance(values, str):
        raise InputError(
            f"{name} is {values!r}, but the table has no column names. Give a frame or a path, "
            f"or give {name} as one value a row."
        )
    column = native(values)
    if is_a(column, "polars", "Series") and column.dtype.is_integer() and not column.has_nulls():
        column = column.to_numpy()
    if len(column.shape) == 2 and column.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = f"A column-vector {name} was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        column = column[:, 0]
    if tuple(column.shape) != (rows,):
        raise InputError(
            f"{name} has shape {tuple(column.shape)}, and the table has {rows} rows. "
            f"{name} should be a 1d array with one value a row."
        )
    return column


def refuse_missing(
    codes: Ints, values: list[Any], subject: str, remedy: str, places: Array | None = None
) -> None:
    if None in values:
        missing = np.array([value is None for value in values])[codes]
        count, first = int(missing.sum()), missing.argmax()
        raise InputError(
            f"{subject} contains NaN or a missing value in {counted(count, 'row')}, "
            f"first in row {(first if places is None else places[first]) + 1:,}. {remedy}"
        )
