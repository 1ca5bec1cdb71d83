"""Spectra and omics: finding them, preprocessing them, and all that follows from the model."""

import numpy as np
import polars as pl
import pytest
from curves import spectra
from engines import ENGINES, score
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from sklearn.metrics import log_loss

import bayesift as bs
from bayesift.cli import main
from bayesift.fitting.spectra import FILTERS, fit_spectra
from bayesift.forms.spectra import LogRatios
from bayesift.model.explanation import importance
from bayesift.table.encoding import conform, encode
from bayesift.table.labelled import Labelled
from bayesift.table.spectra import find_spectra

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")

TABLE, Y = spectra()
NEW, NEW_Y = spectra(seed=1)


@pytest.fixture(scope="module")
def model():
    return bs.AutoBayes().fit(TABLE, Y)


def intensities(rows=80, seed=0):
    """Log-normal columns times each row's dilution. Ten of them differ by class."""
    random, y = np.random.default_rng(seed), np.arange(rows) % 2
    logs = (
        np.arange(150) % 7 + 0.4 * random.normal(size=(rows, 150)) + random.normal(size=(rows, 1))
    )
    logs[:, :10] += 0.6 * y[:, None]
    return pl.DataFrame(np.exp(logs).round(), [f"m{at}" for at in range(150)], orient="row"), y


def test_a_spectrum_is_found_between_other_columns_whatever_its_names():
    random = np.random.default_rng(0)
    others = random.normal(size=(90, 5)) * [10, 1, 0.1, 3, 100] + [50, 0, 7, 0, 0]
    values = np.c_[others[:, :3], TABLE.to_numpy(), others[:, 3:], 40 * NEW.to_numpy()]
    values[random.random(values.shape) < 0.02] = np.nan
    assert find_spectra(*encode(values)) == [range(3, 123), range(125, 245)]


def test_a_name_ends_a_spectrum_where_the_values_do_not():
    assert find_spectra(*encode(TABLE.with_columns(fat=pl.last() + 0.001))) == [range(120)]


def test_a_noisy_spectrum_is_found():
    assert find_spectra(*encode(spectra(noise=0.05)[0])) == [range(120)]


@pytest.mark.parametrize(
    "offsets", [0, np.arange(200.0), np.repeat([0, 9.0], 100), 20 * np.arange(60.0)[:, None]]
)
def test_unrelated_columns_are_no_spectrum(offsets):
    assert find_spectra(*encode(np.random.default_rng(0).normal(size=(60, 200)) + offsets)) == []


@pytest.mark.parametrize("method", FILTERS)
def test_the_filters_are_those_of_scipy(method):
    data, (corrects, derivative) = Labelled.of(TABLE, Y), FILTERS[method]
    step, expected = fit_spectra(data, method), TABLE.to_numpy()
    if corrects:
        expected = ((expected.T - expected.mean(axis=1)) / expected.std(axis=1)).T
    if derivative:
        expected = savgol_filter(expected, len(step.spectra[0].taps), 2, derivative)
    assert_allclose(step.apply(data.block).numbers, expected, atol=1e-12)


@pytest.mark.parametrize("method", ["derivative", "second-derivative"])
def test_a_derivative_is_summed_to_the_last_bit_as_the_exporters_sum_it(method):
    step, values = fit_spectra(Labelled.of(TABLE, Y), method), NEW.to_numpy(writable=True)
    values[::7, 50] = np.nan
    (firsts, weights), steps = step.spectra[0].windows, np.diff(values)
    expected = sum(steps[:, firsts + at] * weight for at, weight in enumerate(weights))
    np.testing.assert_array_equal(step.apply(encode(values)[1]).numbers, expected)


def test_a_missing_band_hardly_moves_the_other_channels():
    step, values = fit_spectra(Labelled.of(TABLE, Y), "snv"), NEW.to_numpy()
    whole = step.apply(encode(values)[1]).numbers
    values[:, 15:35] = np.nan
    found = step.apply(encode(values)[1]).numbers
    assert np.isnan(found[:, 15:35]).all()
    assert np.abs(found - whole)[:, 35:].mean() < 0.03


def test_a_change_of_gain_costs_auto_nothing(model):
    changed = NEW.select(pl.all() * 1.05 + 0.02)
    assert model.score(NEW, NEW_Y) > 0.95
    assert_allclose(model.predict_proba(changed), model.predict_proba(NEW), atol=1e-6)
    assert bs.AutoBayes(spectra=None).fit(TABLE, Y).score(changed, NEW_Y) < 0.8


def test_a_class_that_lies_in_the_gain_keeps_its_raw_spectrum():
    y = np.arange(90) % 2
    fitted = bs.AutoBayes().fit(TABLE.select(pl.all() * (1 + 0.2 * y)), y)
    assert not fitted.model_.steps[0].mixes_columns
    assert fitted.score(NEW.select(pl.all() * (1 + 0.2 * y)), y) == 1


def test_another_model_takes_the_option_from_the_shell(tmp_path, capsys):
    TABLE.with_columns(y=Y).write_csv(path := tmp_path / "rows.csv")
    saved = str(tmp_path / "model.bayes")
    for line in (f"fit {path} --target y --model lda --spectra snv -o {saved}", f"inspect {saved}"):
        with pytest.raises(SystemExit, match="0"):
            main(line.split())
    assert "120 columns from '900.25'" in " ".join(capsys.readouterr().out.split())
    assert bs.load(saved).spectra == "snv"
    assert bs.load(saved).score(NEW.select(pl.all() * 1.05), NEW_Y) > 0.95


def test_a_method_needs_a_spectrum_and_a_known_name():
    with pytest.raises(bs.InputError, match="smooth curve"):
        bs.NaiveBayes(spectra="snv").fit(TABLE[:, :5], Y)
    with pytest.raises(bs.InputError, match="snv"):
        bs.NaiveBayes(spectra="svn").fit(TABLE, Y)


def test_the_evidence_lies_at_the_peak_that_differs():
    fitted = bs.AutoBayes(spectra="derivative").fit(TABLE, Y).model_
    sizes = importance(fitted, conform(NEW, fitted.schema))
    assert sizes[65:105].mean() > 1.5 * sizes[:45].mean()


def test_the_baseline_of_explanations_is_that_of_real_spectra(model):
    fitted = model.model_
    real = fitted.prepare(conform(TABLE, fitted.schema)).numbers
    assert_allclose(fitted.reference.mixed.quantiles.mean(axis=1), real.mean(axis=0), atol=0.01)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", ["auto", "snv", "second-derivative", "log-ratio"])
def test_exports_agree(engine, method):
    table, y = spectra(60, 40)
    table = table.with_columns(site=pl.Series(["a", "b"] * 30), age=np.arange(60.0) % 17 * 5)
    kind = bs.AutoBayes if method == "auto" else bs.NaiveBayes
    fitted, row = kind(spectra=method).fit(table, y), pl.int_range(60)
    assert fitted.model_.steps[-1].mixes_columns
    rows = table.with_columns(
        pl.when(row == 50).then(0.3).when(row == 51).then(pl.nth(at) * 1e200)
        .when(row == 52).then(pl.nth(at) * 1e-200).when((row == 53) | (row == at)).then(None)
        .otherwise(pl.nth(at)).alias(name)
        for at, name in enumerate(table.columns[:40])
    )  # fmt: skip
    assert_allclose(
        score(engine, fitted, rows).probabilities, fitted.predict_proba(rows), atol=1e-8
    )


def at_other_wavelengths(change, digits=2):
    from scipy.interpolate import CubicSpline

    own = np.array(NEW.columns, float)
    values = CubicSpline(own, NEW.to_numpy(), axis=1)(new := change(own))
    return pl.DataFrame(values, [f"{each:.{digits}f}" for each in new], orient="row")


@pytest.mark.parametrize("digits", [0, 1])
def test_rounded_wavelengths_are_matched(model, digits):
    with pytest.warns(bs.Notice, match="as rounded"):
        found = model.predict_proba(at_other_wavelengths(lambda own: own, digits))
    assert_allclose(found, model.predict_proba(NEW), atol=1e-9)


@pytest.mark.parametrize(
    "change",
    [lambda own: own + 1.3, lambda own: np.arange(1370, 890, -2.0)],
    ids=["shift", "finer"],
)
def test_shifted_wavelengths_are_interpolated_by_every_entrance(model, change, tmp_path):
    rows = at_other_wavelengths(change).with_columns(note=pl.lit("x"))
    rows.write_csv(tmp_path / "a.csv", separator=";", decimal_comma=True)
    rows.write_parquet(tmp_path / "a.parquet")
    for given in (rows, rows.to_pandas(), rows.lazy(), tmp_path / "a.csv", tmp_path / "a.parquet"):
        with pytest.warns(bs.Notice, match="interpolated"):
            assert_allclose(model.predict_proba(given), model.predict_proba(NEW), atol=0.03)


def test_a_lost_channel_or_another_range_is_refused(model):
    far, coarse = (at_other_wavelengths(f) for f in (lambda w: w + 30, lambda w: w[::3] + 0.5))
    for rows in (NEW.drop(NEW.columns[7]), far, coarse):
        with pytest.raises(bs.InputError, match="lacks the column"):
            model.predict_proba(rows)


def test_diluted_intensities_become_log_ratios():
    fitted, (rows, y) = bs.AutoBayes().fit(*intensities()), intensities(400, seed=1)
    assert isinstance(fitted.model_.steps[0], LogRatios)
    plain = bs.AutoBayes(spectra=None).fit(*intensities())
    assert log_loss(y, fitted.predict_proba(rows)) < 0.7 * log_loss(y, plain.predict_proba(rows))


def test_a_few_columns_are_found_among_thousands():
    random, y = np.random.default_rng(0), np.arange(620) % 2
    X = random.normal(size=(620, 3000))
    X[:, :5] += 1.2 * y[:, None]
    fitted = bs.AutoBayes().fit(X[:120], y[:120])
    assert fitted.score(X[120:], y[120:]) > 0.86
    assert fitted.model_.details["terms"][0][0].startswith("sparse linear discriminant")
    noise = bs.AutoBayes().fit(X[:120, 5:], y[:120])
    assert log_loss(y[120:], noise.predict_proba(X[120:, 5:])) < 0.71


def test_the_report_draws_spectra_and_names_no_column_of_a_model_at_chance(tmp_path):
    pages = []
    for y in (Y, np.arange(90) % 2):
        bs.write_report(bs.evaluate("auto", TABLE, y, cv=3), tmp_path / "report.html")
        pages.append((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all("Mean spectrum of each class" in page for page in pages)
    for words in ("relies most on", "when the column is averaged out", "read it by bands"):
        assert [words in page for page in pages] == [True, False]
