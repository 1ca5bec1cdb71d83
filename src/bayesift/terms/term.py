"""The interface of a term: one part of a model's evidence, estimated from a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.forms.form import Form
from bayesift.stats.statistic import Statistic
from bayesift.stats.summary import Summary
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled

# The values that the summaries of all folds may hold at once.
FOLD_BUDGET = 2**23


class Estimate(NamedTuple):
    """A fitted term. `details` are plain values and arrays that describe it to a person, and
    `offsets` add to the classes' log priors."""

    forms: tuple[Form, ...]
    details: Mapping[str, Any] = {}
    offsets: Floats | float = 0.0


@dataclass(frozen=True)
class FoldEstimates(Sequence[Estimate]):
    """The estimates of `folds` that still lie in arrays of all of them. A fold's form is made when
    it is asked for, since under leave-one-out that would cost more than all the arithmetic.

    evidence(block, folds) is rows x classes, each row by its own fold. It is NaN for a row that
    needs the form.
    """

    folds: int
    form_of: Callable[[int], Form]
    evidence: Callable[[Block, Ints], Floats]

    def __len__(self) -> int:
        return self.folds

    def __getitem__(self, fold: Any) -> Any:
        return Estimate((self.form_of(range(self.folds)[fold]),))


class Term(ABC):
    """A frozen dataclass of settings and table positions."""

    @abstractmethod
    def summarize(self, data: Labelled) -> Statistic:
        """All that the term needs from these rows, by fold and class."""

    @abstractmethod
    def estimate(self, statistic: Any, summary: Summary) -> Sequence[Estimate]:
        """One estimate for each fold of the statistic, from that fold's numbers alone.

        A level or class that a fold has no rows of must count as if it were not in the schema.
        """

    @abstractmethod
    def footprint(self, data: Labelled) -> int:
        """About how many values the statistic of these rows holds for one fold and class."""

    def most_folds(self, data: Labelled) -> int:
        """How many folds to summarise side by side."""
        return FOLD_BUDGET // (len(data.classes) * self.footprint(data) + 1)
