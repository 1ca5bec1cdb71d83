"""Class priors as users give them."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.errors import InputError, listing, suggestion
from bayesift.table.labels import class_positions
from bayesift.text import counted

Priors = Mapping[object, float] | Sequence[float] | Floats | Literal["equal"] | None
ROUNDING = 0.011  # by which priors may miss a sum of 1, as three of 0.33 do


def check_priors(priors: Priors, classes: Array) -> Floats:
    """One probability a class, from a mapping by class, a list in class order, or "equal"."""
    if isinstance(priors, str) and priors in ("equal", "uniform"):
        return np.full(len(classes), 1 / len(classes))
    given = _by_class(dict(priors.items()), classes) if hasattr(priors, "items") else priors  # type: ignore[union-attr]
    try:
        checked = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"priors is {priors!r}. Give a number for each class, or 'equal'."
        ) from None
    if checked.shape != classes.shape:
        raise InputError(
            f"priors has {counted(checked.size, 'value')}, and there are {len(classes)} classes: "
            f"{listing(classes)}. Give one for each."
        )
    if not ((checked >= 0).all() and abs(checked.sum() - 1) <= ROUNDING):
        raise InputError(
            f"priors must not be negative and must sum to 1, but they are {listing(checked)}. "
            "Give each class's share, such as 0.9 and 0.1."
        )
    return checked / float(checked.sum())


def _by_class(priors: dict[object, float], classes: Array) -> list[float]:
    positions = dict(zip(class_positions(priors, classes).tolist(), priors, strict=True))
    if -1 in positions:
        unknown = positions[-1]
        raise InputError(f"priors names {unknown!r}, not a class. {suggestion(unknown, classes)}")
    if absent := [label for at, label in enumerate(classes) if at not in positions]:
        raise InputError(f"priors lacks the class {listing(absent)}. Give one for each class.")
    return [priors[positions[at]] for at in range(len(classes))]


def among_present(priors: Floats, weight: Floats) -> Floats:
    """The priors with 0 for a class that had no training rows. `weight` may have leading axes."""
    possible = priors * (weight > 0)
    totals = possible.sum(axis=-1, keepdims=True)
    if not totals.all():
        raise InputError(
            "No class has both training rows and a prior above zero. Check the priors, "
            "and that the sample weights are not all zero."
        )
    shares: Floats = possible / totals
    return shares
