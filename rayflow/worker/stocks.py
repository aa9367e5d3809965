"""A stock is a process with the slow libraries of some DAG files imported, and none of the users' code.

Each run loads its file anew. Its template is forked from a stock, so that it need not import them again.
"""

import functools
import gc
import os
import signal
import socket
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from rayflow.loader.places import Stamp, any_changed, is_library, stamp
from rayflow.model.environments import unpack
from rayflow.worker import tree
from rayflow.worker.bundles import enter_surroundings
from rayflow.worker.keys import code_key, key_of
from rayflow.worker.preloading import Imported, import_all

_MOST_STOCKS = 4
_MOST_CODES = 20_000
_LIFETIME_SECONDS = 900
_LARGEST_REPORT = 1 << 20

Serve = Callable[[socket.socket], None]


@dataclass
class _Stock:
    control: socket.socket
    ends_at: float
    installed: dict[Path, Stamp]
    """The folders that libraries come from, which change when one is installed or upgraded."""


class Stocks:
    """The agent's stocks. One is made when a second template has imported the same slow libraries."""

    def __init__(self, fork: Callable[[Serve], socket.socket], serve: Serve) -> None:
        """`fork` has a new child serve a connection, and gives its other end. `serve` is a template's."""
        self._fork = fork
        self._serve = serve
        self.reports, self.reporting = socket.socketpair(type=socket.SOCK_DGRAM)
        self.reporting.setblocking(False)
        self._wanted: OrderedDict[bytes, bytes] = OrderedDict()
        """By code, the key of the stock that would serve it."""
        self._reported_at: OrderedDict[bytes, float] = OrderedDict()
        self._stocks: OrderedDict[bytes, _Stock] = OrderedDict()

    def hear(self) -> None:
        """Take one template's report of what it had to import."""
        imported = msgspec.msgpack.decode(self.reports.recv(_LARGEST_REPORT), type=Imported)
        wanted = key_of((imported.modules, imported.job.environment, imported.job.directory))
        _remember(self._wanted, code_key(imported.key), wanted)
        now = time.monotonic()
        is_recurring = now < self._reported_at.get(wanted, -_LIFETIME_SECONDS) + _LIFETIME_SECONDS
        _remember(self._reported_at, wanted, now)
        if is_recurring and wanted not in self._stocks:
            if len(self._stocks) >= _MOST_STOCKS:
                self._stocks.popitem(last=False)[1].control.close()
            packed = imported.job.environment
            paths = (unpack(packed) if packed else {}).get("PYTHONPATH", "").split(os.pathsep)
            folders = filter(is_library, [*sys.path, *paths])
            installed = {Path(folder): stamp(Path(folder)) for folder in folders}
            control = self._fork(lambda theirs: _serve_stock(theirs, imported, self._serve))
            self._stocks[wanted] = _Stock(control, now + _LIFETIME_SECONDS, installed)

    def fork_template(self, key: bytes) -> socket.socket | None:
        """The connection to a new template, if a stock has the libraries for this key."""
        wanted = self._wanted.get(code_key(key), b"")
        if (stock := self._stocks.get(wanted)) is None:
            return None
        if any_changed(stock.installed):
            self._stocks.pop(wanted).control.close()
            return None
        self._stocks.move_to_end(wanted)
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(stock.control, [b"t"], [theirs.fileno()])
            except OSError:  # It failed. It stays on the list, so that it is not made over and over.
                ours.close()
                return None
        ours.setblocking(False)
        return ours

    def retire_old(self) -> None:
        for wanted in [wanted for wanted, stock in self._stocks.items() if stock.ends_at < time.monotonic()]:
            self._stocks.pop(wanted).control.close()

    def forget(self) -> None:
        """In a child of the agent: drop what is the agent's."""
        self.reports.close()
        for stock in self._stocks.values():
            stock.control.close()


def _remember(recent: OrderedDict[bytes, Any], key: bytes, value: object) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _MOST_CODES:
        recent.popitem(last=False)


def _serve_stock(control: socket.socket, imported: Imported, serve: Serve) -> None:
    tree.adopt_orphans()
    enter_surroundings(imported.job)
    signal.setitimer(signal.ITIMER_REAL, imported.timeout)
    import_all(imported.modules)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if threading.active_count() > 1:
        return
    gc.freeze()
    templates = tree.Brood()

    def be_template(theirs: socket.socket) -> None:
        control.close()
        serve(theirs)

    while True:
        if templates.deaths.fd in tree.readable([control, templates.deaths.fd], None):
            templates.bury()
        elif theirs := tree.receive_socket(control):
            with theirs:
                templates.fork(functools.partial(be_template, theirs))
        else:
            break
    control.close()
    templates.outlive()
