"""A reference for a model that kept none, as in files of format 1, from its own bin edges."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesift.arrays import Floats
from bayesift.forms.boosted_trees import BoostedTrees
from bayesift.forms.discriminants import Discriminants
from bayesift.forms.fallback import MissingFallback
from bayesift.forms.form import Form
from bayesift.forms.lookup import Lookup
from bayesift.model.reference import MIDPOINTS, QUANTILES, Reference
from bayesift.table.schema import Schema


def implied_reference(forms: Sequence[Form], schema: Schema) -> Reference:
    """In the schema of the forms. Levels are equally likely, and no value is missing.

    A number takes the middles of its bins, whose edges are quantiles. One with no bins is normal,
    with the centre and scale that standardise it.
    """
    from scipy.special import ndtri

    forms, edges = list(_flattened(forms)), dict[int, Floats]()
    quantiles = np.zeros((len(schema.numeric), QUANTILES))
    for form in forms:
        if isinstance(form, Discriminants):
            centre, scale = form.points.features.centre, form.points.features.scale
            quantiles = centre[:, None] + ndtri(MIDPOINTS) / np.where(scale, scale, np.inf)[:, None]
    # A table has all its column's edges, and so comes after the trees.
    axes = [axis for f in forms if isinstance(f, BoostedTrees) for axis in f.bin_mapper.axes]
    for axis in axes + [axis for f in forms if isinstance(f, Lookup) for axis in f.grid.axes]:
        if axis.edges is not None and len(axis.edges):
            edges[axis.source] = axis.edges
    for slot, cuts in edges.items():
        quantiles[slot] = _middles(cuts)[(MIDPOINTS * (len(cuts) + 1)).astype(int)]
    shares = tuple(np.r_[not size, np.ones(size)] / max(size, 1) for size in schema.sizes)
    return Reference(quantiles, np.zeros(len(quantiles)), shares)


def _flattened(forms: Sequence[Form]) -> Iterator[Form]:
    for form in forms:
        yield from (*form.trusted, form.fallback) if isinstance(form, MissingFallback) else (form,)


def _middles(edges: Floats) -> Floats:
    """An outer bin is taken to be as wide as its neighbour, or 1 if there is only one edge."""
    low, high = np.diff(edges)[[0, -1]] if len(edges) > 1 else (1, 1)
    bounds = np.r_[edges[0] - low, edges, edges[-1] + high]
    middles: Floats = bounds[:-1] / 2 + bounds[1:] / 2
    return middles
