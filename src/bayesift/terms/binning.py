"""Cut points for numeric columns, as `table.grid.Axis` takes them."""

from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Array, Flags, Floats, missing_last
from bayesift.compute.binning import write_quantile_edges
from bayesift.compute.threads import parallel_map, spans
from bayesift.stats.counts import Counts
from bayesift.table.block import PIECE
from bayesift.table.grid import Axis, Grid
from bayesift.table.labelled import Labelled

CANDIDATES = 256  # about how many cuts of a column are tried
SAMPLE = 2**14  # rows enough to place the candidates; all rows are counted between them
ROWS_A_BIN, LEAST_ROWS = 32, 2**11  # in the first sample of `quick_edges`
PLACES = 2**20  # the counts that are held at once


def supervised_edges(data: Labelled, columns: Sequence[int] | None = None) -> list[Floats]:
    """The rising cut points of each of these table positions; by default, of all numeric ones.

    Fayyad and Irani (1993): cut where the class entropy falls most, and go on in both parts while
    the fall pays for describing the cut. A column that says nothing on its own gets no cut.
    Weights count as rows, and missing values are left out.
    """
    columns = data.schema.numeric if columns is None else columns
    data, edges = data.in_folds(None), []
    step = max(PLACES // (CANDIDATES * len(data.classes)), 1)
    for first in range(0, len(columns), step):
        some = columns[first : first + step]
        candidates = quantile_edges(data, some, CANDIDATES)
        grid = binned(data, some, candidates)
        cuts = _cuts(Counts.of(data, grid).counts[0], grid.starts)
        # Slot 0 is missing and slot 1 the lowest bin, so edge i lies before slot i + 2.
        edges += [tried[kept[2:]] for tried, kept in zip(candidates, grid.split(cuts), strict=True)]
    return edges


def quick_edges(
    data: Labelled, columns: Sequence[int], bins: int, n_jobs: int | None
) -> list[Floats]:
    """As `quantile_edges`, from a smaller sample. A column that shows few values there is cut
    again from the larger sample, which may hold its rare ones."""
    if len(data) <= SAMPLE // 2:
        return quantile_edges(data, columns, bins, n_jobs=n_jobs)
    rows = max(ROWS_A_BIN * bins, LEAST_ROWS)
    edges = dict(zip(columns, quantile_edges(data, columns, bins, rows, n_jobs), strict=True))
    if coarse := [column for column, cuts in edges.items() if len(cuts) < bins // 2]:
        edges.update(zip(coarse, quantile_edges(data, coarse, bins, n_jobs=n_jobs), strict=True))
    return list(edges.values())


def quantile_edges(
    data: Labelled, columns: Sequence[int], bins: int, rows: int = SAMPLE, n_jobs: int | None = 1
) -> list[Floats]:
    """The edges of `edges_of_sorted` for these table positions, from at most so many rows."""
    if len(data) > rows:
        data = data[np.sort(np.random.default_rng(0).integers(len(data), size=rows))]
    if data.weights is not None:
        data = data[np.flatnonzero(data.weights > 0)]
    numbers, slots = data.block.numbers, [data.schema.slots[column] for column in columns]

    def cut(run: slice) -> list[Floats]:
        lines, weights = np.ascontiguousarray(numbers.T[slots[run]]), data.weights
        reached = None if weights is None else weights[missing_last(lines)].cumsum(axis=1)
        lines.sort()
        return edges_of_sorted(lines, bins, reached=reached)

    runs = spans(len(slots), 2 * len(slots) * len(data) // PIECE) if slots else []
    return [edges for some in parallel_map(cut, runs, n_jobs) for edges in some]


def edges_of_sorted(
    lines: Floats, bins: int, most: int | None = None, reached: Floats | None = None
) -> list[Floats]:
    """Weighted quantile binning of columns x rising values, with the missing values last.

    Edges lie midway between neighbouring values, and give about `bins` bins of even weight. A
    value that fills a bin alone is cut on both sides, as is every value if there are few. It counts
    for one bin, which leaves the others to the other values. More than `most` edges are thinned
    evenly. `reached` is the running weight along each line, if the rows have weights.
    """
    reached = np.arange(1.0, lines.shape[1] + 1)[None] if reached is None else reached
    edges, counts = np.empty((len(lines), 2 * bins + 1)), np.empty(len(lines), np.int32)
    write_quantile_edges(lines, reached, bins, np.empty(lines.shape[1], np.int32), edges, counts)
    return [
        line[(2 * np.arange(most) + 1) * count // (2 * most)]
        if most and count > most
        else line[:count]
        for line, count in zip(edges, counts.tolist(), strict=True)
    ]


def binned(data: Labelled, columns: Sequence[int], edges: Sequence[Floats]) -> Grid:
    """A table of its own for each of these numeric columns."""
    return Grid.of_axes([Axis.of(data.schema, *pair) for pair in zip(columns, edges, strict=True)])


def _cuts(counts: Floats, starts: Array) -> Flags:
    """Whether to cut before each place of classes x places. All open runs are split together."""
    before = np.zeros((len(counts), counts.shape[1] + 1))
    np.cumsum(counts, axis=1, out=before[:, 1:])
    cuts = np.zeros(counts.shape[1], bool)
    low, high = starts[:-1].astype(np.intp) + 1, starts[1:].astype(np.intp)
    while (wide := high - low > 1).any():
        low, high = low[wide], high[wide]
        sizes = high - low - 1
        firsts, run = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        places = np.arange(len(run)) + (low + 1 - firsts)[run]
        under = before.take(places, axis=1)
        left, right = under - before[:, low].repeat(sizes, 1), before[:, high].repeat(sizes, 1)
        right -= under
        cost = _information(left) + _information(right)
        least = np.minimum.reduceat(cost, firsts)
        # Of cuts that tie but for rounding, take the first.
        ties = np.flatnonzero(cost <= (least + 1e-9 * (1 + np.abs(least)))[run])
        best = ties[ties.searchsorted(firsts)]
        pays = _pays(left[:, best], right[:, best])
        middle = places[best][pays]
        cuts[middle] = True
        low, high = np.concatenate([low[pays], middle]), np.concatenate([middle, high[pays]])
    return cuts


def _information(counts: Floats) -> Floats:
    """Rows times class entropy, in nats, of each column of counts."""
    total = counts.sum(axis=0)
    by_class = (counts * np.log(np.maximum(counts, 1e-300))).sum(axis=0)
    information: Floats = total * np.log(np.maximum(total, 1e-300)) - by_class
    return information


def _pays(left: Floats, right: Floats) -> Flags:
    """The minimum description length rule, for each column of counts on the two sides of a cut."""
    parts = np.stack([left + right, left, right], axis=1)
    rows, present, information = parts.sum(axis=0), (parts > 0).sum(axis=0), _information(parts)
    spelling = present * information / np.maximum(rows, 1e-300)
    kinds = np.maximum(present[0], 1)
    price = np.log(np.maximum(rows[0] - 1, 1)) + kinds * np.log(3) + np.log1p(-2 * (1 / 3) ** kinds)
    price += spelling[1] + spelling[2] - spelling[0]
    pays: Flags = information[0] - information[1] - information[2] > np.maximum(price, 1e-9)
    return pays
