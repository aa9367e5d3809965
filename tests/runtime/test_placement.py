"""Tasks on a cluster whose nodes differ. Its head has no CPUs, and its GPU node joins late."""

import base64
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import promql_parser
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from rayflow.client.catalogue import Catalogue
from rayflow.client.metrics import prometheus_text
from rayflow.client.session import current_session
from rayflow.client.views.run import reasons
from rayflow.model.keys import TaskKey
from tests.clusters import ray_cluster
from tests.instances import REPOSITORY, command, is_gone, notes, states, submit, wait_until, write_dag

WHERE = """
def where():
    return [os.environ["RAY_NODE"], os.environ.get("CUDA_VISIBLE_DEVICES")]
"""


def metrics():
    session = current_session()[0]
    return prometheus_text(session, Catalogue(session))


@pytest.fixture(scope="module")
def _started(postgres, tmp_path_factory):
    head = {"num_cpus": 0, "env_vars": {"RAY_NODE": "head"}, "_system_config": {"enable_autoscaler_v2": True}}
    with ray_cluster(**head) as cluster, pytest.MonkeyPatch.context() as patch:
        careless = {"RAY_memory_monitor_refresh_ms": "250", "RAYFLOW_FERNET_KEY": "left here"}
        careless["AIRFLOW_CONFIG"] = str(options := tmp_path_factory.mktemp("node") / "airflow.cfg")
        options.write_text("[own]\nonly = here\n")
        cluster.add_node(num_cpus=2, env_vars={"RAY_NODE": "general", **careless})
        variables = cluster.variables | {
            "RAYFLOW_HOME": str(tmp_path_factory.mktemp("head")),
            "RAYFLOW_DATABASE_URL": postgres.create_database(),
            "RAYFLOW_FERNET_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
            "RAYFLOW_NODE_SLOTS": "2",
            "RAYFLOW_QUEUED_TIMEOUT": "20",
            "RAYFLOW_STORAGE_URL": str(tmp_path_factory.mktemp("storage")),
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        cluster.started = command("start")
        assert cluster.started.returncode == 0, cluster.started.stderr
        session = current_session()[0]
        cluster.store = session.store
        patch.undo()
        yield cluster, variables
        session.close()
        command("stop", env=os.environ | variables)


@pytest.fixture
def cluster(_started, home, monkeypatch, tmp_path):
    for name, value in _started[1].items():
        monkeypatch.setenv(name, value)
    yield _started[0]
    (tmp_path / "go").touch()  # After a failure, so that its tasks do not keep the slots.


def test_start_says_what_about_the_cluster_is_a_risk(cluster):
    monitor, secret, options = cluster.started.stderr.splitlines()
    assert "airflow.cfg" in options
    assert "RAY_memory_monitor_refresh_ms=0" in monitor
    assert "RAYFLOW_FERNET_KEY" in secret and "left here" not in secret


def test_tasks_wait_for_a_node_with_their_tags_say_so_and_fail_if_none_comes(cluster, tmp_path):
    body = """
    # On a slow machine, the queued timeout may pass before their node has joined.
    patient = {"retries": 9, "retry_delay": 0}
    @task(num_gpus=1, **patient)
    def train():
        note("training")
        wait_for("go")
        return where()
    train(), train()
    task(where, task_id="etl", queue="etl", **patient)()
    task(where, task_id="ssd", resources={"ssd": 1}, memory="1MiB", **patient)()
    task(where, task_id="zone", label_selector={"zone": "in(a,b)"}, **patient)()
    task(where, task_id="never", num_gpus=1, num_cpus=64)()
    task(where, task_id="plain", priority_weight=-1)()
    """
    run = submit(tmp_path, body, WHERE)
    # Six tasks wait, on a cluster with two slots, and keep no other from running.
    wait_until(lambda: 'rayflow_waiting_tasks{reason="no_node"} 6.0' in metrics())
    [shown] = reasons(run.session, TaskKey("flow", run.run_id, "train"))
    assert shown.text.endswith("no node has 1 GPU")
    wait_until(lambda: states(run).get("plain") == "success")
    wait_until(lambda: 'no node has the queue "etl"' in command("why", "flow", run.run_id, "etl").stdout)

    groups = yaml.safe_load((REPOSITORY / "cluster" / "gcp.yaml").read_text())["available_node_types"]
    wait_until(lambda: cluster.launches(groups) == {"gpu": 2, "cpu": 1})

    tags = {"resources": {"ssd": 1, "queue:etl": 1}, "labels": {"zone": "b", "rayflow/reserved": "true"}}
    cluster.add_node(num_gpus=2, env_vars={"RAY_NODE": "gpu"}, **tags)
    notes(tmp_path / "training", 2)
    (tmp_path / "go").touch()
    tasks = {task.task_id: task for task in run.wait(60).tasks}
    assert sorted(run.result(name) for name in ("train", "train__1")) == [["gpu", "0"], ["gpu", "1"]]
    assert [run.result(name) for name in ("etl", "ssd", "zone")] == [["gpu", None]] * 3
    assert (tasks["never"].state, tasks["never"].try_number) == ("failed", 1)
    assert "no node had 64 CPUs for 20 s" in tasks["never"].cause


def test_work_that_waits_for_a_slot_is_asked_of_the_autoscaler_until_it_has_started(cluster, tmp_path):
    body = """
    @task(max_active_tis_per_dag=6)
    def wait(number):
        wait_for("go")
        return where()[0]
    wait.expand(number=range(10))
    """
    run = submit(tmp_path, body, WHERE)
    # Two run and four more could, which takes two more nodes. It gets what it can when that is too many.
    group = {"resources": {"CPU": 2}, "max_workers": 10}
    wait_until(lambda: cluster.launches({"cpu": group}) == {"cpu": 2})
    assert cluster.launches({"cpu": group | {"max_workers": 1}}) == {"cpu": 1}
    (tmp_path / "go").touch()
    assert set(run.wait(60).result("wait")) == {"general"}
    wait_until(lambda: cluster.launches({"cpu": group}) == {})


def test_a_task_has_its_own_environment_and_shares_it_with_the_ray_work_that_it_starts(cluster, tmp_path):
    with zipfile.ZipFile(tmp_path / "spices.zip", "w") as archive:
        archive.writestr("top/spices.py", "BEST = 'cumin'")
    (tmp_path / "beside.py").write_text("def double(batch): return {'id': batch['id'] * 2}")
    top = f"""
    import beside
    OWN = {{"py_modules": ["file://{tmp_path}/spices.zip"], "env_vars": {{"HEAT": "mild"}}}}
    def taste():
        import spices
        return [spices.BEST, os.environ["HEAT"], os.environ["RAY_NODE"]]
    def linger():
        note("lingering", os.getpid())
        time.sleep(600)
    """
    body = """
    @task(runtime_env=OWN)
    def cook():
        import ray
        total = ray.data.range(10, override_num_blocks=1).map_batches(beside.double).take_batch()["id"].sum()
        tasted = ray.get(ray.remote(lambda: taste()).remote())
        kept = ray.remote(linger).remote()
        wait_for("lingering")
        return [taste(), tasted[:2], int(total)]
    cook()
    task(taste, task_id="broken", runtime_env={"py_modules": [f"file://{HERE}/missing.zip"]})()
    """
    run = submit(tmp_path, body, top).wait(120)
    assert run.result("cook") == [["cumin", "mild", "general"], ["cumin", "mild"], 90]
    wait_until(lambda: is_gone(notes(tmp_path / "lingering")[0]))
    [broken] = (task for task in run.tasks if task.task_id == "broken")
    assert broken.state == "failed" and "runtime_env" in broken.cause and "missing.zip" in broken.cause


def test_every_metric_of_the_grafana_dashboard_is_served_and_logs_reach_the_storage(cluster, tmp_path):
    def served():
        families = text_string_to_metric_families(metrics())
        return [sample for family in families for sample in family.samples]

    run = submit(tmp_path, "task(lambda: print('kept') or 1 / 0, task_id='bad')()", run_id="kept").wait(60)
    wait_until(
        lambda: any(s[:2] == ("rayflow_tries_total", {"state": "failed"}) and s.value for s in served())
    )
    samples = served()
    assert all(one.value for one in samples if one.name.endswith("_seconds_count"))
    panels = json.loads((REPOSITORY / "cluster" / "grafana.json").read_text())["panels"]
    for query in (target["expr"] for panel in panels for target in panel["targets"]):
        promql_parser.parse(query.replace("$__rate_interval", "1m"))
        for name in re.findall(r"rayflow_\w+", query):
            labels = [one.labels for one in samples if one.name == name]
            assert labels and set(re.findall(r"by \((\w+)\)", query)) <= labels[0].keys(), query
            assert all(dict([pair]) in labels for pair in re.findall(r'(\w+)="(\w+)"', query)), query

    file = Path(os.environ["RAYFLOW_STORAGE_URL"], "logs", "flow", "kept", "bad.try1.log")
    wait_until(file.exists)
    assert "kept" in file.read_text() == run.logs("bad")


@pytest.fixture
def _no_database(cluster, monkeypatch, tmp_path):
    for name in ("RAYFLOW_DATABASE_URL", "RAYFLOW_FERNET_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("RAYFLOW_HOME", str(tmp_path / "unused"))
    yield
    assert not (tmp_path / "unused").exists()


@pytest.mark.usefixtures("_no_database")
def test_a_program_that_has_initialised_ray_submits_follows_and_cancels_with_no_database_address(cluster):
    program = """
import json, os, time, ray, rayflow
ray.init(os.environ.pop("RAY_ADDRESS"))
with rayflow.DAG("script") as dag:
    @rayflow.task
    def nap(params):
        print("napping")
        time.sleep(params["seconds"])
        return os.environ["RAY_NODE"].encode() + bytes(2 << 20)
    nap()
done, again = (rayflow.submit(dag, conf={"seconds": 0}, run_id="same") for _ in range(2))
slow = rayflow.submit(dag, conf={"seconds": 600})
while "napping" not in slow.logs("nap"):
    time.sleep(0.05)
slow.cancel()
large = bytes(done.wait(60).result("nap"))
node = large.rstrip(bytes(1)).decode()
print(json.dumps([node, len(large) >> 20, again.tasks[0].try_number, slow.wait(60).state]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["general", 2, 1, "failed"]
    entries, _ = cluster.store.accounts.history(limit=9, dag_id="script", username="ray")
    assert [entry.event for entry in entries] == ["cancel_run", *["trigger_run"] * 3]


@pytest.mark.usefixtures("_no_database")
def test_rayflow_run_needs_only_ray_address(tmp_path):
    file = write_dag(tmp_path, "task(where)() >> task(lambda: 1 / 0, task_id='bad')()", WHERE)
    done = command("run", file, "--output", "json")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr, done.stderr
    first, second = json.loads(done.stdout)["tasks"]
    assert (first["return_value"][0], second["state"]) == ("general", "failed")
