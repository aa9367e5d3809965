"""What is compared, in a form that Airflow and rayflow both give. It imports neither."""

import datetime as dt
import json
import sys
from collections.abc import Mapping, Sequence

LOGICAL_DATE = dt.datetime(2024, 3, 5, 10, 17, tzinfo=dt.UTC)
CONF = {"size": 3}
NOW = dt.datetime(2027, 1, 2, 12, tzinfo=dt.UTC)
"""Where the clock starts for each file, in Airflow and in rayflow: some branch on the hour or the weekday."""


def graph(dag):
    return {task.task_id: _describe_task(task) for task in dag.tasks}


def _describe_task(task):
    roles = [role for role in ("is_setup", "is_teardown") if getattr(task, role)]
    rule = getattr(task.trigger_rule, "value", task.trigger_rule)
    return " ".join([rule, *roles, ">", *sorted(task.downstream_task_ids)])


def instance(task_id, map_index):
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


def typed(value):
    """As JSON, with the name of each type that JSON lacks."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else f"<{key!r}>": typed(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {"<tuple>": [typed(item) for item in value]}
    if isinstance(value, set | frozenset):
        return {f"<{type(value).__name__}>": sorted(map(repr, value))}
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [typed(item) for item in value]
    return f"<{type(value).__name__} {value.isoformat() if isinstance(value, dt.date) else value}>"


def outcome(dag, state, instances, xcoms, rendered):
    """`instances` are `(task_id, map_index, state, try_number)`; `xcoms` end in `key, value` instead."""
    values = {}
    for task_id, map_index, key, value in xcoms:
        if key == "skipmixin_key":
            value = {choice: sorted(task_ids) for choice, task_ids in value.items()}
        values[f"{instance(task_id, map_index)} {key}".removesuffix(" return_value")] = typed(value)
    return {
        "graph": graph(dag),
        "run": {"state": str(getattr(state, "value", state))},
        "states": {
            instance(t, index): f"{getattr(s, 'value', s)} {tries}" for t, index, s, tries in instances
        },
        "xcoms": values,
        "rendered": json.loads(json.dumps(rendered).replace(sys.executable, "<python>")),
    }
