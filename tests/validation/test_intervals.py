"""The intervals and the calibration line, against R and against truths that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtri
from sklearn.base import BaseEstimator, ClassifierMixin

import bayesift as bs
from bayesift.validation.tested_rows import TestedRows

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


class Stated(ClassifierMixin, BaseEstimator):
    """Its one column is the probability."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return self.classes_[1 * (X[:, 0] >= 0.5)]


def stated(rows):
    """Overconfident probabilities with ties, and the truth. No random generator is involved."""
    first, second = (np.arange(1, rows + 1) * step % 1 for step in (0.5**0.5, 3**0.5))
    odds = 1.5 * ndtri(first) - 0.5
    return expit(1.4 * odds + 0.3).round(2).clip(0.01, 0.99), 1 * (second < expit(odds))


def evaluated(p, y, **options):
    return bs.evaluate(Stated(), [[0.1], [0.9]], [0, 1], test=(p[:, None], y), **options)


# From R 4.5.3 with pROC 1.19.1, on `stated`: auc, var and ci.auc of roc(y, p); binom.test of the
# four rates at 0.5; the slope of glm(y ~ qlogis(p), binomial), and the intercept with it as offset.
R = {
    60: {
        "auc": 0.8498168,
        "variance": 0.002890173683,
        "delong": [0.744448528, 0.955185171],
        "rates": [
            [0.528340172, 0.917824124],
            [0.578726116, 0.869623201],
            [0.405707535, 0.797739756],
            [0.68943427, 0.950471545],
        ],
        "line": [0.917662447, -0.634924543],
    },
    400: {
        "auc": 0.8149452,
        "variance": 0.0004467026533,
        "delong": [0.773520689, 0.856369704],
        "rates": [
            [0.620716007, 0.765991819],
            [0.697461191, 0.810813151],
            [0.592895412, 0.738386774],
            [0.721315197, 0.832633161],
        ],
        "line": [0.73054955, -0.200267969],
    },
    5000: {
        "auc": 0.8138243,
        "variance": 3.621261319e-05,
        "delong": [0.802029873, 0.825618791],
        "rates": [
            [0.684524249, 0.724423348],
            [0.748852648, 0.779831682],
            [0.656194216, 0.696262978],
            [0.772153345, 0.802482889],
        ],
        "line": [0.718734163, -0.210416954],
    },
}


@pytest.mark.parametrize("rows", R)
def test_the_figures_are_those_of_r(rows):
    result, expected = evaluated(*stated(rows)), R[rows]
    assert_allclose(result.auc, expected["auc"], atol=1e-7)
    assert_allclose(result._rows.auc_variance.variance, expected["variance"], rtol=1e-8)
    # pROC's interval is symmetric, and ours leans toward a half, by a term in 1 / rows.
    assert_allclose(result.auc_interval, expected["delong"], atol=2.5 / rows)
    assert_allclose([*result.intervals.values()], expected["rates"], rtol=1e-7)
    line = result.calibration_slope, result.calibration_intercept
    assert_allclose(line, expected["line"], atol=1e-6)


def binormal(random, cases, controls, auc, replicates=1, sites=0):
    """Rows whose true sensitivity is 85%. Replicates or sites share a part of their noise."""
    labels = np.repeat(np.int32([1, 0]), [cases, controls]).repeat(replicates)
    noise, groups = random.normal(size=len(labels)), None
    if replicates > 1:
        groups = np.arange(cases + controls, dtype=np.int32).repeat(replicates)
        noise = 0.6 * noise + 0.8 * random.normal(size=cases + controls)[groups]
    if sites:
        groups = random.integers(sites, size=len(labels), dtype=np.int32)
        noise = 0.8**0.5 * noise + 0.2**0.5 * random.normal(size=(sites, 2))[groups, labels]
    scores = noise + 2**0.5 * ndtri(auc) * labels
    decisions = np.int32(scores > 2**0.5 * ndtri(auc) - ndtri(0.85))
    return TestedRows(np.column_stack([-scores, scores]), labels, decisions, groups=groups)


@pytest.mark.parametrize(
    "design",
    [(10, 10, 0.8), (15, 15, 0.98), (20, 200, 0.7), (12, 12, 0.85, 6), (150, 150, 0.8, 1, 6)],
    ids=["small", "nearly perfect", "rare", "replicates", "sites"],
)
def test_the_intervals_cover_the_truth(design):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        rows = binormal(random, *design)
        cases, right = rows.labels == 1, rows.decisions == rows.labels
        areas, rates = rows.auc_interval, rows.interval(right[cases].mean(), cases, right)
        covered.append([areas[0] <= design[2] <= areas[1], rates[0] <= 0.85 <= rates[1]])
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.parametrize("spread", [3, 6])
def test_the_auc_is_covered_where_few_cases_are_widely_spread(spread):
    random, labels, covered = np.random.default_rng(0), np.int32(np.arange(215) < 15), 0
    for _ in range(400):
        scores = random.normal(labels * ndtri(0.9) * np.hypot(1, spread), spread**labels)
        low, high = TestedRows(np.column_stack([-scores, scores]), labels, labels).auc_interval
        covered += low <= 0.9 <= high
    assert covered >= 0.92 * 400


def test_copies_of_a_row_narrow_no_interval():
    p, y = stated(150)
    X, copies = np.column_stack([p]), np.arange(150).repeat(8)
    once, often = bs.evaluate("lda", X, y), bs.evaluate("lda", X[copies], y[copies], groups=copies)
    assert_allclose(often.auc_interval, once.auc_interval, atol=0.015)
    for name, interval in once.intervals.items():
        assert np.ptp(often.intervals[name]) == pytest.approx(np.ptp(interval), rel=0.15)
    widths = [np.ptp(each.calibration_intervals["slope"]) for each in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_a_perfect_ranking_keeps_a_width_and_has_no_slope():
    result = evaluated(np.linspace(0.05, 0.95, 20), np.arange(20) // 10)
    assert (result.auc, result.auc_interval[1]) == (1, 1)
    assert 0.7 < result.auc_interval[0] < 0.9
    assert np.isnan(result.calibration_slope)


def test_predictive_values_at_given_priors_are_covered():
    random, covered = np.random.default_rng(0), []
    y = np.arange(120) % 2
    X = ndtri((np.arange(120) // 2 + 0.5) / 60)[:, None] + 2.5 * y[:, None]
    options = {"priors": [0.95, 0.05], "threshold": 0.05}
    for _ in range(150):  # the threshold is the midpoint, 1.25 from either class
        new = random.normal(size=(120, 1)) + 2.5 * y[:, None]
        intervals = bs.evaluate("lda", X, y, test=(new, y), **options).intervals
        truths = {"positive_predictive_value": 0.3082, "negative_predictive_value": 0.99382}
        covered.append([intervals[n][0] <= truth <= intervals[n][1] for n, truth in truths.items()])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_many_classes_have_an_interval_and_thresholds_for_each():
    random, y = np.random.default_rng(0), np.arange(240) % 3
    X = random.normal(size=(240, 3)) + np.eye(3)[y]
    tests = (random.normal(size=(240, 3)) + np.eye(3)[y] for _ in range(120))
    results = [bs.evaluate("lda", X, y, test=(new, y)) for new in tests]
    truth = np.mean([result.auc for result in results])
    assert 0.9 <= np.mean([r.auc_interval[0] <= truth <= r.auc_interval[1] for r in results]) < 1
    assert results[0].intervals == {}
    assert results[0].thresholds["class"].unique().sort().to_list() == [0, 1, 2]
