"""An Airflow's runs, and the rows that belong to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, select

from rayflow.model.dialects import AirflowVersion
from rayflow.model.imports import imported_event_id
from rayflow.store.airflow.database import AirflowDatabase

_RUNS_A_PAGE = 500
_BYTES_A_BATCH = 8 << 20
_BYTES_A_ROW = 2000
_RUN = (
    "id dag_id run_id run_type state logical_date run_after data_interval_start data_interval_end conf "
    "queued_at start_date end_date clear_number partition_key"
)
_TASK = "run_id task_id map_index"
_UNFINISHED = ("queued", "running")
_IN_FLIGHT = ("queued", "running", "restarting")
_COUNTED_EARLY = ("scheduled", "deferred", "up_for_reschedule", "awaiting_input")
"""From Airflow 2.10 on, `try_number` counts the try of a task in one of these states. Before, it does not."""


class Details(NamedTuple):
    """The rows of some runs of one DAG. All but the last two kinds start with run, task and map index."""

    tasks: Sequence[Any]
    earlier_tries: Sequence[Any]
    rendered: Sequence[Any]
    lengths: Sequence[Any]
    xcoms: Sequence[Any]
    task_notes: Sequence[Any]
    run_notes: Sequence[Any]
    consumed: list[tuple[str, int]]


class History:
    def __init__(self, database: AirflowDatabase) -> None:
        self._database = database
        self._view, self._fetch = database.view, database.fetch
        self._run = database.view("dag_run", _RUN)
        run = self._run.c
        # Airflow 2 has no `run_after`, and a run of Airflow 3 may have no logical date.
        is_two = database.version is AirflowVersion.TWO
        self._date = run.logical_date if is_two else func.coalesce(run.logical_date, run.run_after)

    def run_counts(self) -> dict[str, int]:
        dag_id = self._run.c.dag_id
        return {row[0]: row[1] for row in self._fetch(select(dag_id, func.count()).group_by(dag_id))}

    def unfinished(self, dag_id: str) -> Sequence[Any]:
        """Oldest first."""
        return self._fetch(self._of(dag_id).where(self._run.c.state.in_(_UNFINISHED)).order_by(self._date))

    def has_tasks_in_flight(self, dag_id: str) -> bool:
        task, run = self._view("task_instance", "dag_id run_id state").c, self._run.c
        query = select(task.state).where(
            task.dag_id == dag_id,
            task.state.in_(_IN_FLIGHT),
            run.dag_id == dag_id,
            run.run_id == task.run_id,
            run.state.in_(_UNFINISHED),
        )
        return bool(self._fetch(query.limit(1)))

    def newest(
        self,
        dag_id: str,
        limit: int | None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        run_types: Sequence[str] | None = None,
        state: str | None = None,
    ) -> Sequence[Any]:
        """Newest first, by logical date."""
        query, run = self._of(dag_id), self._run.c
        query = query if since is None else query.where(self._date >= since)
        query = query if until is None else query.where(self._date <= until)
        query = query if run_types is None else query.where(run.run_type.in_(run_types))
        query = query if state is None else query.where(run.state == state)
        return self._fetch(query.order_by(self._date.desc()).limit(limit))

    def runs_with_templates(self, dag_id: str) -> set[str]:
        rendered = self._view("rendered_task_instance_fields", "dag_id run_id").c
        return {
            row[0] for row in self._fetch(select(rendered.run_id).where(rendered.dag_id == dag_id).distinct())
        }

    def pages(self, dag_id: str) -> Iterator[Sequence[Any]]:
        """All of a DAG's runs, newest first: those are the ones that its next run looks at."""
        query, number = self._of(dag_id), self._run.c.id
        below: list[ColumnElement[bool]] = []
        while page := self._fetch(query.where(*below).order_by(number.desc()).limit(_RUNS_A_PAGE)):
            below = [number < page[-1].id]
            yield page

    def batches(self, runs: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """Some runs of one DAG, in pieces whose details take a bounded amount of memory."""
        for start in range(0, len(runs), _RUNS_A_PAGE):
            page = runs[start : start + _RUNS_A_PAGE]
            sizes, batch, size = self._sizes(page), [], 0
            for run in page:
                batch.append(run)
                if (size := size + sizes[run.run_id]) >= _BYTES_A_BATCH:
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

    def tasks(self, runs: Sequence[Any]) -> Sequence[Any]:
        """A try that only waited is made again, so `max_tries` has room for it."""
        names = f"{_TASK} state try_number max_tries start_date end_date rendered_map_index"
        task = self._view("task_instance", f"dag_id {names}").c
        most: ColumnElement[int] = case((task.max_tries > 0, task.max_tries), else_=0)
        if self._database.has("task_instance_history"):  # That came with 2.10.
            most += case((task.state.in_(_COUNTED_EARLY), 1), else_=0)
        chosen = (most if name == "max_tries" else task[name] for name in names.split())
        return self._fetch(select(*chosen).where(*_within(task, runs)))

    def details(self, runs: Sequence[Any], tasks: Sequence[Any]) -> Details:
        return Details(
            tasks=tasks,
            earlier_tries=self._rows("task_instance_history", "state try_number start_date end_date", runs),
            rendered=self._rows("rendered_task_instance_fields", "rendered_fields", runs),
            lengths=self._rows("task_map", "length", runs),
            xcoms=self._rows("xcom", "key value", runs),
            task_notes=self._task_notes(runs),
            run_notes=self._run_notes(runs),
            consumed=self._consumed(runs),
        )

    def _of(self, dag_id: str) -> Select[Any]:
        return select(self._run).where(self._run.c.dag_id == dag_id)

    def _rows(self, table: str, columns: str, runs: Sequence[Any]) -> Sequence[Any]:
        if not self._database.has(table):
            return ()
        view = self._view(table, f"dag_id dag_run_id {_TASK} {columns}").c
        chosen = (view[name] for name in f"{_TASK} {columns}".split())
        return self._fetch(select(*chosen).where(*_within(view, runs, by_number=table == "xcom")))

    def _sizes(self, runs: Sequence[Any]) -> Counter[str]:
        task = self._view("task_instance", "dag_id run_id").c
        xcom = self._view("xcom", "dag_run_id run_id value").c
        rows = func.count() * _BYTES_A_ROW
        sizes = Counter[str]()
        for query in (
            select(task.run_id, rows).where(*_within(task, runs)).group_by(task.run_id),
            select(xcom.run_id, rows + func.coalesce(func.sum(func.length(xcom.value)), 0))
            .where(*_within(xcom, runs, by_number=True))
            .group_by(xcom.run_id),
        ):
            sizes.update({run_id: int(size) for run_id, size in self._fetch(query)})
        return sizes

    def _task_notes(self, runs: Sequence[Any]) -> Sequence[Any]:
        if self._database.version is AirflowVersion.TWO:
            return self._rows("task_instance_note", "content", runs)
        note = self._view("task_instance_note", "ti_id content").c
        task = self._view("task_instance", f"id dag_id {_TASK}").c
        query = select(task.run_id, task.task_id, task.map_index, note.content)
        return self._fetch(query.where(note.ti_id == task.id, *_within(task, runs)))

    def _run_notes(self, runs: Sequence[Any]) -> Sequence[Any]:
        if not self._database.has("dag_run_note"):
            return ()
        note, run = self._view("dag_run_note", "dag_run_id content").c, self._run.c
        query = select(run.run_id, note.content).where(note.dag_run_id == run.id)
        return self._fetch(query.where(*_within(note, runs, by_number=True)))

    def _consumed(self, runs: Sequence[Any]) -> list[tuple[str, int]]:
        taken = self._view("dagrun_asset_event", "dag_run_id event_id").c
        event, run = self._view("asset_event", "id timestamp").c, self._run.c
        query = select(run.run_id, event.id, event.timestamp).where(
            taken.dag_run_id == run.id, taken.event_id == event.id, *_within(taken, runs, by_number=True)
        )
        return [(run_id, imported_event_id(number, at)) for run_id, number, at in self._fetch(query)]


def _within(view: Any, runs: Sequence[Any], by_number: bool = False) -> list[ColumnElement[bool]]:
    """By whichever columns the table has an index on."""
    if by_number:
        return [view.dag_run_id.in_([run.id for run in runs])]
    return [view.dag_id == runs[0].dag_id, view.run_id.in_([run.run_id for run in runs])]
