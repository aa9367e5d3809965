"""The dates that a run and a task instance both have."""

import pendulum

from rayflow.model.records import RunRecord, TaskRecord
from rayflow.sdk.timezone import convert_to_utc


class Dated:
    record: RunRecord | TaskRecord

    @property
    def start_date(self) -> pendulum.DateTime | None:
        return convert_to_utc(self.record.start_date)

    @property
    def end_date(self) -> pendulum.DateTime | None:
        return convert_to_utc(self.record.end_date)
