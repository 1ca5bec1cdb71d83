"""Giving a finished model the sample of its training rows that its histograms are made from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.model.histograms import KeptSample, group_size
from bayesift.model.model import Model
from bayesift.sources.dataset import Dataset
from bayesift.sources.passes import Job, Part
from bayesift.table.labelled import Labelled
from bayesift.table.new_rows import MOST_DENSE_COLUMNS
from bayesift.table.recoding import concatenated
from bayesift.table.sampling import (
    RowBounds,
    lowest_draws,
    post_stratified,
    sample,
    scattered_rows,
    uniform_draws,
)

# A fit that only sums its rows is so quick that it can afford to copy few.
BOUNDS, QUICK_BOUNDS = RowBounds(10_000, 2**20, 300), RowBounds(2048, 2**16, 50)
MOST_PARTS = 16  # of a sample in blocks, before they are joined


class Drawn(NamedTuple):
    """The rows of some blocks that have the lowest uniform `draws`."""

    parts: list[Labelled]
    draws: list[Floats]

    @staticmethod
    def of(part: Part) -> "Drawn":
        data, before = part.data, part.before.total() - part.before[None]
        draws = uniform_draws(len(data), 0, before)
        rows = lowest_draws(draws, QUICK_BOUNDS.rows(len(data.schema.names)), before + len(data))
        return Drawn([data[rows]], [draws[rows]])

    def merge(self, other: "Drawn") -> "Drawn":
        both = Drawn(self.parts + other.parts, self.draws + other.draws)
        return both.joined() if len(both.parts) > MOST_PARTS else both

    def joined(self) -> "Drawn":
        data, draws = concatenated(self.parts), np.concatenate(self.draws)
        rows = lowest_draws(draws, QUICK_BOUNDS.rows(len(data.schema.names)))
        return Drawn([data[rows]], [draws[rows]])


DRAWING = Job(Drawn.of, Drawn.merge, placed=False)


def with_histograms(model: Model, dataset: Dataset, drawn: Drawn | None = None) -> Model:
    """From the dataset's sample, or from the rows that were `drawn` in a pass that took none."""
    data = drawn.joined().parts[0] if drawn else dataset.sample.data
    if data.block.is_sparse and len(data.schema.names) > MOST_DENSE_COLUMNS:
        return model
    quick = model.summary is not None and model.calibration is None
    size = (QUICK_BOUNDS if quick else BOUNDS).rows(len(data.schema.names))
    if data.weights is not None:
        data = _as_frequencies(data)
    data = data if drawn else dataset.in_proportion(data)
    if data.groups is None or len(data) <= size:
        rows = data[scattered_rows(len(data), size)]
    else:
        rows = post_stratified(sample(data, size), data.class_shares)
    copies = quick and dataset.finds_units and data.groups is None
    kept = KeptSample(rows, model.schema.levels, group_size(data.groups), copies)
    return replace(model, histograms=kept)


def _as_frequencies(data: Labelled) -> Labelled:
    """New rows come unweighted, so weights are dropped unless they count rows. Fractions do not,
    and nor do weights that follow the class."""
    assert data.weights is not None
    data = data if data.weights.all() else data[np.flatnonzero(data.weights)]
    assert data.weights is not None
    by_class = np.zeros(len(data.classes))
    by_class[data.labels] = data.weights
    counted = not (data.weights % 1).any() and (by_class[data.labels] != data.weights).any()
    return data if counted else replace(data, weights=None)
