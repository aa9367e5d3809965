"""How the store's methods are called from a process that has no way to the database."""

import functools
import inspect
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from rayflow.store.assets import Assets
from rayflow.store.blobs import Blobs
from rayflow.store.code import Codebase
from rayflow.store.commands import Commands
from rayflow.store.dags import Dags
from rayflow.store.leader import Leader
from rayflow.store.listings import Listings
from rayflow.store.logs import Logs
from rayflow.store.runs import Runs
from rayflow.store.secrets import Secrets
from rayflow.store.services import Services

_PARTS = {
    "assets": Assets,
    "blobs": Blobs,
    "code": Codebase,
    "commands": Commands,
    "dags": Dags,
    "leader": Leader,
    "listings": Listings,
    "logs": Logs,
    "runs": Runs,
    "secrets": Secrets,
    "services": Services,
}


@functools.cache
def signature(name: str) -> tuple[list[Any], Any]:
    """The types of the arguments and the result of a store's method, such as `runs.get`, as they travel."""
    part, _, method = name.partition(".")
    function = getattr(_PARTS[part], method)
    hints = {key: _listed(kind) for key, kind in typing.get_type_hints(function).items()}
    _, *parameters = inspect.signature(function).parameters.values()
    return [hints[one.name] for one in parameters], hints["return"]


def _listed(kind: Any) -> Any:
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin in (Iterable, Iterator):
        return list[members]  # type: ignore[valid-type]
    return _listed(members[0]) | None if members[1:] == (type(None),) else kind
