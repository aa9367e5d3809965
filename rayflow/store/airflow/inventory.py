"""What an Airflow has besides its runs: DAGs, pools, secrets and asset events."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select

from rayflow.model.assets import AssetEvent, AssetKey, AssetSpec
from rayflow.model.imports import imported_event_id
from rayflow.model.keys import UNMAPPED, TaskKey
from rayflow.model.pools import PoolRecord
from rayflow.store.airflow.database import AirflowDatabase

_EVENTS_A_PAGE = 2000
_ENTRY = "key value updated_at expires_at"
_LONGEST_SILENCE = timedelta(seconds=60)
"""Twice what Airflow allows a healthy scheduler, since two clocks are compared."""
_NOT_BROUGHT = {
    "ab_user": "users: make them with rayflow users create, or use single sign-on",
    "log": "entries of the audit log",
    "sla_miss": "SLA misses",
    "hitl_detail": "approvals",
    "team": "teams",
}


class Inventory:
    def __init__(self, database: AirflowDatabase) -> None:
        self._database = database
        self._view, self._fetch = database.view, database.fetch

    def dags(self) -> Sequence[Any]:
        next_run = "next_dagrun_data_interval_start next_dagrun_data_interval_end next_dagrun_create_after"
        dag = self._view("dag", f"dag_id is_paused is_active is_stale is_subdag next_dagrun {next_run}")
        return sorted(self._fetch(select(dag)), key=lambda row: row.dag_id)

    def definition(self, dag_id: str) -> dict[str, Any] | None:
        """The DAG as Airflow last serialised it."""
        stored = self._view("serialized_dag", "id dag_id data data_compressed created_at").c
        # MySQL runs out of memory if it sorts rows that hold such documents.
        versions = self._fetch(select(stored.id, stored.created_at).where(stored.dag_id == dag_id))
        query = select(stored.data, stored.data_compressed).where(stored.dag_id == dag_id)
        if len(versions) > 1:
            query = query.where(stored.id == max(versions, key=lambda row: row.created_at).id)
        for data, compressed in self._fetch(query):
            return dict(json.loads(zlib.decompress(compressed) if compressed else data)["dag"])
        return None

    def scheduler_is_alive(self) -> bool:
        job = self._view("job", "job_type state latest_heartbeat").c
        recently = job.latest_heartbeat > datetime.now(UTC) - _LONGEST_SILENCE
        return bool(
            self._fetch(
                select(job.state).where(job.job_type == "SchedulerJob", job.state == "running", recently)
            )
        )

    def pools(self) -> list[PoolRecord]:
        rows = self._fetch(select(self._view("slot_pool", "pool slots description include_deferred")))
        return [PoolRecord(row.pool, row.slots, row.description, bool(row.include_deferred)) for row in rows]

    def variables(self) -> Sequence[Any]:
        return self._fetch(select(self._view("variable", "key val description is_encrypted")))

    def connections(self) -> Sequence[Any]:
        fields = "conn_id conn_type description host schema login password port extra"
        return self._fetch(select(self._view("connection", f"{fields} is_encrypted is_extra_encrypted")))

    def asset_state(self) -> Sequence[Any]:
        if not self._database.has("asset_state_store"):
            return ()
        entry, asset = self._view("asset_state_store", f"asset_id {_ENTRY}"), self._view("asset", "id name").c
        return self._fetch(select(entry, asset.name).where(asset.id == entry.c.asset_id))

    def task_state(self, dag_id: str) -> Sequence[Any]:
        if not self._database.has("task_state_store"):
            return ()
        entry = self._view("task_state_store", f"dag_id run_id task_id map_index {_ENTRY}")
        live = entry.c.expires_at.is_(None) | (entry.c.expires_at > datetime.now(UTC))
        return self._fetch(select(entry).where(entry.c.dag_id == dag_id, live))

    def not_brought(self) -> dict[str, int]:
        """How many there are of each thing that rayflow has no place for."""
        counts = {
            what: self._fetch(select(func.count()).select_from(self._view(name, "id")))[0][0]
            for name, what in _NOT_BROUGHT.items()
            if self._database.has(name)
        }
        if self._database.has("asset_partition_dag_run"):
            waiting = self._view("asset_partition_dag_run", "created_dag_run_id").c.created_dag_run_id
            counts["partitions that wait for more asset events"] = self._fetch(
                select(func.count()).where(waiting.is_(None))
            )[0][0]
        return {what: count for what, count in counts.items() if count}

    def events(self, taken_by: str | None = None) -> Iterator[list[AssetEvent]]:
        """All, or those that started runs of a DAG. A page at a time."""
        query, last = self._events(), -1
        number = query.selected_columns.id
        if taken_by is not None:
            query = query.where(number.in_(self._taken(taken_by)))
        while rows := self._fetch(query.where(number > last).order_by(number).limit(_EVENTS_A_PAGE)):
            last = rows[-1].id
            yield self._as_events(rows)

    def queued_events(self, dag_id: str) -> list[AssetEvent]:
        """Airflow queues an asset, and a run then takes its events since the last run that took any."""
        queue = self._view("asset_dag_run_queue", "asset_id target_dag_id").c
        query = self._events()
        event = query.selected_columns
        assets = [row[0] for row in self._fetch(select(queue.asset_id).where(queue.target_dag_id == dag_id))]
        if not assets:
            return []
        last = select(func.max(self._taken(dag_id).subquery().c.event_id))
        later: ColumnElement[bool] = event.id > (self._fetch(last)[0][0] or -1)
        return self._as_events(self._fetch(query.where(event.asset_id.in_(assets), later).order_by(event.id)))

    def _taken(self, dag_id: str) -> Select[Any]:
        taken = self._view("dagrun_asset_event", "dag_run_id event_id").c
        run = self._view("dag_run", "id dag_id").c
        return select(taken.event_id).where(taken.dag_run_id == run.id, run.dag_id == dag_id)

    def _events(self) -> Select[Any]:
        source = "source_dag_id source_run_id source_task_id source_map_index"
        event = self._view("asset_event", f"id asset_id extra timestamp partition_key {source}")
        asset = self._view("asset", "id name uri group extra").c
        about = asset.name, asset.uri, asset.group, asset.extra.label("asset_extra")
        return select(event, *about).where(asset.id == event.c.asset_id)

    def _as_events(self, rows: Sequence[Any]) -> list[AssetEvent]:
        aliases = defaultdict(list)
        if rows and self._database.has("asset_alias_asset_event"):
            link = self._view("asset_alias_asset_event", "alias_id event_id").c
            alias = self._view("asset_alias", "id name").c
            query = select(link.event_id, alias.name).where(
                alias.id == link.alias_id, link.event_id.between(rows[0].id, rows[-1].id)
            )
            for event_id, name in self._fetch(query):
                aliases[event_id].append(name)
        return [_event(row, tuple(sorted(aliases[row.id]))) for row in rows]


def _event(row: Any, aliases: tuple[str, ...]) -> AssetEvent:
    source = None
    if row.source_dag_id and row.source_run_id and row.source_task_id:
        index = UNMAPPED if row.source_map_index is None else row.source_map_index
        source = TaskKey(row.source_dag_id, row.source_run_id, row.source_task_id, index)
    return AssetEvent(
        event_id=imported_event_id(row.id, row.timestamp),
        asset=AssetSpec(AssetKey(row.name or row.uri, row.uri), row.group or "asset", _dict(row.asset_extra)),
        at=row.timestamp,
        extra=_dict(row.extra),
        aliases=aliases,
        partition_key=row.partition_key,
        source=source,
    )


def _dict(text: object) -> dict[str, Any]:
    found = json.loads(text) if isinstance(text, str) else None
    return found if isinstance(found, dict) else {}
