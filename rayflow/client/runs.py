"""Listing runs, and ending them by hand."""

import shlex
from collections.abc import Iterable
from datetime import time, timedelta

from rayflow.client.dags import get_dag
from rayflow.client.dates import When, date_range, to_utc
from rayflow.client.run import Run
from rayflow.client.session import Receipt, Session
from rayflow.engine.selection import to_end
from rayflow.model.commands import CancelRun, SetRunState
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.keys import RunKey
from rayflow.model.records import RunRecord, TaskRecord
from rayflow.model.requests import FindRuns
from rayflow.model.states import FINISHED_RUN_STATES, RunState, RunType, TaskState

_REST_OF_DAY = timedelta(days=1, microseconds=-1)


def list_runs(
    session: Session,
    dag_id: str | None = None,
    *,
    states: Iterable[RunState] | None = None,
    run_types: Iterable[RunType] | None = None,
    start: When | None = None,
    end: When | None = None,
    limit: int | None = None,
) -> list[RunRecord]:
    """Newest first, by logical date or else `run_after`. Both ends of the range are included."""
    since, until = date_range(start, end)
    if limit is not None and limit < 1:
        raise RayflowError(f"the limit must be at least 1, not {limit}")
    find, dag_ids = session.store.runs.find, None if dag_id is None else (dag_id,)
    runs = find(
        FindRuns(
            dag_ids=dag_ids,
            states=None if states is None else tuple(states),
            run_types=None if run_types is None else tuple(run_types),
            since=since,
            until=until,
            newest_first=True,
            limit=limit,
        )
    )
    if dag_id is not None and not runs and not find(FindRuns(dag_ids=dag_ids, limit=1)):
        get_dag(session, dag_id)
    return runs


def find_run(session: Session, dag_id: str, name: str) -> Run:
    """By its id or, failing that, by its logical date."""
    runs = session.store.runs
    found = runs.find(FindRuns(dag_ids=(dag_id,), run_ids=(name,)))
    problem = f'the DAG "{dag_id}" has no run with the id or logical date "{name}"'
    if found:
        return Run(session, found[0].key)
    advice = f"see its runs with: rayflow dags list-runs {shlex.quote(dag_id)}"
    try:
        date = to_utc(name)
    except RayflowError as error:
        if name[:1].isdigit():
            problem = f'the DAG "{dag_id}" has no run with that id, and {error}'
    else:
        if found := runs.find(FindRuns(dag_ids=(dag_id,), logical_dates=(date,))):
            return Run(session, found[0].key)
        # People leave out the time of day.
        day = FindRuns(dag_ids=(dag_id,), since=date, until=date + _REST_OF_DAY, dated=True, limit=1)
        for near in runs.find(day) if date.time() == time() else ():
            advice = f"the first of that day is {shlex.quote(near.key.run_id)}"
    list_runs(session, dag_id, limit=1)  # The DAG's name may be what is wrong.
    raise NotFoundError(f"{problem}; {advice}")


def preview_end(session: Session, key: RunKey, state: RunState) -> list[tuple[TaskRecord, TaskState]]:
    """The task instances that `mark_run` would change, each with its new state. To cancel is to fail."""
    return to_end(session.store.runs.tasks(Run(session, key).record.key), _final(state))


def mark_run(session: Session, key: RunKey, state: RunState) -> Receipt:
    """Running tasks are stopped first. No callback of the run fires."""
    return session.post(SetRunState(key=Run(session, key).record.key, state=_final(state)))


def cancel_run(session: Session, key: RunKey) -> Receipt:
    if (state := Run(session, key).state) in FINISHED_RUN_STATES:
        raise RayflowError(f'the run "{key.run_id}" has ended already, as {state}')
    return session.post(CancelRun(key=key))


def _final(state: RunState) -> RunState:
    if state not in FINISHED_RUN_STATES:
        raise RayflowError(f"a run is marked success or failed, not {state}; to run it again, clear it")
    return RunState(state)
