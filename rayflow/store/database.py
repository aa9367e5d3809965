"""Connections and transactions, and the one place where a driver's error becomes ours."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, StaticPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from rayflow.model.errors import DatabaseUnavailableError, RayflowError
from rayflow.store.cipher import Cipher

_POSTGRES_OPTIONS = {
    "application_name": "rayflow",
    "connect_timeout": "5",
    # A server that vanishes without a word is given up within about half a minute.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_SQLITE_BUSY_SECONDS = 30


class _InMemory(sqlite3.Connection):
    """It lasts for as long as the result of a `dag.test()` is held, so nobody else can close it."""

    def __del__(self) -> None:
        self.close()


class Database:
    """Statements commit one by one, unless they are in `transaction` or `consistent_view`."""

    cipher: Cipher
    """The store sets it."""

    def __init__(self, engine: Engine, name: str, file: Path | None = None) -> None:
        self.engine = engine
        self.name = name
        """For messages: it holds no password."""
        self.file = file
        self.is_postgres = engine.dialect.name == "postgresql"
        self.insert = import_module(f"sqlalchemy.dialects.{engine.dialect.name}").insert
        """The dialect's `insert`, which knows ON CONFLICT."""
        # SQLite's writers wait for each other by sleeping; those of one process can do better.
        self.write_lock: AbstractContextManager[Any] = (
            nullcontext() if self.is_postgres else threading.RLock()
        )
        self._read_lock = self.write_lock if file is None else nullcontext()

    @classmethod
    def at(cls, database_url: str) -> "Database":
        if database_url.startswith("sqlite:///"):
            file = Path(database_url.removeprefix("sqlite:///"))
            return cls(_sqlite_engine(str(file), max_overflow=-1), str(file), file)
        try:
            url = make_url(database_url)
        except (ArgumentError, ValueError):
            raise RayflowError(
                "the database URL is malformed; write postgresql://user:password@host:port/database"
            ) from None
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise RayflowError(f"{url.drivername} is not supported; use Postgres or a SQLite file")
        engine = create_engine(
            url.set(drivername="postgresql+psycopg2", query=_POSTGRES_OPTIONS | dict(url.query)),
            isolation_level="AUTOCOMMIT",
            client_encoding="utf8",
            use_native_hstore=False,
            pool_pre_ping=True,
            max_overflow=-1,
        )
        return cls(engine, url.set(query={}).render_as_string(hide_password=True))

    @classmethod
    def in_memory(cls) -> "Database":
        return cls(_sqlite_engine(":memory:", _InMemory, poolclass=StaticPool), "in memory")

    def fetch(self, statement: Executable, **parameters: object) -> Sequence[Any]:
        with self._connect() as connection:
            return connection.execute(statement, parameters).all()

    def change(self, statement: Executable) -> Sequence[Any]:
        """Commit one statement, and give the rows that it returns."""
        with self.write_lock, self._connect() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else ()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.write_lock, self._begin("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE") as connection:
            yield connection

    def consistent_view(self) -> AbstractContextManager[Connection]:
        return self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ" if self.is_postgres else "BEGIN")

    @contextmanager
    def reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if not self._is_outage(cause):
                raise
            reason = " ".join(str(cause).split())
            raise DatabaseUnavailableError(f"the database {self.name} cannot be used: {reason}") from None

    def _is_outage(self, error: BaseException | None) -> bool:
        from psycopg2.errors import InsufficientPrivilege, ReadOnlySqlTransaction

        driver = self.engine.dialect.loaded_dbapi
        return (
            isinstance(error, OSError | driver.OperationalError | driver.InterfaceError)
            or type(error) is driver.DatabaseError
            or isinstance(error, ReadOnlySqlTransaction | InsufficientPrivilege)
        )

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self._read_lock, self.reporting_outages(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def _begin(self, begin: str) -> Iterator[Connection]:
        with self._connect() as connection:
            connection.exec_driver_sql(begin)
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                # A full disk or a lost connection has ended the transaction already.
                if not connection.invalidated:
                    with suppress(DBAPIError):
                        connection.exec_driver_sql("ROLLBACK")
                raise


def _sqlite_engine(file: str, kind: type[sqlite3.Connection] = sqlite3.Connection, **options: Any) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=file),
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": _SQLITE_BUSY_SECONDS, "check_same_thread": False, "factory": kind},
        **options,
    )

    @event.listens_for(engine, "connect")
    def sync_every_commit(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")

    return engine
