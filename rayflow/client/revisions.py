"""The DAGs of a folder, as it is now and as it was at a git commit."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rayflow.loader.folders import files_at
from rayflow.loader.shipping import ship_file
from rayflow.loader.versions import read_version
from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import LoadError, RayflowError
from rayflow.model.spec import DagSpec


class Revision(NamedTuple):
    specs: dict[str, DagSpec]
    files: dict[str, str]
    """The file of each DAG."""
    broken: set[str]
    """The files that do not load."""


def read_now(path: Path, setting: AirflowVersion | None, timeout: float) -> Revision:
    revision = Revision({}, {}, set())
    root, files = files_at(path, setting) if path.exists() else (path, [])
    for file in files:
        name = file.relative_to(root).as_posix()
        try:
            report = ship_file(file, root=root, airflow_version=setting, timeout=timeout)
        except LoadError:
            revision.broken.add(name)
            continue
        for version in report.shipment.versions:
            revision.specs.setdefault(version.spec.dag_id, version.spec)
            revision.files.setdefault(version.spec.dag_id, name)
    return revision


def read_at(ref: str, path: Path, setting: AirflowVersion | None, timeout: float) -> Revision:
    """The repository, its index and its working tree are left as they are."""
    path = path.resolve()
    folder = path if path.is_dir() else path.parent
    top = Path(_git(folder, f"{path} is not in a git repository", "rev-parse", "--show-toplevel"))
    problem = f'"{ref}" is no commit of {top}; if it is a branch of a remote, fetch it first'
    commit = _git(top, problem, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    # A rayflow.toml above the repository holds for both revisions.
    outside = read_version(top, (), (), setting)
    with _copy_of(top, commit) as copy:
        return read_now(copy / path.relative_to(top), None if outside.is_open else outside.version, timeout)


@contextlib.contextmanager
def _copy_of(top: Path, commit: str) -> Iterator[Path]:
    """All of it, since DAG files read settings, plugins and data from around their folder."""
    with tempfile.TemporaryDirectory(prefix="rayflow-") as scratch:
        copy, index = Path(scratch, top.name), str(Path(scratch, ".index"))
        problem = f"git cannot copy the commit {commit}"
        _git(top, problem, "read-tree", commit, GIT_INDEX_FILE=index)
        _git(top, problem, "checkout-index", "--all", f"--prefix={copy}/", GIT_INDEX_FILE=index)
        yield copy


def _git(folder: Path, problem: str, *arguments: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | variables, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise RayflowError("--against needs git, which is not installed") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise RayflowError(f"{problem} ({said})" if said else problem)
    return os.fsdecode(done.stdout).rstrip("\n")
