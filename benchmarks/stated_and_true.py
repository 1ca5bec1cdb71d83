"""What `evaluate` states, against how the fitted model does on fresh rows, by simulation.

It prints the tables of docs/stated-and-true.md. A number as its argument multiplies the draws.
"""

import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from timing import print_header, print_row

import bayesift as bs

ERROR_RATE, UNKNOWN_RATE = 0.05, 0.01
COLUMNS, FRESH_ROWS = 5, 1000  # fresh rows of each class
# Each model's maker, and its draws of each table. Only calibrated ones can hold a rate.
MODELS = {
    "auto": (bs.AutoBayes, 60),
    "naive": (bs.NaiveBayes, 300),
    "lda": (bs.LinearDiscriminant, 300),
    "lda, calibrated": (lambda: bs.LinearDiscriminant(calibrated=True), 40),
}


class Scene(NamedTuple):
    """Two normal classes, `distance` standard deviations apart. The second has a `share` of the
    `units`. A unit has `rows` rows, `within` which lies that share of the variance. Each class's
    rows appear so many `copies` times. With `memory`, the rows are an autoregressive series."""

    units: int
    distance: float
    share: float = 0.5
    rows: int = 1
    copies: tuple[int, int] = (1, 1)
    cv: int | str = 10
    priors: str | None = None
    within: float = 0.2
    memory: float = 0.0
    named: bool = False
    shuffled: bool = True


SCENES = {
    "20 rows of noise, leave-one-out": Scene(20, 0, cv="loo"),
    "20 rows": Scene(20, 1.5),
    "30 rows, weak signal": Scene(30, 1),
    "200 rows of noise": Scene(200, 0),
    "200 rows, strong signal": Scene(200, 3.5),
    "20 subjects of 10 rows, leave-one-out": Scene(20, 1.5, rows=10, cv="loo", named=True),
    "100 rows, each twice": Scene(100, 1, copies=(2, 2)),
    "200 rows, a 20% class copied 4 times": Scene(200, 1, 0.2, copies=(1, 4)),
    "2,000 rows, a 1% class": Scene(2000, 2.5, 0.01),
    "the same, at equal priors": Scene(2000, 2.5, 0.01, priors="equal"),
    "60 samples, each thrice with jitter": Scene(60, 1, rows=3, within=0.002),
    "60 samples, each 3 noisy replicates in a row": Scene(60, 1, rows=3, shuffled=False),
    "a series of 40 runs of 15 rows": Scene(40, 1, rows=15, within=1, memory=0.9, shuffled=False),
}


def draw(random, scene):
    """Units that are `named` are given as groups, and others are left to be found."""
    second = round(scene.share * scene.units)
    groups = np.arange(scene.units).repeat(scene.rows)
    y = (random.permutation(scene.units)[groups] < second).astype(int)
    X = np.sqrt(1 - scene.within) * random.normal(size=(scene.units, COLUMNS))[groups]
    steps = np.sqrt(scene.within * (1 - scene.memory**2)) * random.normal(size=X.shape)
    X += lfilter([1], [1, -scene.memory], steps, axis=0)
    X += scene.distance / np.sqrt(COLUMNS) * y[:, None]
    rows = np.arange(len(y)).repeat(np.array(scene.copies)[y])
    rows = random.permutation(rows) if scene.shuffled else rows
    return X[rows], y[rows], groups[rows] if scene.named else None


def trial(make, scene, seed, with_rates):
    """Fresh rows are weighted to the table's class shares, or to the priors."""
    random = np.random.default_rng(seed)
    X, y, groups = draw(random, scene)
    rule = {"priors": scene.priors}
    rule |= {"error_rate": ERROR_RATE, "unknown_rate": UNKNOWN_RATE} if with_rates else {}
    result = bs.evaluate(make(), X, y, groups=groups, cv=scene.cv, **rule)
    T, t, _ = draw(random, Scene(2 * FRESH_ROWS, scene.distance))
    answers = make().fit(X, y, groups=groups).decide(T, **rule)
    weights = None if scene.priors else np.bincount(y)[t]
    true = np.average(answers["prediction"].to_numpy() == t, weights=weights)
    low, high = result.accuracy_interval
    figures = {"stated": result.accuracy, "true": true, "bias": result.accuracy - true}
    figures |= {"covered": low <= true <= high, "width": high - low}
    if with_rates:
        zero, one = (answers["candidates"].list.contains(k).to_numpy() for k in (0, 1))
        errors, unknown = ~np.where(t, one, zero), (answers["status"] == "unknown").to_numpy()
        (stated,) = result.findings
        figures |= {
            "stated errors": 1 - stated.coverage,
            "errors": np.average(errors, weights=weights),
            "errors of the second": errors[t == 1].mean(),
            "stated unknown": stated.false_alarms,
            "unknown": np.average(unknown, weights=weights),
            "unknown of the second": unknown[t == 1].mean(),
        }
    return figures


def mean_of(trials, key, sign=""):
    """In percent, with its Monte Carlo standard error."""
    values = 100 * np.array([each[key] for each in trials], float)
    return f"{values.mean():{sign}z.1f} ± {values.std(ddof=1) / np.sqrt(len(values)):.1f}"


def print_table(runs, columns):
    print_header("Table", "Model", "Draws", *columns)
    last = None
    for (scene, model), trials in runs.items():
        if all(key in trials[0] for key in columns.values()):
            cells = (mean_of(trials, key, "+" * (key == "bias")) for key in columns.values())
            print_row(scene * (scene != last), model, str(len(trials)), *cells)
            last = scene


def main(scale=1.0):
    warnings.simplefilter("ignore", bs.Notice)
    runs = {}
    for at, (title, scene) in enumerate(SCENES.items()):
        for name, (make, draws) in MODELS.items():
            with_rates = name == "auto" or make().calibrated
            seeds = [(at, seed) for seed in range(max(round(scale * draws), 2))]
            runs[title, name] = [trial(make, scene, seed, with_rates) for seed in seeds]
    accuracy = {"Stated": "stated", "True": "true", "Stated - true": "bias"}
    print_table(runs, accuracy | {"Interval covers": "covered", "Its width": "width"})
    errors = {"Errors, stated": "stated errors", "true": "errors"}
    unknown = {"Unknown, stated": "stated unknown", "true ": "unknown"}
    errors["in the second class"] = "errors of the second"
    unknown["in the second class "] = "unknown of the second"
    print_table(runs, errors | unknown)
    print(f"\nCPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
