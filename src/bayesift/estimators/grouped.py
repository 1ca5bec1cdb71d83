"""Naive Bayes over groups of columns, as a scikit-learn classifier."""

from bayesift.estimators.base import Classifier
from bayesift.recipes.grouped import GroupedNaiveBayesRecipe


class GroupedNaiveBayes(GroupedNaiveBayesRecipe, Classifier):
    """Semi-naive Bayes, in which columns that depend on each other share one joint table.

    Parameters
    ----------
    max_size : int
        The most columns in one group.
    bins, alpha
        As for `TreeAugmentedNaiveBayes`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    groups_ : tuple of tuples of str
        The names in each group of two or more columns. All other columns stand alone.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> X = [[a, b] for a in "01" for b in "01"] * 10
    >>> GroupedNaiveBayes().fit(X, [a != b for a, b in X]).groups_
    (('x1', 'x2'),)
    """

    @property
    def groups_(self) -> tuple[tuple[str, ...], ...]:
        """The names in each group of two or more columns. All other columns stand alone."""
        return tuple(self.model_.details["groups"])
