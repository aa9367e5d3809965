"""The messages to and from the processes that run user code, and their framing on a Unix socket."""

import os
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec import Struct

from rayflow.model.dialects import AirflowVersion
from rayflow.model.dispatch import Policy, Reply
from rayflow.model.errors import RayflowError
from rayflow.model.jobs import Job, Outcome
from rayflow.model.requests import Request, answer_type

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Start(Struct, frozen=True, tag="start"):
    job: Job
    policy: Policy
    lease_ends: float
    """By `time.monotonic`, which all processes of a machine share."""
    variables: dict[str, str]
    """Environment variables that Ray set for this job alone, such as its GPUs."""


class Renew(Struct, frozen=True, tag="renew"):
    lease_ends: float


class Halt(Struct, frozen=True, tag="halt"):
    cause: str


class Begun(Struct, frozen=True, tag="begun"):
    """Sent before the body may start. So a connection that closes without it has started nothing."""


class Asked(Struct, frozen=True, tag="asked"):
    request: bytes
    job_id: int = 0
    """For a process that runs several."""


class Hide(Struct, frozen=True, tag="hide"):
    """Secrets that a job has just read, and cannot have printed yet."""

    texts: list[bytes]


class Logged(Struct, frozen=True, tag="logged"):
    offset: int
    data: bytes


class Done(Struct, frozen=True, tag="done"):
    """A child's last word on its job."""

    outcome: Outcome
    was_alone: bool
    """It has started no process, and has no thread that still could."""
    stays: bool
    """It waits for another job that shares a process."""


class Finished(Struct, frozen=True, tag="finished"):
    outcome: Outcome
    log: Logged | None = None


class Describe(Struct, frozen=True, tag="describe", kw_only=True):
    """The DAG processor asks for a file to be loaded."""

    file: str
    root: str
    airflow_version: AirflowVersion | None
    timeout: float
    memory: int
    whole_folder: bool


class Described(Struct, frozen=True, tag="described"):
    report: bytes = b""
    """An encoded `FileReport`, unless there is an error."""
    error: str = ""
    details: str = ""


Message = (
    Describe | Described | Start | Renew | Halt | Reply | Begun | Asked | Hide | Logged | Done | Finished
)

READ_SIZE = 1 << 16
_HEADER = struct.Struct("!Q")
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode


def frame(message: Struct) -> bytes:
    body = _encode(message)
    return _HEADER.pack(len(body)) + body


async def read_frame(reader: "asyncio.StreamReader", kind: type[T]) -> T | None:
    """`None` once the other end has closed."""
    try:
        (size,) = _HEADER.unpack(await reader.readexactly(_HEADER.size))
        return msgspec.msgpack.decode(await reader.readexactly(size), type=kind)
    except (EOFError, ConnectionError):
        return None


class Inbox:
    """Turns the bytes that arrive into whole messages."""

    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            end = _HEADER.size + _HEADER.unpack_from(buffer)[0]
            if len(buffer) < end:
                return
            self.messages.append(_decode(buffer[_HEADER.size : end]))
            del buffer[:end]


class Channel:
    """One end of a connection. On a non-blocking socket, what cannot be sent yet waits in `unsent`."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.inbox = Inbox()
        self.unsent = bytearray()
        self.open = True

    def send(self, message: Message) -> None:
        self.unsent += frame(message)
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.unsent.clear()

    def fill(self) -> bool:
        """Read once, and say whether anything came."""
        try:
            data = self.socket.recv(READ_SIZE)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        self.open = bool(data)
        self.inbox.feed(data)
        return self.open

    def receive(self) -> Message | None:
        """Wait for the next message; `None` once the other end has closed."""
        while not self.inbox.messages:
            if not self.fill():
                return None
        return self.inbox.messages.popleft()


class Asker:
    """An `Ask` over a blocking channel. Other messages that arrive meanwhile stay in its inbox."""

    def __init__(self, channel: Channel, job_id: Callable[[], int] = int) -> None:
        self._channel = channel
        self._job_id = job_id
        self._lock = threading.Lock()
        self._sending = threading.RLock()
        self._pid = os.getpid()
        self._owed = 0

    def hide(self, texts: list[str]) -> None:
        """It waits for no answer, so any thread may call it, and so may a fork."""
        with self._sending:
            self._channel.send(Hide([text.encode(errors="backslashreplace") for text in texts]))

    def __call__(self, request: Request[T], /) -> T:
        if os.getpid() != self._pid:
            # Two processes on one connection could read each other's answers.
            raise RayflowError(
                "a process that the task started cannot reach the scheduler; "
                "read the value in the task and pass it on"
            )
        with self._lock:
            self._owed += 1
            with self._sending:
                self._channel.send(Asked(_encode(request), self._job_id()))
            reply = self._last_reply()
        if reply.refusal is not None:
            raise RayflowError(reply.refusal)
        answer: T = msgspec.msgpack.decode(reply.answer, type=answer_type(type(request)))
        return answer

    def _last_reply(self) -> Reply:
        """Pass over the replies to requests that a timeout or a signal interrupted."""
        others = []
        while message := self._channel.receive():
            if not isinstance(message, Reply):
                others.append(message)
                continue
            self._owed -= 1
            if not self._owed:
                self._channel.inbox.messages.extendleft(reversed(others))
                return message
        raise RayflowError("the connection to the scheduler is lost")
