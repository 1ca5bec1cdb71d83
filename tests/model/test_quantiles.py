"""The quantiles that a model keeps of its training columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesift.arrays import starts_of
from bayesift.model.histograms import BINS, CUTS, bin_shares
from bayesift.model.reference import quantiles_of


@pytest.mark.parametrize("rows", [1, 9, 10, 37, 200, 1001])
def test_no_weights_are_weights_of_one(rows):
    random = np.random.default_rng(rows)
    lines = random.normal(size=(6, rows)).round(1)
    lines[random.random(lines.shape) < np.linspace(0, 1, 6)[:, None]] = np.nan
    expected = quantiles_of(lines, np.ones(rows), 5, CUTS)
    assert_array_equal(quantiles_of(lines, None, 5, CUTS), expected)


@pytest.mark.parametrize("rows", [1, 37, 1001])
def test_shares_of_bins_are_those_of_a_binary_search(rows):
    random = np.random.default_rng(rows)
    numbers, weights = random.integers(-3, 4, (rows, 3)) / 2, random.random(rows)
    numbers[random.random(numbers.shape) < [0, 0.3, 1]] = np.nan
    edges = np.sort(random.integers(-8, 9, (3, len(CUTS))) / 4, axis=1)
    codes = random.integers(-2, 2, (rows, 1), np.int32)
    bins = [
        np.where(np.isnan(column), 0, 1 + own.searchsorted(column))
        for column, own in zip(numbers.T, edges, strict=True)
    ]
    totals = [np.bincount(each, weights, BINS) for each in bins]
    totals.append(np.bincount((codes[:, 0] + 1) % 4, weights, 4))
    shares = bin_shares(numbers, codes, edges, starts_of([BINS, BINS, BINS, 4]), weights)
    assert_allclose(shares, np.concatenate(totals) / weights.sum(), rtol=1e-10, atol=0)
