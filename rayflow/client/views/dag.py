"""One DAG: its facts, its shape, its grid and its code."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from rayflow.client.catalogue import Catalogue
from rayflow.client.dags import get_dag, problems
from rayflow.client.session import Session
from rayflow.model.errors import NotFoundError
from rayflow.model.schedule import Continuous, Once
from rayflow.model.spec import DagSpec
from rayflow.store.views.runs import Plain
from rayflow.timetables.wording import describe

Count = Annotated[int, Meta(ge=0, le=10**9)]

_GRID_ROWS = 120


class GridWindow(Struct):
    runs: Annotated[int, Meta(ge=1, le=60)] = 30
    before: str | None = None
    until: Annotated[datetime, Meta(tz=True)] | None = None
    q: str = ""
    skip: Count = 0


def newest_version(session: Session, dag_id: str) -> str:
    if dag := session.store.dags.get(dag_id):
        return dag.version_id
    runs = session.store.views.runs.page(dag_id, 1)
    return str(runs[0]["version_id"]) if runs else get_dag(session, dag_id).version_id


def spec_of(catalogue: Catalogue, dag_id: str, version_id: str) -> DagSpec:
    """Access is granted by DAG, so another DAG's version is not found."""
    spec = catalogue.spec(version_id)
    if spec.dag_id != dag_id:
        raise NotFoundError(f'the DAG "{dag_id}" has no version {version_id}')
    return spec


def facts(session: Session, catalogue: Catalogue, dag_id: str) -> Plain:
    version_id = newest_version(session, dag_id)
    spec = catalogue.spec(version_id)
    dag = session.store.dags.get(dag_id) and get_dag(session, dag_id)
    timetable = spec.schedule.timetable
    return {
        "dag_id": dag_id,
        "version_id": version_id,
        "name": spec.display_name,
        "description": spec.description,
        "tags": spec.tags,
        "owners": sorted({task.owner for task in spec.tasks} - {""}),
        "task_count": len(spec.tasks),
        "params": spec.params,
        "doc": spec.doc_md,
        "schedule": describe(spec.schedule) if dag else "submitted",
        "repeats": timetable is not None and not isinstance(timetable, Once | Continuous),
        "in_folder": bool(dag and dag.present),
        "file": dag and dag.file,
        "paused": bool(dag and dag.paused),
        "next_run": dag and dag.due_at,
        "latest_run": next((run["run_id"] for run in session.store.views.runs.page(dag_id, 1)), None),
        "problems": problems(session, [dag]).get(dag_id, []) if dag else [],
    }


def shape(spec: DagSpec) -> Plain:
    """Tasks are in topological order, and name their upstream tasks by position."""
    position = {task.task_id: index for index, task in enumerate(spec.tasks)}
    mapped_groups: set[str | None] = set()
    parents = {group.group_id: group.parent_id for group in spec.groups}
    expanding = {group.group_id for group in spec.groups if group.expand is not None}
    for group_id in parents:
        above: str | None = group_id
        while above is not None and above not in expanding:
            above = parents[above]
        mapped_groups |= {group_id} if above else set()
    return {
        "groups": parents,
        "tasks": [
            (
                task.task_id,
                task.operator,
                task.group_id,
                task.expand is not None or task.group_id in mapped_groups,
                [position[name] for name in task.upstream],
                task.edge_labels or None,
                task.display_name,
            )
            for task in spec.tasks
        ],
    }


def grid(session: Session, catalogue: Catalogue, dag_id: str, window: GridWindow) -> Plain:
    """Some runs, oldest first, by some of the tasks that any of them has."""
    views = session.store.views
    found = views.runs.page(dag_id, window.runs + 1, before=window.before, until=window.until)
    runs = found[: window.runs]
    versions = dict.fromkeys([newest_version(session, dag_id), *(run["version_id"] for run in runs)])
    known = dict.fromkeys(task.task_id for version in versions for task in catalogue.spec(version).tasks)
    wanted = window.q.casefold()
    task_ids = [name for name in known if wanted in name.casefold()]
    shown = task_ids[window.skip :][:_GRID_ROWS]
    cells = tallies(views.tasks.tallies(dag_id, [run["run_id"] for run in runs], shown))
    runs.reverse()
    return {
        "runs": runs,
        "has_older": len(found) > window.runs,
        "total": len(task_ids),
        "skip": window.skip,
        "rows": [(name, [cells[run["run_id"]].get(name) for run in runs]) for name in shown],
    }


def tallies(rows: Iterable[Any]) -> dict[str, dict[str, dict[str, int]]]:
    """How many instances have each state, by run and task."""
    found: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for run_id, task_id, state, count in rows:
        found[run_id].setdefault(task_id, {})[state or "none"] = count
    return found


def source(session: Session, version_id: str) -> tuple[str, bytes | None]:
    """The file that defines a version, and its content unless the DAG was submitted as an object."""
    code = session.store.code.version(version_id).code
    if code.kind != "file":
        return code.entry, None
    digest = session.store.code.bundle(code.bundle_id).files[code.entry]
    return code.entry, session.store.code.contents([digest])[digest]
