"""PCA-NBC as a scikit-learn classifier."""

from typing import Any

from bayesift.arrays import Floats
from bayesift.estimators.projecting import Projecting
from bayesift.model.projection import loadings_of
from bayesift.recipes.pca import PCANaiveBayesRecipe


def _detail(key: str, doc: str) -> Any:
    def read(self: Projecting) -> Any:
        if key not in self.model_.details:
            raise AttributeError(f"The table is too wide for its {key} to be kept.")
        return self.model_.details[key]

    return property(read, doc=doc)


class PCANaiveBayes(PCANaiveBayesRecipe, Projecting):
    """Gaussian naive Bayes on principal components (PCA-NBC, Li and Fu, 2016).

    Categories enter the rotation as log-odds. `transform` gives the component scores.

    Parameters
    ----------
    n_components : int, float, "kaiser", "elbow" or "all"
        A count, the share of the variance to reach, the eigenvalues above their mean, those up
        to the elbow of the scree plot, or all that have any variance.
    scale : True, False, "minmax" or "standard"
        True gives each feature variance 1 before the rotation. With False, units matter. "minmax"
        and "standard" scale the numbers instead, as for every classifier, and leave the log-odds
        as they are; the model then has no `partial_fit`.
    shrinkage, alpha
        As for `NaiveBayes`.
    priors, impute, spectra, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    n_components_ : int
        The number of components kept.
    features_ : sequence of str
        What was rotated: the numbers, then the log-odds.
    eigenvalues_ : ndarray
        The variance along every component, kept or not, from the largest down.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Each kept component's share of the total variance.
    loadings_ : ndarray of shape (features, n_components_)
        The largest entry of each component is positive.
    correlations_before_, within_correlations_before_ : ndarray of shape (features, features)
        Over all rows, and within the classes. They are kept for up to 1,000 features.
    correlations_after_, within_correlations_after_ : ndarray
        The same between the kept components.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> PCANaiveBayes("kaiser").fit(*load_wine(return_X_y=True)).n_components_
    3
    """

    _axis_prefix = "PC"

    n_components_ = _detail("components", "The number of components kept.")
    eigenvalues_ = _detail("eigenvalues", "The variance along every component, kept or not.")
    features_ = _detail("features", "What was rotated: the numbers, then the log-odds.")
    correlations_before_ = _detail("correlations_before", "Between the features.")
    correlations_after_ = _detail("correlations_after", "Between the kept components.")
    within_correlations_before_ = _detail("within_correlations_before", "Within the classes.")
    within_correlations_after_ = _detail("within_correlations_after", "Within the classes.")

    @property
    def loadings_(self) -> Floats:
        """Features x kept components. The largest entry of each component is positive."""
        return loadings_of(self.model_)

    @property
    def explained_variance_ratio_(self) -> Floats:
        shares: Floats = self.eigenvalues_[: self.n_components_] / self.eigenvalues_.sum()
        return shares
