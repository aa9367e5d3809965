"""Finds the DAG files of a folder, and loads a file or a folder into this process."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rayflow.loader.files import load_file
from rayflow.loader.ignoring import IgnoreFile, is_ignored
from rayflow.loader.imports import LocalImports
from rayflow.loader.places import absolute, is_file, root_of, walk
from rayflow.loader.shipping import remember
from rayflow.loader.sources import Sources, read_file
from rayflow.loader.survey import survey
from rayflow.loader.versions import configured, read_version
from rayflow.model.dialects import DIALECTS, AirflowVersion
from rayflow.model.errors import LoadError
from rayflow.sdk.dag import DAG


def load(
    path: str | os.PathLike[str], *, airflow_version: AirflowVersion | str | int | None = None
) -> dict[str, DAG]:
    """The DAGs that Airflow would find in a file or a folder, by id. It starts nothing.

    `airflow_version`, 2 or 3, is for files that do not show which Airflow they were written for.
    Raises `LoadError`, with the file and the line, if a file fails.

        rayflow.load("dags/etl.py")["etl"].test()
    """
    found: dict[str, DAG] = {}
    for _, result in load_each(path, airflow_version):
        if isinstance(result, LoadError):
            raise result
        found |= result
    return found


def load_each(
    path: str | os.PathLike[str],
    airflow_version: AirflowVersion | str | int | None,
    *,
    every_file: bool = False,
) -> Iterator[tuple[Path, dict[str, DAG] | LoadError]]:
    """Each file with its DAGs, or with why it does not load."""
    setting = configured(airflow_version)
    root, files = files_at(path, setting, every_file=every_file)
    named = absolute(Path(path).expanduser())
    imports = LocalImports([root, named if named.is_dir() else named.parent], Sources())
    imports.install()
    found: dict[str, DAG] = {}
    for file in files:
        try:
            dags, loaded = load_file(file, root, imports, setting)
            for dag_id, dag in dags.items():
                if found.setdefault(dag_id, dag) is not dag:
                    problem = f"the dag_id {dag_id!r} is also in {found[dag_id].fileloc}; rename one of them"
                    raise LoadError(str(file), None, problem)
                remember(dag, loaded)
        except LoadError as error:
            yield file, error
        else:
            yield file, dags


def files_at(
    path: str | os.PathLike[str], setting: AirflowVersion | None, *, every_file: bool = False
) -> tuple[Path, list[Path]]:
    """The DAG folder that a path means, and the files to load."""
    path = absolute(Path(path).expanduser())
    if not path.is_dir():
        return root_of(path), [path]
    return path, list(_not_ignored(path, setting)) if every_file else find_dag_files(path, setting)


def find_dag_files(root: Path, setting: AirflowVersion | None) -> list[Path]:
    return [file for file in _not_ignored(root, setting) if _may_hold_dags(file)]


def _not_ignored(root: Path, setting: AirflowVersion | None) -> Iterator[Path]:
    rules: dict[Path, list[IgnoreFile]] = {}

    def verdicts(path: Path) -> dict[bool, bool]:
        return {
            syntax: is_ignored(path, rules[path.parent], as_expressions=syntax) for syntax in (True, False)
        }

    for folder, files in walk(root, enter=lambda folder: not all(verdicts(folder).values())):
        own = [IgnoreFile(file, root) for file in files if file.name == ".airflowignore"]
        rules[folder] = rules.get(folder.parent, []) + own
        for file in files:
            if file.suffix not in (".py", ".zip"):
                continue
            if not rules[folder]:
                yield file
                continue
            ignored = verdicts(file)
            if ignored[True] != ignored[False] and file.suffix == ".py":
                # The two syntaxes disagree, so the file's own version decides.
                reading = read_version(file, survey([file], [root], Sources()), (), setting)
                if not reading.is_open:
                    ignored = {True: ignored[DIALECTS[reading.version].ignore_file_is_regexp]}
            if not any(ignored.values()):
                yield file


def _may_hold_dags(file: Path) -> bool:
    """Airflow's test, which keeps scripts and plain modules from being run."""
    if file.suffix == ".zip":
        if not zipfile.is_zipfile(file):
            return False
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith(".py") and "/" not in name for name in archive.namelist())
    # With no NULs, so that a file in UTF-16 is refused by name rather than passed over.
    text = read_file(file).lower().replace(b"\0", b"") if is_file(file) else b""
    return (b"airflow" in text or b"rayflow" in text) and (b"dag" in text or b"asset" in text)
