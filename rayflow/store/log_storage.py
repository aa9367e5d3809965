"""Logs under the storage URL: one object for each try, named as its file in a home would be."""

import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from rayflow.blobs.shelves import Bucket, Folder, open_shelf
from rayflow.model.code import digest
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey

log = logging.getLogger(__name__)

_LONGEST_NAME = 200
_UNSAFE = re.compile(r"^\.|[^\w.:+-]")


class LogStorage:
    url: str | None = None
    """Whoever has the settings sets it."""

    def put(self, run: RunKey, name: str, pieces: Iterable[bytes]) -> int:
        """It is durable, and whole, on return. Gives its size."""
        shelf = self._shelf(run.dag_id, run.run_id)
        place = shelf.prepare(name).parent if isinstance(shelf, Folder) else None
        with tempfile.TemporaryDirectory(prefix=".", dir=place) as folder:
            draft = Path(folder, "log")
            with draft.open("wb") as file:
                size = sum(map(file.write, pieces))
            if isinstance(shelf, Bucket):
                shelf.upload(name, draft)
            else:
                draft.replace(shelf.path / name)
                shelf.sync(name)
        return size

    def read(self, key: TaskKey, try_number: int, start: int, end: int) -> Iterator[bytes]:
        shelf, name = self._shelf(key.dag_id, key.run_id), log_name(key, try_number)
        while start < end:
            try:
                piece = shelf.read(name, start)[: end - start]
            except NotFoundError:
                piece = b""
            if not piece:
                raise NotFoundError(f"the log {name} was moved to RAYFLOW_STORAGE_URL, and is not there now")
            yield piece
            start += len(piece)

    def remove(self, dag_id: str, run_id: str | None) -> None:
        """A failure is only reported, since the runs are gone already."""
        try:
            if self.url:
                self._shelf(dag_id, run_id).clear()
        except (RayflowError, OSError) as error:
            log.warning("logs/%s is left in the storage: %s", log_folder(dag_id, run_id), error)

    def _shelf(self, dag_id: str, run_id: str | None) -> Folder | Bucket:
        if not self.url:
            raise RayflowError("this log was moved to remote storage; set RAYFLOW_STORAGE_URL as it was then")
        # To fsspec, two colons would join two URLs.
        return open_shelf(self.url, f"logs/{log_folder(dag_id, run_id)}".replace("::", "%3A%3A"))


def log_folder(dag_id: str, run_id: str | None) -> str:
    return _file_name(dag_id) if run_id is None else f"{_file_name(dag_id)}/{_file_name(run_id)}"


def log_name(key: TaskKey, try_number: int) -> str:
    index = "" if key.map_index == UNMAPPED else f"@{key.map_index}"
    return f"{_file_name(key.task_id)}{index}.try{try_number}.log"


def _file_name(identifier: str) -> str:
    """A name of its own for each id, which is never a path, hidden, or too long."""
    name = _UNSAFE.sub(lambda unsafe: "".join(f"%{byte:02X}" for byte in unsafe[0].encode()), identifier)
    encoded = name.encode()
    if len(encoded) > _LONGEST_NAME:
        return f"{encoded[:150].decode(errors='ignore')}={digest(encoded)[:32]}"
    return name or "=run"
