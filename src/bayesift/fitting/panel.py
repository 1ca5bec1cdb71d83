"""Choosing a panel of columns, by forward selection for a regularised linear discriminant."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.compute.threads import parallel_map, serial_blas
from bayesift.errors import InputError
from bayesift.fitting.panel_features import MOST_SHARES, Features, panel_features
from bayesift.fitting.recipe import Recipe
from bayesift.fitting.steps import check_method
from bayesift.progress import task
from bayesift.table.block import PIECE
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
            reading, shrinkage = _best_trial(
                features, rows, min(size, MOST_TRIED), random, recipe.n_jobs
            )
            moments = _Moments.of(features[reading], rows, rows.kernel_weights, size)
            path = _forward(moments, size, shrinkage)
        chosen += dict.fromkeys(features[reading].owners[:, path.features].T.ravel().tolist())
    return chosen or [0]


def _best_trial(
    features: dict[str, Features],
    rows: Labelled,
    size: int,
    random: np.random.Generator,
    n_jobs: int | None,
) -> tuple[str, float]:
    """The first of TRIALS whose inner folds' Brier score is within a standard error of the best."""
    if units(rows) < 2 * FOLDS:
        return TRIALS[0]
    rows = in_folds(rows, FOLDS, random)
    weights, shares = rows.kernel_weights / rows.kernel_weights.sum(), rows.class_shares
    tempered = np.zeros((len(TRIALS), len(TEMPERATURES), len(rows)))

    def try_fold(fold: int) -> None:
        test, training = np.flatnonzero(rows.folds == fold), weights * (rows.folds != fold)
        moments = {name: _Moments.of(each, rows, training, size) for name, each in features.items()}
        for losses, (reading, shrinkage) in zip(tempered, TRIALS, strict=True):
            path = _forward(moments[reading], size, shrinkage)
            scores = path.slopes.T @ features[reading].values[np.ix_(test, path.features)].T
            losses[:, test] = _brier(scores + path.shifts[:, None], rows.labels[test], shares)

    parallel_map(try_fold, range(FOLDS), n_jobs if len(rows) * rows.block.width > PIECE else 1)
    losses = tempered[np.arange(len(TRIALS)), (tempered @ weights).argmin(axis=1)]
    excess = losses - losses[(losses @ weights).argmin()]
    means = excess @ weights
    errors = np.sqrt(np.square(excess - means[:, None]) @ weights / units(rows))
    return TRIALS[int((means <= errors + 1e-9).argmax())]


def _brier(scores: Floats, labels: Ints, prior: Floats) -> Floats:
    """TEMPERATURES x rows, from classes x rows of scores."""
    shares = np.multiply.outer(TEMPERATURES, (scores - scores.max(axis=0)).clip(-600))
    np.exp(shares, out=shares)
    shares *= prior[:, None]
    total, right = shares.sum(axis=1), shares[:, labels, np.arange(len(labels))]
    shares /= total[:, None]
    losses: Floats = np.einsum("tkr,tkr->tr", shares, shares) - 2 * right / total + 1
    return losses


def _forward(moments: "_Moments", size: int, shrinkage: float) -> Path:
    """Each step adds the feature that most lowers the Bhattacharyya bound on the discriminant's
    errors, until they belong to `size` columns.

    A pivoted Cholesky factor of the shrunken correlations takes from every feature what the chosen
    ones explain, so a step costs one product with the rows.
    """
    kept, means, residuals, pairs = moments.kept, moments.means, moments.residuals, moments.pairs
    steps, (first, second) = min(4 * (size + MOST_SHARES), len(kept)), moments.owners
    variances, factor = np.ones(len(kept)), np.zeros((steps, len(kept)))
    chosen, whitened, owners = list[int](), np.zeros((len(factor), len(means))), set[int]()
    distances = np.zeros((len(pairs.first), 1))
    while len(chosen) < len(factor) and len(owners) < size:
        added = pairs.squares(means) / variances
        bounds = pairs.bound(distances + added)
        bounds[chosen] = np.inf
        if len(owners) == size - 1 and (first != second).any():  # no room for a pair
            bounds[(first != second) & ~np.isin([first, second], [*owners]).any(axis=0)] = np.inf
        best, step = int(bounds.argmin()), len(chosen)
        if bounds[best] == np.inf:
            break
        spread = np.sqrt(variances[best])
        correlations = residuals[:, best] @ residuals / (moments.spreads[best] * moments.spreads)
        line = (1 - shrinkage) * correlations - factor[:step, best] @ factor[:step]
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
        if len(logs) == 1:
            return logs.round(12).ravel()
        top = logs.max(axis=0, initial=-1e300)
        bounds: Floats = top + np.log(np.exp((logs - top).clip(-600)).sum(axis=0) + 1e-300)
        return bounds.round(12)  # ties must not hang on the order of the sums


class _Moments(NamedTuple):
    """The `kept` features, as `centres` and `spreads` standardise them within classes: classes x
    features of `means`. The products of rows x features of `residuals` are covariances."""

    kept: Array
    owners: Ints
    centres: Floats
    spreads: Floats
    means: Floats
    residuals: Floats
    pairs: _Pairs

    @staticmethod
    def of(features: Features, rows: Labelled, weights: Floats, size: int) -> "_Moments":
        """The features that vary and have the lowest bounds on their own, for a panel's `size`."""
        weights, most = weights / weights.sum(), max(SCREENED, 4 * size)
        values, members = features.values, np.zeros((len(rows.classes), len(rows)))
        members[rows.labels, np.arange(len(rows))] = weights
        shares, centres = members.sum(axis=1), weights @ values
        means = ratio(members @ values, shares[:, None]) - centres
        squares = np.einsum("r,rf,rf->f", weights, values, values)
        total, pairs = squares - np.square(centres), _Pairs.of(shares)
        usable = np.flatnonzero((total > 1e-12 * squares) & (features.reliability > 0))
        within = np.maximum(total - shares @ np.square(means), LEAST_VARIANCE * total)[usable]
        scaled = means[:, usable] * features.reliability[usable] / np.sqrt(within)
        best = np.arange(len(usable))
        if len(usable) > most:
            best = np.sort(np.argsort(pairs.bound(pairs.squares(scaled)), kind="stable")[:most])
        kept, spreads = usable[best], np.sqrt(within[best])
        residuals = values.take(used := np.flatnonzero(weights), axis=0)
        residuals = residuals.take(kept, axis=1) if len(kept) < len(centres) else residuals
        residuals -= (centres[kept] + means[:, kept]).take(rows.labels[used], axis=0)
        residuals *= np.sqrt(weights[used])[:, None]
        owners = features.owners[:, kept]
        return _Moments(kept, owners, centres[kept], spreads, scaled[:, best], residuals, pairs)
