"""The examples that need all of a system's services: several DAGs, waits that overlap, retries, a person.

Each system runs them all at once on Postgres, from a folder of links to the installed files. It can take
twelve minutes, nearly all idle, since one waits for a sensor's timeout of ten. Recording needs `faketime`.
"""

import json
import secrets
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from benchmarks.deployment import Deployment
from benchmarks.processes import Home
from tests import airflows
from tests.differential import examples, observation, recordings
from tests.postgres import free_port, postgres_server

_STARTED_BY_ANOTHER = ("child_dag", "example_trigger_target_dag", "example_asset_state_store_consumer")
_CONF = {"example_params_ui_tutorial": {"required_field": "long enough to pass"}}
_ANSWERS = {
    "wait_for_input": {"chosen_options": ["OK"], "params_input": {"information": "some"}},
    "wait_for_option": {"chosen_options": ["option 2"]},
    "wait_for_multiple_options": {"chosen_options": ["option 4", "option 6"]},
    "valid_input_and_options": {"chosen_options": ["Approve"]},
    "choose_a_branch_to_run": {"chosen_options": ["task_2"]},
}
_RUN_ID = "by_hand"
_DATE = "2026-01-02T10:17:00+00:00"
"""After the start_date of each."""
_OVERSTAYS = "timeout_after_second_date_in_the_future_async"
"""A deferred sensor with a timeout of a second. Airflow ignores that, and it succeeds after an hour."""
_PASSWORD = secrets.token_hex(12)


def record(major):
    recordings.write(major, _run(major, _airflow), "live")


def differences(major):
    theirs, began = recordings.read(major, "live"), datetime.now(UTC)
    mine = _run(major, _rayflow)
    if (theirs["example_sensors"][_OVERSTAYS], mine["example_sensors"][_OVERSTAYS]) == (
        "success 1",
        "skipped 1",
    ):
        del theirs["example_sensors"][_OVERSTAYS], mine["example_sensors"][_OVERSTAYS]
    # These look at the clock, and were recorded on no Monday and before 23:00.
    ended = datetime.now(UTC)
    excused = {
        "week_day_sensor": 0 in (began.weekday(), ended.weekday()),
        "timeout_after_second_date": 23 in (began.hour, ended.hour),
    }
    for task_id in theirs["example_sensors"]:
        if any(task_id.startswith(name) and now for name, now in excused.items()):
            mine["example_sensors"][task_id] = theirs["example_sensors"][task_id]
    return {dag_id: examples.compare_ends(dag_id, end, mine[dag_id]) for dag_id, end in theirs.items()}


def _run(major, system):
    """How each DAG ended, by its id."""
    recorded = recordings.read(major, "examples")
    files = {name: file for name, file in examples.files(major).items() if file.stem in examples.LIVE}
    dag_ids = sorted(dag_id for name in files for dag_id in recorded[name]["graphs"])
    with tempfile.TemporaryDirectory() as scratch, postgres_server() as postgres:
        dags, url, port = Path(scratch, "dags"), postgres.create_database(), free_port()
        dags.mkdir()
        for file in files.values():
            (dags / file.name).symlink_to(file)
        with system(major, Path(scratch, "system"), dags, url, port) as (deployment, trigger, pass_an_hour):
            deployment.await_listed("", len([dag_id for dag_id in dag_ids if "." not in dag_id]))
            for dag_id in dag_ids:
                if "." not in dag_id and dag_id not in _STARTED_BY_ANOTHER:
                    trigger(dag_id, "--run-id", _RUN_ID, "--conf", json.dumps(_CONF.get(dag_id, {})))
            if "example_hitl_operator" in dag_ids:
                _answer(deployment, port)
            date = "execution_date" if system is _airflow and major == "2" else "logical_date"
            ends = {one: _end(deployment, one, date) for one in dag_ids if one != "example_sensors"}
            pass_an_hour()
            return ends | {"example_sensors": _end(deployment, "example_sensors", date)}


def _answer(deployment, port):
    """Through the REST API, which is the same in both."""
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:

        def log_in():
            with suppress(httpx.TransportError):
                return client.post("/auth/token", json={"username": "admin", "password": _PASSWORD}).json()

        client.headers["Authorization"] = f"Bearer {deployment.wait('no token', log_in, 1)['access_token']}"
        for task_id, answer in _ANSWERS.items():
            state = "SELECT state IN ('deferred', 'awaiting_input') FROM task_instance WHERE task_id = %s"
            deployment.wait(f"{task_id} asked nothing", lambda: deployment.value(state, task_id), 1)  # noqa: B023
            task = f"/api/v2/dags/example_hitl_operator/dagRuns/{_RUN_ID}/taskInstances/{task_id}"
            client.patch(f"{task}/-1/hitlDetails", json=answer).raise_for_status()


def _end(deployment, dag_id, date):
    """Of the run that follows from the one started by hand, rather than from a schedule."""
    chosen = (
        f"SELECT run_id FROM dag_run WHERE dag_id = %s ORDER BY {date} IS DISTINCT FROM %s, run_id LIMIT 1"
    )
    of_it = f"dag_id = %s AND run_id = ({chosen})", dag_id, dag_id, _DATE
    ended = f"SELECT state FROM dag_run WHERE state IN ('success', 'failed') AND {of_it[0]}"
    state = deployment.wait(f"{dag_id} did not end", lambda: deployment.value(ended, *of_it[1:]), 1)
    columns = "json_agg(json_build_array(task_id, map_index, state, try_number))"
    rows = deployment.value(f"SELECT {columns} FROM task_instance WHERE {of_it[0]}", *of_it[1:])
    states = {observation.instance(task, index): f"{one} {tries}" for task, index, one, tries in rows}
    return {"the run": state} | states


@contextmanager
def _airflow(major, folder, dags, url, port):
    settings = {
        "database__sql_alchemy_conn": url.replace("postgresql:", "postgresql+psycopg2:", 1),
        "core__executor": "LocalExecutor",
        "core__parallelism": 16,
        "core__dags_folder": dags,
        "core__load_examples": False,
        "core__dags_are_paused_at_creation": False,
        "core__fernet_key": "",
        "core__simple_auth_manager_passwords_file": folder / "passwords",
        "core__execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
        "api__host": "127.0.0.1",
        "api__port": port,
        "api_auth__jwt_secret": secrets.token_hex(32),
        "scheduler__use_job_schedule": major == "3",  # There, assets start nothing without it.
        "scheduler__min_file_process_interval"
        if major == "2"
        else "dag_processor__min_file_process_interval": 3600,
    }
    variables = {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}
    program = airflows.environment(major) / "bin" / "airflow"
    home = Home(folder, {"AIRFLOW_HOME": str(folder), "AIRFLOW_CONN_FS_DEFAULT": "fs://", **variables})
    (folder / "passwords").write_text(json.dumps({"admin": _PASSWORD}))
    home.time([program, "db", "migrate"], "migrate")
    commands = [[name, "--skip-serve-logs"] for name in ("scheduler", "triggerer")]
    commands += [["api-server"], ["dag-processor"]] if major == "3" else []
    with ExitStack() as stack:
        services = {one[0]: stack.enter_context(home.running([program, *one], one[0])) for one in commands}
        deployment = stack.enter_context(closing(Deployment(home, services, url)))
        deployment.listed_query = (
            "SELECT count(DISTINCT dag_id) FROM serialized_dag WHERE starts_with(dag_id, %s)"
        )

        def pass_an_hour():
            """For its triggers."""
            services.pop("triggerer").terminate()
            stack.enter_context(home.running(["faketime", "-f", "+1h", program, *commands[1]], "later"))

        date_flag = "--exec-date" if major == "2" else "--logical-date"
        yield deployment, _trigger(home, [program], date_flag), pass_an_hour


@contextmanager
def _rayflow(major, folder, dags, url, port):
    settings = {
        "home": folder,
        "database_url": url,
        "dags_folder": dags,
        "airflow_version": major,
        "dags_paused_at_creation": 0,
        "admin_password": _PASSWORD,
    }
    variables = {f"RAYFLOW_{name.upper()}": str(value) for name, value in settings.items()}
    home, program = (
        Home(folder, {"AIRFLOW_CONN_FS_DEFAULT": "fs://", **variables}),
        [sys.executable, "-m", "rayflow"],
    )
    home.time([*program, "db", "migrate"], "migrate")
    with (
        home.running([*program, "standalone", "--port", str(port)], "standalone") as process,
        closing(Deployment(home, {"standalone": process}, url)) as deployment,
    ):
        deployment.listed_query = "SELECT count(*) FROM dag WHERE starts_with(dag_id, %s) AND dag_id !~ '[.]'"
        yield deployment, _trigger(home, program, "--logical-date"), lambda: None


def _trigger(home, program, date_flag):
    date = [date_flag, _DATE]
    return lambda *arguments: home.time([*program, "dags", "trigger", *date, *arguments], "trigger")
