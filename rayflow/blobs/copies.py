"""A machine's copies of large values. Its readers map one file, and so share one copy in memory."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from rayflow.model.blobs import PIECE_SIZE
from rayflow.model.errors import NotFoundError, RayflowError

Source = Callable[[str, int], bytes]
"""Gives the piece of the named blob that begins at an offset, or raises `RayflowError`."""

_IN_USE_SECONDS = 60
"""A file that was written or handed out this lately may be about to be opened."""
_KEPT_SECONDS = 24 * 3600


class Copies:
    """Several processes may use one folder. To remove a file takes nothing from those who have it mapped."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder = folder
        self._most_bytes = most_bytes

    def path(self, name: str) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / name

    def obtain(self, name: str, sources: Sequence[Source]) -> Path:
        """The copy, which is fetched if need be: once for all who ask, from the first source that has it."""
        path = self.path(name)
        with contextlib.suppress(FileNotFoundError):
            os.utime(path)
            return path
        draft = path.with_suffix(".draft")
        with open(draft, "r+b", opener=lambda file, flags: os.open(file, flags | os.O_CREAT)) as target:
            fcntl.flock(target, fcntl.LOCK_EX)
            if not path.exists():
                self.trim()
                _fill(name, target, sources)
                draft.rename(path)
                self.trim()
        return path

    def trim(self) -> None:
        """Remove the copies that were used longest ago, until the rest fit."""
        files = []
        for file in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = file.stat()
                files.append((time.time() - status.st_mtime, status.st_size, file))
        held = sum(size for _, size, _ in files)
        room = min(self._most_bytes, (held + shutil.disk_usage(self._folder).free) // 2)
        for idle, size, file in sorted(files, reverse=True):
            # A draft may be waiting for a source that is out of reach for now.
            is_spare = held > room and idle > _IN_USE_SECONDS and file.suffix != ".draft"
            if is_spare or idle > _KEPT_SECONDS:
                file.unlink(missing_ok=True)
                held -= size


def _fill(name: str, target: BinaryIO, sources: Sequence[Source]) -> None:
    errors = []
    for source in sources:
        target.seek(0)
        target.truncate()
        try:
            while target.write(source(name, target.tell())) == PIECE_SIZE:
                pass
            return target.flush()
        except RayflowError as error:
            errors.append(error)
    target.truncate(0)
    # That one place is out of reach says more than that the others lack it.
    raise next((error for error in errors if not isinstance(error, NotFoundError)), errors[-1])
