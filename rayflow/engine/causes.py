"""The causes that more than one place gives or looks for."""

import re
import shlex
from datetime import UTC

from rayflow.model.keys import UNMAPPED, TaskKey
from rayflow.model.waits import Awaited, OtherRuns, TriggerSpec, Until

NO_FREE_SLOT = "waiting for a free slot"
NO_FREE_WORKER = "waiting for a worker with the resources that it asks for"
NO_NODE = "waiting for a node to join: no node has"
CLEARED_TASKS_STOP = "waiting for the tasks that were cleared to stop"
NOT_ALWAYS_ON = "no scheduler is running for the DAG folder; start one with: rayflow standalone"
WAITING_FOR_PAST = "waiting for an earlier run"
WAITING_FOR_TRIGGER = "waiting for its trigger"

_CULPRIT = re.compile(
    r"(?:upstream |its setup |it is mapped over (?=\S+, which)"
    r"|(?=\S+ (?:chose to skip it|failed, and fail_fast)))"
    r"(?P<task_id>[^\s\[,]+)(?:\[(?P<map_index>\d+)\])?"
)


def culprit(cause: str) -> tuple[str, int] | None:
    """The task instance that `flow` blames in a cause."""
    found = _CULPRIT.match(cause)
    return (found["task_id"], int(found["map_index"] or UNMAPPED)) if found else None


def paused(dag_id: str) -> str:
    return f"the DAG is paused; unpause it with: rayflow dags unpause {shlex.quote(dag_id)}"


def waiting_for(key: TaskKey, awaited: Awaited) -> str:
    match awaited:
        case TriggerSpec():
            return f"{WAITING_FOR_TRIGGER}, {awaited.classpath}"
        case Until():
            return f"waiting until {awaited.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        case OtherRuns():
            part = ", ".join(awaited.task_ids) or awaited.group_id
            runs = ", ".join(awaited.run_ids) or "for " + ", ".join(map(str, awaited.logical_dates[:5]))
            states = " or ".join(map(str, awaited.allowed))
            where = f"the run {runs} of {awaited.dag_id}"
            return f"waiting for {f'{part} in {where}' if part else where} to be {states}"
    index = "" if key.map_index == UNMAPPED else f" --map-index {key.map_index}"
    task = shlex.join((key.dag_id, key.run_id, key.task_id))
    return f"waiting for a person to answer; do so with: rayflow approvals respond {task}{index} OPTION"
