"""Naive Bayes: a term for each column."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

from bayesift.fitting.recipe import Plan, Recipe, check_number
from bayesift.table.labelled import Labelled
from bayesift.table.schema import Schema
from bayesift.terms.categorical import Categorical
from bayesift.terms.normal import Normal, Shrinkage

Distributions = str | Mapping[Any, str] | Sequence[str]


@dataclass(eq=False, repr=False, kw_only=True)
class NaiveBayesRecipe(Recipe):
    name = "naive"
    reads_text = True

    distributions: Distributions = "normal"
    shrinkage: Shrinkage = "auto"
    alpha: float = 1.0

    def plan(self, data: Labelled) -> Plan:
        shrinkage = check_number("shrinkage", self.shrinkage, 1, "auto")
        plan = self._for_columns(data, shrinkage, alpha := check_number("alpha", self.alpha))
        if not data.schema.texts:
            return plan
        from bayesift.terms.ngrams import MultinomialNgrams

        texts = (MultinomialNgrams(name, alpha) for name in data.schema.texts)
        return replace(plan, terms=(*plan.terms, *texts))

    def _for_columns(self, data: Labelled, shrinkage: Shrinkage, alpha: float) -> Plan:
        if self._is_plain():
            schema = data.schema
            return Plan((Normal(schema.numeric, shrinkage), Categorical(schema.categorical, alpha)))
        from bayesift.recipes.distributions import plan_for

        return plan_for(self.distributions, data, shrinkage, alpha, self.random_state)

    @property
    def needs_rows(self) -> bool:
        if self._is_plain():
            return False
        from bayesift.recipes.distributions import needs_rows

        return needs_rows(self.distributions)

    def for_panel(self, schema: Schema, columns: Sequence[int]) -> Self:
        if isinstance(self.distributions, str):
            return self
        from bayesift.recipes.distributions import by_column

        wanted, other = by_column(self.distributions, schema), copy(self)
        other.distributions = {schema.names[at]: wanted[at] for at in columns if at in wanted}
        return other

    def _is_plain(self) -> bool:
        """The default, which imports none of the other distributions."""
        return isinstance(self.distributions, str) and self.distributions == "normal"
