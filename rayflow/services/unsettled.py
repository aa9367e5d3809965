"""Results that are kept, and sent again, until the scheduler says that they are committed."""

import time
from collections.abc import Callable, Iterable, KeysView

from rayflow.model.dispatch import Result


class Unsettled:
    def __init__(self, send: Callable[[list[Result]], None], patience: float) -> None:
        """`patience` is the seconds from one sending to the next."""
        self._send = send
        self._patience = patience
        self._kept: dict[int, tuple[float, Result]] = {}

    @property
    def job_ids(self) -> KeysView[int]:
        return self._kept.keys()

    def keep(self, results: Iterable[Result], delay: float | None = None) -> None:
        """They are due after `delay`; without one, as if they had just been sent."""
        due = time.monotonic() + (self._patience if delay is None else delay)
        self._kept.update((result.ended.job_id, (due, result)) for result in results)

    def send(self, results: list[Result]) -> None:
        self.keep(results)
        if results:
            self._send(results)

    def due_by(self, moment: float) -> list[Result]:
        return [result for due, result in self._kept.values() if due <= moment]

    def settle(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            self._kept.pop(job_id, None)
