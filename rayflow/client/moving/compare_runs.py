"""Would rayflow's timetable have made the scheduled runs that Airflow's did?"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from rayflow.client.moving.differences import Difference
from rayflow.engine.schedules import run_for
from rayflow.model.schedule import Continuous, Custom, Schedule, ScheduledRun
from rayflow.sdk.dag import DAG
from rayflow.timetables.upcoming import next_run

_MOST_MISSING = 100_000


class Ticks(NamedTuple):
    """What Airflow's timetable did over a period."""

    made: list[ScheduledRun]
    """In order. The last may be the one that Airflow would make next, which has no `run_id`."""
    before: ScheduledRun | None
    since: datetime | None
    """The period's start, if the user gave one."""
    taken: set[datetime]
    """The logical dates of its other runs, for which it made no scheduled one."""
    is_complete: bool
    """No earlier or later run is left out, so with none made, the timetable gives none."""
    knows_run_after: bool


def compare_runs(dag: DAG, ticks: Ticks) -> Iterator[Difference]:
    schedule = dag.schedule_as_data()
    if isinstance(schedule.timetable, Continuous):  # Its dates are when the runs happened to end.
        return
    if not ticks.made and ticks.is_complete:
        first = _following(dag, schedule, None, datetime.now(UTC))
        if first is not None and schedule.end_date is None and not ticks.taken:
            yield Difference(dag.dag_id, "", "scheduled runs", "none", f"from {_date(first)}")
    last = ticks.before
    for theirs in ticks.made:
        ours = _following(dag, _limits(schedule, ticks, theirs, last), last, theirs.run_after)
        missing: list[ScheduledRun] = []
        while ours and ours.interval.start < theirs.interval.start and len(missing) < _MOST_MISSING:
            following = _following(dag, schedule, ours, theirs.run_after)
            overlaps = ours.interval.end > theirs.interval.start or ours.run_after >= theirs.run_after
            if overlaps and (following is None or following.interval.start != theirs.interval.start):
                break  # It stands for Airflow's run, under other dates.
            if (
                ours.interval.start not in ticks.taken
                and (ticks.since or ours.interval.start) <= ours.interval.start
            ):
                missing.append(ours)
            ours = following
        if missing and schedule.catchup:
            span = _date(missing[0]) + (f" to {_date(missing[-1])}" if missing[1:] else "")
            yield Difference(dag.dag_id, span, "scheduled runs", "none", f"{len(missing):,}")
        yield from _compare_run(dag, theirs, ours, ticks.knows_run_after)
        last = theirs


def _limits(schedule: Schedule, ticks: Ticks, theirs: ScheduledRun, last: ScheduledRun | None) -> Schedule:
    """Old runs are often cleaned away, so those before the first that is left are not missed."""
    if last is not None or ticks.since is not None or not (schedule.catchup and schedule.start_date):
        return schedule
    return replace(schedule, start_date=max(schedule.start_date, theirs.interval.start))


def _following(dag: DAG, schedule: Schedule, last: ScheduledRun | None, now: datetime) -> ScheduledRun | None:
    if not isinstance(schedule.timetable, Custom):
        return next_run(schedule, last, now)
    # It would read the real clock if it did not catch up, so it is walked through the gaps instead.
    if last is None and not schedule.catchup:
        schedule = replace(schedule, start_date=schedule.start_date or now)
    return dag.run_after(replace(schedule, catchup=True), last)


def _compare_run(
    dag: DAG, theirs: ScheduledRun, ours: ScheduledRun | None, timed: bool
) -> Iterator[Difference]:
    where = theirs.run_id or "the next run"
    if ours is None:
        yield Difference(dag.dag_id, where, "scheduled run", _date(theirs), "none")
    elif ours.interval != theirs.interval:
        yield Difference(dag.dag_id, where, "data interval", _interval(theirs), _interval(ours))
    elif timed and ours.run_after != theirs.run_after:
        yield Difference(
            dag.dag_id, where, "run_after", theirs.run_after.isoformat(), ours.run_after.isoformat()
        )
    elif theirs.partition_key != ours.partition_key and theirs.run_id:
        yield Difference(dag.dag_id, where, "partition", theirs.partition_key or "", ours.partition_key or "")
    elif theirs.run_id and not theirs.partition_key:
        run_id = run_for(dag.dag_id, "", dag.airflow_version, ours, ours.run_after).key.run_id
        if run_id != theirs.run_id:
            yield Difference(dag.dag_id, where, "run_id", theirs.run_id, run_id)


def _date(run: ScheduledRun) -> str:
    return run.interval.start.isoformat()


def _interval(run: ScheduledRun) -> str:
    return f"{_date(run)} to {run.interval.end.isoformat()}"
