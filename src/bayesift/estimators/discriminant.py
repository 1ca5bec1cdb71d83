"""Discriminant analysis as scikit-learn classifiers."""

from bayesift.arrays import Floats
from bayesift.estimators.base import Classifier
from bayesift.estimators.projecting import Projecting
from bayesift.recipes.discriminant import (
    LinearDiscriminantRecipe,
    QuadraticDiscriminantRecipe,
    RegularizedDiscriminantRecipe,
)


class LinearDiscriminant(LinearDiscriminantRecipe, Projecting):
    """Linear discriminant analysis (LDA): Gaussian classes with one pooled covariance.

    A missing value is integrated out. `transform` gives Fisher's discriminants.

    Parameters
    ----------
    shrinkage : "auto" or a number from 0 to 1
        How far correlations are pulled toward zero. 0 is the textbook estimate, with divisor
        rows - classes. "auto" follows from their sampling noise.
    alpha : number
        The pseudo-count for a column with too many levels to enter the covariance.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> LinearDiscriminant().fit(X, y).transform(X).shape
    (178, 2)
    """

    _axis_prefix = "LD"


class QuadraticDiscriminant(QuadraticDiscriminantRecipe, Classifier):
    """Quadratic discriminant analysis (QDA): Gaussian classes, each with its own covariance.

    A missing value is integrated out.

    Parameters
    ----------
    shrinkage : "auto" or a number from 0 to 1
        The share of the pooled variances in each covariance. 0 is the textbook estimate, with
        divisor n - 1. "auto" also gives the pooled covariance the weight of a few rows.
    alpha : number
        As for `LinearDiscriminant`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> QuadraticDiscriminant().fit(X, y).predict(X[:2])
    array([0, 0])
    """


class RegularizedDiscriminant(RegularizedDiscriminantRecipe, Classifier):
    """Friedman's regularised discriminant analysis (RDA), a blend of LDA and QDA.

    Parameters
    ----------
    pooling : "auto" or a number from 0 to 1
        Friedman's lambda, toward the pooled covariance: 0 is QDA and 1 is LDA. "auto" tunes it for
        each class.
    shrinkage : "auto" or a number from 0 to 1
        Friedman's gamma, but toward the pooled variances, so that units do not matter.
    alpha : number
        As for `LinearDiscriminant`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    pooling_ : ndarray of shape (classes,)
        The pooling that each class was given.
    shrinkage_ : float
        The shrinkage that was used.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> RegularizedDiscriminant(pooling=0.5).fit(*load_wine(return_X_y=True)).pooling_
    array([0.5, 0.5, 0.5])
    """

    @property
    def pooling_(self) -> Floats:
        """The pooling that each class was given."""
        pooling: Floats = self.model_.details["pooling"]
        return pooling

    @property
    def shrinkage_(self) -> float:
        return float(self.model_.details["shrinkage"])
