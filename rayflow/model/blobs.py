"""A blob is a file with the binary parts of a task's values: bytes, arrays and tables.

The stored value only names it. These requests are answered on the task's own node, never by the scheduler.
"""

import re
import uuid

from msgspec import Struct

from rayflow.model.errors import RayflowError
from rayflow.model.requests import Request

NAME = re.compile(r"[0-9a-f]{32}(?:-(?P<node>[0-9a-f]+))?")
PIECE_SIZE = 16 << 20
"""A blob travels in pieces, so that it need fit neither the object store nor a process's memory."""


def new_name(node: str = "") -> str:
    """Not a digest, which would take longer than the writing. `node` is one that will have a copy."""
    return f"{uuid.uuid4().hex}-{node}" if node else uuid.uuid4().hex


def node_of(name: str) -> str | None:
    if (parts := NAME.fullmatch(name)) is None:
        raise RayflowError(f"{name!r:.100} is not the name of a large value")
    return parts["node"]


class Draft(Struct, frozen=True):
    name: str
    path: str
    limit: int


class NewBlob(Request[Draft], frozen=True):
    """Where to write one."""


class KeepBlob(Request[None], frozen=True):
    """It is written. Answered once it is durable."""

    name: str


class FindBlob(Request[str], frozen=True):
    """The path of a file on this machine that holds it."""

    name: str


BlobRequest = NewBlob | KeepBlob | FindBlob


class BlobPlaces(Struct, frozen=True, kw_only=True):
    """Where an instance keeps its blobs. Carriers are told; tasks are not."""

    storage_url: str | None
    home_folder: str | None
    """On SQLite, where they go with no URL. Only `home_node` can reach it."""
    home_node: str
    max_value_size: int
    max_node_values: int
