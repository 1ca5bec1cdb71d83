"""Fit plus predict_proba of every model, through every way in, beside its best peer.

    python benchmarks/everywhere.py [--seed N] [--models naive ...] [--rows 200 ...] [--suite DIR]

Each model meets each way in at each size, or two of them at millions of rows. Width, classes and
messiness are drawn from the seed, so a new seed gives cases that nothing was tuned on. So are four
real tables for each model, from a suite as accuracy.py takes it. A file's time includes reading it.
"""

import argparse
import statistics
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier
from scipy.signal import savgol_filter
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from timing import gaussian_table, print_header, print_row, seconds

import bayesift as bs
from bayesift.recipes.catalogue import model_class

MANY_ROWS = 100_000
NEIGHBOURS_SCORED = 5000  # of many rows, since the peer of `local` would take hours for them all
LDA = partial(LinearDiscriminantAnalysis, solver="lsqr")
QDA = partial(QuadraticDiscriminantAnalysis, solver="eigen", shrinkage=0.1)
LOGISTIC = "logistic regression", lambda: [StandardScaler(), LogisticRegression()]


def snv_derivative(X):
    X = np.asarray(X)
    scaled = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    return savgol_filter(scaled, 11, 2, deriv=1)


PEERS = {
    "naive": ("GaussianNB", lambda: [GaussianNB()]),
    "lda": ("LDA", lambda: [LDA()]),
    "qda": ("QDA", lambda: [QDA()]),
    "rda": ("QDA", lambda: [QDA()]),
    "pca-naive": ("PCA + GaussianNB", lambda: [StandardScaler(), PCA(0.95), GaussianNB()]),
    "log-odds": ("TargetEncoder", None),
    "auto": ("LightGBM", None),
    "selective": LOGISTIC,
    "weighted": LOGISTIC,
    "grouped": LOGISTIC,
    "tan": LOGISTIC,
    "aode": LOGISTIC,
    "local": ("nearest neighbours", lambda: [StandardScaler(), KNeighborsClassifier(50)]),
    "scorecard": (
        "bins + logistic regression",
        lambda: [KBinsDiscretizer(10), LogisticRegression()],
    ),
    "panel": ("SelectKBest + GaussianNB", lambda: [SelectKBest(k=4), GaussianNB()]),
    "spectra": ("SciPy + LDA", lambda: [FunctionTransformer(snv_derivative), LDA(shrinkage=0.1)]),
    "text": ("CountVectorizer + MultinomialNB", None),
}
FEATURES = {
    "panel": partial(bs.NaiveBayes, max_columns=4),
    "spectra": partial(bs.LinearDiscriminant, spectra="snv-derivative"),
    "text": bs.NaiveBayes,
}
QUICK_PEERS = "naive", "lda", "qda", "rda", "pca-naive", "log-odds", "panel", "spectra"
ARRAYS = {"float64": np.asarray, "float32": np.float32, "column-major": np.asfortranarray}
FILES = {
    "csv": (pl.DataFrame.write_csv, partial(pd.read_csv, engine="pyarrow")),
    "parquet": (pl.DataFrame.write_parquet, pd.read_parquet),
    "xlsx": (pl.DataFrame.write_excel, pd.read_excel),
}
WAYS = [*ARRAYS, "pandas", "polars", *FILES]


class Case(NamedTuple):
    name: str
    way: str
    size: str
    words: str
    make: Callable


def make_table(name, rows, columns, classes, messy, way, seed):
    """A messy table has 5% missing values and text labels. Unless it is an array, a quarter of its
    columns are categories."""
    X, y = gaussian_table(rows, columns, classes, seed)
    random = np.random.default_rng(seed + 1)
    if name == "text":
        words = np.array(["".join(w) for w in random.choice([*"abcdefghiklmnoprstu"], (5000, 6))])
        drawn = (random.zipf(1.2, (rows, 12)) + (X[:, :1] > 0) * np.arange(12)) % len(words)
        return pl.DataFrame(words[drawn]).select(note=pl.concat_str(pl.all(), separator=" ")), y
    if name == "spectra":
        peaks = np.linspace(0, 1, 2 * columns + 50) - np.linspace(0, 1, columns)[:, None]
        X = (5 + X) @ np.exp(-np.square(peaks / 0.08))
        X += 0.01 * random.normal(size=X.shape)
    table = pl.DataFrame(X.round(4), [f"c{at}" for at in range(X.shape[1])], orient="row")
    if messy:
        missing = random.random(X.shape) < 0.05
        table = pl.DataFrame(
            [c.set(pl.Series(m), None) for c, m in zip(table, missing.T, strict=True)]
        )
        y = np.array([f"class {k}" for k in range(classes)], object)[y]
    if messy and way not in ARRAYS:
        level = pl.col(table.columns[::4]).clip(-3, 3).round().cast(pl.Int8).cast(pl.String)
        table = table.with_columns(level + " units")
    return table, y


def real_table(path):
    table = pl.read_parquet(path).drop("fold")
    return table.drop("target"), table["target"].to_numpy()


def peer_of(name, table):
    texts = table.select(pl.col(pl.String)).columns
    if name == "auto":
        kinds = dict.fromkeys(texts, "category")
        coded = FunctionTransformer(
            lambda X: (X if isinstance(X, pd.DataFrame) else X.to_pandas()).astype(kinds)
        )
        return make_pipeline(*[coded] * bool(texts), LGBMClassifier(verbose=-1))
    if name == "log-odds":
        return make_column_transformer((TargetEncoder(), texts), remainder="passthrough")
    if name == "text":
        column = FunctionTransformer(lambda X: X["note"].to_list())
        return make_pipeline(column, CountVectorizer(ngram_range=(1, 2)), MultinomialNB())
    first = [SimpleImputer()] if any(table.null_count().row(0)) else []
    if texts:
        encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore"), texts
        first = [make_column_transformer(encoder, remainder=SimpleImputer())]
    return make_pipeline(*first, *PEERS[name][1]())


def ours_of(name):
    if name == "log-odds":
        return bs.LogOddsEncoder()
    return FEATURES[name]() if name in FEATURES else model_class(name, "estimators")()


def fit_and_score(name, model, X, y):
    scored = X[:NEIGHBOURS_SCORED] if name == "local" and len(y) > MANY_ROWS else X
    model.fit(X, y)
    return model.transform(scored) if name == "log-odds" else model.predict_proba(scored)


def ratio(case, folder):
    (table, y), name, way = case.make(), case.name, case.way
    if way in FILES:
        (write, read), path = FILES[way], Path(folder, f"table.{way}")
        write(table, path)
        ours, theirs = partial(bs.read_table, path), partial(read, path)
    else:
        X = table.to_pandas() if way == "pandas" else table
        X = ARRAYS[way](table.to_numpy(order="c")) if way in ARRAYS else X
        ours = theirs = lambda: X
    some = slice(None, None, 1 + len(y) // 2000)
    fit_and_score(name, ours_of(name), table[some], y[some])
    own = seconds(lambda: fit_and_score(name, ours_of(name), ours(), y), budget=0.1)
    peer = peer_of(name, table)
    return seconds(lambda: fit_and_score(name, peer, theirs(), y), budget=0.1) / own, own


def drawn_cases(name, rows, seed, random):
    """Tables are narrower where a peer would take minutes, or an output not fit in memory."""
    ways = [way for way in WAYS if way not in ARRAYS or name not in ("log-odds", "text")]
    for way in random.choice(ways[:-1], 2, replace=False).tolist() if rows > MANY_ROWS else ways:
        wide, many, messy = random.integers(2, size=3).tolist()
        columns = int(random.integers(60, 140) if wide else random.integers(5, 12))
        classes, slow = 100 if many and rows > 200 else 2 + 8 * many, name not in QUICK_PEERS
        if rows > MANY_ROWS:
            columns, classes = columns // 4 + 4, 2 if slow or wide else 2 + 10 * many
        if (slow and many) or way == "xlsx":
            columns = columns // 4 + 4
        messy = name == "log-odds" or (bool(messy) and name not in ("spectra", "text"))
        classes = 2 if name == "scorecard" else classes
        make = partial(make_table, name, rows, columns, classes, messy, way, seed)
        words = f"{columns} columns, {classes} classes" + ", messy" * messy
        yield Case(name, way, f"{rows:,} rows", words, make)


def real_cases(name, suite, random):
    paths = sorted(Path(suite).glob("*.parquet")) if name not in ("spectra", "text") else []
    if name == "log-odds":
        paths = [path for path in paths if pl.String in real_table(path)[0].dtypes]
    if name == "scorecard":
        paths = [path for path in paths if len(set(real_table(path)[1])) == 2]
    for way, at in zip(WAYS[3:7], random.permutation(len(paths)), strict=False):
        yield Case(name, way, "real tables", paths[at].stem, partial(real_table, paths[at]))


def print_summary(results, sizes):
    print_header("Model", "Peer", *sizes, "Slower", "Worst")
    for name in [*dict.fromkeys(case.name for case, _ in results), "all"]:
        own = [(gain, case) for case, gain in results if name in (case.name, "all")]
        by_size = ([gain for gain, case in own if case.size == size] for size in sizes)
        medians = [f"{statistics.median(gains):.1f}x" if gains else "" for gains in by_size]
        slower, worst = sum(gain < 1 for gain, _ in own), min(gain for gain, _ in own)
        print_row(
            name, PEERS.get(name, [""])[0], *medians, f"{slower} of {len(own)}", f"{worst:.2f}x"
        )
    print(f"\nThe median of all is {statistics.median(gain for _, gain in results):.1f}x.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--rows", nargs="*", type=int, default=[200, 20_000, 2_000_000])
    parser.add_argument("--suite", help="a folder of real tables")
    parser.add_argument("--all", action="store_true", help="print every case")
    options, cases, results = parser.parse_args(), [], []
    warnings.simplefilter("ignore")
    for name in options.models:
        key = [options.seed, list(PEERS).index(name)]  # so that a case recurs in a shorter run
        for rows in options.rows:
            cases += drawn_cases(name, rows, options.seed, np.random.default_rng([*key, rows]))
        cases += (
            real_cases(name, options.suite, np.random.default_rng(key)) if options.suite else []
        )
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            gain, own = ratio(case, folder)
            results.append((case, gain))
            if options.all:
                print(*case[:4], f"{gain:.2f}x ({own * 1e3:.1f} ms)", sep=", ", flush=True)
    print_summary(results, list(dict.fromkeys(case.size for case in cases)))


if __name__ == "__main__":
    main()
