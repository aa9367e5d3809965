"""Does a DAG have the tasks and edges here that Airflow last read in its file?"""

from collections.abc import Iterator
from typing import Any

from rayflow.client.moving.differences import Difference
from rayflow.model.spec import DagSpec

_RENAMED_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}


def compare_tasks(spec: DagSpec, definition: dict[str, Any]) -> Iterator[Difference]:
    entries = (entry.get("__var", entry) for entry in definition["tasks"])
    theirs = {entry["task_id"]: entry for entry in entries}
    ours = {task.task_id: task for task in spec.tasks}
    above: dict[str, set[str]] = {task_id: set() for task_id in theirs}
    for task_id, entry in theirs.items():
        for below in entry.get("downstream_task_ids") or ():
            above.setdefault(below, set()).add(task_id)
    for task_id in sorted(theirs.keys() | ours.keys()):
        if task_id not in theirs or task_id not in ours:
            there, here = ("present" if task_id in tasks else "absent" for tasks in (theirs, ours))
            yield Difference(spec.dag_id, task_id, "task", there, here)
            continue
        task, entry = ours[task_id], theirs[task_id]
        given = entry.get("partial_kwargs", {}) | entry
        rule = given.get("trigger_rule") or "all_success"
        pairs = {
            "upstream tasks": (", ".join(sorted(above[task_id])), ", ".join(sorted(task.upstream))),
            "trigger_rule": (_RENAMED_RULES.get(rule, rule), str(task.trigger_rule)),
            "depends_on_past": (str(bool(given.get("depends_on_past"))), str(task.depends_on_past)),
            "is mapped": (str(bool(entry.get("_is_mapped"))), str(task.expand is not None)),
        }
        for what, (there, here) in pairs.items():
            if there != here:
                yield Difference(spec.dag_id, task_id, what, there, here)
