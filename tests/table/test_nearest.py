import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bayesift.table import nearest as module
from bayesift.table.nearest import approaching_nearest, nearest, within


def points(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)).astype(np.float32)


@pytest.mark.parametrize("known", [9, 150, 1237, 40_000])
def test_the_nearest_are_those_of_all_distances(known):
    ours, theirs = points(60, 5), points(known, 5, seed=1)
    found, distances = nearest(ours, theirs, 9), cdist(ours, theirs)
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :9], rtol=1e-4)
    np.testing.assert_allclose(
        np.take_along_axis(distances, found.places, 1), found.distances, rtol=1e-5
    )


def test_points_within_reach():
    ours, theirs, reach = points(7, 4), points(500, 4, seed=1), np.linspace(0, 2, 7, dtype="f4")
    expected = (cdist(ours, theirs) <= reach[:, None]).any(axis=0)
    np.testing.assert_array_equal(within(ours, reach, theirs), expected)


def test_trees_approach_the_exact_neighbours_and_repeat_none(monkeypatch):
    ours, theirs = points(1500, 6), points(5000, 6, seed=1)
    exact = nearest(ours, theirs, 5)
    monkeypatch.setattr(module, "EXACT_PAIRS", 0)
    right = []
    for found in approaching_nearest(ours, theirs, 5):
        assert np.diff(np.sort(found.places)).all()
        right.append((found.places == exact.places).mean())
    assert right[0] < 0.9 < right[3]
    assert right[-1] > 0.999
