"""Files whose rows are all of one class, from which a model learns only what is typical."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesift.errors import InputError, listing
from bayesift.files.options import ReadOptions, option_texts
from bayesift.sources.dataset import Dataset
from bayesift.sources.files import Files
from bayesift.sources.opening import open_dataset
from bayesift.table.checks.cleaning import RawBlock, Roles
from bayesift.table.schema import plain_spelling

CLASS = "known"  # where no column names it


class OneClassFiles(Files):
    """The labels come apart from the table, as a named target must have two classes."""

    @property
    def target(self) -> None:  # type: ignore[override]
        return None

    def blocks(self) -> Iterator[RawBlock]:
        column, found = self.reader.target, dict[str, str]()
        for frame in self.reader.frames():
            if column is None:
                yield RawBlock(frame, Roles(np.full(frame.height, CLASS)))
                continue
            for label in frame[column].drop_nulls().unique(maintain_order=True):
                found.setdefault(plain_spelling(str(label)), str(label))
            if len(found) > 1 or frame[column].has_nulls():
                raise InputError(
                    f"--one-class needs the same label in every row, and {column!r} has "
                    f"{listing([*found.values(), *[''] * frame[column].has_nulls()])}. Keep only "
                    "the rows of one class, or leave out --one-class."
                )
            label = next(iter(found.values()), CLASS)
            yield RawBlock(frame.drop(column), Roles(np.full(frame.height, label)))


def open_one_class(
    paths: Any, target: str | None, options: Mapping[str, Any], **how: Any
) -> Dataset:
    """`options` are the groups and `TableOptions`, and `how` the other keywords of a dataset."""
    reading = dict(options)
    own = {name: reading.pop(name) for name in ("groups", "keep", "find_units")}
    if reading.pop("scheduler") or not isinstance(paths, list):
        raise InputError("--one-class takes DATA files, with no --example or --scheduler.")
    wanted = [own["groups"], *option_texts(own["keep"])]
    source = OneClassFiles(paths, ReadOptions(**reading), target, wanted=wanted)
    return open_dataset(source, None, **own, **how)
