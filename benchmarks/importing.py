"""Times `rayflow import-airflow` on a long history: `python -m benchmarks.importing`.

The source is a real Airflow 3's database on Postgres, filled by SQL. Each task instance has one XCom.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.moving.installations import install
from tests.postgres import postgres_server

_TASKS, _RUNS = 20, 500
_DAG_FILE = """\
from datetime import datetime
from airflow.sdk import DAG
from airflow.providers.standard.operators.bash import BashOperator
for number in range({dags}):
    with DAG(f"dag_{{number}}", schedule="@daily", start_date=datetime(2024, 1, 1)):
        for task in range({tasks}):
            BashOperator(task_id=f"task_{{task}}", bash_command="true")
"""
_FILL = """
SET session_replication_role = replica;
INSERT INTO dag_run (dag_id, run_id, run_type, state, logical_date, run_after, data_interval_start,
    data_interval_end, queued_at, start_date, end_date, conf, clear_number)
SELECT dag_id, 'scheduled__' || to_char(day, 'YYYY-MM-DD"T00:00:00+00:00"'), 'scheduled', 'success',
    day, day, day, day, day, day, day + interval '1 hour', '{}', 0
FROM generate_series(0, :runs - 1) number, dag,
    LATERAL (SELECT timestamptz '2024-01-01Z' + number * interval '24 hours' AS day) days
ORDER BY number;
INSERT INTO task_instance (id, dag_id, run_id, task_id, map_index, state, try_number, max_tries, start_date,
    end_date, hostname, unixname, pool, pool_slots, queue, priority_weight, operator, executor_config)
SELECT gen_random_uuid(), dag_id, run_id, 'task_' || task, -1, 'success', 1, 0,
    start_date + random() * interval '30 minutes', end_date - random() * interval '30 minutes',
    'worker', 'airflow', 'default_pool', 1, 'default', 1, 'BashOperator', ''
FROM dag_run, generate_series(0, :tasks - 1) task;
INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, value, timestamp)
SELECT id, dag_id, run_id, 'task_' || task, -1, 'return_value',
    jsonb_build_object('rows', id * task, 'path', 's3://lake/' || dag_id || '/' || run_id), end_date
FROM dag_run, generate_series(0, :tasks - 1) task;
ANALYZE
"""


def timed_import(airflow_home: Path, home: Path, database_url: str) -> tuple[int, float, float, float]:
    """The task instances that it brought, its seconds, its own CPU seconds, and the most MiB that it took."""
    command = [
        sys.executable,
        "-m",
        "rayflow",
        "import-airflow",
        "--airflow-home",
        airflow_home,
        "-o",
        "json",
    ]
    variables = os.environ | {"RAYFLOW_HOME": str(home), "RAYFLOW_DATABASE_URL": database_url}
    started = time.perf_counter()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit("the import failed")
    brought = json.loads(printed)["brought"].get("task instances", 0)
    return brought, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task-instances", type=int, default=1_000_000)
    dags = max(parser.parse_args().task_instances // (_TASKS * _RUNS), 1)
    with tempfile.TemporaryDirectory() as scratch, postgres_server() as server:
        folder = Path(scratch)
        airflow = install("3", folder / "airflow", server.create_database())
        (airflow.home / "dags" / "shop.py").write_text(_DAG_FILE.format(dags=dags, tasks=_TASKS))
        airflow.run("airflow", "dags", "reserialize")
        airflow.sql(_FILL, runs=_RUNS, tasks=_TASKS)
        server.execute("CHECKPOINT")
        print("| Into | Task instances | Seconds | Its CPU seconds | Most MiB |")
        print("| --- | --- | --- | --- | --- |")
        postgres = server.create_database()
        for name, home, url, expected in (
            ("Postgres", "postgres", postgres, dags * _RUNS * _TASKS),
            ("Postgres, again", "postgres", postgres, 0),
            ("SQLite", "sqlite", "", dags * _RUNS * _TASKS),
        ):
            brought, seconds, cpu, memory = timed_import(airflow.home, folder / home, url)
            if brought != expected:
                raise SystemExit(f"{name}: {brought:,} task instances were brought, not {expected:,}")
            print(f"| {name} | {brought:,} | {seconds:.0f} | {cpu:.0f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
