"""The check for drift: its false alarms, what it finds, the class shares, and its speed.

    python benchmarks/monitoring.py [alarms] [shares] [speed] [--evidently PYTHON]

The peer is SciPy's two-sample test for each column. Evidently is timed too if PYTHON is the
interpreter of an environment that has it.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from timing import duration, print_header, print_row, seconds

import bayesift as bs

SUITE = Path(__file__).resolve().parents[2] / "shared/suite-large"
MODELS, BATCHES = 20, 5  # runs are batches of new rows for each of so many fits
# Training units, new units, columns, and the rows of a unit.
SHAPES = [
    (12, 1, 8, 1),
    (12, 1000, 8, 1),
    (60, 60, 200, 1),
    (300, 1, 40, 1),
    (300, 10, 40, 1),
    (300, 5000, 20, 1),
    (5000, 30, 20, 1),
    (5000, 20_000, 8, 1),
    (6, 3, 8, 100),
    (40, 1, 20, 10),
    (40, 1, 20, 100),
    (200, 100, 20, 5),
]
EVIDENTLY = """
import os, sys, time, warnings
os.environ["DO_NOT_TRACK"] = "1"
import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset
warnings.simplefilter("ignore")
old, new = (pd.read_parquet(path) for path in sys.argv[1:])
Report([DataDriftPreset()]).run(new[:100], old[:100])
start = time.perf_counter()
Report([DataDriftPreset()]).run(new, old)
print(time.perf_counter() - start)
"""


def awkward(random, units, columns, size):
    """Heavy tails, rare flags, missing values and many levels. Rows of a unit are much alike."""
    shared = random.normal(size=(units, columns)).repeat(size, axis=0)
    z = 0.9 * shared + 0.44 * random.normal(size=shared.shape)
    levels = np.array([f"level {at}" for at in range(21)])
    kinds = (
        lambda z: np.exp(2 * z),
        lambda z: (z > 2) * 1.0,
        lambda z: np.where(z > 1, np.nan, z.round()),
        lambda z: levels[(3 * z + 10).astype(int).clip(0, 20)],
    )
    return pl.DataFrame({f"c{at}": kinds[at % 4](z[:, at]) for at in range(columns)})


def tells(model, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(table)
    return bool(caught)


def by_scipy(old, new):
    """The p-value of each column, by Kolmogorov and Smirnov's test or Pearson's."""
    found = []
    for name in new.columns:
        if new[name].dtype == pl.String:
            counts = [each[name].value_counts() for each in (old, new)]
            table = counts[0].join(counts[1], name, how="full", coalesce=True).drop(name)
            found.append(stats.chi2_contingency(table.fill_null(0).to_numpy()).pvalue)
        else:
            ours, theirs = (each[name].drop_nans().to_numpy() for each in (old, new))
            found.append(stats.ks_2samp(ours, theirs, method="asymp").pvalue if len(theirs) else 1)
    return np.array(found)


def alarms():
    print_header(
        "Training rows",
        "New rows",
        "Columns",
        "Rows a group",
        "`assess`",
        "`predict`",
        "Unit found",
    )
    random = np.random.default_rng(0)
    for trained, fresh, columns, size in SHAPES:
        counts, groups = np.zeros(3), np.arange(trained).repeat(size)
        for _ in range(MODELS):
            old = awkward(random, trained, columns, size)
            model = bs.NaiveBayes().fit(
                old, groups % 2, groups=groups if size > 1 else None, keep=old.columns
            )
            for _ in range(BATCHES):
                new = awkward(random, fresh, columns, size)
                counts[:2] += bs.assess(model, new).drift["drifted"].any(), tells(model, new)
            changed = new.with_columns(pl.col("c0") / 1000)
            counts[2] += BATCHES * bs.assess(model, changed).drift["drifted"][0]
        rates = (f"{each / (MODELS * BATCHES):.0%}" for each in counts)
        print_row(f"{trained * size:,}", f"{fresh * size:,}", columns, size, *rates)


def shares():
    """New rows are drawn with a third, and with twice, the rarer class's share."""
    print_header("Table", "Model", "True share", "Mean probability", "Estimate", "95% interval")
    for name in "credit_default", "hotel_bookings", "electricity":
        table = pl.read_parquet(SUITE / f"{name}.parquet").drop("fold")
        table = table.sample(fraction=1, shuffle=True, seed=0)
        old, rest = table[:10_000], table[10_000:]
        rare, count = old["target"].value_counts().sort("count").row(0)
        for model in bs.AutoBayes(), bs.NaiveBayes():
            model.fit(old, "target")
            for share in count / 3e4, min(count / 5e3, 0.8):
                sides = rest.filter(target=rare), rest.filter(pl.col("target") != rare)
                rows = round(4000 * share)
                new = pl.concat([sides[0][:rows], sides[1][: 4000 - rows]]).drop("target")
                found = bs.assess(model, new).class_shares.filter(pl.col("class") == rare)
                cells = found.select("predicted", "estimate", "low", "high").row(0)
                mean, estimate, low, high = ("-" if c is None else f"{c:.1%}" for c in cells)
                print_row(name, model.name, f"{share:.1%}", mean, estimate, f"{low} to {high}")


def by_evidently(python, old, new):
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/old.parquet", f"{folder}/new.parquet"]
        for table, path in zip((old, new), paths, strict=True):
            table.write_parquet(path)
        run = subprocess.run([python, "-c", EVIDENTLY, *paths], capture_output=True, check=True)
    return duration(float(run.stdout.split()[-1]))


def speed(python):
    """The peers are given as many training rows as the model's histograms rest on, at most."""
    print_header("New rows", "`assess`", "with labels", "SciPy", *["Evidently"] * bool(python))
    random = np.random.default_rng(0)
    for rows in 200, 2_000_000:
        old, new = (awkward(random, count, 12, 1) for count in (min(rows, 10_000), rows))
        model = bs.NaiveBayes(calibrated=True).fit(old, old["c0"] > 1, keep=old.columns)
        times = [
            seconds(lambda model=model, new=new: bs.assess(model, new).drift),
            seconds(lambda model=model, new=new: bs.assess(model, new, new["c0"] > 1).to_dict()),
            seconds(lambda old=old, new=new: by_scipy(old, new)),
        ]
        peer = [by_evidently(python, old, new)] if python else []
        print_row(f"{rows:,}", *map(duration, times), *peer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["alarms", "shares", "speed"])
    parser.add_argument("--evidently", metavar="PYTHON")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "alarms" in arguments.parts:
        alarms()
    if "shares" in arguments.parts and SUITE.is_dir():
        shares()
    if "speed" in arguments.parts:
        speed(arguments.evidently)
