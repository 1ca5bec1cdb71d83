"""From probabilities to decisions and reasons, for every classifier."""

from abc import abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import numpy as np

from bayesift.compute.threads import default_threads
from bayesift.errors import InputError
from bayesift.fitting.calibrating import calibrate_on
from bayesift.fitting.recipe import Recipe
from bayesift.model.costs import Costs
from bayesift.model.decision import Policy
from bayesift.model.explanation import explain, importance
from bayesift.model.model import Model
from bayesift.model.monitoring import Monitor
from bayesift.model.priors import Priors
from bayesift.sources.opening import TableOptions, open_dataset
from bayesift.sources.scoring import map_blocks
from bayesift.table.block import Block

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")


class Deciding(Recipe):
    """The part of `Classifier` that calibrates, decides and explains."""

    _learned: Any

    @property
    @abstractmethod
    def model_(self) -> Model:
        """The fitted model."""

    def calibrate(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        fresh: bool | None = None,
        **options: Unpack[TableOptions],
    ) -> Self:
        """Make the probabilities come true, and set the limits for "unsure" and "unknown".

        Priors still apply afterwards. Fitting again drops this calibration; the setting
        ``calibrated=True`` makes one as a part of every fit.

        Parameters
        ----------
        X, y, groups, sample_weight, **options
            As for `fit`. Training rows are scored out of fold, with `groups` kept whole. Fresh
            rows are scored by the model itself, and their class shares become its prior, unless
            it has `priors`.
        fresh : bool, optional
            Whether the model has seen none of these rows. It is asked for only where the model
            cannot know, as after `load`.

        Returns
        -------
        self
        """
        model, roles = self.model_, (y, sample_weight, groups)
        dataset = open_dataset(X, *roles, trained=model, n_jobs=self.n_jobs, **options)
        with default_threads(self.n_jobs):
            self._learned = calibrate_on(model, self, dataset, fresh)
        return self

    def decide(
        self,
        X: Any,
        *,
        priors: Priors = None,
        costs: Costs = None,
        threshold: float | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        positive: Any = None,
        error_rate: float | None = None,
        unknown_rate: float | None = None,
        **options: Unpack[TableOptions],
    ) -> "pl.DataFrame":
        """Each row's decision under your priors and costs, and whether to trust it.

        Parameters
        ----------
        X, **options
            As for `predict`.
        priors : mapping by class, sequence in class order, "equal" or None
            The classes' shares where the model is used, in place of those it was fitted with.
        costs : mapping from (truth, decision) to a cost, matrix with the truth in rows, or None
            The prediction has the least expected cost. An error that is not listed costs 1.
        threshold, sensitivity, specificity, positive
            As the classifier's settings. These, or `costs`, take the place of its own. A
            sensitivity or a specificity needs a calibrated model.
        error_rate : number between 0 and 1, or None
            How often the candidates may lack the true class. A row with several is "unsure".
        unknown_rate : number between 0 and 1, or None
            How often a row of a trained class may be called "unknown". With None, a calibrated
            model calls a row so only if it is far from all the training rows.

        Returns
        -------
        polars.DataFrame
            The columns `prediction`, `probability`, `status` and `candidates`. A calibrated model
            of one class adds each row's `distance` from it, as a standard normal deviate.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from bayesift import NaiveBayes
        >>> X, y = load_wine(return_X_y=True)
        >>> model = NaiveBayes(calibrated=True).fit(X, y)
        >>> model.decide([X[0], 5 * X[0]], unknown_rate=0.05)["status"].to_list()
        ['ok', 'unknown']
        """
        from bayesift.model.prediction import decision_table, distances

        model, n_jobs = self.model_, self.n_jobs
        point = {"threshold": threshold, "sensitivity": sensitivity, "specificity": specificity}
        rates = error_rate, unknown_rate
        policy = Policy.of(model, priors, costs, *rates, positive=positive, **point).with_far_rows

        def decided(block: Block) -> "pl.DataFrame":
            table = decision_table(model, policy.decide(block, n_jobs))
            return table.hstack(distances(model, block, n_jobs))

        return self._table(decided, X, options)

    def explain(
        self, X: Any, *, priors: Priors = None, costs: Costs = None, **options: Unpack[TableOptions]
    ) -> "pl.DataFrame":
        """Each column's evidence for a row's prediction against the runner-up.

        Parameters
        ----------
        X, **options
            As for `predict`.
        priors, costs
            As for `decide`.

        Returns
        -------
        polars.DataFrame
            `evidence_<column>` is the log-odds that are lost when the column is left out. With
            `prior` and `interaction` they sum to `log_odds`. `main_reason` names the largest.
            `words_<column>` has the words of a free text that speak most for the prediction.
        """
        from bayesift.model.prediction import explanation_table

        model, n_jobs, policy = self.model_, self.n_jobs, Policy.of(self.model_, priors, costs)
        return self._table(
            lambda block: explanation_table(model, explain(model, block, policy, n_jobs)),
            X,
            options,
        )

    def importance(self, X: Any, **options: Unpack[TableOptions]) -> "pl.DataFrame":
        """The columns, ranked by the mean size of their evidence in some rows.

        Parameters
        ----------
        X, **options
            As for `predict`.

        Returns
        -------
        polars.DataFrame
            The columns `column`, `importance` in nats, and `share`.
        """
        from bayesift.model.prediction import importance_table

        model, n_jobs = self.model_, self.n_jobs

        def weighed(block: Block) -> tuple[int, Any]:
            return len(block), len(block) and len(block) * importance(model, block, n_jobs)

        rows, sums = zip(*self._by_block(weighed, X, options), strict=True)
        if not any(rows):
            raise InputError("The table has no rows to measure importance on. Give it some.")
        return importance_table(model, reduce(np.add, sums) / sum(rows))

    def _table(
        self, work: Callable[[Block], "pl.DataFrame"], X: Any, options: TableOptions
    ) -> "pl.DataFrame":
        import polars as pl

        return pl.concat(self._by_block(work, X, options))

    def _by_block(self, work: Callable[[Block], T], X: Any, options: TableOptions) -> list[T]:
        with default_threads(self.n_jobs):
            return [*map_blocks(work, self.model_, X, options, Monitor(self.model_))]
