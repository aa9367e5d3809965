"""The places outside the database in which large values last: a folder, or whatever else fsspec reaches."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from rayflow.model.blobs import NAME, PIECE_SIZE
from rayflow.model.errors import NotFoundError, RayflowError


def gone(name: object) -> NotFoundError:
    return NotFoundError(f"the stored value {name} is gone; run the task that made it again")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self, name: str) -> Path:
        """Where to write it."""
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def sync(self, name: str) -> None:
        for path in (self.path / name, self.path, self.path.parent):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def read(self, name: str, start: int, most: int = PIECE_SIZE) -> bytes:
        try:
            with (self.path / name).open("rb") as file:
                file.seek(start)
                return file.read(most)
        except FileNotFoundError:
            raise gone(self.path / name) from None

    def stored_before(self, moment: datetime) -> set[str]:
        return {file.name for file in self.path.glob("[0-9a-f]" * 16 + "*") if _is_older(file, moment)}

    def remove(self, name: str, stored_before: datetime) -> None:
        if _is_older(self.path / name, stored_before):
            (self.path / name).unlink(missing_ok=True)

    def clear(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)


class Bucket:
    """An object is durable once its upload has ended. Credentials are those that fsspec finds by itself."""

    def __init__(self, url: str) -> None:
        try:
            from fsspec.core import url_to_fs
        except ImportError:
            raise RayflowError("RAYFLOW_STORAGE_URL needs fsspec: pip install 'rayflow[storage]'") from None
        with _reporting("be used"):
            self._files, self._root = url_to_fs(url, use_listings_cache=False)

    def upload(self, name: str, file: Path) -> None:
        with _reporting("be written to"):
            if "s3" not in self._files.protocol:  # There this would make a bucket whose name is misspelt.
                self._files.makedirs(self._root, exist_ok=True)
            self._files.put_file(str(file), f"{self._root}/{name}")

    def read(self, name: str, start: int) -> bytes:
        with _reporting("be read"):
            try:
                with self._files.open(f"{self._root}/{name}", cache_type="none") as file:
                    file.seek(start)
                    return bytes(file.read(PIECE_SIZE))
            except FileNotFoundError:
                raise gone(name) from None

    def stored_before(self, moment: datetime) -> set[str]:
        with _reporting("be listed"):
            paths: dict[str, Any] = {path.rpartition("/")[2]: path for path in self._files.find(self._root)}
            return {
                name
                for name, path in paths.items()
                if NAME.fullmatch(name) and self._files.modified(path).timestamp() < moment.timestamp()
            }

    def remove(self, name: str, stored_before: datetime) -> None:
        """A blob is written once, so it is as old as when it was listed."""
        with _reporting("be cleaned"):
            self._files.rm_file(f"{self._root}/{name}")

    def clear(self) -> None:
        with _reporting("be cleaned"):
            if paths := self._files.find(self._root):
                self._files.rm(paths)


def open_shelf(storage_url: str, part: str = "values") -> Folder | Bucket:
    path = storage_url.removeprefix("file://")
    if "://" in path:
        return Bucket(f"{storage_url.rstrip('/')}/{part}")
    if not (folder := Path(path).expanduser()).is_absolute():
        raise RayflowError(f"RAYFLOW_STORAGE_URL is the relative path {path}; give a URL or a full path")
    return Folder(folder / part)


@contextmanager
def _reporting(what: str) -> Iterator[None]:
    """Each of fsspec's back ends has errors of its own."""
    try:
        yield
    except RayflowError:
        raise
    except Exception as error:
        raise RayflowError(f"RAYFLOW_STORAGE_URL cannot {what}: {type(error).__name__}: {error}") from None


def _is_older(file: Path, moment: datetime) -> bool:
    return file.exists() and file.stat().st_mtime < moment.timestamp()
