import numpy as np
import pytest
from sklearn.datasets import load_wine

from bayesift.recipes.catalogue import model_class


@pytest.mark.parametrize("name", ["selective", "weighted", "grouped", "tan", "aode"])
def test_one_absurd_value_rates_a_row_under_every_real_one(name):
    X, y = load_wine(return_X_y=True)
    model = model_class(name, "estimators", "")().fit(X, y)
    real, steps = model.score_samples(X), np.eye(X.shape[1]) * X.std(axis=0)
    for sign in (1, -1):
        far, farther = (model.score_samples(X[0] + sign * size * steps) for size in (100, 1e6))
        assert (farther < far).all()
        assert far.max() < real.min()
    assert np.isfinite(model.score_samples(np.array([[np.nan] * 13, [1e308] * 13]))).all()
