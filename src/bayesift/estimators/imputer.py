"""The paper's imputation, as a scikit-learn transformer."""

from numbers import Integral
from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bayesift.errors import InputError
from bayesift.estimators.features import set_features
from bayesift.fitting.bagging import MIN_GAIN, TREES, fit_imputation
from bayesift.fitting.recipe import check_number
from bayesift.forms.imputation import Imputation
from bayesift.table.encoding import conform, encode
from bayesift.table.filling import native_values, with_missing_filled
from bayesift.table.schema import Schema


class BaggedImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill missing values by bagged trees on the other columns, as caret's bagImpute does.

    A number gets the mean of the trees' predictions, and a category their majority. Observed values
    never change, and a column that had no value in training is not filled.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees for each column.
    min_gain : float, default=0.01
        The share of a column's variance, or Gini impurity, that a split must remove. It plays the
        part of rpart's `cp`. A smaller one gives larger trees.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the bootstrap samples.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean every core. It does not change the result.

    Attributes
    ----------
    imputation_ : Imputation
        The fitted trees of every column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. It is set only if the table had names.

    Examples
    --------
    >>> X = [[1.0, "small"], [9.0, "large"]] * 20
    >>> BaggedImputer().fit(X).transform([[None, "large"], [1.0, None]]).tolist()
    [[9.0, 'large'], [1.0, 'small']]
    """

    imputation_: Imputation
    _schema: Schema
    _natives: list[Any]

    def __init__(
        self,
        n_estimators: int = TREES,
        *,
        min_gain: float = MIN_GAIN,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_gain = min_gain
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow trees for every column, whether or not it has missing values.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, dates and categories. Any value may be missing.
        y : None
            Ignored, so that the class cannot leak into the filled values.

        Returns
        -------
        self : BaggedImputer
            The fitted imputer.
        """
        if not (isinstance(self.n_estimators, Integral) and self.n_estimators >= 1):
            raise InputError(
                f"n_estimators is {self.n_estimators!r}. It must be a count of 1 or more."
            )
        min_gain = check_number("min_gain", self.min_gain, 1)
        schema, block = encode(X, texts=())
        block.refuse_infinities(schema)
        self.imputation_ = fit_imputation(
            block,
            schema,
            trees=self.n_estimators,
            min_gain=min_gain,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self._schema, self._natives = schema, native_values(X, schema, block)
        set_features(self, schema)
        return self

    def transform(self, X: Any) -> Any:
        """Fill the missing values in a copy of the table.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Columns match by name, or by position where there are no names. A level that `fit` did
            not see is not missing, and stays.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features_in_)
            The fitted columns, in their order. A pandas, Polars or Arrow table comes back as one,
            and anything else as an array: of floats, or of objects if there are categories.
        """
        check_is_fitted(self)
        block = conform(X, self._schema)
        block.refuse_infinities(self._schema)
        filled = self.imputation_.apply(block)
        return with_missing_filled(X, self._schema, self._natives, block, filled)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
