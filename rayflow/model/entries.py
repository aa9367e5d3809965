"""Values that outlast a try: the state of a task instance or of an asset, and a task's cached results."""

from datetime import datetime

from msgspec import Struct

from rayflow.model.assets import AssetRef
from rayflow.model.keys import TaskKey
from rayflow.model.requests import Request
from rayflow.model.values import Value

CACHE_HIT = "cache hit"
"""How the cause of a task begins if its result came from the cache."""


class TaskScope(Struct, frozen=True, tag="task"):
    key: TaskKey


class CacheScope(Struct, frozen=True, tag="cache"):
    dag_id: str
    task_id: str


Scope = TaskScope | AssetRef | CacheScope


class Entry(Struct, frozen=True):
    value: Value
    stored_at: datetime


class GetEntry(Request[Entry | None], frozen=True):
    scope: Scope
    key: str


class PutEntry(Request[None], frozen=True):
    """Answered once it is committed."""

    scope: Scope
    key: str
    value: Value
    expires_at: datetime | None = None
    until_success: bool = False
    """Of a task instance's state: it is forgotten once that instance succeeds."""


class DropEntries(Request[None], frozen=True):
    scope: Scope
    key: str | None = None
    """With none, all of the scope's."""


EntryRequest = GetEntry | PutEntry | DropEntries
