"""The text of the user's modules. Each is read once, so what is shipped is what was loaded."""

import codecs
import marshal
import os
from contextlib import suppress
from pathlib import Path
from types import CodeType

from rayflow.model.code import digest
from rayflow.model.errors import LoadError

LARGEST_FILE = 16 * 1024 * 1024


def read_file(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise LoadError(str(file), None, f"cannot be read: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise LoadError(str(file), None, f"is over the limit of {LARGEST_FILE >> 20} MiB for a DAG's file")
    return content


def refuse_utf_16(file: Path, content: bytes) -> bytes:
    """PowerShell writes it, and read as UTF-8 it would mean nothing."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LoadError(str(file), None, "is UTF-16; save it as UTF-8")
    return content


class Sources:
    """The files as they are on disk."""

    def __init__(self) -> None:
        self.known: dict[Path, bytes] = {}

    def read(self, file: Path) -> bytes:
        if file not in self.known:
            self.known[file] = read_file(self.pinned_file(file))
        return self.known[file]

    def compile(self, file: Path) -> CodeType:
        return compile(self.read(file), str(file), "exec", dont_inherit=True)

    def pinned_file(self, file: Path) -> Path:
        return file

    def copy_of(self, path: Path) -> Path | None:
        """Where the bundle would hold this path."""
        return None

    def shown_as(self, path: Path) -> Path:
        """The path by which user code knows a file that may be the bundle's copy."""
        return path


class PinnedSources(Sources):
    """The bundle's copies, under the paths of their originals if this machine has those."""

    def __init__(self, origin: Path, folder: Path, origin_is_here: bool, compiled: Path | None) -> None:
        """`compiled` is a folder in which loads on this Python may keep bytecode for each other."""
        super().__init__()
        self._compiled = compiled
        self._origin = origin
        self._folder = folder
        self.base = origin if origin_is_here else folder

    def compile(self, file: Path) -> CodeType:
        if self._compiled is None:
            return super().compile(file)
        kept = self._compiled / digest(bytes(file) + b"\0" + self.read(file))
        with suppress(OSError, EOFError):
            known: CodeType = marshal.loads(kept.read_bytes())
            return known
        code = super().compile(file)
        with suppress(OSError):  # It only saves time.
            self._compiled.mkdir(exist_ok=True)
            (draft := kept.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(code))
            draft.rename(kept)
        return code

    def pinned_file(self, file: Path) -> Path:
        copy = self.copy_of(file)
        return copy if copy is not None and copy.is_file() else file

    def copy_of(self, path: Path) -> Path | None:
        if path.is_relative_to(self._folder):
            return path
        return self._folder / path.relative_to(self._origin) if path.is_relative_to(self._origin) else None

    def shown_as(self, path: Path) -> Path:
        return self.base / path.relative_to(self._folder) if path.is_relative_to(self._folder) else path
