"""The node's agent: it holds the imports that every job needs, and a bounded cache of templates.

A carrier connects and sends a template's key; the agent passes the connection on to that template.
"""

import contextlib
import gc
import os
import shutil
import signal
import socket
import sys
import time
from collections import OrderedDict
from pathlib import Path

import psutil

from rayflow import compat
from rayflow.loader import open_code
from rayflow.model.code import Bundle, Code
from rayflow.model.dialects import AirflowVersion
from rayflow.worker import tree
from rayflow.worker.child import prepare_output, rehearse_jobs
from rayflow.worker.keys import BLANK_KEY, KEY_SIZE
from rayflow.worker.load_rehearsal import rehearse_loading
from rayflow.worker.stocks import Serve, Stocks
from rayflow.worker.template import BLANK, LOADED, serve_template

_MOST_TEMPLATES = 32
_PARTING_SECONDS = 5


class _Agent:
    def __init__(self, listener: socket.socket, lock: int, folder: Path) -> None:
        self._listener = listener
        self._lock = lock
        self._cache = folder / "bundles"
        self._brood = tree.Brood()
        self._stocks = Stocks(self._fork, self._be_template)
        self._controls: OrderedDict[bytes, socket.socket] = OrderedDict()
        self._routed: socket.socket | None = None
        self._spare: socket.socket | None = None
        """A template that is forked ahead, and has no key yet."""

    def serve(self, node: psutil.Process, patience: float) -> None:
        """Until the node has ended, or for `patience` seconds there has been no child but the spare."""
        busy_at = time.monotonic()
        sources: list[int | socket.socket] = [self._listener, self._brood.deaths.fd, self._stocks.reports]
        while tree.is_alive(node) and time.monotonic() < busy_at + patience:
            self._stocks.retire_old()
            # Only in a lull, so that making the spare takes no core from the run that took the last.
            self._spare = self._spare or self._fork(self._be_spare)
            while readable := tree.readable(sources, 1 if self._spare else 0.1):
                if self._brood.deaths.fd in readable:
                    self._brood.bury()
                if self._stocks.reports in readable:
                    self._stocks.hear()
                if self._listener in readable:
                    with self._listener.accept()[0] as self._routed:
                        self._route(self._routed)
                busy_at = time.monotonic()
            if len(self._brood.pids) > 1:
                busy_at = time.monotonic()

    def _route(self, connection: socket.socket) -> None:
        if not tree.readable([connection], 5):
            return
        key = connection.recv(KEY_SIZE)
        if len(key) < KEY_SIZE:
            return
        # The template that has the key may have ended, and so may the spare.
        for _ in range(3):
            if key not in self._controls:
                if len(self._controls) >= _MOST_TEMPLATES:
                    self._controls.popitem(last=False)[1].close()
                self._controls[key] = self._stocks.fork_template(key) or self._plain_template()
            if self._pass_on(connection, key):
                return

    def _pass_on(self, connection: socket.socket, key: bytes) -> bool:
        kind = BLANK if key == BLANK_KEY else LOADED
        try:
            socket.send_fds(self._controls[key], [kind], [connection.fileno()])
        except OSError:
            self._controls.pop(key).close()
            return False
        self._controls.move_to_end(key)
        return True

    def _plain_template(self) -> socket.socket:
        spare, self._spare = self._spare, None
        return spare or self._fork(self._be_template)

    def _fork(self, serve: Serve) -> socket.socket:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)

        def main() -> None:
            os.close(self._lock)
            self._stocks.forget()
            for inherited in (self._listener, ours, self._routed, self._spare, *self._controls.values()):
                if inherited is not None:
                    inherited.close()
            # What a file prints while it loads belongs to no task, and may be secret.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 1)
                os.dup2(nowhere.fileno(), 2)
            serve(theirs)

        with theirs:
            self._brood.fork(main)
        return ours

    def _be_spare(self, control: socket.socket) -> None:
        rehearse_loading(_open, times=1)  # Nobody waits yet, so copy now the pages that it writes to.
        self._be_template(control)

    def _be_template(self, control: socket.socket) -> None:
        serve_template(control, self._cache, self._stocks.reporting)


def _open(file: Path) -> None:
    open_code(Code("", file.name, "file", AirflowVersion.THREE), Bundle(str(file.parent), {}), file.parent)


def main(listener: int, lock: int, folder: Path, node_pid: int, patience: float) -> None:
    """Serve until the process `node_pid`, which stands for the Ray node, has ended, or until long idle."""
    # Ray starts its workers with SIGINT blocked, and a mask outlives exec.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tree.adopt_orphans()
    prepare_output()
    compat.install()
    rehearse_jobs()
    rehearse_loading(_open)
    gc.freeze()
    with contextlib.suppress(psutil.NoSuchProcess):
        _Agent(socket.socket(fileno=listener), lock, folder).serve(node := psutil.Process(node_pid), patience)
        if tree.is_alive(node):  # The next job starts another.
            tree.kill_children()
            return
    # Ray's workers outlive their node by a moment. A job that was killed now would be reported, and its retry
    # sent to a Ray that is dying. Each guardian ends its own job once its worker has gone.
    time.sleep(_PARTING_SECONDS)
    tree.kill_children()
    for own in (folder, folder.with_name(f"values-{node_pid}")):
        shutil.rmtree(own, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5]))
