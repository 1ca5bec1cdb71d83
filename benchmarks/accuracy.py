"""Accuracy, log loss, calibration error and CPU time of models and peers on a suite of data sets.

    python benchmarks/accuracy.py auto lightgbm --each

A suite is a folder of Parquet files, with the class in `target` and a fixed fold in `fold`. A score
is the mean over the folds, then over the sets. Everything has default settings and one thread.
Every third set by name is held out: develop on the others, and use it only to confirm.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from bayesift.recipes.catalogue import MODELS, model_class

PEERS = ("lightgbm", "lightgbm-long", "catboost", "forest")
HEADINGS = ("accuracy", "log loss", "calibration error", "CPU s")


class LongLightGBM:
    """Slow, deep boosting, stopped early on a tenth of the rows."""

    def fit(self, table, y):
        from lightgbm import LGBMClassifier, early_stopping

        settings = {"learning_rate": 0.05, "num_leaves": 127, "colsample_bytree": 0.8}
        model = LGBMClassifier(n_estimators=2000, n_jobs=1, verbose=-1, **settings)
        held = np.random.default_rng(0).random(len(y)) < 0.1
        held[np.unique(y, return_index=True)[1]] = False
        stopping = {
            "eval_set": [(table[held], y[held])],
            "callbacks": [early_stopping(50, verbose=False)],
        }
        return model.fit(table[~held], y[~held], **stopping)


def classifier(name, categories):
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1)
    if name == "lightgbm-long":
        return LongLightGBM()
    if name == "catboost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": False, "allow_writing_files": False}
        return CatBoostClassifier(thread_count=1, cat_features=categories, **quiet)
    if name == "forest":
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(random_state=0)
    return model_class(name, "estimators")(n_jobs=1)


def table_for(name, table, categories):
    """The columns as a peer wants them. This conversion is not charged to it."""
    if name in MODELS:
        return table
    if name == "forest":
        return table.to_dummies(categories).to_numpy()
    if name == "catboost":
        return table.with_columns(pl.col(categories).fill_null("")).to_pandas()
    frame = table.to_pandas().astype(dict.fromkeys(categories, "category"))
    return frame.set_axis([f"x{at}" for at in range(table.width)], axis=1)


def calibration_error(probabilities, truth, bins=10):
    """The mean gap between confidence and accuracy, over equal steps of confidence."""
    confidence = probabilities.max(axis=1)
    excess = confidence - (probabilities.argmax(axis=1) == truth)
    steps = np.minimum(confidence * bins, bins - 1).astype(int)
    return np.abs(np.bincount(steps, excess)).sum() / len(truth)


def measure(name, path, most_folds=None):
    """The four HEADINGS for one model on one set. Calibration is judged on all folds together."""
    data = pl.read_parquet(path)
    classes, truth = np.unique(data["target"].to_numpy(), return_inverse=True)
    folds, table = data["fold"].to_numpy(), data.drop("target", "fold")
    categories = [column for column, kind in table.schema.items() if kind == pl.String]
    table = table_for(name, table, categories)
    rows_of = getattr(table, "iloc", table)
    probabilities, scores, seconds = np.zeros((len(data), len(classes))), [], 0.0
    for fold in np.unique(folds)[:most_folds]:
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model, seen, unseen = classifier(name, categories), rows_of[train], rows_of[test]
        start = time.process_time()
        predicted = model.fit(seen, truth[train]).predict_proba(unseen)
        seconds += time.process_time() - start
        probabilities[np.ix_(test, model.classes_)] = predicted
        right = probabilities[test].argmax(axis=1) == truth[test]
        scores.append([right.mean(), -np.log(probabilities[test, truth[test]].clip(1e-15)).mean()])
    return [*np.mean(scores, axis=0), calibration_error(probabilities, truth), seconds]


def print_table(headings, rows):
    for cells in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def print_totals(names, results, held_out):
    """`results` is models x sets x HEADINGS. Times are also given over those of the last model."""
    rows = []
    parts = {"all": held_out | True, "development": ~held_out, "held out": held_out}
    for part, chosen in parts.items():
        if not chosen.any() or (part != "all" and chosen.all()):
            continue
        for name, own in zip(names, results[:, chosen], strict=True):
            means, seconds = own[:, :3].mean(axis=0), own[:, 3].sum()
            times = f"{seconds:.1f}", f"{seconds / results[-1, chosen, 3].sum():.2f}"
            rows.append([f"{part} ({chosen.sum()})", name, *(f"{m:.4f}" for m in means), *times])
    print_table(["sets", "model", *HEADINGS, f"time over {names[-1]}'s"], rows)


def print_each(names, results, sets, held_out):
    rows = [
        [name + " (held out)" * bool(held)]
        + [" / ".join(f"{value:.3f}" for value in own[:, at]) for at in range(3)]
        + [" / ".join(f"{value:.2f}" for value in own[:, 3])]
        for name, held, own in zip(sets, held_out, results.swapaxes(0, 1), strict=True)
    ]
    print(f"Each cell gives {' / '.join(names)}.\n")
    print_table(["set", *HEADINGS], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "models", nargs="*", default=["auto", "lightgbm"], help=", ".join([*MODELS, *PEERS])
    )
    parser.add_argument(
        "--suite", type=Path, default=Path(__file__).resolve().parents[2] / "shared/suite"
    )
    parser.add_argument("--sets", nargs="+", help="names of sets, or 'development'")
    parser.add_argument("--most-cells", type=int, help="skip sets with more rows x columns")
    parser.add_argument("--each", action="store_true", help="also print a line for each set")
    options = parser.parse_args()

    paths = sorted(options.suite.glob("*.parquet"))
    held = {path: at % 3 == 2 for at, path in enumerate(paths)}
    if options.sets:
        development = "development" in options.sets
        paths = [p for p in paths if p.stem in options.sets or (development and not held[p])]
    if options.most_cells:
        paths = [p for p in paths if np.prod(pl.read_parquet(p).shape) <= options.most_cells]
    if not paths:
        parser.error(f"{options.suite} holds no such Parquet files. Name the folder with --suite.")

    warnings.simplefilter("ignore")
    for name in options.models:  # imports and compilation are not timed
        measure(name, min(paths, key=lambda path: path.stat().st_size), most_folds=1)
    with threadpool_limits(1):
        by_set = [[measure(name, path) for name in options.models] for path in paths]
    results, held_out = np.swapaxes(by_set, 0, 1), np.array([held[path] for path in paths])
    print_totals(options.models, results, held_out)
    if options.each:
        print_each(options.models, results, [path.stem for path in paths], held_out)


if __name__ == "__main__":
    main()
