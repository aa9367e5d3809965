"""Live progress of a run, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.text import Text

from rayflow.cli.output import STATE_COLOURS, harmless
from rayflow.client import Run
from rayflow.model.errors import DatabaseUnavailableError
from rayflow.model.keys import UNMAPPED
from rayflow.model.records import Transition
from rayflow.model.states import FINISHED_TASK_STATES, TaskState

_REFRESH_SECONDS = 0.2
_MOST_LINES = 200
"""After this many, only trouble gets a line of its own."""
_TROUBLE = (TaskState.FAILED, TaskState.UP_FOR_RETRY)
_QUIET = (None, TaskState.SCHEDULED, TaskState.QUEUED)


def label(task_id: str, map_index: int) -> str:
    return task_id if map_index == UNMAPPED else f"{task_id}[{map_index}]"


@contextlib.contextmanager
def showing(run: Run) -> Iterator[Callable[[], None]]:
    """Show that the run is starting, and give the function that follows it to its end."""
    console = Console(file=sys.stderr, soft_wrap=True, highlight=False)
    with console.status(Text(f"Starting {run.dag_id}")) as status:
        follower = _Follower(run, console)

        def follow() -> None:
            ended = False
            while not ended:
                with contextlib.suppress(TimeoutError):
                    ended = bool(run.wait(_REFRESH_SECONDS))
                with contextlib.suppress(DatabaseUnavailableError):
                    if follower.print_news() and console.is_terminal:
                        status.update(Text(follower.summary()))

        yield follow


class _Follower:
    def __init__(self, run: Run, console: Console) -> None:
        self._runs = run.session.store.runs
        self._key = run.key
        self._console = console
        self._seen = 0
        self._printed = 0

    def print_news(self) -> bool:
        news = self._runs.transitions(self._key, self._seen)
        for self._seen, change in news:
            if change.task_id is None or change.state in _QUIET:
                continue
            if self._printed < _MOST_LINES or change.state in _TROUBLE:
                self._printed += 1
                self._console.print(_line(change, label(change.task_id, change.map_index)))
        return bool(news)

    def summary(self) -> str:
        counts = self._runs.counts(self._key)
        done = sum(count for state, count in counts.items() if state in FINISHED_TASK_STATES)
        rest = "".join(f", {count} {state}" for state, count in counts.items() if state in STATE_COLOURS)
        return f"{self._key.dag_id}: {done} of {sum(counts.values())} tasks done{rest}"


def _line(change: Transition, task: str) -> Text:
    state = str(change.state)
    explained = change.cause and state not in (TaskState.RUNNING, TaskState.SUCCESS)
    return Text.assemble(
        (f"{change.at.astimezone():%H:%M:%S} ", "dim"),
        (f"{state:<15} ", STATE_COLOURS.get(state, "")),
        task,
        (f"  try {change.try_number}" if change.try_number > 1 else "", "dim"),
        (f"  {harmless(change.cause)}" if explained else "", "dim"),
    )
