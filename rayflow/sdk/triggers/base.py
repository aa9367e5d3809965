"""Airflow's deferral protocol: triggers, and the events that they yield."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from rayflow.model.states import TaskState
from rayflow.model.waits import Awaited
from rayflow.sdk.log import LoggingMixin


@dataclass
class StartTriggerArgs:
    """With `start_from_trigger`, what a task defers to in place of calling `execute`."""

    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None


@dataclass(repr=False)
class TriggerEvent:
    """The task resumes with `payload` as its `event`. It may be anything that an XCom can be."""

    payload: Any

    def __repr__(self) -> str:
        return f"TriggerEvent<{self.payload!r}>"


@dataclass(repr=False)
class OnceOnlyEvent(TriggerEvent):
    """From a watcher, it updates the asset only if no earlier event had the same `identity`."""

    identity: str


class BaseTaskEndEvent(TriggerEvent):
    """Ends the task, with these XComs, and does not resume it."""

    task_instance_state: ClassVar[TaskState]

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__(str(self.task_instance_state))
        self.xcoms = xcoms


class TaskSuccessEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.SUCCESS


class TaskFailedEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.FAILED


class TaskSkippedEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.SKIPPED


class BaseTrigger(LoggingMixin, ABC):
    """Waits, with no worker, for a task that has called `self.defer`. Write `serialize` and `run`.

    It shares an event loop with other triggers, so it must not block. After a crash it starts again.
    """

    task_instance: Any = None
    trigger_id: int | None = None

    def __init__(self, **kwargs: Any) -> None:
        """Subclasses often pass on arguments that mean nothing here."""

    @abstractmethod
    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The dotted path of the class, and the arguments that make this trigger again."""

    @abstractmethod
    def run(self) -> AsyncIterator[TriggerEvent]:
        """An `async def` that yields a `TriggerEvent` when the wait is over."""

    async def cleanup(self) -> None:
        """Called when `run` has ended, for whatever reason."""

    async def on_kill(self) -> None:
        """Called when the task is cleared, marked or cancelled, to end what it has started elsewhere."""

    def held_by_engine(self) -> Awaited | None:
        """For built-in triggers: the same wait in a form that needs no triggerer."""
        return None

    def _arguments(self, kind: type) -> dict[str, Any]:
        """Those of that class, if each is kept under its own name."""
        return {name: vars(self)[name] for name in inspect.signature(kind).parameters if name in vars(self)}

    @staticmethod
    def repr(classpath: str, kwargs: dict[str, Any]) -> str:
        return f"<{classpath} {', '.join(f'{name}={value}' for name, value in kwargs.items())}>"

    def __repr__(self) -> str:
        return self.repr(*self.serialize())


class BaseEventTrigger(BaseTrigger):
    """A trigger that an `AssetWatcher` may use. Each of its events is an update of the asset."""

    asset_state_store: Any = None
    """That of the watched asset, once the trigger runs."""

    def shared_stream_key(self) -> Hashable | None:
        """If not `None`, events come from `filter_shared_stream(open_shared_stream(arguments))`."""
        return None
