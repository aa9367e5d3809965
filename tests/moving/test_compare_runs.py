from datetime import UTC, datetime, timedelta

import pytest
from airflow.timetables.base import DagRunInfo, Timetable

from rayflow import DAG
from rayflow.client.moving.compare_runs import Ticks, compare_runs
from rayflow.model.dialects import AirflowVersion
from rayflow.model.schedule import Interval, ScheduledRun

DAY = timedelta(days=1)


class Daily(Timetable):
    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        return DagRunInfo.interval(start, start + DAY)


def day(number, hour=0):
    return datetime(2024, 3, number, hour, tzinfo=UTC)


def found(schedule, catchup, days, taken=(), hour=0):
    dag = DAG("flow", schedule=schedule, start_date=day(1), catchup=catchup)
    dag.airflow_version = AirflowVersion.TWO
    starts = [day(number, hour) for number in days]
    made = [ScheduledRun(at + DAY, Interval(at, at + DAY), f"scheduled__{at.isoformat()}") for at in starts]
    ticks = Ticks(made, None, None, set(map(day, taken)), is_complete=not days, knows_run_after=False)
    return [(one.what, one.rayflow) for one in compare_runs(dag, ticks)]


@pytest.mark.parametrize("schedule", ["@daily", DAY, Daily()], ids=["cron", "timedelta", "custom"])
def test_a_gap_counts_only_with_catchup_and_if_no_other_run_fills_it(schedule):
    assert found(schedule, True, [3, 4, 5]) == []
    assert found(schedule, False, [3, 7]) == []
    assert found(schedule, True, [3, 7]) == [("scheduled runs", "3")]
    assert found(schedule, True, [3, 5], taken=[4]) == []


def test_runs_at_another_hour_differ_one_by_one():
    assert [what for what, _ in found("@daily", True, [3, 4], hour=6)] == ["data interval"] * 2


def test_a_schedule_that_only_one_has_differs():
    assert found(None, True, [3]) == [("scheduled run", "none")]
    assert found("@daily", True, []) == [("scheduled runs", "from 2024-03-01T00:00:00+00:00")]
    assert found(None, True, []) == []
