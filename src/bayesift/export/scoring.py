"""From rows to probabilities and a decision, and which formula each form and step has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesift.errors import InputError, tell_of
from bayesift.export import densities, joint, steps, tables
from bayesift.export.tensor import Tensor, TensorBlock, damped, first_greatest
from bayesift.export.text import without_text
from bayesift.export.tree_network import tree_network
from bayesift.forms.fallback import MissingFallback
from bayesift.forms.form import Form
from bayesift.model.costs import Costs
from bayesift.model.decision import Policy
from bayesift.model.disclosure import disclosures
from bayesift.model.model import Model
from bayesift.model.priors import Priors
from bayesift.record import Record


def missing_fallback(form: MissingFallback, rows: TensorBlock) -> Tensor:
    trusted = _evidence(form.trusted, rows) + form.offsets
    alone, weight = tables.lookup(form.fallback, rows), tables.lookup(form.fallback_weight, rows)
    return trusted + (weight > 0.0).where((alone - trusted).flush() * weight.at_most(1.0), 0.0)


# By class name. A form's formula gives a tensor, and a step's gives rows in its output schema.
FORMULAS: dict[str, Callable[[Any, TensorBlock], Any]] = {
    "BoostedTrees": tables.boosted_trees,
    "Averaged": tables.averaged,
    "Calendar": steps.calendar,
    "ClassGaussians": joint.class_gaussians,
    "ComponentGaussians": joint.component_gaussians,
    "Densify": lambda step, rows: rows,
    "Discriminants": joint.discriminants,
    "MissingFallback": missing_fallback,
    "Imputation": steps.imputation,
    "LevelEffects": tables.level_effects,
    "Linear": densities.linear,
    "LogRatios": steps.log_ratios,
    "Lookup": tables.lookup,
    "Markers": steps.markers,
    "Matches": tables.matches,
    "Normals": densities.normals,
    "PowerTails": densities.power_tails,
    "Scaling": steps.scaling,
    "SharedGaussians": joint.shared_gaussians,
    "GammaLogNormal": densities.gamma_log_normal,
    "SpectralFilter": steps.spectral_filter,
    "Splines": tables.splines,
    "TreeNetwork": tree_network,
}
REFUSALS = {
    "ColumnSubset": "it is the model of a fold, which still reads all the columns",
    "LevelMap": "it is the model of a fold, which still has the names of rare levels",
    "Neighbours": "it keeps its training rows, and searches them for each new row",
    "NgramWeights": "it reads n-grams",  # `without_text` says so first, with the remedy
}


def policy_of(model: Any, priors: Priors, costs: Costs) -> Policy:
    """The checked settings, for a fitted classifier or its `Model`. Tells what it discloses."""
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, Model):
        raise InputError(
            f"Only a fitted bayesift classifier can be exported, and this {type(model).__name__} "
            "is not one. Fit it first, or read a model file with bayesift.load."
        )
    fitted = without_text(fitted)
    tell_of(disclosures(replace(fitted, summary=None)))
    return Policy.of(fitted, priors, costs)


def score(policy: Policy, rows: TensorBlock) -> tuple[Tensor, Tensor]:
    """Each class's probability, and the position of the decision, as `Policy.decide` has them."""
    model = policy.model
    for step in model.steps:
        rows = _formula(step)(step, rows)
    evidence = _evidence(model.forms, rows) + np.zeros(len(model.classes))
    if calibration_map := model.calibration_map:
        evidence += model.offsets
        margins = evidence[np.flatnonzero(calibration_map.trained)].reduce("max") - evidence
        evidence = damped(margins, calibration_map.knee) * calibration_map.slope
        if bound := calibration_map.bound:
            power = evidence / bound
            for _ in range(3):
                power = power * power
            evidence = evidence * ((power + 1.0).unary("log") * -0.125).unary("exp")
    possible = np.flatnonzero(model.prior > 0)
    scores = evidence[possible] + model.intercepts[possible]
    odds = (scores - scores.reduce("max")).unary("exp")
    shares = odds / odds.reduce("+")
    placing = np.eye(len(model.classes))[possible] if len(possible) < len(model.classes) else None
    probabilities = shares if placing is None else shares @ placing
    if policy.costs is None:
        if point := model.operating_point:
            scores = scores + point.shifts[possible]
        return probabilities, first_greatest(scores).reshape(1).read([possible]).reshape()
    # A power of two changes no comparison, and keeps tiny costs times tiny shares from underflow.
    least = np.abs(policy.costs[policy.costs != 0]).min(initial=1.0)
    merits = probabilities @ -np.ldexp(policy.costs, 1 - np.frexp(least)[1])
    return probabilities, first_greatest(merits)


def _evidence(forms: Sequence[Form], rows: TensorBlock) -> Tensor:
    return sum((_formula(form)(form, rows) for form in forms), rows.zero)


def _formula(part: Record) -> Callable[[Any, TensorBlock], Any]:
    name, role = type(part).__name__, "form" if isinstance(part, Form) else "step"
    if name not in FORMULAS:
        cause = REFUSALS.get(name, f"its {role} {name} has no formula")
        raise InputError(
            f"This model cannot be exported: {cause}. Use `bayesift predict`, or fit another "
            "model, such as auto."
        )
    return FORMULAS[name]
