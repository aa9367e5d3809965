"""Large values between nodes. They cross in pieces through Ray's object store, and never reach the scheduler.

A task writes and maps plain files. Its carrier makes them durable, and fetches those that its node lacks.
"""

import asyncio
import functools
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayflow.blobs.copies import Copies, Source
from rayflow.blobs.shelves import Bucket, Folder, gone, open_shelf
from rayflow.model.blobs import (
    PIECE_SIZE,
    BlobPlaces,
    BlobRequest,
    Draft,
    KeepBlob,
    NewBlob,
    new_name,
    node_of,
)
from rayflow.model.errors import RayflowError

if TYPE_CHECKING:
    from rayflow.settings import Settings

_PIECES_AT_ONCE = 2
_PEER_SECONDS = 20
"""A node that is frozen fails no call."""


class KeeperActor:
    """Stands between the nodes and the database or the home folder, which only the services can reach."""

    def __init__(self, settings: "Settings") -> None:
        # Carriers import this module too, and need neither.
        from rayflow.services.outages import patiently
        from rayflow.store import Store

        self._patiently = patiently
        store = patiently(lambda: Store.open(settings.database_url, settings.home, settings.fernet_key))
        self._shelf = store.blobs.own

    def call(self, method: str, *arguments: object) -> Any:
        """A refusal is returned, since Ray would wrap it in a traceback."""
        try:
            return self._patiently(lambda: getattr(self._shelf, method)(*arguments))
        except (RayflowError, OSError) as error:
            return RayflowError(str(error))


class Keeping:
    """What a scheduler tells carriers. Its keeper is started when one first needs it."""

    def __init__(self, settings: "Settings", node: str) -> None:
        is_sqlite = settings.database_url.startswith("sqlite")
        self.places = BlobPlaces(
            storage_url=settings.storage_url,
            home_folder=str(settings.home / "values") if is_sqlite else None,
            home_node=node,
            max_value_size=settings.max_value_size,
            max_node_values=settings.max_node_values,
        )
        self._settings = settings
        self._lock = threading.Lock()
        self._keeper: Any = None

    def keeper(self) -> Any:
        with self._lock:
            if self._keeper is None:
                actor_class: Any = ray.remote(KeeperActor)
                options = _on(self.places.home_node) | {"max_restarts": -1, "max_concurrency": 4}
                self._keeper = actor_class.options(**options).remote(self._settings)
        return self._keeper


class NodeBlobs:
    """Answers the requests of one carrier's jobs. `ask` calls the scheduler actor until it answers."""

    def __init__(
        self, node: str, scratch: str, places: BlobPlaces, ask: Callable[[str], Awaitable[Any]]
    ) -> None:
        self._node = node
        self._scratch = scratch
        self._places = places
        self._ask = ask
        self._loop = asyncio.get_running_loop()
        self._copies = Copies(_folder_of_copies(scratch), places.max_node_values)
        self._keeper: Any = None
        is_home = places.home_folder and places.home_node == node
        self._home = Folder(Path(places.home_folder or "")) if is_home else None

    @functools.cached_property
    def _shelf(self) -> Folder | Bucket | None:
        """Where new ones last, unless that is with the keeper. Tasks write straight into a folder."""
        return open_shelf(self._places.storage_url) if self._places.storage_url else self._home

    def answer(self, request: BlobRequest) -> Draft | str | None:
        """It blocks, so it is called in a thread."""
        if isinstance(request, NewBlob):
            return self._draft()
        node = node_of(request.name)
        if isinstance(request, KeepBlob):
            self._keep(request.name)
            return None
        return str(self._find(request.name, node))

    def _draft(self) -> Draft:
        if isinstance(self._shelf, Folder):
            path = self._shelf.prepare(new_name())
        else:
            path = self._copies.path(new_name(self._node))
            self._copies.trim()
        return Draft(path.name, str(path), self._places.max_value_size)

    def _keep(self, name: str) -> None:
        if isinstance(self._shelf, Folder):
            self._shelf.sync(name)
        elif self._shelf is not None:
            self._shelf.upload(name, self._copies.path(name))
        else:
            with self._copies.path(name).open("rb") as file, ThreadPoolExecutor(_PIECES_AT_ONCE) as pool:

                def send(start: int) -> None:
                    self._call_keeper("write", name, start, os.pread(file.fileno(), PIECE_SIZE, start))

                list(pool.map(send, range(0, os.fstat(file.fileno()).st_size, PIECE_SIZE)))

    def _find(self, name: str, node: str | None) -> Path:
        for shelf in (self._shelf, self._home):
            if isinstance(shelf, Folder) and (shelf.path / name).exists():
                return shelf.path / name
        sources: list[Source] = []
        if node not in (None, self._node):
            sources.append(functools.partial(self._read_at_peer, node))
        if isinstance(self._shelf, Bucket):
            sources.append(self._shelf.read)
        # Even with a URL: the value may be from before that was set.
        sources.append(functools.partial(self._call_keeper, "read"))
        return self._copies.obtain(name, sources)

    def _read_at_peer(self, node: Any, name: str, start: int) -> bytes:
        piece = _read_piece.options(**_on(node)).remote(self._scratch, name, start)
        try:
            data: bytes = ray.get(piece, timeout=_PEER_SECONDS)
        except RayError:
            ray.cancel(piece)
            raise gone(name) from None
        return data

    def _call_keeper(self, method: str, *arguments: object) -> Any:
        """A keeper ends with its scheduler, so the call may have to go to the next one's."""
        while True:
            keeper = (
                self._keeper or asyncio.run_coroutine_threadsafe(self._find_keeper(), self._loop).result()
            )
            self._keeper = keeper
            try:
                answer = ray.get(keeper.call.remote(method, *arguments))
            except RayActorError:
                self._keeper = None
                time.sleep(1)
                continue
            if isinstance(answer, RayflowError):
                raise answer
            return answer

    async def _find_keeper(self) -> Any:
        return await self._ask("blob_keeper")


def _piece_here(scratch: str, name: str, start: int) -> bytes:
    return Folder(_folder_of_copies(scratch)).read(name, start)


_read_piece: Any = ray.remote(max_retries=0)(_piece_here)


def _folder_of_copies(scratch: str) -> Path:
    """One for a node, whose process is the parent of every worker. Its agents remove it when it ends."""
    return Path(scratch, f"values-{os.getppid()}")


def _on(node: str) -> dict[str, Any]:
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}
