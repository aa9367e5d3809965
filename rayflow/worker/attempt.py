"""One attempt at a task, in the calling process: context, rendering, `execute`, outcome."""

import math
import os
import pwd
from datetime import UTC, datetime
from types import GeneratorType
from typing import Any

from msgspec.structs import replace

from rayflow.model.jobs import Attempt, Ending, Outcome
from rayflow.model.requests import Ask
from rayflow.model.states import TaskState
from rayflow.model.waits import WaitRecord
from rayflow.sdk import channel, listeners
from rayflow.sdk.callbacks import callback_moments, callbacks_of
from rayflow.sdk.context import Context, context_variables, running
from rayflow.sdk.dag import DAG
from rayflow.sdk.dag_run import DagRun
from rayflow.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTerminated,
    AirflowTaskTimeout,
    TaskDeferred,
)
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.retry_policy import RetryAction
from rayflow.sdk.task_instance import TaskInstance
from rayflow.worker.callbacks import call_each
from rayflow.worker.context import task_context
from rayflow.worker.deferring import deferral_of, resume, start_from_trigger
from rayflow.worker.failures import describe_failure, show, storable
from rayflow.worker.interruptions import Interruptions
from rayflow.worker.memento import write_memento
from rayflow.worker.rendering import describe_fields, map_label, render
from rayflow.worker.results import store_links, store_result


def run_attempt(dag: DAG, attempt: Attempt, ask: Ask) -> Outcome:
    """Nothing that user code raises comes out of this, except `KeyboardInterrupt`."""
    started_at = datetime.now(UTC)
    original = dag.task_dict.get(attempt.task.key.task_id)
    if original is None:
        cause = f"the DAG, loaded again, no longer has the task {attempt.task.key.task_id!r}"
        show(f"{cause}\n")
        return Outcome(ending=Ending.FAILED, cause=cause, started_at=started_at, ended_at=started_at)
    instance = _instance(original, attempt)
    with channel.using(ask), _Surroundings() as surroundings:
        try:
            outcome, error = _Try(instance, surroundings, attempt.wait).run(attempt.timeout)
            memento = write_memento(error, original, instance.task) if callback_moments(original) else b""
        finally:
            instance.task.restore_nested_templates()
    return replace(outcome, started_at=started_at, ended_at=datetime.now(UTC), memento=memento)


def render_task(dag: DAG, attempt: Attempt, ask: Ask) -> str:
    """The task's template fields, rendered in full, as a JSON object. The task is not run.

    Raises what rendering does.
    """
    instance = _instance(dag.get_task(attempt.task.key.task_id), attempt)
    with channel.using(ask), _Surroundings() as surroundings:
        try:
            surroundings.publish(context := task_context(instance))
            render(instance, context)
            return describe_fields(instance.task, math.inf) or "{}"
        finally:
            instance.task.restore_nested_templates()


def _instance(task: BaseOperator, attempt: Attempt) -> TaskInstance:
    run = DagRun(task.dag, attempt.run)
    instance = TaskInstance(task.prepare_for_execution(), run, attempt.task, attempt.inputs)
    instance.state = TaskState.RUNNING
    return instance


class _Surroundings:
    """What an attempt sets for the whole process. It is put back, since `dag.test()` goes on in this one."""

    def __enter__(self) -> "_Surroundings":
        self._depth = len(running)
        self._environment = _raw_environment().copy()
        return self

    def publish(self, context: Context) -> None:
        running.append(context)
        for name, value in context_variables(context).items():
            os.environ[name] = value

    def __exit__(self, *exception: object) -> None:
        del running[self._depth :]
        now = _raw_environment()
        for name in now.keys() - self._environment.keys():
            del os.environb[name]
        if now != self._environment:
            os.environb.update(self._environment)


def _raw_environment() -> dict[bytes, bytes]:
    # The public view decodes every variable, which would cost more than the rest of a short attempt.
    return os.environb._data  # type: ignore[attr-defined, no-any-return]


class _Try:
    def __init__(self, instance: TaskInstance, surroundings: _Surroundings, wait: WaitRecord | None) -> None:
        self._wait = wait
        self._instance = instance
        self._surroundings = surroundings
        self._context: Context | None = None
        self._rendered = ""

    def run(self, timeout: float | None) -> tuple[Outcome, BaseException | None]:
        outcome, error = self._guarded(timeout)
        if outcome.ending is Ending.FAILED and error is not None:
            outcome = self._by_policy(outcome, error)
        outcome = replace(outcome, rendered=self._rendered, map_label=self._label())
        if outcome.ending is not Ending.WAITS:
            _announce(self._instance, outcome, error)
        return outcome, error

    def _guarded(self, timeout: float | None) -> tuple[Outcome, BaseException | None]:
        interruptions = Interruptions(timeout, self._kill)
        try:
            with interruptions:
                outcome = self._perform_or_wait()
            if interruptions.terminated:
                raise AirflowTaskTerminated("the task was told to stop (SIGTERM), and went on to its end")
            return outcome, None
        except BaseException as error:
            if isinstance(error, AirflowTaskTimeout | KeyboardInterrupt) and not interruptions.terminated:
                self._kill()
            if isinstance(error, KeyboardInterrupt):
                raise
            return _ended_by(error, interruptions.terminated), error
        finally:
            interruptions.restore()

    def _kill(self) -> None:
        call_each("on_kill", [self._instance.task.on_kill])

    def _perform_or_wait(self) -> Outcome:
        try:
            return self._perform()
        except (TaskDeferred, AirflowRescheduleException) as signal:
            leaving = signal
        return Outcome(ending=Ending.WAITS, deferral=deferral_of(self._instance.task, leaving))

    def _perform(self) -> Outcome:
        instance = self._instance
        context = self._context = task_context(instance)
        if wait := self._wait:
            context["task_reschedule_count"] = wait.reschedules
        self._surroundings.publish(context)
        listeners.notify("on_task_instance_running", previous_state=TaskState.QUEUED, task_instance=instance)
        try:
            render(instance, context)
        finally:
            self._rendered = describe_fields(instance.task)
        # A task's own arguments may take the place of any key of the context.
        task, events = instance.task, context["outlet_events"]
        if wait is None:
            start_from_trigger(task)
        # A sensor that pokes is one call to its author, even where the engine held its wait.
        if wait is None or wait.deferral.mode != "poke":
            _before(task, context)
        try:
            result = _execute(task, context, wait)
        finally:
            if task.overwrite_rtif_after_execution:
                self._rendered = describe_fields(task)
        if isinstance(result, GeneratorType):
            result = events.drain(result)
        xcoms, length = store_result(instance, result)
        if task._post_execute_hook is not None:
            task._post_execute_hook(context, result)
        task.post_execute(context, result)
        return Outcome(
            ending=Ending.SUCCESS,
            cause=task.success_cause,
            xcoms=xcoms | store_links(instance),
            output_length=length,
            skips=tuple(sorted(map(str.__str__, instance.skips))),
            emissions=events.emissions(task.outlets) if task.outlets else (),
        )

    def _label(self) -> str | None:
        """A label that cannot be made is logged. It changes no result."""
        labels: list[str | None] = []
        if (context := self._context) is not None and context.get("map_index_template"):
            call_each("map_index_template", [lambda: labels.append(map_label(context))])
        return labels[0] if labels else None

    def _by_policy(self, outcome: Outcome, error: BaseException) -> Outcome:
        """If the policy itself fails, that is logged and the task's own settings hold."""
        instance, decided = self._instance, [outcome]
        if (policy := instance.task.retry_policy) is None:
            return outcome

        def decide() -> None:
            decision = policy.evaluate(error, instance.try_number, instance.max_tries, self._context)
            cause = storable(f"{outcome.cause} ({decision.reason})") if decision.reason else outcome.cause
            if decision.action is RetryAction.FAIL:
                decided.append(replace(outcome, ending=Ending.FATAL, cause=cause))
            elif decision.action is RetryAction.RETRY:
                delay = None if decision.retry_delay is None else decision.retry_delay.total_seconds()
                decided.append(replace(outcome, retry_delay=delay, cause=cause))

        call_each("retry_policy", [decide])
        return decided[-1]


def _before(task: BaseOperator, context: Context) -> None:
    if task.run_as_user and task.run_as_user != (user := pwd.getpwuid(os.geteuid()).pw_name):
        raise AirflowFailException(
            f"run_as_user is {task.run_as_user!r}, but this worker runs as {user!r}; "
            "give the task a queue that nodes running as that user serve"
        )
    if task._pre_execute_hook is not None:
        task._pre_execute_hook(context)
    task.pre_execute(context)
    if task.on_execute_callback:
        call_each("on_execute_callback", callbacks_of(task, "execute"), context)


def _execute(task: BaseOperator, context: Context, wait: WaitRecord | None) -> Any:
    try:
        if wait is not None and wait.deferral.method is not None:
            return resume(task, context, wait)
        return task.execute(context)
    except SystemExit as exit_:
        if exit_.code or task.dag.dialect.exit_zero_fails:
            raise
        return None


def _announce(instance: TaskInstance, outcome: Outcome, error: BaseException | None) -> None:
    if outcome.ending in (Ending.SUCCESS, Ending.SKIPPED):
        event, instance.state = str(outcome.ending), TaskState(outcome.ending)
    else:
        goes_on = outcome.ending is Ending.FAILED and instance.is_eligible_to_retry()
        event, instance.state = "failed", TaskState.UP_FOR_RETRY if goes_on else TaskState.FAILED
    listeners.notify(
        f"on_task_instance_{event}", previous_state=TaskState.RUNNING, task_instance=instance, error=error
    )


def _ended_by(error: BaseException, terminated: bool) -> Outcome:
    cause, traceback = describe_failure(error)
    if isinstance(error, AirflowSkipException) and not terminated:
        show(f"Skipped: {cause}\n")
        return Outcome(ending=Ending.SKIPPED, cause=cause)
    show(traceback)
    is_fatal = isinstance(error, AirflowFailException | AirflowSensorTimeout)
    return Outcome(ending=Ending.FATAL if is_fatal else Ending.FAILED, cause=cause, traceback=traceback)
