"""`rayflow start` on a Ray cluster that somebody else made."""

import base64
import os
import signal

import psutil
import pytest

from tests.clusters import ray_cluster
from tests.instances import command, is_gone, json_of, notes, process_named, submit, wait_until

HELD = """
@task
def held():
    note("starts", os.getpid())
    wait_for("go")
    return 1
@task(queue="etl")
def tagged(value):
    return os.environ["RAY_NODE"]
tagged(held())
"""


@pytest.fixture
def cluster(postgres, monkeypatch):
    with ray_cluster() as started:
        for name, value in started.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("RAYFLOW_DATABASE_URL", postgres.create_database())
        monkeypatch.setenv("RAYFLOW_FERNET_KEY", base64.urlsafe_b64encode(os.urandom(32)).decode())
        monkeypatch.setenv("RAYFLOW_LEADER_LEASE", "3")
        try:
            yield started
        finally:
            command("stop")


def leader():
    schedulers = json_of("status", status=None)["schedulers"]
    return schedulers and schedulers[0]["pid"]


def test_a_task_outlives_a_frozen_leader_and_an_upgrade_and_runs_once(cluster, tmp_path):
    worker = cluster.add_node(resources={"queue:etl": 1}, env_vars={"RAY_NODE": "etl"})
    started = command("start", "--schedulers", 2)
    assert started.returncode == 0, started.stderr
    wait_until(lambda: len(json_of("status")["schedulers"]) == 2)
    assert {each["node"] for each in json_of("status")["schedulers"]} == {cluster.head["id"], worker["id"]}
    run = submit(tmp_path, HELD)
    notes(tmp_path / "starts")

    frozen = leader()
    os.kill(frozen, signal.SIGSTOP)
    wait_until(lambda: leader() != frozen)
    os.kill(frozen, signal.SIGCONT)
    assert command("restart").returncode == 0
    assert is_gone(frozen)

    (tmp_path / "go").touch()
    assert run.wait(60).result("tagged") == "etl"
    assert len(notes(tmp_path / "starts")) == 1
    assert [task.try_number for task in run.tasks] == [1, 1]
    last = leader()
    run.session.close()
    assert command("stop").returncode == 0
    wait_until(lambda: is_gone(last))
    assert json_of("status", status=1)["schedulers"] == []


def test_stop_does_not_wait_for_a_cluster_that_is_down(cluster, home):
    assert command("start").returncode == 0
    host = process_named(home, "runtime.host")
    for process in psutil.Process(cluster.head["raylet"]).parent().children():
        process.kill()
    wait_until(lambda: is_gone(host.pid))
    process_named(home, "runtime.host")
    assert command("stop", timeout=60).returncode == 0


def test_each_body_runs_once_when_one_of_two_schedulers_is_killed_midway(cluster, tmp_path):
    """Apache Airflow's #57618."""
    assert command("start", "--schedulers", 2).returncode == 0
    wait_until(lambda: len(json_of("status")["schedulers"]) == 2)
    victim = leader()
    body = f"""
    @task
    def once(number):
        note("ran", number)
        if number == 100:
            os.kill({victim}, signal.SIGKILL)
    for number in range(200):
        once(number)
    """
    run = submit(tmp_path, body).wait(90)
    assert is_gone(victim)
    assert {(task.state, task.try_number) for task in run.tasks} == {("success", 1)}
    assert sorted(map(int, notes(tmp_path / "ran"))) == list(range(200))
    run.session.close()


def test_start_needs_postgres_and_stop_needs_something_to_stop():
    assert "needs Postgres" in command("start").stderr
    assert "is not running" in command("stop").stderr
