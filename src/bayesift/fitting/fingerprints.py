"""Whether some rows are a model's training rows, or are of the same units."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesift.arrays import Array
from bayesift.forms.level_map import LevelMap
from bayesift.model.model import Model
from bayesift.sources.dataset import Dataset
from bayesift.table.block import Block
from bayesift.table.checks.measurements import Measured
from bayesift.table.checks.near_copies import have_twins_among
from bayesift.table.checks.units import name_hashes
from bayesift.table.labelled import Labelled
from bayesift.table.sampling import scattered_rows
from bayesift.table.values import native, take

# So many rows are hashed, or one in so many if that is more, by up to so many of their values.
LEAST_HASHED, ONE_IN, COLUMNS = 1024, 256, 16
LEAST_EXPECTED = 6  # fingerprints among rows that were all seen; with fewer, none proves nothing
# Rows are fresh if no more than the first share were seen, and training rows from the second.
FRESH_SHARE, SEEN_SHARE = 0.02, 0.4
MIXERS = np.full(2 * COLUMNS, 0x9E3779B97F4A7C15, np.uint64).cumprod()  # odd, as powers of one


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The `hashes` and `points` of some of the training `rows`, which had so many `units`, and the
    hashes of their `subjects`' names. They are no field of the model, so that neither its file nor
    a pickle can confirm a person's record.
    """

    hashes: Array
    rows: int
    has_copies: bool = False
    points: Measured | None = None
    subjects: Array | None = None
    units: int = 0

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def with_fingerprints(model: Model, dataset: Dataset) -> Model:
    data = dataset.sample.data
    some = _hashed(len(data))
    rows = LevelMap.between(data.schema, model.schema.levels).apply(data.block[some])
    points, subjects = Measured.of(rows, data.labels[some]), _subjects(dataset, some)
    units = dataset.group_count or len(data)
    vars(model)["fingerprints"] = Fingerprints(
        _hashes(rows), len(data), dataset.units.copies, points, subjects, units
    )
    return model


def _hashed(rows: int) -> Array:
    return scattered_rows(rows, max(LEAST_HASHED, rows // ONE_IN))


def _subjects(dataset: Dataset, rows: Array | slice = slice(None)) -> Array | None:
    """The hash of some sampled rows' groups or subjects, where the rows have such names."""
    names = dataset.sample.groups if dataset.groups_given else dataset.sample.names
    if names is None:
        return None
    names = names if isinstance(rows, slice) else take(native(names), rows)
    return name_hashes(names, 0 if dataset.groups_given else dataset.units.parts)


def keep_fingerprints(old: Model, new: Model) -> Model:
    vars(new)["fingerprints"] = fingerprints_of(old)
    return new


def fingerprints_of(model: Model) -> Fingerprints | None:
    """A model that was loaded, updated, merged or fitted in blocks has none."""
    found: Fingerprints | None = vars(model).get("fingerprints")
    return found


def share_of_known_subjects(model: Model, dataset: Dataset) -> float | None:
    """About the share of rows whose subject has the name of one in training. None if unknown."""
    known, subjects = fingerprints_of(model), _subjects(dataset)
    if known is None or known.subjects is None or subjects is None or not subjects.any():
        return None
    coverage = min(len(np.unique(known.subjects)) / known.units, 1)
    return min(float(np.isin(subjects[subjects != 0], known.subjects).mean()) / coverage, 1)


def are_near_training_rows(model: Model, data: Labelled) -> bool:
    """Whether many are copies or replicates of training rows, to judge by their measurements."""
    if (known := fingerprints_of(model)) is None or known.points is None:
        return False
    return have_twins_among(data, known.points, len(known.hashes) / known.rows)


def are_fresh(model: Model, data: Labelled, has_copies: bool = False) -> bool | None:
    """None where the fingerprints cannot tell: the rows are few, mixed, or coarse enough to agree
    with training rows by chance. `has_copies` tells that their own repeats are not by chance."""
    if (known := fingerprints_of(model)) is None:
        return None
    hashes = np.concatenate([_hashes(data.block[run]) for run in data.block.pieces()])
    if len(data) == known.rows and (hashes[_hashed(len(data))] == known.hashes).all():
        return False
    # A row has a fingerprint by chance as often as one fingerprint equals another.
    hashed, counts = len(known.hashes), np.unique(known.hashes, return_counts=True)[1]
    chance, found = counts[counts > 1].sum() / hashed, np.isin(hashes, known.hashes).mean()
    chance *= not (has_copies or known.has_copies)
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
        hashes += block.text_keys()
    return hashes
