"""What the programs here share. Each runs in its system's environment, and imports nothing else of ours."""

import json
import os
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace


def sign(ledger: str, number: int, values: list[int] | None = None) -> int | None:
    value = None if values is None else number + sum(values)
    with open(ledger, "a") as file:  # noqa: PTH123
        file.write(f"{number} {os.getpid()} {value}\n")
    return value


def obey(
    prepare: Callable[[SimpleNamespace], Callable[[], object]], settle: Callable[[], object] = lambda: None
) -> None:
    """For each order, time what `prepare` gives. That raises unless the run succeeds."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        run = prepare(SimpleNamespace(**json.loads(line)))
        started = time.perf_counter()
        run()
        seconds = time.perf_counter() - started
        settle()
        print(seconds, file=answers, flush=True)
