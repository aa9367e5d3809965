"""What the benchmarks need of a system. Each system is one module here."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from benchmarks.deployment import Deployment
from benchmarks.processes import Command, Home
from benchmarks.workloads import Workload

PROGRAMS = Path(__file__).parent / "programs"
Runner = Callable[[Workload], float]
"""Triggers a workload; the seconds until it has succeeded."""


class System(Protocol):
    name: str
    fresh_processes: bool
    """Whether each task gets a process of its own."""
    commits_first: bool
    """Whether a task's end is committed before the next one starts."""
    shapes: Collection[str]
    preamble: str
    """How its DAG files begin."""
    tunings: Sequence[str]
    """Settings of which the best depends on the machine. Each is tried, and the best is timed."""

    def install(self) -> str:
        """Make it ready to run, and give its version."""

    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> AbstractContextManager[Runner]:
        """Keep it running, with a home in a new folder and an empty database."""


@runtime_checkable
class Orchestrator(System, Protocol):
    """One whose services, start and web server are measured too."""

    def deploy(
        self, folder: Path, database_url: str, dags: Path, parallelism: int | None
    ) -> AbstractContextManager[Deployment]:
        """All of its always-on services, ready. It is tuned, unless it is given no `parallelism`."""

    def serve_history(
        self, folder: Path, database_url: str, dags: int
    ) -> AbstractContextManager[tuple[str, str]]:
        """Only its web server, on the history of `fill`. Gives its address and a token."""

    def cold_start(self, folder: Path, database_url: str, workload: Workload) -> float:
        """The seconds from an empty home and database to a finished run."""

    def imports(self, folder: Path) -> Mapping[str, Callable[[], float]]:
        """What times each of `import` and `help` in a new interpreter."""


@contextmanager
def program(home: Home, command: Command, name: str) -> Iterator[Runner]:
    """One of `programs`, which takes a workload on each line and answers with its seconds."""
    with home.running(command, name, piped=True) as process:

        def run(workload: Workload) -> float:
            assert process.stdin and process.stdout
            order = {"file": str(workload.file), "dags": list(workload.dags), "ledger": str(workload.ledger)}
            order |= {"shape": workload.shape.name, "size": workload.size}
            print(json.dumps(order), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise home.failure(f"{workload.shape.name} of {workload.size} did not succeed", name)
            return float(answer)

        yield run
