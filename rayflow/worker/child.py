"""The fresh process in which one job runs."""

import atexit
import contextlib
import faulthandler
import logging
import os
import socket
import sys
from pathlib import Path

from rayflow.loader import Opened
from rayflow.loader.effects import Effects
from rayflow.model.errors import LoadError
from rayflow.model.jobs import Ending, Outcome
from rayflow.model.requests import Ask
from rayflow.sdk.masking import announcing
from rayflow.sdk.site import set_base_url
from rayflow.worker import tree
from rayflow.worker.bundles import open_job_code
from rayflow.worker.logs import log_handler
from rayflow.worker.rehearsal import rehearsals
from rayflow.worker.wire import Asker, Channel, Done, Start
from rayflow.worker.work import run_job

# Python rewrites a function's bytecode in its first few calls. In a fork, each rewrite would copy a page.
_REHEARSALS = 10


def prepare_output() -> None:
    """Make `print` and `logging` write whole lines to descriptors 1 and 2, which become a job's log."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    logging.basicConfig(level=logging.INFO, handlers=[log_handler(sys.stdout)], force=True)
    logging.captureWarnings(True)
    faulthandler.enable()


def serve(connection: socket.socket, opened: Opened | None, cache: Path) -> None:
    """Run one job, or those that share a process. With no `opened`, it loads the DAG file for itself."""
    reseed()
    atexit._clear()
    channel = Channel(connection)
    while isinstance(start := channel.receive(), Start):
        done = _do(start, opened, cache, Asker(channel))
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The task may have closed or replaced it.
                stream.flush()
        channel.send(done)
        if not done.stays:
            return


def rehearse_jobs(times: int = _REHEARSALS) -> None:
    """Pay now, before a fork, for what each child would pay for. It runs no user code."""
    output = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    for dag, start in rehearsals(times):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            Channel(ours).send(start)
            serve(theirs, Opened({dag.dag_id: dag}, Effects()), Path())
    os.dup2(output, 1)
    os.close(output)


def reseed() -> None:
    # Python reseeds `random` after a fork; NumPy does not.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _do(start: Start, opened: Opened | None, cache: Path, asker: Asker) -> Done:
    # A file that each job loads anew must not meet what an earlier load left, nor a job another's GPUs.
    may_stay = start.job.shares_process and opened is not None and not start.variables
    with announcing(asker.hide):
        outcome = _within_limit(_load_and_run(start, opened, cache, asker), start.policy.max_value_size)
        # An exception may have left anything half done.
        if may_stay and outcome.ending is Ending.SUCCESS and tree.has_been_alone():
            return Done(outcome, was_alone=True, stays=True)
        atexit._run_exitfuncs()
    return Done(outcome, tree.has_been_alone(), stays=False)


def _load_and_run(start: Start, opened: Opened | None, cache: Path, ask: Ask) -> Outcome:
    job = start.job
    try:
        opened = opened or open_job_code(start, cache, ask)
    except LoadError as error:
        return _failure(f"the DAG file does not load: {error}", error.details)
    dag = opened.dags.get(job.dag_id)
    if dag is None:
        return _failure(f'{job.code.entry} no longer defines the DAG "{job.dag_id}"')
    for name, value in start.variables.items():
        os.environ[name] = value
    if start.policy.base_url:
        set_base_url(start.policy.base_url)
    pid = os.getpid()
    outcome = run_job(dag, job, ask)
    if os.getpid() != pid:  # The task forked, and this copy of it must not answer too.
        os._exit(0)
    return outcome


def _within_limit(outcome: Outcome, limit: int) -> Outcome:
    size = sum(len(value.data) for value in outcome.xcoms.values())
    if size <= limit:
        return outcome
    return _failure(
        f"the return value takes {size:,} bytes, over the limit of {limit:,}; "
        "write it to a file and return the path, or raise RAYFLOW_MAX_VALUE_SIZE"
    )


def _failure(cause: str, traceback: str = "") -> Outcome:
    print(traceback + cause, file=sys.stderr, flush=True)
    return Outcome(ending=Ending.FAILED, cause=cause, traceback=traceback)


if __name__ == "__main__":
    prepare_output()
    serve(socket.socket(fileno=int(sys.argv[1])), None, Path(sys.argv[2]))
    os._exit(0)
