"""What validation says of a panel: how often each column was chosen, and the score by size."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from bayesift import text
from bayesift.errors import Notice
from bayesift.model.model import Model
from bayesift.sources.dataset import Dataset
from bayesift.table.panel import PANEL
from bayesift.text import Section, Table

if TYPE_CHECKING:
    import polars as pl

SIZES = 1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000  # that smaller panels may have
MOST_SMALLER = 5  # sizes under the panel's own that are tried
LEAST_LISTED, MOST_LISTED = 10, 40  # columns in the table


def panels_of(models: Sequence[Model | None]) -> list[Sequence[str]]:
    """The columns of those that have a panel, in the order in which they were chosen."""
    return [model.details[PANEL]["columns"] for model in models if model and PANEL in model.details]


@dataclass(frozen=True, eq=False)
class PanelStudy:
    """The panels that were `chosen` in the folds, each of at most `size` of the `offered` columns.

    `validate` gives an evaluation for each of some recipes, on the same folds as `recipe` had.
    """

    recipe: Any
    offered: int
    chosen: Sequence[Sequence[str]]
    validate: Callable[[list[Any]], list[Any]]

    @staticmethod
    def of(
        recipe: Any,
        dataset: Dataset,
        chosen: Sequence[Sequence[str]],
        validate: Callable[[list[Any]], list[Any]],
    ) -> "PanelStudy | None":
        """None where no fold had to choose."""
        if not chosen:
            return None
        return PanelStudy(copy(recipe), len(dataset.schema.names), chosen, validate)

    @property
    def size(self) -> int:
        return int(self.recipe.max_columns)

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each column's share of the folds, from the most often and then the earliest chosen."""
        counts, ranks = Counter[str](), Counter[str]()
        for panel in self.chosen:
            counts.update(panel)
            ranks.update({name: rank for rank, name in enumerate(panel)})
        order = sorted(counts, key=lambda name: (-counts[name], ranks[name]))
        return {name: counts[name] / len(self.chosen) for name in order}

    @property
    def frequencies(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame({"column": [*self.shares], "chosen": [*self.shares.values()]})

    @cached_property
    def by_size(self) -> "pl.DataFrame":
        """Each size is validated afresh, selection included. The last has all the columns."""
        import polars as pl

        components = getattr(self.recipe, "n_components", 1)
        least = components if isinstance(components, Integral) else 1
        smaller = [size for size in SIZES if least <= size < self.size][-MOST_SMALLER:]
        sizes = sorted({*smaller, self.size, min(2 * self.size, self.offered), self.offered})
        recipes = [copy(self.recipe) for _ in sizes]
        for recipe, size in zip(recipes, sizes, strict=True):
            recipe.max_columns = size
        with warnings.catch_warnings(action="ignore", category=Notice):
            results = self.validate(recipes)
        scores = [
            (size, r.accuracy, *r.accuracy_interval, r.auc, *r.auc_interval, r.log_loss)
            for size, r in zip(sizes, results, strict=True)
        ]
        names = [f"{score}{end}" for score in ("accuracy", "auc") for end in ("", "_low", "_high")]
        return pl.DataFrame(scores, ["columns", *names, "log_loss"], orient="row")

    def summary(self) -> str:
        start = f"The model uses a panel of at most {self.size:,} of the {self.offered:,} columns"
        if len(self.chosen) == 1:
            return f"{start}, chosen from the training rows alone."
        steady = sum(share > 0.5 for share in self.shares.values())
        return (
            f"{start}, chosen again inside each fold. Of the {len(self.shares):,} that any fold "
            f"chose, {steady:,} {'was' if steady == 1 else 'were'} chosen by most."
        )

    def table(self, final: Sequence[str] = ()) -> Table:
        """The `final` panel, that of all the rows, comes first if it is given."""
        often = [*self.shares][: min(max(self.size, LEAST_LISTED), MOST_LISTED)]
        names = [*dict.fromkeys([*final[:MOST_LISTED], *often])]
        rows = [[name, text.percent(self.shares.get(name, 0), 0)] for name in names]
        for row in rows if final else ():
            row.append(str(final.index(row[0]) + 1) if row[0] in final else "")
        header = ["Column", "Folds", "Place in the final panel"][: 2 + bool(final)]
        return Table("How often each column was chosen", header, rows)

    def sections(self) -> list[Section]:
        return [self.summary(), self.table()]

    def to_dict(self) -> dict[str, Any]:
        return {"panel": {"max_columns": self.size, "of": self.offered, "chosen": self.shares}}
