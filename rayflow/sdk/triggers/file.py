"""Waits on files, as the triggerer's machine sees them."""

import contextlib
import glob
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from rayflow.sdk.triggers.awaiting import in_thread, sleep
from rayflow.sdk.triggers.base import BaseEventTrigger, BaseTrigger, OnceOnlyEvent, TriggerEvent


def has_file(pattern: str, recursive: bool) -> bool:
    """Whether the pattern matches a file, or a folder with a file somewhere below it."""
    return any(
        Path(path).is_file() or any(files for _, _, files in os.walk(path))
        for path in glob.iglob(pattern, recursive=recursive)  # noqa: PTH207
    )


class FileTrigger(BaseTrigger):
    """Fires `True` once the pattern `filepath` matches a file."""

    def __init__(
        self, filepath: str, recursive: bool = False, poke_interval: float = 5.0, **kwargs: Any
    ) -> None:
        self.filepath = os.fspath(filepath)
        self.recursive = recursive
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FileTrigger", self._arguments(FileTrigger)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while not await in_thread(has_file, self.filepath, self.recursive):
            await sleep(self.poke_interval)
        yield TriggerEvent(True)


class FileDeleteTrigger(BaseEventTrigger):
    """Deletes the file when it appears, and fires `True`."""

    def __init__(self, filepath: str, poke_interval: float = 5.0, **kwargs: Any) -> None:
        self.filepath = os.fspath(filepath)
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FileDeleteTrigger", self._arguments(FileDeleteTrigger)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await _consume(Path(self.filepath), self.poke_interval)
        yield TriggerEvent(True)


class DirectoryFileDeleteTrigger(BaseEventTrigger):
    """Deletes the file when it appears, and fires `{"filepath": ...}`."""

    def __init__(self, *, directory: str, filename: str, poke_interval: float = 5.0) -> None:
        self.directory = os.fspath(directory)
        self.filename = filename
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DirectoryFileDeleteTrigger", self._arguments(DirectoryFileDeleteTrigger)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await _consume(file := Path(self.directory, self.filename), self.poke_interval)
        yield TriggerEvent({"filepath": str(file)})


async def _consume(file: Path, interval: float) -> None:
    while True:
        with contextlib.suppress(FileNotFoundError):
            return await in_thread(file.unlink)
        await sleep(interval)


class FileArrivalTrigger(BaseEventTrigger):
    """Fires `{"path": ..., "size": ...}` for each new or changed file that matches `pattern`.

    A file counts once it has not changed for a `poke_interval`. As a watcher it reports each file once, also
    across restarts, and so begins with those that are there already.
    """

    def __init__(self, pattern: str, poke_interval: float = 1.0) -> None:
        self.pattern = os.fspath(pattern)
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FileArrivalTrigger", self._arguments(FileArrivalTrigger)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        last: set[tuple[int, str, int]] = set()
        reported = last
        while True:
            found = await in_thread(self._scan)
            settled, last = found & last, found
            for changed_at, path, size in sorted(settled - reported):
                yield OnceOnlyEvent({"path": path, "size": size}, identity=f"{changed_at} {size} {path}")
            reported = settled
            await sleep(self.poke_interval)

    def _scan(self) -> set[tuple[int, str, int]]:
        found, pattern = set(), str(Path(self.pattern).expanduser())
        for path in map(Path, glob.iglob(pattern, recursive=True)):  # noqa: PTH207
            with contextlib.suppress(FileNotFoundError):
                if path.is_file():
                    found.add(((status := path.stat()).st_mtime_ns, str(path), status.st_size))
        return found
