"""Small seeded tables for the tests."""

import numpy as np
import polars as pl

import bayesift as bs

SUMMARY_MODELS = [
    bs.NaiveBayes,
    bs.LinearDiscriminant,
    bs.QuadraticDiscriminant,
    bs.RegularizedDiscriminant,
    bs.PCANaiveBayes,
]


def numbers(rows=150, columns=4, classes=3, seed=0, missing=0.0):
    """Correlated normal columns, whose mean and spread depend on the class."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    X = random.normal(size=(rows, columns)) * (1 + 0.3 * y[:, None])
    X += 0.7 * random.normal(size=(rows, 1))
    X[np.arange(rows), y % columns] += 2.5
    X[random.random(X.shape) < missing] = np.nan
    return X, y


def mixed(rows=150, classes=3, seed=0, missing=0.1):
    """Three numbers, a text column with a rare level, and a boolean, under text labels."""
    X, y = numbers(rows, 3, classes, seed, missing)
    random = np.random.default_rng(seed + 1000)
    shades = np.where(random.random(rows) < 0.7, y % 3, random.integers(0, 3, rows))
    colour = np.array(["red", "green", "blue"], object)[shades]
    colour[random.integers(rows)] = "violet"
    colour[random.random(rows) < missing] = None
    table = pl.DataFrame(X, ["a", "b", "c"], orient="row").with_columns(
        colour=pl.Series(colour.tolist(), dtype=pl.String),
        flag=random.random(rows) < 0.2 + 0.5 * (y == 1),
    )
    return table, np.array([f"class {label}" for label in y])


def shops(rows, seed=0, classes=2, levels=300):
    """A table with an effect for each shop, for shop by brand, and of price within a shop.

    Returns it with labels, and the true probabilities.
    """
    truth, random = np.random.default_rng(99), np.random.default_rng(seed)
    shop, x = random.integers(levels, size=rows), random.normal(size=(2, rows))
    brand = (7 * shop + random.integers(3, size=rows)) % 80
    scores = truth.normal(0, 0.6, (levels, classes))[shop]
    scores += truth.normal(0, 0.8, (levels, 80, classes))[shop, brand]
    scores += truth.normal(0, 0.6, (levels, classes))[shop] * x[0, :, None]
    scores[:, -1] += np.sin(2 * x[1]) - 0.5
    shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    labels = (shares.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    columns = {
        "shop": np.char.add("s", shop.astype(str)),
        "brand": np.char.add("b", brand.astype(str)),
    }
    return pl.DataFrame(columns | {"price": x[0], "hour": x[1]}), labels, shares
