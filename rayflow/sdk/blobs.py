"""The binary parts of values. Small ones go into the value's JSON, and the rest into a blob that it names."""

import base64
import contextlib
import io
import math
import mmap
import os
import resource
import weakref
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, NamedTuple, Self

from rayflow.model.blobs import Draft, FindBlob, KeepBlob, NewBlob
from rayflow.model.errors import RayflowError
from rayflow.model.requests import Ask
from rayflow.sdk import channel

_MOST_INLINE = 128 << 10
_ALIGNMENT = 64
_LEAST_MAPPED = 1 << 20
_mapped: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

Write = Callable[[BinaryIO], object]
Described = tuple[str, Any]
"""A tag and its content."""


class Part(NamedTuple):
    blob: str
    start: int
    size: int


class Packer:
    """Takes the parts of the values that are stored together. Their blob is durable when the block ends."""

    room: float = _MOST_INLINE
    """How many more bytes may go inline."""
    draft: Draft | None = None
    _file: BinaryIO
    _described: dict[int, tuple[object, Described]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        if (draft := self.draft) is None:
            return
        with contextlib.ExitStack() as undoing:
            undoing.callback(Path(draft.path).unlink, missing_ok=True)
            self._file.close()
            if error is None:
                channel.ask(KeepBlob(draft.name))
                undoing.pop_all()

    def once(self, obj: object, describe: Callable[[Any, Self], Described]) -> Described:
        """An array is written once, though `multiple_outputs` stores it both in its dict and by itself."""
        if self._described is None:
            self._described = {}
        if id(obj) not in self._described:
            self._described[id(obj)] = obj, describe(obj, self)
        return self._described[id(obj)][1]

    def place(self, size: int, write: Write) -> str | Part:
        """What stands in the JSON for the `size` bytes that `write` gives."""
        if size <= self.room:
            self.room -= size
            write(buffer := io.BytesIO())
            return base64.b64encode(buffer.getbuffer()).decode()
        if self.draft is None:
            draft = channel.ask(NewBlob())
            self._file, self.draft = Path(draft.path).open("xb"), draft  # noqa: SIM115
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        start = self._file.tell()
        if start + size > self.draft.limit:
            raise ValueError(
                f"the value takes at least {start + size:,} bytes, over the limit of {self.draft.limit:,}; "
                "write it to a file and return the path, or raise RAYFLOW_MAX_VALUE_SIZE"
            )
        write(self._file)
        return Part(self.draft.name, start, self._file.tell() - start)


class Inline(Packer):
    """For values that nothing would keep a blob for, such as a trigger's arguments."""

    room = math.inf

    def once(self, obj: object, describe: Callable[[Any, Self], Described]) -> Described:
        """It remembers nothing, so that all may share one."""
        return describe(obj, self)


class Opener:
    """Gives the parts of one value. Each is the caller's to write into, and no other reader sees that."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._paths: dict[str, str] = {}

    def __call__(self, part: Part) -> memoryview:
        if part.blob not in self._paths:
            self._paths[part.blob] = self._ask(FindBlob(part.blob))
        with Path(self._paths[part.blob]).open("rb") as file:
            if os.fstat(file.fileno()).st_size < part.start + part.size:
                raise RayflowError(
                    f"the stored value {part.blob} is cut short; run the task that made it again"
                )
            return _map(file, part) or _read(file, part)


def _map(file: BinaryIO, part: Part) -> memoryview | None:
    # Each mapping holds a descriptor, and the task needs some for itself.
    if part.size >= _LEAST_MAPPED and len(_mapped) < resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
        lead = part.start % mmap.ALLOCATIONGRANULARITY
        with contextlib.suppress(OSError):  # Some file systems cannot.
            pages = mmap.mmap(
                file.fileno(), lead + part.size, access=mmap.ACCESS_COPY, offset=part.start - lead
            )
            _mapped.add(pages)
            return memoryview(pages)[lead:]
    return None


def _read(file: io.BufferedReader, part: Part) -> memoryview:
    file.seek(part.start)
    file.readinto(data := bytearray(part.size))
    return memoryview(data)


def buffer_of(placed: str | memoryview) -> memoryview:
    """The bytes of what `place` gave, once the value is read."""
    return memoryview(bytearray(base64.b64decode(placed))) if isinstance(placed, str) else placed
