"""Whether a wanted sensitivity is met, the intervals cover, and the check of dates stays silent.

Each study is drawn anew, and its model is scored on 4,000 fresh subjects, which give the truth.

    python benchmarks/operating_truth.py [times as many studies]
"""

import sys
import warnings

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from timing import print_header, print_row

import bayesift as bs
from bayesift.estimators.base import classifier_of

# Subjects, the share that are cases, the distance between the classes, and rows a subject.
DESIGNS = {
    "40 subjects": (40, 0.5, 1.8, 1),
    "200 subjects": (200, 0.3, 1.5, 1),
    "200, a weak signal": (200, 0.3, 0.5, 1),
    "1,000, 3% cases": (1000, 0.03, 1.5, 1),
    "50, of 5 rows each": (50, 0.4, 1.5, 5),
}
RUNS = ("lda", None, 200), ("lda", 0.9, 200), ("auto", 0.9, 50)  # model, sensitivity, studies


def study(random, subjects, share, distance, replicates):
    y = np.arange(subjects) < share * subjects
    X = random.normal(size=(subjects, 6))
    X[:, :3] += y[:, None] * distance / 3**0.5
    groups = np.arange(subjects).repeat(replicates)
    X = X[groups] + 0.3 * random.normal(size=(len(groups), 6))
    return X, y[groups], groups if replicates > 1 else None


def outcomes(model, random, design, sensitivity):
    X, y, groups = study(random, *design)
    result = bs.evaluate(model, X, y, groups=groups, sensitivity=sensitivity)
    new, truth, _ = study(random, 4000, *design[1:3], 1)
    fitted = classifier_of(result.model)
    auc, said = roc_auc_score(truth, fitted.predict_proba(new)[:, 1]), fitted.predict(new)
    with np.errstate(invalid="ignore"):
        rates = said[truth], ~said[~truth], truth[said], ~truth[~said]
        rates = [each.sum() / np.float64(len(each)) for each in rates]
    pairs = zip([auc, *rates], [result.auc_interval, *result.intervals.values()], strict=True)
    return [rates[0], *(not (value < low or value > high) for value, (low, high) in pairs)]


def false_alarms(model, random, studies):
    """Tables whose date has nothing to do with the rest."""
    alarms = 0
    for at in range(studies):
        X, y, _ = study(random, (120, 300, 1000)[at % 3], 0.3, (0.5, 1.5)[at % 2], 1)
        days = pl.Series(random.integers(19000, 19700, len(y))).cast(pl.Date)
        alarms += bool(bs.evaluate(model, pl.DataFrame(X).with_columns(day=days), y).findings)
    return alarms


def main(scale=1):
    warnings.simplefilter("ignore", bs.Notice)
    random = np.random.default_rng(0)
    covered = "AUC covered", "Sensitivity", "Specificity", "PPV", "NPV"
    print_header("Study", "Model", "Asked for", "True sensitivity", *covered)
    for name, design in DESIGNS.items():
        for model, aim, count in RUNS:
            results = np.array([outcomes(model, random, design, aim) for _ in range(count * scale)])
            achieved = f"{results[:, 0].mean():.1%} ± {100 * results[:, 0].std():.1f}"
            asked = f"{aim:.0%}" if aim else "nothing"
            print_row(
                name, model, asked, achieved, *(f"{each:.0%}" for each in results[:, 1:].mean(0))
            )
    print_header("Model", "Tables with an idle date", "False alarms")
    for model, count in ("lda", 300 * scale), ("auto", 30 * scale):
        print_row(model, count, false_alarms(model, random, count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
