"""The scorecard and the panel beside their usual peers: scores on suites, and CPU time.

    python benchmarks/scorecard.py                  # times at 200 rows and at 2M
    python benchmarks/scorecard.py --suite FOLDER   # AUC on its two-class sets, beside the EBM's
    python benchmarks/scorecard.py --wide FOLDER    # panels of 10 beside scikit-learn's selectors
    python benchmarks/scorecard.py --shuffled       # AUC of panels on labels that mean nothing

A suite is as for accuracy.py. Everything has one thread. The EBM needs `pip install interpret-core`
and takes minutes on a suite. At 2M rows it gets a sample of --ebm-rows, and the table says so.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import duration, gaussian_table, print_header, print_row

import bayesift as bs

SIZE = 10


def ebm(bags):
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(interactions=0, outer_bags=bags, n_jobs=1)


def selecting(selector):
    return make_pipeline(SimpleImputer(), StandardScaler(), selector, LogisticRegression())


PANELS = {
    "auto, `max_columns=10`": lambda: bs.AutoBayes(max_columns=SIZE, n_jobs=1),
    "lda, `max_columns=10`": lambda: bs.LinearDiscriminant(
        max_columns=SIZE, calibrated=True, n_jobs=1
    ),
    "`SelectKBest`, logistic regression": lambda: selecting(SelectKBest(k=SIZE)),
    "`RFE`, logistic regression": lambda: selecting(
        RFE(LogisticRegression(), n_features_to_select=SIZE, step=0.1)
    ),
}


def timed(model, X, y, new):
    start = time.process_time()
    probabilities = model.fit(X, y).predict_proba(new)
    return probabilities, time.process_time() - start


def times(options):
    print_header("Model", "Rows", "Columns", "CPU time to fit", "AUC")
    cards = {"`Scorecard`": lambda: bs.Scorecard(n_jobs=1), "EBM": lambda: ebm(options.bags)}
    panels = dict(list(PANELS.items())[: -1 if options.rows > 200_000 else None])
    for models, rows, columns in (
        (cards, 200, 20),
        (cards, options.rows, 20),
        (PANELS, 200, 2000),
        (panels, options.rows, 40),
    ):
        X, y = gaussian_table(rows + 5000, columns, 2)
        X[:, :SIZE] += 0.5 * y[:, None]
        for name, make in models.items():
            if name != "EBM":
                make().fit(X[:100, :12], y[:100])  # loads the compiled code
            used = min(rows, options.ebm_rows) if name == "EBM" else rows
            stated, seconds = timed(make(), X[:used], y[:used], X[rows:])
            auc = roc_auc_score(y[rows:], stated[:, 1])
            print_row(name, f"{used:,}", f"{columns:,}", duration(seconds), f"{auc:.3f}")


def folds_of(path):
    data = pl.read_parquet(path)
    y, X = np.unique(data["target"], return_inverse=True)[1], data.drop("target", "fold")
    for test in (data["fold"].to_numpy() == fold for fold in data["fold"].unique()):
        yield X.filter(~test), y[~test], X.filter(test), y[test]


def suite(options):
    print_header("Set", "`Scorecard` AUC", "CPU s", "EBM AUC", "CPU s")
    totals = []
    for path in sorted(options.suite.glob("*.parquet")):
        if pl.read_parquet(path, columns=["target"])["target"].n_unique() == 2:
            scores = []
            for X, y, new, truth in folds_of(path):
                ours, seconds = timed(bs.Scorecard(n_jobs=1), X, y, new)
                kinds = ["nominal" if kind == pl.String else "continuous" for kind in X.dtypes]
                X, new = (part.to_numpy().astype(object) for part in (X, new))
                theirs, longer = timed(ebm(options.bags).set_params(feature_types=kinds), X, y, new)
                aucs = [roc_auc_score(truth, stated[:, 1]) for stated in (ours, theirs)]
                scores.append([aucs[0], seconds, aucs[1], longer])
            totals.append(np.mean(scores, axis=0))
            print_row(path.stem, *(f"{value:.4f}" for value in totals[-1]))
    print_row("mean", *(f"{value:.4f}" for value in np.mean(totals, axis=0)))


def wide(options):
    paths = sorted(options.wide.glob("*.parquet"))
    print_header("Model", "Accuracy", "Log loss", "Accuracy, held-out sets", "CPU s")
    for name, make in PANELS.items():
        scores = np.zeros((len(paths), 3))
        for path, totals in zip(paths, scores, strict=True):
            for X, y, new, truth in (folds := list(folds_of(path))):
                stated, seconds = timed(make(), X.to_numpy(), y, new.to_numpy())
                loss = log_loss(truth, stated, labels=range(stated.shape[1]))
                totals += np.array([np.mean(stated.argmax(1) == truth), loss, seconds]) / len(folds)
        accuracy, loss, seconds = scores.mean(axis=0)
        held_out = scores[2::3, 0].mean()
        print_row(name, f"{accuracy:.3f}", f"{loss:.3f}", f"{held_out:.3f}", f"{seconds:.2f}")


def shuffled(tables=40):
    """The shortcut chooses the panel on all the rows, and then cross-validates."""
    aucs = []
    for seed in range(tables):
        X, y = np.random.default_rng(seed).normal(size=(60, 2000)), np.arange(60) % 2
        honest = bs.evaluate(bs.LinearDiscriminant(max_columns=SIZE, n_jobs=1), X, y, cv=5)
        chosen = bs.LinearDiscriminant(max_columns=SIZE).fit(X, y).selected_columns_
        aucs.append([honest.auc, bs.evaluate("lda", X[:, chosen], y, cv=5).auc])
    print_header("Columns chosen", "Mean AUC", "Standard error")
    for name, own in zip(("inside the folds", "before them"), np.transpose(aucs), strict=True):
        print_row(name, f"{own.mean():.3f}", f"{own.std(ddof=1) / tables**0.5:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suite", type=Path)
    parser.add_argument("--wide", type=Path)
    parser.add_argument("--shuffled", action="store_true")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--ebm-rows", type=int, default=100_000)
    parser.add_argument(
        "--bags", type=int, default=4, help="the EBM's outer bags; its default is 14"
    )
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if options.shuffled:
            shuffled()
        else:
            (suite if options.suite else wide if options.wide else times)(options)
