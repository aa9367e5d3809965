"""A guardian's watch over one job."""

import os
import select
import signal
import socket
import time

from msgspec.structs import replace

from rayflow.model.dispatch import Reply
from rayflow.model.jobs import Attempt, Ending, Outcome
from rayflow.worker import memory, tree
from rayflow.worker.logs import CappedLog
from rayflow.worker.spares import Child, Spares
from rayflow.worker.wire import READ_SIZE, Asked, Channel, Done, Finished, Halt, Hide, Renew, Start

_MOST_UNSENT = 16 << 20
"""A job that has printed this much more than its carrier has taken must wait."""
_WEIGHING_SECONDS = 0.5
_NEVER = float("inf")


class Watch:
    """One job, from its start until none of its processes is left, or only one that jobs share."""

    def __init__(self, start: Start, process: Child, carrier: Channel, spares: Spares) -> None:
        self._process = process
        self._carrier = carrier
        self._spares = spares
        self._policy = start.policy
        self._log = CappedLog(start.policy.max_log_size)
        self._printing = True
        self._done: Done | None = None
        self._halted: Outcome | None = None
        self._lease_ends = start.lease_ends
        self._kill_at = _NEVER
        self._weigh_at = time.monotonic() + _WEIGHING_SECONDS
        work = start.job.work
        self._timeout = work.timeout if isinstance(work, Attempt) else None
        # The job's own alarm goes first. This one is for a job that does not heed it.
        self._overruns_at = _NEVER if self._timeout is None else time.monotonic() + self._timeout + 1
        process.channel.send(start)

    def to_the_end(self) -> Finished:
        process = self._process
        self._pass_messages()
        while process.exit_code is None and not (self._done and self._done.stays and not self._halted):
            self._wait(self._check_clock())
            self._pass_messages()
        if process.exit_code is not None:
            self._spares.sweep(process, was_alone=bool(self._done and self._done.was_alone))
        while self._read_output() or process.channel.fill():
            pass
        self._pass_messages()
        outcome = self._final_outcome()
        return Finished(outcome, self._log.close())

    def _wait(self, seconds: float) -> None:
        channels = (self._carrier, self._process.channel)
        readers: list[int | socket.socket] = [channel.socket for channel in channels if channel.open]
        readers.append(self._spares.deaths.fd)
        if self._printing and len(self._carrier.unsent) < _MOST_UNSENT:
            readers.append(self._process.output)
        writers = [channel.socket for channel in channels if channel.unsent]
        readable, writable, _ = select.select(readers, writers, [], seconds)
        for channel in channels:
            if channel.socket in readable:
                channel.fill()
            if channel.socket in writable:
                channel.flush()
        if self._process.output in readable:
            self._read_output()
        if self._spares.deaths.fd in readable:
            self._spares.reap(self._process)

    def _read_output(self) -> bool:
        try:
            data = os.read(self._process.output, READ_SIZE)
        except BlockingIOError:
            return False
        # A secret is announced before it can be printed, so all that this data could hold has arrived.
        while self._process.channel.fill():
            pass
        self._pass_messages()
        self._log.write(data)
        self._printing = bool(data)
        return self._printing

    def _pass_messages(self) -> None:
        for inbox in (self._carrier.inbox, self._process.channel.inbox):
            while inbox.messages:
                match inbox.messages.popleft():
                    case Renew(lease_ends):
                        self._lease_ends = lease_ends
                    case Halt(cause):
                        self._halt(Ending.FAILED, cause)
                    case Reply() as reply:
                        self._process.channel.send(reply)
                    case Asked() as asked:
                        self._carrier.send(asked)
                    case Hide(texts):
                        self._log.masker.hide(texts)
                    case Done() as done:
                        self._done = done
        if not self._carrier.open:
            self._halt(Ending.LOST, "its Ray worker died")

    def _check_clock(self) -> float:
        """Do what is due, and say how many seconds it is until the next thing."""
        now = time.monotonic()
        if now >= self._log.due:
            self._carrier.send(self._log.take())
        if now >= self._lease_ends:
            self._halt(Ending.LOST, "its node lost touch with the dispatcher, so it was stopped")
        if now >= self._overruns_at:
            self._halt(
                Ending.FAILED, f"timed out: it ran past its execution_timeout of {self._timeout:.3g} s"
            )
        if now >= self._weigh_at:
            self._weigh_at = now + _WEIGHING_SECONDS
            if memory.exceeds(limit := self._policy.max_task_memory or memory.default_limit()):
                self._halt(
                    Ending.FAILED, f"it took over {limit >> 20:,} MiB of memory (RAYFLOW_MAX_TASK_MEMORY)"
                )
                self._kill_at = now
        if now >= self._kill_at:
            self._process.signal(signal.SIGKILL)
            self._kill_at = _NEVER
        halts_at = _NEVER if self._halted else min(self._lease_ends, self._overruns_at)
        return max(min(halts_at, self._kill_at, self._log.due, self._weigh_at) - now, 0)

    def _halt(self, ending: Ending, cause: str) -> None:
        if self._halted is None and self._process.exit_code is None:
            self._halted = Outcome(ending=ending, cause=cause)
            self._kill_at = time.monotonic() + self._policy.kill_grace
            self._process.signal(signal.SIGTERM)

    def _final_outcome(self) -> Outcome:
        own = self._done.outcome if self._done else None
        if own is not None and (self._halted is None or own.ending is Ending.SUCCESS):
            return own
        outcome = self._halted or Outcome(
            ending=Ending.FAILED, cause=self._describe(self._process.exit_code or 0)
        )
        self._log.write(f"The task ended: {outcome.cause}\n".encode())
        return outcome if own is None else replace(own, ending=outcome.ending, cause=outcome.cause)

    def _describe(self, exit_code: int) -> str:
        if exit_code == -signal.SIGALRM:
            return f"its DAG file took over {self._policy.load_timeout:g} s to load (RAYFLOW_LOAD_TIMEOUT)"
        return f"before the task had finished, its process {tree.describe_exit(exit_code)}"
