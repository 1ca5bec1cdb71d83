"""The scorecard, as a scikit-learn classifier."""

from typing import TYPE_CHECKING, Any, Unpack

from bayesift.arrays import Floats
from bayesift.estimators.base import Classifier
from bayesift.model.scorecard import Card
from bayesift.recipes.scorecard import ScorecardRecipe
from bayesift.sources.opening import TableOptions

if TYPE_CHECKING:
    import polars as pl


class Scorecard(ScorecardRecipe, Classifier):
    """A table of points over a few readable bins a column, whose sum is exactly the model.

    It starts from weighted naive Bayes, and fits the points together by conditional likelihood.
    The mean training row gets 0 points in each column. Missing values have a bin of their own.
    Every row starts from `base_points`: a number, or one for each of more than two classes.

    Parameters
    ----------
    monotone : mapping from a numeric column to +1 or -1, or None
        Whether the odds of the `positive` class may only rise, or only fall, as the column rises.
    max_bins : int
        The most bins of a column, besides those of missing values and of levels without rows.
    n_reasons : int
        How many reason codes a row gets.
    points_to_double : number or None
        Gives whole points, of which so many double the odds. Under 0, a low score means the
        positive class. With None, points are log-odds, in hundredths.
    even_points : number
        The score at which the odds are even.
    alpha : number
        As for `WeightedNaiveBayes`.
    priors, impute, spectra, scale, max_columns, calibrated, random_state, n_jobs
        As for every classifier: see `bayesift.estimators.base.Classifier`. Scaling has no effect.
        Priors and calibration change the base points alone.
    threshold, sensitivity, specificity, positive
        As for every classifier. Points, directions and reasons speak for the positive class too.

    Attributes
    ----------
    positive_ : class or None
        The class that the points and reasons speak for. None unless there are two classes.
    classes_, class_prior_, class_count_, threshold_, model_
        As for every classifier.
    n_features_in_, feature_names_in_, selected_columns_
        As for every classifier: the columns that are used.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> card = Scorecard().fit(*load_breast_cancer(return_X_y=True, as_frame=True))
    >>> card.points().columns
    ['column', 'bin', 'points']
    """

    def points(self, counts: bool = False) -> "pl.DataFrame":
        """The card. A row's score is `base_points` plus the points of one bin of each column.

        Parameters
        ----------
        counts : bool
            Add each bin's training `rows`, and the `rate` of the positive class among them.

        Returns
        -------
        polars.DataFrame
            The columns `column`, `bin` and `points`. With more than two classes, each has its
            `points_<class>`. A column that earns no points is left out.
        """
        import polars as pl

        card = self._card
        numbers = card.headings + ["rows", "rate"][: counts * (1 + (card.positive is not None))]
        schema = {"column": pl.String, "bin": pl.String} | dict.fromkeys(numbers, pl.Float64)
        return pl.DataFrame(
            [[each[key] for key in schema] for each in card.records()], schema, orient="row"
        )

    def reasons(self, X: Any, **options: Unpack[TableOptions]) -> "pl.DataFrame":
        """Each row's score, and its reason codes toward the positive class, whatever the decision.

        Parameters
        ----------
        X, **options
            As for `predict`.

        Returns
        -------
        polars.DataFrame
            `points`, and `reason_1`, `reason_2` and so on: the columns whose points speak most for
            the positive class, or null where no more do. More than two classes have no reasons.
        """
        import polars as pl

        card = self._card
        return self._table(lambda block: pl.DataFrame(card.answers(block)), X, options)

    @property
    def base_points(self) -> float | Floats:
        """What every row starts from."""
        base = self._card.base
        return base if self._card.positive is None else float(base[0])

    @property
    def positive_(self) -> Any:
        """The class that the points and reasons speak for."""
        at = self._card.positive
        return None if at is None else self.classes_.tolist()[at]

    @property
    def _card(self) -> Card:
        card = Card.of(self.model_)
        assert card is not None
        return card
