"""Whether some rows are a model's training rows, from the hashes of some that it was fitted to."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array
from bayesift.forms.level_map import LevelMap
from bayesift.model.model import Model
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled

# So many rows are hashed, or one in so many if that is more, by up to so many of their values.
LEAST_HASHED, ONE_IN, COLUMNS = 1024, 256, 16
LEAST_EXPECTED = 6  # fingerprints among rows that were all seen; with fewer, none proves nothing
# Rows are fresh if no more than the first share were seen, and training rows from the second.
FRESH_SHARE, SEEN_SHARE = 0.02, 0.4
MIXERS = np.full(2 * COLUMNS, 0x9E3779B97F4A7C15, np.uint64).cumprod()  # odd, as powers of one


class Fingerprints(NamedTuple):
    """They are no field of the model, so that no model file can confirm a person's record."""

    hashes: Array
    rows: int


def with_fingerprints(model: Model, data: Labelled) -> Model:
    rows = LevelMap.between(data.schema, model.schema.levels).apply(data.block[_hashed(len(data))])
    vars(model)["fingerprints"] = Fingerprints(_hashes(rows), len(data))
    return model


def _hashed(rows: int) -> Array | slice:
    """Steps of the golden ratio pick rows from all over a table, and follow no pattern of it."""
    if (count := max(LEAST_HASHED, rows // ONE_IN)) >= rows:
        return slice(None)
    return np.sort((np.arange(count) * 0.6180339887498949 % 1 * rows).astype(int))


def keep_fingerprints(old: Model, new: Model) -> Model:
    vars(new)["fingerprints"] = fingerprints_of(old)
    return new


def fingerprints_of(model: Model) -> Fingerprints | None:
    """A model that was loaded, updated, merged or fitted in blocks has none."""
    found: Fingerprints | None = vars(model).get("fingerprints")
    return found


def are_fresh(model: Model, data: Labelled) -> bool | None:
    """None where the fingerprints cannot tell: the rows are few, mixed, or coarse enough to agree
    with training rows by chance."""
    if (known := fingerprints_of(model)) is None:
        return None
    hashes = np.concatenate([_hashes(data.block[run]) for run in data.block.pieces()])
    if len(data) == known.rows and (hashes[_hashed(len(data))] == known.hashes).all():
        return False
    # A row has a fingerprint by chance as often as one fingerprint equals another.
    hashed, counts = len(known.hashes), np.unique(known.hashes, return_counts=True)[1]
    chance, found = counts[counts > 1].sum() / hashed, np.isin(hashes, known.hashes).mean()
    gain = (1 - chance) * hashed / known.rows  # were all the rows seen
    noise = 2 * math.sqrt(chance * (1 - chance) * (1 / len(data) + 2 / hashed))
    if 2 * noise >= gain or (hashed < known.rows and gain * len(data) < LEAST_EXPECTED):
        return None
    if found - chance <= FRESH_SHARE * gain + noise:
        return True
    return False if found - chance >= SEEN_SHARE * gain else None


def _hashes(block: Block) -> Array:
    if block.is_sparse:
        matrix = block.matrix  # type: ignore[attr-defined]
        return np.asarray(matrix @ np.sqrt(np.arange(2.0, matrix.shape[1] + 2))).view(np.uint64)
    numbers, codes = block.numbers, block.codes
    bits = numbers[:, :: numbers.shape[1] // COLUMNS + 1].view(np.uint64)
    # Four digits are kept, so that float32 or a round trip through a file changes few hashes.
    hashes: Array = ((bits + (1 << 38)) >> 39) @ MIXERS[: bits.shape[1]]
    if codes.size:
        levels = codes[:, :: codes.shape[1] // COLUMNS + 1].astype(np.uint64)
        hashes += levels @ MIXERS[-levels.shape[1] :]
    if block.texts:
        hashes += block.text_hashes().sum(axis=1) * MIXERS[COLUMNS]
    return hashes
