"""The DAG files that are timed, and the check that their tasks really ran."""

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from benchmarks.processes import BenchmarkError
from benchmarks.shapes import SQL_CHAIN, Shape, Upstream

AIRFLOW_3 = """\
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task

DEFAULTS = {}
"""
AIRFLOW_2 = """\
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator

DEFAULTS = {}
"""
SHARED = AIRFLOW_3.replace("{}", '{"executor_config": {"ray": {"isolation": "shared"}}}')
_DAG_FILE = """\
import os
{imports}
{preamble}
LEDGER = {ledger!r}


def sign(number, values=None):
    value = None if values is None else number + sum(values)
    with open(LEDGER, "a") as ledger:
        ledger.write(f"{{number}} {{os.getpid()}} {{value}}\\n")
    return value


for dag_id, (upstream, numbers) in {dags!r}.items():
    with DAG(dag_id, schedule=None, max_active_tasks=256, default_args=DEFAULTS):
{body}
"""


@dataclass(frozen=True)
class Workload:
    """DAGs that are triggered together. Each task signs a ledger with its number, process id and value."""

    shape: Shape
    size: int
    file: Path
    ledger: Path
    database_url: str = ""
    """If its tasks are SQL, they sign a table here, and the process is that of the database."""

    @classmethod
    def write(
        cls, shape: Shape, sizes: Sequence[int], folder: Path, preamble: str = AIRFLOW_3, database: str = ""
    ) -> list["Workload"]:
        """One for each size, all in one file."""
        file, ledger = folder / "dags" / f"{shape.name}_dags.py", folder / f"{shape.name}.ledger"
        workloads = [cls(shape, size, file, ledger, database if shape is SQL_CHAIN else "") for size in sizes]
        dags = {name: (one.upstream, numbers) for one in workloads for name, numbers in one.dags.items()}
        body = textwrap.indent(shape.body, " " * 8)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            _DAG_FILE.format(
                imports=shape.imports, preamble=preamble, ledger=str(ledger), dags=dags, body=body
            )
        )
        return workloads

    @property
    def upstream(self) -> Upstream:
        return self.shape.upstream(self.size)

    @property
    def dags(self) -> dict[str, range]:
        """By id, the numbers of each DAG's tasks."""
        step = self.shape.tasks_a_dag or self.size
        return {
            f"{self.shape.name}_{self.size}_{first}": range(first, min(first + step, self.size))
            for first in range(0, self.size, step)
        }

    def checked(self, run: Callable[["Workload"], float], *, fresh_processes: bool = True) -> float:
        """The seconds that `run` reports, provided that each task ran once, in turn, with its inputs."""
        self._empty_ledger()
        seconds = run(self)
        entries, name = self._entries(), f"{self.shape.name} of {self.size}"
        order = [int(number) for number, _, _ in entries]
        if Counter(order) != Counter(range(self.size)):
            raise BenchmarkError(
                f"{name}: {len(set(order))} of {self.size} tasks ran, {len(order)} times in all"
            )
        # Process ids come round again in a very large run.
        if fresh_processes and (processes := len({pid for _, pid, _ in entries[:5000]})) < len(order[:5000]):
            raise BenchmarkError(f"{name}: {self.size} tasks shared {processes} processes")
        upstream, values = self.upstream, dict[int, int]()
        for number, (_, _, value) in zip(order, entries, strict=True):
            if not all(before in values for before in upstream[number]):
                raise BenchmarkError(f"{name}: a task ran before its upstream task")
            values[number] = number + sum(values[before] for before in upstream[number])
            if self.shape.passes_values and value != str(values[number]):
                raise BenchmarkError(f"{name}: task {number} came to {value}, not {values[number]}")
        return seconds

    def _empty_ledger(self) -> None:
        self.ledger.write_text("")
        if self.database_url:
            columns = "line serial, number int, pid int DEFAULT pg_backend_pid()"
            self._sql(f"DROP TABLE IF EXISTS ledger; CREATE TABLE ledger ({columns}); SELECT 1")

    def _entries(self) -> list[Any]:
        if self.database_url:
            return self._sql("SELECT number, pid, NULL FROM ledger ORDER BY line")
        return [line.split() for line in self.ledger.read_text().splitlines()]

    def _sql(self, statement: str) -> list[Any]:
        with closing(psycopg2.connect(self.database_url)) as database, database, database.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()


def variables(workloads: Sequence[Workload]) -> dict[str, str]:
    """What a system's environment needs for these workloads."""
    url = next((one.database_url for one in workloads if one.database_url), None)
    return {"AIRFLOW_CONN_LEDGER": url} if url else {}
