"""Naive Bayes with columns deleted or weighted, as scikit-learn classifiers."""

import numpy as np

from bayesift.arrays import Flags, Floats
from bayesift.estimators.base import Classifier
from bayesift.recipes.weighting import SelectiveNaiveBayesRecipe, WeightedNaiveBayesRecipe


class SelectiveNaiveBayes(SelectiveNaiveBayesRecipe, Classifier):
    """Selective naive Bayes: only the columns that lower the log loss of held-out rows.

    Parameters
    ----------
    alpha : number
        As for `WeightedNaiveBayes`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    selected_ : tuple of str
        The names of the columns that are used, in table order.
    support_ : ndarray of bool
        Whether each of `selected_columns_` is used.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> len(SelectiveNaiveBayes().fit(*load_wine(return_X_y=True)).selected_) < 13
    True
    """

    @property
    def selected_(self) -> tuple[str, ...]:
        """The names of the columns that are used, in table order."""
        return tuple(self.model_.details["selected"])

    @property
    def support_(self) -> Flags:
        """Whether each column is used."""
        return np.isin(self.model_.schema.names, self.selected_)


class WeightedNaiveBayes(WeightedNaiveBayesRecipe, Classifier):
    """Naive Bayes with a weight on each column, fitted by conditional likelihood on held-out rows.

    Columns that repeat each other share their weight, so their evidence counts once.

    Parameters
    ----------
    alpha : number
        The strength of the smoothing. Each level or bin gets 2 alpha rows at the class prior.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    weights_ : ndarray
        The weight of each of `selected_columns_`. Plain naive Bayes gives each 1.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> WeightedNaiveBayes().fit(*load_wine(return_X_y=True)).weights_.shape
    (13,)
    """

    @property
    def weights_(self) -> Floats:
        """The weight of each column, in table order. Plain naive Bayes gives each 1."""
        return np.array(list(self.model_.details["weights"].values()))
