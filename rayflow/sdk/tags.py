"""The types that an XCom keeps although JSON lacks them: how each is taken apart, rebuilt and shown."""

import datetime as dt
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum

from rayflow.model.errors import RayflowError
from rayflow.sdk import arrays, user_objects
from rayflow.sdk.blobs import Packer, Part, buffer_of

BLOB = "blob"
"""The tag of a `Part`. It is read by whoever knows where blobs are."""
_COLLECTIONS = (tuple, set, frozenset, deque)
_MOST_BITS_SHOWN = 14_000
"""Python refuses to write a longer integer in decimal."""


def describe(obj: Any, packer: Packer) -> tuple[str | None, Any]:
    """The tag of `obj` and its content. With no tag, it comes back as that content."""
    if isinstance(obj, Enum):
        return None, obj.value
    if isinstance(obj, Part):
        return BLOB, list(obj)
    if describer := (_describe_bytes if isinstance(obj, bytes | bytearray) else arrays.describer(obj)):
        return packer.once(obj, describer)
    return _built_in(obj) or _calendar(obj) or _library(obj) or _own_class(obj)


def _describe_bytes(data: bytes | bytearray, packer: Packer) -> tuple[str, Any]:
    return "bytes", packer.place(len(data), lambda file: file.write(data))


def _built_in(obj: Any) -> tuple[str | None, Any] | None:
    if isinstance(obj, str):
        return None, str.__str__(obj)
    if isinstance(obj, int):
        return ("int", hex(obj)) if type(obj) is int else (None, int(obj))
    if isinstance(obj, float):
        return ("float", repr(obj)) if type(obj) is float else (None, float(obj))
    if isinstance(obj, Mapping):
        return None, dict(obj)
    if isinstance(obj, list):
        return None, list(obj)
    for kind in (Decimal, UUID):
        if isinstance(obj, kind):
            return kind.__name__.lower(), str(obj)
    return next(((kind.__name__, list(obj)) for kind in _COLLECTIONS if isinstance(obj, kind)), None)


def _calendar(obj: Any) -> tuple[str, Any] | None:
    prefix = "pendulum." if isinstance(obj, pendulum.Date | pendulum.Duration) else ""
    if isinstance(obj, dt.datetime):
        return f"{prefix}datetime", [dt.datetime.isoformat(obj), getattr(obj.tzinfo, "key", None)]
    if isinstance(obj, dt.date):
        return f"{prefix}date", obj.isoformat()
    if isinstance(obj, dt.time):
        return "time", obj.isoformat()
    if isinstance(obj, dt.timedelta):
        # pendulum gives these attributes other meanings.
        parts = (vars(dt.timedelta)[name].__get__(obj) for name in ("days", "seconds", "microseconds"))
        return f"{prefix}timedelta", list(parts)
    if isinstance(obj, ZoneInfo):
        return "timezone", obj.key
    return None


def _library(obj: Any) -> tuple[str | None, Any] | None:
    """A number of NumPy's can exist only if that library is imported already."""
    if (numpy := sys.modules.get("numpy")) and isinstance(obj, numpy.bool_ | numpy.integer | numpy.floating):
        return None, float(obj) if isinstance(obj, numpy.floating) else obj.item()
    return None


def _own_class(obj: Any) -> tuple[str | None, Any]:
    if (content := user_objects.take_apart(obj)) is not None:
        return "object", content
    if isinstance(obj, Sequence):
        return None, list(obj)
    raise TypeError(
        f"an object of type {type(obj).__name__} cannot be stored as an XCom; give what JSON can hold, "
        "a date, an array or a dataclass instead, or set do_xcom_push=False if no task needs the value"
    )


def _datetime(content: list[Any]) -> dt.datetime:
    text, zone = content
    at = dt.datetime.fromisoformat(text)
    return at.astimezone(pendulum.timezone(zone)) if zone else at


def _shown_bytes(placed: str | Part) -> str:
    if isinstance(placed, Part):
        return f"<{placed.size:,} bytes>"
    return bytes(buffer_of(placed)).decode(errors="backslashreplace")


def _shown_int(text: str) -> int | str:
    number = int(text, 16)
    return number if number.bit_length() <= _MOST_BITS_SHOWN else text


def _shown_timedelta(content: list[int]) -> float:
    return dt.timedelta(*content).total_seconds()


_Reader = Callable[[Any], Any]

# For each tag, what rebuilds its content and what shows it.
_READERS: dict[str, tuple[_Reader, _Reader]] = {
    **{kind.__name__: (kind, list) for kind in _COLLECTIONS},
    "int": (lambda text: int(text, 16), _shown_int),
    "float": (float, str),
    "bytes": (lambda placed: bytes(buffer_of(placed)), _shown_bytes),
    "decimal": (Decimal, str),
    "uuid": (UUID, str),
    "datetime": (_datetime, lambda content: content[0]),
    "date": (dt.date.fromisoformat, str),
    "time": (dt.time.fromisoformat, str),
    "timedelta": (lambda content: dt.timedelta(*content), _shown_timedelta),
    "timezone": (pendulum.timezone, str),
    "pendulum.datetime": (lambda content: pendulum.instance(_datetime(content), tz=None), lambda c: c[0]),
    "pendulum.date": (pendulum.Date.fromisoformat, str),
    "pendulum.timedelta": (lambda content: pendulum.Duration(*content), _shown_timedelta),
    **arrays.READERS,
    "object": (user_objects.put_together, lambda content: content["data"]),
}


def rebuild(tag: str, content: Any) -> Any:
    if tag not in _READERS:
        raise RayflowError(f"a stored value has the type {tag!r}; upgrade rayflow to read it")
    return _READERS[tag][0](content)


def to_display(tag: str, content: Any) -> Any:
    return _READERS[tag][1](content) if tag in _READERS else content
