"""What a component of `auto` must do, and the stacker that weights the components."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.auto.sample import Budget, TrainingSample
from bayesift.fitting.stacking import stacked_loss, stacking_weights
from bayesift.forms.form import Form
from bayesift.stats.summary import Summary
from bayesift.terms.term import Term

WEIGHT_PRECISION = 6.0  # of the normal prior on each stacking weight
MOST_LINES = 6  # bounds the columns, or pairs of them, that one component's description lists

T = TypeVar("T")


class Request(NamedTuple):
    """A request to summarise `terms` over all the training rows. then(summary) goes on from there.

    The summary has one fold, and the validation rows are in it. Whatever scores a fold's
    validation rows must be learned without them.
    """

    terms: tuple[Term, ...]
    then: "Callable[[Summary], Floats | Request | None]"


class Component(ABC):
    """One base learner of the stack, with one weight. An instance serves one fit.

    Attributes
    ----------
    name : str
        What `inspect` calls it.
    prior_weight : float
        The mean of the normal prior on its stacking weight.
    budget : Budget
        Bounds `rows`, the length of the prefix of the sample that it may learn from.
    smooth : bool
        Whether its evidence is continuous in the numbers. The smooth components are stacked by
        themselves where the others add nothing.
    costly : bool
        Whether its form is slow to score and long in SQL, so that it must gain to be kept.
    steady : bool
        Whether it ranks the classes well even from a few rows. It gets a modest weight as far as
        the validation rows leave the stack in doubt.
    untested_weight : float
        Its weight where no row can be validated, as each class is one row or one group.
    tabular : bool
        Whether it reads numbers and categories, and so is left out where none of them varies.
    """

    name: ClassVar[str]
    prior_weight: ClassVar[float]
    budget: ClassVar[Budget] = Budget()
    smooth: ClassVar[bool] = False
    costly: ClassVar[bool] = False
    steady: ClassVar[bool] = False
    untested_weight: ClassVar[float] = 0.0
    tabular: ClassVar[bool] = True

    def __init__(self, sample: TrainingSample) -> None:
        self.sample, self.rows = sample, self.budget.rows(sample.data)

    @abstractmethod
    def cross_fit(self, stacker: "Stacker") -> Floats | Request | None:
        """Fit on the folds, and return classes x validation rows of out-of-fold evidence.

        Evidence is log p(class | row) - log prior, up to a constant in each row. Return a `Request`
        to see all the training rows first, or None to stay out of the stack.
        """

    @abstractmethod
    def form(self, weight: float) -> Form | None:
        """The evidence for new rows, times the weight."""

    def describe(self) -> dict[str, float]:
        """Lines for `inspect`, each with its part of the evidence. The parts sum to 1."""
        return {self.name: 1.0}

    def importances(self) -> Floats:
        """How much it relies on each table position, beyond what the column says alone."""
        return np.zeros(len(self.sample.data.schema.names))


Weights = dict[Component, float]


class Stacker:
    """What the components of one fit share, and the out-of-fold `evidence` of those done so far."""

    def __init__(
        self, sample: TrainingSample, random: np.random.Generator, n_jobs: int | None
    ) -> None:
        self.sample, self.random, self.n_jobs = sample, random, n_jobs
        self.evidence: dict[Component, Floats] = {}
        self._shared: dict[tuple[Any, ...], Any] = {}

    def shared(self, build: Callable[..., T], *arguments: Any) -> T:
        """build(stacker, *arguments), computed once for all the components that ask for it."""
        if (key := (build, *arguments)) not in self._shared:
            self._shared[key] = build(self, *arguments)
        built: T = self._shared[key]
        return built

    def weights(
        self, components: Iterable[Component], prior: float | None = None, effect: float = 1.0
    ) -> Weights:
        """The positive weights in the best stack of these.

        `prior` replaces their prior weights, and `effect` is the design effect of the groups.
        """
        if not (fitted := [each for each in components if self.evidence[each].any()]):
            return {}
        sample, means = self.sample, np.array([prior or each.prior_weight for each in fitted])
        validation = sample.validation_labels, sample.validation_weights, sample.prior
        evidence = np.array([self.evidence[each] for each in fitted])
        weights = stacking_weights(evidence, *validation, means, effect * WEIGHT_PRECISION).tolist()
        return {each: weight for each, weight in zip(fitted, weights, strict=True) if weight}

    def full_weights(self) -> Weights:
        """The same for all the components so far."""
        return self.shared(Stacker.weights, tuple(self.evidence))

    def smooth_weights(self) -> Weights:
        """The same for the smooth components so far."""
        return self.shared(Stacker.weights, tuple(each for each in self.evidence if each.smooth))

    def scores(self, weights: Weights) -> Floats:
        """Classes x validation rows: the log prior plus the weighted evidence."""
        scores = np.log(self.sample.prior)[:, None] + np.zeros(len(self.sample.validation_weights))
        for component, weight in weights.items():
            scores += weight * self.evidence[component]
        return scores

    def loss(self, weights: Weights) -> float:
        """The log loss of that stack, summed over the validation rows."""
        labels, row_weights = self.sample.validation_labels, self.sample.validation_weights
        return stacked_loss(self.scores(weights), labels, row_weights)[0]


def shares_of(values: Floats) -> Floats:
    return ratio(values, values.sum(keepdims=True))


def largest(names: Sequence[str], values: Floats, most: int) -> dict[str, float]:
    """The names with the largest positive shares of the values."""
    shares = shares_of(values)
    order = np.argsort(-shares, kind="stable")[:most]
    return {names[at]: float(shares[at]) for at in order if shares[at] > 0}


def with_rest(lines: dict[str, float], title: str) -> dict[str, float]:
    """The lines of a description, and one more for the part that they leave."""
    rest = 1 - sum(lines.values())
    return {**lines, title: rest} if rest > 1e-9 else lines
