"""Sends statements as one transaction, on a connection that is kept for the next."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import PoolProxiedConnection

from rayflow.store.database import Database
from rayflow.store.statements import Insert, Statement, Values, Write

_FEW_ROWS = 2
_MOST_ROWS = 200
_LARGEST_ARRAY = 128 << 20
"""Postgres caps a JSON array at 256 MiB."""
_to_json = msgspec.json.Encoder().encode


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock() if database.is_postgres else database.write_lock
        self._send = _send_to_postgres if database.is_postgres else _send_to_sqlite
        self._connection: PoolProxiedConnection | None = None

    def commit(self, writes: Sequence[Write]) -> None:
        writes = [write for write in writes if write.rows]
        with self._lock, self._database.reporting_outages():
            connection = self._connection = self._connection or self._database.engine.raw_connection()
            try:
                self._send(connection.dbapi_connection, writes)
            except BaseException:
                if self._database.is_postgres:
                    self._connection = None
                    connection.invalidate()
                raise

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None


def _send_to_postgres(connection: Any, writes: Sequence[Write]) -> None:
    # The statements of one message are one transaction, which starts when all of it has arrived. So it takes
    # one round trip, and a sender that freezes holds no lock.
    with connection.cursor() as cursor:
        cursor.execute(b";".join(text for write in writes for text in _spell(cursor, write)))


def _spell(cursor: Any, write: Write) -> Iterator[bytes]:
    statement, rows = write
    if not isinstance(statement, Insert) or len(rows) <= _FEW_ROWS:
        yield _as_literals(cursor, statement, rows)
        return
    # Both the driver and the server take several times as long over as many literals.
    for first in range(0, len(rows), _MOST_ROWS):
        some = rows[first : first + _MOST_ROWS]
        array = _to_json(statement.encode(some, for_json=True))
        if len(array) <= _LARGEST_ARRAY:
            yield cursor.mogrify(statement.from_json, [array.decode()])
        else:
            yield _as_literals(cursor, statement, some)


def _as_literals(cursor: Any, statement: Statement, rows: Sequence[Values]) -> bytes:
    spelt = b",".join([cursor.mogrify(statement.row, row) for row in statement.encode(rows)])
    return statement.head.encode() + spelt + statement.tail.encode()


def _send_to_sqlite(connection: Any, writes: Sequence[Write]) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for statement, rows in writes:
            connection.executemany(statement.for_one_row, statement.encode(rows))
