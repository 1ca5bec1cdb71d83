"""Each distribution against an independent calculation."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_iris
from sklearn.naive_bayes import BernoulliNB, CategoricalNB

from bayesift import InputError, NaiveBayes
from bayesift.table.labelled import Labelled
from bayesift.terms.binning import quantile_edges, supervised_edges
from bayesift.terms.distributions.kernel import MOST_KNOTS

DRAWS = {
    "uniform": lambda random, y: random.uniform(-y, 2 + y),
    "exponential": lambda random, y: random.exponential(1 + 2 * y),
    "log-normal": lambda random, y: random.lognormal(y / 2, 1),
    "gamma": lambda random, y: random.gamma(2 + y, 3),
    "student-t": lambda random, y: y + random.standard_t(2.5, len(y)),
    "poisson": lambda random, y: random.poisson(2 + 2 * y),
    "normal": lambda random, y: random.normal(y, 1 + y / 2),
    "bernoulli": lambda random, y: random.random(len(y)) < 0.2 + y / 4,
    "categorical": lambda random, y: np.array([10, 70, 25, 40])[random.binomial(3, 0.3 + y / 5)],
    "kernel": lambda random, y: random.normal(y + 8 * random.integers(2, size=len(y))),
}
FITS = {
    "uniform": lambda own: stats.uniform(own.min() - 1e-12, np.ptp(own) + 2e-12),
    "exponential": lambda own: stats.expon(0, own.mean()),
    "log-normal": lambda own: stats.lognorm(np.log(own).std(ddof=1), 0, np.exp(np.log(own).mean())),
    "gamma": lambda own: stats.gamma(*stats.gamma.fit(own, floc=0)),
    "student-t": lambda own: stats.t(*stats.t.fit(own)),
}


def drawn(names, rows, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    return np.column_stack([DRAWS[name](random, y) for name in names]).astype(float), y


def joint(log_density, X, y, new):
    """Rows x classes, from log_density(a class's values, new values)."""
    return np.column_stack(
        [np.log(np.mean(y == k)) + sum(map(log_density, X[y == k].T, new.T)) for k in np.unique(y)]
    )


def exact_kernel(own, new):
    spread = min(own.std(ddof=1), stats.iqr(own) / 1.34) or own.std(ddof=1)
    width = 0.9 * spread * len(own) ** -0.2
    return logsumexp(-0.5 * ((new[:, None] - own) / width) ** 2, axis=1) - np.log(
        len(own) * width * np.sqrt(2 * np.pi)
    )


@pytest.mark.parametrize("name", FITS)
def test_textbook_estimates_equal_scipys(name):
    X, y = drawn([name] * 2, 600)
    model = NaiveBayes(distributions=name, shrinkage=0).fit(X, y)
    wanted = joint(lambda own, new: FITS[name](own).logpdf(new), X, y, X)
    tolerance = 2e-3 if name == "student-t" else 1e-9
    assert np.abs(model.predict_proba(X) - softmax(wanted, axis=1)).max() < tolerance
    assert np.abs(model.score_samples(X) - logsumexp(wanted, axis=1)).max() < 10 * tolerance


@pytest.mark.parametrize("name", [*FITS, "kernel"])
def test_default_densities_integrate_to_one(name):
    X, y = drawn([name], 60)
    grid = np.sinh(np.linspace(1e-9 if X.min() > 0 else -9, 9, 100_001))
    density = np.exp(NaiveBayes(distributions=name).fit(X, y).score_samples(grid[:, None]))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("case", ["poisson_laplace0", "poisson_laplace1", "multinomial_laplace1"])
def test_counts_equal_r(shared, case):
    wanted = json.loads((shared / "reference/nb_counts.json").read_text())["cases"][case]
    table = pl.read_csv(shared / "reference/counts.csv")
    X, y = table.drop("class"), table["class"]
    model = NaiveBayes(distributions=case.split("_")[0], alpha=wanted["laplace"]).fit(X, y)
    assert np.abs(model.predict_proba(X) - wanted["posterior"]).max() < 1e-9


def test_counts_have_the_probabilities_of_their_laws():
    X, y = drawn(["poisson"] * 3, 200)
    wanted = joint(lambda own, new: stats.poisson(own.mean()).logpmf(new), X, y, X)
    model = NaiveBayes(distributions="poisson", alpha=0).fit(X, y)
    assert np.allclose(model.score_samples(X), logsumexp(wanted, axis=1))
    model = NaiveBayes(distributions="multinomial", alpha=0).fit(X, 0 * y)
    law = stats.multinomial(X.sum(axis=1), X.sum(axis=0) / X.sum())
    assert np.allclose(model.score_samples(X), law.logpmf(X))


@pytest.mark.parametrize(("name", "target"), [("wine", 0), ("iris", 4)])
def test_kernel_equals_the_exact_one_of_r(shared, name, target):
    wanted = json.loads((shared / "reference/nb_kernel.json").read_text())["cases"][name]["exact"]
    table = pl.read_csv(shared / f"data/{name}.data", has_header=False).drop_nulls()
    X, y = table.drop(table.columns[target]), table[:, target]
    found = NaiveBayes(distributions="kernel").fit(X, y).predict_proba(X)
    assert np.abs(found - wanted["posterior"]).max() < 2e-4


@pytest.mark.parametrize("rows", [30, 3000])
def test_kernel_is_exact_on_new_rows_of_any_shape(rows):
    X, y = drawn(DRAWS, rows)
    X[0, 0], X[:, 1] = 1e10, X[:, 1] + 1e9
    new = drawn(DRAWS, 300, seed=1)[0] * 1.2
    new[:, 1] += 1e9
    found = NaiveBayes(distributions="kernel").fit(X, y).predict_proba(new)
    assert np.abs(found - softmax(joint(exact_kernel, X, y, new), axis=1)).max() < 1e-3


def test_kernel_is_exact_in_a_long_tail():
    X, y = drawn(["log-normal"], 20_000)
    X, new = X**3, drawn(["log-normal"], 200, seed=1)[0] ** 3
    found = NaiveBayes(distributions="kernel").fit(X, y).predict_proba(new)
    assert np.abs(found - softmax(joint(exact_kernel, X, y, new), axis=1)).max() < 1e-3


def test_kernel_does_not_grow_with_the_rows():
    def knots(X, y):
        return len(NaiveBayes(distributions="kernel").fit(X, y).model_.forms[0].origins)

    assert knots(*drawn(["normal"], 200_000)) < 3 * knots(*drawn(["normal"], 500))
    X, y = drawn(["student-t"], 100_000)
    assert knots(X**5, y) <= MOST_KNOTS + 2
    model = NaiveBayes(distributions="kernel").fit(X**5, y)
    assert model.score_samples(np.sinh(np.linspace(-30, 30, 5000))[:, None]).max() < 3


def test_student_t_ignores_an_outlier():
    X, y = drawn(["student-t"], 9000)
    clean = NaiveBayes(distributions="t").fit(X, y).predict_proba(X[1:50])
    X[0] = 1e10
    assert (
        np.abs(NaiveBayes(distributions="t").fit(X, y).predict_proba(X[1:50]) - clean).max() < 0.03
    )


def test_gamma_of_a_narrow_column_is_normal():
    X, y = drawn(["normal"], 300)
    found = NaiveBayes(distributions="gamma").fit(X + 1e6, y).predict_proba(X + 1e6)
    assert np.abs(found - NaiveBayes().fit(X, y).predict_proba(X)).max() < 1e-3


@pytest.mark.parametrize("name", ["log-normal", "gamma"])
def test_zeros_have_a_probability_of_their_own(name):
    X, y = drawn([name], 300)
    X[(y == 0) & (X[:, 0] < np.median(X))] = 0
    model = NaiveBayes(distributions=name).fit(X, y)
    shares = np.array([((X[y == k] == 0).sum() + 1) / ((y == k).sum() + 2) for k in range(3)])
    shares *= model.class_prior_
    assert np.allclose(model.predict_proba([[0.0]]), shares / shares.sum())


def test_beyond_every_range_the_nearer_uniform_wins():
    X, y = np.r_[0:1:20j, 5:6:20j][:, None], np.repeat([0, 1], 20)
    assert NaiveBayes(distributions="uniform").fit(X, y).predict([[-1], [7]]).tolist() == [0, 1]


@pytest.mark.parametrize("spell", [lambda x: x, lambda x: x**3 - 3, lambda x: x / 8 + 1e9])
def test_codes_equal_scikit_learns_categories(spell):
    random = np.random.default_rng(0)
    y = random.integers(3, size=5000)
    X = random.binomial(4, 0.3 + y[:, None] / 5, (5000, 4))
    X[1, 2] = 5  # too rare for a glance to see
    model = NaiveBayes(distributions="categorical", alpha=0.5).fit(spell(X), y)
    wanted = CategoricalNB(alpha=0.5).fit(X, y).predict_proba(X)
    assert np.abs(model.predict_proba(spell(X)) - wanted).max() < 1e-12
    assert np.allclose(
        model.predict_proba(spell(np.array([[0.5, -9, 7, 1e9]]))), model.class_prior_
    )


@pytest.mark.parametrize("make", [np.asarray, pl.DataFrame])
def test_booleans_equal_scikit_learns_bernoulli(make):
    X, y = drawn(["bernoulli"] * 4, 100)
    X = X > 0
    X[:, 0] = False
    found = NaiveBayes(distributions="bernoulli").fit(make(X), y).predict_proba(make(~X))
    assert np.abs(found - BernoulliNB().fit(X, y).predict_proba(~X)).max() < 1e-12


def test_supervised_edges_of_iris():
    edges = supervised_edges(Labelled.of(*load_iris(return_X_y=True)))
    assert np.allclose(edges, [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]])


def test_noise_gets_no_cut_and_a_common_value_gets_two():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 1)) * (random.random((30_000, 1)) < 0.6)
    data = Labelled.of(X, random.integers(3, size=len(X)))
    assert len(supervised_edges(data)[0]) == 0
    assert (np.abs(quantile_edges(data, [0], 10)[0]) < 0.01).sum() == 2


@pytest.mark.parametrize("seed", range(3))
def test_auto_finds_the_distribution_that_drew_each_column(seed):
    X, y = drawn(DRAWS, 3000, seed)
    table = pl.DataFrame(X, list(DRAWS)).with_columns(text=pl.Series(y.astype(str)))
    chosen = NaiveBayes(distributions="auto").fit(table, y).model_.details["distributions"]
    assert chosen.pop("kernel") in ("kernel", "bins")  # two humps, which no formula here has
    assert chosen == {name: name for name in DRAWS if name != "kernel"} | {"text": "categorical"}


def test_auto_keeps_groups_together():
    random = np.random.default_rng(0)
    groups = np.arange(60).repeat(30)
    y = groups % 2
    X = (random.normal(size=60)[groups] + random.normal(0, 1e-4, len(y)))[:, None]

    def choice(groups):
        model = NaiveBayes(distributions="auto").fit(X, y, groups=groups, find_units=False)
        return model.model_.details["distributions"]["x1"]

    assert choice(None) in ("bins", "kernel")
    assert choice(groups) not in ("bins", "kernel")


def test_a_mapping_goes_by_name_or_position_in_any_spelling():
    X, y = drawn(["gamma", "normal", "student-t", "poisson"], 300)
    table = pl.DataFrame(X, list("abcd"))
    settings = (
        {"a": "LogNormal", "c": "t", "d": "kde"},
        {0: "log_normal", 2: "Student's t", -1: "kernel"},
        ["log-normal", "gaussian", "student-t", "kernel"],
    )
    models = [NaiveBayes(distributions=setting).fit(table, y) for setting in settings]
    parts = [
        NaiveBayes(distributions=name, priors="equal").fit(x, y).predict_log_proba(x)
        for name, x in zip(settings[2], np.split(X, 4, axis=1), strict=True)
    ]
    wanted = softmax(sum(parts) + np.log(models[0].class_prior_), axis=1)
    for model in models:
        assert np.allclose(model.predict_proba(table), wanted)
        assert model.model_.details["distributions"]["b"] == "normal"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("gama", "Did you mean 'gamma'"),
        (3, "Give a distribution's name"),
        ({"wieght": "gamma"}, "Did you mean 'weight'"),
        ({2: "gamma"}, "Positions run from 0 to 1"),
        ({"weight": "gamma", 0: "t"}, "'weight' twice"),
        ({"colour": "gamma"}, "'colour' holds 3 categories"),
        (["gamma"], "lists 1 names"),
        ("poisson", "column 'weight' holds -1"),
    ],
)
def test_a_mistake_is_named(setting, message):
    table = pl.DataFrame({"weight": [-1, 2, 3], "colour": ["red", "blue", "green"]})
    with pytest.raises(InputError, match=message):
        NaiveBayes(distributions=setting).fit(table, [0, 1, 1])


def test_the_default_imports_no_other_distribution():
    code = (
        "import sys; from bayesift.recipes.naive import *;"
        "NaiveBayesRecipe().plan(Labelled.of([[1.0], [2.0]], [0, 1]));"
        "assert not [m for m in sys.modules if 'bayesift' in m and 'distributions' in m]"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
