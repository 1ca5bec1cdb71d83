"""What has happened to a column that drifted, in plain words."""

import math

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.errors import listing
from bayesift.model.drift import Drift
from bayesift.model.histograms import BINS, CUTS, LENGTHS
from bayesift.model.reference import LEAST_UNITS
from bayesift.table.new_rows import NEW
from bayesift.text import date

LEAST_FACTOR = 1.5  # under which a change of scale is not put down to the unit
NEAR_POWER = 0.15  # in log10; within it, a factor is tried as a power of ten
SAME_SHAPE = 0.06  # bounds the difference of two distribution functions, besides sampling error
COMMON_VALUE = 0.1  # of the rows; a single value with more than that beyond its bin's is named
CLEAR_SQUARE = 12.0  # squared standard errors, under which only missing values are described
VANISHED = 0.1  # of its training share; a level with less has all but gone


def finding(drift: Drift, slot: int) -> str:
    """For a column that has drifted, by its place among the numbers and then the categories."""
    bins = slice(drift.starts[slot], drift.starts[slot + 1])
    (old, new), parts = (each[bins] for each in drift.compared), drift.parts[bins]
    if new[0] >= 1:
        return f"It is empty. In training, {percent(1 - old[0])} of rows had a value."
    absent = f"Values are missing in {_against(new[0], old[0])}."
    was, now = (ratio(each[1:], each[1:].sum(keepdims=True)) for each in (old, new))
    rows = min(drift.sizes[0][slot] * (1 - old[0]), drift.sizes[1][slot] * (1 - new[0]))
    alike = rows * ratio(np.square(now - was), now + was).max() < CLEAR_SQUARE
    if old[0] > 1 - 1e-9 or (parts[0] > parts.sum() / 4 and alike):
        return absent
    is_number = slot < len(drift.training.edges)
    changed = _of_number(drift, slot) if is_number else _of_category(drift, slot, old, new)
    return f"{absent} {changed}" if parts[0] > parts.sum() / 4 else changed


def _of_number(drift: Drift, slot: int) -> str:
    training, schema = drift.training, drift.schema
    values, edges = np.sort(drift.numbers[:, slot]), training.edges[slot]
    values = values[~np.isnan(values)]
    old = training.shares[slot * BINS + 1 : (slot + 1) * BINS]
    old = old / old.sum()
    below, new_below = old.cumsum()[:-1], values.searchsorted(edges, "right") / len(values)
    was, word = float(training.medians[slot]), "mean" if drift.is_implied else "median"
    now = float(values.mean() if drift.is_implied else values[len(values) // 2])
    if schema.names[schema.numeric[slot]] in (schema.dates or ()):
        new_day, old_day = date(round(now)), date(round(was))
        return f"Dates are earlier: the {word} is {new_day}, against {old_day} in training."
    centre = f"the {word} is {number(now)}, against {number(was)} in training"
    tail = 1 if drift.is_implied else max(CUTS[0], LEAST_UNITS / drift.sizes[0][slot])
    common, share, usual = _most_in_excess(values, edges, old, tail)
    if share == 1 and len(values) > 1:
        return f"Every value is {number(common)}. In training the {word} was {number(was)}."
    if drift.is_implied:
        factor = _factor_of_means(now, was, float(values.std()), np.ptp(edges) / 16)
    else:
        factor = _unit_factor(values, edges, below)
    if factor:
        times = f"{number(factor)} times" if factor > 1 else f"1/{number(1 / factor)} of"
        return f"Values are about {times} those in training, as if in another unit: {centre}."
    is_outside = not edges[0] < common <= edges[-1]
    if (
        share > 2 * usual + COMMON_VALUE / (1 + 9 * is_outside)
        and share > 0.6 * np.abs(new_below - below).max()
    ):
        return (
            f"The value {number(common)} fills {percent(share)} of rows, against at most "
            f"{percent(usual)} in training."
        )
    return _shift(drift, values, edges, below, (now, was), centre)


def _shift(
    drift: Drift,
    values: Floats,
    edges: Floats,
    below: Floats,
    centres: tuple[float, float],
    centre: str,
) -> str:
    """Which way the sorted `values` moved. `below` has the training shares under the `edges`."""
    (now, was), new_below = centres, values.searchsorted(edges, "right") / len(values)
    lower, higher = (new_below - below).max(), (below - new_below).max()
    if min(lower, higher) > max(lower, higher) / 2:
        wider = (new_below - below).argmax() < (below - new_below).argmax()
        return f"Values are {'more' if wider else 'less'} spread out than in training: {centre}."
    if drift.is_implied or number(now) != number(was):
        return f"Values are {'higher' if higher > lower else 'lower'}: {centre}."
    at = int(np.abs(new_below - below).argmax())
    if edges[at] < now:
        return f"Values are under {number(now)} in {_against(*_up_to(now, values, edges, below))}."
    shares = _up_to(np.nextafter(now, np.inf), values, edges, below, 0)
    return f"Values are over {number(now)} in {_against(1 - shares[0], 1 - shares[1])}."


def _up_to(
    value: float, values: Floats, edges: Floats, below: Floats, back: int = 1
) -> tuple[float, float]:
    """The new and the training share below the edge that is `back` places before the next."""
    at = int(np.clip(edges.searchsorted(value) - back, 0, len(edges) - 1))
    return float(values.searchsorted(edges[at], "right") / len(values)), float(below[at])


def _most_in_excess(
    values: Floats, edges: Floats, old: Floats, tail: float
) -> tuple[float, float, float]:
    """The repeated value whose share most exceeds that of its training bin, and those shares. At
    most the `tail` of training lay far beyond the edges, whatever ties fill the outer bins."""
    distinct, counts = np.unique_counts(values)
    shares, usual = (
        counts / len(values) * (counts >= LEAST_UNITS),
        old[edges.searchsorted(distinct)],
    )
    far = (distinct < edges[0] - np.ptp(edges)) | (distinct > edges[-1] + np.ptp(edges))
    usual = np.where(far, np.minimum(usual, tail), usual)
    most = (shares - usual).argmax()
    return float(distinct[most]), float(shares[most]), float(usual[most])


def _unit_factor(values: Floats, edges: Floats, below: Floats) -> float | None:
    """The factor, if there is one, by which the training distribution becomes that of `values`."""
    quantiles = values[(below * len(values) - 0.5).astype(int).clip(0, len(values) - 1)]
    usable = (np.abs(edges) > 1e-8 * np.abs(edges).max()) & (np.sign(quantiles) == np.sign(edges))
    if not usable.any():
        return None
    power = float(np.median(np.log10(np.abs(quantiles[usable])) - np.log10(np.abs(edges[usable]))))
    if not math.log10(LEAST_FACTOR) <= abs(power) < 100:
        return None
    # Few distinct values give no precise factor, and a change of spread about zero is not one.
    measured = abs(power) > 1 or (np.diff(below).min() > 0 and edges[0] * edges[-1] > 0)
    whole = [round(power)] * (abs(power - round(power)) < NEAR_POWER)
    for tried in [*whole, power] if measured else whole:
        scaled = values.searchsorted(edges * 10.0**tried, "right") / len(values)
        if np.abs(scaled - below).max() < SAME_SHAPE * min(1 + abs(power), 3) + len(values) ** -0.5:
            return float(10.0**tried)
    return None


def _factor_of_means(now: float, was: float, spread: float, old_spread: float) -> float | None:
    """As `_unit_factor`, where the mean and the standard deviation have changed alike."""
    if now * was <= 0 or 0.2 < now / was < 5 or not 0.2 < spread / old_spread * was / now < 5:
        return None
    power = math.log10(now / was)
    return float(10.0 ** (round(power) if abs(power - round(power)) < NEAR_POWER else power))


def _of_category(drift: Drift, slot: int, old: Floats, new: Floats) -> str:
    """`old` and `new` are the shares of its bins."""
    category = slot - len(drift.training.edges)
    levels = drift.schema.levels[at := drift.schema.categorical[category]] or ()
    if levels == LENGTHS:
        return _of_text(old[1:], drift.unmerged[drift.starts[slot] + 1 : drift.starts[slot + 1]])
    unseen = float(np.mean(drift.new.codes[:, category] == NEW))
    texts, least = drift.new.strangers.get(at), LEAST_UNITS * drift.group_size
    names = [text[:40] for text, rows in texts.most_common() if rows >= least] if texts else []
    gone = np.flatnonzero(new[1:-1] < VANISHED * old[1:-1])
    gone = gone[np.argsort(-old[1:-1][gone], kind="stable")]
    gone = gone[old[1:-1][gone] * len(drift.numbers) >= 3]
    lost, vanished = float(old[1:-1][gone].sum()), listing([levels[code] for code in gone], 3)
    if unseen > max(new[-1] - old[-1], 0) / 2 > 0 and unseen > np.abs(new - old)[1:].max() / 4:
        if drift.is_implied and not len(gone):
            return f"New levels fill {percent(unseen)} of rows" + _such_as(names)
        if len(gone) == len(names) == 1 and lost / 2 < unseen < 2 * lost:
            return (
                f"The level {vanished} seems to have been renamed {names[0]!r}: it had "
                f"{percent(lost)} of rows in training, and the new level has {percent(unseen)}."
            )
        told = f"New levels fill {percent(unseen)} of rows" + _such_as(names)
        if lost > unseen / 2:
            told += f" They may be new names for {vanished}, which had {percent(lost)} in training."
        return told
    if lost > np.abs(new - old)[1:].max() / 4:
        return f"Few rows or none have {vanished}, which had {percent(lost)} of rows in training."
    most = int(drift.parts[drift.starts[slot] + 1 : drift.starts[slot + 1]].argmax())
    what = f"The level {levels[most]!r} has" if most < len(levels) else "Rare or new levels have"
    return f"{what} {_against(new[most + 1], old[most + 1])}."


def _of_text(old: Floats, new: Floats) -> str:
    """From the shares of its LENGTHS, and then of those that were rare."""
    lengths = (*LENGTHS, "a length that was rare")
    was, now = (int(each.cumsum().searchsorted(each.sum() / 2)) for each in (old, new))
    if was != now < len(LENGTHS):
        return (
            f"Texts are {'longer' if now > was else 'shorter'}: the median has {lengths[now]}, "
            f"against {lengths[was]} in training."
        )
    most = int(np.abs(new - old).argmax())
    return f"Texts have {lengths[most]} in {_against(new[most], old[most])}."


def _such_as(names: list[str]) -> str:
    return f": {listing(names, 3)}." if names else "."


def _against(new: float, old: float) -> str:
    return f"{percent(new)} of rows, against {percent(old)} in training"


def percent(share: float) -> str:
    """0 and 100 are kept for shares that are exactly so."""
    if min(share, 1 - share) < 1e-9 or 0.0995 <= share < 0.995:
        return f"{abs(share):.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def number(value: float) -> str:
    """With three significant digits, or all those of a whole number under 10,000."""
    if not 1000 <= abs(value) < 1e15:
        return f"{value + 0.0:.3g}"
    return f"{value if abs(value) < 1e4 else float(f'{value:.3g}'):,.0f}"
