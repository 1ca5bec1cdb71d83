"""Accuracy, log loss and CPU time on tables with free text, beside scikit-learn pipelines.

    python benchmarks/text.py
    python benchmarks/text.py --memory

The suite is a folder of Parquet files, with the class in `target` and a fixed fold in `fold`. Its
index.csv names the columns of text for the peers; bayesift finds them itself. Everything has one
thread, and a time is that of fitting and predicting one fold. clinc_domains is held out: develop
on the others, and use it only to confirm.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

import bayesift as bs

SETS = "banking77", "bird_reports", "strike_damage", "clinc_domains"
MODELS = {
    "auto": lambda: bs.AutoBayes(n_jobs=1),
    "naive": lambda: bs.NaiveBayes(calibrated=True, n_jobs=1),
}
# Whether a peer has runs of characters besides words and pairs, and its classifier.
PEERS = {
    "words, logistic": (False, lambda k: LogisticRegression(C=30 if k > 2 else 2, max_iter=300)),
    "words and runs, logistic": (
        True,
        lambda k: LogisticRegression(C=30 if k > 2 else 1, max_iter=300),
    ),
    "words and runs, linear SVM": (
        True,
        lambda k: CalibratedClassifierCV(LinearSVC(C=0.5 if k > 2 else 0.1), cv=3, ensemble=False),
    ),
}


def peer(name, table, texts, classes):
    runs, classifier = PEERS[name]
    parts = [(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2), t) for t in texts]
    for text in texts if runs else ():
        characters = {"analyzer": "char_wb", "ngram_range": (2, 4), "min_df": 2}
        parts.append((TfidfVectorizer(sublinear_tf=True, **characters), text))
    others = table.drop(texts).schema
    levels = [column for column, kind in others.items() if kind == pl.String]
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    parts.append((OneHotEncoder(handle_unknown="ignore"), levels))
    parts.append((numbers, [column for column in others if column not in levels]))
    return make_pipeline(make_column_transformer(*parts), classifier(classes))


def measure(name, path, texts, most_folds):
    """The mean accuracy, log loss and CPU seconds over the folds."""
    data = pl.read_parquet(path)
    classes, truth = np.unique(data["target"].to_numpy(), return_inverse=True)
    folds, table, scores = data["fold"].to_numpy(), data.drop("target", "fold"), []
    if name in PEERS:  # this conversion is not charged to it
        dates = pl.selectors.temporal().cast(pl.Int64)
        table = table.with_columns(pl.col(pl.String).fill_null(""), dates)
    for fold in np.unique(folds)[:most_folds]:
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = MODELS[name]() if name in MODELS else peer(name, table, texts, len(classes))
        seen, unseen, start = table[train], table[test], time.process_time()
        predicted = model.fit(seen, truth[train]).predict_proba(unseen)
        seconds, right = time.process_time() - start, predicted.argmax(axis=1) == truth[test]
        loss = -np.log(predicted[np.arange(len(test)), truth[test]].clip(1e-15)).mean()
        scores.append([right.mean(), loss, seconds])
    return np.mean(scores, axis=0)


def compare(options):
    index = pl.read_csv(options.suite / "index.csv")
    texts = {
        name: (listed or "").split("|") for name, listed in index["name", "text_columns"].rows()
    }
    for name in MODELS:  # imports and compilation are not timed
        measure(name, options.suite / "bird_reports.parquet", (), most_folds=1)
    print_header("set", "model", "accuracy", "log loss", "CPU s", "time over auto's")
    for each in options.sets:
        path, first = options.suite / f"{each}.parquet", None
        for name in options.models:
            accuracy, loss, seconds = measure(name, path, texts[each], options.folds)
            first = first or seconds
            times = f"{seconds:.2f}", f"{seconds / first:.1f}"
            print_row(each, name, f"{accuracy:.4f}", f"{loss:.4f}", *times)


FIT = """
import sys, time, warnings, bayesift as bs
warnings.simplefilter("ignore")
getattr(bs, sys.argv[1])().fit(sys.argv[2], "target")
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{int(peak.split()[1]) / 1024:,.0f}", f"{time.process_time():.1f}")
"""


def memory(suite):
    """The peak of a process that fits a CSV file. Documents join two queries of one class."""
    queries = pl.read_parquet(suite / "banking77.parquet").drop("fold")
    joined = pl.col("text") + " " + pl.col("text").shuffle(0).over("target")
    long = pl.DataFrame({"text": "my card is lost " * 2**20, "target": queries["target"][0]})
    print_header("file", "model", "peak MB", "CPU s")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (500_000, 1_000_000, None):
            if rows:
                table = queries.sample(rows, with_replacement=True, seed=0).with_columns(joined)
            else:
                table = pl.concat([queries[:5000], long, queries[5000:]])
            table.write_csv(path := Path(folder) / "documents.csv")
            title = f"{rows:,} documents" if rows else "13,083 documents and one of 16 MB"
            for model in ("AutoBayes", "NaiveBayes"):
                printed = subprocess.check_output(
                    [sys.executable, "-c", FIT, model, path], text=True
                )
                print_row(title, model, *printed.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[*MODELS, *PEERS])
    parser.add_argument(
        "--suite", type=Path, default=Path(__file__).resolve().parents[2] / "shared/suite-raw"
    )
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--folds", type=int, help="score only so many")
    parser.add_argument("--memory", action="store_true", help="measure peak memory instead (Linux)")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.memory:
        memory(options.suite)
    else:
        with threadpool_limits(1):
            compare(options)


if __name__ == "__main__":
    main()
