"""AutoBayes beside long-run boosting on large tables, and how it gains from more rows.

    python benchmarks/large.py suite
    python benchmarks/large.py curve --rows 100000 400000 1600000
    python benchmarks/large.py stream --rows 16000000
    python benchmarks/large.py export --sets covertype

`suite` trains on four folds of each set and scores the fifth. Times are CPU time on one thread.
`curve` and `stream` use the generated click log, whose true probabilities are known.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import classifier, table_for
from threadpoolctl import threadpool_limits
from timing import geometric_mean, print_header, print_row

import bayesift as bs

MODELS = ("auto", "lightgbm", "lightgbm-long")
TEST_ROWS, PART_ROWS = 200_000, 1_000_000


def log_loss(probabilities, truth):
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15)).mean()


def measure(name, table, truth, tested):
    """Log loss on the `tested` rows, and CPU seconds to fit and predict, and to predict again."""
    categories = [column for column, kind in table.schema.items() if kind == pl.String]
    given = table_for(name, table, categories)
    seen, unseen = (getattr(given, "iloc", given)[np.flatnonzero(m)] for m in (~tested, tested))
    start = time.process_time()
    model = classifier(name, categories).fit(seen, truth[~tested])
    predicted = model.predict_proba(unseen)
    done = time.process_time()
    model.predict_proba(unseen)
    times = done - start, time.process_time() - done
    probabilities = np.zeros((len(predicted), truth.max() + 1))
    probabilities[:, model.classes_] = predicted
    return log_loss(probabilities, truth[tested]), *times


def read_set(path, fold):
    data = pl.read_parquet(path)
    truth = np.unique(data["target"].to_numpy(), return_inverse=True)[1]
    return data.drop("target", "fold"), truth, data["fold"].to_numpy() == fold


def suite(options):
    """The best peer and CatBoost are those of the suite's peers.csv, which scores fold 0."""
    peers = pl.read_csv(options.shared / "suite-large/peers.csv")
    peers = peers.filter(~pl.col("peer").str.starts_with("bayesift"))
    times = [f"{name} CPU s" for name in options.models]
    print_header(
        "set",
        *options.models,
        "catboost",
        "best peer",
        "auto over it",
        *times,
        "predicting, times as fast",
    )
    ratios, totals = [], np.zeros(len(options.models))
    for path in options.paths:
        table = read_set(path, options.fold)
        losses, spent, predictions = np.array([measure(name, *table) for name in options.models]).T
        known = dict(peers.filter(dataset=path.stem).select("peer", "log_loss").rows())
        ratios.append(losses[0] / min(known.values()))
        totals += spent
        scores = [
            f"{loss:.4f}" if loss else ""
            for loss in (*losses, known.get("catboost"), min(known.values()))
        ]
        seconds = [f"{each:.1f}" for each in spent]
        print_row(
            path.stem,
            *scores,
            f"{ratios[-1]:.3f}",
            *seconds,
            f"{predictions[-1] / predictions[0]:.1f}",
        )
    blank = [""] * (len(options.models) + 2)
    print_row("all", *blank, f"{geometric_mean(ratios):.3f}", *(f"{t:.1f}" for t in totals), "")


def click_log(shared, rows, seed):
    sys.path.append(str(shared / "checks"))
    from clicks import clicks

    return clicks(rows, seed)


def curve(options):
    new, answers, chances = click_log(options.shared, TEST_ROWS, 0)
    best = log_loss(np.column_stack([1 - chances, chances]), answers)
    print(
        f"Log loss (CPU seconds in all, to predict again). The true probabilities score {best:.4f}."
    )
    print_header("rows", *options.models)
    for rows in options.rows:
        table, truth, _ = click_log(options.shared, rows, 1)
        both = table.vstack(new), np.r_[truth, answers], np.arange(rows + TEST_ROWS) >= rows
        results = [measure(name, *both) for name in options.models]
        print_row(f"{rows:,}", *("{:.4f} ({:.1f}, {:.2f})".format(*each) for each in results))


def write_part(shared, folder, part, rows):
    table, truth, _ = click_log(shared, rows, 1 + part)
    table.with_columns(clicked=truth).write_parquet(folder / f"part-{part:03}.parquet")


def fit_folder(shared, folder):
    warnings.simplefilter("ignore")
    start = time.perf_counter(), time.process_time()
    model = bs.AutoBayes().fit(folder, "clicked")
    wall, busy = time.perf_counter() - start[0], time.process_time() - start[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    new, answers, _ = click_log(shared, TEST_ROWS, 0)
    loss = log_loss(model.predict_proba(new), answers)
    return f"{loss:.4f}", f"{wall:.0f}", f"{busy:.0f}", f"{peak:.2f}"


def stream(options):
    """From Parquet files on all cores, in a process of its own, so that the peak is the fit's."""
    print_header("rows", "log loss", "seconds", "CPU s", "peak GiB")
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, **fresh) as process:
            for part, start in enumerate(range(0, rows, PART_ROWS)):
                size = min(PART_ROWS, rows - start)
                process.submit(write_part, options.shared, Path(name), part, size).result()
            print_row(f"{rows:,}", *process.submit(fit_folder, options.shared, Path(name)).result())


def export(options):
    """The seconds for one row are those of planning. The rate is that of the time beyond them, for
    so many rows that it is at least thrice as long."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import engines

    print_header("set", "engine", "MB", "seconds to plan", "rows a second")
    for path in options.paths:
        table, truth, tested = read_set(path, options.fold)
        model = bs.AutoBayes().fit(table.filter(~tested), truth[~tested])
        for dialect in ("duckdb", "sqlite"):
            query, spent = bs.to_sql(model, dialect=dialect), []
            while not spent or spent[-1] < 4 * spent[0]:
                count = 500 * 4 ** len(spent) if spent else 1
                connection = engines.connect(dialect, table[np.arange(count) % len(table)])
                start = time.process_time()
                connection.execute(f"SELECT SUM(p_0) FROM ({query}) AS scored").fetchall()
                spent.append(time.process_time() - start)
            rate = count / (spent[-1] - spent[0])
            print_row(
                path.stem, dialect, f"{len(query) / 1e6:.1f}", f"{spent[0]:.1f}", f"{rate:,.0f}"
            )
        graph = bs.to_onnx(model)
        session, rows = engines.open_session(graph), table.head(10_000)
        start = time.process_time()
        session.run(None, engines.onnx_inputs(session, rows))
        rate = len(rows) / (time.process_time() - start)
        print_row(path.stem, "ONNX Runtime", f"{graph.ByteSize() / 1e6:.1f}", "", f"{rate:,.0f}")


def main():
    parts = {part.__name__: part for part in (suite, curve, stream, export)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared"
    )
    parser.add_argument("--models", nargs="+", default=MODELS, help="auto first")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 400_000, 1_600_000])
    options = parser.parse_args()
    paths = sorted((options.shared / "suite-large").glob("*.parquet"))
    options.paths = [path for path in paths if path.stem in (options.sets or [path.stem])]

    warnings.simplefilter("ignore")
    table, truth, _ = click_log(options.shared, 5000, 2)
    for name in options.models:  # imports and compilation are not timed
        measure(name, table, truth, np.arange(5000) < 2000)
    with threadpool_limits(1):
        parts[options.part](options)


if __name__ == "__main__":
    main()
