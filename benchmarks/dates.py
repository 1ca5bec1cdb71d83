"""What `auto` gains from a date column, on random folds and on later rows.

    python benchmarks/dates.py

The suite is as for accuracy.py, and its index.csv names the date columns. Out of time, the rows are
cut into six equal periods, and each of the last four is scored by a model of all before it. Free
text is left out. The sets that are marked were held back until the design was fixed.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from timing import print_header, print_row

import bayesift as bs

HELD_BACK = {"nyc311_slow", "flights_cancelled"}
PERIODS = 6


def losses(training, tested):
    """The log loss of `auto`, and of the training rows' class shares."""
    model = bs.AutoBayes(n_jobs=1).fit(training.drop("target"), training["target"])
    labels = np.searchsorted(model.classes_, tested["target"].to_numpy())
    chances = model.predict_proba(tested.drop("target"))[np.arange(len(labels)), labels]
    return -np.log(chances).mean(), -np.log(model.class_prior_[labels]).mean()


def out_of_time(table):
    size = len(table) // PERIODS
    starts = range(2 * size, PERIODS * size, size)
    return np.array([losses(table[:start], table[start : start + size]) for start in starts])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(__file__).resolve().parents[2] / "shared/suite-raw"
    parser.add_argument("--suite", type=Path, default=default)
    suite = parser.parse_args().suite
    warnings.simplefilter("ignore")
    later = "Later rows", "Without the date", "Base rate", "Periods better than the base rate"
    print_header("Log loss", "Five folds", *later)
    index = pl.read_csv(suite / "index.csv").drop_nulls("date_columns")
    for name, date in index.select("name", "date_columns").iter_rows():
        table = pl.read_parquet(suite / f"{name}.parquet").drop("remarks", strict=False)
        folds = table.drop_in_place("fold")
        mixed = [losses(table.filter(folds != k), table.filter(folds == k))[0] for k in range(5)]
        table = table.sort(date, maintain_order=True)
        (dated, base), (undated, _) = out_of_time(table).T, out_of_time(table.drop(date)).T
        cells = (f"{np.mean(each):.4f}" for each in (mixed, dated, undated, base))
        print_row(name + " (held back)" * (name in HELD_BACK), *cells, f"{sum(dated < base)} of 4")


if __name__ == "__main__":
    main()
