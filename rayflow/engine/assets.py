"""Asset events: making them, queueing them for the DAGs scheduled on them, and handing them to runs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from msgspec.structs import replace

from rayflow.engine.conditions import label_of, labels_of
from rayflow.engine.parts import Parts
from rayflow.engine.queues import Queue, partitions_for
from rayflow.engine.registry import Registry
from rayflow.model.assets import AssetEvent, AssetKey, AssetRef, AssetSpec, Emission
from rayflow.model.code import digest
from rayflow.model.dags import DagRecord
from rayflow.model.dialects import DIALECTS
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import Delivery, RunRecord, Snapshot
from rayflow.model.requests import GetAssetEvents
from rayflow.model.states import RunState, RunType


class Assets:
    def __init__(self, parts: Parts, registry: Registry, snapshot: Snapshot) -> None:
        self._clock, self._journal, self._archive = parts.clock, parts.journal, parts.archive
        self._registry = registry
        self._last_id = snapshot.last_event_id
        self._last_at = self._clock.now
        self._queues: dict[str, dict[str, Queue]] = defaultdict(lambda: defaultdict(Queue))
        self._grown: dict[str, dict[str, None]] = defaultdict(dict)
        """For each DAG, the partitions that may have become ready, oldest first."""
        self._judged_by: dict[str, str] = {}
        for dag_id, partition, event in snapshot.queued_events:
            self._queues[dag_id][partition].add(event)

    def emit(self, emission: Emission, source: TaskKey | None) -> None:
        self._last_id += 1
        # Airflow 2 names a run for its last event's time, so no two events share one.
        self._last_at = max(self._clock.now, self._last_at + timedelta(microseconds=1))
        event = AssetEvent(
            event_id=self._last_id,
            asset=self._resolve(emission.asset),
            at=self._last_at,
            extra=emission.extra,
            aliases=emission.aliases,
            partition_key=emission.partition_key,
            source=source,
        )
        self._journal.history.append(event)
        consumers = self._registry.consumers
        for dag_id in sorted({name for label in labels_of(event) for name in consumers.get(label, ())}):
            dag = self._registry.dags[dag_id]
            if dag.present and not dag.paused:  # As in Airflow, a paused DAG misses the event.
                self._deliver(dag, event)

    def take_over(self, dag: DagRecord, events: Iterable[AssetEvent]) -> None:
        """Queue stored events that waited for the DAG in Airflow."""
        queued = {one.event_id for queue in self._queues.get(dag.dag_id, {}).values() for one in queue.events}
        for event in events:
            if event.event_id not in queued:
                self._deliver(dag, event)

    def _deliver(self, dag: DagRecord, event: AssetEvent) -> None:
        try:
            partitions = partitions_for(dag.schedule, event)
        except (ValueError, OverflowError) as error:
            about = f"the partition {event.partition_key!r:.80} of {event.asset.key.name}"
            self._registry.update(dag.dag_id, cause=f"{about} started no run: {error}")
            return
        for partition in partitions:
            self._queues[dag.dag_id][partition].add(event)
            self._grown[dag.dag_id][partition] = None
            self._journal.history.append(Delivery(dag.dag_id, event.event_id, None, partition))
            self._registry.to_examine[dag.dag_id] = None

    def forget(self, dag_id: str) -> None:
        for by_dag in (self._queues, self._grown, self._judged_by):
            by_dag.pop(dag_id, None)

    def _ready_partition(self, dag: DagRecord) -> str | None:
        queues, grown = self._queues[dag.dag_id], self._grown[dag.dag_id]
        if self._judged_by.get(dag.dag_id) != dag.version_id:  # Its condition may have changed.
            self._judged_by[dag.dag_id] = dag.version_id
            grown.update(dict.fromkeys(queues))
        while grown:
            del grown[partition := next(iter(grown))]
            if queues[partition].is_ready(dag.schedule, partition):
                return partition
        return None

    def take_run(self, dag: DagRecord) -> RunRecord | None:
        """If the DAG's condition is met, the run that takes all of its, or one partition's, queued events."""
        if dag.dag_id not in self._queues or (partition := self._ready_partition(dag)) is None:
            return None
        queue = self._queues[dag.dag_id].pop(partition)
        last = queue.events[-1]
        # One event may start the runs of several partitions.
        suffix = partition and f"_{digest(partition.encode())[:8]}"
        run = RunRecord(
            key=RunKey(dag.dag_id, f"asset_triggered__{last.at.isoformat()}_{last.event_id}{suffix}"),
            version_id=dag.version_id,
            airflow_version=dag.read_as,
            run_type=RunType.ASSET_TRIGGERED,
            state=RunState.QUEUED,
            run_after=last.at,
            queued_at=self._clock.now,
            partition_key=partition or None,
        )
        if DIALECTS[dag.read_as].asset_run_has_date and not partition:
            run = self._dated(run, queue.events)
        self._journal.history += [
            Delivery(dag.dag_id, one.event_id, run.key.run_id, partition) for one in queue.events
        ]
        return run

    def _dated(self, run: RunRecord, events: list[AssetEvent]) -> RunRecord:
        """Its interval spans those of the runs that made the events."""
        sources = {key: self._archive.run(key) for key in {one.source.run for one in events if one.source}}
        starts, ends = [], []
        for event in events:
            source = sources[event.source.run] if event.source else None
            starts.append((source and source.data_interval_start) or event.at)
            ends.append((source and source.data_interval_end) or event.at)
        return replace(
            run,
            key=RunKey(run.key.dag_id, f"dataset_triggered__{run.run_after.isoformat()}"),
            logical_date=run.run_after,
            data_interval_start=min(starts),
            data_interval_end=max(ends),
        )

    def _resolve(self, asset: AssetSpec | AssetRef) -> AssetSpec:
        if isinstance(asset, AssetSpec):
            return asset
        kind, text = label_of(asset)
        for dag in self._registry.dags.values():
            for declared in dag.assets if dag.present else ():
                if getattr(declared.key, kind) == text:
                    return declared
        earlier = self._archive.ask(GetAssetEvents(of=asset, newest_first=True, limit=1))
        return earlier[0].asset if earlier else AssetSpec(AssetKey(text, text))
