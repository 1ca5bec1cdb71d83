"""Imputed values go back into a copy of the user's frame."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesift as bs


@pytest.mark.parametrize("dtype", ["float32", "Int64", "int64[pyarrow]", "Sparse[float64]"])
def test_a_pandas_column_is_filled_by_position_and_the_original_is_untouched(dtype):
    table = pd.DataFrame({"x": [4, np.nan, 4]}, index=[7, 7, 0]).astype(dtype)
    filled = bs.BaggedImputer().fit_transform(table)
    assert filled["x"].tolist() == [4, 4, 4] and filled.index.equals(table.index)
    assert table["x"].isna().tolist() == [False, True, False]


def test_a_polars_frame_is_untouched():
    table = pl.DataFrame({"x": [4.0, None, 4.0], "word": ["a", "a", None]})
    assert bs.BaggedImputer().fit_transform(table).rows() == [(4, "a")] * 3
    assert table.null_count().row(0) == (1, 1)


def test_predicting_with_an_imputing_model_does_not_import_narwhals(shell):
    pl.DataFrame({"x": [1.5, 9.5, None] * 20, "y": ["a", "b", "a"] * 20}).write_csv("t.csv")
    assert shell("fit t.csv --target y --model naive --impute bagged -o m.bayes").status == 0
    script = (
        "import atexit, sys; from bayesift.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "main(['predict', 'm.bayes', 't.csv'])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "polars" in run.stderr.split() and "narwhals" not in run.stderr.split()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_flag_that_is_never_false_is_filled(frame):
    filled = bs.BaggedImputer().fit_transform(frame({"x": range(4), "flag": [True] * 3 + [None]}))
    assert list(filled["flag"]) == [True] * 4


def test_rows_by_name_are_filled_into_an_array():
    rows = [{"x": 4, "word": "a"}, {"word": "a"}, {"x": 4}]
    assert bs.BaggedImputer().fit_transform(rows).tolist() == [[4, "a"]] * 3
    assert bs.BaggedImputer().fit_transform({"x": [4, None, 4]}).tolist() == [[4]] * 3
