"""The kernels, forms and stacking of AutoBayes, against plain reference versions."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge
from tables import mixed

import bayesift as bs
from bayesift.auto import logistic_regression, random_features
from bayesift.auto.feature_space import choose_points
from bayesift.auto.ridge import with_constant
from bayesift.auto.sample import draw_sample
from bayesift.compute import boosting
from bayesift.compute.oblivious_trees import add_leaf_values
from bayesift.fitting.credence import design_effect, gains_over
from bayesift.fitting.randomized_pca import randomized_pca
from bayesift.fitting.stacking import WEIGHT_PRECISION, stacking_weights
from bayesift.forms.boosted_trees import BoostedTrees
from bayesift.forms.discriminants import SOFTNESS, Quadratic
from bayesift.table.encoding import conform
from bayesift.table.labelled import Labelled
from bayesift.terms.binning import edges_of_sorted


@pytest.fixture(scope="module")
def fitted():
    """A model with trees, its trees, and new rows with missing values and a new level."""
    table, y = mixed(1500)
    model = bs.AutoBayes().fit(table, np.where(table["a"] * table["b"] > 2, "odd", y)).model_
    (trees,) = (form for form in model.forms[0].trusted if isinstance(form, BoostedTrees))
    new = mixed(60, seed=1)[0].with_columns(pl.col("colour").replace("red", "ochre"))
    return model, trees, conform(new, model.schema)


def test_trees_give_what_their_splits_say(fitted):
    _, form, block = fitted
    expected, out = np.zeros((2, len(block), 4))
    for splits, values in zip(form.splits.tolist(), form.values, strict=True):
        leaves = 0
        for source, threshold, codes, missing in (form.split(*line) for line in splits):
            if codes is None:
                x = block.numbers[:, source]
                leaves = 2 * leaves + np.where(np.isnan(x), missing, x >= threshold)
            else:
                code = block.codes[:, source]
                leaves = 2 * leaves + np.where(code < 0, missing, np.isin(code, codes))
        expected[:, 1:] += form.unit * values[:, leaves].T
    form.add_to(block, out)
    np.testing.assert_allclose(out, expected, atol=1e-10)


def test_trees_score_the_same_as_plain_python(fitted):
    _, form, block = fitted
    arguments = form.bin_mapper.read(block[:9]), form.splits, form.values, np.empty(9, np.uint8)
    compiled, plain = np.zeros((2, 3, 9), np.int32)
    add_leaf_values(*arguments, compiled)
    with np.errstate(over="ignore"):  # as wherever a kernel runs as plain Python
        add_leaf_values.__wrapped__(*arguments, plain)
    np.testing.assert_array_equal(plain, compiled)


def test_damaged_trees_are_refused(fitted):
    model, form, _ = fitted
    assert form.is_valid(model.schema, 4)
    for change in ({"splits": form.splits + [99, 0, 0]}, {"values": form.values[:, :, :2]}):  # noqa: RUF005
        assert not replace(form, **change).is_valid(model.schema, 4)


def test_edges_spend_one_bin_on_a_repeated_value():
    lines = np.array([np.r_[np.zeros(900), 1:101], np.r_[[1] * 5, [3] * 5, [np.nan] * 990]])
    inflated, few = edges_of_sorted(lines, 10)
    assert inflated[0] == 0.5
    assert len(inflated) >= 5
    assert few.tolist() == [2]


@pytest.mark.parametrize("seed", range(5))
def test_edges_take_weights_as_repeats_and_keep_to_their_bound(seed):
    random = np.random.default_rng(seed)
    values, weights = np.sort(random.normal(size=(1, 60))), random.choice([1, 1, 2, 30], 60)
    (weighted,) = edges_of_sorted(values, 24, reached=weights.cumsum(dtype=float)[None])
    (repeated,) = edges_of_sorted(values.repeat(weights, axis=1), 24)
    np.testing.assert_array_equal(weighted, repeated)
    (bounded,) = edges_of_sorted(values.repeat(weights, axis=1), 24, most=15)
    assert len(set(bounded) & set(repeated)) == len(bounded) == 15


def test_a_leaf_of_under_five_rows_has_no_value_of_its_own():
    leaves, values = np.repeat(np.uint8([0, 1]), [20, 4]), np.zeros((2, 2), np.float32)
    labels, weights = np.int32(leaves), np.ones(24, np.float32)
    shares, sums = np.full((2, 24), 0.5, np.float32), np.empty((6, 4), np.float32)
    boosting.fit_leaves(leaves, labels, weights, shares, 1.0, 1.0, sums, values)
    prior = boosting.BACK_OFF * (4 - 12) / (6 + 1)
    np.testing.assert_allclose(values, [[0, 0], [(prior - 10) / (5 + 1), prior]], rtol=1e-6)


def test_a_quadratic_is_the_softened_log_posterior():
    random = np.random.default_rng(0)
    means, roots = random.normal(size=(3, 2)), np.tril(random.random((3, 2, 2))) + np.eye(2)
    whitening, points = np.linalg.inv(roots), 3 * random.normal(size=(50, 2))
    form = Quadratic(
        whitening, (whitening @ means[..., None])[..., 0], np.linalg.slogdet(whitening)[1]
    )
    logs = [
        multivariate_normal(m, r @ r.T).logpdf(points) for m, r in zip(means, roots, strict=True)
    ]
    expected = -SOFTNESS * np.log1p(-log_softmax(logs, axis=0) / SOFTNESS)
    np.testing.assert_allclose(form.evidence(points), expected, atol=1e-10)


def test_a_missing_value_is_filled_from_the_other_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 1)) + 0.1 * random.normal(size=(500, 2))
    data = Labelled.of(X, np.arange(500) % 2)
    points = choose_points(draw_sample(data, random))
    filled = points.apply(conform(X * [1, np.nan], data.schema))
    assert np.abs(filled - points.apply(data.block))[:, 1].mean() < 0.15


def test_a_gain_that_one_group_brings_counts_once():
    labels, groups = np.arange(200, dtype=np.int32) % 2, np.arange(200) // 20
    gains = gains_over(np.full(2, 0.5), 3 * np.eye(2)[:, labels] * (groups == 0), labels)
    assert design_effect(gains, np.ones(200), groups) == pytest.approx(20)
    assert design_effect(gains, np.ones(200), np.arange(200)) == pytest.approx(1)


def test_weights_are_the_bounded_optimum():
    random, prior, prior_weights = (
        np.random.default_rng(0),
        np.array([0.5, 0.3, 0.2]),
        np.full(4, 0.25),
    )
    labels, row_weights = random.choice(3, 400, p=prior).astype(np.int32), random.random(400) + 0.5
    strengths = np.array([1, 0.5, -1, 0])[:, None, None]
    evidence = random.normal(size=(4, 3, 400)) + strengths * np.eye(3)[labels].T

    def loss(weights):
        logs = log_softmax(np.tensordot(weights, evidence, 1).T + np.log(prior), axis=1)
        return (
            WEIGHT_PRECISION / 2 * np.square(weights - prior_weights).sum()
            - row_weights @ logs[np.arange(400), labels]
        )

    weights = stacking_weights(evidence, labels, row_weights, prior, prior_weights)
    assert weights[2] == 0
    np.testing.assert_allclose(
        weights, minimize(loss, prior_weights, bounds=[(0, None)] * 4).x, atol=0.02
    )


def test_logistic_regression_converges_to_the_penalised_optimum(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    y = (X[:, :3] + random.gumbel(size=(400, 3))).argmax(axis=1)
    sample = draw_sample(Labelled.of(X, y, random.uniform(1, 2, 400)), random)
    design, _ = with_constant(sample.data.block.numbers)
    fits = logistic_regression.fit_logistic(sample, design)

    def loss(flat, weights):
        totals = np.bincount(sample.data.labels, weights) + 0.5
        logs = log_softmax(design @ flat.reshape(3, -1).T + np.log(totals), axis=1)
        penalty = logistic_regression.RIDGE / 2 * flat @ flat
        return penalty - weights @ logs[np.arange(400), sample.data.labels]

    for fold, fit in enumerate(fits):
        weights = sample.weights * (sample.folds != fold)
        assert loss(fit.ravel(), weights) < minimize(loss, np.zeros(15), (weights,)).fun + 0.05
    monkeypatch.setattr(logistic_regression, "MOST_STEPS", 1000)  # it stopped by its own test
    np.testing.assert_array_equal(logistic_regression.fit_logistic(sample, design), fits)


def test_randomized_pca_finds_the_leading_axes_and_no_empty_one():
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 3)) * [9, 5, 2] @ random.normal(size=(3, 500))
    assert randomized_pca(points, 10, random).shape == (500, 3)
    points += random.normal(size=points.shape)
    cosines = np.linalg.svd(points, full_matrices=False).Vh[:3] @ randomized_pca(points, 3, random)
    np.testing.assert_allclose(np.abs(cosines), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("levels", [2, 2000])
def test_ridge_in_single_precision_survives_collinear_features_and_a_heavy_outlier(levels):
    random = np.random.default_rng(0)
    X, weights = random.integers(levels, size=(2000, 1)) / levels, np.ones(2000)
    X[0], weights[0] = 5, 45
    y = (X[:, 0] + random.normal(size=2000) > 0.5).astype(int)
    sample = draw_sample(Labelled.of(X, y, weights), random)
    features = np.abs(sample.data.block.numbers * random.normal(size=384) - random.normal(size=384))
    design, origin = with_constant(features)
    ridge = random_features.RIDGE * origin[-1] ** 2
    fits = random_features._fit_ridge(sample, design.astype(np.float32), ridge)
    target = 4 * (sample.data.labels - sample.training_shares[-1, 1])
    exact = Ridge(ridge, fit_intercept=False).fit(design, target, sample.weights)
    np.testing.assert_allclose(design @ fits[-1, :, 1], exact.predict(design), atol=0.01)


@pytest.mark.parametrize("mask", [0, 1])
def test_a_cut_parts_every_slot_and_the_mask_routes_the_missing_one(mask):
    slots, leaves = np.arange(254, dtype=np.uint8)[None], np.empty(254, np.uint8)
    for cut in range(255):
        totals = np.zeros((1, 254), np.int32)
        add_leaf_values(slots, np.array([[[0, cut, mask]]]), np.int16([[[0, 1]]]), leaves, totals)
        assert totals[0].tolist() == [mask, *(slots[0, 1:] >= cut)]
