"""Runs one DAG file and gathers its DAGs."""

import functools
import re
import sys
from dataclasses import dataclass
from importlib.util import module_from_spec
from pathlib import Path

from rayflow import compat
from rayflow.loader import surroundings
from rayflow.loader.effects import Effects, watching
from rayflow.loader.failures import blaming
from rayflow.loader.imports import LocalImports
from rayflow.loader.places import is_file, stamp
from rayflow.loader.sources import Sources, refuse_utf_16
from rayflow.loader.survey import Module, survey
from rayflow.loader.versions import Reading, read_version
from rayflow.model.code import digest
from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import LoadError
from rayflow.model.spec import DagSpec
from rayflow.sdk import policies
from rayflow.sdk.collection import collecting
from rayflow.sdk.dag import DAG
from rayflow.sdk.operators.subdag import subdag_spec, with_subdags
from rayflow.sdk.specification import to_spec


@dataclass(frozen=True)
class LoadedFile:
    """All that is needed to ship a file later. It holds no DAG."""

    file: Path
    root: Path
    specs: dict[str, DagSpec]
    reading: Reading
    modules: list[Module]
    sources: Sources
    effects: Effects
    around: surroundings.Surroundings


def check_is_dag_file(file: Path) -> None:
    if not is_file(file):
        problem = "is a folder; name one DAG file in it" if file.is_dir() else "there is no such file"
        raise LoadError(str(file), None, problem)
    if file.suffix == ".zip":
        raise LoadError(str(file), None, "DAGs in a zip file are not supported; unpack it")


def load_file(
    file: Path, root: Path, imports: LocalImports, setting: AirflowVersion | None
) -> tuple[dict[str, DAG], LoadedFile]:
    check_is_dag_file(file)
    sources, imported_before = imports.sources, set(imports.files)
    refuse_utf_16(file, sources.read(file))
    around = surroundings.choose(possible := surroundings.candidates(root))
    imports.add_folders(around.folders)
    surveyed = functools.cache(lambda folders, *files: survey(files, folders, sources))
    presumed = read_version(file, surveyed(tuple(imports.folders), file), (), setting)
    dags, effects = run_file(file, root, imports, presumed.version, around)
    # Running it shows the DAGs' arguments, and what it adds to `sys.path`.
    folders = tuple(imports.folders)
    if imports.files - imported_before - {file}:  # It may have written a module before importing it.
        surveyed.cache_clear()
    reading = read_version(file, surveyed(folders, file), dags.values(), setting)
    with blaming(file):
        for dag in dags.values():
            dag.airflow_version = reading.version
        inside = {subdag for dag in dags.values() for subdag in with_subdags(dag)[1:]}
        specs = {dag_id: subdag_spec(dag) if dag in inside else to_spec(dag) for dag_id, dag in dags.items()}
    entries = surroundings.entry_files(around, sources)
    modules = surveyed(folders, file, *entries, *sorted(imports.files - imported_before - {file}))
    # A plugin or a policy that is added later changes what this file means.
    effects.reads |= {folder: stamp(folder) for places in possible for folder in places}
    return dags, LoadedFile(file, root, specs, reading, modules, sources, effects, around)


def run_file(
    file: Path, root: Path, imports: LocalImports, version: AirflowVersion, around: surroundings.Surroundings
) -> tuple[dict[str, DAG], Effects]:
    """The DAGs that registered themselves or are in the file's globals, as Airflow's `DagBag` finds them."""
    compat.install()
    spec = imports.spec_for(module_name(file.relative_to(root)), file)
    module = sys.modules[spec.name] = module_from_spec(spec)
    assert spec.loader is not None
    with imports.loading(), watching() as effects, blaming(file):
        surroundings.activate(around, imports)
        with collecting(version) as registered:
            spec.loader.exec_module(module)
        # Unlike `isinstance`, this wakes no lazy proxy among the globals.
        in_globals = (value for value in vars(module).values() if issubclass(type(value), DAG))
        # Airflow too keeps just one of two DAGs that have the same id in one file.
        latest = {dag.dag_id: dag for dag in [*registered, *in_globals]}
        dags = {one.dag_id: one for dag in latest.values() for one in with_subdags(dag)}
        for dag in dags.values():
            dag.fileloc = str(file)
        return {dag_id: dag for dag_id, dag in dags.items() if policies.admits(dag)}, effects


def module_name(entry: Path) -> str:
    """The same on every machine and after every edit, since pickled values name it."""
    return f"dag_file_{re.sub(r'[^0-9A-Za-z]', '_', entry.stem)}_{digest(bytes(entry))[:8]}"
