"""What a program on the cluster may ask of the store through a scheduler: enough for its own runs."""

import operator
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

import rayflow
from rayflow.model.accounts import AuditEntry
from rayflow.model.commands import CancelRun, TriggerRun
from rayflow.model.errors import RayflowError
from rayflow.store import Store
from rayflow.store.remote import signature

_OFFERED = {
    *("code.put", "code.version", "commands.add", "commands.result", "commands.withdraw"),
    *("runs.get", "runs.tasks", "runs.tries", "runs.counts", "runs.transitions", "runs.xcoms"),
    *("blobs.piece", "logs.read", "logs.path"),
}
_REFUSAL = "through Ray, runs can only be started, followed and cancelled; set RAYFLOW_DATABASE_URL"


def serve(store: Store, version: str, method: str, encoded: bytes) -> Any:
    if version != rayflow.__version__:
        raise RayflowError(f"the cluster runs rayflow {rayflow.__version__}; install that version here too")
    if method not in _OFFERED:
        raise RayflowError(_REFUSAL)
    given = msgspec.msgpack.decode(encoded, type=list[msgspec.Raw])
    arguments = [
        msgspec.msgpack.decode(raw, type=kind) for raw, kind in zip(given, signature(method)[0], strict=False)
    ]
    if method == "commands.add" and not isinstance(arguments[0], TriggerRun | CancelRun):
        raise RayflowError(_REFUSAL)
    result = operator.attrgetter(method)(store)(*arguments)
    if method == "commands.add":
        store.accounts.record(_audit_entry(arguments[0]))
    return list(result) if isinstance(result, Iterator) else result


def _audit_entry(command: TriggerRun | CancelRun) -> AuditEntry:
    """Ray does not say who is calling."""
    key, event = command.key, str(command.__struct_config__.tag)
    return AuditEntry(at=datetime.now(UTC), username="ray", event=event, dag_id=key.dag_id, run_id=key.run_id)
