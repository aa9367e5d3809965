"""The log of each try: a plain file beside a SQLite database, and rows otherwise."""

import contextlib
import fcntl
import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO, Protocol

from msgspec.structs import astuple
from sqlalchemy import ColumnElement, and_, case, delete, func, insert, select, tuple_

from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import LogChunk
from rayflow.store.database import Database
from rayflow.store.log_storage import LogStorage, log_folder, log_name
from rayflow.store.statements import Write, insert_new
from rayflow.store.tables import dag_run, log_chunk
from rayflow.store.writer import Writer

_PIECE = 256 * 1024
_ROWS_A_READ = 64
MOVED = -1
"""The `job_id` of an empty row which says that a log's first `start` bytes are in the storage."""
LENGTH = case((log_chunk.c.job_id == MOVED, log_chunk.c.start), else_=func.length(log_chunk.c.data))
"""How much of its log a row stands for."""
_TRY, _PLACE = list(log_chunk.primary_key)[:-2], list(log_chunk.primary_key)[-2:]
_LATE_LINES = timedelta(minutes=10)
"""For this long after a run's end, what its callbacks print is moved too."""
_MARK = struct.Struct("<qqq")
"""A job, how much of its output is in the log, and the log's size just then."""


class Logs(Protocol):
    storage: LogStorage

    def append(self, chunks: Sequence[LogChunk]) -> None:
        """A chunk that is there already changes nothing."""

    def stage(self, chunks: Sequence[LogChunk]) -> list[Write]:
        """Append as part of a commit, which must include the writes that this returns."""

    def read(self, key: TaskKey, try_number: int) -> Iterator[bytes]: ...

    def path(self, key: TaskKey, try_number: int) -> Path | None:
        """The log's file, which exists once the try has printed something; `None` if logs are rows."""

    def remove(self, dag_id: str, run_id: str | None = None) -> None:
        """Remove the files of a DAG's or a run's logs. Rows go with the run's other rows."""

    def archive(self, until: datetime) -> None:
        """Put the logs of the runs that had ended by then in the storage. Rows go; files stay."""

    def close(self) -> None: ...


class LogRows:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = Writer(database)
        self._add = insert_new(database.engine.dialect, log_chunk)
        self.storage = LogStorage()
        self._archived_until: datetime | None = None

    def append(self, chunks: Sequence[LogChunk]) -> None:
        if writes := self.stage(chunks):
            self._writer.commit(writes)

    def stage(self, chunks: Sequence[LogChunk]) -> list[Write]:
        rows = [
            (*astuple(key), try_number, job_id, offset + start, data[start : start + _PIECE])
            for key, try_number, job_id, offset, data in map(astuple, chunks)
            for start in range(0, len(data), _PIECE)
        ]
        return [Write(self._add, rows)] if rows else []

    def read(self, key: TaskKey, try_number: int) -> Iterator[bytes]:
        of_try, fetch = _of_try(key, try_number), self._database.fetch
        query = select(*_PLACE, log_chunk.c.data).where(of_try).order_by(*_PLACE).limit(_ROWS_A_READ)
        given, last = 0, (MOVED + 1, -1)
        while True:
            rows = fetch(query.where(tuple_(*_PLACE) > last))
            # Asked second, so that rows which are moved meanwhile are not missed.
            if (moved := self._moved(of_try)) > given:
                yield from self.storage.read(key, try_number, given, moved)
                given = moved
                continue
            if data := b"".join(row.data for row in rows):
                yield data
            if len(rows) < _ROWS_A_READ:
                return
            given, last = given + len(data), tuple(rows[-1][:2])

    def path(self, key: TaskKey, try_number: int) -> None:
        return None

    def remove(self, dag_id: str, run_id: str | None = None) -> None:
        self.storage.remove(dag_id, run_id)

    def archive(self, until: datetime) -> None:
        runs = select(*dag_run.primary_key).where(dag_run.c.end_date <= until)
        if self._archived_until is not None:
            runs = runs.where(dag_run.c.end_date > self._archived_until - _LATE_LINES)
        tries = select(*_TRY).where(tuple_(*_TRY[:2]).in_(runs), log_chunk.c.job_id != MOVED).distinct()
        for *key, try_number in self._database.fetch(tries):
            self._move(TaskKey(*key), try_number)
        self._archived_until = until

    def close(self) -> None:
        self._writer.close()

    def _moved(self, of_try: ColumnElement[bool]) -> int:
        marks = self._database.fetch(select(log_chunk.c.start).where(of_try, log_chunk.c.job_id == MOVED))
        return marks[0].start if marks else 0

    def _move(self, key: TaskKey, try_number: int) -> None:
        size = self.storage.put(key.run, log_name(key, try_number), self.read(key, try_number))
        with contextlib.suppress(_ChangedError), self._database.transaction() as connection:
            gone = connection.scalars(delete(log_chunk).where(_of_try(key, try_number)).returning(LENGTH))
            if sum(gone) != size or not size:
                raise _ChangedError
            connection.execute(insert(log_chunk).values((*astuple(key), try_number, MOVED, size, b"")))


class _ChangedError(Exception):
    """The log grew or went while it was being copied, so its rows are left as they are."""


def _of_try(key: TaskKey, try_number: int) -> ColumnElement[bool]:
    return and_(*(column == value for column, value in zip(_TRY, (*astuple(key), try_number), strict=True)))


class LogFiles:
    """A hidden file of marks beside each log says how much of each job's output it holds."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self.storage = LogStorage()
        self._archived_until = datetime.now(UTC)

    def append(self, chunks: Sequence[LogChunk]) -> None:
        with self._database.reporting_outages():
            for chunk in chunks:
                if chunk.data:
                    self._append(chunk)

    def stage(self, chunks: Sequence[LogChunk]) -> list[Write]:
        self.append(chunks)
        return []

    def read(self, key: TaskKey, try_number: int) -> Iterator[bytes]:
        return _pieces(self.path(key, try_number))

    def path(self, key: TaskKey, try_number: int) -> Path:
        return Path(*self._place(key, try_number))

    def remove(self, dag_id: str, run_id: str | None = None) -> None:
        shutil.rmtree(self._folder / log_folder(dag_id, run_id), ignore_errors=True)
        self.storage.remove(dag_id, run_id)

    def archive(self, until: datetime) -> None:
        ended = dag_run.c.end_date
        runs = select(*dag_run.primary_key).where(ended > self._archived_until, ended <= until)
        for dag_id, run_id in self._database.fetch(runs):
            for file in (self._folder / log_folder(dag_id, run_id)).glob("*.log"):
                self.storage.put(RunKey(dag_id, run_id), file.name, _pieces(file))
        self._archived_until = max(until, self._archived_until)

    def close(self) -> None:
        pass

    def _place(self, key: TaskKey, try_number: int) -> tuple[str, str]:
        return f"{self._folder}/{log_folder(key.dag_id, key.run_id)}", log_name(key, try_number)

    def _append(self, chunk: LogChunk) -> None:
        folder, name = self._place(chunk.key, chunk.try_number)
        with _open(folder, f".{name}.marks") as marks, _open(folder, name) as log:
            fcntl.flock(marks, fcntl.LOCK_EX)
            stored = marks.read()
            known = {job: (held, size) for job, held, size in _MARK.iter_unpack(stored)}
            held, _ = known.get(chunk.job_id, (0, 0))
            fresh = chunk.data[max(held - chunk.offset, 0) :]
            if not fresh:
                return
            # Bytes past the last mark are from a write that was cut short, and that is now repeated.
            marked = max((size for _, size in known.values()), default=0)
            log.seek(min(marked, log.seek(0, os.SEEK_END)))
            log.write(fresh)
            log.flush()
            known[chunk.job_id] = (chunk.offset + len(chunk.data), log.tell())
            marks.seek(0)
            marks.write(b"".join(_MARK.pack(job, *mark) for job, mark in known.items()))
            marks.flush()


def _pieces(path: Path) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as log:
            while piece := log.read(_PIECE):
                yield piece


def _open(folder: str, name: str) -> BinaryIO:
    try:
        return os.fdopen(os.open(f"{folder}/{name}", os.O_RDWR | os.O_CREAT, 0o666), "r+b")
    except FileNotFoundError:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return os.fdopen(os.open(f"{folder}/{name}", os.O_RDWR | os.O_CREAT, 0o666), "r+b")
