"""The tables of --example."""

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
