"""Connects the sql writer to its database, and tells an outage from a lasting fault."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from spongescrapy.writers.sqlvalues import json_text

# Drivers give no code for a connection that fails.
_LASTING = re.compile(
    "authentication failed|no password|does not exist|pg_hba|denied|not permitted|unknown (database|column)|is full"
    "|certificate",
    re.IGNORECASE,
)
_PASSING_STATES = ("08", "40", "57", "53300", "55P03", "25006")
"""SQLSTATE: connection, deadlock, shutdown, too many clients, lock, and read-only as after a fail-over."""
_PASSING_CODES = {1040, 1047, 1053, *range(1158, 1162), 1203, 1205, 1213, 1290, 1317, 1836, 1927, 4031}
"""The same from a MySQL server. Those from 2000 to 2999 are the client's."""


def is_mysql(backend: str) -> bool:
    return backend in ("mysql", "mariadb")


def parse_url(text: str) -> sa.URL:
    url = sa.make_url(text)
    if is_mysql(url.drivername) and find_spec("MySQLdb") is None:
        return url.set(drivername=f"{url.drivername}+pymysql")
    return url.set(drivername="postgresql+psycopg") if url.drivername in {"postgres", "postgresql"} else url


def make_engine(url: sa.URL, timeout: float, folder: Path) -> sa.Engine:
    defaults: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        defaults = {"timeout": min(timeout, 5)}
        if "uri" not in url.query:
            path = folder / Path(url.database or "").expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            url = url.set(database=str(path))
    elif url.get_driver_name() in {"psycopg", "psycopg2"}:
        defaults = {"connect_timeout": max(round(timeout), 2), "client_encoding": "utf8"}
        if url.get_driver_name() == "psycopg":
            # Behind a pooler, the next transaction may be on a connection that has other prepared statements.
            defaults["prepare_threshold"] = None
    elif url.get_driver_name() in {"pymysql", "mysqldb"}:
        defaults = {"connect_timeout": max(round(timeout), 2), "charset": "utf8mb4"}
    arguments = {name: value for name, value in defaults.items() if name not in url.query}
    has_json = url.get_backend_name() in {"sqlite", "postgresql", "mysql", "mariadb", "mssql"}
    extras = {"json_serializer": json_text} if has_json else {}
    return sa.create_engine(url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True, **extras)


def may_pass(error: sa.exc.DBAPIError) -> bool:
    if code := getattr(error.orig, "sqlite_errorname", None):
        return bool(code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")))
    number = next(iter(getattr(error.orig, "args", ())), None)
    if isinstance(number, int) and number >= 1000 and number // 1000 != 2:
        return number in _PASSING_CODES
    if not isinstance(number, int) and (state := getattr(error.orig, "sqlstate", None)):
        return bool(state.startswith(_PASSING_STATES))
    is_outage = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) or error.connection_invalidated
    return is_outage and not _LASTING.search(str(error.orig))
