"""Slots, counts and lookups beside NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesift.table.block import Block
from bayesift.table.grid import Axis, Grid


@pytest.mark.parametrize("rows", [1, 7, 700])
def test_slots_equal_a_binary_search(rows):
    random = np.random.default_rng(rows)
    normal = np.sort(random.normal(size=100))
    extreme = np.array([-1.7e308, -1.0, 0.0, 5e-324, 1.7e308])
    edges = [normal, np.exp(9 * normal), 1e12 + np.arange(9.0), normal[:1], normal[:0], extreme]
    values = [np.r_[cuts, np.nextafter(cuts, -np.inf), np.nan, 1e300, -1e300] for cuts in edges]
    numbers = np.column_stack([random.choice(each, rows) for each in values])
    grid = Grid.of_axes([Axis(at, len(cuts) + 2, cuts) for at, cuts in enumerate(edges)])
    for slots, cuts, line in zip(grid.slots(Block(rows, [numbers])), edges, numbers.T, strict=True):
        assert_array_equal(slots, np.where(np.isnan(line), 0, cuts.searchsorted(line, "right") + 1))


@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize("count", [1, 4, 6])
def test_counts_and_lookups_follow_the_places(classes, count):
    random = np.random.default_rng(0)
    tables = ((0, 1), (2,), (2, 0, 1), (1,), (1, 2), (0,))[:count]
    grid = Grid((Axis(0, 3), Axis(1, 4), Axis(2, 5)), tables)
    block = Block(50, [], [random.integers(-1, [2, 3, 4], (50, 3))])
    slots, labels = grid.slots(block), random.integers(classes, size=50, dtype=np.int32)
    pairs = zip(tables, grid.shapes, strict=True)
    within = [np.ravel_multi_index(slots[list(table)], shape) for table, shape in pairs]
    places = np.transpose(within) + grid.starts[:-1]
    assert_array_equal(grid.locate(block), places)

    values, out = random.normal(size=(grid.starts[-1], classes)), np.zeros((50, classes))
    grid.layout.look_up(slots, values, out)
    assert_allclose(out, values[places].sum(axis=1))

    weights, (counts, expected) = random.random(50), np.zeros((2, classes, len(values)))
    grid.layout.add_counts(slots, labels, weights, counts)
    np.add.at(expected, (labels[:, None], places), weights[:, None])
    assert_allclose(counts, expected)
