"""A spectrum whose wavelengths are not quite the model's, being rounded or shifted."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.table.schema import Schema, match_names

FEWEST_CHANNELS = 24  # of a spectrum
COARSEST = 1.5  # bounds the given spacing, over the model's
POINTS = 4  # of an interpolating polynomial
_NAME = re.compile(r"(\D*?)([0-9]+)(?:[.,]([0-9]+))?(\D*)")


class Wavelengths(NamedTuple):
    """Columns whose `names` differ only in a number, in the rising order of those `values`.

    `unit` is that of the last decimal place that any of them uses.
    """

    names: tuple[str, ...]
    values: Floats
    unit: float


def wavelengths_in(names: Sequence[str]) -> dict[tuple[str, str], Wavelengths]:
    """Each axis of FEWEST_CHANNELS or more, by the text before and after its numbers."""
    channels = defaultdict(list)
    for name in names:
        if match := _NAME.fullmatch(name):
            before, whole, decimals, after = match.groups("")
            entry = float(f"{whole}.{decimals}"), name, len(decimals.rstrip("0"))
            channels[before.strip().casefold(), after.strip().casefold()].append(entry)
    axes = {}
    for affixes, entries in channels.items():
        values, own, places = zip(*sorted(entries), strict=True)
        if len(values) >= FEWEST_CHANNELS and len(set(values)) == len(values) and values[-1] < 1e15:
            axes[affixes] = Wavelengths(own, np.array(values), 10.0 ** -max(places))
    return axes


@dataclass(frozen=True, eq=False)
class Resampling:
    """Each `wanted` column is a sum of `weights` times the `given` ones at some `places`.

    Both arrays are wanted columns x points. With one point, the columns are only renamed.
    """

    wanted: tuple[str, ...]
    given: tuple[str, ...]
    places: Array
    weights: Floats

    @property
    def notice(self) -> str:
        spans = (f"{each[0]!r} to {each[-1]!r}" for each in (self.given, self.wanted))
        done = "interpolated to" if self.places.shape[1] > 1 else "matched, as rounded, to"
        return "The wavelengths {} were {done} the model's, {}.".format(*spans, done=done)

    def columns(self, numbers: Sequence[Array]) -> dict[str, Floats]:
        """The wanted columns, from the numbers of each given one."""
        given = np.array(numbers, np.float64)
        parts = zip(self.places.T, self.weights.T, strict=True)
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.sum([given[places] * weights[:, None] for places, weights in parts], axis=0)
        return dict(zip(self.wanted, values, strict=True))

    def as_given(self, schema: Schema) -> Schema:
        """The schema with the given columns in place of the wanted."""
        wanted = set(self.wanted)
        kept = [at for at, name in enumerate(schema.names) if name not in wanted]
        names = *(schema.names[at] for at in kept), *self.given
        levels = *(schema.levels[at] for at in kept), *[None] * len(self.given)
        return replace(schema, names=names, levels=levels)


def resamplings(schema: Schema, names: Sequence[str] | None) -> tuple[Resampling, ...]:
    """For each spectrum of the schema that a table with these names has at other wavelengths."""
    if (
        len(schema.numeric) < FEWEST_CHANNELS
        or not (names and schema.named)
        or names == schema.names
    ):
        return ()
    return _resamplings(schema, tuple(names))


@lru_cache(8)
def _resamplings(schema: Schema, names: tuple[str, ...]) -> tuple[Resampling, ...]:
    places = match_names(schema.names, names)
    if not (absent := {name for name, at in zip(schema.names, places, strict=True) if at < 0}):
        return ()
    ours, theirs = (
        wavelengths_in([schema.names[at] for at in schema.numeric]),
        wavelengths_in(names),
    )
    found = []
    for affixes, wanted in ours.items():
        if (lacking := len(absent.intersection(wanted.names))) and (given := theirs.get(affixes)):
            # A table that has most of the model's own wavelengths has merely lost the others.
            shifted = 2 * lacking > len(wanted.names)
            found.append(
                _rounded(wanted, given) or (_interpolated(wanted, given) if shifted else None)
            )
    return tuple(filter(None, found))


def _rounded(wanted: Wavelengths, given: Wavelengths) -> Resampling | None:
    """If either axis is the other with fewer digits. More digits at an even offset are a shift."""
    nearest = ((given.values[1:] + given.values[:-1]) / 2).searchsorted(wanted.values)
    errors, unit = given.values[nearest] - wanted.values, max(given.unit, wanted.unit)
    within = np.abs(errors).max() < 0.9999 * unit and np.ptp(errors) < 1.0001 * unit
    explained = given.unit > wanted.unit or (given.unit < wanted.unit and np.ptp(errors) > unit / 4)
    if not (within and explained and np.diff(nearest).all()):
        return None
    names, places = tuple(given.names[at] for at in nearest), np.arange(len(nearest))[:, None]
    return Resampling(wanted.names, names, places, np.ones(places.shape))


def _interpolated(wanted: Wavelengths, given: Wavelengths) -> Resampling | None:
    """By Lagrange's cubic, or past either end by a line. Each needs a given one within its step."""
    steps, values = np.diff(wanted.values), wanted.values[:, None]
    firsts = given.values.searchsorted(wanted.values) - POINTS // 2
    places = firsts.clip(0, len(given.values) - POINTS)[:, None] + np.arange(POINTS)
    nodes, reach = given.values[places], np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    coarse = np.median(np.diff(nodes)) > COARSEST * np.median(steps)
    if coarse or (np.abs(nodes - values).min(axis=1) > 1.0001 * reach).any():
        return None
    used = np.ones(places.shape, bool)
    used[wanted.values < given.values[0], 2:] = used[wanted.values > given.values[-1], :-2] = False
    weights = used.astype(float)
    for at, other in zip(*np.nonzero(~np.eye(POINTS, dtype=bool)), strict=True):
        factors = (wanted.values - nodes[:, other]) / (nodes[:, at] - nodes[:, other])
        weights[:, at] *= np.where(used[:, other], factors, 1.0)
    return Resampling(wanted.names, given.names, places, weights)
