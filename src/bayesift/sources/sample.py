"""The sample of `table.sampling`, drawn from a table in blocks, however that is cut."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesift.arrays import Floats, ints
from bayesift.sources.groups import as_texts, detached, group_names
from bayesift.sources.passes import Census, Job, Part
from bayesift.table.checks.copies import mixed
from bayesift.table.checks.units import name_hashes
from bayesift.table.folds import FEW_ROWS
from bayesift.table.labelled import Labelled
from bayesift.table.ngrams import lengths_of
from bayesift.table.recoding import concatenated
from bayesift.table.sampling import contenders, lowest, priorities, uniform_draws
from bayesift.table.values import native, take

# Bounds on the sample's rows, and on its cells with a probability for each class.
MOST_ROWS, MOST_CELLS = 200_000, 2**23
MORE_ROWS, MORE_CELLS = 10, 2  # multiply them for a large sample
MOST_CHARACTERS = 2**26  # bounds its free text, going by the block with the longest documents
_MOST_PIECES = 16

# Rows, and for each its draw, its place in the table, its group, its unit's name and its folds.
Piece = tuple[Labelled, pl.DataFrame]


class Bounds(NamedTuple):
    rows: int
    cells: int


def sampling(seed: int, by_unit: bool, large: bool = False) -> Job:
    """The job that gives a `Reservoir`. The rows of a group share one draw if it is `by_unit`."""
    bounds = Bounds(MOST_ROWS * MORE_ROWS**large, MOST_CELLS * MORE_CELLS**large)

    def work(part: Part) -> Reservoir:
        data, before = part.data, part.before
        if by_unit:
            draws = (
                mixed(name_hashes(native(part.groups)) + mixed(np.full(1, seed + 1, np.uint64)))
                >> 11
            ) / 2**53
        else:
            draws = uniform_draws(len(data), seed, before.total() - before[None])
        characters = sum(int(lengths_of(each).sum()) for each in data.block.texts.values())
        rows = MOST_CHARACTERS * len(data) // characters if characters else bounds.rows
        most = bounds._replace(rows=min(rows, bounds.rows))
        kept = contenders(_priorities(draws, data, part.known), _size(data, part.known, most))
        places = kept if part.places is None else part.places[kept]
        facts = pl.DataFrame(
            {"draw": draws[kept], "place": places + before.total()}
            | {f"fold {repeat}": folds[kept] for repeat, folds in enumerate(part.folds)}
        )
        if part.trains is not None:
            facts = facts.with_columns(trains=part.trains[kept])
        if part.groups is not None:
            facts = facts.with_columns(group=detached(group_names(part.groups).gather(kept)))
        if part.names is not None:
            facts = facts.with_columns(name=detached(as_texts(take(part.names, kept))))
        some = data[kept]
        return Reservoir([(replace(some, block=some.block.packed(1)), facts)], part.known, most)

    return Job(work, Reservoir.merge)


@dataclass(frozen=True, eq=False)
class Reservoir:
    """The rows that may yet be in the sample. `known` counts the rows seen so far, and `most`
    bounds the sample, with room for their text."""

    pieces: list[Piece]
    known: Census
    most: Bounds

    def merge(self, other: "Reservoir") -> "Reservoir":
        bounds = self.known | other.known, min(self.most, other.most)
        both = Reservoir(self.pieces + other.pieces, *bounds)
        rows, size = sum(len(data) for data, _ in both.pieces), _size(self.pieces[0][0], *bounds)
        crowded = len(both.pieces) > _MOST_PIECES or rows > size + min(size, MOST_ROWS)
        return Reservoir([both._thinned()], *bounds) if crowded else both

    def joined(self, n_jobs: int | None) -> Part:
        """The sample in table order, under all the table's levels and classes."""
        data, facts = self._thinned()
        size = _size(data, self.known, self.most)
        if self.known.total() - self.known[None] > size:
            kept = lowest(_priorities(facts["draw"].to_numpy(), data, self.known), size)
            data, facts = data[kept], facts[kept]
        folds = [ints(facts[name].to_numpy()) for name in facts.columns if name.startswith("fold")]
        if (groups := facts.get_column("group", default=None)) is not None:
            data = replace(data, groups=ints(groups.rank("dense").to_numpy() - 1))
        names = facts.get_column("name", default=None)
        places = facts["place"].to_numpy()
        trains = facts["trains"].to_numpy() if "trains" in facts.columns else None
        return Part(data, n_jobs, folds, groups, places, names=names, trains=trains)

    def _thinned(self) -> Piece:
        parts, tables = [], []
        for data, facts in self.pieces:
            found = _priorities(facts["draw"].to_numpy(), data, self.known)
            parts.append(data[kept := contenders(found, _size(data, self.known, self.most))])
            tables.append(facts[kept])
        return concatenated(parts), pl.concat(tables, rechunk=True)


def _size(data: Labelled, known: Census, most: Bounds) -> int:
    width = len(data.schema.names) + len(known.keys() - {None})
    return max(min(most.rows, most.cells // width), FEW_ROWS)


def _priorities(draws: Floats, data: Labelled, known: Census) -> Floats:
    """The table's other classes count too, after those of these rows."""
    labels = dict.fromkeys([*data.classes.tolist(), *known])
    counts = np.array([known[label] for label in labels if label is not None])
    return priorities(draws, data.labels, counts)
