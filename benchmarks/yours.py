"""Time a DAG of your own on servers of your own, taking turns, through Airflow 3's REST API.

rayflow serves that API too. The DAG must be on each server and not paused, and it really runs. The token of
the server NAME is read from the variable TOKEN_NAME.
"""

import argparse
import os
import secrets
import sys
import time
from urllib.parse import quote

import httpx

from benchmarks import report
from benchmarks.processes import BenchmarkError


def time_run(client: httpx.Client, dag_id: str) -> float:
    """The seconds from the trigger until the server says that the run has succeeded."""
    runs, run_id = f"/api/v2/dags/{quote(dag_id, safe='')}/dagRuns", f"benchmark_{secrets.token_hex(8)}"
    started = time.perf_counter()
    answer = client.post(runs, json={"dag_run_id": run_id, "logical_date": None})
    while answer.is_success and answer.json()["state"] in ("queued", "running"):
        time.sleep(0.01 + (time.perf_counter() - started) / 100)
        answer = client.get(f"{runs}/{run_id}")
    if not answer.is_success:
        raise BenchmarkError(f"{answer.url} gave {answer.status_code}: {answer.text[:300]}")
    if answer.json()["state"] != "success":
        raise BenchmarkError(f"the run {run_id} on {client.base_url} failed")
    return time.perf_counter() - started


def _client(name: str, url: str) -> httpx.Client:
    if not url:
        raise BenchmarkError(f"write {name} as NAME=URL, such as rayflow=http://127.0.0.1:8080")
    if not (token := os.environ.get(variable := f"TOKEN_{name.upper()}")):
        raise BenchmarkError(f"set {variable} to an API token for {url}")
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yours", description=__doc__)
    parser.add_argument("dag_id")
    parser.add_argument("servers", nargs="+", metavar="NAME=URL", help="call one rayflow, to get ratios")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    options = parser.parse_args()
    clients = {name: _client(name, url) for name, _, url in (one.partition("=") for one in options.servers)}
    results = [
        report.Result(name, options.dag_id, "s", [time_run(client, options.dag_id)])
        for _ in range(options.repeats)
        for name, client in clients.items()
    ]
    report.show(report.pooled(results))


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, httpx.TransportError) as error:
        sys.exit(f"error: {error}")
