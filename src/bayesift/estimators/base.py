"""What every classifier does in scikit-learn's terms."""

import os
from functools import partial
from types import FunctionType
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from bayesift.arrays import Array, Floats
from bayesift.compute.threads import default_threads
from bayesift.estimators.batches import Batches, check_open_to_rows, with_batch
from bayesift.estimators.deciding import Deciding
from bayesift.fitting.pipeline import train
from bayesift.model.description import model_html
from bayesift.model.file import read_model, write_model
from bayesift.model.model import Model
from bayesift.model.monitoring import Monitor
from bayesift.model.typicality import typicality
from bayesift.recipes.catalogue import recipe_of
from bayesift.sources.opening import TableOptions, open_dataset
from bayesift.sources.passes import Job, Part
from bayesift.sources.scoring import scored
from bayesift.table.labels import class_positions
from bayesift.table.panel import PANEL, positions_of


class Classifier(Deciding, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """What all the classifiers share.

    Text, boolean and categorical columns are categories. Columns and levels match by name. A
    missing value or a new level never costs the row.

    Parameters
    ----------
    priors : mapping by class, sequence in class order, "equal" or None
        None takes the classes' shares of the training rows.
    impute : "bagged" or None
        Fill missing values by bagged trees first. The trees are a part of the model.
    spectra : str or None
        Preprocess each run of columns that forms a smooth curve: "snv" corrects scatter,
        "derivative" and "second-derivative" are Savitzky-Golay's, and "snv-derivative" and
        "snv-second-derivative" do both. "log-ratio" is for omics. "auto", the default of
        `AutoBayes`, chooses from the training rows. It is a part of the model.
    scale : "minmax", "standard" or None
        Scale the numbers next. The scaling is a part of the model.
    max_columns : int or None
        Choose a panel of at most so many of the table's columns, before all else. Later rows need
        only those, and `evaluate` chooses again inside each fold.
    calibrated : bool
        End each fit with a calibration on inner folds, as `bayesift fit` does.
    threshold : number between 0 and 1, or None
        Of two classes, predict the positive one from this probability up. The model file and the
        exports keep it.
    sensitivity, specificity : number between 0 and 1, or None
        Choose the threshold that gives this on new rows. It comes from inner folds, and the model
        is calibrated on the way.
    positive : class or None
        The class that those three speak of. None takes the condition: yes, true or 1, the rival
        of a class such as healthy, or else the rarer.
    random_state : int, Generator or None
        Draws inner folds, the sample of a large table, and the bagged trees.
    n_jobs : int or None
        Threads; None for all. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    class_prior_, class_count_ : ndarray of shape (classes,)
        Each class's prior probability, and its weight in the training rows.
    threshold_ : float or None
        The probability of the positive class from which it is predicted, if one was asked for.
    n_features_in_ : int
        The number of columns that are used. Without names, all that the training table had.
    feature_names_in_ : ndarray of str
        Their names, if the training table had any.
    selected_columns_ : list
        The columns that are used, in table order: by name, or else by position from 0.
    model_ : Model
        The fitted model. Its `details` describe the fit.
    """

    _learned: Model | Batches

    def __init_subclass__(cls, **options: Any) -> None:
        """A mistyped setting is then blamed on the class that the user called, not its recipe."""
        super().__init_subclass__(**options)
        if (inherited := cls.__init__).__qualname__.endswith("Recipe.__init__"):
            renamed = FunctionType(
                inherited.__code__, inherited.__globals__, closure=inherited.__closure__
            )
            for name in ("__defaults__", "__kwdefaults__", "__annotations__"):
                setattr(renamed, name, getattr(inherited, name))
            renamed.__qualname__, cls.__init__ = f"{cls.__name__}.__init__", renamed  # type: ignore[method-assign]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **options: Unpack[TableOptions],
    ) -> Self:
        """Check a table, derive columns, fit and, if the settings ask for it, calibrate.

        A table with column names gets the data checks, and each `Notice` says what they did.

        Parameters
        ----------
        X : table
            A NumPy array, a pandas, Polars or Arrow table, or a list of dicts. A path, a list of
            paths, a Polars LazyFrame or a Dask collection is read in blocks if it is large.
        y : column name or labels
            For a path or a LazyFrame, it and the next two must be names.
        sample_weight : column name or numbers, optional
            A weight counts as that many copies of its row. For `AutoBayes`, weights only say how
            much rows matter beside each other.
        groups : column name or values, optional
            Rows of one group stay together in any inner folds.
        **options
            `keep` names columns to use although they look like identifiers. ``find_units=False``
            takes subjects, replicates and copies as independent rows. `drop`, `categorical`,
            `numeric`, `exact_spelling` and `missing` are as for `read_table`, and serve frames
            too. `text` names columns of free text that are not recognised as such.
            A path also takes its other options, and the address of a Dask `scheduler`.

        Returns
        -------
        self
        """
        how = {"seed": self.random_state, "n_jobs": self.n_jobs}
        self._learned = train(self, open_dataset(X, y, sample_weight, groups, **how, **options))
        return self

    @available_if(lambda self: self.from_summaries)  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        **options: Unpack[TableOptions],
    ) -> Self:
        """Learn from one more batch. The result equals one `fit` to all of them, uncalibrated.

        Only a model that is a function of summaries has this method. The first batch decides
        which columns are set aside.

        Parameters
        ----------
        X, y, sample_weight, **options
            As for `fit`.
        classes : sequence, optional
            All the classes. Without it, new ones may appear in any batch, as new levels may.

        Returns
        -------
        self
        """
        before = vars(self).get("_learned")
        how: dict[str, Any] = {"trained": before, "growing": True, "n_jobs": self.n_jobs}
        check_open_to_rows(self, before)
        dataset = open_dataset(X, y, sample_weight, **how, **options)
        with default_threads(self.n_jobs):
            self._learned = with_batch(self, before, dataset, classes)
        return self

    def predict(self, X: Any, **options: Unpack[TableOptions]) -> Array:
        """The most probable class of each row, or the decision at the model's threshold.

        Parameters
        ----------
        X : table
            Any that `fit` takes, or one row as a dict or a pandas Series. Columns match by name,
            and others are ignored.
        **options
            For a path, the options of `read_table`.

        Returns
        -------
        ndarray of shape (rows,)
            A Dask collection gives a lazy Dask array.
        """
        return self._scored(self.model_.predictions, X, options)

    def predict_proba(self, X: Any, **options: Unpack[TableOptions]) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X, **options
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._scored(self.model_.probabilities, X, options)

    def predict_log_proba(self, X: Any, **options: Unpack[TableOptions]) -> Floats:
        """The logarithm of `predict_proba`, without its underflow.

        Parameters
        ----------
        X, **options
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self._scored(self.model_.log_probabilities, X, options)

    def score_samples(self, X: Any, **options: Unpack[TableOptions]) -> Floats:
        """The log density of each row's observed values, summed over the classes.

        `AutoBayes` and `LocalNaiveBayes` have no density, and give minus a distance from the
        training rows. For every model, a higher score is a more typical row.

        Parameters
        ----------
        X, **options
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._scored(partial(typicality, self.model_), X, options)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. Labels match the classes by their spelling.

        Returns
        -------
        float
        """
        model = self.model_
        dataset = open_dataset(X, y, sample_weight, trained=model, n_jobs=self.n_jobs)
        hits, total = dataset.reduce(Job(partial(_hits, model), np.add, placed=False), "Scoring")
        return float(hits / total)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `bayesift.load` and the shell commands read.

        Parameters
        ----------
        path : str or path
            The file appears whole or not at all.
        """
        write_model(self.model_, path)

    @property
    def model_(self) -> Model:
        """The fitted model, as the lower floors know it."""
        learned = self._fitted()
        return learned if isinstance(learned, Model) else learned.model

    @property
    def classes_(self) -> Array:
        return self._fitted().classes

    @property
    def class_prior_(self) -> Floats:
        return self.model_.prior

    @property
    def class_count_(self) -> Floats:
        return self.model_.weight

    @property
    def threshold_(self) -> float | None:
        return point.threshold if (point := self.model_.operating_point) else None

    @property
    def n_features_in_(self) -> int:
        fitted = self._fitted()
        by_position = not fitted.schema.named and PANEL in fitted.details
        return int(fitted.details[PANEL]["of"]) if by_position else len(fitted.schema.names)

    @property
    def selected_columns_(self) -> list[Any]:
        schema = self._fitted().schema
        return [*schema.names] if schema.named else positions_of(schema.names)

    @property
    def feature_names_in_(self) -> Array:
        schema = self._fitted().schema
        if not schema.named:
            raise AttributeError("The training table had no column names.")
        return np.array(schema.names, dtype=object)

    def _scored(self, score: Any, X: Any, options: TableOptions) -> Array:
        return scored(score, model := self.model_, X, self.n_jobs, options, Monitor(model))

    def _fitted(self) -> Model | Batches:
        try:
            return self._learned
        except AttributeError:
            message = f"This {type(self).__name__} is not fitted yet. Call fit first."
            raise NotFittedError(message) from None

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows what `bayesift inspect` does."""
        shown: dict[str, str] = super()._repr_mimebundle_(**options)
        return shown | {"text/html": self._repr_html_()} if "text/html" in shown else shown

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        return model_html(self.model_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _hits(model: Model, part: Part) -> Floats:
    """The weight of the rows that are predicted rightly, and of all."""
    data = part.data
    truth = class_positions(data.classes.tolist(), model.classes)[data.labels]
    right = (model.predictions(data.block, part.n_jobs) == model.classes[truth]) & (truth >= 0)
    weights = data.row_weights
    return np.array([weights @ right, weights.sum()])


def classifier_of(model: Model) -> Classifier:
    """The fitted scikit-learn classifier around a model."""
    classifier: Classifier = recipe_of(model, "estimators", "")
    classifier._learned = model
    return classifier


def load(path: str | os.PathLike[str]) -> Classifier:
    """Open a model file. A damaged, foreign or newer one is refused; none can run code.

    Parameters
    ----------
    path : str or path
        A file from `save`, `bayesift fit` or `bayesift merge`.

    Returns
    -------
    classifier
        Fitted, and with the settings that made it, so that a clone fits the same kind of model.
    """
    return classifier_of(read_model(path))
