"""Which columns depend on which, within the classes."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np

from bayesift.arrays import Array, Flags, Floats, ints, starts_of
from bayesift.compute.searching import grow_forest, write_rank_scores
from bayesift.compute.summing import add_counts
from bayesift.table.grid import Axis, Grid, GridLayout
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import random_rows
from bayesift.terms.semi_naive.families import Family
from bayesift.terms.semi_naive.held_out_tables import HeldOutTables
from bayesift.terms.semi_naive.smoothing import batches

AT_ONCE = 2**20  # the pair counts that are held at a time
GROUP_VALUES, VALUES_A_ROW = 2**16, 256  # bounds on cells x classes in the table of one group
LEAST_PARTNERS, PAIRS = 4, 256  # a column's likely links that are scored, and those of all columns
TRIES = 4  # bounds the larger families that are scored, for each column
SCREENING_ROWS = 4096  # bounds the rows that shortlist the links


class Links(HeldOutTables):
    """Scores families of axes by the held-out log likelihood that the parents add to the child."""

    @cached_property
    def _alone(self) -> Floats:
        return self.log_likelihoods(self.grid.layout, self.margins)

    def gains(self, families: Array) -> Floats:
        """In nats, for families x members of axes, child last, and then padded by -1."""
        children = families[np.arange(len(families)), (families >= 0).sum(axis=1) - 1]
        gains: Floats = -self._alone[children]
        layout = GridLayout.of(self.grid.sizes, families)
        for run, _, part in batches(layout, math.prod(self.data.shape)):
            gains[run] += self.log_likelihoods(part, self.counts(part))
        return gains.round(9)

    def pair_gains(self) -> Floats:
        """Axes x axes, symmetric: each likely link's gain, and else -inf.

        Its two directions gain about the same, so only that from the earlier axis is scored.
        """
        likely = np.triu(self._likely_pairs(), 1)
        gains = np.full(likely.shape, -np.inf)
        gains[likely] = self.gains(np.argwhere(likely))
        both: Floats = np.maximum(gains, gains.T)
        return both

    def _likely_pairs(self) -> Flags:
        """Axes x axes: each with those most associated with it, and their spanning tree."""
        count = len(self.axes)
        likely, partners = np.ones((count, count), bool), max(LEAST_PARTNERS, PAIRS // count)
        if partners < count - 1:
            association = self._association()
            np.fill_diagonal(association, -1)
            likely = association >= np.sort(association)[:, [-partners]]
            likely[np.arange(1, count), spanning_forest(association, -np.inf)[1:]] = True
        return likely | likely.T

    def _association(self) -> Floats:
        """Axes x axes: squared correlations within each class, times its rows, summed.

        Each axis has two cosines of its ranks, so that a curve or a spread is seen as a slope is.
        """
        data, count = self.data, len(self.axes)
        picks = random_rows(len(data), SCREENING_ROWS)
        rows = ints(picks[data.labels[picks].argsort(kind="stable")])
        labels = data.labels[rows]
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        sizes, bounds = np.bincount(labels, weights), starts_of(np.bincount(labels)).tolist()
        totals = self.margins.sum(axis=(0, 1))
        shares, roots = totals * (count / totals.sum()), np.sqrt(weights / sizes[labels])
        cosines = np.cos(np.outer([np.pi, 2 * np.pi], (shares.cumsum() - shares / 2) % 1))
        squares = np.zeros((2 * count, 2 * count))
        for size, (start, stop) in zip(sizes, pairwise(bounds), strict=True):
            if size:
                scores, members = np.empty((2, count, stop - start)), rows[start:stop]
                firsts = self.grid.starts
                write_rank_scores(self.slots, members, firsts, cosines, roots[start:stop], scores)
                scores = scores.reshape(2 * count, -1)
                correlations = scores @ scores.T
                correlations *= correlations
                squares += np.multiply(correlations, size, out=correlations)
        association: Floats = squares.reshape(2, count, 2, count).sum(axis=0).sum(axis=1)
        return association.round(6)


def _pair_counts(data: Labelled, axes: Sequence[Axis]) -> Iterator[tuple[range, Floats]]:
    """For runs of children: their slots x class x the slots of all the axes."""
    slots, starts = Grid(tuple(axes), ()).slots(data.block), starts_of([a.size for a in axes])
    places, classes = ints(slots.T + starts[:-1]), len(data.classes)
    run = starts[:-1] // max(AT_ONCE // (classes * int(starts[-1])), 1)
    for first, last in pairwise([*np.unique(run, return_index=True)[1], len(axes)]):
        counts = np.zeros((starts[last] - starts[first], classes, starts[-1]))
        for child in range(first, last):
            cells = ints(data.labels + (slots[child] + starts[child] - starts[first]) * classes)
            add_counts(places, cells, data.kernel_weights, counts.reshape(-1, starts[-1]))
        yield range(first, last), counts


def link_price(axes: Sequence[Axis]) -> float:
    """The held-out gain that a link must have: what it costs to name one of the other columns."""
    return math.log(len(axes) - 1)


def information_gains(data: Labelled, axes: Sequence[Axis], penalised: bool) -> Floats:
    """Axes x axes: rows times the mutual information given the class, where both are observed.

    `penalised` takes off log(rows) / 2 for each added parameter, as the BIC does.
    """
    starts, gains = starts_of([axis.size for axis in axes]), np.zeros((len(axes), len(axes)))
    firsts = starts[:-1]
    for children, counts in _pair_counts(data, axes):
        counts[:, :, firsts] = 0
        for child in children:
            both = counts[slice(*starts[child : child + 2] - starts[children[0]])][1:]
            by_child, by_parent = np.add.reduceat(both, firsts, axis=2), both.sum(axis=0)
            by_class = by_child.sum(axis=0)
            gains[child] = np.add.reduceat(_n_log_n(both) - _n_log_n(by_parent), firsts)
            gains[child] += _n_log_n(by_class) - _n_log_n(by_child)
            if penalised:
                levels = np.add.reduceat(by_parent.any(axis=0), firsts)
                added = (levels - 1) * (by_child.any(axis=1).sum(axis=0) - 1)
                added = added * np.count_nonzero(by_class, axis=0)
                gains[child] -= added * np.log(by_class.sum(axis=0).clip(1)) / 2
    return (gains + gains.T) / 2


def _n_log_n(counts: Floats) -> Floats:
    """The sum of n log n over all axes but the last."""
    terms = counts * np.log(np.maximum(counts, 1e-300))
    total: Floats = terms.reshape(-1, counts.shape[-1]).sum(axis=0)
    return total


def spanning_forest(gains: Floats, least: float) -> list[int]:
    """Each node's parent, or -1, in the forest of most gain whose links all exceed `least`.

    Prim's method. Each tree has its first node as its root.
    """
    parents = np.full(len(gains), -1, np.int32)
    # Rounding lets ties go to the first node, whatever the order of the sums.
    grow_forest(np.ascontiguousarray(gains.round(9)), np.full(len(gains), least), parents)
    listed: list[int] = parents.tolist()
    return listed


def dependent_groups(links: Links, largest: int) -> list[list[int]]:
    """Disjoint groups of two or more axes, grown along the links of most held-out gain.

    A column joins a group only if the whole group predicts it better than its class alone does.
    """
    data, axes, gains = links.data, links.axes, np.triu(links.pair_gains(), 1)
    pairs = np.argwhere(strong := gains > link_price(axes))[(-gains[strong]).argsort(kind="stable")]
    sizes = np.bincount(data.labels, data.weights)
    most = float(min(GROUP_VALUES, VALUES_A_ROW * sizes.sum()) / np.count_nonzero(sizes))
    slots = [axis.size for axis in axes]
    known: dict[Family, bool] = {}

    def fits(family: Family) -> bool:
        return len(family) <= largest and math.prod([slots[at] for at in family]) <= most

    while True:  # each round scores one more family of every group, all together
        groups, wanted = _grown(pairs.tolist() * (largest > 1), fits, known, TRIES * len(axes))
        if not wanted:
            return groups
        better = links.gains(np.array([*zip_longest(*wanted, fillvalue=-1)]).T) > 0
        known.update(zip(wanted, better.tolist(), strict=True))


def _grown(
    pairs: list[list[int]], fits: Callable[[Family], bool], known: dict[Family, bool], tries: int
) -> tuple[list[list[int]], list[Family]]:
    """The groups, if the `known` families decide them, and the families to be scored first."""
    groups: list[list[int]] = []
    homes: dict[int, list[int]] = {}
    wanted: dict[int, Family] = {}  # by the first member
    tried: set[Family] = set()
    for one, other in pairs:
        if one not in homes and other not in homes:
            groups.append([one, other])
            homes[one] = homes[other] = groups[-1]
        elif one not in homes or other not in homes:
            group, new = (homes[one], other) if one in homes else (homes[other], one)
            if group[0] not in wanted and len(tried) < tries and fits(family := (*group, new)):
                tried.add(family)
                if family not in known:
                    wanted[group[0]] = family
                elif known[family]:
                    group.append(new)
                    homes[new] = group
    return groups, [*wanted.values()]
