import math
from datetime import time, timedelta
from pathlib import Path

import polars as pl
import pytest

from bayesift.report.inspection import describe_column


def test_a_clean_table_is_described_by_kind_and_has_no_notice(shell):
    rows = [f"{row % 7}.5,2020-01-{row % 9 + 1:02},{'xyz'[row % 3]}" for row in range(30)]
    Path("clean.csv").write_text("\n".join(["size,day,shade", *rows]))
    lines = [line.split() for line in shell("inspect clean.csv").out.splitlines()]
    kinds = {line[1]: line[2] for line in lines if line[:1] in (["1"], ["2"], ["3"])}
    assert kinds == {"size": "number", "day": "date", "shade": "category"}
    assert lines[-1] == ["Nothing", "was", "found."]


@pytest.mark.parametrize(
    ("values", "kind", "missing", "least"),
    [
        ([timedelta(1), None], "number", 1, timedelta(1)),
        ([time(9), time(17)], "number", 0, time(9)),
        ([math.nan, math.nan], "number", 2, None),
    ],
)
def test_a_column_has_the_kind_that_a_model_gives_it(values, kind, missing, least):
    facts = describe_column(pl.Series("x", values))
    assert (facts["kind"], facts["missing"], facts["least"]) == (kind, missing, least)
