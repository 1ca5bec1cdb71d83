"""Made-up spectra."""

import numpy as np
import polars as pl


def spectra(rows=90, channels=120, seed=0, noise=0.001):
    """Curves with their own gain and baseline, whose three classes differ in one small peak."""
    random, places = np.random.default_rng(seed), np.linspace(0, 1, channels)
    y = random.permutation(np.arange(rows) % 3)
    peaks = np.exp(-np.square((places - np.array([[0.2], [0.5], [0.7], [0.8]])) / 0.12))
    heights = [1, 0.6, 0.1, 0.8] + 0.005 * random.normal(size=(rows, 4))
    heights[:, 2] += 0.05 * y
    curves = heights @ peaks + noise * random.normal(size=(rows, channels))
    curves = curves * random.uniform(0.99, 1.01, (rows, 1)) + random.uniform(0.2, 0.21, (rows, 1))
    names = [f"{900.25 + 3.86 * at:.2f}" for at in range(channels)]
    return pl.DataFrame(curves, names, orient="row"), y
