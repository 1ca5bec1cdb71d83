"""Each column's training distribution, coarse enough to disclose no row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesift.arrays import Array, Floats, ints, missing_last
from bayesift.compute.threads import spans
from bayesift.forms.form import shaped
from bayesift.record import Record
from bayesift.table.block import PIECE, Block
from bayesift.table.folds import units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import post_stratified, sample, sample_rows
from bayesift.table.schema import Schema

QUANTILES = 32
MIDPOINTS = (np.arange(QUANTILES) + 0.5) / QUANTILES
LEAST_UNITS = 5  # that lie beyond any quantile, and that a level needs for a share of its own
MOST_ROWS, MOST_VALUES, LEAST_ROWS = 10_000, 2**20, 500  # bound the sample
QUANTILE_ROWS = 128 * QUANTILES  # of those, the rows that are sorted


@dataclass(frozen=True, eq=False)
class Reference(Record, tag="Reference"):
    """The columns' marginal distributions, with nothing that links one column to another.

    `quantiles` is numeric columns x QUANTILES: equally likely values, in rising order. Each lies
    midway between two training values, with LEAST_UNITS rows or groups on either side. A column
    with fewer than twice that has NaN. `missing` has each numeric column's share of missing values.

    `shares` has an array for each categorical column: the share of missing values, and then of each
    level. The levels that have under LEAST_UNITS rows or groups divide their total evenly.

    Where a step mixes columns, as for a spectrum, `mixed` has the same numbers after the steps.
    """

    quantiles: Floats
    missing: Floats
    shares: tuple[Floats, ...]
    mixed: "Reference | None" = None

    @classmethod
    def of(cls, data: Labelled) -> Self:
        """From a weighted sample of the rows."""
        data = data if data.weights is None else data[np.flatnonzero(data.weights)]
        most = int(np.clip(MOST_VALUES // len(data.schema.names), LEAST_ROWS, MOST_ROWS))
        shares: tuple[Floats, ...] = ()
        if data.schema.sizes:
            data = proportional_sample(data, most)
            columns = zip(data.block.codes.T, data.schema.sizes, strict=True)
            shares = tuple(_shares(*column, data.weights, data.groups) for column in columns)
        data = proportional_sample(data, min(most, QUANTILE_ROWS))
        least = LEAST_UNITS * -(-len(data) // units(data))
        quantiles, missing = [np.empty((0, QUANTILES))], [np.empty(0)]
        numbers = data.block.numbers.T
        for run in spans(len(numbers), 2 * numbers.size // PIECE) if len(numbers) else ():
            lines = np.ascontiguousarray(numbers[run])
            quantiles.append(quantiles_of(lines, data.weights, least, MIDPOINTS))
            missing.append(np.average(np.isnan(lines), axis=1, weights=data.weights))
        return cls(np.concatenate(quantiles), np.concatenate(missing), shares)

    def rows(self, count: int) -> Block:
        """Synthetic rows: a systematic sample of each column, shuffled apart from the others."""
        draws, missing = (np.arange(count) + 0.5) / count, self.missing[:, None]
        ranks = (draws - missing) / np.maximum(1 - missing, 1e-9) * QUANTILES
        numbers = np.take_along_axis(self.quantiles, ranks.clip(0, QUANTILES - 1).astype(int), 1)
        numbers[ranks < 0] = np.nan
        slots = [np.searchsorted(each.cumsum(), draws * each.sum()) for each in self.shares]
        codes, random = ints(slots).reshape(-1, count) - 1, np.random.default_rng(0)
        numbers, codes = (random.permuted(each, axis=1).T for each in (numbers, codes))
        return Block(count, [numbers], [codes]).packed()

    def is_valid(self, schema: Schema) -> bool:
        numbers = Schema(("",) * len(schema.numeric), (None,) * len(schema.numeric))
        return bool(
            (self.mixed is None or self.mixed.is_valid(numbers))
            and self.quantiles.shape == (len(schema.numeric), QUANTILES)
            and self.quantiles.dtype == np.float64
            and not np.isinf(self.quantiles).any()
            and shaped((len(schema.numeric),), self.missing)
            and len(self.shares) == len(schema.sizes)
            and all(
                shaped((size + 1,), shares) and shares.min() >= 0
                for shares, size in zip(self.shares, schema.sizes, strict=True)
            )
        )


def proportional_sample(data: Labelled, size: int) -> Labelled:
    """About so many rows. Unweighted ones are drawn whatever their class, and so stay unweighted,
    which spares them an indirect sort."""
    if data.weights is not None and np.ptp(data.weights):
        return post_stratified(sample(data, size), data.class_shares)
    if len(data) > size:
        data = data[sample_rows(np.zeros_like(data.labels), size, groups=data.groups)]
    return replace(data, weights=None)


def quantiles_of(lines: Floats, weights: Floats | None, least: int, shares: Floats) -> Floats:
    """From columns x rows. Ranks are rounded to multiples of `least`, since the midpoints of
    consecutive values would give the values away."""
    (ordered := lines.copy()).sort()
    counts = np.add.reduce(present := ordered == ordered, axis=1, dtype=np.int32, keepdims=True)
    if weights is None:
        ranks = ints(np.ceil(shares * counts)) - 1
    else:
        reached = (weights[missing_last(lines)] * present).cumsum(axis=1)
        wanted = shares * reached[:, -1:]
        ranks = ints([*map(np.searchsorted, reached, wanted)]).reshape(-1, len(shares))
    ranks = np.minimum(np.maximum((ranks + least // 2) // least, 1) * least, counts - least)
    places = ranks + np.arange(0, ordered.size, ordered.shape[1])[:, None]
    below, above = (ordered.take(at, mode="clip") for at in (places - 1, places))
    return np.where(counts >= 2 * least, below / 2 + above / 2, np.nan)


def _shares(codes: Array, size: int, weights: Floats | None, groups: Array | None) -> Floats:
    slots = codes.astype(np.int64) + 1
    totals = np.bincount(slots, weights, size + 1)
    shares: Floats = totals / totals.sum()
    if groups is not None:
        slots = np.unique(groups.astype(np.int64) * (size + 1) + slots) % (size + 1)
    rare = np.bincount(slots, minlength=size + 1) < LEAST_UNITS
    rare[0] = False
    shares[rare] = shares[rare].sum() / max(rare.sum(), 1)
    return shares
