"""How many of a carrier's jobs start at once.

A burst of short jobs ends sooner if a few guardians run them back to back than if each gets a guardian of its
own. A job that lasts gives up its place, so all that may run at once soon do.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator

_PLACES = max(2, (os.cpu_count() or 1) // 4)
_SHORT_SECONDS = 0.025


class Window:
    def __init__(self) -> None:
        self.waiting = 0
        self._places = asyncio.Semaphore(_PLACES)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self.waiting += 1
        try:
            await self._places.acquire()
        finally:
            self.waiting -= 1
        has_place = True

        def leave() -> None:
            nonlocal has_place
            if has_place:
                has_place = False
                self._places.release()

        timer = asyncio.get_running_loop().call_later(_SHORT_SECONDS, leave)
        try:
            yield
        finally:
            timer.cancel()
            leave()
