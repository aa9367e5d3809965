"""What users have asked of the scheduler, and its answers."""

from datetime import UTC, datetime

import msgspec
from sqlalchemy import bindparam, select, update

from rayflow.model.commands import Command, TriggerRun
from rayflow.model.errors import RayflowError
from rayflow.model.records import CommandFinished
from rayflow.store import tables
from rayflow.store.columns import storable
from rayflow.store.database import Database
from rayflow.store.doorbell import Doorbell

_LONGEST_ID = 250
_COLUMNS = tables.command.c
_PENDING = select(_COLUMNS.id, _COLUMNS.body).where(tables.COMMAND_IS_PENDING).order_by(_COLUMNS.id)
_RESULT = select(_COLUMNS.error).where(_COLUMNS.id == bindparam("id"), _COLUMNS.finished)


class Commands:
    def __init__(self, database: Database, doorbell: Doorbell) -> None:
        self._database = database
        self._doorbell = doorbell

    def add(self, command: Command, token: str | None = None) -> int:
        """Commit the command, wake the scheduler, and return its id. A token is good for one command."""
        _check(command)
        [row] = self._database.change(
            self._database.insert(tables.command)
            .values(created_at=datetime.now(UTC), body=command, finished=False, token=token)
            .on_conflict_do_update(index_elements=["token"], set_={"token": token})
            .returning(tables.command.c.id, *self._doorbell.ring_with_statement("commands"))
        )
        self._doorbell.ring_after_commit("commands")
        return int(row.id)

    def withdraw(self, command_id: int, reason: str) -> None:
        """Keep a scheduler that starts later from carrying out a command that none has taken yet."""
        unfinished = (tables.command.c.id == command_id) & tables.COMMAND_IS_PENDING
        finish = update(tables.command).where(unfinished).values(finished=True, error=storable(reason))
        self._database.change(finish.returning(tables.command.c.id))

    def pending(self) -> list[tuple[int, Command]]:
        return [(row.id, msgspec.convert(row.body, Command)) for row in self._database.fetch(_PENDING)]

    def result(self, command_id: int) -> CommandFinished | None:
        rows = self._database.fetch(_RESULT, id=command_id)
        return CommandFinished(command_id, rows[0].error) if rows else None


def _check(command: Command) -> None:
    """Refuse what the scheduler could not read or commit, since it would meet it again at every start."""
    key = command.key if isinstance(command, TriggerRun) else None
    for kind, name in (("DAG", key.dag_id), ("run", key.run_id)) if key else ():
        if len(name) > _LONGEST_ID or storable(name) != name:
            raise RayflowError(
                f"the {kind} id {name[:60]!r} cannot be stored; use at most {_LONGEST_ID} characters of text"
            )
    try:
        msgspec.convert(msgspec.to_builtins(command, str_keys=True), Command)
    except (TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
        subject = f" for run {key.run_id}" if key else ""
        raise RayflowError(f"the request{subject} is not JSON: {error}") from None
