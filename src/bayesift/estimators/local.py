"""Locally weighted naive Bayes as a scikit-learn classifier."""

from bayesift.estimators.base import Classifier
from bayesift.recipes.local import LocalNaiveBayesRecipe


class LocalNaiveBayes(LocalNaiveBayesRecipe, Classifier):
    """Locally weighted naive Bayes: fitted anew for each row, to its nearest training rows.

    The model keeps training rows, and so does its file. `fit` says so with a `Notice`.

    Parameters
    ----------
    n_neighbors : "auto" or int
        The total weight of the neighbours, in rows; nearer ones get more of it. "auto" is half
        the square root of the number of rows that are kept, and at least 10.
    max_rows : int
        The most rows that are kept; `random_state` draws them. Time to predict grows with it.
    alpha : number
        The strength of the smoothing of categories.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    kept_rows_ : int
        How many training rows the model holds.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> X = [[a, b] for a in (0.0, 1.0) for b in (0.0, 1.0)] * 30
    >>> LocalNaiveBayes().fit(X, [a != b for a, b in X]).predict([[0.1, 0.9]])
    array([ True])
    """

    @property
    def kept_rows_(self) -> int:
        """How many training rows the model holds."""
        return int(self.model_.details["kept_rows"])
