"""Copies the runs of one DAG, a bounded batch at a time. Each batch is one transaction."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from rayflow.client.moving.report import Report
from rayflow.client.moving.runs import Translator, has_ended, task_state
from rayflow.model.imports import IMPORT_CAUSES, IMPORTED_UNFINISHED, PastRun
from rayflow.model.keys import RunKey
from rayflow.model.records import RunRecord
from rayflow.model.requests import FindRuns
from rayflow.model.values import MAP_ITEMS
from rayflow.store import Store
from rayflow.store.airflow import History

_WRITERS = 2
_UNFINISHED = "it has not ended, so it comes only as its DAG is handed over, or with --unpause"


class HistoryCopy:
    def __init__(
        self, source: History, store: Store, translator: Translator, report: Report, *, dry_run: bool
    ) -> None:
        self._source, self._store, self._translator, self._report = source, store, translator, report
        self._dry_run = dry_run
        self.copied = 0
        self.unfinished: list[str] = []
        """The runs that are stored, and wait to be opened again."""

    def copy(self, dag_id: str, with_unfinished: bool, advance: Callable[[int], None]) -> None:
        # A batch is read, another is encoded and a third is in the database's hands, all at once.
        with ThreadPoolExecutor(_WRITERS) as writers:
            writing: deque[Future[None]] = deque()
            for runs, replaced in self._batches(dag_id, with_unfinished, advance):
                self._count(runs)
                if len(writing) == _WRITERS:
                    writing.popleft().result()
                if not self._dry_run:
                    writing.append(writers.submit(self._store.imports.add, runs, replaced))
            for write in writing:
                write.result()

    def _batches(
        self, dag_id: str, with_unfinished: bool, advance: Callable[[int], None]
    ) -> Iterator[tuple[list[PastRun], list[RunKey]]]:
        """Runs to store, with those of them that replace an earlier import's."""
        for page in self._source.pages(dag_id):
            wanted, present = self._sift(dag_id, page, with_unfinished)
            advance(len(page) - len(wanted))
            for batch in self._source.batches(wanted):
                tasks = self._source.tasks(batch)
                if new := self._changed(batch, tasks, present):
                    runs = self._translator.whole(new, self._source.details(new, tasks))
                    yield runs, [present[row.run_id].key for row in new if row.run_id in present]
                advance(len(batch))

    def _sift(
        self, dag_id: str, page: Sequence[Any], with_unfinished: bool
    ) -> tuple[list[Any], dict[str, RunRecord]]:
        """The runs that may be brought, and those of them that an earlier import has brought."""
        find, only = self._store.runs.find, FindRuns(dag_ids=(dag_id,))
        named = {
            run.key.run_id: run for run in find(replace(only, run_ids=tuple(row.run_id for row in page)))
        }
        dates = tuple(row.logical_date for row in page if row.logical_date and row.run_id not in named)
        taken = {run.logical_date for run in find(replace(only, logical_dates=dates))} if dates else set()
        wanted = []
        for row in page:
            name, present = f"{dag_id} {row.run_id}", named.get(row.run_id)
            if (present.cause not in IMPORT_CAUSES) if present else (row.logical_date in taken):
                self._report.leave_out(
                    "runs", "rayflow has made or changed that run, and keeps its own", name
                )
            elif has_ended(row) or with_unfinished:
                wanted.append(row)
                self.unfinished += () if has_ended(row) else (row.run_id,)
            else:
                self._report.leave_out("runs", _UNFINISHED, name)
        return wanted, named

    def _changed(
        self, batch: Sequence[Any], tasks: Sequence[Any], present: dict[str, RunRecord]
    ) -> list[Any]:
        """Those that are new, or that were cleared or marked in Airflow since they were brought."""
        known = [row.run_id for row in batch if row.run_id in present]
        if not known:
            return list(batch)
        ours = self._store.imports.task_states(batch[0].dag_id, known)
        theirs: dict[str, set[tuple[Any, ...]]] = {row.run_id: set() for row in batch}
        for run_id, task_id, index, state, number, *_ in tasks:
            theirs[run_id].add((task_id, index, task_state(state), number or 0))

        def is_same(row: Any) -> bool:
            old, new = present.get(row.run_id), self._translator.run(row)
            if old is None or old.cause == IMPORTED_UNFINISHED:  # That one must get the newest version.
                return False
            same_run = replace(old, conf={}, version_id=new.version_id) == new
            return same_run and ours[row.run_id] == theirs[row.run_id]

        return [row for row in batch if not is_same(row)]

    def _count(self, runs: Sequence[PastRun]) -> None:
        self.copied += len(runs)
        self._report.brought.update(
            {
                "runs": len(runs),
                "task instances": sum(len(one.tasks) for one in runs),
                "XComs": sum(xcom.key != MAP_ITEMS for one in runs for xcom in one.xcoms),
            }
        )
