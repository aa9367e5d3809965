"""Tasks in a pool of threads. They do not wait for the server, which records them later."""

import sys
import time

from orders import obey, sign
from prefect import flow, get_client, task, unmapped
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import TaskRunFilter
from prefect.task_runners import ThreadPoolTaskRunner

signing = task(sign, cache_policy=NO_CACHE)
sent = 0


@flow(task_runner=ThreadPoolTaskRunner(max_workers=int(sys.argv[1])))
def benchmark(shape: str, size: int, ledger: str):
    global sent
    sent += size
    if shape == "mapped":
        signing(ledger, size - 1, signing.map(unmapped(ledger), range(size - 1), unmapped([])).result())
    elif shape == "fan-out":
        signing(ledger, 0)
        signing.map(unmapped(ledger), range(1, size)).result()
    else:
        for number in range(size):
            signing.submit(ledger, number).result()


def await_recording():
    """It would otherwise take time from the next run."""
    completed = TaskRunFilter(state={"type": {"any_": ["COMPLETED"]}})
    with get_client(sync_client=True) as client:
        while not client.read_task_runs(task_run_filter=completed, offset=sent - 1, limit=1):
            time.sleep(0.5)


obey(lambda order: lambda: benchmark(order.shape, order.size, order.ledger), await_recording)
