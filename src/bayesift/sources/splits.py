"""Every way to name a validation scheme, as rounds of folds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.errors import InputError
from bayesift.table.folds import FEW_ROWS, generator, in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.text import counted

# Of a table in blocks. With more, a table in memory may get its folds in another way.
MOST_FOLDS = FEW_ROWS // 100
MOST_PURGED = 0.95  # of a given split's training rows; what is left then tells nothing


@dataclass(frozen=True, eq=False)
class Round:
    """Splits that test no row twice. `folds` is the split that tests each row, or -1.

    `training` lists each split's training rows, unless each trains on all that it does not test.
    They are `given` if the user made them.
    """

    folds: Ints
    count: int
    training: list[Array] = field(default_factory=list)
    given: bool = False

    def listed(self, fold: int) -> Array | None:
        return self.training[fold] if self.training else None


class UserTable(NamedTuple):
    """What the user's own splits refer to. Listed ones also count the `skipped` rows, among which
    ours have `places`. Only groups that the user has given must be kept whole by them."""

    table: Any = None
    places: Array | None = None
    skipped: int = 0
    groups_given: bool = False


def make_rounds(
    data: Labelled, cv: Any, repeats: int, random_state: Any, user: UserTable
) -> tuple[list[Round], str]:
    """The rounds, and the scheme in words."""
    table, places, skipped, given = user
    grouped = data.groups is not None
    unit = "group" if grouped else "row"
    if isinstance(cv, str | Integral) and units(data) < 2:
        raise InputError(f"Cross-validation needs at least 2 {unit}s, and the table has 1.")
    if isinstance(cv, str) or (isinstance(cv, Integral) and int(cv) >= units(data)):
        own = np.arange(len(data)) if data.groups is None else data.groups
        folds = ints(np.unique(own, return_inverse=True)[1])
        return [Round(folds, units(data))], scheme_words(units(data), 1, units(data), grouped)
    if isinstance(cv, Integral):
        random = generator(random_state)
        drawn = [in_folds(data, int(cv), random) for _ in range(repeats)]
        rounds = [Round(each.folds, each.fold_count) for each in drawn if each.folds is not None]
        return rounds, scheme_words(int(cv), repeats, np.inf, grouped)
    if hasattr(cv, "split"):
        groups = data.groups if given or _takes_groups(cv) else None
        cv = cv.split(table, data.classes[data.labels], groups)
        skipped = 0
    ours = np.full(len(data) + skipped, -1)
    ours[places if skipped else slice(None)] = np.arange(len(data))
    rounds = list(_gather((_positions(split, ours, data, given) for split in cv), len(data)))
    if not rounds:
        raise InputError("cv gave no splits. Give at least one pair of training and test rows.")
    count = sum(each.count for each in rounds)
    return rounds, counted(count, "given split")


def check_scheme(cv: Any, repeats: Any) -> None:
    if isinstance(cv, str):
        valid = cv == "loo"
    else:
        valid = int(cv) >= 2 if isinstance(cv, Integral) else isinstance(cv, Iterable)
    if not (valid or (hasattr(cv, "split") and not isinstance(cv, str))):
        raise InputError(
            f"cv is {cv!r}. It must be a count of 2 or more, 'loo', a splitter or a list of splits."
        )
    if not (isinstance(repeats, Integral) and int(repeats) >= 1):
        raise InputError(f"repeats is {repeats!r}. It must be a count of 1 or more.")
    if int(repeats) > 1 and not isinstance(cv, Integral):
        raise InputError("repeats needs a count of folds: other schemes would repeat unchanged.")


def scheme_words(folds: int, repeats: int, units: float, grouped: bool) -> str:
    if folds == units:
        return f"leave-one-{'group-' * grouped}out validation"
    return (
        f"{folds}-fold cross-validation"
        + " with groups kept whole" * grouped
        + f", repeated {repeats} times" * (repeats > 1)
    )


def _takes_groups(splitter: Any) -> bool:
    """scikit-learn's splitters say so, and those that do not take groups warn if they get any."""
    if not hasattr(splitter, "get_metadata_routing"):
        return True
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def _gather(splits: Iterable[tuple[Array, Array]], rows: int) -> Iterator[Round]:
    folds, training, whole = np.full(rows, -1, np.int32), list[Array](), True
    for train, test in splits:
        if (folds[test] >= 0).any():
            yield _round(folds, training, whole)
            folds, training, whole = np.full(rows, -1, np.int32), [], True
        folds[test] = len(training)
        uses = np.bincount(train, minlength=rows) + np.bincount(test, minlength=rows)
        whole = whole and bool((uses == 1).all())
        training.append(train)
    if training:
        yield _round(folds, training, whole)


def _round(folds: Ints, training: list[Array], whole: bool) -> Round:
    return Round(folds, len(training), [] if whole and folds.min() >= 0 else training, True)


def _positions(split: Any, ours: Array, data: Labelled, given: bool) -> tuple[Array, Array]:
    """`ours` has our position of each of the user's rows, or -1. Unless the groups were `given`,
    training rows of a tested unit are purged."""
    try:
        train, test = (ours[np.asarray(part)].reshape(-1) for part in split)
        train, test = train[train >= 0], test[test >= 0]
    except (TypeError, ValueError, IndexError):
        train = test = np.empty(0, int)
    if not (len(train) and len(test)):
        raise InputError(
            "Each split must be a pair of training and test rows, given as positions from 0 to "
            f"{len(ours) - 1}. Neither may be empty."
        )
    if np.isin(test, train, kind="table").any():
        raise InputError(
            "A split tests rows that it also trains on, which would flatter the model. Give it "
            "separate rows, or score the training rows on purpose with test=(X, y)."
        )
    if data.groups is None:
        return train, test
    shared = np.isin(data.groups[train], data.groups[test])
    if shared.mean() > MOST_PURGED * (not given):
        raise InputError(
            "A split puts rows of one group on both sides, which would flatter the model. "
            "Give cv as a count, or use a splitter that keeps groups whole."
            + " find_units=False takes all rows as independent."
            * (not given)
        )
    return train[~shared], test
