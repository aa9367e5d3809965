"""Prints how a run and its tasks ended."""

import json
import shlex
import sys
from typing import Any

from rayflow.cli.output import Format, Row, harmless, show
from rayflow.cli.progress import label
from rayflow.client import Run, TaskResult
from rayflow.client.masking import learn_secrets
from rayflow.model.entries import CACHE_HIT
from rayflow.model.keys import UNMAPPED
from rayflow.model.records import TryRecord
from rayflow.model.states import RunState, TaskState
from rayflow.sdk.masking import redact
from rayflow.sdk.values import to_plain

_MOST_FAILURES = 5
_LONGEST_VALUE = 80


def show_ended_run(run: Run, output: Format, explain: bool = True) -> int:
    """Give the exit status. To `explain` is to print the tracebacks of failed tasks."""
    record, tasks = run.record, run.tasks
    document = {
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "state": record.state,
        "tasks": task_rows(run, tasks),
    }
    show(output, [_summary(task, row) for task, row in zip(tasks, document["tasks"], strict=True)], document)
    sys.stdout.flush()
    if explain and not record.cancelled:
        _show_failures(run, tasks)
    took = (
        (record.end_date - record.start_date).total_seconds() if record.end_date and record.start_date else 0
    )
    why = f" ({harmless(record.cause)})" if record.state is RunState.FAILED and record.cause else ""
    stream = sys.stdout if output is Format.TABLE else sys.stderr
    print(f"\n{run.dag_id} {run.run_id}: {record.state} in {took:.2f} s{why}", file=stream, flush=True)
    return 0 if record.state is RunState.SUCCESS else 1


def task_rows(run: Run, tasks: list[TaskResult]) -> Any:
    if any(task.stored_value for task in tasks):
        learn_secrets(run.session)
    return [
        {
            "task_id": task.task_id,
            "map_index": task.map_index,
            "state": task.state,
            "try_number": task.try_number,
            "return_value": task.stored_value and redact(to_plain(task.stored_value)),
            "start_date": task.start_date,
            "end_date": task.end_date,
        }
        for task in tasks
    ]


def _summary(task: TaskResult, row: Row) -> Row:
    timed = task.try_number and task.start_date and task.end_date and task.end_date - task.start_date
    if task.state is not TaskState.SUCCESS:
        result = task.cause
    else:
        result = "" if row["return_value"] is None else json.dumps(row["return_value"], ensure_ascii=False)
        result = result if len(result) <= _LONGEST_VALUE else result[: _LONGEST_VALUE - 3] + "..."
        result += f" ({CACHE_HIT})" if task.cause.startswith(CACHE_HIT) else ""
    return {
        "task": label(task.task_id, task.map_index),
        "state": task.state,
        "tries": task.try_number,
        "seconds": f"{timed.total_seconds():.3f}" if timed else "",
        "result": result,
    }


def _show_failures(run: Run, tasks: list[TaskResult]) -> None:
    failed = {(t.task_id, t.map_index, t.try_number) for t in tasks if t.state is TaskState.FAILED}
    tries = run.session.store.runs.tries(run.key) if failed else []
    last_tries = [each for each in tries if (each.key.task_id, each.key.map_index, each.try_number) in failed]
    for each in last_tries[:_MOST_FAILURES]:
        print(
            f"\nTask {label(each.key.task_id, each.key.map_index)} failed on try {each.try_number}:",
            harmless(each.traceback.rstrip() or each.cause),
            f"Log: {_where_log_is(run, each)}",
            sep="\n",
            file=sys.stderr,
        )
    if len(last_tries) > _MOST_FAILURES:
        print(f"\n{len(last_tries) - _MOST_FAILURES} more tasks failed.", file=sys.stderr)


def _where_log_is(run: Run, failed: TryRecord) -> str:
    key = failed.key
    path = run.session.store.logs.path(key, failed.try_number)
    if path is not None:
        return str(path) if path.exists() else "none, as it printed nothing"
    index = [] if key.map_index == UNMAPPED else ["--map-index", str(key.map_index)]
    return shlex.join(["rayflow", "tasks", "logs", key.dag_id, key.run_id, key.task_id, *index])
