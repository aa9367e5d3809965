"""The instance's figures, in Prometheus's text format. They name no DAG, so any Viewer may read them."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from rayflow.client.catalogue import Catalogue
from rayflow.client.dags import import_errors
from rayflow.client.pools import list_pools
from rayflow.client.session import Session
from rayflow.client.status import status
from rayflow.engine import causes
from rayflow.model.states import RunState, TaskState

_REASONS = (
    (TaskState.SCHEDULED, f"{causes.NO_FREE_SLOT}: pool", "pool"),
    (TaskState.SCHEDULED, f"{causes.NO_FREE_SLOT}: max_active", "dag_limit"),
    (TaskState.SCHEDULED, causes.NO_FREE_SLOT, "slots"),
    (TaskState.SCHEDULED, "", "held"),
    (TaskState.QUEUED, causes.NO_NODE, "no_node"),
    (TaskState.QUEUED, "", "resources"),
    (TaskState.UP_FOR_RETRY, "", "retry"),
    (TaskState.DEFERRED, "", "deferred"),
    (TaskState.UP_FOR_RESCHEDULE, "", "reschedule"),
)
"""A state and how the cause begins; the first that fits counts."""


def prometheus_text(session: Session, catalogue: Catalogue) -> str:
    return generate_latest(_Stored(session, catalogue)).decode() + _of_leader(session)


def live_nodes(session: Session) -> int:
    """As the leading scheduler last counted them; 0 if none has."""
    families = text_string_to_metric_families(_of_leader(session))
    return next((int(one.samples[0].value) for one in families if one.name == "rayflow_nodes"), 0)


def _of_leader(session: Session) -> str:
    leader = session.store.leader.current()
    return session.store.services.figures(leader.name) if leader else ""


class _Stored(Collector):
    """What the database can tell."""

    def __init__(self, session: Session, catalogue: Catalogue) -> None:
        self._session = session
        self._catalogue = catalogue

    def collect(self) -> Iterator[Metric]:
        store = self._session.store
        live, pools = status(store), list_pools(self._session)
        paused = [card.dag.paused for card in self._catalogue.cards() if card.dag.present]
        services = {
            "scheduler": len(live.schedulers),
            "triggerer": len(live.triggerers),
            "dag_processor": len(live.dag_processors),
        }
        runs: dict[str, int] = dict.fromkeys(RunState, 0)
        tasks: dict[str, int] = {state: 0 for state in TaskState if state is not TaskState.SUCCESS}
        yield _gauge("leader", "Whether a scheduler leads.", live.has_leader)
        yield _gauge("import_errors", "Files that do not load.", len(import_errors(self._session)))
        yield _gauge("pending_commands", "Requests that wait for a scheduler.", len(store.commands.pending()))
        for name, meaning, label, values in (
            ("services", "Live services.", "kind", services),
            ("dags", "DAGs of the folder.", "paused", {"true": sum(paused), "false": paused.count(False)}),
            ("runs", "Stored runs.", "state", runs | store.listings.run_counts()),
            (
                "task_instances",
                "Those that have not succeeded.",
                "state",
                tasks | store.listings.task_counts(),
            ),
            ("waiting_tasks", "Those that wait.", "reason", _by_reason(store.views.waiting.counts())),
            ("pool_slots", "A pool's size; -1 is no limit.", "pool", {one.name: one.slots for one in pools}),
            ("pool_used_slots", "Slots in use.", "pool", {one.name: one.used for one in pools}),
            ("pool_waiting_tasks", "Tasks that are ready.", "pool", {one.name: one.waiting for one in pools}),
        ):
            yield _gauges(name, meaning, label, values)


def _by_reason(counts: Iterable[tuple[TaskState, str, int]]) -> dict[str, int]:
    totals = {reason: 0 for _, _, reason in _REASONS}
    for state, cause, count in counts:
        totals[next(name for its, start, name in _REASONS if its is state and cause.startswith(start))] += (
            count
        )
    return totals


def _gauge(name: str, meaning: str, value: int) -> Metric:
    return GaugeMetricFamily(f"rayflow_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"rayflow_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
