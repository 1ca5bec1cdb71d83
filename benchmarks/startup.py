"""Whole commands on a small file, from the start of the process to its end.

python benchmarks/startup.py
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB
from timing import duration, print_header, print_row, seconds

COMMAND = str(Path(sys.executable).with_name("bayesift"))
PEER = """
import pickle, sys
import pandas as pd
model = pickle.load(open("model.pickle", "rb"))
rows = pd.read_csv("wine.csv").drop(columns="target")
pd.DataFrame(model.predict_proba(rows)).to_csv(sys.stdout)
"""


def run(*line, **variables):
    subprocess.run(line, check=True, capture_output=True, env=os.environ | variables)


def heaviest_table(rows=3000):
    """One that needs nearly every kernel of `auto`."""
    random = np.random.default_rng(0)
    X, town, day = random.normal(size=(rows, 6)), *random.integers((300, 900), size=(rows, 2)).T
    words = random.zipf(1.3, size=(rows, 9)) % 2000
    odds = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=300)[town] + (day % 7 > 4)
    odds += (words == 3).sum(axis=1) - 1
    return pd.DataFrame(
        np.where(random.random(X.shape) < 0.05, np.nan, X), columns=[*"abcdef"]
    ).assign(
        town=[f"town {each}" for each in town],
        day=np.datetime64("2020-01-01") + day,
        note=[" ".join(f"word{each}" for each in row) for row in words],
        y=odds + random.logistic(size=rows) > 0,
    )


def first_and_later(title, *arguments):
    """`evaluate --report` with an empty cache, and then with the one that it left."""
    with tempfile.TemporaryDirectory() as cache:
        line = COMMAND, "evaluate", *arguments, "--report", "report.html"
        start = time.perf_counter()
        run(*line, NUMBA_CACHE_DIR=cache)
        first = time.perf_counter() - start
        later = seconds(partial(run, *line, NUMBA_CACHE_DIR=cache), budget=4)
    print_row(title, duration(later), "")
    print_row("compiling, on its first run", duration(first - later), "")


def main():
    wine = load_wine(as_frame=True)
    wine.frame.to_csv("wine.csv", index=False)
    Path("model.pickle").write_bytes(pickle.dumps(GaussianNB().fit(wine.data, wine.target)))
    peer = seconds(partial(run, sys.executable, "-c", PEER), budget=4)
    print_header("Command", "Time", "Beside a pickled scikit-learn model")
    print_row("`--help`", duration(seconds(partial(run, COMMAND, "--help"), budget=1)), "")
    for model in ("naive", "qda", "auto"):
        run(COMMAND, "fit", "wine.csv", "--target", "target", "--model", model, "-o", "m.bayes")
        own = seconds(partial(run, COMMAND, "predict", "m.bayes", "wine.csv"), budget=2)
        print_row(f"`predict`, {model}", duration(own), f"{peer / own:.1f}x")
    first_and_later("`evaluate --example wine --report`", "--example", "wine")
    heaviest_table().to_csv("heavy.csv", index=False)
    title = "`evaluate --report`, on text, dates, many levels and missing values"
    first_and_later(title, "heavy.csv", "--target", "y", "--cv", "3")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
