"""Handing a large array to four readers, against writing it once to the same storage.

The clock runs from the moment the maker returns until the last reader has read a byte of every page. The
readers then meet, to see how much of the array each holds alone and how much they hold between them.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import psycopg2

from benchmarks.processes import BenchmarkError, Home
from benchmarks.report import OURS, Result
from rayflow.model.blobs import PIECE_SIZE
from rayflow.store.values import copy_binary

BYTES = 500_000_000
READERS = 4

_PROGRAM = """
import json, os, sys, time
from pathlib import Path
import numpy as np
import psutil
import rayflow
from rayflow import DAG, task

size, readers, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])

def meet(place):
    place.mkdir(exist_ok=True)
    (place / str(os.getpid())).touch()
    while len(list(place.iterdir())) < readers:
        time.sleep(0.05)

with DAG("handover") as dag:
    @task
    def make():
        array = np.frombuffer(np.random.default_rng().bytes(size), "u1")
        return {"array": array, "sum": int(array[::4096].sum()), "at": time.time()}

    @task
    def read(made, number, run_id=None):
        assert made["array"][::4096].sum() == made["sum"]
        seconds = time.time() - made["at"]
        meet(folder / f"{run_id}-read")
        maps = psutil.Process().memory_maps()
        share = sum(one.pss for one in maps if "/values" in one.path) or len(made["array"])
        meet(folder / f"{run_id}-weighed")
        return seconds, share

    read.partial(made=make()).expand(number=range(readers))

for _ in sys.stdin:
    print(json.dumps(rayflow.submit(dag).wait(900).result("read")), flush=True)
"""


def measure(folder: Path, database_url: str, scale: float, repeats: int | None) -> Iterator[Result]:
    size = max(round(BYTES * scale), 2 << 20)
    data = os.urandom(size)
    storages: dict[str, tuple[dict[str, str], Callable[[], None]]] = {
        "a folder": ({"RAYFLOW_STORAGE_URL": str(folder / "kept")}, partial(_write_file, folder, data)),
        "Postgres": ({}, partial(_write_rows, database_url, data)),
    }
    for number, (storage, (settings, write)) in enumerate(storages.items()):
        place = folder / str(number)
        home = Home(place, {"RAYFLOW_HOME": str(place), "RAYFLOW_DATABASE_URL": database_url, **settings})
        command = [sys.executable, "-c", _PROGRAM, str(size), str(READERS), str(place)]
        writes, handovers, copies = [], [], []
        with home.running(command, "handover", piped=True) as program:
            assert program.stdin and program.stdout
            # In turns, since a disk's pace drifts. The first of each only warms up.
            for _ in range((repeats or 3) + 1):
                writes.append(_seconds(write))
                print(file=program.stdin, flush=True)
                if not (line := program.stdout.readline()):
                    raise home.failure("the array was not handed over", "handover")
                seconds, shares = zip(*json.loads(line), strict=True)
                handovers.append(max(seconds))
                copies.append(sum(shares) / size)
        if min(copies) < 0.9:
            raise BenchmarkError(f"the readers held only {min(copies):.0%} of the array")
        what = f"{size / 1e6:.0f} MB"
        yield Result(OURS, f"write {what} once to {storage}", "s", writes[1:])
        yield Result(OURS, f"hand it to {READERS} readers through {storage}", "s", handovers[1:])
        ratio = statistics.median(handovers[1:]) / statistics.median(writes[1:])
        yield Result(OURS, f"handing over against writing, {storage}", "times", [ratio])
        yield Result(OURS, f"copies in the readers' memory, {storage}", "copies", copies[1:])


def _seconds(work: Callable[[], None]) -> float:
    os.sync()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _write_file(folder: Path, data: bytes) -> None:
    """Each is a new file that stays, as the values do, since pages that were just freed are cheaper."""
    with (folder / f"plain-{time.time_ns()}").open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _write_rows(database_url: str, data: bytes) -> None:
    """Postgres's fastest way: a binary COPY of uncompressed chunks, in one transaction."""
    with closing(psycopg2.connect(database_url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS plain (data bytea)")
        cursor.execute("ALTER TABLE plain ALTER COLUMN data SET STORAGE EXTERNAL")
        for start in range(0, len(data), step := PIECE_SIZE // 4):
            copy_binary(cursor, "plain", [[memoryview(data)[start : start + step]]])
