"""The result of `assess`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesift import text
from bayesift.errors import listing
from bayesift.model.drift import GROSS, Drift
from bayesift.model.model import Model
from bayesift.model.monitoring import ColumnDrift
from bayesift.model.prevalence import Prevalence
from bayesift.table.labels import class_positions
from bayesift.text import Section, Table
from bayesift.validation.evaluation import Evaluation

if TYPE_CHECKING:
    import polars as pl

MOST_LISTED = 20  # columns or classes in a printed table
NO_HISTOGRAMS = (
    "The model keeps no histograms of its training columns, since it was merged, updated or saved "
    "by an older bayesift. There is no PSI, and only gross changes can show. Fit it again for the "
    "full check."
)


class UnknownShare(NamedTuple):
    """The `share` of rows that a model of one class rejects, at a `rate` of false alarms."""

    share: float
    rate: float


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(text.Result):
    """A fitted model on new rows, as `assess` returns it.

    Attributes
    ----------
    drift : polars.DataFrame
        A row for each of the model's columns: `column`, `drifted`, `score` and `finding`. The score
        is the population stability index (PSI), or null where the model has no histogram. A column
        has drifted if its PSI is 0.1 or more and beyond chance.
    drifted : list of named tuples
        The rows of `drift` whose column has drifted, from the highest PSI down.
    class_shares : polars.DataFrame
        A row for each `class`: its share in `training`, the mean probability that the model has
        `predicted`, the `estimate` of its present share with the 95% interval from `low` to `high`,
        and the share `observed` among any labels. The estimate uses no label, and assumes that each
        class still looks as it did. It is null where the drift shows otherwise.
    evaluation : Evaluation or None
        As from `evaluate`, if any row has a label.
    rows : int
        All the rows, labelled or not.
    model : Model
        The model that was assessed.
    """

    model: Model
    rows: int
    comparison: Drift | None
    columns: tuple[ColumnDrift, ...]
    evaluation: Evaluation | None
    source: str | None = None
    notices: tuple[str, ...] = ()
    prevalence: Prevalence | None = None
    unknown: UnknownShare | None = None

    @cached_property
    def drift(self) -> "pl.DataFrame":
        import polars as pl

        types = pl.String, pl.Boolean, pl.Float64, pl.String
        return pl.DataFrame(
            self.columns, [*zip(ColumnDrift._fields, types, strict=True)], orient="row"
        )

    @cached_property
    def class_shares(self) -> "pl.DataFrame":
        import polars as pl

        shares = {name: pl.Series(each, nan_to_null=True) for name, each in self._shares.items()}
        return pl.DataFrame({"class": self.model.classes.tolist(), **shares})

    @cached_property
    def _shares(self) -> dict[str, Any]:
        model = self.model
        training, unknown = model.weight / model.weight.sum(), np.full(len(model.classes), np.nan)
        found = self.prevalence or Prevalence(training, *[unknown] * 4)
        observed = unknown
        if self.evaluation:
            sizes = self.evaluation.confusion.sum(axis=0)
            observed = sizes[class_positions(model.classes.tolist(), self.evaluation.classes)]
            observed = observed / sizes.sum()
        return found._asdict() | {"observed": observed}

    @cached_property
    def drifted(self) -> list[ColumnDrift]:
        found = [each for each in self.columns if each.drifted]
        return sorted(found, key=lambda each: -(each.score or GROSS))

    def headline(self) -> str:
        count, rows = len(self.drifted), text.counted(self.rows, "new row")
        if not count:
            return f"{self.model.name}: no column shows drift in {rows}."
        return (
            f"{self.model.name}: {count:,} of {len(self.columns):,} columns "
            f"{'has' if count == 1 else 'have'} drifted in {rows}."
        )

    def drift_table(self) -> Table:
        """The columns that have drifted."""
        rows = [each.cells() for each in self.drifted[:MOST_LISTED]]
        more = f" (the first {MOST_LISTED})" * (len(self.drifted) > MOST_LISTED)
        return Table(f"Drift{more}", ["Column", "PSI", "Finding"], rows, labels=3)

    def limits(self) -> list[str]:
        """What the check could not do."""
        if self.comparison is None:
            return ["Drift was not checked, as the sparse matrix is too wide."]
        if self.model.histograms is None:
            return [NO_HISTOGRAMS]
        bare = [each.column for each in self.columns if each.score is None]
        told = f"Too few training values leave {listing(bare)} checked only for missing values."
        return [told] * bool(bare)

    def share_sections(self) -> list[Section]:
        if self.prevalence is None:
            return []
        shares, classes = self._shares, self.model.classes.tolist()
        listed = np.sort(np.argsort(-shares["predicted"], kind="stable")[:MOST_LISTED])
        header = "Class", "In training", "Mean probability", "Estimate", "95% interval", "Observed"
        rows = []
        for k in listed.tolist():
            old, mean, now, low, high, seen = (text.percent(each[k]) for each in shares.values())
            rows.append([str(classes[k]), old, mean, now, f"{low} to {high}" * (low != "-"), seen])
        width = len(header) - (self.evaluation is None)
        title = "Class shares" + f" (the largest {MOST_LISTED})" * (len(classes) > MOST_LISTED)
        about = "The estimate uses no labels, and holds if each class still looks as it did."
        if np.isnan(shares["estimate"]).any():
            about = (
                "There is no estimate of the present shares. Columns that the model relies on have "
                "changed in a way that no mixture of its classes explains."
            )
        elif np.isnan(shares["low"]).any():
            about += " It is rough, as the model is not calibrated."
        return [Table(title, header[:width], [row[:width] for row in rows]), about]

    def unknown_sections(self) -> list[Section]:
        if self.unknown is None:
            return []
        share, rate = map(text.percent, self.unknown)
        return [
            f"{share} of the rows are unlike the model's one class. Of its own, {rate} would be."
        ]

    def sections(self) -> list[Section]:
        drift = [self.drift_table()] * bool(self.drifted)
        shares = self.unknown_sections() + self.share_sections()
        scores = self.evaluation.sections() if self.evaluation else []
        return [self.headline(), *drift, *self.limits(), *shares, *scores]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `bayesift assess --json` prints them."""
        return {
            "model": self.model.name,
            "rows": self.rows,
            "drifted": [each.column for each in self.drifted],
            "drift": [each._asdict() for each in self.columns],
            "class_shares": self.class_shares.to_dicts(),
            "unknown": self.unknown._asdict() if self.unknown else None,
            "evaluation": self.evaluation.to_dict() if self.evaluation else None,
            "notices": [*self.notices, *self.limits()],
        }
