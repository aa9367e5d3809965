"""Values in rows, and where those that are too large for a row are kept, under their digest."""

import io
import os
import struct
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, delete, func, select, true

from rayflow.blobs.shelves import Folder, gone
from rayflow.model.blobs import PIECE_SIZE
from rayflow.model.code import digest
from rayflow.model.errors import RayflowError
from rayflow.model.values import LOCKED, Value, XCom
from rayflow.store.cipher import Cipher
from rayflow.store.database import Database
from rayflow.store.statements import Values
from rayflow.store.tables import value_chunk

SEALED = "sealed"
"""The codec of a row that holds a whole `Value`, in MessagePack and encrypted."""
LARGEST_IN_ROW = 256 * 1024
_CHUNK_SIZE = PIECE_SIZE // 4
_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class ValueShelf(Protocol):
    def put(self, name: str, data: bytes) -> None:
        """The value is durable when this returns."""

    def get(self, name: str) -> bytes: ...

    def write(self, name: str, start: int, data: bytes) -> None:
        """One piece of a blob, which is durable when this returns."""

    def read(self, name: str, start: int) -> bytes:
        """The piece of a blob that begins there. Only the last is shorter than `PIECE_SIZE`."""

    def stored_before(self, moment: datetime) -> set[str]:
        """The values that nobody has put since then."""

    def remove(self, name: str, stored_before: datetime) -> None: ...


def xcom_row(xcom: XCom, shelf: ValueShelf, cipher: Cipher) -> Values:
    return (*astuple(xcom.task), xcom.key, *value_cells(xcom.value, shelf, cipher))


def value_cells(value: Value, shelf: ValueShelf, cipher: Cipher) -> Values:
    """What goes in `VALUE_COLUMNS`, once a large value is on the shelf."""
    data = value.data
    if value.secrets:
        # In its row whatever its size, where a rotation of the key will find it.
        return SEALED, len(data), cipher.encrypt(msgspec.msgpack.encode(value)), None, value.blob
    if len(data) <= LARGEST_IN_ROW:
        return value.codec, len(data), data, None, value.blob
    name = digest(data)
    shelf.put(name, data)
    return value.codec, len(data), None, name, value.blob


def value_of(row: Any, shelf: ValueShelf, cipher: Cipher) -> Value:
    if row.codec != SEALED:
        return Value(row.codec, row.data if row.digest is None else shelf.get(row.digest), (), row.blob)
    try:
        return msgspec.msgpack.decode(cipher.decrypt(row.data), type=Value)
    except RayflowError:  # Someone with no key may still look at the rest of the run.
        return Value(LOCKED, b"")


class ValueFiles(Folder):
    def put(self, name: str, data: bytes) -> None:
        path = self.prepare(name)
        try:
            os.utime(path)
        except FileNotFoundError:
            with tempfile.NamedTemporaryFile(dir=self.path, prefix=".", delete=False) as draft:
                try:
                    draft.write(data)
                    draft.flush()
                    os.fsync(draft.fileno())
                    Path(draft.name).replace(path)
                finally:
                    Path(draft.name).unlink(missing_ok=True)
        self.sync(name)

    def get(self, name: str) -> bytes:
        return self.read(name, 0, -1)

    def write(self, name: str, start: int, data: bytes) -> None:
        (path := self.prepare(name)).touch()
        with path.open("r+b") as file:
            file.seek(start)
            file.write(data)
        self.sync(name)


class ValueChunks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, data: bytes) -> None:
        stamp = {"stored_at": datetime.now(UTC)}
        add = self._database.insert(value_chunk).values(stamp)
        add = add.on_conflict_do_update(index_elements=["digest", "start"], set_=stamp)
        for start, chunk in _chunks(data, 0):
            self._database.change(add.values(digest=name, start=start, data=bytes(chunk)))

    def get(self, name: str) -> bytes:
        return self._bytes(name, 0, true())

    def write(self, name: str, start: int, data: bytes) -> None:
        """Only on Postgres. An INSERT would spell each byte in hex, at several times the cost."""
        stamp = struct.pack("!q", (datetime.now(UTC) - _POSTGRES_EPOCH) // timedelta(microseconds=1))
        rows = ((name.encode(), struct.pack("!q", at), chunk, stamp) for at, chunk in _chunks(data, start))
        column = value_chunk.c
        with self._database.transaction() as connection:
            # The piece may be sent again after its answer was lost.
            again = column.digest == name, column.start >= start, column.start < start + len(data)
            connection.execute(delete(value_chunk).where(*again))
            copy_binary(connection.connection.cursor(), "value_chunk (digest, start, data, stored_at)", rows)

    def read(self, name: str, start: int) -> bytes:
        return self._bytes(name, start, value_chunk.c.start < start + PIECE_SIZE)

    def _bytes(self, name: str, start: int, end: ColumnElement[bool]) -> bytes:
        chunk = value_chunk.c
        query = (
            select(chunk.data).where(chunk.digest == name, chunk.start >= start, end).order_by(chunk.start)
        )
        chunks = self._database.fetch(query)
        if not chunks and not start:
            raise gone(name)
        return b"".join(one.data for one in chunks)

    def stored_before(self, moment: datetime) -> set[str]:
        chunk = value_chunk.c
        query = select(chunk.digest).group_by(chunk.digest).having(func.max(chunk.stored_at) < moment)
        return {row.digest for row in self._database.fetch(query)}

    def remove(self, name: str, stored_before: datetime) -> None:
        chunk = value_chunk.c
        self._database.change(
            delete(value_chunk).where(chunk.digest == name, chunk.stored_at < stored_before)
        )


def _chunks(data: bytes, start: int) -> Iterator[tuple[int, memoryview]]:
    whole = memoryview(data)
    return ((start + at, whole[at : at + _CHUNK_SIZE]) for at in range(0, len(data), _CHUNK_SIZE))


def copy_binary(cursor: Any, target: str, rows: Iterable[Sequence[bytes | memoryview]]) -> None:
    """Add rows whose cells are in Postgres's binary form already."""
    parts: list[bytes | memoryview] = [b"PGCOPY\n\xff\r\n\0", bytes(8)]
    for row in rows:
        parts.append(struct.pack("!h", len(row)))
        parts += (part for cell in row for part in (struct.pack("!i", len(cell)), cell))
    stream = io.BytesIO(b"".join([*parts, struct.pack("!h", -1)]))
    cursor.copy_expert(f"COPY {target} FROM STDIN (FORMAT binary)", stream, size=1 << 18)
