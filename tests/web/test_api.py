"""Airflow's own client, and plain HTTP, against one running instance."""

import json
from contextlib import closing
from datetime import UTC, datetime

import airflow_client.client as airflow
import pytest
from airflow_client.client.exceptions import ApiException

from rayflow.client import accounts, approvals, assets, backfills, dags, pools, runs, variables, why
from rayflow.client.remote import RemoteSession
from rayflow.model.commands import SyncFiles
from rayflow.model.errors import RayflowError
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.states import RunState
from rayflow.web.api import ENDPOINTS
from tests.instances import command, json_of, standalone, wait_until
from tests.web.flows import FILES
from tests.web.site import serving


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A server beside a running instance, in which `etl` and `payroll` have each had the run `first`."""
    home, folder = tmp_path_factory.mktemp("live"), tmp_path_factory.mktemp("dags")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    settings = {"RAYFLOW_HOME": str(home), "RAYFLOW_DAGS_PAUSED_AT_CREATION": "0"}
    with standalone(folder, **settings), serving(home=home) as site:
        admin = site.client_as("Admin")
        wait_until(lambda: admin.get("/api/v2/dags").json()["total_entries"] == 5)
        for dag_id in ("etl", "payroll"):
            admin.post(f"/api/v2/dags/{dag_id}/dagRuns", json={"dag_run_id": "first"}).raise_for_status()
            site.ended(dag_id, "first")
        yield site


@pytest.fixture(scope="module")
def client(live):
    made = airflow.ApiClient(airflow.Configuration(host=live.address, access_token=live.token("Admin")))
    yield made
    made.rest_client.pool_manager.clear()


def status_of(call, *arguments, **options):
    with pytest.raises(ApiException) as refused:
        call(*arguments, **options)
    return refused.value.status


def test_dags(client):
    dags = airflow.DAGApi(client)

    def names(**filters):
        return [one.dag_id for one in dags.get_dags(**filters).dags]

    assert names(tags=["sales", "daily"]) == ["etl", "report"]
    assert names(tags=["sales", "daily"], tags_match_mode="all") == ["etl"]
    assert names(dag_id_pattern="E_L|pay%l") == ["etl", "payroll"]
    assert names(order_by=["-dag_id"], limit=2, offset=1) == ["payroll", "etl"]
    assert dags.patch_dag("report", airflow.DAGPatchBody(is_paused=True)).is_paused
    assert names(paused=True) == ["report"]
    assert dags.patch_dags(airflow.DAGPatchBody(is_paused=False), dag_id_pattern="rep").total_entries == 1
    assert names(paused=True) == []
    assert dags.get_dag_details("etl").params["size"]["value"] == 2
    assert dags.get_dag_tags(tag_name_pattern="sal").tags == ["sales"]
    assert airflow.TaskApi(client).get_task("etl", "extract").downstream_task_ids == ["double"]
    assert airflow.TaskApi(client).get_tasks("etl").total_entries == 3
    assert airflow.DagSourceApi(client).get_dag_source("ask").content == FILES["ask.py"]
    assert status_of(dags.get_dag, "none") == 404
    assert status_of(dags.get_dags, is_favorite=True) == 422
    assert status_of(dags.get_dags, order_by=["colour"]) == 400


def test_a_run_fails_and_is_cleared_and_marked(client, live):
    runs, tasks = airflow.DagRunApi(client), airflow.TaskInstanceApi(client)
    day = datetime(2025, 3, 1, tzinfo=UTC)
    body = airflow.TriggerDAGRunPostBody(dag_run_id="a/b c", logical_date=day, conf={"size": 13}, note="why")
    assert runs.trigger_dag_run("etl", body).note == runs.get_dag_run("etl", "a/b c").note == "why"
    assert status_of(runs.trigger_dag_run, "etl", body) == 409
    assert status_of(runs.trigger_dag_run, "etl", airflow.TriggerDAGRunPostBody(logical_date=day)) == 409
    unfit = airflow.TriggerDAGRunPostBody(logical_date=None, conf={"size": "x"})
    assert status_of(runs.trigger_dag_run, "etl", unfit) == 400
    assert live.ended("etl", "a/b c") == "failed"
    assert [one.dag_run_id for one in runs.get_dag_runs("~", state=["failed"]).dag_runs] == ["a/b c"]
    batch = airflow.DAGRunsBatchBody(dag_ids=["etl"], logical_date_gte=day, logical_date_lte=day)
    assert runs.get_list_dag_runs_batch("~", batch).total_entries == 1
    assert [one.task_id for one in tasks.get_task_instances("~", "~", state=["failed"]).task_instances] == [
        "fragile"
    ]

    preview = tasks.post_clear_task_instances("etl", airflow.ClearTaskInstancesBody(dag_run_id="a/b c"))
    assert [(one.task_id, one.state) for one in preview.task_instances] == [("fragile", "failed")]
    assert runs.get_dag_run("etl", "a/b c").state == "failed"
    tasks.post_clear_task_instances("etl", airflow.ClearTaskInstancesBody(dag_run_id="a/b c", dry_run=False))
    assert live.ended("etl", "a/b c") == "success"
    tries = tasks.get_task_instance_tries("etl", "a/b c", "fragile").task_instances
    assert [(one.try_number, one.state) for one in tries] == [(1, "failed"), (2, "success")]

    mark = airflow.PatchTaskInstanceBody(new_state="failed", note="wrong")
    assert tasks.patch_task_instance_dry_run("etl", "a/b c", "double", mark).total_entries == 3
    [marked] = tasks.patch_task_instance_by_map_index("etl", "a/b c", "double", 1, mark).task_instances
    assert (marked.map_index, marked.state, marked.note) == (1, "failed", "wrong")
    live.ended("etl", "a/b c")
    ended = runs.patch_dag_run("etl", "a/b c", airflow.DAGRunPatchBody(state="success", note="fine"))
    assert (ended.state, ended.note) == ("success", "fine")
    events = airflow.EventLogApi(client).get_event_logs(run_id="a/b c", order_by=["when"]).event_logs
    assert [(one.owner, one.event) for one in events] == [
        ("admin", name)
        for name in ("trigger_dag_run", "clear_task_instances", "patch_task_instance", "patch_dag_run")
    ]


def test_task_instances_logs_and_values(client):
    tasks, values = airflow.TaskInstanceApi(client), airflow.XComApi(client)
    page = tasks.get_mapped_task_instances("etl", "first", "double", limit=2, order_by=["-map_index"])
    assert ([one.map_index for one in page.task_instances], page.total_entries) == ([2, 1], 3)
    assert tasks.get_mapped_task_instance("etl", "first", "double", 2).state == "success"
    batch = airflow.TaskInstancesBatchBody(dag_ids=["etl"], dag_run_ids=["first"], page_offset=9)
    assert tasks.get_task_instances_batch("~", "~", batch).total_entries == 5
    assert tasks.get_task_instance_dependencies("etl", "first", "extract").dependencies == []
    assert status_of(tasks.get_task_instances, "etl", "never") == 404
    log = tasks.get_log("etl", "first", "extract", 1)
    assert any("extracting <now>" in line.event for line in log.content.actual_instance)
    assert status_of(tasks.get_log, "etl", "first", "extract", 2) == 404
    assert values.get_xcom_entries("etl", "first", "double").total_entries == 3
    found = values.get_xcom_entry("etl", "extract", "first", "return_value")
    assert found.actual_instance.value == {"rows": 2, "password": "***"}


def test_secrets_are_write_only(client, live):
    variables, connections = airflow.VariableApi(client), airflow.ConnectionApi(client)
    stored = live.session.store.secrets
    assert variables.post_variable(airflow.VariableBody(key="a/b", value="plain")).value == "plain"
    assert variables.post_variable(airflow.VariableBody(key="api_key", value="s3cret")).value == "***"
    assert status_of(variables.post_variable, airflow.VariableBody(key="a/b", value="")) == 409
    variables.patch_variable("api_key", airflow.VariableBody(key="api_key", value="***", description="kept"))
    assert stored.get("variable", "api_key").text == "s3cret"
    variables.delete_variable("a/b")
    assert [(one.key, one.value) for one in variables.get_variables().variables] == [("api_key", "***")]

    extra = {"region": "eu", "auth": {"token": "s3cret-token"}}
    body = airflow.ConnectionBody(
        connection_id="db", conn_type="postgres", password="s3cret", extra=json.dumps(extra)
    )
    shown = connections.post_connection(body)
    assert (shown.password, json.loads(shown.extra)) == ("***", {"region": "eu", "auth": {"token": "***"}})
    body.password, body.host, body.extra = "***", "there", shown.extra.replace("eu", "us")
    assert connections.patch_connection("db", body).host == "there"
    kept = json.loads(stored.get("connection", "db").text)
    assert (
        kept["password"] == "s3cret" and "s3cret-token" in str(kept["extra"]) and "us" in str(kept["extra"])
    )
    for path in ("connections", "variables", "eventLogs?limit=999"):
        assert "s3cret" not in live.client_as("Admin").get(f"/api/v2/{path}").text
    connections.delete_connection("db")
    assert status_of(connections.get_connection, "db") == 404


def test_pools(client):
    pools = airflow.PoolApi(client)
    assert pools.post_pool(airflow.PoolBody(name="gpu", slots=2, description="big")).open_slots == 2
    assert status_of(pools.post_pool, airflow.PoolBody(name="gpu", slots=2)) == 409
    patched = pools.patch_pool("gpu", airflow.PoolPatchBody(slots=5), update_mask=["slots"])
    assert (patched.slots, patched.description) == (5, "big")
    pools.delete_pool("gpu")
    assert [one.name for one in pools.get_pools().pools] == ["default_pool"]


def test_assets_start_runs(client):
    assets = airflow.AssetApi(client)
    [orders] = assets.get_assets(name_pattern="orders").assets
    assert (orders.scheduled_dags[0].dag_id, orders.producing_tasks[0].task_id) == ("report", "extract")
    [first] = assets.get_asset_events(source_dag_id="etl", source_run_id="first").asset_events
    assert first.asset_id == assets.get_asset(orders.id).id
    made = assets.create_asset_event(airflow.CreateAssetEventsBody(asset_id=orders.id, extra={"n": 1}))
    assert made.id > first.id

    def started():
        return (
            assets.get_asset_events(asset_id=orders.id, order_by=["-timestamp"])
            .asset_events[0]
            .created_dagruns
        )

    [run] = wait_until(started)
    taken = airflow.DagRunApi(client).get_upstream_asset_events("report", run.run_id)
    assert made.id in [one.id for one in taken.asset_events]


def test_backfills(client):
    backfills = airflow.BackfillApi(client)
    dates = {"from_date": datetime(2025, 1, 2, tzinfo=UTC), "to_date": datetime(2025, 1, 4, tzinfo=UTC)}
    body = airflow.BackfillPostBody(dag_id="daily", **dates)
    assert backfills.create_backfill_dry_run(body).total_entries == 3
    made = backfills.create_backfill(body)
    wait_until(lambda: backfills.get_backfill(made.id).completed_at)
    assert airflow.DagRunApi(client).get_dag_runs("daily", run_type=["backfill"]).total_entries == 3
    assert backfills.list_backfills("daily").total_entries == 1
    assert status_of(backfills.cancel_backfill, made.id) == 409


def test_a_question_is_answered(client, live):
    tasks = airflow.TaskInstanceApi(client)
    airflow.DagRunApi(client).trigger_dag_run(
        "ask", airflow.TriggerDAGRunPostBody(dag_run_id="q", logical_date=None)
    )
    [asked] = wait_until(lambda: tasks.get_hitl_details("~", "~").hitl_details)
    assert asked.options == ["tea", "coffee"]
    answer = airflow.UpdateHITLDetailPayload(chosen_options=["tea"])
    assert tasks.update_hitl_detail("ask", "q", "choose", -1, answer).responded_by.name == "admin"
    assert live.ended("ask", "q") == "success"


def test_import_errors_health_and_metrics(client, live):
    errors = airflow.ImportErrorApi(client)
    [error] = errors.get_import_errors().import_errors
    assert "no such luck" in errors.get_import_error(error.import_error_id).stack_trace
    assert airflow.MonitorApi(client).get_health().scheduler.status == "healthy"
    assert airflow.VersionApi(client).get_version().version
    assert {"rayflow_leader 1.0", "rayflow_import_errors 1.0"} <= set(
        live.client_as("Viewer").get("/metrics").text.split("\n")
    )


def test_access_control_holds_in_every_list(live):
    admin, outsider, finance = (live.client_as(role) for role in ("Admin", "Op", "finance"))
    anything = "/dags/~/dagRuns/~/taskInstances"
    for path in (
        "/dags",
        "/dagTags",
        "/dags/~/dagRuns",
        anything,
        f"{anything}/~/xcomEntries",
        "/assets",
        "/assets/events",
    ):
        everything, rest, own = (each.get(f"/api/v2{path}?limit=999") for each in (admin, outsider, finance))
        assert "payroll" in everything.text and "payroll" in own.text and "payroll" not in rest.text, path
        totals = [each.json()["total_entries"] for each in (everything, rest, own)]
        assert totals[1:] == [totals[0] - 1, 1], path
    assert (
        outsider.post(f"/api/v2{anything}/list", json={"dag_ids": ["payroll"]}).json()["total_entries"] == 0
    )
    assert finance.get("/api/v2/importErrors").json()["total_entries"] == 0
    dates = {"from_date": "2025-01-01T00:00:00Z", "to_date": "2025-01-02T00:00:00Z"}
    assert outsider.post("/api/v2/backfills", json={"dag_id": "payroll", **dates}).status_code == 403
    assert (
        live.client_as("Viewer").post("/api/v2/backfills", json={"dag_id": "daily", **dates}).status_code
        == 403
    )
    assert finance.get("/api/v2/backfills").json()["total_entries"] == 0
    assert outsider.get("/api/v2/dags/payroll/dagRuns/first").status_code == 403
    assert "payroll" not in outsider.get("/api/v2/dags/payrol").text
    assert (
        finance.patch("/api/v2/dags?dag_id_pattern=~", json={"is_paused": False}).json()["total_entries"] == 1
    )


def test_version_one_takes_basic_auth_and_its_own_names(live):
    accounts.create_user(live.session, "script", roles=["User"], password="right")
    script = live.client(auth=("script", "right"))
    made = script.post("/api/v1/dags/etl/dagRuns", json={"execution_date": "2024-05-01T00:00:00Z"}).json()
    assert (made["execution_date"], made["external_trigger"]) == ("2024-05-01T00:00:00Z", True)
    live.ended("etl", made["dag_run_id"])
    query = {"execution_date_lte": "2024-06-01T00:00:00Z", "order_by": "-execution_date"}
    assert script.get("/api/v1/dags/etl/dagRuns", params=query).json()["total_entries"] == 1
    assert (
        "extracting <now>\n" in script.get("/api/v1/dags/etl/dagRuns/first/taskInstances/extract/logs/1").text
    )
    assert script.get("/api/v1/dags/none").json()["title"] == "Not Found"
    assert script.get("/api/v2/dags").status_code == 401


def test_users_and_their_tokens(live):
    admin = live.client_as("Admin")
    assert admin.post("/api/v2/users", json={"username": "bot", "roles": ["viewer"]}).json()["roles"] == [
        "Viewer"
    ]
    made = admin.post("/api/v2/users/bot/tokens", json={"label": "CI"}).json()
    bot = live.client(headers={"Authorization": f"Bearer {made['access_token']}"})
    assert bot.get("/api/v2/variables").status_code == 403
    admin.patch("/api/v2/users/bot", json={"roles": ["Op"]})
    assert bot.get("/api/v2/variables").status_code == 200
    assert admin.delete(f"/api/v2/users/bot/tokens/{made['token_id']}").status_code == 204
    assert bot.get("/api/v2/variables").status_code == 401
    assert "finance" in admin.get("/api/v2/roles").json()["roles"]


def test_the_document_has_every_route(live):
    paths = live.client_as("Viewer").get("/api/v2/openapi.json").json()["paths"]
    documented = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    served = {(each.method, each.path) for each in ENDPOINTS if each.path.startswith("/api/v2/")}
    assert served - documented == {("GET", "/api/v2/openapi.json")}


def test_the_command_line_works_from_another_machine(live, home, monkeypatch):
    monkeypatch.setenv("RAYFLOW_API_URL", live.address)
    monkeypatch.setenv("RAYFLOW_API_TOKEN", live.token("Op"))
    assert [one["dag_id"] for one in json_of("dags", "list")] == ["ask", "daily", "etl", "report"]
    assert json_of("dags", "trigger", "etl", "-r", "far", "--wait")[0]["state"] == "success"
    assert "extracting <now>" in command("tasks", "logs", "etl", "far", "extract").stdout
    assert json_of("tasks", "states-for-dag-run", "etl", "far")[0]["return_value"]["password"] == "***"
    assert command("tasks", "clear", "etl", "--run-id", "far", "-t", "fragile", "-y").returncode == 0
    assert live.ended("etl", "far") == "success"
    assert command("variables", "set", "far", "away").returncode == 0
    assert live.session.store.secrets.get("variable", "far").text == "away"
    assert "own machine" in command("variables", "get", "far").stderr
    entries, _ = live.session.store.accounts.history(limit=3, username="op")
    assert [one.event for one in entries] == ["set_variable", "clear_tasks", "trigger_run"]
    assert not list(home.iterdir())


def test_a_remote_session_has_only_its_tokens_roles(live):
    with closing(RemoteSession(live.address, live.token("Viewer"))) as viewer:
        assert "payroll" not in {run.key.dag_id for run in runs.list_runs(viewer)}
        assert "payroll-slips" not in {one.asset.key.name for one in assets.list_assets(viewer)}
        assert {one.asset.key.name for one in assets.list_events(viewer)} == {"orders"}
        assert pools.list_pools(viewer)[0].name == "default_pool"
        assert approvals.list_approvals(viewer) == []
        assert why.why(viewer, RunKey("etl", "first"), "extract")[0].state == "success"
        for refused in (
            lambda: dags.trigger(viewer, "etl"),
            lambda: dags.set_paused(viewer, "etl", True),
            lambda: dags.get_dag(viewer, "payroll"),
            lambda: viewer.store.code.version(dags.get_dag(live.session, "payroll").version_id),
            lambda: viewer.store.logs.read(TaskKey("payroll", "first", "pay"), 1),
            lambda: pools.set_pool(viewer, "more", 1),
            lambda: assets.report_event(viewer, "orders"),
            lambda: variables.list_variables(viewer),
        ):
            with pytest.raises(RayflowError, match="your roles do not allow"):
                refused()
    with closing(RemoteSession(live.address, live.token("Admin"))) as admin:
        with pytest.raises(RayflowError, match="own machine"):
            admin.store.secrets.all("variable")
        with pytest.raises(RayflowError, match="not taken"):
            admin.post(SyncFiles(removed=("etl.py",)))


def test_a_remote_session_makes_the_everyday_changes(live):
    with closing(RemoteSession(live.address, live.token("Op"))) as far:
        pools.set_pool(far, "far", 3)
        assert pools.get_pool(live.session, "far").slots == 3
        pools.delete_pool(far, "far")
        plan = backfills.plan_backfill(far, "daily", "2025-01-06", "2025-01-06")
        _, [run] = backfills.wait_for_backfill(far, backfills.start_backfill(far, plan).command_id)
        runs.mark_run(far, run.key, RunState.FAILED)
        assert live.ended("daily", run.key.run_id) == "failed"
        assets.report_event(far, "orders", {"from": "afar"})
        assert assets.list_events(far, "orders", limit=1)[0].extra == {"from": "afar"}
        key, _ = dags.trigger(far, "ask")
        [asked] = wait_until(lambda: approvals.list_approvals(far))
        approvals.respond(far, asked.task, ["tea"])
        assert live.ended("ask", key.run_id) == "success"
        assert dags.problems(far) == {} and assets.producers(far, "orders") == ["etl"]
