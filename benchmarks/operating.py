"""Operating points, intervals, subgroups and time, each beside its usual peer.

Both sides fit Gaussian naive Bayes, so that the times are those of the feature. Where a result is
read off an evaluation, only that reading is timed. pROC is timed if Rscript has it, without R's
start or the reading of the file.

    python benchmarks/operating.py [rows ...]
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    make_scorer,
    precision_recall_curve,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import (
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from timing import duration, gaussian_table, print_header, print_row, seconds

import bayesift as bs

PROC = """suppressMessages(library(pROC)); d <- read.csv(commandArgs(TRUE)[1])
n <- if (nrow(d) < 1e4) 100 else 1
cat(system.time(for (i in 1:n) ci.auc(roc(d$y, d$p, direction = "<", quiet = TRUE)))[[3]] / n)"""


def proc_seconds(y, p, folder):
    if not shutil.which("Rscript"):
        return None
    pl.DataFrame({"y": y, "p": p}).write_csv(path := folder / "scores.csv")
    (script := folder / "interval.R").write_text(PROC)
    run = subprocess.run(["Rscript", script, path], capture_output=True, text=True)
    return None if run.returncode else float(run.stdout)


def specificity_at_90(y, said):
    return recall_score(y, said, pos_label=0) * (recall_score(y, said) >= 0.9)


def peer_by_site(X, y, site):
    p = cross_val_predict(GaussianNB(), X, y, cv=10, method="predict_proba")[:, 1]
    by_site = pd.DataFrame({"y": y, "p": p}).groupby(site)
    return [(accuracy_score(g.y, g.p > 0.5), roc_auc_score(g.y, g.p)) for _, g in by_site]


def peer_forward(X, y, days):
    order, splits = days.argsort(), TimeSeriesSplit(5, test_size=len(y) // 10)
    return cross_val_score(GaussianNB(), X[order], y[order], cv=splits, scoring="roc_auc")


def jobs(rows, folder):
    """Each job's name, our work, the peer's name, and its work or its time."""
    X, y = gaussian_table(rows, 10, 2)
    site, days = np.random.default_rng(0).integers([[8], [700]], size=(2, rows))
    result = bs.evaluate("naive", X, y)
    p, logit = result.probabilities[:, 1], np.diff(np.log(result.probabilities))
    tuned = TunedThresholdClassifierCV(GaussianNB(), scoring=make_scorer(specificity_at_90))
    undated = pl.DataFrame(X).with_columns(day=days)
    dated = undated.with_columns(pl.col("day").cast(pl.Date))
    answers = pd.DataFrame({"fold": result.folds, "truth": y, "p_0": 1 - p, "p_1": p})
    answers = answers.assign(prediction=result.predictions)
    yield (
        "fit for a sensitivity",
        lambda: bs.NaiveBayes(sensitivity=0.9).fit(X, y),
        "TunedThresholdClassifierCV",
        lambda: tuned.fit(X, y),
    )
    yield (
        "AUC with its interval",
        lambda: replace(result).auc_interval,
        "pROC",
        proc_seconds(y, p, folder),
    )
    yield (
        "table of thresholds",
        lambda: replace(result).thresholds,
        "precision_recall_curve",
        lambda: precision_recall_curve(y, p),
    )
    yield (
        "calibration slope and intercept",
        lambda: replace(result).calibration_slope,
        "LogisticRegression, slope alone",
        lambda: LogisticRegression(C=np.inf).fit(logit, y),
    )
    yield (
        "10 folds, by 8 sites",
        lambda: bs.evaluate("naive", X, y, by=site).by_group,
        "cross_val_predict and pandas",
        lambda: peer_by_site(X, y, site),
    )
    yield (
        "5 periods",
        lambda: bs.evaluate("naive", X, y, time=days).auc,
        "TimeSeriesSplit",
        lambda: peer_forward(X, y, days),
    )
    yield (
        "10 folds, and the check of a date",
        lambda: bs.evaluate("naive", dated, y).auc,
        "bayesift, with no date",
        lambda: bs.evaluate("naive", undated, y).auc,
    )
    yield (
        "held-out answers to CSV",
        lambda: result.write_predictions(folder / "ours.csv"),
        "pandas",
        lambda: answers.to_csv(folder / "theirs.csv"),
    )


def main(sizes):
    warnings.simplefilter("ignore")
    print_header("Job", "Rows", "bayesift", "Peer", "Its time")
    with tempfile.TemporaryDirectory() as folder:
        for rows in sizes:
            for name, ours, peer, theirs in jobs(rows, Path(folder)):
                theirs = seconds(theirs) if callable(theirs) else theirs
                timed = duration(theirs) if theirs else "not installed"
                print_row(name, f"{rows:,}", duration(seconds(ours)), peer, timed)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [200, 2_000_000])
