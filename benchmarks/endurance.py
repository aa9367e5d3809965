"""Two measures of rayflow alone, on Postgres: `python -m benchmarks.endurance recovery|memory`."""

import argparse
import contextlib
import os
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import psutil

import rayflow
from benchmarks.shapes import FAN_OUT
from benchmarks.workloads import Workload
from tests.postgres import postgres_server

_SERVICES = ("SchedulerActor", "DispatcherActor", "runtime.host", "gcs_server", "raylet", "Agent", "ray::")
_TASKS_A_RUN = 250
_SAMPLES = 20

_SLOW_RUNS = """\
import time
from rayflow import DAG, chain, task

def step():
    with open({ledger!r}, "a") as ledger:
        ledger.write(f"{{time.time()}}\\n")
    time.sleep(0.5)

with DAG("slow", max_active_runs=100_000):
    chain(*(task(step)() for _ in range(10)))
"""


@contextlib.contextmanager
def _empty_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres:
        os.environ.update(RAYFLOW_HOME=f"{folder}/home", RAYFLOW_DATABASE_URL=postgres.create_database())
        yield Path(folder)


def _services() -> Iterator[tuple[str, psutil.Process]]:
    """Ray's processes and the node's agent; not the forks of that, which last only as long as a run."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            line = " ".join(process.cmdline()[:4])
            if name := next((name for name in _SERVICES if name in line), None):
                yield ("Ray workers" if name == "ray::" else name), process
            elif "worker.agent" in line and "worker.agent" not in " ".join(process.parent().cmdline()):
                yield "node agent", process


def recovery(runs: int, repeats: int = 3) -> None:
    """From the SIGKILL of the scheduler to the start of a task that only its successor can have sent."""
    with _empty_home() as folder:
        ledger = folder / "ledger"
        (folder / "slow.py").write_text(_SLOW_RUNS.format(ledger=str(ledger)))
        dag = rayflow.load(folder / "slow.py")["slow"]
        started = [rayflow.submit(dag) for _ in range(runs + 100)]
        for _ in range(repeats):
            active = sum(run.state == "running" for run in started)
            dict(_services())["SchedulerActor"].kill()
            killed_at = time.time()
            # What was sent before the kill has started within half a second, and no restart is that quick.
            while not (
                later := [at for at in map(float, ledger.read_text().split()) if at > killed_at + 0.5]
            ):
                time.sleep(0.1)
            print(f"with {active:,} active runs, dispatch resumed after {min(later) - killed_at:.2f} s")
        for run in started:
            run.cancel()
        tries = Counter(task.try_number for run in started for task in run.wait().tasks)
        print(f"tasks by their number of tries: {dict(tries)}")
        started[0].session.close()


def memory(tasks: int) -> None:
    """The services' private resident memory as tasks go through. The first tenth is the warm-up."""
    with _empty_home() as folder:
        (dag,) = rayflow.load(Workload.write(FAN_OUT, [_TASKS_A_RUN], folder)[0].file).values()
        runs, totals, going = tasks // _TASKS_A_RUN, [], deque([rayflow.submit(dag)])
        for number in range(1, runs + 1):
            going.append(rayflow.submit(dag))
            if going.popleft().wait().state != "success":
                raise SystemExit(f"run {number} failed")
            if number % max(runs // _SAMPLES, 1) == 0:
                usage = Counter[str]()
                for name, process in _services():
                    usage[name] += process.memory_full_info().uss >> 20
                totals.append(usage.total())
                print(f"{number * _TASKS_A_RUN:>9,} tasks {usage.total():>5} MiB {dict(usage)}", flush=True)
        warm = totals[len(totals) // 10 - 1]
        print(
            f"{warm} MiB after the warm-up, then at most {max(totals[len(totals) // 10 :]) / warm - 1:+.1%}"
        )
        going[0].wait().session.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endurance", description=__doc__)
    parser.add_argument("measure", choices=["recovery", "memory"])
    parser.add_argument("--size", type=int, help="1,000 runs, or 200,000 tasks, by default")
    arguments = parser.parse_args()
    if arguments.measure == "recovery":
        recovery(arguments.size or 1000)
    else:
        memory(arguments.size or 200_000)
