"""Choosing a panel of columns, by forward selection for a regularised linear discriminant."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.compute.threads import serial_blas
from bayesift.errors import InputError
from bayesift.fitting.panel_features import MOST_SHARES, Features, panel_features
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.steps import check_method
from bayesift.progress import task
from bayesift.table.folds import generator, in_folds, units
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import post_stratified, sample
from bayesift.table.wavelengths import FEWEST_CHANNELS

# How numbers are read, and the shrinkage of their correlations toward 0. Much of it suits noisy
# markers, and little suits spectra, whose neighbouring columns tell by their differences.
TRIALS = ("normal", 0.3), ("values", 0.3), ("values", 0.002)
FOLDS, MOST_TRIED = 5, 30  # inner folds, and the largest panel that they try
SCREENED = 1000  # features that go on from their own merit to the search
MOST_PAIRS = 300  # of classes
MOST_ROWS, MOST_VALUES, LEAST_ROWS = 10_000, 2**21, 1000  # bound the sample
TEMPERATURES = 1.0, 0.5, 0.25, 0.1  # for the discriminant's scores, which selection inflates
LEAST_VARIANCE = 1e-4  # within classes, as a share of the total


class Path(NamedTuple):
    """The chosen `features` in order. A row's scores are values[features] @ `slopes` + `shifts`."""

    features: Array
    slopes: Floats
    shifts: Floats


def check_max_columns(size: Any) -> None:
    if isinstance(size, bool) or not (isinstance(size, Integral) and int(size) >= 1):
        raise InputError(f"max_columns is {size!r}. It must be a whole number from 1, or None.")


def _check_spectra(method: str | None, size: int) -> None:
    """Preprocessing sees the panel alone, whose channels are no longer neighbours."""
    if method in (None, "auto") or (method == "log-ratio" and size >= FEWEST_CHANNELS):
        return
    needs = f"{FEWEST_CHANNELS} columns or more" if method == "log-ratio" else "a whole spectrum"
    raise InputError(
        f"spectra (--spectra) is {method!r}, which needs {needs}, but max_columns (--max-columns) "
        f"keeps only {size:,} for the model to read. Leave one of the two settings out."
    )


def choose_columns(data: Labelled, recipe: Recipe) -> list[int]:
    """The table positions of at most the recipe's `max_columns`, in the order of their choice.

    Words and calendar features compete for their columns if the recipe would use them.
    """
    size, random = int(recipe.max_columns or 0), generator(recipe.random_state)
    if recipe.spectra is not None:
        check_method("spectra", recipe.spectra)
    _check_spectra(recipe.spectra, size)
    chosen = list[int]()
    most = int(np.clip(MOST_VALUES // data.block.width, LEAST_ROWS, MOST_ROWS))
    rows = post_stratified(sample(data, most, int(random.integers(2**32))), data.class_shares)
    if np.count_nonzero(rows.class_shares) > 1:
        with serial_blas(), task("Choosing the columns"):
            features = panel_features(rows, recipe.reads_text, "dates" in recipe.step_methods())
            reading, shrinkage = _best_trial(features, rows, min(size, MOST_TRIED), random)
            path = _forward(features[reading], rows, size, shrinkage)
        chosen += dict.fromkeys(features[reading].owners[:, path.features].T.ravel().tolist())
    return chosen or [0]


def _best_trial(
    features: dict[str, Features], rows: Labelled, size: int, random: np.random.Generator
) -> tuple[str, float]:
    """The first of TRIALS whose inner folds' Brier score is within a standard error of the best."""
    if units(rows) < 2 * FOLDS:
        return TRIALS[0]
    rows = in_folds(rows, FOLDS, random)
    scores = np.zeros((len(TRIALS), len(rows), len(rows.classes)))
    for fold in range(FOLDS):
        test, training = (np.flatnonzero(part) for part in (rows.folds == fold, rows.folds != fold))
        for trial, (reading, shrinkage) in zip(scores, TRIALS, strict=True):
            path = _forward(features[reading], rows, size, shrinkage, training)
            trial[test] = features[reading].values[np.ix_(test, path.features)] @ path.slopes
            trial[test] += path.shifts
    weights = rows.kernel_weights / rows.kernel_weights.sum()
    losses = np.array(
        [
            min((_brier(trial * t, rows) for t in TEMPERATURES), key=lambda loss: loss @ weights)
            for trial in scores
        ]
    )
    excess = losses - losses[(losses @ weights).argmin()]
    means = excess @ weights
    errors = np.sqrt(np.square(excess - means[:, None]) @ weights / units(rows))
    return TRIALS[int((means <= errors + 1e-9).argmax())]


def _brier(scores: Floats, rows: Labelled) -> Floats:
    shares = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-600)) * rows.class_shares
    shares /= shares.sum(axis=1, keepdims=True)
    shares[np.arange(len(rows)), rows.labels] -= 1
    losses: Floats = np.square(shares).sum(axis=1)
    return losses


def _forward(
    features: Features, rows: Labelled, size: int, shrinkage: float, among: Array | None = None
) -> Path:
    """Each step adds the feature that most lowers the Bhattacharyya bound on the discriminant's
    errors, until they belong to `size` columns. Only the rows `among` count, if given.

    A pivoted Cholesky factor of the shrunken correlations takes from every feature what the chosen
    ones explain, so a step costs one product with the rows.
    """
    weights = rows.kernel_weights
    if among is not None:
        weights = np.bincount(among, weights[among], len(rows)).astype(float)
    moments = _Moments.of(features, rows, weights / weights.sum(), max(SCREENED, 4 * size))
    kept, means, residuals, pairs = moments.kept, moments.means, moments.residuals, moments.pairs
    steps, (first, second) = min(4 * (size + MOST_SHARES), len(kept)), features.owners[:, kept]
    variances, factor = np.ones(len(kept)), np.zeros((steps, len(kept)))
    chosen, whitened, owners = list[int](), np.zeros((len(factor), len(means))), set[int]()
    distances = np.zeros((len(pairs.first), 1))
    while len(chosen) < len(factor) and len(owners) < size:
        added = pairs.squares(means) / variances
        bounds = pairs.bound(distances + added)
        bounds[chosen] = np.inf
        if len(owners) == size - 1:  # no room for a pair
            bounds[(first != second) & ~np.isin([first, second], [*owners]).any(axis=0)] = np.inf
        best, step = int(bounds.argmin()), len(chosen)
        if bounds[best] == np.inf:
            break
        spread = np.sqrt(variances[best])
        line = (1 - shrinkage) * (residuals[best] @ residuals.T) - factor[:step, best] @ factor[
            :step
        ]
        factor[step], whitened[step] = line / spread, means[:, best] / spread
        factor[step, best], distances = spread, distances + added[:, [best]]
        means = means - np.outer(whitened[step], factor[step])
        variances = np.maximum(variances - np.square(factor[step]), shrinkage)
        chosen.append(best)
        owners.update((int(first[best]), int(second[best])))
    whitened = whitened[: len(chosen)]
    slopes: Array = np.linalg.solve(np.triu(factor[: len(chosen), chosen]), whitened)
    slopes /= moments.spreads[chosen, None]
    shifts = -np.square(whitened).sum(axis=0) / 2 - moments.centres[chosen] @ slopes
    return Path(kept[chosen], slopes, shifts)


class _Pairs(NamedTuple):
    """Pairs of classes, with the log of the geometric mean of their shares."""

    first: Array
    second: Array
    logs: Floats

    @staticmethod
    def of(shares: Floats) -> "_Pairs":
        """Of many classes, each is paired with the next few."""
        present = np.flatnonzero(shares)
        first, second = np.triu_indices(len(present), 1)
        near = np.argsort(second - first, kind="stable")[:MOST_PAIRS]
        first, second = present[first[near]], present[second[near]]
        return _Pairs(first, second, np.log(shares[first] * shares[second])[:, None] / 2)

    def squares(self, means: Floats) -> Floats:
        return np.square(means[self.first] - means[self.second])

    def bound(self, distances: Floats) -> Floats:
        """The log of the bound, for each column of pairs x features of squared distances."""
        logs = self.logs - distances / 8
        top = logs.max(axis=0, initial=-1e300)
        bounds: Floats = top + np.log(np.exp((logs - top).clip(-600)).sum(axis=0) + 1e-300)
        return bounds.round(12)  # ties must not hang on the order of the sums


class _Moments(NamedTuple):
    """The `kept` features, as `centres` and `spreads` standardise them within classes: classes x
    features of `means`, and features x rows of `residuals`, whose products are correlations."""

    kept: Array
    centres: Floats
    spreads: Floats
    means: Floats
    residuals: Floats
    pairs: _Pairs

    @staticmethod
    def of(features: Features, rows: Labelled, weights: Floats, most: int) -> "_Moments":
        """The `most` features that vary and have the lowest bounds on their own."""
        values, members = features.values, np.zeros((len(rows.classes), len(rows)))
        members[rows.labels, np.arange(len(rows))] = weights
        shares, centres = members.sum(axis=1), weights @ values
        means = ratio(members @ values, shares[:, None]) - centres
        squares = np.einsum("r,rf,rf->f", weights, values, values)
        total, pairs = squares - np.square(centres), _Pairs.of(shares)
        usable = np.flatnonzero((total > 1e-12 * squares) & (features.reliability > 0))
        within = np.maximum(total - shares @ np.square(means), LEAST_VARIANCE * total)[usable]
        scaled = means[:, usable] * features.reliability[usable] / np.sqrt(within)
        best = np.sort(np.argsort(pairs.bound(pairs.squares(scaled)), kind="stable")[:most])
        kept, spreads = usable[best], np.sqrt(within[best])
        residuals = values[:, kept] - (centres[kept] + means[:, kept])[rows.labels]
        residuals = np.ascontiguousarray((residuals * np.sqrt(weights)[:, None] / spreads).T)
        return _Moments(kept, centres[kept], spreads, scaled[:, best], residuals, pairs)
