"""The whole instance at a glance, and the list of DAGs."""

from collections.abc import Callable, Sized
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from rayflow.client.approvals import list_approvals
from rayflow.client.catalogue import Card
from rayflow.client.metrics import live_nodes
from rayflow.client.session import Session
from rayflow.client.status import status
from rayflow.model.keys import RunKey
from rayflow.model.states import RunState, TaskState
from rayflow.store.views.runs import Plain
from rayflow.timetables.wording import describe

MaySee = Callable[[str], bool]

_LISTED = 10
_DAGS_A_PAGE = 50
_RECENT_RUNS = 14
_LATE_AFTER = timedelta(minutes=1)


class DagSearch(Struct):
    q: str = ""
    tag: str = ""
    show: Literal["", "failing", "running", "active", "paused"] = ""
    page: int = 0


def overview(session: Session, cards: list[Card], may_see: MaySee) -> Plain:
    views = session.store.views
    removed = {card.dag.dag_id for card in cards if not card.dag.present}
    outcomes = views.runs.last_outcomes().items()
    failing = [
        name for name, state in outcomes if state == "failed" and name not in removed and may_see(name)
    ]
    active = [row for row in views.runs.active() if may_see(row.dag_id)]
    late = _late_schedules(cards) + [
        {"dag_id": row.dag_id, "run_id": row.run_id, "due": None} for row in active if row.alerts
    ]
    asked = [one for one in list_approvals(session) if may_see(one.task.dag_id)]
    return {
        "dags": len(cards) - len(removed),
        "failing": _some(failing, [_last_failure(session, name) for name in failing[:_LISTED]]),
        "running": _some(active, views.runs.briefs(RunKey(*row[:2]) for row in active[:_LISTED])),
        "late": _some(late, late[:_LISTED]),
        "asking": _some(
            asked, [{"task": one.task, "subject": one.approval.subject} for one in asked[:_LISTED]]
        ),
        "health": status(session.store),
        "nodes": live_nodes(session),
    }


def broken_files(session: Session, closed: set[str]) -> list[Plain]:
    """An error quotes its file, so those of the `closed` files are left out."""
    return [file for file in session.store.views.runs.broken_files() if file["path"] not in closed]


def dag_list(session: Session, cards: list[Card], may_see: MaySee, search: DagSearch) -> Plain:
    views = session.store.views
    outcomes, active = views.runs.last_outcomes(), views.runs.active_dags()
    by_id: dict[str, Card | None] = {card.dag.dag_id: card for card in cards}
    # A DAG that was only ever submitted has runs and no card.
    by_id |= {name: None for name in outcomes.keys() - by_id.keys() if may_see(name)}
    found = sorted(name for name, card in by_id.items() if _fits(name, card, search))
    paused = {name for name in found if (card := by_id[name]) and card.dag.paused}
    kinds = {
        "": found,
        "failing": [name for name in found if outcomes.get(name) == "failed"],
        "running": [name for name in found if name in active],
        "active": [name for name in found if name not in paused],
        "paused": [name for name in found if name in paused],
    }
    shown = kinds[search.show][max(search.page, 0) * _DAGS_A_PAGE :][:_DAGS_A_PAGE]
    recent = views.runs.recent(shown, _RECENT_RUNS)
    return {
        "counts": {kind: len(names) for kind, names in kinds.items()},
        "size": _DAGS_A_PAGE,
        "tags": sorted({tag for card in cards for tag in card.outline.spec.tags})[:500],
        "dags": [{"dag_id": name, "runs": recent[name]} | _row(by_id[name]) for name in shown],
    }


def _row(card: Card | None) -> Plain:
    if card is None:
        return {"tags": (), "schedule": "submitted", "in_folder": False}
    dag, spec = card.dag, card.outline.spec
    return {
        "name": spec.display_name,
        "description": spec.description,
        "tags": spec.tags,
        "schedule": describe(dag.schedule),
        "in_folder": True,
        "paused": dag.paused,
        "next_run": dag.due_at,
        "cause": dag.cause,
    }


def _fits(name: str, card: Card | None, search: DagSearch) -> bool:
    if card is None:
        return not search.tag and search.q.casefold() in name.casefold()
    spec = card.outline.spec
    if not card.dag.present or (search.tag and search.tag not in spec.tags):
        return False
    return not search.q or search.q.casefold() in f"{name}\n{spec.display_name or ''}".casefold()


def _some(everything: Sized, first: list[Plain]) -> Plain:
    return {"total": len(everything), "first": first}


def _late_schedules(cards: list[Card]) -> list[Plain]:
    due = datetime.now(UTC) - _LATE_AFTER
    return [
        {"dag_id": dag.dag_id, "run_id": None, "due": dag.due_at}
        for dag in (card.dag for card in cards)
        if dag.present and dag.due_at and dag.due_at < due
    ]


def _last_failure(session: Session, dag_id: str) -> Plain:
    views = session.store.views
    for run in views.runs.page(dag_id, 1, state=RunState.FAILED):
        return run | {"tasks": views.tasks.page(RunKey(dag_id, run["run_id"]), 1, state=TaskState.FAILED)}
    return {"dag_id": dag_id, "tasks": []}  # It has just been cleared.
