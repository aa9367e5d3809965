"""What the commands do in a home where no scheduler runs."""

import json
import os
import pty
import subprocess
import sys
from datetime import UTC, datetime

import pytest

import rayflow
from rayflow.cli.reference import page
from rayflow.model.schedule import Once, Schedule
from tests.client.folder import served
from tests.engine.bench import dag, task
from tests.engine.folder import found
from tests.instances import RAYFLOW, REPOSITORY, command, json_of

FLOW = """
import subprocess
from airflow.sdk import DAG, task
from airflow.providers.standard.operators.bash import BashOperator
print("loading")
with DAG("flow", schedule="@daily", params={"who": "all"}):
    @task
    def noisy(n):
        subprocess.run(["echo", "noise"])
        return 1 / n
    say = BashOperator(task_id="say", bash_command="echo {{ ds }} {{ params.who }} $WHERE")
    noisy.expand(n=[1, 2]) >> say
    task(lambda dag_run=None: 1 / dag_run.conf.get("n", 1), task_id="divide", retries=0)()
"""


@pytest.fixture
def flow(home):
    (home / "dags").mkdir()
    (home / "dags" / "flow.py").write_text(FLOW)
    (home / "dags" / "broken.py").write_text("from airflow import DAG\nDAG(")


@pytest.fixture
def stopped(request, home):
    """A scheduler has run here, and left a finished run."""
    with served(request, home) as one:
        one.sync(dag(task("a"), dag_id="d"))
        command("dags", "trigger", "d", "-r", "r")
        one.end()


def test_the_folder_is_read_directly(flow):
    assert [(row["dag_id"], row["schedule"]) for row in json_of("dags", "list")] == [("flow", "0 0 * * *")]
    assert "broken.py:2" in json_of("dags", "list-import-errors", status=1)[0]["error"]
    assert command("tasks", "list", "flow").stdout.split() == ["divide", "noisy", "say"]
    assert '"noisy" -> "say"' in command("dags", "show", "flow").stdout
    assert 'did you mean "flow"' in command("dags", "test", "flwo").stderr
    assert "rayflow standalone" in command("dags", "trigger", "flow").stderr


def test_trying_a_dag_and_its_tasks(flow):
    run = json_of("dags", "test", "flow", "2026-03-01", "-c", '{"n": 0}', status=1)
    values = {(row["task_id"], row["map_index"]): row["return_value"] for row in run["tasks"]}
    assert values == {("noisy", 0): 1, ("noisy", 1): 0.5, ("say", -1): "2026-03-01 all", ("divide", -1): None}
    assert (
        json_of("tasks", "render", "flow", "say", "2026-03-02")["bash_command"]
        == "echo 2026-03-02 all $WHERE"
    )
    flags = ["-t", '{"who": "me"}', "--env-vars", '{"WHERE": "here"}']
    assert "2026-03-03 me here" in command("tasks", "test", "flow", "say", "2026-03-03", *flags).stdout
    assert "--map-index" in command("tasks", "test", "flow", "noisy").stderr
    assert "0.5" in command("tasks", "test", "flow", "noisy", "--map-index", 1).stdout
    assert json_of("dags", "list-runs") == []


def test_a_task_that_defers_is_tried_to_its_end(tmp_path):
    (tmp_path / "waits.py").write_text("""
from datetime import timedelta
from airflow.sdk import DAG, BaseOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
class Wait(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(0)), method_name="resume")
    def resume(self, context, event):
        raise ValueError("resumed")
with DAG("waits"):
    Wait(task_id="wait", retries=3)
""")
    done = command("tasks", "test", "waits", "wait", "-S", tmp_path / "waits.py")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "wait: failed (ValueError: resumed)")


def test_changes_are_queued_and_bad_input_is_named(stopped, cli):
    assert "Queued" in cli("dags pause d").err
    assert cli.json("dags list --columns dag_id,is_paused") == [{"dag_id": "d", "is_paused": True}]
    assert cli.column("state", "dags trigger d") == ["queued"]
    for line, words in {
        "dags trigger d -c [1]": "JSON object",
        "dags trigger d -l 03/04/2026": "more than one day",
        "dags trigger d -r r": "exists already",
        "dags state d 03/04/2026": "more than one day",
        "dags state d nonsense": "list-runs d",
        "dags list --columns owner": 'no column "owner"',
        "dags pause ( --treat-dag-id-as-regex": "not a regular expression",
        "dags pause . --treat-dag-id-as-regex": "--yes",
        "dags backfill d": "needs dates",
        "tasks clear d -t zzz": "matches",
        "pools set p 1 --team-name": "--team-name",
        "users create -u ann -r User": "give --password",
        "pools export /no/such/folder/pools.json": "No such file",
    }.items():
        assert words in cli.refusal(line)


def test_the_next_run_of_a_held_dag_is_not_shown_and_a_day_names_its_run(request, home, cli):
    with served(request, home) as one:
        later = {"schedule": Schedule(timetable=Once(), start_date=datetime(2200, 1, 1, tzinfo=UTC))}
        free, held = dag(task("a"), dag_id="free", **later), dag(task("a"), dag_id="held", **later)
        one.sync(free, held)
        one.session.send(found(held, hold="nothing says which Airflow"))
        assert cli.column("next_run", "dags list") == ["2200-01-01T00:00:00+00:00", None]
        cli("dags trigger free -r six -l 2020-03-01T06:00")
        one.end()
    assert "the first of that day is six" in cli.refusal("dags state free 2020-03-01")
    for other in ("2020-02-29", "2020-03-01T05:00"):
        assert "list-runs free" in cli.refusal("dags state free", other)


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_is_asked(stopped, answer, status):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = command("tasks", "clear", "d", "-o", "json", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, "Queued" in done.stderr) == (status, status == 0)
    assert "Clear 1 task instance?" in done.stderr
    assert status or json.loads(done.stdout)[0]["becomes"] == "cleared"


def test_pools_come_from_airflows_export_whole_or_not_at_all(cli, tmp_path):
    file = tmp_path / "pools.json"
    pools = {"café": {"slots": 4, "description": "x", "include_deferred": True}}
    file.write_text(json.dumps(pools | {"bad": {"slots": -2}}))
    assert "not -2" in cli.refusal("pools import", file)
    file.write_text(json.dumps(pools | {"bad": {"slots": "n/a"}}))
    assert 'the pool "bad" is not like' in cli.refusal("pools import", file)
    assert cli.column("pool", "pools list") == ["default_pool"]
    file.write_text(json.dumps(pools, ensure_ascii=False), "utf-8-sig")
    cli("pools import", file)
    cli("pools export", file)
    assert json.loads(file.read_bytes())["café"] == pools["café"]


def test_the_version_and_airflow_3s_name_for_the_web_server(cli):
    assert cli("--version").out == cli("version").out == f"{rayflow.__version__}\n"
    assert "Serve the web UI" in cli("api-server --help").out


def test_the_settings_show_no_secret(cli, monkeypatch):
    monkeypatch.setenv("RAYFLOW_DATABASE_URL", "postgresql://me:hunter2@db/flows")
    monkeypatch.setenv("RAYFLOW_DAGS_GIT_URL", "https://me:hunter2@git/flows")
    shown = cli.json("config list")
    assert "hunter2" not in str(shown)
    assert shown["database_url"] == "postgresql://me:***@db/flows"
    assert cli("config get-value node_slots").out == "32\n"


def test_reading_imports_no_ray_and_help_no_database(stopped):
    script = """
import contextlib, sys
from rayflow.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as ended:
        assert not ended.code, line
    assert not ({"ray", "sqlalchemy"} if "--help" in line else {"ray"}) & sys.modules.keys(), line
"""
    lines = (
        "--help, dags --help, dags list, dags list-runs d, dags details d, tasks list d, why d r a, db check"
    )
    lines += ", tasks logs d r a, tasks states-for-dag-run d r, pools list, assets list"
    lines += ", config list, backfill list"
    subprocess.run([sys.executable, "-c", script, *lines.split(", ")], check=True)


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*RAYFLOW, "config", "list"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


def test_the_reference_is_current():
    stale = "run: python -m rayflow.cli.reference > docs/commands.md"
    assert (REPOSITORY / "docs" / "commands.md").read_text() == page(), stale
