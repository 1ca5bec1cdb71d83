"""The formulas of the forms that are a density for each column."""

import numpy as np

from bayesift.compute.scoring import FARTHEST
from bayesift.export.tensor import HUGE, SLIGHT, Tensor, TensorBlock, bounded, standardised
from bayesift.forms.gamma_log_normal import GammaLogNormal
from bayesift.forms.linear import Linear
from bayesift.forms.normals import Normals
from bayesift.forms.power_tails import PowerTails


def normals(form: Normals, rows: TensorBlock) -> Tensor:
    numbers = rows.numbers[form.sources]
    present = _present(numbers)
    away = standardised(numbers, form.centre, form.scale) - form.means
    return present @ form.height.T - (away * away * form.curvature * present).reduce("+", 1)


def linear(form: Linear, rows: TensorBlock) -> Tensor:
    numbers = rows.numbers[form.sources]
    if form.binary:
        counts, present = (numbers > 0.0).where(1.0, 0.0), _present(numbers)
    else:
        counts = (numbers > 0.0).where(numbers.at_most(FARTHEST).flush(), 0.0)
        present = (numbers >= 0.0).where(1.0, 0.0)
    evidence = counts @ form.slopes
    return evidence if form.base is None else evidence + present @ form.base


def gamma_log_normal(form: GammaLogNormal, rows: TensorBlock) -> Tensor:
    numbers = rows.numbers[form.sources]
    inside = numbers >= form.least
    low, high = np.maximum(form.unit / FARTHEST, 5e-324), np.minimum(form.unit * FARTHEST, HUGE)
    sizes = inside.where(numbers.at_least(low).at_most(high) / form.unit, 1.0)
    logs = sizes.unary("log")
    evidence = inside.where(1.0, 0.0) @ form.height + logs @ form.power
    return evidence - (sizes - 1.0) @ form.rate - (logs * logs) @ form.curvature


def power_tails(form: PowerTails, rows: TensorBlock) -> Tensor:
    numbers = rows.numbers[form.sources]
    present = _present(numbers)
    held = bounded(numbers.unary("missing").where(0.0, numbers), 0.0, HUGE)
    width = 1 / np.where(form.steepness > 0, form.steepness, 1.0)
    outside = (form.low - held).at_least(held - form.high).at_least(SLIGHT * width)
    away = outside.at_most(np.minimum(FARTHEST * width, HUGE)) * form.steepness
    tails = (away * away + 1.0).unary("log") * form.power * present
    return present @ form.height.T - tails.reduce("+", 1)


def _present(numbers: Tensor) -> Tensor:
    return numbers.unary("missing").where(0.0, 1.0)
