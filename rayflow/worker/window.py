"""How many of a carrier's jobs start at once.

A burst of short jobs ends sooner if a few guardians run them back to back than if each gets a guardian of its
own. A job that lasts gives up its place, so all that may run at once soon do.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from rayflow.worker.cores import CORES, cores_are_busy

_PLACES = max(2, CORES // 4)
_SHORT_SECONDS = 0.025
_MOST_SECONDS = 0.25
"""While the cores are busy, a job may be slow only for that, and to start more would slow all further."""


class Window:
    def __init__(self, on_lasting: Callable[[], None]) -> None:
        """`on_lasting` is called when a job has given up its place, and runs on."""
        self._on_lasting = on_lasting
        self.waiting = 0
        self.placed = 0
        self._places = asyncio.Semaphore(_PLACES)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self.waiting += 1
        try:
            await self._places.acquire()
        finally:
            self.waiting -= 1
        self.placed += 1
        has_place = True
        timer: asyncio.TimerHandle

        def leave() -> None:
            nonlocal has_place
            if has_place:
                has_place = False
                self.placed -= 1
                self._places.release()

        def look() -> None:
            nonlocal timer
            if self.waiting and loop.time() < began + _MOST_SECONDS and cores_are_busy():
                timer = loop.call_later(_SHORT_SECONDS, look)
            else:
                leave()
                self._on_lasting()

        loop = asyncio.get_running_loop()
        began, timer = loop.time(), loop.call_later(_SHORT_SECONDS, look)
        try:
            yield
        finally:
            timer.cancel()
            leave()
