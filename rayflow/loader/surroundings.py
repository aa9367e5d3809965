"""The `plugins` and `config` folders that go with a DAG folder."""

import importlib
import logging
import os
import sys
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from rayflow.loader.failures import blaming
from rayflow.loader.ignoring import IgnoreFile, is_ignored
from rayflow.loader.imports import LocalImports
from rayflow.loader.places import absolute, is_file, walk
from rayflow.loader.sources import Sources
from rayflow.loader.survey import files_of
from rayflow.model.errors import LoadError
from rayflow.sdk import plugins, policies
from rayflow.sdk.configuration import airflow_home, conf

_LOCAL_SETTINGS = "airflow_local_settings.py"
_log = logging.getLogger("rayflow.plugins")


class Surroundings(NamedTuple):
    plugins: Path | None = None
    config: Path | None = None

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.config, self.plugins) if folder]


def candidates(root: Path) -> tuple[list[Path], list[Path]]:
    """Where the two folders may be, the likeliest first."""
    # What lies beside some other folder, such as that of a lone script, is not the user's to run.
    named = os.environ.get("RAYFLOW_DAGS_FOLDER")
    is_dag_folder = root.name == "dags" or bool(named and absolute(Path(named).expanduser()) == root)
    beside = [root.parent] if is_dag_folder else []
    configured = absolute(Path(conf.get("core", "plugins_folder")).expanduser())
    return (
        [*(base / "plugins" for base in beside), configured],
        [absolute(base / "config") for base in (*beside, airflow_home())],
    )


def find(root: Path) -> Surroundings:
    return choose(candidates(root))


def choose(possible: tuple[list[Path], list[Path]]) -> Surroundings:
    return Surroundings(*(next(filter(os.path.isdir, places), None) for places in possible))


def entry_files(around: Surroundings, sources: Sources) -> list[Path]:
    """The files that are run before any DAG file: the policies, then those that may define a plugin."""
    found = []
    if around.config and is_file(sources.pinned_file(around.config / _LOCAL_SETTINGS)):
        found.append(around.config / _LOCAL_SETTINGS)
    folder = around.plugins and (sources.copy_of(around.plugins) or around.plugins)
    if folder and folder.is_dir():
        files = [file for _, files in walk(folder, enter=lambda one: one.name[0] != ".") for file in files]
        rules = [IgnoreFile(file, folder) for file in files if file.name == ".airflowignore"]
        for file in files:
            if file.suffix == ".py" and not _is_ignored(file, rules):
                shown = sources.shown_as(file)
                found += [shown] if b"Plugin" in sources.read(shown) else []
    return found


def _is_ignored(file: Path, rules: list[IgnoreFile]) -> bool:
    above = [rule for rule in rules if file.is_relative_to(rule.folder)]
    return any(is_ignored(file, above, as_expressions=syntax) for syntax in (True, False))


def activate(around: Surroundings, imports: LocalImports) -> None:
    """Run the policies' file and the plugins, once for all the DAG files that are loaded together."""
    if imports.has_surroundings:
        return
    plugins.loaded.clear()
    policies.local_settings.clear()
    for file in entry_files(around, imports.sources):
        if file.parent == around.config:
            with blaming(file):
                policies.local_settings.update(vars(_import(file, file.parent, imports)))
        elif around.plugins:
            _add_plugins(file, around.plugins, imports)
    imports.has_surroundings = True


def _add_plugins(file: Path, folder: Path, imports: LocalImports) -> None:
    try:
        with blaming(file):
            for plugin in plugins.plugins_among(vars(_import(file, folder, imports)).values()):
                if all(plugin.name != known.name for known in plugins.loaded):
                    plugin.on_load()
                    plugins.loaded.append(plugin)
    except LoadError as error:
        _log.warning("The plugin %s is left out: %s", file.name, error)


def _import(file: Path, folder: Path, imports: LocalImports) -> ModuleType:
    """By the name that DAG files use, if it has one, so that they and it share the same classes."""
    parts = file.relative_to(folder).with_suffix("").parts
    name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
    if name and parts[0] not in sys.stdlib_module_names and _leads_to(name, file, imports):
        return importlib.import_module(name)
    spec = imports.spec_for(f"plugin_file_{'_'.join(parts)}", file)
    module = sys.modules[spec.name] = module_from_spec(spec)
    assert spec.loader is not None
    spec.loader.exec_module(module)
    return module


def _leads_to(name: str, file: Path, imports: LocalImports) -> bool:
    folders = [imports.sources.copy_of(folder) or folder for folder in imports.folders]
    return file in map(imports.sources.shown_as, files_of(name, folders))
