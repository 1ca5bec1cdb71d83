"""The formulas of the forms over many columns at once."""

from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.export.densities import normals
from bayesift.export.tensor import (
    Tensor,
    TensorBlock,
    bounded,
    concatenated,
    damped,
    log_sum_exp,
    standardised,
)
from bayesift.forms.discriminants import LIMIT, SOFTNESS, Discriminants
from bayesift.forms.features import Features
from bayesift.forms.gaussians import ClassGaussians, ComponentGaussians, SharedGaussians


def shared_gaussians(form: SharedGaussians, rows: TensorBlock) -> Tensor:
    points, missing = _points(form.features, rows)
    return points @ form.slopes + form.intercepts + rows.integrate(form, points, missing)


def class_gaussians(form: ClassGaussians, rows: TensorBlock) -> Tensor:
    points, missing = _points(form.features, rows)
    squares = _half_squares(_project(points, form.basis), form.whitening, form.centres)
    return form.heights - squares + rows.integrate(form, points, missing)


def component_gaussians(form: ComponentGaussians, rows: TensorBlock) -> Tensor:
    points, missing = _points(form.features, rows)
    evidence = normals(form.normals, replace(rows, numbers=_project(points, form.basis)))
    return evidence + rows.integrate(form, points, missing)


def discriminants(form: Discriminants, rows: TensorBlock) -> Tensor:
    points, missing = _points(form.points.features, rows)
    points = bounded(points, 0.0, LIMIT)
    if form.points.fill is not None:
        points = (missing > 0).where(points @ form.points.fill, points)
    evidence, projected = points @ form.slopes + form.intercepts, _project(points, form.basis)
    for weight, quadratic in zip(form.weights, form.quadratics, strict=True):
        scores = quadratic.heights - _half_squares(
            projected, quadratic.whitening, quadratic.centres
        )
        evidence += damped(log_sum_exp(scores) - scores, SOFTNESS) * weight
    if ridge := form.random_features:
        evidence += (projected @ ridge.directions - ridge.places).unary("abs") @ ridge.slopes
    return evidence


def _points(features: Features, rows: TensorBlock) -> tuple[Tensor, Tensor]:
    """The features with 0 where missing, and a 1 for each active feature that is missing."""
    points, missing = [], []
    if len(features.centre):
        points.append(standardised(rows.numbers, features.centre, features.scale))
        missing.append(rows.numbers.unary("missing").unary("count"))
    tables = np.split(features.table, features.level_starts[1:-1])
    widths = np.diff(features.feature_starts).tolist()
    for source, table, width in zip(features.categories.tolist(), tables, widths, strict=False):
        if width:
            level = rows.levels[[source]]
            coordinates = np.vstack([np.full(width, np.nan), table[:, :width]])
            points.append(level.read([np.nan_to_num(coordinates)]).reshape(width))
            missing.append(level.read([np.isnan(coordinates).astype(int)]).reshape(width))
    return concatenated(points), concatenated(missing) * features.active.astype(int)


def _project(points: Tensor, basis: Floats | None) -> Tensor:
    return points if basis is None else points @ basis


def _half_squares(points: Tensor, whitening: Floats, centres: Floats) -> Tensor:
    """|whitening[k] @ points - centres[k]|**2 / 2 for each class."""
    classes, rank = centres.shape
    away = ((points @ whitening.reshape(-1, rank).T).reshape(classes, rank) - centres).flush()
    return (away * away).reduce("+", 1) * 0.5
