"""A system's running services, watched through its database."""

import secrets
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Collection, Mapping
from typing import Any

import psutil
import psycopg2

from benchmarks.processes import Home

RUN_TIMEOUT = 900


class Deployment:
    listed_query: str
    """Counts the DAGs that can be triggered and whose id begins with its parameter."""

    def __init__(self, home: Home, services: Mapping[str, subprocess.Popen[str]], database_url: str) -> None:
        self._home = home
        self._services = services
        self._main = "scheduler" if "scheduler" in services else next(iter(services))
        self._database = psycopg2.connect(database_url)
        self._database.autocommit = True

    def trigger(self, dag_id: str, run_id: str) -> None:
        raise NotImplementedError

    def triggerer(self) -> psutil.Process:
        return psutil.Process(self._services["triggerer"].pid)

    def roots(self) -> list[psutil.Process]:
        return [psutil.Process(process.pid) for process in self._services.values()]

    def run(self, dag_ids: Collection[str]) -> float:
        """The seconds from the first trigger until the success of all is committed."""
        run_id = secrets.token_hex(8)
        query = "SELECT count(*) FROM dag_run WHERE run_id = %s AND state IN ('success', %s)"
        started = time.perf_counter()
        for dag_id in dag_ids:
            self.trigger(dag_id, run_id)
        self.wait(f"{min(dag_ids)} did not end", lambda: self.value(query, run_id, "failed") == len(dag_ids))
        seconds = time.perf_counter() - started
        if self.value(query, run_id, "success") < len(dag_ids):
            raise self._home.failure(f"{min(dag_ids)} failed", self._main)
        return seconds

    def await_listed(self, prefix: str, count: int) -> None:
        self.wait(
            f"{count} DAGs were not listed", lambda: self.value(self.listed_query, prefix) >= count, 0.05
        )

    def value(self, query: str, *parameters: str) -> Any:
        with self._database.cursor() as cursor:
            cursor.execute(query, parameters)
            row = cursor.fetchone()
        return row and row[0]

    def wait(self, problem: str, look: Callable[[], Any], pause: float = 0.02) -> Any:
        deadline = time.monotonic() + RUN_TIMEOUT
        while not (found := look()):
            for name, process in self._services.items():
                if process.poll() is not None:
                    raise self._home.failure(f"{name} exited", name)
            if time.monotonic() > deadline:
                raise self._home.failure(f"{problem} in {RUN_TIMEOUT} s", self._main)
            time.sleep(pause)
        return found

    def close(self) -> None:
        self._database.close()


def answers(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
    except urllib.error.URLError:
        return False
    return True
