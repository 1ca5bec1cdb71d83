"""The settings of the default model, which stacks Bayesian terms with boosted trees."""

from dataclasses import dataclass
from typing import Any, ClassVar

from bayesift.auto.planning import plan_stack
from bayesift.fitting.rare_levels import LevelRule
from bayesift.fitting.recipe import Plan, Recipe
from bayesift.table.folds import generator
from bayesift.table.labelled import Labelled


@dataclass(eq=False, repr=False, kw_only=True)
class AutoBayesRecipe(Recipe):
    name = "auto"
    reads_text = large_sample = True

    spectra: str | None = "auto"
    calibrated: ClassVar[bool] = True  # type: ignore[misc]

    @property
    def needs_rows(self) -> bool:
        return True

    @property
    def level_rule(self) -> LevelRule:
        return LevelRule(textbook=False, learned=True, frequencies=False)

    def step_methods(self) -> dict[str, Any]:
        return {"dates": "calendar", **super().step_methods()}

    def plan(self, data: Labelled) -> Plan:
        return plan_stack(data, generator(self.random_state), self.n_jobs)
