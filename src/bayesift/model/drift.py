"""Whether each column of new rows has drifted from its training histogram.

A column has drifted if the change is both large and beyond chance. Large means a population
stability index (PSI) of NOTABLE or more. Chance is judged by Fisher's exact test on each level, on
missing values, and on the share below each edge of a number. Bonferroni's correction over all those
tests bounds the runs with any false alarm by FALSE_ALARMS, whatever the columns and rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, ratio
from bayesift.forms.markers import Markers
from bayesift.model.histograms import (
    BINS,
    LEAST_LEVEL_SHARE,
    Histograms,
    bin_shares,
    bin_starts,
    group_size,
    with_rare_merged,
)
from bayesift.model.reference import LEAST_UNITS
from bayesift.table.block import Block
from bayesift.table.new_rows import NewRows
from bayesift.table.schema import Schema

FALSE_ALARMS = 0.05  # bounds the share of runs on fresh rows that call any column drifted
NOTABLE, GROSS = 0.1, 0.25  # the PSI's customary limits
EMPTY_BIN_ROWS = 0.5  # what a bin without rows counts for in the PSI
NEARLY_RARE = 1.5  # times the limit of a rare level, under which one may have passed it by luck


@dataclass(frozen=True, eq=False)
class Drift:
    """Arrays over columns have the numbers first and then the categories, as a block has them.

    `schema` and the new rows' `codes` are those of the histograms, as in `binned_schema`.
    Where `is_implied`, the model kept no histograms, and they come from what else it knows.
    """

    schema: Schema
    training: Histograms
    new: NewRows
    codes: Ints
    is_implied: bool = False

    @cached_property
    def starts(self) -> Ints:
        return bin_starts(self.schema)

    @cached_property
    def numbers(self) -> Floats:
        """Those of the new rows, without the values that mark a missing one."""
        return without_markers(self.new.block, self.schema)

    @cached_property
    def unmerged(self) -> Floats:
        """The new rows' shares, with a bin for every level."""
        return bin_shares(self.numbers, self.codes, self.training.edges, self.starts)

    @cached_property
    def shares(self) -> Floats:
        """Of the new rows, in the bins of the training histograms."""
        if not self.schema.categorical:
            return self.unmerged
        rare, numbers = self.training.shares == 0, len(self.training.edges)
        return with_rare_merged(self.unmerged, rare, self.starts, numbers)

    @cached_property
    def later(self) -> Flags:
        """The dates that are mostly in or after the training period. Time passes, and a batch of
        rows covers only a part of it, so neither is drift.

        No first date is kept. The period is taken to start before the lowest edge, by half that
        edge's distance from the median. Implied histograms have only the mean to go by.
        """
        later = np.zeros(len(self.schema.names), bool)
        for name in set(self.schema.dates or ()).intersection(self.schema.names):
            slot = self.schema.slots[self.schema.names.index(name)]
            dates, median = self.numbers[:, slot], self.training.medians[slot]
            edge = median if self.is_implied else np.fmin(self.training.edges[slot, 0], median)
            start = edge - (median - edge) / 2
            later[slot] = np.count_nonzero(dates >= start) >= np.count_nonzero(dates < start)
        return later

    @cached_property
    def compared(self) -> tuple[Floats, Floats]:
        """The training and the new shares, with one bin for all values of the `later` dates."""
        old, new = self.training.shares, self.shares
        if self.schema.dates and self.later.any():
            old, new = old.copy(), new.copy()
            for start in self.starts[:-1][self.later].tolist():
                for shares in (old, new):
                    shares[start + 1 : start + BINS] = 0
                    shares[start + 1] = 1 - shares[start]
        return old, new

    @cached_property
    def parts(self) -> Floats:
        """Each bin's part of the PSI: (new - old) log(new / old)."""
        old, new = self.compared
        logs = _logs(new, len(self.numbers), old) - _logs(old, self.training.rows, new)
        parts: Floats = (new - old) * logs
        return parts

    @cached_property
    def psi(self) -> Floats:
        psi: Floats = np.add.reduceat(self.parts, self.starts[:-1])
        return psi

    @cached_property
    def group_size(self) -> float:
        """Of the new rows. Where they do not name their subjects, it is taken from training."""
        units = self.new.units
        return (
            min(self.training.group_size, len(self.numbers)) if units is None else group_size(units)
        )

    @cached_property
    def sizes(self) -> tuple[Floats, Floats]:
        """Each column's effective sample size, in training and in the new rows."""
        training, rows, size = self.training, len(self.numbers), self.group_size
        ones = np.ones(len(self.schema.names))
        old = training.effective_rows(training.rows, min(training.group_size, training.rows))
        return old * ones, training.effective_rows(rows, size) * ones

    def drifted(self, least: float = NOTABLE) -> Flags:
        """The columns whose PSI is `least` or more, beyond chance."""
        flags: Flags = self.psi >= least
        if not np.count_nonzero(flags):
            return flags
        count = len(self.training.edges)
        limit = math.log(FALSE_ALARMS / len(flags))
        if len(slots := np.flatnonzero(flags[:count])):
            flags[slots] = self._test_numbers(slots) < limit
        if flags[count:].any():
            flags[count:] &= self._test_categories() < limit
        return flags

    def unexplained(self, factors: Floats) -> Flags:
        """The columns that drifted grossly, even allowing for the classes' shares to have changed
        by these factors. That alone multiplies a bin's share by one of them, or by a mean."""
        old, new = self.compared
        nearest = np.clip(new, old * factors.min(), old * factors.max())
        logs = _logs(new, len(self.numbers), nearest) - _logs(nearest, self.training.rows, new)
        excess: Floats = np.add.reduceat((new - nearest) * logs, self.starts[:-1])
        return self.drifted() & (excess >= GROSS)

    def chances_of_no_known_level(self) -> Floats:
        """For each category, how often so many fresh rows would have new levels alone.

        A row has one no more often than training had rare levels, or than the likeliest level that
        n training rows could all miss: 1 / (e n).
        """
        count = len(self.training.edges)
        (old, new), firsts = (each[count:] for each in self.sizes), self.starts[count:-1]
        rare = self.training.shares[self.starts[count + 1 :] - 1] + 1 / (math.e * old)
        present = 1 - self.training.shares[firsts]
        values = np.maximum(new * (1 - self.shares[firsts]), 1)
        chances: Floats = np.minimum(rare / present.clip(1e-9), 1) ** values
        return chances

    def _test_numbers(self, slots: Array) -> Floats:
        """The log p-value of each of these columns, corrected for its own tests."""
        shares, rows = [], []
        for each, sizes in zip(self.compared, self.sizes, strict=True):
            bins = each[self.starts[slots, None] + np.arange(BINS - 1)]
            present = np.ones(bins.shape)
            present[:, 1:] -= bins[:, :1]
            bins[:, 1:] = ratio(bins[:, 1:].cumsum(axis=1), present[:, 1:].clip(0))
            shares.append(bins)
            rows.append(present.clip(0) * sizes[slots, None])
        least: Floats = log_fisher(shares[0], rows[0], shares[1], rows[1]).min(axis=1)
        return least + math.log(2 * (BINS - 1))

    def _test_categories(self) -> Floats:
        """As `_test_numbers`, for all the categories.

        Which levels are rare was decided on the training rows, so fresh rows have more of them.
        The levels that only just escaped being rare are allowed for, as by Good and Turing.
        """
        count = len(self.training.edges)
        starts = self.starts[count:] - self.starts[count]
        old, new = (each[self.starts[count] :] for each in self.compared)
        rows = [each[count:].repeat(np.diff(starts)) for each in self.sizes]
        limit = NEARLY_RARE * max(LEAST_UNITS / self.training.rows, LEAST_LEVEL_SHARE)
        nearly, firsts, lasts = old * (old < limit), starts[:-1], starts[1:] - 1
        nearly[firsts] = nearly[lasts] = 0
        old = old.copy()
        old[lasts] = np.clip(new[lasts], old[lasts], old[lasts] + np.add.reduceat(nearly, firsts))
        tested, logs = (old > 0) | (new > 0), np.zeros(len(old))
        logs[tested] = log_fisher(old[tested], rows[0][tested], new[tested], rows[1][tested])
        tests = np.add.reduceat(old > 0, firsts, dtype=int) + 2
        least: Floats = np.minimum.reduceat(logs, firsts) + np.log(2 * tests)
        return least


def _logs(shares: Floats, rows: float, others: Floats) -> Floats:
    """An empty bin counts EMPTY_BIN_ROWS, but for no more than its share on the other side."""
    least = np.minimum(EMPTY_BIN_ROWS / rows, others + 1e-300)
    logs: Floats = np.log(np.where(shares > 0, shares, least))
    return logs


def without_markers(block: Block, schema: Schema) -> Floats:
    """The block's numbers, with NaN for those that marked a missing value in training."""
    for step in Markers.of(schema.markers):
        block = step.apply(block)
    return block.numbers


def log_fisher(old: Floats, old_rows: Floats, new: Floats, new_rows: Floats) -> Floats:
    """A bound on the log p-value of Fisher's exact test of two shares, on the side where they
    differ. The counts may be fractions.

    The terms of a hypergeometric tail fall ever faster, so a geometric series bounds their sum.
    """
    rising = new > old
    old, new = (np.where(rising, each, 1 - each).clip(0, 1) for each in (old, new))
    a, b, c, d = old * old_rows, (1 - old) * old_rows, new * new_rows, (1 - new) * new_rows
    margins = _log_factorials(np.array([a + b, c + d, a + c, b + d])).sum(axis=0)
    term = margins - _log_factorials(np.array([a, b, c, d, a + b + c + d])).sum(axis=0)
    decay = a * d / ((b + 1) * (c + 1))
    logs: Floats = np.minimum(term - np.log(np.maximum(1 - decay, 1e-300)), 0)
    return logs


def _log_factorials(counts: Floats) -> Floats:
    """By Stirling's series for log gamma(count + 1), which spares `predict` the import of SciPy."""
    z = counts + 1
    logs: Floats = (z - 0.5) * np.log(z) - z + math.log(2 * math.pi) / 2 + 1 / (12 * z + 0.3 / z)
    return logs
