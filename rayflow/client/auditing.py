"""The audit entries of changes that are made from the command line."""

import getpass
from typing import Any

from rayflow.client import accounts
from rayflow.client.session import Receipt, Session
from rayflow.model import commands
from rayflow.model.commands import Command


def audit_command(session: Session, username: str, command: Command) -> None:
    for details in subjects(command):
        accounts.audit(session, username, str(command.__struct_config__.tag), **details)


def subjects(command: Command) -> list[dict[str, Any]]:
    """What it is about, with a `dag_id` if it bears on a DAG. Confs, params and extras may hold secrets."""
    match command:
        case commands.TriggerRun(key=key) | commands.CancelRun(key=key):
            return [{"dag_id": key.dag_id, "run_id": key.run_id}]
        case commands.SetRunState(key=key, state=state):
            return [{"dag_id": key.dag_id, "run_id": key.run_id, "state": state}]
        case commands.Respond(key=task, options=options):
            return [
                {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id, "options": options}
            ]
        case commands.ClearTasks(choices=choices) | commands.SetTaskStates(choices=choices):
            new = getattr(command, "state", None)
            return [
                {"dag_id": run.dag_id, "run_id": run.run_id, "choice": one, "state": new}
                for run, one in choices
            ]
        case (
            commands.PauseDag(dag_id=dag_id, paused=paused) | commands.TakeOver(dag_id=dag_id, paused=paused)
        ):
            return [{"dag_id": dag_id, "is_paused": paused}]
        case commands.DeleteDag(dag_id=dag_id):
            return [{"dag_id": dag_id}]
        case commands.StartBackfill(backfill=plan):
            return [{"dag_id": plan.dag_id, "from": plan.start, "to": plan.end}]
        case commands.CancelBackfill(backfill_id=backfill_id):
            return [{"backfill_id": backfill_id}]
        case commands.SetPool(pool=pool):
            return [{"pool_name": pool.name, "slots": pool.slots}]
        case commands.DeletePool(name=name):
            return [{"pool_name": name}]
        case commands.ReportAsset(emission=emission):
            return [{"asset": getattr(emission.asset, "key", emission.asset)}]
    return [{}]


def local_user() -> str:
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return "cli:unknown"


class AuditedSession(Session):
    """Another's store and instance, with each command that is posted through it put in the audit log."""

    def __init__(self, other: Session) -> None:
        vars(self).update(vars(other))

    def post(self, command: Command) -> Receipt:
        receipt = super().post(command)
        audit_command(self, local_user(), command)
        return receipt
