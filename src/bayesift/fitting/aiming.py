"""Holding a chosen threshold to its aim on the fitted model's own scores."""

from dataclasses import replace

import numpy as np

from bayesift.model.calibration import nonconformity_of
from bayesift.model.levels import for_schema
from bayesift.model.model import Model
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample

MOST_ROWS = 10_000  # that are scored


def held_to_aim(model: Model, training: Labelled) -> Model:
    """The model with a threshold that meets its sensitivity or specificity on these rows at least.

    Held-out scores come from other models. Where many rows are tied, as with a few coarse columns,
    a threshold among those scores may fall just past this model's score for all such rows. On
    continuous scores the held-out quantile is nearly always the stricter, and stands.
    """
    point, calibration = model.operating_point, model.calibration
    if not (point and point.is_chosen and calibration):
        return model
    kept = point.positive ^ (point.aim == "specificity")
    rows = sample(training[np.flatnonzero(training.labels == kept)], MOST_ROWS)
    if not len(rows):
        return model
    scorer, evidence = for_schema(model, rows.schema), np.empty((len(rows), 2))
    scorer.fill(
        evidence,
        lambda piece, out: np.copyto(out, scorer.calibrated_evidence(piece)),
        rows.block,
        1,
    )
    scores = nonconformity_of(evidence, calibration.shares)[:, kept]
    limit = np.quantile(scores, point.wanted, method="inverted_cdf", weights=rows.weights)
    in_training = np.array([kept, point.wanted, limit])
    return replace(model, calibration=replace(calibration, in_training=in_training))
