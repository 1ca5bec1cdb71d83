"""Tree-augmented naive Bayes and averaged one-dependence, as scikit-learn classifiers."""

from bayesift.estimators.base import Classifier
from bayesift.recipes.dependence import AveragedOneDependenceRecipe, TreeAugmentedNaiveBayesRecipe


class TreeAugmentedNaiveBayes(TreeAugmentedNaiveBayesRecipe, Classifier):
    """Tree-augmented naive Bayes (TAN): a column depends on the class and on one parent at most.

    A missing value is summed out, so its children still depend on each other and on its parent.

    Parameters
    ----------
    shrinkage : "auto" or a number from 0 to 1
        0 is the textbook estimate, and 1 is naive Bayes. "auto" smooths over near bins, backs off
        to simpler tables where rows are few, and tempers the evidence as held-out rows call for.
    criterion : "auto", "loglik" or "bic"
        How links are chosen. "loglik" gives the Chow-Liu tree, of most conditional mutual
        information, and "bic" only the links that pay for their parameters. "auto" takes those
        that help on held-out rows, or is "loglik" where `shrinkage` is a number.
    bins : "auto" or int
        Numbers are cut into this many quantile bins. "auto" gives 12 to 24, or cuts by class
        entropy where `shrinkage` is a number.
    alpha : number
        The pseudo-count of the textbook estimate, the classes' too unless `priors` is given.
        It scales the smoothing of "auto".
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    parents_ : dict from str to str or None
        Each column's parent.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> X = [[a, b] for a in "01" for b in "01"] * 10
    >>> TreeAugmentedNaiveBayes().fit(X, [a != b for a, b in X]).parents_
    {'x1': None, 'x2': 'x1'}
    """

    @property
    def parents_(self) -> dict[str, str | None]:
        """Each column's parent, or None."""
        return dict(self.model_.details["parents"])


class AveragedOneDependence(AveragedOneDependenceRecipe, Classifier):
    """Averaged one-dependence estimators (AODE).

    It is the mean of models in which all columns depend on the class and on one parent column. A
    row's missing columns are left out, as parents and as children.

    Parameters
    ----------
    max_parents : "auto" or int
        How many columns are parents, from the most informative down. "auto" takes all, or as many
        as fit in about a million table entries, and a thousand for each row.
    shrinkage, bins, alpha
        As for `TreeAugmentedNaiveBayes`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`.
    threshold, sensitivity, specificity, positive
        As for every classifier: the operating point.

    Attributes
    ----------
    parents_ : tuple of str
        The names of the columns that are parents, from the most informative down.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> X = [[a, b] for a in "01" for b in "01"] * 10
    >>> AveragedOneDependence().fit(X, [a != b for a, b in X]).predict([["0", "1"]])
    array([ True])
    """

    @property
    def parents_(self) -> tuple[str, ...]:
        """The names of the columns that are parents, from the most informative down."""
        return tuple(self.model_.details["parents"])
