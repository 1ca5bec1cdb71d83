"""Gradient-boosted oblivious trees, in which all nodes at one depth have the same split.

This is LogitBoost (Friedman, Hastie and Tibshirani, 2000) on decision tables (Lou and Obukhov,
2017). Each ensemble never sees its part of the validation rows, so those rows say when to stop
and what weight the trees earn. The fitted form is the mean of the ensembles.
"""

import math
from operator import methodcaller

import numpy as np

from bayesift.arrays import Array, Bytes, Floats, Longs, ints
from bayesift.auto.component import MOST_LINES, Component, Stacker, shares_of, with_rest
from bayesift.auto.effects.mixed_model import for_many_levels
from bayesift.auto.ensemble import UNIT, Ensemble, SplitSearch
from bayesift.auto.sample import Budget, TrainingSample
from bayesift.auto.single_columns import ColumnTables
from bayesift.compute import boosting
from bayesift.compute.oblivious_trees import MASK_BITS, MOST_EDGES, MOST_SPLITS, NO_CUT
from bayesift.compute.threads import parallel_map
from bayesift.fitting.stacking import CHANCE_GAIN
from bayesift.forms.boosted_trees import BinMapper, BoostedTrees
from bayesift.progress import advance

MOST_CLASSES = 200  # with more, there are no trees
LEAST_LOSS = 3 * CHANCE_GAIN  # nats; where the smooth components lose fewer, trees prove nothing
LEAST_ENSEMBLES = 2  # of a large table; one for each of two cores
# The trees start on FIRST_ROWS. These grow fourfold for as long as that gains a share of the loss.
FIRST_ROWS, GROWTH, LEAST_GROWTH_GAIN = Budget(2**17, 2**20), 4, 2e-3
FEW_TREES, TREE_ROWS, MOST_TREES = 200, 64, 2000  # an ensemble may have a tree for so many rows
MOST_VALUES = 2**22  # bounds the leaf values of all ensembles
THREADED_VALUES = 2000  # with fewer rows x classes, a batch is too short to hand to a thread
BATCH = 10  # trees between two checks of the validation loss
# The trees that may follow the best check: one for so many rows, within bounds, or else this
# share of the trees before it. Trees that trail the smooth components get half the first.
PATIENCE, MOST_PATIENCE, PATIENCE_ROWS, PATIENCE_SHARE = 20, 40, 1000, 0.15
LEAST_GAIN, LEAST_TOTAL_GAIN = 2e-4, 0.5  # what counts as a gain: nats a row, and in all
LEAST_CLOSING = 0.1  # and of trees that trail the smooth components, as a share of their lag
# Under this share of the prior's loss, the classes are all but separable and long steps are safe.
# The learning rate then gains up to MOST_EXTRA_RATE.
EASY_LOSS, MOST_EXTRA_RATE = 0.5, 0.3
OWN_NOISE = 0.2  # the share of the noise in an ensemble's evidence that the mean of them all lacks


class TreeBoosting(Component):
    """A few ensembles, which take more trees and more rows as long as the validation rows gain.

    The trees after the best check are kept: they add noise to one ensemble, but the mean of the
    ensembles still gains from them. `splits`, `gains` and `values` have the trees of all.
    `smooth_loss` and `prior_loss` are mean log losses, of the smooth components and of the prior.

    Where there are effects of many levels, the trees `start` from them, and their own evidence is
    what they add. The evidence of all the effects is then their `rival` for weight in the stack.
    """

    name, prior_weight, budget = "boosted trees", 0.6, Budget(most_values=2**22)

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        sample, data, self.random = self.sample, self.sample.data, stacker.random
        if len(sample.prior) > MOST_CLASSES:
            return None
        if (smooth_loss := stacker.loss(stacker.smooth_weights())) <= LEAST_LOSS:
            return None
        weight = max(float(sample.validation_weights.sum()), 1)
        self.smooth_loss, self.prior_loss = smooth_loss / weight, stacker.loss({}) / weight
        self.bin_mapper, validation = _bin_mapper(sample), len(sample.validation_weights)
        self.positions = ints([axis.column(data.schema) for axis in self.bin_mapper.axes])
        self.rows, self.start, self.rival = min(self.rows, len(data)), None, None
        if model := stacker.shared(for_many_levels):
            self.rows, self.start = min(self.rows, model.rows), model.evidence[1]
            self.rival = model.evidence[:, :, :validation].sum(axis=0)
        parts = _held_out_parts(sample)
        search = _search(self.bin_mapper, self.rows, len(parts) * len(sample.prior))
        scores = stacker.shared(ColumnTables).chi_squared[: len(parts), self.positions]
        randoms = map(np.random.default_rng, self.random.integers(2**63, size=len(parts)))
        ensembles = [
            Ensemble(search, sample, *own) for own in zip(parts, scores, randoms, strict=True)
        ]
        evidence = self._boost(ensembles, stacker.n_jobs)
        self.splits = np.concatenate([each.splits[: each.count] for each in ensembles])
        self.gains = np.concatenate([each.gains[: each.count] for each in ensembles])
        self.values = np.concatenate([each.rounded() for each in ensembles])
        self.unit = UNIT / len(ensembles)
        if self.start is not None:
            evidence -= self.start[:, :validation]
        return evidence.astype(np.float64)

    def _boost(self, ensembles: list[Ensemble], n_jobs: int | None) -> Array:
        """Grow trees on ever more rows. Each stage but the last leaves half the trees to come."""
        first = max(FIRST_ROWS.rows(self.sample.data), len(self.sample.validation_weights))
        rows, least = min(first, self.rows), np.inf
        while True:
            block, last = self.sample.data.block[:rows], rows == self.rows
            self.slots = np.hstack([self.bin_mapper.read(block[part]) for part in block.pieces()])
            for ensemble in ensembles:
                ensemble.learn_from(self.slots, self.start)
            threads = n_jobs if rows * len(self.sample.prior) >= THREADED_VALUES else 1
            batches = (ensembles[0].search.length - ensembles[0].count) // BATCH
            evidence, loss = self._grow(ensembles, batches if last else batches // 2, threads)
            if last or least - loss < LEAST_GROWTH_GAIN * loss:
                self.rows = rows
                return evidence
            rows, least = min(GROWTH * rows, self.rows), loss

    def _grow(
        self, ensembles: list[Ensemble], batches: int, n_jobs: int | None
    ) -> tuple[Array, float]:
        """Add batches of trees while they gain. Returns the evidence, and the least loss."""
        rows, least, best = len(self.sample.validation_weights), np.inf, 0
        evidence = np.empty((len(self.sample.prior), rows), np.float32)
        patience = min(max(self.slots.shape[1] // PATIENCE_ROWS, PATIENCE), MOST_PATIENCE)
        gain = max(LEAST_GAIN, LEAST_TOTAL_GAIN / rows)
        for _ in range(batches):
            extra_rate = MOST_EXTRA_RATE * max(1 - least / (EASY_LOSS * self.prior_loss), 0)
            parts = parallel_map(methodcaller("grow", BATCH, extra_rate), ensembles, n_jobs)
            advance(BATCH * len(ensembles))
            for ensemble, part in zip(ensembles, parts, strict=True):
                evidence[:, ensemble.held_out] = part
            loss, count = self._loss(evidence), ensembles[0].count
            allowed = patience / 2 if least > self.smooth_loss else patience
            if loss < least - max(gain, LEAST_CLOSING * (loss - self.smooth_loss)):
                least, best = loss, count
            elif count - best >= max(allowed, PATIENCE_SHARE * best):
                break
        return evidence, least

    def _loss(self, evidence: Array) -> float:
        """The mean log loss, at the best of a few weights that the stack might give the trees:
        whole, tempered since the ensembles' mean is steadier, or shared with the level effects."""
        weights, losses, blends = self.sample.validation_weights, [], [evidence, 0.7 * evidence]
        if self.rival is not None:
            blends += [self.rival + share * (evidence - self.rival) for share in (0.25, 0.6)]
        for blend in blends:
            totals = self.sample.prior.astype(np.float32) @ np.exp(blend)
            truth = blend[self.sample.validation_labels, np.arange(len(weights))]
            losses.append(float(weights @ (np.log(totals) - truth)))
        return self.prior_loss + min(losses) / max(float(weights.sum()), 1)

    def form(self, weight: float) -> BoostedTrees:
        """The `weight` suits one ensemble, and is about signal / (signal + noise) in its evidence.
        Their mean has less noise, and so earns more."""
        weight /= 1 - OWN_NOISE * max(1 - weight, 0)
        splits = self.splits.copy()
        self._route_missing(splits)
        self._route_rare(splits)
        used, places = np.unique(splits[:, :, 0].ravel(), return_inverse=True)
        splits[:, :, 0] = places.reshape(len(splits), -1)
        return BoostedTrees(self.bin_mapper.take(used), splits, self.values, weight * self.unit)

    def _route_missing(self, splits: Longs) -> None:
        """Where the sample had next to no missing values, a split sends one where a random row
        goes. The sum over the trees then averages over the missing value."""
        (axes, cuts, masks), rows = splits.transpose(2, 0, 1), self.slots.shape[1]
        slots = self.slots[axes, self.random.integers(rows, size=axes.shape)]
        sides = np.where(cuts == NO_CUT, (masks >> slots) & 1, slots >= cuts)
        complete = (self.sample.missing[self.positions] < boosting.LEAST_ROWS)[axes]
        masks[complete] = ((masks & ~1) | sides)[complete]

    def _route_rare(self, splits: Longs) -> None:
        """The same for the bin of rare and new levels, where a random row with a level goes."""
        axes, _, masks = splits.transpose(2, 0, 1)
        for axis, merged in enumerate(self.bin_mapper.merged):
            if merged is not None and (chosen := axes == axis).any():
                bins, rare = self.slots[axis], int(merged[-1])
                if np.count_nonzero(bins == rare) < boosting.LEAST_ROWS and bins.any():
                    drawn = self.random.choice(bins[bins > 0], np.count_nonzero(chosen))
                    sides = (masks[chosen] >> drawn) & 1
                    masks[chosen] = (masks[chosen] & ~(1 << rare)) | (sides << rare)

    def importances(self) -> Floats:
        """The gain of each column's splits."""
        columns, width = self.positions[self.splits[:, :, 0]], len(self.sample.data.schema.names)
        return np.bincount(columns.ravel(), self.gains.ravel(), width).astype(np.float64)

    def describe(self) -> dict[str, float]:
        """The trees, grouped by the columns of their two splits of most gain."""
        leading = np.take_along_axis(self.splits[:, :, 0], np.argsort(-self.gains)[:, :2], axis=1)
        names, (low, high) = self.sample.data.schema.names, np.sort(self.positions[leading]).T
        pairs, owners = np.unique(low.astype(np.int64) * len(names) + high, return_inverse=True)
        parts, named = np.bincount(owners, shares_of(self.gains.sum(axis=1))), {}
        for at in np.argsort(-parts, kind="stable")[:MOST_LINES].tolist():
            pair = dict.fromkeys(names[column] for column in divmod(int(pairs[at]), len(names)))
            named[f"{self.name} led by {' and '.join(pair)}"] = float(parts[at])
        return with_rest(named, f"other {self.name}")


def _bin_mapper(sample: TrainingSample) -> BinMapper:
    axes = sample.axes(MOST_EDGES + 1)
    merged = (
        _merged(sample.level_rows[axis.source]) if axis.edges is None else None for axis in axes
    )
    return BinMapper(axes, tuple(merged))


def _merged(rows: Array) -> Bytes:
    """A bin for each slot: levels by frequency, and last the rarest as one, with new levels."""
    merged = np.zeros(len(rows), np.uint8)
    order = 1 + np.argsort(-rows[1:], kind="stable")
    last = min(int((rows[1:] >= boosting.LEAST_ROWS).sum()) + 1, MASK_BITS - 1)
    merged[order] = np.minimum(np.arange(1, len(order) + 1), last)
    return merged


def _held_out_parts(sample: TrainingSample) -> list[Array]:
    """The validation rows that each ensemble holds out. Where they and their units are a small
    part of the sample, fewer ensembles than folds leave each enough to learn from."""
    rows, folds = np.arange(len(sample.validation_weights)), sample.data.fold_count
    count = max(math.ceil(folds * sample.of_same_units(rows).mean()), LEAST_ENSEMBLES)
    if count >= folds:
        return sample.held_out
    groups = sample.data.groups
    units = rows if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    return [rows[units % count == part] for part in range(count)]


def _search(bin_mapper: BinMapper, rows: int, lines: int) -> SplitSearch:
    """Trees have a leaf for every eight rows or so, within the bound on values. `lines` is
    ensembles x classes."""
    pairs = zip(bin_mapper.axes, bin_mapper.merged, strict=True)
    sizes = [axis.size if merged is None else int(merged.max()) + 1 for axis, merged in pairs]
    depth = min(max(rows.bit_length() - 4, 3), MOST_SPLITS)
    depth = min(depth, (MOST_VALUES // (lines * 100)).bit_length() - 1)
    length = min(max(rows // TREE_ROWS, FEW_TREES), MOST_TREES, MOST_VALUES // lines >> depth)
    unordered = np.array([merged is not None for merged in bin_mapper.merged])
    return SplitSearch(ints(sizes), unordered, depth, length // BATCH * BATCH)
