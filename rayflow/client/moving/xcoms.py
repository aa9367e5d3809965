"""Airflow's stored XComs as rayflow's. No class that a value names is imported."""

import base64
import json
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

import msgspec
import pendulum

from rayflow.client.moving.pickles import is_pickle, plain_data
from rayflow.loader.files import module_name
from rayflow.model.values import Value
from rayflow.sdk import values

_NOT_PLAIN = re.compile(rb"__classname__|__rayflow__|NaN|Infinity|\\u[dD]|[^\x00-\x7f]")
_DAG_MODULE = re.compile(r"unusual_prefix_[0-9a-f]+_")
_TAG = "__rayflow__"
_NOT_JSON = (json.JSONDecodeError, msgspec.DecodeError, UnicodeError)
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def _moment(kind: type[datetime], data: Any) -> datetime:
    zone = data["tz"]
    if isinstance(zone, dict):
        raise ValueError("its time zone is of no known kind")
    # A zone is stored as its name or offset, and then its class.
    zone = zone[0] if isinstance(zone, list | tuple) else zone
    return kind.fromtimestamp(data["timestamp"], None if zone is None else pendulum.timezone(zone))


_KNOWN: dict[str, Callable[[Any], Any]] = {
    "builtins.tuple": tuple,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "datetime.datetime": partial(_moment, datetime),
    "pendulum.datetime.DateTime": partial(_moment, pendulum.DateTime),
    "datetime.date": date.fromisoformat,
    "pendulum.date.Date": pendulum.Date.fromisoformat,
    "datetime.timedelta": lambda seconds: timedelta(seconds=float(seconds)),
    "decimal.Decimal": lambda number: Decimal(str(number)),
    "uuid.UUID": UUID,
    "zoneinfo.ZoneInfo": pendulum.timezone,
    "pendulum.tz.timezone.Timezone": pendulum.timezone,
}


def to_value(stored: object, dag_file: str) -> Value:
    """Raises `ValueError`, with the reason, for what cannot be brought."""
    data = stored.encode() if isinstance(stored, str) else stored
    if not isinstance(data, bytes):
        return values.encode(data)
    if is_pickle(data):
        return values.encode(plain_data(data))
    try:
        if not _NOT_PLAIN.search(data):
            return Value(values.CODEC, bytes(_check_json(data or b"null")))
        tagged = _convert(json.loads(data), dag_file)
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, *_NOT_JSON):
        raise ValueError("it is not stored in a known form") from None
    return Value(values.CODEC, json.dumps(tagged, separators=(",", ":")).encode())


def _convert(item: Any, dag_file: str) -> Any:
    """From Airflow's JSON to rayflow's."""
    if isinstance(item, list):
        return [_convert(each, dag_file) for each in item]
    if not isinstance(item, dict):
        return _ours(item) if isinstance(item, float) else item
    if "__classname__" not in item:
        fields = {key: _convert(each, dag_file) for key, each in item.items()}
        return {_TAG: "dict", "value": list(fields.items())} if _TAG in fields else fields
    name, data = item["__classname__"], item["__data__"]
    module, _, kind = name.rpartition(".")
    if module == "builtins" and name in _KNOWN:
        return {_TAG: kind, "value": _convert(data, dag_file)}
    if name in _KNOWN:
        return _ours(_KNOWN[name](json.loads(json.dumps(data), object_hook=_unwrap_tuple)))
    if module.startswith("numpy"):
        return _convert(data, dag_file)
    if module.startswith("pandas") and kind == "DataFrame":
        return {_TAG: "dataframe", "value": base64.b64encode(bytes.fromhex(data)).decode()}
    if _DAG_MODULE.match(module):
        module = module_name(Path(dag_file))
    content = {"module": module, "class": kind, "data": _convert(data, dag_file)}
    return {_TAG: "object", "value": content | {"version": item.get("__version__", 0)}}


def _unwrap_tuple(fields: dict[str, Any]) -> Any:
    return fields["__data__"] if fields.get("__classname__") == "builtins.tuple" else fields


def _ours(obj: object) -> Any:
    return json.loads(values.encode(obj).data)
