"""The environments of the local programs that submitted runs.

`STAGE=test rayflow run etl.py` must give the tasks that variable, whichever program started the instance.
An environment may hold secrets, so it stays out of the journal: it lies in a private file until its run ends.
"""

import os
import secrets
from collections import OrderedDict
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from rayflow.model.environments import pack
from rayflow.worker.links import public_environment

_MOST_REMEMBERED = 1024


class Caller(Struct, frozen=True, dict=True):
    environment: dict[str, str]
    directory: str

    @cached_property
    def packed(self) -> bytes:
        return pack(self.environment)

    @classmethod
    def here(cls) -> "Caller":
        # Bytes that are not UTF-8 cannot be sent on.
        readable = {name: value for name, value in public_environment().items() if _is_text(name + value)}
        return cls(readable, str(Path.cwd()))


def _is_text(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


class Callers:
    def __init__(self, home: Path, default: Caller | None = None) -> None:
        self._folder = home / "instance" / "callers"
        self._default = default
        self._remembered: OrderedDict[str, Caller | None] = OrderedDict()

    def add(self, caller: Caller) -> str:
        name = secrets.token_hex(16)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(self._folder / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(msgspec.msgpack.encode(caller))
        return name

    def get(self, name: str | None) -> Caller | None:
        """`None` on a cluster, where a job has the environment of its node."""
        if name is None or self._default is None:
            return self._default
        if name not in self._remembered:
            self._remembered[name] = self._read(name)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
        return self._remembered[name]

    def remove(self, name: str) -> None:
        self.get(name)  # The run's callbacks are still to come.
        (self._folder / name).unlink(missing_ok=True)

    def _read(self, name: str) -> Caller | None:
        try:
            return msgspec.msgpack.decode((self._folder / name).read_bytes(), type=Caller)
        except (FileNotFoundError, msgspec.DecodeError):  # It came from another home, or power was lost.
            return self._default
