"""Airflow's `XCom` class, and the backends that users derive from it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from rayflow.model import values as stored
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.requests import FindRuns, GetXComs
from rayflow.sdk import channel, values
from rayflow.sdk.blobs import Packer
from rayflow.sdk.context import determine_kwargs, get_current_context, running_instance
from rayflow.sdk.exceptions import AirflowConfigException
from rayflow.sdk.orm import with_columns
from rayflow.sdk.timezone import plain_utc
from rayflow.sdk.toolbox.importing import import_string


@with_columns("dag_id task_id run_id key value timestamp execution_date")
class BaseXCom:
    """One stored value. To keep values elsewhere, subclass it and name the class in `[core] xcom_backend`.

    `serialize_value` returns what to store in the value's place, and `deserialize_value` gets that back
    as `result.value`.
    """

    XCOM_RETURN_KEY = stored.RETURN_VALUE

    def __init__(self, task: TaskKey, key: str, value: Any) -> None:
        self.dag_id, self.run_id = task.dag_id, task.run_id
        self.task_id, self.map_index = task.task_id, task.map_index
        self.key = key
        self.value = value

    @staticmethod
    def serialize_value(value: Any, **where: Any) -> Any:
        return value

    @staticmethod
    def deserialize_value(result: Any) -> Any:
        return result.value

    @classmethod
    def get_many(
        cls,
        execution_date: datetime | None = None,
        key: str | None = None,
        task_ids: str | Iterable[str] | None = None,
        dag_ids: str | Iterable[str] | None = None,
        map_indexes: int | Iterable[int] | None = None,
        include_prior_dates: bool = False,
        limit: int | None = None,
        session: object = None,
        *,
        run_id: str | None = None,
    ) -> list[BaseXCom]:
        """The rows of one run, which `run_id` or `execution_date` names."""
        dags = as_tuple(dag_ids, str) or (get_current_context()["dag"].dag_id,)
        if run_id is not None:
            runs = [RunKey(dag_id, run_id) for dag_id in dags]
        elif execution_date is not None:
            matches = channel.ask(FindRuns(dag_ids=dags, logical_dates=(plain_utc(execution_date),)))
            runs = [run.key for run in matches]
        else:
            raise ValueError("name the run of the XCom with run_id or execution_date")
        where = as_tuple(task_ids, str), key, as_tuple(map_indexes, int), include_prior_dates
        source = instance.upstream.fetch if (instance := running_instance()) else fetch
        found = [row for run in runs for row in source(GetXComs(run, *where))]
        return [BaseXCom(row.task, row.key, read(row)) for row in found[:limit]]

    @classmethod
    def get_one(
        cls,
        execution_date: datetime | None = None,
        key: str | None = None,
        task_id: str | None = None,
        dag_id: str | None = None,
        include_prior_dates: bool = False,
        session: object = None,
        *,
        run_id: str | None = None,
        map_index: int | None = None,
    ) -> Any:
        """The value, or `None`."""
        where = execution_date, key, task_id, dag_id, map_index, include_prior_dates
        return next((row.value for row in cls.get_many(*where, limit=1, run_id=run_id)), None)

    @classmethod
    def get_value(cls, *, ti_key: Any, key: str | None = None, session: object = None) -> Any:
        return cls.get_one(
            None, key, ti_key.task_id, ti_key.dag_id, run_id=ti_key.run_id, map_index=ti_key.map_index
        )

    @classmethod
    def get_all(cls, *, key: str, dag_id: str, task_id: str, run_id: str, **options: Any) -> list[Any] | None:
        """The values of all of a mapped task's instances."""
        return [
            row.value for row in cls.get_many(None, key, task_id, dag_id, run_id=run_id, **options)
        ] or None

    @classmethod
    def set(cls, key: str, value: Any, task_id: str, dag_id: str, **where: Any) -> None:
        instance = get_current_context()["ti"]
        run_id = where.get("run_id") or instance.run_id
        if (dag_id, run_id, task_id) != (instance.dag_id, instance.run_id, instance.task_id):
            raise NotImplementedError(f"a task stores only its own XComs, not those of {dag_id}.{task_id}")
        instance.xcom_push(key, value)


def backend() -> type[BaseXCom] | None:
    """The user's own, if the running task has one."""
    path = instance.task.dag.site.xcom_backend if (instance := running_instance()) else ""
    if not path:
        return None
    kind = import_string(path)
    if not (isinstance(kind, type) and issubclass(kind, BaseXCom)):
        raise AirflowConfigException(f"[core] xcom_backend is {path}, which is not a subclass of BaseXCom")
    return kind


def write(task: TaskKey, key: str, value: Any, packer: Packer) -> stored.Value:
    if kind := backend():
        where = {name: getattr(task, name) for name in task.__struct_fields__} | {"key": key}
        value = kind.serialize_value(value, **determine_kwargs(kind.serialize_value, [value], where))
    return values.encode(value, packer)


def read(row: stored.XCom) -> Any:
    value = values.decode(row.value)
    return kind.deserialize_value(BaseXCom(row.task, row.key, value)) if (kind := backend()) else value


def fetch(request: GetXComs) -> list[stored.XCom]:
    found = [row for row in channel.ask(request) if row.key != stored.MAP_ITEMS]
    if not request.include_prior_dates:
        return found
    latest = {row.task.task_id: row.task.run_id for row in reversed(found)}
    return [row for row in found if row.task.run_id == latest[row.task.task_id]]


def as_tuple(given: Any, kind: type) -> tuple[Any, ...] | None:
    """Airflow takes one id or index, or several."""
    if given is None:
        return None
    items = (given,) if isinstance(given, kind) or not isinstance(given, Iterable) else tuple(given)
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"give task ids as text and map indexes as numbers, not {item!r}")
    return tuple(str.__str__(item) if isinstance(item, str) else item for item in items)


XCom = BaseXCom
