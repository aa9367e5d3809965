"""The scheduler service: it stands by until it may lead, and leads until it is fenced out."""

import contextlib
import functools
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from rayflow.model.commands import ReportAsset
from rayflow.model.dispatch import Result
from rayflow.model.errors import DatabaseUnavailableError, NotLeaderError, RayflowError
from rayflow.model.events import GrantRequested, ModeChanged, TriggerNoted, XComPushed
from rayflow.model.leader import Holder
from rayflow.model.requests import (
    GetItem,
    GetLength,
    MarkTasks,
    NoteTrigger,
    PushXCom,
    ReportEvent,
    Request,
    TriggerDag,
)
from rayflow.model.spec import Resources
from rayflow.services.actions import act
from rayflow.services.answers import look_up
from rayflow.services.callers import Callers
from rayflow.services.outages import patiently
from rayflow.services.term import CheckCommands, GetBacklog, Message, Question, Runner, Term
from rayflow.settings import Settings
from rayflow.store import Store

if TYPE_CHECKING:
    from rayflow.services.figures import Figures

log = logging.getLogger(__name__)

_BACKSTOP_SECONDS = 2
"""How soon a command is seen if its wake-up is lost."""
_ARCHIVE_SECONDS = 5.0
_MOST_BYTES = 64 << 20
"""Past this much in values and logs, the rest waits for the next commit."""


class RunnerLostError(Exception):
    """The runner has forgotten this leader's jobs. Leading again from the journal accounts for them."""


class Scheduler:
    """Its methods may be called from any thread; the work is done by the one in `run`."""

    def __init__(
        self,
        store: Store,
        runner: Runner,
        settings: Settings,
        holder: Holder,
        *,
        callers: Callers,
        parallelism: int | None,
        longest_silence: float,
        always_on: bool = False,
        may_lead: Callable[[], bool] = lambda: True,
        figures: "Figures | None" = None,
    ) -> None:
        self._may_lead = may_lead
        self._always_on = always_on
        self._term: Term | None = None
        self._store = store
        self._settings = settings
        self._holder = holder
        self._begin_term = functools.partial(
            Term,
            store,
            runner,
            callers=callers,
            parallelism=parallelism,
            longest_silence=longest_silence,
            dags_start_paused=settings.dags_paused_at_creation,
            figures=figures,
        )
        self._inbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._archiving = threading.Lock()
        self._generation: int | None = None
        self._idle = False

    def run(self) -> None:
        for chore in (self._watch_commands, self._renew_lease, self._keep_archiving):
            threading.Thread(target=chore, daemon=True).start()
        while not self._stopping.is_set():
            try:
                if self._may_lead():
                    self._generation = self._store.leader.claim(self._holder, self._settings.leader_lease)
                if self._generation is not None:
                    self._lead(self._generation)
                    self._store.leader.release(self._generation)
                    self._archive_logs(datetime.now(UTC))
            except (DatabaseUnavailableError, NotLeaderError, RunnerLostError) as error:
                log.warning("not leading: %s", error)
            self._generation = None
            self._stopping.wait(self._settings.leader_lease / 24)
            while waiting := self._drain():
                _turn_away(waiting)

    def stop(self) -> None:
        """Make `run` give up the lead and return."""
        self._stopping.set()
        self.post(CheckCommands())

    def set_always_on(self, always_on: bool) -> None:
        """Otherwise it makes no run by itself, and works only on the runs that a local program waits for."""
        self._always_on = always_on
        self._idle = False
        self.post(ModeChanged(always_on))

    def has_work(self) -> bool:
        """Whether stopping now could leave something undone. A standby has none while another leads."""
        try:
            if self._generation is None:
                leader = self._store.leader.current()
                return leader is None or leader.name == self._holder.name
            return bool(self._store.commands.pending()) or not self._idle
        except DatabaseUnavailableError:
            return True

    def post(self, message: Message | Exception) -> None:
        """An exception is raised in the leader's loop."""
        self._inbox.put(message)

    def grant(self, job_id: int, node: str) -> bool:
        return self._consult(GrantRequested(job_id, node))

    def backlog(self) -> list[Resources]:
        """See `Engine.backlog`."""
        asked = GetBacklog(Future())
        self.post(asked)
        return asked.done.result()

    def answer(self, job_id: int, request: Request[Any]) -> Any:
        if isinstance(request, GetItem | GetLength):
            if (term := self._term) is None:
                raise NotLeaderError("this scheduler does not lead")
            return term.items.answer(request)
        if isinstance(request, TriggerDag | MarkTasks):
            return act(self._store, job_id, request, self._settle)
        if isinstance(request, ReportEvent):
            self._store.commands.add(ReportAsset(emission=request.emission), request.token)
            return None
        if isinstance(request, NoteTrigger):
            self._consult(TriggerNoted(job_id, request.text))
            return None
        if not isinstance(request, PushXCom):
            return look_up(self._store, request)
        if len(request.value.data) > self._settings.max_value_size:
            raise RayflowError(
                f'the XCom "{request.key}" takes {len(request.value.data):,} bytes, over the limit of '
                f"{self._settings.max_value_size:,} (RAYFLOW_MAX_VALUE_SIZE)"
            )
        if not self._consult(XComPushed(job_id, request.key, request.value)):
            raise RayflowError(f'the XCom "{request.key}" was not stored: this try has been ended')
        return None

    def _settle(self) -> None:
        done = Future[None]()
        self.post(CheckCommands(done))
        done.result()

    def _consult(self, event: GrantRequested | XComPushed | TriggerNoted) -> bool:
        question = Question(event, Future())
        self.post(question)
        return question.granted.result()

    def _lead(self, generation: int) -> None:
        term = self._term = self._begin_term(generation, always_on=self._always_on)
        log.info("leading as generation %d", generation)
        batch: list[Message | Exception] = [CheckCommands()]
        try:
            while not self._stopping.is_set():
                for message in batch:
                    if isinstance(message, Exception):
                        raise message
                self._idle = False
                term.step([message for message in batch if not isinstance(message, Exception)])
                self._idle = term.idle
                batch = self._drain(term.seconds_to_wait())
        finally:
            self._idle = False
            self._term = None
            _turn_away(batch)

    def _drain(self, patience: float = 0) -> list[Message | Exception]:
        """Whatever arrived during the last commit goes in the next one."""
        batch, size = [], 0
        with contextlib.suppress(queue.Empty):
            batch.append(self._inbox.get(timeout=min(patience, 3600)))
            while (size := size + _size_of(batch[-1])) < _MOST_BYTES:
                batch.append(self._inbox.get_nowait())
        return batch

    def _watch_commands(self) -> None:
        with contextlib.closing(patiently(lambda: self._store.listen("commands"))) as doorbell:
            while not self._stopping.is_set():
                self.post(CheckCommands())
                doorbell.wait(_BACKSTOP_SECONDS)

    def _keep_archiving(self) -> None:
        pause = _ARCHIVE_SECONDS
        while self._store.logs.storage.url and not self._stopping.wait(pause):
            began = time.monotonic()
            if self._generation is not None:
                # Not the newest: a result that is delivered again brings the end of its log again.
                self._archive_logs(datetime.now(UTC) - timedelta(seconds=_ARCHIVE_SECONDS))
            pause = min(_ARCHIVE_SECONDS + 5 * (time.monotonic() - began), 300)

    def _archive_logs(self, until: datetime) -> None:
        try:
            if self._store.logs.storage.url:
                with self._archiving:
                    self._store.logs.archive(until)
        except (RayflowError, OSError) as error:
            log.warning("logs stay where they are for now: %s", error)

    def _renew_lease(self) -> None:
        while not self._stopping.is_set():
            time.sleep(self._settings.leader_lease / 4)
            if (generation := self._generation) is None:
                continue
            try:
                self._store.leader.renew(generation, self._settings.leader_lease)
            except DatabaseUnavailableError as error:
                log.warning("the lease was not renewed: %s", error)
            except NotLeaderError as error:
                if generation == self._generation:
                    self.post(error)


def _size_of(message: Message | Exception) -> int:
    match message:
        case Result(ended, last_lines):
            values = sum(len(value.data) for value in ended.outcome.xcoms.values())
            return values + len(last_lines.data if last_lines else b"")
        case Question(XComPushed(value=value)):
            return len(value.data)
    return 0


def _turn_away(messages: list[Message | Exception]) -> None:
    """Those who wait will ask the next leader, and the dispatcher has a copy of each result."""
    for message in messages:
        waiting = message.granted if isinstance(message, Question) else getattr(message, "done", None)
        if waiting is not None and not waiting.done():
            waiting.set_exception(NotLeaderError("this scheduler does not lead"))
