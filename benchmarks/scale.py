"""What a task costs rayflow as a run, the DAG folder and the history grow, on Postgres."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psycopg2

import rayflow
from benchmarks.always_on import prepare_idle
from benchmarks.deployment import Deployment
from benchmarks.report import OURS, Result
from benchmarks.shapes import FAN_OUT, MAPPED
from benchmarks.stubbed import run_stubbed
from benchmarks.systems.rayflow import Rayflow
from benchmarks.workloads import Workload
from rayflow.store import Store
from tests.postgres import PostgresServer

_COPIED = ("dag_run", "task_instance", "task_try")
_COPY = """
INSERT INTO {table} SELECT {columns} FROM generate_series(1, %(copies)s) copy,
    (SELECT * FROM {table} WHERE run_id = %(run_id)s ORDER BY 3, 4) original
"""


def measure(folder: Path, postgres: PostgresServer, scale: float) -> Iterator[Result]:
    def scaled(size: int) -> int:
        return max(2, round(size * scale))

    yield _journal(folder / "stubbed", postgres.create_database(), scaled(50))
    database_url, dags = postgres.create_database(), folder / "dags"
    usual, large = Workload.write(MAPPED, [scaled(1000), scaled(100_000)], folder)
    with Rayflow().deploy(folder / "services", database_url, dags, None) as services:
        services.await_listed(MAPPED.name, 2)
        _add_dags(services, dags, "few", scaled(100))
        usual.checked(lambda workload: services.run(workload.dags))
        yield _cost(services, usual, f"with {scaled(100):,} DAGs")
        yield _cost(services, large, "", repeats=1)
        _add_dags(services, dags, "many", scaled(10_000) - scaled(100))
        yield _cost(services, usual, f"with {scaled(10_000):,} DAGs")
        (dag_id,) = usual.dags
        _copy_run(
            database_url,
            services.value("SELECT run_id FROM dag_run WHERE dag_id = %s", dag_id),
            scaled(10_000),
        )
        finished = services.value("SELECT count(*) FROM task_instance")
        yield _cost(services, usual, f"with those and {finished:,} finished instances")


def _journal(folder: Path, database_url: str, runs: int) -> Result:
    (workload,) = Workload.write(FAN_OUT, [1000], folder)
    (dag,) = rayflow.load(workload.file).values()
    with Store.open(database_url, folder / "home") as store:
        seconds = [run_stubbed(store, dag, [f"{turn}_{run}" for run in range(runs)]) for turn in range(3)]
    samples = [runs * workload.size / one for one in seconds]
    return Result(OURS, "completions journaled, with the workers stubbed out", "a second", samples, True)


def _add_dags(services: Deployment, dags: Path, prefix: str, count: int) -> None:
    prepare_idle(dags, count, prefix)
    services.await_listed(prefix, count)


def _cost(services: Deployment, workload: Workload, setting: str, repeats: int = 3) -> Result:
    seconds = [workload.checked(lambda one: services.run(one.dags)) for _ in range(repeats)]
    name = f"a task of {workload.size:,} in a run {setting}".strip()
    return Result(OURS, name, "ms", [1000 * one / workload.size for one in seconds])


def _copy_run(database_url: str, run_id: str, copies: int) -> None:
    """Its own row, and those of its task instances and their tries."""
    with closing(psycopg2.connect(database_url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        for table in _COPIED:
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            new_id = "'copy_' || lpad(copy::text, 6, '0')"
            columns = ", ".join(new_id if one.name == "run_id" else one.name for one in cursor.description)
            cursor.execute(_COPY.format(table=table, columns=columns), {"copies": copies, "run_id": run_id})
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
