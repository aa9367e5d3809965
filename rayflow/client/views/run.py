"""One run, and one of its tasks."""

import json

from rayflow.client.catalogue import Catalogue
from rayflow.client.masking import learn_secrets
from rayflow.client.outputs import shown_value
from rayflow.client.run import Run
from rayflow.client.session import Session
from rayflow.client.views.dag import tallies
from rayflow.client.why import Reason, why
from rayflow.engine.causes import culprit
from rayflow.model.errors import NotFoundError
from rayflow.model.imports import IMPORTED
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.states import FINISHED_TASK_STATES, TaskState
from rayflow.sdk.masking import redact
from rayflow.store.views.runs import Plain

_FAILURES_SHOWN = 3
_MOST_XCOMS = 100
_LARGEST_XCOM_SHOWN = 64 << 10


def summary(session: Session, key: RunKey) -> Plain:
    record, tasks = Run(session, key).record, session.store.views.tasks
    failures = tasks.page(key, _FAILURES_SHOWN, state=TaskState.FAILED)
    for failure in failures:
        tries = tasks.tries(TaskKey(key.dag_id, key.run_id, failure["task_id"], failure["map_index"]))
        failure["traceback"] = tries[-1].traceback if tries else ""
    if record.conf:
        learn_secrets(session)
    names = "state", "run_type", "version_id", "logical_date", "run_after", "start_date", "end_date", "cause"
    return {name: getattr(record, name) for name in names} | {
        "run_id": key.run_id,
        "interval": record.data_interval_start and (record.data_interval_start, record.data_interval_end),
        "conf": _as_text(redact(record.conf)) if record.conf else "",
        "counts": {str(state or "none"): n for state, n in session.store.runs.counts(key).items()},
        "failures": failures,
    }


def task(session: Session, catalogue: Catalogue, key: TaskKey) -> Plain:
    """A mapped task with no index has no `instance`, only `counts`."""
    run, views = Run(session, key.run).record, session.store.views.tasks
    spec = catalogue.tasks(run.version_id).get(key.task_id)
    instance = views.get(key)
    counts = tallies(views.tallies(key.dag_id, [key.run_id], [key.task_id]))[key.run_id].get(key.task_id, {})
    if instance is None and (key.map_index != UNMAPPED or not (spec or counts)):
        raise NotFoundError(f'the run "{key.run_id}" of "{key.dag_id}" has no such task "{key.task_id}"')
    shown = "operator", "owner", "trigger_rule", "pool", "retries", "priority_weight", "execution_timeout"
    tries = views.tries(key)
    return {
        "instance": instance,
        "counts": counts,
        "tries": tries,
        "imported_tries": [one.try_number for one in tries if one.cause == IMPORTED],
        "node": views.node(key),
        "doc": spec and spec.doc_md,
        "settings": {name: getattr(spec, name) for name in shown} if spec else {},
    }


def reasons(session: Session, key: TaskKey) -> list[Reason]:
    """`why` reads the whole run, which a task that ended by its own doing does not need."""
    row = session.store.views.tasks.get(key)
    if row and row["state"] in FINISHED_TASK_STATES and not culprit(row["cause"]):
        return [Reason(key, TaskState(row["state"]), row["cause"] or "it succeeded")]
    return why(session, key.run, key.task_id, None if key.map_index == UNMAPPED else key.map_index)


def xcoms(session: Session, key: TaskKey) -> list[Plain]:
    """A large value is named with its size, and not read."""
    sizes = session.store.views.tasks.xcom_sizes(key, _MOST_XCOMS)
    small = {name: shown_value(session, key, name) for name, size in sizes if size <= _LARGEST_XCOM_SHOWN}
    return [
        {"key": name, "size": size, "text": _as_text(small[name]) if name in small else None}
        for name, size in sizes
    ]


def _as_text(value: object) -> str:
    """A browser's JSON would round large integers, and has no NaN."""
    return json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
