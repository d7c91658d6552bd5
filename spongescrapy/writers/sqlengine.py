"""Connects the sql writer to its database, and tells an outage from a lasting fault."""

import re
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


def parse_url(text: str) -> sa.URL:
    url = sa.make_url(text)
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
    arguments = {name: value for name, value in defaults.items() if name not in url.query}
    has_json = url.get_backend_name() in {"sqlite", "postgresql", "mysql", "mariadb", "mssql"}
    extras = {"json_serializer": json_text} if has_json else {}
    return sa.create_engine(url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True, **extras)


def may_pass(error: sa.exc.DBAPIError) -> bool:
    if code := getattr(error.orig, "sqlite_errorname", None):
        return bool(code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")))
    if state := getattr(error.orig, "sqlstate", None):
        return bool(state.startswith(_PASSING_STATES))
    is_outage = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) or error.connection_invalidated
    return is_outage and not _LASTING.search(str(error.orig))
