import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.support.postgres import Postgres
from tests.support.programs import wait_for
from tests.writers.bench import gone, record, settle
from tests.writers.guarantees import outlast_a_restart


@pytest.fixture(scope="module")
def cluster():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(cluster):
    cluster.query("drop schema public cascade; create schema public")
    return cluster


class Sqlite:
    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def query(self, statement):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement).fetchall()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    return Sqlite(tmp_path / "test.db") if request.param == "sqlite" else request.getfixturevalue("postgres")


def sql_job(bench, database, **options):
    return bench({"type": "sql", "url": database.url} | options)


def test_the_table_mirrors_the_records_in_their_order(bench, database):
    run = sql_job(bench, database, types=["item"], columns=["url", "v"])
    run.deliver(record("a", v=1), record("b", v=1), record("c", v=1), record("p", type="page"))
    run.deliver(
        [gone("x", "a", "b"), record("a", v=2), record("d", v=1), record("d", v=2), record("e")],
        gone("y", "e", "never", type="removed"),
    )
    assert database.query("select id, v, run from records order by id") == [("a", "2", 1), ("c", "1", 1), ("d", "2", 1)]


def test_a_large_deletion(bench, database):
    run = sql_job(bench, database)
    run.deliver([record(number) for number in range(600)], gone("x", *map(str, range(1, 70_000))))
    assert database.query("select id from records") == [("0",)]


def test_hostile_text_stays_text(bench, database):
    text = "'); drop table records; -- %s :x \\u0000 \\\0 😀"
    run = sql_job(bench, database, table="my items", columns=["Order", "a b"])
    run.deliver(record("a", Order=text, **{"a b": [1], "k\0": 1}))
    ((order, other, data),) = database.query('select "Order", "a b", cast(data as text) from "my items"')
    assert order == json.loads(data)["Order"] == text.replace("\0", "\ufffd")
    assert other == "[1]"


def test_columns_are_added_and_misfits_become_null(bench, database, caplog):
    run = sql_job(bench, database)
    run.deliver(record("old"))
    database.query("alter table records add mine text")
    database.query("update records set mine = 'kept'")
    run.writers[0]["columns"] = [
        {"name": kind, "field": "v.0", "type": kind} for kind in ("integer", "number", "boolean")
    ]
    values = {"old": " 1 ", "big": "1e30", "huge": "1e999999999", "text": "£3", "half": 1.5, "nan": "NaN", "yes": True}
    run.deliver(*(record(name, v=[value]) for name, value in values.items()))
    assert {
        row[0]: row[1:] for row in database.query('select id, "integer", number, "boolean", mine from records')
    } == {
        "old": (1, 1.0, True, "kept"),
        "big": (None, 1e30, None, None),
        "half": (None, 1.5, None, None),
        "yes": (None, None, True, None),
        **dict.fromkeys(["huge", "text", "nan"], (None,) * 4),
    }
    assert caplog.text.count("does not fit") == 3


def test_the_types_of_an_existing_table_hold(bench, postgres):
    postgres.query("create table t (id text, a varchar(3), b smallint, c numeric(4, 2), d date, e real, data text)")
    run = sql_job(bench, postgres, table="public.t", columns=list("abcde"))
    fit, misfit = record("fit", a="abc", b="7", c="1.5", d="2026-01-02", e=2), record("misfit", a="abcd", b=40_000)
    run.deliver(fit, misfit | {"c": "99.999", "d": "soon", "e": 1e300}, fit)
    moment = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert postgres.query("select a, b, c, d, e, fetched_at, data::json ->> 'a' from t order by id") == [
        ("abc", 7, Decimal("1.5"), moment.date(), 2, moment, "abc"),
        (None, None, None, None, None, moment, "abcd"),
    ]


def test_a_table_with_no_id_is_left_alone(bench, database):
    database.query("create table records (other text)")
    assert "no column `id`" in str(sql_job(bench, database).attempt(record(0)))


def test_a_subclass_maps_records_its_own_way(bench, database):
    run = bench({"type": "mine.py:Prices", "url": database.url, "table": "prices"})
    (run.folder / "mine.py").write_text(
        "import sqlalchemy as sa\nfrom spongescrapy.writers.sql import SqlWriter\n"
        "class Prices(SqlWriter):\n"
        "    def columns(self): return [sa.Column('cents', sa.Integer)]\n"
        "    def row(self, record): return {'cents': record['price'] * 100} if record['price'] else None\n"
    )
    run.deliver(record("a", price=2), record("b", price=0), record("c", price=1), gone("x", "c"))
    assert database.query("select * from prices") == [("a", 200)]


def test_a_relative_sqlite_path_lasts_over_runs(bench):
    run = bench({"type": "sql", "url": "sqlite:///db/pages.db"})
    run.deliver(record(0))
    run.new_run()
    run.deliver(record(1))
    assert Sqlite(run.folder / "a/db/pages.db").query("select count(*) from records") == [(2,)]


def test_a_locked_sqlite_file_is_waited_for_and_a_damaged_one_is_not(bench, tmp_path, caplog):
    database = Sqlite(tmp_path / "test.db")
    run = sql_job(bench, database, timeout=0.05)
    with closing(sqlite3.connect(database.path)) as holder:
        holder.execute("begin exclusive")
        with run.delivering() as delivery:
            wait_for(lambda: "database is locked" in caplog.text)
            holder.rollback()
            settle(delivery)
    database.path.write_text("no database " * 100)
    assert "failed: file is not a database" in str(run.attempt())


def test_a_restart_of_postgres_loses_nothing(bench, postgres, caplog):
    outlast_a_restart(sql_job(bench, postgres), postgres, caplog)
    assert postgres.query("select id from records order by id") == [("0",), ("1",)]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [(Postgres.password, "hunter2", "password authentication failed"), ("/postgres", "/none", "does not exist")],
)
def test_a_refusal_fails_at_once(bench, postgres, caplog, right, wrong, words):
    run = bench({"type": "sql", "url": postgres.url.replace(right, wrong)})
    error = str(run.attempt(record(0)))
    assert words in error
    assert "hunter2" not in error
    assert "unavailable" not in caplog.text
    run.writers[0]["url"] = postgres.url
    run.deliver()
    assert postgres.query("select id from records") == [("0",)]
