"""Blobs, as a program that has the database sees them."""

import contextlib
from datetime import datetime
from pathlib import Path

from rayflow.blobs.scratch import Scratch
from rayflow.blobs.shelves import Bucket, Folder, open_shelf
from rayflow.model.blobs import node_of
from rayflow.model.errors import NotFoundError
from rayflow.store.values import ValueShelf


class Blobs:
    storage_url: str | None = None
    """Whoever has the settings sets it. What was stored before there was one is still found."""

    def __init__(self, own: ValueShelf) -> None:
        self.own = own
        """The shelf of the home or the database."""
        self.scratch = Scratch(self.piece, self._locate)

    def piece(self, name: str, start: int) -> bytes:
        node_of(name)
        if self.storage_url:
            with contextlib.suppress(NotFoundError):
                return open_shelf(self.storage_url).read(name, start)
        return self.own.read(name, start)

    def remove_unused(self, stored_before: datetime, used: set[str], dry_run: bool) -> int:
        unused = [(one, name) for one in self._shelves() for name in one.stored_before(stored_before) - used]
        for shelf, name in () if dry_run else unused:
            shelf.remove(name, stored_before)
        return len(unused)

    def _locate(self, name: str) -> Path | None:
        files = (shelf.path / name for shelf in self._shelves() if isinstance(shelf, Folder))
        return next((file for file in files if file.exists()), None)

    def _shelves(self) -> list[ValueShelf | Folder | Bucket]:
        return [self.own, open_shelf(self.storage_url)] if self.storage_url else [self.own]
