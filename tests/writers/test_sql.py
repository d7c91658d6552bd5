import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.support.mariadb import MariaDB
from tests.support.postgres import PgBouncer, Postgres
from tests.support.programs import wait_for
from tests.writers.bench import gone, record, settle
from tests.writers.guarantees import outlast_a_restart
from tests.writers.replicas import outlast_the_loss_of_the_store


@pytest.fixture(scope="module")
def cluster():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(cluster):
    cluster.query("drop schema public cascade; create schema public")
    return cluster


@pytest.fixture(scope="module")
def mariadb_server(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server):
    mariadb_server.query("create or replace database test")
    mariadb_server.query("set global max_allowed_packet = default")
    return mariadb_server


class Sqlite:
    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def query(self, statement):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement).fetchall()


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request, tmp_path):
    return Sqlite(tmp_path / "test.db") if request.param == "sqlite" else request.getfixturevalue(request.param)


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
    data = "data::text" if isinstance(database, Postgres) else "data"
    ((order, other, data),) = database.query(f'select "Order", "a b", {data} from "my items"')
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


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_a_restart_of_the_server_loses_nothing(bench, database, caplog):
    outlast_a_restart(sql_job(bench, database), database, caplog)
    assert database.query("select id from records order by id") == [("0",), ("1",)]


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


def test_long_text_and_ids_that_differ_in_case(bench, database):
    text = "é😀'" * 30_000
    columns = ["text", {"name": "quoted", "field": "text", "type": "json"}]
    sql_job(bench, database, columns=columns).deliver(record("a", text=text), record("A", text="other"))
    assert sorted(database.query("select id, text from records")) == [("A", "other"), ("a", text)]


def test_the_types_of_an_existing_mariadb_table_hold(bench, mariadb, caplog):
    columns = "a text, b tinyint unsigned, c boolean, d datetime, e float"
    mariadb.query(f"create table t (id varchar(40), {columns}) charset utf8mb4")
    run = sql_job(bench, mariadb, table="t", columns=list("abcde"))
    fit = record("fit", a="é" * 30_000, b=200, c=True, d="2026-01-02T03:00:00+02:00", e=2)
    run.deliver(fit, record("misfit", a="é" * 40_000, b=-1, c="maybe", d="soon", e=1e300))
    assert mariadb.query("select a, b, c, d, e, char_length(json_value(data, '$.a')) from t order by id") == [
        (fit["a"], 200, 1, datetime(2026, 1, 2, 1), 2, 30_000),
        (None, None, None, None, None, 40_000),
    ]
    assert caplog.text.count("does not fit") == 5


@pytest.mark.parametrize("scheme", ["mariadb", "mysql"])
def test_a_record_past_max_allowed_packet_is_named_and_a_resume_delivers_it(bench, mariadb, caplog, scheme):
    mariadb.query("set global max_allowed_packet = 65536")
    run = bench({"type": "sql", "url": mariadb.url.replace("mariadb", scheme)})
    run.deliver([record(number, text="'\"é" * 8000) for number in range(20)])
    error = str(run.attempt(record("large", text='"' * 20_000)))
    assert "site.test/large" in error
    assert "max_allowed_packet is 65536" in error
    assert "unavailable" not in caplog.text
    mariadb.query("set global max_allowed_packet = default")
    run.deliver()
    assert mariadb.query("select count(*) from records") == [(21,)]


def test_a_refusal_of_mariadb_fails_at_once(bench, mariadb, caplog):
    error = bench({"type": "sql", "url": mariadb.url.replace(mariadb.password, "hunter2")}).attempt()
    assert ("Access denied" in str(error), "hunter2" in str(error)) == (True, False)
    mariadb.query("create table records (id varchar(40), mine int not null)")
    assert "doesn't have a default value" in str(sql_job(bench, mariadb).attempt(record(0)))
    assert "unavailable" not in caplog.text


def test_runs_follow_one_another_behind_pgbouncer(bench, postgres, tmp_path, caplog):
    with PgBouncer(postgres, tmp_path) as pooler:
        run = sql_job(bench, pooler, batch_size=2)
        for number in (1, 2):
            run.deliver(*(record(name, run=number) for name in range(30 * number)))
            run.new_run()
        outlast_a_restart(run, pooler, caplog)
    assert postgres.query("select count(*) from records where run = 2") == [(58,)]


def test_a_table_or_file_that_is_lost_during_a_run_is_filled_again(bench, database, caplog):
    store = SimpleNamespace(
        texts=lambda: dict(database.query("select url, id from records")),
        drop=database.path.unlink if isinstance(database, Sqlite) else lambda: database.query("drop table records"),
    )
    outlast_the_loss_of_the_store(sql_job(bench, database), store, caplog)
