"""How XCom values are stored. The codec `json` is plain JSON, with a tagged object for what JSON lacks:

    {"__rayflow__": "date", "value": "2027-01-30"}

Stored values last, so a tag may be added but never given a new meaning. Nothing is pickled.
"""

import json
import math
from typing import Any

from rayflow.model.errors import RayflowError
from rayflow.model.requests import Ask
from rayflow.model.values import LOCKED, Value
from rayflow.sdk import channel, masking
from rayflow.sdk.blobs import Inline, Opener, Packer, Part
from rayflow.sdk.tags import BLOB, describe, rebuild, to_display

CODEC = "json"

_TAG = "__rayflow__"
_TAG_BYTES = _TAG.encode()
_WHOLE = frozenset({str, bool, type(None)})
# Larger numbers are tagged, since many readers of JSON refuse them and Python limits their digits.
_LARGEST_INT = 2**63
_LONGEST_TEXT = 256 << 20
"""Unlike a blob, it passes through the scheduler."""
_LONGEST_SEALED = 32 << 20
"""It goes in its task's commit, and Postgres takes a commit of at most 1 GB."""
_INLINE = Inline()

# Escaped to ASCII, so that text with a lone surrogate, as file names can have, survives too.
_write = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(obj: object, packer: Packer = _INLINE) -> Value:
    """Raises `TypeError` or `ValueError`, naming the part at fault, if `obj` cannot be stored."""
    try:
        text = _write(_to_json(obj, packer))
    except RecursionError:
        raise ValueError("a value that contains itself, or is nested very deep, cannot be an XCom") from None
    if len(text) > _LONGEST_TEXT:
        raise ValueError(
            f"the value takes {len(text):,} bytes as JSON, over the limit of {_LONGEST_TEXT:,}; "
            "give it as bytes, an array or a table, which can be far larger"
        )
    secrets = tuple(one for one in masking.known() if _write(one)[1:-1] in text)
    if secrets and len(text) > _LONGEST_SEALED:
        raise ValueError(
            f"the value holds a secret and takes {len(text):,} bytes as JSON, over the limit of "
            f"{_LONGEST_SEALED:,} for one that is stored encrypted; leave the secret out of it"
        )
    blob = packer.draft.name if packer.draft and packer.draft.name in text else None
    return Value(CODEC, text.encode(), secrets, blob)


def decode(value: Value, ask: Ask = channel.ask) -> Any:
    """The object again. One of a user's class needs that class to be importable or loaded."""
    return _read(value, rebuild, ask)


def to_plain(value: Value) -> Any:
    """The value as JSON can show it: a date as its text, a dataclass as a dict. It runs no user code."""
    if value.codec == LOCKED:
        return masking.MASK
    plain = _read(value, to_display)
    return masking.redact(plain) if value.secrets else plain


def as_json(obj: object) -> Any:
    """What `to_plain` would show of `obj` once stored, but with nothing masked."""
    return _read(encode(obj), to_display)


def key_text(key: object) -> str:
    return str.__str__(key) if isinstance(key, str) else str(key)


def _read(value: Value, untag: Any, ask: Ask | None = None) -> Any:
    """With no `ask`, no blob is opened."""
    if value.codec == LOCKED:
        raise RayflowError(
            "the value holds a secret, and was stored under a key that RAYFLOW_FERNET_KEY lacks"
        )
    for secret in value.secrets:
        masking.mask_secret(secret)
    if value.codec != CODEC:
        raise RayflowError(f"a stored value has the codec {value.codec!r}; upgrade rayflow to read it")
    if _TAG_BYTES not in value.data:
        return json.loads(value.data)
    opener = ask and Opener(ask)

    def read_object(fields: dict[str, Any]) -> Any:
        if _TAG not in fields:
            return fields
        if fields[_TAG] == BLOB:
            return opener(Part(*fields["value"])) if opener else Part(*fields["value"])
        return dict(fields["value"]) if fields[_TAG] == "dict" else untag(fields[_TAG], fields["value"])

    return json.loads(value.data, object_hook=read_object)


def _to_json(obj: Any, packer: Packer) -> Any:
    kind = type(obj)
    if kind in _WHOLE or (kind is int and abs(obj) < _LARGEST_INT) or (kind is float and math.isfinite(obj)):
        return obj
    if kind is list:
        return [_to_json(item, packer) for item in obj]
    if kind is dict:
        fields = {key_text(k): _to_json(v, packer) for k, v in obj.items()}
        return {_TAG: "dict", "value": list(fields.items())} if _TAG in fields else fields
    tag, content = describe(obj, packer)
    return _to_json(content, packer) if tag is None else {_TAG: tag, "value": _to_json(content, packer)}
