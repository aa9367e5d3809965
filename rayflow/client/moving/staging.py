"""The DAG files, read as they will be once Airflow's settings and secrets are here. Nothing is written."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rayflow.client.dags import searcher, unknown_dag
from rayflow.client.moving.configuration import Configuration, lacks_dag_folder
from rayflow.client.moving.installation import Installation
from rayflow.client.moving.report import Report
from rayflow.client.moving.secrets import choose_secrets
from rayflow.loader.folders import find_dag_files
from rayflow.loader.shipping import ship_file
from rayflow.model.code import Shipment
from rayflow.model.errors import LoadError, NotFoundError, RayflowError
from rayflow.model.requests import Request
from rayflow.model.secrets import Secret
from rayflow.model.spec import DagSpec
from rayflow.sdk.channel import using
from rayflow.services.git_source import GitSource
from rayflow.services.home import answer_about_secrets
from rayflow.settings import Settings
from rayflow.store import Store


@dataclass(frozen=True)
class StagedDag:
    spec: DagSpec
    version_id: str
    file: str
    """Below the DAG folder."""
    shipment: Shipment | None = None
    """`None` if the store has it."""


class Stage:
    answer: Callable[[Request[Any]], Any]
    """For requests about secrets, while it is set."""

    def __init__(
        self,
        airflow: Installation,
        secrets: list[Secret],
        store: Store,
        settings: Settings,
        dags_folder: Path | None,
        report: Report,
    ) -> None:
        if dags_folder is not None and not dags_folder.is_dir():
            raise RayflowError(f"{dags_folder} is not a folder; name the one that holds the DAG files")
        dags_folder = dags_folder and dags_folder.absolute()
        unset = lacks_dag_folder(settings)
        folder = dags_folder or (airflow.folder("dags") if unset else None)
        # A scheduler that has read files was given its folder in some other way.
        self.configuration = Configuration(
            airflow, settings, folder if unset and not store.dags.files() else None
        )
        self.settings = self.configuration.settings
        self.new_secrets, self._secrets = choose_secrets(secrets, store, report)
        self._named_folder = folder
        self.folder = folder or settings.dags_folder
        self.failures: list[LoadError] = []

    @contextlib.contextmanager
    def set(self) -> Iterator[None]:
        """In this block, and in forks of it, DAG code sees those settings and secrets."""
        with contextlib.ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rayflow-")))
            if (url := self.settings.dags_git_url) and self._named_folder is None:
                git = GitSource(url, self.settings.dags_git_ref, self.settings.dags_git_subdir, scratch)
                git.check_out(git.fetch() or "")
                self.folder = git.folder
            (scratch / "airflow.cfg").write_text(self.configuration.options_text(), encoding="utf-8")
            stack.enter_context(_variable("AIRFLOW_CONFIG", str(scratch / "airflow.cfg")))
            stack.enter_context(_warning_once(scratch / "warnings"))
            secrets = stack.enter_context(Store.in_memory())
            secrets.secrets.put(*self._secrets)
            self.answer = partial(answer_about_secrets, secrets)
            stack.enter_context(using(self.answer))
            yield

    def load(self) -> dict[str, StagedDag]:
        """Only while it is set. Each file is loaded in a process of its own."""
        settings, found = self.settings, dict[str, StagedDag]()
        for file in find_dag_files(self.folder, settings.airflow_version) if self.folder.is_dir() else ():
            try:
                shipment = ship_file(
                    file,
                    root=self.folder,
                    airflow_version=settings.airflow_version,
                    timeout=settings.load_timeout,
                ).shipment
            except LoadError as error:
                self.failures.append(error)
                continue
            path = file.relative_to(self.folder).as_posix()
            for version in shipment.versions:
                found.setdefault(
                    version.spec.dag_id, StagedDag(version.spec, version.identify(), path, shipment)
                )
        return found

    def why_absent(self) -> str:
        if self.failures:
            return f"no file that loads defines it; see those that do not with: rayflow check {self.folder}"
        return f"no file in {self.folder} defines it"


def chosen(known: Sequence[str], dag_ids: Sequence[str], pattern: str | None) -> list[str]:
    """Those of Airflow's DAGs that are named or that match; with neither, all."""
    if strangers := [dag_id for dag_id in dag_ids if dag_id not in known]:
        hint = str(unknown_dag(strangers[0], known, False)).rpartition("; ")[2]
        raise NotFoundError(f'Airflow has no DAG "{strangers[0]}"; {hint.replace("rayflow", "airflow")}')
    fits = searcher(pattern) if pattern is not None else lambda _: not dag_ids
    found = [dag_id for dag_id in known if dag_id in dag_ids or fits(dag_id)]
    if pattern is not None and not any(map(fits, known)):
        raise NotFoundError(f'no DAG of Airflow matches "{pattern}"')
    return found


@contextlib.contextmanager
def home_store(settings: Settings) -> Iterator[Store]:
    """For reading. An empty one stands in for a database file that is not there yet."""
    url = settings.database_url
    is_new = url.startswith("sqlite:///") and not Path(url.removeprefix("sqlite:///")).exists()
    with Store.in_memory() if is_new else Store.open(url, settings.home, settings.fernet_key) as store:
        yield store


@contextlib.contextmanager
def _warning_once(file: Path) -> Iterator[None]:
    """Each file's process loads the plugins, and would repeat what is wrong with them."""
    log, handler = logging.getLogger("rayflow.plugins"), logging.FileHandler(file, encoding="utf-8")
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True
        handler.close()
        for line in dict.fromkeys(file.read_text(encoding="utf-8").splitlines()):
            log.warning("%s", line)


@contextlib.contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
