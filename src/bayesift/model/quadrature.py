"""Averaging the linear, quadratic and random-feature terms over one column at a time.

They are smooth in a number, so Gaussian quadrature over its training values serves for all of them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, ratio
from bayesift.compute.threads import spans
from bayesift.forms.discriminants import LIMIT, Discriminants, Points
from bayesift.model.attribution import ClassContrast
from bayesift.table.block import PIECE, Block
from bayesift.table.schema import Schema

NODES = 3  # for each number; the mean of a polynomial is then exact up to degree 5


class Nodes(NamedTuple):
    """Values of columns that have equally many features, each with its share of its column.

    `features` and `values` are nodes x those features. A `missing` node has values of 0.
    """

    columns: Array
    features: Array
    values: Floats
    missing: Flags
    shares: Floats


class Rows(NamedTuple):
    """Features x rows: the `known` values with 0 where `missing`, and all as they are `imputed`."""

    known: Floats
    missing: Flags
    imputed: Floats


def discriminants_route(
    form: Discriminants, schema: Schema, background: Block
) -> Callable[[ClassContrast], None]:
    """A node moves a row along its column's features, and along those imputed from them."""
    is_linear, fill = not (form.quadratics or form.random_features), form.points.fill
    batches = list(_nodes(form.points, schema, background, 1 if is_linear else NODES))
    basis = np.eye(len(form.slopes)) if form.basis is None else form.basis

    def route(contrast: ClassContrast) -> None:
        known, missing = _standardised(form.points, contrast.block)
        rows = Rows(known, missing, np.zeros(known.shape) if fill is None else fill.T @ known)
        slopes = contrast.difference(form.slopes, np.arange(len(known))[:, None])
        projected = np.where(missing, rows.imputed, known).T @ basis

        def nonlinear(points: Floats) -> Floats:
            total = form.nonlinear(points.reshape(-1, basis.shape[1]))
            places = np.arange(total.shape[1]).reshape(-1, len(projected))
            return contrast.difference(total.T, places)

        whole = nonlinear(projected)
        for batch in batches:
            for run in spans(len(batch.shares), len(batch.shares) * projected.size // PIECE):
                nodes, moved = Nodes._make(each[run] for each in batch), projected
                gains = np.zeros((len(nodes.shares), len(projected)))
                for features, steps in _moves(nodes, rows, fill):
                    gains += (steps * slopes[features]).sum(axis=1)
                    if not is_linear:
                        moved = moved + _along(steps, basis[features])
                if not is_linear:
                    gains += nonlinear(moved) - whole
                np.subtract.at(contrast.parts, nodes.columns, nodes.shares[:, None] * gains)

    return route


def _moves(nodes: Nodes, rows: Rows, fill: Floats | None) -> Iterator[tuple[Array, Floats]]:
    """Features, and nodes x those features x rows of the change that each node makes in them."""
    known, missing, imputed = (each[nodes.features] for each in rows)
    values = nodes.values[:, :, None]
    after = np.where(nodes.missing[:, None, None], imputed, values)
    yield nodes.features, after - np.where(missing, imputed, known)
    if fill is not None and len(incomplete := np.flatnonzero(rows.missing.any(axis=1))):
        regression = fill[nodes.features[:, None], incomplete[:, None]]
        yield incomplete, regression @ (values - known) * rows.missing[incomplete]


def _along(steps: Floats, directions: Floats) -> Floats:
    """Nodes x rows x rank. NumPy's matrix product is slow for a single feature."""
    steps = steps.swapaxes(1, 2)
    return steps * directions if steps.shape[2] == 1 else steps @ directions


def _standardised(points: Points, block: Block) -> tuple[Floats, Flags]:
    """Features x rows, before imputation, and flags of the missing ones."""
    known, missing = points.features.apply(block)
    missing = np.zeros(known.shape, bool) if missing is None else missing
    return known.clip(-LIMIT, LIMIT).T.copy(), missing.T.copy()


def _nodes(points: Points, schema: Schema, background: Block, count: int) -> Iterator[Nodes]:
    """The numbers together, with `count` nodes and a missing one; then each category's levels."""
    known, missing = _standardised(points, background)
    owners, numbers = np.array(points.features.owners(schema)), len(schema.numeric)
    active = np.flatnonzero(points.features.active)
    if len(features := active[active < numbers]):
        values, shares = gauss_rule(known[features], ~missing[features] / len(background), count)
        values = np.c_[values, np.zeros(len(features))]
        shares = np.c_[shares, missing[features].mean(axis=1)]
        at, node = np.nonzero(shares > 1e-12)
        placed = features[at, None], values[at, node, None]
        yield Nodes(owners[features[at]], *placed, node == count, shares[at, node])
    for column in np.unique(owners[active[active >= numbers]]):
        features = active[owners[active] == column]
        lines = np.r_[known[features], missing[features[:1]]].T
        lines, counts = np.unique(lines, axis=0, return_counts=True)
        placed = np.tile(features, (len(lines), 1)), lines[:, :-1]
        yield Nodes(
            np.full(len(lines), column), *placed, lines[:, -1] > 0, counts / len(background)
        )


def gauss_rule(values: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """For each line of weighted values, `count` nodes and weights with the same moments up to
    2 * count - 1 (Golub and Welsch, 1969). With fewer distinct values, the rest have no weight."""
    totals, jacobi = weights.sum(axis=1, keepdims=True), np.zeros((len(values), count, count))
    vector, previous = np.sqrt(ratio(weights, totals)), np.zeros(values.shape)
    for at in range(count):  # the Lanczos recurrence
        jacobi[:, at, at] = (values * vector**2).sum(axis=1)
        if at + 1 < count:
            residual = (values - jacobi[:, at, at, None]) * vector - previous
            norm = np.linalg.norm(residual, axis=1, keepdims=True)
            norm[norm < 1e-8] = 0
            jacobi[:, at + 1, at] = norm[:, 0]
            vector, previous = ratio(residual, norm), norm * vector
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, totals * vectors[:, 0] ** 2
