"""Finding the runs of numeric columns that form a smooth curve."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from bayesift.arrays import Floats, ratio
from bayesift.compute.scoring import FARTHEST
from bayesift.table.block import Block
from bayesift.table.dates import date_slots
from bayesift.table.schema import Schema
from bayesift.table.wavelengths import FEWEST_CHANNELS

PROBED_ROWS = 24  # from all over the table, which decide
ROUGHEST = 0.15  # bounds a spectrum's roughness
ROUGHEST_RESIDUAL = 0.4  # and that of the rows less their mean, unless the mean has peaks
# A run ends at a step so many times the NEARBY steps on one side of it. If the two columns are
# correlated, as on either side of a change of detector, it takes the larger factor.
BREAK, CORRELATED_BREAK, NEARBY = 10.0, 100.0, 8
LARGEST = FARTHEST  # values are held within it, so that their squares are finite


def find_spectra(schema: Schema, block: Block) -> list[range]:
    """Each spectrum's slots among the block's numbers. The names only help to find its ends."""
    if len(schema.numeric) < FEWEST_CHANNELS or block.is_sparse or not len(block):
        return []
    rows = block[np.unique(np.linspace(0, len(block) - 1, PROBED_ROWS).astype(int))]
    values = rows.numbers.clip(-LARGEST, LARGEST)
    dates = date_slots(schema).tolist()
    bounds = {0, values.shape[1], *_breaks(values), *dates, *(slot + 1 for slot in dates)}
    runs = [range(*pair) for pair in pairwise(sorted(bounds))]
    runs = [
        _named_alike(run, schema) for run in runs if _is_spectrum(values[:, run.start : run.stop])
    ]
    return [run for run in runs if len(run) >= FEWEST_CHANNELS]


def roughness(curves: Floats) -> float:
    """The median over the rows of von Neumann's ratio: half the mean square step between
    neighbours, over the variance. It is 1 for independent values, and near 0 for a smooth curve."""
    variances = _means(np.square(curves - _means(curves)[:, None]))
    ratios = ratio(_means(np.square(np.diff(curves))) / 2, variances)[variances > 0]
    return float(np.median(ratios)) if 2 * len(ratios) >= max(len(curves), 1) else 1.0


def _is_spectrum(curves: Floats) -> bool:
    """Unrelated columns look smooth too if they are sorted by size, or come in blocks of one."""
    if curves.shape[1] < FEWEST_CHANNELS or roughness(curves) > ROUGHEST:
        return False
    mean = _means(curves.T)
    if roughness(curves - mean) < ROUGHEST_RESIDUAL:
        return True
    ranks = np.corrcoef(mean.argsort().argsort(), np.arange(len(mean)))[0, 1]
    return bool(abs(ranks) < 0.9 and np.abs(np.diff(mean)).max() < 0.5 * np.ptp(mean))


def _breaks(values: Floats) -> list[int]:
    """The slots at which another kind of measurement starts."""
    steps = np.sort(np.abs(np.diff(values)), axis=0)
    steps = np.nan_to_num(steps[(~np.isnan(steps)).sum(axis=0) // 2, np.arange(steps.shape[1])])
    padded = np.pad(steps, NEARBY, constant_values=np.inf)
    largest = np.max([padded[at : at + len(steps) + NEARBY + 1] for at in range(NEARBY)], axis=0)
    nearby = np.minimum(largest[: len(steps)], largest[NEARBY + 1 :])
    at = np.flatnonzero(steps > np.maximum(BREAK * nearby, 3 * np.median(steps)))
    left, right = (
        np.nan_to_num(side - _means(side)[:, None]) for side in (values.T[at], values.T[at + 1])
    )
    norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
    apart = (left * right).sum(axis=1) <= 0.9 * norms
    slots: list[int] = (at[apart | (steps[at] > CORRELATED_BREAK * nearby[at])] + 1).tolist()
    return slots


def _named_alike(run: range, schema: Schema) -> range:
    """If most of the names differ only in a number, the run from the first of those to the last."""
    shapes = [re.sub(r"[-+0-9.,]+", "", schema.names[schema.numeric[slot]]) for slot in run]
    usual, count = Counter(shapes).most_common(1)[0]
    if count < 0.8 * len(run):
        return run
    return run[shapes.index(usual) : len(run) - shapes[::-1].index(usual)]


def _means(lines: Floats) -> Floats:
    """Of each line's present values, or 0."""
    present = ~np.isnan(lines)
    return ratio(np.where(present, lines, 0.0).sum(axis=1), present.sum(axis=1))
