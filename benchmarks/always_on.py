"""The measures of always-on services."""

import math
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks import dag_files
from benchmarks.dag_files import write
from benchmarks.deployment import Deployment
from benchmarks.processes import BenchmarkError

_DAGS_A_FILE = 50
_WAITS_A_RUN = 500
_IDLE_SECONDS = 60
"""Two of Airflow's default parse intervals."""


@dataclass(frozen=True)
class Stage:
    services: Deployment
    dags: Path
    size: int
    scale: float


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    take: Callable[[Stage], float]
    prepare: Callable[[Path, int], None] = lambda dags, size: None
    """Fills the DAG folder before the services start."""
    size: int = 1
    samples: int = 1
    has_peer: bool = True
    group: str = "quick"
    """It can use the services that the measures before it in its group have used."""
    parallelism: int | None = 8
    """Of a peer, which is tuned unless this is `None`."""

    def scaled(self, scale: float) -> int:
        return math.ceil(self.size * scale)


def _ledger(dags: Path, name: str) -> Path:
    return dags.parent / f"{name}.ledger"


def _ordinary(file: Path, count: int = 1, schedule: str | None = None, start: datetime | None = None) -> None:
    write(file, dag_files.ORDINARY, count=count, schedule=repr(schedule), start=start or datetime(2024, 1, 1))


def _many(dags: Path, prefix: str, size: int, schedule: str, start: datetime) -> None:
    for first in range(0, size, _DAGS_A_FILE):
        _ordinary(dags / f"{prefix}_{first}.py", min(_DAGS_A_FILE, size - first), schedule, start)


def _run_for_note(stage: Stage, dag_id: str) -> tuple[float, float]:
    """When the run was triggered, and the number that its task wrote."""
    stage.services.await_listed(dag_id, 1)
    _ledger(stage.dags, dag_id).unlink(missing_ok=True)
    # So that the samples fall at different points of any loop that polls.
    time.sleep(random.uniform(0.2, 0.7))
    started = time.time()
    stage.services.run([dag_id])
    return started, float(_ledger(stage.dags, dag_id).read_text())


def _prepare_first_task(dags: Path, size: int) -> None:
    write(dags / "first_task.py", dag_files.FIRST_TASK, ledger=_ledger(dags, "first_task"))


def _first_task(stage: Stage) -> float:
    triggered, began = _run_for_note(stage, "first_task")
    return 1000 * (began - triggered)


def _prepare_resumption(dags: Path, size: int) -> None:
    write(dags / "waits.py", dag_files.TRIGGERS, ledger=_ledger(dags, "waits"))
    write(dags / "resuming.py", dag_files.RESUMING, ledger=_ledger(dags, "resuming"))


def _edit(stage: Stage) -> float:
    services, query = stage.services, "SELECT version_id FROM dag WHERE dag_id = 'edited_0'"
    before = services.wait("the DAG was not listed", lambda: services.value(query))
    time.sleep(0.5)
    started = time.perf_counter()
    _ordinary(stage.dags / "edited.py", start=datetime.now(UTC))
    services.wait("the edit was not seen", lambda: services.value(query) != before, 0.005)
    return 1000 * (time.perf_counter() - started)


def _discovery(stage: Stage) -> float:
    # Once this is listed, the services are up and looking.
    stage.services.await_listed("present", 1)
    (draft := stage.dags.parent / "arriving").mkdir()
    for number in range(stage.size):
        _ordinary(draft / f"found_{number}.py")
    started = time.perf_counter()
    draft.rename(stage.dags / draft.name)
    stage.services.await_listed("found", stage.size)
    return time.perf_counter() - started


def _family(roots: Iterable[psutil.Process]) -> list[psutil.Process]:
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def _cpu_seconds(services: Deployment) -> float:
    """With that of the children that have ended."""
    total = 0.0
    for process in _family(services.roots()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def prepare_idle(dags: Path, size: int, prefix: str = "idle") -> None:
    _many(dags, prefix, size, "0 6 * * *", datetime.now(UTC) + timedelta(days=2))


def _idle(stage: Stage) -> float:
    stage.services.await_listed("idle", stage.size)
    window = max(_IDLE_SECONDS * min(stage.scale, 1), 2)
    time.sleep(window / 6)  # Until the start has settled.
    before, started = _cpu_seconds(stage.services), time.perf_counter()
    time.sleep(window)
    return 100 * (_cpu_seconds(stage.services) - before) / (time.perf_counter() - started)


def _due(stage: Stage) -> float:
    services, now = stage.services, datetime.now(UTC)
    tick = (now + timedelta(seconds=70)).replace(second=0, microsecond=0)
    _many(stage.dags, "due", stage.size, f"{tick.minute} {tick.hour} * * *", now)
    services.await_listed("due", stage.size)
    query = "SELECT count(*) FROM dag_run WHERE starts_with(dag_id, 'due')"
    if services.value(query) or (early := tick.timestamp() - time.time()) < 0:
        raise BenchmarkError("the DAGs were due before all of them were listed")
    time.sleep(early)
    services.wait("the runs were not made", lambda: services.value(query) == stage.size)
    return time.time() - tick.timestamp()


def _prepare_waiting(dags: Path, size: int) -> None:
    write(dags / "waits.py", dag_files.TRIGGERS, ledger=_ledger(dags, "waits"))
    write(dags / "waiting.py", dag_files.WAITING, count=min(size, _WAITS_A_RUN))


def _waiting(stage: Stage) -> float:
    services, ledger = stage.services, _ledger(stage.dags, "waits")
    services.await_listed("waiting", 1)
    ledger.touch()
    for first in range(0, stage.size, _WAITS_A_RUN):
        services.trigger("waiting", f"from_{first}")

    def all_wait() -> bool:
        if cause := services.value("SELECT cause FROM task_instance WHERE state = 'failed' LIMIT 1"):
            raise BenchmarkError(f"a task that should wait has failed: {cause}")
        return ledger.stat().st_size >= stage.size

    services.wait("the triggers did not start", all_wait, 0.5)
    if (
        deferred := services.value("SELECT count(*) FROM task_instance WHERE state = 'deferred'")
    ) < stage.size:
        raise BenchmarkError(f"only {deferred} of {stage.size} tasks wait")
    return _memory([services.triggerer()])


def _memory(roots: Iterable[psutil.Process]) -> float:
    """In MiB, with each page that processes share counted once."""
    total = 0
    for process in _family(roots):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20


def _prepare_sleepers(dags: Path, size: int) -> None:
    write(dags / "sleepers.py", dag_files.SLEEPERS, count=size, ledger=_ledger(dags, "sleepers"))


def _idle_memory(stage: Stage) -> float:
    stage.services.await_listed("sleepers", 1)
    time.sleep(5 * min(stage.scale, 1))  # Until the start has settled.
    return _memory(stage.services.roots())


def _sleepers(stage: Stage) -> float:
    stage.services.await_listed("sleepers", 1)
    return stage.services.run(["sleepers"])


def _busy_memory(stage: Stage) -> float:
    services, ledger = stage.services, _ledger(stage.dags, "sleepers")
    services.await_listed("holders", 1)
    ledger.write_text("")
    services.trigger("holders", "held")
    services.wait("the tasks did not all start", lambda: ledger.stat().st_size == stage.size)
    try:
        return _memory(services.roots())
    finally:
        ledger.unlink()


def _with_sleepers(title: str, unit: str, take: Callable[[Stage], float]) -> Measure:
    return Measure(title, unit, take, _prepare_sleepers, 32, group="sleepers", parallelism=32)


MEASURES = {
    "first-task": Measure("trigger to first task", "ms", _first_task, _prepare_first_task, samples=7),
    "resumption": Measure(
        "trigger's firing to resumption",
        "ms",
        lambda stage: 1000 * _run_for_note(stage, "resuming")[1],
        _prepare_resumption,
        samples=5,
    ),
    "edit": Measure(
        "saved edit until live",
        "ms",
        _edit,
        lambda dags, _: _ordinary(dags / "edited.py"),
        samples=5,
        has_peer=False,
    ),
    "discovery": Measure(
        "discovery of {size:,} files",
        "s",
        _discovery,
        lambda dags, _: _ordinary(dags / "present.py"),
        size=1000,
    ),
    "idle-memory": _with_sleepers("memory, idle", "MiB", _idle_memory),
    "sleepers": _with_sleepers("{size} tasks of 5 s, from idle", "s", _sleepers),
    "busy-memory": _with_sleepers("memory, with {size} tasks running", "MiB", _busy_memory),
    "idle": Measure(
        "idle with {size:,} DAGs", "% of a core", _idle, prepare_idle, 5000, group="idle", parallelism=None
    ),
    "due": Measure("{size:,} DAGs due at once get runs", "s", _due, size=1000, has_peer=False, group="due"),
    "waiting": Measure(
        "triggerer with {size:,} triggers",
        "MiB",
        _waiting,
        _prepare_waiting,
        50_000,
        has_peer=False,
        group="waiting",
    ),
}
