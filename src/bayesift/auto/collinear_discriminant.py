"""A linear discriminant with next to no shrinkage, for many columns that move together.

In a spectrum, the classes may differ along directions whose variance is far under the ridge that
so few rows would otherwise call for.
"""

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.discriminants import LDA, PrefixMoments
from bayesift.auto.feature_space import FeatureSpace
from bayesift.auto.ridge import solve_ridged

FEWEST_FEATURES, MOST_ROWS_A_FEATURE = 100, 2  # bound the tables that it serves
LEAST_SHARE = 0.9  # of the variance, which their leading axes must hold: one for every ROWS_AN_AXIS
ROWS_AN_AXIS = 8
# Bounds the median squared distance of a class from the mean, by scaling the slopes.
FARTHEST = 10.0


class CollinearLDA(LDA):
    name, prior_weight, ridge = "unshrunk linear discriminant", 0.1, 0.002

    def suits(self, space: FeatureSpace) -> bool:
        rows, features = len(space.points), space.active.sum()
        if space.leading is None or features < max(FEWEST_FEATURES, rows / MOST_ROWS_A_FEATURE):
            return False
        leading = space.points @ space.leading[:, : rows // ROWS_AN_AXIS]
        return bool(leading.var(axis=0).sum() >= LEAST_SHARE * space.points.var(axis=0).sum())

    def solve(self, moments: PrefixMoments, means: Floats) -> Floats:
        slopes = solve_ridged(moments.pooled, np.full(len(means), self.ridge), means)
        distances = np.median((slopes * means).sum(axis=1), axis=1)
        slopes *= (FARTHEST / np.maximum(distances, FARTHEST))[:, None, None]
        return slopes
