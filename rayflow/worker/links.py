"""A Ray worker's connections to guardians, and the agent that it starts to get them."""

import asyncio
import fcntl
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from rayflow.model.errors import RayflowError
from rayflow.model.jobs import Job
from rayflow.worker.keys import BLANK_KEY, template_key
from rayflow.worker.wire import READ_SIZE, Inbox, Message, frame

_MOST_IDLE = 64
PRIVATE_VARIABLES = (
    "RAYFLOW_DATABASE_URL",
    "RAYFLOW_FERNET_KEY",
    "RAYFLOW_ADMIN_PASSWORD",
    "RAYFLOW_OIDC_CLIENT_SECRET",
    "RAYFLOW_API_TOKEN",
    "RAYFLOW_DAGS_GIT_URL",
    "RAYFLOW_STORAGE_URL",
)
# Ray ends a worker's children with it, so the agent is started by a shell that exits at once.
_DETACH = ["/bin/sh", "-c", '"$@" &', "sh"]


def public_environment() -> dict[str, str]:
    """This process's environment, less what user code is not given."""
    return {name: value for name, value in os.environ.items() if name.upper() not in PRIVATE_VARIABLES}


class Link(asyncio.BufferedProtocol):
    """The connection to one guardian."""

    _buffer = memoryview(bytearray(READ_SIZE))

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.closed = False
        self._inbox = Inbox()
        self._arrived = asyncio.Event()
        self._transport: asyncio.Transport

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        transport.write(self.key)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._inbox.feed(bytes(self._buffer[:nbytes]))
        if len(self._inbox.messages) > 8:
            self._transport.pause_reading()
        self._arrived.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._arrived.set()

    def send(self, message: Message) -> None:
        if not self.closed:
            self._transport.write(frame(message))

    async def receive(self) -> Message | None:
        while not self._inbox.messages:
            if self.closed:
                return None
            self._transport.resume_reading()
            self._arrived.clear()
            await self._arrived.wait()
        return self._inbox.messages.popleft()

    def close(self) -> None:
        self._transport.abort()


class Links:
    """Outlives the carriers of one worker, so that the next job of a run finds its guardian waiting."""

    def __init__(self, folder: Path, node_pid: int, environment: dict[str, str], patience: float) -> None:
        """The agent ends once it has been idle for `patience` seconds."""
        self._patience = patience
        self._folder = folder
        self._node_pid = node_pid
        self._environment = environment
        self._idle: deque[Link] = deque()
        self._unforkable: deque[bytes] = deque(maxlen=_MOST_IDLE)

    def keys_to_try(self, job: Job, fork: bool) -> Iterator[bytes]:
        """Each key is tried once the one before has failed to begin the job."""
        key = template_key(job)
        if fork and key not in self._unforkable:
            yield key
            self._unforkable.append(key)
        yield BLANK_KEY

    def take_idle(self, key: bytes) -> Link | None:
        for link in reversed(self._idle):
            if link.key == key:
                self._idle.remove(link)
                return link
        return None

    def put_idle(self, link: Link) -> None:
        self._idle.append(link)
        if len(self._idle) > _MOST_IDLE:
            self._idle.popleft().close()

    async def connect(self, key: bytes) -> Link:
        loop = asyncio.get_running_loop()
        for _ in range(100):
            try:
                return (await loop.create_unix_connection(lambda: Link(key), str(self._folder / "agent")))[1]
            except (FileNotFoundError, ConnectionRefusedError):
                self.start_agent()
                await asyncio.sleep(0.02)
        raise RayflowError(f"the node's agent does not answer; see {self._folder / 'agent.log'}")

    def start_agent(self) -> None:
        """Start the agent unless one lives. Its socket takes connections before it is ready for them."""
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.lstat().st_uid != os.getuid():
                raise RayflowError(f"{folder} belongs to another user; remove it")
        with (self._folder / "lock").open("wb") as lock, socket.socket(socket.AF_UNIX) as listener:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            (self._folder / "agent").unlink(missing_ok=True)
            listener.bind(str(self._folder / "agent"))
            listener.listen(socket.SOMAXCONN)
            descriptors = (listener.fileno(), lock.fileno())
            arguments = map(str, (*descriptors, self._folder, self._node_pid, self._patience))
            with (self._folder / "agent.log").open("ab") as log:
                subprocess.run(
                    [*_DETACH, sys.executable, "-P", "-m", "rayflow.worker.agent", *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                    pass_fds=descriptors,
                    start_new_session=True,
                    check=True,
                )
