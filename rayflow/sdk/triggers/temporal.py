"""Waits on time. The engine holds them, unless a subclass has a `run` of its own."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from rayflow.model.waits import Awaited, Until
from rayflow.sdk import timezone
from rayflow.sdk.triggers.awaiting import sleep
from rayflow.sdk.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent
from rayflow.sdk.triggers.storing import wakeup_of

_LONGEST_SLEEP = 60
"""So that a change of the clock is noticed."""


class DateTimeTrigger(BaseTrigger):
    """Fires at `moment`, with it as the event. With `end_from_trigger` the task then simply succeeds."""

    def __init__(
        self,
        moment: datetime | None = None,
        *,
        target_time: datetime | str | None = None,
        end_from_trigger: bool = False,
    ) -> None:
        if moment is None and target_time is not None:
            moment = as_moment(target_time)
        if not isinstance(moment, datetime):
            raise TypeError(f"DateTimeTrigger needs a datetime, not {moment!r}")
        if moment.tzinfo is None:
            raise ValueError(f"the moment {moment} has no time zone; give it one")
        self.moment = timezone.convert_to_utc(moment)
        self.end_from_trigger = end_from_trigger

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DateTimeTrigger", {
            "moment": self.moment,
            "end_from_trigger": self.end_from_trigger,
        }

    def held_by_engine(self) -> Awaited | None:
        if type(self).run is not DateTimeTrigger.run:
            return None
        return Until(timezone.plain_utc(self.moment), wakeup_of(self._event()))

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while (left := self.moment.timestamp() - timezone.utcnow().timestamp()) > 0:
            await sleep(min(left, _LONGEST_SLEEP))
        yield self._event()

    def _event(self) -> TriggerEvent:
        return TaskSuccessEvent() if self.end_from_trigger else TriggerEvent(self.moment)


class TimeDeltaTrigger(DateTimeTrigger):
    """Fires `delta` after it is made."""

    def __init__(self, delta: timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(timezone.utcnow() + delta, end_from_trigger=end_from_trigger)


def as_moment(value: object) -> datetime:
    if not isinstance(value, str | datetime):
        raise TypeError(f"target_time must be a datetime or text such as '{{{{ ts }}}}', not {value!r}")
    return timezone.parse(value if isinstance(value, str) else value.isoformat())
