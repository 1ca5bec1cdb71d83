"""`auto` beside tuned PCA-LDA on spectra, and beside an L1 logistic regression on omics.

    python benchmarks/spectra.py

The suite is as for accuracy.py. A score is the mean over five folds, and the time is the CPU time
of all five fits and predictions, on one thread. "Gain" is the accuracy when the tested spectra are
5% higher. The sets that are marked were held back until the design was fixed.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

import bayesift as bs

HELD_BACK = {"instant_coffee_ftir", "forages_nir"}
HELD_BACK |= {"prostate_singh", "breast_sorlie", "gastric_nmr", "lung_serum_gcms"}
COMPONENTS = 2, 5, 10, 15, 20, 30
GAIN = 1.05


def auto(X, y, groups):
    return bs.AutoBayes(n_jobs=1).fit(X, y, groups=groups)


def inner_folds(X, y, groups):
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    return list(kind(5, shuffle=True, random_state=0).split(X, y, groups))


def pca_lda(X, y, groups):
    """The number of components is chosen by accuracy on inner folds."""
    pipeline = make_pipeline(StandardScaler(), PCA(random_state=0), LinearDiscriminantAnalysis())
    grid = {"pca__n_components": COMPONENTS}
    return GridSearchCV(pipeline, grid, cv=inner_folds(X, y, groups)).fit(X, y)


def l1_logistic(X, y, groups):
    """The penalty is chosen by log loss on inner folds, for each class against the rest."""
    options = {
        "l1_ratios": [1],
        "solver": "liblinear",
        "scoring": "neg_log_loss",
        "random_state": 0,
    }
    model = LogisticRegressionCV(
        Cs=np.geomspace(0.03, 3, 5), cv=inner_folds(X, y, groups), **options
    )
    steps = SimpleImputer(strategy="median"), StandardScaler(), OneVsRestClassifier(model)
    return make_pipeline(*steps).fit(X, y)


def measure(fit, path, grouped):
    """Accuracy, log loss, accuracy at another gain, and CPU seconds."""
    data, listed = pl.read_parquet(path), path.parent / "groups" / f"{path.stem}.csv"
    X, folds = data.drop("target", "fold").to_numpy().astype(float), data["fold"].to_numpy()
    y = np.unique(data["target"].to_numpy(), return_inverse=True)[1]
    groups = pl.read_csv(listed)["group"].to_numpy() if grouped and listed.exists() else None
    scores, seconds = [], 0.0
    for fold in np.unique(folds):
        train, test, start = folds != fold, folds == fold, time.process_time()
        model = fit(X[train], y[train], None if groups is None else groups[train])
        probabilities = model.predict_proba(X[test])
        seconds += time.process_time() - start
        loss = -np.log(probabilities[np.arange(test.sum()), y[test]].clip(1e-15)).mean()
        right = probabilities.argmax(axis=1) == y[test]
        scores.append([right.mean(), loss, model.score(GAIN * X[test], y[test])])
    return [*np.mean(scores, axis=0), seconds]


def compare(paths, peer, title, grouped, with_gain):
    def row(name, results):
        means, seconds = results[..., :3].mean(axis=0), results[..., 3].sum(axis=0)
        cells = [f"{accuracy:.3f} / {loss:.3f}" for accuracy, loss, _ in means]
        cells += [" / ".join(f"{each:.3f}" for each in means[:, 2])] * with_gain
        print_row(name, *cells, " / ".join(f"{each:.2f}" for each in seconds))

    print_header("Accuracy / log loss", "`auto`", title, *["Gain"] * with_gain, "CPU s")
    results = np.array([[measure(fit, path, grouped) for fit in (auto, peer)] for path in paths])
    held = np.array([path.stem in HELD_BACK for path in paths])
    for at, path in enumerate(paths):
        row(path.stem + " (held back)" * bool(held[at]), results[at : at + 1])
    for name, chosen in {"development": ~held, "held back": held, "all": held | True}.items():
        if chosen.any():
            row(f"**{name} ({chosen.sum()})**", results[chosen])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(__file__).resolve().parents[2] / "shared/suite-wide"
    parser.add_argument("--suite", type=Path, default=default)
    parser.add_argument(
        "--groups", action="store_true", help="give the models the known replicates"
    )
    parser.add_argument("--only", choices=["spectra", "omics"])
    options = parser.parse_args()
    if not (paths := sorted(options.suite.glob("*.parquet"))):
        parser.error(f"{options.suite} holds no Parquet files. Name the folder with --suite.")
    spectra = [path for path in paths if path.stem.endswith(("_nir", "_ftir"))]

    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for fit in (auto, pca_lda):  # imports and compilation are not timed
            measure(fit, min(spectra, key=lambda path: path.stat().st_size), grouped=False)
        if options.only != "omics":
            compare(spectra, pca_lda, "tuned PCA-LDA", options.groups, with_gain=True)
        if options.only != "spectra":
            others = [path for path in paths if path not in spectra]
            compare(others, l1_logistic, "tuned L1 logistic", options.groups, with_gain=False)


if __name__ == "__main__":
    main()
