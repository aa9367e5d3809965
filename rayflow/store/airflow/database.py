"""A read-only connection to Airflow's database, and its tables under Airflow 3's names."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    DateTime,
    Dialect,
    Engine,
    Executable,
    Subquery,
    Text,
    TypeDecorator,
    cast,
    column,
    create_engine,
    event,
    inspect,
    make_url,
    null,
    select,
    table,
    type_coerce,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import RayflowError

# Each revision of the schema that a release has left, with the first release that has it.
_RELEASES = {
    "ecb43d2a1842": "2.4.0",
    "b0d31815b5a6": "2.4.2",
    "e07f49787c9d": "2.4.3",
    "290244fb8b83": "2.5.0",
    "98ae134e6fff": "2.6.0",
    "c804e5c76e3e": "2.6.2",
    "405de8318b3a": "2.7.0",
    "10b52ebd31f7": "2.8.0",
    "88344c1d9134": "2.8.1",
    "1949afb29106": "2.9.0",
    "686269002441": "2.9.2",
    "22ed7efa9da2": "2.10.0",
    "5f2621c13b39": "2.10.3",
    "29ce7909c52b": "3.0.0",
    "fe199e1abd77": "3.0.3",
    "cc92b33c6709": "3.1.0",
    "509b94a1042d": "3.1.8",
    "1d6611b6ab7c": "3.2.0",
    "d2f4e1b3c5a7": "3.3.0",
}
_NAMES_IN_2 = {"logical_date": "execution_date", "asset_id": "dataset_id"}


class _Utc(TypeDecorator[datetime]):
    """MySQL and SQLite give times with no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value if dialect.name == "postgresql" else value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class AirflowDatabase:
    def __init__(self, database_url: str, schema: str | None = None) -> None:
        """Refuses a schema that no known release of Airflow has."""
        try:
            url = make_url(database_url)
        except (ArgumentError, ValueError):
            raise RayflowError(
                "Airflow's database URL is malformed; write postgresql://user:password@host:port/database"
            ) from None
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._engine = _engine(url)
        self._schema = schema
        self._columns: dict[str, dict[str, Any]] = {}
        try:
            with self._reporting():
                self._tables = set(inspect(self._engine).get_table_names(schema))
            release = self._release()
        except BaseException:
            self.close()
            raise
        self.version = AirflowVersion(release[0])

    def view(self, name: str, columns: str) -> Subquery:
        """These columns of a table. One that this release lacks is NULL, and JSON comes as text."""
        name = self._own_name(name)
        kinds = self._columns_of(name)
        source = table(name, *(column(each, kind) for each, kind in kinds.items()), schema=self._schema)
        chosen = []
        for wanted in columns.split():
            found = wanted if wanted in kinds else _NAMES_IN_2.get(wanted, wanted)
            chosen.append((self._plain(source.c[found]) if found in kinds else null()).label(wanted))
        return select(*chosen).select_from(source).subquery()

    def has(self, name: str) -> bool:
        return self._own_name(name) in self._tables

    def fetch(self, query: Executable) -> Sequence[Any]:
        with self._reporting(), self._engine.connect() as connection:
            return connection.execute(query).all()

    def close(self) -> None:
        self._engine.dispose()

    def _own_name(self, name: str) -> str:
        return name if name in self._tables else name.replace("asset", "dataset")

    def _columns_of(self, name: str) -> dict[str, Any]:
        if name not in self._columns:
            with self._reporting():
                found = inspect(self._engine).get_columns(name, self._schema)
            self._columns[name] = {each["name"]: each["type"] for each in found}
        return self._columns[name]

    def _plain(self, source: ColumnElement[Any]) -> ColumnElement[Any]:
        if isinstance(source.type, DateTime):
            return type_coerce(source, _Utc())
        if isinstance(source.type, JSON):
            # SQLite keeps a bare number as a number, which a cast would round.
            return (cast if self._engine.dialect.name == "postgresql" else type_coerce)(source, Text)
        return source

    def _release(self) -> str:
        if not {"alembic_version", "slot_pool"} <= self._tables:
            raise RayflowError(f"{self.name} has none of Airflow's tables; name Airflow's own database")
        revisions = [row[0] for row in self.fetch(select(self.view("alembic_version", "version_num")))]
        if len(revisions) != 1 or revisions[0] not in _RELEASES:
            raise RayflowError(
                f"{self.name} has the schema revision {', '.join(revisions) or 'none'}, which is not that of "
                "Airflow 2.4 to 3.3; upgrade an older Airflow, or rayflow for a newer one"
            )
        return _RELEASES[revisions[0]]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            reason = " ".join(str(error.orig).split())
            raise RayflowError(f"Airflow's database {self.name} cannot be read: {reason}") from None


def _engine(url: URL) -> Engine:
    kind = url.get_backend_name()
    if kind in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg2", query={"connect_timeout": "10", **url.query})
        return create_engine(url, client_encoding="utf8", execution_options={"postgresql_readonly": True})
    if kind in ("mysql", "mariadb"):
        return _mysql_engine(url)
    if kind != "sqlite":
        raise RayflowError(f"Airflow's database is {kind}; only Postgres, MySQL and SQLite can be read")
    file = Path(url.database or "").expanduser().absolute()
    if not file.is_file():
        raise RayflowError(f"Airflow's database {file} does not exist; name it with --database-url")
    return create_engine(
        url.set(drivername="sqlite", query={}),
        creator=lambda: sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=30),
    )


def _mysql_engine(url: URL) -> Engine:
    # Options such as `ssl_mode` belong to Airflow's usual driver, so that one is used if it is there.
    driver = "mysqldb" if find_spec("MySQLdb") and "pymysql" not in url.drivername else "pymysql"
    if driver == "pymysql" and not find_spec("pymysql"):
        raise RayflowError("reading MySQL needs a driver; install it with: pip install pymysql")
    engine = create_engine(url.set(drivername=f"mysql+{driver}", query={**url.query, "charset": "utf8mb4"}))

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SET time_zone = '+00:00'")
            cursor.execute("SET SESSION TRANSACTION READ ONLY")

    return engine
