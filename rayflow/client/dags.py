"""The DAGs of the DAG folder."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from rayflow.client.dates import When, date_range, to_utc
from rayflow.client.pools import pool_sizes
from rayflow.client.session import Receipt, Session
from rayflow.client.submission import manual_run
from rayflow.model.commands import RUN_EXISTS, DeleteDag, PauseDag, TakeOver
from rayflow.model.dags import DagRecord, FileRecord
from rayflow.model.errors import ConflictError, NotFoundError, RayflowError
from rayflow.model.keys import RunKey
from rayflow.model.pools import pool_problem
from rayflow.model.requests import FindRuns
from rayflow.model.schedule import Continuous, Custom, ScheduledRun
from rayflow.model.spec import DagSpec
from rayflow.timetables.upcoming import current_tick, next_run

_MOST_EXECUTIONS = 10_000


class UnknownDagError(NotFoundError):
    """Its message may name another DAG, so it is only for those who may see them all."""


def list_dags(session: Session, *, include_removed: bool = False) -> list[DagRecord]:
    """By id. A pause that waits for a scheduler shows already."""
    paused = pending_pauses(session)
    return [with_pause(dag, paused) for dag in session.store.dags.all() if dag.present or include_removed]


def get_dag(session: Session, dag_id: str) -> DagRecord:
    paused = pending_pauses(session)
    if dag := session.store.dags.get(dag_id):
        return with_pause(dag, paused)
    if not has_read_folder(session):
        raise NotFoundError(
            f'there is no DAG "{dag_id}": no scheduler has read a DAG file yet; '
            "start one with: rayflow standalone"
        )
    raise unknown_dag(dag_id, [dag.dag_id for dag in session.store.dags.all()], bool(import_errors(session)))


def has_read_folder(session: Session) -> bool:
    return bool(session.store.dags.files())


def unknown_dag(dag_id: str, known: Iterable[str], files_fail: bool) -> NotFoundError:
    near = difflib.get_close_matches(dag_id, known, n=1)
    hint = f'did you mean "{near[0]}"?' if near else "see which there are with: rayflow dags list"
    broken = " (its file may be among those that do not load: rayflow dags list-import-errors)"
    return UnknownDagError(f'there is no DAG "{dag_id}"{broken if files_fail else ""}; {hint}')


def matching_dags(session: Session, pattern: str) -> list[DagRecord]:
    fits = searcher(pattern)
    if found := [dag for dag in list_dags(session) if fits(dag.dag_id)]:
        return found
    raise NotFoundError(f'no DAG matches "{pattern}"; see which there are with: rayflow dags list')


def searcher(pattern: str) -> Callable[[str], object]:
    try:
        return re.compile(pattern).search
    except re.error as error:
        raise RayflowError(f'"{pattern}" is not a regular expression: {error}') from None


def runnable_dag(session: Session, dag_id: str) -> DagRecord:
    dag = get_dag(session, dag_id)
    if not dag.present:
        raise NotFoundError(f'{dag.file} no longer defines the DAG "{dag_id}"')
    return dag


def get_spec(session: Session, dag_id: str) -> DagSpec:
    """Of its newest version."""
    return session.store.code.version(get_dag(session, dag_id).version_id).spec


def import_errors(session: Session) -> list[FileRecord]:
    return session.store.listings.broken_files()


def problems(session: Session, dags: Iterable[DagRecord] | None = None) -> dict[str, list[str]]:
    """For each DAG that will not run as its file is written: why not."""
    sizes, found = pool_sizes(session), {}
    stale = {file.path: f"its file has an error: {file.error}" for file in import_errors(session)}
    for dag in list_dags(session) if dags is None else dags:
        of_pools = (pool_problem(name, sizes.get(name), needed) for name, needed in dag.pools.items())
        if own := [problem for problem in (stale.get(dag.file), dag.cause, *of_pools) if problem]:
            found[dag.dag_id] = own
    return found


def set_paused(session: Session, dag_id: str, paused: bool) -> Receipt:
    """An unpaused DAG that has a `hold` can be triggered, but still gets no scheduled runs."""
    get_dag(session, dag_id)
    return session.post(PauseDag(dag_id=dag_id, paused=paused))


def delete_dag(session: Session, dag_id: str) -> Receipt:
    """Remove its runs and logs for good. If its file is still there, it comes back as a new DAG."""
    if not session.store.runs.find(FindRuns(dag_ids=(dag_id,), limit=1)):
        get_dag(session, dag_id)
    return session.post(DeleteDag(dag_id=dag_id))


def trigger(
    session: Session,
    dag_id: str,
    *,
    conf: Mapping[str, Any] | None = None,
    logical_date: When | None = None,
    run_id: str | None = None,
    data_interval: tuple[When | None, When | None] = (None, None),
    run_after: When | None = None,
    partition_key: str | None = None,
) -> tuple[RunKey, Receipt]:
    """Refused if the conf does not fit the DAG's params, or a run has that id or logical date."""
    dag = session.store.dags.get(dag_id)
    if dag is None or not dag.present:
        dag = runnable_dag(session, dag_id)
    version = session.store.code.version(dag.version_id)
    command = manual_run(version, conf=conf, logical_date=logical_date, run_id=run_id)
    since, until = date_range(*data_interval)
    if (since is None) != (until is None):
        raise RayflowError("give both the start and the end of the data interval, or neither")
    command = replace(
        command,
        version_id=dag.version_id,
        if_exists="refuse",
        data_interval_start=since,
        data_interval_end=until,
        run_after=command.run_after if run_after is None else to_utc(run_after),
        partition_key=partition_key,
    )
    # The scheduler refuses this too, but there may be none to say so.
    if session.store.runs.get(command.key):
        raise ConflictError(
            f'{RUN_EXISTS}: "{dag_id}" has a run "{run_id}"; choose another id, or clear that one'
        )
    try:
        return command.key, session.post(command)
    except RayflowError as error:
        if str(error).startswith(RUN_EXISTS):
            raise ConflictError(str(error)) from None
        raise


def next_executions(session: Session, dag_id: str, count: int = 1) -> list[ScheduledRun]:
    """The coming runs, were it unpaused. Of a custom or continuous timetable, at most one is known."""
    if not 0 < count <= _MOST_EXECUTIONS:
        raise RayflowError(f"the number of executions must be 1 to {_MOST_EXECUTIONS:,}, not {count}")
    dag, now = runnable_dag(session, dag_id), datetime.now(UTC)
    if isinstance(dag.schedule.timetable, Custom):
        return [dag.next_run] if dag.next_run else []
    count = 1 if isinstance(dag.schedule.timetable, Continuous) else count
    runs: list[ScheduledRun] = []
    run = current_tick(dag, now)
    while run and len(runs) < count:
        runs.append(run)
        run = next_run(dag.schedule, run, now)
    return runs


def pending_pauses(session: Session) -> dict[str, bool]:
    return dict(pending_switches(session))


def pending_switches(session: Session) -> list[tuple[str, bool]]:
    """In order. Read before the DAGs, so that one that is carried out meanwhile is not missed."""
    pending = (one for _, one in session.store.commands.pending() if isinstance(one, PauseDag | TakeOver))
    return [(one.dag_id, one.paused) for one in pending if one.paused is not None]


def with_pause(dag: DagRecord, pending: dict[str, bool]) -> DagRecord:
    paused = pending.get(dag.dag_id, dag.paused)
    return dag if paused == dag.paused else replace(dag, paused=paused, cause=dag.hold)
