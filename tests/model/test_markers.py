"""A number that marked a missing value in training is one wherever a row is scored."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tables import numbers

from bayesift.recipes.catalogue import model_class


@pytest.mark.parametrize("name", ["naive", "tan"])
def test_a_marker_is_as_typical_and_as_unsure_as_nan(name, tmp_path):
    X, y = numbers(600, 4, 3)
    X[::20, 0] = -999
    lines = [f"{','.join(map(str, row))},{label}" for row, label in zip(X.tolist(), y, strict=True)]
    (path := tmp_path / "table.csv").write_text("\n".join(["a,b,c,d,y", *lines]))
    model = model_class(name, "estimators", "")(calibrated=True)
    model.fit(path, "y", missing=["-999"])
    marked, blank = X.copy(), X.copy()
    marked[:, :3], blank[:, :3] = -999, np.nan
    assert_array_equal(model.score_samples(marked), model.score_samples(blank))
    assert model.decide(marked, error_rate=0.1).equals(model.decide(blank, error_rate=0.1))
