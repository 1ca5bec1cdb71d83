"""What the plots and the words share: an evaluation, and bounded samples of its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.errors import InputError
from bayesift.fitting.rare_levels import without_rare_names
from bayesift.fitting.steps import derived
from bayesift.forms.column_subset import ColumnSubset
from bayesift.model.explanation import importance
from bayesift.model.levels import for_schema
from bayesift.model.model import Model
from bayesift.table.kinds import Kind
from bayesift.table.labelled import Labelled
from bayesift.table.labels import class_positions
from bayesift.table.sampling import sample_rows
from bayesift.table.schema import Schema
from bayesift.table.spectra import find_spectra
from bayesift.text import Section
from bayesift.validation.comparison import Comparison
from bayesift.validation.confusion import DOMINANT
from bayesift.validation.evaluation import Evaluation
from bayesift.validation.fold_priors import under_one_prior
from bayesift.validation.intervals import SIGNIFICANCE

MOST_ROWS = 50_000  # of the sample behind a curve or a density
MOST_CELLS = 2_000_000  # rows x columns, or rows x classes, of any sample


class NothingToDraw(InputError):
    """The result lacks what a plot shows. The page then goes without that plot."""


def _of_panel(result: Evaluation) -> Evaluation:
    """With the columns of the final panel alone, which are all that its model knows."""
    if result.panel is None or (model := result.model) is None:
        return result
    data = derived(result.data, ColumnSubset.between(result.data.schema, model.schema))
    return replace(result, data=data, final=lambda: model)


@dataclass(frozen=True, eq=False)
class Study:
    """`result` is the one model, or the best of the `comparison`."""

    result: Evaluation
    comparison: Comparison | None = None

    @staticmethod
    def of(result: Any) -> "Study":
        if isinstance(result, Study):
            return result
        if isinstance(result, Evaluation):
            return Study(_of_panel(result))
        if isinstance(result, Comparison):
            return Study(_of_panel(result.best), result)
        raise InputError(
            f"A {type(result).__name__} cannot be reported. "
            "Pass the result of bayesift.evaluate or bayesift.compare."
        )

    @cached_property
    def names(self) -> list[str]:
        return [str(label) for label in self.result.classes.tolist()]

    @cached_property
    def sizes(self) -> Floats:
        """The tested weight of each class."""
        sizes: Floats = self.result.confusion.sum(axis=0)
        return sizes

    @cached_property
    def shares(self) -> Floats:
        """Each class's share of the tested weight, or its prior where those were given."""
        weights = self.result.stakes.class_weights
        sizes = self.sizes if weights is None else self.sizes * weights
        shares: Floats = sizes / sizes.sum()
        return shares

    @property
    def basis(self) -> str:
        """A clause for a title or a sentence, where the scores hold at given priors."""
        statistics = self.result.statistics
        return "," * statistics.at_priors + statistics.basis

    @property
    def unseen(self) -> str:
        """A clause to follow "rows", which says whether the model had seen the tested ones."""
        return f"that it was {'' if self.result.origin.has_training_rows else 'not '}fitted to"

    @property
    def has_rare_classes(self) -> bool:
        return bool(np.count_nonzero(self.shares) > 1 and self.shares.max() > DOMINANT)

    @cached_property
    def positive(self) -> int | None:
        """The position of the positive class, if there is one."""
        named = self.result.statistics.positive
        return None if named is None else int(class_positions([named], self.result.classes)[0])

    @cached_property
    def mistakes(self) -> Floats:
        """The confusion table without its diagonal."""
        table = self.result.confusion.copy()
        np.fill_diagonal(table, 0)
        return table

    @cached_property
    def schema(self) -> Schema:
        """That of the result's rows, without the names of rare levels, which may be people's."""
        return without_rare_names(self.result.data)

    @cached_property
    def model(self) -> Model:
        """The fitted model, for rows in `schema`."""
        if self.result.model is None:
            raise NothingToDraw(
                f"This plot looks inside the model, and {self.result.name} is not one of "
                "bayesift's. Evaluate one that is, such as AutoBayes()."
            )
        model = for_schema(self.result.model, self.result.data.schema)
        return model if model is self.result.model else replace(model, schema=self.schema)

    @cached_property
    def findings(self) -> list[Section]:
        return [section for finding in self.result.findings for section in finding.sections()]

    @property
    def is_sample(self) -> bool:
        """Whether the table was too large for the evaluation to keep all of its rows."""
        return len(self.result.data) < self.result.rows

    def largest(self, most: int) -> Array:
        """The positions of the largest classes that have rows, in their own order."""
        return np.sort(np.argsort(-self.sizes, kind="stable")[: min(most, sum(self.sizes > 0))])

    def sample_positions(self, most: int, among: Array | bool = True) -> tuple[Array, Floats]:
        """The positions of a sample of about `most` of the rows flagged in `among`, and weights
        that restore each class's total. A rare class is kept whole."""
        data = self.result.data
        weights = data.row_weights
        eligible = np.flatnonzero(among & (weights > 0))
        labels, weights = data.labels[eligible], weights[eligible]
        drawn, totals = sample_rows(labels, most), np.bincount(labels, weights)
        factors = ratio(totals, np.bincount(labels[drawn], weights[drawn], len(totals)))
        return eligible[drawn], weights[drawn] * factors[labels[drawn]]

    def sample(self, most: int) -> Labelled:
        """Weighted rows, fewer than `most` where the table is wide."""
        width = max(len(self.result.data.schema.names), 1)
        rows, weights = self.sample_positions(min(most, max(MOST_CELLS // width, 200)))
        drawn = self.result.data[rows].in_folds(None)
        return replace(drawn, schema=self.schema, block=drawn.block.dense(), weights=weights)

    @cached_property
    def rows(self) -> Labelled:
        """The sample that describes the columns."""
        return self.sample(MOST_ROWS)

    @cached_property
    def held_out_rows(self) -> tuple[Array, Floats]:
        """The positions of a sample of tested rows, and how many each stands for at the priors."""
        result = self.result
        if not result.probabilistic:
            raise NothingToDraw(
                f"This plot needs probabilities, and {result.name} gives none. "
                "Evaluate a classifier that has predict_proba."
            )
        most = min(MOST_ROWS, max(MOST_CELLS // len(self.names), 2000))
        rows, weights = self.sample_positions(most, tested := result.folds >= 0)
        first_repeat = np.count_nonzero(tested) / min(result.rows, len(tested))
        if result.stakes.class_weights is not None:
            weights *= result.stakes.class_weights[result.data.labels[rows]]
        weights *= result.weight * (1 if result.forward else min(first_repeat, 1)) / weights.sum()
        return rows[weights > 0], weights[weights > 0]

    @cached_property
    def held_out(self) -> tuple[Floats, Array, Floats]:
        """The probabilities, labels and weights of `held_out_rows`."""
        rows, weights = self.held_out_rows
        return self.result.probabilities[rows], self.result.data.labels[rows], weights

    @cached_property
    def ranking(self) -> Floats:
        """Those probabilities with one prior for all folds."""
        rows, result = self.held_out_rows[0], self.result
        return under_one_prior(result.probabilities[rows], result.folds[rows], result.fold_priors)

    def sample_note(self, rows: int) -> str:
        """A sentence for a caption, where only some rows are drawn."""
        return f" Drawn from a sample of {rows:,} rows." * (rows < self.result.rows)

    def is_dated(self, at: int) -> bool:
        """Whether the numbers at a table position are days since 1970."""
        return self.schema.kinds[at] is Kind.DATE

    def column(self, at: int) -> tuple[Array, Array]:
        """The numbers or level codes of `rows` at a table position, and which are present."""
        values = self.rows.block.column(self.schema, at)
        return values, ~np.isnan(values) if self.schema.is_numeric(at) else values >= 0

    @cached_property
    def missing_shares(self) -> Floats:
        """For each table position, the share of `rows` that lack a value."""
        weights, columns = self.rows.kernel_weights, range(len(self.rows.schema.names))
        shares: Floats = np.array([weights @ ~self.column(at)[1] for at in columns]) / weights.sum()
        return shares

    @cached_property
    def importance(self) -> Floats:
        """For each table position, the mean size of its evidence."""
        return importance(self.model, self.result.data.block)

    @cached_property
    def beats_chance(self) -> bool:
        """Whether the tested rows show that the model decides, or ranks, better than chance."""
        result = self.result
        return bool(
            result.statistics.accuracy_p_value < SIGNIFICANCE or result.auc_interval[0] > 0.5
        )

    @cached_property
    def spectra(self) -> list[range]:
        """The slots of each spectrum among the numbers."""
        return find_spectra(self.schema, self.result.data.block)

    def leading(self, most: int) -> list[int]:
        """The table positions of the most important columns, from the first down."""
        order: list[int] = np.argsort(-self.importance, kind="stable")[:most].tolist()
        return order
