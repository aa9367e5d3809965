"""A stretch of a log, read without the rest."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, func, select, tuple_

from rayflow.model.keys import TaskKey
from rayflow.store.database import Database
from rayflow.store.logs import LENGTH, MOVED, Logs
from rayflow.store.tables import log_chunk
from rayflow.store.views.tasks import of_instance

_PLACE = log_chunk.c.job_id, log_chunk.c.start


class LogRanges:
    def __init__(self, database: Database, logs: Logs) -> None:
        self._fetch = database.fetch
        self._logs = logs

    def size(self, key: TaskKey, try_number: int) -> int:
        if (path := self._logs.path(key, try_number)) is None:
            return int(self._fetch(_of_try(key, try_number, func.sum(LENGTH)))[0][0] or 0)
        return path.stat().st_size if path.exists() else 0

    def read(self, key: TaskKey, try_number: int, start: int, end: int) -> bytes:
        """Both ends must be within its size."""
        if start >= end:
            return b""
        if (path := self._logs.path(key, try_number)) is None:
            return self._read_rows(key, try_number, start, end)
        with path.open("rb") as log:
            log.seek(start)
            return log.read(end - start)

    def _read_rows(self, key: TaskKey, try_number: int, start: int, end: int) -> bytes:
        ends = func.sum(LENGTH).over(order_by=_PLACE)
        chunks = _of_try(key, try_number, *_PLACE, (ends - LENGTH).label("low"), ends.label("high"))
        placed = chunks.subquery()
        wanted: Sequence[Any] = self._fetch(
            select(placed).where(placed.c.high > start, placed.c.low < end).order_by(placed.c.low)
        )
        if not wanted:
            return b""
        if wanted[0].job_id == MOVED:
            moved = min(int(wanted[0].high), end)
            stored = b"".join(self._logs.storage.read(key, try_number, start, moved))
            return stored + self.read(key, try_number, moved, end)
        query = _of_try(key, try_number, log_chunk.c.data).where(
            tuple_(*_PLACE) >= tuple(wanted[0][:2]), tuple_(*_PLACE) <= tuple(wanted[-1][:2])
        )
        data = b"".join(row.data for row in self._fetch(query.order_by(*_PLACE)))
        return data[start - int(wanted[0].low) :][: end - start]


def _of_try(key: TaskKey, try_number: int, *columns: Any) -> Select[Any]:
    return select(*columns).where(of_instance(log_chunk, key), log_chunk.c.try_number == try_number)
