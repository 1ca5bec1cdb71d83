"""Rows of the units that a model was fitted to are never taken as fresh."""

import pickle
from copy import deepcopy

import numpy as np
import polars as pl
import pytest

import bayesift as bs
from bayesift.table.checks.units import name_hashes

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def visits(first=0, seed=0, each=3, spread=0.7):
    """Noise, which a model can only fit by recognising the 40 subjects from the `first`."""
    unit = first + np.arange(40 * each) // each
    X = np.random.default_rng(99).normal(size=(200, 60))[unit]
    X += spread * np.random.default_rng(seed).normal(size=X.shape)
    return X, unit % 2, unit


def frame(X, y, unit):
    return pl.DataFrame(X).with_columns(y=y, patient_id=pl.Series([f"P{n}" for n in unit]))


def test_new_visits_of_training_subjects_leave_a_model_of_noise_unsure():
    model = bs.NaiveBayes().fit(frame(*visits()), "y")
    later, others = frame(*visits(seed=1)), frame(*visits(100, seed=2))

    def certainty(**told):
        calibrated = deepcopy(model).calibrate(later, "y", **told)
        return calibrated.predict_proba(others).max(axis=1).mean()

    assert certainty() == certainty(fresh=False) < 0.7 < certainty(fresh=True)
    known, told = (deepcopy(model).calibrate(others, "y", fresh=each) for each in (None, True))
    np.testing.assert_array_equal(known.predict_proba(later), told.predict_proba(later))


def test_it_asks_where_names_are_absent_or_may_be_reused():
    (X, y, unit), (later, _, _) = visits(), visits(seed=1)
    model = bs.NaiveBayes().fit(X, y, groups=unit)
    for groups in (unit, None):
        with pytest.raises(bs.InputError, match="fresh=True"):
            model.calibrate(later, y, groups)
    assert model.calibrate(*visits(100)).model_.calibration
    once = bs.NaiveBayes().fit(frame(*visits(each=1)), "y")
    with pytest.raises(bs.InputError, match="name of a training subject"):
        once.calibrate(frame(*visits(seed=1)), "y")


@pytest.mark.parametrize("each", [1, 3])
def test_it_asks_about_replicates_without_names(each):
    model = bs.NaiveBayes().fit(*visits(each=each, spread=0.2)[:2])
    with pytest.raises(bs.InputError, match="nearly equal training rows"):
        model.calibrate(*visits(seed=1, spread=0.2)[:2])
    assert model.calibrate(*visits(100, spread=0.2)[:2]).model_.calibration


def test_a_table_that_was_oversampled_before_its_split_has_no_fresh_part():
    random = np.random.default_rng(0)
    rows = random.permutation(np.r_[np.arange(400), 400 + random.integers(40, size=400)])
    X, y = random.normal(size=(440, 8))[rows], rows // 400
    model = bs.QuadraticDiscriminant().fit(X[:500], y[:500])
    known, told = (deepcopy(model).calibrate(X[500:], y[500:], fresh=f) for f in (None, False))
    np.testing.assert_array_equal(known.predict_proba(X), told.predict_proba(X))


def test_a_pickle_has_no_trace_of_names_or_values():
    table = frame(*(rows := visits()))
    pickled = pickle.dumps(bs.NaiveBayes().fit(table, "y"))
    assert rows[0][0, 0].tobytes() not in pickled
    assert name_hashes(table["patient_id"])[0].tobytes() not in pickled
    with pytest.raises(bs.InputError, match="fresh=True"):
        pickle.loads(pickled).calibrate(frame(*visits(seed=1)), "y")
