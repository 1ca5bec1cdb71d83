"""A histogram of each training column, which later rows are compared with. It discloses no row."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, kish_size, ratio, starts_of
from bayesift.compute.counting import add_to_bins
from bayesift.forms.form import shaped
from bayesift.forms.level_map import LevelMap
from bayesift.model.reference import LEAST_UNITS, quantiles_of
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.checks.copies import has_copies
from bayesift.table.checks.units import copies_in, numbered
from bayesift.table.labelled import Labelled
from bayesift.table.levels import is_withheld
from bayesift.table.new_rows import NEW
from bayesift.table.schema import RARE_LEVEL, Levels, Schema

if TYPE_CHECKING:
    from bayesift.model.model import Model

# The deciles, and a quantile in each tail. They give a bin more, and missing values have one too.
CUTS = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
BINS = len(CUTS) + 2
HALF_STEP = 0.5129  # an edge lies so far from its rounded quantile, where no rounded value does
LEAST_LEVEL_SHARE = 0.005  # for a bin of its own, which bounds the bins of a category
LEAST_LENGTHS = np.array([1, *2 ** np.arange(3, 13)])  # of the bins of free text, in characters
LENGTHS = (
    *(f"{low:,} to {high - 1:,} characters" for low, high in pairwise(LEAST_LENGTHS)),
    f"{LEAST_LENGTHS[-1]:,} characters or more",
)
TAIL_FACTOR = 2.0  # on the intraclass correlation, as whole groups fall in a tail more than it says
TESTED_SQUARE = 14.0  # about the squared normal deviate at which a test of drift rejects
TILE = 256  # rows that are binned at a time, so that they stay in the cache
CENTRE_ROWS = 64  # whose mean serves as the central value of a kept sample
MOST_CLASSES, ROWS_A_COLUMN = 50, 20  # bound the tables for which `responses` are kept


@dataclass(frozen=True, eq=False)
class Histograms(Record, tag="Histograms"):
    """Arrays over columns have the numbers first and then the categories, as a block has them.

    A number's bins are: missing, then those that its rising `edges` (numbers x CUTS) divide. A
    category's are: missing, each level, and last the levels that are rare or new, whose own bins
    have a share of 0. The levels of free text are its LENGTHS.
    `shares` has all the bins end to end. `medians` are rounded, as the edges
    are. Both are NaN for a column with under ten values.

    The shares rest on `rows` rows, in groups of `group_size`. `dependence` bounds each column's
    intraclass correlation within them. `responses` is classes x classes: in each line, the mean
    probabilities that an uncalibrated model gives to the training rows of one class.
    """

    edges: Floats
    medians: Floats
    shares: Floats
    rows: float
    group_size: float = 1.0
    dependence: Floats | None = None
    responses: Floats | None = None

    @staticmethod
    def of(data: Labelled) -> "Histograms":
        """From all these rows, which have the model's levels."""
        size, weights, numbers = group_size(data.groups), data.weights, data.block.numbers
        least = max(LEAST_UNITS, min(LEAST_UNITS * math.ceil(size), len(data) // 10))
        edges, medians = _rounded(quantiles_of(numbers.T, weights, least, CUTS))
        starts = bin_starts(schema := binned_schema(data.schema))
        codes = binned_codes(data.block.codes, data.block, data.schema)
        shares = bin_shares(numbers, codes, edges, starts, weights)
        if schema.categorical:
            counts = np.bincount(_level_bins(codes, starts).ravel(), minlength=starts[-1])
            rare = _rare_bins((counts < LEAST_UNITS) | (shares < LEAST_LEVEL_SHARE), schema, starts)
            shares = with_rare_merged(shares, rare, starts, len(edges))
        dependence = None
        if data.groups is not None and size > 1:
            indicators = _indicators(numbers, codes, edges, shares, starts)
            dependence = _dependence(indicators, data.groups)
        rows = len(data) if weights is None else kish_size(weights / weights.sum())
        return Histograms(edges, medians, shares, float(rows), size, dependence)

    def effective_rows(self, rows: float, size: float) -> Floats | float:
        """For each column, the effective sample size of rows in groups of this size."""
        return rows / (1 + (size - 1) * (1.0 if self.dependence is None else self.dependence))

    @cached_property
    def split(self) -> tuple[Floats, Floats, float]:
        """A central value of each number, the share of rows above it, and how many rows."""
        middle, bins = len(CUTS) // 2, self.shares[: BINS * len(self.edges)].reshape(-1, BINS)
        return self.edges[:, middle], bins[:, middle + 2 :].sum(axis=1), self.rows

    def is_valid(self, schema: Schema, classes: int) -> bool:
        return bool(
            self.edges.shape == (len(schema.numeric), len(CUTS))
            and self.medians.shape == (len(schema.numeric),)
            and shaped((int(bin_starts(binned_schema(schema))[-1]),), self.shares)
            and self.shares.min() >= 0
            and min(self.rows + 1e-6, self.group_size) >= 1
            and (self.dependence is None or shaped((len(schema.names),), self.dependence))
            and (self.responses is None or shaped((classes, classes), self.responses))
        )


@dataclass(eq=False)
class KeptSample:
    """A copy of some training rows, from which the histograms are made when they are first wanted.
    Sorting every column would cost more than the fit of a simple model. It is never saved or
    pickled. `levels` are the model's. `size` is that of the table's groups, and `copies` says to
    look for those."""

    data: Labelled
    levels: tuple[Levels | None, ...]
    size: float
    copies: bool = False
    _complete: Histograms | None = None

    @cached_property
    def independent(self) -> Histograms:
        """As if no rows were copies or in groups, which takes a fraction of the work."""
        return Histograms.of(replace(self._recoded(self.levels, NEW), groups=None))

    @cached_property
    def binned(self) -> Histograms:
        """Without the `responses`, which a check for drift does not need."""
        if (groups := _copies(self.data) if self.copies else self.data.groups) is None:
            made = self.independent
        else:
            made = Histograms.of(replace(self._recoded(self.levels, NEW), groups=groups))
        return made if made.group_size >= self.size else replace(made, group_size=self.size)

    def complete(self, model: "Model") -> Histograms:
        if self._complete is None:
            responses = _responses(model, self._recoded(model.schema.levels, -1))
            self._complete = replace(self.binned, responses=responses)
        return self._complete

    def _recoded(self, levels: tuple[Levels | None, ...], dropped: int) -> Labelled:
        """The rows in a model's `levels`, with this code for a level that it has dropped."""
        data = self.data
        if data.schema.levels == levels and not data.block.is_sparse:
            return data
        step = LevelMap.between(data.schema, levels)
        maps = {at: np.append(np.where(m < 0, dropped, m)[:-1], -1) for at, m in step.maps.items()}
        block = replace(step, maps=maps).apply(data.block.dense())
        return replace(data, schema=step.output_schema(data.schema), block=block)

    @cached_property
    def split(self) -> tuple[Floats, Floats, float]:
        """As that of the histograms, but at the means of a few rows, which take no sorting."""
        numbers = self.data.block.dense().numbers
        present = (some := numbers[:: 1 + len(numbers) // CENTRE_ROWS]) == some
        centres = np.add.reduce(some / np.maximum(np.add.reduce(present), 1), where=present)
        return centres, shares_above(numbers, centres), len(numbers)


def binned_schema(schema: Schema) -> Schema:
    """The schema in which a column of free text has the LENGTHS for levels."""
    if not schema.texts:
        return schema
    pairs = zip(schema.names, schema.levels, strict=True)
    return replace(
        schema, levels=tuple(LENGTHS if n in schema.texts else kept for n, kept in pairs)
    )


def binned_codes(codes: Ints, block: Block, schema: Schema) -> Ints:
    """The codes of a block's rows, under the `binned_schema`."""
    codes = codes.copy() if schema.texts else codes
    for name in schema.texts:
        lengths = np.fromiter(map(len, block.documents(name)), int, len(block))
        bins = LEAST_LENGTHS.searchsorted(lengths, "right") - 1
        codes[:, schema.slots[schema.names.index(name)]] = bins
    return codes


def bin_starts(schema: Schema) -> Ints:
    """The first bin of each column, and last the number of bins."""
    return starts_of([BINS] * len(schema.numeric) + [size + 2 for size in schema.sizes])


def bin_shares(
    numbers: Floats, codes: Ints, edges: Floats, starts: Ints, weights: Floats | None = None
) -> Floats:
    """The rows' share of each bin, end to end. A code under -1 is a new level."""
    if codes.shape[1]:
        each = None if weights is None else weights.repeat(codes.shape[1])
        totals = np.bincount(_level_bins(codes, starts).ravel(), each, starts[-1]).astype(float)
    else:
        totals = np.zeros(starts[-1])
    weights = np.ones(len(numbers)) if weights is None else weights
    add_to_bins(
        numbers, edges, weights, np.empty(TILE), totals[: BINS * len(edges)].reshape(-1, BINS)
    )
    shares: Floats = totals / np.add.reduce(weights)
    return shares


def shares_above(numbers: Floats, centres: Floats) -> Floats:
    """Each column's share of rows whose value is above its centre."""
    totals, edges = np.zeros((len(centres), 3)), centres[:, None].copy()
    add_to_bins(numbers, edges, np.ones(len(numbers)), np.empty(TILE), totals)
    return totals[:, 2] / len(numbers)


def _level_bins(codes: Ints, starts: Ints) -> Ints:
    """Rows x categories, which are the last columns of `starts`."""
    firsts = starts[len(starts) - codes.shape[1] - 1 :]
    return np.where(codes < -1, firsts[1:] - 1, codes + (firsts[:-1] + 1))


def _rare_bins(scarce: Flags, schema: Schema, starts: Ints) -> Flags:
    """The `scarce` bins, and those of the levels that the model has merged or does not name."""
    rare = scarce.tolist()
    for first, at in zip(
        starts[len(schema.numeric) : -1].tolist(), schema.categorical, strict=True
    ):
        for place, level in enumerate(schema.levels[at] or (), first + 1):
            rare[place] = rare[place] or level == RARE_LEVEL or is_withheld(level)
    return np.array(rare)


def with_rare_merged(shares: Floats, rare: Array, starts: Ints, numbers: int) -> Floats:
    """The shares of the levels that are flagged `rare` move to their column's last bin."""
    if numbers == len(starts) - 1:
        return shares
    rare, firsts, lasts = rare.copy(), starts[numbers:-1], starts[numbers + 1 :] - 1
    rare[: firsts[0]], rare[firsts], rare[lasts] = False, False, True
    merged = np.where(rare, 0, shares)
    merged[lasts] = np.add.reduceat(shares * rare, firsts)
    return merged


def group_size(groups: Array | None) -> float:
    """The mean size of a row's group."""
    if groups is None or not len(groups):
        return 1.0
    sizes = np.bincount(groups) if groups.dtype.kind == "i" else np.unique_counts(groups).counts
    return float(np.square(sizes, dtype=float).sum() / len(groups))


def _rounded(quantiles: Floats) -> tuple[Floats, Floats]:
    """The edges and the medians. Quantiles keep three digits, of themselves or of their range.

    An edge lies just above its quantile. Of equal quantiles the first gets one just below, so that
    a common value has a bin to itself, in whatever precision a file holds it.
    """
    halves, size = quantiles / 2, np.abs(quantiles)
    spread = halves[:, -1:] - halves[:, :1]
    np.minimum(np.maximum(size, 1e-9 * spread), spread, out=size, where=spread > 0)
    step = 10.0 ** np.floor(np.log10(np.maximum(size, 1e-200)) - 2)
    cuts, offsets = np.rint(quantiles / step) * step, HALF_STEP * step
    if np.count_nonzero(same := cuts[:, 1:] == cuts[:, :-1]):
        same[:, 1:] &= ~same[:, :-1]
        offsets[:, :-1][same] *= -1
    (edges := cuts + offsets).sort()
    return edges, cuts[:, len(CUTS) // 2].copy()


def _indicators(
    numbers: Floats, codes: Ints, edges: Floats, shares: Floats, starts: Ints
) -> Iterator[Flags]:
    """Rows x columns, five times: whether a value is missing, and then whether it is beyond one of
    four edges, or is in one of its category's four commonest bins."""
    places = _level_bins(codes, starts) - starts[len(edges) : -1]
    levels = np.split(shares, starts[len(edges) : -1])[1:]
    commonest = np.array([np.resize(np.argsort(-each)[:4], 4) for each in levels]).reshape(-1, 4)
    yield np.hstack([np.isnan(numbers), places == 0])
    for edge, level in zip(edges.T[[1, 4, 7, 9]], commonest.T, strict=True):
        yield np.hstack([numbers > edge, places == level])


def _dependence(indicators: Iterable[Flags], groups: Ints) -> Floats:
    """Each column's intraclass correlation: the highest over a few indicators of its bins.

    It comes from the cluster-robust design effect, which is first raised by the squared ratio of
    t to normal quantiles, since few groups estimate it poorly.
    """
    order, sizes = np.argsort(groups, kind="stable"), np.unique_counts(groups).counts
    firsts, freedom, size = starts_of(sizes)[:-1], max(len(sizes) - 1, 1), group_size(groups)
    effects = []
    for flags in indicators:
        share = flags.mean(axis=0)
        apart = np.add.reduceat(flags[order], firsts, axis=0, dtype=float) - sizes[:, None] * share
        variance = len(flags) * share * (1 - share) * (1 - size / len(groups))
        effects.append(ratio(np.square(apart).sum(axis=0), variance))
    effect = np.max(effects, axis=0) * freedom * math.expm1(TESTED_SQUARE / freedom) / TESTED_SQUARE
    correlation = np.where(effect > 0, TAIL_FACTOR * (effect - 1) / (size - 1), 1).clip(0, 1)
    # A column that seldom varies says little of itself, so none is taken for less than the median.
    return (
        np.maximum(correlation, np.median(correlation[effect > 0])) if effect.any() else correlation
    )


def _copies(data: Labelled) -> Ints | None:
    """A group for each set of copies, if there are more than chance explains."""
    return numbered(copies_in(data).keys(data, None)) if has_copies(data) else None


def _responses(model: "Model", data: Labelled) -> Floats | None:
    """None for a calibrated model, which needs none, and where training rows would flatter it."""
    classes = len(model.classes)
    counts = np.bincount(data.labels, minlength=classes)
    if (
        model.calibration
        or model.name == "local"
        or not (1 < len(data.classes) == classes <= MOST_CLASSES)
        or counts.min() < LEAST_UNITS
        or model.weight.sum() < ROWS_A_COLUMN * len(model.schema.names)
    ):
        return None
    totals, weights = np.zeros((classes, classes)), data.weights
    chances = probabilities_as_trained(model, data.block)
    np.add.at(totals, data.labels, chances if weights is None else chances * weights[:, None])
    return ratio(totals, totals.sum(axis=1, keepdims=True))


def probabilities_as_trained(model: "Model", block: Block) -> Floats:
    """With the classes' training shares as the prior, whatever `priors` the model was given."""
    return replace(model, prior=model.weight / model.weight.sum()).probabilities(block)
