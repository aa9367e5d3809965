"""Tasks that choose which of the tasks after them are skipped."""

from collections.abc import Iterable
from typing import Any

from rayflow.model.keys import UNMAPPED
from rayflow.model.requests import GetTasks
from rayflow.sdk import channel
from rayflow.sdk.context import Context, get_current_context
from rayflow.sdk.exceptions import AirflowException
from rayflow.sdk.log import LoggingMixin
from rayflow.sdk.names import suggest
from rayflow.sdk.node import Node
from rayflow.sdk.operator import BaseOperator

SKIP_KEY = "skipmixin_key"
"""The XCom under which Airflow records the choice."""


class SkipMixin(LoggingMixin):
    """Lets an operator skip tasks after it. The skips take effect when the operator succeeds."""

    def skip(self, *args: Any, tasks: Iterable[Node] | None = None, **where: Any) -> None:
        """Skip `tasks`.

        Airflow 3 calls it as `skip(ti, tasks)` and Airflow 2 as `skip(dag_run, execution_date, tasks)`.
        Only the tasks matter: the rest is always the running task's.
        """
        chosen = args[min(len(args), 3) - 1] if tasks is None else tasks
        if task_ids := [task.task_id for task in chosen]:
            self.log.info("Skipping %s", ", ".join(task_ids))
            get_current_context()["ti"].skip(task_ids, {SKIP_KEY: {"skipped": task_ids}})

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        """Skip the tasks just after this one, except those named and those that are after a named one."""
        task = ti.task
        named = _read_choice(branch_task_ids)
        for task_id in named:
            if not task.dag.has_task(task_id):
                hint = suggest(task_id, task.dag.task_dict)
                raise AirflowException(f"cannot branch to {task_id!r}: the DAG has no such task{hint}")
        if not task.downstream_task_ids:
            return
        followed = task.downstream_task_ids & {*named, *task.dag.reachable(named, upstream=False)}
        self.log.info("Following %s", ", ".join(sorted(followed)) or "no branch")
        unchosen = task.downstream_task_ids - followed
        if not (task.dag.dialect.branch_reaches_expanded or ti.is_mapped):
            if missed := _expanded(ti, unchosen):
                self.log.warning(
                    "As in Airflow 2.11, a branch does not skip %s, which is mapped and already expanded; "
                    "to have it skipped, put an empty task between them",
                    ", ".join(sorted(missed)),
                )
            unchosen -= missed
        ti.skip(unchosen, {SKIP_KEY: {"followed": sorted(followed)}})


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Context, branches_to_execute: str | Iterable[str] | None) -> Any:
        """Follow these tasks, and the first tasks of these groups."""
        groups = context["ti"].task.dag.task_group_dict
        task_ids = [
            task_id
            for name in _read_choice(branches_to_execute)
            for task_id in ([root.task_id for root in groups[name].roots] if name in groups else [name])
        ]
        self.skip_all_except(context["ti"], task_ids)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    """Subclass it and write `choose_branch`."""

    def choose_branch(self, context: Context) -> str | Iterable[str] | None:
        """The ids of the tasks or groups to follow."""
        raise NotImplementedError(f"{self.task_type} has no choose_branch(self, context) method; write one")

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, self.choose_branch(context))


def _expanded(ti: Any, task_ids: set[str]) -> set[str]:
    mapped = tuple(task_id for task_id in task_ids if ti.task.dag.get_task(task_id).expansions)
    records = channel.ask(GetTasks(ti.record.key.run, mapped)) if mapped else ()
    return {record.key.task_id for record in records if record.key.map_index != UNMAPPED}


def _read_choice(choice: object) -> list[str]:
    if choice is None:
        return []
    names: list[Any] = (
        list(choice) if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    )
    for name in names:
        if not isinstance(name, str):
            raise AirflowException(f"a branch must give a task id, a list of them or None, not {name!r}")
    return names
