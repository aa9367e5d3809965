"""Turning a task's time limit, and an order to stop, into exceptions in the task's own code."""

import _signal  # type: ignore[import-not-found]
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from rayflow.sdk.exceptions import AirflowTaskTerminated, AirflowTaskTimeout


class Interruptions:
    """While it is entered, SIGTERM and the end of `timeout` raise. Off the main thread it does nothing."""

    def __init__(self, timeout: float | None, on_terminate: Callable[[], object]) -> None:
        self.terminated = False
        self._on_terminate = on_terminate
        self._entered = False
        self._timeout = timeout
        self._pid = os.getpid()
        self._handlers: dict[int, Any] = {}
        self._outer_timer: tuple[float, float] | None = None

    def __enter__(self) -> None:
        if self._timeout is not None and self._timeout <= 0:
            self._time_out()
        if threading.current_thread() is not threading.main_thread():
            return
        self._entered = True
        # The public function makes enums of the handlers, which is dear in a new fork.
        self._handlers[signal.SIGTERM] = _signal.signal(signal.SIGTERM, self._terminate)
        if self._timeout is not None:
            self._handlers[signal.SIGALRM] = _signal.signal(signal.SIGALRM, self._time_out)
            self._outer_timer = signal.setitimer(signal.ITIMER_REAL, self._timeout)

    def __exit__(self, *exception: object) -> None:
        self._entered = False
        if self._outer_timer is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def restore(self) -> None:
        """Put back the earlier handlers. It is apart from `__exit__`, which a signal may cut short."""
        for number, handler in self._handlers.items():
            _signal.signal(number, _signal.SIG_DFL if handler is None else handler)
        if self._outer_timer is not None:
            signal.setitimer(signal.ITIMER_REAL, *self._outer_timer)

    def _time_out(self, *_: object) -> None:
        raise AirflowTaskTimeout("the task ran past its execution_timeout")

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:
            # The task forked, as `multiprocessing` does. Its child must simply die of the signal.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if self._entered and not self.terminated:
            self.terminated = True
            # Before raising: unwinding may wait for the very thing that this call ends.
            self._on_terminate()
            raise AirflowTaskTerminated("the task was told to stop (SIGTERM)")
