"""Providers and other libraries take long to import, so a process imports them once for all of its forks."""

import ast
import contextlib
import importlib
import itertools
import linecache
import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rayflow import compat
from rayflow.loader.places import is_library
from rayflow.loader.survey import outline_of
from rayflow.model.jobs import Attempt, Job
from rayflow.sdk import providers, secrets
from rayflow.sdk.connections import Connection
from rayflow.sdk.dag import DAG
from rayflow.sdk.toolbox.importing import import_string
from rayflow.worker.keys import template_key
from rayflow.worker.wire import Start

_MOST_CONNECTIONS = 16
_OF_A_WHEEL = re.compile(r"airflow\.providers\.(?!standard\b)")
"""The standard provider is rayflow's own, and quick to import."""
_LARGEST_SOURCE = 1 << 20
_IMPORTED_LATE = {"mysql": ("MySQLdb",)}
"""By connection type, what its hook imports only when it connects."""
_SLOW_SECONDS = 0.03
_MANY_MODULES = 30


class Imported(Struct, frozen=True):
    """The libraries that a template was slow to import."""

    key: bytes
    modules: tuple[str, ...]
    job: Job
    """For its environment."""
    timeout: float


class ImportWatch:
    """From its making until `report`, it watches a DAG file being loaded."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self._known = len(sys.modules)
        self._began = time.process_time()

    def report(self, dag: DAG) -> Imported | None:
        """Only those for which it makes no difference to be imported before the file is run."""
        job = self._start.job
        is_slow = time.process_time() > self._began + _SLOW_SECONDS
        if not (is_slow and len(sys.modules) > self._known + _MANY_MODULES and isinstance(job.work, Attempt)):
            return None
        new = list(itertools.islice(sys.modules, self._known, None))
        late = {name for names in _IMPORTED_LATE.values() for name in names}
        of_providers = (name for name in new if name.startswith(f"{providers.PACKAGE}.") or name in late)
        leading = set(new).intersection(first := list(_leading_imports(dag.fileloc)))
        modules = (*(name for name in first if name in leading), *filter(_is_installed, of_providers))
        bare = replace(job, work=replace(job.work, inputs={}, wait=None))
        return (
            Imported(template_key(job), modules, bare, self._start.policy.load_timeout) if modules else None
        )


def _leading_imports(file: str) -> Iterator[str]:
    """The libraries that a file imports before it runs any code of the user's, which could set them up."""
    for statement in ast.parse("".join(linecache.getlines(file)) if file.endswith(".py") else "").body:
        match statement:
            case ast.Expr(ast.Constant()):
                continue
            case ast.Import(aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(str(module), aliases, 0):
                inside = (f"{module}.{alias.name}" for alias in aliases)
                names = [module, *(name for name in inside if name in sys.modules)]
            case _:
                return
        if not all(map(_is_installed, names)):
            return
        yield from names


def _is_installed(name: str) -> bool:
    file = vars(sys.modules[name]).get("__file__") if name in sys.modules else None
    return is_library(file) if file else name.partition(".")[0] in ("airflow", *sys.builtin_module_names)


def import_all(modules: Iterable[str]) -> None:
    for name in modules:
        importlib.import_module(name)


def preload_hooks(dag: DAG) -> None:
    """Import the hooks of the Connections that the tasks name. Nothing connects, and failures wait."""
    arguments = (vars(task) | getattr(task, "partial_kwargs", {}) for task in dag.tasks)
    named = (value for given in arguments for name, value in given.items() if name.endswith("conn_id"))
    conn_ids = dict.fromkeys(value for value in named if isinstance(value, str) and "{" not in value)
    for conn_id in list(conn_ids)[:_MOST_CONNECTIONS]:
        with contextlib.suppress(Exception):
            if text := secrets.find_nearby("connection", conn_id):
                _preload_hook(Connection.parse(text, conn_id).conn_type or "")


def _preload_hook(conn_type: str) -> None:
    hook = providers.ProvidersManager().hooks[conn_type]
    # Importing a package that is not one of Airflow's providers could run the user's own code.
    if hook.hook_class_name.startswith(providers.PACKAGE):
        import_string(hook.hook_class_name)
        import_string("airflow.sdk.lineage.NoOpCollector")
        import_all(_IMPORTED_LATE.get(conn_type, ()))


def preload_providers(file: Path) -> None:
    """Import the providers' modules that a DAG file imports."""
    with contextlib.suppress(OSError):
        source = file.read_bytes() if file.is_file() and file.stat().st_size < _LARGEST_SOURCE else b""
        # The outline is kept, so the fork that loads the file need not make it, which would cost more there.
        for name in (one.name for one in outline_of(source).imports if _OF_A_WHEEL.match(one.name)):
            compat.install()
            with contextlib.suppress(Exception):
                import_string(name)
