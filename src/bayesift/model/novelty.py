"""How far a row is from every class that was trained. The model's own forms play no part."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Flags, Floats, Ints
from bayesift.compute.scoring import FARTHEST
from bayesift.compute.threads import spans
from bayesift.forms.form import shaped
from bayesift.forms.gaussians import ClassGaussians
from bayesift.model.conformal import EXACT, ConformalQuantiles
from bayesift.record import Record
from bayesift.table.block import PIECE, Block
from bayesift.table.schema import Schema

MOST_PRECISIONS = 2**20  # classes x features x features, up to which the integral is exact
FAR_RATE = 1e-4  # bounds the ordinary rows that are called unknown where no rate was asked for
# That limit lies from LEAST_FACTOR times as far as the second farthest held-out row to MOST_FACTOR
# times as far as the farthest, or to where a Cauchy tail has MOST_FAR_RATE if that is farther.
LEAST_FACTOR, MOST_FACTOR, MOST_FAR_RATE = 2.0, 4.0, 2e-3
FILLS = 6  # rounds of low-rank imputation, for a model past MOST_PRECISIONS


@dataclass(frozen=True, eq=False)
class View(Record, tag="View"):
    """Rows as numbers alone: their own, with the root of those in `rooted`, then indicators.

    Indicator j is 1 where the category owners[j] has the code levels[j].
    """

    rooted: Flags
    owners: Ints
    levels: Ints

    def apply(self, block: Block) -> Floats:
        numbers: Floats = block.dense().numbers.clip(-FARTHEST, FARTHEST)
        if self.rooted.any():
            values = numbers[:, self.rooted]
            numbers[:, self.rooted] = np.copysign(np.sqrt(np.abs(values)), values)
        if not len(self.owners):
            return numbers
        codes = block.codes.take(self.owners, axis=1)
        return np.hstack([numbers, np.where(codes < 0, np.nan, codes == self.levels)])


@dataclass(frozen=True, eq=False)
class Novelty(Record, tag="Novelty"):
    """A Gaussian for each class over the view's numbers, with no heights.

    Where it has a basis, the residual outside it counts too, with `slack` times its variance. The
    squared distance to each class is divided by its entry of `spreads`, if there are any.
    """

    view: View
    gaussians: ClassGaussians
    slack: float
    spreads: Floats | None = None

    def scores(self, block: Block) -> Floats:
        """The squared Mahalanobis distance to the nearest class, as a normal deviate."""
        size = len(block) * (len(self.gaussians.features) + len(self.gaussians.means))
        runs = spans(len(block), size // (4 * PIECE))
        return np.concatenate([self._scores_of(self.view.apply(block[rows])) for rows in runs])

    def _scores_of(self, numbers: Floats) -> Floats:
        squares, freedom = self.mean_squares(numbers)
        return normal_deviates(squares.min(axis=1), freedom)

    def mean_squares(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Rows x classes of squared distances over the values that a row has, each divided by the
        row's degrees of freedom; and those."""
        form, block = self.gaussians, Block(len(numbers), [numbers])
        points, missing = form.features.apply(block)
        halves = np.zeros((len(points), len(form.means)))
        seen = np.full(len(points), np.count_nonzero(form.features.active))
        if missing is None:
            form.add_complete(points, halves)
        else:
            seen -= np.count_nonzero(missing, axis=1)
            self._add_incomplete(block, points, missing, halves)
        squares, freedom = -2 * halves, self._freedom(seen)
        if form.basis is not None:
            residual = points - form.project(points) @ form.basis.T
            squares += np.einsum("ij,ij->i", residual, residual)[:, None] / form.outside
        squares /= freedom[:, None]
        if self.spreads is not None:
            squares /= self.spreads
        return squares.clip(0, out=squares), freedom

    def _freedom(self, seen: Array) -> Floats:
        inner = np.clip(seen, 1, self.gaussians.means.shape[1])
        freedom: Floats = inner + np.maximum(seen - inner, 0) / self.slack
        return freedom

    def far_limit(self, distances: ConformalQuantiles) -> float:
        """The score beyond which a row is unknown where no rate was asked for.

        A Pareto tail is fitted to the farthest held-out rows, by their median so that one wild row
        cannot move it, and followed to FAR_RATE. It errs toward silence for a lighter tail.
        """
        if (last := min(len(distances.scores) // 3, EXACT - 1)) < 1:
            return math.inf
        freedom = self._freedom(np.array(np.count_nonzero(self.gaussians.features.active)))
        zero, one = normal_deviates(np.array([0.0, 1.0]), freedom)
        squares = np.maximum((distances.scores[: last + 1] - zero) / (one - zero), 0.1) ** 3
        index = np.median(np.log(squares[:-1] / squares[-1])) / math.log(2)
        growth = min(index * math.log(distances.rates[last] / FAR_RATE), 100)
        most = max(MOST_FACTOR, distances.rates[0] / MOST_FAR_RATE) ** 2 * squares[0]
        limit = np.clip(squares[-1] * math.exp(growth), LEAST_FACTOR**2 * squares[1], most)
        return float(normal_deviates(limit, freedom))

    def effort(self, incomplete: bool) -> int:
        """About how many steps of a loop it takes to score one row."""
        (classes, rank), width = self.gaussians.means.shape, len(self.gaussians.features)
        return int(width + classes * (rank + rank**2 // 16 + incomplete * 2 * width**2))

    def _add_incomplete(self, block: Block, points: Floats, missing: Flags, halves: Floats) -> None:
        """Integrate missing values out or, where that costs too much, impute from the basis."""
        form = self.gaussians
        if form.basis is not None and len(form.means) * len(form.basis) ** 2 > MOST_PRECISIONS:
            for _ in range(FILLS):
                np.copyto(points, points @ form.basis @ form.basis.T, where=missing)
            form.add_complete(points, halves)
            return
        form.add_to(block, halves)
        # The integral adds the missing values' volume, which is all that a row at the mean gets.
        centres, volumes = np.where(missing, np.nan, form.features.centre), np.zeros(halves.shape)
        self._centred.add_to(Block(len(block), [centres]), volumes)
        halves -= volumes

    @cached_property
    def _centred(self) -> ClassGaussians:
        zeros = np.zeros(self.gaussians.means.shape)
        return replace(self.gaussians, means=zeros, centres=zeros)

    def is_valid(self, schema: Schema) -> bool:
        view, width = self.view, len(schema.numeric) + len(self.view.owners)
        all_numbers = Schema(("",) * width, (None,) * width)
        return bool(
            view.rooted.shape == (len(schema.numeric),)
            and view.owners.shape == view.levels.shape
            and ((view.owners >= 0) & (view.owners < len(schema.categorical))).all()
            and self.gaussians.is_valid(all_numbers, len(self.gaussians.means))
            and self.slack >= 1
            and (
                self.spreads is None
                or (shaped((len(self.gaussians.means),), self.spreads) and self.spreads.min() > 0)
            )
        )


def normal_deviates(mean_squares: Floats, freedom: Floats) -> Floats:
    """Chi-squared values over their degrees of freedom, as standard normal deviates.

    The cube root of Wilson and Hilferty (1931) puts rows with few and many values on one scale.
    """
    variance = 2 / (9 * freedom)
    deviates: Floats = (np.cbrt(mean_squares) - 1 + variance) / np.sqrt(variance)
    return deviates
