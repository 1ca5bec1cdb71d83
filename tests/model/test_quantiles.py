"""The quantiles that a model keeps of its training columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesift.model.histograms import CUTS
from bayesift.model.reference import quantiles_of


@pytest.mark.parametrize("rows", [1, 9, 10, 37, 200, 1001])
def test_no_weights_are_weights_of_one(rows):
    random = np.random.default_rng(rows)
    lines = random.normal(size=(6, rows)).round(1)
    lines[random.random(lines.shape) < np.linspace(0, 1, 6)[:, None]] = np.nan
    expected = quantiles_of(lines, np.ones(rows), 5, CUTS)
    assert_array_equal(quantiles_of(lines, None, 5, CUTS), expected)
