"""An operator's day, against one `rayflow standalone` on each database."""

import textwrap
from datetime import UTC, datetime, timedelta

import pytest

from rayflow.client.session import current_session
from tests.instances import PRELUDE, notes, standalone, wait_until

TOP = f"""{PRELUDE}
from datetime import datetime
from airflow.sdk import DAG, Asset
MARCH = datetime(2026, 3, 1)
"""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def served(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("journeys")
    (home / "dags").mkdir()
    variables = {
        "RAYFLOW_HOME": str(home),
        "RAYFLOW_DAGS_PAUSED_AT_CREATION": "0",
        "RAYFLOW_DRAIN_TIMEOUT": "1",
        "RAYFLOW_BASE_URL": "https://flows.example.org/",
    }
    if request.param == "postgres":
        variables["RAYFLOW_DATABASE_URL"] = request.getfixturevalue("postgres").create_database()
    with standalone(home / "dags", **variables):
        yield home, variables


@pytest.fixture
def folder(served, home, monkeypatch):
    for name, value in served[1].items():
        monkeypatch.setenv(name, value)
    return served[0]


@pytest.fixture
def save(folder):
    def save(name, text, top=TOP):
        (folder / "draft").write_text(top + textwrap.dedent(text))
        (folder / "draft").rename(folder / "dags" / f"{name}.py")
        wait_until(lambda: f"{name}.py" in [file.path for file in current_session()[0].store.dags.files()])

    return save


def await_runs(cli, dag_id, *states):
    seen = []

    def look():
        seen[:] = cli.column("state", f"dags list-runs {dag_id}")[::-1]
        return seen == list(states)

    try:
        wait_until(look, 40)
    except AssertionError:
        assert seen == list(states)


def task_states(cli, dag_id, run):
    return {row["task_id"]: row["state"] for row in cli.json(f"tasks states-for-dag-run {dag_id} {run}")}


def test_catching_up_stops_at_a_failure_until_it_is_cleared(cli, folder, save):
    save(
        "daily",
        """
        with DAG("daily", schedule="@daily", start_date=MARCH, end_date=datetime(2026, 3, 3), catchup=True,
                 is_paused_upon_creation=True):
            @task(depends_on_past=True)
            def load(ds=None, ti=None):
                print("try", ti.try_number, ti.log_url)
                assert ds != "2026-03-02" or (HERE / "../mended").exists(), "no rows"
            load() >> task(lambda: 1, task_id="report")()
        """,
    )
    coming = cli("dags next-execution daily -n 2")
    assert coming.out.split() == ["2026-03-01T00:00:00+00:00", "2026-03-02T00:00:00+00:00"]
    assert "paused" in coming.err
    assert cli.json("dags unpause daily") == [{"dag_id": "daily", "is_paused": False}]
    await_runs(cli, "daily", "success", "failed", "running")
    assert "no rows" in cli("why daily 2026-03-02 report").out.splitlines()[-1]
    assert "2026-03-02" in cli("why daily 2026-03-03 load").out

    (folder / "mended").touch()
    clear = "tasks clear daily -t ^load -d -s 2026-03-02 -e 2026-03-02"
    assert "upstream_failed" in (asked := cli.refusal(clear)) and "--yes" in asked
    assert cli.column("task_id", f"{clear} --dry-run") == ["load", "report"]
    assert cli("dags state daily 2026-03-02").out == "failed\n"
    cli(f"{clear} -y")
    await_runs(cli, "daily", "success", "success", "success")
    assert "try 2 https://flows.example.org/dags/daily/" in cli("tasks logs daily 2026-03-02 load").out
    assert "no rows" in cli("tasks logs daily 2026-03-02 load --try-number 1").out
    assert cli("tasks state daily load 2026-03-03").out == "success\n"


def test_an_airflow_2_file_with_a_latest_only_task_and_one_that_times_out(cli, save):
    save(
        "old",
        """
        from datetime import datetime, timedelta
        from airflow import DAG
        from airflow.operators.bash import BashOperator
        from airflow.operators.latest_only import LatestOnlyOperator
        start = datetime.fromisoformat("START")
        with DAG("old", schedule_interval=timedelta(days=1), start_date=start):
            LatestOnlyOperator(task_id="latest") >> BashOperator(task_id="mail", bash_command="echo {{ ds }}")
        with DAG("slow", schedule_interval="@once", start_date=datetime(2026, 3, 1),
                 dagrun_timeout=timedelta(seconds=0.3), max_consecutive_failed_dag_runs=1):
            BashOperator(task_id="sleep", bash_command="sleep 600")
        """.replace("START", f"{datetime.now(UTC) - timedelta(days=2.5):%F %H:00}"),
        top="",
    )
    await_runs(cli, "old", "success", "success")
    newer, older = cli.column("run_id", "dags list-runs old")
    assert [task_states(cli, "old", run)["mail"] for run in (older, newer)] == ["skipped", "success"]
    await_runs(cli, "slow", "failed")
    assert "dagrun_timeout" in cli.column("cause", "dags list-runs slow")[0]
    assert "max_consecutive_failed_dag_runs" in cli.json("dags details slow")["problem"]


def test_marking_and_cancelling(cli, folder, save):
    save(
        "by_hand",
        """
        with DAG("by_hand"):
            @task
            def stuck():
                note("../stuck")
                wait_for("never")
            stuck() >> task(lambda: 1, task_id="after")()
        """,
    )
    for run_id in "abc":
        assert cli.column("dag_run_id", f"dags trigger by_hand -r {run_id}") == [run_id]
    assert "exists already" in cli.refusal("dags trigger by_hand -r a")
    notes(folder / "stuck", 3)
    assert "cancel it first" in cli.refusal("dags delete by_hand -y")
    assert "running" in cli.refusal("dags cancel by_hand c")
    cli("tasks mark by_hand a stuck --state success -y")
    cli("dags mark by_hand b --state success -y")
    cli("dags cancel by_hand c -y")
    await_runs(cli, "by_hand", "success", "success", "failed")
    assert task_states(cli, "by_hand", "a") == {"stuck": "success", "after": "success"}
    assert task_states(cli, "by_hand", "c") == {"stuck": "failed", "after": "skipped"}
    cli("dags delete by_hand -y")
    wait_until(lambda: "by_hand" in cli.column("dag_id", "dags list"))
    assert cli.json("dags list-runs -d by_hand") == []


def test_a_pool_holds_tasks_and_says_so(cli, folder, save):
    save(
        "pooled",
        """
        with DAG("pooled"):
            @task(pool="warehouse", pool_slots=2)
            def query(n):
                note("../queries")
                wait_for("../release")
            query.expand(n=[0, 1])
        """,
    )

    def problem():
        return cli.json("dags details pooled")["problem"]

    assert "rayflow pools set warehouse 2" in problem()
    cli("dags trigger pooled -r r")
    assert "does not exist" in cli("why pooled r query").out
    cli("pools set warehouse 1", "The warehouse")
    assert "has only 1" in problem()
    cli("pools set warehouse 3")
    notes(folder / "queries")
    (pool,) = cli.json("pools get warehouse")
    assert [pool[name] for name in ("slots", "used", "waiting", "description")] == [3, 2, 1, "The warehouse"]
    assert "held by pooled.query[0]" in cli("why pooled r query --map-index 1").out
    assert "pooled" in cli.refusal("pools delete warehouse")
    cli("pools set warehouse -1")
    notes(folder / "queries", 2)
    (folder / "release").touch()
    await_runs(cli, "pooled", "success")


def test_assets_and_one_dag_triggering_another(cli, folder, save):
    save(
        "chained",
        """
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        orders, rates = Asset("orders"), Asset("rates")
        with DAG("producer"):
            @task(outlets=[orders])
            def write(outlet_events=None):
                outlet_events[orders].extra = {"rows": 3}
            write()
        with DAG("consumer", schedule=orders & rates):
            @task
            def read(triggering_asset_events=None):
                return sum(one.extra["rows"] for own in triggering_asset_events.values() for one in own)
            read() >> TriggerDagRunOperator(
                task_id="call", trigger_dag_id="called", conf={"rows": "{{ ti.xcom_pull('read') }}"},
                wait_for_completion=True, poke_interval=0.1)
        with DAG("called"):
            task(lambda dag_run=None: note("../called", dag_run.conf["rows"]), task_id="say")()
        """,
    )
    assert cli.column("consumers", "assets list") == [["consumer"], ["consumer"]]
    assert "no DAG" in cli.refusal("assets materialize --name rates")
    cli("assets materialize --name orders")
    await_runs(cli, "producer", "success")
    details = cli.json("dags details consumer")
    assert (details["schedule"], details["queued_asset_events"]) == ("(orders & rates)", ["orders"])
    cli("assets report --name rates --extra", '{"rows": 4}')
    await_runs(cli, "consumer", "success")
    assert notes(folder / "called") == ["7"]
    assert cli.column("dag_id", "assets events") == [None, "producer"]


def test_backfills_and_cleaning(cli, folder, save):
    save(
        "weekdays",
        """
        from airflow.timetables.base import DagRunInfo, DataInterval, Timetable
        class Weekdays(Timetable):
            def infer_manual_data_interval(self, run_after):
                return DataInterval(run_after, run_after)
            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                last = last_automated_data_interval
                day = last.end.add(days=1) if last else restriction.earliest
                while day.weekday() > 4:
                    day = day.add(days=1)
                return None if day > restriction.latest else DagRunInfo.exact(day)
        for name, schedule in ("weekdays", Weekdays()), ("cron", "0 0 * * 1-5"):
            with DAG(name, schedule=schedule, start_date=MARCH, end_date=datetime(2026, 3, 2), catchup=True):
                @task
                def day(ds=None, dag=None):
                    note(f"../{dag.dag_id}", ds[-2:])
                    assert ds != "2026-03-04"
                day()
        """,
    )
    for name in ("weekdays", "cron"):
        await_runs(cli, name, "success")
        create = f"backfill create --dag-id {name} --from-date 2026-02-27 --to-date 2026-03-04"
        assert cli.column("action", f"{create} --dry-run") == ["create", "keep", "create", "create"]
        backfill = f"dags backfill {name} -s 2026-02-27 -e 2026-03-04 -B --max-active-runs 1"
        assert cli.column("state", backfill, status=1) == ["success", "success", "failed"]
        assert "Clear 1 run " in cli.refusal(f"{create} --reprocess-behavior failed")
        cli(f"{create} --reprocess-behavior failed -y")
        assert notes(folder / name, 5) == ["02", "04", "03", "27", "04"]
        wait_until(lambda: all(cli.column("ended_at", "backfill list")))
    assert len(cli.json("dags list-runs cron --no-backfill")) == 1

    clean = "db clean --clean-before-timestamp 2999-01-01"
    assert "dag_run" in cli.refusal(clean)
    assert len(cli.json("dags list-runs cron")) == 4
    cli(f"{clean} -y")
    assert 0 < len(cli.json("dags list-runs cron")) < 4
    cli("db check")
    assert cli.column("state", "dags trigger weekdays -e 2026-03-09 --wait") == ["success"]


def test_trouble_shows_where_one_looks_and_the_rest_goes_on(cli, folder, save):
    save("first", 'with DAG("twice"): task(lambda: 1, task_id="t")()')
    save("second", 'dag = DAG("twice")')
    save("bad_cron", 'dag = DAG("bad_cron", schedule="61 * * * *")')
    save("never", 'dag = DAG("never", schedule="0 0 30 2 *")')
    save(
        "open",
        'dag = DAG("open", schedule="@daily", start_date=datetime(2026, 1, 1))',
        "from airflow import DAG\nfrom datetime import datetime\n",
    )
    save("first", 'with DAG("twice"):')
    wait_until(lambda: len(cli.json("dags list-import-errors", status=1)) == 4)
    errors = cli.column("error", "dags list-import-errors", status=1)
    for error, words in zip(
        errors, ["61 * * * *", "IndentationError", "never fires", "also in first.py"], strict=True
    ):
        assert words in error
    listing = cli("dags list")
    assert "IndentationError" in listing.out and "4 files" in listing.err
    assert "list-import-errors" in cli.refusal("dags trigger bad_cron")
    assert "airflow_version" in cli("dags unpause open").err
    assert cli.column("state", "dags trigger twice --wait") == ["success"]
