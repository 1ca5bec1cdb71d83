"""The paper's encoding of categories, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bayesift.arrays import Array, Floats
from bayesift.compute.threads import parallel_map
from bayesift.errors import InputError
from bayesift.estimators.features import set_features
from bayesift.fitting.merging import combine
from bayesift.fitting.recipe import check_number
from bayesift.fitting.summarizing import summarize
from bayesift.model.priors import among_present
from bayesift.recipes.counting import CountingRecipe
from bayesift.table.encoding import conform
from bayesift.table.labelled import Labelled
from bayesift.terms.log_odds import encoding_table, log_odds_names


class LogOddsEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each category by log((rows in the class + alpha) / (other rows + alpha)).

    Two classes give one column, for the second class; more give a column each. A missing value
    or a new level gets the log-odds over all rows. Numbers pass through, and order is kept.

    Parameters
    ----------
    alpha : float, default=1.0
        The pseudo-count added to both sides of the odds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    summary_ : Summary
        The weighted count of each level in each class.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. It is set only if the table had names.

    Examples
    --------
    >>> X = [["red"], ["red"], ["red"], ["blue"]]
    >>> LogOddsEncoder().fit(X, [1, 1, 1, 0]).transform([["red"], ["blue"]]).round(2)
    array([[ 1.39],
           [-0.69]])
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count each level in each class, forgetting any earlier rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A dense table of numbers and categories. Any value may be missing.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            Frequencies: a weight of 2 counts a row twice.

        Returns
        -------
        self : LogOddsEncoder
            The fitted encoder.
        """
        self.__dict__.pop("summary_", None)
        return self.partial_fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count one more batch. The result equals one `fit` to all the batches.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The columns of the earlier batches. New levels and classes may appear.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            Frequencies: a weight of 2 counts a row twice.

        Returns
        -------
        self : LogOddsEncoder
            The fitted encoder.
        """
        check_number("alpha", self.alpha)
        recipe, before = CountingRecipe(), vars(self).get("summary_")
        data = Labelled.of(X, y, sample_weight, like=before.schema if before else None, texts=())
        if data.block.is_sparse:
            raise InputError("A sparse matrix holds no categories to encode. Give a dense table.")
        summary = summarize(recipe.plan(data), data)
        summary = combine(recipe, before, summary) if before else summary
        among_present(summary.weight, summary.weight)  # refuses rows that have no weight at all
        self.summary_, self.classes_ = summary, summary.classes
        set_features(self, summary.schema)
        return self

    def transform(self, X: Any) -> Floats:
        """Replace the categories by their log-odds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Columns match by name, or by position where there are no names.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            Floats, in the order of `get_feature_names_out`. A missing number stays NaN.
        """
        check_is_fitted(self)
        schema = self.summary_.schema
        block, (table, firsts) = conform(X, schema), encoding_table(self.summary_, self.alpha)
        owners = np.append(schema.numeric, np.repeat(schema.categorical, table.shape[1]))
        order, out = owners.argsort(kind="stable"), np.empty((len(block), len(owners)))

        def write(rows: slice) -> None:
            piece = block[rows]
            odds = table.take(piece.codes + (firsts + 1), axis=0)
            both = piece.numbers, odds.reshape(len(piece), len(owners) - len(schema.numeric))
            np.concatenate(both, axis=1).take(order, axis=1, out=out[rows], mode="clip")

        parallel_map(write, block.pieces(len(owners)))
        return out

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the input columns, in place of those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_features_out,)
            With more than two classes, a category gives `<column>_<class>` for each.
        """
        check_is_fitted(self)
        schema, names = self.summary_.schema, list[str]()
        given = schema.names if input_features is None else input_features
        for name, kind in zip(given, schema.kinds, strict=True):
            names += [name] if kind.is_numeric else log_odds_names(name, self.classes_)
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
