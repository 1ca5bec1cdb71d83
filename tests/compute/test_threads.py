import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from loans import loans
from numpy.testing import assert_array_equal
from tables import SUMMARY_MODELS, numbers
from threadpoolctl import threadpool_info, threadpool_limits

import bayesift as bs
from bayesift.compute import threads
from bayesift.compute.threads import serial_blas


def answer(estimator=bs.QuadraticDiscriminant, n_jobs=2):
    X, y = numbers(100_000, 12, missing=0.01)
    return estimator(n_jobs=n_jobs).fit(X, y).predict_proba(X)


@pytest.mark.parametrize("estimator", SUMMARY_MODELS)
def test_the_number_of_threads_changes_nothing(estimator):
    assert_array_equal(answer(estimator, 1), answer(estimator, 4))


def test_concurrent_callers_agree():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: answer(), range(4))
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_works():
    expected, context = answer(), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_array_equal(answer(), expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_blas_has_one_thread_until_the_last_caller_leaves():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        with serial_blas():
            with pytest.raises(KeyError), serial_blas():
                raise KeyError
            assert counts() == {1}
        assert counts() == before


def test_one_job_keeps_the_checks_and_the_encoding_on_the_callers_thread(monkeypatch):
    X, y = numbers(30_000, 6)
    frame = pl.DataFrame(X).with_columns(p=pl.col("column_0") > 0, q=pl.col("column_1") > 0)
    monkeypatch.setattr(threads._state, "pool", None)  # to give it work would raise
    assert bs.NaiveBayes(n_jobs=1).fit(frame, y).predict(frame).shape == y.shape


@pytest.mark.filterwarnings("ignore::bayesift.Notice")
def test_one_job_keeps_every_method_on_the_callers_thread(monkeypatch):
    table = loans(40_000).with_columns(
        note=pl.format("seen on day {} at desk {}", pl.int_range(pl.len()), pl.col("years"))
    )
    monkeypatch.setattr(threads._state, "pool", None)
    model = bs.NaiveBayes(n_jobs=1).partial_fit(table, "default").fit(table, "default")
    assert len(model.calibrate(table, "default").decide(table)) == len(table)
    assert len(model.importance(table)) == table.width - 1
    assert bs.evaluate(model, table, "default", cv=2).accuracy > 0.8
    assert not bs.assess(model, table).drift["drifted"].any()
    card = bs.Scorecard(n_jobs=1).fit(table.drop("note"), "default")
    assert len(card.reasons(table)) == len(table)
