"""Unnamed replicates among spectra, such as the repeated scans of one sample.

Instruments write them one after another. Noise may keep them too far apart to be near copies, and
yet they vouch for each other in random folds, which makes a model far too sure.
"""

from dataclasses import replace

import numpy as np

from bayesift.arrays import Flags, Floats, ints, ratio
from bayesift.compute.threads import serial_blas
from bayesift.table.labelled import Labelled
from bayesift.table.spectra import LARGEST, roughness

FEWEST_COLUMNS, MOST_COLUMNS = 100, 512  # that a table needs, and that are compared
JUDGED_ROWS, ROUGHEST = 24, 0.3  # show whether the preprocessed rows are curves, and the bound
PROBED_ROWS, MOST_ROWS = 200, 2000  # that decide, and that a table may have
LEAST_SHARE, OVER_CHANCE = (
    0.1,
    2.0,
)  # of the rows are linked, and so many times as many as by chance


def with_replicates(data: Labelled) -> Labelled:
    """Rows without groups, with a group for each run of consecutive rows of one class in which one
    is the next one's nearest neighbour. That must be far more common than chance would make it."""
    small = len(data.schema.numeric) >= FEWEST_COLUMNS and 2 < len(data) <= MOST_ROWS
    if data.groups is not None or data.block.is_sparse or not small:
        return data
    if roughness(_standardised(data[:JUDGED_ROWS].block.numbers)) > ROUGHEST:
        return data
    labels = data.labels[:PROBED_ROWS]
    alike, others = labels[1:] == labels[:-1], np.bincount(labels)[labels[1:]] - 1
    chance = ratio(1.5 * alike, others).sum()
    links = _links(data[:PROBED_ROWS])
    if links.sum() <= max(LEAST_SHARE * len(labels), OVER_CHANCE * chance + 2):
        return data
    links = links if len(data) == len(labels) else _links(data)
    return replace(data, groups=ints(np.r_[0, np.cumsum(~links)]))


def _standardised(values: Floats) -> Floats:
    """Columns of length 1 about their means, with 0 where missing."""
    present, points = ~np.isnan(values), np.nan_to_num(values.clip(-LARGEST, LARGEST))
    points -= present * ratio(points.sum(axis=0), present.sum(axis=0))
    return ratio(points, np.linalg.norm(points, axis=0))


def _links(data: Labelled) -> Flags:
    """Whether each row but the last is linked to the next, by their standardised numbers."""
    points = _standardised(data.block.numbers[:, :: -(-len(data.schema.numeric) // MOST_COLUMNS)])
    with serial_blas():
        products = points @ points.T
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    offsets = distances.argmin(axis=1) - np.arange(len(points))
    links: Flags = ((offsets[:-1] == 1) | (offsets[1:] == -1)) & (np.diff(data.labels) == 0)
    return links
