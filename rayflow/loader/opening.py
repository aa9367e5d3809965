"""Loads a run's code from its bundle. The code is pinned, and its paths stay real."""

import functools
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rayflow import compat
from rayflow.loader.bundles import LAYOUT, Layout
from rayflow.loader.effects import Effects, watching
from rayflow.loader.failures import blaming
from rayflow.loader.files import run_file
from rayflow.loader.imports import LocalImports, pin_lines
from rayflow.loader.pickling import PYTHON
from rayflow.loader.places import absolute, any_changed
from rayflow.loader.sources import PinnedSources
from rayflow.loader.surroundings import Surroundings
from rayflow.model.code import Bundle, Code
from rayflow.model.errors import LoadError
from rayflow.model.secrets import Reading
from rayflow.sdk.dag import DAG
from rayflow.sdk.operators.subdag import with_subdags


@dataclass(frozen=True)
class Opened:
    dags: dict[str, DAG]
    _effects: Effects

    @property
    def fork_safe(self) -> bool:
        """False if loading used a socket or a subprocess, or left a thread or a file that it reads."""
        return self._effects.fork_safe

    @property
    def readings(self) -> tuple[Reading, ...]:
        """The stored Variables and Connections that the top level read, or found missing."""
        return tuple(self._effects.readings.values())

    def is_stale(self) -> bool:
        """Whether a file other than code that the top level read has changed since."""
        return any_changed(self._effects.reads)


def open_code(code: Code, bundle: Bundle, folder: Path, compiled: Path | None = None) -> Opened:
    """`folder` holds the bundle's files. It stands in for the origin on a machine that lacks that."""
    origin, folder, layout = Path(bundle.origin), absolute(folder), Layout((".",))
    if LAYOUT in bundle.files:
        layout = msgspec.json.decode((folder / LAYOUT).read_bytes(), type=Layout)
    sources = PinnedSources(origin, folder, (origin / layout.import_folders[0]).is_dir(), compiled)
    root, *others = (sources.base / name for name in layout.import_folders)
    if code.kind == "file":
        file = sources.base / code.entry
        around = Surroundings(
            *(sources.base / name if name else None for name in (layout.plugins, layout.config))
        )
        imports = LocalImports([root, file.parent, *around.folders], sources)
        imports.install()
        dags, effects = run_file(file, root, imports, code.airflow_version, around)
    else:
        if layout.python != PYTHON:
            problem = f"the DAG was submitted from Python {layout.python}, and this node has {PYTHON}"
            raise LoadError(str(root), None, f"{problem}; use the same Python, or run it as a file")
        LocalImports([root, *others], sources).install(first=True)
        dags, effects = _unpickle(code, bundle, folder, root)
    pinned = functools.cache(functools.partial(_pinned_folders, sources))
    for dag in dags.values():
        dag.airflow_version = code.airflow_version
        dag.pinned_template_folders = list(pinned(dag.fileloc, *dag.template_searchpath))
        dag.template_environments.clear()
    return Opened(dags, effects)


def _unpickle(code: Code, bundle: Bundle, folder: Path, root: Path) -> tuple[dict[str, DAG], Effects]:
    compat.install()
    for name in bundle.files:
        if name.endswith(".py"):
            with suppress(SyntaxError, UnicodeError):
                pin_lines(str(Path(bundle.origin, name)), (folder / name).read_bytes())
    with watching() as effects, blaming(root):
        dag = pickle.loads((folder / code.entry).read_bytes())
    return {one.dag_id: one for one in with_subdags(dag)}, effects


def _pinned_folders(sources: PinnedSources, file: str, *searched: str) -> list[str]:
    copies = (sources.copy_of(absolute(folder)) for folder in (str(Path(file).parent), *searched))
    return [str(copy) for copy in copies if copy is not None]
