"""Dates as Airflow hands them to DAG code: aware, and of pendulum's types.

A naive date is read in `[core] default_timezone`, which is UTC unless it is set.
"""

import datetime as dt
from typing import Any, overload

import pendulum

from rayflow.sdk.configuration import conf
from rayflow.sdk.exceptions import AirflowConfigException

utc = pendulum.UTC


def parse_timezone(name: str | int) -> Any:
    return pendulum.timezone(name)


def default_zone() -> Any:
    name = conf.get("core", "default_timezone", fallback="utc")
    try:
        return local_timezone() if name == "system" else parse_timezone(name)
    except ValueError:
        raise AirflowConfigException(
            f"[core] default_timezone should be a zone such as Europe/Berlin, not {name!r}"
        ) from None


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def utc_epoch() -> dt.datetime:
    return datetime(1970, 1, 1)


def local_timezone() -> Any:
    return pendulum.tz.get_local_timezone()


def from_timestamp(timestamp: float, tz: Any = utc) -> pendulum.DateTime:
    return pendulum.from_timestamp(timestamp, tz)


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def is_localized(value: dt.datetime) -> bool:
    return not is_naive(value)


def datetime(*args: Any, tzinfo: dt.tzinfo = utc, **kwargs: Any) -> dt.datetime:
    """Like `datetime.datetime`, but in UTC unless told otherwise."""
    return dt.datetime(*args, **kwargs, tzinfo=tzinfo)  # type: ignore[misc]


def make_aware(value: dt.datetime | None, timezone: dt.tzinfo | None = None) -> dt.datetime | None:
    if value is None:
        return None
    if is_localized(value):
        raise ValueError(f"make_aware takes a naive datetime, and {value} has a time zone")
    # Of an hour that the clocks repeat, Airflow takes the second.
    return pendulum.instance(value.replace(fold=1), tz=timezone or default_zone())


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"make_naive takes a datetime with a time zone, and {value} has none")
    local = value.astimezone(timezone or default_zone())
    return dt.datetime.combine(local.date(), local.time())


def parse(string: str, timezone: Any = None, *, strict: bool = False) -> pendulum.DateTime:
    parsed = pendulum.parse(string, tz=timezone or default_zone(), strict=strict)
    if not isinstance(parsed, pendulum.DateTime):
        raise ValueError(f"{string!r} is not a date")
    return parsed


def coerce_datetime(value: dt.datetime | None, tz: dt.tzinfo | None = None) -> pendulum.DateTime | None:
    if value is None:
        return None
    if is_localized(value):
        return pendulum.instance(value)
    return pendulum.instance(value.replace(fold=1), tz=tz or default_zone())


@overload
def convert_to_utc(value: dt.datetime) -> pendulum.DateTime: ...
@overload
def convert_to_utc(value: None) -> None: ...
def convert_to_utc(value: dt.datetime | None) -> pendulum.DateTime | None:
    if value is None:
        return None
    if value.tzinfo is None:
        value = default_zone().convert(dt.datetime.combine(value.date(), value.time().replace(fold=1)))
    # Field by field, because `pendulum.instance` costs ten times as much and every attempt comes here.
    at = dt.datetime.astimezone(value, utc) if value.utcoffset() else value
    return pendulum.DateTime(at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, utc)


@overload
def plain_utc(value: dt.datetime) -> dt.datetime: ...
@overload
def plain_utc(value: None) -> None: ...
def plain_utc(value: dt.datetime | None) -> dt.datetime | None:
    """Of the built-in type exactly, as the model needs it."""
    at = convert_to_utc(value)
    return at and dt.datetime(
        at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, dt.UTC
    )


def days_ago(
    n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0
) -> pendulum.DateTime:
    """That time of day in UTC, `n` days before today."""
    today = utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond)
    return convert_to_utc(today - dt.timedelta(days=n))
