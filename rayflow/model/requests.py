"""The protocol by which user code asks for what did not travel with it. `Request[T]` is answered by a `T`."""

import functools
import typing
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from rayflow.model.assets import AssetEvent, Emission, Outlet
from rayflow.model.code import Bundle, DagVersion
from rayflow.model.dags import DagRecord
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord
from rayflow.model.spec import DagSpec
from rayflow.model.states import RunState, RunType, TaskState
from rayflow.model.values import Value, XCom

T = TypeVar("T")


class Request(Struct, Generic[T], frozen=True, tag=True):
    pass


class Ask(Protocol):
    def __call__(self, request: Request[T], /) -> T:
        """Wait for the answer. Raises `RayflowError` if the request is refused."""


class GetXComs(Request[list[XCom]], frozen=True):
    """The XComs that match, by task id and map index. `None` matches anything."""

    run: RunKey
    task_ids: tuple[str, ...] | None
    key: str | None
    map_indexes: tuple[int, ...] | None = None
    include_prior_dates: bool = False
    """Also those of the DAG's earlier runs; the latest run comes first."""


class PushXCom(Request[None], frozen=True):
    """Store an XCom of the asking task instance. Answered once it is committed."""

    key: str
    value: Value


class GetTasks(Request[list[TaskRecord]], frozen=True):
    run: RunKey
    task_ids: tuple[str, ...] | None = None


class GetItem(Request[Value | None], frozen=True):
    """One item of what a task is mapped over, so that no instance has to fetch all of it.

    Of an unmapped task, an element of the JSON array in its `MAP_ITEMS` or else its return value. Of a mapped
    one, the return value of the instance that is `index`-th among those that returned any.
    """

    run: RunKey
    task_id: str
    index: int


class GetLength(Request[int], frozen=True):
    """How many items `GetItem` can give of this task."""

    run: RunKey
    task_id: str


class FindRuns(Request[list[RunRecord]], frozen=True, kw_only=True):
    """The runs that match, by logical date or else `run_after`. `None` matches anything."""

    dag_ids: tuple[str, ...] | None = None
    run_ids: tuple[str, ...] | None = None
    logical_dates: tuple[datetime, ...] | None = None
    states: tuple[RunState, ...] | None = None
    run_types: tuple[RunType, ...] | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Both ends are included."""
    dated: bool = False
    """Only those that have a logical date."""
    newest_first: bool = False
    limit: int | None = None


class GetDag(Request[tuple[DagRecord, DagSpec] | None], frozen=True):
    """A DAG of the DAG folder, in its newest version."""

    dag_id: str


class GetAssetEvents(Request[list[AssetEvent]], frozen=True, kw_only=True):
    """Events in order: those of an asset or alias, or those that started a run."""

    of: Outlet | None = None
    consumed_by: RunKey | None = None
    since: datetime | None = None
    until: datetime | None = None
    newest_first: bool = False
    limit: int | None = None


class TriggerDag(Request[bool], frozen=True, kw_only=True):
    """Start a run of a DAG of the DAG folder. False if the run exists and `reset` did not clear it."""

    key: RunKey
    logical_date: datetime | None = None
    run_after: datetime | None = None
    conf: dict[str, Any] = {}
    reset: bool = False
    subdag: DagSpec | None = None
    """Run this DAG of the asker's own code instead, with the type, dates and conf of the asker's run."""


class MarkTasks(Request[None], frozen=True):
    """Set the state of task instances, as a person may; `None` clears them."""

    tasks: tuple[TaskKey, ...]
    state: TaskState | None


class ReportEvent(Request[None], frozen=True):
    """An asset watcher's event. Answered once it is committed; a repeat with its token changes nothing."""

    token: str
    emission: Emission


class NoteTrigger(Request[None], frozen=True):
    """Give the task of the asking trigger this as its cause."""

    text: str


class GetVersions(Request[dict[str, DagVersion]], frozen=True):
    """Those of the versions that are stored."""

    version_ids: tuple[str, ...]


class GetBundle(Request[Bundle], frozen=True):
    bundle_id: str


class GetContents(Request[dict[str, bytes]], frozen=True):
    digests: tuple[str, ...]


def any_request() -> Any:
    """The union of all requests, to decode one with."""
    # A subclass is known only once its module has been imported.
    from rayflow.model import blobs, entries, secrets  # noqa: F401

    return typing.Union[tuple(Request.__subclasses__())]  # noqa: UP007


@functools.cache
def answer_type(kind: type[Request[Any]]) -> Any:
    return typing.get_args(kind.__orig_bases__[0])[0]  # type: ignore[attr-defined]
