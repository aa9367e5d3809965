import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from rayflow.model.backfills import Backfill
from rayflow.model.schedule import Cron, Instants, Interval, Intervals, Schedule, ScheduledRun, Span
from rayflow.timetables.backfill import backfill_runs
from rayflow.timetables.upcoming import next_run, runs_from


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def instant(text):
    return ScheduledRun(at(text), Interval(at(text), at(text)))


def coming(schedule, last, now, count):
    return [last := next_run(schedule, last, at(now)) for _ in range(count)]


def spelled(*moments):
    return [f"{moment:%m-%d %H:%M}" for moment in moments]


@pytest.mark.parametrize(
    ("expression", "zone", "start", "expected"),
    [
        (
            "0 7,9 * * *",
            "America/Los_Angeles",
            "2020-03-07",
            "03-07 15:00,03-07 17:00,03-08 14:00,03-08 16:00,03-09 14:00",
        ),
        (
            "0,15,30,45 6-22 * * *",
            "Europe/Brussels",
            "2023-10-28 20:46",
            "10-29 05:00,10-29 05:15,10-29 05:30",
        ),
        ("0 2 * * *", "America/Chicago", "2024-03-09", "03-09 08:00,03-10 08:00,03-11 07:00"),
        ("0 1 * * *", "America/Chicago", "2024-11-02", "11-02 06:00,11-03 07:00,11-04 07:00"),
    ],
)
def test_runs_around_a_change_of_the_clocks(expression, zone, start, expected):
    for timetable in (Instants((Cron(expression, zone),)), Intervals(Cron(expression, zone))):
        schedule = Schedule(timetable=timetable, start_date=at(start), catchup=True)
        runs = coming(schedule, None, "2025-01-01", expected.count(",") + 1)
        assert spelled(*(run.interval.start for run in runs)) == expected.split(",")


def test_intervals_tile_the_night_on_which_an_hour_is_left_out():
    timetable = Intervals(Cron("*/30 1-3 * * *", "America/Chicago"))
    runs = coming(
        Schedule(timetable=timetable, start_date=at("2024-03-09"), catchup=True), None, "2025-01-01", 16
    )
    assert all(
        one.interval.start < one.interval.end == two.interval.start for one, two in itertools.pairwise(runs)
    )


def test_with_no_catch_up_the_last_complete_interval_comes_first():
    schedule = Schedule(
        timetable=Intervals(Cron("20 */4 * * *", "America/Los_Angeles")), start_date=at("2023-01-01")
    )
    first, second = (run.interval for run in coming(schedule, None, "2023-03-12 11:30", 2))
    assert spelled(first.start, first.end, second.start, second.end) == [
        "03-12 08:20",
        "03-12 11:20",
        "03-12 11:20",
        "03-12 15:20",
    ]


def test_a_tick_that_is_looked_at_late_still_runs():
    schedule = Schedule(timetable=Instants((Cron("0 6 * * *"),)), start_date=at("2023-01-01"))
    assert next_run(schedule, instant("2023-03-04 06:00"), at("2023-03-05 06:00:02")) == instant(
        "2023-03-05 06:00"
    )


def test_several_crons_give_one_late_run():
    schedule = Schedule(
        timetable=Instants((Cron("0 8 * * 2"), Cron("0 11 * * 4"))), start_date=at("2025-01-01")
    )
    runs = coming(schedule, instant("2025-03-06 11:00"), "2025-03-14 09:00", 2)
    assert runs == [instant("2025-03-13 11:00"), instant("2025-03-18 08:00")]


@pytest.mark.parametrize(
    ("timetable", "expected"),
    [
        (Intervals(Span(6 * 3600)), ["03-05 06:00", "03-05 12:00"]),
        (Instants((Span(6 * 3600),)), ["03-05 10:17", "03-05 16:17"]),
    ],
)
def test_a_timedelta_with_no_catch_up_snaps_to_a_grid_only_for_intervals(timetable, expected):
    runs = coming(Schedule(timetable=timetable, start_date=at("2024-01-01")), None, "2024-03-05 10:17", 2)
    assert spelled(*(run.run_after for run in runs)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_every_way_to_list_a_stretch_of_runs_agrees(seed):
    rng = random.Random(seed)
    zone = rng.choice(["UTC", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "+05:30"])
    ticks = rng.choice(
        [Cron("30 1,2 * * *", zone), Cron("0 */5 * * *", zone), Span(7 * 3600), Span(calendar={"months": 1})]
    )
    start = at("2024-03-01") + timedelta(hours=rng.randrange(500))
    end = start + timedelta(days=rng.randrange(70))
    schedule = Schedule(
        timetable=rng.choice([Intervals(ticks), Instants((ticks,))]), start_date=start, end_date=end
    )
    fields = {"dag_id": "d", "version_id": "v", "start": start, "end": end, "asked_at": at("2027-01-01")}
    forward = list(backfill_runs(schedule, Backfill(**fields)))
    assert forward == list(runs_from(schedule, start))
    reverse, middle = Backfill(**fields, reverse=True), len(forward) // 2
    assert list(backfill_runs(schedule, reverse)) == forward[::-1]
    if forward:
        assert list(backfill_runs(schedule, reverse, forward[middle])) == forward[:middle][::-1]


@pytest.mark.parametrize("timetable", [Intervals(Cron("@daily")), Instants((Cron("@daily"),))])
def test_the_least_date_can_be_a_start_date(timetable):
    schedule = Schedule(timetable=timetable, start_date=datetime.min.replace(tzinfo=UTC))
    assert next_run(schedule, None, at("2024-03-05 10:00")).run_after == at("2024-03-05")
