"""The side of an operator that an attempt calls, and that a subclass overrides."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn, Self

from rayflow.model.values import RETURN_VALUE, Value
from rayflow.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred

if TYPE_CHECKING:
    from rayflow.sdk.context import Context
    from rayflow.sdk.triggers.base import BaseTrigger, StartTriggerArgs

FAIL_METHOD = "__fail__"
"""The `next_method` of a task whose trigger failed or timed out. Operators look for it by this name."""
TRIGGER_TIMEOUT = "Trigger timeout"


class Executable:
    overwrite_rtif_after_execution = False
    """Whether `execute` fills in a template field, so that they are recorded again after it."""
    stored_result: Value | None = None
    """What `execute` has returned, if it has that in its stored form already."""
    success_cause = ""
    """What `execute` has to tell a user of how it succeeded."""
    start_from_trigger = False
    start_trigger_args: StartTriggerArgs | None = None

    def prepare_for_execution(self) -> Self:
        """A copy for one attempt to render and change."""
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__.copy()
        return copy

    def pre_execute(self, context: Context) -> None:
        """Called just before `execute`."""

    def execute(self, context: Context) -> Any:
        """Do the task's work. What it returns is stored as the XCom `return_value`."""
        raise NotImplementedError(f"{type(self).__name__} has no execute(self, context) method; write one")

    def defer(
        self,
        *,
        trigger: BaseTrigger,
        method_name: str | None,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> NoReturn:
        """Free the worker until the trigger fires. Then a new process calls `method_name`, on the same try.

        It is called with the context, `kwargs` and `event`. Nothing that was set on `self` is kept.
        """
        raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        """Called in place of `execute` when a deferred task goes on."""
        arguments = next_kwargs or {}
        if next_method == FAIL_METHOD:
            error = arguments.get("error", "Unknown")
            raise (TaskDeferralTimeout if error == TRIGGER_TIMEOUT else TaskDeferralError)(error)
        return getattr(self, next_method)(context, **arguments)

    def post_execute(self, context: Context, result: Any = None) -> None:
        """Called just after `execute` has returned."""

    def on_kill(self) -> None:
        """Called when the task is stopped or times out, to end what it has started elsewhere."""

    @staticmethod
    def xcom_push(context: Context, key: str, value: Any) -> None:
        context["ti"].xcom_push(key=key, value=value)

    @staticmethod
    def xcom_pull(
        context: Context,
        task_ids: str | Sequence[str] | None = None,
        dag_id: str | None = None,
        key: str = RETURN_VALUE,
        include_prior_dates: bool | None = False,
    ) -> Any:
        return context["ti"].xcom_pull(task_ids, dag_id, key, include_prior_dates)
