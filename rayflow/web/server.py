"""Runs the web server: in this process, or in a child that `standalone` looks after."""

import contextlib
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator

from rayflow.client import accounts
from rayflow.client.session import open_session
from rayflow.model.errors import RayflowError
from rayflow.services.service_logs import configure_logging
from rayflow.settings import Settings
from rayflow.worker.collector import collect_seldom
from rayflow.worker.links import public_environment
from rayflow.worker.tree import die_with_parent


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=1024)
    # Connections inherit it. asyncio does not set it on such a socket, and each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen(settings: Settings) -> socket.socket:
    """Take the port and see that somebody can log in."""
    try:
        listener = bind(settings.web_host, settings.web_port)
    except OSError as error:
        raise RayflowError(
            f"the web UI cannot listen on {settings.web_host}:{settings.web_port}: {error.strerror}; "
            "choose another port with --port"
        ) from None
    if password := accounts.ensure_admin(open_session(settings), settings.admin_password):
        print(f"Log in as admin with the password {password}\nIt is not shown again.", flush=True)
    return listener


def address(settings: Settings) -> str:
    return settings.base_url or f"http://{settings.web_host}:{settings.web_port}"


def serve(settings: Settings, listener: socket.socket) -> None:
    import uvicorn

    from rayflow.web.app import create_app

    configure_logging(settings, "web")
    app = create_app(open_session(settings), settings)
    # Live streams never end by themselves.
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", server_header=False, timeout_graceful_shutdown=1, ws="none"
    )
    collect_seldom()
    uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def in_background(settings: Settings) -> Iterator[None]:
    """In a process of its own, so that pages and the DAG processor do not wait for each other."""
    stopping = threading.Event()

    def keep_running(listener: socket.socket) -> None:
        while not stopping.is_set():
            with subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                env=public_environment(),
                pass_fds=[listener.fileno()],
                start_new_session=True,
            ) as child:
                assert child.stdin is not None
                pickle.dump((settings, listener.fileno()), child.stdin)
                child.stdin.close()
                while not stopping.wait(1) and child.poll() is None:
                    pass
                child.terminate()

    with listen(settings) as listener:
        thread = threading.Thread(target=keep_running, args=(listener,))
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


if __name__ == "__main__":
    die_with_parent()
    its_settings, descriptor = pickle.load(sys.stdin.buffer)
    serve(its_settings, socket.socket(fileno=descriptor))
