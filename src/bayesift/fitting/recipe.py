"""What a model is made from: its settings, and the terms that they ask for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.fitting.rare_levels import LevelRule
from bayesift.fitting.steps import METHODS, derived, fit_step
from bayesift.forms.form import Form
from bayesift.forms.step import Step
from bayesift.model.calibration import Calibration
from bayesift.model.priors import Priors
from bayesift.stats.summary import Summary
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema
from bayesift.terms.term import Term


class HeldOut(NamedTuple):
    """Some rows, and their log probabilities from models that had not seen them or their groups.

    `scores` is rows x classes, up to a constant in each row, with the classes' shares of the
    training rows as the prior.
    """

    rows: Labelled
    scores: Floats


@dataclass(frozen=True)
class Plan:
    """The `terms` to summarise and estimate, and all that was already learned from rows.

    The pipeline adds the recipe's `steps`, with the `schema` of the columns that they start from.
    `forms` are fitted as they stand, and `offsets` add to the classes' log priors. `details` are
    plain values and arrays that describe the fit to a person. `priors` serve where the user gives
    none.

    A recipe whose probabilities are calibrated as they come hands over the `held_out` scores that
    it has, and the pipeline turns them into a `calibration` without fitting it again.

    A plan with `then` asks for one more pass: its terms are summarised over all the training rows,
    wherever those are, and then(summary) is the next plan. Only the last plan is estimated.
    """

    terms: tuple[Term, ...]
    forms: tuple[Form, ...] = ()
    offsets: Floats | None = None
    steps: tuple[Step, ...] = ()
    schema: Schema | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    priors: Priors = None
    held_out: HeldOut | None = None
    calibration: Calibration | None = None
    then: "Callable[[Summary], Plan] | None" = None


@dataclass(eq=False, repr=False, kw_only=True)
class Recipe(ABC):
    """A dataclass of settings. The scikit-learn class of a model inherits from its recipe."""

    name: ClassVar[str]
    reads_text: ClassVar[bool] = False
    large_sample: ClassVar[bool] = False  # whether its plan can use a million rows and more

    priors: Priors = None
    impute: str | None = None
    spectra: str | None = None
    scale: Any = None
    max_columns: int | None = None
    calibrated: bool = False
    threshold: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    positive: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    @abstractmethod
    def plan(self, data: Labelled) -> Plan:
        """Check the settings and choose the terms."""

    @property
    def needs_rows(self) -> bool:
        """Whether `plan` looks at rows. If not, it may be given the schema alone."""
        return False

    @property
    def needs_calibration(self) -> bool:
        """Whether a fit ends with one. A sensitivity or specificity is met from its quantiles."""
        return self.calibrated or self.sensitivity is not None or self.specificity is not None

    @property
    def from_summaries(self) -> bool:
        """Whether the model is a function of summaries, which it keeps. It can then be updated,
        merged, and cross-validated in one pass."""
        return not (self.needs_rows or self.step_methods()) and self.max_columns is None

    @property
    def level_rule(self) -> LevelRule:
        """How rare levels are folded, unless the model is a function of summaries."""
        return LevelRule(learned=self.impute is not None)

    def with_copies_grouped(self, data: Labelled) -> Labelled:
        """The rows with any groups that their weights imply, before a step changes a column."""
        return data

    def for_folds(self, data: Labelled) -> Self:
        """The recipe for any folds of these rows, with whatever they must all agree on."""
        return self

    def for_panel(self, schema: Schema, columns: Sequence[int]) -> Self:
        """The recipe for these table positions alone. One whose settings name columns overrides
        this."""
        return self

    def step_methods(self) -> dict[str, Any]:
        """The settings that ask for a step, in the order of the steps."""
        return {name: method for name in METHODS if (method := getattr(self, name)) is not None}

    def fit_steps(self, data: Labelled) -> tuple[Step, ...]:
        """Each learns from the rows that those before it give."""
        steps: tuple[Step, ...] = ()
        last = steps
        for setting, method in self.step_methods().items():
            data = derived(data, last)
            step = fit_step(setting, method, data, self.random_state, self.n_jobs)
            steps += (last := () if step is None else (step,))
        return steps

    def settings(self) -> dict[str, Any]:
        """What the model file records."""
        return {name: getattr(self, name) for name in setting_names(type(self)) if name != "n_jobs"}


@cache
def setting_names(kind: type[Recipe]) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


def check_number(name: str, value: Any, most: float = float("inf"), words: str = "") -> Any:
    """A setting that is a number from 0 to `most`, or one of some space-separated words."""
    if isinstance(value, str) and value in words.split():
        return value
    if isinstance(value, float | Real) and 0 <= float(value) <= min(most, 1e300):
        return float(value)
    choices = "".join(f"{word!r} or " for word in words.split())
    span = f"from 0 to {most:g}" if most < float("inf") else "of 0 or more"
    raise InputError(f"{name} is {value!r}. It must be {choices}a number {span}.")
