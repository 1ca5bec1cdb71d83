"""Naive Bayes as a scikit-learn classifier."""

from typing import Any

from bayesift.estimators.base import Classifier
from bayesift.recipes.naive import NaiveBayesRecipe


class NaiveBayes(NaiveBayesRecipe, Classifier):
    """Naive Bayes: within a class, columns are independent, each with its own distribution.

    A category has a smoothed table of frequencies. A missing value gives no evidence.

    A column of free text is multinomial, over its words and pairs of words.

    Parameters
    ----------
    distributions : a name, "auto", a mapping by column, or a list with a name for each column
        "normal", "uniform", "exponential", "log-normal", "gamma", "student-t", "poisson",
        "bernoulli", "categorical", "kernel", "bins", "multinomial" or "complement". One name is
        for every numeric column. "auto" chooses for each by held-out fit, and records the choice
        in `model_.details["distributions"]`. A mapping's keys are column names, or positions from
        0, and the numbers that it omits are normal. Multinomial, complement, Bernoulli and
        Poisson models take SciPy sparse matrices. Student-t, kernel, bins and "auto" need all
        rows at once, and have no `partial_fit`. "complement" has equal priors by default.
    shrinkage : "auto" or a number from 0 to 1
        The share of the pooled variance in each class's. 0 is the textbook estimate, with
        divisor n - 1. "auto" gives the pooled variance the weight of three rows.
    alpha : number
        The pseudo-count added to each count of a level in a class, and to each sum of counts.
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
    >>> NaiveBayes().fit([[1.0], [1.2], [3.0], [3.3]], ["a", "a", "b", "b"]).predict([[2.9]])
    array(['b'], dtype='<U1')
    >>> NaiveBayes(distributions="poisson").fit([[0], [1], [6], [9]], [0, 0, 1, 1]).predict([[5]])
    array([1])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not self._is_plain():
            from bayesift.recipes.distributions import known_names

            names = known_names(self.distributions)
            counts = names & {"multinomial", "complement", "poisson"}
            tags.input_tags.positive_only = bool(counts)
            sparse = bool(counts) or "bernoulli" in names
            tags.input_tags.sparse = sparse and isinstance(self.distributions, str)
            # Continuous values, which scikit-learn scores on, do not suit these.
            tags.classifier_tags.poor_score = sparse or bool(names & {"exponential", "categorical"})
        return tags
