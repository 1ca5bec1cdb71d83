"""Tables of replicates, and a model that memorises them."""

import numpy as np
import polars as pl
from sklearn.neighbors import KNeighborsClassifier

MEMORISING = KNeighborsClassifier(1)


def replicates(units=60, each=4, spread=0.1, seed=0, pure=True):
    """Noise, in which a row's class can only be told from the other rows of its unit."""
    random = np.random.default_rng(seed)
    unit = random.permutation(np.arange(units * each) // each)
    X = random.normal(size=(units, 6))[unit] + spread * random.normal(size=(len(unit), 6))
    labels = unit % 2 if pure else (unit + (random.random(len(unit)) < 0.15)) % 2
    turn = np.empty(len(unit), int)
    turn[unit.argsort(kind="stable")] = np.arange(len(unit)) % each
    return pl.DataFrame(X).with_columns(label=labels), unit, turn


def assert_whole(folds, unit):
    assert len(np.unique(unit * 1000 + folds)) == len(np.unique(unit))
