"""A session whose store is in another process, so that the client's code is the same there and here."""

import abc
import contextlib
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec

from rayflow.client.session import Session
from rayflow.model.errors import DatabaseUnavailableError
from rayflow.store import Store
from rayflow.store.remote import signature

T = TypeVar("T")

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 0.5


class ProxySession(Session, abc.ABC):
    def __init__(self) -> None:
        super().__init__(cast(Store, _Proxy(self._ask)), None)

    def wait_for(self, look: Callable[[], T | None], timeout: float | None = None, start: bool = True) -> T:
        began = time.monotonic()
        while True:
            with contextlib.suppress(DatabaseUnavailableError):
                if (found := look()) is not None:
                    return found
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise TimeoutError
            time.sleep(min(_SHORTEST_PAUSE + waited / 4, _LONGEST_PAUSE))

    @abc.abstractmethod
    def _call(self, name: str, arguments: tuple[object, ...]) -> bytes:
        """The result, in MessagePack, of a method of the store, such as `runs.get`."""

    def _ask(self, name: str, *arguments: object) -> Any:
        return msgspec.msgpack.decode(self._call(name, arguments), type=signature(name)[1])


class _Proxy:
    """Stands for the store, one of its parts, or a method."""

    def __init__(self, ask: Callable[..., Any], name: str = "") -> None:
        self._ask = ask
        self._name = name

    def __getattr__(self, name: str) -> "_Proxy":
        return _Proxy(self._ask, f"{self._name}.{name}".lstrip("."))

    def __call__(self, *arguments: object) -> Any:
        return self._ask(self._name, *arguments)
