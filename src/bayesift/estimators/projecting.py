"""Classifiers that also map rows onto their axes."""

from functools import partial
from typing import Any, ClassVar, Unpack

import numpy as np
from sklearn.base import TransformerMixin

from bayesift.arrays import Array, Floats
from bayesift.estimators.base import Classifier
from bayesift.model.projection import axes_of, project
from bayesift.sources.opening import TableOptions


class Projecting(TransformerMixin, Classifier):  # type: ignore[misc]
    """A classifier whose axes are named by `_axis_prefix` and a number."""

    _axis_prefix: ClassVar[str]

    def transform(self, X: Any, **options: Unpack[TableOptions]) -> Floats:
        """Project rows onto the model's discriminants or principal components.

        Parameters
        ----------
        X, **options
            As for `predict`. A missing value is placed at its column's mean.

        Returns
        -------
        ndarray of shape (rows, axes)
        """
        return self._scored(partial(project, self.model_), X, options)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (axes,)
            LD1, LD2 and so on for discriminants, and PC1, PC2 for principal components.
        """
        count = axes_of(self.model_)[1].shape[1]
        return np.array([f"{self._axis_prefix}{at + 1}" for at in range(count)], dtype=object)
