import numpy as np
import pytest

from bayesift import AutoBayes, NaiveBayes
from bayesift.model.decision import Policy
from bayesift.table.encoding import conform
from bayesift.validation.held_out_recall import held_out_recall


def table(rows, classes, seed, signal=1.0, columns=4):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return random.normal(size=(rows, columns)) + signal * np.eye(classes, columns)[y], y


@pytest.mark.parametrize(
    ("classes", "rule"),
    [
        (2, {}),
        (2, {"threshold": 0.2}),
        (2, {"priors": [0.8, 0.2]}),
        (2, {"sensitivity": 0.9}),
        (4, {}),
        (4, {"priors": [0.4, 0.2, 0.2, 0.2]}),
    ],
)
def test_it_is_near_that_of_fresh_rows_and_not_above(classes, rule):
    model = NaiveBayes(calibrated=True).fit(*table(6000, classes, 0)).model_
    policy, (X, y) = Policy.of(model, **rule), table(40_000, classes, 1)

    decision = policy.decide(conform(X, model.schema)).decision
    for k, recall in enumerate(held_out_recall(policy)):
        true = (decision[y == k] == k).mean()
        assert recall.low < recall.share < true + 0.02
        assert (classes > 2 and rule) or recall.share > true - 0.08


def test_noise_is_not_flattered():
    model = NaiveBayes(calibrated=True).fit(*table(200, 2, 0, signal=0, columns=500)).model_
    assert sum(recall.low for recall in held_out_recall(Policy.of(model))) < 1


def test_it_is_not_known_without_a_calibration_or_under_costs():
    X, y = table(200, 2, 0)
    assert held_out_recall(Policy.of(NaiveBayes().fit(X, y).model_)) is None
    model = NaiveBayes(calibrated=True).fit(X, y).model_
    assert held_out_recall(Policy.of(model, costs=[[0, 1], [5, 0]])) is None


@pytest.mark.parametrize("classes", [2, 4])
def test_a_weak_auto_is_not_said_to_find_nothing(classes):
    model, (X, y) = AutoBayes().fit(*table(400, classes, 0, 0.5)), table(20_000, classes, 1, 0.5)
    true = np.bincount(y, model.predict(X) == y) / np.bincount(y)
    recalls = held_out_recall(Policy.of(model.model_))
    assert np.mean([each.share for each in recalls]) == pytest.approx(true.mean(), abs=0.07)
    assert all(each.low < share for each, share in zip(recalls, true, strict=True))
