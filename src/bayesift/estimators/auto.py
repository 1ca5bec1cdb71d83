"""The default model as a scikit-learn classifier."""

from typing import Any

from bayesift.estimators.base import Classifier
from bayesift.recipes.auto import AutoBayesRecipe


class AutoBayes(AutoBayesRecipe, Classifier):
    """The default model: Bayesian terms stacked with boosted trees.

    Its components are single-column densities, linear and quadratic discriminants, logistic
    regression, random-feature ridge regression, level effects and boosted oblivious trees. Each is
    weighted by its out-of-fold evidence. It needs no settings, and is always calibrated. Sample
    weights say how much rows matter beside each other.
    Where a small table cannot tell the classes' shares from equal ones, the prior lies between.

    Free text adds a logistic regression and a multinomial naive Bayes on its words, pairs of words
    and runs of characters. Those two alone serve a sparse matrix of over 400 columns.

    Parameters
    ----------
    priors, impute, spectra, scale, max_columns, random_state, n_jobs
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
    >>> X = [[size] for size in range(12)]
    >>> AutoBayes().fit(X, ["small"] * 6 + ["large"] * 6).predict([[1.5], [10.5]])
    array(['small', 'large'], dtype='<U5')
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.impute is None and self.scale is None
        return tags
