"""Brings a database to the schema that this program expects."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table, text

from rayflow.model.errors import RayflowError
from rayflow.store import tables
from rayflow.store.database import Database

REVISION = "0004"
"""That of the last migration. Revisions are numbered in order."""
VERSION_TABLE = "rayflow_version"
MIGRATIONS = Path(__file__).with_name("migrations")

_OLDEST_POSTGRES = 14
_MIGRATION_LOCK = int.from_bytes(b"rayflow")
_alembic_lock = threading.Lock()
"""Alembic keeps the migration in progress in a global."""


def migrate(database: Database) -> None:
    """Safe when several processes do it at once."""
    if database.file is None:
        _check_postgres(database)
        _upgrade_if_old(database)
        return
    if sqlite3.sqlite_version_info < (3, 35):
        raise RayflowError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and rayflow needs 3.35; "
            "use a newer Python, or set RAYFLOW_DATABASE_URL to a Postgres database"
        )
    with database.reporting_outages(), _locked(database.file.parent):
        # SQLite does not wait its turn to change this mode, hence the lock.
        database.fetch(text("PRAGMA journal_mode = WAL"))
        _upgrade_if_old(database)


def _upgrade_if_old(database: Database) -> None:
    with database.consistent_view() as connection:
        if _is_current(database, connection):
            return
    with database.transaction() as connection:
        if database.is_postgres:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not _is_current(database, connection):
            _upgrade(connection)


def _is_current(database: Database, connection: Connection) -> bool:
    present = inspect(connection).get_table_names()
    if VERSION_TABLE not in present:
        if taken := sorted(tables.metadata.tables.keys() & present):
            raise RayflowError(
                f"the database {database.name} has tables that rayflow did not make ({', '.join(taken)}), "
                "as Airflow's does; give rayflow a database of its own"
            )
        return False
    revision = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if revision is not None and revision > REVISION:
        raise RayflowError(
            f"the database {database.name} has schema {revision}, from a newer rayflow than this one, "
            f"which knows up to {REVISION}; upgrade rayflow"
        )
    return bool(revision == REVISION)


def _upgrade(connection: Connection) -> None:
    # Importing Alembic would slow the start of every command.
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _alembic_lock:
        upgrade(config, REVISION)


def _check_postgres(database: Database) -> None:
    [(number, encoding)] = database.fetch(
        select(func.current_setting("server_version_num"), func.current_setting("server_encoding"))
    )
    if (major := int(number) // 10_000) < _OLDEST_POSTGRES:
        raise RayflowError(
            f"the database {database.name} is Postgres {major}; rayflow needs {_OLDEST_POSTGRES} or newer"
        )
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise RayflowError(
            f"the database {database.name} is encoded in {encoding}, which cannot hold every task's "
            "messages; create one with ENCODING 'UTF8'"
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
