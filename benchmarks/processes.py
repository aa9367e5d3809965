"""Starting, timing and ending the programs under test."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

Command = Sequence[str | Path]

_SECONDS_TO_EXIT = 15
_LOG_TAIL = 3000


class BenchmarkError(Exception):
    """A system did not do the work, so there is no figure to report."""


class Home:
    """An empty folder for one system, and an environment in which none of the user's own settings apply."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = settings
        self._folder = folder
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AIRFLOW", "RAYFLOW_", "RAY_", "PYTHON"))
        }
        self._environment = {**inherited, **settings}

    def failure(self, problem: str, log: str) -> BenchmarkError:
        output = (self._folder / f"{log}.log").read_text(errors="replace")
        return BenchmarkError(f"{problem}. The output of {log} ends:\n{output[-_LOG_TAIL:]}")

    def time(self, command: Command, log: str) -> float:
        """Run a command to its end; the seconds that it took."""
        started = time.perf_counter()
        with self.running(command, log) as process:
            status = process.wait()
            seconds = time.perf_counter() - started
        if status:
            raise self.failure(f"exit status {status}", log)
        return seconds

    @contextmanager
    def running(self, command: Command, log: str, *, piped: bool = False) -> Iterator[subprocess.Popen[str]]:
        """A `piped` program is talked to over its standard input and output, and ends with its input."""
        with (
            (self._folder / f"{log}.log").open("w") as output,
            subprocess.Popen(
                command,
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else output,
                stderr=output,
                text=True,
            ) as process,
        ):
            try:
                yield process
            finally:
                _end(process)


def _end(process: subprocess.Popen[str]) -> None:
    """Leave nothing behind that would take the processor from the next system."""
    if process.poll() is not None:
        return
    descendants = psutil.Process(process.pid).children(recursive=True)
    if process.stdin:
        process.stdin.close()
    else:
        process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_EXIT)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
