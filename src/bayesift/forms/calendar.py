"""Calendar features of date columns, and the days between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesift.arrays import Floats, ints
from bayesift.forms.step import Sources, Step
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Levels, Schema

FARTHEST_DAY = 3e6  # from 1970, and past the year 9999; dates are held within it
SECONDS = 86_400.0
HALF_MILLISECOND = 0.0005 / SECONDS  # lifts an instant clear of the rounding in a count of days
NUMBERS = ("hour", "day of month", "capped", "difference")
LEVELS: dict[str, Levels] = {
    "weekday": ("1 Mon", "2 Tue", "3 Wed", "4 Thu", "5 Fri", "6 Sat", "7 Sun"),
    "month": tuple(f"{month:02}" for month in range(1, 13)),
}


class Instants:
    """Days since 1970 as a whole `day` and `second` of the Gregorian calendar.

    `days` is an array or an exporter's tensor, with its own `floor`, so that both do the very same
    arithmetic. Every value is a whole number held in a double, and so is exact.
    """

    def __init__(self, days: Any, floor: Callable[[Any], Any]) -> None:
        self.floor, lifted = floor, days + HALF_MILLISECOND
        self.day = floor(lifted)
        self.second = floor((lifted - self.day) * SECONDS)

    def part(self, name: str) -> Any:
        """The hour with its minutes as a fraction, the day of the month, or a level's code."""
        if name == "hour":
            return self.floor(self.second / 60.0) / 60.0
        if name == "weekday":
            return self._remainder(self.day + 3.0, 7.0)
        month, day = self._month_and_day
        return self._remainder(month + 2.0, 12.0) if name == "month" else day

    def since(self, other: "Instants") -> Any:
        return ((self.day - other.day) * SECONDS + (self.second - other.second)) / SECONDS

    @cached_property
    def _month_and_day(self) -> tuple[Any, Any]:
        """Years start with March as month 0, so that a leap day is the last of its year."""
        of_century = self.floor(
            self._remainder((self.day + 719_468.0) * 4.0 + 3.0, 146_097.0) / 4.0
        )
        of_year = self.floor(self._remainder(of_century * 4.0 + 3.0, 1461.0) / 4.0)
        month = self.floor((of_year * 5.0 + 2.0) / 153.0)
        return month, of_year - self.floor((month * 153.0 + 2.0) / 5.0) + 1.0

    def _remainder(self, values: Any, divisor: float) -> Any:
        return values - self.floor(values / divisor) * divisor


def instants(days: Floats) -> Instants:
    return Instants(days.clip(-FARTHEST_DAY, FARTHEST_DAY), np.floor)


@dataclass(frozen=True)
class DateFeature(Record, tag="DateFeature"):
    """One `part` of the date at a `slot` of the numbers.

    A "difference" is the days since the date at the slot `other`. A "capped" date is the date
    itself, or the `cap` if it is later.
    """

    part: str
    slot: int
    other: int | None = None
    cap: float = 0.0

    @property
    def slots(self) -> tuple[int, ...]:
        return (self.slot,) if self.other is None else (self.slot, self.other)

    def name(self, schema: Schema) -> str:
        first, *others = (schema.names[schema.numeric[slot]] for slot in self.slots)
        return f"{first} - {others[0]} (days)" if others else f"{first} ({self.part})"


@dataclass(frozen=True, eq=False)
class Calendar(Step, tag="Calendar"):
    """Adds a column for each of the `features`, after the others. A missing date has none."""

    features: tuple[DateFeature, ...]

    @cached_property
    def slots(self) -> list[int]:
        return sorted({slot for feature in self.features for slot in feature.slots})

    def apply(self, block: Block) -> Block:
        dates = {slot: instants(block.numbers[:, slot]) for slot in self.slots}
        numbers, codes = [block.numbers], [block.codes]
        for feature in self.features:
            date = dates[feature.slot]
            if feature.part in LEVELS:
                codes.append(ints(np.nan_to_num(date.part(feature.part), nan=-1)))
            elif feature.other is not None:
                numbers.append(date.since(dates[feature.other]))
            elif feature.part == "capped":
                numbers.append(np.minimum(block.numbers[:, feature.slot], feature.cap))
            else:
                numbers.append(date.part(feature.part))
        return Block(len(block), [np.column_stack(numbers)], [np.column_stack(codes)])

    def output_schema(self, schema: Schema) -> Schema:
        names = schema.names + tuple(feature.name(schema) for feature in self.features)
        levels = schema.levels + tuple(LEVELS.get(feature.part) for feature in self.features)
        return replace(schema, names=names, levels=levels)

    def sources(self, schema: Schema) -> Sources:
        added = (tuple(schema.numeric[slot] for slot in each.slots) for each in self.features)
        return *super().sources(schema), *added

    def is_valid(self, schema: Schema) -> bool:
        return all(
            feature.part in (*NUMBERS, *LEVELS)
            and (feature.other is not None) == (feature.part == "difference")
            and all(type(slot) is int and 0 <= slot < len(schema.numeric) for slot in feature.slots)
            and np.isfinite(feature.cap)
            for feature in self.features
        )
