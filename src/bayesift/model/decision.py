"""From a model's probabilities to decisions, under priors, costs, a threshold and stated rates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Flags, Floats, Ints
from bayesift.compute.scoring import normalise
from bayesift.errors import InputError
from bayesift.model.calibration import Calibration
from bayesift.model.costs import Costs, check_costs
from bayesift.model.levels import own_values
from bayesift.model.logarithms import logs_of
from bayesift.model.model import Model
from bayesift.model.operating_point import aim_of, changed_aim, check_rate
from bayesift.model.priors import Priors, among_present, check_priors
from bayesift.table.block import Block

STATUSES = "ok", "unsure", "unknown"
OK, UNSURE, UNKNOWN = range(3)


class Decided(NamedTuple):
    """Each row's `decision` among the classes and `status` among STATUSES.

    `probabilities` and `candidates` are rows x classes. The decision is always a candidate.
    """

    probabilities: Floats
    decision: Ints
    candidates: Flags
    status: Ints


@dataclass(frozen=True, eq=False)
class Policy:
    """A model under the priors that were asked for, with checked costs and limits.

    The costs take the place of any threshold that the model has.
    """

    model: Model
    costs: Floats | None = None
    error_rate: float = 0.0
    nonconformity_limits: Floats | None = None
    distance_limit: float | None = None

    @staticmethod
    def of(
        model: Model,
        priors: Priors = None,
        costs: Costs = None,
        error_rate: float | None = None,
        unknown_rate: float | None = None,
        **point: Any,
    ) -> "Policy":
        """`point` has a threshold, a sensitivity or a specificity, and the positive class."""
        check_one_rule(costs, point)
        model, limits, distance = with_aim(with_priors(model, priors), **point), None, None
        if costs is None:
            _ = model.operating_point  # refuses one that cannot be met, before any row is read
        if error_rate is not None:
            calibration = _calibration(model, "error_rate", error_rate)
            limits = calibration.nonconformity_limits(float(error_rate))
        if unknown_rate is not None:
            calibration = _calibration(model, "unknown_rate", unknown_rate)
            if calibration.novelty is None:
                raise InputError(
                    "unknown_rate needs a model calibrated on dense rows, with a column that "
                    "varies. Leave it out, or calibrate on a dense table."
                )
            distance = calibration.distances.limit(float(unknown_rate))
        matrix = None if costs is None else check_costs(costs, model.classes)
        return Policy(model, matrix, float(error_rate or 0), limits, distance)

    @property
    def has_rates(self) -> bool:
        return self.nonconformity_limits is not None or self.distance_limit is not None

    @cached_property
    def with_far_rows(self) -> "Policy":
        """The same, but even with no `unknown_rate` a row far from all training rows is unknown."""
        calibration = self.model.calibration
        if self.distance_limit is not None or not (calibration and calibration.novelty):
            return self
        return replace(self, distance_limit=calibration.novelty.far_limit(calibration.distances))

    def choose(self, scores: Floats) -> tuple[Floats, Ints]:
        """The probabilities, and each row's decision, from the model's scores."""
        probabilities = scores.copy()
        normalise(probabilities, np.zeros(scores.shape[1]), probabilities.reshape(-1))
        merits = self.model.merits(scores) if self.costs is None else probabilities @ -self.costs
        return probabilities, merits.argmax(axis=1)

    def decide(self, block: Block, n_jobs: int | None = None) -> Decided:
        model, shape = self.model, (len(block), len(self.model.classes))
        decision, status = np.zeros((2, len(block)), np.int32)
        out = Decided(np.empty(shape), decision, np.zeros(shape, np.bool_), status)
        novelty = model.calibration.novelty if model.calibration else None

        def work(piece: Block, rows: slice) -> None:
            evidence = model.calibrated_evidence(piece)
            out.probabilities[rows], chosen = self.choose(evidence + logs_of(model.prior))
            decision[rows], candidates = chosen, out.candidates[rows]
            if self.nonconformity_limits is not None and model.calibration:
                limits = self.nonconformity_limits, self.error_rate
                values = own_values(model, piece)
                candidates[:] = model.calibration.candidates(evidence, values, *limits)
                candidates &= model.prior > 0
            candidates[np.arange(len(piece)), chosen] = True
            status[rows] = np.where(np.count_nonzero(candidates, axis=1) > 1, UNSURE, OK)
            if self.distance_limit is not None and novelty:
                status[rows][novelty.scores(model.prepare(piece)) > self.distance_limit] = UNKNOWN

        model.each_piece(work, block, n_jobs)
        return out


def with_priors(model: Model, priors: Priors) -> Model:
    """The same evidence and calibration, for a population with other class shares."""
    if priors is None:
        return model
    return replace(model, prior=among_present(check_priors(priors, model.classes), model.weight))


def with_aim(model: Model, **point: Any) -> Model:
    """The same model with another threshold, sensitivity, specificity or positive class."""
    changes = changed_aim(point)
    return replace(model, settings={**model.settings, **changes}) if changes else model


def check_one_rule(costs: Costs, point: dict[str, Any]) -> None:
    if costs is not None and (aim := aim_of(point)):
        raise InputError(f"costs and {aim[0]} each say how to decide. Give one of them.")


def _calibration(model: Model, name: str, rate: Any) -> Calibration:
    check_rate(name, rate)
    if model.calibration is None:
        raise InputError(
            f"{name} needs a calibrated model, and this one is not. Call calibrate(X, y) after "
            "fitting, updating or merging, or make the model with `bayesift fit`."
        )
    return model.calibration
