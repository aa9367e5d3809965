"""Imports the user's modules from `Sources`, never from `__pycache__`, and forgets them at the next load."""

import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from rayflow.loader.places import absolute, is_library
from rayflow.loader.sources import Sources


class LocalImports:
    """It stays in place after its load, since tasks import modules too."""

    def __init__(self, folders: Sequence[Path], sources: Sources) -> None:
        self.sources = sources
        self.files: set[Path] = set()
        """Those that it has imported."""
        self.has_surroundings = False
        """The plugins and the policies have been run."""
        self._folders = list(dict.fromkeys(folders))
        self._modules: set[str] = set()
        self._path_before: set[str] | None = None
        self._added: list[str] = []

    def install(self, *, first: bool = False) -> None:
        """As in Airflow, the folders come last, so that a DAG named `email.py` hides no library."""
        self.uninstall_all()
        self._added = [str(folder) for folder in self._folders if str(folder) not in sys.path]
        place = 0 if first else len(sys.path)
        sys.path[place:place] = self._added
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        # Only of these folders: to touch every finder would cost a new fork more than a small DAG does.
        ours = tuple(map(str, self._folders))
        for entry in [entry for entry in sys.path_importer_cache if str(entry).startswith(ours)]:
            del sys.path_importer_cache[entry]

    def add_folders(self, folders: Sequence[Path]) -> None:
        self._folders = list(dict.fromkeys([*self._folders, *folders]))
        entries = [str(folder) for folder in folders if str(folder) not in sys.path]
        sys.path += entries
        self._added += entries

    @contextmanager
    def loading(self) -> Iterator[None]:
        """What is added to `sys.path` in this block counts among the user's folders."""
        self._path_before = set(sys.path)
        try:
            yield
        finally:
            self._folders = self.folders
            self._added += self._new_entries()
            self._path_before = None

    @classmethod
    def uninstall_all(cls) -> None:
        for finder in list(sys.meta_path):
            if isinstance(finder, cls):
                finder.uninstall()

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        sys.path[:] = [entry for entry in sys.path if entry not in self._added]
        importlib.invalidate_caches()
        for name in self._modules:
            sys.modules.pop(name, None)
        for file in self.files:
            linecache.cache.pop(str(file), None)

    @property
    def folders(self) -> list[Path]:
        added = map(absolute, self._new_entries())
        return list(dict.fromkeys([*self._folders, *(path for path in added if not is_library(str(path)))]))

    def spec_for(self, name: str, file: Path) -> ModuleSpec:
        self._modules.add(name)
        self.files.add(file)
        spec = spec_from_file_location(name, file, loader=_Loader(name, file, self.sources))
        assert spec is not None
        return spec

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        entries = [place for entry in (sys.path if path is None else path) for place in self._places(entry)]
        spec = PathFinder.find_spec(name, entries)
        if spec is None:
            return None
        if spec.origin is None:
            return self._namespace(name, list(spec.submodule_search_locations or ()))
        if is_library(spec.origin):
            return spec
        file = self.sources.shown_as(absolute(spec.origin))
        if isinstance(spec.loader, SourceFileLoader) and self._is_local(file):
            return self.spec_for(name, file)
        return spec

    def _new_entries(self) -> list[str]:
        before = self._path_before
        return [] if before is None else [entry for entry in sys.path if entry not in before]

    def _places(self, entry: str) -> list[str]:
        if not isinstance(entry, str) or is_library(entry):
            return [entry]
        copy = self.sources.copy_of(absolute(entry))
        return [entry] if copy is None else [str(copy), entry]

    def _namespace(self, name: str, portions: list[str]) -> ModuleSpec | None:
        folders = dict.fromkeys(self.sources.shown_as(absolute(portion)) for portion in portions)
        if not all(map(self._is_local, folders)):
            return None
        self._modules.add(name)
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = list(map(str, folders))
        return spec

    def _is_local(self, path: Path) -> bool:
        return not is_library(str(path)) and any(map(path.is_relative_to, self.folders))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, sources: Sources) -> None:
        super().__init__(name, str(file))
        self._sources = sources

    def get_code(self, fullname: str) -> CodeType:
        code = self._sources.compile(file := Path(self.path))
        pin_lines(self.path, self._sources.read(file))
        return code

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return SourceFileLoader, (self.name, self.path)


def pin_lines(file: str, source: bytes) -> None:
    """Make tracebacks show these lines, whatever the file holds by then."""
    lines = [f"{line}\n" for line in decode_source(source).split("\n")]
    # With no time of change, the cache never checks the entry against the disk.
    linecache.cache[file] = (len(source), None, lines, file)
