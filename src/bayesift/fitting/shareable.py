"""Second moments that a model may keep, since no training row can be worked out from them.

The scatter of n rows has their span. Whoever knows k of a row's values can regress the others on
them, and recovers a share k / n of what is peculiar to that row: all of it once k reaches n. So
where the rows are few beside the features, only axes that many of them share are kept.

Rows count as their independent units.
"""

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints, diagonals, symmetric_roots
from bayesift.fitting.credence import class_units, unit_numbers
from bayesift.model.disclosure import FEW_UNITS
from bayesift.table.labelled import Labelled

UNITS_A_FEATURE = 2  # with fewer units for each feature, a scatter would expose its rows
UNITS_AN_AXIS = 4  # bounds the axes that are then kept
MOST_LEVERAGE = 2 / 3  # a unit with more has an axis nearly to itself
LEAST_SCATTER = 1e-6  # along any direction of standardised features, so that they can be whitened


def are_exposed(units: Array | int, features: int) -> Flags:
    return np.asarray(units < UNITS_A_FEATURE * features)


def classes_with_few_units(data: Labelled) -> tuple[str, ...]:
    """Those whose means show their rows, if groups or weights make them look larger."""
    if data.groups is None and data.weights is None:
        return ()
    rows = np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
    counts = class_units(unit_numbers(data)[rows], data.labels[rows], len(data.classes))
    return tuple(map(str, data.classes[(counts > 0) & (counts < FEW_UNITS)]))


def shareable_scatter(scatter: Floats, units: Array) -> Floats:
    """Matrices of features x features, from so many `units` each.

    One that would expose its rows keeps its diagonal, and those of its leading axes that stand
    above the noise in the others, as in a factor model.
    """
    width = scatter.shape[-1]
    if not (exposed := are_exposed(units, width)).any():
        return scatter
    values, vectors = np.linalg.eigh(scatter[exposed])
    ranks, counts = np.arange(width)[::-1], units[exposed][:, None]
    edges = _noise_edges(values.cumsum(axis=1), ranks, counts, width)
    values *= (ranks < counts // UNITS_AN_AXIS) & (values > edges)
    factored = (vectors * values[:, None]) @ vectors.swapaxes(1, 2)
    diagonals(factored)[...] = diagonals(scatter[exposed])
    scatter = scatter.copy()
    scatter[exposed] = factored
    return scatter


def shareable_sum(scatter: Floats, units: Array) -> Floats:
    """For each fit the shareable scatter of all classes, from fits x classes of scatter and units.

    The small classes are summed first and then made shareable. Otherwise their scatter could be
    had by subtracting the others from the sum.
    """
    small = are_exposed(units, scatter.shape[-1])
    summed: Floats = np.einsum("fk,fkij->fij", 1.0 * ~small, scatter)
    if small.any():
        of_small = np.einsum("fk,fkij->fij", 1.0 * small, scatter)
        summed += shareable_scatter(of_small, (units * small).sum(axis=1))
    return summed


def shareable_in_shape_of(summed: Floats, scatter: Floats, units: Array) -> Floats:
    """`shareable_scatter` in the features that are whitened by the `shareable_sum`.

    Where a class may not keep its own correlations, it thus gets those of all the classes. A bare
    diagonal would fill in the thin directions, by which collinear columns tell the classes apart.
    """
    if not are_exposed(units, scatter.shape[-1]).any():
        return scatter
    root, inverse = symmetric_roots(summed[:, None], LEAST_SCATTER)
    shaped: Floats = root @ shareable_scatter(inverse @ scatter @ inverse, units) @ root
    return shaped


def shareable_axes(points: Floats, axes: Floats, numbers: Ints, features: int) -> Floats:
    """Of the leading principal `axes` of centred points, combinations that expose no unit.

    `numbers` has each point's unit, and the points stand for so many `features`. An axis is kept
    if it stands above noise, and a unit that has one nearly to itself is left out. One axis stays.
    """
    sizes = np.bincount(numbers)
    if not are_exposed(units := int(np.count_nonzero(sizes)), features):
        return axes
    scores, kept = points @ axes, sizes > 0
    total, values = float(np.vdot(points, points)), np.square(scores).sum(axis=0)
    left = total - np.append(0, values.cumsum())
    edges = _noise_edges(left, np.arange(len(left)), units, features)
    noise = max(edges[np.append(values <= edges[:-1], True).argmax()], 1e-12 * total)
    while True:
        centred = scores - scores[kept[numbers]].mean(axis=0)
        centred *= kept[numbers][:, None]
        values, vectors = np.linalg.eigh(centred.T @ centred)
        rank = max(min(np.count_nonzero(values > noise), kept.sum() // UNITS_AN_AXIS), 1)
        values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
        sums = np.zeros((len(sizes), rank))
        np.add.at(sums, numbers, centred @ vectors)
        owners = np.square(sums) @ (1 / values.clip(1e-300)) > MOST_LEVERAGE * sizes
        if not owners.any() or (kept & ~owners).sum() < UNITS_AN_AXIS:
            shared: Floats = axes @ vectors
            return shared
        kept &= ~owners


def _noise_edges(left: Floats, ranks: Array, units: Array | int, features: int) -> Floats:
    """The largest eigenvalue that noise gives (Marchenko and Pastur, 1967), where the noise has the
    sum of squares that is `left` after so many axes (`ranks`)."""
    freedom = np.maximum(units - 1, 1)
    fewer, more = np.minimum(freedom, features), np.maximum(freedom, features)
    edges: Floats = left / np.maximum(fewer - ranks, 1) * (1 + np.sqrt(fewer / more)) ** 2
    return edges
