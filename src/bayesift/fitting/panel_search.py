"""Forward selection for a regularised linear discriminant, along several paths side by side."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, Longs, ratio
from bayesift.compute.forward_selection import sum_overlaps
from bayesift.fitting.panel_features import MOST_SHARES, PanelFeatures, class_moments, weighted_sums
from bayesift.table.labelled import Labelled

SCREENED = 1000  # features that go on from their own merit to the search
MOST_PAIRS = 300  # of classes
LEAST_VARIANCE = 1e-4  # within classes, as a share of the total
NEVER = -1e200  # the log of the share of a pair of classes, if one has no training row


class Paths(NamedTuple):
    """Paths x steps of the chosen `lines` of `PanelFeatures.lines`, and the `columns` of each
    path in the order of their choice. Classes x rows of scores are `slopes` @ those lines +
    `shifts`."""

    columns: list[list[int]]
    lines: Longs
    slopes: Floats
    shifts: Floats


class ForwardSearch:
    """Each step adds the feature that most lowers the Bhattacharyya bound on the discriminant's
    errors, until the features belong to `size` columns.

    A path has its reading of the features, its `shrinkage` of their correlations, and its `weights`
    of the rows. Every array starts with the axis of paths. A pivoted Cholesky factor takes from
    every feature what the chosen ones explain, so a step costs one product with the rows. The class
    `means` lose that part too, and each pair's term of the bound, in `logs`, falls with each step.
    """

    def __init__(
        self,
        features: PanelFeatures,
        rows: Labelled,
        readings: Longs,
        shrinkage: Floats,
        weights: Floats,
        size: int,
    ) -> None:
        self.features, self.labels, self.size = features, rows.labels, size
        self.shrinkage = shrinkage[:, None]
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self.paths, count = np.arange(len(readings)), len(features.reliability)
        self.lines = readings[:, None] * count + np.arange(count)
        moments = class_moments(features.lines, self.lines, rows, self.weights)
        shares, self.centres, self.apart, total, between = moments
        self.usable = (total > 0) & (features.reliability > 0)
        within = np.maximum(total - between, LEAST_VARIANCE * total)
        self.scale = ratio(1.0 * self.usable, np.sqrt(within))
        self.means = self.apart * (features.reliability * self.scale)[:, None]
        self.pairs = _class_pairs(rows.class_shares)
        both = shares[:, self.pairs[0]] * shares[:, self.pairs[1]]
        self.logs = np.log(both, out=np.full(both.shape, NEVER), where=both > 0) / 2
        if count > (most := max(SCREENED, 4 * size)):
            self._screen(most)

    def _screen(self, most: int) -> None:
        """Keep the features that have the lowest bounds on their own."""
        kept = np.sort(self._bounds(self.means).argsort(kind="stable")[:, :most])
        self.lines = np.take_along_axis(self.lines, kept, 1)
        self.centres = np.take_along_axis(self.centres, kept, 1)
        self.usable = np.take_along_axis(self.usable, kept, 1)
        self.scale = np.take_along_axis(self.scale, kept, 1)
        self.apart = np.take_along_axis(self.apart, kept[:, None], 2)
        self.means = np.take_along_axis(self.means, kept[:, None], 2)

    def run(self) -> Paths:
        """A path that ends early takes further steps that have no effect."""
        paths, (_, classes, count) = self.paths, self.means.shape
        most = min(4 * (self.size + MOST_SHARES), count)
        factor, variances = np.zeros((len(paths), most, count)), np.ones((len(paths), 1, count))
        chosen, whitened = np.zeros((len(paths), most), int), np.zeros((len(paths), most, classes))
        owners = self.features.owners[:, self.lines % len(self.features.reliability)]
        columns, steps = [dict[int, None]() for _ in paths], 0
        self.usable &= (owners[0] == owners[1]) | (self.size > 1)
        while self.usable.any() and steps < most:
            standardised = self.means / np.sqrt(variances)
            best = chosen[:, steps] = self._bounds(standardised).argmin(axis=1)
            going = self.usable[paths, best, None]
            spread = np.sqrt(variances[paths, :, best])
            self._choose(best, owners, columns)
            taken = whitened[:, steps] = standardised[paths, :, best] * going
            if self.usable.any():
                explained = (factor[paths, None, :steps, best] @ factor[:, :steps])[:, 0]
                line = ((self._correlations(best) - explained) * (going / spread))[:, None]
                self.means -= taken[:, :, None] * line
                self.logs -= np.square(taken[:, self.pairs[0]] - taken[:, self.pairs[1]]) / 8
                variances = np.maximum(variances - np.square(line), self.shrinkage[:, None])
                factor[:, steps] = line[:, 0]
            factor[paths, steps, best] = spread[:, 0]
            steps += 1
        return self._discriminants(
            columns, chosen[:, :steps], factor[:, :steps], whitened[:, :steps]
        )

    def _discriminants(
        self, columns: list[dict[int, None]], chosen: Array, factor: Floats, whitened: Floats
    ) -> Paths:
        """From each step's `chosen` feature, line of the Cholesky `factor`, and class means."""
        at = self.paths[:, None], chosen
        upper = np.triu(factor[at[0], :, chosen].swapaxes(1, 2))
        slopes = (np.linalg.solve(upper, whitened) * self.scale[at][:, :, None]).swapaxes(1, 2)
        shifts = -np.square(whitened).sum(axis=1)[:, :, None] / 2
        shifts -= slopes @ self.centres[at][:, :, None]
        return Paths([*map(list, columns)], self.lines[at], slopes, shifts)

    def _choose(self, best: Array, owners: Ints, columns: list[dict[int, None]]) -> None:
        """Add the `best` features' columns, and rule out what each path then has no room for."""
        for usable, own, at, found in zip(
            self.usable, owners.swapaxes(0, 1), best.tolist(), columns, strict=True
        ):
            if usable[at]:
                found.update(dict.fromkeys(own[:, at].tolist()))
                usable[at] = False
                if len(found) == self.size:
                    usable[:] = False
                elif len(found) == self.size - 1 and (paired := own[0] != own[1]).any():
                    usable &= ~paired | np.isin(own, [*found]).any(axis=0)

    def _bounds(self, means: Floats) -> Floats:
        """Paths x features: the log of the bound if that feature is added, given its class means
        in units of its remaining deviation. It is infinite for one that is not usable."""
        top, total = np.full(self.usable.shape, -np.inf), np.zeros(self.usable.shape)
        sum_overlaps(
            np.ascontiguousarray(means), self.pairs, np.ascontiguousarray(self.logs), top, total
        )
        # Ties must not hang on the order of the sums.
        bounds = (top + np.log(total)).round(12)
        return np.where(self.usable, bounds, np.inf)

    def _correlations(self, best: Array) -> Floats:
        """Paths x features: the shrunken correlations with the `best` one, within the classes."""
        paths, lines = self.paths, self.features.lines
        means = self.apart[paths, :, best] + self.centres[paths, best, None]
        residuals = lines[self.lines[paths, best]] - means.take(self.labels, axis=1)
        residuals *= self.weights
        sums, _ = weighted_sums(lines, self.lines, residuals, [len(self.labels)])
        kept = (1 - self.shrinkage) * self.scale[paths, best, None]
        correlations: Floats = sums[:, 0] * self.scale * kept
        return correlations


def _class_pairs(shares: Floats) -> Longs:
    """2 x pairs of the classes that have rows. Of many, each is paired with the next few."""
    present = np.flatnonzero(shares).tolist()
    pairs = (
        pair for gap in range(1, len(present)) for pair in zip(present, present[gap:], strict=False)
    )
    return np.array([*islice(pairs, MOST_PAIRS)]).T.copy()
