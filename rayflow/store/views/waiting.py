"""How many task instances wait, and for what."""

from sqlalchemy import func, select, tuple_

from rayflow.model.states import TaskState
from rayflow.store.database import Database
from rayflow.store.tables import RUN_IS_ACTIVE, dag_run, task_instance

_WAITING = (
    TaskState.SCHEDULED,
    TaskState.QUEUED,
    TaskState.UP_FOR_RETRY,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
)
_TELLING_LENGTH = 60


class Waiting:
    def __init__(self, database: Database) -> None:
        self._fetch = database.fetch

    def counts(self) -> list[tuple[TaskState, str, int]]:
        """By state, and by how the cause begins."""
        task = task_instance.c
        active = select(*dag_run.primary_key).where(RUN_IS_ACTIVE)
        rows = (
            select(task.state, func.substr(task.cause, 1, _TELLING_LENGTH).label("cause"))
            .where(tuple_(task.dag_id, task.run_id).in_(active), task.state.in_(_WAITING))
            .subquery()
        )
        groups = self._fetch(select(*rows.c, func.count()).group_by(*rows.c))
        return [(TaskState(state), cause, count) for state, cause, count in groups]
