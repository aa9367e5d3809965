"""An attempt's two ends of a wait: leaving the worker, and going on after the wake-up."""

from datetime import UTC, datetime, timedelta
from typing import Any

from rayflow.model.states import TaskState
from rayflow.model.waits import Approval, Deferral, Until, WaitRecord
from rayflow.sdk import values
from rayflow.sdk.context import Context
from rayflow.sdk.exceptions import (
    AirflowException,
    AirflowRescheduleException,
    AirflowSkipException,
    TaskDeferralError,
    TaskDeferred,
)
from rayflow.sdk.executable import FAIL_METHOD, TRIGGER_TIMEOUT
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.timezone import convert_to_utc, plain_utc
from rayflow.sdk.triggers.storing import awaited_of, find_trigger, stored

_CENTURY = timedelta(days=36500)
"""Users write `timedelta.max` for "never", which no date can hold."""


def deferral_of(task: BaseOperator, signal: TaskDeferred | AirflowRescheduleException) -> Deferral:
    """Raises `TaskDeferralError` if the task could not be resumed."""
    if isinstance(signal, AirflowRescheduleException):
        return Deferral(awaited=Until(plain_utc(convert_to_utc(signal.reschedule_date))), mode="reschedule")
    if signal.method_name and not hasattr(task, signal.method_name):
        raise TaskDeferralError(f"{task.task_type} defers to its method {signal.method_name!r}, but has none")
    return Deferral(
        awaited=signal.trigger if isinstance(signal.trigger, Approval) else awaited_of(signal.trigger),
        method=signal.method_name or "",
        arguments=stored("the kwargs of defer()", signal.kwargs) if signal.kwargs else None,
        deadline=None if signal.timeout is None else datetime.now(UTC) + min(signal.timeout, _CENTURY),
        mode=signal.mode,
    )


def start_from_trigger(task: BaseOperator) -> None:
    """Defer at once if the task says so. An argument that is also a template field comes rendered."""
    if task.start_from_trigger and (start := task.start_trigger_args):
        arguments = {
            name: getattr(task, name) if name in task.template_fields else value
            for name, value in (start.trigger_kwargs or {}).items()
        }
        trigger = find_trigger(start.trigger_cls)(**arguments)
        task.defer(
            trigger=trigger, method_name=start.next_method, kwargs=start.next_kwargs, timeout=start.timeout
        )


def resume(task: BaseOperator, context: Context, wait: WaitRecord) -> Any:
    deferral, wakeup = wait.deferral, wait.wakeup
    assert wakeup is not None and deferral.method is not None
    if wakeup.event is None:
        error = TRIGGER_TIMEOUT if wakeup.timed_out else wakeup.error
        return task.resume_execution(FAIL_METHOD, {"error": error}, context)
    event = values.decode(wakeup.event)
    if wakeup.ends_as is not None:
        return _end_as(wakeup.ends_as, event, context)
    if not deferral.method:
        raise TaskDeferralError("its trigger fired, but defer() was given no method_name to go on with")
    arguments = values.decode(deferral.arguments) if deferral.arguments else {}
    return task.resume_execution(deferral.method, arguments | {"event": event}, context)


def _end_as(state: TaskState, xcoms: dict[str, Any], context: Context) -> Any:
    result = xcoms.pop("return_value", None) if state is TaskState.SUCCESS else None
    for key, value in xcoms.items():
        context["ti"].xcom_push(key, value)
    if state is TaskState.SKIPPED:
        raise AirflowSkipException("its trigger skipped it")
    if state is TaskState.FAILED:
        raise AirflowException("its trigger failed it")
    return result
