"""With `queues` each task is a queued workflow; with `steps` all are steps of one workflow, in one thread."""

import sys

from dbos import DBOS
from orders import obey, sign

POLL = 0.01
MODE, DATABASE_URL = sys.argv[1:]
DBOS(config={"name": "benchmark", "system_database_url": DATABASE_URL, "log_level": "WARNING"})
step = DBOS.step()(sign)


@DBOS.workflow()
def queued(ledger, number, values):
    return sign(ledger, number, values)


def together(ledger, numbers, values=None):
    if MODE == "steps":
        return [step(ledger, number, values) for number in numbers]
    handles = [QUEUE.enqueue(queued, ledger, number, values) for number in numbers]
    return [handle.get_result(polling_interval_sec=POLL) for handle in handles]


@DBOS.workflow()
def flow(shape, size, ledger):
    if shape == "mapped":
        together(ledger, [size - 1], together(ledger, range(size - 1), []))
        return
    for numbers in [[0], range(1, size)] if shape == "fan-out" else ([number] for number in range(size)):
        together(ledger, numbers)


DBOS.launch()
QUEUE = DBOS.register_queue("tasks", polling_interval_sec=POLL)
obey(lambda order: lambda: flow(order.shape, order.size, order.ledger))
DBOS.destroy()
