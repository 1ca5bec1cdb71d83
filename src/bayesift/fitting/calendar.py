"""Choosing the features of dates whose bearing on the class holds from one period to another.

Rows of one day or month share its luck, so no test here takes them for independent: an effect
counts only if other periods of the training rows show it too.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayesift.arrays import Array, Floats, ratio
from bayesift.forms.calendar import Calendar, DateFeature, instants
from bayesift.table.dates import date_slots
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import sample

# Each part's cycle in days, how many of its units make one level of the test, and the significance
# asked of its own effect, and again of all its interactions together. The day of the month seldom
# matters, and has levels enough to hold the luck of single days.
CYCLES = {
    "hour": (1.0, 2, 0.02),
    "weekday": (7.0, 1, 0.02),
    "day of month": (30.44, 1, 0.0005),
    "month": (365.25, 1, 0.02),
}
PERIODS = 8  # bounds the runs of time that are compared
LEAST_DEVIATIONS = 3.0  # by which a lasting change must stand above chance
LEAST_CHANGE = 0.05  # and its size, as a share of the variance of a class indicator
MOST_ROWS, MOST_CLASSES, MOST_COLUMNS = 20_000, 4, 16  # bound the work of the tests
BINS = 4  # of a column in a test of interaction, besides one for missing values and other levels
MOST_PAIRED, MOST_DIFFERENCES = 16, 10  # bound the dates that are subtracted, and the results kept


def fit_calendar(data: Labelled) -> Calendar | None:
    """None if the table has no dates, or none of their features is wanted."""
    if not (slots := date_slots(data.schema).tolist()):
        return None
    if np.count_nonzero(data.class_shares) < 2:
        return None
    data = sample(data, MOST_ROWS)
    numbers, targets, columns = data.block.numbers, _targets(data), _binned_columns(data, slots)
    features: list[DateFeature] = []
    for slot in slots:
        rows = np.flatnonzero(~np.isnan(numbers[:, slot]))
        if len(rows) and np.ptp(days := numbers[rows, slot]):
            features += _features(slot, days, targets[:, rows], columns[:, rows])
    features += _differences(numbers, slots[:MOST_PAIRED], targets)
    return Calendar(tuple(features)) if features else None


def _features(slot: int, days: Floats, targets: Floats, columns: Array) -> Iterator[DateFeature]:
    dates = instants(days)
    elapsed = dates.day - dates.day.min()
    time = (share := (days - days.min()) / np.ptp(days)) - share.mean()
    detrended = targets - np.outer(targets @ time / (time @ time), time)
    for part, (cycle, step, significance) in CYCLES.items():
        cycles = int((elapsed.max() + 1) / cycle + 0.1)
        if cycles > 1 and np.ptp(levels := (dates.part(part) / step).astype(np.intp)):
            # Only cycles with rows count, so a placeholder in the year 9999 spoils nothing.
            seen, turns = np.unique(np.minimum(elapsed // cycle, cycles - 1), return_inverse=True)
            periods = turns * min(len(seen), PERIODS) // len(seen)
            if _recurs(detrended, periods, levels, columns, significance):
                yield DateFeature(part, slot)
    cuts = np.unique(np.quantile(days, np.arange(1, PERIODS) / PERIODS, method="lower"))
    if _changes_for_good(targets, cuts.searchsorted(days), columns):
        cap = cuts[-1] / 2 + days[days > cuts[-1]].min(initial=days.max()) / 2
        yield DateFeature("capped", slot, cap=float(cap))


def _recurs(
    targets: Floats, periods: Array, levels: Array, columns: Array, significance: float
) -> bool:
    """The F test for stable seasonality: the effect of the levels, alone or together with one of
    the columns, against how much that effect varies between periods."""
    cells = periods * (width := levels.max() + 1) + levels
    shape = periods.max() + 1, width, -1
    sums, rows = _sums(_centred(targets, periods), cells, shape[0] * width)
    present = rows.reshape(shape) > 0
    freedom = present.any(axis=0).sum() - 1
    left = present.sum() - present.any(axis=1).sum() - freedom
    if _p_value(sums, rows, shape[0], freedom, left) < significance:
        return True
    targets, main_effects = _centred(targets, cells), present.sum() - present.any(axis=1).sum()
    for bins in columns:
        residuals = _centred(targets, periods * (BINS + 1) + bins)
        sums, rows = _sums(residuals, cells * (BINS + 1) + bins, shape[0] * width * (BINS + 1))
        present = rows.reshape(shape) > 0
        pairs = np.asarray(present.any(axis=0))
        freedom = pairs.sum() - pairs.any(axis=0).sum() - pairs.any(axis=1).sum() + 1
        left = present.sum() - present.any(axis=1).sum() - main_effects - freedom
        if _p_value(sums, rows, shape[0], freedom, left) < significance / len(columns):
            return True
    return False


def _p_value(sums: Floats, rows: Array, periods: int, freedom: int, left: int) -> float:
    """From classes x cells of sums, where the cells run over periods and then over an effect's
    levels. The effect has `freedom` degrees of freedom for each class, and the error has `left`."""
    from scipy.special import fdtrc

    if min(freedom, left) < 1:
        return 1.0
    overall = sums.reshape(len(sums), periods, -1).sum(axis=1)
    effect = _squares(overall, rows.reshape(periods, -1).sum(axis=0))
    error = max(_squares(sums, rows) - effect, 1e-9)
    return float(fdtrc(len(sums) * freedom, len(sums) * left, effect / freedom * left / error))


def _changes_for_good(targets: Floats, periods: Array, columns: Array) -> bool:
    """Whether some column's effect drifts, so that one period's foretells the next one's.

    The measure is the sum of products of standardised residuals in successive periods. It must
    outweigh the change in the class shares between periods, which a raw date would carry too.
    """
    count = periods.max() + 1
    sums, rows = _sums(targets, periods, count)
    luck = np.square(np.diff(ratio(sums, rows))).sum() * rows.mean() / 2
    luck = max(luck - len(targets) * (count - 1), 0.0)
    targets = _centred(targets, periods)
    for bins in columns:
        sums, rows = _sums(_centred(targets, bins), bins * count + periods, (BINS + 1) * count)
        scores = ratio(sums, np.sqrt(rows)).reshape(-1, count)
        chance = LEAST_DEVIATIONS * np.sqrt(len(targets) * np.count_nonzero(rows))
        if np.vdot(scores[:, 1:], scores[:, :-1]) > max(chance + luck, LEAST_CHANGE * len(bins)):
            return True
    return False


def _differences(numbers: Floats, slots: list[int], targets: Floats) -> list[DateFeature]:
    """Of the pairs whose difference varies, those of highest chi-squared score. The later date
    comes first."""
    scores, dates = {}, {slot: instants(numbers[:, slot]) for slot in slots}
    for first, second in combinations(slots, 2):
        days = dates[first].since(dates[second])
        if len(known := days[~np.isnan(days)]) and np.ptp(known):
            pair = (first, second) if np.median(known) >= 0 else (second, first)
            sums, rows = _sums(targets, _bins(days), BINS + 1)
            scores[DateFeature("difference", *pair)] = _squares(sums, rows)
    return sorted(scores, key=lambda feature: -scores[feature])[:MOST_DIFFERENCES]


def _targets(data: Labelled) -> Floats:
    """Classes x rows of standardised indicators, for the classes that follow the largest."""
    counts = np.bincount(data.labels)
    classes = np.argsort(-counts, kind="stable")[
        1 : min(np.count_nonzero(counts), MOST_CLASSES + 1)
    ]
    shares = counts[classes, None] / len(data)
    targets: Floats = ((data.labels == classes[:, None]) - shares) / np.sqrt(shares * (1 - shares))
    return targets


def _binned_columns(data: Labelled, dates: list[int]) -> Array:
    """Columns x rows of bins, for some columns that are not dates."""
    numeric = [slot for slot in range(len(data.schema.numeric)) if slot not in dates]
    levels = data.block.codes.T[: max(MOST_COLUMNS - len(numeric), MOST_COLUMNS // 2)]
    columns = [_bins(data.block.numbers[:, at]) for at in numeric[: MOST_COLUMNS - len(levels)]]
    for codes in levels:
        ranks = np.argsort(-np.bincount(codes + 1), kind="stable").argsort()
        columns.append(ranks.clip(0, BINS)[codes + 1])
    return np.array(columns, np.intp).reshape(-1, len(data))


def _bins(values: Floats) -> Array:
    """Quantile bins, and last the missing values."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.arange(1, BINS) * len(known) // BINS] if len(known) else known
    return np.where(np.isnan(values), BINS, edges.searchsorted(values))


def _sums(targets: Floats, cells: Array, size: int) -> tuple[Floats, Array]:
    """Classes x cells of sums, and the rows in each cell."""
    sums: Array = np.array([np.bincount(cells, target, size) for target in targets])
    return sums.reshape(-1, size), np.bincount(cells, minlength=size)


def _centred(targets: Floats, cells: Array) -> Floats:
    """Less the mean of each row's cell."""
    return targets - ratio(*_sums(targets, cells, cells.max() + 1)).take(cells, axis=1)


def _squares(sums: Floats, rows: Array) -> float:
    return float(ratio(np.square(sums), rows).sum())
