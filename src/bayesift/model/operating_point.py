"""The threshold on one class's probability: given, or chosen for a sensitivity or specificity."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.errors import InputError, listing
from bayesift.model.calibration import Calibration
from bayesift.table.labels import class_positions
from bayesift.table.positive import positive_class

AIMS = "threshold", "sensitivity", "specificity"
TIE = 1e-9  # nats; bounds the rounding by which a row that is at the threshold may miss it
EXTREME = 700.0  # nats; bounds the log-odds of a threshold, so that exp of them is finite


@dataclass(frozen=True)
class OperatingPoint:
    """A row gets the class at position `positive` if its log-odds for it reach `log_odds`.

    `aim` is one of AIMS, and `wanted` the value that was given for it. The point is `extrapolated`
    if the held-out rows were too few to show so high a sensitivity or specificity.
    """

    positive: int
    log_odds: float
    aim: str
    wanted: float
    extrapolated: bool = False

    @property
    def is_chosen(self) -> bool:
        """Whether it comes from held-out rows. It then moves with the prior, and decides alike."""
        return self.aim != "threshold"

    @property
    def threshold(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds)) if self.is_chosen else self.wanted

    @property
    def shifts(self) -> Floats:
        """What to add to the two classes' log probabilities, so that the greater is the decision.
        A tie goes to the positive class, unless the aim is a specificity."""
        shifts = np.zeros(2)
        shifts[self.positive] = (-TIE if self.aim == "specificity" else TIE) - self.log_odds
        return shifts

    def describe(self, label: Any) -> str:
        reason = f", chosen for a {self.aim} of {100 * self.wanted:g}%" * self.is_chosen
        return (
            f"It answers {str(label)!r} from a probability of {in_digits(self.threshold)}{reason}."
        )

    def notices(self, classes: Array) -> list[str]:
        label = str(classes[self.positive ^ (self.aim == "specificity")])
        notice = (
            f"A {self.aim} of {100 * self.wanted:g}% takes at least "
            f"{math.ceil(self.wanted / (1 - self.wanted) - 1e-6):,} independent rows of {label!r} "
            "to show, and there are fewer. The threshold is extrapolated."
        )
        return [notice] * self.extrapolated


def in_digits(threshold: float) -> str:
    """Three significant digits of a probability, or of its distance from 1 where that is small."""
    if threshold < 0.99:
        return f"{threshold:.3g}"
    return f"{threshold:.{2 - math.floor(math.log10(max(1 - threshold, 1e-14)))}f}".rstrip("0")


def check_rate(name: str, rate: Any, example: float = 0.05) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise InputError(f"{name} is {rate!r}. It must be between 0 and 1, such as {example}.")


def aim_of(settings: Mapping[str, Any]) -> tuple[str, float] | None:
    """The one of AIMS that is set, and its checked value."""
    given = {name: settings[name] for name in AIMS if settings.get(name) is not None}
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each set the threshold. Give one of them.")
    for name, value in given.items():
        check_rate(name, value, 0.9)
        return name, float(value)
    return None


def changed_aim(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to change for those of AIMS and `positive` that are not None. A new aim takes
    the place of any other."""
    changes = {name: given.get(name) for name in AIMS} if aim_of(given) else {}
    return changes if given.get("positive") is None else changes | {"positive": given["positive"]}


def operating_point_of(
    settings: Mapping[str, Any],
    classes: Array,
    weight: Floats,
    prior: Floats,
    calibration: Calibration | None,
) -> OperatingPoint | None:
    """For a model with these parts.

    A sensitivity s is met at the conformal quantile that a new positive row falls under at the rate
    1 - s, and a specificity likewise among the negative rows. The calibration has both. Its
    allowance for optimism is taken off, since the aim is a mean and no bound.
    """
    if (aim := aim_of(settings)) is None:
        return None
    name, wanted = aim
    if len(classes) != 2:
        raise InputError(
            f"{name} needs two classes, and there are {len(classes):,}: {listing(classes)}. "
            "Recode the target as two, or give costs."
        )
    label = positive_class(classes.tolist(), settings.get("positive"), weight)
    positive = int(class_positions([label], classes)[0])
    if name == "threshold":
        return OperatingPoint(positive, math.log(wanted / (1 - wanted)), name, wanted)
    kept = positive if name == "sensitivity" else 1 - positive
    if calibration is None or len(calibration.nonconformity[kept].scores) < 2:
        raise InputError(
            f"{name} needs a model that is calibrated on several rows of {str(classes[kept])!r}, "
            "and this one is not. Give it more of those rows, call calibrate(X, y) after updating "
            "or merging, or give a threshold."
        )
    quantiles = calibration.nonconformity[kept]
    limit = max(quantiles.limit(1 - wanted) - calibration.optimism, math.exp(-EXTREME))
    if (known := calibration.in_training) is not None and known[:2].tolist() == [kept, wanted]:
        limit = max(limit, float(known[2]))
    with np.errstate(divide="ignore"):
        moved = np.log(prior) - np.log(calibration.shares.clip(1e-300))
    odds = -limit - math.log(-math.expm1(-limit)) + moved[kept] - moved[1 - kept]
    odds = float(np.clip(odds if kept == positive else -odds, -EXTREME, EXTREME))
    return OperatingPoint(positive, odds, name, wanted, not quantiles.reaches(1 - wanted))
