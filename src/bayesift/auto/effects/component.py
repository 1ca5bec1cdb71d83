"""The mixed model's tables as two components: those that trees could learn too, and the rest."""

from itertools import compress

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import MOST_LINES, Component, Stacker, largest, with_rest
from bayesift.auto.effects.mixed_model import for_many_levels, for_missed_pairs
from bayesift.forms.level_effects import Combinations


class FewLevelEffects(Component):
    """The tables of numbers' bins and of categories with few levels. Trees compete with them."""

    name, prior_weight, many_levels = "effects", 0.2, False

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        model = stacker.shared(for_many_levels)
        if model is None and not self.many_levels:
            model = for_missed_pairs(stacker)
        if model is None:
            return None
        self.model, self.tables = model, model.many_levels == self.many_levels
        rows = len(self.sample.validation_weights)
        return model.evidence[int(self.many_levels), :, :rows].astype(np.float64)

    def form(self, weight: float) -> None:
        """None, since the effects are first taken to all the training rows."""

    def importances(self) -> Floats:
        importances, posterior = super().importances(), self.model.posterior
        for cells, spread in zip(posterior.tables, self.model.spreads * self.tables, strict=True):
            importances[self._columns(cells)] += spread
        return importances

    def describe(self) -> dict[str, float]:
        titles = [*map(self._title, self.model.posterior.tables)]
        named = largest(titles, self.model.spreads * self.tables, MOST_LINES)
        return with_rest(named, f"other {self.name}")

    def in_rare_combinations(self) -> list[str]:
        """The columns of the tables that keep a combination which only a few rows have."""
        tables = compress(self.model.posterior.tables, self.tables & self.model.rare)
        return [
            self.sample.data.schema.names[at] for cells in tables for at in self._columns(cells)
        ]

    def _columns(self, cells: Combinations) -> list[int]:
        return [self.model.posterior.axes[at].column(self.sample.data.schema) for at in cells.axes]

    def _title(self, cells: Combinations) -> str:
        names = [self.sample.data.schema.names[at] for at in self._columns(cells)]
        if cells.slope is None:
            return f"effects of {' by '.join(names)}"
        return f"slopes of {names[1]} by {names[0]}"


class ManyLevelEffects(FewLevelEffects):
    """The other tables. The trees start from their evidence, and learn what it leaves."""

    name, prior_weight, many_levels = "effects of many levels", 0.7, True
