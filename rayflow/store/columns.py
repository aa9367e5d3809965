"""Column types that read back the same from both databases, and that accept whatever a task can say."""

import functools
import json
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import BigInteger, DateTime, Dialect, Integer, Text, TypeDecorator
from sqlalchemy.types import TypeEngine

from rayflow.model.code import digest

Serial = BigInteger().with_variant(Integer(), "sqlite")
"""SQLite numbers the rows only of a key that is spelled INTEGER."""

_LONGEST_XCOM_KEY = 512


def storable(text: str) -> str:
    """Spell out NULs and lone surrogates, which databases refuse."""
    if text.isascii() and "\0" not in text:
        return str.__str__(text)
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


class Words(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class Choice(TypeDecorator[str]):
    """A member of a `StrEnum`. Drivers are several times quicker with its plain text."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and str(value)


class XComKey(TypeDecorator[str]):
    """A key that Postgres could not index as it is ends in its digest instead."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        exact = value.encode(errors="surrogatepass")
        if len(exact) <= _LONGEST_XCOM_KEY and storable(value) == value:
            return value
        return f"{storable(value)[:100]}#{digest(exact)}"


@functools.lru_cache(maxsize=64)
def _spell(instant: datetime) -> str:
    """Cached, since the records of one event share their times."""
    return instant.isoformat(" ", "microseconds")


class Instant(TypeDecorator[datetime]):
    """On SQLite, ISO text in UTC, which sorts by time."""

    impl = DateTime
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return dialect.type_descriptor(Text() if dialect.name == "sqlite" else DateTime(timezone=True))

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> str | None:
        return None if value is None else _spell(value.astimezone(UTC))

    def process_result_value(self, value: datetime | str | None, dialect: Dialect) -> datetime | None:
        if isinstance(value, str):
            return datetime.fromisoformat(value)
        return value and value.astimezone(UTC)


class Json(TypeDecorator[Any]):
    """JSON as text: Postgres's own types reorder keys, or refuse NaN and NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        # msgspec's encoder refuses lone surrogates.
        return "[]" if value == () else json.dumps(msgspec.to_builtins(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return value and json.loads(value)
