"""A tree-shaped Bayesian network, in which missing values are summed out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Flags, Floats, Ints, ints, starts_of
from bayesift.compute.message_passing import sum_out_missing
from bayesift.forms.form import Form, shaped
from bayesift.forms.lookup import Lookup
from bayesift.table.block import Block
from bayesift.table.schema import Schema

LEAST_SHARE = 1e-90  # in a sum over missing values, so that no product underflows


@dataclass(frozen=True, eq=False)
class TreeNetwork(Form, tag="TreeNetwork"):
    """The sum of log p(child | parent, class) over the links, with missing values summed out.

    Each axis of the `links` is a node, and each table is (parent, child), with 0 where either has
    no value. `marginals` has each node's slot x class table of p(slot | class). A slot where that
    is 0 had no training rows, and counts as missing. A root's marginal serves only to sum it out,
    since another form gives the evidence of its value. The sum is multiplied by `strength`.
    """

    links: Lookup
    marginals: tuple[Floats, ...]
    strength: float = 1.0

    @cached_property
    def parents(self) -> list[int]:
        """Each node's parent, or -1."""
        parent_of = {child: parent for parent, child in self.links.grid.tables}
        return [parent_of.get(node, -1) for node in range(len(self.marginals))]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.marginals]
        for parent, child in self.links.grid.tables:
            children[parent].append(child)
        return children

    @cached_property
    def order(self) -> list[int]:
        """The nodes that descend from a root, each before its parent."""
        order = [node for node, parent in enumerate(self.parents) if parent < 0]
        for node in order:
            order += self.children[node]
        return order[::-1]

    @cached_property
    def seen(self) -> list[Flags]:
        """For each node, the slots that count as a value."""
        return [np.asarray(marginal.any(axis=1)) for marginal in self.marginals]

    @cached_property
    def shares(self) -> list[Floats]:
        """For each node, p(slot | parent's slot, class) as slot x class x parent's slot; 0 where
        either is not `seen`. A root's parent has one slot."""
        grid = self.links.grid
        shares = [marginal[:, :, None] for marginal in self.marginals]
        for (parent, child), logs in zip(grid.tables, grid.split(self.links.values.T), strict=True):
            table = np.exp(logs).clip(LEAST_SHARE) * np.outer(self.seen[parent], self.seen[child])
            shares[child] = table.transpose(2, 0, 1)
        return shares

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Ints, Floats]:
        sizes = np.array([table.shape[::2] for table in self.shares])
        starts = starts_of([table.size for table in self.shares])
        ends = starts_of([*map(len, self.children)])
        return (
            ints(np.column_stack([self.parents, sizes, starts[:-1], ends[:-1], ends[1:]])),
            ints([child for children in self.children for child in children]),
            ints([node for node in self.order if self.children[node]]),
            np.concatenate([table.ravel() for table in self.shares]),
        )

    @cached_property
    def _with_unseen(self) -> list[int]:
        sizes, seen = self.links.grid.sizes, np.concatenate(self.marginals).any(axis=1)
        counts = np.add.reduceat(seen, starts_of(sizes)[:-1], dtype=int)
        nodes: list[int] = np.flatnonzero(counts < sizes - 1).tolist()
        return nodes

    def add_to(self, block: Block, out: Floats) -> None:
        slots, sums = self.links.grid.slots(block), np.zeros(out.shape)
        for node in self._with_unseen:
            slots[node] *= self.seen[node][slots[node]]
        self.links.grid.layout.look_up(slots, self.links.values, sums)
        if not slots.min(initial=1):
            work = np.empty((len(slots) + 1, out.shape[1] * int(self._layout[0][:, 1].max())))
            sum_out_missing(slots, *self._layout, work, sums)
        out += np.multiply(sums, self.strength, out=sums)

    def effort(self, schema: Schema, classes: int) -> int:
        return 4 * len(self.marginals) * classes

    def columns(self, schema: Schema) -> tuple[int, ...]:
        return self.links.columns(schema)

    def is_valid(self, schema: Schema, classes: int) -> bool:
        grid = self.links.grid
        return (
            self.links.is_valid(schema, classes)
            and {len(table) for table in grid.tables} == {2}
            and len({child for _, child in grid.tables}) == len(grid.tables)
            and len(self.marginals) == len(grid.axes) == len(self.order)
            and self.links.values.max() < 1
            and 0 <= self.strength <= 1
            and all(
                shaped((axis.size, classes), marginal) and not marginal[0].any()
                for axis, marginal in zip(grid.axes, self.marginals, strict=True)
            )
        )
