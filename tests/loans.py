"""A table of loans, and ways to break it."""

import warnings

import numpy as np
import polars as pl

import bayesift as bs


def loans(rows, seed=0, rate=0.2):
    random = np.random.default_rng(seed)
    bad = random.random(rows) < rate
    years = np.where(random.random(rows) < 0.1, np.nan, random.integers(0, 11, rows))
    return pl.DataFrame(
        {
            "income": random.lognormal(11 - 0.5 * bad, 0.6).round(),
            "debt": random.normal(18 + 8 * bad, 7).round(2),
            "term": np.where(random.random(rows) < 0.25 + 0.3 * bad, "60 months", "36 months"),
            "years": pl.Series(years, nan_to_null=True),
            "purpose": random.choice(["car", "house", "debt", "school"], rows),
            "noise": random.normal(size=rows),
            "default": np.where(bad, "yes", "no"),
        }
    )


def broken(table):
    return table.with_columns(
        pl.col("income") / 1000,
        pl.col("term").replace("60 months", "60m"),
        debt=pl.lit(None, pl.Float64),
    )


def notices(work, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work(*arguments, **options)
    return " ".join(str(each.message) for each in caught if each.category is bs.Notice)


def findings(seen):
    return dict(seen.drift.filter("drifted").select("column", "finding").rows())
