"""The check for drift: its words, its arithmetic, and how seldom it cries wolf."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from loans import broken, findings, loans, notices
from scipy.stats import hypergeom

import bayesift as bs
from bayesift.model.drift import log_fisher

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def model():
    return bs.NaiveBayes().fit(loans(2000), "default")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("income") / 1000, "about 1/1,000 of those in training, as if in another unit"),
        (pl.col("income") * 12, "times those in training, as if in another unit"),
        (pl.col("years") * 100, "about 100 times"),
        (pl.col("debt") + 5, "Values are higher"),
        (pl.col("noise") - 1, "Values are lower"),
        (pl.col("noise") * 2, "more spread out"),
        (pl.col("debt") * 0, "Every value is 0"),
        (pl.when(ROW < 0).then("debt"), "It is empty"),
        (pl.when(ROW % 2 == 0).then("debt"), "missing in 50% of rows, against 0% in training"),
        (pl.col("years").fill_null(-99) * (ROW % 2), "The value 0 fills 5"),
        (pl.col("years").fill_null(-999), "The value -999 fills"),
        (
            pl.col("term").replace("60 months", "60m"),
            "'60 months' seems to have been renamed '60m'",
        ),
        (pl.when(ROW % 5 > 0).then("purpose").otherwise(pl.lit("boat")), "20% of rows: 'boat'"),
        (pl.col("purpose").replace("car", "house"), "Few rows or none have 'car'"),
        (pl.when(ROW % 2 > 0).then("purpose").otherwise(pl.lit("car")), "The level 'car' has 6"),
    ],
)
def test_a_change_is_named(model, change, words):
    (finding,) = findings(bs.assess(model, loans(1000, 1).with_columns(change))).values()
    assert words in finding


def test_the_score_is_the_psi(model):
    old, new = loans(2000), loans(1000, 1, rate=0.7)
    scores = dict(bs.assess(model, new).drift.select("column", "score").rows())
    cuts = np.quantile(old["debt"], [0.02, *np.arange(1, 10) / 10, 0.98])
    for name, bins in ("debt", cuts.searchsorted), ("term", lambda each: each == "60 months"):
        p, q = (np.bincount(bins(each[name].to_numpy())) / len(each) for each in (old, new))
        assert scores[name] == pytest.approx((q - p) @ np.log(q / p), rel=0.03)


def test_the_bound_is_just_over_fishers_p_value():
    random = np.random.default_rng(0)
    n, m = random.integers(1, 300, (2, 2000))
    a, c = random.binomial(n, 0.2), random.binomial(m, random.random(2000))
    exact = np.where(
        c / m > a / n, hypergeom.logsf(c - 1, n + m, a + c, m), hypergeom.logcdf(c, n + m, a + c, m)
    )
    excess = log_fisher(a / n, n * 1.0, c / m, m * 1.0) - exact
    assert excess.min() > -0.01
    assert excess[exact < np.log(0.005)].max() < 0.15


def awkward(random, units, columns, size):
    """Heavy tails, counts, rare flags, missing values and many levels, alike within a group."""
    shared = random.normal(size=(units, columns)).repeat(size, axis=0)
    z = 0.9 * shared + 0.44 * random.normal(size=shared.shape)
    kinds = (
        lambda z: np.exp(3 * z),
        lambda z: (z > 2) * 1.0,
        lambda z: np.where(z > 1, np.nan, z.round()),
        lambda z: np.char.add("level ", (z * 4).astype(int).astype(str)),
    )
    return pl.DataFrame({f"c{at}": kinds[at % 4](z[:, at]) for at in range(columns)})


@pytest.mark.parametrize(
    ("trained", "new", "columns", "size"),
    [(12, 500, 8, 1), (60, 60, 60, 1), (1000, 1, 20, 1), (20, 10, 8, 20), (100, 1, 8, 10)],
)
def test_fresh_rows_seldom_raise_an_alarm(trained, new, columns, size):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        groups = np.arange(trained).repeat(size)
        model = bs.NaiveBayes().fit(
            awkward(random, trained, columns, size),
            groups % 2,
            groups=groups,
            keep=[f"c{at}" for at in range(columns)],
        )
        for _ in range(2):
            alarms += bs.assess(model, awkward(random, new, columns, size)).drift["drifted"].any()
    assert alarms <= 2


def test_a_few_sites_as_groups_do_not_blind_the_check():
    model = bs.NaiveBayes().fit(loans(2000), "default", groups=np.arange(2000) % 5)
    assert "income" in findings(bs.assess(model, broken(loans(300, 1))))


def test_weights_that_balance_the_classes_are_no_drift():
    table = loans(3000, rate=0.05)
    weights = np.where(table["default"] == "yes", 19, 1)
    model = bs.NaiveBayes().fit(table, "default", sample_weight=weights)
    assert not findings(bs.assess(model, loans(3000, 1, rate=0.05)))


def test_weights_that_count_rows_are_counted():
    table = loans(3000).with_columns(pl.col("debt") // 10).select("debt", "term", "default")
    counted = table.group_by(table.columns, maintain_order=True).len()
    model = bs.NaiveBayes().fit(counted, "default", sample_weight="len")
    assert bs.assess(model, table).drift["score"].max() < 0.02


def test_single_precision_is_no_drift():
    X = np.random.default_rng(0).choice([0.1, 0.7, 1.3], (2000, 2), p=[0.1, 0.3, 0.6])
    model = bs.NaiveBayes().fit(X, np.arange(2000) % 2)
    assert bs.assess(model, X.astype(np.float32)).drift["score"].max() < 1e-9


def test_later_dates_are_no_drift_and_earlier_ones_are():
    def dated(start, seed):
        days = np.random.default_rng(seed).integers(0, 300, 500).tolist()
        return loans(500, seed).with_columns(day=pl.Series([start + timedelta(d) for d in days]))

    model = bs.NaiveBayes().fit(dated(date(2024, 1, 1), 0), "default", keep="day")
    assert not findings(bs.assess(model, dated(date(2025, 1, 1), 1)))
    assert "median is 1970-" in findings(bs.assess(model, dated(date(1970, 1, 1), 1)))["day"]


def test_a_part_of_the_training_period_is_no_drift():
    days = pl.date_range(date(2020, 1, 1), date(2024, 1, 1), eager=True)
    table = loans(len(days), 0).with_columns(day=days)
    model = bs.NaiveBayes().fit(table, "default", keep="day")
    assert not notices(model.predict, table[:20])
    assert not notices(model.predict, table[300:600])
    assert "Dates are earlier" in notices(
        model.predict, table[:300].with_columns(pl.col("day").dt.offset_by("-3y"))
    )


def test_predict_tells_of_gross_breaks_once(model, shell):
    new = broken(loans(200, 1))
    model.save("m.bayes")
    new.write_csv("new.csv")
    told = [notices(model.predict, table) for table in (new, new.lazy(), "new.csv")]
    told += [notices(model.decide, new), " ".join(shell("predict m.bayes new.csv").err.split())]
    for each in told:
        assert [each.count(name) for name in ("'income'", "'debt'", "'60m'")] == [1, 1, 1]
    assert not notices(model.predict, loans(200, 1).with_columns(pl.col("debt") + 2))


@pytest.mark.parametrize("rows", [30, 100_000])
def test_predict_checks_an_array_too(rows, tmp_path):
    X = np.random.default_rng(0).lognormal(size=(500 + rows, 4))
    model = bs.NaiveBayes().fit(X[:500], np.arange(500) % 2)
    model.save(tmp_path / "m")
    for each in model, bs.load(tmp_path / "m"):
        assert not notices(each.predict_proba, X[500:])
        assert "'x2': Values are about 1/" in notices(each.predict, X[500:] / [1, 1000, 1, 1])


@pytest.mark.parametrize("make", [bs.AutoBayes, bs.NaiveBayes])
def test_free_text_is_checked_for_its_length(make, tmp_path):
    def noted(seed):
        random, words = np.random.default_rng(seed), [f"word{at}" for at in range(50)]
        notes = [" ".join(random.choice(words, count)) for count in random.integers(5, 30, 300)]
        return loans(300, seed).with_columns(note=pl.Series(notes))

    make().fit(noted(0), "default", text="note").save(tmp_path / "m")
    model = bs.load(tmp_path / "m")
    assert not findings(bs.assess(model, noted(1)))
    cut = noted(1).with_columns(pl.col("note").str.head(20))
    assert "Texts are shorter: the median has 16 to 31" in findings(bs.assess(model, cut))["note"]
    assert "'note'" in notices(model.predict, cut)
    assert "empty" in findings(bs.assess(model, noted(1).with_columns(note=pl.lit(""))))["note"]


def test_one_row_with_a_new_level_is_told_of_unless_that_is_usual(model):
    row = loans(1, 1).row(0, named=True)
    assert "No value in column 'term'" in notices(model.predict, row | {"term": "60m"})
    towns = pl.Series(np.random.default_rng(0).geometric(0.03, 200)).cast(pl.String) + " town"
    many = bs.NaiveBayes().fit(loans(200).with_columns(town=towns), "default", keep="town")
    assert not notices(many.predict, row | {"town": "Elsewhere"})
    assert "'town'" in notices(many.predict, loans(50, 1).with_columns(town=pl.lit("Elsewhere")))


def test_one_subject_may_lack_a_column():
    subjects = np.arange(3000) // 30
    table = loans(3000).with_columns(pl.when(pl.Series(subjects % 5 > 0)).then("debt"))
    model = bs.NaiveBayes().fit(table, "default", groups=subjects)
    lacking = loans(3000, 1).with_columns(debt=None)
    assert not notices(model.predict, lacking[:30])
    assert "'debt'" in notices(model.predict, lacking)


def test_an_array_is_checked_where_a_column_with_missing_values_has_moved():
    random = np.random.default_rng(0)
    X, y = 100 + random.normal(size=(600, 3)), np.arange(600) % 2
    X[::25, 1] = np.nan
    model = bs.NaiveBayes().fit(X, y)
    with pytest.warns(bs.Notice, match="A column differs grossly from training. 'x2'"):
        model.predict(X + np.array([0, 3, 0]))


@pytest.mark.parametrize("shift", [0, 3, 6, 30])
def test_a_model_of_copied_rows_tells_the_same_before_and_after_saving(shift, tmp_path):
    model = bs.NaiveBayes().fit(pl.concat([loans(60)] * 10), "default")
    new = loans(300, 1).with_columns(pl.col("debt") + shift)
    told = notices(model.predict, new)
    model.save(tmp_path / "m.bayes")
    assert told == notices(bs.load(tmp_path / "m.bayes").predict, new)
    assert shift in (3, 6) or ("'debt'" in told) == bool(shift)
