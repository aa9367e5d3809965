"""A run for an attempt that no scheduler made, such as that of `rayflow tasks test`."""

from datetime import datetime

from rayflow.model.dialects import AirflowVersion
from rayflow.model.keys import RunKey
from rayflow.model.records import RunRecord
from rayflow.model.schedule import Interval
from rayflow.model.states import RunState, RunType


def stand_in_run(
    key: RunKey, airflow_version: AirflowVersion, moment: datetime, interval: Interval | None = None
) -> RunRecord:
    """A manual run that is going on, for that logical date. By default its interval has no width."""
    return RunRecord(
        key=key,
        version_id="",
        airflow_version=airflow_version,
        run_type=RunType.MANUAL,
        state=RunState.RUNNING,
        run_after=moment,
        logical_date=moment,
        data_interval_start=interval.start if interval else moment,
        data_interval_end=interval.end if interval else moment,
    )
