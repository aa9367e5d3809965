"""Chooses the files that travel with a DAG.

Code and templates always do: up to 16 MiB each, 128 MiB and 20,000 files in all. Other files do while they
fit those limits, and are otherwise found only where the original folder exists.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from rayflow.loader import surroundings
from rayflow.loader.places import Stamp, absolute, is_file, stamp, walk
from rayflow.loader.sources import LARGEST_FILE, read_file
from rayflow.model.code import Bundle, digest
from rayflow.model.errors import LoadError
from rayflow.sdk.dag import DAG
from rayflow.sdk.templates import template_leaves

LARGEST_BUNDLE = 128 * 1024 * 1024
MOST_FILES = 20_000
LAYOUT = ".rayflow/layout.json"

_INCLUDE = re.compile(rb"""\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["']""")
_LONGEST_PATH = 1024


class Layout(Struct, frozen=True):
    """It is in a bundle whose DAG folder is not simply its origin."""

    import_folders: tuple[str, ...]
    """Below the origin; the DAG folder is the first."""
    python: str | None = None
    """The version that made the pickle, if there is one."""
    plugins: str | None = None
    config: str | None = None


class Packer:
    def __init__(self, root: Path, around: surroundings.Surroundings | None = None) -> None:
        self.root = root
        self._around = around or surroundings.find(root)
        self.files: dict[Path, bytes] = {}
        self.stamps: dict[Path, Stamp] = {}
        """Of the files that were read here, rather than given."""
        self.left_out: list[Path] = []
        self._size = 0

    def add(self, file: Path, content: bytes | None = None) -> None:
        if file in self.files:
            return
        if content is None:
            self.stamps[file] = stamp(file)
            content = read_file(file)
        if not self._fits(len(content)):
            limit = f"{LARGEST_BUNDLE >> 20} MiB or {MOST_FILES:,} files"
            raise LoadError(str(file), None, f"it takes the DAG's code and templates past {limit}")
        self.files[file] = content
        self._size += len(content)

    def offer(self, file: Path) -> None:
        """Add a file that a task may need, unless it is hidden, elsewhere, unreadable or too large."""
        if file in self.files or not (self._is_visible(file) and is_file(file)):
            return
        with suppress(OSError, LoadError):
            size = file.stat().st_size
            if size <= LARGEST_FILE and self._fits(size):
                self.add(file)
                return
        self.left_out.append(file)

    def add_templates(self, dag: DAG) -> None:
        """The template files that its tasks name, and those that these include."""
        folders = [absolute(folder) for folder in (dag.folder, *dag.template_searchpath)]
        names: list[str] = []
        for task in dag.tasks:
            for text in template_leaves(task):
                if isinstance(text, str):
                    names += [text] if task.names_file(text) else _included(text.encode(errors="replace"))
        seen: set[str] = set()
        for name in names:
            # Jinja takes every name as relative, and refuses those that lead upward.
            if name in seen or ".." in name.split("/"):
                continue
            seen.add(name)
            if file := next(filter(is_file, (folder / name.lstrip("/") for folder in folders)), None):
                self.add(file)
                names += _included(self.files[file])

    def offer_named(self, strings: Iterable[str], folders: Iterable[Path]) -> None:
        """Offer the files that these strings name, alone or joined as in `here / "data" / "rows.csv"`."""
        paths: dict[str, set[str]] = {}
        for text in strings:
            if len(text) < _LONGEST_PATH and (name := text.strip().removeprefix("./").strip("/")):
                paths.setdefault(name.partition("/")[0], set()).add(name)
        pending, seen = list(dict.fromkeys([self.root, *folders])), set()
        for folder in pending:
            with suppress(OSError, ValueError):
                if not self._is_visible(folder) or not folder.is_dir() or folder.resolve() in seen:
                    continue
                seen.add(folder.resolve())
                # Not by listing the folder, which may hold thousands of files that each come here.
                firsts = [first for first in paths if first != "." and os.path.lexists(f"{folder}/{first}")]
                for name in sorted(name for first in firsts for name in paths[first]):
                    pending.append(absolute(folder / name))
                    self.offer(pending[-1])

    def offer_folder(self) -> None:
        """Offer every file of the DAG folder, modules first, since any of them may be imported."""
        files: list[Path] = []
        for _, found in walk(self.root, enter=self._is_visible):
            files += filter(self._is_visible, found)
            if len(files) > MOST_FILES:
                raise LoadError(
                    str(self.root), None, f"it has over {MOST_FILES:,} files; keep data out of the DAG folder"
                )
        for file in sorted(files, key=lambda file: file.suffix != ".py"):
            self.offer(file)

    def pack(
        self,
        import_folders: Sequence[Path] = (),
        extra: dict[str, bytes] | None = None,
        python: str | None = None,
    ) -> tuple[Bundle, dict[str, bytes]]:
        """The bundle, and its contents by digest."""
        # Modules and templates may lie outside the DAG folder, as in `../include`.
        around = [
            folder if folder and any(file.is_relative_to(folder) for file in self.files) else None
            for folder in self._around
        ]
        places = {self.root, *import_folders, *filter(None, around), *(file.parent for file in self.files)}
        origin = Path(os.path.commonpath(places))
        named = {file.relative_to(origin).as_posix(): content for file, content in self.files.items()}
        folders = [folder.relative_to(origin).as_posix() for folder in (self.root, *import_folders)]
        if folders != ["."] or python or any(around):
            plugins, config = (one.relative_to(origin).as_posix() if one else None for one in around)
            named[LAYOUT] = msgspec.json.encode(
                Layout(tuple(dict.fromkeys(folders)), python, plugins, config)
            )
        named |= extra or {}
        digests = {name: digest(named[name]) for name in sorted(named)}
        return Bundle(str(origin), digests), {digests[name]: content for name, content in named.items()}

    def _fits(self, size: int) -> bool:
        return self._size + size <= LARGEST_BUNDLE and len(self.files) < MOST_FILES

    def _is_visible(self, path: Path) -> bool:
        if not path.is_relative_to(self.root):
            return False
        return all(part[0] != "." and part.isprintable() for part in path.relative_to(self.root).parts)


def _included(template: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _INCLUDE.findall(template)]
