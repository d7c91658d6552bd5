from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, Literal

from pydantic import Field, field_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.records import TOMBSTONES
from spongescrapy.writers.base import ServerOptions, WriterContext, WriterUnavailableError
from spongescrapy.writers.columns import COMMON_FIELDS, Column, UnmetColumns
from spongescrapy.writers.replica import ReplicaWriter
from spongescrapy.writers.servers import check_installed

# The job's schema needs the options with no extra installed. Checking a job names what is missing.
with suppress(ModuleNotFoundError):
    import sqlalchemy as sa
    from sqlalchemy.dialects.mysql import LONGTEXT

    from spongescrapy.writers.sqlengine import is_mysql, make_engine, may_pass, parse_url
    from spongescrapy.writers.sqlvalues import COLUMN_TYPES, KEY_TYPE, converter, literal_size

logger = logging.getLogger(__name__)

IDS_AT_ONCE = 500

_DRIVER_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}
_UNICODE: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}


class SqlColumn(Column):
    type: Literal["text", "integer", "number", "boolean", "json"] = Field(
        default="text", description="The type, if the column has to be made."
    )


class SqlOptions(ServerOptions):
    url: str = Field(
        description="A SQLAlchemy URL, such as `postgresql://user:password@host/db` or `sqlite:///pages.db`. "
        "A relative SQLite path is relative to the crawl directory."
    )
    table: str = Field(
        default="records", pattern=r"^[\w -]+(\.[\w -]+)?$", description="`name` or `schema.name`. Made if missing."
    )
    columns: list[SqlColumn] = Field(
        default=[], description='Fields that get a column of their own: names, or `{"name", "field", "type"}`.'
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, text: str) -> str:
        is_postgres, is_mariadb = text.startswith("postgres"), text.startswith(("mysql", "mariadb"))
        check_installed("sqlalchemy", "postgres" if is_postgres else "mysql" if is_mariadb else "sql")
        try:
            url = parse_url(text)
            dialect = url.get_dialect()
        except (sa.exc.ArgumentError, ValueError):
            raise ValueError("must be a SQLAlchemy URL, such as sqlite:///pages.db or postgresql://host/db") from None
        if "@" in (url.host or ""):
            raise ValueError("write an @ in the password as %40")
        if url.get_backend_name() == "sqlite" and url.database in {None, "", ":memory:"}:
            raise ValueError("must name a file, as sqlite:///pages.db does with three slashes")
        if extra := _DRIVER_EXTRAS.get(url.get_driver_name()):
            check_installed(url.get_driver_name(), extra)
        try:
            dialect.import_dbapi()  # type: ignore[attr-defined, unused-ignore]
        except ImportError as error:
            raise ValueError(f"its driver is not installed: {error}") from None
        return text

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: list[SqlColumn]) -> list[SqlColumn]:
        taken = {*COMMON_FIELDS, "data"}
        own = [column for column in columns if column.name not in COMMON_FIELDS or column.field]
        for column in own:
            if not re.fullmatch(r"[\w .-]+", column.name) or len(column.name.encode()) > 63:
                raise ValueError(f"{column.name!r} is no name for a column: use up to 63 letters, digits and _")
            if column.name.lower() in taken:
                raise ValueError(f'the table has a column {column.name} already: use {{"name": ..., "field": ...}}')
            taken.add(column.name.lower())
        return own


class SqlWriter(ReplicaWriter):
    """Keeps a table equal to the site: upserts each record by `id`, and deletes those that are gone.

    For a mapping of your own, override `columns` and `row`. The table always has the column `id`.
    """

    Options = SqlOptions

    def __init__(self, options: SqlOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        self._engine = make_engine(parse_url(options.url), options.timeout, context.crawl_folder)
        self._converters: dict[str, Callable[[Any], Any]] = {}
        self._is_new = False
        """It has made the table, and written nothing to it yet."""
        self._max_packet: int | None = None
        self._misfits: set[str] = set()
        self._unmet = UnmetColumns(options.columns)

    def columns(self) -> list[sa.Column[Any]]:
        """All but `id`. Those that the table lacks are added."""
        return [
            *(sa.Column(name, COLUMN_TYPES["text"]) for name in ("type", "url", "change")),
            sa.Column("run", sa.Integer),
            sa.Column("fetched_at", sa.DateTime(timezone=True).with_variant(sa.Text, "sqlite")),
            sa.Column("data", COLUMN_TYPES["json"]),
            *(sa.Column(column.name, COLUMN_TYPES[column.type]) for column in self.options.columns),
        ]

    def row(self, record: Record) -> dict[str, Any] | None:
        """The values of `columns`, or None for a record that gets no row."""
        common = {name: record.get(name) for name in COMMON_FIELDS}
        return common | {"data": record} | {column.name: column.pick(record) for column in self.options.columns}

    def open(self) -> None:
        schema, _, name = self.options.table.rpartition(".")
        key = sa.Column("id", KEY_TYPE, primary_key=True)
        self._table = sa.Table(name, sa.MetaData(schema=schema or None), key, *self.columns(), **_UNICODE)
        with self._transaction() as connection:
            if is_mysql(connection.dialect.name):
                self._max_packet = connection.scalar(sa.text("SELECT @@max_allowed_packet"))
            if not self._has_table(connection):
                self._table.create(connection)
                self._is_new = True
                self.warn_of_an_empty_store(f"The table {self.options.table}")
            self._fit_table(connection)

    def write(self, records: list[Record]) -> None:
        # The last word on each id leaves the table as the records would, one by one.
        rows: dict[str, dict[str, Any] | None] = {}
        for record in records:
            if record.get("type") in TOMBSTONES:
                rows.update(dict.fromkeys(record.get("ids", ())))
            else:
                row = self.row(record)
                rows[record["id"]] = None if row is None else self._convert(row) | {"id": record["id"]}
        with self._transaction() as connection:
            for part in self._parts(rows):
                self._apply(connection, part)
        self._unmet.see(records)
        self._is_new, self.last_stored = False, next(reversed(rows), self.last_stored)

    def holds(self, id: str) -> bool:
        """Asks only for the table: its rows are the user's to delete."""
        if self._engine.dialect.name == "sqlite":
            self._engine.dispose()  # An open connection would still see a deleted file.
        with self._transaction() as connection:
            return not self._is_new and self._has_table(connection)

    def close(self) -> None:
        self._engine.dispose()
        self._unmet.warn(f"the table {self.options.table}")

    def _has_table(self, connection: sa.Connection) -> bool:
        return sa.inspect(connection).has_table(self._table.name, self._table.schema)

    def _fit_table(self, connection: sa.Connection) -> None:
        """Adds the missing columns, and takes the others' types from the database."""
        table, dialect = self._table, connection.dialect
        fold = str if dialect.name == "postgresql" else str.lower
        found = sa.inspect(connection).get_columns(table.name, table.schema)
        types = {fold(column["name"]): column["type"] for column in found}
        if "id" not in types:
            raise WriterError(f"the table {self.options.table} has no column `id`. Add one, or choose another table")
        for column in table.columns:
            kind = types.get(fold(column.name))
            if kind is None:
                definition = sa.schema.CreateColumn(column).compile(dialect=dialect)
                name = dialect.identifier_preparer.format_table(table)
                connection.exec_driver_sql(f"ALTER TABLE {name} ADD {definition}")
            elif isinstance(kind, sa.JSON) or (isinstance(column.type, sa.JSON) and isinstance(kind, LONGTEXT)):
                column.type = COLUMN_TYPES["json"]  # MariaDB's JSON is LONGTEXT.
            elif getattr(kind, "display_width", None) == 1 and not isinstance(column.type, sa.Integer):
                column.type = sa.Boolean()  # MySQL's BOOLEAN is TINYINT(1).
            elif not isinstance(kind, sa.types.NullType):
                column.type = kind
            self._converters[column.name] = converter(column.type, dialect.name)

    def _convert(self, row: dict[str, Any]) -> dict[str, Any]:
        values = {}
        for name, value in row.items():
            if name not in self._converters:
                raise WriterError(f"`row` gives {name!r}, which is not among its `columns`")
            try:
                values[name] = None if value is None else self._converters[name](value)
            except (ValueError, ArithmeticError):
                values[name] = None
                if name not in self._misfits:
                    self._misfits.add(name)
                    message = "%.80a does not fit the column %s.%s. It and any others like it are stored as NULL."
                    logger.warning(message, value, self.options.table, name)
        return values

    def _parts(self, rows: dict[str, dict[str, Any] | None]) -> Iterator[dict[str, dict[str, Any] | None]]:
        """As many rows at a time as one statement takes. MySQL hangs up on a longer one, which looks like an outage."""
        part: dict[str, dict[str, Any] | None] = {}
        limit, filled = self._max_packet, 0
        for key, row in rows.items():
            size = literal_size(row or {"id": key}) if limit else 0
            if limit and size > limit:
                raise WriterError(
                    f"the record of {(row or {}).get('url', key)!s:.200} takes {size} bytes, and the server's "
                    f"max_allowed_packet is {limit}. Raise that, and run the same command"
                )
            if len(part) == IDS_AT_ONCE or (limit and filled + size > limit):
                yield part
                part, filled = {}, 0
            part[key] = row
            filled += size
        if part:
            yield part

    def _apply(self, connection: sa.Connection, rows: dict[str, dict[str, Any] | None]) -> None:
        """Updates rather than replaces, so that the user's own columns and foreign keys stand."""
        table = self._table
        if gone := [key for key, row in rows.items() if row is None]:
            connection.execute(table.delete().where(table.c.id.in_(gone)))
        present = set(connection.scalars(sa.select(table.c.id).where(table.c.id.in_(list(rows)))))
        update = table.update().where(table.c.id == sa.bindparam("sponge_id"))
        live = [row for row in rows.values() if row is not None]
        # One statement takes only rows with the same columns.
        for _, group in groupby(live, key=list):
            alike = list(group)
            if known := [row | {"sponge_id": row["id"]} for row in alike if row["id"] in present]:
                connection.execute(update, known)
            if new := [row for row in alike if row["id"] not in present]:
                connection.execute(table.insert(), new)

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            # SQLAlchemy's own text would hold the statement and the records.
            words = str(error.orig).partition("\n")[0]
            raise (WriterUnavailableError if may_pass(error) else WriterError)(words) from error
