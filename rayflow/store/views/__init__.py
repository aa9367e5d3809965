"""The queries behind the web pages. Each reads through an index, and no more than a screen needs."""

from rayflow.store.database import Database
from rayflow.store.logs import Logs
from rayflow.store.views.changes import Changes
from rayflow.store.views.log_ranges import LogRanges
from rayflow.store.views.runs import RunViews
from rayflow.store.views.tasks import TaskViews
from rayflow.store.views.waiting import Waiting


class Views:
    def __init__(self, database: Database, logs: Logs) -> None:
        self.runs = RunViews(database)
        self.tasks = TaskViews(database)
        self.logs = LogRanges(database, logs)
        self.changes = Changes(database)
        self.waiting = Waiting(database)
