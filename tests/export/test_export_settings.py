"""A query is exact, or gives its reason, whatever the database's types and settings."""

import datetime
import os
import sqlite3
import uuid
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
from engines import DIALECTS, connect, score
from numpy.testing import assert_allclose
from tables import mixed

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")


def fitted_on(values, make=bs.NaiveBayes):
    """A model in which each value has probabilities of its own."""
    places = np.arange(len(values)).repeat(40)
    y = np.arange(len(places)) % 40 < 35 - 6 * places
    return make().fit(pl.DataFrame({"x": pl.Series(values).gather(places)}), y.astype(int))


def assert_exact(database, dialect, model, table):
    rows = database.execute(bs.to_sql(model, dialect=dialect)).fetchall()
    assert [row[-1] for row in rows] == [None] * len(table)
    assert_allclose([row[1:-1] for row in rows], model.predict_proba(table), atol=1e-9)


@pytest.mark.parametrize("make", [bs.NaiveBayes, bs.AutoBayes])
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("words", [["yes", "no"], ["T", "F"], ["y", "n", "maybe"]])
def test_a_boolean_is_the_word_that_the_engine_read_it_from(dialect, words, make):
    model = fitted_on(words, make)
    scored = score(dialect, model, pl.DataFrame({"x": [True, False, None]}))
    expected = model.predict_proba(pl.DataFrame({"x": [*words[:2], None]}))
    assert_allclose(scored.probabilities, expected, atol=1e-9)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_boolean_that_two_levels_may_mean_gets_a_reason(dialect):
    scored = score(dialect, fitted_on(["yes", "y", "no"]), pl.DataFrame({"x": [True, False]}))
    assert scored.reasons == ["x has a type that hides its level: give it as text", None]


def test_a_zero_is_not_the_f_of_female():
    model, rows = fitted_on(["F", "M"]), pl.DataFrame({"x": [0, 1]})
    assert_allclose(score("sqlite", model, rows).probabilities, model.predict_proba(rows))


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_level_that_the_engine_took_for_a_time_gets_a_reason(dialect):
    rows = pl.DataFrame({"x": [datetime.time(10, 30), None]})
    reasons = score(dialect, fitted_on(["10:30", "early", "late"]), rows).reasons
    assert reasons == ["x has a type that hides its level: give it as text", None]


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
@pytest.mark.parametrize("make", [bs.AutoBayes, bs.QuadraticDiscriminant])
def test_sqlite_in_any_encoding_and_collation(encoding, make):
    table, y = mixed(120, missing=0.1)
    model, rows = make().fit(table, y), table.with_columns(pl.col("colour").str.to_uppercase())
    with closing(sqlite3.connect(":memory:")) as database:
        columns = ", ".join(f"{name} COLLATE NOCASE" for name in table.columns)
        database.executescript(f"PRAGMA encoding='{encoding}'; CREATE TABLE samples({columns})")
        marks = ",".join("?" * table.width)
        database.executemany(f"INSERT INTO samples VALUES ({marks})", rows.iter_rows())
        assert_exact(database, "sqlite", model, rows)


SPELLINGS = pl.DataFrame(
    {"x": ["Aa", "AA", "aa", " Banana. ", "banána", "CAFÉ", "cafe", "1.0", "Aa  ", " aa"]}
)
LEVELS = ["Aa", "AA", "banana", "café", "1"]


@pytest.mark.parametrize("collation", ["nocase", "nocase.noaccent"])
def test_duckdb_in_any_collation(collation):
    with closing(duckdb.connect(config={"default_collation": collation})) as database:
        database.execute(f"CREATE TABLE samples(x TEXT COLLATE {collation})")
        database.executemany("INSERT INTO samples VALUES (?)", SPELLINGS.rows())
        assert_exact(database, "duckdb", fitted_on(LEVELS), SPELLINGS)


@contextmanager
def postgres_in(encoding):
    """A new database on the test server."""
    with closing(connect("postgres", SPELLINGS)) as server:
        server.commit()
        server.autocommit, name = True, f"test_{uuid.uuid4().hex}"
        server.execute(
            f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
        )
        address = os.environ["BAYESIFT_TEST_POSTGRES"]
        try:
            with psycopg.connect(address, dbname=name, client_encoding="UTF8") as database:
                yield database
        finally:
            server.execute(f"DROP DATABASE {name}")


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "SQL_ASCII", "UTF8"])
def test_postgres_in_any_encoding_and_collation(encoding):
    with postgres_in(encoding) as database:
        collation = '"C"'
        if encoding == "UTF8":
            loose = "provider=icu, locale='und-u-ks-level1', deterministic=false"
            database.execute(f"CREATE COLLATION {(collation := 'loose')} ({loose})")
        database.execute(f"CREATE TABLE samples(x TEXT COLLATE {collation})")
        rows = pl.concat([SPELLINGS, pl.DataFrame({"x": ["\u00a01", "banana\u00a0"]})])
        database.cursor().executemany("INSERT INTO samples VALUES (%s)", rows.rows())
        database.execute("SET standard_conforming_strings = off")
        assert_exact(database, "postgres", fitted_on([*LEVELS, "世界"]), rows)


@pytest.mark.parametrize(
    ("dialect", "settings"),
    [
        ("postgres", "SET timezone = 'Asia/Shanghai'; SET datestyle = 'SQL, DMY'"),
        ("postgres", "SET timezone = 'Asia/Kolkata'; SET datestyle = 'Postgres, YMD'"),
        ("postgres", "SET datestyle = 'German'; SET intervalstyle = 'sql_standard'"),
        ("duckdb", "SET TimeZone = 'America/St_Johns'; SET Calendar = 'japanese'"),
    ],
)
def test_times_in_any_zone_and_style(dialect, settings):
    steps, noon = np.arange(-20, 20), datetime.datetime(2024, 5, 1, 12)
    times = pl.Series([noon + datetime.timedelta(hours=7.25 * step) for step in steps.tolist()])
    zoned, dates = times.dt.replace_time_zone("Asia/Tokyo"), times.dt.date()
    table = pl.DataFrame({"time": times, "zoned": zoned, "date": dates, "span": times - noon})
    table = table.with_columns(day=dates.gather(steps % 3 * 4))
    training = table.with_columns(pl.col("day").cast(pl.String))
    model = bs.NaiveBayes().fit(training, steps + steps % 7 * 9 > 25, categorical=["day"])
    assert model.model_.schema.levels[-1]
    with closing(connect(dialect, table)) as database:
        database.execute(settings)
        assert_exact(database, dialect, model, training)


def test_postgres_says_when_its_session_rounds_doubles():
    table, y = mixed(30)
    with closing(connect("postgres", table)) as database:
        database.execute("SET extra_float_digits = 0")
        query = bs.to_sql(bs.NaiveBayes().fit(table, y), dialect="postgres")
        assert "SET extra_float_digits = 1" in database.execute(query).fetchone()[-1]
