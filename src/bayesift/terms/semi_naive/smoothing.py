"""Smoothed tables of a column given the class and its parents, and those with a row left out.

A *context* is a state of the parents. Slot 0 holds the missing values, and context 0 every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Flags, Floats, Ints, even_runs, ratio
from bayesift.compute.simd import WIDTH
from bayesift.compute.smoothing import LEAST, back_off, blur, laplace, transpose
from bayesift.table.grid import GridLayout
from bayesift.terms.normal import Shrinkage
from bayesift.terms.semi_naive.marginal_counts import MarginalCounts

# Pseudo-counts from the back-off distribution, and those more for each class.
BACK_OFF_ROWS, BACK_OFF_ROWS_A_CLASS = 4.0, 0.4
# Pseudo-counts within that distribution: in a slot of the class's lift, and in a context.
SLOT_ROWS, CONTEXT_ROWS = 5.0, 4.0
# The widths of the kernels, as `MarginalCounts.nearness` takes them.
BACK_OFF_WIDTH, CHILD_WIDTH, PARENT_WIDTH = 0.36, 0.24, 0.2
AT_ONCE = 2**15  # bounds the values that are smoothed together, so that they stay in the cache


@dataclass(frozen=True)
class Smoother:
    """How p(slot | context, class) is estimated.

    A number for `shrinkage` gives Laplace's (count + alpha) / (rows + alpha * slots), mixed with
    that share of the table that ignores the context. "auto" blurs the counts over near bins, and
    adds rows in proportion to p(slot | context) * p(slot | class) / p(slot). Where a class has few
    rows in a context, that lets the context explain the slot, so copies count once. The more
    classes there are, the more rows stand behind p(slot | context), and the more are added.
    """

    shrinkage: Shrinkage = "auto"
    alpha: float = 1.0


class TableSmoother:
    """A `Smoother`, with what each axis's own counts give to every table that it is in.

    `parents` flags the axes that may be one. `seen` is 1 in the places of `marginals` with rows.
    """

    def __init__(self, smoother: Smoother, marginals: MarginalCounts, parents: Flags) -> None:
        self._smoother, self.marginals = smoother, marginals
        self.seen = (marginals.rows > marginals.drop).astype(float)
        blurred = smoother.shrinkage == "auto"
        by_parent, self._contexts = _contexts(marginals, parents, PARENT_WIDTH * blurred)
        by_child, self._spreads = marginals.nearness(CHILD_WIDTH, marginals.numeric & blurred, True)
        self._offsets = np.array([by_parent, by_child])
        if blurred:
            alpha, classes = max(smoother.alpha, 1e-9), (marginals.sizes > 0).sum(axis=1)
            self._added = alpha * (BACK_OFF_ROWS + BACK_OFF_ROWS_A_CLASS * classes)
            self._priors = self._back_off_priors(alpha)

    def shares(self, layout: GridLayout, counts: Floats) -> Floats:
        """Classes x places of p(slot | context, class), and 1 at a slot that is not seen.

        Where a row is left out, they are those for its own class.
        """
        return self._normalized(layout, self._blurred(layout, counts), self.marginals.drop)

    def both_shares(self, layout: GridLayout, counts: Floats) -> Floats:
        """1 or 2 x classes x places: where a row is left out, for its rivals and for its class."""
        shares = self._blurred(layout, counts)[None].repeat(1 + int(self.marginals.drop), axis=0)
        for drop, table in enumerate(shares):
            self._normalized(layout, table, drop)
        return shares

    def log_shares(self, layout: GridLayout, counts: Floats) -> Floats:
        """Places x classes of evidence, from classes x places of counts."""
        values = np.empty(counts.shape[::-1])
        for _, places, part in batches(layout, len(counts)):
            shares = self.shares(part, counts[:, places])
            transpose(np.log(shares, out=shares), values[places])
        return values

    def _blurred(self, layout: GridLayout, counts: Floats) -> Floats:
        work, blurred = np.empty((2, counts.shape[1])), counts.copy()
        matrices = self._offsets, self._contexts, self._spreads
        blur(*layout, self.marginals.firsts, *matrices, work, blurred)
        return blurred

    def _normalized(self, layout: GridLayout, counts: Floats, drop: float) -> Floats:
        """The counts, turned into shares in place."""
        smoother, tables = self._smoother, (*layout, self.marginals.firsts)
        if smoother.shrinkage == "auto":
            work = np.empty(counts.shape[1] + WIDTH)
            back_off(*tables, self._priors[int(drop)], self._added, float(drop), work, counts)
        else:
            laplace(*tables, self.seen, max(smoother.alpha, LEAST), smoother.shrinkage, counts)
        return counts

    def _back_off_priors(self, alpha: float) -> list[Floats]:
        """As `back_off` takes them, one for each table of lifts."""
        marginals, sizes = self.marginals, self.marginals.grid.sizes
        firsts, left = marginals.firsts[:-1], np.maximum(marginals.rows - marginals.drop, 0)
        overall = ratio(CONTEXT_ROWS * left, np.add.reduceat(left, firsts).repeat(sizes))
        slots = np.arange(len(left)) - firsts.repeat(sizes)
        dropped = np.full(len(left), marginals.drop)
        if marginals.drop:
            numeric = marginals.numeric.repeat(sizes)
            diagonal = self._offsets[1, :-1].repeat(sizes) + slots * (sizes + 1).repeat(sizes)
            dropped[numeric] *= self._spreads[diagonal[numeric]]
        lifts = marginals.local_lifts(SLOT_ROWS * alpha, BACK_OFF_WIDTH)
        shared = np.array([overall, dropped, slots > 0, self.seen])
        return [np.concatenate([table, shared]) for table in lifts]


def batches(layout: GridLayout, depth: int) -> Iterator[tuple[slice, slice, GridLayout]]:
    """Runs of tables that fit the cache with `depth` values a place: those tables, their places,
    and their layout from place 0 on."""
    starts = layout.starts
    for run in even_runs(starts[1:] - starts[:-1], max(AT_ONCE // depth, 1)):
        members, strides, part = layout.run(run)
        yield run, slice(part[0], part[-1]), GridLayout(members, strides, part - part[0])


def _contexts(marginals: MarginalCounts, parents: Flags, width: float) -> tuple[Ints, Floats]:
    """Offsets and context x slot matrices: how far each slot's rows count in each context.

    At a missing value or an empty level, all rows count, as if the parent were not there.
    """
    (offsets, matrices), sizes = marginals.nearness(width, parents), marginals.grid.sizes
    ignored = (marginals.rows == 0) & ~marginals.numeric.repeat(sizes)
    ignored[marginals.firsts[:-1]] = True
    matrices[ignored[parents.repeat(sizes)].repeat(sizes[parents].repeat(sizes[parents]))] = 1
    return offsets, matrices
