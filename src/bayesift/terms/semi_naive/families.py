"""Tables of a column given its class and other columns, its parents."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from bayesift.arrays import Floats, ranges, starts_of
from bayesift.compute.smoothing import add_margins
from bayesift.compute.tables import add_log_sums
from bayesift.forms.averaged import ABSENT, TILE, Averaged
from bayesift.forms.form import Form
from bayesift.forms.lookup import Lookup
from bayesift.forms.tree_network import LEAST_SHARE, TreeNetwork
from bayesift.stats.counts import Counts
from bayesift.stats.summary import Summary
from bayesift.table.grid import Axis, Grid, GridLayout
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.columns import Columns, GridCounts
from bayesift.terms.semi_naive.held_out_tables import HeldOutTables
from bayesift.terms.semi_naive.marginal_counts import MarginalCounts
from bayesift.terms.semi_naive.smoothing import Smoother, TableSmoother
from bayesift.terms.term import Estimate

Family = tuple[int, ...]


@dataclass(frozen=True)
class SmoothedTables(GridCounts):
    """A term of one form, from the smoothed tables of a grid. `strength` multiplies their logs."""

    smoother: Smoother
    strength: float = field(default=1.0, kw_only=True)

    def estimate(self, statistic: Counts, summary: Summary) -> list[Estimate]:
        if not self.grid.tables:
            return [Estimate(())] * len(summary)
        return [Estimate((self._form(counts),)) for counts in statistic.counts]

    def held_out(self, data: Labelled) -> HeldOutTables:
        return HeldOutTables(data, self.grid.axes, self.smoother)

    def held_out_evidence(self, tables: HeldOutTables, rows: Labelled) -> Floats:
        """Classes x some `rows` of those in `tables`, each from tables without it or its fold."""
        layout = tables.layout_of(self.grid)
        return self._joined(tables.log_shares(layout, rows, self._length), rows)

    @abstractmethod
    def _form(self, counts: Floats) -> Form:
        """From classes x places of counts."""

    @property
    def _length(self) -> int:
        """The tables whose shares make one product."""
        return len(self.grid.tables)

    def _joined(self, products: Floats, rows: Labelled) -> Floats:
        """Classes x rows of evidence, from the logs of products x classes x rows."""
        return products.reshape(products.shape[1:])


@dataclass(frozen=True)
class Families(SmoothedTables):
    """The sum over the grid's tables of log p(last axis | the other axes, class).

    A missing child gives no evidence. Where a parent is missing, the table is the one that the
    other parents alone would give.
    """

    @classmethod
    def of(cls, axes: Sequence[Axis], families: Sequence[Family], smoother: Smoother) -> Self:
        """Each family indexes the axes, child last. Axes that none has are left out."""
        used = sorted({at for family in families for at in family})
        index = {at: new for new, at in enumerate(used)}
        tables = tuple(tuple(index[at] for at in family) for family in families)
        return cls(Grid(tuple(axes[at] for at in used), tables), smoother)

    def _form(self, counts: Floats) -> Form:
        return Lookup(self.grid, self.strength * self.values(counts))

    def values(self, counts: Floats) -> Floats:
        """Places x classes of evidence, from classes x places of counts."""
        return _smoothing(self.grid, counts, self.smoother).log_shares(self.grid.layout, counts)


@dataclass(frozen=True)
class Tree(Families):
    """Links of one parent each, in which a missing value is summed out."""

    def _form(self, counts: Floats) -> TreeNetwork:
        grid, smoothing = self.grid, _smoothing(self.grid, counts, self.smoother)
        marginals, sizes = smoothing.marginals, grid.sizes
        nodes = GridLayout.of(sizes, np.arange(len(sizes))[:, None])
        shares = smoothing.shares(nodes, marginals.counts).clip(LEAST_SHARE) * smoothing.seen
        parents, children = grid.layout.members.T
        contexts = smoothing.seen[ranges(nodes.starts[parents], sizes[parents])]
        values = smoothing.log_shares(grid.layout, counts)
        values[(contexts == 0).repeat(sizes[children].repeat(sizes[parents]))] = 0
        shares, bounds = shares.T.copy(), pairwise(nodes.starts.tolist())
        by_node = tuple(shares[start:stop] for start, stop in bounds)
        return TreeNetwork(Lookup(grid, values), by_node, self.strength)


@dataclass(frozen=True)
class OneDependence(SmoothedTables):
    """The mean over some parents of p(parent | class) * product of p(child | parent, class).

    `roots` gives p(parent | class), with a table for each parent. The grid is that of `Averaged`:
    for each parent its own table, and then one for each other column under it.
    """

    roots: Columns | Families

    @staticmethod
    def of(axes: Sequence[Axis], roots: Columns | Families, smoother: Smoother) -> "OneDependence":
        """Every axis is a child, and the first few are the parents whose tables `roots` has."""
        tables: list[Family] = []
        for parent in range(len(roots.grid.axes)):
            tables.append((len(axes) + parent,))
            tables += [(parent, child) for child in range(len(axes)) if child != parent]
        return OneDependence(Grid((*axes, *roots.grid.axes), tuple(tables)), smoother, roots)

    def _form(self, counts: Floats) -> Averaged:
        values = _smoothing(self.grid, counts, self.smoother).log_shares(self.grid.layout, counts)
        places = ranges(self.grid.starts[: -1 : self._length], self.roots.grid.sizes)
        values[places] = self.roots.values(counts[:, places])
        values *= self.strength
        values[places[~counts[:, places].any(axis=0)]] = ABSENT
        values[self.grid.starts[: -1 : self._length]] = ABSENT
        return Averaged(self.grid, values, self._length)

    def held_out(self, data: Labelled) -> HeldOutTables:
        return HeldOutTables(data, self.grid.axes, self.smoother, len(self.roots.grid.axes))

    def _joined(self, products: Floats, rows: Labelled) -> Floats:
        products += ABSENT * (self.roots.grid.slots(rows.block) == 0)[:, None]
        out = np.zeros(products.shape[1:])
        add_log_sums(products.reshape(len(products), -1), np.empty((2, TILE)), out.reshape(-1))
        return out

    @property
    def _length(self) -> int:
        return len(self.grid.axes) - len(self.roots.grid.axes)


def _smoothing(grid: Grid, counts: Floats, smoother: Smoother) -> TableSmoother:
    """For a grid whose every axis is in some table, from its classes x places of counts."""
    (members, strides, starts), firsts = grid.layout, starts_of(grid.sizes)
    tables, positions = (each[::-1] for each in strides.nonzero())  # the first is the smallest
    homes, parents = np.empty((len(grid.axes), 2), np.int32), np.zeros(len(grid.axes), bool)
    homes[members[tables, positions]] = np.column_stack([tables, strides[tables, positions]])
    parents[members[strides > 1]] = True
    margins = np.zeros((len(counts), firsts[-1]))
    add_margins(np.ascontiguousarray(counts), starts, homes, firsts, margins)
    return TableSmoother(smoother, MarginalCounts(grid, margins), parents)
