"""An Airflow installation, found as Airflow itself finds it: by variables, then by `airflow.cfg`."""

import os
from pathlib import Path
from typing import Self

from rayflow.model.errors import RayflowError
from rayflow.sdk.configuration import Sections, read_sections
from rayflow.sdk.exceptions import AirflowConfigException
from rayflow.store.airflow import AirflowDatabase, History, Inventory


class Installation:
    def __init__(self, home: Path | None, database_url: str | None, fernet_key: str | None) -> None:
        """The URL and the key, if given, replace the configured ones."""
        self.home = home and home.expanduser().absolute()
        self.file = self.home and self.home / "airflow.cfg"
        self.options = _options(self.file, required=not database_url)
        self.fernet_key = fernet_key or self.option("core", "fernet_key")
        self._database = AirflowDatabase(
            database_url or self._database_url(), self.option("database", "sql_alchemy_schema") or None
        )
        self.version = self._database.version
        try:
            self.inventory, self.history = Inventory(self._database), History(self._database)
        except BaseException:
            self._database.close()
            raise

    def option(self, section: str, key: str) -> str:
        return self.options.get(section, {}).get(key, "").strip()

    def folder(self, name: str) -> Path | None:
        """`dags` or `plugins`, if this machine has it with something in it."""
        given = self.option("core", f"{name}_folder")
        # A home that was copied from another machine names the folders where they were there.
        places = [*([Path(given).expanduser()] if given else []), *([self.home / name] if self.home else [])]
        return next((place.absolute() for place in places if has_files(place)), None)

    def _database_url(self) -> str:
        if url := self.option("database", "sql_alchemy_conn") or self.option("core", "sql_alchemy_conn"):
            return url
        indirect = any(self.option("database", f"sql_alchemy_conn_{way}") for way in ("cmd", "secret"))
        if indirect or self.home is None:
            raise RayflowError(
                "Airflow's database is not named outright; give --airflow-home, or --database-url with the "
                "output of: airflow config get-value database sql_alchemy_conn"
            )
        return f"sqlite:///{self.home / 'airflow.db'}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def has_files(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def _options(file: Path | None, required: bool) -> Sections:
    options: Sections = {}
    if file is not None and file.is_file():
        try:
            options = read_sections(file)
        except AirflowConfigException as error:
            raise RayflowError(str(error)) from None
    elif file is not None and (required or not file.parent.is_dir()):
        raise RayflowError(f"{file} does not exist; name Airflow's home, or its database with --database-url")
    for name, value in os.environ.items():
        match name.lower().split("__", 2):
            case ["airflow", section, key]:
                options.setdefault(section, {})[key] = value
    return options
