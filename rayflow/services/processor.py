"""The DAG processor: it watches the folder, has files loaded, and tells the scheduler what they define."""

import contextlib
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import watchfiles

from rayflow.loader import FileReport
from rayflow.loader.folders import find_dag_files
from rayflow.loader.places import stamp
from rayflow.model.code import Shipment
from rayflow.model.commands import FileLoaded, SyncFiles
from rayflow.model.errors import RayflowError
from rayflow.model.secrets import Readings
from rayflow.services.answers import look_up
from rayflow.services.dag_folder import DagFolder
from rayflow.services.describers import LANES, DescribeError, Describers
from rayflow.services.git_source import GitSource
from rayflow.services.outages import patiently
from rayflow.services.reloads import Reloads
from rayflow.services.secret_readers import SecretReaders
from rayflow.settings import Settings
from rayflow.store import Store
from rayflow.worker.wire import Describe

log = logging.getLogger(__name__)

_SLOW_SECONDS = 0.25
"""A load that takes longer is likely to be waiting, so another may use its core."""
_BATCH_SECONDS = 0.3
_SWEEP_SECONDS = 10
"""For what sends no event: a network file system, a link, a file outside the folder."""
_SHAPES_THE_FOLDER = (".py", ".zip", ".airflowignore", "rayflow.toml")
FOLDER = "."
"""The path under which trouble with the folder as a whole is reported."""


class Processor:
    def __init__(self, store: Store, settings: Settings, *, whole_folder: bool = False) -> None:
        self._store = store
        self._settings = settings
        self._whole_folder = whole_folder
        self._git = None
        if settings.dags_git_url:
            place = (settings.dags_git_url, settings.dags_git_ref, settings.dags_git_subdir)
            self._git = GitSource(*place, settings.home)
        self.root = self._git.folder if self._git else settings.dags_folder
        self._folder = DagFolder(store.dags.all(), store.dags.files())
        self._reloads = Reloads(settings.reload_interval)
        self._secret_readers = SecretReaders(store)
        self._chores: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._present: set[str] = set()
        self._due: dict[str, None] = {}
        self._loading: dict[str, float] = {}
        self._news: dict[str, FileLoaded | None] = {}
        """`None` for a file that is gone."""
        self._shipments: list[Shipment] = []
        self._sent_at = self._swept_at = time.monotonic()
        self._folder_stamps: dict[Path, object] = {}
        self._scanned = False
        self.last_command: int | None = None
        self.caught_up = threading.Event()
        """Set once each file that was there at the start has been loaded, or has proved slow."""

    def run(self) -> None:
        describers = Describers(partial(look_up, self._store))
        watcher = threading.Thread(target=self._follow_git if self._git else self._watch, daemon=True)
        watcher.start()
        with ThreadPoolExecutor(LANES) as pool, contextlib.closing(describers):
            while not self._stopping.is_set():
                self._do_chores()
                for path in self._choose():
                    pool.submit(self._load, describers, path, self._request(path))
                self._send_news()
        if not self._git:
            watcher.join()

    def stop(self) -> None:
        self._stopping.set()
        self._chores.put(lambda: None)

    def _do_chores(self) -> None:
        """Other threads hand their findings to this one, so that all state has one owner."""
        busy = self._due or self._news or not self.caught_up.is_set()
        with contextlib.suppress(queue.Empty):
            self._chores.get(timeout=_SLOW_SECONDS / 4 if busy else 1)()
            while True:
                self._chores.get_nowait()()
        if self._scanned and time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            self._sweep()
        self._want(self._secret_readers.take_outdated())

    def _watch(self) -> None:
        while not self._stopping.is_set():
            self._chores.put(self._scan)
            try:
                batches = watchfiles.watch(
                    self.root,
                    watch_filter=lambda _, path: "/.git/" not in path and "/__pycache__" not in path,
                    debounce=300,
                    step=30,
                    stop_event=self._stopping,
                    rust_timeout=500,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                )
                for number, changes in enumerate(batches):
                    if number == 0:  # For what changed while the watches were being set.
                        self._chores.put(self._sweep)
                    if changes:
                        self._chores.put(partial(self._changed, {path for _, path in changes}))
            except OSError as error:  # No folder, or no watches left.
                log.debug("cannot watch %s: %s", self.root, error)
                self._stopping.wait(_SWEEP_SECONDS)

    def _follow_git(self) -> None:
        assert self._git is not None
        while not self._stopping.is_set():
            try:
                if commit := self._git.fetch():
                    self._git.check_out(commit)
                    log.info("the DAG folder is at commit %s", commit)
                self._chores.put(self._scan)
                self._chores.put(self._sweep)
            except RayflowError as error:
                self._chores.put(partial(self._folder_failed, error))
            self._stopping.wait(self._settings.dags_git_interval)

    def _changed(self, paths: set[str]) -> None:
        # A file that loaded says what it depends on. Anything else may add or remove a file, or mend one.
        known = {f"{self.root}/{path}": path for path in self._present}
        unknown = [path for path in paths if path not in known or not Path(path).exists()]
        if any(path.endswith(_SHAPES_THE_FOLDER) or not Path(path).is_file() for path in unknown):
            self._scan()
        if any(path.endswith(_SHAPES_THE_FOLDER) for path in paths):
            self._want(self._folder.failing())
        if any(path.endswith("rayflow.toml") for path in paths):
            self._want(self._present)
        readers = {reader for path in paths for reader in self._readers(path)}
        self._want(reader for reader in readers if self._is_stale(reader))
        self._want(known[path] for path in paths if path in known)

    def _readers(self, path: str) -> set[str]:
        return self._folder.readers_of(path) | self._folder.readers_of(os.path.dirname(path))  # noqa: PTH120

    def _is_stale(self, path: str) -> bool:
        return any(stamp(Path(name)) != known for name, known in self._folder.stamps(path).items())

    def _sweep(self) -> None:
        self._swept_at = time.monotonic()
        self._want(path for path in self._present if self._is_stale(path))
        if not self._git and any(stamp(folder) != known for folder, known in self._folder_stamps.items()):
            self._scan()

    def _scan(self) -> None:
        folders = {self.root, *((self.root / path).parent for path in self._present)}
        self._folder_stamps = {folder: stamp(folder) for folder in folders}
        try:
            files = find_dag_files(self.root, self._settings.airflow_version)
        except RayflowError as error:  # A folder that is out of reach has not lost its DAGs.
            self._folder_failed(error)
            return
        found = {file.relative_to(self.root).as_posix() for file in files}
        added, self._present = found - self._present, found
        for path in self._folder.paths() - found:
            self._due.pop(path, None)
            self._reloads.forget(path)
            self._secret_readers.note(path, {})
            self._want(self._folder.remove(path))
            self._news[path] = None
        self._want(added)
        self._scanned = True

    def _folder_failed(self, error: RayflowError) -> None:
        self._tell(FOLDER, self._folder.failed(FOLDER, str(error), ""))
        self._scanned = True

    def _want(self, paths: Iterable[str]) -> None:
        self._due.update(dict.fromkeys(sorted(path for path in paths if path in self._present)))

    def _choose(self) -> list[str]:
        now = time.monotonic()
        if not (self._due or self._loading):
            self._want(self._reloads.take(now))
        quick = sum(now - started < _SLOW_SECONDS for started in self._loading.values())
        # Two for each core, so that the cores have work while this thread writes to the database.
        room = min(2 * (os.cpu_count() or 1) - quick, LANES - len(self._loading))
        chosen: list[str] = []
        # The latest first, so that an edit does not wait behind the first reading of a large folder.
        for path in reversed(self._due) if self.caught_up.is_set() else self._due:
            if len(chosen) >= room:
                break
            if path not in self._loading:
                chosen.append(path)
        for path in chosen:
            del self._due[path]
            self._loading[path] = now
        return chosen

    def _request(self, path: str) -> Describe:
        return Describe(
            file=str(self.root / path),
            root=str(self.root),
            # A version that was once known stays when an edit removes the proof.
            airflow_version=self._settings.airflow_version or self._folder.known_version(path),
            timeout=self._settings.load_timeout,
            memory=self._settings.load_memory,
            whole_folder=self._whole_folder,
        )

    def _load(self, describers: Describers, path: str, request: Describe) -> None:
        result: FileReport | Exception
        readings: Readings = {}
        try:
            result = describers.describe(request, readings)
        except Exception as error:
            result = error
        self._chores.put(partial(self._loaded, path, result, readings))

    def _loaded(self, path: str, result: FileReport | Exception, readings: Readings) -> None:
        now = time.monotonic()
        seconds = now - self._loading.pop(path)
        if path not in self._present:
            return
        self._secret_readers.note(path, readings)
        self._reloads.note(path, now, seconds, pure=isinstance(result, FileReport) and result.pure)
        if isinstance(result, Exception):
            error, details = result.args if isinstance(result, DescribeError) else (repr(result), "")
            self._tell(path, self._folder.failed(path, error, details))
            return
        news, freed = self._folder.loaded(path, result)
        self._want(freed)
        if news is not None:
            self._shipments.append(result.shipment)
        self._tell(path, news)

    def _tell(self, path: str, news: FileLoaded | None) -> None:
        if news is None:
            return
        if news.file.error:
            log.warning("%s", news.file.error)
        earlier = self._news.get(path)
        if news.dags is None and earlier is not None:  # The last good DAGs must still get there.
            news = FileLoaded(news.file, earlier.dags)
        self._news[path] = news

    def _send_news(self) -> None:
        now = time.monotonic()
        resting = not self._due and all(now - started > _SLOW_SECONDS for started in self._loading.values())
        if self._news and (resting or now > self._sent_at + _BATCH_SECONDS):
            command = SyncFiles(
                loaded=tuple(news for news in self._news.values() if news is not None),
                removed=tuple(path for path, news in self._news.items() if news is None),
            )
            patiently(lambda: self._store.code.put_many(self._shipments))
            self.last_command = patiently(lambda: self._store.commands.add(command))
            self._news, self._shipments, self._sent_at = {}, [], now
        if self._scanned and not self._due and all(now - each > 5 for each in self._loading.values()):
            self.caught_up.set()
