"""The next scheduled run of a built-in timetable."""

import bisect
from collections.abc import Callable, Iterator
from datetime import MINYEAR, UTC, datetime, timedelta

from msgspec.structs import replace

from rayflow.model.dags import DagRecord
from rayflow.model.schedule import (
    Continuous,
    Cron,
    Events,
    Instants,
    Interval,
    Intervals,
    Once,
    Schedule,
    ScheduledRun,
    Span,
)
from rayflow.timetables.partitions import key_of_tick
from rayflow.timetables.ticks import after, as_delta, at_or_after, at_or_before, before

NextRun = Callable[[Schedule, ScheduledRun | None, datetime], ScheduledRun | None]

_LEAST_GRACE = timedelta(minutes=5)


def next_run(schedule: Schedule, last: ScheduledRun | None, now: datetime) -> ScheduledRun | None:
    """The run that follows `last`, the DAG's latest scheduled one. It may be due already, or not yet."""
    run: ScheduledRun | None
    if schedule.start_date and schedule.start_date.year == MINYEAR and not schedule.catchup:
        # People write `datetime.min` for "since always", and no tick can be worked out around it.
        schedule = replace(schedule, start_date=datetime.fromtimestamp(0, UTC))
    match schedule.timetable:
        case Intervals(ticks):
            run = _next_interval(ticks, schedule, last, now)
        case Instants() as timetable:
            run = _next_instant(timetable, schedule, last, now)
        case Events(moments):
            run = _next_event(moments, schedule, last, now)
        case Once():
            run = None if last else _exactly(schedule.start_date or now)
        case Continuous():
            start = last.interval.end if last else schedule.start_date or now
            end = max(start, now)
            run = ScheduledRun(end, Interval(start, end))
        case _:
            return None
    if run is None or schedule.end_date is None:
        return run
    # An interval may begin on the end date; anything else must have happened by then.
    moment = run.interval.start if isinstance(schedule.timetable, Intervals) else run.run_after
    return run if moment <= schedule.end_date else None


def current_tick(dag: DagRecord, now: datetime) -> ScheduledRun | None:
    """The next run of a built-in timetable. Once worked out it stands, late or not, until the next is due."""
    if (tick := dag.next_run) is not None:
        if tick.run_after > now:
            return tick
        following = next_run(dag.schedule, tick, tick.run_after)
        if following is None or following.run_after > now:
            return tick
    return next_run(dag.schedule, dag.last_run, now) or tick


def runs_from(schedule: Schedule, start: datetime, following: NextRun = next_run) -> Iterator[ScheduledRun]:
    """The runs that are due from `start` on, as if catch-up were on, and perhaps some before it."""
    schedule = replace(schedule, catchup=True, start_date=_first_candidate(schedule, start))
    run = None
    while (later := following(schedule, run, start)) and (run is None or later.run_after > run.run_after):
        yield (run := later)


def _first_candidate(schedule: Schedule, start: datetime) -> datetime:
    """Skip the years before `start` where that leaves the ticks as they are."""
    first = schedule.start_date
    match schedule.timetable:
        case Intervals(ticks) | Instants((ticks,)):
            pass
        case Instants(several) if all(isinstance(each, Cron) for each in several):
            return max(first or start, start)
        case _:
            return first or start
    if isinstance(ticks, Cron):
        near = before(ticks, start)
        return max(first or near, near)
    if first is None or not isinstance(step := as_delta(ticks), timedelta):
        return first or start
    return first + step * max((start - first) // step - 1, 0)


def _exactly(moment: datetime) -> ScheduledRun:
    return ScheduledRun(moment, Interval(moment, moment))


def _next_interval(
    ticks: Cron | Span, schedule: Schedule, last: ScheduledRun | None, now: datetime
) -> ScheduledRun:
    starts = [at_or_after(ticks, schedule.start_date)] if schedule.start_date else []
    if not schedule.catchup or not (starts or last):
        starts.append(before(ticks, _last_boundary(ticks, now, schedule.start_date)))
    if last is not None:
        # If the schedule has changed, the last interval may end between two of the new ticks.
        resumed = at_or_before(ticks, last.interval.end)
        starts.append(resumed if resumed > last.interval.start else after(ticks, last.interval.start))
    start = max(starts)
    end = after(ticks, start)
    return ScheduledRun(end, Interval(start, end))


def _last_boundary(ticks: Cron | Span, now: datetime, first: datetime | None) -> datetime:
    """With no catch-up, a span snaps to a grid: of whole spans since 1970, or of months since the start."""
    if isinstance(ticks, Cron):
        return at_or_before(ticks, now)
    if ticks.calendar.keys() & {"years", "months"}:
        boundary = first or now
        while (following := after(ticks, boundary)) <= now:
            boundary = following
        return boundary
    epoch = datetime.fromtimestamp(0, UTC)
    return now - (now - epoch) % (after(ticks, epoch) - epoch)


def _next_instant(
    timetable: Instants, schedule: Schedule, last: ScheduledRun | None, now: datetime
) -> ScheduledRun:
    ticks = [_next_tick(each, timetable.run_immediately, schedule, last, now) for each in timetable.ticks]
    missed = [] if schedule.catchup else [tick for tick in ticks if tick <= now]
    tick = max(missed) if missed else min(ticks)
    cron = timetable.ticks[0]
    key = key_of_tick(cron, timetable.keys, tick) if timetable.keys and isinstance(cron, Cron) else None
    return ScheduledRun(tick, Interval(before(timetable.interval, tick), tick), partition_key=key)


def _next_tick(
    ticks: Cron | Span,
    immediately: bool | float,
    schedule: Schedule,
    last: ScheduledRun | None,
    now: datetime,
) -> datetime:
    candidates = [] if schedule.catchup else [at_or_before(ticks, now)]
    if schedule.start_date is not None:
        candidates.append(at_or_after(ticks, schedule.start_date))
    if last is not None:
        candidates.append(after(ticks, last.interval.end))
    elif schedule.start_date is None:
        past, coming = at_or_before(ticks, now), at_or_after(ticks, now)
        if isinstance(immediately, bool):
            grace = timedelta.max if immediately else max((coming - past) / 10, _LEAST_GRACE)
        else:
            grace = timedelta(seconds=immediately)
        candidates.append(past if now - past <= grace else coming)
    return max(candidates)


def _next_event(
    moments: tuple[datetime, ...], schedule: Schedule, last: ScheduledRun | None, now: datetime
) -> ScheduledRun | None:
    bounds = [schedule.start_date, None if schedule.catchup else now]
    index = max((bisect.bisect_left(moments, bound) for bound in bounds if bound), default=0)
    if last is not None:
        index = max(index, bisect.bisect_right(moments, last.interval.end))
    return _exactly(moments[index]) if index < len(moments) else None
