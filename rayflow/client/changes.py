"""What a change to DAG files does to their schedules, tasks and edges, in words."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec
import pendulum
from msgspec.structs import replace

from rayflow.client.revisions import Revision
from rayflow.model.schedule import Continuous, Custom, Schedule, ScheduledRun
from rayflow.model.spec import DagSpec, TaskSpec
from rayflow.timetables.upcoming import next_run
from rayflow.timetables.wording import describe

_MOST_COUNTED = 10_000
_MOST_NAMED = 10
_OF_A_DAG = ("max_active_runs", "max_active_tasks", "dagrun_timeout", "fail_fast")
_OF_A_TASK = (
    *("operator", "trigger_rule", "retries", "retry_delay", "execution_timeout", "pool", "pool_slots"),
    *("depends_on_past", "wait_for_downstream", "start_date", "end_date", "resources", "outlets"),
)


class Change(NamedTuple):
    dag_id: str
    kind: str
    change: str


def changes(old: Revision, new: Revision, now: datetime) -> list[Change]:
    """It takes each DAG to be unpaused, and to have had every run that was due under the old files."""
    found = []
    for dag_id in sorted(old.specs.keys() | new.specs.keys()):
        before, after = old.specs.get(dag_id), new.specs.get(dag_id)
        lines: Iterable[tuple[str, str]]
        if after is None:
            broken = old.files[dag_id] in new.broken
            lines = [("dag", "its file no longer loads" if broken else "is removed, and gets no more runs")]
        elif before is None:
            mended = new.files[dag_id] in old.broken
            due = [] if mended else [("schedule", text) for text in _runs_at_once(after.schedule, None, now)]
            lines = [("dag", "its file did not load before" if mended else "is new"), *due]
        else:
            lines = itertools.chain(
                (("schedule", text) for text in _of_schedule(before, after, now)),
                (("dag", text) for text in _of_fields(before, after, _OF_A_DAG)),
                _of_tasks(before, after),
            )
        found += [Change(dag_id, kind, text) for kind, text in lines]
    return found


def _of_schedule(before: DagSpec, after: DagSpec, now: datetime) -> Iterator[str]:
    old, new = before.schedule, after.schedule
    if before.airflow_version != after.airflow_version:
        yield f"is read as {_name(after)}, not {_name(before)}"
    if old == new:
        return
    if describe(old) != describe(new):
        yield f"schedule: {describe(old) or 'none'} -> {describe(new) or 'none'}"
    yield from _of_fields(old, new, ("start_date", "end_date", "catchup"))
    if any(isinstance(one.timetable, Custom | Continuous) for one in (old, new)):
        yield "only its timetable's own code can tell which runs that gives"
        return
    last = _last_due(old, now)
    was, will_be = _first_after(old, last, now), _first_after(new, _last_due(new, now) or last, now)
    if was and will_be and (shift := _lag(was) - _lag(will_be)) and _is_same_pace(old, new):
        days = shift / timedelta(days=1)
        what = "`ds`" if days.is_integer() else "the logical date"
        yield f"moves {what} {'forward' if days > 0 else 'back'} by {_span(abs(shift))}"
    if was != will_be:
        yield f"next run: {_run(was)} -> {_run(will_be)}"
    yield from _runs_at_once(new, last, now)


def _is_same_pace(old: Schedule, new: Schedule) -> bool:
    return describe(replace(old, assets=None)) == describe(replace(new, assets=None))


def _lag(run: ScheduledRun) -> timedelta:
    """To the hour where it is about a day or more, so that a change of the clocks does not show."""
    lag = run.run_after - run.interval.start
    days = round(lag / timedelta(days=1))
    return timedelta(days=days) if days and abs(lag - timedelta(days=days)) <= timedelta(hours=1) else lag


def _last_due(schedule: Schedule, now: datetime) -> ScheduledRun | None:
    """Found without walking through the years since its start."""
    moment = min(now, schedule.end_date or now)
    run = next_run(replace(schedule, catchup=False), None, moment) or next_run(schedule, None, moment)
    last = None
    for last in itertools.islice(_due(replace(schedule, catchup=True), run, now), _MOST_COUNTED):  # noqa: B007
        pass
    return last


def _due(schedule: Schedule, run: ScheduledRun | None, now: datetime) -> Iterator[ScheduledRun]:
    while run and run.run_after <= now:
        yield run
        run = next_run(schedule, run, now)


def _first_after(schedule: Schedule, last: ScheduledRun | None, now: datetime) -> ScheduledRun | None:
    run = next_run(schedule, last, now)
    return run if run and run.run_after > now else None


def _runs_at_once(schedule: Schedule, last: ScheduledRun | None, now: datetime) -> Iterator[str]:
    if isinstance(schedule.timetable, Continuous):
        return
    runs = list(itertools.islice(_due(schedule, next_run(schedule, last, now), now), _MOST_COUNTED + 1))
    if len(runs) == 1:
        yield f"creates 1 run at once, for {_moment(runs[0].interval.start)}"
    elif runs:
        count = f"over {_MOST_COUNTED:,}" if len(runs) > _MOST_COUNTED else f"{len(runs):,}"
        yield f"creates {count} runs at once, from {_moment(runs[0].interval.start)} on"


def _of_tasks(before: DagSpec, after: DagSpec) -> Iterator[tuple[str, str]]:
    old, new = ({task.task_id: task for task in spec.tasks} for spec in (before, after))
    old_edges, new_edges = _edges(before.tasks), _edges(after.tasks)
    for kind, verb, names in (
        ("tasks", "adds", new.keys() - old.keys()),
        ("tasks", "removes", old.keys() - new.keys()),
        ("edges", "adds", new_edges - old_edges),
        ("edges", "removes", old_edges - new_edges),
    ):
        if names:
            yield kind, f"{verb} {_some(names)}"
    alike: dict[str, list[str]] = {}
    for task_id in sorted(old.keys() & new.keys()):
        for text in _of_fields(old[task_id], new[task_id], _OF_A_TASK):
            alike.setdefault(text, []).append(task_id)
        if (old[task_id].expand is None) != (new[task_id].expand is None):
            alike.setdefault("no longer mapped" if old[task_id].expand else "now mapped", []).append(task_id)
    # A task's dates follow the DAG's, and that change has been told.
    told = set(_of_fields(before.schedule, after.schedule, ("start_date", "end_date")))
    yield from (("tasks", f"{_some(names)}: {text}") for text, names in alike.items() if text not in told)
    for task in after.tasks:
        if task.task_id not in old and task.depends_on_past and not task.ignore_first_depends_on_past:
            yield "tasks", f"{task.task_id} will wait for good: it has depends_on_past, and no past"


def _edges(tasks: Iterable[TaskSpec]) -> set[str]:
    return {f"{above} >> {task.task_id}" for task in tasks for above in task.upstream}


def _of_fields(old: object, new: object, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if (was := getattr(old, name)) != (now := getattr(new, name)):
            yield f"{name}: {_value(was)} -> {_value(now)}"


def _value(value: Any) -> str:
    if isinstance(value, datetime):
        return _moment(value)
    if isinstance(value, tuple):
        return ", ".join(describe(Schedule(assets=outlet)) for outlet in value) or "none"
    if isinstance(value, msgspec.Struct):
        # A runtime_env may hold secrets.
        fields = msgspec.to_builtins(value)
        return ", ".join(key if key == "runtime_env" else f"{key} {fields[key]}" for key in fields) or "none"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _some(names: Iterable[str]) -> str:
    every = sorted(names)
    more = f" and {len(every) - _MOST_NAMED:,} more" if len(every) > _MOST_NAMED else ""
    return ", ".join(every[:_MOST_NAMED]) + more


def _run(run: ScheduledRun | None) -> str:
    return f"at {_moment(run.run_after)} for {_moment(run.interval.start)}" if run else "none"


def _moment(moment: datetime) -> str:
    return moment.isoformat(timespec="minutes")


def _span(span: timedelta) -> str:
    return (
        "a day"
        if span == timedelta(days=1)
        else pendulum.duration(seconds=span.total_seconds()).in_words("en")
    )


def _name(spec: DagSpec) -> str:
    return "rayflow's own spelling" if spec.airflow_version == "native" else f"Airflow {spec.airflow_version}"
