"""How typical a row is of the training rows: what `score_samples` gives."""

from functools import partial

import numpy as np

from bayesift.arrays import Floats
from bayesift.compute.scoring import FARTHEST
from bayesift.forms.neighbours import Neighbours
from bayesift.model.levels import own_values
from bayesift.model.model import Model
from bayesift.table.block import Block

BINNED = frozenset({"selective", "weighted", "grouped", "tan", "aode"})
# In spans between a column's outermost quantiles: how far beyond them its tail starts, and how far
# it takes to fall by one nat. For a normal column that is from 4.3 standard deviations, and one.
TAIL_START, TAIL_SCALE = 0.5, 0.23


def typicality(model: Model, block: Block, n_jobs: int | None = None) -> Floats:
    """The log density of each row, or else minus a distance from the training rows.

    The evidence of `auto` and of `local` only compares the classes, and may well grow as a row
    leaves them all. So `auto` gives its novelty score, and `local` half the squared distance to
    the nearest row that it keeps. An outermost bin has no end, so it is given an exponential tail.
    """
    nearest = [form for form in model.forms if isinstance(form, Neighbours)]
    if not nearest and model.name != "auto":
        scores = model.log_densities(block, n_jobs)
        if model.name in BINNED and model.reference:
            model.fill(scores, partial(_add_tails, model, model.reference.quantiles), block, n_jobs)
        return scores

    def write(piece: Block, out: Floats) -> None:
        if nearest:
            out[:] = -0.5 * nearest[0].nearest_squares(model.prepare(piece))
        elif model.calibration and model.calibration.novelty:
            out[:] = -model.calibration.novelty.scores(model.prepare(piece))

    return model.fill(np.zeros(len(block)), write, block, n_jobs)


def _add_tails(model: Model, quantiles: Floats, piece: Block, out: Floats) -> None:
    """A missing value adds nothing, nor does a column whose rows were too few for quantiles."""
    low, high = quantiles[:, 0], quantiles[:, -1]
    span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    numbers = own_values(model, piece).numbers.clip(-FARTHEST, FARTHEST)
    beyond = np.maximum(low - numbers, numbers - high) / span - TAIL_START
    out -= np.fmax(beyond, 0).sum(axis=1) / TAIL_SCALE
