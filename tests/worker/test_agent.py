import asyncio
import os

import psutil

from rayflow.worker.keys import BLANK_KEY
from rayflow.worker.links import Links
from tests.instances import is_gone, wait_until


def test_an_idle_agent_ends_and_the_next_job_starts_another(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a") / "agent"
    links = Links(folder, os.getpid(), dict(os.environ), patience=0.1)

    def agents():
        return [one for one in psutil.process_iter(["cmdline"]) if str(folder) in (one.info["cmdline"] or ())]

    async def connect():
        (await links.connect(BLANK_KEY)).close()
        await asyncio.sleep(0)

    for _ in range(2):
        asyncio.run(connect())
        for process in wait_until(agents):
            wait_until(lambda: is_gone(process.pid))  # noqa: B023
