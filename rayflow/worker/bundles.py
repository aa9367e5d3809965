"""Gets a job's code onto the node and loads it, in the job's own environment."""

import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from rayflow.loader import Opened, open_code
from rayflow.model.code import Bundle
from rayflow.model.environments import unpack
from rayflow.model.jobs import Job
from rayflow.model.requests import Ask, GetBundle, GetContents
from rayflow.sdk.channel import using
from rayflow.worker.wire import Start

_KEPT_BUNDLES = 64
_KEPT_SECONDS = 7 * 24 * 3600


def open_job_code(start: Start, cache: Path, ask: Ask) -> Opened:
    """Load the job's DAG file into this process, which dies by SIGALRM if that takes too long."""
    job = start.job
    enter_surroundings(job)
    bundle, folder = _fetch(job.code.bundle_id, cache, ask)
    signal.setitimer(signal.ITIMER_REAL, start.policy.load_timeout)
    try:
        with using(ask):
            return open_code(job.code, bundle, folder, folder.with_name("compiled"))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def enter_surroundings(job: Job) -> None:
    """Take on the environment and the working directory of the program that submitted the job's run."""
    runtime_env = job.resources.runtime_env
    if job.environment is not None:
        _enter_environment(unpack(job.environment) | runtime_env.get("env_vars", {}))
    if job.directory is not None and Path(job.directory).is_dir() and "working_dir" not in runtime_env:
        os.chdir(job.directory)


def _enter_environment(environment: dict[str, str]) -> None:
    # Ray's own variables stay, so that a task that calls Ray joins this cluster.
    present = dict(os.environ)
    wanted = environment | {name: value for name, value in present.items() if name.startswith("RAY_")}
    for name in present.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - present.items())
    time.tzset()
    paths = environment.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [path for path in paths if path and path not in sys.path]


def _fetch(bundle_id: str, cache: Path, ask: Ask) -> tuple[Bundle, Path]:
    place = cache / bundle_id
    if place.exists():
        place.touch()
    else:
        _download(ask(GetBundle(bundle_id)), place, ask)
        _prune(cache)
    return msgspec.json.decode((place / "bundle.json").read_bytes(), type=Bundle), place / "files"


def _download(bundle: Bundle, place: Path, ask: Ask) -> None:
    place.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=place.parent))
    contents = ask(GetContents(tuple(set(bundle.files.values()))))
    for name, digest in bundle.files.items():
        file = draft / "files" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents[digest])
        # A bundle does not record modes, and a DAG may run a script that lies beside it.
        file.chmod(0o700)
    (draft / "bundle.json").write_bytes(msgspec.json.encode(bundle))
    try:
        draft.rename(place)
    except OSError:  # Another process fetched it first.
        shutil.rmtree(draft)


def _prune(cache: Path) -> None:
    by_last_use = sorted(
        (place.stat().st_mtime, place) for place in cache.iterdir() if "tmp" not in place.name
    )
    for used_at, place in by_last_use[:-_KEPT_BUNDLES]:
        if used_at < time.time() - _KEPT_SECONDS:
            shutil.rmtree(place, ignore_errors=True)
