"""A linear discriminant with next to no shrinkage, for many columns that move together.

In a spectrum, the classes may differ along directions whose variance is far under the ridge that
so few rows would otherwise call for.
"""

import numpy as np

from bayesift.arrays import Floats
from bayesift.auto.component import Stacker
from bayesift.auto.discriminants import LDA, PrefixMoments
from bayesift.auto.feature_space import FeatureSpace

FEWEST_FEATURES, MOST_ROWS_A_FEATURE = 100, 2  # bound the tables that it serves
LEAST_SHARE = 0.9  # of the variance, which their leading axes must hold: one for every ROWS_AN_AXIS
ROWS_AN_AXIS = 8
FARTHEST = (
    10.0  # bounds the median squared distance of a class from the mean, by scaling the slopes
)


class CollinearLDA(LDA):
    name, prior_weight, ridge = "unshrunk linear discriminant", 0.1, 0.002

    def cross_fit(self, stacker: Stacker) -> Floats | None:
        self.space = space = stacker.shared(FeatureSpace)
        (rows, width), features = space.points.shape, space.active.sum()
        if space.leading is None or features < max(FEWEST_FEATURES, rows / MOST_ROWS_A_FEATURE):
            return None
        leading = space.points @ space.leading[:, : rows // ROWS_AN_AXIS]
        if leading.var(axis=0).sum() < LEAST_SHARE * space.points.var(axis=0).sum():
            return None
        moments = stacker.shared(PrefixMoments, self.rows)
        means = moments.means.swapaxes(1, 2)
        self.slopes = np.linalg.solve(moments.pooled + self.ridge * np.eye(width), means)
        distances = np.median((self.slopes * means).sum(axis=1), axis=1)
        self.slopes *= (FARTHEST / np.maximum(distances, FARTHEST))[:, None, None]
        self.intercepts = -0.5 * (self.slopes * means).sum(axis=1)
        return self.sample.out_of_fold(
            lambda fold, rows: (space.points[rows] @ self.slopes[fold] + self.intercepts[fold]).T
        )
