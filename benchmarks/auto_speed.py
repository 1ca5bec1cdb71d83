"""AutoBayes beside LightGBM, both with default settings and all cores: time, memory and log loss.

    python benchmarks/auto_speed.py

Each measurement has a process of its own, so that its peak memory, table included, is its own.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from timing import duration, print_header, print_row, seconds


def mixed_table(rows, seed):
    """20 numbers, a few with gaps, and 10 categories. The class has curves and interactions."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(10, 40))
    x = random.normal(size=(20, rows))
    codes = [random.integers(size, size=rows, dtype=np.int8) for size in range(3, 40, 4)]
    score = x[0] + x[1] * x[2] + np.sin(2 * x[3]) + 2 * (x[4] > 1) * (codes[0] == 0)
    score += 0.3 * x[5:12].sum(axis=0) + 0.5 * sum(effects[at, codes[at]] for at in range(1, 6))
    x[::5][random.random((4, rows)) < 0.05] = np.nan
    table = pd.DataFrame(x.T, columns=[f"number{at}" for at in range(20)], copy=False)
    for at, own in enumerate(codes):
        table[f"category{at}"] = pd.Categorical.from_codes(own, [f"level{n}" for n in range(40)])
    return table, (score + random.logistic(size=rows) > 0).astype(int)


def measure(name, rows):
    """Seconds to fit and to predict, CPU seconds for both, peak bytes, and held-out log loss."""
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(verbose=-1)
    else:
        from bayesift import AutoBayes

        model = AutoBayes()
    X, y = mixed_table(rows, seed=1) if rows else load_wine(return_X_y=True)
    model.fit(X[:2000], y[:2000]).predict_proba(X[:2000])  # loads the compiled code
    budget = {"most": 1} if rows else {}
    start = time.process_time()
    fit = seconds(lambda: model.fit(X, y), **budget)
    predict = seconds(lambda: model.predict_proba(X), **budget)
    busy, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if rows:
        X, y = mixed_table(100_000, seed=2)
    unseen = (
        model.predict_proba(X) if rows else cross_val_predict(model, X, y, method="predict_proba")
    )
    spent = duration(busy) if rows else ""
    return fit, predict, f"{peak / 2**20:.2f} GiB", spent, f"{log_loss(y, unseen):.4f}"


def main():
    print_header("table", "model", "fit", "predict", "peak memory", "CPU", "log loss")
    for title, rows in (("Wine", 0), ("1M x 30 mixed", 1_000_000)):
        times = []
        for name in ("AutoBayes", "LightGBM"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                fit, predict, *rest = process.submit(measure, name, rows).result()
            print_row(title, name, duration(fit), duration(predict), *rest)
            times.append(np.array([fit, predict]))
        print_row(title, "times as fast", *(f"{r:.1f}" for r in times[1] / times[0]), "", "", "")


if __name__ == "__main__":
    main()
