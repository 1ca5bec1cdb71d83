"""The tables of --example."""

import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal
from sklearn import datasets

from bayesift.sources.frames import EXAMPLES, Example


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_the_table_that_scikit_learn_has(name):
    table, bunch = next(Example(name).blocks())[0], getattr(datasets, f"load_{name}")()
    assert table.columns == [*bunch.feature_names, EXAMPLES[name]]
    assert_array_equal(table[:, :-1].to_numpy(), bunch.data)
    assert table[:, -1].to_list() == bunch.target_names[bunch.target].tolist()


def test_a_first_report_loads_no_slow_library_that_it_does_not_need(tmp_path):
    script = (
        "import atexit, sys; from bayesift.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        f"main(['evaluate', '--example', 'wine', '--report', {str(tmp_path / 'wine.html')!r}])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"sklearn", "pandas", "scipy.stats", "scipy.optimize"} & set(run.stderr.split())
