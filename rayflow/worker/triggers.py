"""Running one trigger."""

import asyncio
import contextlib
import secrets
import sys
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NamedTuple

from rayflow.model.assets import AssetRef, Emission, Watcher
from rayflow.model.code import digest
from rayflow.model.deferral import Watch
from rayflow.model.jobs import Ending, Outcome
from rayflow.model.requests import ReportEvent
from rayflow.sdk import channel, values
from rayflow.sdk.exceptions import TaskDeferralError
from rayflow.sdk.masking import mask_secret
from rayflow.sdk.state_stores import AssetStateStores
from rayflow.sdk.triggers.base import BaseEventTrigger, BaseTrigger, OnceOnlyEvent
from rayflow.sdk.triggers.storing import find_trigger, payload_of, stored, wakeup_of
from rayflow.sdk.triggers.watchers import LOADED
from rayflow.worker.failures import describe_failure, show

STOPPED = "its task no longer waits"
"""The message of a cancellation after which `on_kill` is called."""

_WATCHER_PAUSE = 1
_importing = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()


class _Instance(NamedTuple):
    """What a trigger knows of its task."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int


async def run_trigger(watch: Watch) -> Outcome:
    """It raises nothing but its own cancellation."""
    trigger = None
    try:
        if watch.watcher is not None:
            await _watch(LOADED[watch.watcher.asset.key, watch.watcher.name], watch.watcher)
        trigger = await _make(watch)
        async with _events(trigger) as events:
            async for event in events:
                return Outcome(ending=Ending.SUCCESS, wakeup=wakeup_of(event))
        raise TaskDeferralError("it ended with no event; yield a TriggerEvent")
    except GeneratorExit:
        trigger = None  # Nothing may be awaited any more.
        raise
    except BaseException as error:
        this = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and this and this.cancelling():
            if trigger is not None and STOPPED in error.args:
                await _quietly(trigger.on_kill)
            raise
        cause, traceback = describe_failure(error)
        show(f"The trigger {watch.trigger.classpath} failed:\n{traceback}")
        return Outcome(ending=Ending.FAILED, cause=f"the trigger {watch.trigger.classpath} failed: {cause}")
    finally:
        if trigger is not None:
            await _quietly(trigger.cleanup)


async def _make(watch: Watch) -> BaseTrigger:
    kind = await _find(watch.trigger.classpath)
    arguments = values.decode(watch.trigger.arguments)
    # What the task's process knew to be secret is not known here.
    mask_secret(arguments)
    trigger: BaseTrigger = kind(**arguments)
    if task := watch.task:
        key = task.key
        trigger.task_instance = _Instance(key.dag_id, key.run_id, key.task_id, key.map_index, task.try_number)
    return trigger


async def _find(classpath: str) -> Any:
    """An import can take seconds, so it is done in a thread, and once for all who wait for it."""
    module, _, name = classpath.rpartition(".")

    def loaded() -> Any:
        spec = getattr(found := sys.modules.get(module), "__spec__", None)
        return None if getattr(spec, "_initializing", False) else getattr(found, name, None)

    if kind := loaded():
        return kind
    async with _importing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        return loaded() or await asyncio.to_thread(find_trigger, classpath)


def _events(trigger: Any) -> contextlib.AbstractAsyncContextManager[AsyncIterator[object]]:
    if isinstance(trigger, BaseEventTrigger) and trigger.shared_stream_key() is not None:
        sharing: Any = trigger
        return contextlib.aclosing(
            sharing.filter_shared_stream(sharing.open_shared_stream(trigger.serialize()[1]))
        )
    events = trigger.run()
    if asyncio.iscoroutine(events):
        events.close()
        raise TaskDeferralError("its run() has no yield; yield a TriggerEvent")
    return contextlib.aclosing(events) if hasattr(events, "aclose") else contextlib.nullcontext(events)


async def _watch(template: BaseTrigger, watcher: Watcher) -> None:
    """Many triggers end after one event, so a new one is made each time that one has ended."""
    while True:
        trigger: Any = type(template)(**template.serialize()[1])
        trigger.asset_state_store = AssetStateStores([AssetRef(watcher.asset.key.name)])
        try:
            async with _events(trigger) as events:
                async for event in events:
                    await asyncio.to_thread(channel.ask, _report(watcher, event))
        finally:
            await _quietly(trigger.cleanup)
        await asyncio.sleep(_WATCHER_PAUSE)


def _report(watcher: Watcher, event: object) -> ReportEvent:
    identity = event.identity if isinstance(event, OnceOnlyEvent) else secrets.token_hex(16)
    token = digest(ascii((watcher.asset.key, watcher.name, identity)).encode())
    payload = values.to_plain(stored("its event", payload_of(event)))
    return ReportEvent(token, Emission(watcher.asset, {"from_trigger": True, "payload": payload}))


async def _quietly(step: Callable[[], Awaitable[None]]) -> None:
    """A failure here is logged. It changes no result."""
    try:
        await step()
    except Exception as error:
        show(f"The trigger's {step.__name__} failed:\n{describe_failure(error)[1]}")
