"""Blobs for user code in a program of the user's own: `dag.test()`, `tasks test`, `run.result()`."""

import functools
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rayflow.blobs.copies import Copies, Source
from rayflow.model.blobs import Draft, FindBlob, NewBlob, new_name, node_of
from rayflow.model.requests import Request

_MOST_COPIED = 4 << 30


class Scratch:
    """An `Ask` for blobs. What is written through it lasts only as long as it does."""

    def __init__(self, source: Source, locate: Callable[[str], Path | None] = lambda _: None) -> None:
        """`locate` gives a stored blob's own file, if this machine has that."""
        self._source = source
        self._locate = locate

    def __call__(self, request: Request[Any], /) -> Any:
        if isinstance(request, NewBlob):
            return Draft(name := new_name(), str(self._folder / name), sys.maxsize)
        return str(self._find(request.name)) if isinstance(request, FindBlob) else None

    def _find(self, name: str) -> Path:
        node_of(name)
        if (own := self._folder / name).exists():
            return own
        return self._locate(name) or Copies(self._folder / "copies", _MOST_COPIED).obtain(
            name, [self._source]
        )

    @functools.cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="rayflow-values-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)
