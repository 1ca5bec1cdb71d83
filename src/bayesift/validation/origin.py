"""Where an evaluation's rows came from, in the terms that their owner knows them by."""

from dataclasses import dataclass
from typing import Any

from bayesift.arrays import Array
from bayesift.sources.dataset import Dataset
from bayesift.validation.out_of_fold import as_series

FITTED_TO_MANY = "The model was fitted to many of these rows, so the scores are flattered."
SAME_TABLE = "Every test row is a training row, or the reverse, so the scores are flattered."


@dataclass(frozen=True)
class Origin:
    """`rows` numbers the rows as the user's file does, and `identifiers` is a Polars table with a
    row for each. `columns` names all the table's columns, used or not, and `files` the training
    and test tables."""

    source: str | None = None
    target: str | None = None
    notices: tuple[str, ...] = ()
    rows: Array | None = None
    identifiers: Any = None
    columns: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def has_training_rows(self) -> bool:
        """Whether the tested rows were found to be ones that the model was fitted to."""
        return FITTED_TO_MANY in self.notices or SAME_TABLE in self.notices

    @staticmethod
    def of(trained: Dataset, tested: Dataset) -> "Origin":
        """For the sample of `tested`."""
        places, identifiers = tested.sample.places, None
        if columns := tested.columns(trained.identifiers):
            import polars as pl

            identifiers = pl.DataFrame([as_series(*each) for each in columns.items()])
        return Origin(
            source=trained.name,
            target=trained.cleaner.names.target,
            notices=tuple(dict.fromkeys(trained.notices + tested.notices)),
            rows=None if places is None else places + 1,
            identifiers=identifiers,
            columns=tuple(trained.details.get("source", {}).get("columns", ())),
            files=tuple(filter(None, (trained.name, tested.name))),
        )
