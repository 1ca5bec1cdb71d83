"""The arithmetic that every exporter provides, and in which the formulas are written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from bayesift.arrays import Array, Floats
from bayesift.compute.scoring import MOST_DEVIATIONS
from bayesift.forms.gaussians import Gaussians

HUGE = 8e307  # the difference of two numbers within it is finite
SLIGHT = 1e-40  # of a standard deviation: no evidence, and its cube is far from underflow

Reduction = Literal["+", "min", "max"]


class Tensor(ABC):
    """An array of some `shape` for each row, which broadcasts as in NumPy, also with constants.

    It holds doubles, integers or truth values, and an operation never mixes them. A missing value
    stays so in arithmetic and fails any comparison. What "min" and "max" make of it is not defined.
    """

    __array_ufunc__ = None  # so that array * tensor comes here
    shape: tuple[int, ...]

    @abstractmethod
    def apply(self, operation: str, *operands: "Operand") -> Self:
        """An operation on each element of the operands, of which this tensor is one.

        They are + - * / >= > == min max abs log exp and where. "missing" tests for that. "count" is
        1 for true and 0 for false. "real" and "whole" turn integers into doubles and back. "flush"
        may round a value that is far under a size to 0, since PostgreSQL raises on underflow.
        """

    @abstractmethod
    def __getitem__(self, index: int | Sequence[int] | Array) -> Self:
        """Elements along the first axis."""

    @abstractmethod
    def reshape(self, *shape: int) -> Self: ...

    @abstractmethod
    def join(self, *others: Self) -> Self:
        """This and the others, end to end along the first axis."""

    @abstractmethod
    def reduce(self, operation: Reduction, axis: int = 0) -> Self: ...

    @abstractmethod
    def __matmul__(self, matrix: Floats) -> Self:
        """A vector times a constant matrix."""

    @abstractmethod
    def bins(self, edges: Sequence[Floats]) -> Self:
        """For each element of a vector: 0 if missing, or 1 + its edges that are not above it."""

    @abstractmethod
    def read(self, tables: Sequence[Array]) -> Self:
        """tables[t][self[t]] for each t. The tables differ in their first axis alone."""

    def total(self, tables: Sequence[Array]) -> Self:
        """The sum of what `read` gives, from tables of places x classes."""
        return self.read(tables).reduce("+")

    def unary(self, operation: str) -> Self:
        return self.apply(operation, self)

    def where(self, yes: "Operand", no: "Operand") -> Self:
        return self.apply("where", self, yes, no)

    def at_least(self, low: "Operand") -> Self:
        return self.apply("max", self, low)

    def at_most(self, high: "Operand") -> Self:
        return self.apply("min", self, high)

    def flush(self, size: Floats | float = SLIGHT) -> Self:
        return self.apply("flush", self, size)

    def equals(self, other: "Operand") -> Self:
        return self.apply("==", self, other)

    def __add__(self, other: "Operand") -> Self:
        return self.apply("+", self, other)

    def __sub__(self, other: "Operand") -> Self:
        return self.apply("-", self, other)

    def __rsub__(self, other: "Operand") -> Self:
        return self.apply("-", other, self)

    def __mul__(self, other: "Operand") -> Self:
        return self.apply("*", self, other)

    def __truediv__(self, other: "Operand") -> Self:
        return self.apply("/", self, other)

    def __ge__(self, other: "Operand") -> Self:
        return self.apply(">=", self, other)

    def __gt__(self, other: "Operand") -> Self:
        return self.apply(">", self, other)


Operand = Tensor | Array | float


@dataclass(frozen=True)
class TensorBlock:
    """What a formula reads: a block's `numbers`, and its codes + 1 as `levels` (0 if missing).

    `zero` is 0.0 in every row. `integrate(form, points, missing)` is what
    `compute.integrate_missing` adds for each class, which takes a loop, so that each exporter has
    its own. An exporter whose size is bounded has `refuse(test, reason)`, which leaves the rows
    that pass the test without an answer.
    """

    numbers: Tensor
    levels: Tensor
    zero: Tensor
    integrate: Callable[[Gaussians, Tensor, Tensor], Tensor]
    refuse: Callable[[Tensor, str], None] | None = None


def concatenated(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].join(*parts[1:])


def stacked(parts: Sequence[Tensor]) -> Tensor:
    return concatenated([part.reshape(1, *part.shape) for part in parts])


def interleaved(
    first: Array, of_first: Callable[[Array], Tensor], of_rest: Callable[[Array], Tensor]
) -> Tensor:
    """One vector from two makers, each given its positions: where `first` is true, and the rest."""
    groups = np.flatnonzero(first), np.flatnonzero(~first)
    parts = [make(at) for make, at in zip((of_first, of_rest), groups, strict=True) if len(at)]
    return concatenated(parts)[np.concatenate(groups).argsort()]


def first_greatest(values: Tensor) -> Tensor:
    """The position of the first of the greatest, along the first axis."""
    count, *rest = values.shape
    positions = np.arange(count).reshape(count, *[1] * len(rest))
    return (values >= values.reduce("max")).where(positions, count).reduce("min")


def bounded(values: Tensor, centre: Floats | float, reach: Floats | float) -> Tensor:
    """The values held within reach of the centre, so that no later product overflows."""
    reach = np.minimum(reach, HUGE)
    return values.at_least(np.maximum(centre - reach, -HUGE)).at_most(
        np.minimum(centre + reach, HUGE)
    )


def standardised(values: Tensor, centre: Floats, scale: Floats) -> Tensor:
    """(values - centre) * scale, held within MOST_DEVIATIONS, and 0 where missing."""
    unit = 1 / np.where(scale > 0, scale, 1.0)
    apart = (bounded(values, centre, MOST_DEVIATIONS * unit) - centre).flush(SLIGHT * unit)
    return values.unary("missing").where(0.0, apart * scale)


def log_sum_exp(values: Tensor) -> Tensor:
    """Over the first axis."""
    best = values.reduce("max")
    return best + (values - best).unary("exp").reduce("+").unary("log")


def damped(margins: Tensor, knee: float) -> Tensor:
    """-knee * log(1 + margins / knee)."""
    return (margins.flush() / knee + 1.0).unary("log") * -knee
