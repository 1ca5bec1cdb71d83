"""Rows on the few axes that a Gaussian model works along."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.forms.gaussians import ComponentGaussians, SharedGaussians
from bayesift.model.model import Model
from bayesift.table.block import Block


def axes_of(model: Model) -> tuple[SharedGaussians | ComponentGaussians, Floats]:
    """The form, and its features x axes map: principal components, or Fisher's discriminants.

    Discriminants have variance 1 within the classes, and come in order of separation.
    """
    for form in model.forms:
        if isinstance(form, ComponentGaussians) and form.basis is not None:
            return form, form.basis
        if isinstance(form, SharedGaussians):
            present = model.weight > 0
            centres = (form.means @ form.whitening.T * np.sqrt(model.weight)[:, None])[present]
            count = min(present.sum() - 1, form.features.active.sum())
            axes = form.whitening.T @ np.linalg.svd(centres, full_matrices=False)[2][:count].T
            axes = axes if form.basis is None else form.basis @ axes
            return form, axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])
    raise InputError("This model has no axes to project on. Give it a numeric column.")


def loadings_of(model: Model) -> Floats:
    """The numbers and log-odds of a PCA model x its components."""
    loadings: Floats = model.details.get("loadings", axes_of(model)[1])
    return loadings


def mean_correlation(correlations: Floats) -> float:
    """The mean absolute value off the diagonal of a matrix, or 0 for a single column."""
    pairs = np.abs(correlations[np.triu_indices(len(correlations), 1)])
    return float(pairs.sum() / max(len(pairs), 1))


def project(model: Model, block: Block, n_jobs: int | None = None) -> Floats:
    """Rows x axes. A missing value is placed at its column's mean."""
    form, axes = axes_of(model)

    def write(piece: Block, out: Floats) -> None:
        np.dot(form.features.apply(model.prepare(piece))[0], axes, out=out)

    return model.fill(np.empty((len(block), axes.shape[1])), write, block, n_jobs)
