"""Encoded rows that have not met the same levels or classes, under one schema."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from bayesift.arrays import Array, Ints, ints
from bayesift.table.block import Block
from bayesift.table.labelled import Labelled
from bayesift.table.labels import sorted_classes
from bayesift.table.schema import Schema


def recoded(data: Labelled, schema: Schema, classes: Array) -> Labelled:
    """The same rows under a schema and classes that include their own."""
    block, old = data.block, data.schema
    if old.levels != schema.levels:
        numbers = block.numbers
        if old.numeric != schema.numeric:  # some column is empty in these rows
            numbers = np.full((len(block), len(schema.numeric)), np.nan)
            numbers[:, [schema.slots[column] for column in old.numeric]] = block.numbers
        codes = np.empty((len(schema.categorical), len(block)), np.int32)
        for slot, column in enumerate(schema.categorical):
            own = block.codes[:, old.slots[column]]
            codes[slot] = _places(old.levels[column] or (), schema.levels[column] or ())[own]
        block = Block(len(block), [numbers], [codes.T]).with_texts(block.texts)
    labels = data.labels
    if not np.array_equal(data.classes, classes):
        labels = _places(data.classes.tolist(), classes.tolist())[labels]
    return replace(data, schema=schema, classes=classes, block=block, labels=labels)


def concatenated(parts: Sequence[Labelled]) -> Labelled:
    """One after another, under all their levels and classes, and without groups or folds."""
    schema = reduce(Schema.union, (part.schema for part in parts))
    classes = sorted_classes([label for part in parts for label in part.classes.tolist()])
    parts = [recoded(part, schema, classes) for part in parts]
    block = Block.concatenate([part.block for part in parts])
    weights = [part.weights for part in parts if part.weights is not None]
    labels = np.concatenate([part.labels for part in parts])
    return Labelled(schema, classes, block, labels, np.concatenate(weights) if weights else None)


def _places(old: Sequence[Any], new: Sequence[Any]) -> Ints:
    """Where each old value is among the new. The last entry keeps -1, a missing value."""
    place = {value: at for at, value in enumerate(new)}
    return ints([*(place.get(value, -1) for value in old), -1])
