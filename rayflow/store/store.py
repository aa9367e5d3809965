"""The store's parts, put together for each kind of database."""

from pathlib import Path
from typing import Self

from sqlalchemy import insert

from rayflow.model.errors import RayflowError
from rayflow.store import tables
from rayflow.store.accounts import Accounts
from rayflow.store.assets import Assets
from rayflow.store.blobs import Blobs
from rayflow.store.cipher import KEY_FILE, Cipher
from rayflow.store.code import Codebase
from rayflow.store.commands import Commands
from rayflow.store.dags import Dags
from rayflow.store.database import Database
from rayflow.store.doorbell import Channel, Doorbell, Listener, PipeDoorbell, PostgresDoorbell
from rayflow.store.entries import Entries
from rayflow.store.imports import Imports
from rayflow.store.journal import Journal
from rayflow.store.leader import Leader
from rayflow.store.listings import Listings
from rayflow.store.logs import LogFiles, LogRows, Logs
from rayflow.store.notes import Notes
from rayflow.store.runs import Runs
from rayflow.store.schema import migrate
from rayflow.store.secret_rotation import rotate
from rayflow.store.secrets import Secrets
from rayflow.store.services import Services
from rayflow.store.upkeep import Upkeep
from rayflow.store.values import ValueChunks, ValueFiles, ValueShelf
from rayflow.store.views import Views


class Store:
    """Any thread may use it. Every call raises `DatabaseUnavailableError` during an outage."""

    def __init__(self, database: Database, logs: Logs, shelf: ValueShelf, doorbell: Doorbell) -> None:
        self._database = database
        self._doorbell = doorbell
        self.cipher = database.cipher
        self.is_in_memory = not (database.is_postgres or database.file)
        self.secrets = Secrets(database)
        self.leader = Leader(database)
        self.services = Services(database)
        self.journal = Journal(database, logs, shelf, doorbell)
        self.commands = Commands(database, doorbell)
        self.code = Codebase(database)
        self.runs = Runs(database, shelf)
        self.blobs = Blobs(shelf)
        self.entries = Entries(database, shelf)
        self.dags = Dags(database)
        self.assets = Assets(database)
        self.upkeep = Upkeep(database, self.runs, logs)
        self.imports = Imports(database, shelf)
        self.accounts = Accounts(database)
        self.listings = Listings(database)
        self.notes = Notes(database)
        self.views = Views(database, logs)
        self.logs = logs

    @classmethod
    def open(cls, database_url: str, home: Path, fernet_key: str | None = None) -> Self:
        """Make the home if it is missing, and migrate the database if it is old."""
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise RayflowError(
                f"the home {home} cannot be made: {error.strerror}; set RAYFLOW_HOME to a writable folder"
            ) from None
        database = Database.at(database_url)
        database.cipher = Cipher(fernet_key, home / KEY_FILE)
        try:
            migrate(database)
        except BaseException:
            database.engine.dispose()
            raise
        if database.is_postgres:
            return cls(database, LogRows(database), ValueChunks(database), PostgresDoorbell(database))
        logs = LogFiles(database, home / "logs")
        return cls(database, logs, ValueFiles(home / "values"), PipeDoorbell(home / "doorbell"))

    @classmethod
    def in_memory(cls) -> Self:
        """A store that touches no file, and is gone when it is closed."""
        database = Database.in_memory()
        database.cipher = Cipher()
        with database.transaction() as connection:
            tables.metadata.create_all(connection, checkfirst=False)
            connection.execute(insert(tables.leader).values((1, 0, None, "", 0, 0, 0)))
        return cls(database, LogRows(database), ValueChunks(database), Doorbell())

    def rotate_key(self) -> int:
        """Encrypt everything again with the newest key, and say how many values that was."""
        return rotate(self._database)

    def listen(self, channel: Channel) -> Listener:
        """`commands` rings for a new command; `runs`, for a finished command or run."""
        with self._database.reporting_outages():
            return self._doorbell.listen(channel)

    def close(self) -> None:
        self._doorbell.close()
        self.journal.close()
        self.logs.close()
        self._database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
