"""Folds that train on the past and test on what follows, in memory and in blocks alike.

The earlier half of the rows is only trained on. The later half is cut into periods of about equal
rows, and each is tested by a model of all the rows before it. Equal times are never parted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ints
from bayesift.errors import InputError
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part
from bayesift.sources.splits import Round
from bayesift.text import counted

Times = Callable[[Part], tuple[Floats, bool]]  # each row's time, and whether the times are dates

PERIODS, MOST_PERIODS = 5, 20  # the bits of a row's `trains` bound the folds
MOST_BINS = 2**16  # of times that are counted apart
FINEST = -30  # log2 of the narrowest bin; in days, that is under a millisecond
# Where purging a period's groups would leave under this share of its training rows, the groups are
# cut into so many parts, and each part of each period is a fold.
LEAST_KEPT, PARTS = 0.5, 3


class _TimeCounts(NamedTuple):
    """The `rows` in bins of width 2**`scale`, each under its `earliest` time. The bins are the
    narrowest that are few enough, so they do not depend on how a table is cut into blocks."""

    earliest: Floats
    rows: Array
    scale: int
    missing: int
    dated: bool

    @staticmethod
    def of(times: Times, part: Part) -> "_TimeCounts":
        values, dated = times(part)
        earliest, rows = np.unique(values[~np.isnan(values)], return_counts=True)
        return _TimeCounts(earliest, rows, FINEST, len(values) - int(rows.sum()), dated)._binned()

    def merge(self, other: "_TimeCounts") -> "_TimeCounts":
        earliest, rows = np.r_[self.earliest, other.earliest], np.r_[self.rows, other.rows]
        order, scale = earliest.argsort(kind="stable"), max(self.scale, other.scale)
        facts = scale, self.missing + other.missing, self.dated or other.dated
        return _TimeCounts(earliest[order], rows[order], *facts)._binned()

    def _binned(self) -> "_TimeCounts":
        earliest, rows, scale = self[:3]
        if len(earliest) > MOST_BINS:  # narrower bins than the gaps between these would be too many
            gap = np.diff(earliest[:: len(earliest) // (MOST_BINS + 1) or 1]).min()
            scale = max(scale, int(np.log2(max(gap, 2.0**FINEST))) - 1)
        while len(earliest):
            firsts = np.flatnonzero(np.diff(np.floor(earliest / 2.0**scale), prepend=-np.inf))
            earliest, rows = earliest[firsts], np.add.reduceat(rows, firsts)
            if len(earliest) <= MOST_BINS:
                break
            scale += 1
        return self._replace(earliest=earliest, rows=rows, scale=scale)

    def starts(self, count: int) -> Floats:
        """Of each period: the times nearest to even steps through the later half of the rows."""
        before = self.rows.cumsum()[:-1] / self.rows.sum()
        wanted = 0.5 + np.arange(count) / (2 * count)
        starts: Floats = self.earliest[
            1 + np.unique(np.abs(before - wanted[:, None]).argmin(axis=1))
        ]
        return starts


@dataclass(frozen=True, eq=False)
class Periods:
    """`folds` is periods x parts of the groups, with -1 where there is nothing to test. Bit f of a
    group's number in `tested` says that fold f tests it, and so does not train on it."""

    times: Times
    starts: Floats
    dated: bool
    folds: Ints
    tested: Array | None = None

    def periods(self, part: Part) -> Array:
        """Each row's period: -1 before the first, and the count of periods for a missing time."""
        times = self.times(part)[0]
        periods = np.searchsorted(self.starts, times, "right") - 1
        return np.where(np.isnan(times), len(self.starts), periods)

    def assign(self, part: Part) -> Part:
        periods, groups = self.periods(part), part.data.groups
        bits = _bits(self.folds).sum(axis=1)
        later = np.r_[bits.sum() - bits.cumsum(), 0, bits.sum()]
        trains, parts = later[periods], np.zeros(len(periods), int)
        if groups is not None and self.tested is not None:
            trains, parts = trains & ~self.tested[groups], groups % self.folds.shape[1]
        folds = np.pad(self.folds, ((0, 2), (0, 0)), constant_values=-1)[periods, parts]
        return part._replace(folds=[ints(folds)], trains=trains)

    def names(self) -> list[str]:
        """Each period's start, as exactly as is needed to tell them apart."""
        if not self.dated:
            return [f"{start:.12g}" for start in self.starts]
        seconds = (self.starts * 86_400).round().astype(np.int64).astype("datetime64[s]")
        by_day = len(np.unique(np.floor(self.starts))) == len(self.starts)
        return [str(each).replace("T", " ")[: 10 if by_day else None] for each in seconds]

    def of_folds(self) -> Ints:
        """The period of each fold."""
        return ints(np.nonzero(self.folds >= 0)[0])


def _bits(folds: Ints) -> Array:
    return np.where(folds >= 0, np.int64(1) << folds.clip(0), 0)


def split_by_time(
    dataset: Dataset, times: Times, name: str, count: int
) -> tuple[Round, str, Periods]:
    """Give the rows forward folds from here on. Returns their round, and the scheme in words."""
    dataset.find_copies()
    job = Job(partial(_TimeCounts.of, times), _TimeCounts.merge, placed=False)
    counts: _TimeCounts = dataset.reduce(job, "Ordering by time", sampling=True)
    if len(counts.earliest) < 2:
        raise InputError(f"Column {name!r} has fewer than two times. Give --time another column.")
    if counts.missing:
        left_out = f"{counted(counts.missing, 'row')} with no time in {name!r}"
        dataset.note([f"Left {left_out} out of the validation."])
    starts = counts.starts(count)
    periods = Periods(times, starts, counts.dated, ints(np.arange(len(starts)))[:, None])
    if dataset.grouped:
        periods = _with_groups(periods, dataset)
    dataset.use_folds(periods.assign)
    sample = dataset.sample
    assert sample.trains is not None
    training = [np.flatnonzero(sample.trains >> f & 1) for f in range(periods.folds.max() + 1)]
    if not all(map(len, training)):
        raise InputError(
            f"Some period of {name!r} has no earlier rows but those of the groups that it tests. "
            "Give it more groups, or leave out --group and give --no-find-units."
        )
    words = f"forward validation on {name!r} in {counted(len(starts), 'period')}"
    words += " with groups kept whole" * dataset.grouped
    return Round(sample.folds[0], len(training), training), words, periods


def _with_groups(periods: Periods, dataset: Dataset) -> Periods:
    """No fold trains on a group that it tests."""
    if not dataset.in_memory:
        dataset.split(2, 1, 0)  # which numbers the groups
    count, groups = len(periods.starts), dataset.group_count

    def work(part: Part) -> Array:
        assert part.data.groups is not None
        cells = (periods.periods(part) + 1) * groups + part.data.groups
        return np.bincount(cells, minlength=(count + 2) * groups).reshape(count + 2, groups)

    rows = dataset.reduce(Job(work, np.add), "Placing the groups in time")
    earlier, present = rows[:count].cumsum(axis=0), rows[1:-1] > 0
    kept = (earlier * ~present).sum(axis=1) / earlier.sum(axis=1)
    parts = 1 if kept.min() >= LEAST_KEPT else PARTS
    used = np.column_stack([present[:, at::parts].any(axis=1) for at in range(parts)])
    folds = ints(np.where(used, used.cumsum().reshape(used.shape) - 1, -1))
    tested = (_bits(folds)[:, np.arange(groups) % parts] * present).sum(axis=0)
    return replace(periods, folds=folds, tested=tested)
