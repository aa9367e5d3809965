"""Values that tasks hand to each other. Only task processes and clients ever decode them."""

from msgspec import Struct

from rayflow.model.keys import TaskKey

RETURN_VALUE = "return_value"
MAP_ITEMS = "__map_items__"
"""Beside a return value that is mapped over but is not stored as a plain JSON array: its items as one."""


LOCKED = "locked"
"""The codec of a value that is stored encrypted, for a reader that lacks the key."""


class Value(Struct, frozen=True, array_like=True):
    codec: str
    data: bytes
    secrets: tuple[str, ...] = ()
    """Those in it that its task had read. Such a value is stored encrypted, and its readers mask them."""
    blob: str | None = None
    """The one that holds its binary parts. It is kept for as long as a stored value names it here."""


class XCom(Struct, frozen=True, array_like=True):
    task: TaskKey
    key: str
    value: Value
